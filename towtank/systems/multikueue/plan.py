"""MultiKueue's part of a plan: each source is a manager, and each target a worker with plain Kueue.

A fleet that has no queue at all is supplied with some. In any other, the harm of a missing queue must show.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.controllers.autoscaler import GROUP_LABEL, NodeGroup
from towtank.clusters.kube.objects import Node, Object, Pod, Resources, Taint
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue.checks import rules_of
from towtank.clusters.systems.kueue.keys import DEFAULT_QUEUE, IMPLIES_CHECK, SUPPLIED
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, AdmissionCheck
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Flavor, LocalQueue, Preemption
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.clusters.systems.multikueue.objects import IMPLIED_CHECK, MultiKueueConfig
from towtank.clusters.systems.multikueue.settings import MOST_WORKERS
from towtank.scenario.cluster import DEFAULT_SOURCE
from towtank.scenario.systems import FleetSystems, Submission, with_system
from towtank.systems.kueue.plan import KUEUE_SETTINGS, KueuePlan

_UNLIMITED = 2**60

# A node's labels and taints.
_NodeShape = tuple[tuple[tuple[str, str], ...], tuple[Taint, ...]]


class MultiKueuePlan(KueuePlan):
    title = "MultiKueue"
    places_work = keeps_queues = dispatches_jobs = True
    implied_check = IMPLIED_CHECK
    source_settings = (
        f"{KUEUE_SETTINGS} dispatcher dispatcher-step dispatcher-round worker-lost-timeout gc-interval remote-qps "
        "remote-burst"
    )

    def __init__(self, fleet: FleetSystems) -> None:
        super().__init__(fleet)
        self._supplies = not self.with_kueue
        # By cluster, the names of the queues to supply.
        self._supplied: dict[str, dict[str, None]] = {name: {} for name in fleet.clusters}
        self._requested = dict.fromkeys(("cpu", "memory", "pods"))
        self._staying: dict[tuple[str, str, str], bool] = {}
        # By manager, its workers.
        self._workers: dict[str, dict[str, None]] = {
            name: {} for name, each in fleet.clusters.items() if each.is_source
        }
        for link in fleet.links:
            if link.is_self:
                fleet.note("a MultiKueue manager cannot be its own worker, so it gets no jobs: {}", link.source)
            else:
                self._workers[link.source][link.target] = None
        for manager, workers in self._workers.items():
            # A served fleet may be sent pods that name no queue.
            self._supply(manager, DEFAULT_QUEUE)
            if len(workers) > MOST_WORKERS:
                limit = f"Kueue allows a manager {MOST_WORKERS} workers, and the model goes on as if it did not"
                fleet.note(f"{limit}: {{}}", f"{manager} has {len(workers)}")
            self._note_misfits(manager)

    def queues(self, cluster: str, namespace: str | None = None) -> list[str]:
        return [*super().queues(cluster, namespace), *self._supplied[cluster]]

    def place(self, submission: Submission) -> None:
        submission.queue = submission.queue or DEFAULT_QUEUE
        self._supply(submission.cluster, submission.queue)

    def complete(self, submission: Submission) -> None:
        self._requested |= dict.fromkeys(submission.template.spec.requests)
        super().complete(submission)

    def note_if_missing(self, submission: Submission) -> None:
        manager, queue, namespace = submission.cluster, submission.queue, submission.template.namespace
        if submission.is_direct:
            super().note_if_missing(submission)
        elif self._supplies:
            worker = f"each worker gets a queue {queue!r} as large as its nodes, with preemption by priority"
            supplied = f"{worker}, and the manager one without a limit"
            text = f"MultiKueue needs queues and the fleet has none, so {supplied}, for {{}}"
            self.fleet.note(text, submission.entry.name)
        elif queue not in self.queues(manager, namespace) and not self._is_implied(manager):
            self.note_missing(submission, f"{manager} has no")
        elif self._stays_on(manager, namespace, queue):
            text = f"the queue {queue!r} of {manager} has no MultiKueue admission check, so {manager} itself runs {{}}"
            self.fleet.note(text, submission.entry.name)
        elif not any(queue in self.queues(worker, namespace) for worker in self._workers[manager]):
            self.note_missing(submission, f"no worker of {manager} has a")

    def install(self, cluster: ClusterSpec) -> ClusterSpec:
        name, objects = cluster.name, self.fleet.objects[cluster.name]
        if cluster.is_source and not any(name in workers for workers in self._workers.values()):
            quota, topologies = self._unlimited_quota, self._topologies_for(name)
            flavors = tuple(Flavor(each.name, quota, topology=each.name) for each in topologies)
            supplied = [ClusterQueue(name=queue, quota=quota, flavors=flavors) for queue in self._supplied[name]]
            cluster = replace(cluster, objects=(*cluster.objects, *topologies))
        else:
            supplied = [_queue_of_all_nodes(queue, objects, cluster.node_groups) for queue in self._supplied[name]]
        supplied = [replace(queue, annotations={IMPLIES_CHECK: "", SUPPLIED: ""}) for queue in supplied]
        cluster = replace(cluster, objects=(*cluster.objects, *supplied))
        if name in self._workers and self._is_implied(name):
            classes = self.classes_of(self._workers[name])
            by_name = {(type(each), each.key): each for each in (*cluster.objects, *classes)}
            cluster = replace(cluster, objects=tuple(by_name.values()))
        return with_system(cluster, "multikueue" if cluster.is_source else "kueue")

    @cached_property
    def _unlimited_quota(self) -> Resources:
        nodes = (thing for objects in self.fleet.objects.values() for thing in objects if isinstance(thing, Node))
        return dict.fromkeys((*self._requested, *(name for node in nodes for name in node.allocatable)), _UNLIMITED)

    def _topologies_for(self, manager: str) -> list[Topology]:
        """A manager passes a job on only if one of its own flavours knows the levels that the job asks for."""
        objects, later = self.fleet.objects, self.fleet.later
        things = (thing for worker in self._workers[manager] for thing in (*objects[worker], *later.get(worker, ())))
        levels = dict.fromkeys(level for thing in things if isinstance(thing, Topology) for level in thing.levels)
        return [Topology(name="of-workers", levels=tuple(levels))] if levels and self._supplied[manager] else []

    def _supply(self, manager: str, queue: str) -> None:
        workers = self._workers[manager]
        if self._supplies:
            for name in (manager, *workers):
                self._supplied[name][queue] = None
        elif self._is_implied(manager):
            self._supplied[manager][queue] = None

    def _note_misfits(self, manager: str) -> None:
        """Warn of what a manager's setup expects of its workers in vain."""
        objects, workers = self.fleet.objects, self._workers[manager]
        for config in (thing for thing in objects[manager] if isinstance(thing, MultiKueueConfig)):
            text = f"the MultiKueueConfig {config.name} names a cluster that is no target of {manager}: {{}}"
            for name in (name for name in config.clusters if name not in workers):
                self.fleet.note(text, name)
        if Configuration.among(objects[manager]).orchestrated_preemption:
            text = "a worker without the feature gate MultiKueueOrchestratedPreemption preempts unasked: {}"
            for name in (name for name in workers if not Configuration.among(objects[name]).orchestrated_preemption):
                self.fleet.note(text, name)

    def _stays_on(self, manager: str, namespace: str, queue: str) -> bool:
        """Whether the ClusterQueue behind one of the manager's LocalQueues never has the MultiKueue check."""
        if (key := (manager, namespace, queue)) not in self._staying:
            things = self.fleet.objects[manager]
            local = (each for each in things if isinstance(each, LocalQueue) and each.key == f"{namespace}/{queue}")
            name = next((each.cluster_queue for each in local), queue)
            queues = [each for each in things if isinstance(each, ClusterQueue) and each.name == name]
            # A check that is missing might be MultiKueue's.
            others = {
                each.name for each in things if isinstance(each, AdmissionCheck) and each.controller != MULTIKUEUE
            }
            rules = (rule for each in queues for rule in rules_of(each, IMPLIED_CHECK))
            self._staying[key] = bool(queues) and all(rule.name in others for rule in rules)
        return self._staying[key]

    def _is_implied(self, manager: str) -> bool:
        """A scenario that describes only its workers gets a manager that passes all work on to their queues."""
        return manager == DEFAULT_SOURCE and manager not in self.with_kueue


