"""Keeps a job and its Workload in step, whatever sort of job it is."""

import math
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import ClassVar

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.workqueue import Reconciler, Syncing
from towtank.clusters.kube.objects import STANDS_FOR, Object, Placement, PodSpec, PriorityClass
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.events import record_events
from towtank.clusters.systems.kueue.flavors import on_flavors
from towtank.clusters.systems.kueue.objects import ClusterQueue, Workload
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.clusters.systems.kueue.status import with_status, without_quota

_WORKERS = 5
_PRIORITY = re.compile(r"-?\d{1,10}")


class GenericJob(ABC):
    """A Job, a pod or a group of pods, as the cache shows it now."""

    kind: str
    name: str
    # What results call it.
    submitted_name: str
    # The Job or the first pod, whose labels, annotations and UID count as the job's.
    main: Object
    spec: PodSpec
    size: int
    # Whether it may have a Workload yet.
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
    """Its keys are those of jobs. A subclass queues them, and finds the job for a key."""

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
            await self._without_workload(job)
        elif not workload.owner:
            await self.client.update(replace(workload, owner=job.main.uid))
        elif not workload.status.finished:
            await self._follow(job, workload)

    async def _without_workload(self, job: GenericJob) -> None:
        if job.finished:
            return
        await job.stop(None)
        if keys.PREBUILT_WORKLOAD in job.main.labels:
            raise NotFound("prebuilt workload not found")
        if job.complete and not job.active:
            await self.client.create(self._workload_for(job))
            record_events(self.client, "CreatedWorkload")

    async def _follow(self, job: GenericJob, workload: Workload) -> None:
        status, write = workload.status, self.client.update_status
        ready = job.ready and workload.admitted
        if job.finished:
            await write(with_status(workload, finished=True))
            record_events(self.client, "FinishedWorkload")
        elif status.reclaimed < job.succeeded < job.size:
            await write(with_status(workload, reclaimed=job.succeeded))
        elif self._tracks_readiness and ready != status.pods_ready:
            since = self.process.clock.now if status.pods_ready else None
            await write(with_status(workload, pods_ready=ready, unready_since=since))
        elif status.eviction is not None:
            await job.stop(workload)
            if status.reservation is not None and not job.active:
                await write(without_quota(workload, status.eviction.message))
        elif status.reservation is None or not workload.admitted:
            await job.stop(workload)
        elif job.suspended:
            queue = self._queues.get("", status.reservation.cluster_queue)
            await job.start(workload, on_flavors(job.spec.placement, queue, status.reservation.flavors))
            record_events(self.client, "Started")

    def _workload_for(self, job: GenericJob) -> Workload:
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
            count=job.size,
            requests=spec.requests,
            placement=spec.placement,
            priority=int(stated) if _PRIORITY.fullmatch(stated) else named.value if named else spec.priority,
        )
