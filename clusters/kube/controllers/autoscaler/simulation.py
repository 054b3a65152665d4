"""The autoscaler's picture of the cluster, on which it tries pods out with the scheduler's own filters.

The picture lasts from scan to scan, and only the nodes that have changed are drawn again. What a scan places on it, or
imagines, is taken off by `revert`. Users' plugins take no part, as a real autoscaler has only the default ones.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, count
from typing import NamedTuple

from msgspec.msgpack import encode
from msgspec.structs import replace

from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.framework import Framework
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugins.defaults import DEFAULT_PLUGINS
from towtank.clusters.kube.scheduler.plugins.node_resources import shortages
from towtank.clusters.kube.scheduler.status import CycleState, Event

# No filter can tell the pods of one batch apart.
Batch = list[Pod]


class Placed(NamedTuple):
    pod: Pod
    node: NodeInfo


class Mark(NamedTuple):
    placed: int = 0
    imagined: int = 0


def could_hold(node: NodeInfo, pod: Pod) -> bool:
    """This is the part of the filters that depends on no other node, and that more pods can only make fail."""
    placement = pod.spec.placement
    return (
        not shortages(pod, node)
        and placement.selects(node.name, node.node.labels)
        and placement.untolerated(node.node.taints) is None
    )


def _has_affinity(pod: Pod) -> bool:
    return bool(pod.spec.placement.affinity or pod.spec.placement.anti_affinity)


def _minds_others(pod: Pod) -> bool:
    return _has_affinity(pod) or bool(pod.spec.placement.spread)


class _Handle(Handle):
    """The plugins' news goes to the autoscaler, which has no queue."""

    def __init__(self, process: Process, on_news: Callable[[], object]) -> None:
        super().__init__(process, "autoscaler", "")
        self._on_news = on_news

    def notify(self, event: Event, why: str) -> None:
        self._on_news()


