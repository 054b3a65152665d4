"""The records that writes to Kueue's objects leave in the event log.

`pod` is the submitted name of a lone pod, or of a job; in the second case `job` has that name too.
"""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from towtank.clusters.kube.api.journal import Write, object_written
from towtank.clusters.kube.objects import Resources, submitted_name
from towtank.clusters.sim.log import BaseRecord
from towtank.clusters.systems.kueue.keys import ORIGIN
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Cohort, Flavor, LocalQueue, Preemption
from towtank.clusters.systems.kueue.objects.workload import PodSet, PodSetAssignment, Workload, WorkloadStatus
from towtank.clusters.systems.kueue.quota import held_by
from towtank.clusters.systems.kueue.reasons import Reason


class WorkloadWritten(BaseRecord, frozen=True):
    """A Workload came or went, got or gave up its quota or its admission, or has a new reason to wait."""

    by: str
    verb: str
    pod: str
    name: str
    queue: str
    admitted: bool = False
    gone: bool = False
    # This is `reasons` in Kueue's words, for people to read.
    message: str = ""
    job: str = ""
    # For a copy on a worker, the manager that made it.
    origin: str = ""
    # If it holds quota, these give the queue and the flavour of each resource.
    cluster_queue: str = ""
    flavors: Mapping[str, str] = {}
    # All its pods together ask for this much. It is logged when the Workload is created, and with its quota.
    requests: Resources = {}
    priority: int = 0
    # On a manager, the worker that admitted it.
    worker: str = ""
    finished: bool = False
    # These say why it has no quota. Of like Workloads that wait together, only the first is told.
    reasons: tuple[Reason, ...] = ()
    namespace: str = ""
    # With its quota, these give each pod set's count, flavours and domains, and the amounts that it holds by flavour.
    assignments: tuple[PodSetAssignment, ...] = ()
    usage: Mapping[str, Resources] = {}
    # If it asks for partial admission, it may be admitted with as few pods as this.
    min_pods: int | None = None
    # Kueue stops counting the quota of a Workload as soon as it is deactivated.
    active: bool = True
    # When it comes without quota, and when it gives quota back, these give the pods that it needs quota for, and the
    # time by which its queue orders it.
    pod_sets: tuple[PodSet, ...] = ()
    queued_at: int | None = None


class WorkloadRecord(BaseRecord, frozen=True):
    pod: str
    name: str
    job: str


class WorkloadEvicted(WorkloadRecord, frozen=True):
    """It keeps its quota until its pods have stopped."""

    # Preempted, PodsReadyTimeout, AdmissionCheck, Deactivated or UngateRefused.
    reason: str
    message: str
    # The submitted name of the job or pod that takes its place.
    preemptor: str = ""
    # It stays out of its queue until then.
    requeue_at: float | None = None
    origin: str = ""
    # This is Kueue's underlying cause of a deactivation or of a timeout, such as MaximumExecutionTimeExceeded.
    cause: str = ""


class QuotaReclaimed(WorkloadRecord, frozen=True):
    """Some of its pods have succeeded, and it now holds only this much."""

    requests: Resources
    usage: Mapping[str, Resources] = {}


class CheckChanged(WorkloadRecord, frozen=True):
    """One admission check of a Workload has changed, or else MultiKueue's choice of workers has."""

    # Pending, Ready, Retry or Rejected.
    state: str
    message: str = ""
    nominated: tuple[str, ...] = ()
    # This is the worker that won the job.
    worker: str = ""
    check: str = "multikueue"
    controller: str = MULTIKUEUE

    @property
    def dispatches(self) -> bool:
        return self.controller == MULTIKUEUE


class QueueWritten(BaseRecord, frozen=True):
    """A ClusterQueue's quotas and policies, as they are from now on."""

    name: str
    cohort: str = ""
    flavors: tuple[Flavor, ...] = ()
    strict_fifo: bool = False
    gone: bool = False
    preemption: Preemption = Preemption()
    usage_based_admission: bool = False
    needs_local_queue: bool = False


class CohortWritten(BaseRecord, frozen=True):
    """A Cohort's parent and its own quotas, as they are from now on."""

    name: str
    parent: str = ""
    flavors: tuple[Flavor, ...] = ()
    gone: bool = False


class LocalQueueWritten(BaseRecord, frozen=True):
    namespace: str
    name: str
    cluster_queue: str
    gone: bool = False
    stop_policy: str = ""


class KueueConfigured(BaseRecord, frozen=True):
    """A cluster's Kueue has a Configuration other than the one that it ships with."""

    configuration: Configuration


KueueRecord = (
    WorkloadWritten
    | WorkloadEvicted
    | QuotaReclaimed
    | CheckChanged
    | QueueWritten
    | CohortWritten
    | LocalQueueWritten
    | KueueConfigured
)


