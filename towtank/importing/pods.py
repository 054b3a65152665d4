"""Reads a pod, or a controller's pod template."""

from dataclasses import replace
from typing import Any

from pydantic import Field

from towtank.files.documents import FieldPath
from towtank.importing.helm import read_hook
from towtank.importing.inventory import ImportedPod
from towtank.importing.manifest import METADATA_FIELDS, Condition, Manifest, Meta, Notes, Time, seconds
from towtank.importing.shapes import PodShape
from towtank.importing.system import systems
from towtank.manifests.fields import Json, Section, present
from towtank.manifests.pods import Container, PodSpec

# The API server gives these to every pod. They only delay an eviction.
_DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute"}
    for state in ("not-ready", "unreachable")
]
_UNMODELLED_ANNOTATIONS = (
    "sidecar.istio.io/inject",
    "linkerd.io/inject",
    "scheduling.k8s.io/group-name",
    "scheduler.alpha.kubernetes.io/critical-pod",
)
_UNMODELLED_LABELS = ("sidecar.istio.io/inject", "scheduling.x-k8s.io/pod-group")
# A dump has far more pods than different specs. Their shapes share each spec, so nothing may change one in place.
_READ: dict[str, PodShape] = {}
_MOST_READ = 4096


class _Span(Section):
    started_at: Time | None = None
    finished_at: Time | None = None


class _ContainerStatus(Section):
    state: dict[str, _Span | None] = {}


class _PodStatus(Section):
    phase: str = ""
    start_time: Time | None = None
    conditions: list[Condition] = []
    container_statuses: list[_ContainerStatus] = []
    init_container_statuses: list[_ContainerStatus] = []


class _Pod(Section):
    spec: Json = {}


class _Deadline(Section):
    active_deadline_seconds: int | None = Field(default=None, ge=0)


class _Template(Section):
    metadata: Meta = Meta()
    spec: Json


def read_pod(manifest: Manifest) -> ImportedPod:
    meta, status = manifest.meta, manifest.read(_PodStatus, "status")
    shape = read_shape(manifest, meta, manifest.read(_Pod).spec, ["spec"], manifest.namespace)
    states = [each.state for each in (*status.init_container_statuses, *status.container_statuses)]
    spans = [span for state in states if (span := state.get("running") or state.get("terminated"))]
    # A container that never ran has the time 0, the start of 1970, which is skipped here.
    starts = [time for span in spans if (time := seconds(span.started_at))]
    ends = [time for span in spans if (time := seconds(span.finished_at))]
    finished = status.phase in ("Succeeded", "Failed")
    decided = next((each for each in status.conditions if each.type == "PodScheduled"), None)
    decided_at = seconds(decided.last_transition_time) if decided else None
    bound = decided is not None and decided.status.lower() == "true"
    deleted = seconds(meta.deletion_timestamp)
    pod = ImportedPod(
        name=manifest.name,
        uid=meta.uid,
        # A pod with a UID comes from a dump, so a scheduler set its nodeName, not its author.
        shape=shape.without("nodeName") if meta.uid else shape,
        owners=tuple(meta.owner_references),
        node=shape.spec.get("nodeName", ""),
        finished=finished,
        created=seconds(meta.creation_timestamp),
        scheduled=decided_at if bound else None,
        rejected=None if bound else decided_at,
        started=min(starts, default=seconds(status.start_time) if finished or status.phase == "Running" else None),
        ended=max(ends, default=None) if finished else None,
        # The timestamp is the end of the grace period.
        deleted=None if deleted is None else deleted - meta.deletion_grace_period_seconds,
        message=decided.message if decided and not bound else "",
        hook=read_hook(manifest),
    )
    for system in systems().values():
        pod = system.read_pod(manifest, pod)
    return pod


def read_template(manifest: Manifest, written: Any, path: FieldPath, notes: Notes) -> PodShape:
    """`written` is the template at `path`. Raises InputError."""
    template = manifest.check(_Template, written, path)
    shape = read_shape(manifest, template.metadata, template.spec, [*path, "spec"], manifest.namespace)
    notes.unknown_fields(written, _Template.model_fields, "a pod template", str(manifest))
    notes.unknown_fields(written.get("metadata"), METADATA_FIELDS, "metadata", str(manifest))
    return shape


