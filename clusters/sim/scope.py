"""An owner for tasks and timers: no error is dropped, and stopping the owner stops them all."""

import asyncio
import math
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.loop import ModelLoop

T = TypeVar("T")


class ComponentError(Exception):
    """A component raised something that its real counterpart has no rule for. The run cannot go on."""


def describe_failure(error: Exception) -> str:
    return str(error) if isinstance(error, ComponentError) else f"the model failed: {error!r}"


class Scope:
    def __init__(self, name: str, clock: ModelLoop, chance: KeyedRandom) -> None:
        self.name = name
        self.clock = clock
        self.chance = chance
        self.alive = True
        self._tasks: dict[asyncio.Task[Any], None] = {}

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = self.clock.create_task(work)
        self._tasks[task] = None
        task.add_done_callback(self._reap)
        if not self.alive:
            task.cancel()
        return task

    def call_at(self, due: float, callback: Callable[[], object]) -> None:
        self.clock.post(due, self._call_if_alive, callback)

    def stop(self) -> None:
        self.alive = False
        for task in self._tasks:
            task.cancel()

    def _call_if_alive(self, callback: Callable[[], object]) -> None:
        if self.alive:
            callback()

    def _reap(self, task: asyncio.Task[Any]) -> None:
        del self._tasks[task]
        if task.cancelled() or (error := task.exception()) is None:
            return
        if not isinstance(error, ComponentError):
            cause, error = error, ComponentError(f"{self.name} failed: {error!r}")
            error.__cause__ = cause
        self.clock.fail(error)


class Ticker:
    """A periodic timer with a seeded phase, which is only set while its owner has something to do.

    Ticks fall on the same grid whether or not idle ones are skipped, so skipping changes no result.
    """

    def __init__(
        self,
        scope: Scope,
        purpose: str,
        period: float,
        tick: Callable[[], bool],
        *,
        skip_idle: bool,
        started: float | None = None,
    ) -> None:
        """`tick` returns whether the next one is needed too. Ticks count from `started`, if that is known."""
        self._scope, self._period, self._tick, self._skip_idle = scope, period, tick, skip_idle
        self._phase = scope.chance.about("phase").draw(purpose) * period if started is None else started % period
        self._index = -math.inf
        # A ticker that never ticks counts as set for good.
        self.armed = period == math.inf
        if not skip_idle:
            self.arm()

    def arm(self) -> None:
        if not self.armed:
            self.armed = True
            passed = math.floor((self._scope.clock.now - self._phase) / self._period)
            self._index = max(self._index, passed) + 1
            self._scope.call_at(self._phase + self._index * self._period, self._fire)

    def _fire(self) -> None:
        self.armed = False
        if self._tick() or not self._skip_idle:
            self.arm()
