"""An asyncio event loop whose time is model time.

It has timers and tasks, and no sockets or threads. Whoever drives it decides how model time relates to
the wall clock: the virtual engine jumps from timer to timer, and an actor waits for each to fall due.
"""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from contextvars import Context
from heapq import heappop, heappush
from itertools import count
from typing import Any, TypeVar

T = TypeVar("T")

# Timers that are due together fire by rank, and within a rank in the order in which they were set. Only messages
# between sites have another rank than this.
OWN = 0
_RANK_SHIFT = 48


class Timer:
    """A callback that can be called off."""

    __slots__ = ("_arguments", "_callback")

    def __init__(self, callback: Callable[..., object], arguments: tuple[Any, ...]) -> None:
        self._callback: Callable[..., object] | None = callback
        self._arguments = arguments

    def cancel(self) -> None:
        self._callback, self._arguments = None, ()

    def fire(self) -> None:
        if self._callback is not None:
            self._callback(*self._arguments)


def resolve(future: asyncio.Future[None]) -> None:
    """Wake whoever waits on `future`, unless they have left."""
    if not future.done():
        future.set_result(None)


# When it is due, its place among those due with it, the callback, and its argument.
_Entry = tuple[float, int, Callable[[Any], object], Any]
# To a type checker the base is abstract in all that concerns sockets; at run time those methods only raise.
_Base: Any = asyncio.AbstractEventLoop
# Each heap ends with one of these, which never falls due, so that nobody need ask whether a heap is empty.
_NEVER: _Entry = (math.inf, -1, bool, None)
_LATEST = math.nextafter(math.inf, 0)


class ModelLoop(_Base):  # type: ignore[misc]
    def __init__(self, start: float = 0.0) -> None:
        self.now = start
        self._order = count()
        self._timers = [_NEVER]
        # Most timers are messages, which are due in milliseconds. In a heap of their own, they need not pass the
        # thousands of deadlines that are seconds away.
        self._messages = [_NEVER]
        self._ready: deque[tuple[Callable[..., object], Any, tuple[Any, ...]]] = deque()
        self._closed = False

    def post(self, due: float, callback: Callable[[T], object], argument: T) -> None:
        """The cheapest timer: it cannot be cancelled. Timers due together fire in the order they were set."""
        heappush(self._timers, (due, next(self._order), callback, argument))

    def post_ranked(self, due: float, rank: int, callback: Callable[[T], object], argument: T) -> None:
        heappush(self._messages, (due, (rank << _RANK_SHIFT) + next(self._order), callback, argument))

    def poster(self, callback: Callable[[T], object], rank: int = OWN) -> Callable[[float, T], None]:
        """`post` for one callback, without a second call: every message of a run goes through here."""
        messages, order, first = self._messages, self._order, rank << _RANK_SHIFT
        if rank == OWN:
            return lambda due, argument: heappush(messages, (due, next(order), callback, argument))

        def post(due: float, argument: T) -> None:
            # Some timers of this instant have fired already, so it could not take its place among them.
            if due <= self.now:
                due = math.nextafter(self.now, math.inf)
            heappush(messages, (due, first + next(order), callback, argument))

        return post

    def sleep_until(self, due: float) -> asyncio.Future[None]:
        future: asyncio.Future[None] = asyncio.Future(loop=self)
        heappush(self._timers, (due, next(self._order), resolve, future))
        return future

    def sleep(self, seconds: float) -> asyncio.Future[None]:
        return self.sleep_until(self.now + seconds)

    @property
    def next_due(self) -> float:
        return self.now if self._ready else min(self._timers[0][0], self._messages[0][0])

    @contextmanager
    def running(self) -> Iterator[None]:
        """Make this the thread's running loop, even from a callback of another one."""
        outer = asyncio._get_running_loop()
        asyncio._set_running_loop(self)
        try:
            yield
        finally:
            asyncio._set_running_loop(outer)

    def run_due(self, limit: float) -> None:
        """Run all that is due by `limit`, inside `running()`. Time stays at the last timer that fired."""
        ready, timers, messages, limit = self._ready, self._timers, self._messages, min(limit, _LATEST)
        while True:
            while ready:
                run, callback, arguments = ready.popleft()
                if len(arguments) == 1:
                    run(callback, arguments[0])
                else:
                    run(callback, *arguments)
            heap = messages if messages[0] < timers[0] else timers
            if heap[0][0] > limit:
                return
            due, _, callback, argument = heappop(heap)
            # A message from another actor may come late, and time never runs backwards.
            if due > self.now:
                self.now = due
            callback(argument)

    def fail(self, error: BaseException) -> None:
        """Raise `error` out of `run_due`."""
        self._ready.appendleft((_raise, error, ()))

    def close(self) -> None:
        self._closed = True
        self._timers[:] = self._messages[:] = [_NEVER]
        self._ready.clear()

    # What asyncio's tasks, futures, timeouts and locks ask of a loop.

    def time(self) -> float:
        return self.now

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> Any:
        # Tasks and futures always pass a context and never keep the handle, so they are spared one.
        if context is not None:
            self._ready.append((context.run, callback, args))
            return None
        timer = Timer(callback, args)
        self._ready.append((Timer.fire, timer, ()))
        return timer

    def call_at(self, when: float, callback: Any, *args: Any, context: Context | None = None) -> Any:
        timer = Timer(callback, args)
        if when != math.inf:
            self.post(when, Timer.fire, timer)
        return timer

    def call_later(self, delay: float, callback: Any, *args: Any, context: Context | None = None) -> Any:
        return self.call_at(self.now + delay, callback, *args)

    def create_future(self) -> asyncio.Future[Any]:
        return asyncio.Future(loop=self)

    def create_task(self, coro: Coroutine[Any, Any, T], **options: Any) -> asyncio.Task[T]:
        return asyncio.Task(coro, loop=self, name=options.get("name"), context=options.get("context"))

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        # Reached only from the garbage collector, whose timing must not steer a run. Every task of the
        # model has an owner that sees its errors.
        pass

    # Each new future asks. `bool()` is False, and spares it a call into Python.
    get_debug = bool

    def is_running(self) -> bool:
        return asyncio._get_running_loop() is self

    def is_closed(self) -> bool:
        return self._closed


def _raise(error: BaseException) -> None:
    raise error
