"""The Ray actor. Ray carries only control and the log; the model's own traffic goes over gRPC."""

import gc
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import msgspec

from towtank.actors.codec import Addressed
from towtank.actors.fabric import Fabric
from towtank.actors.pacer import Pacer
from towtank.actors.placement import Shard, hosts, peers_of
from towtank.actors.streams import Streams
from towtank.actors.watchdog import WATCHDOG
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.control_plane import ControlPlane
from towtank.clusters.fleet.host import Host
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.sites import ranking, site_of
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.kube.api.network import Network
from towtank.clusters.sim.loop import ModelLoop
from towtank.clusters.sim.scope import describe_failure


class ActorReport(NamedTuple):
    """An actor's log records and statistics since its previous report."""

    # MessagePack, which is many times quicker than pickling the records one by one.
    records: bytes
    complete_until: float
    lag: Counter[int]
    messages_sent: int
    # The error, if a component of this actor has failed.
    failure: str | None
    # The index of another actor, if the stream to it has broken.
    lost_peer: int | None


decode_records = msgspec.msgpack.Decoder(list[Record]).decode


class ActorContext(NamedTuple):
    """What an embedded server may use of its actor. It shares the model's event loop, and must not block it."""

    fleet: FleetSpec
    # The control planes that this actor holds, by cluster.
    control_planes: Mapping[str, ControlPlane]
    clock: ModelLoop
    pacer: Pacer
    log: Callable[[Record], None]
    # Calls a method, by name, of the server in the first actor.
    ask_first: Callable[..., Awaitable[Any]]


class EmbeddedServer(Protocol):
    """A server of the front door's that runs inside the actors, right beside the clusters that it serves.

    Each actor that holds a control plane gets a copy. `RayEngine.ask_servers` calls its other methods.
    """

    async def start(self, context: ActorContext, /) -> None:
        """The clusters have been built, and their clock has not started."""

    def finish(self) -> None:
        """Log what is left to log."""


class BaseActor:
    """All methods that Ray calls are async, so that gRPC is set up and used on the actor's one event loop."""

    _allocations_between_collections = 10_000
    _blocked: str | None = None

    async def prepare(self, fleet: FleetSpec, shards: list[Shard], index: int, run: str, host: str) -> str:
        """Build this actor's components, and return the address at which it serves gRPC."""
        if fleet.extensions:
            WATCHDOG.on_blocked = self._note_blocked
            WATCHDOG.start()
        # What is built now lasts for the whole run. Searching it for garbage would cost seconds in a large fleet, and
        # later pause long enough to show as lag.
        gc.disable()
        self._streams = self._build(fleet, shards, index, run)
        gc.freeze()
        gc.set_threshold(self._allocations_between_collections, 20, 100)
        gc.enable()
        return await self._streams.listen(host)

    async def join(self, addresses: list[str]) -> None:
        await self._streams.join(addresses)

    async def why_blocked(self) -> str | None:
        """Runs on its own thread, so that it answers while a user's plugin blocks the event loop."""
        return self._blocked

    def _build(self, fleet: FleetSpec, shards: list[Shard], index: int, run: str) -> Streams:
        raise NotImplementedError

    def _note_blocked(self, message: str) -> None:
        self._blocked = message


class FleetActor(BaseActor):
    """The actor that follows the wall clock."""

    _server: EmbeddedServer | None = None

    def _build(self, fleet: FleetSpec, shards: list[Shard], index: int, run: str) -> Streams:
        self._records: list[Record] = []
        self._failure: str | None = None
        self._lost_peer: int | None = None
        self._fleet, self._clock = fleet, ModelLoop(fleet.start)
        host_of = hosts(shards)
        self._fabric = fabric = Fabric(index, peers_of(index, fleet, host_of), run, self._receive, self._note_lost_peer)
        self._pacer = Pacer(self._clock, fabric.flush, self._fail)
        self._network = Network(
            self._clock,
            lambda address, rank: fabric.route(host_of[site_of(address)], address, rank),
            ranking(fleet.by_name),
        )
        with self._clock.running():
            self._host = Host(fleet, shards[index].sites, self._clock, self._network, self._records.append)
        return fabric

    async def start_server(self, server: EmbeddedServer, first: Any) -> None:
        """`first` is the first actor that has a server, or None if that is this one."""
        self._server = server
        ask_first = self.ask_server if first is None else first.ask_server.remote
        planes = self._host.control_planes
        await server.start(ActorContext(self._fleet, planes, self._clock, self._pacer, self._records.append, ask_first))
        gc.freeze()

    async def ask_server(self, method: str, *arguments: object) -> Any:
        return getattr(self._server, method)(*arguments)

    async def read_clock(self) -> float:
        return time.monotonic()

    async def start(self, epoch: float, speed: float) -> None:
        self._pacer.start(epoch, speed)

    async def apply(self, actions: Sequence[Action], at: float) -> None:
        due = max(at, self._pacer.now)
        for action in actions:
            self._clock.post(due, self._host.apply, action)
        self._pacer.nudge()

    async def report(self) -> ActorReport:
        complete_until = self._pacer.seal()
        records, lag = msgspec.msgpack.encode(self._records), self._pacer.lag.copy()
        self._records.clear()
        self._pacer.lag.clear()
        return ActorReport(records, complete_until, lag, self._fabric.sent, self._failure, self._lost_peer)

    async def finish(self) -> ActorReport:
        """Stop the model. The last report holds only the counts of API calls."""
        self._pacer.stop()
        self._records.clear()
        self._host.report_calls()
        if self._server is not None:
            self._server.finish()
        return await self.report()

    def _receive(self, incoming: list[Addressed]) -> None:
        deliver = self._network.deliver
        for addressed in incoming:
            deliver(*addressed)
        self._pacer.nudge()

    def _fail(self, error: Exception) -> None:
        self._failure = describe_failure(error)

    def _note_lost_peer(self, peer: int) -> None:
        if self._lost_peer is None:
            self._lost_peer = peer
