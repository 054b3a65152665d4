"""Two pods on one node cannot have the same host port."""

from collections.abc import Hashable

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.objects.pod import HostPort
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import SKIP, CycleState, Event, Status

_EVERY_ADDRESS = ("", "0.0.0.0")
_REJECTION = Status.unschedulable("node(s) didn't have free ports for the requested pod ports")


def _clash(one: HostPort, other: HostPort) -> bool:
    return (one.port, one.protocol) == (other.port, other.protocol) and (
        one.address == other.address or one.address in _EVERY_ADDRESS or other.address in _EVERY_ADDRESS
    )


def has_free_ports(pod: Pod, node: NodeInfo) -> bool:
    return not any(
        _clash(wanted, taken)
        for wanted in pod.spec.host_ports
        for other in node.pods.values()
        for taken in other.spec.host_ports
    )


class NodePorts(Plugin):
    events = Event.POD_DELETED | Event.NODE_ADDED | Event.NODE_UPDATED

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        return None if pod.spec.host_ports else SKIP

    def filter_key(self, pod: Pod) -> Hashable:
        return pod.spec.host_ports

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        return None if has_free_ports(pod, node) else _REJECTION
