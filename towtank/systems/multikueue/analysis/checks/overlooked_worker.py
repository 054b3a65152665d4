"""A job waited while a worker that had come back could have taken it, and was never offered it."""

from collections.abc import Iterable

from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.replay import Replay
from towtank.systems.multikueue.analysis.dispatch import Losses, losses_over
from towtank.systems.multikueue.analysis.kinds import KINDS

_PATIENCE = 30.0


class OverlookedWorker(BuiltInCheck):
    name = "overlooked-worker"
    meaning = "A job was never offered to a worker with free quota, because that worker had been away for a while"
    cures, advice = KINDS[name].switches, KINDS[name].advice

    def __init__(self, pods: Replay, overlooks: Losses | None = None) -> None:
        """The diagnosis keeps `overlooks` as the run goes."""
        super().__init__(pods)
        self._overlooks = {} if overlooks is None else overlooks

    def finish(self, end: float) -> Iterable[Finding]:
        for job, (since, seconds, worker, _) in losses_over(_PATIENCE, self._overlooks):
            detail = (
                f"{job} waited for {seconds:.1f} s from {since:.1f} s while {worker} was connected and had quota "
                "for it: a worker that returns does not make the manager look at waiting jobs."
            )
            self.report(job, since, detail, worker, seconds)
        return self.findings
