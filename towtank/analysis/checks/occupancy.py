"""Nodes and the pods that take room on them, rebuilt from the log."""

from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node, Pod, PodSpec
from towtank.clusters.kube.scheduler.node_info import NodeInfo


class Occupancy:
    def __init__(self) -> None:
        # By cluster and name. A node that has left stays, with no room, since its pods outlive it.
        self._nodes: dict[tuple[str, str], NodeInfo] = {}
        self._places: dict[tuple[str, str], NodeInfo] = {}

    def node(self, cluster: str, name: str) -> NodeInfo:
        if (info := self._nodes.get((cluster, name))) is None:
            info = self._nodes[cluster, name] = NodeInfo(Node(name=name))
        return info

    def set_node(self, record: log.NodeWritten) -> NodeInfo:
        info = self.node(record.cluster, record.node.name)
        info.node = Node(name=info.name) if record.gone else record.node
        return info

    def place_of(self, cluster: str, pod: str) -> NodeInfo | None:
        return self._places.get((cluster, pod))

    def add(self, cluster: str, pod: str, spec: PodSpec, node: str) -> NodeInfo:
        self.remove(cluster, pod)
        info = self._places[cluster, pod] = self.node(cluster, node)
        info.add(Pod(name=pod, uid=pod, spec=spec))
        return info

    def remove(self, cluster: str, pod: str) -> NodeInfo | None:
        """Returns the node that the pod has left."""
        if (info := self._places.pop((cluster, pod), None)) is not None:
            info.remove(info.pods[pod])
        return info


def frees_its_room(record: log.PodWritten) -> bool:
    return record.gone or record.phase in ("Succeeded", "Failed")
