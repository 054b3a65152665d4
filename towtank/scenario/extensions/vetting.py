"""Loads what a scenario names, and finds the mistakes that would otherwise show late, or never."""

import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from types import CodeType
from typing import Any

from towtank.clusters.fleet.extensions.building import LOADING_PATIENCE
from towtank.clusters.fleet.extensions.code import UsersCode
from towtank.clusters.fleet.extensions.guard import Guard, UsersCodeError
from towtank.clusters.fleet.extensions.overrides import PLAIN_POINTS, is_overridden, public_methods
from towtank.clusters.kube.scheduler.plugin import POINTS, Plugin
from towtank.errors import suggest
from towtank.manifests.fields import FieldError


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
    if not where.endswith(".py"):
        _check_not_pythons_own(where, reference)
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
    _check_not_pythons_own(str(getattr(found, "__module__", "")), reference)
    return found


def _check_not_pythons_own(module: str, reference: str) -> None:
    """With the right `args`, some of Python's own classes would run a scenario's text as code or as a command."""
    if module.partition(".")[0] in sys.stdlib_module_names:
        raise FieldError(["use"], f"{reference} is a part of Python itself; name a plugin, a controller or a check")


def vet_plugin(found: Any, arguments: Mapping[str, Any]) -> list[str]:
    """Returns warnings."""
    vet_subclass(found, Plugin)
    spellings = {point.replace("_", ""): point for point in POINTS} | {"normalizescore": "normalize_scores"}
    for name in dir(found):
        meant = spellings.get(name.replace("_", "").lower())
        if meant not in (None, name) and name[0] != "_" and callable(getattr(found, name)) and not _has(found, meant):
            raise FieldError(["use"], f'{found.__name__}.{name} would never be called; did you mean "{meant}"?')
    points = list(filter(partial(_has, found), POINTS))
    warnings = _never_called(found, Plugin)
    if not points and not warnings:
        raise FieldError(["use"], f"{found.__name__} takes part in nothing; give it one of {', '.join(POINTS)}")
    for point in points:
        _vet_override(found, Plugin, point, may_wait=point not in PLAIN_POINTS)
    vet_arguments(found, ["handle"], arguments)
    return warnings


def vet_replacement(found: Any, built_in: type, arguments: Mapping[str, Any]) -> list[str]:
    """Any plugin may stand in for a plugin. Anything else needs a subclass. Returns warnings."""
    if issubclass(built_in, Plugin) and not (inspect.isclass(found) and issubclass(found, built_in)):
        return vet_plugin(found, arguments)
    vet_subclass(found, built_in, "towtank.builtin")
    for name in filter(partial(is_overridden, found), public_methods(built_in)):
        if issubclass(built_in, Plugin) and name in POINTS:
            _vet_override(found, built_in, name, may_wait=name not in PLAIN_POINTS)
            continue
        waits = inspect.iscoroutinefunction(getattr(built_in, name))
        _vet_override(found, built_in, name, may_wait=waits)
        if waits and not inspect.iscoroutinefunction(getattr(found, name)):
            raise FieldError(["use"], f"{found.__name__}.{name} is awaited; declare it with `async def`")
    vet_arguments(found, list(inspect.signature(built_in).parameters), arguments)
    return _never_called(found, built_in)


def _vet_override(found: Any, base: type, name: str, *, may_wait: bool) -> None:
    method, model = getattr(found, name), inspect.signature(getattr(base, name))
    if not may_wait and inspect.iscoroutinefunction(method):
        raise FieldError(["use"], f"{found.__name__}.{name} cannot wait; remove its `async`")
    if inspect.isfunction(inspect.getattr_static(found, name)):
        try:
            inspect.signature(method).bind(*model.parameters)
        except TypeError:
            raise FieldError(["use"], f"{found.__name__}.{name} should take ({', '.join(model.parameters)})") from None


def _never_called(found: type, base: type) -> list[str]:
    """Warns of each public method that is no hook of `base`, and that the class does not use itself."""
    members = {name: inspect.unwrap(member) for name, member in inspect.getmembers_static(found, inspect.isfunction)}
    own = {name: member for name, member in members.items() if is_overridden(found, name)}
    getters = [
        member.fget
        for _, member in inspect.getmembers_static(found, inspect.isdatadescriptor)
        if isinstance(member, property)
    ]
    used = {name for each in (*own.values(), *getters) if each is not None for name in _names_in(each.__code__)}
    hooks = public_methods(base)
    return [
        f"towtank never calls {found.__name__}.{name}; it calls only {', '.join(hooks)}"
        for name in own
        if not name.startswith("_") and name not in used and not hasattr(base, name)
    ]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def vet_controller(found: Any, arguments: Mapping[str, Any]) -> None:
    if not callable(found) or (inspect.isclass(found) and issubclass(found, Plugin)):
        raise FieldError(["use"], "is no controller; name a function or a class that takes a towtank.Process")
    vet_arguments(found, ["process"], arguments)


def vet_subclass(found: Any, base: type, home: str = "towtank") -> None:
    if not inspect.isclass(found) or not issubclass(found, base):
        name = getattr(found, "__name__", type(found).__name__)
        raise FieldError(["use"], f"{name} is not a subclass of {home}.{base.__name__}; derive it from that")


def vet_arguments(found: Any, handed: Sequence[str], arguments: Iterable[str]) -> None:
    """`handed` names what towtank passes first."""
    first = "`, `".join(handed)
    try:
        signature = inspect.signature(found)
    except ValueError:
        raise FieldError(["use"], f"should be written in Python, and take `{first}`") from None
    try:
        signature.bind(*handed, **dict.fromkeys(arguments))
    except TypeError as error:
        names = ", ".join(signature.parameters)
        problem = f"{getattr(found, '__name__', 'it')}({names}) is given `{first}` and then `args`: {error}"
        raise FieldError(["args"], problem) from None


def _has(plugin: type[Plugin], point: str | None) -> bool:
    return point is not None and getattr(plugin, point) is not getattr(Plugin, point)
