"""The manager's calls to one worker. They have no cache and no deadline, and each kind has its own rate limit."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.connection import CONNECTION_LOST
from towtank.clusters.kube.api.errors import NotFound, Unanswered
from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Job, Object, Pod
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.keys import ORIGIN
from towtank.clusters.systems.kueue.objects import Workload
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings

T = TypeVar("T", bound=Object)
R = TypeVar("R")

KINDS: tuple[type[Object], ...] = (Workload, Job, Pod)
# client-go repeats a read whose connection was lost, after this long.
_READ_RETRY = 1.0


class Clients:
    """Every attempt to connect makes new ones."""

    def __init__(self, process: Process, link: Link) -> None:
        settings = MultiKueueSettings.of(process.settings)
        limit = (settings.remote_qps, settings.remote_burst)
        self.clock, self.worker, self.ours = process.clock, link.target, Selector(ORIGIN, process.cluster)
        self.objects = {kind: process.client(*limit, link=link) for kind in KINDS}
        # A read of metadata alone goes through another client, with another bucket.
        self.metadata = {kind: process.client(*limit, link=link) for kind in (Job, Pod)}


@dataclass(slots=True)
class Stopwatch:
    """Where the time of a series of calls went."""

    throttled: float = 0.0
    # By worker.
    waited: dict[str, float] = field(default_factory=lambda: defaultdict(float))


class Remote:
    def __init__(self, clients: Clients, stopwatch: Stopwatch) -> None:
        self.origin, self._clients, self._stopwatch = clients.ours.value, clients, stopwatch

    async def get(self, kind: type[T], namespace: str, name: str) -> T | None:
        return await self._read(self._clients.objects[kind], lambda client: client.get(kind, namespace, name))

    async def get_metadata(self, kind: type[Job | Pod], namespace: str, name: str) -> Object | None:
        return await self._read(self._clients.metadata[kind], lambda client: client.get(kind, namespace, name))

    async def copies(self) -> tuple[Workload, ...]:
        ours = self._clients.ours
        return await self._read(self._clients.objects[Workload], lambda client: client.list(Workload, "", ours))

    async def create(self, thing: Object) -> None:
        await self._call(self._clients.objects[type(thing)], lambda client: client.create(thing))

    async def update_status(self, thing: Object) -> None:
        await self._call(self._clients.objects[type(thing)], lambda client: client.update_status(thing))

    async def delete(self, thing: Object) -> None:
        with suppress(NotFound):
            await self._call(self._clients.objects[type(thing)], lambda client: client.delete(thing))

    async def _read(self, client: Client, send: Callable[[Client], Awaitable[R]]) -> R:
        while True:
            try:
                return await self._call(client, send)
            except Unanswered as error:
                if str(error) != CONNECTION_LOST:
                    raise
            await self._clients.clock.sleep(_READ_RETRY)
            self._stopwatch.waited[self._clients.worker] += _READ_RETRY

    async def _call(self, client: Client, send: Callable[[Client], Awaitable[R]]) -> R:
        clock, before = self._clients.clock, client.throttled
        began, reply = clock.now, send(client)
        throttled = client.throttled - before
        try:
            return await reply
        finally:
            self._stopwatch.throttled += throttled
            self._stopwatch.waited[self._clients.worker] += clock.now - began - throttled