def read_shape(manifest: Manifest, meta: Meta, raw: Any, path: FieldPath, namespace: str) -> PodShape:
    """`raw` is the PodSpec at `path`."""
    # What is excused in a spec depends on the kind of its object, and on whether a server has accepted that.
    key = repr((manifest.kind, bool(manifest.meta.uid), _without_harmless(raw)))
    if (bare := _READ.get(key)) is None:
        if len(_READ) >= _MOST_READ:
            _READ.clear()
        bare = _READ[key] = _read_spec(manifest, raw, path)
    marks = [f"the annotation {key}" for key in _UNMODELLED_ANNOTATIONS if key in meta.annotations]
    marks += [f"the label {key}" for key in _UNMODELLED_LABELS if key in meta.labels]
    shape = replace(bare, namespace=namespace, labels=meta.labels, unmodelled=(*bare.unmodelled, *marks))
    for system in systems().values():
        shape = system.read_shape(manifest, meta, shape)
    return shape


def _without_harmless(raw: Any) -> Any:
    """Pods that differ only in their images or commands have one shape."""
    if not (isinstance(raw, dict) and isinstance(containers := raw.get("containers"), list)):
        return raw
    kept = [
        {key: part for key, part in each.items() if key not in Container.harmless} if isinstance(each, dict) else each
        for each in containers
    ]
    return {key: part for key, part in raw.items() if key not in PodSpec.harmless} | {"containers": kept}


def _read_spec(manifest: Manifest, raw: Any, path: FieldPath) -> PodShape:
    remarks = manifest.remarks()
    checked, unmodelled = manifest.check(PodSpec, raw, path, remarks), remarks.unmodelled
    if "schedulerName" in unmodelled and any(
        str(raw["schedulerName"]) in each.schedulers for each in systems().values()
    ):
        del unmodelled["schedulerName"]
    spec = checked.model_dump(
        by_alias=True,
        exclude_defaults=True,
        exclude={"containers", "init_containers", "host_network", "service_account", "restart_policy"},
    )
    spec |= {
        "containers": [_container(each, checked, is_init=False) for each in checked.containers],
        "initContainers": [_container(each, checked, is_init=True) for each in checked.init_containers],
        "serviceAccountName": checked.service_account_name or checked.service_account,
        "tolerations": [each for each in spec.get("tolerations", ()) if each not in _DEFAULT_TOLERATIONS],
        "volumes": [volume for volume in spec.get("volumes", ()) if volume],
    }
    if spec["serviceAccountName"] == "default":
        del spec["serviceAccountName"]
    if spec["volumes"]:
        unmodelled["the topology of a persistentVolumeClaim"] = None
    deadline = None
    if "activeDeadlineSeconds" in unmodelled:
        del unmodelled["activeDeadlineSeconds"]
        deadline = manifest.check(_Deadline, raw, path).active_deadline_seconds
    from_limits = [
        (key, index, name)
        for key, containers in (("containers", checked.containers), ("initContainers", checked.init_containers))
        for index, container in enumerate(containers)
        if (written := container.resources)
        for name in written.limits
        if name not in written.requests
    ]
    return PodShape(
        spec=present(**spec),
        elected=False,
        finishes=checked.restart_policy in ("Never", "OnFailure"),
        deadline=deadline,
        runtime_class=str(raw["runtimeClassName"])[:253] if "runtimeClassName" in unmodelled else "",
        from_limits=tuple(from_limits),
        unmodelled=tuple(unmodelled),
        unknown=tuple(remarks.unknown),
    )


def _container(container: Container, pod: PodSpec, *, is_init: bool) -> Json:
    written = container.resources
    ports = [
        {"hostPort": number} | port.model_dump(by_alias=True, exclude_defaults=True, include={"host_ip", "protocol"})
        for port in container.ports
        if (number := port.host_port or pod.host_network * port.container_port)
    ]
    return present(
        # Kubernetes defaults a missing request to the limit.
        resources=written and {"requests": written.limits | written.requests, "limits": written.limits},
        ports=ports,
        restartPolicy="Always" if is_init and container.restart_policy == "Always" else "",
    )
