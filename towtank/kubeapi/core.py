"""The manifests of Kubernetes' own kinds that the model holds, other than pods."""

from towtank.clusters.kube import objects
from towtank.kubeapi.resource import Column, Resource, Times, present, quantities, section, timestamp, typed
from towtank.kubeapi.status import Json
from towtank.kubeapi.tables import AGE, NONE, at, each_of
from towtank.scenario import cluster
from towtank.scenario.placement import Taint
from towtank.scenario.values import Quantities, Section, amounts

VERSION = "v1.30.0+towtank"
_ROLE = "node-role.kubernetes.io/"


class _NodeSpec(Section):
    taints: list[Taint] = []
    unschedulable: bool = False


class Room(Section):
    capacity: Quantities = {}
    allocatable: Quantities = {}


def show_room(allocatable: objects.Resources) -> Json:
    return present(capacity=quantities(allocatable), allocatable=quantities(allocatable))


def _show_node(node: objects.Node) -> Json:
    taints = [present(key=taint.key, value=taint.value, effect=taint.effect) for taint in node.taints]
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    # Generated clients insist on each of these.
    unknown = "machineID systemUUID bootID kernelVersion osImage containerRuntimeVersion kubeProxyVersion architecture"
    info = dict.fromkeys(unknown.split(), "") | {"kubeletVersion": "" if node.virtual else VERSION}
    return {
        "spec": present(taints=taints, unschedulable=node.unschedulable),
        "status": show_room(node.allocatable) | {"conditions": [ready], "nodeInfo": info | {"operatingSystem": ""}},
    }


def _parse_node(manifest: Json) -> Json:
    spec, room = section(manifest, _NodeSpec, "spec"), section(manifest, Room, "status")
    return {
        "allocatable": amounts(room.allocatable or room.capacity),
        "taints": tuple(taint.build() for taint in spec.taints),
        "unschedulable": spec.unschedulable,
    }


def _date_conditions(manifest: Json, times: Times) -> None:
    for condition in each_of(manifest, "status", "conditions"):
        for key in ("lastHeartbeatTime", "lastTransitionTime"):
            condition.setdefault(key, timestamp(times.get("created")))


def _node_state(node: Json) -> str:
    conditions = each_of(node, "status", "conditions")
    ready = any((each.get("type"), each.get("status")) == ("Ready", "True") for each in conditions)
    return ("Ready" if ready else "NotReady") + ",SchedulingDisabled" * bool(node["spec"].get("unschedulable"))


def _roles(node: Json) -> str:
    labels = node["metadata"].get("labels", {})
    roles = {key.removeprefix(_ROLE) for key in labels if key.startswith(_ROLE)} | {labels.get("kubernetes.io/role")}
    return ",".join(sorted(filter(None, roles))) or NONE


def _show_class(each: objects.PriorityClass) -> Json:
    policy = "Never" if each.never_preempts else "PreemptLowerPriority"
    return {"value": each.value, "preemptionPolicy": policy} | present(globalDefault=each.global_default)


def _parse_class(manifest: Json) -> Json:
    read = section({"value": 0} | manifest | {"name": "any"}, cluster.PriorityClass)
    never = read.preemption_policy == "Never"
    return {"value": read.value, "global_default": read.global_default, "never_preempts": never}


def _parse_quota(manifest: Json) -> Json:
    spec: Json = {"hard": {}} | typed(manifest, Json, "spec")
    return {"hard": amounts(section({"spec": spec}, cluster.Quota, "spec").hard)}


def pairs(mapping: object) -> str:
    return ", ".join(f"{key}={value}" for key, value in mapping.items()) if isinstance(mapping, dict) else NONE


CORE = (
    Resource(
        "v1",
        "Node",
        objects.Node,
        _show_node,
        _parse_node,
        _date_conditions,
        has_status=True,
        short_names=("no",),
        columns=(
            Column("Status", _node_state),
            Column("Roles", _roles),
            AGE,
            Column("Version", at("status", "nodeInfo", "kubeletVersion")),
            Column("CPU", at("status", "allocatable", "cpu"), wide=True),
            Column("Memory", at("status", "allocatable", "memory"), wide=True),
        ),
        fields={"spec.unschedulable": lambda node: str(node.unschedulable).lower()},
    ),
    Resource(
        "v1",
        "Namespace",
        objects.Namespace,
        lambda namespace: {"spec": {}, "status": {"phase": "Terminating" if namespace.deleting else "Active"}},
        has_status=True,
        short_names=("ns",),
        columns=(Column("Status", at("status", "phase")), AGE),
        fields={"status.phase": None},
    ),
    Resource("v1", "ServiceAccount", objects.ServiceAccount, short_names=("sa",)),
    Resource(
        "v1",
        "PersistentVolumeClaim",
        objects.PersistentVolumeClaim,
        lambda claim: {"spec": {}, "status": {"phase": "Bound"}},
        has_status=True,
        short_names=("pvc",),
        columns=(Column("Status", at("status", "phase")), AGE),
    ),
    Resource(
        "v1",
        "ResourceQuota",
        objects.ResourceQuota,
        lambda quota: {"spec": {"hard": quantities(quota.hard)}},
        _parse_quota,
        short_names=("quota",),
        columns=(AGE, Column("Hard", lambda quota: pairs(quota["spec"]["hard"]))),
    ),
    Resource(
        "scheduling.k8s.io/v1",
        "PriorityClass",
        objects.PriorityClass,
        _show_class,
        _parse_class,
        short_names=("pc",),
        columns=(
            Column("Value", at("value")),
            Column("Global-Default", lambda each: each.get("globalDefault", False)),
            AGE,
        ),
    ),
)
