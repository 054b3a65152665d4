"""The search for feasible nodes: which nodes Filter is run on, how many at once, and when it stops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.parallelize import in_chunks
from towtank.clusters.kube.scheduler.rejections import Tally, Why
from towtank.clusters.kube.scheduler.status import CycleState, Rejections, Status

_ALWAYS_FIND = 100
# With fewer nodes, it is quicker to ask each again than to remember its answer.
_WORTH_REMEMBERING = 24
EXTENDER = "extender"
VETO = (EXTENDER, Status.unschedulable("rejected by the extender"))

_Filter = Callable[..., Status | None]
_Filters = Sequence[tuple[str, _Filter]]


def nodes_to_find(total: int, percentage: int) -> int:
    if total < _ALWAYS_FIND:
        return total
    return max(_ALWAYS_FIND, total * (percentage or max(5, 50 - total // 125)) // 100)


@dataclass(slots=True)
class Found:
    feasible: list[NodeInfo] = field(default_factory=list)
    rejections: Rejections = field(default_factory=dict)
    # Nodes whose Filter was begun, finished or not.
    begun: int = 0
    # The scheduler counts the rejections once the search is over.
    tallies: Sequence[Tally] = ()


class Extender:
    """A service outside the scheduler that may veto nodes which Filter has passed.

    A scenario sets the nodes that it rejects. The scheduler is not told of a change, so no pod is woken.
    """

    def __init__(self) -> None:
        self.rejects: tuple[str, ...] = ()


class NodeSearch:
    """Upstream's search. Each cycle starts at the node where the last one stopped."""

    def __init__(self, handle: Handle) -> None:
        self.handle = handle
        self._start = 0

    async def find(self, state: CycleState, pod: Pod, nodes: list[NodeInfo]) -> Found:
        start = self._start % len(nodes)
        wanted = nodes_to_find(len(nodes), self.handle.settings.percentage_of_nodes_to_score)
        framework = self.handle.framework
        if (filters := framework.plain_filters(state)) is None:
            found = await self.in_parallel(state, pod, nodes[start:] + nodes[:start], wanted)
        else:
            if framework.nominations.by_node:
                filters = [*self._beside_nominees(filters), *filters]
            found = self._from_memory(filters, state, pod, nodes, start, wanted) or self._at_once(
                filters, state, pod, nodes[start:] + nodes[:start], wanted
            )
        self._start = (self._start + found.begun) % len(self.handle.nodes)
        return found

    def _beside_nominees(self, filters: _Filters) -> _Filters:
        """The same filters, for a node as it would be with the pods that are nominated for it. Others pass."""
        nominations = self.handle.framework.nominations
        trials: dict[str, NodeInfo | None] = {}

        def run(method: _Filter, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
            if node.name not in nominations.by_node:
                return None
            if node.name not in trials:
                nominees = nominations.ahead_of(pod, node.name)
                trials[node.name] = node.trial(added=nominees) if nominees else None
            return None if (trial := trials[node.name]) is None else method(state, pod, trial)

        return [(name, partial(run, method)) for name, method in filters]

    def _at_once(self, filters: _Filters, state: CycleState, pod: Pod, nodes: list[NodeInfo], wanted: int) -> Found:
        """The usual case, made quick: no filter makes a call."""
        feasible: list[NodeInfo] = []
        rejections = {}
        for node in nodes:
            for name, method in filters:
                if (status := method(state, pod, node)) is not None:
                    rejections[node.name] = (name, status)
                    break
            else:
                if len(feasible) == wanted:
                    break
                feasible.append(node)
        return Found(feasible, rejections, len(feasible) + len(rejections))

    def _from_memory(
        self, filters: _Filters, state: CycleState, pod: Pod, nodes: list[NodeInfo], start: int, wanted: int
    ) -> Found | None:
        """The same, without asking the nodes that have rejected a like pod since they last changed.

        It gives None if their answers cannot be remembered, or are not worth it.
        """
        handle = self.handle
        if len(nodes) < _WORTH_REMEMBERING or nodes is not handle.nodes or not handle.settings.skip_idle:
            return None
        if (shape := handle.framework.shape(state, pod)) is None:
            return None
        feasible: list[NodeInfo] = []
        visited = len(nodes)
        with handle.snapshot.rejections.marks_for(pod, shape, handle.framework.nominations.by_node) as marks:
            for position in marks.unmarked(start):
                node = nodes[position]
                for name, method in filters:
                    if (status := method(state, pod, node)) is not None:
                        if marks.is_full:
                            return None
                        marks.set(position, (name, status))
                        break
                else:
                    if len(feasible) == wanted:
                        visited = (position - start) % len(nodes)
                        break
                    feasible.append(node)
            return Found(feasible, marks.met(nodes, start, visited), visited)

    async def in_parallel(self, state: CycleState, pod: Pod, nodes: list[NodeInfo], wanted: int) -> Found:
        """This search is for filters that make calls."""
        rejections: dict[str, Why] = {}
        found = Found(rejections=rejections)

        async def go_on_after(node: NodeInfo) -> bool:
            found.begun += 1
            if (refusal := await self.handle.framework.filter(state, pod, node)) is not None:
                rejections[node.name] = refusal
            elif len(found.feasible) < wanted:
                found.feasible.append(node)
            else:
                found.begun -= 1
                return False
            return True

        await in_chunks(self.handle, state, nodes, go_on_after)
        return found
