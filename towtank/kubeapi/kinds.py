"""Every kind that the HTTP API serves: Kubernetes' own, those that are only stored, and the systems'."""

import base64
from dataclasses import replace
from functools import cache

from towtank.clusters.kube.objects import Node
from towtank.kubeapi.pods import JOBS, PODS
from towtank.kubeapi.resource import AGE, NAME, NONE, Column, Resource, Times, at, pairs, served_systems, since
from towtank.manifests import core
from towtank.manifests.converter import Converter, Reading
from towtank.manifests.fields import FieldError, Json, dig, each_of, typed
from towtank.manifests.values import timestamp

VERSION = "v1.30.0+towtank"
_ROLE = "node-role.kubernetes.io/"


def _show_node(node: Node) -> Json:
    shown = core.NODE.body(node)
    # Generated clients insist on each of these.
    unknown = "machineID systemUUID bootID kernelVersion osImage containerRuntimeVersion kubeProxyVersion architecture"
    info = dict.fromkeys(unknown.split(), "") | {"kubeletVersion": "" if node.virtual else VERSION}
    shown["status"]["nodeInfo"] = info | {"operatingSystem": ""}
    return shown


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


_CORE = (
    Resource(
        replace(core.NODE, body=_show_node),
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
        core.NAMESPACE,
        has_status=True,
        short_names=("ns",),
        columns=(Column("Status", at("status", "phase")), AGE),
        fields={"status.phase": None},
    ),
    Resource(core.SERVICE_ACCOUNT, short_names=("sa",)),
    Resource(
        core.CLAIM,
        has_status=True,
        short_names=("pvc",),
        columns=(Column("Status", at("status", "phase")), AGE),
    ),
    Resource(
        core.QUOTA,
        short_names=("quota",),
        columns=(AGE, Column("Hard", lambda quota: pairs(quota["spec"]["hard"]))),
    ),
    Resource(
        core.PRIORITY_CLASS,
        short_names=("pc",),
        columns=(
            Column("Value", at("value")),
            Column("Global-Default", lambda each: each.get("globalDefault", False)),
            AGE,
        ),
    ),
)


def _check_data(reading: Reading) -> Json:
    for key in ("data", "stringData", "binaryData"):
        typed(reading.manifest, dict[str, str], key)
    return {}


def _check_secret(reading: Reading) -> Json:
    for key, value in typed(reading.manifest, dict[str, str], "data").items():
        try:
            base64.b64decode(value.replace("\n", ""), validate=True)
        except ValueError:
            raise FieldError(["data", key], "is not base64; encode it, or put it under stringData") from None
    return _check_data(reading)


def _encode_string_data(secret: Json, times: Times) -> None:
    for key, text in secret.pop("stringData", {}).items():
        secret.setdefault("data", {})[key] = base64.b64encode(text.encode()).decode()


def _ports(service: Json) -> str:
    ports = each_of(service, "spec", "ports")
    return ",".join(f"{each.get('port')}/{each.get('protocol', 'TCP')}" for each in ports) or NONE


def _hosts(ingress: Json) -> str:
    return ",".join(str(rule["host"]) for rule in each_of(ingress, "spec", "rules") if "host" in rule) or "*"


def _subject(event: Json) -> str:
    return f"{dig(event, 'involvedObject', 'kind')}".lower() + f"/{dig(event, 'involvedObject', 'name')}"


_DATA = Column("Data", lambda each: len(each.get("data", {})) + len(each.get("binaryData", {})))
_INVOLVED = ("kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath")

EVENTS = Resource(
    Converter("v1", "Event"),
    short_names=("ev",),
    columns=(
        Column("Last Seen", lambda event: since(event.get("lastTimestamp"))),
        Column("Type", at("type")),
        Column("Reason", at("reason")),
        Column("Object", _subject),
        Column("Source", at("source", "component"), wide=True),
        Column("Message", at("message")),
        NAME._replace(wide=True),
    ),
    fields=dict.fromkeys(["reason", "type", "reportingComponent", *(f"involvedObject.{key}" for key in _INVOLVED)]),
)

# Nothing in the model acts on these, but controllers that connect to a cluster watch them.
_STORED = (
    EVENTS,
    Resource(Converter("v1", "ConfigMap", parse=_check_data), short_names=("cm",), columns=(_DATA, AGE)),
    Resource(
        Converter("v1", "Secret", parse=_check_secret, body=lambda secret: {"type": "Opaque"}),
        finish=_encode_string_data,
        columns=(Column("Type", at("type")), _DATA, AGE),
        fields={"type": None},
    ),
    Resource(
        Converter(
            "v1", "Service", body=lambda service: {"spec": {"type": "ClusterIP"}, "status": {"loadBalancer": {}}}
        ),
        has_status=True,
        short_names=("svc",),
        categories=("all",),
        columns=(
            Column("Type", at("spec", "type")),
            Column("Cluster-IP", at("spec", "clusterIP")),
            Column("Port(s)", _ports),
            AGE,
        ),
    ),
    Resource(
        Converter("networking.k8s.io/v1", "Ingress", body=lambda ingress: {"spec": {}, "status": {"loadBalancer": {}}}),
        has_status=True,
        short_names=("ing",),
        columns=(Column("Class", at("spec", "ingressClassName")), Column("Hosts", _hosts), AGE),
    ),
)


@cache
def served_kinds() -> dict[str, Resource]:
    """The resources by their kinds."""
    added = (resource for system in served_systems().values() for resource in system.resources)
    return {resource.kind: resource for resource in (PODS, *_CORE, *_STORED, JOBS, *added)}
