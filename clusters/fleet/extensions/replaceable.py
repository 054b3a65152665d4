"""The built-in classes in whose place a user may put their own."""

from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube.scheduler.plugins.defaults import DEFAULT_PLUGINS

_OF_SYSTEMS = {component: classes for system in SYSTEMS.values() for component, classes in system.replaceable.items()}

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
