"""Loads what a scenario names, and finds the mistakes that would otherwise show late, or never."""

import inspect
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from clusters.extensions import LOADING_PATIENCE
from clusters.scheduler.plugin import Plugin
from clusters.users.code import UsersCode
from clusters.users.guard import Guard, UsersCodeError
from clusters.users.plugins import PLAIN_POINTS, POINTS
from towtank.errors import suggest
from towtank.scenario.values import FieldError


def load(code: UsersCode, reference: str) -> Any:
    """Raises FieldError, counted from the entry."""
    if reference in code.live:
        return code.live[reference]
    where, _, attribute = reference.rpartition(":")
    if "<" in attribute or where == "__main__":
        raise FieldError(
            ["use"],
            f"{attribute} exists only in the process that made it; to use it on Ray, in a search or in a replay, "
            "define it at the top level of a file",
        )
    if where.endswith(".py") and where not in code:
        raise FieldError(["use"], f"there is no file {where}, beside the scenario or in the current folder")
    try:
        found = Guard(where).call("its import", code.module, where, patience=LOADING_PATIENCE)
    except UsersCodeError as error:
        cause = error.__cause__
        if isinstance(cause, SyntaxError):
            raise FieldError(["use"], f"{cause.filename}:{cause.lineno}: not valid Python: {cause.msg}") from None
        if isinstance(cause, ModuleNotFoundError) and f"{where}.".startswith(f"{cause.name}."):
            raise FieldError(
                ["use"], f"there is no module {where}; install it, or name its file, as in plugins.py:{attribute}"
            ) from None
        raise FieldError(["use"], str(error)) from cause
    for name in attribute.split("."):
        if not hasattr(found, name):
            known = [each for each, member in vars(found).items() if callable(member) and not each.startswith("_")]
            raise FieldError(["use"], f"{where} has no {name}; {suggest(name, known)}")
        found = getattr(found, name)
    return found


def vet_plugin(found: Any, arguments: Mapping[str, Any]) -> None:
    vet_subclass(found, Plugin)
    spellings = {point.replace("_", ""): point for point in POINTS} | {"normalizescore": "normalize_scores"}
    for name in dir(found):
        meant = spellings.get(name.replace("_", "").lower())
        if meant not in (None, name) and name[0] != "_" and callable(getattr(found, name)) and not _has(found, meant):
            raise FieldError(["use"], f'{found.__name__}.{name} would never be called; did you mean "{meant}"?')
    points = list(filter(partial(_has, found), POINTS))
    if not points:
        raise FieldError(["use"], f"{found.__name__} takes part in nothing; give it one of {', '.join(POINTS)}")
    for point in points:
        method, model = getattr(found, point), inspect.signature(getattr(Plugin, point))
        if point in PLAIN_POINTS and inspect.iscoroutinefunction(method):
            raise FieldError(["use"], f"{found.__name__}.{point} cannot wait; remove its `async`")
        if inspect.isfunction(inspect.getattr_static(found, point)):
            try:
                inspect.signature(method).bind(*model.parameters)
            except TypeError:
                expected = ", ".join(model.parameters)
                raise FieldError(["use"], f"{found.__name__}.{point} should take ({expected})") from None
    vet_arguments(found, "handle", arguments)


def vet_controller(found: Any, arguments: Mapping[str, Any]) -> None:
    if not callable(found) or (inspect.isclass(found) and issubclass(found, Plugin)):
        raise FieldError(["use"], "is no controller; name a function or a class that takes a towtank.Process")
    vet_arguments(found, "process", arguments)


def vet_subclass(found: Any, base: type) -> None:
    if not inspect.isclass(found) or not issubclass(found, base):
        name = getattr(found, "__name__", type(found).__name__)
        raise FieldError(["use"], f"{name} is not a subclass of towtank.{base.__name__}; derive it from that")


def vet_arguments(found: Any, first: str, arguments: Iterable[str]) -> None:
    try:
        signature = inspect.signature(found)
    except ValueError:
        raise FieldError(["use"], f"should be written in Python, and take `{first}`") from None
    try:
        signature.bind(first, **dict.fromkeys(arguments))
    except TypeError as error:
        names = ", ".join(signature.parameters)
        problem = f"{getattr(found, '__name__', 'it')}({names}) is given `{first}` and then `args`: {error}"
        raise FieldError(["args"], problem) from None


def _has(plugin: type[Plugin], point: str | None) -> bool:
    return point is not None and getattr(plugin, point) is not getattr(Plugin, point)
