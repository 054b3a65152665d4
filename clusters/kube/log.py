"""The records that Kubernetes' components write to the event log.

`pod` is always the name of a submitted pod. `name` is the object at hand, which differs if a system made that object
for the pod.
"""

from collections.abc import Mapping
from typing import Literal

from towtank.clusters.kube.objects import Node, Placement, PodTemplate, Resources, Value
from towtank.clusters.sim.log import BaseRecord

# A "proxy" stays in the source for a pod that runs elsewhere. A "delegate" is made for it in a target, whether or
# not that target wins. An "instance" is made for it by a Job controller, or by a system that has already chosen the
# cluster; if it is lost, another may follow. A "resident" ran before the run began.
PodRole = Literal["proxy", "delegate", "instance", "plain", "resident"]
JobKind = Literal["Job", "PodGroup"]


class Submitted(BaseRecord, frozen=True):
    pod: str
    template: PodTemplate
    group: str = ""
    workflow: str = ""
    # The lost pod that this one replaces.
    replaces: str = ""
    # Its controller tries again if admission refuses it.
    retried: bool = False
    # The Job or group of pods that it belongs to.
    job: str = ""
    # The LocalQueue that its user named. It tells teams apart under every system, also one that has no queues.
    queue: str = ""


class JobSubmitted(BaseRecord, frozen=True):
    """A `Submitted` for each of `pods` follows, though a Job's pods do not exist yet."""

    job: str
    pods: tuple[str, ...]
    kind: JobKind = "Job"
    group: str = ""
    # Its pods do not run for good.
    finishes: bool = False
    # For each pod set that runs in turns, all of its pods in their order. `pods` has only those of the first turn.
    turns: tuple[tuple[str, ...], ...] = ()

    @property
    def completions(self) -> int:
        return len(set(self.pods).union(*self.turns))


class JobWritten(BaseRecord, frozen=True):
    """A write to a Job, or to a copy of it in another cluster."""

    by: str
    verb: str
    job: str
    suspended: bool = False
    # Counts of pods, from its status.
    active: int = 0
    ready: int = 0
    succeeded: int = 0
    complete: bool = False
    gone: bool = False
    failed: bool = False
    # It is to run this many pods at once, which is fewer than it asked for if it was admitted in part.
    size: int = 0


class Drained(BaseRecord, frozen=True):
    """The cluster's workload has no arrival left, and its workflows have finished."""


class Refused(BaseRecord, frozen=True):
    """An API server refused a write for good: by admission, or an operator's on a missing object."""

    by: str
    verb: str
    kind: str
    name: str
    pod: str
    message: str


class PodWritten(BaseRecord, frozen=True):
    by: str
    verb: str
    pod: str
    name: str
    role: PodRole
    version: int
    node: str = ""
    phase: str = ""
    # These two are of the condition PodScheduled=False. The message is logged only when it changes.
    reason: str = ""
    message: str = ""
    gates: tuple[str, ...] = ()
    deleting: bool = False
    gone: bool = False
    # The pod as this cluster sees it, logged when it takes a real node, and when a plain pod or an instance
    # is created.
    template: PodTemplate | None = None
    # Logged only while the pod is being deleted.
    finalizers: tuple[str, ...] = ()
    # It is logged when it changes, as when a queueing system narrows it and lifts its gate.
    placement: Placement | None = None


class NodeWritten(BaseRecord, frozen=True):
    """Heartbeats are left out: they show as the queue moves that they cause."""

    by: str
    verb: str
    node: Node
    # For a virtual node, the cluster behind it.
    target: str = ""
    gone: bool = False


class ObjectWritten(BaseRecord, frozen=True):
    """A write to any other kind."""

    by: str
    verb: str
    kind: str
    namespace: str
    name: str
    labels: Mapping[str, str] = {}
    gone: bool = False


class Troubled(BaseRecord, frozen=True):
    """The faults now in force at an API server, in words; none means that it is healthy again."""

    faults: tuple[str, ...] = ()


class Lifecycle(BaseRecord, frozen=True):
    component: str
    state: Literal["stopped", "started"]


class SchedulerRecord(BaseRecord, frozen=True):
    # "default", or the role of a system's own scheduler.
    scheduler: str
    pod: str
    name: str


class Queued(SchedulerRecord, frozen=True):
    """A pod entered a part of the queue, or left it ("none") other than for a scheduling cycle."""

    queue: Literal["active", "backoff", "unschedulable", "gated", "none"]
    why: str


class CycleStarted(SchedulerRecord, frozen=True):
    attempt: int


class Rejection(Value, frozen=True):
    plugin: str
    reason: str
    count: int
    # Only the first few nodes are named.
    nodes: tuple[str, ...] = ()


class CycleEnded(SchedulerRecord, frozen=True):
    """With no `reason`, the pod is assumed on `node` and its binding cycle begins."""

    node: str = ""
    reason: str = ""
    message: str = ""
    # It failed at this extension point, in this plugin.
    point: str = ""
    plugin: str = ""
    rejections: tuple[Rejection, ...] = ()
    # The scores are weighted, and listed by node and then by plugin.
    scores: Mapping[str, Mapping[str, int]] = {}
    # Seconds at the end of the cycle that were spent in Reserve and Permit, after the node had been chosen.
    reserving: float = 0.0


class CycleFreed(SchedulerRecord, frozen=True):
    """A failed cycle has written its failure to the pod, and the next one may start."""


class BindingEnded(SchedulerRecord, frozen=True):
    node: str
    reason: str = ""
    message: str = ""
    point: str = ""
    plugin: str = ""


class Preempted(SchedulerRecord, frozen=True):
    node: str
    # The victims go by their submitted names.
    victims: tuple[str, ...]


class GroupLimit(Value, frozen=True):
    # This is one of its nodes, as it would be ordered.
    node: Node
    group: str
    maximum: int
    is_node_pool: bool = False


class NodesConfigured(BaseRecord, frozen=True):
    """How a cluster's nodes are filled and added. It is left out if pods are spread and no group is autoscaled."""

    # The scheduler prefers the node on which these resources are fullest.
    packed: tuple[str, ...] = ()
    groups: tuple[GroupLimit, ...] = ()


class ScaledUp(BaseRecord, frozen=True):
    """The autoscaler ordered a node for these pods."""

    node: str
    allocatable: Resources
    pods: tuple[str, ...]
    # The node as it will be.
    ordered: Node | None = None
    group: str = ""
    # If it was ordered for a request for capacity, and so for no pods, this names the request as `namespace/name`.
    request: str = ""


class Counted(BaseRecord, frozen=True):
    """One more of something that a component counts."""

    counter: str
    pod: str = ""


class Calls(BaseRecord, frozen=True):
    """A component's API calls to `server` since its last such record."""

    component: str
    server: str
    count: int
    throttled: float = 0.0


KubeRecord = (
    Submitted
    | JobSubmitted
    | JobWritten
    | Drained
    | Refused
    | PodWritten
    | NodeWritten
    | ObjectWritten
    | Troubled
    | Lifecycle
    | Queued
    | CycleStarted
    | CycleEnded
    | CycleFreed
    | BindingEnded
    | Preempted
    | NodesConfigured
    | ScaledUp
    | Counted
    | Calls
)
