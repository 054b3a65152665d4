"""A cluster's ClusterQueues, LocalQueues and ResourceFlavors, as the `queues` of a scenario."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from towtank.importing.kubernetes import Manifest, PartialModel, Raw
from towtank.importing.notes import Notes
from towtank.scenario.placement import Taint, Toleration
from towtank.scenario.queues import Preemption, Queue
from towtank.scenario.values import Labels, Priority, Text

KINDS = "ClusterQueue LocalQueue ResourceFlavor WorkloadPriorityClass MultiKueueCluster MultiKueueConfig AdmissionCheck"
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


@dataclass
class KueueObjects:
    # By kind, namespace and name.
    manifests: dict[tuple[str, str, str], Manifest] = field(default_factory=dict)

    def keep(self, manifest: Manifest) -> None:
        self.manifests[manifest.kind, manifest.namespace, manifest.name] = manifest

    def of_kind(self, kind: str) -> list[Manifest]:
        return [manifest for manifest in self.manifests.values() if manifest.kind == kind]

    @property
    def installed(self) -> bool:
        """Whether the cluster runs Kueue. A priority class alone may have come with a job's manifests."""
        return any(kind != "WorkloadPriorityClass" for kind, _, _ in self.manifests)

    def has_local_queue(self, namespace: str, name: str) -> bool:
        local = self.manifests.get(("LocalQueue", namespace, name))
        return local is not None and any(_points_to(local, each) for each in self.of_kind("ClusterQueue"))

    def priorities(self) -> dict[str, int]:
        return {each.name: each.read(_Class).value for each in self.of_kind("WorkloadPriorityClass")}

    def queues(self, notes: Notes) -> list[Raw]:
        """Raises InputError."""
        manifests, local_queues = self.of_kind("ClusterQueue"), self.of_kind("LocalQueue")
        for local in local_queues:
            if not self.has_local_queue(local.namespace, local.name):
                notes.warn("a LocalQueue whose ClusterQueue is not in the same files is left out", local.name)
        flavors = {each.name: _flavor(each, notes) for each in self.of_kind("ResourceFlavor")}
        used = {flavor.name for each in manifests for flavor in each.read(_ClusterQueueSpec, "spec").flavors}
        for name in sorted(used - flavors.keys()):
            notes.warn("no file has this ResourceFlavor, so it is assumed to fit every node", name)
        is_plain = len(used) == 1 and not any(flavors.get(name) for name in used)
        served = {each.name: [local for local in local_queues if _points_to(local, each)] for each in manifests}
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


def _points_to(local: Manifest, cluster_queue: Manifest) -> bool:
    return local.read(_LocalQueueSpec, "spec").cluster_queue == cluster_queue.name


def _limits(flavor: _FlavorQuotas) -> Raw:
    limits = {
        "borrowingLimit": {each.name: each.borrowing_limit for each in flavor.resources if each.borrowing_limit},
        "lendingLimit": {each.name: each.lending_limit for each in flavor.resources if each.lending_limit},
    }
    return {"quota": {each.name: each.nominal_quota for each in flavor.resources}} | {
        key: value for key, value in limits.items() if value
    }
