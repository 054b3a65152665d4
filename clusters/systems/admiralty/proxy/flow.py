"""When the proxy's steps wait on a target, and for how long."""

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.status import Status
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle
from towtank.clusters.systems.admiralty.proxy.steps import ProxyFilter, ProxyPreBind, ProxyReserve
from towtank.clusters.systems.admiralty.proxy.target import Target


class ProxyFlow:
    """As released, Filter and Reserve wait inside the scheduling cycle, and so hold up every other pod."""

    def __init__(self, handle: ProxyHandle) -> None:
        self.handle = handle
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