def configuration_records(write: Write, configuration: Configuration) -> Iterator[BaseRecord]:
    yield object_written(write, configuration)
    # Kueue reads it only when it starts.
    if write.old is None:
        yield KueueConfigured(write.at, write.cluster, configuration)


def cohort_records(write: Write, cohort: Cohort) -> Iterator[BaseRecord]:
    yield object_written(write, cohort)
    yield CohortWritten(write.at, write.cluster, cohort.name, cohort.parent, cohort.flavors, write.gone)


def local_queue_records(write: Write, queue: LocalQueue) -> Iterator[BaseRecord]:
    yield object_written(write, queue)
    yield LocalQueueWritten(
        write.at, write.cluster, queue.namespace, queue.name, queue.cluster_queue, write.gone, queue.stop_policy
    )


def queue_records(write: Write, queue: ClusterQueue) -> Iterator[BaseRecord]:
    yield object_written(write, queue)
    yield QueueWritten(
        at=write.at,
        cluster=write.cluster,
        name=queue.name,
        cohort=queue.cohort,
        flavors=queue.all_flavors,
        strict_fifo=queue.strict_fifo,
        gone=write.gone,
        preemption=queue.preemption,
        usage_based_admission=queue.usage_based_admission,
        needs_local_queue=queue.needs_local_queue,
    )


def workload_records(write: Write, workload: Workload) -> Iterator[BaseRecord]:
    now, before = workload.status, write.old.status if write.old else WorkloadStatus()
    pod, origin = submitted_name(workload), workload.labels.get(ORIGIN, "")
    job = "" if workload.job_kind == "Pod" else pod
    about = (write.at, write.cluster, pod, workload.name, job)
    if (eviction := now.eviction) is not None and eviction != before.eviction:
        why = (eviction.reason, eviction.message, eviction.preemptor)
        yield WorkloadEvicted(*about, *why, requeue_at=now.requeue_at, origin=origin, cause=eviction.cause)
    if write.old is None or write.gone or _standing(workload) != _standing(write.old):
        held = now.reservation if workload.holds_quota else None
        joins_queue = now.reservation is None and (write.old is None or before.reservation is not None)
        yield WorkloadWritten(
            at=write.at,
            cluster=write.cluster,
            by=write.by,
            verb=write.verb,
            pod=pod,
            name=workload.name,
            queue=workload.queue,
            admitted=workload.admitted and not now.finished,
            gone=write.gone,
            message=now.message,
            job=job,
            origin=origin,
            cluster_queue=held.cluster_queue if held else "",
            flavors=held.flavors if held else {},
            requests=workload.total_requests if held or write.old is None else {},
            priority=workload.priority,
            worker=now.worker,
            finished=now.finished,
            reasons=now.reasons,
            namespace=workload.namespace,
            assignments=held.assignments if held else (),
            usage=_usage(workload) if held else {},
            min_pods=_min_pods(workload),
            active=workload.active,
            pod_sets=_needed(workload) if joins_queue else (),
            queued_at=workload.queued_at if joins_queue else None,
        )
    if now.reclaimable != before.reclaimable and workload.holds_quota:
        yield QuotaReclaimed(*about, workload.total_requests, _usage(workload))
    if not now.checks:
        return
    states = {check.name: check.state for check in before.checks}
    chose_anew = (now.nominated, now.worker) != (before.nominated, before.worker)
    for check in now.checks:
        if check.state != states.get(check.name) or (chose_anew and check.controller == MULTIKUEUE):
            choice = (now.nominated, now.worker) if check.controller == MULTIKUEUE else ((), "")
            yield CheckChanged(*about, check.state, check.message, *choice, check.name, check.controller)


def _usage(workload: Workload) -> dict[str, dict[str, int]]:
    by_flavor: dict[str, dict[str, int]] = {}
    for (flavor, resource), amount in held_by(workload)[1].items():
        by_flavor.setdefault(flavor, {})[resource] = amount
    return by_flavor


def _needed(workload: Workload) -> tuple[PodSet, ...]:
    done = workload.status.reclaimable
    return tuple(
        replace(each, count=max(0, each.count - done[each.name])) if each.name in done else each
        for each in workload.pod_sets
    )


def _min_pods(workload: Workload) -> int | None:
    if all(pod_set.min_count is None for pod_set in workload.pod_sets):
        return None
    return sum(pod_set.count if pod_set.min_count is None else pod_set.min_count for pod_set in workload.pod_sets)


def _standing(workload: Workload) -> tuple[object, ...]:
    status = workload.status
    return status.reservation, status.admitted_at, status.reasons, status.finished, workload.active