def _queue_of_all_nodes(name: str, objects: Sequence[Object], groups: Sequence[NodeGroup]) -> ClusterQueue:
    """A flavour for each sort of node, with what all such nodes have free once the autoscaler has added all it may."""
    room: dict[_NodeShape, Counter[str]] = {}

    def add(node: Node, amounts: Resources, times: int) -> None:
        labels = tuple(sorted(item for item in node.labels.items() if item[0] not in (HOSTNAME, GROUP_LABEL)))
        sort = room.setdefault((labels, node.taints), Counter())
        sort.update({resource: amount * times for resource, amount in amounts.items()})

    nodes = {thing.name: thing for thing in objects if isinstance(thing, Node)}
    for node in nodes.values():
        if GROUP_LABEL not in node.labels:
            add(node, node.allocatable, 1)
    for group in groups:
        add(group.template, group.template.allocatable, group.maximum)
    for pod in objects:
        if isinstance(pod, Pod) and pod.spec.run_for is None:
            add(nodes[pod.node], {**pod.spec.requests, "pods": 1}, -1)
    resources = list(dict.fromkeys(resource for free in room.values() for resource in free))
    flavors = tuple(
        Flavor(
            f"nodes-{index}",
            {resource: min(max(0, free[resource]), _UNLIMITED) for resource in resources},
            node_labels=dict(labels),
            node_taints=taints,
        )
        for index, ((labels, taints), free) in enumerate(room.items())
    )
    # Without a flavour, a pod that asks for nothing would be admitted where there is no node.
    return ClusterQueue(
        name=name, quota={} if flavors else {"pods": 0}, flavors=flavors, preemption=Preemption("LowerPriority")
    )


PART = MultiKueuePlan
