"""`one-allowed-candidate`: at any time at most one of a pod's candidates can bind.

Before it allows a candidate, the proxy pins the pod to its chaperon, in an annotation that survives restarts.
The pin comes off only once that chaperon is gone, and a finalizer keeps the chaperon until its pod is gone.
To give up on a target the proxy asks it to withdraw the candidate. The target decides, with a conditional
delete: either the pod was bound first and the proxy follows it, or it is gone and can never bind.
"""

from contextlib import suppress
from typing import NamedTuple

from towtank.clusters.kube.api.errors import ApiError, Conflict, NotFound
from towtank.clusters.kube.objects import Patch, Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.status import CycleState, Rejections, Status
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.chaperon import ChaperonController
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle, Target
from towtank.clusters.systems.admiralty.proxy.plugin import (
    NO_CANDIDATE,
    ProxyPlugin,
    ProxyPreBind,
    ProxyReserve,
    is_bound,
)
from towtank.clusters.systems.admiralty.wait import Wait

_ALLOW = Patch(annotations={keys.IS_ALLOWED: "true"}, finalizers=(keys.DELEGATE_FINALIZER,))
_WITHDRAW = Patch(annotations={keys.IS_WITHDRAWN: "true"})


class Pin(NamedTuple):
    node: str
    chaperon: str


def _pin(pod: Pod) -> Pin | None:
    node, _, chaperon = pod.annotations.get(keys.ALLOWED_TARGET, "").partition("/")
    return Pin(node, chaperon) if node else None


async def _read_again(handle: ProxyHandle, pod: Pod) -> Pod:
    fresh = await handle.client.get(Pod, pod.namespace, pod.name)
    if fresh is None or fresh.uid != pod.uid:
        raise NotFound(f'pods "{pod.name}" not found')
    return fresh


async def _unpin(handle: ProxyHandle, pod: Pod) -> None:
    """It trusts nothing that was read before, since another attempt may have pinned another chaperon meanwhile."""
    fresh = await _read_again(handle, pod)
    if (pin := _pin(fresh)) is None or fresh.node or (target := handle.targets.get(pin.node)) is None:
        return
    if await target.client.get(PodChaperon, pod.namespace, pin.chaperon) is None:
        await handle.client.update(Patch(drop_annotations=(keys.ALLOWED_TARGET,)).apply(fresh))


class PinningProxyPlugin(ProxyPlugin):
    async def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        """A pinned pod goes straight back to PreBind, where waiting holds up no other pod."""
        if (pin := _pin(pod)) is None:
            return await super().filter(state, pod, node)
        if pin.node not in self.handle.targets:
            # Nobody can ask that target any more, and only an operator knows whether it is dead.
            return Status.unresolvable(
                f"a candidate may be running behind {pin.node}, which is no longer a target: "
                f"add it again, or remove the annotation {keys.ALLOWED_TARGET}"
            )
        return None if node.name == pin.node else Status.unresolvable("another target's candidate may still bind")

    def post_filter(self, state: CycleState, pod: Pod, rejections: Rejections) -> Status | None:
        pin = _pin(pod)
        # A virtual node that has yet to appear has ruled nothing out.
        if pin is not None and pin.node in self.handle.targets and pin.node in rejections:
            self.handle.process.spawn(self._abandon(pod, pin))
        return super().post_filter(state, pod, rejections)

    async def _abandon(self, pod: Pod, pin: Pin) -> None:
        """The virtual node itself rules the pinned target out (a cordon, say), so even a delegate must go."""
        target = self.handle.targets[pin.node]
        with target.wait("PreBind", pod, self.handle.settings.prebind_timeout) as wait:
            wait.background = True
            chaperon = await wait.look()
            if chaperon is not None and chaperon.name == pin.chaperon:
                # The queue's copy may be old, and the pod bound there by now.
                if (await _read_again(self.handle, pod)).node:
                    wait.outcome = "bound"
                    return
                await wait.call(lambda _: target.client.delete(chaperon))
                while await wait.look() is not None:
                    pass
            wait.outcome = "gone"
            await _unpin(self.handle, pod)


class PinBeforeAllowing(ProxyReserve):
    async def reserve(self, pod: Pod, target: Target, wait: Wait) -> Status | None:
        return None if _pin(pod) else await super().reserve(pod, target, wait)

    async def allow(self, target: Target, wait: Wait, chaperon: PodChaperon | None) -> None:
        chaperon = chaperon or await self.handle.create_chaperon(target, wait)
        # The queue's copy of the pod may be old, so the pin is read afresh and written conditionally.
        fresh = await _read_again(self.handle, wait.pod)
        if fresh.node or _pin(fresh):
            raise Conflict("an earlier candidate may still bind")
        pin = Patch(annotations={keys.ALLOWED_TARGET: f"{target.virtual_node}/{chaperon.name}"})
        await self.handle.client.update(pin.apply(fresh))
        await target.patch(wait, chaperon, _ALLOW)


class WithdrawBeforeGivingUp(ProxyPreBind):
    async def pre_bind(self, pod: Pod, target: Target, wait: Wait) -> Status | None:
        status = await super().pre_bind(pod, target, wait)
        if status is NO_CANDIDATE:
            # If this fails, the next attempt comes back here and tries again.
            with suppress(ApiError):
                await _unpin(self.handle, pod)
        return status

    async def judge(self, target: Target, wait: Wait, chaperon: PodChaperon) -> bool | None:
        """It never says no, because a candidate has failed only when its chaperon is gone."""
        if chaperon.deleting:
            return None
        if is_bound(chaperon):
            return True
        # A pod that was already pinned when this attempt began has had its turn in this target.
        given_up = _pin(wait.pod) is not None or await super().judge(target, wait, chaperon) is False
        if given_up and keys.IS_WITHDRAWN not in chaperon.annotations:
            return is_bound(await target.patch(wait, chaperon, _WITHDRAW)) or None
        return None


class WithdrawingChaperonController(ChaperonController):
    """It has one worker, so no creation of the pod can be under way while it withdraws."""

    async def sync(self, chaperon: PodChaperon, pod: Pod | None) -> float | None:
        if chaperon.deleting:
            await self._release(chaperon)
        elif keys.IS_WITHDRAWN in chaperon.annotations and not is_bound(chaperon):
            pod = await self.core.get(Pod, chaperon.namespace, chaperon.name)
            if pod is not None and pod.node:
                return await super().sync(chaperon, pod)
            with suppress(NotFound):
                if pod is not None:
                    await self.core.delete(pod, if_unchanged=True)
            with suppress(NotFound):
                await self.custom.delete(chaperon)
        # A no-reservation pod would bind as soon as it exists, so it must not exist before it is allowed.
        elif chaperon.spec.scheduler_name == keys.CANDIDATE_SCHEDULER or keys.IS_ALLOWED in chaperon.annotations:
            return await super().sync(chaperon, pod)
        return None

    async def _release(self, chaperon: PodChaperon) -> None:
        if keys.DELEGATE_FINALIZER not in chaperon.finalizers:
            return
        with suppress(NotFound):
            # By name: the cache may not have seen the pod yet.
            await self.core.delete(Pod(name=chaperon.name, namespace=chaperon.namespace))
        with suppress(NotFound):
            release = Patch(drop_finalizers=(keys.DELEGATE_FINALIZER,))
            await self.custom.patch(PodChaperon, chaperon.namespace, chaperon.name, release)
