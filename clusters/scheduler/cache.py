"""The scheduler's view of nodes and of the pods that take room on them, bound or only assumed."""

from itertools import zip_longest

from msgspec.structs import replace

from clusters.objects import Node, Pod

_ZONE_LABELS = ("topology.kubernetes.io/region", "topology.kubernetes.io/zone")


class NodeInfo:
    """A node with its pods. Plugins must change only their own copies."""

    __slots__ = ("name", "node", "pods", "requested", "scored_cpu", "scored_memory")

    def __init__(self, node: Node) -> None:
        self.name = node.name
        self.node = node
        # By UID.
        self.pods: dict[str, Pod] = {}
        self.requested: dict[str, int] = {}
        self.scored_cpu = 0
        self.scored_memory = 0

    def add(self, pod: Pod) -> None:
        self.pods[pod.uid] = pod
        self._count(pod, 1)

    def remove(self, pod: Pod) -> None:
        self._count(self.pods.pop(pod.uid), -1)

    def copy(self) -> "NodeInfo":
        twin = NodeInfo(self.node)
        twin.pods, twin.requested = self.pods.copy(), self.requested.copy()
        twin.scored_cpu, twin.scored_memory = self.scored_cpu, self.scored_memory
        return twin

    def _count(self, pod: Pod, sign: int) -> None:
        spec, requested = pod.spec, self.requested
        for resource, amount in spec.requests.items():
            requested[resource] = requested.get(resource, 0) + sign * amount
        self.scored_cpu += sign * spec.scored_requests.get("cpu", 0)
        self.scored_memory += sign * spec.scored_requests.get("memory", 0)


class CacheError(Exception):
    """The cache holds the pod otherwise than its caller thinks."""


class Cache:
    def __init__(self) -> None:
        # A pod may be seen before its node, or outlive it, so this can hold nodes that are not `_present`.
        self._nodes: dict[str, NodeInfo] = {}
        self._present: dict[str, None] = {}
        self._pods: dict[str, Pod] = {}
        self._assumed: set[str] = set()
        self._snapshot: list[NodeInfo] = []
        self._positions: dict[str, int] | None = None
        self._changed: set[str] = set()

    def set_node(self, node: Node) -> NodeInfo:
        info = self._info(node.name)
        if node.name not in self._present or node.labels != info.node.labels:
            self._positions = None
        info.node = node
        self._present[node.name] = None
        return info

    def remove_node(self, name: str) -> None:
        del self._present[name]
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
        self.remove_pod(pod)
        self._pods[pod.uid] = pod
        self._info(pod.node).add(pod)

    def remove_pod(self, pod: Pod) -> None:
        if (held := self._pods.pop(pod.uid, None)) is not None:
            self._assumed.discard(pod.uid)
            self._info(held.node).remove(held)
            self._drop_if_unused(held.node)

    def snapshot(self) -> list[NodeInfo]:
        """The nodes, frozen until the next call, with zones taking turns."""
        if self._positions is None:
            self._snapshot = [self._nodes[name].copy() for name in self._across_zones()]
            self._positions = {info.name: index for index, info in enumerate(self._snapshot)}
        else:
            for name in self._changed:
                if name in self._positions:
                    self._snapshot[self._positions[name]] = self._nodes[name].copy()
        self._changed.clear()
        return self._snapshot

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
