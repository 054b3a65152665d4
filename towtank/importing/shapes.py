"""A pod, reduced to what scheduling sees.

The spec passes through the scenario's own closed schema, and annotations through a list of Admiralty's. That is why
no image, command, environment value or secret can reach a scenario.
"""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.kube.objects.resources import InitContainer, pod_peak
from towtank.clusters.systems.admiralty import keys as admiralty_keys
from towtank.clusters.systems.kueue.objects import QUEUE_NAME
from towtank.errors import InputError
from towtank.files.documents import FieldPath, parse_documents
from towtank.importing.kubernetes import Manifest, Meta, Raw
from towtank.importing.notes import Notes
from towtank.scenario.placement import Placement
from towtank.scenario.pod import Container, PodSpec
from towtank.scenario.values import amounts

_BUILT_IN_SCHEDULERS = ("default-scheduler", admiralty_keys.PROXY_SCHEDULER, admiralty_keys.CANDIDATE_SCHEDULER)
# The API server gives these to every pod. They only delay an eviction.
_DEFAULT_TOLERATIONS = [
    {"key": f"node.kubernetes.io/{state}", "operator": "Exists", "effect": "NoExecute"}
    for state in ("not-ready", "unreachable")
]
_FLAGS = (admiralty_keys.NO_RESERVATION, admiralty_keys.CONSTRAINTS_FROM_SPEC)
_UNMODELLED_ANNOTATIONS = (
    admiralty_keys.PREFIX + "clustername",
    "sidecar.istio.io/inject",
    "linkerd.io/inject",
    "scheduling.k8s.io/group-name",
    "scheduler.alpha.kubernetes.io/critical-pod",
)
_UNMODELLED_LABELS = (QUEUE_NAME, "sidecar.istio.io/inject", "scheduling.x-k8s.io/pod-group")
# What matters of a pod that already has its node.
_MATTERS_ONCE_BOUND = ("resources", "resourceClaims", "claims")


@dataclass(frozen=True, slots=True)
class PodShape:
    namespace: str = "default"
    # As a scenario writes a PodSpec.
    spec: Raw = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    elected: bool = True
    finishes: bool = False
    unmodelled: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()

    @property
    def account(self) -> str:
        return str(self.spec.get("serviceAccountName", "default"))

    @property
    def claims(self) -> list[str]:
        return [volume["persistentVolumeClaim"]["claimName"] for volume in self.spec.get("volumes", ())]

    def without(self, *keys: str) -> "PodShape":
        return replace(self, spec={key: value for key, value in self.spec.items() if key not in keys})

    def report(self, notes: Notes, subject: str, *, bound: bool = False) -> None:
        for name in self.unmodelled:
            if not bound or name in _MATTERS_ONCE_BOUND:
                notes.unmodelled(name, subject)
        for name in self.unknown:
            notes.warn(f"{name[:80]} is no field of a pod that towtank knows, so it is ignored", subject)

    def fields(self, labels: Collection[str], *, limits: bool) -> Raw:
        """For a scenario. Of the labels it keeps those in `labels`; limits matter only under a quota on them."""
        spec = dict(self.spec)
        for key in ("containers", "initContainers"):
            spec[key] = [_trimmed(container, limits=limits) for container in spec.get(key, ())]
        if not any(spec["initContainers"]):
            spec["initContainers"] = []
        requests = {}
        if len(spec["containers"]) == 1:
            requests = spec["containers"][0].get("resources", {}).get("requests", {})
            spec["containers"] = list(filter(None, [_trimmed(spec["containers"][0], limits=limits, requests=False)]))
        priority = spec.pop("priority", 0)
        fields = {
            "namespace": self.namespace if self.namespace != "default" else "",
            "priority": 0 if "priorityClassName" in spec else priority,
            "requests": requests,
            # A delegate's labels get Admiralty's prefix.
            "labels": {
                key: value
                for key, value in self.labels.items()
                if key in labels or admiralty_keys.PREFIX + key.rpartition("/")[2] in labels
            },
            "annotations": self.annotations,
            "spec": {key: value for key, value in spec.items() if value},
        }
        return {key: value for key, value in fields.items() if value}

    def bound(self) -> "PodShape":
        """Of a pod that has its node: the room and the ports that it takes, and whom it draws or keeps away."""
        spec = self.spec

        def peak(side: str) -> dict[str, str]:
            def of(container: Raw) -> dict[str, int]:
                return amounts(container.get("resources", {}).get(side, {}))

            is_init = [InitContainer(of(each), "restartPolicy" in each) for each in spec.get("initContainers", ())]
            needed = pod_peak(list(map(of, spec.get("containers", ()))), is_init, amounts(spec.get("overhead", {})))
            return {name: format_amount(name, amount) for name, amount in needed.items()}

        whole = {
            "resources": {"requests": peak("requests"), "limits": peak("limits")},
            "ports": [port for container in spec.get("containers", ()) for port in container.get("ports", ())],
        }
        affinity = {key: value for key, value in spec.get("affinity", {}).items() if key != "nodeAffinity"}
        kept = {"containers": [whole], "priority": spec.get("priority", 0), "affinity": affinity}
        return replace(self, spec=kept, annotations={})

    def constraints(self) -> Iterator[tuple[str, Any]]:
        """Every key of the spec and of the proxy's constraints, however deep, with its value."""
        yield from _entries(self.spec)
        yield from _entries(json.loads(self.annotations.get(admiralty_keys.PROXY_CONSTRAINTS, "{}")))


