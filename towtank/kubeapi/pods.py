"""The manifests of pods."""

from functools import lru_cache
from typing import Any, Literal

import msgspec
from msgspec.structs import replace
from pydantic import ValidationError

from towtank.clusters.kube.objects import Condition, Labels, Pod, PodSpec, PodStatus
from towtank.clusters.kube.objects.job import COMPLETION_INDEX, JOB_NAME
from towtank.clusters.kube.objects.pod import DEFAULT_SCHEDULER
from towtank.clusters.systems.admiralty import keys
from towtank.kubeapi.placement import show_placement
from towtank.kubeapi.resource import Column, Remarks, Resource, Times, dig, present, quantities, timestamp, typed
from towtank.kubeapi.status import Json
from towtank.kubeapi.tables import AGE, NONE, at
from towtank.scenario.pod import PodFields
from towtank.scenario.problems import first_problem
from towtank.scenario.values import FieldError, parse_duration, unmodelled_warnings

# How long a pod's containers work. Without it, the pod keeps running.
RUN_FOR = "towtank/run-for"

_SHAPING_ANNOTATIONS = (RUN_FOR, keys.PROXY_CONSTRAINTS, keys.NO_PREFIX_LABELS)
_MUTABLE = ("activeDeadlineSeconds", "terminationGracePeriodSeconds", "tolerations", "schedulingGates")
_MUTABLE_WHILE_GATED = ("nodeSelector", "affinity")
_CONTAINERS = ("containers", "initContainers")
_FINISHED = ("Succeeded", "Failed")


def show_spec(spec: PodSpec) -> Json:
    """The model keeps only the sum of a pod's containers, which shows as one."""
    ports = [
        {"containerPort": each.port, "hostPort": each.port, "protocol": each.protocol, "hostIP": each.address}
        for each in spec.host_ports
    ]
    resources = present(requests=quantities(spec.requests), limits=quantities(spec.limits))
    claims = [
        {"name": f"claim-{index}", "persistentVolumeClaim": {"claimName": claim}}
        for index, claim in enumerate(spec.volume_claims)
    ]
    return {
        "containers": [{"name": "main", "image": "pause", "resources": resources, **present(ports=ports)}],
        "restartPolicy": "Always" if spec.restart_always else "Never",
        "schedulerName": spec.scheduler_name,
        "serviceAccountName": spec.service_account,
        **show_placement(spec.placement),
        **present(
            priorityClassName=spec.priority_class,
            priority=spec.priority,
            preemptionPolicy=spec.never_preempts and "Never",
            schedulingGates=[{"name": gate} for gate in spec.gates],
            volumes=claims,
        ),
    }


def read_spec(template: Json) -> PodSpec:
    """Of a pod, or of anything else with a pod's `metadata` and `spec`. Raises FieldError."""
    return _read(template)[0]


def remarks_on_spec(template: Json) -> Remarks:
    return _read(template)[1]


def _read(template: Json) -> tuple[PodSpec, Remarks]:
    annotations = typed(template, dict[str, str], "metadata", "annotations")
    shaping = {key: annotations[key] for key in _SHAPING_ANNOTATIONS if key in annotations}
    return _read_once(msgspec.json.encode((typed(template, Json, "spec"), shaping)))


# A source sends the same spec to each of its targets.
@lru_cache(maxsize=64)
def _read_once(encoded: bytes) -> tuple[PodSpec, Remarks]:
    written, annotations = msgspec.json.decode(encoded)
    scheduler = written.pop("schedulerName", "") or DEFAULT_SCHEDULER
    if not isinstance(scheduler, str):
        raise FieldError(["spec", "schedulerName"], "should be one piece of text")
    context: Json = {"unknown": {}}
    fields = {"spec": written, "annotations": annotations, "runFor": run_for(annotations)}
    try:
        spec = PodFields.model_validate(fields, context=context).template(elect=False).spec
    except ValidationError as error:
        problem = first_problem(error)
        raise FieldError([*["metadata"] * (problem.path[:1] != ("spec",)), *problem.path], str(problem)) from None
    if not written.get("containers"):
        raise FieldError(["spec", "containers"], "Required value")
    for key in _CONTAINERS:
        for index, container in enumerate(written.get(key, ())):
            for needed in ("name", "image"):
                if not container.get(needed) or not isinstance(container[needed], str):
                    raise FieldError(["spec", key, index, needed], "Required value")
    return replace(spec, scheduler_name=scheduler), Remarks(list(context["unknown"]), unmodelled_warnings(context))


def run_for(annotations: Labels) -> float | None:
    try:
        return parse_duration(annotations[RUN_FOR]) if RUN_FOR in annotations else None
    except ValueError as error:
        raise FieldError(["metadata", "annotations", RUN_FOR], str(error)) from None


def show_status(status: PodStatus) -> Json:
    conditions = []
    if status.started is not None:
        ready = {"status": "False", "reason": "PodCompleted"} if status.finished else {"status": "True"}
        conditions += [{"type": "Initialized", "status": "True"}]
        conditions += [{"type": name, **ready} for name in ("Ready", "ContainersReady")]
    if (scheduled := status.scheduled) is not None:
        why = present(reason=scheduled.reason, message=scheduled.message)
        conditions.append({"type": "PodScheduled", "status": str(scheduled.status), **why})
    return present(phase=status.phase, conditions=conditions, nominatedNodeName=status.nominated_node)


class _Condition(msgspec.Struct):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class _Status(msgspec.Struct, rename="camel"):
    phase: Literal["", "Pending", "Running", "Succeeded", "Failed", "Unknown"] = ""
    conditions: list[_Condition] = []
    nominated_node_name: str = ""


def read_status(status: Json) -> PodStatus:
    """Raises FieldError."""
    written = typed({"status": status}, _Status, "status")
    found = (each for each in written.conditions if each.type == "PodScheduled")
    scheduled = next((Condition(each.status == "True", each.reason, each.message) for each in found), None)
    return PodStatus(written.phase, scheduled, written.nominated_node_name)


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
        for key in _CONTAINERS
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
        imageless = {key: [each | {"image": ""} for each in spec.get(key, ())] for key in _CONTAINERS}
        return {key: value for key, value in (spec | imageless).items() if key not in mutable}

    # A field that the update leaves out may be one that the server had filled in.
    if fixed_part(show_spec(before) | old["spec"]) != fixed_part(show_spec(after) | new["spec"]):
        problem = f"pod updates may not change fields other than the containers' images, {', '.join(_MUTABLE)}"
        raise FieldError(["spec"], f"Forbidden: {problem}")
    if not set(after.gates) <= set(before.gates):
        raise FieldError(["spec", "schedulingGates"], "Forbidden: only deletion is allowed")
    if not set(after.placement.tolerations) >= set(before.placement.tolerations):
        raise FieldError(["spec", "tolerations"], "Forbidden: only additions are allowed")


def _show(pod: Pod) -> Json:
    return {"spec": show_spec(pod.spec) | present(nodeName=pod.node), "status": show_status(pod.status)}


def _parse(manifest: Json) -> Json:
    spec, status = read_spec(manifest), read_status(manifest.get("status", {}))
    return {"spec": spec, "node": str(manifest["spec"].get("nodeName", "")), "status": status}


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
    "v1",
    "Pod",
    Pod,
    _show,
    _parse,
    finish_status,
    _check_update,
    remarks_on_spec,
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


def read_pod(manifest: Json) -> Pod:
    """Raises StatusError."""
    pod = PODS.read(manifest)
    assert isinstance(pod, Pod)
    return pod
