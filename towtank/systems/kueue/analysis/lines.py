"""The Workloads that wait in each ClusterQueue, and the last that Kueue said of them.

Kueue gives its reasons only to the head of a queue, and to the first of those that ask for the same. It leaves them
standing when they are no longer true.
"""

from dataclasses import dataclass, field
from operator import attrgetter

from towtank.analysis.causes.kinds import Obstacle
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Resources
from towtank.clusters.kube.objects.resources import total
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.pending import Info
from towtank.clusters.systems.kueue.quota import QueueNode
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.systems.kueue.analysis.shortages import Shortage, Want
from towtank.systems.kueue.analysis.verdicts import Verdict

# With one of these, Kueue has not tried the Workload. Each says for whom the same is true.
_SHUT_OUT = {
    reasons.ADMISSION_GATED: "workload",
    reasons.NAMESPACE_MISMATCH: "namespace",
    reasons.LOCAL_QUEUE_MISSING: "local",
    reasons.LOCAL_QUEUE_INACTIVE: "local",
    reasons.LOCAL_QUEUE_STOPPED: "local",
    reasons.CLUSTER_QUEUE_MISSING: "queue",
    reasons.CLUSTER_QUEUE_INACTIVE: "queue",
    reasons.CLUSTER_QUEUE_STOPPED: "queue",
}


_code_of = attrgetter("code")


def has_reason(written: log.WorkloadWritten, code: str) -> bool:
    return code in map(_code_of, written.reasons)


def was_tried(written: log.WorkloadWritten) -> bool:
    """Whether its reasons are those of a scheduling cycle."""
    return bool(written.reasons) and (code := written.reasons[0].code) not in _SHUT_OUT and code != reasons.EVICTED


@dataclass(slots=True, eq=False)
class Like:
    """The Workloads of one queue that ask for the same, and so fare alike."""

    info: Info
    waiting: int = 0
    reasons: tuple[Reason, ...] = ()
    # These were last found in its way, in this queue's tree.
    wants: list[Want] = field(default_factory=list)
    queue: QueueNode | None = None
    # These are what the wants came to, if they can be used again. They hold for this count of the tree's changes.
    shortages: list[Shortage] = field(default_factory=list)
    changes: int = 0


@dataclass(slots=True, eq=False)
class Line:
    queue: str
    likes: dict[bytes, Like] = field(default_factory=dict)
    # Kueue has tried these, and the last one most recently.
    tried: dict["TrackedWorkload", None] = field(default_factory=dict)

    @property
    def head(self) -> "TrackedWorkload | None":
        return next(reversed(self.tried), None)


@dataclass(slots=True, eq=False)
class TrackedWorkload:
    """A Workload in one cluster."""

    written: log.WorkloadWritten
    # Old logs may not tell what it asks for.
    info: Info | None = None
    # Its latest record has only changed the amounts in its reasons.
    is_retold: bool = False
    # It has been without quota since this time, and its queue orders it by the other.
    joined: float = 0.0
    queued_at: float = 0.0
    line: Line | None = None
    like: Like | None = None
    # It is evicted from then until it has quota again.
    eviction: log.WorkloadEvicted | None = None
    # These admission checks are not Ready, and each has its controller. MultiKueue's has causes of its own.
    open_checks: dict[str, str] = field(default_factory=dict)
    # This says why it is not admitted, unless that is only a matter of Kueue's next call.
    obstacle: Obstacle | None = None
    # This was found at the last look, and takes no account of an eviction.
    verdict: Verdict | None = None
    # The obstacle was made from this.
    shown: Verdict | None = None
    # It is to be looked at again at this time, if there have been more changes by then than it has seen.
    due: float | None = None
    seen: int = 0
    # It waits, though nothing has been in its way since this time.
    free_since: float | None = None

    @property
    def rank(self) -> tuple[int, float]:
        """Its queue tries the lowest first."""
        return -self.written.priority, self.queued_at

    @property
    def requests(self) -> Resources:
        """What all of its pods count for in quota."""
        pod_sets = zip(self.info.requests, self.info.counts, strict=True) if self.info else ()
        return total({name: amount * count for name, amount in each.items()} for each, count in pod_sets)

    @property
    def is_partial(self) -> bool:
        written = self.written
        admitted = sum(assignment.count for assignment in written.assignments)
        return written.min_pods is not None and admitted < written.requests.get("pods", 0)


class Lines:
    """The lines of one cluster."""

    def __init__(self) -> None:
        self.workloads: dict[str, TrackedWorkload] = {}
        self.by_queue: dict[str, Line] = {}
        # Those that wait are listed here too, by the name of their job.
        self.of_job: dict[str, TrackedWorkload] = {}
        # These have been evicted, and have yet to give their quota back.
        self.leaving: dict[TrackedWorkload, None] = {}
        # These Jobs have ended, and have yet to give theirs back.
        self.done: dict[str, None] = {}
        # The whole cycle stands still with this one, until the pods of all admitted jobs are ready.
        self.blocked: TrackedWorkload | None = None
        # These scopes were open the last time that anything showed.
        self._opened: set[tuple[str, ...]] = set()

    def join(self, workload: TrackedWorkload, queue: str) -> Line:
        if workload.line is not None and workload.line.queue == queue:
            return workload.line
        self.leave(workload)
        line = workload.line = self.by_queue.get(queue) or self.by_queue.setdefault(queue, Line(queue))
        self.of_job[workload.written.pod] = workload
        if (info := workload.info) is not None:
            workload.like = line.likes.get(info.shape) or line.likes.setdefault(info.shape, Like(info))
            workload.like.waiting += 1
        return line

    def leave(self, workload: TrackedWorkload) -> None:
        line, like, workload.line, workload.like = workload.line, workload.like, None, None
        if self.blocked is workload:
            self.blocked = None
        if line is not None:
            line.tried.pop(workload, None)
            self.of_job.pop(workload.written.pod, None)
            if like is not None:
                like.waiting -= 1
                if not like.waiting:
                    del line.likes[like.info.shape]

    def hear(self, workload: TrackedWorkload, queue: str) -> None:
        """Take note of what its latest record shows."""
        written, line = workload.written, workload.line
        is_tried = was_tried(written)
        if line is not None:
            line.tried.pop(workload, None)
        if line is not None and (written.cluster_queue or is_tried):
            namespace, local = written.namespace, written.queue
            self._opened.update((("namespace", namespace, local), ("local", namespace, local), ("queue", queue)))
            if workload.like is not None:
                workload.like.reasons = written.reasons
        if line is not None and is_tried:
            line.tried[workload] = None
        elif written.reasons and (shut := _SHUT_OUT.get(written.reasons[0].code, "workload")) != "workload":
            self._opened.discard(_key(shut, written, queue))
        if has_reason(written, reasons.WAITING_FOR_PODS_READY):
            self.blocked = workload
        elif self.blocked is workload:
            self.blocked = None

    def open_local_queue(self, namespace: str, name: str) -> None:
        self._opened.add(("local", namespace, name))

    def is_shut_out(self, workload: TrackedWorkload, queue: str) -> bool:
        """Kueue said that it would not try the Workload, and nothing has shown since that it would."""
        written = workload.written
        scope = _SHUT_OUT.get(written.reasons[0].code) if written.reasons else None
        return scope is not None and _key(scope, written, queue) not in self._opened


def _key(scope: str, written: log.WorkloadWritten, queue: str) -> tuple[str, ...]:
    return (scope, queue) if scope == "queue" else (scope, written.namespace, written.queue)
