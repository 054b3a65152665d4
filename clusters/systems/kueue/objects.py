"""Kueue's kinds, and the changes that it makes to a Workload's status."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from msgspec.structs import replace

from towtank.clusters.kube.objects import ClusterObject, Labels, Object, Placement, Resources, Taint, Toleration, Value
from towtank.clusters.systems.kueue.keys import DEFAULT_FLAVOR
from towtank.clusters.systems.kueue.reasons import EVICTED, Reason, message_of

# These are the states of an admission check.
PENDING, READY, RETRY = "Pending", "Ready", "Retry"
# These are the reasons for an eviction.
PREEMPTED, PODS_READY_TIMEOUT, ADMISSION_CHECK = "Preempted", "PodsReadyTimeout", "AdmissionCheck"
DEACTIVATED, UNGATE_REFUSED = "Deactivated", "UngateRefused"

# This is the backoff of `waitForPodsReady.requeuingStrategy`.
_FIRST_REQUEUE, _LONGEST_REQUEUE = 60.0, 3600.0


class Flavor(Value, frozen=True):
    """A ResourceFlavor, with one queue's quota of it. A cohort shares the flavours that have the same name."""

    name: str
    quota: Resources = {}
    borrowing_limit: Resources = {}
    lending_limit: Resources = {}
    node_labels: Labels = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()


class Preemption(Value, frozen=True):
    within_cluster_queue: str = "Never"
    reclaim_within_cohort: str = "Never"
    borrow_within_cohort: str = "Never"
    max_priority_threshold: int | None = None


class ClusterQueue(ClusterObject, frozen=True, kw_only=True):
    quota_field: ClassVar[str] = "quota"

    # These three are of the default flavour, which suits every node.
    quota: Resources = {}
    borrowing_limit: Resources = {}
    lending_limit: Resources = {}
    flavors: tuple[Flavor, ...] = ()
    cohort: str = ""
    strict_fifo: bool = False
    preemption: Preemption = Preemption()
    # Otherwise jobs may name it directly, as if each namespace had a LocalQueue of the same name.
    needs_local_queue: bool = False

    @property
    def all_flavors(self) -> tuple[Flavor, ...]:
        """They are tried in this order."""
        default = Flavor(DEFAULT_FLAVOR, self.quota, self.borrowing_limit, self.lending_limit)
        return (*self.flavors, default) if self.quota else self.flavors


class LocalQueue(Object, frozen=True, kw_only=True):
    cluster_queue: str = ""


class Reservation(Value, frozen=True):
    cluster_queue: str
    # This maps each resource to its flavour.
    flavors: Mapping[str, str] = {}
    at: float = 0.0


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
    # Pods that have succeeded, and whose share of the quota is free again.
    reclaimed: int = 0
    finished: bool = False
    # If this is set, the Workload is about to be deactivated for this reason.
    deactivation: str = ""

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
    count: int = 1
    # Each pod asks for this much.
    requests: Resources = {}
    placement: Placement = Placement()
    priority: int = 0
    active: bool = True
    status: WorkloadStatus = WorkloadStatus()

    @property
    def holds_quota(self) -> bool:
        return self.status.reservation is not None and not self.status.finished

    @property
    def admitted(self) -> bool:
        return self.status.admitted_at is not None

    @property
    def total_requests(self) -> dict[str, int]:
        pods = self.count - self.status.reclaimed
        return {name: amount * pods for name, amount in {**self.requests, "pods": 1}.items() if amount}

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
