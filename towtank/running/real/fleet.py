"""All the real clusters of a run. It lives on one event loop, which also carries their traffic."""

import asyncio
import socket
import time
from collections import Counter, deque
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from towtank.actors.pacer import Pacer, bucket
from towtank.actors.real.control_plane import ControlPlane, ProgramEnded, kubeconfig
from towtank.actors.real.writes import ObservedChange
from towtank.clusters.kube.api.network import Network
from towtank.clusters.kube.link import LOOPBACK_LATENCY, Link
from towtank.clusters.kube.process import Machine
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.log import BaseRecord
from towtank.clusters.sim.loop import ModelLoop
from towtank.running.real.cluster import RealCluster, new_credentials
from towtank.running.real.objects import Reader
from towtank.running.real.stand_ins import Player, RealEndpoint
from towtank.running.real.system import KUBERNETES_KINDS, Needs

# More than these at once starve each other, and fail their own start-up checks.
_STARTING_AT_ONCE = 3
# Seconds.
_BETWEEN_CHECKS, _BETWEEN_PROBES = 0.25, 0.05


class EmulatedServer(NamedTuple):
    """How a source reaches an emulated cluster, on the host's loopback."""

    port: int
    certificate: str
    token: str


class RealFleet:
    def __init__(self, needs: Needs, names: Sequence[str], programs: Path) -> None:
        self.needs, self.spec = needs, needs.fleet
        self.clusters: dict[str, RealCluster] = {}
        # What the stand-ins and the events have logged.
        self.records: deque[BaseRecord] = deque()
        # How late this loop has been since time zero. It would add that to the programs' calls.
        self.lag: Counter[int] = Counter()
        self._names, self._programs, self._credentials = names, programs, new_credentials()
        self._resources = AsyncExitStack()
        self._tasks: set[asyncio.Task[None]] = set()
        self._players: list[Player] = []
        self._pacer: Pacer | None = None
        self._failure: BaseException | None = None

    async def start_servers(self) -> None:
        needs = self.needs
        for spec in (self.spec.by_name[name] for name in self._names):
            plane = ControlPlane(self._programs, self._credentials)
            reader = Reader([system.marks(spec) for system in needs.systems_of(spec)])
            cluster = self.clusters[spec.name] = RealCluster(self.spec, spec, plane, reader)
            cluster.components = {each.name: each for each in needs.components(spec)}
        await self._for_each(self.clusters.values(), self._start_server)

    async def start_components(self, emulated: Mapping[Link, EmulatedServer]) -> None:
        """Returns when every cluster is ready for its first pod, and is being watched."""
        clusters = self.clusters.values()
        installed = [(system, cluster) for cluster in clusters for system in self.needs.systems_of(cluster.spec)]
        for link in self.needs.links:
            if (source := self.clusters.get(link.source)) is not None:
                source.kubeconfigs[link] = self._connect(source, link, emulated)
        for system, cluster in installed:
            await system.configure(cluster)
        # A source's programs look at their targets as they start.
        await self._for_each((each for each in clusters if not each.kubeconfigs), self._start_components)
        await self._for_each((each for each in clusters if each.kubeconfigs), self._start_components)
        await asyncio.gather(*(system.wait_until_ready(cluster) for system, cluster in installed))
        for cluster in clusters:
            for kind in self.needs.kinds(cluster.spec):
                self._spawn(cluster.observe(kind, listed := asyncio.Event()))
                await listed.wait()

    async def play(self, epoch: float) -> None:
        """`epoch` is `time.monotonic()` at time zero."""
        fleet = self.spec
        self._clock = clock = ModelLoop(fleet.start)
        network, self._pacer = Network(clock), Pacer(clock, lambda: None, self._fail)
        # A stand-in's call takes as long as the real server does over it.
        settings = {name: replace(each.settings, read_time=0, write_time=0) for name, each in self.clusters.items()}
        machine = Machine(clock, network, fleet.seed, fleet.settings, self.records.append, settings)
        for name, cluster in self.clusters.items():
            RealEndpoint(name, network, self._pacer, cluster.objects_as, self._spawn)
            self._players.append(Player(cluster, machine, self._pacer))
        with clock.running():
            for player in self._players:
                player.start()
        self._pacer.start(epoch, 1.0)
        self._spawn(self._probe_lag(epoch))

    async def check(self) -> None:
        """Raises EngineError if a program has ended, or something else has gone wrong."""
        if self._failure is not None:
            # If a dying program caused it, that is the better explanation.
            await asyncio.sleep(_BETWEEN_CHECKS)
        for cluster in self.clusters.values():
            try:
                cluster.plane.check_alive()
            except ProgramEnded as ended:
                raise EngineError(f"in {cluster.name}, {ended}; see {log_name(cluster.name, ended.name)}") from None
        if self._failure is not None:
            raise EngineError(str(self._failure) or repr(self._failure)) from self._failure

    async def stop(self) -> None:
        """Stop the stand-ins and the programs. The programs' logs can still be read."""
        if self._pacer is not None:
            self._pacer.stop()
            with self._clock.running():
                for process in (each for player in self._players for each in player.processes):
                    process.stop()
                self._clock.run_due(float("-inf"))
        for task in self._tasks:
            task.cancel()
        for cluster in self.clusters.values():
            cluster.plane.sandbox.stop()
            cluster.close_relays()
        await self._resources.aclose()

    async def _start_server(self, cluster: RealCluster) -> None:
        await cluster.start_server(self._resources, has_faults=self.needs.has_faults(cluster.name))
        for system in self.needs.systems_of(cluster.spec):
            await system.define_kinds(cluster)
        things = [*self.needs.priority_classes, *cluster.spec.objects]
        await cluster.create_objects(things, KUBERNETES_KINDS)

    async def _start_components(self, cluster: RealCluster) -> None:
        """A system's own objects come after its programs, so that its webhooks see them."""
        await cluster.start_components()
        for system in self.needs.systems_of(cluster.spec):
            await cluster.create_objects(cluster.spec.objects, system.kinds)
            files = (thing for thing in cluster.spec.objects if type(thing).__name__ in system.file_kinds)
            cluster.seen += (ObservedChange(0.0, thing) for thing in files)

    def _connect(self, source: RealCluster, link: Link, emulated: Mapping[Link, EmulatedServer]) -> str:
        """Returns the kubeconfig with which the source's programs reach the target."""
        if (target := self.clusters.get(link.target)) is not None:
            latency = link.latency if link.latency > LOOPBACK_LATENCY else 0.0
            relay = target.relays.get(source.name) or target.reach_from(source, latency)
            certificate, token = self._credentials.certificate, self._credentials.token
        else:
            # An emulated server adds the link's latency and its troubles itself.
            port, certificate, token = emulated[link]
            relay = source.open_relay(socket.socket, port)
        source.targets[relay.port] = link.target
        return kubeconfig(relay.port, certificate, token)

    async def _for_each(
        self, clusters: Iterable[RealCluster], start: Callable[[RealCluster], Coroutine[Any, Any, None]]
    ) -> None:
        turns = asyncio.Semaphore(_STARTING_AT_ONCE)

        async def in_turn(cluster: RealCluster) -> None:
            async with turns:
                await start(cluster)

        await asyncio.gather(*map(in_turn, clusters))

    async def _probe_lag(self, epoch: float) -> None:
        await asyncio.sleep(epoch - time.monotonic())
        while True:
            due = time.monotonic() + _BETWEEN_PROBES
            await asyncio.sleep(_BETWEEN_PROBES)
            self.lag[bucket(max(0.0, time.monotonic() - due))] += 1

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            self._fail(error)

    def _fail(self, error: BaseException) -> None:
        self._failure = self._failure or error


def log_name(cluster: str, program: str) -> str:
    """Where in the result folder a program's log is kept."""
    return f"logs/{cluster}.{program}.log"
