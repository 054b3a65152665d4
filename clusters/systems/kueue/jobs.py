"""Keeps a job and its Workload in step, whatever sort of job it is.

A sort of job takes part through a `GenericJob` and a `JobReconciler`. Those for Jobs are in `batch`, and those for
plain pods in `pods`.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import ClassVar

from msgspec.structs import replace

from towtank.clusters.kube import log
from towtank.clusters.kube.api.admission import BUILT_IN_PRIORITIES
from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.workqueue import Reconciler, Syncing
from towtank.clusters.kube.objects import STANDS_FOR, Object, PodSpec, PriorityClass
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.queues import (
    ClusterQueue,
    ResourceFlavor,
    WorkloadPriorityClass,
    resolved_flavors,
)
from towtank.clusters.systems.kueue.objects.workload import PodSet, Workload
from towtank.clusters.systems.kueue.pod_sets import FailedToStartError, PodSetInfo, pod_set_infos
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.clusters.systems.kueue.workloads import record_events


class GenericJob(ABC):
    """A Job, a pod or a group of pods, as the cache shows it now."""

    kind: str
    name: str
    # Results call the job by this name.
    submitted_name: str
    # The Job or the first pod, whose labels, annotations and UID count as the job's.
    main: Object
    # A job gets no Workload until it is complete.
    complete: bool = True
    suspended: bool
    active: bool
    ready: bool
    # By pod set, the job no longer needs quota for this many pods. A set that needs all is left out.
    reclaimable: Mapping[str, int]
    finished: bool

    @abstractmethod
    def describe(self) -> tuple[PodSpec, tuple[PodSet, ...]]:
        """For a new Workload: the pods whose priority it gets unless the job names a class, and its pod sets."""

    @abstractmethod
    async def start(self, workload: Workload, infos: Sequence[PodSetInfo]) -> None: ...

    @abstractmethod
    async def stop(self, workload: Workload | None) -> None: ...


class JobReconciler(ABC):
    """The work queue holds the keys of jobs. A subclass adds them, and finds the job for a key."""

    job_kinds: ClassVar[tuple[str, ...]]

    def __init__(self, process: Process, client: Client, jobs: Sequence[Syncing], workers: int) -> None:
        self.process, self.client = process, client
        self._workloads, self._queues = process.informer(Workload), process.informer(ClusterQueue)
        self._flavors = process.informer(ResourceFlavor)
        self._pod_classes, self._classes = process.informer(PriorityClass), process.informer(WorkloadPriorityClass)
        self._tracks_readiness = KueueSettings.of(process.settings).wait_for_pods_ready != math.inf
        caches = [*jobs, self._workloads, self._queues, self._flavors, self._pod_classes, self._classes]
        self.queue = Reconciler(process, self._reconcile, caches, workers=workers)
        self._skips_idle = process.settings.skip_idle
        self._workloads.on_change(self._on_workload)
        self._classes.on_change(self._on_class)

    @abstractmethod
    def load(self, key: str) -> GenericJob | None: ...

    def workload_name(self, job: str) -> str:
        return job

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        if (workload := new or old) is not None and workload.job_kind in self.job_kinds:
            is_idle = self._skips_idle and old is not None and new is not None and new.is_only_retold(old)
            (self.queue.add_unless_settled if is_idle else self.queue.add)(_job_key(workload))

    def _on_class(self, old: WorkloadPriorityClass | None, new: WorkloadPriorityClass | None) -> None:
        if old is not None and new is not None and old.value != new.value:
            for workload in self._workloads.objects.values():
                self._on_workload(None, workload)
        elif self._classes.has_synced:
            self.unsettle_all()

    def unsettle_all(self) -> None:
        """Something that a pass reads has changed, although upstream queues no job for it."""
        for workload in self._workloads.objects.values():
            if not workload.status.finished:
                self.queue.leave_for_resync(_job_key(workload))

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
        if not job.complete or job.active:
            return
        name, (spec, pod_sets) = self.workload_name(job.name), job.describe()
        try:
            priority = priority_of(job.main, spec, self._classes.objects.values(), self._pod_classes.objects.values())
        except NotFound as missing:
            where = (max(0.0, self.process.clock.now), self.process.cluster, self.process.component)
            self.process.log(log.Refused(*where, "create", "Workload", name, job.submitted_name, str(missing)))
            raise
        workload = new_workload(name, job.kind, job.name, job.main, pod_sets, priority)
        await self.client.create(
            replace(workload, annotations={**workload.annotations, STANDS_FOR: job.submitted_name})
        )
        record_events(self.client, "CreatedWorkload")

    async def _reconcile_generic_job(self, job: GenericJob, workload: Workload) -> None:
        status, write = workload.status, self.client.update_status
        ready = job.ready and workload.admitted
        if job.finished:
            await self._finish(workload)
        elif (changed := self._following(job, workload)) != workload:
            await self.client.update(changed)
        elif (reclaimable := _reclaimable(job, workload)) != status.reclaimable:
            await write(workload.with_status(reclaimable=reclaimable))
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
            flavors = resolved_flavors(queue, self._flavors.objects) if queue else ()
            try:
                await job.start(workload, pod_set_infos(workload, flavors))
            except FailedToStartError:
                await self._finish(workload)
            else:
                record_events(self.client, "Started")

    async def _finish(self, workload: Workload) -> None:
        await self.client.update_status(workload.with_status(finished=True))
        record_events(self.client, "FinishedWorkload")

    def _following(self, job: GenericJob, workload: Workload) -> Workload:
        """The Workload with what a user may change later: its class, its gates and, while it waits, its queue."""
        labels, gates = job.main.labels, job.main.annotations.get(keys.ADMISSION_GATED_BY, "")
        if keys.PREBUILT_WORKLOAD in labels:
            return workload
        if keys.PRIORITY_CLASS in labels and (named := self._classes.get("", labels[keys.PRIORITY_CLASS])) is not None:
            workload = replace(workload, priority=named.value)
        queue = labels.get(keys.QUEUE_NAME, "")
        if queue != workload.queue and job.suspended and workload.status.reservation is None:
            workload = replace(workload, queue=queue)
        if gates != workload.annotations.get(keys.ADMISSION_GATED_BY, ""):
            workload = replace(workload, annotations={**workload.annotations, keys.ADMISSION_GATED_BY: gates})
        return workload


def _job_key(workload: Workload) -> str:
    return f"{workload.namespace}/{workload.job}"


def new_workload(name: str, kind: str, job: str, main: Object, pod_sets: tuple[PodSet, ...], priority: int) -> Workload:
    seconds = whole_number(main.labels.get(keys.MAX_EXEC_TIME, ""))
    return Workload(
        name=name,
        namespace=main.namespace,
        annotations={**main.annotations, STANDS_FOR: job},
        owner=main.uid,
        queue=main.labels.get(keys.QUEUE_NAME, ""),
        job_kind=kind,
        job=job,
        pod_sets=pod_sets,
        priority=priority,
        max_execution_time=float(seconds) if seconds is not None and seconds > 0 else None,
    )


def priority_of(
    main: Object, spec: PodSpec, classes: Iterable[WorkloadPriorityClass], pod_classes: Iterable[PriorityClass]
) -> int:
    """Raises NotFound if the job names a class that does not exist."""
    if (stated := whole_number(main.annotations.get(keys.WORKLOAD_PRIORITY, ""))) is not None:
        return stated
    if name := main.labels.get(keys.PRIORITY_CLASS):
        kind, values = "WorkloadPriorityClass", {each.name: each.value for each in classes}
    elif name := spec.priority_class:
        kind, values = "PriorityClass", {each.name: each.value for each in pod_classes} | BUILT_IN_PRIORITIES
    else:
        return spec.priority or min((each.value for each in pod_classes if each.global_default), default=0)
    if name not in values:
        raise NotFound(f"no {kind} with name {name} was found")
    return values[name]


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,10}", text) else None


def _reclaimable(job: GenericJob, workload: Workload) -> Mapping[str, int]:
    """Quota that an admitted Workload has given back cannot be taken again."""
    given_back = workload.status.reclaimable if workload.holds_quota else {}
    if not given_back and not job.reclaimable:
        return {}
    return {
        each.name: min(count, each.count)
        for each in workload.pod_sets
        if (count := max(job.reclaimable.get(each.name, 0), given_back.get(each.name, 0)))
    }
