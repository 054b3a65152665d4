"""Holds back every Job and pod that names a queue."""

from msgspec.structs import replace

from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.objects import Job, Pod
from towtank.clusters.kube.objects.job import JOB_NAME
from towtank.clusters.systems.kueue.keys import ADMISSION_GATE, QUEUE_NAME


def is_queued(pod: Pod) -> bool:
    """A Job's pods are left alone, since their Job is what waits."""
    return QUEUE_NAME in pod.labels and not (pod.owner and JOB_NAME in pod.labels)


def gate_queued_pod(store: Store, pod: Pod) -> Pod:
    if not is_queued(pod) or ADMISSION_GATE in pod.spec.gates:
        return pod
    return replace(pod, spec=replace(pod.spec, gates=(*pod.spec.gates, ADMISSION_GATE)))


def suspend_queued_job(job: Job) -> Job:
    return replace(job, suspend=True) if QUEUE_NAME in job.labels else job
