"""Runs Filter on several nodes at once, as upstream's workers do."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.status import CycleState
from towtank.clusters.sim.loop import resolve


def chunk_size(total: int, workers: int) -> int:
    return max(1, min(math.isqrt(total), total // workers + 1))


class Parallelizer:
    """Worker tasks that the scheduling cycle waits for, until all are done or they are cancelled."""

    def __init__(self, handle: Handle) -> None:
        self._process = handle.process
        self._tasks: list[asyncio.Task[None]] = []
        self.working = 0
        self._done: asyncio.Future[None] = handle.process.clock.create_future()

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        self.working += 1
        self._tasks.append(self._process.spawn(work))
        self._tasks[-1].add_done_callback(self._on_done)

    def cancel(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def wait(self) -> None:
        await self._done

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self.working -= 1
        if not self.working:
            resolve(self._done)


async def in_chunks(
    handle: Handle, state: CycleState, nodes: list[NodeInfo], visit: Callable[[NodeInfo], Awaitable[bool]]
) -> None:
    """Share the nodes out to Filter's workers as upstream does, until `visit` returns False for one."""
    if handle.framework.plain_filters(state) is not None:
        # Filters that make no call take no model time, so workers would change nothing.
        for node in nodes:
            if not await visit(node):
                break
        return
    workers, parallelism = Parallelizer(handle), handle.settings.parallelism
    size = chunk_size(len(nodes), parallelism)
    chunks = iter([nodes[first : first + size] for first in range(0, len(nodes), size)])

    async def work() -> None:
        for chunk in chunks:
            for node in chunk:
                if not await visit(node):
                    workers.cancel()
                    return

    for _ in range(min(parallelism, math.ceil(len(nodes) / size))):
        workers.start(work())
    await workers.wait()
