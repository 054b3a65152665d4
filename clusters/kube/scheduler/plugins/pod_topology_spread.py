"""Keeps pods of one sort even across domains, such as zones: by rule in Filter, or by preference in Score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.pod import SpreadConstraint
from towtank.clusters.kube.objects.selectors import LabelSelector, Requirement
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import MAX_SCORE, Plugin
from towtank.clusters.kube.scheduler.status import SKIP, CycleState, Event, Status

_SKEWED = Status.unschedulable("node(s) didn't match pod topology spread constraints")
_UNLABELLED = Status.unresolvable(f"{_SKEWED.message} (missing required label)")
_PREFERENCES = "PodTopologySpread/preferences"
# The raw score of a node that lacks one of the topology keys.
_IGNORED = -1


@dataclass(slots=True)
class _Spread:
    """One constraint of a pod, with the number of its peers in each domain."""

    pod: Pod
    constraint: SpreadConstraint
    selector: LabelSelector | None
    counts: dict[str, int]
    fewest: int = 0
    # For Score: what one more peer costs.
    cost: float = 0.0

    def includes(self, node: Node) -> bool:
        """Whether the node's pods count."""
        placement, constraint = self.pod.spec.placement, self.constraint
        return (constraint.ignore_node_affinity or placement.selects(node.name, node.labels)) and not (
            constraint.honor_taints and placement.untolerated(node.taints)
        )

    def selects(self, other: Pod) -> bool:
        selector = self.selector
        return selector is not None and other.namespace == self.pod.namespace and selector.matches(other.labels)

    def peers(self, node: NodeInfo) -> int:
        # Upstream counts no pod for an empty selector, although that selects every pod.
        if not node.pods or self.selector is None or not self.selector.requirements:
            return 0
        return sum(each.namespace == self.pod.namespace and not each.deleting for each in node.matching(self.selector))

    def floor(self, counts: dict[str, int]) -> int:
        """What skew is measured from."""
        return min(counts.values()) if len(counts) >= max(1, self.constraint.min_domains) else 0


def _selector(constraint: SpreadConstraint, pod: Pod) -> LabelSelector | None:
    if constraint.selector is None:
        return None
    own = (Requirement(key, "In", (pod.labels[key],)) for key in constraint.match_label_keys if key in pod.labels)
    return LabelSelector((*constraint.selector.requirements, *own))


def _has_keys(node: NodeInfo, spreads: list[_Spread]) -> bool:
    return all(spread.constraint.topology_key in node.node.labels for spread in spreads)


class PodTopologySpread(Plugin):
    events = Event.POD_ANY | Event.NODE_ADDED | Event.NODE_LABELS
    weight = 2

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        if not pod.spec.placement.spread:
            return SKIP
        spreads = state[self.name] = self._count(pod, required=True)
        for spread in spreads:
            spread.fewest = spread.floor(spread.counts)
        return None if spreads else SKIP

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        spreads: list[_Spread] = state[self.name]
        for spread in spreads:
            if (domain := node.node.labels.get(spread.constraint.topology_key)) is None:
                return _UNLABELLED
            here, fewest = spread.counts.get(domain, 0), spread.fewest
            if node.changes and _has_keys(node, spreads) and spread.includes(node.node):
                here += sum(sign for other, sign in node.changes if spread.selects(other))
                fewest = spread.floor(spread.counts | {domain: here})
            if here + spread.selects(pod) - fewest > spread.constraint.max_skew:
                return _SKEWED
        return None

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        if not pod.spec.placement.spread:
            return SKIP
        spreads = state[_PREFERENCES] = self._count(pod, required=False)
        labelled = [node.node.labels for node in nodes if _has_keys(node, spreads)]
        for spread in spreads:
            key = spread.constraint.topology_key
            domains = len(labelled) if key == HOSTNAME else len({labels[key] for labels in labelled})
            # With many domains there are few peers in each, so each weighs more.
            spread.cost = math.log(domains + 2)
        return None if spreads else SKIP

    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        spreads: list[_Spread] = state[_PREFERENCES]
        if not _has_keys(node, spreads):
            return _IGNORED
        crowding = 0.0
        for spread in spreads:
            key = spread.constraint.topology_key
            peers = spread.peers(node) if key == HOSTNAME else spread.counts.get(node.node.labels[key], 0)
            crowding += peers * spread.cost + (spread.constraint.max_skew - 1)
        return math.floor(crowding + 0.5)

    def normalize_scores(self, state: CycleState, pod: Pod, scores: list[int]) -> list[int]:
        """The least crowded node gets 100."""
        counted = [score for score in scores if score != _IGNORED] or [0]
        least, most = min(counted), max(counted)
        return [
            0 if score == _IGNORED else MAX_SCORE * (most + least - score) // most if most else MAX_SCORE
            for score in scores
        ]

    def _count(self, pod: Pod, *, required: bool) -> list[_Spread]:
        constraints = [each for each in pod.spec.placement.spread if each.required == required]
        spreads = [_Spread(pod, each, _selector(each, pod), {}) for each in constraints]
        for node in self.handle.nodes if spreads else ():
            if _has_keys(node, spreads):
                for spread in spreads:
                    if spread.includes(node.node):
                        domain = node.node.labels[spread.constraint.topology_key]
                        spread.counts[domain] = spread.counts.get(domain, 0) + spread.peers(node)
        return spreads
