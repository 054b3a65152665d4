"""The pods that manifests would create: bare ones, and those of Deployments, ReplicaSets, StatefulSets and Jobs."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from pydantic import Field

from towtank.clusters.systems.kueue.objects import QUEUE_NAME
from towtank.importing.annotations import warn_if_elect_is_misplaced
from towtank.importing.argo import expand_workflow
from towtank.importing.argo_fields import check_fields
from towtank.importing.helm import Hook, in_install_order, read_hook
from towtank.importing.inventory import Inventory
from towtank.importing.kubernetes import METADATA_FIELDS, Count, Manifest, Meta, Owner, PartialModel, Raw
from towtank.importing.notes import Notes
from towtank.importing.shapes import read_shape
from towtank.importing.submissions import Submission
from towtank.importing.validation import check_metadata

_UNMODELLED = ("volumeClaimTemplates", "activeDeadlineSeconds", "minReadySeconds", "successPolicy", "managedBy")

_HARMLESS = """selector strategy updateStrategy revisionHistoryLimit progressDeadlineSeconds paused serviceName ordinals
persistentVolumeClaimRetentionPolicy backoffLimit backoffLimitPerIndex maxFailedIndexes completionMode manualSelector
podFailurePolicy podReplacementPolicy""".split()  # noqa: SIM905


class _Template(PartialModel):
    metadata: Meta = Meta()
    spec: Raw


class _Spec(PartialModel):
    template: _Template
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
        if "Workflow" in manifest.kind:
            check_fields(manifest, notes)
        if manifest.kind.endswith("Template"):
            if "Workflow" not in inventory.kinds:
                notes.warn("a template makes no pods by itself; add a Workflow that refers to it", str(manifest))
        elif made_by_another(manifest.meta.owner_references, manifest.namespace):
            notes.skipped[f"owned {manifest.kind}"] += 1
        elif manifest.kind == "Workflow":
            yield read_hook(manifest), expand_workflow(manifest, inventory.controllers, notes)
        else:
            yield read_hook(manifest), list(_controlled(manifest, notes))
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
            yield pod.hook, [Submission(pod.name, pod.shape, f"Pod {pod.name}")]


def _controlled(manifest: Manifest, notes: Notes) -> Iterator[Submission]:
    spec, subject = manifest.read(_Spec, "spec"), str(manifest)
    template = spec.template
    check_metadata(manifest, template.metadata, ["spec", "template", "metadata"])
    shape = read_shape(manifest, template.metadata, template.spec, ["spec", "template", "spec"], manifest.namespace)
    known = [*(field.alias or name for name, field in _Spec.model_fields.items()), *_HARMLESS, *_UNMODELLED]
    written = manifest.document.data["spec"]
    notes.unknown_fields(written, known, f"a {manifest.kind}", subject)
    notes.unknown_fields(written["template"], _Template.model_fields, "a pod template", subject)
    notes.unknown_fields(written["template"].get("metadata"), METADATA_FIELDS, "metadata", subject)
    for key in _UNMODELLED:
        if written.get(key) not in (None, "0", []):
            notes.unmodelled(key, subject)
    if QUEUE_NAME in manifest.meta.labels:
        notes.unmodelled(f"the label {QUEUE_NAME}", subject)
    warn_if_elect_is_misplaced(manifest, template.metadata, notes)
    entry = Submission(manifest.name, shape, subject, spec.replicas, kind="Deployment")
    # The labels that each controller adds, for selectors that name them.
    added = {"pod-template-hash": manifest.name}
    if manifest.kind == "Job":
        added = {"job-name": manifest.name, "batch.kubernetes.io/job-name": manifest.name}
        count = spec.parallelism if spec.completions is None else spec.completions
        entry.kind, entry.count, entry.ttl = "Job", count if spec.parallelism else 0, spec.ttl_seconds_after_finished
        entry.parallelism = spec.parallelism if spec.parallelism < count else None
        if spec.suspend:
            notes.warn("a suspended Job is submitted as if it had been resumed", subject)
    elif manifest.kind == "StatefulSet":
        added = {"controller-revision-hash": manifest.name}
        # In a scenario, a StatefulSet differs from a Deployment only in starting its pods one by one.
        entry.kind = "Deployment" if spec.pod_management_policy == "Parallel" else "StatefulSet"
    entry.shape = replace(shape, labels=added | shape.labels, finishes=manifest.kind == "Job")
    if entry.count:
        yield entry
    else:
        notes.skipped[f"{manifest.kind} with no pods"] += 1
