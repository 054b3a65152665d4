"""Pods and Jobs as the HTTP API serves them."""

from typing import Any

from msgspec.structs import replace

from towtank.clusters.kube.objects import Job, Object
from towtank.clusters.kube.objects.job import COMPLETION_INDEX, JOB_NAME
from towtank.kubeapi.resource import AGE, NONE, Column, Resource, Times, at
from towtank.manifests import core
from towtank.manifests.fields import FieldError, Json, Remarks, dig, each_of, present
from towtank.manifests.pods import CONTAINERS, read_spec, show_spec
from towtank.manifests.values import timestamp

_MUTABLE = ("activeDeadlineSeconds", "terminationGracePeriodSeconds", "tolerations", "schedulingGates")
_MUTABLE_WHILE_GATED = ("nodeSelector", "affinity")
_FINISHED = ("Succeeded", "Failed")


def finish_status(manifest: Json, times: Times) -> None:
    """Adds the times, and the states of the containers, which the model takes to follow the pod's phase."""
    status, spec = manifest["status"], manifest["spec"]
    if not (phase := status.get("phase")):
        return
    created = times.get("created")
    for condition in status.get("conditions", ()):
        step = {"PodScheduled": "scheduled", "Initialized": "Running"}.get(condition["type"], phase)
        condition.setdefault("lastTransitionTime", timestamp(times.get(step, created)))
    status.setdefault("qosClass", _quality_of_service(spec))
    if phase != "Running" and phase not in _FINISHED:
        return
    started = status.setdefault("startTime", timestamp(times.get("Running", created)))
    failed = phase == "Failed"

    def states(containers: list[Json], ended: str | None) -> list[Json]:
        end = {"exitCode": int(failed), "reason": "Error" if failed else "Completed", "finishedAt": ended}
        state = {"terminated": {"startedAt": started, **end}} if ended else {"running": {"startedAt": started}}
        common = {"state": state, "ready": not ended, "started": not ended, "restartCount": 0, "imageID": ""}
        return [{"name": each["name"], "image": each["image"], **common} for each in containers]

    status["containerStatuses"] = states(
        spec["containers"], timestamp(times.get(phase, created or 0)) if phase in _FINISHED else None
    )


def _quality_of_service(spec: Json) -> str:
    pairs = [
        (dig(container, "resources", "requests", name), dig(container, "resources", "limits", name))
        for key in CONTAINERS
        for container in spec.get(key, ())
        for name in ("cpu", "memory")
    ]
    if not any(request or limit for request, limit in pairs):
        return "BestEffort"
    return "Guaranteed" if all(limit and request in (None, limit) for request, limit in pairs) else "Burstable"


def _check_update(old: Json, new: Json) -> None:
    for key in (JOB_NAME, COMPLETION_INDEX):
        if dig(old, "metadata", "labels", key) != dig(new, "metadata", "labels", key):
            raise FieldError(["metadata", "labels", key], "Forbidden: the model's Job controller goes by this label")
    before, after = read_spec(old), read_spec(new)
    mutable = _MUTABLE + _MUTABLE_WHILE_GATED * bool(before.gates)

    def fixed_part(spec: Json) -> Json:
        imageless = {key: [each | {"image": ""} for each in spec.get(key, ())] for key in CONTAINERS}
        return {key: value for key, value in (spec | imageless).items() if key not in mutable}

    # A field that the update leaves out may be one that the server had filled in.
    if fixed_part(show_spec(before) | old["spec"]) != fixed_part(show_spec(after) | new["spec"]):
        problem = f"pod updates may not change fields other than the containers' images, {', '.join(_MUTABLE)}"
        raise FieldError(["spec"], f"Forbidden: {problem}")
    if not set(after.gates) <= set(before.gates):
        raise FieldError(["spec", "schedulingGates"], "Forbidden: only deletion is allowed")
    if not set(after.placement.tolerations) >= set(before.placement.tolerations):
        raise FieldError(["spec", "tolerations"], "Forbidden: only additions are allowed")


