"""An Argo Workflow as it is written: its fields, its `{{...}}` parameters, and the pod that Argo makes for a step."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import Field

from towtank.files.documents import FieldPath
from towtank.importing.manifest import Count, Manifest, Meta, Notes
from towtank.importing.pods import read_shape
from towtank.importing.shapes import PodShape
from towtank.manifests.fields import Json, Section
from towtank.manifests.placement import Placement
from towtank.manifests.pods import Container

_PLACEMENT = ("nodeSelector", "affinity", "tolerations")
_INHERITED = (*_PLACEMENT, "serviceAccountName", "schedulerName", "hostNetwork")
_TAG = re.compile(r"\{\{([^{}]{1,200})\}\}")
# Parameters can double at each level of templates. No real scheduling field is nearly this long.
_MAX_SUBSTITUTED_LENGTH = 2**18


class Parameter(Section):
    name: str
    value: Any = None
    default: Any = None


class Parameters(Section):
    parameters: list[Parameter] = []

    def given(self) -> Json:
        values = {each.name: each.default if each.value is None else each.value for each in self.parameters}
        return {name: value for name, value in values.items() if value is not None}


class Reference(Section):
    name: str
    template: str = ""
    cluster_scope: bool = False


class Sequence(Section):
    count: str = ""
    start: str = "0"
    end: str = ""


class Step(Section):
    """A step, or a task of a DAG."""

    name: str
    template: str = ""
    template_ref: Reference | None = None
    inline: Json | None = None
    arguments: Parameters = Parameters()
    dependencies: list[str] = []
    depends: str = ""
    when: str = ""
    with_items: list[Any] | None = None
    with_param: Any = None
    with_sequence: Sequence | None = None
    hooks: Json = {}
    on_exit: str = ""


class Dag(Section):
    tasks: list[Step] = []
    target: str = ""


class ContainerSet(Section):
    containers: list[Json] = []


class Template(Section):
    name: str = ""
    inputs: Parameters = Parameters()
    steps: list[list[Step] | Step] | None = None
    dag: Dag | None = None
    container: Json | None = None
    script: Json | None = None
    container_set: ContainerSet | None = None
    init_containers: list[Json] = []
    sidecars: list[Json] = []
    volumes: list[Json] = []
    metadata: Json = {}
    parallelism: Count = 0


class WorkflowSpec(Section):
    entrypoint: str = ""
    on_exit: str = ""
    templates: list[Json] = []
    template_defaults: Json = {}
    workflow_template_ref: Reference | None = None
    arguments: Parameters = Parameters()
    pod_metadata: Json = {}
    volumes: list[Json] = []
    parallelism: Count = 0
    pod_gc: Json = Field(default={}, alias="podGC")


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def substituted(data: Any, scope: Mapping[str, Any]) -> Any:
    """Replace the `{{...}}` tags in `data`. A tag that is not in `scope`, such as a step's output, is kept."""
    if isinstance(data, dict):
        return {key: substituted(value, scope) for key, value in data.items()}
    if isinstance(data, list):
        return [substituted(item, scope) for item in data]
    if not isinstance(data, str) or "{{" not in data:
        return data
    remaining = _MAX_SUBSTITUTED_LENGTH

    def value_of(tag: re.Match[str]) -> str:
        nonlocal remaining
        text = as_text(scope.get(tag[1].strip(), tag[0])) if remaining > 0 else tag[0]
        remaining -= len(text)
        return text

    return _TAG.sub(value_of, data)


def step_shape(
    manifest: Manifest, path: FieldPath, workflow: Json, spec: WorkflowSpec, raw: Json, template: Template, scope: Json
) -> PodShape:
    """The template's fields go over the workflow's, and `podSpecPatch` over both.

    The template is at `path` in `manifest`. `workflow` and `raw` are `spec` and `template` before validation.
    """
    pod = {key: raw.get(key) or workflow.get(key) for key in _INHERITED}
    pod["priorityClassName"] = raw.get("priorityClassName") or workflow.get("podPriorityClassName")
    main = (template.container or template.script or {}) | {"name": "main"}
    containers = [*(template.container_set.containers if template.container_set else [main]), *template.sidecars]
    pod["containers"] = [_container(each) for each in containers]
    pod["initContainers"] = [_container(each) for each in template.init_containers]
    # A step gets only those of the workflow's volumes that it mounts.
    mounts = as_text([each.get("volumeMounts") for each in (*containers, *template.init_containers)])
    pod["volumes"] = [
        each for each in (*spec.volumes, *template.volumes) if as_text([each.get("name")])[1:-1] in mounts
    ]
    pod = substituted(pod, scope)
    resources = as_text([each.get("resources") for each in (*pod["containers"], *pod["initContainers"])])
    unresolved = False
    for patch in filter(None, (workflow.get("podSpecPatch"), raw.get("podSpecPatch"))):
        text = substituted(as_text(patch), scope)
        if "{{" in text:
            unresolved = True
        else:
            pod = patched(pod, manifest.parse_embedded(text, "podSpecPatch"))
    if (tag := re.search(r"\{\{[\w. -]+\}\}", resources)) and tag[0] in as_text(pod):
        raise manifest.error(
            path, f"resources: {tag[0][:80]} has no value yet; set it in arguments, or write a quantity"
        )
    written = substituted(patched(spec.pod_metadata, template.metadata), scope)
    meta = manifest.check(Meta, written, [*path, "metadata"])
    shape = read_shape(manifest, meta, pod, path, scope["workflow.namespace"])
    return replace(
        shape,
        labels={"workflows.argoproj.io/workflow": scope["workflow.name"]} | shape.labels,
        finishes=True,
        unmodelled=shape.unmodelled + ("a podSpecPatch that needs another step's output",) * unresolved,
    )


