"""The Workload, and the changes that Kueue makes to its status."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from msgspec.structs import replace

from towtank.clusters.kube.objects import Labels, Object, Placement, Resources, Value
from towtank.clusters.kube.objects.pod import HostPort
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, READY, CheckState
from towtank.clusters.systems.kueue.objects.configuration import RequeuingStrategy
from towtank.clusters.systems.kueue.objects.topology import TopologyAssignment, TopologyRequest
from towtank.clusters.systems.kueue.reasons import EVICTED, Reason, message_of

# These are the reasons for an eviction.
PREEMPTED, PODS_READY_TIMEOUT, ADMISSION_CHECK = "Preempted", "PodsReadyTimeout", "AdmissionCheck"
DEACTIVATED, UNGATE_REFUSED = "Deactivated", "UngateRefused"
CLUSTER_QUEUE_STOPPED, LOCAL_QUEUE_STOPPED = "ClusterQueueStopped", "LocalQueueStopped"
# These are the causes of a deactivation, besides ADMISSION_CHECK.
EXECUTION_TIME_EXCEEDED, REQUEUING_LIMIT_EXCEEDED = "MaximumExecutionTimeExceeded", "RequeuingLimitExceeded"
EVICTED_ON_MANAGER = "EvictedOnManagerCluster"
# These are the causes of PODS_READY_TIMEOUT.
WAIT_FOR_START, WAIT_FOR_RECOVERY = "WaitForStart", "WaitForRecovery"

# A backoff is stretched by up to this share of itself.
_JITTER = 0.0001


class PodSet(Value, frozen=True):
    name: str = "main"
    count: int = 1
    # Each pod asks for this much.
    requests: Resources = {}
    placement: Placement = Placement()
    # With this, it may be admitted with fewer pods.
    min_count: int | None = None
    topology: TopologyRequest | None = None
    # With these, an autoscaler can tell how many of the pods may share a node. Labels are kept only if the placement
    # has terms about pods.
    labels: Labels = {}
    host_ports: tuple[HostPort, ...] = ()


class PodSetAssignment(Value, frozen=True):
    name: str
    count: int
    # This maps each resource to its flavour.
    flavors: Mapping[str, str] = {}
    # All of its pods together take this much quota, after the Configuration's changes to resources.
    usage: Resources = {}
    topology: TopologyAssignment | None = None
    # The domains are chosen later, once an admission check has provided the nodes.
    topology_delayed: bool = False


class Reservation(Value, frozen=True):
    cluster_queue: str
    # They are in the order of the Workload's pod sets.
    assignments: tuple[PodSetAssignment, ...] = ()
    at: float = 0.0

    @property
    def flavors(self) -> dict[str, str]:
        """Each resource's flavour. Where pod sets differ, it is that of the last."""
        return {name: flavor for each in self.assignments for name, flavor in each.flavors.items()}


class Eviction(Value, frozen=True):
    reason: str
    message: str
    at: float
    # The submitted name of the job or pod that took its place.
    preemptor: str = ""
    cause: str = ""
    # The Workload is then queued as of this eviction, and not as of its creation.
    loses_place: bool = False


class Deactivation(Value, frozen=True):
    cause: str
    message: str


class WorkloadStatus(Value, frozen=True):
    reservation: Reservation | None = None
    # These say why it has no reservation.
    reasons: tuple[Reason, ...] = ()
    admitted_at: float | None = None
    # These are the whole seconds for which it was admitted before its last eviction.
    past_execution: float = 0.0
    # They are sorted by name.
    checks: tuple[CheckState, ...] = ()
    nominated: tuple[str, ...] = ()
    worker: str = ""
    # It counts as evicted from then until quota is reserved for it again.
    eviction: Eviction | None = None
    # While this is set, it stays out of its queue.
    requeue_at: float | None = None
    # A stop policy evicted it, and it stays out of its queue until its controller has written that the stop is over.
    drained: bool = False
    backoffs: int = 0
    # This is None until the job's reconciler has first written it.
    pods_ready: bool | None = None
    # The pods had all been ready, and stopped being so at this time.
    unready_since: float | None = None
    # By pod set, this many pods are no longer needed, and their share of the quota is free again.
    reclaimable: Mapping[str, int] = {}
    finished: bool = False
    # If this is set, the Workload is about to be deactivated for this reason.
    deactivation: Deactivation | None = None
    # These nodes of its topology assignment have failed, and wait to be replaced.
    unhealthy_nodes: tuple[str, ...] = ()
    # It would have preempted at this time, but its preemption gate was closed.
    blocked_on_gate_at: float | None = None
    gate_opened_at: float | None = None

    @property
    def message(self) -> str:
        """The message of the condition QuotaReserved=False."""
        if self.eviction is not None and self.reasons == (Reason(EVICTED),):
            return self.eviction.message
        return message_of(self.reasons)


