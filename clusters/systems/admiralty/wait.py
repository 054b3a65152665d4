"""One wait on one chaperon: its polls, its deadline, and the record that it leaves in the log."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import TracebackType
from typing import Literal, Protocol, TypeVar

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, Throttled, Unanswered
from towtank.clusters.kube.api.idle_polls import Tally, Ticks
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.systems.admiralty.log import Waited, WaitOutcome
from towtank.clusters.systems.admiralty.objects import PodChaperon
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings

T = TypeVar("T", bound=PodChaperon | None)
Point = Literal["Filter", "Reserve", "PreBind"]

TIMED_OUT = "timed out waiting for the condition"


class Pace(Protocol):
    """When a wait looks again, and how."""

    def pause(self, wait: "Wait") -> Awaitable[bool | None]:
        """Gives True if it has put a newer chaperon in `wait.seen`, which saves the next call."""

    def open(self) -> None: ...

    def close(self) -> None: ...


class Polling(Ticks):
    """The pace of Admiralty as released: one call at each tick."""

    def pause(self, wait: "Wait") -> Awaitable[None]:
        return wait.clock.sleep_until(self.next_after(wait.clock.now))

    def open(self) -> None:
        pass

    def close(self) -> None:
        pass


class Wait(Tally):
    """Use it with `with`, and set `outcome` before you leave. An API error or the deadline does both for you."""

    seen: PodChaperon | None

    def __init__(
        self,
        handle: Handle,
        pod: Pod,
        point: Point,
        client: Client,
        read: Callable[["Wait"], Awaitable[PodChaperon | None]],
        pace: Pace,
        timeout: float = math.inf,
    ) -> None:
        self.clock = handle.process.clock
        self.pod, self.client = pod, client
        self.since = self.clock.now
        super().__init__(None if timeout == math.inf else self.since + timeout)
        self.outcome: WaitOutcome = "cancelled"
        self.message = ""
        self.background = False
        # True if `seen` was handed over from the step before, in place of a first look.
        self.handed_over = False
        self.on_look: Callable[[PodChaperon], None] | None = None
        self.ended = -math.inf
        self._handle, self._read, self._pace = handle, read, pace
        self._point: Point = point
        self._looked = self._expired = False

    async def look(self) -> PodChaperon | None:
        """The chaperon, at once the first time and later at the wait's pace."""
        if self._looked:
            up_to_date = await self._pace.pause(self)
        else:
            self._looked, up_to_date = True, self.handed_over
        if not up_to_date:
            await self.call(self._read)
        if self.on_look is not None and self.seen is not None:
            self.on_look(self.seen)
        return self.seen

    async def until(self, is_decisive: Callable[[PodChaperon | None], bool]) -> PodChaperon | None:
        """Look until the answer is decisive. A call that fails is only a poll that learnt nothing."""
        while True:
            with suppress(ApiError):
                if is_decisive(chaperon := await self.look()):
                    return chaperon

    async def call(self, make: Callable[["Wait"], Awaitable[T]]) -> T:
        """Make a call that reads or changes the chaperon, as part of this wait."""
        before = self.client.throttled
        answer = make(self)
        self.asked(self.clock.now, self.client.throttled - before)
        try:
            self.seen = chaperon = await answer
        except ApiError:
            self.asked_at = None
            raise
        self.asked_at = None
        return chaperon

    def move_to_background(self) -> None:
        """Log the wait so far as timed out, and go on with it outside the scheduling cycle."""
        self._record(self._timeout_outcome(), TIMED_OUT)
        self.since, self.calls, self.throttled, self.background = self.clock.now, 0, 0.0, True

    def __enter__(self) -> "Wait":
        self._pace.open()
        task = asyncio.current_task()
        assert task is not None
        self._task = task
        self._timer = self.clock.call_at(math.inf if self.deadline is None else self.deadline, self._expire)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        self.ended = self.clock.now
        self._timer.cancel()
        self._pace.close()
        handled = True
        if isinstance(error, ApiError):
            self.message = str(error)
            if isinstance(error, Unanswered):
                self.outcome = "no-answer"
            else:
                self.outcome = "throttled" if isinstance(error, Throttled) else "error"
        elif isinstance(error, asyncio.CancelledError):
            handled = self._expired and self._task.uncancel() == 0
            self.outcome, self.message = (self._timeout_outcome(), TIMED_OUT) if handled else ("cancelled", "")
        elif error is not None:
            return False
        self._record(self.outcome, self.message)
        return handled

    def _expire(self) -> None:
        self._expired = True
        self._task.cancel()

    def _timeout_outcome(self) -> WaitOutcome:
        """A poll that merely happens to be on its way at the deadline is no sign of a silent target."""
        if self.asked_at is None:
            return "timeout"
        if self.asked_at > self.clock.now:
            return "throttled"
        overdue = self.clock.now - self.asked_at > AdmiraltySettings.of(self._handle.settings).poll_interval
        return "no-answer" if overdue else "timeout" if self.seen else "throttled" if self.throttled else "no-answer"

    def _record(self, outcome: WaitOutcome, message: str) -> None:
        handle, seen = self._handle, self.seen
        record = Waited(
            *handle.about(self.pod),
            self._point,
            self.client.cluster,
            self.since,
            outcome,
            self.calls,
            min(self.throttled, self.clock.now - self.since),
            seen.name if seen else "",
            seen.version if seen else 0,
            seen.status.reason if seen else "",
            message,
            self.background,
        )
        handle.process.log(record)
