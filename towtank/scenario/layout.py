"""What a scenario's names stand for: its clusters, groups, links and pods."""

from towtank.clusters.kube.link import LOOPBACK_LATENCY, Link
from towtank.errors import suggest
from towtank.files.documents import FieldPath
from towtank.manifests.fields import FieldError
from towtank.scenario.cluster import DEFAULT_SOURCE, Cluster, Source, Target, TargetReference
from towtank.scenario.model import Scenario
from towtank.scenario.systems import system_plans
from towtank.scenario.workload import Pods


class Layout:
    def __init__(self, scenario: Scenario) -> None:
        self.system = system_plans()[scenario.system]
        # Each cluster's entry in the scenario, and the path to that entry.
        self.clusters: dict[str, tuple[Cluster, FieldPath]] = {}
        self.groups: dict[str, list[str]] = {}
        # For each pod of the workload: the cluster that it is submitted to, and its namespace.
        self.pods: dict[str, tuple[str, str]] = {}
        # The names of gangs of several pods, which no pod may have.
        self.gangs: set[str] = set()
        # Every link that exists at some time of the run.
        self.known_links: list[Link] = []

        sources = scenario.sources or [Source(name=DEFAULT_SOURCE)]
        for section, entries in (("sources", sources), ("targets", scenario.targets)):
            for index, entry in enumerate(entries):
                self._add(entry, [section, index])
        self.sources = [name for source in sources for name in source.names()]
        everything = [TargetReference(cluster=target.name) for target in scenario.targets]
        for index, source in enumerate(sources):
            for place, reference in enumerate(everything if source.targets is None else source.targets):
                for name in source.names():
                    self.known_links += self.links_to(name, reference, ["sources", index, "targets", place])
        self.links = tuple(self.known_links)
        seen: set[tuple[str, str]] = set()
        for link in self.links:
            key = (link.source, self.system.virtual_node(link) or f"{link.namespace}/{link.target}")
            if key in seen:
                raise FieldError(["sources"], f"{link.source} has the target {link.target} twice; remove one")
            seen.add(key)

    def clusters_of(self, name: str, path: FieldPath) -> list[str]:
        """The clusters that a cluster's or a group's name stands for."""
        if name in self.groups:
            return self.groups[name]
        if name not in self.clusters:
            raise FieldError(
                path, f"no cluster or group is named {name!r}; {suggest(name, {**self.groups, **self.clusters})}"
            )
        return [name]

    def source(self, name: str, path: FieldPath) -> str:
        if name not in self.sources:
            raise FieldError(path, f"{name} is not a source; {suggest(name, self.sources)}")
        return name

    def cluster_for(self, entry: Pods) -> str:
        """The cluster to which a workload's entry is submitted."""
        if not entry.cluster:
            return self.source(entry.source or self.sources[0], ["source"])
        first, *others = self.clusters_of(entry.cluster, ["cluster"])
        if others:
            raise FieldError(["cluster"], f"{entry.cluster} is a group; name one of its clusters, such as {first}")
        return first

    def home_of(self, pod: str, path: FieldPath) -> tuple[str, str]:
        """The pod's cluster and namespace. A replacement, `web-0.1`, is where `web-0` was."""
        original, _, ordinal = pod.rpartition(".")
        if (home := self.pods.get(pod) or (self.pods.get(original) if ordinal.isdigit() else None)) is None:
            raise FieldError(path, f"the workload has no pod {pod!r}; {suggest(pod, self.pods)}")
        return home

    def links_to(self, source: str, reference: TargetReference, path: FieldPath) -> list[Link]:
        links = []
        for target in self.clusters_of(reference.cluster, path):
            entry = self.clusters[target][0]
            stated = (reference.latency, entry.latency if isinstance(entry, Target) else None, LOOPBACK_LATENCY)
            latency = next(each for each in stated if each is not None)
            if not self.system.pays_for_distance:
                latency = LOOPBACK_LATENCY
            namespaces = [""] if reference.kind == "ClusterTarget" else reference.namespaces
            links += [Link(source, target, namespace, latency) for namespace in namespaces]
        return links

    def _add(self, entry: Cluster, path: FieldPath) -> None:
        for name in (entry.name, *entry.names()):
            if name in self.groups or name in self.clusters:
                raise FieldError([*path, "name"], f"the name {name} is taken by another cluster; choose another")
        self.groups[entry.name] = entry.names()
        self.clusters |= dict.fromkeys(entry.names(), (entry, path))