class Simulation:
    def __init__(self, process: Process, on_news: Callable[[], object]) -> None:
        """`on_news` is called when something other than a pod or a node has changed what the filters would say."""
        handle = _Handle(process, on_news)
        self.pods, self._snapshot = handle.pods, handle.snapshot
        handle.framework = self._framework = Framework([plugin(handle) for plugin in DEFAULT_PLUGINS])
        # These two only let a plugin skip its filter.
        self._snapshot.any_tainted = self._snapshot.any_cordoned = True
        self.placed: list[Placed] = []
        self._imagined: list[NodeInfo] = []
        # Nodes are tried from the oldest to the newest.
        self._age: dict[str, int] = {}
        self._numbers = count()
        self._with_affinity: dict[str, list[Pod]] = {}
        # Most waiting pods fit nowhere, scan after scan. So each size of pod keeps an example, and the only nodes that
        # could hold it. A size that a scan has not asked for is forgotten.
        self._roomy: dict[bytes, tuple[Pod, set[str]]] = {}
        self._asked: set[bytes] = set()

    def begin(self, changes: Iterable[tuple[str, Node | None, Iterable[Pod]]]) -> None:
        """Start a scan. Each change has a node's name, the node unless it is gone, and the pods that it now has."""
        self.revert(Mark())
        self._roomy = {size: entry for size, entry in self._roomy.items() if size in self._asked}
        self._asked.clear()
        for name, node, pods in changes:
            self._with_affinity.pop(name, None)
            if node is not None:
                self.set_node(node, pods)
            elif (info := self._snapshot.by_name.pop(name, None)) is not None:
                self._snapshot.nodes.remove(info)
                del self._age[name]
                for _, names in self._roomy.values():
                    names.discard(name)
        self._snapshot.pods_with_affinity = list(chain.from_iterable(self._with_affinity.values()))

    def set_node(self, node: Node, pods: Iterable[Pod] = ()) -> NodeInfo:
        """Add a node for good, or draw it again. No node may be imagined at the time."""
        if (info := self._snapshot.by_name.get(node.name)) is None:
            info = self._add_node(node)
            self._age[node.name] = next(self._numbers)
        info.set_node(node)
        for pod in list(info.pods.values()):
            info.remove(pod)
        for pod in pods:
            info.add(pod)
            if _has_affinity(pod):
                self._with_affinity.setdefault(node.name, []).append(pod)
        for example, names in self._roomy.values():
            (names.add if could_hold(info, example) else names.discard)(node.name)
        return info

    def node(self, name: str) -> NodeInfo | None:
        return self._snapshot.by_name.get(name)

    def mark(self) -> Mark:
        return Mark(len(self.placed), len(self._imagined))

    def revert(self, mark: Mark) -> None:
        while len(self.placed) > mark.placed:
            pod, info = self.placed.pop()
            info.remove(pod)
            if _has_affinity(pod):
                self._snapshot.pods_with_affinity.pop()
        while len(self._imagined) > mark.imagined:
            del self._snapshot.by_name[self._imagined.pop().name]
            self._snapshot.nodes.pop()

    def batches(self, pods: Sequence[Pod]) -> list[Batch]:
        """The pods in batches, with those of the highest priority first."""
        labels_matter = bool(self._snapshot.pods_with_affinity) or any(map(_minds_others, pods))
        batches: dict[bytes, Batch] = {}
        for pod in pods:
            spec, labels = pod.spec, pod.labels if labels_matter else None
            shape = spec.priority, spec.requests, spec.placement, spec.host_ports, spec.volume_claims
            batches.setdefault(encode((pod.namespace, labels, shape)), []).append(pod)
        return sorted(batches.values(), key=lambda batch: -batch[0].spec.priority)

    def put(self, pod: Pod, info: NodeInfo) -> None:
        """Place a pod without asking the filters."""
        info.add(pod)
        self.placed.append(Placed(pod, info))
        if _has_affinity(pod):
            self._snapshot.pods_with_affinity.append(replace(pod, node=info.name))

    async def place(self, batches: Iterable[Batch], hints: Mapping[str, str] = {}) -> list[Batch]:
        """Place pods on the nodes that there are, and return the rest. `hints` has, by UID, a node to try first."""
        left = [await self._place(batch, self._nodes_for(batch[0]), hints) for batch in batches]
        return [batch for batch in left if batch]

    async def pack(self, batches: Iterable[Batch], more: Callable[[int], Node], most: int) -> None:
        """Place pods on up to `most` imagined nodes, each on the first that has room. `more` makes one by number."""
        nodes: list[NodeInfo] = []
        for batch in batches:
            left = await self._place(batch, nodes)
            while left and len(nodes) < most:
                before = self.mark()
                self._imagined.append(new := self._add_node(more(len(nodes))))
                if len(rest := await self._place(left, [new])) == len(left):
                    # What an empty node refuses, the next would refuse too.
                    self.revert(before)
                    break
                nodes.append(new)
                # With pods in a new domain, a spread constraint may allow more of them on the earlier nodes.
                left = await self._place(rest, nodes) if rest and rest[0].spec.placement.spread else rest

    async def _place(self, batch: Batch, nodes: Sequence[NodeInfo], hints: Mapping[str, str] = {}) -> Batch:
        if not nodes:
            return batch
        state: CycleState = {}
        minds_others, position = _minds_others(batch[0]), 0
        for done, pod in enumerate(batch):
            if minds_others or not done:
                state = {}
                if await self._framework.pre_filter(state, pod) is not None:
                    return batch[done:]
            if (hinted := self.node(hints.get(pod.uid, ""))) is not None and self._fits(state, pod, hinted):
                self.put(pod, hinted)
                continue
            # The nodes before the last one used have refused such a pod already, so they come last.
            turns = chain(range(position, len(nodes)), range(position) if minds_others else ())
            if (position := next((each for each in turns if self._fits(state, pod, nodes[each])), -1)) < 0:
                return batch[done:]
            self.put(pod, nodes[position])
        return []

    def _fits(self, state: CycleState, pod: Pod, info: NodeInfo) -> bool:
        return all(check(state, pod, info) is None for _, check in self._framework.plain_filters(state) or ())

    def _nodes_for(self, pod: Pod) -> list[NodeInfo]:
        placement = pod.spec.placement
        size = encode((pod.spec.requests, placement.node_selector, placement.required_nodes, placement.tolerations))
        self._asked.add(size)
        if size not in self._roomy:
            # A node that is full only for this scan may have room in the next.
            names = {info.name for _, info in self.placed}
            self._roomy[size] = pod, names | {info.name for info in self._snapshot.nodes if could_hold(info, pod)}
        return [self._snapshot.by_name[name] for name in sorted(self._roomy[size][1], key=self._age.__getitem__)]

    def _add_node(self, node: Node) -> NodeInfo:
        info = self._snapshot.by_name[node.name] = NodeInfo(node)
        self._snapshot.nodes.append(info)
        return info
