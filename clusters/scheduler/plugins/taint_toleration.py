"""Hard taints rule a node out; each soft one that is not tolerated lowers its score."""

from clusters.objects import Pod
from clusters.objects.selectors import tolerated
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.plugin import CycleState, Event, Plugin, Status, scale_to_highest


class TaintToleration(Plugin):
    events = Event.NODE_ADDED | Event.NODE_UPDATED
    weight = 3

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        if not node.node.taints or (taint := pod.spec.placement.untolerated(node.node.taints)) is None:
            return None
        return Status.unresolvable(f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}")

    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        if not node.node.taints:
            return 0
        tolerations = pod.spec.placement.tolerations
        return sum(
            taint.effect == "PreferNoSchedule" and not tolerated(taint, tolerations) for taint in node.node.taints
        )

    def normalize_scores(self, state: CycleState, pod: Pod, scores: list[int]) -> list[int]:
        return scale_to_highest(scores, reverse=True)
