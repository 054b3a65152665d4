"""`watch-chaperons`, second part: what the watches hear wakes the pods that wait for it."""

from collections.abc import Mapping

from clusters.admiralty.proxy import ProxyPlugin
from clusters.admiralty.target import Target
from clusters.admiralty.verdicts import Verdict
from clusters.api.informer import Informer
from clusters.objects import Node, Pod, PodChaperon, marks
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import CycleState, Rejections, Status


def wake_on_reservation(handle: Handle, chaperons: Informer[PodChaperon]) -> None:
    """A candidate that finds room wakes its proxy pod, which otherwise sleeps until some other event."""

    def on_chaperon(old: PodChaperon | None, new: PodChaperon | None) -> None:
        if old and new and marks.IS_RESERVED in new.annotations and marks.IS_RESERVED not in old.annotations:
            handle.activate(new.namespace, marks.submitted_name(new), "CandidateReserved")

    chaperons.on_change(on_chaperon)


def wake_on_permission(handle: Handle, chaperons: Informer[PodChaperon]) -> None:
    """A candidate whose reservation has just run out still looks reserved, and need not sit out its backoff."""

    def on_chaperon(old: PodChaperon | None, new: PodChaperon | None) -> None:
        if old and new and marks.IS_ALLOWED in new.annotations and marks.IS_ALLOWED not in old.annotations:
            handle.activate(new.namespace, new.name, "CandidateAllowed")

    chaperons.on_change(on_chaperon)


class WakefulProxy(ProxyPlugin):
    """Two ways in which a pod could fall asleep though a target holds room, and no chaperon would change again."""

    def __init__(self, handle: Handle, targets: Mapping[str, Target], has_room: Verdict, is_bound: Verdict) -> None:
        # By UID: the pod, and the virtual nodes that this plugin passed and another then rejected.
        self._overruled: dict[str, tuple[Pod, list[str]]] = {}
        super().__init__(handle, targets, has_room, is_bound)
        self._nodes = handle.process.informer(Node)
        self._nodes.on_change(self._on_node)

    def post_filter(self, state: CycleState, pod: Pod, rejections: Rejections) -> Status | None:
        if marks.NO_RESERVATION not in pod.annotations:
            if self.memory(pod).unreserved:
                # They are passed over for one attempt only.
                self.handle.activate(pod.namespace, pod.name, "TargetsPassedOver")
            overruled = [node for node, (plugin, _) in rejections.items() if plugin != self.name]
            self._overruled[pod.uid] = (pod, overruled)
            if any(_differ(self.handle.snapshot.by_name[name].node, self._nodes.get("", name)) for name in overruled):
                self.handle.activate(pod.namespace, pod.name, "VirtualNodeCaughtUp")
        return super().post_filter(state, pod, rejections)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        """After a scale-up the reservation comes before the virtual node grows. That should cost no backoff."""
        if old is not None and _differ(old, new):
            for pod, overruled in self._overruled.values():
                if old.name in overruled:
                    self.handle.activate(pod.namespace, pod.name, "VirtualNodeCaughtUp")

    def forget(self, pod: Pod) -> None:
        self._overruled.pop(pod.uid, None)
        super().forget(pod)


def _differ(old: Node, new: Node | None) -> bool:
    return new is not None and (old.allocatable, old.labels) != (new.allocatable, new.labels)
