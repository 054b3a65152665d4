"""The targets as the central scheduler sees them: where pods would go in each, and which one is to add nodes."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import groupby

from towtank.clusters.kube.controllers.autoscaler import GROUP_LABEL, NodeGroup
from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.cache import Cache
from towtank.clusters.kube.scheduler.framework import Framework
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugins.default_preemption import Candidate, DefaultPreemption
from towtank.clusters.kube.scheduler.plugins.defaults import with_defaults
from towtank.clusters.kube.scheduler.status import CycleState, Event
from towtank.clusters.systems.central.keys import PARENT_UID, SCHEDULER


@dataclass(slots=True)
class TrialPlacement:
    # For each pod in turn, as far as they fit.
    nodes: list[str] = field(default_factory=list)
    victims: list[Pod] = field(default_factory=list)
    score: int = 0
    # If a pod did not fit, each node's reasons.
    reasons: list[str] | None = None

    def rank(self) -> tuple[float, int, int]:
        """Lower is better."""
        return max((each.spec.priority for each in self.victims), default=-math.inf), len(self.victims), -self.score


class _VictimSearch(DefaultPreemption):
    async def best(self, state: CycleState, pod: Pod, cache: Cache) -> Candidate | None:
        if pod.spec.never_preempts or self.handle.snapshot.lowest_priority >= pod.spec.priority:
            return None
        found = [await self._choose_victims(state, pod, node) for node in self.handle.nodes]
        usable = [
            each for each in found if isinstance(each, Candidate) and not any(map(cache.is_assumed, each.victims))
        ]
        return min(usable, key=Candidate.harm, default=None)


class _HandleWithoutQueue(Handle):
    """The central scheduler has one queue for all targets, and tries its pods again whenever one has more room."""

    def __init__(self, process: Process, on_room: Callable[[], None]) -> None:
        super().__init__(process, "central", SCHEDULER)
        self._on_room = on_room

    def notify(self, event: Event, why: str) -> None:
        self._on_room()


class TargetView:
    def __init__(self, process: Process, groups: Sequence[NodeGroup], on_room: Callable[[], object]) -> None:
        """`process` is a view of the target. `on_room` is called when a pod that did not fit may do so now."""
        self.name, self.groups, self._on_room = process.cluster, groups, on_room
        self._handle = handle = _HandleWithoutQueue(process, self._more_room)
        self.client, self.nodes, self.pods = handle.client, process.informer(Node), handle.pods
        handle.framework = self._framework = Framework(with_defaults(handle, ()))
        self._cache, self._victims = Cache(), _VictimSearch(handle)
        # By the UID of the submitted pod, what holds room until its copy is seen to be bound.
        self._assumed: dict[str, Pod] = {}
        # By shape, the trials that have failed since there was last more room.
        self._failed: dict[Hashable, TrialPlacement] = {}
        # After it has not answered, it is left alone until then.
        self.avoided_until = -math.inf
        self.nodes.on_change(self._on_node)
        self.pods.on_change(self._on_pod)

    async def try_out(self, pods: Sequence[Pod], shape: Hashable) -> TrialPlacement:
        """Pods of one `shape` fare the same. The cache is left as it was."""
        if (trial := self._failed.get(shape)) is not None:
            return trial
        await self._handle.terms.prepare(pods)
        trial, placed = TrialPlacement(), []
        for pod in pods:
            if (node := await self._place(pod, trial)) is None:
                self._failed[shape] = trial
                break
            trial.nodes.append(node)
            placed.append(self._cache.assume(pod, node))
        for pod in placed:
            self._cache.remove_pod(pod)
        for victim in trial.victims:
            self._cache.add_pod(victim)
        return trial

    def assume(self, pods: Sequence[Pod], trial: TrialPlacement) -> None:
        for victim in trial.victims:
            self._cache.remove_pod(victim)
        for pod, node in zip(pods, trial.nodes, strict=True):
            self._assumed[pod.uid] = self._cache.assume(pod, node)

    def forget(self, pods: Sequence[Pod], victims: Sequence[Pod] = ()) -> None:
        for pod in pods:
            if (assumed := self._assumed.pop(pod.uid, None)) is not None:
                self._cache.remove_pod(assumed)
        for victim in victims:
            if (spared := self.pods.objects.get(victim.key)) is not None and spared.node:
                self._cache.add_pod(spared)
        self._more_room()

    async def _place(self, pod: Pod, trial: TrialPlacement) -> str | None:
        framework, state = self._framework, CycleState()
        self._handle.snapshot = self._cache.snapshot()
        nodes = self._handle.nodes
        if (refusal := await framework.pre_filter(state, pod)) is not None:
            trial.reasons = [refusal.status.message] * len(nodes)
            return None
        feasible: list[NodeInfo] = []
        reasons: list[str] = []
        for node in nodes:
            if (refusal := await framework.filter(state, pod, node)) is None:
                feasible.append(node)
            else:
                reasons += refusal.status.reasons
        if feasible:
            totals = list(map(sum, zip(*framework.score(state, pod, feasible).values(), strict=True)))
            trial.score += max(totals)
            return feasible[totals.index(max(totals))].name
        if (candidate := await self._victims.best(state, pod, self._cache)) is None:
            trial.reasons = reasons
            return None
        for victim in candidate.victims:
            self._cache.remove_pod(victim)
        trial.victims += candidate.victims
        return candidate.node

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if new is not None:
            self._cache.set_node(new)
        elif old is not None:
            self._cache.remove_node(old.name)
        self._more_room()

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if new is not None and new.node:
            if (assumed := self._assumed.pop(new.labels.get(PARENT_UID, ""), None)) is not None:
                self._cache.remove_pod(assumed)
            self._cache.add_pod(new)
            if self._failed and not (old and old.node):
                # It may be company for a pod that waits, or a victim for one.
                self._more_room()
        elif new is None and old is not None and old.node:
            self._cache.remove_pod(old)
            self._more_room()

    def _more_room(self) -> None:
        self._failed.clear()
        self._on_room()


class Growth:
    """The nodes that are left to order, as one pass over the waiting pods shares them out."""

    def __init__(self) -> None:
        # By target, then by node group.
        self._taken: dict[str, dict[str, Fraction]] = {}

    def claim(self, lacking: Iterable[tuple[TargetView, Sequence[Pod]]], asked: str) -> TargetView | None:
        """`lacking` has the pods that each target has no room for. One that was `asked` before comes first."""
        options = [(target, order) for target, pods in lacking if (order := self._order(target, pods))]
        if not options:
            return None
        target, order = min(options, key=lambda each: (each[0].name != asked, each[1][0]))
        self._taken[target.name] = order[1]
        return target

    def _order(self, target: TargetView, pods: Sequence[Pod]) -> tuple[float, dict[str, Fraction]] | None:
        """How long nodes for these pods would take, and how many of each group would be taken then."""
        if not target.groups:
            return None
        taken, longest = dict(self._taken_in(target)), 0.0
        for _, alike in groupby(pods, lambda pod: pod.spec):
            pod, *others = alike
            options = [
                (group.provisioning_time, group.template.name, nodes)
                for group in target.groups
                if (per_node := _pods_per_node(pod, group))
                and (nodes := taken.get(group.template.name, 0) + Fraction(1 + len(others), per_node)) <= group.maximum
            ]
            if not options:
                return None
            time, name, nodes = min(options, key=lambda option: option[0])
            taken[name], longest = nodes, max(longest, time)
        return longest, taken

    def _taken_in(self, target: TargetView) -> dict[str, Fraction]:
        if target.name not in self._taken:
            sizes = Counter(node.labels.get(GROUP_LABEL, "") for node in target.nodes.objects.values())
            self._taken[target.name] = {name: Fraction(size) for name, size in sizes.items()}
        return self._taken[target.name]


def _pods_per_node(pod: Pod, group: NodeGroup) -> int:
    node, placement = group.template, pod.spec.placement
    if node.unschedulable or not placement.selects(node.name, node.labels) or placement.untolerated(node.taints):
        return 0
    needs = {**pod.spec.requests, "pods": 1}
    return min(node.allocatable.get(name, 0) // amount for name, amount in needs.items() if amount)
