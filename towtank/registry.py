"""The systems that the front door knows, and the loading of their parts.

A system's package has one module for each job that it takes part in, such as `plan`, `analysis` or `advice`. The job
declares a base class and asks for the systems' subclasses of it, so it names no system. A part is imported only when
its job first asks, which keeps start-up fast.
"""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import TypeVar

T = TypeVar("T")

PACKAGES = {
    "admiralty": "towtank.systems.admiralty",
    "kueue": "towtank.systems.kueue",
    "multikueue": "towtank.systems.multikueue",
    "central": "towtank.systems.central",
}
DEFAULT_SYSTEM = "admiralty"


def parts(module: str, base: type[T]) -> dict[str, type[T]]:
    """By system, the subclass of `base` that its module of this name exports as `PART`. It need not have one."""
    found = _load(module)
    assert all(issubclass(part, base) for part in found.values())
    return found


@cache
def _load(module: str) -> dict[str, type]:
    names = {system: f"{package}.{module}" for system, package in PACKAGES.items()}
    return {system: import_module(name).PART for system, name in names.items() if find_spec(name) is not None}
