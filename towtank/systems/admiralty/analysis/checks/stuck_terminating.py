"""A deleted proxy pod could not go, because it carries the finalizer of a target that cannot be reached."""

from collections.abc import Iterable

from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import listed, span
from towtank.clusters.kube.link import Link
from towtank.clusters.systems.admiralty import keys

# Longer than an informer's longest backoff, so a target that has recovered has had its chance.
_PATIENCE = 120.0


class StuckTerminating(BuiltInCheck):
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

    def finish(self, end: float) -> Iterable[Finding]:
        for copy, since in self._deleted.items():
            self._judge(copy, since, end, unfinished=True)
        return self.findings

    def _judge(self, copy: PodCopy, since: float, at: float, *, unfinished: bool) -> None:
        if at - since <= _PATIENCE or (row := self.pods.rows.get(copy.pod)) is None:
            return
        broken = [
            target
            for target in dict.fromkeys(self.pods.targets.values())
            if keys.finalizer(Link(copy.cluster, target, row.namespace)) in copy.finalizers
            and self.replay.faults.longest_healthy([target], since, at) < at - since - _PATIENCE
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
