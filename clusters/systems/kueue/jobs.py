"""Keeps a job and its Workload in step, whatever sort of job it is.

A sort of job takes part through a `GenericJob` and a `JobReconciler`. Those for Jobs, which Kueue holds back by
suspending them, are at the end of this file.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from typing import ClassVar
from zlib import crc32

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.workqueue import Reconciler, Syncing
from towtank.clusters.kube.objects import STANDS_FOR, Job, Object, Placement, PodSpec, PriorityClass
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.clusters.systems.kueue.objects.workload import PodSet, Workload
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.clusters.systems.kueue.workloads import record_events

_WORKERS = 5
_PRIORITY = re.compile(r"-?\d{1,10}")


class GenericJob(ABC):
    """A Job, a pod or a group of pods, as the cache shows it now."""

    kind: str
    name: str
    # Results call the job by this name.
    submitted_name: str
    # The Job or the first pod, whose labels, annotations and UID count as the job's.
    main: Object
    spec: PodSpec
    size: int
    # A job gets no Workload until it is complete.
    complete: bool = True
    suspended: bool
    active: bool
    ready: bool
    succeeded: int
    finished: bool

    @abstractmethod
    async def start(self, workload: Workload, placement: Placement) -> None: ...

    @abstractmethod
    async def stop(self, workload: Workload | None) -> None: ...


class JobReconciler(ABC):
    """The work queue holds the keys of jobs. A subclass adds them, and finds the job for a key."""

    job_kinds: ClassVar[tuple[str, ...]]

    def __init__(self, process: Process, client: Client, jobs: Syncing) -> None:
        self.process, self.client = process, client
        self._workloads, self._queues = process.informer(Workload), process.informer(ClusterQueue)
        self._classes = process.informer(PriorityClass)
        self._tracks_readiness = KueueSettings.of(process.settings).wait_for_pods_ready != math.inf
        caches = [jobs, self._workloads, self._queues, self._classes]
        self.queue = Reconciler(process, self._reconcile, caches, workers=_WORKERS)
        self._workloads.on_change(self._on_workload)

    @abstractmethod
    def load(self, key: str) -> GenericJob | None: ...

    def workload_name(self, job: str) -> str:
        return job

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        if (workload := new or old) is not None and workload.job_kind in self.job_kinds:
            self.queue.add(f"{workload.namespace}/{workload.job}")

    async def _reconcile(self, key: str) -> None:
        namespace, _, name = key.partition("/")
        job, workload = self.load(key), self._workloads.get(namespace, self.workload_name(name))
        if job is None:
            # This is the garbage collector's work upstream. A copy that no job has adopted yet has no owner.
            if workload is not None and workload.owner:
                with suppress(NotFound):
                    await self.client.delete(workload)
        elif workload is None:
            await self._handle_job_with_no_workload(job)
        elif not workload.owner:
            await self.client.update(replace(workload, owner=job.main.uid))
        elif not workload.status.finished:
            await self._reconcile_generic_job(job, workload)

    async def _handle_job_with_no_workload(self, job: GenericJob) -> None:
        if job.finished:
            return
        await job.stop(None)
        if keys.PREBUILT_WORKLOAD in job.main.labels:
            raise NotFound("prebuilt workload not found")
        if job.complete and not job.active:
            await self.client.create(self._construct_workload(job))
            record_events(self.client, "CreatedWorkload")

    async def _reconcile_generic_job(self, job: GenericJob, workload: Workload) -> None:
        status, write = workload.status, self.client.update_status
        ready = job.ready and workload.admitted
        if job.finished:
            await write(workload.with_status(finished=True))
            record_events(self.client, "FinishedWorkload")
        elif status.reclaimable.get("main", 0) < job.succeeded < job.size:
            await write(workload.with_status(reclaimable={"main": job.succeeded}))
        elif self._tracks_readiness and ready != status.pods_ready:
            since = self.process.clock.now if status.pods_ready else None
            await write(workload.with_status(pods_ready=ready, unready_since=since))
        elif status.eviction is not None:
            await job.stop(workload)
            if status.reservation is not None and not job.active:
                await write(workload.without_quota(self.process.clock.now))
        elif status.reservation is None or not workload.admitted:
            await job.stop(workload)
        elif job.suspended:
            queue = self._queues.get("", status.reservation.cluster_queue)
            await job.start(workload, _on_flavors(job.spec.placement, queue, status.reservation.flavors))
            record_events(self.client, "Started")

    def _construct_workload(self, job: GenericJob) -> Workload:
        main, spec = job.main, job.spec
        named, stated = self._classes.get("", spec.priority_class), main.annotations.get(keys.WORKLOAD_PRIORITY, "")
        return Workload(
            name=self.workload_name(job.name),
            namespace=main.namespace,
            annotations={**main.annotations, STANDS_FOR: job.submitted_name},
            owner=main.uid,
            queue=main.labels[keys.QUEUE_NAME],
            job_kind=job.kind,
            job=job.name,
            pod_sets=(PodSet("main", job.size, spec.requests, spec.placement),),
            priority=int(stated) if _PRIORITY.fullmatch(stated) else named.value if named else spec.priority,
        )


def _on_flavors(placement: Placement, queue: ClusterQueue | None, assigned: Mapping[str, str]) -> Placement:
    """An admitted job's pods are started with the node labels and tolerations of its flavours."""
    for flavor in queue.flavors if queue else ():
        if flavor.name in assigned.values():
            placement = replace(
                placement,
                node_selector={**placement.node_selector, **flavor.node_labels},
                tolerations=tuple(dict.fromkeys(placement.tolerations + flavor.tolerations)),
            )
    return placement


