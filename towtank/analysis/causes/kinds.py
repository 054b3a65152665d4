"""Where a waiting pod can be, why, and what to do about it."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from towtank.clusters.fleet.switches import expand

State = Literal["arriving", "gated", "queued", "cycle", "binding", "backoff", "asleep", "unqueued"]
STATES: tuple[State, ...] = ("arriving", "gated", "queued", "cycle", "binding", "backoff", "asleep", "unqueued")

# Time is counted in whole microseconds, so that the parts of a wait add up to it exactly.
TICKS = 1_000_000


def ticks(seconds: float) -> int:
    return round(seconds * TICKS)


class Cause(NamedTuple):
    kind: str
    # What tells two causes of a kind apart: a refusal, a gate, a shortage. Never a pod's or a target's name.
    detail: str = ""


# A cause, and the target to which it is traced, if any.
Blame = tuple[Cause, str]


class Kind(NamedTuple):
    title: str
    # {targets} is whoever was waited on.
    meaning: str
    switches: tuple[str, ...] = ()
    advice: str = ""
    # It is the price of the protocol, and no sign that something is broken.
    routine: bool = False

    def describe(self, detail: str, targets: str) -> str:
        text = self.meaning.format(targets=targets or "a target")
        return f"{text} ({detail})" if detail else text


SHARED_KINDS = {
    "plugins": Kind("Scheduler plugins", "a plugin held the scheduling cycle"),
    "failure-write": Kind("Writing failures", "the scheduler wrote a failed attempt to its pod", routine=True),
    "between-cycles": Kind("Between cycles", "the scheduler had not yet taken the next pod", routine=True),
    "no-fit": Kind("No node fits", "no node would take the pod", (), "add nodes that fit, or ask for less"),
    "failed-attempt": Kind("Failed attempt", "the pod waited to be tried again after a failure"),
    "bind": Kind("Binding", "the binding was on its way to the API server, or held by a plugin", routine=True),
    "gated": Kind("Gated", "the pod had a scheduling gate", (), "look at whoever should remove the gate"),
    "arrival": Kind("Arrival", "the pod was on its way from submission to the scheduler's queue", routine=True),
    "not-admitted": Kind("Not admitted", "the API server refused to create the pod"),
    "scheduler-down": Kind("Scheduler down", "the scheduler was restarting"),
    "lost": Kind("Lost pod", "the pod was in no queue"),
}

PLUGINS, FAILURE_WRITE, BETWEEN_CYCLES = Cause("plugins"), Cause("failure-write"), Cause("between-cycles")
BIND, ARRIVAL, SCHEDULER_DOWN, LOST = Cause("bind"), Cause("arrival"), Cause("scheduler-down"), Cause("lost")

# Details come from messages, which a plugin may word differently for each pod.
_MOST_DETAILS = 24


class Causes:
    """Makes the causes of one run, and keeps the number of different ones bounded."""

    def __init__(self) -> None:
        self._by_kind: dict[str, dict[str, Cause]] = {}

    def get(self, kind: str, detail: str) -> Cause:
        known = self._by_kind.setdefault(kind, {})
        if detail not in known and len(known) < _MOST_DETAILS:
            known[detail] = Cause(kind, detail)
        return known.get(detail) or Cause(kind, "various")


def gist(refusal: str) -> str:
    """An admission error without the pod's name and the figures that differ from pod to pod."""
    why = refusal.rpartition("is forbidden: ")[2].partition(", requested: ")[0]
    return re.sub(r"^error looking up service account (.*?)/(.*?): .*", r'no service account "\2" in "\1"', why)


def untried(cures: Iterable[str], switches: Iterable[str]) -> list[str]:
    on = expand(switches)
    return [cure for cure in cures if cure not in on]


def remedy(switches: Sequence[str], advice: str = "") -> str:
    flags = " ".join(f"--with {switch}" for switch in switches)
    return ", or ".join(filter(None, (flags and f"try {flags}", advice)))
