"""A pod was put on a node that had no room for it."""

from collections.abc import Iterable
from typing import NamedTuple

from towtank.analysis.checks.check import Check, Finding
from towtank.analysis.checks.occupancy import Occupancy, frees_its_room
from towtank.analysis.checks.wording import span
from towtank.analysis.pods import PodTable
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


class Overbooked(Check):
    name = "overbooked"
    meaning = "A node's pods request more than it has"

    def __init__(self, pods: PodTable) -> None:
        super().__init__(pods)
        self._occupancy = Occupancy()
        self._open: dict[NodeInfo, list[_Excess]] = {}

    def on_node_written(self, record: log.NodeWritten) -> None:
        self._review(self._occupancy.set_node(record), record.at)

    def on_pod_written(self, record: log.PodWritten) -> None:
        if not record.node or record.role == "proxy":
            return
        if frees_its_room(record):
            if (node := self._occupancy.remove(record.cluster, record.name)) is not None:
                self._review(node, record.at)
        elif record.template is not None:
            spec = record.template.spec
            node = self._occupancy.add(record.cluster, record.name, spec, record.node)
            for resource, amount in (*spec.requests.items(), ("pods", 1)):
                if amount and record.role != "resident" and _exceeds(node, resource):
                    has = node.node.allocatable.get(resource, 0)
                    self._open.setdefault(node, []).append(_Excess(record, resource, _requested(node, resource), has))
                    break

    def finish(self, end: float) -> Iterable[Finding]:
        for excesses in self._open.values():
            for excess in excesses:
                self._close(excess, end, unfinished=True)
        return self.findings

    def _review(self, node: NodeInfo, at: float) -> None:
        for excess in self._open.pop(node, ()):
            if _exceeds(node, excess.resource):
                self._open.setdefault(node, []).append(excess)
            else:
                self._close(excess, at, unfinished=False)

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
