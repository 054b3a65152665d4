"""The Workload, and the changes that Kueue makes to its status."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from msgspec.structs import replace

from towtank.clusters.kube.objects import Object, Placement, Resources, Value
from towtank.clusters.systems.kueue.objects.checks import PENDING
from towtank.clusters.systems.kueue.objects.topology import TopologyAssignment, TopologyRequest
from towtank.clusters.systems.kueue.reasons import EVICTED, Reason, message_of

# These are the reasons for an eviction.
PREEMPTED, PODS_READY_TIMEOUT, ADMISSION_CHECK = "Preempted", "PodsReadyTimeout", "AdmissionCheck"
DEACTIVATED, UNGATE_REFUSED = "Deactivated", "UngateRefused"

# This is the backoff of `waitForPodsReady.requeuingStrategy`.
_FIRST_REQUEUE, _LONGEST_REQUEUE = 60.0, 3600.0


class PodSet(Value, frozen=True):
    name: str = "main"
    count: int = 1
    # Each pod asks for this much.
    requests: Resources = {}
    placement: Placement = Placement()
    # With this, it may be admitted with fewer pods.
    min_count: int | None = None
    topology: TopologyRequest | None = None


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


class WorkloadStatus(Value, frozen=True):
    reservation: Reservation | None = None
    # These say why it has no reservation.
    reasons: tuple[Reason, ...] = ()
    admitted_at: float | None = None
    # The state of its MultiKueue admission check, if it has one.
    check: str = ""
    check_message: str = ""
    nominated: tuple[str, ...] = ()
    worker: str = ""
    # It counts as evicted from then until quota is reserved for it again.
    eviction: Eviction | None = None
    # While this is set, it stays out of its queue.
    requeue_at: float | None = None
    backoffs: int = 0
    # This is None until the job's reconciler has first written it.
    pods_ready: bool | None = None
    # The pods had all been ready, and stopped being so at this time.
    unready_since: float | None = None
    # By pod set, this many pods are no longer needed, and their share of the quota is free again.
    reclaimable: Mapping[str, int] = {}
    finished: bool = False
    # If this is set, the Workload is about to be deactivated for this reason.
    deactivation: str = ""
    # These nodes of its topology assignment have failed, and wait to be replaced.
    unhealthy_nodes: tuple[str, ...] = ()
    # It would have preempted at this time, but its preemption gate was closed.
    blocked_on_gate_at: float | None = None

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
    # While this gate is closed, it may not preempt.
    preemption_gate_closed: bool = False
    status: WorkloadStatus = WorkloadStatus()

    @property
    def holds_quota(self) -> bool:
        return self.status.reservation is not None and not self.status.finished

    @property
    def admitted(self) -> bool:
        return self.status.admitted_at is not None

    @property
    def count(self) -> int:
        return sum(pod_set.count for pod_set in self.pod_sets)

    @property
    def total_requests(self) -> dict[str, int]:
        """What the pods that it still needs ask for together."""
        total: Counter[str] = Counter()
        for pod_set in self.pod_sets:
            pods = pod_set.count - self.status.reclaimable.get(pod_set.name, 0)
            total.update({name: amount * pods for name, amount in {**pod_set.requests, "pods": 1}.items() if amount})
        return dict(total)

    @property
    def queued_at(self) -> int:
        """Kubernetes' timestamps have whole seconds. A Workload that failed to run is queued as of its eviction."""
        eviction = self.status.eviction
        return int(self.created if eviction is None or eviction.reason in (PREEMPTED, DEACTIVATED) else eviction.at)

    def with_status(self, **changes: Any) -> Self:
        return replace(self, status=replace(self.status, **changes))

    def evicted(self, eviction: Eviction, **changes: Any) -> Self:
        """It keeps its quota for now, and its admission check starts afresh."""
        check = self.status.check and PENDING
        return self.with_status(eviction=eviction, check=check, check_message="", nominated=(), worker="", **changes)

    def evicted_with_backoff(self, eviction: Eviction) -> Self:
        backoffs = self.status.backoffs
        delay = min(_FIRST_REQUEUE * 2 ** min(backoffs, 30), _LONGEST_REQUEUE)
        return self.evicted(eviction, backoffs=backoffs + 1, requeue_at=eviction.at + delay)

    def without_quota(self) -> Self:
        """An evicted Workload gives its quota back once its pods have stopped."""
        return self.with_status(
            reservation=None, admitted_at=None, reasons=(Reason(EVICTED),), pods_ready=False, unready_since=None
        )
