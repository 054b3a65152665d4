"""A chaperon or a delegate stayed in a target that had no more use for it."""

from collections.abc import Iterable
from dataclasses import dataclass

from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span

_PATIENCE = 60.0


@dataclass(slots=True)
class _Pair:
    """A chaperon and its delegate, which share a name."""

    pod: str
    created: float
    live: int = 0


class Orphan(BuiltInCheck):
    name = "orphan"
    meaning = (
        "A chaperon or delegate outlived its proxy pod, or the choice of another target, by a minute without faults"
    )

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._pairs: dict[tuple[str, str], _Pair] = {}
        # A deleted proxy pod lives on until its finalizers are off.
        self._gone: dict[str, float] = {}

    def offered(self, pod: str, cluster: str, name: str, at: float) -> None:
        self._pairs.setdefault((cluster, name), _Pair(pod, at)).live += 1

    def withdrawn(self, pod: str, cluster: str, name: str, at: float) -> None:
        if (pair := self._pairs.get((cluster, name))) is not None:
            pair.live -= 1
            if not pair.live:
                del self._pairs[cluster, name]
                if at - pair.created > _PATIENCE:
                    self._judge(cluster, name, pair, at, unfinished=False)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if copy.role == "delegate":
            self.offered(copy.pod, copy.cluster, copy.name, at)

    def copy_gone(self, copy: PodCopy, at: float) -> None:
        if copy.role == "delegate":
            self.withdrawn(copy.pod, copy.cluster, copy.name, at)
        elif copy.role == "proxy":
            self._gone[copy.pod] = at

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
        if self.replay.faults.longest_healthy((row.source, cluster), since, at) > _PATIENCE:
            self.report(
                pair.pod,
                since,
                f"{pair.pod} left its chaperon or delegate {name} in {cluster} "
                f"{span(since, at, unfinished=unfinished)}: {cause}, and nothing cleared it away.",
                cluster,
                at - since,
            )
