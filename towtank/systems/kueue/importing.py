"""What an import knows of Kueue: its queues, the labels with which work joins them, and its Configuration."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from towtank.clusters.systems.kueue.keys import POD_GROUP_NAME, PREFIX, QUEUE_NAME
from towtank.importing.inventory import Inventory
from towtank.importing.manifest import Manifest, Meta, Notes, PartialModel, Raw
from towtank.importing.settings import ClientConnection
from towtank.importing.shapes import Submission
from towtank.importing.system import Fleet, SystemImporter
from towtank.manifests.names import Labels, Text
from towtank.manifests.placement import Taint, Toleration
from towtank.manifests.values import Priority
from towtank.scenario.queues import Preemption, Queue

GROUP = "kueue.x-k8s.io"
_PRIORITY_CLASS = PREFIX + "priority-class"
_UNMODELLED_KINDS = ("Cohort", "Topology")
_UNMODELLED_SETTINGS = ("fairSharing", "admissionFairSharing", "resources", "manageJobsWithoutQueueName")
_UNMODELLED = ("admissionScope", "fairSharing", "namespaceSelector")
# The model has these fields' defaults only.
_DEFAULTS = {"stopPolicy": ["None"], "whenCanBorrow": ["Borrow", "MayStopSearch"], "whenCanPreempt": ["TryNextFlavor"]}


class _Resource(PartialModel):
    name: str
    nominal_quota: Text
    borrowing_limit: Text | None = None
    lending_limit: Text | None = None


class _FlavorQuotas(PartialModel):
    name: str
    resources: list[_Resource] = []


class _ResourceGroup(PartialModel):
    flavors: list[_FlavorQuotas] = []


class _ClusterQueueSpec(PartialModel):
    resource_groups: list[_ResourceGroup] = []
    # The first is v1beta1's name for it.
    cohort: str = ""
    cohort_name: str = ""
    queueing_strategy: str = "BestEffortFIFO"
    preemption: Preemption = Preemption()
    flavor_fungibility: dict[str, str] = {}
    stop_policy: Text = "None"

    @property
    def flavors(self) -> list[_FlavorQuotas]:
        return [flavor for group in self.resource_groups for flavor in group.flavors]


class _FlavorSpec(PartialModel):
    node_labels: Labels = {}
    node_taints: list[Taint] = []
    tolerations: list[Toleration] = []
    topology_name: str = ""


class _LocalQueueSpec(PartialModel):
    cluster_queue: str


class _Class(PartialModel):
    value: Priority


class _PodsReady(PartialModel):
    # Only v1beta1 has this field.
    enable: bool = False
    timeout: str = ""
    block_admission: bool | None = None


class _Controller(PartialModel):
    group_kind_concurrency: dict[str, str] = {}


class _Configuration(PartialModel):
    api_version: str = ""
    wait_for_pods_ready: _PodsReady = _PodsReady()
    client_connection: ClientConnection = ClientConnection()
    controller: _Controller = _Controller()


@dataclass(frozen=True)
class KueueObject:
    manifest: Manifest


def of_kind(inventory: Inventory, kind: str) -> list[Manifest]:
    return [each.manifest for each in inventory.all(KueueObject) if each.manifest.kind == kind]


class KueueImporter(SystemImporter):
    kinds = {GROUP: "ClusterQueue LocalQueue ResourceFlavor WorkloadPriorityClass AdmissionCheck Cohort Topology"}
    configurations = {f"config.{GROUP}": "Configuration"}
    resources = ("workloads",)
    labels = (QUEUE_NAME,)

    def read(self, manifest: Manifest, notes: Notes) -> KueueObject | None:
        if manifest.kind in _UNMODELLED_KINDS:
            notes.unmodelled(f"the kind {manifest.kind}", manifest.name, "it is skipped")
        return None if manifest.kind in ("Node", *_UNMODELLED_KINDS) else KueueObject(manifest)

    def submit(self, entry: Submission, kind: str, meta: Meta, notes: Notes) -> None:
        entry.priority_class = meta.labels.get(_PRIORITY_CLASS) or entry.shape.labels.get(_PRIORITY_CLASS, "")
        # A pod outside any group keeps its label.
        if QUEUE_NAME not in meta.labels or (kind == "Pod" and POD_GROUP_NAME not in meta.labels):
            return
        entry.queue = meta.labels[QUEUE_NAME]
        if kind == "Pod":
            entry.gang_name = meta.labels[POD_GROUP_NAME]
        elif kind == "Job" and entry.count:
            # Kueue admits as many pods as run at once, and holds their quota until the last completion.
            entry.gang = entry.parallelism or entry.count
            entry.rounds = math.ceil(entry.count / entry.gang)
            entry.count = entry.parallelism = None

    def prepare(self, fleet: Fleet) -> None:
        installed = {name: _Queues(inventory) for name, inventory in fleet.clusters.items() if _runs_kueue(inventory)}
        _check_submissions(fleet, installed)
        is_used = any(entry.queue or QUEUE_NAME in entry.shape.labels for entry in fleet.submissions)
        for name, queues in installed.items():
            # Without the key, a fleet whose last queue was deleted would be taken for one that needs some supplied.
            if (written := queues.entries(fleet.notes)) or is_used:
                fleet.clusters[name].contents = fleet.clusters[name].contents | {"queues": written}
        clusters = (fleet.clusters[name] for name in installed)
        if any(pod.node in each.nodes and not pod.finished for each in clusters for pod in each.pods.values()):
            assumption = "queues start empty: the pods that already run take room on their nodes, but no quota"
            fleet.notes.assumptions.append(assumption)

    def settings(self, configuration: Manifest, notes: Notes) -> Iterator[tuple[str, str | None]]:
        if configuration.kind != "Configuration":
            return
        config = configuration.read(_Configuration)
        ready = config.wait_for_pods_ready
        timeout, blocks = ready.timeout, ready.block_admission
        if config.api_version.endswith("v1beta1"):
            timeout, blocks = (timeout or "5m", blocks is not False) if ready.enable else ("never", False)
        for key in filter(configuration.document.data.get, _UNMODELLED_SETTINGS):
            notes.unmodelled(f"{key} in Kueue's Configuration")
        yield "wait-for-pods-ready", timeout
        yield "block-admission", "true" if blocks else None
        yield "kueue-qps", config.client_connection.qps
        yield "kueue-burst", config.client_connection.burst
        yield "workload-workers", config.controller.group_kind_concurrency.get(f"Workload.{GROUP}")


def _runs_kueue(inventory: Inventory) -> bool:
    """A priority class alone does not show that, since it may have come with a job's manifests."""
    return any(each.manifest.kind != "WorkloadPriorityClass" for each in inventory.all(KueueObject))


