"""The jobs that Kueue holds in a cluster's dump. Those that run keep their quota, and those that wait their order.

A job may show three times: as a Workload, as an object of its own kind, and as pods. The first of these that the dump
has describes it. The others add only what they alone know, such as the nodes.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pydantic import Field

from towtank.clusters.kube.objects.job import BATCH_JOB
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, WorkloadPriorityClass
from towtank.errors import InputError
from towtank.importing import controllers
from towtank.importing.inventory import ImportedPod, Inventory
from towtank.importing.job_sets import RUNTIMES
from towtank.importing.manifest import Count, Owner
from towtank.importing.shapes import PodSet, PodShape, Submission
from towtank.importing.system import Fleet
from towtank.manifests.fields import Json, Section, present
from towtank.systems.kueue.importing import jobs
from towtank.systems.kueue.importing.ownership import HeldJob, Owners
from towtank.systems.kueue.importing.running import Placer, by_pod_set, guess_admission, leave_out_done
from towtank.systems.kueue.importing.setup import Setup
from towtank.systems.kueue.importing.workloads import DumpedWorkload
from towtank.systems.kueue.manifests.referenced import VERSION


class _JobSpec(Section):
    completions: Count | None = None
    active_deadline_seconds: int | None = Field(default=None, ge=0, le=10**8)


class _JobStatus(Section):
    succeeded: Count = 0


class Dumps:
    """Creating it takes the jobs' pods out of the clusters. `entries` has the jobs. Raises InputError."""

    def __init__(self, fleet: Fleet, setups: Mapping[str, Setup], *, with_jobs: bool) -> None:
        self._fleet, self._setups = fleet, setups
        clusters = {name: each for name, each in fleet.clusters.items() if with_jobs and setups[name].is_installed}
        self._workloads = {name: cluster.all(DumpedWorkload) for name, cluster in clusters.items()}
        fleet.now = max([fleet.now, *(each.latest for found in self._workloads.values() for each in found)])
        self._owners = {name: Owners(cluster) for name, cluster in clusters.items()}
        # MultiKueue gives a worker a copy of the manager's Workload. The one that runs, or else the manager's, counts.
        live = [each for found in self._workloads.values() for each in found if each.finished is None]
        admitted = [(each.admission.at, each) for each in live if each.admission and keys.ORIGIN in each.marks]
        # Of several copies that run, the manager keeps the one that was admitted first.
        admitted.sort(key=lambda pair: -pair[0])
        self._on_workers = {(each.namespace, each.name): each for _, each in admitted}
        submitted = (each for each in self._workloads.get(fleet.request.source_name, ()) if each.finished is None)
        self._on_manager = {(each.namespace, each.name): each for each in submitted if keys.ORIGIN not in each.marks}
        # A controller whose pods have Workloads of their own shows in the names of those pods.
        pods = (each for each in live if each.kind == "Pod")
        self._owners_of_pods = {(each.namespace, each.job.rsplit("-", cut)[0]) for each in pods for cut in (1, 2)}
        self.entries: list[Submission] = []
        for name, cluster in clusters.items():
            self.entries += self._entries(name, cluster)
        self.entries.sort(key=lambda entry: (entry.admitted_ago is None, entry.queued_since or 0.0))

    def covers(self, entry: Submission) -> bool:
        """Whether the entry was made from an object of one of these jobs."""
        if (origin := entry.origin) is None:
            return False
        meta, shape = origin.meta, entry.shape
        marks = shape.marks | shape.labels if origin.kind == "Pod" else meta.annotations | meta.labels
        job = self._find(origin.kind, meta.name, shape.namespace, marks, meta.owner_references)
        # A manifest that has no UID may be meant to run a finished job again.
        is_held = job is not None and bool(job.entry or meta.uid)
        if not (is_held or (meta.uid and not entry.is_whole and (shape.namespace, meta.name) in self._owners_of_pods)):
            return False
        if self._fleet.stage:
            self._fleet.notes.warn("a job under --apply is in the cluster already, and is not submitted", entry.subject)
        self._fleet.notes.skipped[f"{origin.kind} that the dump holds"] += 1
        return True

    def has_workload(self, kind: str, namespace: str, name: str) -> bool:
        return self._find(kind, name, namespace, {}, ()) is not None

    def _find(
        self, kind: str, name: str, namespace: str, marks: Mapping[str, str], owners: Sequence[Owner]
    ) -> HeldJob | None:
        found = (each.find(kind, name, namespace, marks, owners) for each in self._owners.values())
        return next(filter(None, found), None)

    def _entries(self, name: str, cluster: Inventory) -> Iterator[Submission]:
        index, notes, setup = self._owners[name], self._fleet.notes, self._setups[name]
        found = []
        for workload in self._workloads[name]:
            found.append(job := self._from_workload(workload, name))
            index.by_workload[workload.namespace, workload.name] = job
            index.add(job, workload.namespace, workload.owners)
        if not found:
            found += self._from_controllers(name, cluster)
            if counted := [each.thing.name for each in setup.objects.values() if each.workloads]:
                problem = "a queue's status counts Workloads that the dump lacks; dump them too"
                notes.warn(problem, ", ".join(dict.fromkeys(counted)))
        loose: dict[tuple[str, str], list[ImportedPod]] = {}
        for key, pod in list(cluster.pods.items()):
            owner = index.find("Pod", pod.name, pod.shape.namespace, pod.shape.marks | pod.shape.labels, pod.owners)
            if owner and (owner.entry or not pod.node or self._fleet.stage) and not pod.finished:
                owner.pods.append(cluster.pods.pop(key))
            elif not (owner or self._workloads[name] or pod.finished) and (group := _loose_job(pod)):
                loose.setdefault((pod.shape.namespace, group), []).append(cluster.pods.pop(key))
        found += [self._from_pods(group, pods, name) for (_, group), pods in loose.items()]
        placer = Placer(cluster, [pod for job in found for pod in job.pods])
        for job in found:
            if job.entry is None:
                continue
            if self._fleet.request.split > 1:
                raise InputError(f"--split: {name} has jobs in its queues, which cannot be dealt out; leave them out")
            self._resume(job, job.entry, name, placer)
            yield job.entry
        unseen = [job.entry for job in found if job.entry and job.entry.running and job.is_ready]
        for entry in sorted(unseen, key=_largest_pod, reverse=True) if self._fleet.stage else ():
            placer.place_unseen(entry, setup)

    def _from_workload(self, workload: DumpedWorkload, cluster: str) -> HeldJob:
        notes, setup, key = self._fleet.notes, self._setups[cluster], (workload.namespace, workload.name)
        subject, is_copy = f"Workload {workload.name}", keys.ORIGIN in workload.marks
        if workload.finished is not None or not any(each.count for each in workload.pod_sets):
            notes.skipped["finished Workload"] += 1
            return HeldJob(None)
        if not workload.active:
            notes.warn("a deactivated Workload is left out", workload.name)
            return HeldJob(None)
        if self._on_workers.get(key, self._on_manager.get(key, workload) if is_copy else workload) is not workload:
            notes.skipped["copy of a Workload"] += 1
            return HeldJob(None)
        sets = [replace(each, shape=jobs.without_labels(each.shape, keys.QUEUE_NAME)) for each in workload.pod_sets]
        entry = Submission(workload.job, sets[0].shape, subject, kind="Job", pod_sets=sets, queue=workload.queue)
        entry.framework = controllers.framework_of(workload.kind) or _external_framework(workload)
        original = self._on_manager.get(key) if is_copy else None
        entry.uid = (original or workload).uid
        named = setup.get(WorkloadPriorityClass, workload.priority_class)
        if named and not original and workload.priority in (None, named.value):
            entry.job_labels[keys.PRIORITY_CLASS] = named.name
        else:
            entry.workload_priority = workload.priority
        if workload.max_execution_time:
            left = workload.max_execution_time - workload.past_execution_time
            entry.job_labels[keys.MAX_EXEC_TIME] = str(max(left, 1))
        entry.job_annotations = jobs.kept_annotations(workload.marks)
        keeps_place = setup.configuration.requeuing.by_creation
        entry.queued_since = (None if keeps_place else workload.lost_place) or (original or workload).created
        if (workload.requeue_at or 0.0) > self._fleet.now and not workload.admission:
            entry.at, entry.queued_since = (workload.requeue_at or 0.0) - self._fleet.now, None
        for name in workload.unknown_fields:
            notes.refusals.add(name, f"the unknown field {name[:80]}", subject)
        job = HeldJob(entry, workload.admission, workload.reclaimable, on_manager=original)
        job.is_ready = workload.ready is not None or not workload.shows_readiness
        if entry.framework == BATCH_JOB and len(sets) == 1:
            self._as_batch_job(job, entry, sets[0], ("Job", workload.namespace, workload.job), cluster)
        self._hold(entry, workload.marks, cluster)
        return job

    def _as_batch_job(
        self, job: HeldJob, entry: Submission, only: PodSet, key: tuple[str, str, str], cluster: str
    ) -> None:
        """A Workload does not say how many pods are still to come after those that run at once."""
        entry.pod_sets, entry.gang = [], only.count
        if only.min_count and only.min_count < only.count:
            entry.job_annotations[keys.MIN_PARALLELISM] = str(only.min_count)
        manifest = self._fleet.clusters[cluster].controllers.get(key) or self._fleet.manifests.controllers.get(key)
        if manifest is None:
            return
        spec = manifest.read(_JobSpec, "spec")
        entry.deadline = spec.active_deadline_seconds or None
        job.succeeded = {"main": manifest.read(_JobStatus, "status").succeeded}
        if (spec.completions or 0) > only.count:
            entry.completions = spec.completions
        elif in_step := manifest.meta.annotation(keys.COMPLETIONS_EQUAL_PARALLELISM):
            entry.job_annotations[keys.COMPLETIONS_EQUAL_PARALLELISM] = in_step
        self._fleet.notes.skipped["Job"] -= key in self._fleet.clusters[cluster].controllers

    def _from_controllers(self, name: str, cluster: Inventory) -> Iterator[HeldJob]:
        for manifest in cluster.controllers.values():
            meta, is_dumped = manifest.meta, manifest.meta.uid or manifest.document.data.get("status")
            is_owned = any(
                (each.kind, manifest.namespace, each.name) in cluster.controllers for each in meta.owner_references
            )
            if not is_dumped or is_owned or keys.QUEUE_NAME not in meta.labels or manifest.kind in RUNTIMES:
                continue
            for entry in controllers.made_by(manifest, cluster, self._fleet.notes):
                entry.cluster = name
                jobs.join(entry, self._fleet, self._setups)
                # Without Workloads, the groups of a LeaderWorkerSet show only in its pods.
                if entry.is_whole and entry.count is None:
                    succeeded = manifest.read(_JobStatus, "status").succeeded if manifest.kind == "Job" else 0
                    job = HeldJob(entry, succeeded={"main": succeeded}, has_workload=False)
                    self._owners[name].add(job, manifest.namespace, [Owner(kind=manifest.kind, name=manifest.name)])
                    self._fleet.notes.skipped[manifest.kind] -= 1
                    yield job

    def _from_pods(self, name: str, pods: list[ImportedPod], cluster: str) -> HeldJob:
        labels = pods[0].shape.labels
        sets = jobs.roles_of([jobs.without_labels(_as_created(pod.shape), keys.QUEUE_NAME) for pod in pods])
        entry = Submission(name, sets[0].shape, f"Pod {pods[0].name}", kind="Job", pod_sets=sets, framework="pod")
        if keys.QUEUE_NAME not in labels and pods[0].owners:
            entry.framework = controllers.framework_of(pods[0].owners[0].kind) or entry.framework
        if not sets[1:]:
            entry.pod_sets, entry.gang = [], sets[0].count
        entry.queue = labels.get(keys.QUEUE_NAME) or labels[jobs.LOCAL_QUEUE_NAME]
        entry.job_labels = {key: labels[key] for key in (keys.PRIORITY_CLASS, keys.MAX_EXEC_TIME) if key in labels}
        entry.queued_since = min((pod.created for pod in pods if pod.created), default=None)
        job = HeldJob(entry, pods=pods, has_workload=False)
        self._owners[cluster].add(job, entry.shape.namespace, [Owner(kind="Pod", name=pod.name) for pod in pods])
        self._hold(entry, {}, cluster)
        return job

    def _hold(self, entry: Submission, marks: Mapping[str, str], cluster: str) -> None:
        entry.cluster, entry.is_queued = cluster, True
        # The job's Workload is there already, so it needs none to have been built beforehand.
        entry.reshape(_without_prebuilt)
        jobs.refuse_unmodelled(entry, marks, self._fleet.notes)
        for name, setup in self._setups.items():
            if setup.is_installed:
                setup.expect(entry.framework, is_certain=name == cluster)

    def _resume(self, job: HeldJob, entry: Submission, cluster: str, placer: Placer) -> None:
        fleet, setup, nodes = self._fleet, self._setups[cluster], self._fleet.clusters[cluster].nodes
        sets = entry.pod_sets or [PodSet("main", entry.gang or 1, entry.shape, entry.completions)]
        pods = by_pod_set(sets, [pod for pod in job.pods if pod.node in nodes])
        admission = job.admission
        if not job.has_workload and any(pods.values()):
            queue = setup.queue_behind(entry.shape.namespace, entry.queue)
            admission = guess_admission(queue, setup, sets, pods, nodes, fleet.now) if queue else None
        queue = setup.get(ClusterQueue, admission.cluster_queue) if admission else None
        if setup.is_reconfigured and not setup.manages(entry.framework, entry.shape.namespace):
            queue = None
        if admission and queue and (running := placer.running(admission, queue, setup, sets, pods, job.succeeded)):
            entry.running, entry.admitted_ago = running, max(fleet.now - admission.at, 0.0)
            if job.on_manager and fleet.system == "multikueue":
                entry.cluster, entry.running = "", running | _as_dispatched(job.on_manager, cluster)
            return
        if admission or (any(pods.values()) and not job.has_workload):
            problem = "a job that runs waits again, as the files lack its queue, its flavour, its nodes or its worker"
            fleet.notes.warn(problem, entry.name)
        leave_out_done(entry, sets, job.succeeded)
        if cluster == fleet.request.source_name or job.on_manager:
            # The scenario's system decides where it goes.
            entry.cluster = ""


