"""Kueue's kinds, the keys with which it marks pods, and its record in the event log."""

from typing import ClassVar

from towtank.clusters.kube.api.journal import Write
from towtank.clusters.kube.objects import ClusterObject, Object, Resources, submitted_name
from towtank.clusters.sim.log import BaseRecord

QUEUE_NAME = "kueue.x-k8s.io/queue-name"
ADMISSION_GATE = "kueue.x-k8s.io/admission"


class ClusterQueue(ClusterObject, frozen=True, kw_only=True):
    """A Kueue queue with one flavour. Pods name it directly, as if each namespace had a LocalQueue for it."""

    quota_field: ClassVar[str] = "quota"

    quota: Resources = {}


class Workload(Object, frozen=True, kw_only=True):
    """Kueue's claim to quota for the pod of the same name."""

    queue: str = ""
    requests: Resources = {}
    priority: int = 0
    admitted_at: float | None = None
    evictions: int = 0
    # After an eviction, the earliest time at which it may be admitted again.
    requeue_at: float = 0.0
    evicted_at: float | None = None
    # Why it has no quota: the message of its condition QuotaReserved=False.
    message: str = ""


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


def workload_written(write: Write, workload: Workload) -> WorkloadWritten:
    return WorkloadWritten(
        write.at,
        write.cluster,
        write.by,
        write.verb,
        submitted_name(workload),
        workload.name,
        workload.queue,
        admitted=workload.admitted_at is not None,
        gone=write.gone,
        message=workload.message,
    )
