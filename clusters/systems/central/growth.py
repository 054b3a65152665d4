"""Chooses the target whose autoscaler is to add nodes for pods that fit nowhere."""

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

from towtank.clusters.kube.controllers.autoscaler import GROUP_LABEL, NodeGroup
from towtank.clusters.kube.objects import Pod
from towtank.clusters.systems.central.target import Target


class Growth:
    """The nodes that are left to order, as one pass over the waiting pods shares them out."""

    def __init__(self) -> None:
        # By target, then by node group.
        self._taken: dict[str, dict[str, Fraction]] = {}

    def claim(self, pod: Pod, lacking: Iterable[tuple[Target, int]], asked: str) -> Target | None:
        """`lacking` is how many such pods each target has no room for. One that was `asked` before comes first."""
        options = [
            (target.name != asked, group.provisioning_time, target, group.template.name, Fraction(pods, per_node))
            for target, pods in lacking
            for group in target.groups
            if (per_node := _pods_per_node(pod, group))
            and self._taken_in(target).get(group.template.name, 0) + Fraction(pods, per_node) <= group.maximum
        ]
        if not options:
            return None
        *_, target, name, nodes = min(options, key=lambda option: option[:2])
        taken = self._taken_in(target)
        taken[name] = taken.get(name, 0) + nodes
        return target

    def _taken_in(self, target: Target) -> dict[str, Fraction]:
        if target.name not in self._taken:
            sizes = Counter(node.labels.get(GROUP_LABEL, "") for node in target.nodes.objects.values())
            self._taken[target.name] = {name: Fraction(size) for name, size in sizes.items()}
        return self._taken[target.name]


def _pods_per_node(pod: Pod, group: NodeGroup) -> int:
    node, placement = group.template, pod.spec.placement
    if node.unschedulable or not placement.selects(node.name, node.labels) or placement.untolerated(node.taints):
        return 0
    needs = {**pod.spec.requests, "pods": 1}
    return min(node.allocatable.get(name, 0) // amount for name, amount in needs.items() if amount)
