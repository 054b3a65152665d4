"""The changes that Kueue makes to a Workload's status."""

from typing import Any

from msgspec.structs import replace

from towtank.clusters.systems.kueue.objects import PENDING, Eviction, Workload

PREEMPTED, PODS_READY_TIMEOUT = "Preempted", "PodsReadyTimeout"
ADMISSION_CHECK, DEACTIVATED = "AdmissionCheck", "Deactivated"

# The backoff of `waitForPodsReady.requeuingStrategy`.
_FIRST_REQUEUE, _LONGEST_REQUEUE = 60.0, 3600.0


def with_status(workload: Workload, **changes: Any) -> Workload:
    return replace(workload, status=replace(workload.status, **changes))


def evicted(workload: Workload, eviction: Eviction, **changes: Any) -> Workload:
    """It keeps its quota for now, and its admission check starts afresh."""
    check = workload.status.check and PENDING
    return with_status(workload, eviction=eviction, check=check, check_message="", nominated=(), worker="", **changes)


def evicted_with_backoff(workload: Workload, eviction: Eviction) -> Workload:
    backoffs = workload.status.backoffs
    delay = min(_FIRST_REQUEUE * 2 ** min(backoffs, 30), _LONGEST_REQUEUE)
    return evicted(workload, eviction, backoffs=backoffs + 1, requeue_at=eviction.at + delay)


def without_quota(workload: Workload, message: str) -> Workload:
    return with_status(
        workload, reservation=None, admitted_at=None, message=message, pods_ready=False, unready_since=None
    )
