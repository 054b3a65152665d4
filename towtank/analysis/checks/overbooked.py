"""A pod was put on a node that had no room for it."""

from typing import NamedTuple

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.kube.scheduler.node_info import NodeInfo


class _Excess(NamedTuple):
    placed: log.PodWritten
    resource: str
    requested: int
    allocatable: int


def _requested(node: NodeInfo, resource: str) -> int:
    return len(node.pods) if resource == "pods" else node.requested.get(resource, 0)


def _exceeds(node: NodeInfo, resource: str) -> bool:
    """A node that has left has nothing, but its pods are about to go too."""
    allocatable = node.node.allocatable
    return bool(allocatable) and _requested(node, resource) > allocatable.get(resource, 0)


class Overbooked(BuiltInCheck):
    name = "overbooked"
    meaning = "A node's pods request more than it has"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._open: dict[NodeInfo, list[_Excess]] = {}

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        if copy.role in ("proxy", "resident") or copy.template is None:
            return
        node = self.replay.nodes.node(copy.cluster, copy.node)
        for resource, amount in (*copy.template.spec.requests.items(), ("pods", 1)):
            # Leaving out the assumed pods takes time, so it is done only for a node that seems too full.
            if amount and _exceeds(node, resource):
                bound = self.replay.nodes.bound_only(copy.cluster, node)
                if _exceeds(bound, resource):
                    has = node.node.allocatable.get(resource, 0)
                    excess = _Excess(copy.written, resource, _requested(bound, resource), has)
                    self._open.setdefault(node, []).append(excess)
                    break

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        for excess in self._open.pop(node, ()):
            if _exceeds(self.replay.nodes.bound_only(cluster, node), excess.resource):
                self._open.setdefault(node, []).append(excess)
            else:
                self._close(excess, at, unfinished=False)

    def run_ended(self, end: float) -> None:
        for excesses in self._open.values():
            for excess in excesses:
                self._close(excess, end, unfinished=True)

    def _close(self, excess: _Excess, at: float, *, unfinished: bool) -> None:
        placed, resource = excess.placed, excess.resource
        cause = f"the {placed.by} bound it there" if placed.verb == "bind" else "it was created there"
        self.report(
            placed.pod,
            placed.at,
            f"{placed.pod} overbooked {placed.node} in {placed.cluster} {span(placed.at, at, unfinished=unfinished)}: "
            f"{cause}, which took the node's {resource} requests to {format_amount(resource, excess.requested)} of "
            f"{format_amount(resource, excess.allocatable)}.",
            placed.cluster,
            at - placed.at,
        )
