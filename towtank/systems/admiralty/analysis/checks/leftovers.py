"""Checks for the objects that stay behind when Admiralty has no more use for them."""

from dataclasses import dataclass

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import listed, span
from towtank.clusters.kube.link import Link
from towtank.clusters.systems.admiralty import keys

_ORPHAN_AFTER = 60.0
# Longer than an informer's longest backoff, so a target that has recovered has had its chance.
_STUCK_AFTER = 120.0


@dataclass(slots=True)
class _Pair:
    """A chaperon and its delegate, which share a name."""

    pod: str
    created: float
    live: int = 0


class Orphan(BuiltInCheck):
    """A chaperon or a delegate stayed in a target that had no more use for it."""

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
                if at - pair.created > _ORPHAN_AFTER:
                    self._judge(cluster, name, pair, at, unfinished=False)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if copy.role == "delegate":
            self.offered(copy.pod, copy.cluster, copy.name, at)

    def copy_gone(self, copy: PodCopy, at: float) -> None:
        if copy.role == "delegate":
            self.withdrawn(copy.pod, copy.cluster, copy.name, at)
        elif copy.role == "proxy":
            self._gone[copy.pod] = at

    def run_ended(self, end: float) -> None:
        for (cluster, name), pair in self._pairs.items():
            self._judge(cluster, name, pair, end, unfinished=True)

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
        if self.replay.faults.longest_healthy((row.source, cluster), since, at) > _ORPHAN_AFTER:
            self.report(
                pair.pod,
                since,
                f"{pair.pod} left its chaperon or delegate {name} in {cluster} "
                f"{span(since, at, unfinished=unfinished)}: {cause}, and nothing cleared it away.",
                cluster,
                at - since,
            )


class StuckTerminating(BuiltInCheck):
    """A deleted proxy pod could not go, because it carries the finalizer of a target that cannot be reached."""

    name = "stuck-terminating"
    meaning = "A deleted proxy pod stayed Terminating for over two minutes, on the finalizer of a broken target"
    advice = "repair the target, or remove its Target"
    cures = ("finalize-chosen-target",)

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # When each Terminating proxy pod was deleted.
        self._deleted: dict[PodCopy, float] = {}

    def copy_deleted(self, copy: PodCopy, at: float) -> None:
        if copy.role == "proxy":
            self._deleted[copy] = at

    def copy_gone(self, copy: PodCopy, at: float) -> None:
        if (since := self._deleted.pop(copy, None)) is not None:
            self._judge(copy, since, at, unfinished=False)

    def run_ended(self, end: float) -> None:
        for copy, since in self._deleted.items():
            self._judge(copy, since, end, unfinished=True)

    def _judge(self, copy: PodCopy, since: float, at: float, *, unfinished: bool) -> None:
        if at - since <= _STUCK_AFTER or (row := self.pods.rows.get(copy.pod)) is None:
            return
        broken = [
            target
            for target in dict.fromkeys(self.pods.targets.values())
            if keys.finalizer(Link(copy.cluster, target, row.namespace)) in copy.finalizers
            and self.replay.faults.longest_healthy([target], since, at) < at - since - _STUCK_AFTER
        ]
        if broken:
            self.report(
                copy.pod,
                since,
                f"{copy.pod} stayed Terminating {span(since, at, unfinished=unfinished)}, on the finalizer of the "
                f"broken target{'s' * (len(broken) > 1)} {listed(broken)}. Until it is gone, no pod of that name can "
                "replace it.",
                broken[0],
                at - since,
            )
