"""The checks for work that MultiKueue wasted: a job ran twice, or its run was ended for nothing."""

from dataclasses import dataclass, field

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span
from towtank.clusters.fleet import log

_TTL = "its TTL deleted it from the worker before the manager had read that it finished; raise ttlAfterFinished"


@dataclass(slots=True)
class _Runs:
    """Where one job runs and has run."""

    # In each cluster, these Pod objects run and have not been told to stop, and these pods have succeeded.
    running: dict[str, set[str]] = field(default_factory=dict)
    succeeded: dict[str, set[str]] = field(default_factory=dict)
    # All of its pods had first succeeded in this cluster, at this time.
    finished: tuple[str, float] | None = None
    # The surplus run that goes on now: since when, where, and the finding's words before and after its length.
    surplus: tuple[float, str, str, str] | None = None
    # The manager last gave up on a worker for this reason.
    why: str = ""


class DoubleRun(BuiltInCheck):
    name = "double-run"
    meaning = "A job ran on two workers at once, or ran again after finishing"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # These are the jobs that a manager has copied to a worker.
        self._jobs: dict[str, _Runs] = {}

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if record.origin and record.pod not in self._jobs:
            self._jobs[record.pod] = _Runs()

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if not record.dispatches:
            return
        if record.state == "Retry" and (job := self._jobs.get(record.pod)) is not None and job.why != _TTL:
            job.why = f"the manager offered it again ({record.message})"

    def on_job_written(self, record: log.JobWritten) -> None:
        if record.gone and record.complete and record.by != "kueue" and (job := self._jobs.get(record.job)):
            job.why = _TTL

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if (job := self._jobs.get(self.replay.job_or_pod(copy.pod))) is None:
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
        name = self.replay.job_or_pod(copy.pod)
        if (job := self._jobs.get(name)) is None or copy.name not in job.running.get(copy.cluster, ()):
            return
        job.running[copy.cluster].remove(copy.name)
        if not job.running[copy.cluster]:
            del job.running[copy.cluster]
        if copy.written.phase == "Succeeded":
            job.succeeded.setdefault(copy.cluster, set()).add(copy.pod)
            if job.finished is None and len(job.succeeded[copy.cluster]) == self.replay.completions_of(name):
                job.finished = (copy.cluster, at)
        if len(job.running) < (1 if job.finished else 2):
            self._close(name, job, at, unfinished=False)

    def copy_deleted(self, copy: PodCopy, at: float) -> None:
        self.copy_stopped(copy, at)

    def run_ended(self, end: float) -> None:
        for name, job in self._jobs.items():
            self._close(name, job, end, unfinished=True)

    def _close(self, name: str, job: _Runs, at: float, *, unfinished: bool) -> None:
        if job.surplus is not None:
            (since, cluster, what, why), job.surplus = job.surplus, None
            detail = f"{name} {what} {span(since, at, unfinished=unfinished)}, because {why}."
            self.report(name, since, detail, cluster, at - since)


class DisplacedRun(BuiltInCheck):
    name = "displaced-run"
    meaning = "A worker came back with an old copy of a job, and the manager deleted the job from its present worker"
    cures = ("keep-recorded-worker",)

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # For each job, these give the worker that its manager records, and when each worker admitted its copy.
        self._recorded: dict[str, str] = {}
        self._admitted: dict[str, dict[str, float]] = {}

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if not record.dispatches:
            return
        self._recorded[record.pod] = record.worker

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        job, cluster = record.pod, record.cluster
        if not record.origin:
            if record.gone or not record.cluster_queue:
                self._recorded.pop(job, None)
        elif record.admitted and not record.gone:
            self._admitted.setdefault(job, {}).setdefault(cluster, record.at)
        elif (since := self._admitted.get(job, {}).pop(cluster, None)) is not None:
            others = self._admitted[job]
            if not others:
                del self._admitted[job]
            elif record.gone and self._recorded.get(job) == cluster:
                self._displaced(record, since, next(iter(others)))

    def _displaced(self, deletion: log.WorkloadWritten, admitted_at: float, rival: str) -> None:
        job, cluster, lost = deletion.pod, deletion.cluster, deletion.at - admitted_at
        detail = (
            f"{job} was deleted from {cluster} at {deletion.at:.1f} s, {lost:.1f} s after its admission there, because "
            f"{rival} had a copy that was admitted no later. The manager goes on naming {cluster}, and may "
            "never show the job as finished."
        )
        self.report(job, deletion.at, detail, cluster, lost)


class NeedlessPreemption(BuiltInCheck):
    name = "needless-preemption"
    meaning = "A worker preempted a job for one that then went to another worker"
    advice = (
        "turn on the feature gate MultiKueueOrchestratedPreemption on the manager and its workers, or offer each job "
        "to one worker at a time, with --set dispatcher=Incremental --set dispatcher-step=1; a job then waits 5 "
        "minutes for each worker that has no room"
    )

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # Until a preemptor has a worker, its evictions are kept here, each with how long the victim had run.
        self._evictions: dict[str, list[tuple[log.WorkloadEvicted, float]]] = {}
        # For each cluster and job, the first pod of the present admission was bound at this time.
        self._started: dict[tuple[str, str], float] = {}
        # Both are by job.
        self._winners: dict[str, str] = {}
        self._managers: dict[str, str] = {}

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if record.gone or not record.admitted:
            self._started.pop((record.cluster, record.pod), None)

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if copy.role in ("instance", "plain"):
            self._started.setdefault((copy.cluster, self.replay.job_or_pod(copy.pod)), at)

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        job = record.preemptor
        # A preemption on the manager itself is needed wherever the job goes.
        if job in self._winners and self._managers[job] != record.cluster:
            ran = record.at - self._started.get((record.cluster, record.pod), record.at)
            self._evictions.setdefault(job, []).append((record, ran))
            self._judge(job)

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if not record.dispatches:
            return
        self._winners[record.pod], self._managers[record.pod] = record.worker, record.cluster
        self._judge(record.pod)

    def _judge(self, job: str) -> None:
        winner = self._winners[job]
        for eviction, ran in self._evictions.pop(job, ()) if winner else ():
            if eviction.cluster != winner:
                self.report(
                    eviction.pod,
                    eviction.at,
                    f"{eviction.pod} was preempted in {eviction.cluster} at {eviction.at:.1f} s, after running for "
                    f"{ran:.1f} s, to make room for {job}, which went to {winner}: every worker that is offered a job "
                    "preempts for it.",
                    eviction.cluster,
                    ran,
                )