def _container(written: Json) -> Json:
    """Keep what affects scheduling. Argo's containers also have fields that Kubernetes would not accept."""
    return {key: written[key] for key in ("name", "resources", "ports") if key in written}


def patched(base: Any, patch: Any) -> Any:
    """Kubernetes' strategic merge, as far as it matters here: mappings by key, and containers by name."""
    if isinstance(base, dict) and isinstance(patch, dict):
        return base | {key: patched(base.get(key), value) for key, value in patch.items()}
    if _is_named_list(base) and _is_named_list(patch):
        return list(patched(*({each["name"]: each for each in side} for side in (base, patch))).values())
    return patch


def _is_named_list(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in data)


@dataclass(frozen=True)
class _Type:
    """One of Argo's types. Each of its fields is in `nested`, with the name of its type, or else in `fields`."""

    fields: str
    nested: dict[str, str] = field(default_factory=dict)


_POD = """activeDeadlineSeconds affinity automountServiceAccountToken executor hooks hostAliases hostNetwork metrics
nodeSelector parallelism podResources podSpecPatch priority schedulerName securityContext serviceAccountName suspend
synchronization tolerations volumes resourceClaims"""
_CONTAINER = " ".join(
    ["name ports resources restartPolicy source mirrorVolumeMounts dependencies", *Container.harmless]
)
_STEP = _Type(
    "name template dependencies depends when withItems withParam hooks onExit continueOn",
    {"arguments": "arguments", "inline": "template", "templateRef": "template reference", "withSequence": "sequence"},
)
_TYPES = {
    "workflow": _Type(
        f"""{_POD} archiveLogs artifactGC artifactRepositoryRef dnsConfig dnsPolicy entrypoint imagePullSecrets onExit
        podDisruptionBudget podPriorityClassName shutdown volumeClaimGC volumeClaimTemplates workflowMetadata
        executorPlugins""",
        {
            "arguments": "arguments",
            "podGC": "podGC",
            "podMetadata": "metadata",
            "retryStrategy": "retryStrategy",
            "templateDefaults": "template",
            "templates": "template",
            "ttlStrategy": "ttlStrategy",
            "workflowTemplateRef": "template reference",
        },
    ),
    "template": _Type(
        f"""{_POD} name annotations archiveLocation daemon data failFast http memoize plugin priorityClassName resource
        timeout""",
        {
            **dict.fromkeys(("container", "script", "initContainers", "sidecars"), "container"),
            **{name: name for name in ("containerSet", "inputs", "metadata", "outputs", "retryStrategy")},
            "dag": "DAG",
            "steps": "step",
        },
    ),
    "step": _STEP,
    "task": _STEP,
    "DAG": _Type("failFast target", {"tasks": "task"}),
    # What is inside `resources` and `ports` is checked with the rest of the pod.
    "container": _Type(_CONTAINER),
    "containerSet": _Type("retryStrategy volumeMounts", {"containers": "container"}),
    "arguments": _Type("artifacts", {"parameters": "parameter"}),
    "inputs": _Type("artifacts", {"parameters": "parameter"}),
    "outputs": _Type("artifacts exitCode result", {"parameters": "parameter"}),
    "parameter": _Type("name value default description enum globalName valueFrom"),
    "template reference": _Type("name template clusterScope"),
    "sequence": _Type("count start end format"),
    "metadata": _Type("labels annotations"),
    "podGC": _Type("strategy labelSelector deleteDelayDuration"),
    "retryStrategy": _Type("limit retryPolicy backoff affinity expression"),
    "ttlStrategy": _Type("secondsAfterCompletion secondsAfterSuccess secondsAfterFailure"),
}


def check_fields(manifest: Manifest, notes: Notes) -> None:
    """Warn about unknown fields at every level of a Workflow or a template. Raises InputError for an invalid label."""

    def visit(data: Any, type_name: str, path: FieldPath) -> None:
        if isinstance(data, list):
            for index, item in enumerate(data):
                visit(item, type_name, [*path, index])
        elif isinstance(data, dict):
            declared = _TYPES[type_name]
            known = [*declared.fields.split(), *declared.nested]
            notes.unknown_fields(data, known, f"Argo's {type_name}", str(manifest))
            if type_name in ("workflow", "template"):
                # A field with a tag is checked with the pod, once the tag has its value.
                manifest.check(
                    Placement, {key: data.get(key) for key in _PLACEMENT if "{{" not in str(data.get(key))}, path
                )
            elif type_name == "metadata":
                manifest.check(Meta, data, path)
            for key, nested in declared.nested.items():
                visit(data.get(key), nested, [*path, key])

    visit(manifest.document.data.get("spec"), "workflow", ["spec"])
