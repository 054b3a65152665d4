"""Warns about the fields of an Argo workflow that towtank does not know, at every level, and checks its labels."""

from dataclasses import dataclass, field
from typing import Any

from towtank.files.documents import FieldPath
from towtank.importing.kubernetes import Manifest, Meta
from towtank.importing.notes import Notes
from towtank.importing.validation import check_metadata, check_placement
from towtank.scenario.pod import Container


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
    """Check a Workflow, a WorkflowTemplate or a ClusterWorkflowTemplate. Raises InputError for an invalid label."""

    def visit(data: Any, type_name: str, path: FieldPath) -> None:
        if isinstance(data, list):
            for index, item in enumerate(data):
                visit(item, type_name, [*path, index])
        elif isinstance(data, dict):
            declared = _TYPES[type_name]
            known = [*declared.fields.split(), *declared.nested]
            notes.unknown_fields(data, known, f"Argo's {type_name}", str(manifest))
            if type_name in ("workflow", "template"):
                check_placement(manifest, data, path)
            elif type_name == "metadata":
                check_metadata(manifest, manifest.check(Meta, data, path), path)
            for key, nested in declared.nested.items():
                visit(data.get(key), nested, [*path, key])

    visit(manifest.document.data.get("spec"), "workflow", ["spec"])
