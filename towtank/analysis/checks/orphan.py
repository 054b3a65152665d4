"""A chaperon or a delegate stayed in a target that had no more use for it."""

from collections.abc import Iterable
from dataclasses import dataclass

from towtank.analysis.checks.calm import CalmCheck
from towtank.analysis.checks.check import Finding
from towtank.analysis.checks.wording import span
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet import log

_PATIENCE = 60.0


@dataclass(slots=True)
class _Pair:
    """A chaperon and its delegate, which share a name."""

    pod: str
    created: float
    live: int = 0


class Orphan(CalmCheck):
    name = "orphan"
    meaning = (
        "A chaperon or delegate outlived its proxy pod, or the choice of another target, by a minute without faults"
    )

    def __init__(self, pods: PodTable) -> None:
        super().__init__(pods)
        self._pairs: dict[tuple[str, str], _Pair] = {}
        # A deleted proxy pod lives on until its finalizers are off.
        self._gone: dict[str, float] = {}

    def on_chaperon_written(self, record: log.ChaperonWritten | log.PodWritten) -> None:
        if record.verb == "create":
            self._pairs.setdefault((record.cluster, record.name), _Pair(record.pod, record.at)).live += 1
        elif record.gone and (pair := self._pairs.get((record.cluster, record.name))) is not None:
            pair.live -= 1
            if not pair.live:
                del self._pairs[record.cluster, record.name]
                if record.at - pair.created > _PATIENCE:
                    self._judge(record.cluster, record.name, pair, record.at, unfinished=False)

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.role == "delegate":
            self.on_chaperon_written(record)
        elif record.gone and record.role == "proxy":
            self._gone[record.pod] = record.at

    def finish(self, end: float) -> Iterable[Finding]:
        for (cluster, name), pair in self._pairs.items():
            self._judge(cluster, name, pair, end, unfinished=True)
        return self.findings

    def _judge(self, cluster: str, name: str, pair: _Pair, at: float, *, unfinished: bool) -> None:
        if (row := self.pods.rows.get(pair.pod)) is None:
            return
        if row.scheduled is not None and row.cluster != cluster:
            unwanted, cause = row.scheduled, f"the pod had gone to {row.cluster}"
        elif pair.pod in self._gone:
            unwanted, cause = self._gone[pair.pod], "its proxy pod was gone"
        else:
            return
        since = max(unwanted, pair.created)
        if self.longest_calm((row.source, cluster), since, at) > _PATIENCE:
            self.report(
                pair.pod,
                since,
                f"{pair.pod} left its chaperon or delegate {name} in {cluster} "
                f"{span(since, at, unfinished=unfinished)}: {cause}, and nothing cleared it away.",
                cluster,
                at - since,
            )
