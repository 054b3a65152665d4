"""Kueue's integration for Jobs, and for every other kind that it holds back by suspending it."""

from collections.abc import Sequence
from functools import lru_cache
from zlib import crc32

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.objects import Job, Namespace, PodSpec
from towtank.clusters.kube.objects.job import BATCH_JOB, JOB_SET, JobPodSet
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.jobs import GenericJob, JobReconciler, whole_number
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.workload import PodSet, Workload
from towtank.clusters.systems.kueue.pod_sets import PodSetInfo, pod_set_of
from towtank.clusters.systems.kueue.webhooks import is_managed
from towtank.clusters.systems.kueue.workloads import record_events

# Kueue reads these words as the two values of a flag.
TRUE, FALSE = ("1", "t", "T", "true", "True", "TRUE"), ("0", "f", "F", "false", "False", "FALSE")
_TRAIN_JOB, _PODS = "trainer.kubeflow.org/trainjob", "pod"


@lru_cache(maxsize=4096)
def workload_name(job: str) -> str:
    return f"job-{job}-{crc32(job.encode()) % 16**5:05x}"


def pod_sets_of(job: Job) -> tuple[PodSet, ...]:
    stated = whole_number(job.annotations.get(keys.MIN_PARALLELISM, ""))
    # A plan refuses any other number, but a client of a served fleet may send one.
    stated = stated if stated and 0 < stated < sum(each.at_once for each in job.submitted_sets) else None
    return tuple(
        pod_set_of(each.name, each.at_once, each.template, each.min_count or stated) for each in job.submitted_sets
    )


def priority_spec(job: Job) -> PodSpec:
    """The first pod set that has a priority decides that of the job."""
    specs = [each.template.spec for each in job.pod_sets]
    return next((spec for spec in specs if spec.priority_class or spec.priority), specs[0])


def reclaimable_pods(job: Job) -> dict[str, int]:
    """Each kind of job has its own rule, and most kinds keep all their quota to the end."""
    found = {}
    for pod_set, numbers in job.numbered_sets():
        if not (done := job.status.succeeded_among(numbers)):
            continue
        if job.framework in (BATCH_JOB, _PODS):
            found[pod_set.name] = pod_set.count - (pod_set.total - done)
        elif job.framework in (JOB_SET, _TRAIN_JOB) and done == pod_set.total:
            found[pod_set.name] = pod_set.at_once
    return {name: count for name, count in found.items() if count > 0}


def started(job: Job, infos: Sequence[PodSetInfo]) -> Job:
    """The Job as it runs with this admission. Raises FailedToStartError."""
    in_step = job.annotations.get(keys.COMPLETIONS_EQUAL_PARALLELISM) in TRUE

    def as_admitted(pod_set: JobPodSet, info: PodSetInfo) -> JobPodSet:
        pod_set = replace(pod_set, template=info.merge(pod_set.template))
        if info.count >= pod_set.at_once or not (pod_set.min_count or keys.MIN_PARALLELISM in job.annotations):
            return pod_set
        # With fewer pods at once, the same completions take more turns.
        return replace(pod_set, count=info.count, completions=None if in_step else pod_set.total)

    before = job.submitted_sets
    sets = tuple(as_admitted(*each) for each in zip(before, infos, strict=True))
    return replace(job, pod_sets=sets, before_start=() if sets == before else before, suspend=False)


class BatchJob(GenericJob):
    def __init__(self, client: Client, job: Job) -> None:
        self._client, self._job, status = client, job, job.status
        self.kind, self.name, self.submitted_name = "Job", job.name, job.name
        self.main, self.suspended, self.active = job, job.suspend, status.active > 0
        self.reclaimable, self.finished = reclaimable_pods(job) if status.succeeded else {}, status.finished
        self.ready = status.ready + len(status.succeeded) >= job.size

    def describe(self) -> tuple[PodSpec, tuple[PodSet, ...]]:
        return priority_spec(self._job), pod_sets_of(self._job)

    async def start(self, workload: Workload, infos: Sequence[PodSetInfo]) -> None:
        await self._client.update(started(self._job, infos))

    async def stop(self, workload: Workload | None) -> None:
        """It takes three writes, since a Job's template may change only while it is suspended and not started."""
        job = self._job
        if not job.suspend:
            job = await self._client.update(replace(job, suspend=True))
            record_events(self._client, "Stopped")
        if job.status.started is not None:
            job = await self._client.update_status(replace(job, status=replace(job.status, started=None)))
        if workload is not None and job.before_start:
            await self._client.update(replace(job, pod_sets=job.before_start, before_start=()))


class BatchJobReconciler(JobReconciler):
    job_kinds = ("Job",)

    def __init__(self, process: Process, client: Client, configuration: Configuration) -> None:
        self._jobs, self._namespaces = process.informer(Job), process.informer(Namespace)
        self._configuration = configuration
        super().__init__(process, client, [self._jobs, self._namespaces], configuration.job_workers)
        self._jobs.on_change(self._on_job)
        self._namespaces.on_change(lambda old, new: self.unsettle_all() if self._namespaces.has_synced else None)

    def load(self, key: str) -> GenericJob | None:
        job = self._jobs.objects.get(key)
        return BatchJob(self.client, job) if job and self._is_managed(job) and not job.deleting else None

    def workload_name(self, job: str) -> str:
        return workload_name(job)

    def _on_job(self, old: Job | None, new: Job | None) -> None:
        if (job := new or old) is not None and (
            keys.QUEUE_NAME in job.labels or self._configuration.manage_jobs_without_queue_name
        ):
            self.queue.add(job.key)
        elif job is not None:
            self.queue.leave_for_resync(job.key)

    def _is_managed(self, job: Job) -> bool:
        return is_managed(job, self._configuration, self._namespaces.get("", job.namespace))
