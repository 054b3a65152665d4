"""What users' code is handed: the very objects that built-in code gets, but for a guard on each callback."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from towtank.clusters.fleet.extensions.guard import Guard
from towtank.clusters.kube.api.informer import Handler, Informer
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.handle import Handle


class _StandIn:
    def __init__(self, real: Any, guard: Guard) -> None:
        self._real, self._guard = real, guard

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class GuardedInformer(_StandIn):
    _real: Informer[Any]

    def on_change(self, handler: Handler[Any]) -> None:
        self._real.on_change(partial(self._guard.call, "an informer's handler", handler))


class GuardedProcess(_StandIn):
    _real: Process

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        async def guarded() -> Any:
            return await self._guard.steps("a task", work, self._real)

        task = self._real.spawn(guarded())
        # A task that is cancelled before its first step would leave `work` unstarted, which Python warns of.
        task.add_done_callback(lambda task: work.close() if task.cancelled() else None)
        return task

    def call_at(self, due: float, callback: Callable[[], object]) -> None:
        self._real.call_at(due, partial(self._guard.call, "a timer", callback))

    def informer(self, *arguments: Any, **options: Any) -> GuardedInformer:
        return GuardedInformer(self._real.informer(*arguments, **options), self._guard)

    def child(self, name: str) -> "GuardedProcess":
        return GuardedProcess(self._real.child(name), self._guard)


class GuardedHandle(_StandIn):
    def __init__(self, real: Handle, guard: Guard) -> None:
        super().__init__(real, guard)
        self.process = GuardedProcess(real.process, guard)
        self.pods = GuardedInformer(real.pods, guard)
