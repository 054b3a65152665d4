"""A job could not start anywhere while the manager waited for one worker."""

from collections.abc import Iterable

from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.replay import Replay
from towtank.systems.multikueue.analysis.dispatch import Losses, losses_over

_PATIENCE = 10.0


class HungWorker(BuiltInCheck):
    name = "hung-worker"
    meaning = "A worker that did not answer kept the manager from starting a job on the others"

    def __init__(self, pods: Replay, stalls: Losses | None = None) -> None:
        """The diagnosis keeps `stalls` as the run goes: by job and pod, what hung workers cost it."""
        super().__init__(pods)
        self._stalls = {} if stalls is None else stalls

    def finish(self, end: float) -> Iterable[Finding]:
        for job, (since, seconds, worker, why) in losses_over(_PATIENCE, self._stalls):
            detail = f"{job} lost {seconds:.1f} s from {since:.1f} s while the manager waited for {worker}: {why}."
            self.report(job, since, detail, worker, seconds)
        return self.findings
