"""One real cluster: its control plane, the programs that run on it, and the relays to its API server."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import ClassVar

from msgspec.structs import replace

from towtank.actors.real import klog
from towtank.actors.real.control_plane import API_PORT, UNREACHABLE, ApiClient, ControlPlane, Credentials, StatusError
from towtank.actors.real.gateway import GATEWAY_PORT, Gateway
from towtank.actors.real.relay import MakeSocket, Relay
from towtank.actors.real.sandbox import LOOPBACK
from towtank.actors.real.scheduler_log import Translator
from towtank.actors.real.writes import ObservedChange
from towtank.clusters.fleet.spec import ClusterSpec, FleetSpec
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Object
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.kubeapi import credentials
from towtank.manifests.kinds import converters
from towtank.running.real.objects import Objects, Reader, path_of

# Below the range from which the kernel picks, so that a relay that was down finds its port free.
_FIRST_RELAY_PORT = 11_000
# Seconds for which a program is given to become ready.
PATIENCE = 120.0


def new_credentials() -> Credentials:
    made = credentials.Credentials.generate(LOOPBACK)
    return Credentials(made.certificate, made.key)


class Component:
    """A real program that takes the place of the model's component of this name."""

    name: ClassVar[str]
    # Its file in the folder that `--programs` names.
    program: ClassVar[str]
    # The class that makes the event log's records from its log.
    translator: ClassVar[type[Translator] | None] = None
    # What the model's component records, and the real one does not show.
    unobserved: ClassVar[Sequence[str]] = ()

    def arguments(self, cluster: "RealCluster") -> list[str]:
        """This also writes the files that the program reads."""
        return []

    def variables(self, cluster: "RealCluster") -> dict[str, str]:
        return {"KUBECONFIG": cluster.kubeconfig}

    def start(self, cluster: "RealCluster") -> None:
        cluster.plane.spawn(self.name, self.program, self.arguments(cluster), self.variables(cluster))

    async def start_first(self, cluster: "RealCluster") -> None:
        """Start it before the run. Unlike a restart, this may wait for the components that come before it."""
        self.start(cluster)

    async def wait_until_ready(self, cluster: "RealCluster") -> None:
        """This is called when all of the cluster's components have been started."""


