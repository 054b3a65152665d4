"""Builds users' plugins, replacements and controllers from their references."""

import asyncio
import copy
import inspect
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from towtank.clusters.fleet.extensions.code import UsersCode
from towtank.clusters.fleet.extensions.guard import Guard, UsersCodeError
from towtank.clusters.fleet.extensions.overrides import guard_overrides
from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.fleet.spec import Extension, FleetSpec
from towtank.clusters.kube.api.informer import Handler, Informer
from towtank.clusters.kube.picks import Picks
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.plugins.defaults import DEFAULT_PLUGINS

# The component in which users' controllers run.
CONTROLLERS = "controllers"
# A file's top level may import a large library.
LOADING_PATIENCE = 6

_OF_SYSTEMS = {component: classes for system in SYSTEMS.values() for component, classes in system.replaceable.items()}

# These are the built-in classes in whose place a user may put their own.
REPLACEABLE: dict[str, type] = {
    each.__name__: each for classes in (DEFAULT_PLUGINS, *_OF_SYSTEMS.values()) for each in classes
}


def is_scheduler(component: str) -> bool:
    return component.endswith("-scheduler")


def components_with(built_in: type) -> list[str]:
    """The components that are made with this class."""
    if built_in in DEFAULT_PLUGINS:
        return ["default-scheduler", *filter(is_scheduler, _OF_SYSTEMS)]
    return [component for component, classes in _OF_SYSTEMS.items() if built_in in classes]


def code_of(fleet: FleetSpec) -> UsersCode:
    return fleet.modules if isinstance(fleet.modules, UsersCode) else UsersCode(fleet.modules)


def added_plugins(fleet: FleetSpec, handle: Handle) -> list[Plugin]:
    plugins: list[Plugin] = []
    process = handle.process
    for extension in _chosen(fleet, process.component, process.cluster):
        guard = Guard(f"the plugin {_name(extension)}, in {process.name},")
        if (plugin := _build(fleet, extension, guard, process, GuardedHandle(handle, guard))) is None:
            continue
        plugin.name = plugin.name or type(plugin).__name__
        # Scores and wake-ups go by name, so a second use of one class needs another.
        if any(other.name == plugin.name for other in plugins):
            plugin.name += f"-{len(plugins) + 1}"
        guard_overrides(plugin, Plugin, guard, process, extension)
        plugins.append(plugin)
    return plugins


def replacements(fleet: FleetSpec, process: Process) -> Picks:
    """What the user has put in the place of the built-in classes of this process."""
    chosen = _chosen(fleet, process.component, process.cluster, replacing=True)
    return Picks((REPLACEABLE[each.replaces], partial(_replacement, fleet, each, process)) for each in chosen)


def _replacement(fleet: FleetSpec, extension: Extension, process: Process, first: object, *others: object) -> object:
    built_in = REPLACEABLE[extension.replaces]
    guard = Guard(f"{_name(extension)}, which replaces {extension.replaces} in {process.name},")
    handed = GuardedHandle(first, guard) if isinstance(first, Handle) else first
    if (made := _build(fleet, extension, guard, process, handed, *others)) is None:
        return built_in(first, *others)
    if isinstance(made, Plugin) and issubclass(built_in, Plugin):
        # Messages, scores and causes know a plugin by its name.
        made.name = built_in.name or built_in.__name__
    guard_overrides(made, built_in, guard, process, extension)
    return made


def has_controllers(fleet: FleetSpec, cluster: str) -> bool:
    return bool(_chosen(fleet, CONTROLLERS, cluster))


def start_controllers(fleet: FleetSpec, process: Process) -> None:
    for extension in _chosen(fleet, CONTROLLERS, process.cluster):
        guard = Guard(f"the controller {_name(extension)}, in {process.cluster},")
        guarded = GuardedProcess(process, guard)
        if inspect.iscoroutine(started := _build(fleet, extension, guard, process, guarded)):
            guarded.spawn(started)


def _chosen(fleet: FleetSpec, component: str, cluster: str, *, replacing: bool = False) -> Sequence[Extension]:
    return [
        each
        for each in fleet.extensions
        if (each.component, bool(each.replaces)) == (component, replacing)
        and (not each.clusters or cluster in each.clusters)
    ]


def _name(extension: Extension) -> str:
    return extension.reference.rpartition(":")[2].rpartition(".")[2].partition("#")[0]


def _build(fleet: FleetSpec, extension: Extension, guard: Guard, process: Process, *handed: object) -> Any:
    """If it fails, this gives None and the clock raises the error, once the fleet is whole and can be stopped."""
    # Each instance gets arguments of its own, as it would in a process of its own.
    arguments = copy.deepcopy(dict(extension.arguments))
    try:
        factory = guard.call("its import", code_of(fleet).load, extension.reference, patience=LOADING_PATIENCE)
        return guard.call("its start", lambda: factory(*handed, **arguments))
    except UsersCodeError as error:
        process.clock.fail(error)
        return None


class _StandIn:
    """Users' code is handed the very objects that built-in code gets, but for a guard on each callback."""

    def __init__(self, real: Any, guard: Guard) -> None:
        self._real, self._guard = real, guard

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


class GuardedInformer(_StandIn):
    _real: Informer[Any]

    def on_change(self, handler: Handler[Any]) -> None:
        self._real.on_change(partial(self._guard.call, "an informer's handler", handler))


class GuardedProcess(_StandIn):
    _real: Process

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        async def guarded() -> Any:
            return await self._guard.steps("a task", work, self._real)

        task = self._real.spawn(guarded())
        # A task that is cancelled before its first step would leave `work` unstarted, which Python warns of.
        task.add_done_callback(lambda task: work.close() if task.cancelled() else None)
        return task

    def call_at(self, due: float, callback: Callable[[], object]) -> None:
        self._real.call_at(due, partial(self._guard.call, "a timer", callback))

    def informer(self, *arguments: Any, **options: Any) -> GuardedInformer:
        return GuardedInformer(self._real.informer(*arguments, **options), self._guard)

    def child(self, name: str) -> "GuardedProcess":
        return GuardedProcess(self._real.child(name), self._guard)


class GuardedHandle(_StandIn):
    def __init__(self, real: Handle, guard: Guard) -> None:
        super().__init__(real, guard)
        self.process = GuardedProcess(real.process, guard)
        self.pods = GuardedInformer(real.pods, guard)
