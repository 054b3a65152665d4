"""A cordoned node takes no new pods."""

from clusters.objects import Pod, Taint
from clusters.objects.selectors import tolerated
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.plugin import SKIP, CycleState, Event, Plugin, Status

CORDON = Taint("node.kubernetes.io/unschedulable", effect="NoSchedule")
_REJECTION = Status.unresolvable("node(s) were unschedulable")


class NodeUnschedulable(Plugin):
    events = Event.NODE_ADDED | Event.NODE_UPDATED

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        return None if self.handle.snapshot.any_cordoned else SKIP

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        if node.node.unschedulable and not tolerated(CORDON, pod.spec.placement.tolerations):
            return _REJECTION
        return None
