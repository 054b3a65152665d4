"""Makes the Workload of a Job that was there before time zero, as Kueue would have left it by then."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from towtank.clusters.kube.api.errors import NotFound
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.controllers.gangs import Running, RunningSet
from towtank.clusters.kube.controllers.restoring import Restoration
from towtank.clusters.kube.objects import Job, Labels, Namespace, Node, PriorityClass, Resources
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.batch import pod_sets_of, priority_spec, reclaimable_pods, started, workload_name
from towtank.clusters.systems.kueue.checks import rules_of
from towtank.clusters.systems.kueue.jobs import new_workload, priority_of
from towtank.clusters.systems.kueue.objects.checks import READY, AdmissionCheck, CheckState
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Flavor, WorkloadPriorityClass
from towtank.clusters.systems.kueue.objects.topology import DomainAssignment, Topology, TopologyAssignment
from towtank.clusters.systems.kueue.objects.workload import PodSet, PodSetAssignment, Reservation, Workload
from towtank.clusters.systems.kueue.pending import quota_requests
from towtank.clusters.systems.kueue.pod_sets import FailedToStartError, pod_set_infos
from towtank.clusters.systems.kueue.webhooks import cluster_queue_in, is_managed


class NeverAdmittedError(ValueError):
    """Kueue cannot have admitted a job in the way that it is said to run."""


def resume(
    store: Store, configuration: Configuration, restoration: Restoration, implied: AdmissionCheck | None
) -> None:
    """The Job has been through the webhooks. `implied` is a manager's own check. Raises NeverAdmittedError."""
    job, running, name = restoration.job, restoration.running, workload_name(restoration.job.name)
    marks = {keys.ORIGIN: restoration.origin} if restoration.origin else {}
    if marks:
        job = replace(job, labels={**job.labels, **marks, keys.PREBUILT_WORKLOAD: name})
    elif running and running.worker:
        running = _on_manager(job, running)
    if not is_managed(job, configuration, store.get(Namespace, "", job.namespace)):
        if running and (running.cluster_queue or running.worker):
            raise NeverAdmittedError("Kueue does not manage the job; check its queue and its framework")
        return
    try:
        priority = priority_of(job, priority_spec(job), store.all(WorkloadPriorityClass), store.all(PriorityClass))
    except NotFound as missing:
        if running is None:
            return
        raise NeverAdmittedError(f"{missing}; add it, or give the job a `workloadPriority`") from None
    workload = new_workload(name, "Job", job.name, job, pod_sets_of(job), priority)
    workload = replace(workload, created=job.created, labels=marks)
    if running is None:
        restoration.objects.append(workload.with_status(pods_ready=False))
        return

    named = running.cluster_queue
    queue = store.get(ClusterQueue, "", named) if named else cluster_queue_in(store, job.namespace, workload.queue)
    if queue is None:
        lacking = f"ClusterQueue {named!r}" if named else f"queue {workload.queue!r} in the namespace {job.namespace}"
        raise NeverAdmittedError(f"the job cannot hold quota, since its cluster has no {lacking} at time zero")
    assignments = []
    for pod_set, submitted, progress in zip(workload.pod_sets, job.pod_sets, running.pod_sets, strict=True):
        assignment = _assignment(pod_set, progress, queue, configuration)
        if restoration.runs_here and (levels := _leaf_levels(store, queue, assignment)):
            if len(progress.nodes) < min(progress.count, submitted.total - progress.succeeded):
                raise NeverAdmittedError(
                    f"the pod set {pod_set.name} has a flavour with a topology; name all its nodes"
                )
            places = [_place(store, node, levels) for node in progress.nodes]
            restoration.pinned |= zip(progress.nodes, places, strict=True)
            assignment = replace(assignment, topology=_domains(levels, places))
        assignments.append(assignment)
    workload = _admitted(store, workload, queue, Reservation(queue.name, tuple(assignments), -running.ago), implied)
    if (workload.dispatch_check is None) != restoration.runs_here:
        raise NeverAdmittedError(
            f"the queue {queue.name} {'has a' if restoration.runs_here else 'has no'} MultiKueue check"
        )
    if not restoration.runs_here:
        workload = workload.with_status(worker=running.worker)
    try:
        restoration.job = started(job, pod_set_infos(workload, queue.all_flavors))
    except FailedToStartError as conflict:
        raise NeverAdmittedError(f"the job's node selector contradicts the labels of its flavour: {conflict}") from None
    counts = {each.name: each.count for each in workload.pod_sets}
    reclaimable = {name: min(count, counts[name]) for name, count in reclaimable_pods(restoration.job).items()}
    restoration.objects.append(workload.with_status(reclaimable=reclaimable))


