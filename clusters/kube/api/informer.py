"""A cache of one kind of object, which trails the server by the watch's lag and lists again when it breaks."""

import asyncio
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.api.messages import Selector, WatchEvent
from towtank.clusters.kube.objects import Object
from towtank.clusters.sim.loop import resolve
from towtank.clusters.sim.scope import Scope

T = TypeVar("T", bound=Object)
# Called with the object before and after; the first is None for a new one, and the second for a deleted one.
Handler = Callable[[T | None, T | None], None]

# The reflector's backoff, which jitter stretches by up to as much again.
_FIRST_RETRY, _LONGEST_RETRY, _RETRY_RESET = 0.8, 30.0, 120.0


class Informer(Generic[T]):
    def __init__(
        self, scope: Scope, client: Client, kind: type[T], namespace: str = "", selector: Selector | None = None
    ) -> None:
        self.objects: dict[str, T] = {}
        self._scope = scope
        self._handlers: list[Handler[T]] = []
        self._tombstone_handlers: list[Callable[[T], None]] = []
        self.has_synced = False
        # True while the handlers are told of a whole list, with nothing else running in between.
        self.is_listing = False
        # Futures, since a large fleet has very many informers and each asyncio.Event takes a kilobyte.
        self._waiting_for_sync: list[asyncio.Future[None]] = []
        self._broken: asyncio.Future[None] = scope.clock.create_future()
        scope.spawn(self._follow(client, kind, namespace, selector))

    def get(self, namespace: str, name: str) -> T | None:
        return self.objects.get(f"{namespace}/{name}")

    def on_change(self, handler: Handler[T]) -> None:
        self._handlers.append(handler)
        for thing in self.objects.values():
            handler(None, thing)

    def on_tombstone(self, handler: Callable[[T], None]) -> None:
        """Also tell `handler` of each deletion that only a new list found. It gets the last copy, which may be old."""
        self._tombstone_handlers.append(handler)

    async def synced(self) -> None:
        """Wait for the first list."""
        if not self.has_synced:
            self._waiting_for_sync.append(self._scope.clock.create_future())
            await self._waiting_for_sync[-1]

    async def _follow(self, client: Client, kind: type[T], namespace: str, selector: Selector | None) -> None:
        clock, retry, failures, last_failure = self._scope.clock, _FIRST_RETRY, 0, -_RETRY_RESET
        while True:
            listing, stop = client.watch(kind, namespace, selector, self._take)
            try:
                self._replace(await listing)
                await self._broken
            except ApiError:
                pass
            stop()
            self._broken = clock.create_future()
            if clock.now - last_failure > _RETRY_RESET:
                retry = _FIRST_RETRY
            failures, last_failure = failures + 1, clock.now
            stretch = self._scope.chance.about("relist", client.cluster).draw(kind.__name__, failures)
            await clock.sleep(retry * (1 + stretch))
            retry = min(2 * retry, _LONGEST_RETRY)

    def _replace(self, listed: tuple[T, ...]) -> None:
        keys = {thing.key for thing in listed}
        self.is_listing = True
        for thing in listed:
            self._take(WatchEvent(0, "written", thing))
        for key in [key for key in self.objects if key not in keys]:
            self._bury(key)
        self.is_listing, self.has_synced = False, True
        for waiter in self._waiting_for_sync:
            resolve(waiter)
        self._waiting_for_sync.clear()

    def _take(self, event: WatchEvent) -> None:
        new: Any = event.object
        if event.change != "written":
            if event.change == "broken":
                resolve(self._broken)
            elif (last := self.objects.pop(new.key, None)) is not None:
                self._tell(last, None)
            return
        # This is `new.key`, without a call for every event of every watch.
        key = f"{new.namespace}/{new.name}"
        old = self.objects.get(key)
        if old is not None:
            if old.uid != new.uid:
                # It was deleted and made again while the watch was down.
                self._bury(key)
                old = None
            elif old.version == new.version:
                return
        self.objects[key] = new
        for handler in self._handlers:
            handler(old, new)

    def _bury(self, key: str) -> None:
        last = self.objects.pop(key)
        self._tell(last, None)
        for handler in self._tombstone_handlers:
            handler(last)

    def _tell(self, old: T | None, new: T | None) -> None:
        for handler in self._handlers:
            handler(old, new)
