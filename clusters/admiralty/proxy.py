"""The proxy plugin: in the source's scheduler, it asks each target for room and lets the best one bind."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from clusters.admiralty.target import Target
from clusters.admiralty.verdicts import Verdict
from clusters.admiralty.wait import Wait
from clusters.admiralty.webhook import make_chaperon
from clusters.api.errors import ApiError
from clusters.objects import Patch, Pod, PodChaperon, marks
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import CycleState, Plugin, Rejections, Status

ALLOW = Patch(annotations={marks.IS_ALLOWED: "true"})
# Upstream gives no reason for these two.
NOT_VIRTUAL = NO_ROOM = Status.unresolvable("")
NO_CANDIDATE = Status.error("candidate not found")


@dataclass(slots=True)
class Memory:
    """What the plugin keeps about a pod from one attempt to the next."""

    chaperon: PodChaperon
    unreserved: set[str] = field(default_factory=set)
    # By virtual node, how many chaperons it has tried to create there.
    created: dict[str, int] = field(default_factory=dict)


class ProxyPlugin(Plugin):
    name = "proxy"

    def __init__(self, handle: Handle, targets: Mapping[str, Target], has_room: Verdict, is_bound: Verdict) -> None:
        """`targets` are by the name of their virtual node."""
        super().__init__(handle)
        self.targets = targets
        self._has_room, self._is_bound = has_room, is_bound
        self._memories: dict[str, Memory] = {}
        handle.pods.on_change(self._forget_deleted)

    async def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        if not node.node.virtual:
            return NOT_VIRTUAL
        if node.name in self.memory(pod).unreserved:
            return Status.unresolvable("unreserved in a previous cycle")
        if node.node.labels.get(marks.TARGET_NAMESPACE, pod.namespace) != pod.namespace:
            return Status.unresolvable("target in different namespace")
        if (target := self.targets.get(node.name)) is None:
            return Status.unresolvable(f"no target for cluster name {node.name}")
        return await self.consider(pod, target)

    async def consider(self, pod: Pod, target: Target) -> Status | None:
        if marks.NO_RESERVATION in pod.annotations:
            return None
        return await self.ask(target, target.wait("Filter", pod, self.handle.settings.filter_timeout))

    async def ask(self, target: Target, wait: Wait) -> Status | None:
        """Offer the target a candidate, and wait for its answer. A chaperon with no status never gives one."""
        with wait:
            while True:
                chaperon = await wait.look()
                if chaperon is None:
                    await self.create(target, wait)
                elif (room := self._has_room(chaperon)) is not None:
                    wait.outcome = "reserved" if room else "refused"
                    return None if room else NO_ROOM
        return Status.unresolvable(wait.message)

    def post_filter(self, state: CycleState, pod: Pod, rejections: Rejections) -> Status | None:
        self.memory(pod).unreserved.clear()
        return None

    async def reserve(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        target = self.targets[node]
        with target.wait("Reserve", pod, self.reserve_timeout()) as wait:
            chaperon = await wait.look()
            if chaperon is None and marks.NO_RESERVATION not in pod.annotations:
                wait.outcome = "gone"
                return NO_CANDIDATE
            await self.allow(target, wait, chaperon)
            wait.outcome = "allowed"
            return None
        return Status.error(wait.message)

    def reserve_timeout(self) -> float:
        """There is none: a target that hangs now holds the cycle until its connection is dropped."""
        return float("inf")

    async def allow(self, target: Target, wait: Wait, chaperon: PodChaperon | None) -> None:
        await (self.create(target, wait) if chaperon is None else target.mark(wait, chaperon, ALLOW))

    def unreserve(self, state: CycleState, pod: Pod, node: str) -> None:
        # The candidate stays allowed, so it may yet bind while the pod goes elsewhere: the double bind.
        self.memory(pod).unreserved.add(node)

    async def pre_bind(self, state: CycleState, pod: Pod, node: str) -> Status | None:
        """Wait until the chosen target has bound the candidate."""
        with self.targets[node].wait("PreBind", pod, self.handle.settings.prebind_timeout) as wait:
            while True:
                with suppress(ApiError):
                    if (chaperon := await wait.look()) is None:
                        wait.outcome = "gone"
                        return NO_CANDIDATE
                    if (bound := await self.judge(self.targets[node], wait, chaperon)) is not None:
                        wait.outcome = "bound" if bound else "failed-condition"
                        return None if bound else Status.error("candidate binding failed")
        return Status.error(wait.message)

    async def judge(self, target: Target, wait: Wait, chaperon: PodChaperon) -> bool | None:
        return self._is_bound(chaperon)

    async def post_bind(self, state: CycleState, pod: Pod, node: str) -> None:
        losers = [name for name in self.contenders(pod) if name != node]
        self.forget(pod)
        for name in self.handle.process.chance.about("losers", pod.name).shuffled(losers, str):
            with suppress(ApiError):
                await self.targets[name].delete_all(pod)

    def contenders(self, pod: Pod) -> list[str]:
        """The virtual nodes whose targets may hold a chaperon for the pod."""
        return [name for name, target in self.targets.items() if target.link.serves(pod.namespace)]

    def memory(self, pod: Pod) -> Memory:
        if (memory := self._memories.get(pod.uid)) is None:
            memory = self._memories[pod.uid] = Memory(make_chaperon(pod, self.handle.process.cluster))
        return memory

    async def create(self, target: Target, wait: Wait) -> PodChaperon:
        memory, node = self.memory(wait.pod), target.link.virtual_node
        memory.created[node] = ordinal = memory.created.get(node, 0) + 1
        return await target.create(wait, memory.chaperon, ordinal)

    def forget(self, pod: Pod) -> None:
        self._memories.pop(pod.uid, None)

    def _forget_deleted(self, old: Pod | None, new: Pod | None) -> None:
        if old is not None and new is None:
            self.forget(old)
