"""Hard taints rule a node out; each soft one that is not tolerated lowers its score."""

from collections.abc import Sequence

from clusters.objects import Pod
from clusters.objects.selectors import tolerated
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.plugin import MAX_SCORE, SKIP, CycleState, Event, ScoresAtOnce, Status, scale_to_highest


class TaintToleration(ScoresAtOnce):
    events = Event.NODE_ADDED | Event.NODE_UPDATED
    weight = 3

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        return None if self.handle.snapshot.any_tainted else SKIP

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        if not node.node.taints or (taint := pod.spec.placement.untolerated(node.node.taints)) is None:
            return None
        return Status.unresolvable(f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}")

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        if not self.handle.snapshot.any_tainted:
            return [MAX_SCORE] * len(nodes)
        tolerations = pod.spec.placement.tolerations
        counts = [
            sum(taint.effect == "PreferNoSchedule" and not tolerated(taint, tolerations) for taint in taints)
            if (taints := node.node.taints)
            else 0
            for node in nodes
        ]
        return scale_to_highest(counts, reverse=True)
