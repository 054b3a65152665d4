"""The proxy plugin as the scheduler sees it, and its place among the other plugins."""

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.search import NodeSearch
from towtank.clusters.kube.scheduler.status import CycleState, Rejections, Status
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle
from towtank.clusters.systems.admiralty.proxy.steps import ProxyFlow, ProxyPostBind, ProxyPostFilter

# Upstream gives no reason.
_NOT_VIRTUAL = Status.unresolvable("")


class ProxyPlugin(Plugin):
    name = "proxy"
    handle: ProxyHandle

    def __init__(self, handle: ProxyHandle) -> None:
        super().__init__(handle)
        self._flow = handle.build(ProxyFlow)
        self._post_filter, self._post_bind = handle.build(ProxyPostFilter), handle.build(ProxyPostBind)

    async def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        if not node.node.virtual:
            return _NOT_VIRTUAL
        if node.name in self.handle.memory(pod).unreserved:
            return Status.unresolvable("unreserved in a previous cycle")
        if node.node.labels.get(keys.TARGET_NAMESPACE, pod.namespace) != pod.namespace:
            return Status.unresolvable("target in different namespace")
        if (target := self.handle.targets.get(node.name)) is None:
            return Status.unresolvable(f"no target for cluster name {node.name}")
        return await self._flow.filter(pod, target)

    def post_filter(self, state: CycleState, pod: Pod, rejections: Rejections) -> Status | None:
        self._post_filter.post_filter(pod, rejections)
        return None

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        return await self._flow.reserve(pod, self.handle.targets[node])

    def unreserve(self, state: CycleState, pod: Pod, node: str) -> None:
        # The candidate stays allowed, so it may yet bind while the pod goes elsewhere. This is the double bind.
        self.handle.memory(pod).unreserved.add(node)

    async def pre_bind(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        return await self._flow.pre_bind(pod, self.handle.targets[node])

    async def post_bind(self, state: CycleState, pod: Pod, node: str) -> None:
        await self._post_bind.post_bind(pod, self.handle.targets[node])


class FilterOrder:
    """The chart runs the proxy's Filter first, so every target is asked, even one that a selector rules out."""

    def first(self, proxy: Plugin) -> list[Plugin]:
        return [proxy]


class ProxyFilterLast(FilterOrder):
    def first(self, proxy: Plugin) -> list[Plugin]:
        return []


class TargetSearch(NodeSearch):
    """The proxy scheduler's search, which as released is that of any scheduler."""
