"""Builds users' plugins and controllers from their references. `clusters.users` has the means."""

import copy
import inspect
from collections.abc import Sequence
from typing import Any

from clusters.process import Process
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import Plugin
from clusters.spec import Extension, FleetSpec
from clusters.users.code import UsersCode
from clusters.users.guard import Guard, UsersCodeError
from clusters.users.plugins import guard_points
from clusters.users.standins import GuardedHandle, GuardedProcess

# A file's top level may import a large library.
LOADING_PATIENCE = 6


def code_of(fleet: FleetSpec) -> UsersCode:
    return fleet.modules if isinstance(fleet.modules, UsersCode) else UsersCode(fleet.modules)


def users_plugins(fleet: FleetSpec, handle: Handle) -> list[Plugin]:
    plugins: list[Plugin] = []
    for extension in _chosen(fleet, handle.role, handle.process.cluster):
        guard = Guard(f"the plugin {_name(extension)}, in {handle.process.name},")
        if (plugin := _build(fleet, extension, guard, GuardedHandle(handle, guard), handle.process)) is None:
            continue
        plugin.name = plugin.name or type(plugin).__name__
        # Scores and wake-ups go by name, so a second use of one class needs another.
        if any(other.name == plugin.name for other in plugins):
            plugin.name += f"-{len(plugins) + 1}"
        guard_points(plugin, guard, handle.process, extension)
        plugins.append(plugin)
    return plugins


def has_controllers(fleet: FleetSpec, cluster: str) -> bool:
    return bool(_chosen(fleet, "controller", cluster))


def start_controllers(fleet: FleetSpec, process: Process) -> None:
    for extension in _chosen(fleet, "controller", process.cluster):
        guard = Guard(f"the controller {_name(extension)}, in {process.cluster},")
        guarded = GuardedProcess(process, guard)
        if inspect.iscoroutine(started := _build(fleet, extension, guard, guarded, process)):
            guarded.spawn(started)


def _chosen(fleet: FleetSpec, role: str, cluster: str) -> Sequence[Extension]:
    return [each for each in fleet.extensions if each.role == role and (not each.clusters or cluster in each.clusters)]


def _name(extension: Extension) -> str:
    return extension.reference.rpartition(":")[2].rpartition(".")[2].partition("#")[0]


def _build(fleet: FleetSpec, extension: Extension, guard: Guard, handed: object, process: Process) -> Any:
    """If it fails, this gives None and the clock raises the error, once the fleet is whole and can be stopped."""
    # Each instance gets arguments of its own, as it would in a process of its own.
    arguments = copy.deepcopy(dict(extension.arguments))
    try:
        factory = guard.call("its import", code_of(fleet).load, extension.reference, patience=LOADING_PATIENCE)
        return guard.call("its start", lambda: factory(handed, **arguments))
    except UsersCodeError as error:
        process.clock.fail(error)
        return None
