"""Finds the clusters whose own settings keep a change to the scenario's settings from having any effect."""

from collections.abc import Sequence
from typing import Protocol

from towtank.scenario.cluster import DEFAULT_SOURCE, Cluster, Source, Target
from towtank.scenario.events import Event
from towtank.scenario.extending import PluginUse
from towtank.scenario.systems import SCHEDULER_SETTINGS, system_plans
from towtank.scenario.workload import Pods
from towtank.terminal import some

# The settings that only a cluster with nodes reads, and only one with an autoscaler.
_NODE_SETTINGS = f"{SCHEDULER_SETTINGS} unschedulable-timeout scoring-strategy scoring-resources pod-start-time"
_AUTOSCALER_SETTINGS = "autoscaler-scan scale-down-after scale-down-delay-after-add"


class ScenarioSections(Protocol):
    """What this module needs of a scenario, which calls it."""

    system: str
    sources: list[Source]
    targets: list[Target]
    workload: list[Pods]
    events: list[Event]
    plugins: list[PluginUse]


def check_reach(fleet: ScenarioSections, key: str) -> str | None:
    """Returns a warning if some of the clusters that read the setting override it. Raises ValueError if all do."""
    if not any(key in entry.settings for entry in (*fleet.sources, *fleet.targets)):
        return None
    reading = readers(fleet, key) or [*_sources(fleet), *fleet.targets]
    own = [entry.name for entry in reading if key in entry.settings]
    if len(own) == len(reading):
        raise ValueError(
            f"it would change nothing, since every cluster in which it counts has its own {key} ({some(own)}); "
            "change or remove it in their `settings`"
        )
    return f"it does not reach the clusters that have their own {key} ({some(own)})" if own else None


def readers(fleet: ScenarioSections, key: str) -> list[Cluster]:
    """The entries of the clusters in which the setting can have an effect."""
    sources = _sources(fleet)
    # A scenario without a workload is served, and may be sent anything.
    asked = {pods.source or sources[0].name for pods in fleet.workload if not pods.cluster}
    placing = [each for each in sources if not fleet.workload or _is_among(each, asked)]
    reached = {event.add_target.cluster for event in fleet.events if event.add_target}
    for source in placing:
        listed = source.targets
        reached.update((each.name for each in fleet.targets) if listed is None else (each.cluster for each in listed))
    direct = {pods.cluster for pods in fleet.workload if pods.cluster}
    system = system_plans()[fleet.system]
    of_systems = (f"{each.source_settings} {each.target_settings}" for each in system_plans().values())
    # A setting that nothing lists counts in every cluster that gets work.
    is_general = key not in " ".join([_NODE_SETTINGS, _AUTOSCALER_SETTINGS, *of_systems]).split()
    found: list[Cluster] = []
    for entry in (*sources, *fleet.targets):
        places, is_reached = any(entry is each for each in placing), _is_among(entry, reached)
        if places or is_reached or not fleet.workload or _is_among(entry, direct):
            read = _read_anyway(fleet, entry)
            read += system.source_settings.split() if places else ()
            read += system.target_settings.split() if is_reached else ()
            if is_general or key in read:
                found.append(entry)
    return found


def _sources(fleet: ScenarioSections) -> Sequence[Source]:
    return fleet.sources or [Source(name=DEFAULT_SOURCE)]


def _read_anyway(fleet: ScenarioSections, entry: Cluster) -> list[str]:
    """The settings that a cluster reads whichever system places the work."""
    events = [event for event in fleet.events if event.cluster and _is_among(entry, {event.cluster})]
    direct = [pods for pods in fleet.workload if pods.cluster and _is_among(entry, {pods.cluster})]
    read = [system.settings_read_anyway(entry, events, direct) for system in system_plans().values()]
    contents = [entry, *(each.create for each in events if each.create)]
    if any(each.nodes or each.holds("Node") for each in contents) or any(each.add_nodes for each in events):
        read.append(_NODE_SETTINGS)
    if any(group.autoscale for group in entry.nodes):
        read.append(_AUTOSCALER_SETTINGS)
    # Among real nodes, Filter's workers matter only if a plugin of the user's makes them wait.
    if fleet.plugins:
        read.append("parallelism")
    return " ".join(read).split()


def _is_among(entry: Cluster, names: set[str]) -> bool:
    """Whether the entry, or one of its clusters, has one of these names."""
    return entry.name in names or not names.isdisjoint(entry.names())
