"""How an admitted job stands at time zero: its queue, its flavours, and the nodes of its pods."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from towtank.clusters.kube.objects import Node, Placement, Resources
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.selectors import tolerated
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, AdmissionCheck
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, ResourceFlavor
from towtank.clusters.systems.kueue.objects.topology import TopologyAssignment
from towtank.clusters.systems.kueue.topology.annotations import POD_SET
from towtank.importing.inventory import ImportedPod, Inventory
from towtank.importing.shapes import PodSet, Submission
from towtank.manifests.fields import Json, present
from towtank.systems.kueue.importing.setup import Setup
from towtank.systems.kueue.importing.workloads import Admission, Assignment

# By the name of their pod set.
Pods = Mapping[str, Sequence[ImportedPod]]


def leave_out_done(entry: Submission, sets: Sequence[PodSet], succeeded: Mapping[str, int]) -> None:
    """A job that waits again after an eviction needs only the pods that have not yet succeeded."""
    left = [max((each.completions or each.count) - succeeded.get(each.name, 0), 0) for each in sets]
    if not any(succeeded.values()) or not any(left):
        return
    sets = [
        replace(each, count=min(each.count, pods), completions=pods if pods > each.count else None, min_count=None)
        for each, pods in zip(sets, left, strict=True)
    ]
    if entry.pod_sets:
        entry.pod_sets = sets
        return
    entry.gang, entry.completions = sets[0].count, sets[0].completions
    if int(entry.job_annotations.get(keys.MIN_PARALLELISM, "0")) >= entry.gang:
        del entry.job_annotations[keys.MIN_PARALLELISM]


def by_pod_set(sets: Sequence[PodSet], pods: Sequence[ImportedPod]) -> dict[str, list[ImportedPod]]:
    """A pod that does not name its set goes to the first that asks for the same and still lacks pods."""
    found: dict[str, list[ImportedPod]] = {each.name: [] for each in sets}
    for pod in pods:
        if (name := pod.shape.labels.get(POD_SET, "")) not in found:
            requests, lacking = (
                pod.shape.resources().requests,
                [each for each in sets if len(found[each.name]) < each.count],
            )
            alike = [each for each in lacking if each.shape.resources().requests == requests]
            name = (alike or lacking or sets)[0].name
        found[name].append(pod)
    return found


def guess_admission(
    queue: ClusterQueue, setup: Setup, sets: Sequence[PodSet], pods: Pods, nodes: Mapping[str, Node], now: float
) -> Admission:
    """For a dump without Workloads: each resource has the first flavour that suits the node on which a pod runs."""
    wanted = {each.name: each.node_labels.items() for each in setup.all(ResourceFlavor)}
    assignments = {}
    for each in sets:
        labels = next((nodes[pod.node].labels for pod in pods[each.name]), {}).items()
        suited = [flavor for flavor in queue.all_flavors if flavor.name in wanted and wanted[flavor.name] <= labels]
        flavors = {name: flavor.name for flavor in reversed([*suited, *queue.all_flavors]) for name in flavor.quota}
        requests = each.shape.resources().requests
        assignments[each.name] = Assignment(None, {name: flavors[name] for name in requests if name in flavors}, None)
    times = (pod.scheduled or pod.started or pod.created or now for each in pods.values() for pod in each)
    return Admission(queue.name, min(times), assignments)


def is_dispatched(queue: ClusterQueue, setup: Setup) -> bool:
    checks = (setup.get(AdmissionCheck, rule.name) for rule in queue.admission_checks)
    return any(check and check.controller == MULTIKUEUE for check in checks)


class Placer:
    def __init__(self, cluster: Inventory, pods_of_jobs: Sequence[ImportedPod]) -> None:
        self._cluster, self._pods = cluster, [*cluster.pods.values(), *pods_of_jobs]
        self._used: dict[str, Counter[str]] | None = None
        # For each sort of pod, a heap of the nodes that may still have room, by their number of pods.
        self._candidates: dict[str, list[tuple[int, str]]] = {}
        # By the levels of an assignment, the nodes in each domain.
        self._domains: dict[tuple[str, ...], dict[tuple[str, ...], list[str]]] = {}

    def running(
        self,
        admission: Admission,
        queue: ClusterQueue,
        setup: Setup,
        sets: Sequence[PodSet],
        pods: Pods,
        succeeded: Mapping[str, int],
    ) -> Json | None:
        """The scenario's key `running`, but for its times. It is None if the cluster cannot hold the job as it is."""
        if is_dispatched(queue, setup) or not self._cluster.has_nodes:
            return None
        totals = {each.name: each.completions or each.count for each in sets}
        if all(succeeded.get(name, 0) >= total for name, total in totals.items()):
            # The last pod has just succeeded, and the Workload does not show that yet.
            succeeded = {name: max(total - 1, 0) for name, total in totals.items()}
        standing: list[Json] = []
        for each in sets:
            assignment, total = admission.assignments.get(each.name, Assignment(None, {}, None)), totals[each.name]
            count, done = min(assignment.count or each.count, each.count), min(succeeded.get(each.name, 0), total)
            wanted = min(count, total - done)
            nodes = [pod.node for pod in pods[each.name]][:wanted]
            if assignment.topology:
                nodes += self._in_domains(assignment.topology, nodes, each.shape.resources().requests)
            flavors = [setup.get(ResourceFlavor, name) for name in assignment.flavors.values()]
            if not set(assignment.flavors.values()) <= {flavor.name for flavor in queue.all_flavors}:
                return None
            if not all(flavors) or (len(nodes) < wanted and any(flavor and flavor.topology for flavor in flavors)):
                return None
            self._cluster.needed_nodes.update(nodes := nodes[:wanted])
            progress = present(
                count=count != each.count and count, succeeded=done, flavors=assignment.flavors, nodes=nodes
            )
            standing.append({"name": each.name, **progress})
        only = {key: value for key, value in standing[0].items() if key != "name"}
        return {"clusterQueue": queue.name, **(only if len(sets) == 1 else {"podSets": standing})}

    def place_unseen(self, entry: Submission, setup: Setup) -> None:
        """Give nodes to the pods of a job that is known to run, where the dump does not show them.

        Left to the scheduler, all such pods would start at once, and small ones could shut out large ones that ran.
        """
        standing = entry.running.get("podSets", [entry.running])
        sets = entry.pod_sets or [PodSet("main", entry.gang or 1, entry.shape, entry.completions)]
        for each, progress in zip(sets, standing, strict=True):
            placement, resources = each.shape.placement(), each.shape.resources()
            if placement.affinity or placement.anti_affinity or placement.spread or resources.host_ports:
                continue
            names = dict.fromkeys(progress.get("flavors", {}).values())
            flavors = [flavor for name in names if (flavor := setup.get(ResourceFlavor, name))]
            left = (each.completions or each.count) - progress.get("succeeded", 0)
            nodes = progress.get("nodes", [])
            missing = min(progress.get("count", each.count), left) - len(nodes)
            nodes += islice(self._take_emptiest(placement, flavors, resources.requests), max(missing, 0))
            progress |= present(nodes=nodes)
            self._cluster.needed_nodes.update(nodes)

    def _take_emptiest(
        self, placement: Placement, flavors: Sequence[ResourceFlavor], requests: Resources
    ) -> Iterator[str]:
        """A node for each pod in turn, spread out as the scheduler does by default."""
        key, usage = repr((placement, [each.name for each in flavors], requests)), self._usage()
        if key not in self._candidates:
            self._candidates[key] = [
                (0, name) for name in sorted(self._cluster.nodes) if self._suits(name, placement, flavors)
            ]
        heap = self._candidates[key]
        while heap:
            pods, name = heapq.heappop(heap)
            if not any(self._with_room([name], {**requests, "pods": 1})):
                continue
            is_current = pods == usage[name]["pods"]
            usage[name].update({**requests, "pods": 1} if is_current else {})
            heapq.heappush(heap, (usage[name]["pods"], name))
            if is_current:
                yield name

    def _suits(self, name: str, placement: Placement, flavors: Sequence[ResourceFlavor]) -> bool:
        node = self._cluster.nodes[name]
        taints = [taint for taint in node.taints if not any(tolerated(taint, each.tolerations) for each in flavors)]
        has_labels = all(each.node_labels.items() <= node.labels.items() for each in flavors)
        return (
            has_labels
            and placement.selects(name, node.labels)
            and not (placement.untolerated(taints) or node.unschedulable)
        )

    def _in_domains(self, assignment: TopologyAssignment, taken: Sequence[str], requests: Resources) -> list[str]:
        """Nodes for the pods that the dump does not show on one. Within a domain, each goes to the first with room."""
        domains, left, found = self._domains_at(assignment.levels), Counter(taken), []
        for domain in assignment.domains:
            members = domains.get(domain.values, [])
            missing = domain.count - sum(left[node] for node in members)
            for _ in range(missing if members else 0):
                found.append(next(self._with_room(members, requests), members[0]) if members[1:] else members[0])
                self._usage()[found[-1]].update(requests)
        return found

    def _domains_at(self, levels: tuple[str, ...]) -> dict[tuple[str, ...], list[str]]:
        if levels not in self._domains:
            self._domains[levels] = defaultdict(list)
            for node in self._cluster.nodes.values():
                labels = {HOSTNAME: node.name, **node.labels}
                self._domains[levels][tuple(labels.get(level, "") for level in levels)].append(node.name)
        return self._domains[levels]

    def _with_room(self, nodes: Sequence[str], requests: Resources) -> Iterator[str]:
        for node in nodes:
            room, used = self._cluster.nodes[node].allocatable, self._usage()[node]
            if all(used[name] + amount <= room.get(name, 0) for name, amount in requests.items()):
                yield node

    def _usage(self) -> dict[str, Counter[str]]:
        if self._used is None:
            self._used = defaultdict(Counter)
            for pod in (pod for pod in self._pods if pod.node and not pod.finished):
                self._used[pod.node].update({**pod.shape.resources().requests, "pods": 1})
        return self._used
