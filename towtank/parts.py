"""Short ways to write a part of a scenario in Python. Other keywords are the file format's keys, in snake_case."""

import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pydantic import ValidationError

from towtank.analysis.checks.check import Check
from towtank.errors import InputError
from towtank.manifests.fields import dotted, first_problem
from towtank.scenario.extending import ControllerUse, PluginUse, Use
from towtank.scenario.extensions.copies import is_everywhere
from towtank.scenario.model import Scenario

# A file, a result folder, a built-in name, YAML text, or what a file would hold.
Part: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Scenario

Amount: TypeAlias = str | int | float
# Seconds, or text such as "1m30s".
Time: TypeAlias = str | float


def target(
    name: str,
    *,
    count: int | None = None,
    nodes: int | Sequence[Mapping[str, Any]] = 1,
    cpu: Amount = 16,
    memory: Amount = "64Gi",
    **fields: Any,
) -> Part:
    """A target cluster, or `count` of them. A number of `nodes` gives node-0, node-1, ... with `cpu` and `memory`."""
    if isinstance(nodes, int):
        nodes = [{"name": "node", "count": nodes, "allocatable": {"cpu": cpu, "memory": memory}}]
    return {"targets": [{"name": name, "count": count, "nodes": nodes, **fields}]}


def pod(name: str, *, count: int | None = None, cpu: Amount = 1, memory: Amount = "1Gi", **fields: Any) -> Part:
    """A pod, or `count` of them. `requests` adds to `cpu` and `memory`."""
    requests = {"cpu": cpu, "memory": memory, **fields.pop("requests", {})}
    return {"workload": [{"name": name, "count": count, "requests": requests, **fields}]}


def event(at: Time, cluster: str | None = None, *, for_: Time | None = None, **action: Any) -> Part:
    """Something that happens, such as `event(20, "eu", api_server="hung", for_="45s")`."""
    return {"events": [{"at": at, "cluster": cluster, "for": for_, **action}]}


def plugin(
    use: type | str,
    scheduler: Literal["proxy", "candidate", "default"],
    *,
    clusters: Sequence[str] = (),
    timeout: Time | None = None,
    replaces: type | str | None = None,
    **args: Any,
) -> Part:
    """Add a plugin to one of the three schedulers, or put a class in the place of one of `towtank.builtin`.

    Other keywords go to its constructor.
    """
    fields = {"scheduler": scheduler, "clusters": clusters, "timeout": timeout, "replaces": _name(replaces)}
    return _using("plugins", PluginUse, use, **fields, args=args)


def controller(
    use: Callable[..., object] | str, *, clusters: Sequence[str] = (), replaces: type | str | None = None, **args: Any
) -> Part:
    """Add a controller: an async function, or a class, that takes a `Process` and these keywords.

    With `replaces`, it is instead a subclass of one of the controllers in `towtank.builtin`.
    """
    return _using("controllers", ControllerUse, use, clusters=clusters, replaces=_name(replaces), args=args)


def check(use: type[Check] | str, **args: Any) -> Part:
    """Add a check. Keywords go to its constructor."""
    return _using("checks", Use, use, args=args)


def _name(replaced: type | str | None) -> str | None:
    return replaced.__name__ if isinstance(replaced, type) else replaced


def _using(section: str, kind: type[Use], thing: object, **fields: Any) -> Part:
    given = {name: value for name, value in fields.items() if value not in ((), {})}
    try:
        use = kind.model_validate({"use": thing if isinstance(thing, str) else _reference(thing), **given})
    except ValidationError as error:
        problem = first_problem(error)
        raise InputError(f"{section.removesuffix('s')}: {dotted(problem.path)}: {problem}") from None
    if not isinstance(thing, str):
        use.stand_for(thing)
    return {section: [use]}


def _reference(thing: Any) -> str:
    """How another process, or a replay, finds it."""
    if not inspect.isclass(thing) and not inspect.isfunction(thing):
        raise InputError(f"pass the class or the function itself, with its arguments as keywords, not {thing!r}")
    module, name = thing.__module__, thing.__qualname__
    if module.startswith("towtank.") and getattr(sys.modules["towtank"], name, None) is thing:
        # Files keep this, so it must outlast the module.
        return f"towtank:{name}"
    file = getattr(sys.modules.get(module), "__file__", None)
    if file is None or not file.endswith(".py") or not Path(file).is_file():
        return f"{module}:{name}" if file and module != "__main__" else f"__main__:{name}"
    return f"{module if is_everywhere(module, Path(file)) else file}:{name}"
