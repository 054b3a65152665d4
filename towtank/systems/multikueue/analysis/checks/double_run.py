"""A job ran on two workers at once, or ran again after it had finished."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span
from towtank.clusters.fleet import log

_TTL = "its TTL deleted it from the worker before the manager had read that it finished; raise ttlAfterFinished"


@dataclass(slots=True)
class _Job:
    # By cluster: its Pod objects that run there and have not been told to stop, and the pods that succeeded there.
    running: dict[str, set[str]] = field(default_factory=dict)
    succeeded: dict[str, set[str]] = field(default_factory=dict)
    # Where and when all of its pods had first succeeded.
    finished: tuple[str, float] | None = None
    # The surplus run that goes on now: since when, where, and the finding's words before and after its length.
    surplus: tuple[float, str, str, str] | None = None
    # Why the manager last gave up on a worker.
    why: str = ""


class DoubleRun(BuiltInCheck):
    name = "double-run"
    meaning = "A job ran on two workers at once, or ran again after finishing"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # Those that a manager has copied to a worker.
        self._jobs: dict[str, _Job] = {}

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if record.origin and record.pod not in self._jobs:
            self._jobs[record.pod] = _Job()

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if record.state == "Retry" and (job := self._jobs.get(record.pod)) is not None and job.why != _TTL:
            job.why = f"the manager offered it again ({record.message})"

    def on_job_written(self, record: log.JobWritten) -> None:
        if record.gone and record.complete and record.by != "kueue" and (job := self._jobs.get(record.job)):
            job.why = _TTL

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if (job := self._jobs.get(self.replay.job_of.get(copy.pod, copy.pod))) is None:
            return
        others = [cluster for cluster in job.running if cluster != copy.cluster]
        job.running.setdefault(copy.cluster, set()).add(copy.name)
        why = job.why or "the manager created it on both"
        if job.surplus is None and job.finished is not None:
            where, when = job.finished
            what = f"ran again after finishing: it succeeded in {where} at {when:.1f} s, and then ran in {copy.cluster}"
            job.surplus = (at, copy.cluster, what, job.why or "the manager had not heard of that")
        elif job.surplus is None and others:
            job.surplus = (at, copy.cluster, f"ran in {copy.cluster} while its pods in {others[0]} had not ended,", why)

    def copy_stopped(self, copy: PodCopy, at: float) -> None:
        name = self.replay.job_of.get(copy.pod, copy.pod)
        if (job := self._jobs.get(name)) is None or copy.name not in job.running.get(copy.cluster, ()):
            return
        job.running[copy.cluster].remove(copy.name)
        if not job.running[copy.cluster]:
            del job.running[copy.cluster]
        if copy.written.phase == "Succeeded":
            job.succeeded.setdefault(copy.cluster, set()).add(copy.pod)
            if job.finished is None and len(job.succeeded[copy.cluster]) == len(self.replay.pods_of(name)):
                job.finished = (copy.cluster, at)
        if len(job.running) < (1 if job.finished else 2):
            self._close(name, job, at, unfinished=False)

    def copy_deleted(self, copy: PodCopy, at: float) -> None:
        self.copy_stopped(copy, at)

    def finish(self, end: float) -> Iterable[Finding]:
        for name, job in self._jobs.items():
            self._close(name, job, end, unfinished=True)
        return self.findings

    def _close(self, name: str, job: _Job, at: float, *, unfinished: bool) -> None:
        if job.surplus is not None:
            (since, cluster, what, why), job.surplus = job.surplus, None
            detail = f"{name} {what} {span(since, at, unfinished=unfinished)}, because {why}."
            self.report(name, since, detail, cluster, at - since)
