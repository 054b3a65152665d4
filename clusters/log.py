"""The event log's records. Latencies, checks and reports are computed from these and nothing else.

`pod` is always the name of a submitted pod. `name` is the object at hand, which for a chaperon, a
candidate or a delegate is another. Released fields keep their meaning, and a new field has a default.
"""

from collections.abc import Callable, Mapping
from typing import Literal, get_args

from clusters.actions import Action
from clusters.objects import Node, PodTemplate, Resources, Value

# A "delegate" is a pod made from a chaperon, whether or not it wins. A "resident" ran before the run began.
PodRole = Literal["proxy", "delegate", "plain", "resident"]
SchedulerRole = Literal["proxy", "candidate", "default"]


class BaseRecord(Value, frozen=True, tag_field="type", tag=True):
    at: float
    cluster: str


class Submitted(BaseRecord, frozen=True):
    pod: str
    template: PodTemplate
    group: str = ""
    workflow: str = ""
    # The lost pod that this one replaces.
    replaces: str = ""
    # Its controller tries again if admission refuses it.
    retried: bool = False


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
    # Of PodScheduled=False. The message is logged only when it changes.
    reason: str = ""
    message: str = ""
    gates: tuple[str, ...] = ()
    deleting: bool = False
    gone: bool = False
    # The pod as this cluster sees it, logged when it takes a real node, and when a plain pod is created.
    template: PodTemplate | None = None


class ChaperonWritten(BaseRecord, frozen=True):
    by: str
    verb: str
    pod: str
    name: str
    version: int
    reserved: bool = False
    allowed: bool = False
    bound: bool = False
    reason: str = ""
    phase: str = ""
    gone: bool = False


class NodeWritten(BaseRecord, frozen=True):
    """Heartbeats are left out: they show as the queue moves that they cause."""

    by: str
    verb: str
    node: Node
    # For a virtual node, the cluster behind it.
    target: str = ""
    gone: bool = False


class WorkloadWritten(BaseRecord, frozen=True):
    by: str
    verb: str
    pod: str
    name: str
    queue: str
    admitted: bool = False
    gone: bool = False
    # Why Kueue has not admitted it.
    message: str = ""


class ObjectWritten(BaseRecord, frozen=True):
    """A write to any other kind."""

    by: str
    verb: str
    kind: str
    namespace: str
    name: str
    labels: Mapping[str, str] = {}
    gone: bool = False


class Acted(BaseRecord, frozen=True):
    """A scenario's event was applied."""

    action: Action


class Troubled(BaseRecord, frozen=True):
    """The faults now in force at an API server, in words; none means that it is healthy again."""

    faults: tuple[str, ...] = ()


class Lifecycle(BaseRecord, frozen=True):
    component: str
    state: Literal["stopped", "started"]


class SchedulerRecord(BaseRecord, frozen=True):
    scheduler: SchedulerRole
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
    # The first few.
    nodes: tuple[str, ...] = ()


class CycleEnded(SchedulerRecord, frozen=True):
    """With no `reason`, the pod is assumed on `node` and its binding cycle begins."""

    node: str = ""
    reason: str = ""
    message: str = ""
    # Where it failed.
    point: str = ""
    plugin: str = ""
    rejections: tuple[Rejection, ...] = ()
    # By node and plugin, weighted.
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


WaitOutcome = Literal[
    "reserved",  # Filter: the candidate has room
    "refused",  # Filter: it has none, or cannot be created
    "allowed",  # Reserve, and the candidate's PreBind
    "bound",
    "failed-condition",  # the proxy's PreBind read PodScheduled=False and gave up
    "gone",  # there is no chaperon
    "timeout",  # the target answered, but never decisively
    "no-answer",  # a call was still out when time was up, or when its connection was given up on
    "throttled",  # the next token would have come after the deadline
    "error",
    "cancelled",
]


class Waited(SchedulerRecord, frozen=True):
    """One of Admiralty's plugins waited on a chaperon from `since` to `at`. A run of polls is one record."""

    point: Literal["Filter", "Reserve", "PreBind"]
    target: str
    since: float
    outcome: WaitOutcome
    calls: int = 0
    # Seconds of the wait that were spent on the client's own rate limit.
    throttled: float = 0.0
    # The chaperon as last read: its name, its version and its condition's reason.
    chaperon: str = ""
    version: int = 0
    reason: str = ""
    message: str = ""
    # The wait went on outside the scheduling cycle, and held up no other pod.
    background: bool = False


class Preempted(SchedulerRecord, frozen=True):
    node: str
    # Submitted names.
    victims: tuple[str, ...]


class ScaledUp(BaseRecord, frozen=True):
    """The autoscaler ordered a node for these pods."""

    node: str
    allocatable: Resources
    pods: tuple[str, ...]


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


Record = (
    Submitted
    | Drained
    | Refused
    | PodWritten
    | ChaperonWritten
    | NodeWritten
    | WorkloadWritten
    | ObjectWritten
    | Acted
    | Troubled
    | Lifecycle
    | Queued
    | CycleStarted
    | CycleEnded
    | CycleFreed
    | BindingEnded
    | Waited
    | Preempted
    | ScaledUp
    | Counted
    | Calls
)
RECORD_TYPES: tuple[type[BaseRecord], ...] = get_args(Record)
Sink = Callable[[Record], None]
