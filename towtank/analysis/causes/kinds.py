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


class Kind(NamedTuple):
    title: str
    # {targets} is whoever was waited on.
    meaning: str
    switches: tuple[str, ...] = ()
    advice: str = ""
    # It is the price of the protocol, and no sign that something is broken.
    routine: bool = False


KINDS = {
    "missing-status": Kind(
        "Missing status",
        "Filter waited on {targets}, which could not create the pod and wrote no status",
        ("chaperon-failure-status",),
        "give the target what the pod needs",
    ),
    "unresponsive-target": Kind(
        "Unresponsive target",
        "the API server of {targets} did not answer",
        ("impatient-filter",),
        "remove the Target while it is unwell",
    ),
    "no-verdict": Kind(
        "No verdict in time",
        "Filter gave up on {targets}, where the candidate was neither reserved nor refused",
        ("impatient-filter",),
        "look at the target's agent and candidate scheduler",
    ),
    "target-error": Kind("Target errors", "calls to {targets} failed"),
    "throttled": Kind(
        "Client throttling",
        "the proxy's own rate limit held back its calls to {targets}",
        ("watch-chaperons",),
        "raise the setting proxy-qps",
    ),
    "filter": Kind(
        "Filter's round of polls",
        "one pod at a time, Filter waited for an answer from {targets}",
        ("watch-chaperons", "bounded-fan-out"),
        routine=True,
    ),
    "reserve": Kind("Reserve", "the proxy allowed the candidate in {targets}", routine=True),
    "plugins": Kind("Scheduler plugins", "a plugin other than Admiralty's held the scheduling cycle"),
    "failure-write": Kind("Writing failures", "the scheduler wrote a failed attempt to its pod", routine=True),
    "between-cycles": Kind("Between cycles", "the scheduler had not yet taken the next pod", routine=True),
    "prebind": Kind(
        "PreBind", "the proxy waited for the candidate to be bound in {targets}", ("watch-chaperons",), routine=True
    ),
    "prebind-timeout": Kind("PreBind timed out", "{targets} never showed the allowed candidate as bound"),
    "prebind-race": Kind(
        "PreBind race",
        "PreBind read a stale condition from {targets} and gave up on a candidate that was bound all the same",
        ("prebind-ignores-stale",),
    ),
    "unnoticed-room": Kind(
        "Room went unnoticed",
        "a candidate had found room in {targets}, but the proxy pod was not woken or read an older refusal",
        ("watch-chaperons", "filter-trusts-reservation"),
    ),
    "no-fit": Kind("No node fits", "no node would take the pod", (), "add nodes that fit, or ask for less"),
    "failed-attempt": Kind("Failed attempt", "the pod waited to be tried again after a failure"),
    "bind": Kind("Binding", "the binding was on its way to the API server, or held by a plugin", routine=True),
    "gated": Kind("Gated", "the pod had a scheduling gate", (), "look at whoever should remove the gate"),
    "arrival": Kind("Arrival", "the pod was on its way from submission to the scheduler's queue", routine=True),
    "not-admitted": Kind("Not admitted", "the API server refused to create the pod"),
    "scheduler-down": Kind("Scheduler down", "the scheduler was restarting"),
    "lost": Kind("Lost pod", "the pod was in no queue"),
}

FILTER, RESERVE, THROTTLED, PLUGINS = Cause("filter"), Cause("reserve"), Cause("throttled"), Cause("plugins")
UNRESPONSIVE, NO_VERDICT, TARGET_ERROR = Cause("unresponsive-target"), Cause("no-verdict"), Cause("target-error")
FAILURE_WRITE, BETWEEN_CYCLES = Cause("failure-write"), Cause("between-cycles")
PREBIND, PREBIND_TIMEOUT, PREBIND_RACE = Cause("prebind"), Cause("prebind-timeout"), Cause("prebind-race")
UNNOTICED_ROOM, BIND, ARRIVAL = Cause("unnoticed-room"), Cause("bind"), Cause("arrival")
SCHEDULER_DOWN, LOST = Cause("scheduler-down"), Cause("lost")
# The candidate was neither bound nor refused while the pod waited, so nothing shows that it was a prebind race.
STALE_READ = Cause("failed-attempt", "PreBind read a stale condition")


def gist(refusal: str) -> str:
    """An admission error without the pod's name and the figures that differ from pod to pod."""
    why = refusal.rpartition("is forbidden: ")[2].partition(", requested: ")[0]
    return re.sub(r"^error looking up service account (.*?)/(.*?): .*", r'no service account "\2" in "\1"', why)


def meaning(cause: Cause, targets: str) -> str:
    text = KINDS[cause.kind].meaning.format(targets=targets or "a target")
    return f"{text} ({cause.detail})" if cause.detail else text


def untried(cures: Iterable[str], switches: Iterable[str]) -> list[str]:
    on = expand(switches)
    return [cure for cure in cures if cure not in on]


def remedy(switches: Sequence[str], advice: str = "") -> str:
    flags = " ".join(f"--with {switch}" for switch in switches)
    return ", or ".join(filter(None, (flags and f"try {flags}", advice)))
