"""The Ray actor in lockstep. The turns go over gRPC; Ray carries the driver's horizons and the log."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import grpc
import msgspec

from towtank.actors.actor import BaseActor
from towtank.actors.generated.fabric_pb2 import Turn
from towtank.actors.lockstep.turns import FIRST, Member, Starter, Stride
from towtank.actors.placement import Shard
from towtank.actors.streams import Streams
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.sim.scope import describe_failure


class Report(NamedTuple):
    """An actor's records since its previous report, as MessagePack, and its counts since the start."""

    records: bytes
    turns: int
    sent: int


class LostPeer(NamedTuple):
    """The stream to this actor has broken."""

    actor: int


class FleetActorInLockstep(BaseActor):
    # Rare, long pauses cost less in all, and here they do no harm.
    _allocations_between_collections = 100_000

    def _build(self, fleet: FleetSpec, shards: list[Shard], index: int, run: str) -> Streams:
        self._set_up(fleet, shards, index)
        return Streams(index, [peer for peer in range(len(shards)) if peer != index], run, self._serve, "TakeTurns")

    def _set_up(self, fleet: FleetSpec, shards: list[Shard], index: int) -> None:
        self._index, self._member = index, Member(fleet, shards, index)
        self._peers: dict[int, Any] = {}
        # The turn may be back before gRPC has confirmed the last write, and a stream takes one write at a time.
        self._writing = asyncio.Lock()
        # Only the first actor uses these.
        self._starter = Starter(fleet.start, len(shards), self._go_round)
        self._at_rest: asyncio.Queue[Turn] = asyncio.Queue()

    async def advance(self, limit: float, length: float) -> Stride | LostPeer:
        try:
            return await self._starter.advance(limit, length)
        except ConnectionError as error:
            return LostPeer(error.args[0])

    async def apply(self, timed: Sequence[tuple[float, Action]]) -> None:
        self._member.apply(timed)
        self._starter.wake_all()

    async def report(self) -> Report:
        member = self._member
        records = msgspec.msgpack.encode(member.records)
        member.records.clear()
        return Report(records, member.turns, member.sent)

    async def finish(self, now: float) -> Report:
        """The last records, which count the API calls."""
        self._member.records.clear()
        self._member.report_calls(now)
        return await self.report()

    async def _go_round(self, turn: Turn) -> Turn:
        await self._take(turn)
        turn = await self._at_rest.get()
        if turn.HasField("lost_peer"):
            raise ConnectionError(turn.lost_peer)
        return turn

    async def _take(self, turn: Turn) -> None:
        following = self._index
        while following == self._index:
            if self._index == FIRST and (turn.failure or min(turn.next_due, default=turn.end) >= turn.end):
                self._at_rest.put_nowait(turn)
                return
            try:
                following = self._member.play(turn)
            except Exception as error:
                # An error that left this coroutine would only end the stream, and hide its cause.
                following, turn.failure = FIRST, describe_failure(error)
        await self._pass(turn, following)

    async def _pass(self, turn: Turn, peer: int) -> None:
        async with self._writing:
            # Whoever reads a broken stream reports it.
            with suppress(grpc.RpcError, grpc.aio.BaseError, asyncio.InvalidStateError):
                await self._peers[peer].write(turn)

    async def _serve(self, peer: int, stream: Any) -> None:
        self._peers[peer] = stream
        try:
            with suppress(grpc.RpcError):
                while (turn := await stream.read()) is not grpc.aio.EOF:
                    await self._take(turn)
        finally:
            if self._index == FIRST:
                self._at_rest.put_nowait(Turn(lost_peer=peer))
            elif peer != FIRST:
                await self._pass(Turn(lost_peer=peer), FIRST)
