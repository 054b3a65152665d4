"""Keeps, for each waiting pod and each cluster that has a copy of it, what stands in that copy's way now."""

from collections.abc import Callable, Mapping

from msgspec.structs import replace

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.kinds import Cause, Causes, Distance, Obstacle
from towtank.analysis.causes.no_node import NoNode, read_refusal
from towtank.analysis.replay.fit import fits
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE
from towtank.clusters.kube.scheduler.node_info import NodeInfo

# The autoscaler scans every 10 s, so a pod that has lacked a node for up to this long was waiting for that scan.
_UNTIL_NEXT_SCAN = 15.0
_ANSWERED_BY_NODES = ("no-fit", "constraints")


class NodeOrders:
    """The nodes that autoscalers have ordered and that have not arrived yet, with the pods that wait for each.

    A pod's `uid` here must be its submitted name.
    """

    def __init__(self) -> None:
        self._by_cluster: dict[str, dict[str, NodeInfo]] = {}

    def add(self, record: log.ScaledUp, pods: list[Pod]) -> None:
        # Older logs have only the node's size.
        info = NodeInfo(record.ordered or Node(name=record.node, allocatable=record.allocatable))
        for pod in pods:
            self.leave(record.cluster, pod.uid)
            info.add(pod)
        self._by_cluster.setdefault(record.cluster, {})[record.node] = info

    def arrived(self, cluster: str, node: str) -> None:
        self._by_cluster.get(cluster, {}).pop(node, None)

    def claim(self, cluster: str, name: str, pod: Pod) -> str:
        """The ordered node that the pod waits for, or "". The autoscaler orders none for a pod that fits on one."""
        if not (orders := self._by_cluster.get(cluster, {}).values()):
            return ""
        pod = replace(pod, uid=name)
        order = next((order for order in orders if pod.uid in order.pods), None)
        if order is None and (order := next((order for order in orders if fits(pod, order)), None)) is not None:
            order.add(pod)
        return "" if order is None else order.name

    def leave(self, cluster: str, pod: str) -> bool:
        """Returns whether that freed room on an ordered node."""
        for order in self._by_cluster.get(cluster, {}).values():
            if pod in order.pods:
                order.remove(order.pods[pod])
                return True
        return False


