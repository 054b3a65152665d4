"""Calls users' code so that, if it raises or hangs, the error says whose it was and at which line."""

import asyncio
import math
import os
import sysconfig
import traceback
import types
from collections.abc import Callable, Coroutine, Generator
from threading import get_ident
from typing import Any, NamedTuple, TypeVar

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.process import Process
from towtank.clusters.sim.scope import ComponentError

T = TypeVar("T")

_PYTHONS_OWN = (sysconfig.get_path("stdlib") + os.sep, "<frozen")
# A coroutine that is resumed this often at one instant is in a loop that lets no model time pass.
_MOST_STEPS = 100_000
# An API call that takes longer than this was held up by a fault or a rate limit, which is not the caller's doing.
_SLOW_CALL = 1.0


class Call(NamedTuple):
    who: str
    what: str
    # How many times the usual patience it gets.
    patience: int

    def overdue(self, place: str = "") -> str:
        return (
            f"{self.who} hung in {self.what}{place}: it did not return within {Overdue.after * self.patience:g} s of "
            "real time; look for an endless loop or a blocking call, and wait only with `await`"
        )


class Overdue(BaseException):
    """Raised inside a call that is broken off. It passes `except Exception`."""

    # Wall seconds that one call may take.
    after = 10.0


# The call into users' code that each thread is in. `towtank.actors.watchdog` looks here for one that never returns,
# and tells calls apart by the identity of their tuples.
CALLS: dict[int, Call | None] = {}


class UsersCodeError(ComponentError):
    """An error in users' code, whose message already names the culprit."""


def place_of(error: BaseException) -> str:
    """` at FILE:LINE`, of the innermost frame that is the user's."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        file, module = frame.f_code.co_filename, frame.f_globals.get("__name__", "")
        if not file.startswith(_PYTHONS_OWN) and module.partition(".")[0] != "towtank":
            return f" at {file}:{line}"
    return ""


class Guard:
    def __init__(self, who: str, lets_through: tuple[type[Exception], ...] = ()) -> None:
        self.who = who
        self._lets_through: tuple[type[Exception], ...] = (UsersCodeError, *lets_through)

    def call(self, what: str, function: Callable[..., T], *arguments: Any, patience: int = 1) -> T:
        """`patience` multiplies the watchdog's."""
        thread, call = get_ident(), Call(self.who, what, patience)
        outer = CALLS.get(thread)
        try:
            try:
                CALLS[thread] = call
                return function(*arguments)
            finally:
                CALLS[thread] = outer
        except self._lets_through:
            raise
        except Overdue as error:
            raise UsersCodeError(call.overdue(place_of(error))) from error
        except (Exception, SystemExit) as error:
            hint = "; any API call can fail, so catch towtank.ApiError" if isinstance(error, ApiError) else ""
            text = f": {error}" if str(error) else ""
            problem = f"raised {type(error).__name__} in {what}{place_of(error)}{text}{hint}"
            raise UsersCodeError(f"{self.who} {problem}") from error

    @types.coroutine
    def steps(
        self, what: str, work: Coroutine[Any, Any, T], process: Process, deadline: float = math.inf
    ) -> Generator[Any, Any, T]:
        """Await `work`, guarding each stretch between two of its waits. It has hung if it lasts past `deadline`."""
        clock, began = process.clock, process.clock.now
        instant, steps = began, 0
        thrown: BaseException | None = None

        def hung(problem: str) -> UsersCodeError:
            frame = getattr(work, "cr_frame", None)
            place = f" at {frame.f_code.co_filename}:{frame.f_lineno}" if frame else ""
            return UsersCodeError(f"{self.who} hung in {what}{place}: {problem}")

        def too_long() -> UsersCodeError:
            return hung(
                f"it has waited since {began:.1f} s, for {clock.now - began:.0f} s of model time; "
                "if it is meant to wait so long, give the plugin a longer `timeout`"
            )

        while True:
            done, awaited = self.call(what, _resume, work, thrown)
            if done:
                return awaited  # type: ignore[no-any-return]
            instant, steps = clock.now, steps + 1 if clock.now == instant else 0
            if steps > _MOST_STEPS:
                raise hung("it loops without letting model time pass; await a sleep above zero in the loop")
            calls_api = deadline < math.inf and process.is_calling(awaited)
            alarm = clock.call_at(math.inf if calls_api else deadline, lambda: clock.fail(too_long()))
            try:
                thrown = None
                yield awaited
            except BaseException as error:
                thrown = error
            alarm.cancel()
            if calls_api and clock.now - instant > _SLOW_CALL:
                deadline += clock.now - instant
            elif calls_api and clock.now > deadline:
                raise too_long()


def _resume(work: Coroutine[Any, Any, Any], thrown: BaseException | None) -> tuple[bool, Any]:
    """Whether it has returned, and what it returned or awaits."""
    try:
        return False, work.send(None) if thrown is None else work.throw(thrown)
    except StopIteration as stop:
        return True, stop.value
    except asyncio.CancelledError as error:
        # Let through, it would end the scheduler's own task without a word.
        if (task := asyncio.current_task()) is not None and not task.cancelling():
            raise RuntimeError("it awaited something that was cancelled").with_traceback(error.__traceback__) from None
        raise
