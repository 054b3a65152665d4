"""One pod had delegates on real nodes in two clusters at once."""

from collections.abc import Iterable

from clusters import log
from towtank.checks.check import Check, Finding
from towtank.results.pods import PodTable


class DoubleBind(Check):
    name = "double-bind"
    meaning = "One pod had delegates on real nodes in two clusters at once"
    cures = ("one-allowed-candidate",)

    def __init__(self, pods: PodTable) -> None:
        super().__init__(pods)
        # By pod: the clusters in which it has a bound delegate.
        self._bound: dict[str, tuple[str, ...]] = {}
        # By pod: since when it has had more than one, and where.
        self._doubled: dict[str, tuple[float, tuple[str, ...]]] = {}

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.role != "delegate" or not record.node:
            return
        pod, clusters = record.pod, self._bound.get(record.pod, ())
        if record.gone:
            self._bound[pod] = clusters = tuple(other for other in clusters if other != record.cluster)
            if len(clusters) == 1 and pod in self._doubled:
                self._close(pod, record.at)
            elif not clusters:
                del self._bound[pod]
        elif record.cluster not in clusters:
            self._bound[pod] = clusters = (*clusters, record.cluster)
            if len(clusters) > 1:
                self._doubled[pod] = (self._doubled.get(pod, (record.at,))[0], clusters)

    def finish(self, end: float) -> Iterable[Finding]:
        for pod in list(self._doubled):
            self._close(pod, end, "at least ")
        return self.findings

    def _close(self, pod: str, at: float, at_least: str = "") -> None:
        since, (first, *others) = self._doubled.pop(pod)
        self.report(
            pod,
            since,
            f"{pod} was bound in {first} and in {' and '.join(others)} at once for {at_least}{at - since:.1f} s from "
            f"{since:.1f} s: the proxy moved on to another target while an earlier candidate could still bind.",
            others[0],
            at - since,
        )