class RealCluster:
    def __init__(self, fleet: FleetSpec, spec: ClusterSpec, plane: ControlPlane, reader: Reader) -> None:
        self.name, self.fleet, self.spec, self.plane, self.reader = spec.name, fleet, spec, plane, reader
        self.settings = spec.settings or fleet.settings
        # Its components by name, in the order in which they start.
        self.components: dict[str, Component] = {}
        self.gateway: Gateway | None = None
        # The relays to its API server, by the cluster that they come from.
        self.relays: dict[str, Relay] = {}
        # For each of its links, the kubeconfig with which its programs reach the target.
        self.kubeconfigs: dict[Link, str] = {}
        # Its targets, by the port at which its programs reach them.
        self.targets: dict[int, str] = {}
        self.seen: deque[ObservedChange] = deque()
        # A system whose timers matter says when they began, as `time.time()` gives it, and how long before time zero
        # that must be.
        self.up_since = self.least_uptime = 0.0
        self._own_relays: list[Relay] = []

    async def start_server(self, resources: AsyncExitStack, *, has_faults: bool) -> None:
        plane = self.plane
        plane.start(audited=True)
        # This client goes straight to the server, and its calls are no part of the run.
        self.observer = ApiClient(plane, API_PORT, plane.credentials.observer_token)
        self.objects = Objects(self.observer, self.reader)
        resources.push_async_callback(self.observer.session.close)
        for path in ("/readyz", path_of("Namespace", "", "default")):
            await self.until_answered("kube-apiserver", path)
        if has_faults:
            self.gateway = Gateway(plane, KeyedRandom(self.fleet.seed, self.name, "faults"))
            resources.push_async_callback(self.gateway.close)
            await self.gateway.start()
        own = self.reach_from(self, 0.0)
        self._client = ApiClient(plane, own.port, plane.credentials.token)
        resources.push_async_callback(self._client.session.close)
        # The path of the file with which its programs reach it.
        self.kubeconfig = plane.write_kubeconfig(own.port)

    async def create_objects(self, things: Iterable[Object], order: Sequence[str]) -> None:
        """Of what exists before the run, create the objects of these kinds, kind by kind in this order."""
        chosen = (thing for thing in things if type(thing).__name__ in order)
        for thing in sorted(chosen, key=lambda thing: order.index(type(thing).__name__)):
            try:
                await self.objects.create(thing, may_exist=True)
            except StatusError as error:
                kind = type(thing).__name__
                raise EngineError(f"{self.name} refused the {kind} {thing.name}: {error.message}") from None

    async def start_components(self) -> None:
        for component in self.components.values():
            await component.start_first(self)
        for component in self.components.values():
            await component.wait_until_ready(self)

    def reach_from(self, client: "RealCluster", latency: float) -> Relay:
        port = API_PORT if self.gateway is None else GATEWAY_PORT
        self.relays[client.name] = client.open_relay(self.plane.sandbox.socket, port, latency)
        return self.relays[client.name]

    def open_relay(self, far_socket: MakeSocket, far_port: int, latency: float = 0.0) -> Relay:
        self._own_relays.append(
            Relay(self.plane.sandbox.socket, _FIRST_RELAY_PORT + len(self._own_relays), far_socket, far_port, latency)
        )
        return self._own_relays[-1]

    def close_relays(self) -> None:
        """An open socket would keep the sandbox's network alive."""
        for relay in self._own_relays:
            relay.set_state("down")

    async def observe(self, kind: str, listed: asyncio.Event) -> None:
        """Goes straight to the server, and so sees every change whatever trouble its clients are in."""
        things, version = await self.objects.list(kind)
        self.seen += (ObservedChange(0.0, thing) for thing in things)
        listed.set()
        # Real controllers write statuses and finalizers to a scenario's objects, which the model's do not have.
        is_quiet, last = kind != "Pod" and converters()[kind].is_setup, {thing.key: _bare(thing) for thing in things}
        async for thing, gone in self.objects.watch(kind, "", version):
            if is_quiet:
                before, last[thing.key] = last.get(thing.key), _bare(thing)
                if not gone and before == last[thing.key]:
                    continue
            self.seen.append(ObservedChange(time.time(), self.reader.as_logged(thing), gone, thing.name))
        raise EngineError(f"kube-apiserver in {self.name} ended the watch of each {kind}, so changes would be missed")

    def objects_as(self, component: str) -> Objects:
        return Objects(self._client, self.reader, component)

    async def until_answered(self, what: str, path: str) -> None:
        async def answers() -> bool:
            with suppress(StatusError, *UNREACHABLE):
                await self.observer.call("GET", path)
                return True
            return False

        await self.until(what, answers)

    async def until_logged(self, component: str, *any_of: str) -> float:
        """Returns the time of the first line with any of these texts, as `time.time()` gives it."""
        follower = self.plane.sandbox.logs[component].follow()
        times: list[float] = []

        async def has_said() -> bool:
            lines = (klog.parse(text) for text in follower.new_lines() if any(words in text for words in any_of))
            times.extend(line.at for line in lines if line is not None)
            return bool(times)

        await self.until(component, has_said)
        return times[0]

    async def until(
        self, what: str, is_done: Callable[[], Awaitable[bool]], patience: float = PATIENCE, poll: float = 0.2
    ) -> None:
        try:
            async with asyncio.timeout(patience):
                while not await is_done():
                    await asyncio.sleep(poll)
        except TimeoutError:
            raise EngineError(f"{what} in {self.name} was not ready after {patience:.0f} s") from None


def _bare(thing: Object) -> Object:
    return replace(thing, version=0, finalizers=())
