"""The search for feasible nodes: which nodes Filter is run on, how many at once, and when it stops."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any

from clusters.objects import Pod
from clusters.runtime.loop import resolve
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import CycleState, Status

_ALWAYS_FIND = 100


def nodes_to_find(total: int, percentage: int) -> int:
    if total < _ALWAYS_FIND:
        return total
    return max(_ALWAYS_FIND, total * (percentage or max(5, 50 - total // 125)) // 100)


def chunk_size(total: int, workers: int) -> int:
    return max(1, min(math.isqrt(total), total // workers + 1))


@dataclass(slots=True)
class Found:
    feasible: list[NodeInfo] = field(default_factory=list)
    rejections: dict[str, tuple[str, Status]] = field(default_factory=dict)
    # Nodes whose Filter was begun, finished or not.
    begun: int = 0


class Crew:
    """Worker tasks that the scheduling cycle waits for, until all are done or one calls a halt."""

    def __init__(self, handle: Handle) -> None:
        self._process = handle.process
        self._tasks: list[asyncio.Task[None]] = []
        self.working = 0
        self._over: asyncio.Future[None] = handle.process.clock.create_future()

    def hire(self, work: Coroutine[Any, Any, None]) -> None:
        self.working += 1
        self._tasks.append(self._process.spawn(work))
        self._tasks[-1].add_done_callback(self._leave)

    def halt(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def finish(self) -> None:
        await self._over

    def _leave(self, task: asyncio.Task[None]) -> None:
        self.working -= 1
        if not self.working:
            resolve(self._over)


async def in_chunks(
    handle: Handle, state: CycleState, nodes: list[NodeInfo], visit: Callable[[NodeInfo], Awaitable[bool]]
) -> None:
    """Share the nodes out to Filter's workers as upstream does, until `visit` returns False for one."""
    if not any(step.waits for step in handle.framework.filters(state)):
        # Filters that make no call take no model time, so workers would change nothing.
        for node in nodes:
            if not await visit(node):
                break
        return
    crew, workers = Crew(handle), handle.settings.parallelism
    size = chunk_size(len(nodes), workers)
    chunks = iter([nodes[first : first + size] for first in range(0, len(nodes), size)])

    async def work() -> None:
        for chunk in chunks:
            for node in chunk:
                if not await visit(node):
                    crew.halt()
                    return

    for _ in range(min(workers, math.ceil(len(nodes) / size))):
        crew.hire(work())
    await crew.finish()


class NodeSearch:
    """Upstream's search. Each cycle starts at the node where the last one stopped."""

    def __init__(self, handle: Handle) -> None:
        self._handle = handle
        self._start = 0

    async def find(self, state: CycleState, pod: Pod, nodes: list[NodeInfo]) -> Found:
        start = self._start % len(nodes)
        in_turn = nodes[start:] + nodes[:start]
        wanted = nodes_to_find(len(nodes), self._handle.settings.percentage_of_nodes_to_score)
        framework = self._handle.framework
        if any(step.waits for step in framework.filters(state)):
            found = await self.in_parallel(state, pod, in_turn, wanted)
        elif framework.nominations.by_node:
            found = await self._one_by_one(state, pod, in_turn, wanted)
        else:
            found = self._at_once(state, pod, in_turn, wanted)
        self._start = (self._start + found.begun) % len(self._handle.nodes)
        return found

    def _at_once(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo], wanted: int) -> Found:
        """The usual case, made quick: no filter makes a call, and no pod is nominated."""
        found = Found()
        feasible, rejections = found.feasible, found.rejections
        filters: list[tuple[str, Callable[..., Status | None]]] = [
            (step.plugin.name, step.method) for step in self._handle.framework.filters(state)
        ]
        for node in nodes:
            for name, method in filters:
                if (status := method(state, pod, node)) is not None:
                    rejections[node.name] = (name, status)
                    break
            else:
                if len(feasible) == wanted:
                    break
                feasible.append(node)
        found.begun = len(feasible) + len(rejections)
        return found

    async def in_parallel(self, state: CycleState, pod: Pod, nodes: list[NodeInfo], wanted: int) -> Found:
        """For filters that make calls."""
        return await self._one_by_one(state, pod, nodes, wanted)

    async def _one_by_one(self, state: CycleState, pod: Pod, nodes: list[NodeInfo], wanted: int) -> Found:
        found = Found()

        async def go_on_after(node: NodeInfo) -> bool:
            found.begun += 1
            if (refusal := await self._handle.framework.filter(state, pod, node)) is not None:
                found.rejections[node.name] = refusal
            elif len(found.feasible) < wanted:
                found.feasible.append(node)
            else:
                found.begun -= 1
                return False
            return True

        await in_chunks(self._handle, state, nodes, go_on_after)
        return found
