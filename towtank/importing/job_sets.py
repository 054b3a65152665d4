"""The roles of a Job, and of the kinds that are made of Jobs: a JobSet, and a TrainJob with its runtime."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from towtank.files.documents import FieldPath
from towtank.importing.argo_spec import patched
from towtank.importing.manifest import Count, Manifest, Notes
from towtank.manifests.fields import Json, Section, dig, each_of, present

# The other manifests of the same files, by kind, namespace and name.
Library = Mapping[tuple[str, str, str], Manifest]

RUNTIMES = ("ClusterTrainingRuntime", "TrainingRuntime")
_TRAINER = ("template", "metadata", "labels", "trainer.kubeflow.org/trainjob-ancestor-step")


@dataclass(frozen=True)
class Role:
    name: str
    count: int
    template: Json
    path: FieldPath
    # It has this many pods in all, if they do not all run at once.
    completions: int | None = None
    # These roles complete before it starts.
    after: tuple[str, ...] = ()
    deadline: int | None = None


class JobSize(Section):
    template: Json
    parallelism: Count = 1
    completions: Count | None = None
    active_deadline_seconds: int | None = None

    def role(self, name: str, path: FieldPath, copies: int = 1) -> Role:
        total = self.parallelism if self.completions is None else self.completions
        completions = copies * total if total > self.parallelism else None
        count, place = copies * min(self.parallelism, total), [*path, "template"]
        return Role(name, count, self.template, place, completions, deadline=self.active_deadline_seconds)


class _JobTemplate(Section):
    spec: JobSize


class _Dependency(Section):
    name: str
    status: str = "Complete"


class _ReplicatedJob(Section):
    name: str
    replicas: Count = 1
    template: _JobTemplate
    depends_on: list[_Dependency] = []


class _JobSet(Section):
    replicated_jobs: list[_ReplicatedJob]


def _replicated_jobs(manifest: Manifest, spec: Any) -> Iterator[Role]:
    for index, each in enumerate(manifest.check(_JobSet, spec, ["spec"]).replicated_jobs):
        role = each.template.spec.role(each.name, ["spec", "replicatedJobs", index, "template", "spec"], each.replicas)
        yield replace(role, after=tuple(other.name for other in each.depends_on if other.status == "Complete"))


def job_set(manifest: Manifest, library: Library, notes: Notes) -> Iterator[Role]:
    return _replicated_jobs(manifest, manifest.document.data.get("spec") or {})


class _RuntimeRef(Section):
    name: str
    kind: str = RUNTIMES[0]


class _Trainer(Section):
    num_nodes: Count | None = None
    resources_per_node: Json = {}


class _TrainJob(Section):
    runtime_ref: _RuntimeRef
    trainer: _Trainer = _Trainer()
    initializer: Json = {}
    runtime_patches: list[Json] = []
    # Earlier versions of the Trainer have these in place of `runtimePatches`.
    pod_template_overrides: list[Json] = []
    pod_spec_overrides: list[Json] = []

    def patches(self, job: str) -> Iterator[Json]:
        """The changes to the pod template of one of the runtime's jobs."""
        for each in self.runtime_patches:
            jobs = each_of(each, "trainingRuntimeSpec", "template", "spec", "replicatedJobs")
            yield from (dig(one, "template", "spec", "template") or {} for one in jobs if one.get("name") == job)
        older = [{"targetJobs": each.get("targetJobs"), "spec": each} for each in self.pod_spec_overrides]
        for each in (*self.pod_template_overrides, *older):
            if any(target.get("name") == job for target in each_of(each, "targetJobs")):
                spec = {key: value for key, value in (each.get("spec") or {}).items() if key != "targetJobs"}
                yield present(metadata=each.get("metadata"), spec=spec)


class _Mpi(Section):
    run_launcher_as_node: bool = False


class _MlPolicy(Section):
    num_nodes: Count = 1
    mpi: _Mpi | None = None


def train_job(manifest: Manifest, library: Library, notes: Notes) -> Iterator[Role]:
    """The runtime holds a JobSet, in which the TrainJob sets the number and the size of the nodes."""
    job = manifest.read(_TrainJob, "spec")
    named, trainer = job.runtime_ref, job.trainer
    runtime = library.get((named.kind, "default" if named.kind == RUNTIMES[0] else manifest.namespace, named.name))
    if runtime is None:
        if trainer.resources_per_node and not job.initializer:
            notes.warn("no file has a TrainJob's runtime, so it is assumed to add no pod or container", str(manifest))
        else:
            notes.refusals.add("missing-runtime", f"no file has the {named.kind} {named.name[:80]}", str(manifest))
        nodes = {"spec": {"containers": [{"name": "node"}]}}
        roles, trains, policy = [Role("node", 1, nodes, ["spec", "trainer"])], [True], _MlPolicy()
    else:
        spec, policy = (
            dig(runtime.document.data, "spec", "template", "spec"),
            runtime.read(_MlPolicy, "spec", "mlPolicy"),
        )
        roles = [replace(role, path=["spec"]) for role in _replicated_jobs(runtime, spec or {})]
        trains = [dig(each, *_TRAINER) == "trainer" for each in each_of(spec, "replicatedJobs")]
    for role, is_trainer in zip(roles, trains, strict=True):
        template, count = role.template, role.count
        for patch in job.patches(role.name):
            template = patched(template, patch)
        if policy.mpi is None and is_trainer:
            count = policy.num_nodes if trainer.num_nodes is None else trainer.num_nodes
        elif is_trainer:
            count = policy.num_nodes
        elif policy.mpi and role.name == "node" and trainer.num_nodes is not None:
            count = max(trainer.num_nodes - policy.mpi.run_launcher_as_node, 1)
        is_node = is_trainer or (role.name == "node" and policy.mpi and policy.mpi.run_launcher_as_node)
        if is_node and trainer.resources_per_node:
            template = copy.deepcopy(template)
            for container in each_of(template, "spec", "containers"):
                if container.get("name") == "node":
                    container["resources"] = trainer.resources_per_node
        yield replace(role, count=count, template=template, completions=None)
