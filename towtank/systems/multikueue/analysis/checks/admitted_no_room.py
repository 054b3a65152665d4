"""A worker won a job on its quota alone, and had no node for the job's pods."""

from collections.abc import Iterable

from towtank.analysis.causes.no_node import main_rejection
from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE

_PATIENCE = 30.0


class AdmittedNoRoom(BuiltInCheck):
    name = "admitted-no-room"
    meaning = "A worker admitted a job, and for over 30 s had no node for one of its pods"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # By cluster and job: the admitted copies, and those that have been reported.
        self._admitted: set[tuple[str, str]] = set()
        self._reported: set[tuple[str, str]] = set()
        # By cluster and name: the first failure of each pod that has no node.
        self._failures: dict[tuple[str, str], log.CycleEnded] = {}
        # By cluster and node: when each node that an autoscaler ordered arrived, or None until it has.
        self._ordered: dict[tuple[str, str], float | None] = {}

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        admitted = record.origin and record.admitted and not record.gone
        (self._admitted.add if admitted else self._admitted.discard)((record.cluster, record.pod))

    def on_scaled_up(self, record: log.ScaledUp) -> None:
        self._ordered[record.cluster, record.node] = None

    def on_node_written(self, record: log.NodeWritten) -> None:
        if self._ordered.get(key := (record.cluster, record.node.name), 0.0) is None:
            self._ordered[key] = record.at

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if self._admitted and record.reason == UNSCHEDULABLE and record.point == "Filter":
            copy = self.replay.copies.get(key := (record.cluster, record.name))
            if copy and copy.pending and (record.cluster, self._job(record)) in self._admitted:
                self._failures.setdefault(key, record)

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if self._failures and (failure := self._failures.pop((copy.cluster, copy.name), None)) is not None:
            arrived = self._ordered.get((copy.cluster, copy.node))
            if arrived is None or arrived < failure.at:
                self._close(failure, at, unfinished=False)

    def finish(self, end: float) -> Iterable[Finding]:
        growing = {cluster for (cluster, _), arrived in self._ordered.items() if arrived is None}
        for failure in self._failures.values():
            if failure.cluster not in growing:
                self._close(failure, end, unfinished=True)
        return self.findings

    def _job(self, record: log.CycleEnded) -> str:
        return self.replay.job_of.get(record.pod, record.pod)

    def _close(self, failure: log.CycleEnded, at: float, *, unfinished: bool) -> None:
        cluster, job = key = failure.cluster, self._job(failure)
        if key in self._reported or self.replay.faults.longest_healthy([cluster], failure.at, at) <= _PATIENCE:
            return
        self._reported.add(key)
        self.report(
            job,
            failure.at,
            f"{job} was admitted in {cluster}, where a pod of it found no node "
            f"{span(failure.at, at, unfinished=unfinished)} ({main_rejection(failure.rejections) or 'there is none'}): "
            "MultiKueue picks a worker by its quota, and does not look at its nodes.",
            cluster,
            at - failure.at,
        )
