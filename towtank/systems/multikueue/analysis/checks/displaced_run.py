"""The manager deleted a job from the worker that it records, in favour of an older copy on a worker that returned."""

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log


class DisplacedRun(BuiltInCheck):
    name = "displaced-run"
    meaning = "A worker came back with an old copy of a job, and the manager deleted the job from its present worker"
    cures = ("keep-recorded-worker",)

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # By job: the worker that its manager records, and since when each worker has had an admitted copy.
        self._recorded: dict[str, str] = {}
        self._admitted: dict[str, dict[str, float]] = {}

    def on_check_changed(self, record: log.CheckChanged) -> None:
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
