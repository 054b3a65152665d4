"""The converters of Kubernetes' own kinds."""

import math
from typing import Literal

from pydantic import Field

from towtank.clusters.kube import objects
from towtank.clusters.kube.objects.job import JobPodSet
from towtank.manifests import pods
from towtank.manifests.converter import Converter, Reading, metadata_of
from towtank.manifests.fields import FieldError, Json, Remarks, Section, dig, each_of, present, section, typed, within
from towtank.manifests.placement import Taint, show_taints
from towtank.manifests.values import Duration, Priority, Quantities, amounts, format_duration, quantities

# Annotations on a node: what it costs for an hour, and for a spot node how long it lasts on average.
PRICE, MEAN_LIFETIME = "towtank/price", "towtank/mean-lifetime"
LARGEST_JOB, MOST_COMPLETIONS = 10_000, 100_000

_NAME_LABEL = "kubernetes.io/metadata.name"
# Admission plugins read these from a namespace's labels and annotations.
_NAMESPACE_POLICIES = (
    "pod-security.kubernetes.io/enforce",
    "scheduler.alpha.kubernetes.io/node-selector",
    "scheduler.alpha.kubernetes.io/defaultTolerations",
    "scheduler.alpha.kubernetes.io/tolerationsWhitelist",
)


class PriorityClassFields(Section):
    harmless = frozenset({"description"})

    value: Priority
    global_default: bool = False
    preemption_policy: Literal["PreemptLowerPriority", "Never"] = "PreemptLowerPriority"


def _parse_class(reading: Reading) -> Json:
    body = {key: value for key, value in reading.manifest.items() if key not in ("apiVersion", "kind", "metadata")}
    read = section({"value": 0} | body, PriorityClassFields, remarks=reading.remarks)
    never = read.preemption_policy == "Never"
    return {"value": read.value, "global_default": read.global_default, "never_preempts": never}


def _show_class(each: objects.PriorityClass) -> Json:
    policy = "Never" if each.never_preempts else "PreemptLowerPriority"
    return {"value": each.value, "preemptionPolicy": policy} | present(globalDefault=each.global_default)


PRIORITY_CLASS = Converter("scheduling.k8s.io/v1", "PriorityClass", objects.PriorityClass, _parse_class, _show_class)


def _parse_pod(reading: Reading) -> Json:
    manifest = reading.manifest
    spec, status = pods.read_spec(manifest, reading.remarks), pods.read_status(manifest.get("status", {}))
    return {"spec": spec, "node": str(manifest["spec"].get("nodeName") or ""), "status": status}


def _show_pod(pod: objects.Pod) -> Json:
    return {"spec": pods.show_spec(pod.spec) | present(nodeName=pod.node), "status": pods.show_status(pod.status)}


def _prepare_spec(spec: objects.PodSpec, shown: Json) -> list[Json]:
    pods.prepare_spec(spec, shown)
    own = pods.class_for(spec)
    return PRIORITY_CLASS.to_apply(own) if own else []


POD = Converter(
    "v1",
    "Pod",
    objects.Pod,
    _parse_pod,
    _show_pod,
    extras=lambda pod: pods.spec_annotations(pod.spec),
    prepare=lambda pod, manifest: _prepare_spec(pod.spec, manifest["spec"]),
)


class _JobSpec(Section):
    harmless = frozenset(
        """template selector manualSelector completionMode backoffLimit backoffLimitPerIndex maxFailedIndexes
        podFailurePolicy podReplacementPolicy""".split()  # noqa: SIM905
    )
    unmodelled = frozenset({"successPolicy"})

    parallelism: int = Field(default=1, ge=1, le=LARGEST_JOB)
    completions: int | None = Field(default=None, ge=1, le=MOST_COMPLETIONS)
    active_deadline_seconds: int | None = Field(default=None, ge=1, lt=2**31)
    suspend: bool = False
    managed_by: str = ""
    ttl_seconds_after_finished: int | None = Field(default=None, ge=0, lt=2**31)


