"""A cluster's Kueue objects and its Configuration. The scenario holds them as manifests, under their own names."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from towtank.clusters.kube.objects import Object
from towtank.clusters.systems.kueue.keys import DEFAULT_QUEUE
from towtank.clusters.systems.kueue.objects.checks import AdmissionCheck
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, LocalQueue, ResourceFlavor
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.files.documents import Document
from towtank.importing.argo_spec import patched
from towtank.importing.inventory import Configures, Inventory
from towtank.importing.manifest import Manifest, Meta, Notes
from towtank.importing.system import Fleet
from towtank.manifests.fields import FieldError, Json, dig, each_of, present
from towtank.manifests.kinds import read_all
from towtank.scenario.tuning import build_settings
from towtank.systems.kueue.importing.workloads import DumpedWorkload
from towtank.systems.kueue.manifests.configuration import SHIPPED, settings_of

T = TypeVar("T")

# The scenario lists them in this order, after the Configuration.
KINDS = (
    *("Topology", "ResourceFlavor", "ProvisioningRequestConfig", "MultiKueueConfig", "AdmissionCheck"),
    *("WorkloadPriorityClass", "Cohort", "ClusterQueue", "LocalQueue"),
)
NAMESPACE_NAME = "kubernetes.io/metadata.name"


_CONSUMED = ("fairSharing", "admissionFairSharingStatus", "consumedResources")
# These parts of a Configuration decide nothing, and may name secrets or hold credentials.
_PRIVATE = "health internalCertManagement leaderElection metrics pprofBindAddress tls visibilityServer webhook"
# By the first word of what a converter reports, the name of the feature. Any other is named by its last word.
_FEATURES = {"dispatcher": "external-dispatcher", "concurrentAdmissionPolicy": "concurrent-admission"}


@dataclass(frozen=True)
class KueueObject:
    # The scenario gets this manifest, and the model makes this object of it.
    written: Json = field(compare=False)
    thing: Object
    # A check's controller is not modelled.
    is_foreign: bool = False
    # A ClusterQueue's status counted this many Workloads.
    workloads: int = 0


@dataclass(frozen=True)
class Installation(Configures):
    """What Helm's values, or the flags of Kueue's own pod, say of it."""

    configuration: KueueObject | None
    gates: dict[str, str]


def read_object(manifest: Manifest, notes: Notes) -> KueueObject:
    """Raises InputError."""
    data = manifest.document.data
    written = {key: data[key] for key in ("apiVersion", "kind") if key in data}
    if manifest.kind != "Configuration":
        namespace = manifest.namespace if manifest.kind == "LocalQueue" else ""
        written["metadata"] = present(name=manifest.name.lower(), namespace=namespace, labels=manifest.meta.labels)
    left_out = ("metadata", "status", *(_PRIVATE.split() if manifest.kind == "Configuration" else ()))
    written |= {key: value for key, value in data.items() if key not in left_out}
    if isinstance(section := written.get("multiKueue"), dict):
        written["multiKueue"] = {key: value for key, value in section.items() if key != "clusterProfile"}
    if consumed := dig(data, "status", *_CONSUMED):
        written["status"] = {_CONSUMED[0]: {_CONSUMED[1]: {_CONSUMED[2]: consumed}}}
    remarks = manifest.remarks()
    try:
        [(_, thing)] = read_all([written], remarks, None)
    except FieldError as problem:
        raise manifest.error(problem.path[1:], str(problem)) from None
    is_foreign = False
    for remark in remarks.unmodelled:
        words = remark.partition("'s ")[2].split()
        if words[0] == "controller":
            is_foreign = True
        else:
            notes.refusals.add(_FEATURES.get(words[0], words[-1]), " ".join(words), str(manifest))
    for name in (remark.partition("'s ")[2] for remark in remarks.unknown):
        notes.refusals.add(name, f"the unknown field {name[:80]}", str(manifest))
    counts = (str(dig(data, "status", key)) for key in ("pendingWorkloads", "admittedWorkloads"))
    return KueueObject(written, thing, is_foreign, sum(int(text[:9]) for text in counts if text.isdecimal()))


def read_installation(document: Document, notes: Notes) -> Installation | None:
    """Raises InputError."""
    data = document.data
    if data.get("kind") in ("Pod", "Deployment"):
        if dig(data, "metadata", "labels", "control-plane") != "controller-manager":
            return None
        containers = each_of(data, "spec", "containers") or each_of(data, "spec", "template", "spec", "containers")
        flags = " ".join(str(each.get("args")) for each in containers if "kueue" in str(each.get("image")))
        listed = ",".join(re.findall(r"-feature-gates\W+([\w=, ]+)", flags))
        gates = dict(re.findall(r"(\w+)=(\w+)", listed))
        return Installation(document.nested(None), None, gates) if gates else None
    values = dig(data, "spec", "values") if data.get("kind") == "HelmRelease" else None if "kind" in data else data
    # As a dependency of another chart, Kueue has its values under its name.
    values = dig(values, "kueue") or values or {}
    text = dig(values, "managerConfig", "controllerManagerConfigYaml")
    listed_gates = each_of(values, "controllerManager", "featureGates")
    gates = {str(each.get("name")): str(each.get("enabled")) for each in listed_gates}
    if not isinstance(text, str):
        return Installation(document.nested(None), None, gates) if gates else None
    owner = Manifest(document, "Configuration", Meta())
    embedded = owner.parse_embedded(text, "managerConfig.controllerManagerConfigYaml")
    if not isinstance(embedded, dict):
        raise owner.error(["managerConfig", "controllerManagerConfigYaml"], "should hold Kueue's Configuration")
    configuration = _configuration(document.nested(embedded | {"kind": "Configuration"}), notes)
    return Installation(document.nested(None), configuration, gates)


def _configuration(document: Document, notes: Notes) -> KueueObject:
    return read_object(Manifest(document, "Configuration", Meta()), notes)


def runs_kueue(cluster: Inventory) -> bool:
    """A priority class or a Configuration alone does not show that: it may have come with other manifests."""
    kinds = (each.written["kind"] for each in cluster.all(KueueObject))
    return any(kind not in ("WorkloadPriorityClass", "Configuration") for kind in kinds) or any(
        isinstance(each, DumpedWorkload) for each in cluster.objects.values()
    )


class Setup:
    """Kueue in one cluster."""

    def __init__(self, cluster: Inventory, shared: Inventory, notes: Notes) -> None:
        self.is_installed, self._namespaces, self._notes = runs_kueue(cluster), cluster.namespaces, notes
        self.objects: dict[tuple[str, str, str], KueueObject] = {}
        self._with_gates: list[Installation] = []
        # The cluster's own Configuration counts above one that was given for all.
        for each in (*shared.objects.values(), *cluster.objects.values()):
            if isinstance(each, Installation) and each.gates:
                self._with_gates.append(each)
            if isinstance(found := each.configuration if isinstance(each, Installation) else each, KueueObject):
                self.objects[found.written["kind"], found.thing.namespace, found.thing.name] = found
        self._stated = self.objects.pop(("Configuration", "", Configuration().name), None)
        self.configuration = Configuration.among([self._stated.thing] if self._stated else [])
        self._added_frameworks: dict[str, None] = {}
        edited = (each for key, each in cluster.objects.items() if key in cluster.edited)
        # The Configuration is a replay's change, so the Workloads of the past prove nothing about it.
        self.is_reconfigured = self._stated is not None and any(
            (each.configuration if isinstance(each, Installation) else each) is self._stated for each in edited
        )

    @property
    def has_configuration(self) -> bool:
        return self._stated is not None

    @property
    def deletes_finished(self) -> bool:
        return bool(self._stated and dig(self._stated.written, "objectRetentionPolicies", "workloads", "afterFinished"))

    @cached_property
    def patience(self) -> float:
        """For so many seconds an admitted job's pods may be unready, without an effect on any admission."""
        stated = dict(settings_of(self._stated.written)) if self._stated else {}
        settings = KueueSettings.of(build_settings(stated))
        return 0.0 if settings.block_admission else settings.wait_for_pods_ready

    def all(self, kind: type[T]) -> list[T]:
        return [each.thing for each in self.objects.values() if isinstance(each.thing, kind)]

    def get(self, kind: type[T], name: str, namespace: str = "") -> T | None:
        found = self.objects.get((kind.__name__, namespace, name))
        return found.thing if found and isinstance(found.thing, kind) else None

    def queue_behind(self, namespace: str, name: str) -> ClusterQueue | None:
        local = self.get(LocalQueue, name, namespace)
        return self.get(ClusterQueue, local.cluster_queue) if local else None

    def labels_of(self, namespace: str) -> dict[str, str]:
        return self._namespaces.get(namespace, {}) | {NAMESPACE_NAME: namespace}

    def integrates(self, framework: str) -> bool:
        return framework in self.configuration.frameworks or framework in self._added_frameworks

    def manages(self, framework: str, namespace: str) -> bool:
        is_selected = self.configuration.managed_namespaces.matches(self.labels_of(namespace))
        return self.is_installed and self.integrates(framework) and is_selected

    def default_queue(self, framework: str, namespace: str) -> str:
        exists = self.get(LocalQueue, DEFAULT_QUEUE, namespace) is not None
        return DEFAULT_QUEUE if exists and self.manages(framework, namespace) else ""

    def expect(self, framework: str, *, is_certain: bool) -> None:
        """A job's Workload proves that Kueue manages its kind. Its queue suggests so, if no file says otherwise."""
        is_open = self._stated is None or (is_certain and not self.is_reconfigured)
        if is_open and framework not in self.configuration.frameworks:
            self._added_frameworks[framework] = None

    def write(self, cluster: Inventory, fleet: Fleet) -> None:
        """Add the objects to the cluster's entry in the scenario."""
        kept = sorted(self._without_foreign_checks(), key=lambda written: KINDS.index(written["kind"]))
        namespaces = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}
            for name, labels in cluster.namespaces.items()
            if labels.keys() - {NAMESPACE_NAME} and self.is_installed
        ]
        cluster.contents = cluster.contents | present(manifests=[*self._configurations(), *namespaces, *kept])
        has_queues = any(written["kind"] in ("ClusterQueue", "LocalQueue") for written in kept)
        # Without the key, a fleet whose last queue was deleted would be taken for one that needs some supplied.
        if self.is_installed and not has_queues and any(entry.is_queued for entry in fleet.submissions):
            cluster.contents["queues"] = []
        cluster.needed_labels |= {key for flavor in self.all(ResourceFlavor) for key in flavor.node_labels}
        cluster.needed_labels |= {level for topology in self.all(Topology) for level in topology.levels}
        if self.all(Topology):
            # Among domains that are equally good, Kueue goes by their names.
            cluster.needed_nodes = cluster.needed_nodes | cluster.nodes.keys()

    def _configurations(self) -> list[Json]:
        written: Json = self._stated.written if self._stated else SHIPPED
        if added := list(self._added_frameworks):
            self._notes.warn("Kueue's Configuration is taken to list this kind of job", ", ".join(added))
            # A kind that Kueue does not know by itself is written with a capital.
            for key, is_known in (("frameworks", True), ("externalFrameworks", False)):
                listed = dig(written, "integrations", key) or ["batch/job"] * is_known
                more = [name for name in added if name.islower() == is_known]
                written = patched(written, {"integrations": present(**{key: [*listed, *more]})})
        for each in self._with_gates:
            written = patched(written, {"featureGates": each.gates})
            # Reading it again refuses the gates that are not modelled.
            _configuration(each.document.nested(written), self._notes)
        return [] if written is SHIPPED else [written]

    def _without_foreign_checks(self) -> list[Json]:
        """Nothing in the model would ever answer a check of an unknown controller."""
        foreign = {each.thing.name for each in self.objects.values() if each.is_foreign}
        kept = []
        for each in self.objects.values():
            written, rules = each.written, each.thing.admission_checks if isinstance(each.thing, ClusterQueue) else ()
            for name in (rule.name for rule in rules if rule.name in foreign):
                check = self.get(AdmissionCheck, name)
                assert check is not None
                what = f"the AdmissionCheck {name}, whose controller is {check.controller[:80]}"
                self._notes.refusals.add("admission-check", what, f"ClusterQueue {each.thing.name}")
                written = written | {"spec": _without_check(written["spec"], name)}
            if not each.is_foreign:
                kept.append(written)
        return kept


def _without_check(spec: Any, name: str) -> Any:
    """v1beta1 lists checks by name too, and both versions in a strategy."""
    if isinstance(spec, list):
        return [each for each in spec if name not in (each, dig(each, "name"))]
    return {
        key: _without_check(value, name) if key.startswith("admissionChecks") and value else value
        for key, value in spec.items()
    }


def setups_of(fleet: Fleet) -> dict[str, Setup]:
    """What `--scheduler` gave goes to the clusters that run Kueue, or to all if none is known to."""
    installed = [name for name, cluster in fleet.clusters.items() if runs_kueue(cluster)] or list(fleet.clusters)
    return {
        name: Setup(cluster, fleet.shared if name in installed else Inventory(), fleet.notes)
        for name, cluster in fleet.clusters.items()
    }
