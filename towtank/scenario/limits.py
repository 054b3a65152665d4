"""How large a fleet may be. Counts multiply, so a few lines can ask for more than could ever be built.

The sizes are worked out before anything is built, on the scenario as it will run, however it was made.
"""

from collections import Counter
from collections.abc import Iterable

from towtank.files.documents import FieldPath
from towtank.manifests.fields import FieldError, within
from towtank.scenario.cluster import Contents, TargetReference
from towtank.scenario.events import Event
from towtank.scenario.model import Scenario
from towtank.scenario.values import MAX_NODES, MAX_PODS, MAX_TARGETS

# These count over all clusters and the whole run.
_LIMITS = {
    "clusters": MAX_TARGETS + 100,
    "nodes": 1_000_000,
    "running pods": 2_000_000,
    "links from a source to a target, counting each namespace": 100_000,
    "pods": MAX_PODS,
    "events, counting each cluster of a group": 1_000_000,
}
_CLUSTERS, _NODES, _RESIDENTS, _LINKS, _PODS, _EVENTS = _LIMITS


class FleetSize:
    def __init__(self, scenario: Scenario) -> None:
        """Raises FieldError. A name that the scenario lacks counts for nothing here, and is reported later."""
        self._totals: Counter[str] = Counter()
        self._entries = {entry.name: entry for entry in (*scenario.sources, *scenario.targets)}
        # Nodes in each cluster of a group, and those that single clusters have beyond that.
        self._nodes: Counter[str] = Counter()
        self._most_extra: Counter[str] = Counter()
        for section, entries in (("sources", scenario.sources), ("targets", scenario.targets)):
            for index, entry in enumerate(entries):
                with within(section, index):
                    self._add({_CLUSTERS: entry.count or 1}, ["count"])
                    self._add_nodes(entry.name, entry, ["nodes" if entry.nodes else "manifests"])
        everything = sum(target.count or 1 for target in scenario.targets)
        for index, source in enumerate(scenario.sources):
            each = everything if source.targets is None else self._links(source.targets)
            self._add({_LINKS: (source.count or 1) * each}, ["sources", index])
        for index, pods in enumerate(scenario.workload):
            self._add({_PODS: pods.expected_count()}, ["workload", index, "arrivals" if pods.arrivals else "count"])
        for index, event in sorted(enumerate(scenario.events), key=lambda entry: entry[1].at):
            with within("events", index):
                self.add_event(event)

    def add_event(self, event: Event) -> None:
        """Raises FieldError, counted from the event."""
        name, path = event.cluster or "", [Event.key(event.action)]
        links = self._links([event.add_target] if event.add_target else [])
        self._add({_EVENTS: self._size(name), _LINKS: self._size(name) * links}, path)
        if event.contents:
            self._add_nodes(name, event.contents, path)
        self._nodes[name] -= len(event.remove_nodes or ())

    def _size(self, name: str) -> int:
        return (self._entries[name].count or 1) if name in self._entries else 1

    def _links(self, references: Iterable[TargetReference]) -> int:
        return sum(
            self._size(each.cluster) * (1 if each.kind == "ClusterTarget" else len(each.namespaces))
            for each in references
        )

    def _add_nodes(self, name: str, contents: Contents, path: FieldPath) -> None:
        """`name` is that of a group of clusters, or of one cluster."""
        groups = contents.nodes
        nodes = sum(group.first_size for group in groups) + contents.holds("Node")
        group_name = name if name in self._entries else name.rpartition("-")[0]
        extra = self._most_extra[name] if name == group_name else self._nodes[name]
        if (in_one := self._nodes[group_name] + extra + nodes) > MAX_NODES:
            raise FieldError(path, f"a cluster may have at most {MAX_NODES:,} nodes, and this makes {in_one:,}")
        residents = contents.holds("Pod") + sum(
            group.first_size * (1 if pods.count is None else pods.count) for group in groups for pods in group.running
        )
        self._add({_NODES: self._size(name) * nodes, _RESIDENTS: self._size(name) * residents}, path)
        self._nodes[name] += nodes
        if name != group_name:
            self._most_extra[group_name] = max(self._most_extra[group_name], self._nodes[name])

    def _add(self, counts: dict[str, int], path: FieldPath) -> None:
        for noun, count in counts.items():
            if (total := self._totals[noun] + count) > _LIMITS[noun]:
                problem = f"a scenario may have at most {_LIMITS[noun]:,} {noun}, and this makes {total:,}"
                raise FieldError(path, f"{problem}; lower a count")
        self._totals.update(counts)
