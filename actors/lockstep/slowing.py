"""The lockstep under a speed limit. A busy machine makes a run longer, and changes none of its results."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any

from towtank.actors.lockstep.engine import LockstepEngine
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.spec import FleetSpec

# A client's command waits for the next step. One takes this many wall seconds at the limit, or at most so many of the
# model's, because a fleet may be far slower than its limit.
_STEP_INTERVAL, _LONGEST_STEP = 0.05, 2.0


class SlowingEngine(LockstepEngine):
    def __init__(self, fleet: FleetSpec, speed: float, address: str | None = None, shards: int | None = None) -> None:
        super().__init__(fleet, address, shards)
        # Called to wait between two steps. A caller that has work to do meanwhile may replace it.
        self.pause: Callable[[float], object] = time.sleep
        self._speed, self._step = speed, min(_LONGEST_STEP, speed * _STEP_INTERVAL)
        # The model time at which the present step ends, and the wall time before which the next may not begin.
        self._step_end, self._not_before = 0.0, -math.inf
        self._commands: list[tuple[float, Action]] = []

    def advance(self, limit: float) -> list[Record]:
        if self.now >= self._step_end:
            self.pause(max(0.0, self._not_before - time.monotonic()))
            # Time that a slow step lost is not made up for.
            interval = self._step / self._speed
            self._not_before = max(self._not_before, time.monotonic() - interval) + interval
            self._step_end = self.now + self._step
            if commands := self._commands:
                self._commands = []
                self._group.call_all(lambda _, actor: actor.apply.remote(commands))
        return super().advance(min(limit, self._step_end))

    def apply(self, actions: Sequence[Action], at: float = 0.0) -> None:
        self._commands += [(self.exact_time(at), action) for action in actions]

    def exact_time(self, at: float) -> float:
        """When an action for that time happens if it is given now. A late one gets a time that a scenario can say."""
        return at if at > self._step_end else (math.floor(self._step_end * 1000) + 2) / 1000

    def live(self) -> dict[str, Any]:
        return super().live() | {"speed": self._speed}

    def _grant_next(self, *_: object) -> None:
        """The actors rest between two calls of `advance`, so that they can be given commands."""
