"""What an import knows of Kueue: its queues, the labels with which work joins them, and its Configuration."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from towtank.clusters.systems.kueue.keys import POD_GROUP_NAME, PREFIX, QUEUE_NAME
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Flavor, LocalQueue
from towtank.importing.inventory import Inventory
from towtank.importing.manifest import Manifest, Meta, Notes
from towtank.importing.settings import ClientConnection
from towtank.importing.shapes import Submission
from towtank.importing.system import Fleet, SystemImporter
from towtank.manifests.fields import Json, Section, present
from towtank.manifests.placement import show_taints, show_tolerations
from towtank.manifests.values import Priority, quantities

GROUP = "kueue.x-k8s.io"
_PRIORITY_CLASS = PREFIX + "priority-class"
_UNMODELLED_KINDS = ("Cohort", "Topology")
_UNMODELLED_SETTINGS = ("fairSharing", "admissionFairSharing", "resources", "manageJobsWithoutQueueName")


class _FlavorName(Section):
    name: str


class _ResourceGroup(Section):
    flavors: list[_FlavorName] = []


class _FlavorNames(Section):
    resource_groups: list[_ResourceGroup] = []

    @property
    def flavors(self) -> list[_FlavorName]:
        return [flavor for group in self.resource_groups for flavor in group.flavors]


class _Class(Section):
    value: Priority


class _PodsReady(Section):
    # Only v1beta1 has this field.
    enable: bool = False
    timeout: str = ""
    block_admission: bool | None = None


class _Controller(Section):
    group_kind_concurrency: dict[str, str] = {}


class _Configuration(Section):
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
        installed = {
            name: _read_queues(each, fleet.notes) for name, each in fleet.clusters.items() if _runs_kueue(each)
        }
        _check_submissions(fleet, installed)
        is_used = any(entry.queue or QUEUE_NAME in entry.shape.labels for entry in fleet.submissions)
        for name, queues in installed.items():
            # Without the key, a fleet whose last queue was deleted would be taken for one that needs some supplied.
            if queues or is_used:
                fleet.clusters[name].contents = fleet.clusters[name].contents | {"queues": queues}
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


def _check_submissions(fleet: Fleet, installed: Mapping[str, list[Json]]) -> None:
    """Find each submission's priority class and LocalQueue."""
    notes = fleet.notes
    classes = (
        each for cluster in reversed(fleet.clusters.values()) for each in of_kind(cluster, "WorkloadPriorityClass")
    )
    priorities = {each.name: each.read(_Class).value for each in classes}
    usable = {name: {local for queue in queues for local in queue["localQueues"]} for name, queues in installed.items()}
    for entry in fleet.submissions:
        entry.workload_priority = priorities.get(entry.priority_class)
        if entry.priority_class and entry.workload_priority is None:
            notes.warn("no file has this WorkloadPriorityClass, so the pods' priority counts", entry.priority_class)
        if queue := entry.queue or entry.shape.labels.get(QUEUE_NAME):
            subject = f"{entry.shape.namespace}/{queue}"
            reached = [each for name, each in usable.items() if entry.cluster in ("", name)]
            if not reached:
                notes.warn("no file has this LocalQueue or any of Kueue's objects, so no quota is assumed", subject)
                entry.queue = "" if entry.cluster else entry.queue
            elif not any(subject in each for each in reached):
                notes.warn("no file has this LocalQueue with its ClusterQueue, so Kueue admits nothing to it", subject)
        if entry.queue:
            labels = {key: value for key, value in entry.shape.labels.items() if key != QUEUE_NAME}
            entry.shape = replace(entry.shape, labels=labels)


def _read_queues(inventory: Inventory, notes: Notes) -> list[Json]:
    """The cluster's `queues` in the scenario."""
    manifests, flavors = of_kind(inventory, "ClusterQueue"), of_kind(inventory, "ResourceFlavor")
    for flavor in flavors:
        flavor.convert(object, notes)
    specs = {flavor.name: flavor.document.data.get("spec") for flavor in flavors}
    used = {flavor.name for each in manifests for flavor in each.read(_FlavorNames, "spec").flavors}
    for name in sorted(used - specs.keys()):
        notes.warn("no file has this ResourceFlavor, so it is assumed to fit every node", name)
    beside = [{"kind": "ResourceFlavor", "metadata": {"name": name}, "spec": specs.get(name)} for name in used]
    served: dict[str, list[LocalQueue]] = {each.name: [] for each in manifests}
    for local in (local for each in of_kind(inventory, "LocalQueue") for local in each.convert(LocalQueue, notes)):
        if local.cluster_queue in served:
            served[local.cluster_queue].append(local)
        else:
            notes.warn("a LocalQueue whose ClusterQueue is not in the same files is left out", local.name)
    # Users know a queue by the name that their jobs give, so it takes that name if there is no doubt about it.
    claims = Counter(name for key, each in served.items() for name in {key, *(local.name for local in each)})
    entries = []
    for manifest in manifests:
        # MultiKueue's check is modelled, and any other is taken to pass at once.
        spec = manifest.document.data.get("spec") or {}
        spec = {key: value for key, value in spec.items() if not key.startswith("admissionChecks")}
        [queue] = manifest.convert(ClusterQueue, notes, beside, spec=spec)
        names = list({local.name for local in served[manifest.name]})
        if not names:
            notes.warn("no file has a LocalQueue for this ClusterQueue, so no job can join it", manifest.name)
        entries.append(
            {
                "name": names[0] if len(names) == 1 and claims[names[0]] == 1 else manifest.name,
                **_shorthand(queue, has_one_flavor=len(used) == 1),
                "localQueues": [f"{local.namespace}/{local.name}" for local in served[manifest.name]],
            }
        )
    return entries


def _shorthand(queue: ClusterQueue, *, has_one_flavor: bool) -> Json:
    """A cluster's only flavour needs no name, if it suits every node."""
    flavors, preemption = queue.all_flavors, queue.preemption
    quota: Json = {"flavors": [{"name": each.name, **_limits(each), **_nodes(each)} for each in flavors]}
    if not flavors:
        quota = {"quota": {}}
    elif has_one_flavor and not _nodes(flavors[0]):
        quota = _limits(flavors[0])
    policies = {
        "withinClusterQueue": preemption.within_cluster_queue,
        "reclaimWithinCohort": preemption.reclaim_within_cohort,
    }
    preempts: Json = {key: policy for key, policy in policies.items() if policy != "Never"}
    if preemption.borrow_within_cohort != "Never":
        threshold = preemption.max_priority_threshold
        preempts["borrowWithinCohort"] = {"policy": preemption.borrow_within_cohort}
        preempts["borrowWithinCohort"] |= {} if threshold is None else {"maxPriorityThreshold": threshold}
    return quota | present(cohort=queue.cohort, strategy=queue.strict_fifo and "StrictFIFO", preemption=preempts)


def _limits(flavor: Flavor) -> Json:
    limits = present(borrowingLimit=quantities(flavor.borrowing_limit), lendingLimit=quantities(flavor.lending_limit))
    return {"quota": quantities(flavor.quota), **limits}


def _nodes(flavor: Flavor) -> Json:
    return present(
        nodeLabels=dict(flavor.node_labels),
        nodeTaints=show_taints(flavor.node_taints),
        tolerations=show_tolerations(flavor.tolerations),
    )


PART = KueueImporter
