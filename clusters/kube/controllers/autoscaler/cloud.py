"""Node groups, and the cloud behind them: it delivers the nodes that are ordered, and takes some of them back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from towtank.clusters.kube.controllers.operator import Operator
from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.settings import KubeSettings

GROUP_LABEL = "towtank/node-group"
# The cloud takes a node with this annotation back after so many seconds.
RUN_DURATION = "towtank/max-run-duration"

_EXPENDABLE_BELOW = -10
# Karpenter waits this long after it has decided to remove a node, and then checks again.
_KARPENTER_VALIDATION = 15.0
# Karpenter leaves a node alone for this long after it has last meant it for a waiting pod.
_KARPENTER_NOMINATION = 20.0


def is_expendable(pod: Pod) -> bool:
    return pod.spec.priority < _EXPENDABLE_BELOW


class NodeGroup(Struct, frozen=True):
    """Nodes that the autoscaler adds and removes. They are named after the template: `gpu-0`, `gpu-1`."""

    template: Node
    minimum: int
    maximum: int
    provisioning_time: float
    # Of the groups that suit some waiting pod, only those with the highest priority are compared.
    priority: int = 0
    # With this, the group is a NodePool of Karpenter.
    consolidate_after: float | None = None

    @property
    def name(self) -> str:
        return self.template.name

    @property
    def is_node_pool(self) -> bool:
        return self.consolidate_after is not None

    def cares_for(self, pod: Pod) -> bool:
        """Whether the pod is a reason to add a node or to keep one. To Karpenter no pod is expendable."""
        return self.is_node_pool or not is_expendable(pod)

    def removal_time(
        self, unneeded_since: float, last_added: float, settings: KubeSettings, last_awaited: float = -math.inf
    ) -> float:
        """`last_added` is when a node was last ordered from any of the cluster's groups that is no NodePool.

        `last_awaited` is when the node was last meant for a pod that has no node.
        """
        if self.consolidate_after is not None:
            decided = max(unneeded_since + self.consolidate_after, last_awaited + _KARPENTER_NOMINATION)
            return decided + _KARPENTER_VALIDATION
        return max(unneeded_since + settings.scale_down_after, last_added + settings.scale_down_delay_after_add)


def group_node(template: Node, index: int) -> Node:
    name = f"{template.name}-{index}"
    return replace(template, name=name, labels={HOSTNAME: name, **template.labels, GROUP_LABEL: template.name})


@dataclass
class Orders:
    """The cloud keeps these records, so they outlive a restart of the autoscaler."""

    # Each node that has not been seen in the cluster yet is listed by name, with the time at which it is due.
    upcoming: dict[str, tuple[Node, float]] = field(default_factory=dict)
    # By group, this is the number in the name of its next node.
    next_index: dict[str, int] = field(default_factory=dict)
    # By the UID of a request for queued provisioning, these nodes were ordered for it.
    by_request: dict[str, list[Node]] = field(default_factory=dict)


class Cloud:
    def __init__(
        self, process: Process, groups: Sequence[NodeGroup], orders: Orders, on_change: Callable[[str], object]
    ) -> None:
        """`on_change` is given the name of each node that was ordered, or that came, changed or went."""
        self._process, self._orders, self._on_change = process, orders, on_change
        self._operator, self._nodes = Operator(process), process.informer(Node)
        # By group, these are the names of the nodes that it has or has ordered.
        self._members: dict[str, dict[str, None]] = {group.name: {} for group in groups}
        self._nodes.on_change(self._on_node)
        for node, due in orders.upcoming.values():
            self._expect(node, due)

    def node(self, name: str) -> Node | None:
        """The node as it is, or as it will be."""
        return self._orders.upcoming[name][0] if self.is_upcoming(name) else self._nodes.get("", name)

    def is_upcoming(self, name: str) -> bool:
        return name in self._orders.upcoming

    def size_of(self, group: NodeGroup) -> int:
        return len(self._members[group.name])

    def next_index(self, group: NodeGroup) -> int:
        return self._orders.next_index.get(group.name, 0)

    def order(self, group: NodeGroup, node: Node) -> None:
        self._orders.next_index[group.name] = self.next_index(group) + 1
        self._expect(node, self._process.clock.now + group.provisioning_time)

    def _expect(self, node: Node, due: float) -> None:
        self._orders.upcoming[node.name] = node, due
        self._members[node.labels[GROUP_LABEL]][node.name] = None
        self._process.spawn(self._deliver(node, due))
        self._on_change(node.name)

    async def _deliver(self, node: Node, due: float) -> None:
        await self._process.clock.sleep_until(due)
        await self._nodes.synced()
        if self.is_upcoming(node.name) and not await self._operator.create(node):
            self._forget_order(node.name)
            self._on_change(node.name)

    def _forget_order(self, name: str) -> None:
        if (order := self._orders.upcoming.pop(name, None)) is not None:
            del self._members[order[0].labels[GROUP_LABEL]][name]

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old is not None:
            self._members.get(old.labels.get(GROUP_LABEL, ""), {}).pop(old.name, None)
            self._on_change(old.name)
        if new is None:
            return
        self._forget_order(new.name)
        self._on_change(new.name)
        if (group := new.labels.get(GROUP_LABEL, "")) in self._members:
            self._members[group][new.name] = None
        # A node of any origin may have the name that a group would use next.
        group, _, index = new.name.rpartition("-")
        if group in self._members and index.isdecimal():
            self._orders.next_index[group] = max(self._orders.next_index.get(group, 0), int(index) + 1)
        if old is None and (duration := new.annotations.get(RUN_DURATION, "")).isdecimal():
            self._process.spawn(_take_back(self._process, self._operator, new, new.created + int(duration)))


class SpotReclaimer:
    """Takes each spot node back at a random time, whatever its age, and without warning."""

    def __init__(self, process: Process) -> None:
        self._process, self._operator = process, Operator(process)
        process.informer(Node).on_change(self._on_node)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old is None and new is not None and new.mean_lifetime is not None:
            process = self._process
            # Keyed by the node's name, so that two runs with one seed give it the same life.
            lifetime = -new.mean_lifetime * math.log(1 - process.chance.draw(new.name))
            process.spawn(_take_back(process, self._operator, new, max(0.0, process.clock.now) + lifetime))


async def _take_back(process: Process, operator: Operator, node: Node, at: float) -> None:
    await process.clock.sleep_until(at)
    if (latest := process.informer(Node).get("", node.name)) is not None and latest.uid == node.uid:
        await operator.delete(latest)
