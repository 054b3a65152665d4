"""A controller: a queue of keys, and workers that reconcile them. No two work on one key at a time."""

import asyncio
import math
from collections import deque
from collections.abc import Awaitable, Callable, Container, Coroutine, Iterable, Sequence
from functools import partial
from heapq import heappop, heappush
from itertools import count
from typing import Any, Protocol, TypeVar

from towtank.clusters.kube.api.client import TokenBucket
from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.api.informer import Informer
from towtank.clusters.sim.scope import Scope, Ticker

T = TypeVar("T")
# Returns how soon it wants to see the key again, if at all. An ApiError means try again, with backoff.
Reconcile = Callable[[str], Awaitable[float | None]]

_FIRST_RETRY, _LONGEST_RETRY = 0.005, 1000.0
_RETRIES_A_SECOND, _RETRY_BURST = 10.0, 100


class Syncing(Protocol):
    """An informer, or anything else that a worker must wait for before it starts."""

    async def synced(self) -> None: ...


class Controller:
    """A controller that has client-go's work queue."""

    _forgets_on_requeue = False

    def __init__(self, scope: Scope, reconcile: Reconcile, caches: Sequence[Syncing] = (), *, workers: int = 1) -> None:
        """The workers start once `caches` are filled."""
        self._scope, self._reconcile = scope, reconcile
        self._queue: deque[str] | _ByTicket = deque()
        # The keys that wait for a pass. Adding one of them again changes nothing.
        self.dirty: set[str] = set()
        self._current: set[str] = set()
        self._idle: list[asyncio.Future[None]] = []
        # Workers are started when they are first needed.
        self._caches, self._unstarted = caches, workers - 1
        self._informers = [cache for cache in caches if isinstance(cache, Informer)]
        self._failures: dict[str, int] = {}
        self._retries = TokenBucket(_RETRIES_A_SECOND, _RETRY_BURST)
        self._due: dict[str, float] = {}
        # Keys whose last reconcile made a call or failed. Any other would do nothing if it ran again.
        self._unsettled: set[str] = set()
        # Keys that a resync has queued with nothing to do. They are passed over, unless they are added meanwhile.
        self._placeholders: set[str] = set()
        self._resync: Ticker | None = None
        scope.spawn(self._work())

    def resync_every(self, period: float, name: str, keys: Callable[[], Iterable[str]], *, skip_idle: bool) -> None:
        """Queue all of `keys()` now and then, as an informer's resync does."""

        def tick() -> bool:
            needed = not skip_idle or not self._idle or bool(self._current) or bool(self._unsettled)
            if needed:
                known = dict.fromkeys(keys())
                self._unsettled.intersection_update(known)
                self._add_for_resync(known, self._unsettled.union(self._current, self._due) if skip_idle else known)
            return needed

        self._resync = Ticker(self._scope, f"resync {name}", period, tick, skip_idle=skip_idle)
        self._resync.arm()

    def add(self, key: str) -> None:
        if key in self.dirty:
            return
        self.dirty.add(key)
        if key in self._placeholders:
            self._placeholders.remove(key)
        elif key not in self._current:
            self._queue.append(key)
            self._wake_a_worker()

    def can_skip(self, key: str) -> bool:
        """Whether a pass over `key` would start at once, and leave no trace if it found nothing to do.

        While an informer tells of a whole list, even such a pass decides which controller wakes first for the next key.
        """
        if not self._idle or self._current or key in self._failures:
            return False
        for cache in self._informers:  # noqa: SIM110 - a generator would take longer than the pass
            if cache.is_listing:
                return False
        return True

    def add_unless_settled(self, key: str) -> None:
        """For a change to something that a pass does not act on. It would only repeat a last pass that did nothing.

        Whatever else a pass reads must queue the key when it changes, or call `leave_for_resync`.
        """
        if key in self._unsettled or not self.can_drop(key):
            self.add(key)

    def can_drop(self, key: str) -> bool:
        """As `can_skip`, for a queue in which adding a key also calls off the pass that it waits for."""
        return key not in self._due and self.can_skip(key)

    def leave_for_resync(self, key: str) -> None:
        """Note that a key has work to do, though no handler queues it."""
        self._unsettled.add(key)
        if key in self._placeholders:
            self.add(key)
        if self._resync is not None:
            self._resync.arm()

    def add_after(self, key: str, delay: float) -> None:
        """A key waits once, for the earliest of its times."""
        due = self._scope.clock.now + delay
        if due < self._due.get(key, math.inf):
            self._due[key] = due
            self._scope.call_at(due, partial(self._add_if_due, key, due))

    def _add_for_resync(self, keys: Iterable[str], may_have_work: Container[str]) -> None:
        """Even a key with nothing to do takes its place in the queue, since it may have work when its turn comes."""
        dirty, placeholders, append = self.dirty, self._placeholders, self._queue.append
        for key in keys:
            if key in may_have_work:
                self.add(key)
            elif key not in dirty and key not in placeholders:
                placeholders.add(key)
                append(key)
        if placeholders:
            self._wake_a_worker()

    def _wake_a_worker(self) -> None:
        if self._idle:
            if not (idle := self._idle.pop()).done():
                idle.set_result(None)
        elif self._unstarted:
            self._unstarted -= 1
            self._scope.spawn(self._work())

    def _retry_delay(self, backoff: float) -> float:
        """All keys share one bucket of retries."""
        return max(backoff, self._retries.take(self._scope.clock.now))

    def _add_if_due(self, key: str, due: float) -> None:
        if self._due.get(key) == due:
            del self._due[key]
            self.add(key)

    async def _work(self) -> None:
        for cache in self._caches:
            await cache.synced()
        clock, queue, dirty, failures = self._scope.clock, self._queue, self.dirty, self._failures
        while True:
            while not queue:
                self._idle.append(asyncio.Future(loop=clock))
                await self._idle[-1]
            if (key := queue.popleft()) not in dirty:
                self._placeholders.remove(key)
                continue
            self._current.add(key)
            dirty.remove(key)
            self._unsettled.discard(key)
            began = clock.now
            if (resync := self._resync) is not None and not resync.armed:
                resync.arm()
            try:
                again = await self._reconcile(key)
            except ApiError:
                began = -math.inf
                earlier = failures.get(key, 0)
                failures[key] = earlier + 1
                backoff = min(_FIRST_RETRY * 2 ** min(earlier, 30), _LONGEST_RETRY)
                self.add_after(key, self._retry_delay(backoff))
            else:
                if again is not None:
                    self.add_after(key, again)
                if failures and (again is None or self._forgets_on_requeue):
                    failures.pop(key, None)
            if clock.now != began:
                self._unsettled.add(key)
            self._current.remove(key)
            if key in dirty:
                queue.append(key)


