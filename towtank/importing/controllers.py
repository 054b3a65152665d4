"""The pods that manifests would create: bare ones, those of each kind of controller, and gangs that start together."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from pydantic import Field

from towtank.files.documents import FieldPath
from towtank.importing import cron
from towtank.importing.argo import expand_workflow
from towtank.importing.argo_spec import check_fields
from towtank.importing.helm import Hook, in_install_order, read_hook
from towtank.importing.inventory import Inventory
from towtank.importing.manifest import Count, Manifest, Meta, Notes, Owner
from towtank.importing.pods import read_template
from towtank.importing.shapes import Submission
from towtank.importing.system import systems
from towtank.manifests.fields import Json, Section

_UNMODELLED_IN_GANGS = ("startupPolicy", "elasticPolicy", "clusterSelector", "activeDeadlineSeconds")


class _RunPolicy(Section):
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0, le=10**8)


class _Spec(_RunPolicy):
    """The spec of a Deployment, a ReplicaSet, a StatefulSet or a Job."""

    harmless = frozenset(
        """selector strategy updateStrategy revisionHistoryLimit progressDeadlineSeconds paused serviceName ordinals
        persistentVolumeClaimRetentionPolicy backoffLimit backoffLimitPerIndex maxFailedIndexes completionMode
        manualSelector podFailurePolicy podReplacementPolicy managedBy""".split()  # noqa: SIM905
    )
    unmodelled = frozenset({"volumeClaimTemplates", "activeDeadlineSeconds", "minReadySeconds", "successPolicy"})
    neutral = dict.fromkeys(unmodelled, ("0",))

    template: Json
    replicas: Count = 1
    pod_management_policy: str = "OrderedReady"
    completions: Count | None = None
    parallelism: Count = 1
    suspend: bool = False


def submissions(inventory: Inventory, notes: Notes) -> list[Submission]:
    """Raises InputError."""
    return in_install_order(list(_pods_by_object(inventory, notes)))


def _pods_by_object(inventory: Inventory, notes: Notes) -> Iterator[tuple[Hook | None, list[Submission]]]:
    """A dump holds a Deployment, its ReplicaSets and their pods. Only the top owner is submitted."""

    def made_by_another(owners: Iterable[Owner], namespace: str) -> bool:
        return any((owner.kind, namespace, owner.name) in inventory.controllers for owner in owners)

    for manifest in inventory.controllers.values():
        if manifest.kind.endswith("Template"):
            check_fields(manifest, notes)
            if not inventory.kinds & {"Workflow", "CronWorkflow"}:
                notes.warn("a template makes no pods by itself; add a Workflow that refers to it", str(manifest))
        elif made_by_another(manifest.meta.owner_references, manifest.namespace):
            notes.skipped[f"owned {manifest.kind}"] += 1
        else:
            yield read_hook(manifest), _made_by(manifest, inventory, notes)
    groups: dict[tuple[str, str], list[Submission]] = {}
    for pod in inventory.pods.values():
        if pod.copy:
            notes.skipped[pod.copy] += 1
        elif made_by_another(pod.owners, pod.shape.namespace):
            notes.skipped["owned Pod"] += 1
        elif pod.finished:
            notes.skipped["finished Pod"] += 1
        elif any(owner.kind in ("DaemonSet", "Node") for owner in pod.owners):
            notes.unmodelled("the kind DaemonSet", pod.name, "it is skipped")
        else:
            entry = Submission(pod.name, pod.shape, f"Pod {pod.name}")
            _submit(entry, "Pod", Meta.model_construct(labels=pod.shape.labels), notes)
            if entry.gang_name:
                entry.kind = "PodGroup"
                groups.setdefault((pod.shape.namespace, entry.gang_name), []).append(entry)
            else:
                yield pod.hook, [entry]
    for (_, name), members in groups.items():
        yield None, _as_gangs(name, members, notes)


def _submit(entry: Submission, kind: str, meta: Meta, notes: Notes) -> None:
    for system in systems().values():
        system.submit(entry, kind, meta, notes)


def _made_by(manifest: Manifest, inventory: Inventory, notes: Notes) -> list[Submission]:
    if manifest.kind.startswith("Cron"):
        return list(cron.on_schedule(manifest, _made_by(cron.one_run(manifest), inventory, notes), notes))
    if manifest.kind == "Workflow":
        check_fields(manifest, notes)
        return expand_workflow(manifest, inventory.controllers, notes)
    made = _gangs(manifest, notes) if manifest.kind in _ROLES else _replicas(manifest, notes)
    if not made:
        notes.skipped[f"{manifest.kind} with no pods"] += 1
    return made


def _replicas(manifest: Manifest, notes: Notes) -> list[Submission]:
    remarks, subject = manifest.remarks(), str(manifest)
    spec = manifest.check(_Spec, manifest.document.data.get("spec") or {}, ["spec"], remarks)
    shape = read_template(manifest, spec.template, ["spec", "template"], notes, finishes=manifest.kind == "Job")
    notes.report(remarks.unmodelled, remarks.unknown, f"a {manifest.kind}", subject)
    entry = Submission(manifest.name, shape, subject, spec.replicas, kind="Deployment")
    # The labels that each controller adds, for selectors that name them.
    added = {"pod-template-hash": manifest.name}
    if manifest.kind == "Job":
        added = {"job-name": manifest.name, "batch.kubernetes.io/job-name": manifest.name}
        count = spec.parallelism if spec.completions is None else spec.completions
        entry.kind, entry.count, entry.ttl = "Job", count if spec.parallelism else 0, spec.ttl_seconds_after_finished
        entry.parallelism = spec.parallelism if spec.parallelism < count else None
    elif manifest.kind == "StatefulSet":
        added = {"controller-revision-hash": manifest.name}
        # In a scenario, a StatefulSet differs from a Deployment only in starting its pods one by one.
        entry.kind = "Deployment" if spec.pod_management_policy == "Parallel" else "StatefulSet"
    entry.shape = replace(shape, labels=added | shape.labels)
    if not entry.count:
        return []
    _submit(entry, manifest.kind, manifest.meta, notes)
    if manifest.kind == "Job" and spec.suspend and not entry.gang:
        notes.warn("a suspended Job is submitted as if it had been resumed", subject)
    return [entry]


@dataclass(frozen=True)
class _Role:
    name: str
    pods: int
    template: Json
    path: FieldPath


class _JobTemplate(Section):
    spec: _Spec


class _ReplicatedJob(Section):
    name: str
    replicas: Count = 1
    template: _JobTemplate


class _JobSet(Section):
    replicated_jobs: list[_ReplicatedJob]


class _Replicas(Section):
    group_name: str = "workers"
    replicas: Count = 1
    num_of_hosts: Count = 1
    template: Json


class _RayCluster(Section):
    head_group_spec: _Replicas | None = None
    worker_group_specs: list[_Replicas] = []


class _LeaderAndWorkers(Section):
    size: Count = 1
    leader_template: Json | None = None
    worker_template: Json


class _LeaderWorkerSet(Section):
    replicas: Count = 1
    leader_worker_template: _LeaderAndWorkers


def _job_set(manifest: Manifest) -> Iterator[_Role]:
    for index, each in enumerate(manifest.read(_JobSet, "spec").replicated_jobs):
        job = each.template.spec
        path: FieldPath = ["spec", "replicatedJobs", index, "template", "spec", "template"]
        at_once = job.parallelism if job.completions is None else min(job.parallelism, job.completions)
        yield _Role(each.name, each.replicas * at_once, job.template, path)


def _kubeflow_job(manifest: Manifest) -> Iterator[_Role]:
    key = f"{manifest.kind.removesuffix('Job').lower()}ReplicaSpecs"
    spec = manifest.document.data.get("spec")
    if not isinstance(spec, dict) or not isinstance(spec.get(key), dict):
        raise manifest.error(["spec", key], "is missing; add the roles and their templates")
    for name in spec[key]:
        role = manifest.read(_Replicas, "spec", key, name)
        yield _Role(name.lower(), role.replicas, role.template, ["spec", key, name, "template"])


def _ray_job(manifest: Manifest) -> Iterator[_Role]:
    path = ["spec", "rayClusterSpec"]
    cluster = manifest.read(_RayCluster, *path)
    if head := cluster.head_group_spec:
        yield _Role("head", 1, head.template, [*path, "headGroupSpec", "template"])
    for index, group in enumerate(cluster.worker_group_specs):
        pods = group.replicas * group.num_of_hosts
        yield _Role(group.group_name, pods, group.template, [*path, "workerGroupSpecs", index, "template"])


def _leader_worker_set(manifest: Manifest) -> Iterator[_Role]:
    group, path = manifest.read(_LeaderWorkerSet, "spec").leader_worker_template, ["spec", "leaderWorkerTemplate"]
    leaders = min(group.size, group.leader_template is not None)
    if group.leader_template is not None:
        yield _Role("leader", leaders, group.leader_template, [*path, "leaderTemplate"])
    yield _Role("worker", group.size - leaders, group.worker_template, [*path, "workerTemplate"])


_ROLES: dict[str, Callable[[Manifest], Iterator[_Role]]] = {
    "JobSet": _job_set,
    "PyTorchJob": _kubeflow_job,
    "MPIJob": _kubeflow_job,
    "TFJob": _kubeflow_job,
    "RayJob": _ray_job,
    "LeaderWorkerSet": _leader_worker_set,
}


def _gangs(manifest: Manifest, notes: Notes) -> list[Submission]:
    subject, serves = str(manifest), manifest.kind == "LeaderWorkerSet"
    roles = [role for role in _ROLES[manifest.kind](manifest) if role.pods]
    count = manifest.read(_LeaderWorkerSet, "spec").replicas if serves else None
    for key in filter((manifest.document.data.get("spec") or {}).get, _UNMODELLED_IN_GANGS):
        notes.unmodelled(key, subject)
    if manifest.kind == "RayJob":
        notes.unmodelled("the pod that submits a RayJob", subject, "its requests are missing")
    if not roles or count == 0:
        return []
    path = ["spec", "runPolicy"] if _ROLES[manifest.kind] is _kubeflow_job else ["spec"]
    ttl = manifest.read(_RunPolicy, *path).ttl_seconds_after_finished
    members = []
    for role in roles:
        shape = read_template(manifest, role.template, role.path, notes, finishes=not serves)
        members.append(Submission(role.name, shape, subject, count, kind="Job", gang=role.pods, ttl=ttl))
        _submit(members[-1], manifest.kind, manifest.meta, notes)
    return _as_gangs(manifest.name, members, notes)


def _as_gangs(name: str, members: Iterable[Submission], notes: Notes) -> list[Submission]:
    """The pods of a gang are alike in a scenario. Members that differ become gangs of their own, so requests add up."""
    alike: dict[str, Submission] = {}
    for member in members:
        key = json.dumps([member.shape.spec, member.shape.annotations, member.shape.elected], sort_keys=True)
        first = alike.setdefault(key, replace(member, gang=0))
        first.gang = (first.gang or 0) + (member.gang or 1)
    largest, *others = sorted(alike.values(), key=lambda each: -(each.gang or 0))
    largest.name = name
    for other in others:
        other.name = f"{name}-{other.name}"
        notes.warn("a role whose pods differ from the rest of their gang becomes a gang of its own", other.name)
    return [largest, *others]
