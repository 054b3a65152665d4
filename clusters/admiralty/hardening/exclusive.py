"""`one-allowed-candidate`: at any time at most one of a pod's candidates can bind.

Before it allows a candidate, the proxy pins the pod to its chaperon, in an annotation that survives restarts.
The pin comes off only once that chaperon is gone, and a finalizer keeps the chaperon until its pod is gone.
To give up on a target the proxy asks it to withdraw the candidate. The target decides, with a conditional
delete: either the pod was bound first and the proxy follows it, or it is gone and can never bind.
"""

from contextlib import suppress
from typing import NamedTuple

from clusters.admiralty import verdicts
from clusters.admiralty.chaperon import ChaperonController
from clusters.admiralty.proxy import NO_CANDIDATE, ProxyPlugin
from clusters.admiralty.target import Target
from clusters.admiralty.wait import Wait
from clusters.api.errors import ApiError, Conflict, NotFound
from clusters.objects import Patch, Pod, PodChaperon, marks
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.plugin import CycleState, Rejections, Status

_ALLOW = Patch(annotations={marks.IS_ALLOWED: "true"}, finalizers=(marks.DELEGATE_FINALIZER,))
_WITHDRAW = Patch(annotations={marks.IS_WITHDRAWN: "true"})


class Pin(NamedTuple):
    node: str
    chaperon: str


def _pin(pod: Pod) -> Pin | None:
    node, _, chaperon = pod.annotations.get(marks.ALLOWED_TARGET, "").partition("/")
    return Pin(node, chaperon) if node else None


class ExclusiveProxy(ProxyPlugin):
    async def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        """A pinned pod goes straight back to PreBind, where waiting holds up no other pod."""
        if (pin := _pin(pod)) is None:
            return await super().filter(state, pod, node)
        if pin.node not in self.targets:
            # Nobody can ask that target any more, and only an operator knows whether it is dead.
            return Status.unresolvable(
                f"a candidate may be running behind {pin.node}, which is no longer a target: "
                f"add it again, or remove the annotation {marks.ALLOWED_TARGET}"
            )
        return None if node.name == pin.node else Status.unresolvable("another target's candidate may still bind")

    def post_filter(self, state: CycleState, pod: Pod, rejections: Rejections) -> Status | None:
        pin = _pin(pod)
        # A virtual node that has yet to appear has ruled nothing out.
        if pin is not None and pin.node in self.targets and pin.node in rejections:
            self.handle.process.spawn(self._abandon(pod, pin))
        return super().post_filter(state, pod, rejections)

    async def _abandon(self, pod: Pod, pin: Pin) -> None:
        """The virtual node itself rules the pinned target out (a cordon, say), so even a delegate must go."""
        target = self.targets[pin.node]
        with target.wait("PreBind", pod, self.handle.settings.prebind_timeout) as wait:
            wait.background = True
            chaperon = await wait.look()
            if chaperon is not None and chaperon.name == pin.chaperon:
                # The queue's copy may be old, and the pod bound there by now.
                if (await self._fresh(pod)).node:
                    wait.outcome = "bound"
                    return
                await wait.call(lambda _: target.client.delete(chaperon))
                while await wait.look() is not None:
                    pass
            wait.outcome = "gone"
            await self._unpin(pod)

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        return None if _pin(pod) else await super().reserve(state, pod, node)

    async def allow(self, target: Target, wait: Wait, chaperon: PodChaperon | None) -> None:
        chaperon = chaperon or await self.create(target, wait)
        # The queue's copy of the pod may be old, so the pin is read afresh and written conditionally.
        fresh = await self._fresh(wait.pod)
        if fresh.node or _pin(fresh):
            raise Conflict("an earlier candidate may still bind")
        pin = Patch(annotations={marks.ALLOWED_TARGET: f"{target.link.virtual_node}/{chaperon.name}"})
        await self.handle.client.update(pin.apply(fresh))
        await target.mark(wait, chaperon, _ALLOW)

    async def judge(self, target: Target, wait: Wait, chaperon: PodChaperon) -> bool | None:
        """Never says no: a candidate has failed only when its chaperon is gone."""
        if chaperon.deleting:
            return None
        if verdicts.is_bound(chaperon):
            return True
        # A pod that was pinned when this attempt began has had its turn in this target.
        given_up = _pin(wait.pod) is not None or await super().judge(target, wait, chaperon) is False
        if given_up and marks.IS_WITHDRAWN not in chaperon.annotations:
            return verdicts.is_bound_or_may_be(await target.mark(wait, chaperon, _WITHDRAW))
        return None

    async def pre_bind(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        status = await super().pre_bind(state, pod, node)
        if status is NO_CANDIDATE:
            # If this fails, the next attempt comes back here and tries again.
            with suppress(ApiError):
                await self._unpin(pod)
        return status

    async def _unpin(self, pod: Pod) -> None:
        """It trusts nothing read before: another attempt may have pinned another chaperon since."""
        fresh = await self._fresh(pod)
        if (pin := _pin(fresh)) is None or fresh.node or (target := self.targets.get(pin.node)) is None:
            return
        if await target.client.get(PodChaperon, pod.namespace, pin.chaperon) is None:
            await self.handle.client.update(Patch(drop_annotations=(marks.ALLOWED_TARGET,)).apply(fresh))

    async def _fresh(self, pod: Pod) -> Pod:
        fresh = await self.handle.client.get(Pod, pod.namespace, pod.name)
        if fresh is None or fresh.uid != pod.uid:
            raise NotFound(f'pods "{pod.name}" not found')
        return fresh


class WithdrawingChaperonController(ChaperonController):
    """The target's half. It has one worker, so no creation of the pod can be under way while it withdraws."""

    async def look_after(self, chaperon: PodChaperon, pod: Pod | None) -> float | None:
        if chaperon.deleting:
            await self._release(chaperon)
        elif marks.IS_WITHDRAWN in chaperon.annotations and not verdicts.is_bound(chaperon):
            pod = await self.core.get(Pod, chaperon.namespace, chaperon.name)
            if pod is not None and pod.node:
                return await super().look_after(chaperon, pod)
            with suppress(NotFound):
                if pod is not None:
                    await self.core.delete(pod, if_unchanged=True)
            with suppress(NotFound):
                await self.custom.delete(chaperon)
        # A no-reservation pod would bind as soon as it exists, so it must not exist before it is allowed.
        elif chaperon.spec.scheduler_name == marks.CANDIDATE_SCHEDULER or marks.IS_ALLOWED in chaperon.annotations:
            return await super().look_after(chaperon, pod)
        return None

    async def _release(self, chaperon: PodChaperon) -> None:
        if marks.DELEGATE_FINALIZER not in chaperon.finalizers:
            return
        with suppress(NotFound):
            # By name: the cache may not have seen the pod yet.
            await self.core.delete(Pod(name=chaperon.name, namespace=chaperon.namespace))
        with suppress(NotFound):
            release = Patch(drop_finalizers=(marks.DELEGATE_FINALIZER,))
            await self.custom.patch(PodChaperon, chaperon.namespace, chaperon.name, release)
