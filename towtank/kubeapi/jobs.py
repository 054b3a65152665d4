"""The manifests of Jobs."""

from pydantic import Field

from towtank.clusters.kube.objects import Job, PodTemplate
from towtank.kubeapi.pods import PODS, read_spec, remarks_on_spec
from towtank.kubeapi.resource import (
    Column,
    Resource,
    Times,
    check_labels,
    dig,
    metadata_of,
    present,
    section,
    timestamp,
    typed,
)
from towtank.kubeapi.status import Json
from towtank.kubeapi.tables import AGE, each_of
from towtank.scenario.values import FieldError, Section, within

_MOST_PODS = 10_000


class _JobSpec(Section):
    parallelism: int = Field(default=1, ge=1, le=_MOST_PODS)
    completions: int | None = None
    suspend: bool = False
    managed_by: str = ""
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0, lt=2**31)


def _show(job: Job) -> Json:
    pod, status = PODS.manifest(job.template.named("")), job.status
    metadata = {key: value for key, value in pod["metadata"].items() if key in ("labels", "annotations")}
    spec = {
        "parallelism": job.size,
        "completions": job.size,
        "suspend": job.suspend,
        **present(managedBy=job.managed_by),
    }
    if job.ttl is not None:
        spec["ttlSecondsAfterFinished"] = int(job.ttl)
    holding = {"Suspended": status.suspended, "Complete": status.completed is not None}
    conditions = [{"type": name, "status": "True"} for name, holds in holding.items() if holds]
    return {
        "spec": spec | {"template": {"metadata": metadata, "spec": pod["spec"]}},
        "status": present(
            active=status.active, ready=status.ready, succeeded=len(status.succeeded), conditions=conditions
        ),
    }


def _parse(manifest: Json) -> Json:
    spec = section(manifest, _JobSpec, "spec")
    if spec.completions not in (None, spec.parallelism):
        raise FieldError(
            ["spec", "completions"], "must equal parallelism, since the model runs all of a Job's pods at once"
        )
    with within("spec", "template"):
        template = _template(typed(manifest, Json, "spec", "template"), metadata_of(manifest).namespace)
    return {
        "template": template,
        "size": spec.parallelism,
        "suspend": spec.suspend,
        "managed_by": spec.managed_by,
        "ttl": spec.ttl_seconds_after_finished,
    }


def _template(written: Json, namespace: str) -> PodTemplate:
    meta, spec = metadata_of(written), read_spec(written)
    check_labels(meta)
    if dig(written, "spec", "restartPolicy") not in ("Never", "OnFailure"):
        raise FieldError(["spec", "restartPolicy"], 'Required value: valid values: "OnFailure", "Never"')
    template = PodTemplate(namespace, spec, meta.labels, meta.own_annotations, str(written["spec"].get("nodeName", "")))
    # The Job's pods inherit these annotations, and with them their containers.
    pod = PODS.keeping(template.named(""), {"metadata": {}, "spec": written["spec"]})
    return PodTemplate(namespace, spec, meta.labels, pod.annotations, template.node)


def _finish(manifest: Json, times: Times) -> None:
    status = manifest["status"]
    status |= present(startTime=timestamp(times.get("started")), completionTime=timestamp(times.get("completed")))


def _check_update(old: Json, new: Json) -> None:
    before, after = _parse(old), _parse(new)
    for key, field in (("template", "template"), ("size", "parallelism"), ("managed_by", "managedBy")):
        if before[key] != after[key]:
            raise FieldError(["spec", field], "field is immutable")


def _state(job: Json) -> str:
    conditions = [each.get("type") for each in each_of(job, "status", "conditions")]
    return next((name for name in ("Complete", "Suspended") if name in conditions), "Running")


JOBS = Resource(
    "batch/v1",
    "Job",
    Job,
    _show,
    _parse,
    _finish,
    _check_update,
    lambda manifest: remarks_on_spec(typed(manifest, Json, "spec", "template")),
    has_status=True,
    read_only_status=True,
    categories=("all",),
    columns=(
        Column("Status", _state),
        Column("Completions", lambda job: f"{job['status'].get('succeeded', 0)}/{job['spec']['completions']}"),
        Column("Active", lambda job: job["status"].get("active", 0)),
        AGE,
    ),
)
