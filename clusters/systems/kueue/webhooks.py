"""Kueue's webhooks, which decide what it manages. They suspend such a Job, or gate such a pod, as it is created."""

from typing import TypeVar
from zlib import crc32

from msgspec import json
from msgspec.structs import replace

from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.objects import Job, Namespace, Pod
from towtank.clusters.kube.objects.job import JOB_NAME
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.checks import rules_of
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, AdmissionCheck
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, LocalQueue

T = TypeVar("T", Job, Pod)

# The webhooks, as they are shipped, are not called for these namespaces.
_EXEMPT_NAMESPACES = ("kube-system", "kueue-system")


def is_managed(job: Job, configuration: Configuration, namespace: Namespace | None) -> bool:
    """Whether the Job gets a Workload. One that was suspended and gets none never starts."""
    wants_queue = keys.QUEUE_NAME in job.labels or configuration.manage_jobs_without_queue_name
    return wants_queue and job.framework in configuration.frameworks and _is_in_scope(configuration, namespace)


def role_of(pod: Pod) -> str:
    """The name of a pod's set within its group. It is noted in the pod, since admission changes the pod's placement."""
    if keys.POD_GROUP_NAME not in pod.labels:
        return "main"
    if role := pod.annotations.get(keys.ROLE_HASH):
        return role
    shape = (pod.spec.requests, pod.spec.placement, pod.spec.priority, pod.spec.host_ports)
    return f"{crc32(json.encode(shape, order='deterministic')):08x}"


def taken_over(pod: Pod) -> Pod:
    """The pod with the marks by which Kueue's reconciler knows it."""
    role = {keys.ROLE_HASH: role_of(pod)} if keys.POD_GROUP_NAME in pod.labels else {}
    return replace(pod, labels={**pod.labels, keys.MANAGED: "true"}, annotations={**pod.annotations, **role})


class Webhooks:
    def __init__(self, configuration: Configuration, implied_check: AdmissionCheck | None) -> None:
        self._configuration, self._implied_check = configuration, implied_check

    def default_job(self, store: Store, job: Job) -> Job:
        configuration, namespace = self._configuration, store.get(Namespace, "", job.namespace)
        if job.framework not in configuration.frameworks or job.namespace in _EXEMPT_NAMESPACES:
            return job
        if _is_in_scope(configuration, namespace):
            job = _with_default_queue(store, job)
        # A queue's name suspends the Job even in a namespace that the reconciler leaves alone.
        if keys.QUEUE_NAME in job.labels or is_managed(job, configuration, namespace):
            job = replace(job, suspend=True)
        if not job.managed_by and keys.ORIGIN not in job.labels and self._is_dispatched(store, job):
            job = replace(job, managed_by=MULTIKUEUE)
        return job

    def default_pod(self, store: Store, pod: Pod) -> Pod:
        configuration, namespace = self._configuration, store.get(Namespace, "", pod.namespace)
        framework = pod.annotations.get(keys.SUSPENDING_PARENT, "pod")
        if framework not in configuration.frameworks or pod.namespace in _EXEMPT_NAMESPACES:
            return pod
        if not _is_in_scope(configuration, namespace):
            return pod
        owner = store.get(Job, pod.namespace, pod.labels[JOB_NAME]) if pod.owner and JOB_NAME in pod.labels else None
        if owner is not None and is_managed(owner, configuration, namespace):
            # It is the Job that waits.
            return pod
        pod = _with_default_queue(store, pod)
        if keys.QUEUE_NAME not in pod.labels and not configuration.manage_jobs_without_queue_name:
            return pod
        gates = tuple(dict.fromkeys((*pod.spec.gates, keys.ADMISSION_GATE)))
        return taken_over(replace(pod, spec=replace(pod.spec, gates=gates)))

    def _is_dispatched(self, store: Store, job: Job) -> bool:
        """A Job that comes while its LocalQueue is missing or stopped is not marked, and is rejected later."""
        queue = cluster_queue_in(store, job.namespace, job.labels.get(keys.QUEUE_NAME, ""))
        implied = self._implied_check
        for rule in rules_of(queue, implied) if queue else ():
            check = store.get(AdmissionCheck, "", rule.name) or implied
            if check is not None and (check.name, check.controller) == (rule.name, MULTIKUEUE):
                return True
        return False


def _is_in_scope(configuration: Configuration, namespace: Namespace | None) -> bool:
    return namespace is not None and configuration.managed_namespaces.matches(namespace.labels)


def cluster_queue_in(store: Store, namespace: str, name: str) -> ClusterQueue | None:
    """The webhooks ask Kueue's queue manager, which forgets a LocalQueue while it is stopped."""
    if (local := store.get(LocalQueue, namespace, name)) is not None:
        return None if local.stop_policy else store.get(ClusterQueue, "", local.cluster_queue)
    queue = store.get(ClusterQueue, "", name)
    return None if queue is None or queue.needs_local_queue else queue


def _with_default_queue(store: Store, thing: T) -> T:
    """A queue that was supplied for a system that needs one does not catch the work that its user kept out of it."""
    if keys.QUEUE_NAME in thing.labels:
        return thing
    local = store.get(LocalQueue, thing.namespace, keys.DEFAULT_QUEUE)
    if local is None or local.stop_policy:
        queue = cluster_queue_in(store, thing.namespace, keys.DEFAULT_QUEUE)
        if queue is None or keys.SUPPLIED in queue.annotations:
            return thing
    return replace(thing, labels={**thing.labels, keys.QUEUE_NAME: keys.DEFAULT_QUEUE})
