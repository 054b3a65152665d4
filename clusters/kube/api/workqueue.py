"""A controller: a queue of keys, and one worker that reconciles them in turn."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Protocol

from towtank.clusters.kube.api.client import TokenBucket
from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.sim.scope import Scope, Ticker

# Returns how soon it wants to see the key again, if at all. An ApiError means try again, with backoff.
Reconcile = Callable[[str], Awaitable[float | None]]

_FIRST_RETRY, _LONGEST_RETRY = 0.005, 1000.0
_RETRIES_A_SECOND, _RETRY_BURST = 10.0, 100


class Syncing(Protocol):
    """An informer, or anything else that a worker must wait for before it starts."""

    async def synced(self) -> None: ...


class Controller:
    def __init__(self, scope: Scope, reconcile: Reconcile, caches: Sequence[Syncing] = ()) -> None:
        """The worker starts once `caches` are filled."""
        self._scope, self._reconcile = scope, reconcile
        self._queue: deque[str] = deque()
        # The keys that wait for a pass. Adding one of them again changes nothing.
        self.dirty: set[str] = set()
        self._current: str | None = None
        self._idle: asyncio.Future[None] | None = None
        self._failures: dict[str, int] = {}
        self._retries = TokenBucket(_RETRIES_A_SECOND, _RETRY_BURST)
        self._due: dict[str, float] = {}
        # Keys whose last reconcile made a call or failed. Any other would do nothing if it ran again.
        self._unsettled: set[str] = set()
        self._resync: Ticker | None = None
        scope.spawn(self._work(caches))

    def resync_every(self, period: float, name: str, keys: Callable[[], Iterable[str]], *, skip_idle: bool) -> None:
        """Queue all of `keys()` now and then, as an informer's resync does."""

        def tick() -> bool:
            needed = not skip_idle or self._idle is None or bool(self._unsettled)
            if needed:
                known = dict.fromkeys(keys())
                self._unsettled.intersection_update(known)
                for key in known:
                    if key not in self.dirty:
                        self.add(key)
            return needed

        self._resync = Ticker(self._scope, f"resync {name}", period, tick, skip_idle=skip_idle)
        self._resync.arm()

    def add(self, key: str) -> None:
        if key in self.dirty:
            return
        self.dirty.add(key)
        if key != self._current:
            self._queue.append(key)
            if (idle := self._idle) is not None:
                self._idle = None
                if not idle.done():
                    idle.set_result(None)

    def is_at_rest(self, key: str) -> bool:
        """Whether a pass over `key` would start at once, and leave no trace if it found nothing to do."""
        return self._idle is not None and key not in self._failures

    def leave_for_resync(self, key: str) -> None:
        """Note that a key has work to do, though no handler queues it."""
        self._unsettled.add(key)
        if self._resync is not None:
            self._resync.arm()

    def add_after(self, key: str, delay: float) -> None:
        """A key waits once, for the earliest of its times."""
        due = self._scope.clock.now + delay
        if due < self._due.get(key, math.inf):
            self._due[key] = due
            self._scope.call_at(due, partial(self._add_if_due, key, due))

    def _add_if_due(self, key: str, due: float) -> None:
        if self._due.get(key) == due:
            del self._due[key]
            self.add(key)

    async def _work(self, caches: Sequence[Syncing]) -> None:
        for cache in caches:
            await cache.synced()
        clock, queue, dirty, failures = self._scope.clock, self._queue, self.dirty, self._failures
        while True:
            if not queue:
                self._idle = asyncio.Future(loop=clock)
                await self._idle
            self._current = key = queue.popleft()
            dirty.remove(key)
            self._unsettled.discard(key)
            began = clock.now
            if (resync := self._resync) is not None and not resync.armed:
                resync.arm()
            try:
                again = await self._reconcile(key)
            except ApiError:
                began = -math.inf
                count = failures.get(key, 0)
                failures[key] = count + 1
                backoff = min(_FIRST_RETRY * 2 ** min(count, 30), _LONGEST_RETRY)
                self.add_after(key, max(backoff, self._retries.take(clock.now)))
            else:
                if again is not None:
                    self.add_after(key, again)
                elif failures:
                    failures.pop(key, None)
            if clock.now != began and resync is not None:
                self._unsettled.add(key)
            self._current = None
            if key in dirty:
                queue.append(key)
