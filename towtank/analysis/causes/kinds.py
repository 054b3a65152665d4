"""Where a waiting pod can be, why, and what to do about it."""

import enum
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from typing import Literal, NamedTuple, get_args

from towtank.clusters.fleet.spec import Settings
from towtank.clusters.fleet.switches import SWITCHES, expand

State = Literal[
    "arriving",
    "suspended",
    "gated",
    "queued",
    "cycle",
    "binding",
    "backoff",
    "asleep",
    "unqueued",
    "starting",
    "stopped",
    "finishing",
]
STATES: tuple[State, ...] = get_args(State)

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


# What is missing and where, for programs. docs/causes.md lists the keys.
Fact = Mapping[str, str]
# How many of the pods that hold room or quota are noted each time.
MOST_HOLDERS = 5


class Holder(NamedTuple):
    """A job or a lone pod that holds the room or the quota that another waits for."""

    name: str
    cluster: str
    note: str = ""
    # It holds this much of the resource that is short, in the model's units.
    resource: str = ""
    amount: int = 0
    # This names its queue or its team, where that tells something.
    queue: str = ""


class Distance(enum.IntEnum):
    """How far a cluster is from running a pod. A pod that may go to several is waiting for the nearest."""

    ORDERED = enum.auto()  # Its node is on the way.
    RESERVED = enum.auto()  # The room is empty, but reserved for others.
    ONLY_THIS = enum.auto()  # A node has room, and one thing keeps the pod from the scheduler.
    RULE = enum.auto()  # A node has room, and a rule about other pods, or a plugin, rejects it.
    FULL = enum.auto()  # It would fit if other pods left.
    UNKNOWN = enum.auto()  # The cluster gave no answer.
    THIS_AND_ROOM = enum.auto()  # Something keeps the pod from the scheduler, and no node has room either.
    TOO_SMALL = enum.auto()  # It needs other nodes, or a toleration. From here on, waiting does not help.
    UNSUITABLE = enum.auto()  # The cluster has nothing of the sort that the pod asks for.


class Obstacle(NamedTuple):
    """What keeps a pod from running in one cluster."""

    cause: Cause
    distance: Distance
    facts: tuple[Fact, ...] = ()
    holders: tuple[Holder, ...] = ()


class Kind(NamedTuple):
    title: str
    # Here and in the advice, {targets} stands for the clusters that the cause is traced to.
    meaning: str
    switches: tuple[str, ...] = ()
    # What an operator can do without a patch.
    advice: str = ""
    # It is the price of the protocol, and no sign that something is broken.
    routine: bool = False
    # Such as ("raise", "proxy-qps").
    settings: tuple[tuple[str, str], ...] = ()
    # How the sentence that names its holders begins.
    held: str = "The room was held by"
    # What its sentences call a cluster to which it is traced.
    place: str = "target"

    def describe(self, detail: str, targets: str) -> str:
        text = self.meaning.replace("{targets}", targets or f"a {self.place}")
        return f"{text} ({detail})" if detail else text

    def advise(self, targets: str) -> str:
        return self.advice.replace("{targets}", targets or "the cluster")


SHARED_KINDS = {
    "plugins": Kind("Scheduler plugins", "a plugin held the scheduling cycle"),
    "failure-write": Kind("Writing failures", "the scheduler wrote a failed attempt to its pod", routine=True),
    "between-cycles": Kind("Between cycles", "the scheduler had not yet taken the next pod", routine=True),
    "no-fit": Kind(
        "No node fits",
        "no node in {targets} had room for the pod",
        advice="add nodes to {targets}, or lower the pods' requests",
    ),
    "admitted-no-node": Kind(
        "Admitted, yet no node fits",
        "a queue in {targets} had admitted the pod, but no node had room for it",
        advice="add nodes to {targets}, so that they cover the quota",
        place="cluster",
    ),
    "fragmented": Kind(
        "Fragmented nodes",
        "enough was idle in {targets}, but scattered, so no one node had room for the pod",
        held="The nodes were partly held by",
        place="cluster",
    ),
    "group-limit": Kind(
        "Autoscaler at its limit",
        "no node in {targets} had room for the pod, and the autoscaler could add no more",
        place="cluster",
    ),
    "out-of-service": Kind(
        "Nodes out of service",
        "nodes in {targets} had room for the pod, but were cordoned, not ready or tainted",
        place="cluster",
    ),
    "node-lost": Kind(
        "Lost node",
        "a node in {targets} was removed or drained, and no other had room for the pod",
        advice="add nodes to {targets}, so that one stands spare",
        place="cluster",
    ),
    "pod-preempted": Kind(
        "Preempted by the scheduler",
        "the pod lost its node to one of higher priority, and no other in {targets} had room for it",
        advice="add nodes to {targets}, or raise the pod's priority",
        place="cluster",
    ),
    "victims": Kind(
        "Waiting for victims",
        "the pod had preempted others in {targets}, and waited for them to stop and for its next attempt",
        routine=True,
        place="cluster",
    ),
    "nominated": Kind(
        "Room kept for a preemptor",
        "a node in {targets} had room, but it was kept for a preemptor, and no event wakes the pod if that "
        "nomination is cleared",
        settings=(("lower", "unschedulable-timeout"),),
        held="It was kept for",
        place="cluster",
    ),
    "constraints": Kind("Constraints", "a rule other than room kept the pod out of {targets}"),
    "scale-up": Kind(
        "Waiting for a new node",
        "the autoscaler in {targets} had ordered a node for the pod",
        advice="raise the node group's minimum in {targets}, so that a node stands ready",
    ),
    "missing-claim": Kind("Missing claim", "a PersistentVolumeClaim of the pod does not exist in {targets}"),
    "target-refused": Kind("Refused by the target", "the API server of {targets} refused the pod"),
    "failed-attempt": Kind("Failed attempt", "the pod waited to be tried again after a failure"),
    "bind": Kind("Binding", "the binding was on its way to the API server, or held by a plugin", routine=True),
    "gated": Kind("Gated", "the pod had a scheduling gate", (), "have the gate's controller remove it sooner"),
    "arrival": Kind("Arrival", "the pod was on its way from submission to the scheduler's queue", routine=True),
    "not-admitted": Kind("Not admitted", "the API server refused to create the pod"),
    "scheduler-down": Kind("Scheduler down", "the scheduler was restarting"),
    "cluster-fault": Kind(
        "Fault", "the next step was up to {targets}, which had a fault or a stopped component", place="cluster"
    ),
    "lost": Kind("Lost pod", "the pod was in no queue"),
    "starting": Kind("Starting", "the pod had its node, and was not yet Running", routine=True),
    "replacing": Kind("Replacing a pod", "the pod was gone, and none had taken its place yet", held="It made way for"),
    "not-replaced": Kind(
        "Never replaced",
        "the pod is gone, and no controller replaces it",
        held="It made way for",
        advice="run it under a Job or a Deployment, which replaces it",
    ),
    "failed": Kind("Job failed", "the job was ended for good before its work was done"),
    "finishing": Kind(
        "Reporting the finish", "the work was done, but its own cluster did not show it as finished yet", routine=True
    ),
}

