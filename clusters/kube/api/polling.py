"""What a caller that polls keeps track of, whether its polls are made or skipped."""

from typing import Any


class Ticks:
    """As in client-go, they count from the end of the first poll, and those during a slow call are dropped."""

    def __init__(self, interval: float) -> None:
        self._interval = interval
        self.started = False
        # Once they have started: when that was, and the number of the last tick that was handed out.
        self.origin = self.tick = 0.0

    def next_after(self, now: float) -> float:
        if not self.started:
            self.origin, self.started = now, True
        passed = (now - self.origin) // self._interval
        self.tick = (passed if passed > self.tick else self.tick) + 1
        return self.origin + self.tick * self._interval


class Tally:
    """The calls of one wait."""

    def __init__(self, deadline: float | None) -> None:
        self.deadline = deadline
        self.calls = 0
        self.throttled = 0.0
        # When the call that is now out left the client; None if there is none.
        self.asked_at: float | None = None
        # The last answer.
        self.seen: Any = None

    def asked(self, at: float, held: float) -> None:
        """Count a call, which the rate limit holds back for `held` seconds."""
        self.calls += 1
        self.throttled += held
        self.asked_at = at + held
