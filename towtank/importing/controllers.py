"""The pods that manifests would create: bare ones, and those of each kind of controller."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from pydantic import Field

from towtank.clusters.systems.kueue.keys import POD_GROUP_NAME, QUEUE_NAME
from towtank.importing import cron
from towtank.importing.argo import expand_workflow
from towtank.importing.argo_fields import check_fields
from towtank.importing.gangs import GANG_KINDS, as_gangs, gangs_of
from towtank.importing.helm import Hook, in_install_order, read_hook
from towtank.importing.inventory import Inventory
from towtank.importing.kubernetes import Count, Manifest, Owner, PartialModel, Raw
from towtank.importing.notes import Notes
from towtank.importing.submissions import Submission
from towtank.importing.templates import read_template

_PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
_UNMODELLED = ("volumeClaimTemplates", "activeDeadlineSeconds", "minReadySeconds", "successPolicy")

_HARMLESS = """selector strategy updateStrategy revisionHistoryLimit progressDeadlineSeconds paused serviceName ordinals
persistentVolumeClaimRetentionPolicy backoffLimit backoffLimitPerIndex maxFailedIndexes completionMode manualSelector
podFailurePolicy podReplacementPolicy managedBy""".split()  # noqa: SIM905


class _Spec(PartialModel):
    template: Raw
    replicas: Count = 1
    pod_management_policy: str = "OrderedReady"
    completions: Count | None = None
    parallelism: Count = 1
    suspend: bool = False
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0, le=10**8)


def submissions(inventory: Inventory) -> list[Submission]:
    return in_install_order(list(_pods_by_object(inventory)))


def _pods_by_object(inventory: Inventory) -> Iterator[tuple[Hook | None, list[Submission]]]:
    """A dump holds a Deployment, its ReplicaSets and their pods. Only the top owner is submitted."""
    notes = inventory.notes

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
            yield read_hook(manifest), _made_by(manifest, inventory)
    groups: dict[tuple[str, str], list[Submission]] = {}
    for pod in inventory.pods.values():
        if pod.role == "candidate":
            notes.skipped["candidate or delegate Pod"] += 1
        elif made_by_another(pod.owners, pod.shape.namespace):
            notes.skipped["owned Pod"] += 1
        elif pod.finished:
            notes.skipped["finished Pod"] += 1
        elif any(owner.kind in ("DaemonSet", "Node") for owner in pod.owners):
            notes.unmodelled("the kind DaemonSet", pod.name, "it is skipped")
        else:
            labels = pod.shape.labels
            entry = Submission(pod.name, pod.shape, f"Pod {pod.name}", priority_class=labels.get(_PRIORITY_CLASS, ""))
            if QUEUE_NAME in labels and POD_GROUP_NAME in labels:
                entry.kind, entry.queue = "PodGroup", labels[QUEUE_NAME]
                groups.setdefault((pod.shape.namespace, labels[POD_GROUP_NAME]), []).append(entry)
            else:
                yield pod.hook, [entry]
    for (_, name), members in groups.items():
        yield None, as_gangs(name, members, notes)


def _made_by(manifest: Manifest, inventory: Inventory) -> list[Submission]:
    notes, labels = inventory.notes, manifest.meta.labels
    if manifest.kind.startswith("Cron"):
        return list(cron.on_schedule(manifest, _made_by(cron.one_run(manifest), inventory), notes))
    if manifest.kind == "Workflow":
        check_fields(manifest, notes)
        return expand_workflow(manifest, inventory.controllers, notes)
    made = gangs_of(manifest, notes) if manifest.kind in GANG_KINDS else list(_controlled(manifest, notes))
    for entry in made:
        entry.queue = labels.get(QUEUE_NAME, "")
        entry.priority_class = labels.get(_PRIORITY_CLASS) or entry.shape.labels.get(_PRIORITY_CLASS, "")
    return made


def _controlled(manifest: Manifest, notes: Notes) -> Iterator[Submission]:
    spec, subject = manifest.read(_Spec, "spec"), str(manifest)
    shape = read_template(manifest, spec.template, ["spec", "template"], notes, finishes=manifest.kind == "Job")
    known = [*(field.alias or name for name, field in _Spec.model_fields.items()), *_HARMLESS, *_UNMODELLED]
    written = manifest.document.data["spec"]
    notes.unknown_fields(written, known, f"a {manifest.kind}", subject)
    for key in _UNMODELLED:
        if written.get(key) not in (None, "0", []):
            notes.unmodelled(key, subject)
    entry = Submission(manifest.name, shape, subject, spec.replicas, kind="Deployment")
    # The labels that each controller adds, for selectors that name them.
    added = {"pod-template-hash": manifest.name}
    if manifest.kind == "Job":
        added = {"job-name": manifest.name, "batch.kubernetes.io/job-name": manifest.name}
        count = spec.parallelism if spec.completions is None else spec.completions
        entry.kind, entry.count, entry.ttl = "Job", count if spec.parallelism else 0, spec.ttl_seconds_after_finished
        entry.parallelism = spec.parallelism if spec.parallelism < count else None
        if QUEUE_NAME in manifest.meta.labels and entry.count:
            # Kueue admits as many pods as run at once, and holds their quota until the last completion.
            entry.gang, entry.rounds = min(spec.parallelism, count), math.ceil(count / spec.parallelism)
            entry.count = entry.parallelism = None
        elif spec.suspend:
            notes.warn("a suspended Job is submitted as if it had been resumed", subject)
    elif manifest.kind == "StatefulSet":
        added = {"controller-revision-hash": manifest.name}
        # In a scenario, a StatefulSet differs from a Deployment only in starting its pods one by one.
        entry.kind = "Deployment" if spec.pod_management_policy == "Parallel" else "StatefulSet"
    entry.shape = replace(shape, labels=added | shape.labels)
    if entry.count or entry.gang:
        yield entry
    else:
        notes.skipped[f"{manifest.kind} with no pods"] += 1