def _check_submissions(fleet: Fleet, installed: Mapping[str, "_Queues"]) -> None:
    """Find each submission's priority class and LocalQueue."""
    notes = fleet.notes
    classes = (
        each for cluster in reversed(fleet.clusters.values()) for each in of_kind(cluster, "WorkloadPriorityClass")
    )
    priorities = {each.name: each.read(_Class).value for each in classes}
    for entry in fleet.submissions:
        entry.workload_priority = priorities.get(entry.priority_class)
        if entry.priority_class and entry.workload_priority is None:
            notes.warn("no file has this WorkloadPriorityClass, so the pods' priority counts", entry.priority_class)
        if queue := entry.queue or entry.shape.labels.get(QUEUE_NAME):
            subject = f"{entry.shape.namespace}/{queue}"
            reached = [each for name, each in installed.items() if entry.cluster in ("", name)]
            if not reached:
                notes.warn("no file has this LocalQueue or any of Kueue's objects, so no quota is assumed", subject)
                entry.queue = "" if entry.cluster else entry.queue
            elif not any(subject in each.usable for each in reached):
                notes.warn("no file has this LocalQueue with its ClusterQueue, so Kueue admits nothing to it", subject)
        if entry.queue:
            labels = {key: value for key, value in entry.shape.labels.items() if key != QUEUE_NAME}
            entry.shape = replace(entry.shape, labels=labels)


