"""What autoscalers have done and can do: the nodes on order, who waits for each, and each group's limit."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import msgpack
from msgspec.structs import replace

from towtank.analysis.causes.kinds import Causes, Distance, Fact, Obstacle
from towtank.analysis.replay.fit import fits
from towtank.analysis.wording import listed
from towtank.clusters.fleet import log
from towtank.clusters.kube.controllers.autoscaler.cloud import GROUP_LABEL, is_expendable
from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.scenario.cluster import NODE_POOL_LABEL
from towtank.terminal import counted


class NodeOrders:
    """One cluster's nodes that were ordered and have not arrived yet."""

    def __init__(self) -> None:
        self._orders: dict[str, NodeInfo] = {}
        # By submitted name, each pod that has a place on one of them.
        self._places: dict[str, NodeInfo] = {}
        # Pods of these shapes fit on none, until there is more room.
        self._unfit: set[bytes] = set()

    def add(self, record: log.ScaledUp, pods: dict[str, Pod]) -> None:
        # Older logs have only the node's size.
        order = NodeInfo(record.ordered or Node(name=record.node, allocatable=record.allocatable))
        for name, pod in pods.items():
            self.leave(name)
            self._place(name, pod, order)
        self._orders[record.node] = order
        self._unfit.clear()

    def arrived(self, node: str) -> None:
        for name in self._orders.pop(node).pods if node in self._orders else ():
            del self._places[name]

    def claim(self, name: str, pod: Pod) -> Node | None:
        """The ordered node that the pod waits for. The autoscaler orders none for a pod that fits on one."""
        if self._orders and name not in self._places:
            if (shape := msgpack.encode((pod.spec.placement, pod.spec.requests))) in self._unfit:
                return None
            if (order := next((order for order in self._orders.values() if fits(pod, order)), None)) is None:
                self._unfit.add(shape)
            else:
                self._place(name, pod, order)
        return self._places[name].node if name in self._places else None

    def leave(self, name: str) -> bool:
        """Returns whether that freed room on an ordered node."""
        if (order := self._places.pop(name, None)) is not None:
            order.remove(order.pods[name])
            self._unfit.clear()
        return order is not None

    def _place(self, name: str, pod: Pod, order: NodeInfo) -> None:
        order.add(replace(pod, uid=name))
        self._places[name] = order


class NodeGroups:
    def __init__(self, causes: Causes) -> None:
        self._causes = causes
        self.orders: defaultdict[str, NodeOrders] = defaultdict(NodeOrders)
        # By cluster, its scheduler prefers the node on which these resources are fullest.
        self.packed: dict[str, tuple[str, ...]] = {}
        # By cluster and then by name. An older log does not have them.
        self._groups: defaultdict[str, dict[str, log.GroupLimit]] = defaultdict(dict)
        # By cluster and group, it has these nodes or has ordered them.
        self._members: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        # By cluster and NodePool, it had launched these nodes before the run. They count against its limits too.
        self._launched: defaultdict[tuple[str, str], set[str]] = defaultdict(set)

    def on_nodes_configured(self, record: log.NodesConfigured) -> None:
        self.packed[record.cluster] = record.packed
        self._groups[record.cluster] = {each.group: each for each in record.groups}

    def on_scaled_up(self, record: log.ScaledUp) -> None:
        self._members[record.cluster, record.group].add(record.node)

    def on_node_written(self, record: log.NodeWritten) -> None:
        self.orders[record.cluster].arrived(record.node.name)
        if group := record.node.labels.get(GROUP_LABEL):
            members = self._members[record.cluster, group]
        else:
            members = self._launched[record.cluster, record.node.labels.get(NODE_POOL_LABEL, "")]
        (members.discard if record.gone else members.add)(record.node.name)

    def exist_in(self, cluster: str) -> bool:
        return bool(self._groups[cluster])

    def suiting(self, pod: Pod, cluster: str) -> list[log.GroupLimit]:
        """The groups from which a node would be ordered for the pod, if they were below their maximum."""
        groups = (each for each in self._groups[cluster].values() if each.is_node_pool or not is_expendable(pod))
        return [each for each in groups if fits(pod, NodeInfo(each.node))]

    def is_at_limit(self, cluster: str, group: str) -> bool:
        limit = self._groups[cluster].get(group)
        return limit is not None and len(self._members[cluster, group]) >= limit.maximum

    def capping(self, pod: Pod, cluster: str) -> list[log.GroupLimit]:
        """The groups that suit the pod, if none of them can grow."""
        groups = self.suiting(pod, cluster)
        return groups if all(self.is_at_limit(cluster, each.group) for each in groups) else []

    def growing(self, pod: Pod, cluster: str) -> str:
        """The name of a group that could still get a node for the pod, or ""."""
        return next(
            (each.group for each in self.suiting(pod, cluster) if not self.is_at_limit(cluster, each.group)), ""
        )

    def scale_up(self, cluster: str, group: str) -> Obstacle:
        if not group:
            return Obstacle(self._causes.get("scale-up", ""), Distance.ORDERED, ({"cluster": cluster},))
        name = self._name(cluster, group)
        if self._is_node_pool(cluster, group):
            advice = f"keep nodes of {name} ready in {{targets}}, with a longer consolidateAfter or placeholder pods"
        else:
            advice = f"raise the minimum of {name} in {{targets}}, so that a node stands ready"
        cause = self._causes.get("scale-up", f"from {name}", advice=advice)
        return Obstacle(cause, Distance.ORDERED, (self._fact(cluster, group),))

    def at_limit(self, cluster: str, groups: Sequence[log.GroupLimit], full: Obstacle) -> Obstacle:
        """`full` says what the nodes lack, and who holds it."""
        sizes = {self._name(cluster, each.group): self._most_nodes(cluster, each) for each in groups}
        names = [f"{name}, at {counted(nodes, 'node')}" for name, nodes in sizes.items()]
        limit = "limits" if groups[0].is_node_pool else "maximum"
        advice = f"raise the {limit} of {self._name(cluster, groups[0].group)} in {{targets}}"
        cause = self._causes.get("group-limit", listed(names, most=3), advice=advice)
        resources = [fact["resource"] for fact in full.facts if "resource" in fact] or ["pods"]
        facts = tuple({**self._fact(cluster, each.group), "resource": name} for each in groups for name in resources)
        distance = Distance.FULL if any(each.maximum for each in groups) else min(full.distance, Distance.TOO_SMALL)
        return Obstacle(cause, distance, facts, full.holders)

    def _most_nodes(self, cluster: str, limit: log.GroupLimit) -> int:
        if not limit.is_node_pool:
            return limit.maximum
        pool = _pool_of(limit)
        groups = (each for each in self._groups[cluster].values() if each.is_node_pool and _pool_of(each) == pool)
        return sum(each.maximum for each in groups) + len(self._launched[cluster, pool])

    def _is_node_pool(self, cluster: str, group: str) -> bool:
        return group in self._groups[cluster] and self._groups[cluster][group].is_node_pool

    def _name(self, cluster: str, group: str) -> str:
        if self._is_node_pool(cluster, group):
            return f"the NodePool {_pool_of(self._groups[cluster][group])}"
        return f"the node group {group}"

    def _fact(self, cluster: str, group: str) -> Fact:
        kind = "NodePool" if self._is_node_pool(cluster, group) else "NodeGroup"
        return {"cluster": cluster, "group": group, "group_kind": kind}


def _pool_of(limit: log.GroupLimit) -> str:
    """A NodePool that launches several sorts of node has a group for each."""
    return limit.node.labels.get(NODE_POOL_LABEL, limit.group)
