"""The proxy plugin and its steps, as released. A switch, or a user, may put a subclass in the place of any of them.

A verdict is what a step makes of a chaperon. None means that there is no answer yet, and the step looks again.
"""

from contextlib import suppress

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.objects import Patch, Pod
from towtank.clusters.kube.objects.pod import SCHEDULING_GATED, UNSCHEDULABLE
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.search import NodeSearch
from towtank.clusters.kube.scheduler.status import CycleState, Rejections, Status
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle, Target
from towtank.clusters.systems.admiralty.wait import Wait

# Only a patched chaperon controller writes the last.
REFUSALS = (UNSCHEDULABLE, SCHEDULING_GATED, keys.POD_FAILED_CREATE)
NO_CANDIDATE = Status.error("candidate not found")
# Upstream gives no reason for these two.
_NOT_VIRTUAL = _NO_ROOM = Status.unresolvable("")
_ALLOW = Patch(annotations={keys.IS_ALLOWED: "true"})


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


def is_bound(chaperon: PodChaperon) -> bool:
    return chaperon.status.scheduled is not None and chaperon.status.scheduled.status


class ProxyStep:
    def __init__(self, handle: ProxyHandle) -> None:
        self.handle = handle


class FilterVerdict(ProxyStep):
    def has_room(self, chaperon: PodChaperon) -> bool | None:
        """Nothing clears a condition, so an old refusal is believed even after the candidate has found room."""
        if chaperon.status.reason in REFUSALS:
            return False
        return True if keys.IS_RESERVED in chaperon.annotations else None


class TrustReservation(FilterVerdict):
    def has_room(self, chaperon: PodChaperon) -> bool | None:
        """Each attempt starts by taking the reservation off, so one that is there is newer than any refusal."""
        return True if keys.IS_RESERVED in chaperon.annotations else super().has_room(chaperon)


class PreBindVerdict(ProxyStep):
    def is_bound(self, chaperon: PodChaperon) -> bool | None:
        """A condition left by an earlier attempt reads the same as a new one. This is the prebind race."""
        return None if chaperon.status.scheduled is None else is_bound(chaperon)


class KeepPolling(PreBindVerdict):
    def is_bound(self, chaperon: PodChaperon) -> bool | None:
        """It never gives up, so a target without room costs PreBind's whole timeout."""
        return is_bound(chaperon) or None


class IgnoreStale(PreBindVerdict):
    def is_bound(self, chaperon: PodChaperon) -> bool | None:
        """It gives up only on a refusal that no reservation has overtaken. After an error the target tries again."""
        if is_bound(chaperon):
            return True
        return False if chaperon.status.reason in REFUSALS and keys.IS_RESERVED not in chaperon.annotations else None


class ProxyFilter(ProxyStep):
    def __init__(self, handle: ProxyHandle) -> None:
        super().__init__(handle)
        self.verdict = handle.build(FilterVerdict)

    async def filter(self, pod: Pod, target: Target, wait: Wait) -> Status | None:
        """Offer the target a candidate, and wait for its answer. A chaperon with no status never gives one."""
        with wait:
            while True:
                chaperon = await wait.look()
                if chaperon is None:
                    await self.handle.create_chaperon(target, wait)
                elif (room := self.verdict.has_room(chaperon)) is not None:
                    wait.outcome = "reserved" if room else "refused"
                    return None if room else _NO_ROOM
        return Status.unresolvable(wait.message)


class ProxyPostFilter(ProxyStep):
    def post_filter(self, pod: Pod, rejections: Rejections) -> None:
        """No target is left, so those that failed the pod before get another chance."""
        self.handle.memory(pod).unreserved.clear()


class ProxyReserve(ProxyStep):
    async def reserve(self, pod: Pod, target: Target, wait: Wait) -> Status | None:
        """Allow the chosen target's candidate to bind."""
        with wait:
            chaperon = await wait.look()
            if chaperon is None and keys.NO_RESERVATION not in pod.annotations:
                wait.outcome = "gone"
                return NO_CANDIDATE
            await self.allow(target, wait, chaperon)
            wait.outcome = "allowed"
            return None
        return Status.error(wait.message)

    async def allow(self, target: Target, wait: Wait, chaperon: PodChaperon | None) -> None:
        await (self.handle.create_chaperon(target, wait) if chaperon is None else target.patch(wait, chaperon, _ALLOW))


class ProxyPreBind(ProxyStep):
    def __init__(self, handle: ProxyHandle) -> None:
        super().__init__(handle)
        self.verdict = handle.build(PreBindVerdict)

    async def pre_bind(self, pod: Pod, target: Target, wait: Wait) -> Status | None:
        """Wait until the chosen target has bound the candidate."""
        with wait:
            while True:
                with suppress(ApiError):
                    if (chaperon := await wait.look()) is None:
                        wait.outcome = "gone"
                        return NO_CANDIDATE
                    if (bound := await self.judge(target, wait, chaperon)) is not None:
                        wait.outcome = "bound" if bound else "failed-condition"
                        return None if bound else Status.error("candidate binding failed")
        return Status.error(wait.message)

    async def judge(self, target: Target, wait: Wait, chaperon: PodChaperon) -> bool | None:
        return self.verdict.is_bound(chaperon)


class ProxyPostBind(ProxyStep):
    async def post_bind(self, pod: Pod, target: Target) -> None:
        """Delete the pod's chaperons in the other targets, one after another."""
        losers = [other for other in self.contenders(pod) if other is not target]
        self.handle.forget(pod)
        order = self.handle.process.chance.about("losers", pod.name)
        for loser in sorted(losers, key=lambda other: order.draw(other.virtual_node)):
            with suppress(ApiError):
                await loser.delete_all(pod)

    def contenders(self, pod: Pod) -> list[Target]:
        """The targets that may hold a chaperon for the pod."""
        return [target for target in self.handle.targets.values() if target.link.serves(pod.namespace)]


class ProxyFlow(ProxyStep):
    """As released, Filter and Reserve wait inside the scheduling cycle, and so hold up every other pod."""

    def __init__(self, handle: ProxyHandle) -> None:
        super().__init__(handle)
        self._filter, self._reserve = handle.build(ProxyFilter), handle.build(ProxyReserve)
        self._pre_bind = handle.build(ProxyPreBind)

    async def filter(self, pod: Pod, target: Target) -> Status | None:
        if keys.NO_RESERVATION in pod.annotations:
            return None
        return await self._filter.filter(pod, target, target.wait("Filter", pod, self.handle.settings.filter_timeout))

    async def reserve(self, pod: Pod, target: Target) -> Status | None:
        # It has no timeout, so a target that hangs now holds the cycle until its connection is dropped.
        return await self._reserve.reserve(pod, target, target.wait("Reserve", pod))

    async def pre_bind(self, pod: Pod, target: Target) -> Status | None:
        wait = target.wait("PreBind", pod, self.handle.settings.prebind_timeout)
        return await self._pre_bind.pre_bind(pod, target, wait)


class FilterOrder:
    """The chart runs the proxy's Filter first, so every target is asked, even one that a selector rules out."""

    def first(self, proxy: Plugin) -> list[Plugin]:
        return [proxy]


class ProxyFilterLast(FilterOrder):
    def first(self, proxy: Plugin) -> list[Plugin]:
        return []


class TargetSearch(NodeSearch):
    """The proxy scheduler's search, which as released is that of any scheduler."""
