"""Pods that must, or would rather, be near some pods and away from others.

"Near" means in the same domain: on nodes that have the same value for a term's topology key.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from towtank.clusters.kube.objects import Labels, Pod
from towtank.clusters.kube.objects.pod import PodTerm
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import MAX_SCORE, Plugin
from towtank.clusters.kube.scheduler.status import SKIP, CycleState, Event, Status

_NOT_NEAR = Status.unresolvable("node(s) didn't match pod affinity rules")
_TOO_NEAR = Status.unschedulable("node(s) didn't match pod anti-affinity rules")
_UNWELCOME = Status.unschedulable("node(s) didn't satisfy existing pods anti-affinity rules")
# What it is worth to meet a running pod's required affinity.
_REQUIRED_WEIGHT = 1
_SCORES = "InterPodAffinity/scores"

# A domain is a topology key with its value.
ByDomain = Counter[tuple[str, str]]


def _required(terms: Iterable[PodTerm]) -> list[PodTerm]:
    return [term for term in terms if not term.weight]


def _add(counts: ByDomain, term: PodTerm, labels: Labels, amount: int) -> None:
    if (value := labels.get(term.topology_key)) is not None:
        counts[term.topology_key, value] += amount


@dataclass(slots=True)
class _Neighbours:
    affinity: list[PodTerm]
    anti_affinity: list[PodTerm]
    # Pods that meet all of the pod's affinity, those that it shuns, and those that shun it.
    wanted: ByDomain = field(default_factory=Counter)
    shunned: ByDomain = field(default_factory=Counter)
    shunning: ByDomain = field(default_factory=Counter)


class InterPodAffinity(Plugin):
    events = Event.POD_ANY | Event.NODE_ADDED | Event.NODE_LABELS
    weight = 2

    async def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        placement, snapshot = pod.spec.placement, self.handle.snapshot
        if not (placement.affinity or placement.anti_affinity or snapshot.pods_with_affinity):
            return SKIP
        await self.handle.terms.prepare([pod, *snapshot.pods_with_affinity])
        near = state[self.name] = _Neighbours(_required(placement.affinity), _required(placement.anti_affinity))
        for other in snapshot.pods_with_affinity:
            self._count_shunning(near, pod, other, snapshot.by_name[other.node].node.labels, 1)
        for term in near.affinity[:1]:
            for other, labels in self._matching(term, pod):
                self._count_wanted(near, pod, other, labels, 1)
        for term in near.anti_affinity:
            for _, labels in self._matching(term, pod):
                _add(near.shunned, term, labels, 1)
        return None if near.affinity or near.anti_affinity or near.shunning else SKIP

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        near: _Neighbours = self._on_trial(state[self.name], pod, node) if node.changes else state[self.name]
        labels = node.node.labels
        if any(term.topology_key not in labels for term in near.affinity):
            return _NOT_NEAR
        if not all(near.wanted[term.topology_key, labels[term.topology_key]] for term in near.affinity):
            # The first of a group of pods that want each other has nobody to join.
            first = not any(near.wanted.values()) and self._meets_affinity(near, pod, pod)
            if not first:
                return _NOT_NEAR
        if any(near.shunned.get(domain) for domain in labels.items()):
            return _TOO_NEAR
        if any(near.shunning.get(domain) for domain in labels.items()):
            return _UNWELCOME
        return None

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        placement, snapshot = pod.spec.placement, self.handle.snapshot
        if not (placement.affinity or placement.anti_affinity or snapshot.pods_with_affinity):
            return SKIP
        scores: ByDomain = Counter()
        for sign, terms in ((1, placement.affinity), (-1, placement.anti_affinity)):
            for term in terms:
                for _, labels in self._matching(term, pod) if term.weight else ():
                    _add(scores, term, labels, sign * term.weight)
        # What the running pods wish counts as much as what this one does.
        matches = self.handle.terms.matches
        for other in snapshot.pods_with_affinity:
            labels = snapshot.by_name[other.node].node.labels
            for term in other.spec.placement.affinity:
                if matches(term, other, pod):
                    _add(scores, term, labels, term.weight or _REQUIRED_WEIGHT)
            for term in other.spec.placement.anti_affinity:
                if term.weight and matches(term, other, pod):
                    _add(scores, term, labels, -term.weight)
        state[_SCORES] = scores
        return None if scores else SKIP

    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        scores: ByDomain = state[_SCORES]
        return sum(scores.get(domain, 0) for domain in node.node.labels.items())

    def normalize_scores(self, state: CycleState, pod: Pod, scores: list[int]) -> list[int]:
        lowest = min(scores)
        span = max(scores) - lowest
        # In floating point, as upstream: 100 * (29 / 100) is 28.
        return [int(MAX_SCORE * ((score - lowest) / span)) if span else 0 for score in scores]

    def _matching(self, term: PodTerm, pod: Pod) -> Iterator[tuple[Pod, Labels]]:
        """The pods that one of the pod's terms is about, each with its node's labels."""
        if term.selector is not None:
            for node in self.handle.nodes:
                for other in node.matching(term.selector) if node.pods else ():
                    if self.handle.terms.covers(term, pod, other):
                        yield other, node.node.labels

    def _on_trial(self, before: _Neighbours, pod: Pod, node: NodeInfo) -> _Neighbours:
        counts = before.wanted.copy(), before.shunned.copy(), before.shunning.copy()
        near, labels = _Neighbours(before.affinity, before.anti_affinity, *counts), node.node.labels
        for other, sign in node.changes:
            self._count_wanted(near, pod, other, labels, sign)
            self._count_shunning(near, pod, other, labels, sign)
            for term in near.anti_affinity:
                if self.handle.terms.matches(term, pod, other):
                    _add(near.shunned, term, labels, sign)
        return near

    def _meets_affinity(self, near: _Neighbours, pod: Pod, other: Pod) -> bool:
        return all(self.handle.terms.matches(term, pod, other) for term in near.affinity)

    def _count_wanted(self, near: _Neighbours, pod: Pod, other: Pod, labels: Labels, sign: int) -> None:
        if self._meets_affinity(near, pod, other):
            for term in near.affinity:
                _add(near.wanted, term, labels, sign)

    def _count_shunning(self, near: _Neighbours, pod: Pod, other: Pod, labels: Labels, sign: int) -> None:
        for term in other.spec.placement.anti_affinity:
            if not term.weight and self.handle.terms.matches(term, other, pod):
                _add(near.shunning, term, labels, sign)
