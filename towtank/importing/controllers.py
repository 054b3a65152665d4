"""The pods that manifests would create: bare ones, those of each kind of controller, and gangs that start together."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from pydantic import Field

from towtank.importing import cron, job_kinds
from towtank.importing.argo import expand_workflow
from towtank.importing.argo_spec import check_fields
from towtank.importing.helm import Hook, in_install_order, read_hook
from towtank.importing.inventory import ImportedPod, Inventory
from towtank.importing.job_kinds import KUBEFLOW, ROLES, SERVING
from towtank.importing.job_sets import RUNTIMES, Role
from towtank.importing.manifest import Count, Manifest, Meta, Notes, Owner, seconds
from towtank.importing.pods import read_template
from towtank.importing.shapes import Origin, PodSet, Submission
from towtank.importing.system import systems
from towtank.manifests.fields import Json, Section, dig
from towtank.manifests.names import valid_name


class _SchedulingPolicy(Section):
    priority_class: str = ""


class _RunPolicy(Section):
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0, le=10**8)
    active_deadline_seconds: int | None = Field(default=None, ge=0, le=10**8)
    suspend: bool = False
    managed_by: str = ""
    scheduling_policy: _SchedulingPolicy = _SchedulingPolicy()

    def apply_to(self, entry: Submission) -> None:
        entry.ttl, entry.deadline = self.ttl_seconds_after_finished, self.active_deadline_seconds or None
        entry.suspend, entry.priority_class = self.suspend, self.scheduling_policy.priority_class
        entry.managed_by = self.managed_by


class _Spec(_RunPolicy):
    """The spec of a Deployment, a ReplicaSet, a StatefulSet or a Job."""

    harmless = frozenset(
        """selector strategy updateStrategy revisionHistoryLimit progressDeadlineSeconds paused serviceName ordinals
        persistentVolumeClaimRetentionPolicy backoffLimit backoffLimitPerIndex maxFailedIndexes completionMode
        manualSelector podFailurePolicy podReplacementPolicy""".split()  # noqa: SIM905
    )
    unmodelled = frozenset({"volumeClaimTemplates", "minReadySeconds", "successPolicy"})
    neutral = dict.fromkeys(unmodelled, ("0",))

    template: Json
    replicas: Count = 1
    pod_management_policy: str = "OrderedReady"
    completions: Count | None = None
    parallelism: Count = 1


class _Copies(Section):
    replicas: Count = 1


class _Shutdown(Section):
    shutdown_after_job_finishes: bool | None = None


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
        elif manifest.kind not in RUNTIMES:
            yield read_hook(manifest), made_by(manifest, inventory, notes)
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
            yield pod.hook, [from_pod(pod)]


def from_pod(pod: ImportedPod) -> Submission:
    meta = Meta.model_construct(name=pod.name, uid=pod.uid, owner_references=list(pod.owners))
    return Submission(pod.name, pod.shape, f"Pod {pod.name}", origin=Origin("Pod", meta, pod.created))


def made_by(manifest: Manifest, inventory: Inventory, notes: Notes) -> list[Submission]:
    """The entries for one controller, which may refer to others in the `inventory`. Raises InputError."""
    if manifest.kind.startswith("Cron"):
        return list(cron.on_schedule(manifest, made_by(cron.one_run(manifest), inventory, notes), notes))
    if manifest.kind == "Workflow":
        check_fields(manifest, notes)
        return expand_workflow(manifest, inventory.controllers, notes)
    entry: Submission | None
    if manifest.kind == "Sandbox":
        entry = _sandbox(manifest, notes)
    else:
        entry = _gang(manifest, inventory, notes) if manifest.kind in ROLES else _replicas(manifest, notes)
    if entry is None or entry.count == 0:
        notes.skipped[f"{manifest.kind} with no pods"] += 1
        return []
    entry.origin = Origin(manifest.kind, manifest.meta, seconds(manifest.meta.creation_timestamp))
    for system in systems().values():
        system.submit(entry, manifest.kind, manifest.meta, notes)
    return [entry]


def _sandbox(manifest: Manifest, notes: Notes) -> Submission:
    template = dig(manifest.document.data, "spec", "podTemplate") or {}
    shape = read_template(manifest, template, ["spec", "podTemplate"], notes)
    return Submission(manifest.name, shape, str(manifest), None if manifest.read(_Copies, "spec").replicas else 0)


def _replicas(manifest: Manifest, notes: Notes) -> Submission:
    remarks, subject = manifest.remarks(), str(manifest)
    spec = manifest.check(_Spec, manifest.document.data.get("spec") or {}, ["spec"], remarks)
    shape = read_template(manifest, spec.template, ["spec", "template"], notes)
    notes.report(remarks.unmodelled, remarks.unknown, f"a {manifest.kind}", subject)
    entry = Submission(manifest.name, shape, subject, spec.replicas, kind="Deployment")
    # The labels that each controller adds, for selectors that name them.
    added = {"pod-template-hash": manifest.name}
    if manifest.kind == "Job":
        added = {"job-name": manifest.name, "batch.kubernetes.io/job-name": manifest.name}
        count = spec.parallelism if spec.completions is None else spec.completions
        entry.kind, entry.count = "Job", count if spec.parallelism else 0
        entry.parallelism = spec.parallelism if spec.parallelism < count else None
        spec.apply_to(entry)
    elif manifest.kind == "StatefulSet":
        added = {"controller-revision-hash": manifest.name}
        # In a scenario, a StatefulSet differs from a Deployment only in starting its pods one by one.
        entry.kind = "Deployment" if spec.pod_management_policy == "Parallel" else "StatefulSet"
    entry.shape = replace(shape, labels=added | shape.labels, finishes=manifest.kind == "Job")
    return entry


def _gang(manifest: Manifest, inventory: Inventory, notes: Notes) -> Submission | None:
    subject, roles = str(manifest), list(ROLES[manifest.kind](manifest, inventory.controllers, notes))
    if dig(manifest.document.data, "spec", "startupPolicy", "startupPolicyOrder") == "InOrder":
        notes.unmodelled("startupPolicy", subject, "all roles start at once")
    if not any(role.count for role in roles):
        return None
    if any(role.after for role in roles):
        notes.warn("a role with dependsOn takes its nodes at once, and runs that much longer", subject)
    shapes = [read_template(manifest, role.template, role.path, notes) for role in roles]
    # A child Job's deadline ends its pods as their own would.
    shapes = [
        replace(shape, deadline=role.deadline or shape.deadline) for role, shape in zip(roles, shapes, strict=True)
    ]
    ends = job_kinds.ends(manifest) or (manifest.kind not in SERVING and any(shape.finishes for shape in shapes))
    pod_sets = [
        PodSet(valid_name(role.name), role.count, replace(shape, finishes=ends), role.completions, stretch=stretch)
        for role, shape, stretch in zip(roles, shapes, _stretches(roles), strict=True)
    ]
    entry = Submission(manifest.name, pod_sets[0].shape, subject, kind="Job", pod_sets=pod_sets)
    entry.framework, entry.gaps = framework_of(manifest.kind), tuple(job_kinds.gaps(manifest))
    if manifest.kind == "LeaderWorkerSet":
        entry.count = manifest.read(_Copies, "spec").replicas
    elif manifest.kind == "RayJob":
        entry.shuts_down = manifest.read(_Shutdown, "spec").shutdown_after_job_finishes
    manifest.read(_RunPolicy, "spec", *["runPolicy"] * (manifest.kind in KUBEFLOW)).apply_to(entry)
    return entry


def _stretches(roles: Sequence[Role]) -> Iterator[float]:
    """A role that waits for others holds its quota meanwhile, so it ends as late as it really would."""
    ends: dict[str, int] = {}
    for role in roles:
        turns = -(-(role.completions or 1) // (role.count or 1))
        ends[role.name] = turns + max((ends.get(name, 0) for name in role.after), default=0)
        yield ends[role.name] / turns


def framework_of(kind: str) -> str:
    """The scenario's name for a kind of job, or nothing if the kind is unknown."""
    if kind in ("Pod", "Deployment", "StatefulSet"):
        return kind.lower()
    groups = (group for group, kinds in job_kinds.GROUPS.items() if kind in kinds.split())
    return next((f"{group}/{kind.lower()}" for group in groups), "")