def _parse_job(reading: Reading) -> Json:
    manifest = reading.manifest
    spec = section(manifest, _JobSpec, "spec", remarks=reading.remarks)
    written, namespace = typed(manifest, Json, "spec", "template"), metadata_of(manifest).namespace
    with within("spec", "template"):
        template = pods.read_template(written, namespace, reading.remarks)
        if dig(written, "spec", "restartPolicy") not in ("Never", "OnFailure"):
            raise FieldError(["spec", "restartPolicy"], 'Required value: valid values: "OnFailure", "Never"')
    completions = None if spec.completions == spec.parallelism else spec.completions
    return {
        "pod_sets": (JobPodSet(template=template, count=spec.parallelism, completions=completions),),
        "active_deadline": spec.active_deadline_seconds,
        "suspend": spec.suspend,
        "managed_by": spec.managed_by,
        "ttl": spec.ttl_seconds_after_finished,
    }


def _show_job(job: objects.Job) -> Json:
    """A Job of Kubernetes has one template, so one of several pod sets is shown with the first and all their counts."""
    status, completions = job.status, sum(each.total for each in job.pod_sets)
    spec = {"parallelism": sum(each.count for each in job.pod_sets), "completions": completions, "suspend": job.suspend}
    if job.active_deadline is not None:
        spec["activeDeadlineSeconds"] = math.ceil(job.active_deadline)
    if job.ttl is not None:
        spec["ttlSecondsAfterFinished"] = int(job.ttl)
    holding = {
        "Suspended": status.suspended,
        "Complete": status.completed is not None,
        "Failed": status.failed is not None,
    }
    conditions = [{"type": name, "status": "True"} for name, holds in holding.items() if holds]
    return {
        "spec": spec | present(managedBy=job.managed_by, template=pods.show_template(job.template)),
        "status": present(
            active=status.active, ready=status.ready, succeeded=len(status.succeeded), conditions=conditions
        ),
    }


def _prepare_job(job: objects.Job, manifest: Json) -> list[Json]:
    shown = manifest["spec"]["template"]["spec"]
    shown["restartPolicy"] = "Never"
    return _prepare_spec(job.template.spec, shown)


JOB = Converter("batch/v1", "Job", objects.Job, _parse_job, _show_job, prepare=_prepare_job, is_setup=False)


class _NodeSpec(Section):
    harmless = frozenset({"configSource", "externalID", "podCIDR", "podCIDRs", "providerID"})

    taints: list[Taint] = []
    unschedulable: bool = False


class Room(Section):
    # The scheduler prefers a node that has a pod's images.
    unmodelled = frozenset({"images"})

    capacity: Quantities = {}
    allocatable: Quantities = {}


class _NodeAnnotations(Section):
    price: float | None = Field(default=None, ge=0, le=1e9, alias="towtank/price")
    mean_lifetime: Duration | None = Field(default=None, ge=1, alias="towtank/mean-lifetime")


def _parse_node(reading: Reading) -> Json:
    manifest, remarks = reading.manifest, reading.remarks
    spec = section(manifest, _NodeSpec, "spec", remarks=remarks)
    # A status has many other fields, and gains more with each release.
    room = section(manifest, Room, "status", remarks=Remarks(remarks.unmodelled, {}, remarks.invalid))
    ready = [each for each in each_of(manifest, "status", "conditions") if each.get("type") == "Ready"]
    # The scheduler goes by the taint that a controller gives an unready node, and the model has no such controller.
    is_tainted = any(taint.key.startswith("node.kubernetes.io/") for taint in spec.taints)
    if not is_tainted and any(str(each.get("status")).lower() != "true" for each in ready):
        remarks.unmodelled["Ready condition"] = None
    annotations = {key: text for key, text in metadata_of(manifest).annotations.items() if "/" in key}
    with within("metadata", "annotations"):
        own = section(annotations, _NodeAnnotations)
    return {
        "allocatable": amounts(room.allocatable or room.capacity),
        "taints": tuple(taint.build() for taint in spec.taints),
        "unschedulable": spec.unschedulable,
        "price": own.price,
        "mean_lifetime": own.mean_lifetime,
    }