def _ready(pod: Json) -> str:
    count = len(pod["spec"]["containers"])
    return f"{count * (pod['status'].get('phase') == 'Running')}/{count}"


def state_of(pod: Json) -> Any:
    status = pod["status"]
    if "deletionTimestamp" in pod["metadata"]:
        return "Terminating"
    if any(each.get("reason") == "SchedulingGated" for each in status.get("conditions", ())):
        return "SchedulingGated"
    phase = status.get("phase", NONE)
    return {"Succeeded": "Completed", "Failed": "Error"}.get(phase, phase)


PODS = Resource(
    core.POD,
    finish_status,
    _check_update,
    has_status=True,
    short_names=("po",),
    categories=("all",),
    columns=(
        Column("Ready", _ready),
        Column("Status", state_of),
        Column("Restarts", lambda pod: "0"),
        AGE,
        Column("IP", at("status", "podIP"), wide=True),
        Column("Node", at("spec", "nodeName"), wide=True),
        Column("Nominated Node", at("status", "nominatedNodeName"), wide=True),
        Column("Readiness Gates", lambda pod: NONE, wide=True),
    ),
    fields={
        "spec.nodeName": lambda pod: pod.node,
        "spec.schedulerName": lambda pod: pod.spec.scheduler_name,
        "spec.serviceAccountName": lambda pod: pod.spec.service_account,
        "spec.restartPolicy": None,
        "status.phase": lambda pod: pod.status.phase,
        "status.nominatedNodeName": lambda pod: pod.status.nominated_node,
        "status.podIP": None,
    },
)


def _date_job(manifest: Json, times: Times) -> None:
    status = manifest["status"]
    status |= present(startTime=timestamp(times.get("started")), completionTime=timestamp(times.get("completed")))


def _check_job_update(old: Json, new: Json) -> None:
    before, after = JOBS.read(old), JOBS.read(new)
    assert isinstance(before, Job)
    assert isinstance(after, Job)
    [was], [now] = before.pod_sets, after.pod_sets
    changed = {
        "template": was.template != now.template,
        "parallelism": was.count != now.count,
        "completions": was.total != now.total,
        "managedBy": before.managed_by != after.managed_by,
    }
    for field, is_changed in changed.items():
        if is_changed:
            raise FieldError(["spec", field], "field is immutable")


def _job_state(job: Json) -> str:
    conditions = [each.get("type") for each in each_of(job, "status", "conditions")]
    return next((name for name in ("Complete", "Failed", "Suspended") if name in conditions), "Running")


class _Jobs(Resource):
    """A Job's pods inherit its template's annotations, and with them the containers that its client wrote."""

    def read(self, manifest: Json, remarks: Remarks | None = None) -> Object:
        job = super().read(manifest, remarks)
        assert isinstance(job, Job)
        pod = PODS.keeping(job.template.named(""), {"metadata": {}, "spec": manifest["spec"]["template"]["spec"]})
        return job.with_template(replace(job.template, annotations=pod.annotations))

    def modelled(self, thing: Object) -> Json:
        assert isinstance(thing, Job)
        shown, pod = super().modelled(thing), PODS.manifest(thing.template.named(""))
        metadata = {key: value for key, value in pod["metadata"].items() if key in ("labels", "annotations")}
        shown["spec"]["template"] = {"metadata": metadata, "spec": pod["spec"]}
        return shown


JOBS = _Jobs(
    core.JOB,
    _date_job,
    _check_job_update,
    has_status=True,
    read_only_status=True,
    categories=("all",),
    columns=(
        Column("Status", _job_state),
        Column("Completions", lambda job: f"{job['status'].get('succeeded', 0)}/{job['spec']['completions']}"),
        Column("Active", lambda job: job["status"].get("active", 0)),
        AGE,
    ),
)