def read_shape(manifest: Manifest, meta: Meta, raw: Any, path: FieldPath, namespace: str) -> PodShape:
    """`raw` is the PodSpec at `path`."""
    context: Raw = {"unmodelled": {}, "unknown": {}}
    checked = manifest.check(PodSpec, raw, path, context)
    unmodelled = context["unmodelled"]
    if "schedulerName" in unmodelled and raw["schedulerName"] in _BUILT_IN_SCHEDULERS:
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
    annotations = _annotations(manifest, meta, context)
    unmodelled |= {f"the annotation {key}": None for key in _UNMODELLED_ANNOTATIONS if key in meta.annotations}
    unmodelled |= {f"the label {key}": None for key in _UNMODELLED_LABELS if key in meta.labels}
    return PodShape(
        namespace,
        {key: value for key, value in spec.items() if value},
        meta.labels,
        annotations,
        elected=admiralty_keys.ELECT in meta.annotations,
        finishes=checked.restart_policy in ("Never", "OnFailure"),
        unmodelled=tuple(unmodelled),
        unknown=tuple(context["unknown"]),
    )


def parse_embedded(manifest: Manifest, text: str, what: str) -> Any:
    """The YAML or JSON that a field holds as text."""
    try:
        documents = parse_documents(text, what)
    except InputError as error:
        raise manifest.error([], str(error)) from None
    return documents[0].data if documents else {}


def _annotations(manifest: Manifest, meta: Meta, context: Raw) -> dict[str, str]:
    kept = {key: "" for key in _FLAGS if key in meta.annotations}
    if pattern := meta.annotation(admiralty_keys.NO_PREFIX_LABELS):
        kept[admiralty_keys.NO_PREFIX_LABELS] = pattern
    if admiralty_keys.PROXY_CONSTRAINTS in meta.annotations:
        # It may be a whole PodSpec, of which Admiralty reads only the placement.
        written = parse_embedded(manifest, meta.annotation(marks.PROXY_CONSTRAINTS), marks.PROXY_CONSTRAINTS)
        checked = manifest.check(PodSpec, written, ["metadata", "annotations", marks.PROXY_CONSTRAINTS], context)
        placement = checked.model_dump(by_alias=True, exclude_defaults=True, include=set(Placement.model_fields))
        kept[admiralty_keys.PROXY_CONSTRAINTS] = json.dumps(placement)
    return kept


def _container(container: Container, pod: PodSpec, *, is_init: bool) -> Raw:
    written = container.resources
    ports = [
        {"hostPort": number} | port.model_dump(by_alias=True, exclude_defaults=True, include={"host_ip", "protocol"})
        for port in container.ports
        if (number := port.host_port or pod.host_network * port.container_port)
    ]
    fields = {
        # A limit stands in for a missing request.
        "resources": written and {"requests": written.limits | written.requests, "limits": written.limits},
        "ports": ports,
        "restartPolicy": "Always" if is_init and container.restart_policy == "Always" else "",
    }
    return {key: value for key, value in fields.items() if value}


def _trimmed(container: Raw, *, limits: bool, requests: bool = True) -> Raw:
    wanted = {"requests": requests, "limits": limits}
    resources = {side: value for side, value in container.get("resources", {}).items() if value and wanted[side]}
    return {key: value for key, value in (container | {"resources": resources}).items() if value}


def _entries(data: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield key, value
            if key not in ("containers", "initContainers", "tolerations"):
                yield from _entries(value)
    elif isinstance(data, list):
        for item in data:
            yield from _entries(item)
