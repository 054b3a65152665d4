"""Guards each method with which a user's class overrides a built-in one, and checks what it returns."""

import inspect
from collections.abc import Callable
from typing import Any

from towtank.clusters.fleet.extensions.guard import Guard, UsersCodeError
from towtank.clusters.fleet.spec import Extension
from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.objects import Pod, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.plugin import MAX_SCORE, POINTS, Plugin
from towtank.clusters.kube.scheduler.status import Status

# The points that run between two instants of model time.
PLAIN_POINTS = tuple(
    name for name in POINTS if "Awaitable" not in str(inspect.signature(getattr(Plugin, name)).return_annotation)
)
_CODES = ("unschedulable", "unresolvable", "error")
_MORE_CODES = {"pre_filter": "skip", "pre_score": "skip", "bind": "skip", "post_filter": "nominate"}


def public_methods(built_in: type) -> list[str]:
    return [
        name
        for name, _ in inspect.getmembers(built_in, inspect.isfunction)
        if not name.startswith("_") and name != "takes_part"
    ]


def is_overridden(kind: type, name: str) -> bool:
    """Whether the class has this method from a class of the user's."""
    return hasattr(kind, name) and not str(getattr(getattr(kind, name), "__module__", "")).startswith(
        "towtank.clusters."
    )


def guard_overrides(made: object, built_in: type, guard: Guard, process: Process, extension: Extension) -> None:
    for name in public_methods(built_in):
        # A user's raw scores are checked as they come out of the inherited normalisation.
        if is_overridden(type(made), name) or name == "normalize_scores":
            # Any other method is called by built-in code that knows what to do when an API call fails.
            own = guard if name in POINTS else Guard(guard.who, lets_through=(ApiError,))
            setattr(made, name, _guarded(getattr(made, name), name, own, process, extension))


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
            return f"{point} for the pod {submitted_name(argument)}"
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
    if point not in POINTS and not inspect.isawaitable(outcome):
        return None
    if inspect.isawaitable(outcome):
        return "declare the method with `async def`, and await that"
    if not isinstance(outcome, Status):
        return "return None to let the pod pass, or a towtank.Status"
    return None if outcome.code in (*_CODES, _MORE_CODES.get(point)) else f"{outcome.code} has no meaning there"
