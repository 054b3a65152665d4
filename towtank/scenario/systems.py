"""Fits a scenario to the system that is to place its work, and says what had to be supplied or left out."""

from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.fleet.spec import ClusterSpec, Extension
from towtank.clusters.fleet.switches import expand
from towtank.clusters.kube.controllers.gangs import Gang
from towtank.clusters.kube.controllers.workload import PodGroup
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Node, Object, Placement, PodTemplate
from towtank.clusters.systems.admiralty import keys as admiralty
from towtank.clusters.systems.admiralty.virtual_nodes import first_summary, virtual_node
from towtank.clusters.systems.central import keys as central
from towtank.clusters.systems.kueue import keys as kueue
from towtank.clusters.systems.kueue.objects import ClusterQueue
from towtank.clusters.systems.multikueue.settings import MOST_WORKERS
from towtank.clusters.systems.reach import ONLY_CLUSTERS
from towtank.errors import suggest
from towtank.scenario.default_queues import DEFAULT_QUEUE, queue_names, queue_of_all_nodes, unlimited_queue
from towtank.scenario.events import Event
from towtank.scenario.layout import DEFAULT_SOURCE
from towtank.scenario.values import SYSTEM_NAMES, FieldError
from towtank.scenario.workload import Pods

# The components and kinds that only one system has.
_OWNERS = {
    **dict.fromkeys(("proxy-scheduler", "candidate-scheduler", "admiralty-agent"), "admiralty"),
    **dict.fromkeys(("PodChaperon", "ClusterSummary"), "admiralty"),
    central.SCHEDULER: "central",
}


