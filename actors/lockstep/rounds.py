"""Conservative synchronisation: no actor runs an event while an earlier message could still reach it.

Links lead from a source to a target, so the actors form a star. The hub has the sources, and each spoke has some of the
targets. Every message takes some time (`lookahead`), so nothing can reach an actor sooner than that after another's
next event. That time is the actor's bound, and it may run all that is due before it.

In a round the hub runs up to its own bound. Then it sends their messages and bounds to the spokes that have something
to do, and these answer with their messages and the times of their next events. Stretches of model time in which
nothing happens cost nothing.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from towtank.actors.codec import decode_batch, encode_batch
from towtank.actors.generated.fabric_pb2 import Batch
from towtank.actors.lockstep.lookahead import Peer, shortest_latencies, shortest_service_time
from towtank.actors.placement import Shard
from towtank.clusters.fleet.engine import SILENT_STEPS
from towtank.clusters.fleet.host import Host
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.api.messages import Message, Request
from towtank.clusters.kube.api.network import Network, Send
from towtank.clusters.sim.loop import ModelLoop
from towtank.clusters.sim.scope import ComponentError, describe_failure

HUB = 0


class Stream(Protocol):
    """The hub's end of its stream to a spoke."""

    async def write(self, batch: Batch) -> None: ...

    async def read(self) -> Batch: ...


class Member:
    """Runs one actor's clusters."""

    def __init__(self, fleet: FleetSpec, shards: Sequence[Shard], index: int) -> None:
        self.records: list[Record] = []
        self._clock = clock = ModelLoop(fleet.start)
        self._bound, self._failed_at = fleet.start, math.inf
        self._host_of = {site.cluster: host for host, shard in enumerate(shards) for site in shard.sites}
        latencies, service_time = shortest_latencies(fleet, self._host_of), shortest_service_time(fleet)
        others = {spoke: spoke for spoke in range(HUB + 1, len(shards))} if index == HUB else {HUB: index}
        self._peers = {
            peer: Peer(peer, latencies.get(spoke, math.inf), service_time, fleet.start)
            for peer, spoke in others.items()
        }
        self._network = Network(clock, self._route, fleet.by_name)
        with clock.running():
            self._host = Host(fleet, shards[index].sites, clock, self._network, self.records.append)

    def take_records(self) -> list[Record]:
        taken = self.records.copy()
        self.records.clear()
        return taken

    def report_calls(self, now: float) -> None:
        self._clock.now = max(self._clock.now, now)
        self._host.report_calls()

    def stop(self) -> None:
        with self._clock.running():
            self._host.stop()
        self._clock.close()

    def _run(self, bound: float) -> None:
        """Run what is due before `bound`. Each message sent may bring the bound nearer."""
        clock, self._bound = self._clock, bound
        try:
            with clock.running():
                while (due := clock.next_due) < self._bound:
                    clock.run_due(due)
        except Exception:
            self._failed_at = clock.now
            raise

    def _take_in(self, batch: Batch) -> None:
        deliver = self._network.deliver
        for addressed in decode_batch(batch):
            deliver(*addressed)

    def _route(self, address: str, rank: int) -> Send:
        clock, peer = self._clock, self._peers.get(self._host_of[address.partition("/")[0]])

        def send(due: float, message: Message) -> None:
            if due <= clock.now:
                due = math.nextafter(clock.now, math.inf)
            if peer is None or due < clock.now + peer.latency:
                raise ComponentError(f"at --speed max, a call to {address} must use one of the scenario's links")
            peer.outbox.append((address, rank, due, message))
            if isinstance(message, Request) and message.verb == "watch":
                peer.watch_due = max(peer.watch_due, due)
            peer.next_due = min(peer.next_due, due)
            # The peer may answer it.
            self._bound = min(self._bound, peer.earliest_arrival(due))

        return send


class Spoke(Member):
    def answer(self, batch: Batch) -> Batch:
        """Do its part of one round."""
        hub, logged, failure = self._peers[HUB], len(self.records), ""
        hub.next_due = math.inf
        self._take_in(batch)
        try:
            self._run(batch.bound)
        except Exception as error:
            failure = describe_failure(error)
        answer = encode_batch(hub.outbox)
        hub.outbox.clear()
        answer.next_due = min(self._clock.next_due, self._failed_at)
        answer.logged, answer.failure = len(self.records) > logged, failure
        return answer


class Step(NamedTuple):
    """What one `Hub.advance` did."""

    # No new record is earlier than `began`, and all that is due by `reached` has been run.
    began: float
    reached: float
    # The spokes that have new records.
    logged: set[int]


class Hub(Member):
    def __init__(self, fleet: FleetSpec, shards: Sequence[Shard]) -> None:
        super().__init__(fleet, shards, HUB)
        self.streams: dict[int, Stream] = {}
        self.rounds = self.messages = 0
        self._reached = fleet.start
        self._spokes = list(self._peers.values())

    @property
    def next_due(self) -> float:
        """The next event of the whole fleet."""
        return min([self._clock.next_due, *(spoke.next_due for spoke in self._spokes)])

    async def advance(self, limit: float, stride: float) -> Step:
        """Go on by `stride`, or to the next event if that is later, until something is logged. Never pass `limit`."""
        logged: set[int] = set()
        for _ in range(SILENT_STEPS):
            began = self.next_due
            horizon = min(limit, max(self._reached + stride, began))
            end = math.nextafter(horizon, math.inf)
            while self.next_due < end:
                await self._round(end, logged)
            self._reached = horizon
            if logged or self.records or horizon >= limit:
                break
        return Step(began, self._reached, logged)

    def broken_off(self) -> Step:
        """What `advance` had done when a component failed."""
        return Step(self._reached, max(self._reached, min(self.next_due, self._failed_at)), set(self._peers))

    async def _round(self, end: float, logged: set[int]) -> None:
        self._run(min([end, *(spoke.earliest_arrival(spoke.next_due) for spoke in self._spokes)]))
        if not (granted := self._bounds(end)):
            return
        self.rounds += 1
        for spoke, bound in granted:
            batch = encode_batch(spoke.outbox)
            batch.bound = bound
            self.messages += len(spoke.outbox)
            spoke.outbox.clear()
            await self.streams[spoke.index].write(batch)
        for spoke, _ in granted:
            answer = await self.streams[spoke.index].read()
            spoke.next_due = answer.next_due
            self.messages += len(answer.envelopes)
            self._take_in(answer)
            if answer.logged:
                logged.add(spoke.index)
            if answer.failure:
                raise ComponentError(answer.failure)

    def _bounds(self, end: float) -> list[tuple[Peer, float]]:
        """The spokes that have something to do, each with its bound.

        The hub may next send at its own next event, or when another spoke's message reaches it. A spoke allows for the
        answers to its own messages itself, as it sends them.
        """
        arrivals = [spoke.earliest_arrival(spoke.next_due) for spoke in self._spokes]
        first, second = sorted([*arrivals, math.inf, math.inf])[:2]
        own, granted = self._clock.next_due, []
        for spoke, arrival in zip(self._spokes, arrivals, strict=True):
            bound = min(end, spoke.earliest_arrival(min(own, second if arrival == first else first)))
            if spoke.next_due < bound:
                granted.append((spoke, bound))
        return granted
