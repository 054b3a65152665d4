"""Kinds whose pods start together: JobSet, Kubeflow's jobs, RayJob, LeaderWorkerSet, and Kueue's pod groups."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from pydantic import Field

from towtank.files.documents import FieldPath
from towtank.importing.kubernetes import Count, Manifest, PartialModel, Raw
from towtank.importing.notes import Notes
from towtank.importing.submissions import Submission
from towtank.importing.templates import read_template

_UNMODELLED = ("startupPolicy", "elasticPolicy", "clusterSelector", "activeDeadlineSeconds")


@dataclass(frozen=True)
class _Role:
    name: str
    pods: int
    template: Raw
    path: FieldPath


class _Common(PartialModel):
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0, le=10**8)


class _Job(PartialModel):
    template: Raw
    parallelism: Count = 1
    completions: Count | None = None


class _JobTemplate(PartialModel):
    spec: _Job


class _ReplicatedJob(PartialModel):
    name: str
    replicas: Count = 1
    template: _JobTemplate


class _JobSet(PartialModel):
    replicated_jobs: list[_ReplicatedJob]


class _Replicas(PartialModel):
    group_name: str = "workers"
    replicas: Count = 1
    num_of_hosts: Count = 1
    template: Raw


class _RayCluster(PartialModel):
    head_group_spec: _Replicas | None = None
    worker_group_specs: list[_Replicas] = []


class _LeaderAndWorkers(PartialModel):
    size: Count = 1
    leader_template: Raw | None = None
    worker_template: Raw


class _LeaderWorkerSet(PartialModel):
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


GANG_KINDS: dict[str, Callable[[Manifest], Iterator[_Role]]] = {
    "JobSet": _job_set,
    "PyTorchJob": _kubeflow_job,
    "MPIJob": _kubeflow_job,
    "TFJob": _kubeflow_job,
    "RayJob": _ray_job,
    "LeaderWorkerSet": _leader_worker_set,
}


def gangs_of(manifest: Manifest, notes: Notes) -> list[Submission]:
    """Raises InputError."""
    subject, serves = str(manifest), manifest.kind == "LeaderWorkerSet"
    roles = [role for role in GANG_KINDS[manifest.kind](manifest) if role.pods]
    count = manifest.read(_LeaderWorkerSet, "spec").replicas if serves else None
    for key in filter((manifest.document.data.get("spec") or {}).get, _UNMODELLED):
        notes.unmodelled(key, subject)
    if manifest.kind == "RayJob":
        notes.unmodelled("the pod that submits a RayJob", subject, "its requests are missing")
    if not roles or count == 0:
        notes.skipped[f"{manifest.kind} with no pods"] += 1
        return []
    ttl = manifest.read(_Common, "spec", *["runPolicy"] * (GANG_KINDS[manifest.kind] is _kubeflow_job))
    members = (
        Submission(
            role.name,
            read_template(manifest, role.template, role.path, notes, finishes=not serves),
            subject,
            count,
            kind="Job",
            gang=role.pods,
            ttl=ttl.ttl_seconds_after_finished,
        )
        for role in roles
    )
    return as_gangs(manifest.name, members, notes)


def as_gangs(name: str, members: Iterable[Submission], notes: Notes) -> list[Submission]:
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