class Obstacles(LifeObserver):
    def __init__(
        self,
        replay: Replay,
        causes: Causes,
        accounts: Mapping[str, Account],
        changed: Callable[[Account, str, float, float], None],
    ) -> None:
        """`changed` gets the account, the cluster, the time, and for how many seconds the news may be backdated."""
        self._replay, self._causes, self._accounts, self._changed = replay, causes, accounts, changed
        self.no_node = NoNode(replay, causes)
        # By the role of a scheduler that reserves room long before it binds: the cause when that room is in the way.
        self.reserved_room: dict[str, Cause] = {}
        self._orders = NodeOrders()
        # By cluster, then by pod: the failure of each copy that found no node, and has not been tried since.
        self._failures: dict[str, dict[str, log.CycleEnded]] = {}
        # By cluster: those of them that met reservations, and so lack room for real once those are bound.
        self._behind_reservations: dict[str, dict[str, None]] = {}
        # By cluster, until its nodes change. One event wakes many like pods, which then all fail for one reason.
        self._explained: dict[str, dict[object, tuple[Pod, Obstacle]]] = {}

    def set(self, pod: str, cluster: str, at: float, obstacle: Obstacle, backdate: float = 0.0) -> None:
        if (account := self._accounts.get(pod)) is not None and account.ended is None:
            before, account.obstacles[cluster] = account.obstacles.get(cluster), obstacle
            if before is None or before.cause != obstacle.cause or before.distance != obstacle.distance:
                self._changed(account, cluster, at, backdate)
            elif before is not obstacle and account.cause == obstacle.cause:
                account.note_holders(obstacle.cause, obstacle.holders)

    def of_gates(self, copy: PodCopy) -> Obstacle:
        facts = tuple({"cluster": copy.cluster, "gate": gate} for gate in copy.gates)
        return Obstacle(self._causes.get("gated", ", ".join(copy.gates)), self.distance_of(copy), facts)

    def distance_of(self, copy: PodCopy) -> Distance:
        """For an obstacle that keeps this copy from its scheduler."""
        if copy.name == copy.pod or copy.pod not in self._replay.templates:
            return Distance.ONLY_THIS
        return self.no_node.distance_before_scheduling(self._pod(copy.pod), copy.cluster)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if copy.gates:
            self.gates_changed(copy, at)
        elif (account := self._accounts.get(copy.pod)) is not None and account.obstacles:
            account.obstacles.pop(copy.cluster, None)

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        if copy.gates:
            self.set(copy.pod, copy.cluster, at, self.of_gates(copy))

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if copy.cluster not in self._failures:
            return
        self._forget(copy.pod, copy.cluster)
        if self._orders.leave(copy.cluster, copy.pod):
            for failure in list(self._failures.get(copy.cluster, {}).values()):
                self._explain(failure, at)

    def node_filled(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        self._explained.pop(cluster, None)

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        self._explained.pop(cluster, None)

    def on_object_written(self, record: log.ObjectWritten) -> None:
        self._explained.pop(record.cluster, None)

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        self._explained.pop(copy.cluster, None)
        for pod in self._behind_reservations.pop(copy.cluster, ()):
            if pod != copy.pod:
                self._explain(self._failures[copy.cluster][pod], at)

    def on_refused(self, record: log.Refused) -> None:
        row = self._replay.rows.get(record.pod)
        if row is None or record.verb != "create" or record.name == record.pod or not row.waiting:
            return
        refusal = read_refusal(record.message, record.cluster, row.namespace)
        cause = self._causes.get("target-refused", refusal.words, advice=refusal.advice)
        distance = self.no_node.distance_before_scheduling(self._pod(record.pod), record.cluster)
        self.set(record.pod, record.cluster, record.at, Obstacle(cause, distance, refusal.facts))

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.point != "Filter" or record.reason != UNSCHEDULABLE:
            self._forget(record.pod, record.cluster)
            if not record.reason and (account := self._accounts.get(record.pod)) is not None:
                account.obstacles.pop(record.cluster, None)
            return
        # A system's diagnosis explains the failures of the pod that stands in the source.
        system = self._replay.system_of(record.pod)
        in_source = system is not None and (record.name == record.pod or record.scheduler == system.source_scheduler)
        copy = self._replay.copies.get((record.cluster, record.name))
        if not in_source and copy is not None and copy.pending:
            self._failures.setdefault(record.cluster, {})[record.pod] = record
            self._explain(record, record.at)

    def on_scaled_up(self, record: log.ScaledUp) -> None:
        names = [name for name in record.pods if name in self._replay.templates]
        self._orders.add(record, [replace(self._pod(name), uid=name) for name in names])
        for name in names:
            self.set(name, record.cluster, record.at, self.scale_up(record.cluster), _UNTIL_NEXT_SCAN)

    def on_node_written(self, record: log.NodeWritten) -> None:
        self._orders.arrived(record.cluster, record.node.name)

    def _explain(self, failure: log.CycleEnded, at: float) -> None:
        if (account := self._accounts.get(failure.pod)) is None or account.ended is not None:
            return
        cluster, pod = failure.cluster, self._pod(failure.pod)
        copy = self._replay.copies.get((cluster, failure.name))
        if copy and copy.role == "instance" and copy.template and copy.template.spec.placement != pod.spec.placement:
            # Its queue has added the node labels and tolerations of a flavour.
            pod = replace(pod, spec=copy.template.spec)
        known, key = self._explained.setdefault(cluster, {}), (id(pod), failure.scheduler, failure.rejections)
        if (found := known.get(key)) is None:
            # The pod is kept so that no other can get its id.
            found = known[key] = (pod, self._in_nodes(pod, failure))
        obstacle = found[1]
        wants_node = obstacle.cause.kind in _ANSWERED_BY_NODES or obstacle.distance == Distance.RESERVED
        if wants_node and (node := self._orders.claim(cluster, failure.pod, self._pod(failure.pod))):
            account.awaited_nodes |= {(cluster, node)}
            obstacle = self.scale_up(cluster)
        elif obstacle.distance == Distance.RESERVED:
            self._behind_reservations.setdefault(cluster, {})[failure.pod] = None
        self.set(failure.pod, cluster, at, obstacle)

    def _in_nodes(self, pod: Pod, failure: log.CycleEnded) -> Obstacle:
        obstacle, cluster = self.no_node.explain(pod, failure), failure.cluster
        reserved = self.reserved_room.get(failure.scheduler) if obstacle.distance == Distance.FULL else None
        if reserved and (holders := self.no_node.reservations_in_the_way(pod, cluster)):
            return Obstacle(reserved, Distance.RESERVED, ({"cluster": cluster},), holders)
        return obstacle

    def _forget(self, pod: str, cluster: str) -> None:
        if (failures := self._failures.get(cluster)) and failures.pop(pod, None):
            self._behind_reservations.get(cluster, {}).pop(pod, None)

    def scale_up(self, cluster: str) -> Obstacle:
        return Obstacle(self._causes.get("scale-up", ""), Distance.ORDERED, ({"cluster": cluster},))

    def _pod(self, name: str) -> Pod:
        """The pod as a scheduler of real nodes sees it."""
        return self._replay.as_scheduled(name, in_target=True)