def _largest_pod(entry: Submission) -> tuple[int, int]:
    """Devices are what nodes run out of first."""
    requests = [shape.resources().requests for shape in entry.shapes]
    return max((sum(amount for name, amount in each.items() if "/" in name), each.get("cpu", 0)) for each in requests)


def _as_dispatched(original: DumpedWorkload, worker: str) -> Json:
    """The manager may not yet have noticed that the worker has admitted its copy."""
    if (admission := original.admission) is None:
        return {"worker": worker}
    flavors = {name: flavor for each in admission.assignments.values() for name, flavor in each.flavors.items()}
    return {"worker": worker, "manager": present(clusterQueue=admission.cluster_queue, flavors=flavors)}


def _loose_job(pod: ImportedPod) -> str:
    """The name of the job of a pod that has a queue, where the dump has neither that job nor its Workload."""
    if pod.placeholder or pod.copy:
        return ""
    if keys.QUEUE_NAME in pod.shape.labels:
        return jobs.group_of(pod.shape) or pod.name
    return (pod.owners[0].name if pod.owners else pod.name) if jobs.LOCAL_QUEUE_NAME in pod.shape.labels else ""


def _as_created(shape: PodShape) -> PodShape:
    """Kueue narrows a pod's node selector when it admits the pod, down to one node under a topology."""
    selector = {key: value for key, value in shape.spec.get("nodeSelector", {}).items() if key != HOSTNAME}
    return replace(shape, spec=shape.spec | {"nodeSelector": selector})


def _without_prebuilt(shape: PodShape) -> PodShape:
    if keys.PREBUILT_WORKLOAD not in shape.marks and keys.PREBUILT_WORKLOAD not in shape.labels:
        return shape
    marks = {key: text for key, text in shape.marks.items() if key != keys.PREBUILT_WORKLOAD}
    return replace(jobs.without_labels(shape, keys.PREBUILT_WORKLOAD), marks=marks)


def _external_framework(workload: DumpedWorkload) -> str:
    """A kind that Kueue does not know by itself is written Kind.version.group."""
    kind, version = (workload.kind, workload.api_version) if workload.kind else ("Workload", VERSION)
    return ".".join(filter(None, [kind, *reversed(version.split("/"))]))
