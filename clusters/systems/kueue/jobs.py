"""Kueue's integration for Jobs, which it holds back by suspending them."""

from zlib import crc32

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.objects import Job, Placement
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.events import record_events
from towtank.clusters.systems.kueue.keys import QUEUE_NAME
from towtank.clusters.systems.kueue.objects import Workload
from towtank.clusters.systems.kueue.reconciler import GenericJob, JobReconciler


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
        """Three writes, because a Job's template may change only while it is suspended and has no start time."""
        job = self._job
        if not job.suspend:
            job = await self._client.update(replace(job, suspend=True))
            record_events(self._client, "Stopped")
        if job.status.started is not None:
            job = await self._client.update_status(replace(job, status=replace(job.status, started=None)))
        if workload is not None and job.template.spec.placement != workload.placement:
            await self._client.update(_placed(job, workload.placement))


class BatchJobReconciler(JobReconciler):
    job_kinds = ("Job",)

    def __init__(self, process: Process, client: Client) -> None:
        self._jobs = process.informer(Job)
        super().__init__(process, client, self._jobs)
        self._jobs.on_change(self._on_job)

    def load(self, key: str) -> GenericJob | None:
        job = self._jobs.objects.get(key)
        return BatchJob(self.client, job) if job and QUEUE_NAME in job.labels and not job.deleting else None

    def workload_name(self, job: str) -> str:
        return f"job-{job}-{crc32(job.encode()) % 16**5:05x}"

    def _on_job(self, old: Job | None, new: Job | None) -> None:
        if (job := new or old) is not None and QUEUE_NAME in job.labels:
            self.queue.add(job.key)


def _placed(job: Job, placement: Placement) -> Job:
    return replace(job, template=replace(job.template, spec=replace(job.template.spec, placement=placement)))
