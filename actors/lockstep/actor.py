"""The Ray actor at `--speed max`. The rounds go over gRPC; Ray carries the driver's horizons and the log."""

import asyncio
import math
from typing import Any, NamedTuple

import grpc
import msgspec

from towtank.actors.actor import BaseActor
from towtank.actors.generated.fabric_pb2 import Batch
from towtank.actors.lockstep.rounds import HUB, Hub, Spoke, Step
from towtank.actors.placement import Shard
from towtank.actors.streams import Streams
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.sim.scope import describe_failure


class Progress(NamedTuple):
    """The hub's answer to `advance`."""

    step: Step
    # The hub's own new records, as MessagePack.
    records: bytes
    rounds: int
    messages: int
    # The error, if a component of any actor has failed.
    failure: str | None
    # The index of a spoke, if the stream to it has broken.
    lost_peer: int | None


class _StreamLost(Exception):
    pass


class _SpokeStream:
    def __init__(self, index: int, stream: Any) -> None:
        self._index, self._stream = index, stream

    async def write(self, batch: Batch) -> None:
        try:
            await self._stream.write(batch)
        except (grpc.RpcError, asyncio.InvalidStateError):
            raise _StreamLost(self._index) from None

    async def read(self) -> Batch:
        try:
            batch = await self._stream.read()
        except grpc.RpcError:
            batch = None
        if not isinstance(batch, Batch):
            raise _StreamLost(self._index)
        return batch


class FleetActorInLockstep(BaseActor):
    # Rare, long pauses cost less in all, and here they do no harm.
    _allocations_between_collections = 100_000
    _member: Hub | Spoke

    def _build(self, fleet: FleetSpec, shards: list[Shard], index: int, run: str) -> Streams:
        self._member = Hub(fleet, shards) if index == HUB else Spoke(fleet, shards, index)
        return Streams(index, range(HUB + 1, len(shards)) if index == HUB else [HUB], run, self._serve)

    async def advance(self, limit: float, stride: float) -> Progress:
        hub, failure, lost_peer = self._member, None, None
        assert isinstance(hub, Hub)
        try:
            step = await hub.advance(limit, stride)
        except _StreamLost as lost:
            step, lost_peer = Step(-math.inf, -math.inf, set()), lost.args[0]
        except Exception as error:
            step, failure = hub.broken_off(), describe_failure(error)
        return Progress(step, await self.take_records(), hub.rounds, hub.messages, failure, lost_peer)

    async def take_records(self) -> bytes:
        return msgspec.msgpack.encode(self._member.take_records())

    async def finish(self, now: float) -> bytes:
        """The last records, which count the API calls."""
        self._member.records.clear()
        self._member.report_calls(now)
        return await self.take_records()

    async def _serve(self, peer: int, stream: Any) -> None:
        if isinstance(member := self._member, Hub):
            member.streams[peer] = _SpokeStream(peer, stream)
            return
        while (batch := await stream.read()) is not grpc.aio.EOF:
            await stream.write(member.answer(batch))
