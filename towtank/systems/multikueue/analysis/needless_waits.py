"""The checks for jobs that waited on one worker, or for one, when they need not have."""

from towtank.analysis.causes.no_node import main_rejection
from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE
from towtank.systems.multikueue.analysis.dispatch import KINDS, Losses, losses_over

# A wait is a finding once it is longer than this.
_NO_ROOM_PATIENCE, _STRANDED_PATIENCE, _HUNG_PATIENCE, _OVERLOOKED_PATIENCE = 30.0, 60.0, 10.0, 30.0
_UNSEEN_PATIENCE = 60.0


class AdmittedNoRoom(BuiltInCheck):
    name = "admitted-no-room"
    meaning = "A worker admitted a job, and for over 30 s had no node for one of its pods"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # These hold the cluster and job of each copy that is admitted, and of each that has been reported.
        self._admitted: set[tuple[str, str]] = set()
        self._reported: set[tuple[str, str]] = set()
        # Each pod that has no node has its first failure here, under its cluster and name.
        self._failures: dict[tuple[str, str], log.CycleEnded] = {}
        # Each node that an autoscaler ordered has the time of its arrival here, or None until it has arrived.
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
            if copy and copy.pending and (record.cluster, self.replay.job_or_pod(record.pod)) in self._admitted:
                self._failures.setdefault(key, record)

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if self._failures and (failure := self._failures.pop((copy.cluster, copy.name), None)) is not None:
            arrived = self._ordered.get((copy.cluster, copy.node))
            if arrived is None or arrived < failure.at:
                self._close(failure, at, unfinished=False)

    def run_ended(self, end: float) -> None:
        growing = {cluster for (cluster, _), arrived in self._ordered.items() if arrived is None}
        for failure in self._failures.values():
            if failure.cluster not in growing:
                self._close(failure, end, unfinished=True)

    def _close(self, failure: log.CycleEnded, at: float, *, unfinished: bool) -> None:
        cluster, job = key = failure.cluster, self.replay.job_or_pod(failure.pod)
        if key in self._reported or self.replay.faults.longest_healthy([cluster], failure.at, at) <= _NO_ROOM_PATIENCE:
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


class StrandedJob(BuiltInCheck):
    name = "stranded-job"
    meaning = "A job that its worker had evicted was offered to no other worker for over a minute"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # Both are by job.
        self._winners: dict[str, str] = {}
        self._evictions: dict[str, log.WorkloadEvicted] = {}

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if not record.dispatches:
            return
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

    def run_ended(self, end: float) -> None:
        for job in list(self._evictions):
            self._close(job, end, unfinished=True)

    def _close(self, job: str, at: float, *, unfinished: bool = False) -> None:
        if (eviction := self._evictions.pop(job, None)) is None:
            return
        healthy_for = self.replay.faults.longest_healthy([eviction.cluster, eviction.origin], eviction.at, at)
        if healthy_for > _STRANDED_PATIENCE:
            self.report(
                job,
                eviction.at,
                f"{job} waited in {eviction.cluster}, which had evicted it ({eviction.reason}), "
                f"{span(eviction.at, at, unfinished=unfinished)}: the manager offered it to no other worker.",
                eviction.cluster,
                at - eviction.at,
            )


class UnseenFinish(BuiltInCheck):
    name = "unseen-finish"
    meaning = "A worker restarted a job unseen, so the manager could not record its finish, and kept its quota"
    cures = ("keep-start-time",)
    advice = "delete the Job on the manager, which frees its quota"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # All are by job. They give the worker that the manager records, and an eviction there that it has not acted on.
        self._winners: dict[str, str] = {}
        self._missed: dict[str, log.WorkloadEvicted] = {}
        # These give the finish of such a job's copy, and the first error of the manager's passes since then.
        self._finished: dict[str, log.WorkloadWritten] = {}
        self._errors: dict[str, str] = {}

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if record.dispatches:
            self._winners[record.pod] = record.worker
            if not record.worker:
                self._close(record.pod, record.at, unfinished=False)

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if record.origin and self._winners.get(record.pod) == record.cluster:
            self._missed[record.pod] = record

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if (eviction := self._missed.get(record.pod)) is None:
            return
        if not record.origin and (record.gone or not record.cluster_queue):
            self._close(record.pod, record.at, unfinished=False)
        elif record.cluster == eviction.cluster and record.finished:
            self._finished.setdefault(record.pod, record)
        elif record.cluster == eviction.cluster and record.admitted and record.at - eviction.at > _STRANDED_PATIENCE:
            # The manager had time to look, and `stranded-job` tells of that.
            del self._missed[record.pod]

    def on_pass_ended(self, record: log.PassEnded) -> None:
        if record.error and record.pod in self._finished:
            self._errors.setdefault(record.pod, record.error)

    def run_ended(self, end: float) -> None:
        for job in list(self._finished):
            self._close(job, end, unfinished=True)

    def _close(self, job: str, at: float, *, unfinished: bool) -> None:
        eviction, finish = self._missed.pop(job, None), self._finished.pop(job, None)
        if not (error := self._errors.pop(job, "")) or eviction is None or finish is None:
            return
        if self.replay.faults.longest_healthy([finish.cluster, finish.origin], finish.at, at) > _UNSEEN_PATIENCE:
            self.report(
                job,
                finish.at,
                f"{job} finished in {finish.cluster}, but went on holding the manager's quota "
                f"{span(finish.at, at, unfinished=unfinished)}: {finish.cluster} had evicted it at {eviction.at:.1f} s "
                "and started it again before the manager looked, which gave it a new start time, so its status could "
                f"not be copied ({error}).",
                finish.cluster,
                at - finish.at,
            )


class HungWorker(BuiltInCheck):
    name = "hung-worker"
    meaning = "A worker that did not answer kept the manager from starting a job on the others"

    def __init__(self, pods: Replay, stalls: Losses) -> None:
        """The diagnosis fills `stalls` as the run goes."""
        super().__init__(pods)
        self._stalls = stalls

    def run_ended(self, end: float) -> None:
        for job, (since, seconds, worker, why) in losses_over(_HUNG_PATIENCE, self._stalls):
            detail = f"{job} lost {seconds:.1f} s from {since:.1f} s while the manager waited for {worker}: {why}."
            self.report(job, since, detail, worker, seconds)


class OverlookedWorker(BuiltInCheck):
    name = "overlooked-worker"
    meaning = "A job was never offered to a worker with free quota, because that worker had been away for a while"
    cures, advice = KINDS[name].switches, KINDS[name].advice

    def __init__(self, pods: Replay, overlooks: Losses) -> None:
        """The diagnosis fills `overlooks` as the run goes."""
        super().__init__(pods)
        self._overlooks = overlooks

    def run_ended(self, end: float) -> None:
        for job, (since, seconds, worker, _) in losses_over(_OVERLOOKED_PATIENCE, self._overlooks):
            detail = (
                f"{job} waited for {seconds:.1f} s from {since:.1f} s while {worker} was connected and had quota "
                "for it: a worker that returns does not make the manager look at waiting jobs."
            )
            self.report(job, since, detail, worker, seconds)
