"""Upstream favours nodes that already hold a pod's images. The model's nodes hold none, so every node scores 0."""

from collections.abc import Sequence

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import CycleState


class ImageLocality(Plugin):
    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        return 0

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        return [0] * len(nodes)
