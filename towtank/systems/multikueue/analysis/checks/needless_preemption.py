"""A worker preempted jobs to make room for one that then went to another worker."""

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log


class NeedlessPreemption(BuiltInCheck):
    name = "needless-preemption"
    meaning = "A worker preempted a job for one that then went to another worker"
    advice = (
        "offer each job to one worker at a time, with --set dispatcher=Incremental --set dispatcher-step=1; "
        "a job then waits 5 minutes for each worker that has no room"
    )

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # By the preemptor, until it has a worker: each eviction, and for how long the victim had run.
        self._evictions: dict[str, list[tuple[log.WorkloadEvicted, float]]] = {}
        # By cluster and job: when the first pod of its present admission was bound.
        self._started: dict[tuple[str, str], float] = {}
        self._winners: dict[str, str] = {}

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if record.gone or not record.admitted:
            self._started.pop((record.cluster, record.pod), None)

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if copy.role in ("instance", "plain"):
            self._started.setdefault((copy.cluster, self.replay.job_of.get(copy.pod, copy.pod)), at)

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        job = record.preemptor
        # A preemption on the manager itself is needed wherever the job goes.
        if job in self._winners and self.replay.rows[self.replay.pods_of(job)[0]].source != record.cluster:
            ran = record.at - self._started.get((record.cluster, record.pod), record.at)
            self._evictions.setdefault(job, []).append((record, ran))
            self._judge(job)

    def on_check_changed(self, record: log.CheckChanged) -> None:
        self._winners[record.pod] = record.worker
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
