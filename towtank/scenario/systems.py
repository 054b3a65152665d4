"""Installs the systems in a fleet, and turns a scenario's work into what a user of those systems would submit.

A scenario can run under any system, so some things have to be supplied or left out. Each becomes a warning. What one
system does is in the part `plan` of its own package, as a subclass of `SystemPlan`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from msgspec.structs import replace

from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.fleet.spec import ClusterSpec, Extension
from towtank.clusters.fleet.switches import expand
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.controllers.gangs import Gang
from towtank.clusters.kube.controllers.restoring import Restoration
from towtank.clusters.kube.controllers.workload import Arrival, ArrivalGroup
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Namespace, Node, Object, PodTemplate
from towtank.clusters.kube.objects.job import JobPodSet
from towtank.clusters.systems.reach import ONLY_CLUSTERS
from towtank.errors import suggest
from towtank.manifests.fields import FieldError
from towtank.registry import parts
from towtank.scenario.cluster import Cluster
from towtank.scenario.events import Event
from towtank.scenario.workload import Pods
from towtank.terminal import some

# The settings that every scheduler reads, whether it picks nodes or clusters.
SCHEDULER_SETTINGS = (
    "percentage-of-nodes-to-score initial-backoff max-backoff scheduler-qps scheduler-burst logged-scores"
)


@dataclass
class Submission:
    """One pod, gang or pod set of a workload's entry, which each system changes in turn."""

    entry: Pods
    cluster: str
    template: PodTemplate
    gang: Gang | None
    # The queue that the submitted object names, and the one that each pod of a Job names.
    queue: str
    pods_queue: str = ""

    @property
    def is_direct(self) -> bool:
        """Whether it goes straight to one cluster's scheduler, so that no system places it."""
        return self.entry.cluster is not None

    def annotate(self, annotations: Mapping[str, str]) -> None:
        self.template = replace(self.template, annotations={**self.template.annotations, **annotations})


class SystemPlan:
    """The part `plan` of a system. It takes part in every plan, since a scenario may use its keys under any system.

    A system that subclasses another's part takes part only when it is the scenario's system, and in the other's place.
    """

    # What a sentence calls it.
    title: ClassVar[str]
    # Whether it places work between clusters, and so can be a scenario's `system`.
    places_work: ClassVar[bool] = True
    # Whether the work that it places can wait in a queue for quota.
    keeps_queues: ClassVar[bool] = False
    # Whether it keeps a Job in the source, and runs a copy of that in one target.
    dispatches_jobs: ClassVar[bool] = False
    # Whether its calls to a target take the link's latency.
    pays_for_distance: ClassVar[bool] = True
    # The components and kinds that only it has. Under another system, an event about these is left out.
    own_names: ClassVar[Sequence[str]] = ()
    # The settings that it reads in a source and in a target, separated by spaces.
    source_settings: ClassVar[str] = ""
    target_settings: ClassVar[str] = ""

    def __init__(self, fleet: "FleetSystems") -> None:
        self.fleet = fleet
        self.is_chosen = type(self) is fleet.chosen

    @staticmethod
    def virtual_node(link: Link) -> str | None:
        """The name of the node that stands for a target in its source, if the system makes one."""
        return None

    @classmethod
    def settings_read_anyway(cls, cluster: Cluster, events: Sequence[Event], direct: Sequence[Pods]) -> str:
        """The settings that it reads in a cluster under any system, given that cluster's events and its direct work."""
        return ""

    def check(self, entry: Pods, cluster: str) -> None:
        """Raise FieldError, counted from the entry, if it misuses this system's keys."""

    def place(self, submission: Submission) -> None:
        """Hand a submission to this system, which is the scenario's. Raises FieldError, counted from the entry."""

    def complete(self, submission: Submission) -> None:
        """Write its own keys into any submission, or translate them, after `place`. Raises FieldError."""

    def queue_by_default(self, cluster: str, arrival: Arrival) -> str:
        """The queue into which it puts an arrival that names none, or ""."""
        return ""

    def check_restored(self, cluster: str, restoration: Restoration) -> None:
        """Raise FieldError, counted from the entry, if a Job cannot stand like this at time zero."""

    def check_late(self, submission: Submission) -> None:
        """Raise FieldError if a submission to a running fleet needs something that can no longer be supplied."""

    def install(self, cluster: ClusterSpec) -> ClusterSpec:
        """The cluster with this system and its objects, if it gets them. By default a source gets the chosen one."""
        return with_system(cluster, self.fleet.system) if self.is_chosen and cluster.is_source else cluster