class _ByTicket:
    """Keys in the order in which they got their tickets, which may be earlier than when they were appended."""

    def __init__(self) -> None:
        self.tickets: dict[str, int] = {}
        self._heap: list[tuple[int, str]] = []

    def __bool__(self) -> bool:
        return bool(self._heap)

    def append(self, key: str) -> None:
        heappush(self._heap, (self.tickets[key], key))

    def popleft(self) -> str:
        key = heappop(self._heap)[1]
        del self.tickets[key]
        return key


class Reconciler(Controller):
    """A controller that has controller-runtime's queue, which holds a key once, whether it is due now or later.

    A key that is added while a worker has it takes its place in the queue then, and not when that worker is done.
    """

    _forgets_on_requeue = True

    def __init__(self, scope: Scope, reconcile: Reconcile, caches: Sequence[Syncing] = (), *, workers: int = 1) -> None:
        super().__init__(scope, reconcile, caches, workers=workers)
        self._queue = ordered = _ByTicket()
        self._tickets, self._numbers = ordered.tickets, count()

    def add(self, key: str) -> None:
        self._due.pop(key, None)
        self._tickets.setdefault(key, next(self._numbers))
        super().add(key)

    def add_after(self, key: str, delay: float) -> None:
        if key not in self.dirty:
            self._tickets.setdefault(key, next(self._numbers))
            super().add_after(key, delay)

    def _add_if_due(self, key: str, due: float) -> None:
        # A key whose time comes goes to the back. One that an event hurries keeps its earlier place.
        if self._due.get(key) == due:
            del self._tickets[key]
            self.add(key)

    def _retry_delay(self, backoff: float) -> float:
        return backoff


async def all_of(scope: Scope, calls: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Make the calls side by side. When all have ended, raises the first ApiError among them, if there is one."""

    async def outcome(call: Coroutine[Any, Any, T]) -> T | ApiError:
        try:
            return await call
        except ApiError as error:
            return error

    tasks = []
    for call in calls:
        tasks.append(task := scope.spawn(outcome(call)))
        # A task that is cancelled before its first step would leave the call never awaited.
        task.add_done_callback(lambda _, call=call: call.close())  # type: ignore[misc]
    results = []
    for result in [await task for task in tasks]:
        if isinstance(result, ApiError):
            raise result
        results.append(result)
    return results
