"""The pod that Argo makes for one step: the template's fields over the workflow's, and then `podSpecPatch`."""

import re
from dataclasses import replace
from typing import Any

from towtank.files.documents import FieldPath
from towtank.importing.argo_spec import Template, WorkflowSpec, as_text, substituted
from towtank.importing.kubernetes import Manifest, Meta, Raw
from towtank.importing.shapes import PodShape, read_shape
from towtank.importing.validation import check_metadata

_INHERITED = ("nodeSelector", "affinity", "tolerations", "serviceAccountName", "schedulerName", "hostNetwork")


def step_shape(
    manifest: Manifest, path: FieldPath, workflow: Raw, spec: WorkflowSpec, raw: Raw, template: Template, scope: Raw
) -> PodShape:
    """The template is at `path` in `manifest`. `workflow` and `raw` are `spec` and `template` before validation."""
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
            pod = _patched(pod, manifest.parse_embedded(text, "podSpecPatch"))
    if (tag := re.search(r"\{\{[\w. -]+\}\}", resources)) and tag[0] in as_text(pod):
        raise manifest.error(
            path, f"resources: {tag[0][:80]} has no value yet; set it in arguments, or write a quantity"
        )
    written = substituted(_patched(spec.pod_metadata, template.metadata), scope)
    meta = manifest.check(Meta, written, [*path, "metadata"])
    check_metadata(manifest, meta, [*path, "metadata"])
    shape = read_shape(manifest, meta, pod, path, scope["workflow.namespace"])
    return replace(
        shape,
        labels={"workflows.argoproj.io/workflow": scope["workflow.name"]} | shape.labels,
        finishes=True,
        unmodelled=shape.unmodelled + ("a podSpecPatch that needs another step's output",) * unresolved,
    )


def _container(written: Raw) -> Raw:
    """Keep what affects scheduling. Argo's containers also have fields that Kubernetes would not accept."""
    return {key: written[key] for key in ("name", "resources", "ports") if key in written}


def _patched(base: Any, patch: Any) -> Any:
    """Kubernetes' strategic merge, as far as it matters here: mappings by key, and containers by name."""
    if isinstance(base, dict) and isinstance(patch, dict):
        return base | {key: _patched(base.get(key), value) for key, value in patch.items()}
    if _is_named_list(base) and _is_named_list(patch):
        return list(_patched(*({each["name"]: each for each in side} for side in (base, patch))).values())
    return patch


def _is_named_list(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in data)