def with_system(cluster: ClusterSpec, name: str) -> ClusterSpec:
    return replace(cluster, systems=(*cluster.systems, name))


def _common_reach(sets: Sequence[JobPodSet]) -> dict[str, str]:
    """The annotation with which a Job goes only to the clusters that all of its pod sets may go to."""
    lists = [only.split(",") for each in sets if (only := each.template.annotations.get(ONLY_CLUSTERS)) is not None]
    if not lists:
        return {}
    return {ONLY_CLUSTERS: ",".join(name for name in lists[0] if all(name in other for other in lists))}


def system_plans() -> dict[str, type[SystemPlan]]:
    return parts("plan", SystemPlan)


def system_names() -> list[str]:
    """What a scenario's `system` may be."""
    return [name for name, part in system_plans().items() if part.places_work]


def check_system(name: str) -> str:
    if name not in system_names():
        raise ValueError(f"cannot be {name!r:.60}; {suggest(str(name)[:80], system_names())}")
    return name


class FleetSystems:
    """The systems of one plan, and what they may know of its fleet."""

    def __init__(
        self,
        system: str,
        clusters: Iterable[ClusterSpec],
        *,
        entries: Mapping[str, Cluster],
        links: Sequence[Link],
        later: Mapping[str, Sequence[Object]],
    ) -> None:
        """`links` are all that ever exist, and `later` has the objects that events create, by cluster."""
        self.system, self.chosen = system, system_plans()[system]
        self.entries, self.links, self.later = entries, links, later
        self.clusters = {cluster.name: cluster for cluster in clusters}
        # By cluster, every object that it ever holds.
        self.objects = {name: [*each.objects, *later.get(name, ())] for name, each in self.clusters.items()}
        self._stores: dict[str, Store] = {}
        # By what is said, the groups or other things that it is said of.
        self._notes: dict[str, dict[str, None]] = {}
        others = [part for part in system_plans().values() if not issubclass(self.chosen, part)]
        self._lacking = {name for part in others for name in part.own_names} - {*self.chosen.own_names}
        self._parts = [part(self) for part in (self.chosen, *(each for each in others if each.__base__ is SystemPlan))]

    def group(self, entry: Pods, group: ArrivalGroup) -> ArrivalGroup:
        """Raises FieldError, counted from the entry."""
        for part in self._parts:
            part.check(entry, group.cluster)
        by_template: dict[tuple[int, int], Arrival] = {}
        arrivals = []
        for arrival in group.arrivals:
            if (key := (id(arrival.template), id(arrival.gang))) not in by_template:
                template, gang = self._submitted(entry, group.cluster, arrival.template, arrival.gang)
                made = replace(arrival, template=template, gang=gang)
                queues = (part.queue_by_default(group.cluster, made) for part in self._parts)
                by_template[key] = replace(made, queue=arrival.queue or next(filter(None, queues), ""))
            arrivals.append(replace(by_template[key], at=arrival.at, name=arrival.name))
        for arrival in {arrival.group: arrival for arrival in arrivals if arrival.is_restored}.values():
            if worker := arrival.worker:
                self._check_worker(group.cluster, worker)
                self._check_restored(worker, Restoration.of(arrival, origin=group.cluster))
            self._check_restored(group.cluster, Restoration.of(arrival))
        return replace(group, arrivals=tuple(arrivals))

    def first_store(self, cluster: str) -> Store:
        """What a cluster holds at time zero, apart from what a system is yet to supply."""
        if cluster not in self._stores:
            store = self._stores[cluster] = Store(KINDS.values())
            for thing in self.clusters[cluster].objects:
                store.tables[type(thing).__name__].commit("", "create", thing.key, None, thing)
        return self._stores[cluster]

    def _check_worker(self, source: str, worker: str) -> None:
        if not self.chosen.dispatches_jobs:
            problem = f"{self.chosen.title} sends no Jobs to workers; remove this, and write `cluster: {worker}`"
            raise FieldError(["running", "worker"], problem)
        known = [link.target for link in self.links if link.source == source and not link.is_self]
        if worker not in known:
            raise FieldError(["running", "worker"], f"{source} has no worker {worker!r}; {suggest(worker, known)}")
        if self.clusters[worker].is_source:
            raise FieldError(["running", "worker"], f"{worker} is a manager too; a running job cannot start there")

    def _check_restored(self, cluster: str, restoration: Restoration) -> None:
        store, namespace = self.first_store(cluster), restoration.job.namespace
        if store.get(Namespace, "", namespace) is None:
            raise FieldError(["namespace"], f"{cluster} has no namespace {namespace!r} at time zero; add it")
        for pod_set in restoration.running.pod_sets if restoration.running and restoration.runs_here else ():
            for node in (node for node in pod_set.nodes if store.get(Node, "", node) is None):
                known = [each.name for each in store.all(Node)]
                raise FieldError(["running"], f"{cluster} has no node {node!r} at time zero; {suggest(node, known)}")
        for part in self._parts:
            part.check_restored(cluster, restoration)

    def submission(
        self, entry: Pods, cluster: str, template: PodTemplate, *, late: bool = False
    ) -> tuple[PodTemplate, Gang | None]:
        """What is submitted for a pod, or a gang of like pods. `late` is for a running fleet. Raises FieldError."""
        gang = entry.gang_of([template])
        for part in self._parts:
            part.check(entry, cluster)
            if late:
                part.check_late(Submission(entry, cluster, template, gang, entry.queue_of(template)))
        return self._submitted(entry, cluster, template, gang)

    def _submitted(
        self, entry: Pods, cluster: str, template: PodTemplate, gang: Gang | None
    ) -> tuple[PodTemplate, Gang | None]:
        """Each pod set goes through the systems by itself, and the first decides what the Job is like."""
        sets, queue = gang.pod_sets if gang else (), entry.queue_of(template)
        templates = [each.template for each in sets] or [template]
        submissions = [Submission(entry, cluster, each, gang, queue) for each in templates]
        for submission in submissions:
            if not submission.is_direct:
                self._parts[0].place(submission)
            for part in self._parts:
                part.complete(submission)
        template, gang = submissions[0].template, submissions[0].gang
        if gang is None or not sets:
            return template, gang
        sets = tuple(replace(each, template=done.template) for each, done in zip(sets, submissions, strict=True))
        return template, replace(gang, pod_sets=sets, annotations={**_common_reach(sets), **gang.annotations})

    def installed(self) -> tuple[ClusterSpec, ...]:
        """The clusters with their systems. Call it when the whole workload has been through `group`."""
        clusters = tuple(self.clusters.values())
        for part in self._parts:
            clusters = tuple(map(part.install, clusters))
        return clusters

    def check_switches(self, switches: Iterable[str]) -> None:
        for name in expand(switches):
            for other in system_names():
                if other != self.system and any(switch.name == name for switch in SYSTEMS[other].switches):
                    self.note(f"the switches of {other} do nothing under {self.system}: {{}}", name)

    def check_extensions(self, extensions: Iterable[Extension]) -> None:
        for extension in extensions:
            if self.lacks(extension.component):
                self.note(f"{self.system} has no {extension.component}, so this never runs: {{}}", extension.reference)

    def lacks(self, name: str) -> bool:
        return name in self._lacking

    def skips(self, event: Event, label: str) -> bool:
        """Whether an event is only about components or kinds of another system."""
        reference, calls = event.patch or event.delete, event.fault or event.break_watches
        scopes = [[event.restart] if event.restart else [], [reference.kind] if reference else []]
        for names in [*scopes, *([calls.components, calls.resources] if calls else [])]:
            if names and all(map(self.lacks, names)):
                self.note(f"{self.system} has no {names[0]}, so this is left out: {{}}", label)
                return True
        return False

    def note(self, text: str, subject: str) -> None:
        """Warn once of all the subjects that share a text, in which `{}` stands for them."""
        self._notes.setdefault(text, {})[subject] = None

    def warnings(self) -> list[str]:
        """The notes that have come up since the last call."""
        notes, self._notes = self._notes, {}
        return [text.replace("{}", some(list(subjects), shown=5)) for text, subjects in notes.items()]
