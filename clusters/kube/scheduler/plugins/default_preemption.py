"""When no node fits, deletes pods of lower priority from the node where that does least harm, and nominates it.

Trials run Filter again. Where a filter makes calls, each trial therefore takes time.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from towtank.clusters.kube import log
from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.objects import Patch, Pod, submitted_name
from towtank.clusters.kube.scheduler.failure import counted_message
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.parallelize import in_chunks
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.rejections import count_hopeful
from towtank.clusters.kube.scheduler.status import CycleState, Rejections, Status

_NO_USE = "Preemption is not helpful for scheduling"
_NO_VICTIMS = "No preemption victims found for incoming pod"
# Trials stop at this many candidates, or at this percentage of the nodes if that is more.
_ENOUGH, _ENOUGH_PERCENT = 100, 10
# Makes every priority count as positive, so that one more victim never lowers a sum.
_PRIORITY_SHIFT = 2**31


def _rank(pod: Pod) -> tuple[int, float]:
    """Sorts the more important pod first: by priority, then the one that has run longer."""
    return -pod.spec.priority, math.inf if pod.status.started is None else pod.status.started


class Candidate(NamedTuple):
    node: str
    # The most important first.
    victims: list[Pod]

    def harm(self) -> tuple[int, int, int, float]:
        foremost = self.victims[0]
        total = sum(victim.spec.priority + _PRIORITY_SHIFT for victim in self.victims)
        return foremost.spec.priority, total, len(self.victims), -_rank(foremost)[1]


@dataclass(slots=True)
class _Trials:
    # So many of the other nodes will not do for each reason.
    reasons: dict[str, int]
    candidates: list[Candidate] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def _failed(message: str) -> Status:
    return Status.error(f"preemption: {message}")


class DefaultPreemption(Plugin):
    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        # By node, the UIDs of the pods that were preempted there. It stands in for their DisruptionTarget condition.
        self._preempted: dict[str, list[str]] = {}

    async def post_filter(self, state: CycleState, pod: Pod, rejections: Rejections) -> Status | None:
        if (latest := self.handle.pods.get(pod.namespace, pod.name)) is None:
            return _failed(f'pod "{pod.name}" not found')
        if obstacle := self._obstacle(latest, rejections):
            return Status.unschedulable(f"preemption: not eligible due to {obstacle}.")
        trials = await self._try_nodes(state, pod, rejections)
        if not trials.candidates:
            if errors := list(dict.fromkeys(trials.errors)):
                return _failed(errors[0] if len(errors) == 1 else f"[{', '.join(errors)}]")
            message = counted_message(len(self.handle.nodes), trials.reasons)
            return Status("unschedulable", (f"preemption: {message}",), node="")
        least = min(candidate.harm() for candidate in trials.candidates)
        tied = sorted((each for each in trials.candidates if each.harm() == least), key=lambda each: each.node)
        return await self._preempt(pod, self.handle.process.chance.pick(tied, f"victims {pod.name}", pod.version))

    def _obstacle(self, pod: Pod, rejections: Rejections) -> str:
        if pod.spec.never_preempts:
            return "preemptionPolicy=Never"
        node = self.handle.snapshot.by_name.get(pod.status.nominated_node)
        if node is None or (node.name in rejections and rejections[node.name][1].code == "unresolvable"):
            return ""
        leaving = (node.pods[uid] for uid in self._preempted.get(node.name, ()) if uid in node.pods)
        if any(victim.deleting and victim.spec.priority < pod.spec.priority for victim in leaving):
            return "a terminating pod on the nominated node"
        return ""

    async def _try_nodes(self, state: CycleState, pod: Pod, rejections: Rejections) -> _Trials:
        handle = self.handle
        hopeful = count_hopeful(rejections)
        trials = _Trials({_NO_USE: len(handle.nodes) - hopeful})
        if not hopeful or handle.snapshot.lowest_priority >= pod.spec.priority:
            trials.reasons[_NO_VICTIMS] = hopeful
            return trials
        names = {name for name, (_, status) in rejections.items() if status.code == "unschedulable"}
        nodes = [node for node in handle.nodes if node.name in names]
        enough = max(_ENOUGH, len(nodes) * _ENOUGH_PERCENT // 100)
        start = int(handle.process.chance.draw(f"first trial {pod.name}", pod.version) * len(nodes))

        async def go_on_after(node: NodeInfo) -> bool:
            outcome = await self._choose_victims(state, pod, node)
            if isinstance(outcome, Candidate):
                trials.candidates.append(outcome)
            elif outcome.code == "error":
                trials.errors += outcome.reasons
            else:
                for reason in outcome.reasons:
                    trials.reasons[reason] = trials.reasons.get(reason, 0) + 1
            return len(trials.candidates) < enough

        await in_chunks(handle, state, nodes[start:] + nodes[:start], go_on_after)
        return trials

    async def _choose_victims(self, state: CycleState, pod: Pod, node: NodeInfo) -> Candidate | Status:
        """Take every lesser pod off the node, then put back each that still leaves room, most important first."""
        lesser = sorted((other for other in node.pods.values() if other.spec.priority < pod.spec.priority), key=_rank)
        if not lesser:
            return Status.unresolvable(_NO_VICTIMS)
        cleared, victims = node.trial(removed=lesser), []
        if (refusal := await self.handle.framework.filter(state, pod, cleared)) is not None:
            return refusal.status
        for other in lesser:
            spared = cleared.trial(added=[other])
            if await self.handle.framework.filter(state, pod, spared) is None:
                cleared = spared
            else:
                victims.append(other)
        if not victims:
            # Filter has changed its mind, or it was an extender that rejected the node.
            return Status.error(f'expected at least one victim pod on node "{node.name}"')
        return Candidate(node.name, victims)

    async def _preempt(self, pod: Pod, chosen: Candidate) -> Status:
        handle, process = self.handle, self.handle.process
        present = handle.snapshot.by_name[chosen.node].pods
        earlier = [uid for uid in self._preempted.get(chosen.node, ()) if uid in present]
        self._preempted[chosen.node] = earlier + [each.uid for each in chosen.victims if each.uid not in earlier]

        evictions = [process.spawn(self._evict(victim)) for victim in chosen.victims]
        errors = [await eviction for eviction in evictions]
        if gone := [victim for victim, error in zip(chosen.victims, errors, strict=True) if not error]:
            process.log(log.Preempted(*handle.about(pod), chosen.node, tuple(map(submitted_name, gone))))
        if any(errors):
            return _failed(next(filter(None, errors)))
        # Lesser nominees of this node may no longer fit there.
        for other in handle.framework.nominations.behind(pod, chosen.node):
            with suppress(ApiError):
                await handle.client.patch(Pod, other.namespace, other.name, Patch(nominated_node=""))
        return Status.nominate(chosen.node)

    async def _evict(self, victim: Pod) -> str:
        """Returns what went wrong, if anything did."""
        client = self.handle.client
        try:
            # Upstream first writes a condition. The model keeps none, but the call takes its time and may fail.
            unchanged = Patch(nominated_node=victim.status.nominated_node)
            await client.patch(Pod, victim.namespace, victim.name, unchanged, ordinal=victim.version)
            await client.delete(victim)
        except ApiError as error:
            return str(error)
        return ""
