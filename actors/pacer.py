"""Drives the model's loop from an actor's real one, so that each timer fires when the wall clock reaches it.

The model sees the time at which a timer was due, not the time at which it ran. So the emulator's own
slowness is not added to the fleet's latencies: it shows as lag, which is counted here in a histogram,
so that memory stays flat.
"""

import asyncio
import math
import time
from collections import Counter
from collections.abc import Callable

from towtank.clusters.sim.loop import ModelLoop

# Wall seconds. A step yields to gRPC after the first, and timers closer together than the second share a step.
_LONGEST_STEP, _SHORTEST_SLEEP = 0.01, 0.002
# A run is trusted if the 99th percentile of its lag is no more than this many model seconds.
TRUSTED_LAG = 0.1
# The histogram's buckets are a millisecond wide up to one second, and a second wide from there.
_FINE = 1000


class Pacer:
    def __init__(self, clock: ModelLoop, after_step: Callable[[], None], on_error: Callable[[Exception], None]) -> None:
        self.lag: Counter[int] = Counter()
        self._clock, self._after_step, self._on_error = clock, after_step, on_error
        self._real = asyncio.get_running_loop()
        self._epoch, self._speed = math.inf, 1.0
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at = math.inf
        self._last_step = 0.0

    def start(self, epoch: float, speed: float) -> None:
        """`epoch` is when model time is zero, on this machine's monotonic clock."""
        self._epoch, self._speed = epoch, speed
        self.nudge()

    def stop(self) -> None:
        self._epoch = math.inf
        if self._alarm is not None:
            self._alarm.cancel()

    @property
    def started(self) -> bool:
        return self._epoch != math.inf

    @property
    def now(self) -> float:
        """The model time that the wall clock shows."""
        return (time.monotonic() - self._epoch) * self._speed

    def seal(self) -> float:
        """Returns a model time before which nothing more will happen here."""
        clock = self._clock
        # It trails the wall clock, so that a message which is only a little late is still taken in on time.
        clock.now = max(clock.now, min(clock.next_due, self.now - TRUSTED_LAG))
        return clock.now

    def nudge(self) -> None:
        """Call it whenever a timer has been set from outside the model."""
        wake_at = max(self._epoch + self._clock.next_due / self._speed, self._last_step + _SHORTEST_SLEEP)
        if wake_at < self._alarm_at:
            if self._alarm is not None:
                self._alarm.cancel()
            self._alarm_at = wake_at
            self._alarm = self._real.call_later(wake_at - time.monotonic(), self._step)

    def _step(self) -> None:
        self._alarm, self._alarm_at, self._last_step = None, math.inf, time.monotonic()
        clock, lag = self._clock, self.lag
        yield_at = self.now + _LONGEST_STEP * self._speed
        try:
            with clock.running():
                while (due := clock.next_due) <= (now := self.now) < yield_at:
                    # Before time zero the components are only filling their caches.
                    if now >= 0:
                        lag[bucket(now - due)] += 1
                    clock.run_due(due)
        except Exception as error:
            self.stop()
            self._on_error(error)
        self._after_step()
        self.nudge()


def bucket(lag: float) -> int:
    """The upper edge, in milliseconds, so that rounding never understates the lag."""
    return math.ceil(lag * _FINE) if lag < 1 else math.ceil(lag) * _FINE


def quantile(histogram: Counter[int], share: float) -> float:
    left = share * histogram.total()
    for edge in sorted(histogram):
        left -= histogram[edge]
        if left <= 0:
            return edge / _FINE
    return 0.0
