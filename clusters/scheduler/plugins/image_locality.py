"""Upstream favours nodes that already hold a pod's images. The model's nodes hold none, so every node scores 0."""

from collections.abc import Sequence

from clusters.objects import Pod
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.plugin import CycleState, ScoresAtOnce


class ImageLocality(ScoresAtOnce):
    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        return [0] * len(nodes)
