"""The scheduler's view of nodes and of the pods that take room on them, bound or only assumed."""

import math
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest

from msgspec.structs import replace

from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.rejections import KnownRejections

_ZONE_LABELS = ("topology.kubernetes.io/region", "topology.kubernetes.io/zone")


@dataclass(slots=True)
class Snapshot:
    """The cache as one scheduling cycle sees it."""

    # The zones take turns in this list.
    nodes: list[NodeInfo] = field(default_factory=list)
    by_name: dict[str, NodeInfo] = field(default_factory=dict)
    # These let a plugin see at a glance that it has nothing to do.
    pods_with_affinity: list[Pod] = field(default_factory=list)
    lowest_priority: float = math.inf
    any_tainted: bool = False
    any_cordoned: bool = False
    rejections: KnownRejections = field(default_factory=KnownRejections)


class CacheError(Exception):
    """The cache holds the pod otherwise than its caller thinks."""


class Cache:
    def __init__(self) -> None:
        # A pod may be seen before its node, or outlive it, so this can hold nodes that are not `_present`.
        self._nodes: dict[str, NodeInfo] = {}
        self._present: dict[str, None] = {}
        self._pods: dict[str, Pod] = {}
        self._assumed: set[str] = set()
        self._with_affinity: dict[str, Pod] = {}
        self._priorities: Counter[int] = Counter()
        self._tainted = self._cordoned = 0
        self._snapshot = Snapshot()
        self._positions: dict[str, int] | None = None
        self._changed: set[str] = set()

    def set_node(self, node: Node) -> NodeInfo:
        info = self._info(node.name)
        if node.name not in self._present or node.labels != info.node.labels:
            self._positions = None
        if node.name in self._present:
            self._count_node(info.node, -1)
        self._count_node(node, 1)
        info.set_node(node)
        self._present[node.name] = None
        return info

    def remove_node(self, name: str) -> None:
        del self._present[name]
        self._count_node(self._nodes[name].node, -1)
        self._positions = None
        self._drop_if_unused(name)

    def is_assumed(self, pod: Pod) -> bool:
        return pod.uid in self._assumed

    def assume(self, pod: Pod, node: str) -> Pod:
        """Take room for a pod ahead of its binding. Returns the copy that names the node."""
        if pod.uid in self._pods:
            raise CacheError(f"pod {pod.key} is in the cache, so can't be assumed")
        assumed = replace(pod, node=node)
        self.add_pod(assumed)
        self._assumed.add(pod.uid)
        return assumed

    def forget(self, pod: Pod) -> None:
        held = self._pods.get(pod.uid)
        if held is not None and held.node != pod.node:
            raise CacheError(f"pod {pod.key} was assumed on {held.node} but assigned to {pod.node}")
        if pod.uid not in self._assumed:
            raise CacheError(f"pod {pod.key} wasn't assumed so cannot be forgotten")
        self.remove_pod(pod)

    def add_pod(self, pod: Pod) -> None:
        """Record a bound pod, in place of any earlier or assumed copy."""
        held = self._pods.get(pod.uid)
        if held is not None and held.spec is pod.spec and held.node == pod.node and pod.uid not in self._with_affinity:
            # Most updates change only the status or the metadata, and so none of the sums.
            self._assumed.discard(pod.uid)
            self._pods[pod.uid] = pod
            self._info(pod.node).refresh(pod)
            return
        self.remove_pod(pod)
        self._pods[pod.uid] = pod
        self._info(pod.node).add(pod)
        self._priorities[pod.spec.priority] += 1
        if pod.spec.placement.affinity or pod.spec.placement.anti_affinity:
            self._with_affinity[pod.uid] = pod

    def remove_pod(self, pod: Pod) -> None:
        if (held := self._pods.pop(pod.uid, None)) is not None:
            self._assumed.discard(pod.uid)
            self._with_affinity.pop(pod.uid, None)
            self._priorities[held.spec.priority] -= 1
            if not self._priorities[held.spec.priority]:
                self._priorities.pop(held.spec.priority)
            self._info(held.node).remove(held)
            self._drop_if_unused(held.node)

    def snapshot(self) -> Snapshot:
        """Frozen until the next call. Only the nodes that have changed are copied."""
        snapshot = self._snapshot
        if self._positions is None:
            kept = {name: info for name, info in snapshot.by_name.items() if name not in self._changed}
            snapshot.nodes = [kept.get(name) or self._nodes[name].copy() for name in self._across_zones()]
            snapshot.by_name = {info.name: info for info in snapshot.nodes}
            self._positions = {info.name: index for index, info in enumerate(snapshot.nodes)}
            snapshot.rejections = KnownRejections(snapshot.nodes)
        else:
            for name in self._changed:
                if (position := self._positions.get(name)) is not None:
                    snapshot.nodes[position] = snapshot.by_name[name] = self._nodes[name].copy()
                    snapshot.rejections.forget(position)
        self._changed.clear()
        if self._with_affinity or snapshot.pods_with_affinity:
            snapshot.pods_with_affinity = [pod for pod in self._with_affinity.values() if pod.node in self._present]
        snapshot.lowest_priority = min(self._priorities, default=math.inf)
        snapshot.any_tainted, snapshot.any_cordoned = self._tainted > 0, self._cordoned > 0
        return snapshot

    def _count_node(self, node: Node, sign: int) -> None:
        self._tainted += sign * bool(node.taints)
        self._cordoned += sign * node.unschedulable

    def _across_zones(self) -> list[str]:
        zones: dict[tuple[str | None, ...], list[str]] = {}
        for name in self._present:
            labels = self._nodes[name].node.labels
            zones.setdefault(tuple(labels.get(label) for label in _ZONE_LABELS), []).append(name)
        return [name for turn in zip_longest(*zones.values()) for name in turn if name is not None]

    def _info(self, name: str) -> NodeInfo:
        self._changed.add(name)
        if name not in self._nodes:
            self._nodes[name] = NodeInfo(Node(name=name))
        return self._nodes[name]

    def _drop_if_unused(self, name: str) -> None:
        if name not in self._present and not self._nodes[name].pods:
            del self._nodes[name]
