"""Two ways in which a pod could fall asleep though a target holds room, and no chaperon would change again."""

from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.scheduler.status import Rejections
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle
from towtank.clusters.systems.admiralty.proxy.plugin import ProxyPlugin
from towtank.clusters.systems.admiralty.proxy.steps import ProxyPostFilter


class WakingPostFilter(ProxyPostFilter):
    def __init__(self, handle: ProxyHandle) -> None:
        super().__init__(handle)
        # By UID: the pod, and the virtual nodes that the proxy plugin passed and another plugin then rejected.
        self._overruled: dict[str, tuple[Pod, list[str]]] = {}
        self._nodes = handle.process.informer(Node)
        self._nodes.on_change(self._on_node)
        handle.pods.on_change(self._on_pod)

    def post_filter(self, pod: Pod, rejections: Rejections) -> None:
        if keys.NO_RESERVATION not in pod.annotations:
            if self.handle.memory(pod).unreserved:
                # These targets were passed over for one attempt only, and may well have room.
                self.handle.activate(pod.namespace, pod.name, "TargetsPassedOver")
            overruled = [node for node, (plugin, _) in rejections.items() if plugin != ProxyPlugin.name]
            self._overruled[pod.uid] = (pod, overruled)
            if any(_differ(self.handle.snapshot.by_name[name].node, self._nodes.get("", name)) for name in overruled):
                self.handle.activate(pod.namespace, pod.name, "VirtualNodeCaughtUp")
        super().post_filter(pod, rejections)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        """After a scale-up the reservation comes before the virtual node grows. That should cost no backoff."""
        if old is not None and _differ(old, new):
            for pod, overruled in self._overruled.values():
                if old.name in overruled:
                    self.handle.activate(pod.namespace, pod.name, "VirtualNodeCaughtUp")

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and (new is None or new.node):
            self._overruled.pop(old.uid, None)


def _differ(old: Node, new: Node | None) -> bool:
    return new is not None and (old.allocatable, old.labels) != (new.allocatable, new.labels)
