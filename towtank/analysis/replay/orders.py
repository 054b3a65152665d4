"""The nodes that autoscalers have ordered and that have not arrived yet, with the pods that wait for each."""

from towtank.analysis.replay.fit import fits
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo


class NodeOrders:
    """A pod's `uid` here must be its submitted name."""

    def __init__(self) -> None:
        self._by_cluster: dict[str, dict[str, NodeInfo]] = {}

    def add(self, record: log.ScaledUp, pods: list[Pod]) -> None:
        # Older logs have only the node's size.
        info = NodeInfo(record.ordered or Node(name=record.node, allocatable=record.allocatable))
        for pod in pods:
            self.leave(record.cluster, pod.uid)
            info.add(pod)
        self._by_cluster.setdefault(record.cluster, {})[record.node] = info

    def any_in(self, cluster: str) -> bool:
        return bool(self._by_cluster.get(cluster))

    def arrived(self, cluster: str, node: str) -> None:
        self._by_cluster.get(cluster, {}).pop(node, None)

    def claim(self, cluster: str, pod: Pod) -> str:
        """The ordered node that the pod waits for, or "". The autoscaler orders none for a pod that fits on one."""
        orders = self._by_cluster.get(cluster, {}).values()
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
