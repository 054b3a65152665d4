"""The proxy scheduler ruled every target out by itself, so no target's scheduler or autoscaler ever saw the pod."""

from collections.abc import Iterable, Mapping

from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span

_PATIENCE = 60.0


class NeverAsked(BuiltInCheck):
    name = "never-asked"
    meaning = "A pod was tried and waited for over a minute, and no target was ever asked about it"

    def __init__(self, pods: Replay, unasked: Mapping[str, str] | None = None) -> None:
        """The diagnosis keeps `unasked` as the run goes: by pod, why no target has been asked so far."""
        super().__init__(pods)
        self._unasked = {} if unasked is None else unasked

    def finish(self, end: float) -> Iterable[Finding]:
        for pod, why in self._unasked.items():
            row = self.pods.rows[pod]
            if row.scheduled is None and (waited := row.scheduling_latency(end)) > _PATIENCE:
                how_long = span(row.created, row.created + waited, unfinished=row.waiting)
                detail = f"{pod} waited {how_long}, and no target was ever asked about it: {why}."
                self.report(pod, row.created, detail, row.source, waited)
        return self.findings
