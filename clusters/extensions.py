"""Builds users' plugins and controllers from their `module:attribute` names."""

import importlib
from collections.abc import Sequence
from typing import Any

from clusters.process import Process
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import Plugin
from clusters.spec import Extension, FleetSpec


def _load(extension: Extension) -> Any:
    module, _, attribute = extension.reference.partition(":")
    return getattr(importlib.import_module(module), attribute)


def _chosen(fleet: FleetSpec, role: str, cluster: str) -> Sequence[Extension]:
    return [each for each in fleet.extensions if each.role == role and (not each.clusters or cluster in each.clusters)]


def users_plugins(fleet: FleetSpec, handle: Handle) -> list[Plugin]:
    return [_load(each)(handle, **each.arguments) for each in _chosen(fleet, handle.role, handle.process.cluster)]


def has_controllers(fleet: FleetSpec, cluster: str) -> bool:
    return bool(_chosen(fleet, "controller", cluster))


def start_controllers(fleet: FleetSpec, process: Process) -> None:
    for each in _chosen(fleet, "controller", process.cluster):
        process.spawn(_load(each)(process, **each.arguments))
