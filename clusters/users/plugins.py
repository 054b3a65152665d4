"""Guards each extension point of a user's plugin, and checks what it returns."""

import inspect
from collections.abc import Callable
from typing import Any

from clusters.objects import Pod, marks
from clusters.process import Process
from clusters.scheduler.plugin import MAX_SCORE, Plugin, Status
from clusters.spec import Extension
from clusters.users.guard import Guard, UsersCodeError

POINTS = tuple(
    name
    for name, member in vars(Plugin).items()
    if inspect.isfunction(member) and name not in ("__init__", "takes_part")
)
# The points that run between two instants of model time.
PLAIN_POINTS = tuple(
    name for name in POINTS if "Awaitable" not in str(inspect.signature(getattr(Plugin, name)).return_annotation)
)
_CODES = ("unschedulable", "unresolvable", "error")
_MORE_CODES = {"pre_filter": "skip", "pre_score": "skip", "bind": "skip", "post_filter": "nominate"}


def guard_points(plugin: Plugin, guard: Guard, process: Process, extension: Extension) -> None:
    for point in POINTS:
        if plugin.takes_part(point) or point == "normalize_scores":
            setattr(plugin, point, _guarded(getattr(plugin, point), point, guard, process, extension))


def _guarded(
    method: Callable[..., Any], point: str, guard: Guard, process: Process, extension: Extension
) -> Callable[..., Any]:
    def checked(outcome: object, what: str, arguments: tuple[Any, ...]) -> object:
        if (expected := _expected(point, outcome, arguments)) is None:
            return outcome
        if inspect.iscoroutine(outcome):
            outcome.close()
        raise UsersCodeError(f"{guard.who} returned {outcome!r:.80} from {what}; {expected}")

    def plain(*arguments: Any) -> object:
        what = _about(point, arguments)
        return checked(guard.call(what, method, *arguments), what, arguments)

    async def waiting(*arguments: Any) -> object:
        what, now = _about(point, arguments), process.clock.now
        deadline = now + extension.timeout
        if now < extension.until / 2:
            # Just before the end, so that a hang in a short run is not passed over in silence.
            deadline = min(deadline, extension.until * 0.99)
        work = guard.call(what, method, *arguments)
        return checked(await guard.steps(what, work, process, deadline), what, arguments)

    return waiting if inspect.iscoroutinefunction(method) else plain


def _about(point: str, arguments: tuple[Any, ...]) -> str:
    for argument in arguments:
        if isinstance(argument, Pod):
            return f"{point} for the pod {marks.submitted_name(argument)}"
    return point


def _expected(point: str, outcome: object, arguments: tuple[Any, ...]) -> str | None:
    """What should have been returned, if `outcome` will not do."""
    if point == "score":
        return None if isinstance(outcome, int) else "return a whole number"
    if point == "normalize_scores":
        if not isinstance(outcome, list) or len(outcome) != len(arguments[-1]):
            return "return a list with a score for each node"
        if all(isinstance(score, int) and 0 <= score <= MAX_SCORE for score in outcome):
            return None
        return f"scores must be whole numbers from 0 to {MAX_SCORE}, as `score` gives them or once they are normalised"
    if outcome is None:
        return None
    if inspect.isawaitable(outcome):
        return "declare the method with `async def`, and await that"
    if not isinstance(outcome, Status):
        return "return None to let the pod pass, or a towtank.Status"
    return None if outcome.code in (*_CODES, _MORE_CODES.get(point)) else f"{outcome.code} has no meaning there"