PLUGINS, FAILURE_WRITE, BETWEEN_CYCLES = Cause("plugins"), Cause("failure-write"), Cause("between-cycles")
BIND, ARRIVAL, SCHEDULER_DOWN, LOST = Cause("bind"), Cause("arrival"), Cause("scheduler-down"), Cause("lost")
CLUSTER_FAULT, STARTING, FINISHING = Cause("cluster-fault"), Cause("starting"), Cause("finishing")
REPLACING, NOT_REPLACED = Cause("replacing"), Cause("not-replaced")
NOMINATED, VICTIMS = Cause("nominated"), Cause("victims")
ADMITTED_NO_NODE, FRAGMENTED = "admitted-no-node", "fragmented"
OUT_OF_SERVICE, NODE_LOST = "out-of-service", "node-lost"
# More room on the nodes would answer these kinds.
LACK_OF_ROOM = ("no-fit", ADMITTED_NO_NODE, FRAGMENTED, "group-limit", OUT_OF_SERVICE, NODE_LOST, "pod-preempted")

# Details come from messages, which a plugin may word differently for each pod. Further ones are left out.
_MOST_DETAILS = 2000


class Causes:
    """Makes the causes of one run, keeps the number of different ones bounded, and collects their facts."""

    def __init__(self, kinds: Mapping[str, Kind]) -> None:
        self._kinds = kinds
        self._by_kind: dict[str, dict[str, Cause]] = {}
        self._reworded: dict[Cause, Kind] = {}
        self._facts: dict[Cause, dict[tuple[str, ...], Fact]] = {}

    def get(self, kind: str, detail: str, *, advice: str = "") -> Cause:
        """`advice` takes the place of the kind's own, for this detail."""
        known = self._by_kind.setdefault(kind, {})
        if detail not in known and len(known) < _MOST_DETAILS:
            known[detail] = Cause(kind, detail)
            if advice:
                self.reword(known[detail], self._kinds[kind]._replace(advice=advice))
        return known.get(detail) or Cause(kind)

    def reword(self, cause: Cause, kind: Kind) -> None:
        self._reworded[cause] = kind

    def kind_of(self, cause: Cause) -> Kind:
        return self._reworded.get(cause) or self._kinds[cause.kind]

    def heading(self, cause: Cause) -> tuple[str, str]:
        """Causes that have the same kind and title differ only in their details, and make one paragraph."""
        return cause.kind, self.kind_of(cause).title

    def by_paragraph(self, causes: Iterable[Cause]) -> list[list[Cause]]:
        groups: dict[tuple[str, str], list[Cause]] = {}
        for cause in causes:
            groups.setdefault(self.heading(cause), []).append(cause)
        return list(groups.values())

    def note(self, cause: Cause, facts: Iterable[Fact]) -> None:
        known = self._facts.setdefault(cause, {})
        for fact in facts:
            known.setdefault(tuple(fact.values()), fact)

    def facts_of(self, cause: Cause) -> list[Fact]:
        return [fact for _, fact in sorted(self._facts.get(cause, {}).items())]


_REACH_OF_SETTING = {field.name.replace("_", "-"): field.metadata["reach"] for field in fields(Settings)}


def untried(cures: Iterable[str], switches: Iterable[str]) -> list[str]:
    on = expand(switches)
    return [cure for cure in cures if cure not in on]


def remedy(switches: Sequence[str], advice: str = "", settings: Sequence[tuple[str, str]] = ()) -> str:
    """What an operator can do today comes first, and each part says whether it needs a patch.

    `advice` needs none. `settings` are pairs such as ("raise", "proxy-qps"). The switches work together.
    """
    options = [(False, advice)] if advice else []
    options += [(_REACH_OF_SETTING[name] != "operator", f"{verb} the setting {name}") for verb, name in settings]
    if switches:
        needs_patch = any(SWITCHES[name].reach != "operator" for name in switches)
        options.append((needs_patch, "try " + " ".join(f"--with {name}" for name in switches)))
    options.sort(key=lambda option: option[0])
    return ", or ".join(f"{text} ({'needs a patch' if patch else 'no patch needed'})" for patch, text in options)
