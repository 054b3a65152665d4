"""Pods for which preemption is making room on a node. Pods of no higher priority must leave that room free."""

from towtank.clusters.kube.objects import Pod


class Nominations:
    def __init__(self) -> None:
        # By node, then by UID. A node with no nominee has no entry.
        self.by_node: dict[str, dict[str, Pod]] = {}
        self._nodes: dict[str, str] = {}

    def set(self, pod: Pod, node: str) -> None:
        """Nominate a pod, in place of any earlier nomination; with "" for no node."""
        if earlier := self._nodes.pop(pod.uid, ""):
            del self.by_node[earlier][pod.uid]
            if not self.by_node[earlier]:
                del self.by_node[earlier]
        if node:
            self._nodes[pod.uid] = node
            self.by_node.setdefault(node, {})[pod.uid] = pod

    def update(self, old: Pod, new: Pod) -> None:
        """A nomination is made here before it is written to the pod, and must outlive updates in between."""
        unwritten = not old.status.nominated_node and not new.status.nominated_node
        self.set(new, self._nodes.get(new.uid, "") if unwritten else new.status.nominated_node)

    def ahead_of(self, pod: Pod, node: str) -> list[Pod]:
        """The other nominees whose room on `node` the pod must respect."""
        nominees = self.by_node.get(node, {}).values()
        return [other for other in nominees if other.spec.priority >= pod.spec.priority and other.uid != pod.uid]

    def behind(self, pod: Pod, node: str) -> list[Pod]:
        return [other for other in self.by_node.get(node, {}).values() if other.spec.priority < pod.spec.priority]