def _on_manager(job: Job, running: Running) -> Running:
    """A manager has given quota for all of the job's pods, whatever the worker has."""
    sets = zip(job.pod_sets, running.pod_sets, strict=True)
    held = (replace(each, count=pod_set.at_once, flavors=running.manager.flavors) for pod_set, each in sets)
    return replace(running, cluster_queue=running.manager.cluster_queue, pod_sets=tuple(held))


def _assignment(
    pod_set: PodSet, progress: RunningSet, queue: ClusterQueue, configuration: Configuration
) -> PodSetAssignment:
    if progress.count < (pod_set.min_count or pod_set.count):
        fewest = pod_set.min_count or pod_set.count
        raise NeverAdmittedError(f"the pod set {pod_set.name} runs {progress.count} pods, and needs at least {fewest}")
    requests: Resources = quota_requests(pod_set.requests, configuration)
    if "pods" in progress.flavors or any("pods" in flavor.quota for flavor in queue.all_flavors):
        requests = {**requests, "pods": 1}
    flavors = {name: flavor for name in requests if (flavor := _flavor(name, progress, queue.all_flavors))}
    usage = {name: requests[name] * progress.count for name in flavors}
    return PodSetAssignment(pod_set.name, progress.count, flavors, usage)


def _flavor(resource: str, progress: RunningSet, flavors: Sequence[Flavor]) -> str:
    """It is "" for a resource that the queue does not cover. A job keeps its quota if its queue is changed."""
    names = [flavor.name for flavor in flavors if resource in flavor.quota]
    if stated := progress.flavors.get(resource):
        if all(flavor.name != stated for flavor in flavors):
            raise NeverAdmittedError(f"the job's queue has no flavour {stated!r}; it has {_listed(flavors)}")
        return stated
    # The resources of one group share their flavour.
    names = [name for name in names if name in progress.flavors.values()] or names
    if len(names) > 1:
        raise NeverAdmittedError(f"say in `flavors` whether the job's {resource} is of {' or '.join(names)}")
    return names[0] if names else ""


def _listed(flavors: Sequence[Flavor]) -> str:
    return ", ".join(flavor.name for flavor in flavors) or "none"


def _leaf_levels(store: Store, queue: ClusterQueue, assignment: PodSetAssignment) -> tuple[str, ...]:
    """An assignment names only the host where that is the lowest level of the topology, and otherwise every level."""
    for flavor in queue.all_flavors:
        if flavor.name in assignment.flavors.values() and (topology := store.get(Topology, "", flavor.topology)):
            return topology.levels[-1:] if HOSTNAME in topology.levels[-1:] else topology.levels
    return ()


def _place(store: Store, name: str, levels: Sequence[str]) -> Labels:
    labels = node.labels if (node := store.get(Node, "", name)) else {}
    if lacking := [level for level in levels if level not in labels]:
        raise NeverAdmittedError(f"the node {name} is outside the flavour's topology, since it lacks {lacking[0]}")
    return {level: labels[level] for level in levels}


def _domains(levels: tuple[str, ...], places: Sequence[Labels]) -> TopologyAssignment:
    counts = Counter(tuple(place.values()) for place in places)
    return TopologyAssignment(levels, tuple(DomainAssignment(values, count) for values, count in counts.items()))


def _admitted(
    store: Store, workload: Workload, queue: ClusterQueue, reservation: Reservation, implied: AdmissionCheck | None
) -> Workload:
    flavors = [flavor for each in reservation.assignments for flavor in each.flavors.values()]
    names = replace(queue, admission_checks=rules_of(queue, implied)).checks_on(flavors)
    found = (implied if implied and implied.name == name else store.get(AdmissionCheck, "", name) for name in names)
    checks = sorted(filter(None, found), key=lambda check: check.name)
    states = tuple(CheckState(name=check.name, state=READY, controller=check.controller) for check in checks)
    return workload.with_status(reservation=reservation, admitted_at=reservation.at, checks=states, pods_ready=True)
