"""Finds the clusters whose own settings keep a change to the scenario's settings from having any effect."""

from collections.abc import Sequence
from typing import Protocol

from towtank.scenario.cluster import DEFAULT_SOURCE, Cluster, Source, Target
from towtank.scenario.events import Event
from towtank.scenario.extending import PluginUse
from towtank.scenario.workload import Pods
from towtank.terminal import some

# The settings that only a cluster with one of these parts reads. Any other counts in every cluster that gets work.
_READ_BY = {
    ("waiting-filter",): "parallelism",
    ("nodes", "proxy", "central"): (
        "percentage-of-nodes-to-score initial-backoff max-backoff scheduler-qps scheduler-burst logged-scores"
    ),
    ("nodes",): "unschedulable-timeout scoring-strategy pod-start-time",
    ("autoscaler",): "autoscaler-scan scale-down-after",
    ("proxy",): (
        "filter-timeout prebind-timeout proxy-qps proxy-burst self-target-qps self-target-burst heartbeat uptime "
        "filter-patience fan-out proxy-unschedulable-timeout proxy-scoring-strategy"
    ),
    ("candidate",): "candidate-timeout candidate-qps candidate-burst",
    ("proxy", "candidate"): "poll-interval controller-qps controller-burst resync watch-fallback",
    ("kueue",): "wait-for-pods-ready block-admission kueue-qps kueue-burst workload-workers",
    ("manager",): "dispatcher dispatcher-step dispatcher-round worker-lost-timeout gc-interval remote-qps remote-burst",
}
_READERS = {key: set(parts) for parts, keys in _READ_BY.items() for key in keys.split()}
# What a source and its targets run under each system.
_SYSTEM_PARTS: dict[str, tuple[set[str], set[str]]] = {
    "admiralty": ({"proxy", "waiting-filter"}, {"candidate"}),
    "multikueue": ({"manager", "kueue"}, {"kueue"}),
    "central": ({"central"}, set()),
}


class Fleet(Protocol):
    """What this module needs of a scenario, which calls it."""

    @property
    def system(self) -> str: ...
    @property
    def sources(self) -> Sequence[Source]: ...
    @property
    def targets(self) -> Sequence[Target]: ...
    @property
    def workload(self) -> Sequence[Pods]: ...
    @property
    def events(self) -> Sequence[Event]: ...
    @property
    def plugins(self) -> Sequence[PluginUse]: ...


def check_reach(fleet: Fleet, key: str) -> str | None:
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


def readers(fleet: Fleet, key: str) -> list[Cluster]:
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
    of_source, of_target = _SYSTEM_PARTS[fleet.system]
    found: list[Cluster] = []
    for entry in (*sources, *fleet.targets):
        places, is_reached = any(entry is each for each in placing), _is_among(entry, reached)
        if places or is_reached or not fleet.workload or _is_among(entry, direct):
            parts = _own_parts(fleet, entry) | (of_source if places else set()) | (of_target if is_reached else set())
            if key not in _READERS or parts & _READERS[key]:
                found.append(entry)
    return found


def _sources(fleet: Fleet) -> Sequence[Source]:
    return fleet.sources or [Source(name=DEFAULT_SOURCE)]


def _own_parts(fleet: Fleet, entry: Cluster) -> set[str]:
    events = [event for event in fleet.events if event.cluster and _is_among(entry, {event.cluster})]
    has_nodes = bool(entry.nodes) or any(each.add_nodes or (each.create and each.create.nodes) for each in events)
    has = {
        "nodes": has_nodes,
        # Among real nodes, Filter's workers matter only if a plugin of the user's makes them wait.
        "waiting-filter": bool(fleet.plugins),
        "autoscaler": any(group.autoscale for group in entry.nodes),
        "kueue": entry.has_kueue
        or any(each.create and each.create.queues for each in events)
        or _is_among(entry, {pods.cluster for pods in fleet.workload if pods.cluster and pods.queue}),
    }
    return {part for part, present in has.items() if present}


def _is_among(entry: Cluster, names: set[str]) -> bool:
    """Whether the entry, or one of its clusters, has one of these names."""
    return entry.name in names or not names.isdisjoint(entry.names())
