"""Pods reduced to what scheduling sees, the entries that submit them, and the labels that their selectors use.

Only the fields that the scenario schema declares are copied, and only the annotations that a system asks for. That is
why no image, command, environment value or secret can reach a scenario.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.kube.objects.resources import InitContainer, pod_peak
from towtank.importing.manifest import Notes, Raw
from towtank.manifests.values import amounts

# Unmodelled fields that deserve a warning even for a pod that is already bound to a node.
_MATTERS_ONCE_BOUND = ("resources", "resourceClaims", "claims")


@dataclass(frozen=True, slots=True)
class PodShape:
    """The parts of a pod, or of a pod template, that affect scheduling."""

    namespace: str = "default"
    # A PodSpec, in the form in which the scenario will hold it.
    spec: Raw = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    # Whether the pod asks the system to find it a cluster.
    elected: bool = True
    # The constraints on the choice of that cluster, and whether those in `spec` are meant for it too, not for nodes.
    cluster_placement: Raw | None = None
    spec_selects_clusters: bool = False
    finishes: bool = False
    # The names of the fields to warn about.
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
            notes.warn(f"{name[:80]} is not a field of a pod that towtank knows, so it is ignored", subject)

    def fields(self, keeps_label: Callable[[str], bool], *, limits: bool) -> Raw:
        """The pod's fields in a scenario. Limits matter only if a quota counts them."""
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
            "labels": {key: value for key, value in self.labels.items() if keeps_label(key)},
            "annotations": self.annotations,
            "spec": {key: value for key, value in spec.items() if value},
        }
        return {key: value for key, value in fields.items() if value}

    def total(self, side: str) -> dict[str, int]:
        """The whole pod's "requests" or "limits", with init containers and overhead counted as the scheduler does."""
        spec = self.spec

        def of(container: Raw) -> dict[str, int]:
            return amounts(container.get("resources", {}).get(side, {}))

        init = [InitContainer(of(each), "restartPolicy" in each) for each in spec.get("initContainers", ())]
        return dict(pod_peak(list(map(of, spec.get("containers", ()))), init, amounts(spec.get("overhead", {}))))

    def bound(self) -> "PodShape":
        """Only what matters once the pod is bound: its resources, host ports, priority and pod affinities."""
        spec = self.spec

        def peak(side: str) -> dict[str, str]:
            return {name: format_amount(name, amount) for name, amount in self.total(side).items()}

        whole = {
            "resources": {"requests": peak("requests"), "limits": peak("limits")},
            "ports": [port for container in spec.get("containers", ()) for port in container.get("ports", ())],
        }
        affinity = {key: value for key, value in spec.get("affinity", {}).items() if key != "nodeAffinity"}
        kept = {"containers": [whole], "priority": spec.get("priority", 0), "affinity": affinity}
        return replace(self, spec=kept, annotations={})


def _trimmed(container: Raw, *, limits: bool, requests: bool = True) -> Raw:
    wanted = {"requests": requests, "limits": limits}
    resources = {side: value for side, value in container.get("resources", {}).items() if value and wanted[side]}
    return {key: value for key, value in (container | {"resources": resources}).items() if value}


@dataclass(slots=True, eq=False)
class Submission:
    """One entry of a scenario's workload, whatever it was read from. `workload` makes its name unique."""

    name: str
    shape: PodShape
    # What to call it in a warning.
    subject: str
    count: int | None = None
    at: float = 0.0
    run_for: float | None = None
    kind: str = "Pod"
    parallelism: int | None = None
    gang: int | None = None
    # Bare pods that have the same value here are joined into a gang of that name.
    gang_name: str = ""
    # How many pods run one after another in each place of the gang.
    rounds: int = 1
    queue: str = ""
    # The class that ranks it in that queue, and the value once the system has found the class.
    priority_class: str = ""
    workload_priority: int | None = None
    workflow: str = ""
    after: list["Submission"] = field(default_factory=list)
    ttl: float | None = None
    deleted_at: float | None = None
    # The cluster that it is submitted to directly. Empty means that the scenario's system places it.
    cluster: str = ""

    @property
    def pods(self) -> int:
        return (self.count or 1) * (self.gang or 1)


class SelectorUsage:
    """The labels and nodes that pods' selectors use. Others can be left out, which keeps a scenario short."""

    def __init__(self, shapes: Iterable[PodShape], notes: Notes) -> None:
        self.pod_labels: set[str] = set()
        self.node_labels: set[str] = set()
        # For each node label, the values that pods select, in the order of first use.
        self.node_label_values: dict[str, dict[str, None]] = defaultdict(dict)
        # Names of nodes, and values of the label that holds a node's name.
        self.nodes: set[str] = set()
        for shape in shapes:
            for key, value in _entries([shape.spec, shape.cluster_placement]):
                match key, value:
                    case "labelSelector", dict():
                        self.pod_labels.update(_keys(value))
                    case "matchLabelKeys", list():
                        self.pod_labels.update(value)
                    case "namespaceSelector", dict():
                        for label in _keys(value):
                            if label != "kubernetes.io/metadata.name":
                                notes.unmodelled("a namespace's label", label, "namespaceSelector does not find it")
                    case "topologyKey", str():
                        self.node_labels.add(value)
                    case "nodeName", str():
                        self.nodes.add(value)
                    case "nodeSelector", dict():
                        self._add_node_term({"matchLabels": value})
                    case "preference", dict():
                        self._add_node_term(value)
                    case "nodeSelectorTerms", list():
                        for term in value:
                            self._add_node_term(term)

    def _add_node_term(self, term: Raw) -> None:
        self.node_labels.update(_keys(term))
        self.nodes.add(term.get("matchLabels", {}).get(HOSTNAME, ""))
        for requirement in (*term.get("matchExpressions", ()), *term.get("matchFields", ())):
            if requirement["key"] in (HOSTNAME, "metadata.name"):
                self.nodes.update(requirement.get("values", ()))
            if requirement["operator"] == "In":
                self.node_label_values[requirement["key"]] |= dict.fromkeys(requirement["values"])
        for key, value in term.get("matchLabels", {}).items():
            self.node_label_values[key][value] = None
        self.nodes.discard("")


def _keys(selector: Raw) -> list[str]:
    return [*selector.get("matchLabels", ()), *(each["key"] for each in selector.get("matchExpressions", ()))]


def _entries(data: Any) -> Iterator[tuple[str, Any]]:
    """Every key and value, at any depth."""
    if isinstance(data, dict):
        for key, value in data.items():
            yield key, value
            if key not in ("containers", "initContainers", "tolerations"):
                yield from _entries(value)
    elif isinstance(data, list):
        for item in data:
            yield from _entries(item)
