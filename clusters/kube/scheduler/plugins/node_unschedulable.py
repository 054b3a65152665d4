"""A cordoned node takes no new pods."""

from collections.abc import Hashable

from towtank.clusters.kube.objects import Pod, Taint
from towtank.clusters.kube.objects.selectors import tolerated
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import SKIP, CycleState, Event, Status

CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
_REJECTION = Status.unresolvable("node(s) were unschedulable")


class NodeUnschedulable(Plugin):
    events = Event.NODE_ADDED | Event.NODE_UPDATED

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        return None if self.handle.snapshot.any_cordoned else SKIP

    def filter_key(self, pod: Pod) -> Hashable:
        return pod.spec.placement.tolerations

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        if node.node.unschedulable and not tolerated(CORDON, pod.spec.placement.tolerations):
            return _REJECTION
        return None
