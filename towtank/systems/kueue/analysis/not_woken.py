"""Finds the jobs that Kueue leaves pending beside free nodes.

When a job ends, Kueue tries again those that wait in its tree of cohorts. A topology's nodes are shared by all queues
that have the flavour, so a job of another tree may be waiting for the same room, and is not tried.
"""

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span
from towtank.systems.kueue.analysis.lines import TrackedWorkload

_TOLERATED = 30.0


class NotWoken(BuiltInCheck):
    name = "not-woken"
    meaning = "A job would have fitted its topology for over 30 s, and Kueue did not try it again"
    advice = "put the queues that share a topology's nodes in one cohort, or make them StrictFIFO"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # Each has slept since this time, in this queue.
        self._asleep: dict[TrackedWorkload, tuple[float, str]] = {}

    def obstacle_changed(self, workload: TrackedWorkload, at: float) -> None:
        if (obstacle := workload.obstacle) is not None and obstacle.cause.kind == self.name:
            self._asleep.setdefault(workload, (at, obstacle.facts[0]["queue"]))
        elif workload in self._asleep:
            self._judge(workload, at, unfinished=False)

    def run_ended(self, end: float) -> None:
        for workload in list(self._asleep):
            gone = workload.written.gone
            self._judge(workload, workload.written.at if gone else end, unfinished=not gone)

    def _judge(self, workload: TrackedWorkload, until: float, *, unfinished: bool) -> None:
        (since, queue), job, cluster = self._asleep.pop(workload), workload.written.pod, workload.written.cluster
        if until - since > _TOLERATED:
            detail = (
                f"{job} would have fitted in {cluster} {span(since, until, unfinished=unfinished)}, but Kueue did not "
                f"try it again, because the job that freed the nodes was outside the cohort of the queue {queue}."
            )
            self.report(job, since, detail, cluster, until - since)