class _Queues:
    """A cluster's ClusterQueues, LocalQueues and ResourceFlavors."""

    def __init__(self, inventory: Inventory) -> None:
        self._cluster_queues, self._flavors = of_kind(inventory, "ClusterQueue"), of_kind(inventory, "ResourceFlavor")
        # The LocalQueues of each ClusterQueue, and those whose ClusterQueue is missing.
        self._served: dict[str, list[Manifest]] = {each.name: [] for each in self._cluster_queues}
        self._stray: list[Manifest] = []
        for local in of_kind(inventory, "LocalQueue"):
            self._served.get(local.read(_LocalQueueSpec, "spec").cluster_queue, self._stray).append(local)
        self.usable = {f"{local.namespace}/{local.name}" for each in self._served.values() for local in each}

    def entries(self, notes: Notes) -> list[Raw]:
        """The cluster's `queues` in the scenario."""
        manifests, served = self._cluster_queues, self._served
        for local in self._stray:
            notes.warn("a LocalQueue whose ClusterQueue is not in the same files is left out", local.name)
        flavors = {each.name: _flavor(each, notes) for each in self._flavors}
        used = {flavor.name for each in manifests for flavor in each.read(_ClusterQueueSpec, "spec").flavors}
        for name in sorted(used - flavors.keys()):
            notes.warn("no file has this ResourceFlavor, so it is assumed to fit every node", name)
        is_plain = len(used) == 1 and not any(flavors.get(name) for name in used)
        # Users know a queue by the name that their jobs give, so it takes that name if there is no doubt about it.
        claims = Counter(name for key, each in served.items() for name in {key, *(local.name for local in each)})
        queues = []
        for manifest in manifests:
            names = list({local.name for local in served[manifest.name]})
            queue: Raw = {"name": names[0] if len(names) == 1 and claims[names[0]] == 1 else manifest.name}
            queue |= _fields(manifest, flavors, notes, is_plain=is_plain)
            queue |= {"localQueues": [f"{local.namespace}/{local.name}" for local in served[manifest.name]]}
            if not names:
                notes.warn("no file has a LocalQueue for this ClusterQueue, so no job can join it", manifest.name)
            manifest.check(Queue, queue, ["spec"])
            queues.append(queue)
        return queues


def _flavor(manifest: Manifest, notes: Notes) -> Raw:
    spec = manifest.read(_FlavorSpec, "spec")
    if spec.topology_name:
        notes.unmodelled("topology-aware scheduling", str(manifest))
    return spec.model_dump(by_alias=True, exclude_defaults=True, exclude={"topology_name"})


def _fields(manifest: Manifest, flavors: Mapping[str, Raw], notes: Notes, *, is_plain: bool) -> Raw:
    spec, written = manifest.read(_ClusterQueueSpec, "spec"), manifest.document.data.get("spec") or {}
    stated = {"stopPolicy": spec.stop_policy, **spec.flavor_fungibility}
    changed = [key for key, value in stated.items() if value not in _DEFAULTS.get(key, ())]
    for key in (*filter(written.get, _UNMODELLED), *changed):
        notes.unmodelled(f"a ClusterQueue's {key[:80]}", manifest.name)
    listed = [{"name": each.name, **_limits(each), **flavors.get(each.name, {})} for each in spec.flavors]
    fields: Raw = {
        "cohort": spec.cohort_name or spec.cohort,
        "strategy": spec.queueing_strategy if spec.queueing_strategy != "BestEffortFIFO" else "",
        "preemption": spec.preemption.model_dump(by_alias=True, exclude_defaults=True),
    }
    if fields["preemption"].get("borrowWithinCohort") == {}:
        del fields["preemption"]["borrowWithinCohort"]
    quota: Raw = {"flavors": listed} if listed else {"quota": {}}
    if is_plain and listed:
        quota = _limits(spec.flavors[0])
    return quota | {key: value for key, value in fields.items() if value}


def _limits(flavor: _FlavorQuotas) -> Raw:
    limits = {
        "borrowingLimit": {each.name: each.borrowing_limit for each in flavor.resources if each.borrowing_limit},
        "lendingLimit": {each.name: each.lending_limit for each in flavor.resources if each.lending_limit},
    }
    return {"quota": {each.name: each.nominal_quota for each in flavor.resources}} | {
        key: value for key, value in limits.items() if value
    }


PART = KueueImporter
