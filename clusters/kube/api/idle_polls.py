"""Skips the polls of one client that can learn nothing, and leaves everything as if they had been made.

A poll is idle while its object does not change, the server has no trouble, and the rate limit cannot hold it back.
Such a poll only takes a token, counts as a call, and shows that the connection is alive. The tokens are taken just
before the client's next real call. The rest is made up when the polling resumes, and a poll that would then be on
its way becomes a real message.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Protocol

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.connection import Connection
from towtank.clusters.kube.api.local_endpoint import LocalEndpoint
from towtank.clusters.kube.api.mailbox import Receiver
from towtank.clusters.kube.objects import Object
from towtank.clusters.sim.loop import ModelLoop

# Besides a token for each poller, the bucket must hold one for the next real call, and one against rounding.
_SPARE_TOKENS = 2


class Poller(Receiver, Protocol):
    def resume(self, skipped: int, asked_at: float | None) -> None:
        """Go on after this many polls. If the last was made at `asked_at`, its reply is still to come."""


@dataclass(slots=True, eq=False)
class Polls:
    """Gets of one object at `origin + tick * interval`, from `first_tick` on."""

    poller: Poller
    kind: str
    namespace: str
    name: str
    deadline: float | None
    answer: Object | None
    origin: float
    first_tick: float
    first_ordinal: int
    skipped: int = 0
    # When the next one is due.
    due: float = 0.0


class IdlePolls:
    def __init__(self, client: Client, endpoint: LocalEndpoint, clock: ModelLoop, interval: float) -> None:
        self._client, self._endpoint, self._clock, self._interval = client, endpoint, clock, interval
        self._idle: dict[Polls, Connection] = {}
        # No poll is due before this.
        self._next_due = math.inf
        # The bucket refills as fast as this many pollers drain it. A reply must come well before the next poll.
        self._most = client.bucket.refill(interval) if client.longest_read < 0.9 * interval else 0.0

    def skip(self, polls: Polls) -> bool:
        """Skip these polls until further notice, if that is exact. Returns whether it is."""
        client, idle = self._client, self._idle
        if len(idle) + 1 > self._most:
            return False
        self.catch_up()
        if not client.bucket.holds(len(idle) + 1 + _SPARE_TOKENS, self._clock.now):
            return False
        key, resume = f"{polls.namespace}/{polls.name}", partial(self.resume, polls)
        if (connection := self._endpoint.subscribe(client.address, polls.kind, key, polls.answer, resume)) is None:
            return False
        polls.due = self._time_of(polls, 0)
        self._next_due = min(self._next_due, polls.due)
        idle[polls] = connection
        client.before_call = self._before_call
        return True

    def catch_up(self) -> None:
        """Take the tokens of the polls that have fallen due."""
        now = self._clock.now
        if now < self._next_due:
            return
        interval, next_due, times = self._interval, math.inf, []
        for polls in self._idle:
            due, skipped = polls.due, polls.skipped
            while due <= now:
                times.append(due)
                skipped += 1
                due = polls.origin + (polls.first_tick + skipped) * interval
            polls.due, polls.skipped = due, skipped
            if due < next_due:
                next_due = due
        self._next_due = next_due
        times.sort()
        self._client.calls += len(times)
        self._client.bucket.take_each(times)

    def resume(self, polls: Polls) -> None:
        """Hand the polling back to its poller."""
        self.catch_up()
        client, now, connection = self._client, self._clock.now, self._idle.pop(polls)
        self._endpoint.unsubscribe(polls.kind, f"{polls.namespace}/{polls.name}")
        if not self._idle:
            client.before_call = None
        unanswered = None
        # Only the last poll can still be on its way, and if it has not arrived then the one before it has.
        for index in reversed(range(polls.skipped)):
            asked_at, way = self._time_of(polls, index), client.way("get", polls.name, polls.first_ordinal + index)
            if (arrival := asked_at + way) > now:
                unanswered = asked_at
                client.send_get(polls.poller, polls.kind, polls.namespace, polls.name, polls.deadline, way, arrival)
                continue
            if arrival + way > now:
                unanswered = asked_at
                client.send_reply(polls.poller, polls.answer, arrival + way)
            connection.last_frame = max(arrival, connection.last_frame or arrival)
            break
        polls.poller.resume(polls.skipped, unanswered)

    def _before_call(self) -> None:
        self.catch_up()
        if not self._client.bucket.holds(len(self._idle) + _SPARE_TOKENS, self._clock.now):
            for polls in list(self._idle):
                self.resume(polls)

    def _time_of(self, polls: Polls, index: int) -> float:
        return polls.origin + (polls.first_tick + index) * self._interval
