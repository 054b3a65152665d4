"""Skips the polls of one client that can learn nothing, and leaves everything as if they had been made.

A poll is idle while its answer would decide nothing and the server has no trouble. Such a poll only takes a token,
counts as a call, and shows that the connection is alive. The tokens are taken just before the client's next real call.
The rest is made up when the polling is handed back, and a poll that would then be on its way becomes a real message.
"""

import math
from operator import attrgetter
from typing import Any, Protocol

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.connection import Connection
from towtank.clusters.kube.api.endpoint import Endpoint
from towtank.clusters.kube.api.errors import Throttled
from towtank.clusters.kube.api.network import Receiver
from towtank.clusters.kube.objects import Object
from towtank.clusters.sim.loop import ModelLoop

# Besides a token for each poller, the bucket must hold one more against rounding.
_SPARE_TOKENS = 1
_DUE = attrgetter("due")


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
    """The calls of one wait, whether they are made or skipped."""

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


class Poller(Receiver, Protocol):
    """It gets one object at each of its `ticks`, and keeps count in `tally`."""

    kind: str
    namespace: str
    name: str

    @property
    def ticks(self) -> Ticks: ...

    @property
    def tally(self) -> Tally: ...

    def is_decisive(self, answer: Any, /) -> bool: ...

    def resume(self) -> None:
        """Go on with real polls. If `tally.asked_at` is set, the reply to that one is still to come."""


class _Skipped:
    """The polls of one poller, from when they are first skipped until they are handed back."""

    def __init__(self, owner: "IdlePolls", poller: Poller, connection: Connection, answer: Object | None) -> None:
        self.owner, self.poller, self.connection = owner, poller, connection
        # What the server would have said, and from when on.
        self.answers = [(-math.inf, answer)]
        self.first_ordinal, deadline = poller.tally.calls, poller.tally.deadline
        self.last_moment = math.inf if deadline is None else math.nextafter(deadline, -math.inf)
        self.had_started = poller.ticks.started
        # When the next poll is due, and when the rate limit let the last two go.
        self.due = self.sent = self.sent_before = owner.clock.now

    def on_write(self, answer: Object | None) -> None:
        if self.poller.is_decisive(answer):
            self.owner.hand_back(self.poller)
        else:
            self.answers.append((self.owner.clock.now, answer))

    def on_trouble(self) -> None:
        self.owner.hand_back(self.poller)

    def answer_at(self, time: float) -> Object | None:
        return next(answer for since, answer in reversed(self.answers) if since <= time)


class IdlePolls:
    def __init__(self, client: Client, endpoint: Endpoint, clock: ModelLoop, interval: float) -> None:
        self._client, self._endpoint, self.clock, self._interval = client, endpoint, clock, interval
        self._skipped: dict[Poller, _Skipped] = {}
        # No poll is due before this.
        self._next_due = math.inf
        # A poll that is held back for no longer than this is answered well before the next tick.
        self._slack = 0.9 * interval - client.longest_read
        # The bucket refills as fast as this many pollers drain it.
        self._most_without_waiting = client.bucket.refill(interval) if self._slack > 0 else 0.0
        client.before_call = self.catch_up

    def skip(self, poller: Poller) -> bool:
        """Skip the poll that is due now, and the next ones until further notice, if that is exact."""
        self.catch_up()
        key = f"{poller.namespace}/{poller.name}"
        if (found := self._endpoint.peek(self._client.address, poller.kind, key)) is None:
            return False
        connection, answer = found
        if poller.is_decisive(answer):
            return False
        skipped = self._skipped[poller] = _Skipped(self, poller, connection, answer)
        self._endpoint.subscribe(poller.kind, key, skipped)
        self._make_one(skipped)
        self._next_due = min(self._next_due, skipped.due)
        return True

    def catch_up(self) -> None:
        """Take the tokens of the polls that have fallen due."""
        now = self.clock.now
        if now < self._next_due:
            return
        every = self._skipped.values()
        many = len(every)
        if many <= self._most_without_waiting and self._client.bucket.holds(many + _SPARE_TOKENS, self._next_due):
            self._make_all_without_waiting(now)
        else:
            while (first := min(every, key=_DUE)).due <= now:
                self._make_one(first)
        self._next_due = min(map(_DUE, every), default=math.inf)

    def hand_back(self, poller: Poller) -> None:
        """Let the poller go on by itself. It is no error if it does so already."""
        if poller not in self._skipped:
            return
        self.catch_up()
        skipped, tally = self._skipped.pop(poller), poller.tally
        self._endpoint.unsubscribe(poller.kind, f"{poller.namespace}/{poller.name}")
        if not self._skipped:
            self._next_due = math.inf
        # Only the last poll can still be on its way. The one before it has been answered.
        made = tally.calls - skipped.first_ordinal
        if not made or self._settle(skipped, skipped.sent, tally.calls - 1):
            tally.asked_at = None
        elif made > 1:
            self._settle(skipped, skipped.sent_before, tally.calls - 2)
        else:
            poller.ticks.started = skipped.had_started
        # The poller works out its next tick afresh.
        poller.ticks.tick = 0.0
        poller.resume()

    def _make_one(self, skipped: _Skipped) -> None:
        client, poller, due = self._client, skipped.poller, skipped.due
        tally, ticks, answered = poller.tally, poller.ticks, due
        if due > skipped.last_moment:
            skipped.due = math.inf
            return
        try:
            wait = client.bucket.take(due, tally.deadline)
        except Throttled:
            pass
        else:
            skipped.sent_before, skipped.sent = skipped.sent, due + wait
            if wait > self._slack or not ticks.started:
                travel = client.travel_time("get", poller.name, tally.calls)
                answered = skipped.sent + travel + travel
            before = client.throttled
            client.calls += 1
            client.throttled += wait
            tally.asked(due, client.throttled - before)
        skipped.due = ticks.next_after(answered)

    def _make_all_without_waiting(self, now: float) -> None:
        interval, times = self._interval, []
        for skipped in self._skipped.values():
            if (due := skipped.due) <= now:
                ticks, last = skipped.poller.ticks, now if now < skipped.last_moment else skipped.last_moment
                origin, tick, sent, sent_before = ticks.origin, ticks.tick, skipped.sent, skipped.sent_before
                while due <= last:
                    times.append(due)
                    tick += 1
                    due, sent, sent_before = origin + tick * interval, due, sent
                if made := int(tick - ticks.tick):
                    tally = skipped.poller.tally
                    tally.calls += made
                    skipped.due, skipped.sent, skipped.sent_before = due, sent, sent_before
                    ticks.tick, tally.asked_at = tick, sent
        times.sort()
        self._client.calls += len(times)
        self._client.bucket.take_each(times)

    def _settle(self, skipped: _Skipped, sent: float, ordinal: int) -> bool:
        """Give a poll the effects that it has had by now. Returns whether it is over; if not, it goes on for real."""
        client, poller, now = self._client, skipped.poller, self.clock.now
        travel = client.travel_time("get", poller.name, ordinal)
        if (arrival := sent + travel) > now:
            client.send_get(poller, poller.kind, poller.namespace, poller.name, poller.tally.deadline, travel, sent)
            return False
        connection = skipped.connection
        connection.last_frame = max(arrival, connection.last_frame or arrival)
        if arrival + travel > now:
            client.send_reply(poller, skipped.answer_at(arrival), arrival + travel)
            return False
        poller.tally.seen = skipped.answer_at(arrival)
        return True
