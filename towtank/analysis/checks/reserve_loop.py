"""Reserve kept rejecting the node that Filter kept choosing. Nothing remembers a rejection at Reserve."""

from collections import Counter
from dataclasses import dataclass, field

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span, subject
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE

# One rejection is a lost race for the room, and so may two be.
_A_LOOP = 3


@dataclass(slots=True)
class _Streak:
    first: log.CycleEnded
    # By node and plugin.
    rejections: Counter[tuple[str, str]] = field(default_factory=Counter)


class ReserveLoop(BuiltInCheck):
    name = "reserve-loop"
    meaning = "Reserve kept rejecting the node that Filter kept choosing"
    cures = ("reserve-never-rejects",)

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._streaks: dict[tuple[str, str], _Streak] = {}

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        # An error at Reserve, such as a failed call, is no verdict on the node.
        if record.point == "Reserve" and record.reason == UNSCHEDULABLE:
            streak = self._streaks.setdefault((record.cluster, record.name), _Streak(record))
            streak.rejections[record.node, record.plugin] += 1
        elif self._streaks and not record.reason:
            self._close((record.cluster, record.name), record.at)

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if self._streaks:
            self._close((copy.cluster, copy.name), at)

    def run_ended(self, end: float) -> None:
        for key in list(self._streaks):
            self._close(key, end, unfinished=True)

    def _close(self, key: tuple[str, str], at: float, *, unfinished: bool = False) -> None:
        if (streak := self._streaks.pop(key, None)) is None:
            return
        first, [((node, plugin), times)] = streak.first, streak.rejections.most_common(1)
        if times >= _A_LOOP:
            self.report(
                first.pod,
                first.at,
                f"{subject(first)} went round in {first.cluster} {span(first.at, at, unfinished=unfinished)}: "
                f"{times} times Filter and Score chose {node}, and the plugin {plugin} then rejected it at Reserve.",
                first.cluster,
                at - first.at,
            )