def show_room(allocatable: objects.Resources) -> Json:
    return present(capacity=quantities(allocatable), allocatable=quantities(allocatable))


def _show_node(node: objects.Node) -> Json:
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    return {
        "spec": present(taints=show_taints(node.taints), unschedulable=node.unschedulable),
        "status": show_room(node.allocatable) | {"conditions": [ready]},
    }


def _node_extras(node: objects.Node) -> objects.Labels:
    extras = {} if node.price is None else {PRICE: repr(node.price)}
    return extras if node.mean_lifetime is None else extras | {MEAN_LIFETIME: format_duration(node.mean_lifetime)}


def _prepare_node(node: objects.Node, manifest: Json) -> list[Json]:
    # A node is registered with its status.
    manifest["status"] = _show_node(node)["status"]
    return []


NODE = Converter("v1", "Node", objects.Node, _parse_node, _show_node, _node_extras, _prepare_node)


def namespace_object(name: str) -> objects.Namespace:
    return objects.Namespace(name=name, labels={_NAME_LABEL: name})


def _parse_namespace(reading: Reading) -> Json:
    meta = metadata_of(reading.manifest)
    for key in _NAMESPACE_POLICIES:
        if (meta.labels | meta.annotations).get(key, "") not in ("", "privileged"):
            reading.remarks.unmodelled[key] = None
    return {"labels": {_NAME_LABEL: meta.name}}


NAMESPACE = Converter(
    "v1",
    "Namespace",
    objects.Namespace,
    _parse_namespace,
    lambda namespace: {"spec": {}, "status": {"phase": "Terminating" if namespace.deleting else "Active"}},
)
SERVICE_ACCOUNT = Converter("v1", "ServiceAccount", objects.ServiceAccount)


class _ClaimSpec(Section):
    harmless = frozenset({"resources", "volumeMode", "dataSource", "dataSourceRef", "volumeAttributesClassName"})
    # The model's volumes are bound already, and every node can reach them.
    unmodelled = frozenset({"selector", "storageClassName", "volumeName"})

    access_modes: list[str] = []


def _parse_claim(reading: Reading) -> Json:
    if "ReadWriteOncePod" in section(reading.manifest, _ClaimSpec, "spec", remarks=reading.remarks).access_modes:
        reading.remarks.unmodelled["ReadWriteOncePod"] = None
    return {}


def _prepare_claim(claim: objects.PersistentVolumeClaim, manifest: Json) -> list[Json]:
    manifest["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return []


CLAIM = Converter(
    "v1",
    "PersistentVolumeClaim",
    objects.PersistentVolumeClaim,
    _parse_claim,
    lambda claim: {"spec": {}, "status": {"phase": "Bound"}},
    prepare=_prepare_claim,
)


class QuotaSpec(Section):
    unmodelled = frozenset({"scopes", "scopeSelector"})

    hard: Quantities = {}


def _parse_quota(reading: Reading) -> Json:
    hard = section(reading.manifest, QuotaSpec, "spec", remarks=reading.remarks).hard
    # Only pods are counted, though a quota on these would hold work back too.
    reading.remarks.unmodelled |= {key: None for key in hard if key.startswith(("count/jobs.", "count/workloads."))}
    return {"hard": amounts(hard)}


QUOTA = Converter(
    "v1", "ResourceQuota", objects.ResourceQuota, _parse_quota, lambda quota: {"spec": {"hard": quantities(quota.hard)}}
)

CONVERTERS = (POD, JOB, NODE, NAMESPACE, SERVICE_ACCOUNT, CLAIM, QUOTA, PRIORITY_CLASS)
