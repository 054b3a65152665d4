"""Hard taints rule a node out; each soft one that is not tolerated lowers its score."""

from collections.abc import Hashable, Sequence

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.objects.selectors import tolerated
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import MAX_SCORE, Plugin, scale_to_highest
from towtank.clusters.kube.scheduler.status import SKIP, CycleState, Event, Status


class TaintToleration(Plugin):
    events = Event.NODE_ADDED | Event.NODE_UPDATED
    weight = 3

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        return None if self.handle.snapshot.any_tainted else SKIP

    def filter_key(self, pod: Pod) -> Hashable:
        return pod.spec.placement.tolerations

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        if not node.node.taints or (taint := pod.spec.placement.untolerated(node.node.taints)) is None:
            return None
        return Status.unresolvable(f"node(s) had untolerated taint {{{taint.key}: {taint.value}}}")

    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        tolerations = pod.spec.placement.tolerations
        return sum(
            taint.effect == "PreferNoSchedule" and not tolerated(taint, tolerations) for taint in node.node.taints
        )

    def normalize_scores(self, state: CycleState, pod: Pod, scores: list[int]) -> list[int]:
        return scale_to_highest(scores, reverse=True)

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        if not self.handle.snapshot.any_tainted:
            return [MAX_SCORE] * len(nodes)
        counts = [self.score(state, pod, node) if node.node.taints else 0 for node in nodes]
        return self.normalize_scores(state, pod, counts)
