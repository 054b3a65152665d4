"""Conservative synchronisation: no actor runs an event while an earlier message could still reach it.

The actors take turns. A `Turn` goes from one to the next, and carries the messages that are on their way and the time
of every actor's next event. Every message takes some time (`lookahead`), so nothing can reach an actor sooner than that
after another's next event. That time is the actor's bound. It runs all that is due before it, adds what it has sent,
and passes the turn to the actor whose event is next. Stretches of model time in which nothing happens cost nothing.

Between two strides of the driver's, the turn rests with the first actor.
"""

import math
from collections.abc import Awaitable, Callable, Sequence
from operator import add
from typing import NamedTuple

from towtank.actors.codec import Addressed, add_to_batch, decode_batch
from towtank.actors.generated.fabric_pb2 import Batch, Turn
from towtank.actors.lockstep.lookahead import Lookahead
from towtank.actors.placement import Shard, hosts
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.engine import SILENT_STEPS
from towtank.clusters.fleet.host import Host
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.sites import ranking, site_of
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.api.messages import Message, Request
from towtank.clusters.kube.api.network import Network, Send
from towtank.clusters.sim.loop import ModelLoop
from towtank.clusters.sim.scope import ComponentError, describe_failure

FIRST = 0


class Member:
    """Runs one actor's sites."""

    def __init__(self, fleet: FleetSpec, shards: Sequence[Shard], index: int) -> None:
        self.records: list[Record] = []
        self.turns = self.sent = 0
        self._index, self._host_of, self._lookahead = index, hosts(shards), Lookahead(fleet, shards, index)
        self._clock = clock = ModelLoop(fleet.start)
        self._bound, self._watch_due = fleet.start, -math.inf
        self._outboxes: list[list[Addressed]] = [[] for _ in shards]
        self._network = Network(clock, self._route, ranking(fleet.by_name))
        with clock.running():
            self._host = Host(fleet, shards[index].sites, clock, self._network, self.records.append)

    def play(self, turn: Turn) -> int:
        """Run what may be run, and bring `turn` up to date. Returns the actor to pass it to."""
        index, clock, records_before = self._index, self._clock, len(self.records)
        next_due, end = list(turn.next_due), turn.end
        if (mail := turn.mail[index]).envelopes:
            for addressed in decode_batch(mail):
                self._network.deliver(*addressed)
            mail.Clear()
        if not self.turns:
            # Components may have sent something while they were built.
            self._post(turn, next_due)
        self.turns += 1
        self._bound = min(end, self._first_arrival(next_due, turn.watch_due))
        try:
            with clock.running():
                while (due := clock.next_due) < self._bound:
                    clock.run_due(due)
        except Exception as error:
            turn.failure, due = describe_failure(error), clock.now
        next_due[index] = due
        self._post(turn, next_due)
        turn.next_due[:] = next_due
        if len(self.records) > records_before and index not in turn.logged:
            turn.logged.append(index)
        earliest = min(next_due)
        return FIRST if earliest >= end or turn.failure else next_due.index(earliest)

    def apply(self, timed: Sequence[tuple[float, Action]]) -> None:
        """Call it on every actor between two strides, and then wake them."""
        self._lookahead.allow_for(action for _, action in timed)
        for due, action in timed:
            self._clock.post(due, self._host.apply, action)

    def report_calls(self, now: float) -> None:
        self._clock.now = max(self._clock.now, now)
        self._host.report_calls()

    def _first_arrival(self, next_due: list[float], watch_due: float) -> float:
        """When the first message could come that is not yet on its way."""
        earliest = min(next_due)
        arrival: float = min(
            map(add, next_due, self._lookahead.usual if earliest > watch_due else self._lookahead.least)
        )
        # As on the virtual engine, a message takes some time even over a link that has no latency.
        return max(arrival, math.nextafter(earliest, math.inf))

    def _post(self, turn: Turn, next_due: list[float]) -> None:
        for peer, outbox in enumerate(self._outboxes):
            if outbox:
                add_to_batch(turn.mail[peer], outbox)
                next_due[peer] = min(next_due[peer], *[due for _, _, due, _ in outbox])
                self.sent += len(outbox)
                outbox.clear()
        if self._watch_due > turn.watch_due:
            turn.watch_due = self._watch_due

    def _route(self, address: str, rank: int) -> Send:
        clock, lookahead, peer = self._clock, self._lookahead, self._host_of[site_of(address)]
        outbox = self._outboxes[peer]

        def send(due: float, message: Message) -> None:
            if due <= clock.now:
                due = math.nextafter(clock.now, math.inf)
            if due < clock.now + lookahead.direct[peer]:
                raise ComponentError(f"in lockstep, a call to {address} must use one of the scenario's links")
            outbox.append((address, rank, due, message))
            # The peer may answer it.
            if type(message) is Request and message.verb == "watch":
                self._watch_due = max(self._watch_due, due)
                answered = due + lookahead.least[peer]
            else:
                answered = due + lookahead.usual[peer]
            if answered < self._bound:
                self._bound = answered

        return send


class Stride(NamedTuple):
    """What one `Starter.advance` did."""

    # No new record is earlier than `began`, and all that is due by `reached` has been run.
    began: float
    reached: float
    # The actors that have new records.
    logged: list[int]
    # The error, if a component of any actor has failed.
    failure: str | None = None


class Starter:
    """Keeps the turn while it rests."""

    def __init__(self, start: float, actors: int, go_round: Callable[[Turn], Awaitable[Turn]]) -> None:
        """`go_round` passes the turn among the actors until it comes to rest."""
        self._reached, self._go_round = start, go_round
        self._turn = Turn(mail=[Batch()] * actors, next_due=[start] * actors, watch_due=-math.inf)

    def wake_all(self) -> None:
        """The actors have been given events of which the turn knows nothing."""
        self._turn.next_due[:] = [self._reached] * len(self._turn.next_due)

    async def advance(self, limit: float, length: float) -> Stride:
        """Go on by `length`, or to the next event if that is later, until something is logged. Never pass `limit`."""
        turn = self._turn
        del turn.logged[:]
        for _ in range(SILENT_STEPS):
            began = min(turn.next_due)
            horizon = min(limit, max(self._reached + length, began))
            turn.end = math.nextafter(horizon, math.inf)
            turn = self._turn = await self._go_round(turn)
            if turn.failure:
                return Stride(began, max(self._reached, min(turn.next_due)), list(turn.logged), turn.failure)
            self._reached = horizon
            if turn.logged or horizon >= limit:
                break
        return Stride(began, self._reached, list(turn.logged))
