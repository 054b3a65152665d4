"""A worker evicted a job, and the manager went on counting it as running there."""

from collections.abc import Iterable

from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span
from towtank.clusters.fleet import log

_PATIENCE = 60.0


class StrandedJob(BuiltInCheck):
    name = "stranded-job"
    meaning = "A job that its worker had evicted was offered to no other worker for over a minute"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # By job.
        self._winners: dict[str, str] = {}
        self._evictions: dict[str, log.WorkloadEvicted] = {}

    def on_check_changed(self, record: log.CheckChanged) -> None:
        self._winners[record.pod] = record.worker
        if not record.worker:
            self._close(record.pod, record.at)

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if record.origin and self._winners.get(record.pod) == record.cluster:
            self._evictions.setdefault(record.pod, record)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        eviction = self._evictions.get(record.pod)
        if eviction and eviction.cluster == record.cluster and (record.gone or record.finished or record.admitted):
            self._close(record.pod, record.at)

    def finish(self, end: float) -> Iterable[Finding]:
        for job in list(self._evictions):
            self._close(job, end, unfinished=True)
        return self.findings

    def _close(self, job: str, at: float, *, unfinished: bool = False) -> None:
        if (eviction := self._evictions.pop(job, None)) is None:
            return
        if self.replay.faults.longest_healthy([eviction.cluster, eviction.origin], eviction.at, at) > _PATIENCE:
            self.report(
                job,
                eviction.at,
                f"{job} waited in {eviction.cluster}, which had evicted it ({eviction.reason}), "
                f"{span(eviction.at, at, unfinished=unfinished)}: the manager offered it to no other worker.",
                eviction.cluster,
                at - eviction.at,
            )