def suspend_queued_job(job: Job) -> Job:
    """This is Kueue's webhook for Jobs."""
    return replace(job, suspend=True) if keys.QUEUE_NAME in job.labels else job


class BatchJob(GenericJob):
    def __init__(self, client: Client, job: Job) -> None:
        self._client, self._job, status = client, job, job.status
        self.kind, self.name, self.submitted_name = "Job", job.name, job.name
        self.main, self.spec, self.size = job, job.template.spec, job.size
        self.suspended, self.active = job.suspend, status.active > 0
        self.succeeded, self.finished = len(status.succeeded), status.completed is not None
        self.ready = status.ready + self.succeeded >= job.size

    async def start(self, workload: Workload, placement: Placement) -> None:
        await self._client.update(replace(_placed(self._job, placement), suspend=False))

    async def stop(self, workload: Workload | None) -> None:
        """It takes three writes, since a Job's template may change only while it is suspended and not started."""
        job = self._job
        if not job.suspend:
            job = await self._client.update(replace(job, suspend=True))
            record_events(self._client, "Stopped")
        if job.status.started is not None:
            job = await self._client.update_status(replace(job, status=replace(job.status, started=None)))
        if workload is not None and job.template.spec.placement != workload.pod_sets[0].placement:
            await self._client.update(_placed(job, workload.pod_sets[0].placement))


class BatchJobReconciler(JobReconciler):
    job_kinds = ("Job",)

    def __init__(self, process: Process, client: Client) -> None:
        self._jobs = process.informer(Job)
        super().__init__(process, client, self._jobs)
        self._jobs.on_change(self._on_job)

    def load(self, key: str) -> GenericJob | None:
        job = self._jobs.objects.get(key)
        return BatchJob(self.client, job) if job and keys.QUEUE_NAME in job.labels and not job.deleting else None

    def workload_name(self, job: str) -> str:
        return f"job-{job}-{crc32(job.encode()) % 16**5:05x}"

    def _on_job(self, old: Job | None, new: Job | None) -> None:
        if (job := new or old) is not None and keys.QUEUE_NAME in job.labels:
            self.queue.add(job.key)


def _placed(job: Job, placement: Placement) -> Job:
    return replace(job, template=replace(job.template, spec=replace(job.template.spec, placement=placement)))
