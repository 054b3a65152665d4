"""A scheduler let go of a pending pod: it is in no part of the queue, and in no scheduling or binding cycle."""

from dataclasses import dataclass

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span, subject
from towtank.clusters.fleet import log

# Unreserve runs between a failure and the return to the queue, and a plugin may take its time over it.
_GRACE = 30.0
# The scheduler did not mean to queue the pod again; it only happened to hear of it.
_BY_LUCK = ("PodAdd", "PodUpdate")


@dataclass(slots=True)
class _Whereabouts:
    scheduler: str = ""
    queued: bool = False
    # An update can queue a pod that is in a cycle, so a second may begin before the first has ended.
    cycles: int = 0
    failure: str = ""
    # The record with which the scheduler let go.
    dropped: log.SchedulerRecord | None = None


class LostPod(BuiltInCheck):
    name = "lost-pod"
    meaning = "A pending pod is in no queue, and nothing will bring it back"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._pending: dict[tuple[str, str], _Whereabouts] = {}

    def copy_created(self, copy: PodCopy, at: float) -> None:
        self._pending[copy.cluster, copy.name] = _Whereabouts()

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if (pod := self._pending.pop((copy.cluster, copy.name))).dropped is not None:
            self._close(pod, at, "it was bound by another" if copy.node else "it was deleted")

    def on_queued(self, record: log.Queued) -> None:
        if (pod := self._pending.get((record.cluster, record.name))) is None:
            return
        pod.scheduler, pod.queued = record.scheduler, record.queue != "none"
        if pod.queued:
            if pod.dropped is not None and record.why in _BY_LUCK:
                self._close(pod, record.at, "an update happened to queue it")
            pod.dropped = None
        elif record.why == "Skipped":
            self._let_go(pod, record)

    def on_cycle_started(self, record: log.CycleStarted) -> None:
        if (pod := self._pending.get((record.cluster, record.name))) is not None:
            pod.queued, pod.cycles = False, pod.cycles + 1

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.reason:
            self.on_binding_ended(record)

    def on_binding_ended(self, record: log.BindingEnded | log.CycleEnded) -> None:
        if (pod := self._pending.get((record.cluster, record.name))) is not None:
            pod.cycles, pod.failure = max(0, pod.cycles - 1), record.point
            self._let_go(pod, record)

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        if record.state == "stopped":
            for key, pod in self._pending.items():
                if key[0] == record.cluster and record.component == f"{pod.scheduler}-scheduler":
                    self._close(pod, record.at, "the scheduler was restarted")
                    self._pending[key] = _Whereabouts()

    def run_ended(self, end: float) -> None:
        for pod in self._pending.values():
            self._close(pod, end)

    def _let_go(self, pod: _Whereabouts, record: log.SchedulerRecord) -> None:
        if not pod.queued and not pod.cycles and pod.dropped is None:
            pod.dropped = record

    def _close(self, pod: _Whereabouts, at: float, ending: str = "") -> None:
        last, pod.dropped = pod.dropped, None
        if last is None or at - last.at <= _GRACE:
            return
        if not pod.failure:
            cause = "took it for bound, though no binding had reached the API server"
        elif isinstance(last, log.Queued):
            cause = f"skipped it, because its cache still held it as assumed after {pod.failure} had failed"
        else:
            cause = f"did not queue it again after {pod.failure} failed"
        self.report(
            last.pod,
            last.at,
            f"{subject(last)} was in no queue in {last.cluster} {span(last.at, at, unfinished=not ending)}"
            f"{ending and f', until {ending}'}: the {last.scheduler} scheduler {cause}.",
            last.cluster,
            at - last.at,
        )
