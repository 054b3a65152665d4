"""The kinds that are stored and served, and that nothing in the model acts on. Admiralty's agent watches most."""

import base64

from towtank.kubeapi.resource import Column, Resource, Times, dig, typed
from towtank.kubeapi.status import Json
from towtank.kubeapi.tables import AGE, NAME, NONE, at, each_of, since
from towtank.scenario.values import FieldError


def _check_data(manifest: Json) -> Json:
    for key in ("data", "stringData", "binaryData"):
        typed(manifest, dict[str, str], key)
    return {}


def _check_secret(manifest: Json) -> Json:
    for key, value in typed(manifest, dict[str, str], "data").items():
        try:
            base64.b64decode(value.replace("\n", ""), validate=True)
        except ValueError:
            raise FieldError(["data", key], "is not base64; encode it, or put it under stringData") from None
    return _check_data(manifest)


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
    "v1",
    "Event",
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

STORED = (
    EVENTS,
    Resource("v1", "ConfigMap", parse=_check_data, short_names=("cm",), columns=(_DATA, AGE)),
    Resource(
        "v1",
        "Secret",
        show=lambda secret: {"type": "Opaque"},
        parse=_check_secret,
        finish=_encode_string_data,
        columns=(Column("Type", at("type")), _DATA, AGE),
        fields={"type": None},
    ),
    Resource(
        "v1",
        "Service",
        show=lambda service: {"spec": {"type": "ClusterIP"}, "status": {"loadBalancer": {}}},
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
        "networking.k8s.io/v1",
        "Ingress",
        show=lambda ingress: {"spec": {}, "status": {"loadBalancer": {}}},
        has_status=True,
        short_names=("ing",),
        columns=(Column("Class", at("spec", "ingressClassName")), Column("Hosts", _hosts), AGE),
    ),
)
