"""Puts the Jobs that already wait or run at time zero into the store, before any component has read it.

If they were created one by one at time zero, the first to arrive would take the quota and the nodes of the others.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest

from msgspec.structs import replace

from towtank.clusters.kube.api.admission import resolve_priority
from towtank.clusters.kube.api.errors import Forbidden
from towtank.clusters.kube.api.server import ApiServer
from towtank.clusters.kube.api.store import Store
from towtank.clusters.kube.controllers.gangs import Running, submission_records
from towtank.clusters.kube.controllers.job import Completion, due_pods, pod_of
from towtank.clusters.kube.controllers.workload import Arrival, ArrivalGroup
from towtank.clusters.kube.objects import Condition, Job, JobStatus, Labels, Object, Pod, PodStatus
from towtank.clusters.kube.process import Process


@dataclass
class Restoration:
    """A Job from before time zero. Each system of its cluster adds what it would have made of it by then."""

    job: Job
    running: Running | None
    # For a copy in a worker, this is the cluster that has the Job itself.
    origin: str = ""
    # The Job owns these.
    objects: list[Object] = field(default_factory=list)
    # By node, what its pods on that node have gained in their node selector.
    pinned: dict[str, Labels] = field(default_factory=dict)

    @property
    def runs_here(self) -> bool:
        return self.running is not None and bool(self.origin or not self.running.worker)

    @staticmethod
    def of(arrival: Arrival, origin: str = "") -> "Restoration":
        gang = arrival.gang
        assert gang is not None
        job = replace(gang.job(arrival.name, arrival.template, arrival.group), created=-(gang.age or 0.0))
        if gang.running is None:
            return Restoration(job, None)
        sets = zip(job.numbered_sets(), gang.running.pod_sets, strict=True)
        done = tuple(number for (_, numbers), running in sets for number in numbers[: running.succeeded])
        status = JobStatus(succeeded=done, started=-gang.running.ago)
        return Restoration(replace(job, status=status), gang.running, origin)


def restore_jobs(
    process: Process,
    server: ApiServer,
    groups: Iterable[ArrivalGroup],
    steps: Sequence[Callable[[Store, Restoration], None]],
) -> list[Pod]:
    """Returns the pods that have no node. They are to be stored at time zero, so that none is scheduled before."""
    unplaced: list[Pod] = []
    for group in groups:
        # A group's arrivals are alike in this.
        first = group.arrivals[0] if group.arrivals else None
        if first is None or not first.is_restored or process.cluster not in (group.cluster, first.worker):
            continue
        origin = "" if group.cluster == process.cluster else group.cluster
        for arrival in group.arrivals:
            restoration = Restoration.of(arrival, origin)
            about = (arrival.group, arrival.queue, group.workflow)
            for record in () if origin else submission_records(0.0, process.cluster, restoration.job, *about):
                process.log(record)
            for webhook in server.job_webhooks:
                restoration.job = webhook(server.store, restoration.job)
            for step in steps:
                step(server.store, restoration)
            unplaced += _store(server, restoration)
    return unplaced


def _store(server: ApiServer, restoration: Restoration) -> Iterator[Pod]:
    job, running = restoration.job, restoration.running
    due = list(_running_pods(job, running)) if running else []
    if running:
        ready = sum(bool(node) for _, node, _ in due)
        job = replace(job, suspend=False, status=replace(job.status, active=len(due), ready=ready))
    job = server.restore(replace(job, status=replace(job.status, suspended=job.suspend)))
    for thing in restoration.objects:
        server.restore(replace(thing, owner=job.uid))
    for completion, node, left in due if restoration.runs_here else ():
        pod = pod_of(job, completion)
        with suppress(Forbidden):
            # A pod outlives its class.
            pod = resolve_priority(server.store, pod)
        if not node:
            yield replace(pod, spec=replace(pod.spec, run_for=left), status=PodStatus("Pending"))
            continue
        started, placement = job.status.started or 0.0, pod.spec.placement
        placement = replace(placement, node_selector={**placement.node_selector, **restoration.pinned.get(node, {})})
        spec = replace(pod.spec, placement=placement, gates=(), run_for=None if left is None else left - started)
        status = PodStatus("Running", Condition(True), started=started)
        server.restore(replace(pod, created=started, spec=spec, node=node, status=status))


def _running_pods(job: Job, running: Running) -> Iterator[tuple[Completion, str, float | None]]:
    """Each pod that runs, with its node or "", and with what it has left."""
    due = list(due_pods(job, job.status.succeeded, set()))
    for pod_set, progress in zip(job.pod_sets, running.pod_sets, strict=True):
        own = [each for each in due if each.pod_set is pod_set]
        for completion, node in zip_longest(own, progress.nodes[: len(own)]):
            yield completion, node or pod_set.template.node, progress.left
