"""One real cluster: its control plane, its programs, and the ways to its API server."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from towtank.actors.real import admiralty, schedulers
from towtank.actors.real.client import ADMIRALTY_VERSION, API_VERSIONS, UNREACHABLE, ApiClient, StatusError, path_of
from towtank.actors.real.control_plane import API_PORT, ControlPlane, Credentials
from towtank.actors.real.gateway import GATEWAY_PORT, Gateway
from towtank.actors.real.manifests import Codec, Manifests
from towtank.actors.real.needs import COLLECTOR, PROGRAM_OF, Needs
from towtank.actors.real.objects import Objects
from towtank.actors.real.observing import klog
from towtank.actors.real.observing.writes import Seen
from towtank.actors.real.relay import MakeSocket, Relay
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Namespace, Node, Object
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.systems.admiralty import keys

# Below the range from which the kernel picks, so that a relay that was down finds its port free.
_FIRST_RELAY_PORT = 11_000
# Seconds.
_POLL, _PATIENCE = 0.2, 120.0
# The agent's rate limit is full again after this long without a call.
_QUIET, _LONGEST_WAIT_FOR_QUIET = 2.0, 20.0
# The agent makes about 13 calls for each Target as it starts, at 5 a second.
_PATIENCE_PER_TARGET = 6.0
# Between a scheduler's looks for pods that have slept too long.
_FLUSH_PERIOD = 30.0


class RealCluster:
    def __init__(self, spec: ClusterSpec, needs: Needs, programs: Path, credentials: Credentials, codec: Codec) -> None:
        self.name, self.spec, self._needs = spec.name, spec, needs
        self.settings = spec.settings or needs.fleet.settings
        self.components = needs.components(spec)
        self.kinds = [kind for kind, group in API_VERSIONS.items() if needs.admiralty or group != ADMIRALTY_VERSION]
        self.plane = ControlPlane(programs, credentials)
        self.gateway: Gateway | None = None
        # The ways to its API server, by the cluster that they come from.
        self.relays: dict[str, Relay] = {}
        # Its targets, by the port at which its programs reach them.
        self.targets: dict[int, str] = {}
        self.seen: deque[Seen] = deque()
        # As `time.time()` gives it, the moment from which a source's `uptime` counts.
        self.admiralty_since: float | None = None
        self._manifests = Manifests(codec)
        self._own_relays: list[Relay] = []

    async def start_server(self, resources: AsyncExitStack) -> None:
        """Start the control plane, and create what exists before the run."""
        plane, credentials = self.plane, self.plane.credentials
        plane.start(audited=True)
        self._observer = ApiClient(plane, API_PORT, credentials.observer_token)
        resources.push_async_callback(self._observer.session.close)
        for path in ("/readyz", path_of("Namespace", "", "default")):
            await self._until_answered("kube-apiserver", path)
        if self._needs.has_faults(self.name):
            self.gateway = Gateway(plane, KeyedRandom(self._needs.fleet.seed, self.name, "faults"))
            resources.push_async_callback(self.gateway.close)
            await self.gateway.start()
        own = self.reach_from(self, 0.0)
        self._client = ApiClient(plane, own.port, credentials.token)
        resources.push_async_callback(self._client.session.close)
        self._kubeconfig = plane.write_kubeconfig(own.port)
        for definition in admiralty.definitions() if self._needs.admiralty else ():
            await self._observer.create(definition)
        await self._furnish()
        for kind in admiralty.KINDS if self._needs.admiralty else ():
            await self._until_answered(f"the kind {kind}", path_of(kind, api_version=ADMIRALTY_VERSION))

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

    async def add_targets(self, kubeconfigs: Mapping[Link, str]) -> None:
        for link, kubeconfig in kubeconfigs.items():
            if link.namespace:
                await Objects(self._observer, self._manifests).create(Namespace(name=link.namespace), may_exist=True)
            for manifest in admiralty.target(link, kubeconfig):
                await self._observer.create(manifest)
        if namespaces := self._needs.opted_in(self.name):
            await self._observer.create(admiralty.webhook(namespaces, self.plane.credentials.certificate))

    def start(self, component: str) -> None:
        variables = {"KUBECONFIG": self._kubeconfig, "CLUSTER_NAME": self.name}
        arguments: list[str] = []
        if component == admiralty.AGENT:
            variables |= admiralty.prepare_agent(self.plane)
        elif component == COLLECTOR:
            controllers = ",".join(self._needs.controllers(self.spec))
            arguments = [f"--kubeconfig={self._kubeconfig}", f"--controllers={controllers}"]
            arguments += ["--leader-elect=false", "--secure-port=0"]
        else:
            switches = self._needs.fleet.switches
            arguments = schedulers.scheduler_flags(component, self.plane, self._kubeconfig, self.settings, switches)
        self.plane.spawn(component, PROGRAM_OF[component], arguments, variables)

    async def start_components(self, targets: int) -> None:
        delay = 0.0
        for component in self.components:
            if component == schedulers.PROXY and targets >= self.settings.parallelism:
                delay = await self._wait_for_registration(targets)
            self.start(component)
        for component in self.components:
            if component in schedulers.TRANSLATORS:
                ready = await self._until_logged(component, schedulers.READY)
                if component == schedulers.PROXY:
                    self.admiralty_since = ready - delay
            elif component == COLLECTOR:
                await self._until_logged(component, "Caches are synced for garbage", "Caches are synced for resource")
        if admiralty.AGENT in self.components and self.spec.is_target:
            await self._until_answered(admiralty.AGENT, path_of("ClusterSummary", "", "singleton"))

    async def wait_for_virtual_nodes(self, links: list[Link]) -> None:
        """Until the agent serves its webhook, has told of every target's room, and has nothing more to write."""
        by_name = self._needs.fleet.by_name
        has_room = {link.target: any(isinstance(each, Node) for each in by_name[link.target].objects) for link in links}
        versions: dict[str, int] = {}
        changed = completed = time.monotonic()

        async def is_done() -> bool:
            nonlocal versions, changed, completed
            nodes = await self._virtual_nodes()
            now, latest = time.monotonic(), {node.name: node.version for node in nodes}
            if latest != versions:
                versions, changed = latest, now
            if sum(bool(node.allocatable) or not has_room[node.target] for node in nodes) < len(links):
                completed = now
            return now - completed > _LONGEST_WAIT_FOR_QUIET or now - max(changed, completed) > _QUIET

        await self._until(admiralty.AGENT, is_done, _PATIENCE + _PATIENCE_PER_TARGET * len(links), poll=0.5)
        for namespace in self._needs.opted_in(self.name)[:1]:

            async def mutates(path: str = f"{path_of('Pod', namespace)}?dryRun=All") -> bool:
                try:
                    pod = await self._observer.call("POST", path, admiralty.PROBE)
                except StatusError as error:
                    # A quota refuses a pod only after the webhook has answered.
                    return "quota" in error.message
                return bool(pod["spec"]["schedulerName"] == keys.PROXY_SCHEDULER)

            await self._until("Admiralty's webhook", mutates)

    async def observe(self, kind: str, listed: asyncio.Event) -> None:
        """Goes straight to the server, and so sees every change whatever trouble its clients are in."""
        objects = Objects(self._observer, self._manifests)
        things, version = await objects.list(kind)
        self.seen += (Seen(0.0, thing) for thing in things)
        listed.set()
        async for thing, gone in objects.watch(kind, "", version):
            self.seen.append(Seen(time.time(), thing, gone))
        raise EngineError(f"kube-apiserver in {self.name} ended the watch of each {kind}, so changes would be missed")

    def objects_as(self, component: str) -> Objects:
        return Objects(self._client, self._manifests, component)

    async def _wait_for_registration(self, targets: int) -> float:
        """Delay the proxy scheduler until all virtual nodes exist, and return by how long.

        Where one Filter worker asks several targets, their order matters. A scheduler keeps its nodes in the order in
        which it heard of them, which is by name for those that it lists, and by chance while the agent registers them.
        The delay is a whole number of periods of the scheduler's slowest timer, which so keeps its phase.
        """
        began = time.monotonic()

        async def all_exist() -> bool:
            return len(await self._virtual_nodes()) >= targets

        await self._until(admiralty.AGENT, all_exist, _PATIENCE + _PATIENCE_PER_TARGET * targets, poll=1.0)
        delay = _FLUSH_PERIOD * math.ceil((time.monotonic() - began) / _FLUSH_PERIOD)
        await asyncio.sleep(began + delay - time.monotonic())
        return delay

    async def _virtual_nodes(self) -> list[Node]:
        listed, _ = await Objects(self._observer, self._manifests).list("Node")
        return [node for node in listed if isinstance(node, Node) and node.virtual]

    async def _furnish(self) -> None:
        order = list(API_VERSIONS)
        first: list[Object] = [*self._needs.priority_classes, *self.spec.objects]
        for thing in sorted(first, key=lambda thing: order.index(type(thing).__name__)):
            try:
                await Objects(self._observer, self._manifests).create(thing, may_exist=True)
            except StatusError as error:
                raise EngineError(
                    f"{self.name} refused the {type(thing).__name__} {thing.name}: {error.message}"
                ) from None

    async def _until_answered(self, what: str, path: str) -> None:
        async def answers() -> bool:
            with suppress(StatusError, *UNREACHABLE):
                await self._observer.call("GET", path)
                return True
            return False

        await self._until(what, answers)

    async def _until_logged(self, component: str, *any_of: str) -> float:
        follower = self.plane.sandbox.logs[component].follow()
        times: list[float] = []

        async def has_said() -> bool:
            lines = (klog.parse(text) for text in follower.new_lines() if any(words in text for words in any_of))
            times.extend(line.at for line in lines if line is not None)
            return bool(times)

        await self._until(component, has_said)
        return times[0]

    async def _until(
        self, what: str, is_done: Callable[[], Awaitable[bool]], patience: float = _PATIENCE, poll: float = _POLL
    ) -> None:
        try:
            async with asyncio.timeout(patience):
                while not await is_done():
                    await asyncio.sleep(poll)
        except TimeoutError:
            raise EngineError(f"{what} in {self.name} was not ready after {patience:.0f} s") from None