class Fitting:
    def __init__(
        self,
        system: str,
        clusters: Iterable[ClusterSpec],
        links: Sequence[Link],
        later: Mapping[str, Sequence[Object]],
        with_kueue: Iterable[str],
    ) -> None:
        """`links` are all that ever exist, and `later` has the objects that events create, by cluster."""
        self.system, self._links = system, links
        self._clusters = {cluster.name: cluster for cluster in clusters}
        self._held = {name: [*each.objects, *later.get(name, ())] for name, each in self._clusters.items()}
        self._targets: dict[str, dict[str, None]] = {name: {} for name in self._clusters}
        for link in links:
            if not (link.is_self and system == "multikueue"):
                self._targets[link.source][link.target] = None
        self._names = {name: queue_names(held) for name, held in self._held.items()}
        # By cluster and namespace, the queues that jobs may name.
        self._usable: dict[tuple[str, str], list[str]] = {}
        # The clusters that run Kueue for their own sake, with or without a queue.
        self._with_kueue = {*with_kueue, *(name for name, things in later.items() if _has_cluster_queue(things))}
        # In a fleet that has queues of its own, the harm of a missing one must show.
        self._supplies = not self._with_kueue
        # By cluster, the names of the queues to supply.
        self._supplied: dict[str, dict[str, None]] = {name: {} for name in self._clusters}
        self._resources = dict.fromkeys(("cpu", "memory", "pods"))
        # By what is said, the groups or other things that it is said of.
        self._notes: dict[str, dict[str, None]] = {}
        if system == "multikueue":
            self._prepare_managers()

    def group(self, entry: Pods, group: PodGroup) -> PodGroup:
        """Raises FieldError, counted from the entry."""
        if self.system == "admiralty" and not entry.has_job_keys:
            return group
        fitted: dict[int, tuple[PodTemplate, Gang | None]] = {}
        arrivals = []
        for arrival in group.arrivals:
            if id(arrival.template) not in fitted:
                fitted[id(arrival.template)] = self.submission(entry, group.cluster, arrival.template)
            template, gang = fitted[id(arrival.template)]
            arrivals.append(replace(arrival, template=template, gang=gang))
        return replace(group, arrivals=tuple(arrivals))

    def submission(self, entry: Pods, home: str, template: PodTemplate) -> tuple[PodTemplate, Gang | None]:
        """What is submitted to `home` for one of the entry's pods or gangs. Raises FieldError."""
        self._resources |= dict.fromkeys(template.spec.requests)
        queue = entry.queue or template.labels.get(kueue.QUEUE_NAME, "")
        system = self.system if entry.cluster is None else None
        # The queue that the submitted object names, and the one that each pod of a Job names.
        own_queue, pods_queue = queue, ""
        if system is None:
            if entry.queue:
                self._with_kueue.add(home)
            self._note_if_missing(entry, home, queue, template.namespace)
        elif system == "admiralty":
            self._for_admiralty(entry, home)
            self._note_if_missing(entry, home, queue, template.namespace)
            pods_queue = queue
        elif system == "multikueue":
            template, own_queue = self._without_admiralty(entry, home, template), queue or DEFAULT_QUEUE
            self._for_multikueue(entry, home, own_queue, template.namespace)
        else:
            template, own_queue = self._for_central(entry, self._without_admiralty(entry, home, template)), ""
            if queue:
                self._note("the central scheduler has no queues, so no quota holds back {}", entry.name)

        priority = {} if entry.workload_priority is None else {kueue.WORKLOAD_PRIORITY: str(entry.workload_priority)}
        size = entry.gang or 1
        if entry.makes_jobs:
            annotations = {key: value for key, value in template.annotations.items() if key == ONLY_CLUSTERS}
            labels = {kueue.QUEUE_NAME: own_queue} if own_queue else {}
            gang = Gang(size, "", labels, annotations | priority, entry.ttl_after_finished, system == "admiralty")
            return _queued(template, pods_queue, priority), gang
        if entry.kind != "PodGroup":
            return _queued(template, own_queue, priority), None
        gang = Gang(size, central.GANG if system == "central" else kueue.POD_GROUP_NAME)
        return _queued(template, own_queue, {**priority, kueue.POD_GROUP_SIZE: str(size)}), gang

    def late_submission(
        self, entry: Pods, home: str, template: PodTemplate
    ) -> tuple[PodTemplate, Gang | None, list[str]]:
        """As `submission`, with its warnings, for a fleet that already runs and so can be supplied no more queues."""
        queue = entry.queue or (template.labels.get(kueue.QUEUE_NAME) if self.system == "multikueue" else None)
        known = [*self._names[home], *self._supplied[home]]
        # Kueue cannot be started now, and a replay would have it from the start.
        lacks_kueue = entry.cluster is not None and home not in self._with_kueue
        if queue and queue not in known and (lacks_kueue or (known and (entry.cluster or self.system != "central"))):
            raise FieldError(["queue"], f"{home} was started without the queue {queue!r}; {suggest(queue, known)}")
        return *self.submission(entry, home, template), self.warnings()

    def clusters(self) -> tuple[ClusterSpec, ...]:
        """With their systems and the supplied queues. Call it when all of the workload has been fitted."""
        for held in self._held.values() if self.system == "multikueue" else ():
            self._resources.update((name, None) for node in held if isinstance(node, Node) for name in node.allocatable)
        return tuple(map(self._installed, self._clusters.values()))

    def check_switches(self, switches: Iterable[str]) -> None:
        for name in expand(switches):
            for other in SYSTEM_NAMES:
                if other != self.system and any(switch.name == name for switch in SYSTEMS[other].switches):
                    self._note(f"the switches of {other} do nothing under {self.system}: {{}}", name)

    def check_extensions(self, extensions: Iterable[Extension]) -> None:
        for extension in extensions:
            if self.lacks(extension.component):
                self._note(f"{self.system} has no {extension.component}, so this never runs: {{}}", extension.reference)

    def lacks(self, name: str) -> bool:
        return _OWNERS.get(name, self.system) != self.system

    def skips(self, event: Event, label: str) -> bool:
        """Whether an event is only about components or kinds of another system."""
        reference, calls = event.patch or event.delete, event.fault or event.break_watches
        scopes = [[event.restart] if event.restart else [], [reference.kind] if reference else []]
        for names in [*scopes, *([calls.components, calls.resources] if calls else [])]:
            if names and all(map(self.lacks, names)):
                self._note(f"{self.system} has no {names[0]}, so this is left out: {{}}", label)
                return True
        return False

    def warnings(self) -> list[str]:
        """Those that have come up since the last call."""
        notes, self._notes = self._notes, {}
        return [text.replace("{}", _listed(list(subjects))) for text, subjects in notes.items()]

    def _prepare_managers(self) -> None:
        for name in (name for name, cluster in self._clusters.items() if cluster.is_source):
            # A served fleet may be sent pods that name no queue.
            self._supply_everywhere(name, DEFAULT_QUEUE)
            if len(self._targets[name]) > MOST_WORKERS:
                limit = f"Kueue allows a manager {MOST_WORKERS} workers, and the model goes on as if it did not"
                self._note(f"{limit}: {{}}", f"{name} has {len(self._targets[name])}")
        for link in self._links:
            if link.is_self:
                self._note("a MultiKueue manager cannot be its own worker, so it gets no jobs: {}", link.source)

    def _supply_everywhere(self, manager: str, queue: str) -> None:
        workers = self._targets[manager]
        for name in (manager, *workers) if self._supplies else ():
            self._supplied[name][queue] = None
        if self._is_implied(manager) and any(queue in self._names[name] for name in workers):
            self._supplied[manager][queue] = None

    def _is_implied(self, manager: str) -> bool:
        """A scenario that describes only its workers gets a manager that passes all work on to their queues."""
        return manager == DEFAULT_SOURCE and manager not in self._with_kueue

    def _for_multikueue(self, entry: Pods, home: str, queue: str, namespace: str) -> None:
        self._supply_everywhere(home, queue)
        if self._supplies:
            worker = f"each worker gets a queue {queue!r} as large as its nodes, with preemption by priority"
            supplied = f"{worker}, and the manager one without a limit"
            self._note(f"MultiKueue needs queues and the fleet has none, so {supplied}, for {{}}", entry.name)
        elif not self._has_queue(home, queue, namespace) and not self._is_implied(home):
            self._note_missing(entry, f"{home} has no", queue, namespace)
        elif not any(self._has_queue(worker, queue, namespace) for worker in self._targets[home]):
            self._note_missing(entry, f"no worker of {home} has a", queue, namespace)

    def _for_admiralty(self, entry: Pods, home: str) -> None:
        if (entry.gang or 1) > 1:
            self._note("Admiralty knows no gangs, and places each pod of {} by itself, in any target", entry.name)
        if entry.queue and home not in self._with_kueue:
            self._note(f"{home} has no queues, so it admits {{}} at once", entry.name)

    def _has_queue(self, cluster: str, queue: str, namespace: str) -> bool:
        if (cluster, namespace) not in self._usable:
            self._usable[cluster, namespace] = queue_names(self._held[cluster], namespace)
        return queue in self._usable[cluster, namespace] or queue in self._supplied[cluster]

    def _note_if_missing(self, entry: Pods, home: str, queue: str, namespace: str) -> None:
        if queue and home in self._with_kueue and not self._has_queue(home, queue, namespace):
            self._note_missing(entry, f"{home} has no", queue, namespace)

    def _note_missing(self, entry: Pods, who: str, queue: str, namespace: str) -> None:
        self._note(f"{who} queue {queue!r} for the namespace {namespace}, so this cannot start: {{}}", entry.name)

    def _for_central(self, entry: Pods, template: PodTemplate) -> PodTemplate:
        size = {central.GANG_SIZE: str(entry.gang)} if entry.gang else {}
        spec = replace(template.spec, scheduler_name=central.SCHEDULER)
        return replace(template, spec=spec, annotations={**template.annotations, **size})

    def _without_admiralty(self, entry: Pods, home: str, template: PodTemplate) -> PodTemplate:
        """Constraints on Admiralty's virtual nodes become a list of the clusters that meet them at the start."""
        spec, on_clusters = template.spec, template.spec.cluster_placement
        if admiralty.CONSTRAINTS_FROM_SPEC in template.annotations:
            spec, on_clusters = replace(spec, placement=Placement()), on_clusters or spec.placement
        annotations = {
            key: value for key, value in template.annotations.items() if not key.startswith(admiralty.PREFIX)
        }
        if on_clusters is not None:
            nodes = [
                virtual_node(link, first_summary(self._clusters[link.target].objects))
                for link in self._links
                if link.source == home
            ]
            allowed = dict.fromkeys(node.target for node in nodes if on_clusters.selects(node.name, node.labels))
            annotations[ONLY_CLUSTERS] = ",".join(allowed)
            self._note("the proxy constraints of {} are read as a list of the targets whose labels match", entry.name)
        if admiralty.NO_RESERVATION in template.annotations:
            self._note(f"Admiralty's no-reservation means nothing under {self.system}, for {{}}", entry.name)
        return replace(template, spec=replace(spec, cluster_placement=None), annotations=annotations)

    def _note(self, text: str, subject: str) -> None:
        self._notes.setdefault(text, {})[subject] = None

    def _installed(self, cluster: ClusterSpec) -> ClusterSpec:
        held, supplied = self._held[cluster.name], []
        for name in self._supplied[cluster.name]:
            if cluster.is_source and not (self.system == "multikueue" and self._is_worker(cluster.name)):
                supplied.append(unlimited_queue(name, self._resources))
            else:
                supplied.append(queue_of_all_nodes(name, held, cluster.node_groups))
        has_kueue = cluster.name in self._with_kueue or (self.system == "multikueue" and cluster.is_target)
        systems = ["kueue"] if has_kueue else []
        if self.system == "multikueue" and cluster.is_source:
            systems = ["multikueue"]
        elif self.system == "admiralty" or (self.system == "central" and cluster.is_source):
            systems.insert(0, self.system)
        return replace(cluster, objects=(*cluster.objects, *supplied), systems=tuple(systems))

    def _is_worker(self, name: str) -> bool:
        return any(name in targets for targets in self._targets.values())


def _has_cluster_queue(things: Iterable[Object]) -> bool:
    return any(isinstance(thing, ClusterQueue) for thing in things)


def _queued(template: PodTemplate, queue: str, annotations: Mapping[str, str]) -> PodTemplate:
    labels = {key: value for key, value in template.labels.items() if key != kueue.QUEUE_NAME}
    if queue:
        labels[kueue.QUEUE_NAME] = queue
    return replace(template, labels=labels, annotations={**template.annotations, **annotations})


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