class Workload(Object, frozen=True, kw_only=True):
    """A job's claim to quota for all of its pods."""

    first_status: ClassVar[object] = WorkloadStatus()
    costly_to_write: ClassVar[bool] = True

    # This names a LocalQueue.
    queue: str = ""
    # The job is a "Job", a "PodGroup" or a "Pod".
    job_kind: str = ""
    job: str = ""
    pod_sets: tuple[PodSet, ...] = (PodSet(),)
    priority: int = 0
    active: bool = True
    max_execution_time: float | None = None
    # With such a gate it may preempt only while its status says that the gate is open.
    has_preemption_gate: bool = False
    status: WorkloadStatus = WorkloadStatus()

    @property
    def holds_quota(self) -> bool:
        return self.status.reservation is not None and not self.status.finished

    @property
    def admitted(self) -> bool:
        return self.status.admitted_at is not None

    @property
    def preemption_gate_closed(self) -> bool:
        return self.has_preemption_gate and self.status.gate_opened_at is None

    @property
    def count(self) -> int:
        return sum(pod_set.count for pod_set in self.pod_sets)

    @property
    def total_requests(self) -> dict[str, int]:
        """What the pods that it still needs ask for together."""
        total: dict[str, int] = {}
        for pod_set in self.pod_sets:
            pods = pod_set.count - self.status.reclaimable.get(pod_set.name, 0)
            for name, amount in {**pod_set.requests, "pods": 1}.items():
                if amount:
                    total[name] = total.get(name, 0) + amount * pods
        return total

    @property
    def queued_at(self) -> int:
        """Kubernetes' timestamps have whole seconds. A Workload that failed to run is queued as of its eviction."""
        eviction = self.status.eviction
        return math.floor(eviction.at if eviction and eviction.loses_place else self.created)

    @property
    def dispatch_check(self) -> CheckState | None:
        """The state of its MultiKueue check. Without one, its job runs in this cluster."""
        return next(iter(self.checks_of(MULTIKUEUE)), None)

    @property
    def checks_ready(self) -> bool:
        return all(check.state == READY for check in self.status.checks)

    @property
    def topology_pending(self) -> bool:
        assignments = self.status.reservation.assignments if self.status.reservation else ()
        return any(each.topology_delayed and each.topology is None for each in assignments)

    def checks_of(self, controller: str) -> list[CheckState]:
        return [check for check in self.status.checks if check.controller == controller]

    def checks_in(self, *states: str) -> list[CheckState]:
        return [check for check in self.status.checks if check.state in states]

    def with_status(self, **changes: Any) -> Self:
        return replace(self, status=replace(self.status, **changes))

    def is_only_retold(self, before: "Workload") -> bool:
        """Whether it waits, and differs from that version in nothing but the reasons why."""
        if self.status.reservation is not None or replace(before.status, reasons=self.status.reasons) != self.status:
            return False
        return replace(before, status=self.status, version=self.version) == self

    def with_check(self, name: str, **changes: Any) -> Self:
        checks = (replace(check, **changes) if check.name == name else check for check in self.status.checks)
        return self.with_status(checks=tuple(checks))

    def evicted(self, eviction: Eviction, **changes: Any) -> Self:
        """It keeps its quota for now. Its admission checks start afresh, and its preemption gate closes."""
        return self.with_status(
            eviction=eviction,
            checks=tuple(check.after_eviction(eviction.at) for check in self.status.checks),
            nominated=(),
            worker="",
            unhealthy_nodes=(),
            blocked_on_gate_at=None,
            gate_opened_at=None,
            **changes,
        )

    def evicted_with_backoff(self, eviction: Eviction, strategy: RequeuingStrategy, draw: float = 0.0) -> Self:
        """`draw` is a random number below 1. The first backoff is never capped, and a timestamp has whole seconds."""
        backoffs = self.status.backoffs
        cap = strategy.backoff_max if backoffs and strategy.backoff_max else math.inf
        delay = min(strategy.backoff_base * 2 ** min(backoffs, 30), cap) * (1 + _JITTER * draw)
        return self.evicted(eviction, backoffs=backoffs + 1, requeue_at=float(math.floor(eviction.at + delay)))

    def without_quota(self, now: float) -> Self:
        """An evicted Workload gives its quota back once its pods have stopped."""
        status = self.status
        ran = 0 if status.admitted_at is None else math.floor(now) - math.floor(status.admitted_at)
        return self.with_status(
            reservation=None,
            admitted_at=None,
            past_execution=status.past_execution + ran,
            reasons=(Reason(EVICTED),),
            pods_ready=False,
            unready_since=None,
        )
