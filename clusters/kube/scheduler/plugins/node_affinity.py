"""Node selectors, and required and preferred node affinity."""

from collections.abc import Hashable, Sequence

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.selectors import NodeTerm
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import Plugin, scale_to_highest
from towtank.clusters.kube.scheduler.status import ONLY_NODES, SKIP, CycleState, Event, Status

_REJECTION = Status.unresolvable("node(s) didn't match Pod's node affinity/selector")
_CONFLICT = Status.unresolvable("pod affinity terms conflict")


def _named_nodes(terms: Sequence[NodeTerm]) -> set[str] | None:
    """The only nodes that can match, if every term names its own, as a DaemonSet's does."""
    names: set[str] = set()
    for term in terms:
        lists = [set(each.values) for each in term.fields if (each.key, each.operator) == ("metadata.name", "In")]
        if not lists:
            return None
        names |= set.intersection(*lists)
    return names


class NodeAffinity(Plugin):
    events = Event.NODE_ADDED | Event.NODE_UPDATED
    weight = 2

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        placement = pod.spec.placement
        if placement.required_nodes and (names := _named_nodes(placement.required_nodes)) is not None:
            if not names:
                return _CONFLICT
            state[ONLY_NODES] = names
        return None if placement.node_selector or placement.required_nodes else SKIP

    def filter_key(self, pod: Pod) -> Hashable:
        """Which host a pod is pinned to makes no difference to the other nodes, and that one is always asked."""
        placement = pod.spec.placement
        selector = [(key, None if key == HOSTNAME else value) for key, value in placement.node_selector.items()]
        return tuple(selector), placement.required_nodes

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        return None if pod.spec.placement.selects(node.name, node.node.labels) else _REJECTION

    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        return None if pod.spec.placement.preferred_nodes else SKIP

    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        terms = pod.spec.placement.preferred_nodes
        return sum(term.weight for term in terms if term.matches(node.name, node.node.labels))

    def normalize_scores(self, state: CycleState, pod: Pod, scores: list[int]) -> list[int]:
        return scale_to_highest(scores)
