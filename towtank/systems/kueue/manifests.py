"""The manifests of Kueue's kinds. It reads v1beta1 and v1beta2, and shows v1beta2.

The model has no ResourceFlavor of its own: a ClusterQueue holds each of its flavours whole.
"""

import re
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from towtank.clusters.kube.objects import ClusterObject, PodSpec
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue.keys import DEFAULT_FLAVOR, WORKLOAD_PRIORITY
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Flavor, LocalQueue
from towtank.clusters.systems.kueue.objects.queues import Preemption as PreemptionPolicies
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.manifests.converter import Converter, Metadata, Reading, SystemManifests, metadata_of
from towtank.manifests.fields import FieldError, Json, Remarks, Section, dig, present, section, within
from towtank.manifests.names import Labels, Name, OptionalName, ResourceName
from towtank.manifests.placement import Taint, Toleration, show_taints, show_tolerations
from towtank.manifests.pods import show_spec
from towtank.manifests.values import Quantity, amounts, quantities
from towtank.scenario.queues import EVERY_NAMESPACE, BorrowWithinCohort, Preemption

_VERSION, _OLDER = "kueue.x-k8s.io/v1beta2", ("kueue.x-k8s.io/v1beta1",)


class _FlavorSpec(Section):
    unmodelled = frozenset({"topologyName"})

    node_labels: Labels = {}
    node_taints: list[Taint] = []
    tolerations: list[Toleration] = []


class _ResourceQuota(Section):
    name: ResourceName
    nominal_quota: Quantity
    borrowing_limit: Quantity | None = None
    lending_limit: Quantity | None = None


class _FlavorQuotas(Section):
    name: Name
    resources: list[_ResourceQuota] = []

    def amounts(self, field: str) -> dict[str, int]:
        return amounts({each.name: text for each in self.resources if (text := getattr(each, field)) is not None})


class _ResourceGroup(Section):
    covered_resources: list[ResourceName] | None = None
    flavors: list[_FlavorQuotas] = []


class _FlavorFungibility(Section):
    unmodelled = frozenset({"whenCanBorrow", "whenCanPreempt", "preference"})
    neutral = {"whenCanBorrow": ("Borrow", "MayStopSearch"), "whenCanPreempt": ("TryNextFlavor",)}


class _ClusterQueueSpec(Section):
    unmodelled = frozenset(
        """admissionChecks admissionChecksStrategy admissionScope fairSharing namespaceSelector
        stopPolicy""".split()  # noqa: SIM905
    )
    neutral = {"stopPolicy": ("None",)}

    resource_groups: list[_ResourceGroup] = []
    # The first is v1beta1's name for it.
    cohort: OptionalName = ""
    cohort_name: OptionalName = ""
    queueing_strategy: Literal["BestEffortFIFO", "StrictFIFO"] = "BestEffortFIFO"
    preemption: Preemption = Field(default_factory=Preemption)
    flavor_fungibility: _FlavorFungibility | None = None


class _LocalQueueSpec(Section):
    unmodelled = frozenset({"fairSharing", "stopPolicy"})
    neutral = {"stopPolicy": ("None",)}

    cluster_queue: Name


def _parse_flavor(reading: Reading) -> Json:
    section(reading.manifest, _FlavorSpec, "spec", remarks=reading.remarks)
    return {}


def _parse_queue(reading: Reading) -> Json:
    spec = section(reading.manifest, _ClusterQueueSpec, "spec", remarks=reading.remarks)
    if dig(reading.manifest, "spec", "namespaceSelector") is None:
        reading.remarks.unmodelled["missing namespaceSelector, with which Kueue admits nothing,"] = None
    with within("spec", "resourceGroups"):
        groups = list(_resource_groups(spec, reading))
    flavors, default = [flavor for group in groups for flavor in group], Flavor(DEFAULT_FLAVOR)
    # The model's own fields are those of a flavour that is tried last and suits every node.
    for last in (group[-1] for group in groups if group):
        if last.quota and last == Flavor(DEFAULT_FLAVOR, last.quota, last.borrowing_limit, last.lending_limit):
            default = last
            flavors.remove(last)
    preemption, borrow = spec.preemption, spec.preemption.borrow_within_cohort or BorrowWithinCohort()
    return {
        "quota": default.quota,
        "borrowing_limit": default.borrowing_limit,
        "lending_limit": default.lending_limit,
        "flavors": tuple(flavors),
        "cohort": spec.cohort_name or spec.cohort,
        "strict_fifo": spec.queueing_strategy == "StrictFIFO",
        "preemption": PreemptionPolicies(
            preemption.within_cluster_queue,
            preemption.reclaim_within_cohort,
            borrow.policy,
            borrow.max_priority_threshold,
        ),
        "needs_local_queue": EVERY_NAMESPACE not in metadata_of(reading.manifest).annotations,
    }


def _resource_groups(spec: _ClusterQueueSpec, reading: Reading) -> Iterator[list[Flavor]]:
    """Refuses what Kueue's webhook refuses."""
    names: set[str] = set()
    resources: set[str] = set()
    for index, group in enumerate(spec.resource_groups):
        flavors: list[Flavor] = []
        for place, written in enumerate(group.flavors):
            with within(index, "flavors", place):
                flavors.append(flavor := _flavor(written, reading))
                covered = set(flavors[0].quota if group.covered_resources is None else group.covered_resources)
                if flavor.name in names:
                    raise FieldError(["name"], f"the queue already has the flavour {flavor.name}")
                if flavor.quota.keys() != covered or len(written.resources) != len(covered):
                    raise FieldError(["resources"], f"should list each of {', '.join(sorted(covered))} once")
                if shared := sorted(covered & resources):
                    raise FieldError(["resources"], f"another resource group has {shared[0]}; keep it in one")
                if (flavor.borrowing_limit or flavor.lending_limit) and not (spec.cohort_name or spec.cohort):
                    raise FieldError(["resources"], "a queue borrows and lends only within a cohort; name one")
                if above := [name for name, limit in flavor.lending_limit.items() if limit > flavor.quota[name]]:
                    raise FieldError(["resources"], f"the lendingLimit of {above[0]} is above its quota; lower it")
                names.add(flavor.name)
        resources.update(name for flavor in flavors for name in flavor.quota)
        yield flavors


def _flavor(written: _FlavorQuotas, reading: Reading) -> Flavor:
    manifest = {} if reading.beside is None else reading.beside.get((FLAVOR.kind, written.name))
    if manifest is None:
        raise FieldError(["name"], f"no ResourceFlavor is named {written.name}, so Kueue would admit nothing; add it")
    # Whatever there is to say about the ResourceFlavor is said when it is read for itself.
    spec = section(manifest, _FlavorSpec, "spec", remarks=Remarks(invalid={}))
    return Flavor(
        written.name,
        quota=written.amounts("nominal_quota"),
        borrowing_limit=written.amounts("borrowing_limit"),
        lending_limit=written.amounts("lending_limit"),
        node_labels=spec.node_labels,
        node_taints=tuple(taint.build() for taint in spec.node_taints),
        tolerations=tuple(toleration.build() for toleration in spec.tolerations),
    )


def _show_queue(queue: ClusterQueue) -> Json:
    groups: dict[tuple[str, ...], list[Json]] = {}
    for flavor in queue.all_flavors:
        groups.setdefault(tuple(sorted(flavor.quota)), []).append({"name": flavor.name, "resources": _quotas(flavor)})
    preemption = queue.preemption
    borrowing: Json = {"policy": preemption.borrow_within_cohort}
    if preemption.max_priority_threshold is not None:
        borrowing["maxPriorityThreshold"] = preemption.max_priority_threshold
    spec = {
        "namespaceSelector": {},
        "queueingStrategy": "StrictFIFO" if queue.strict_fifo else "BestEffortFIFO",
        "resourceGroups": [{"coveredResources": list(names), "flavors": each} for names, each in groups.items()],
        "preemption": {
            "withinClusterQueue": preemption.within_cluster_queue,
            "reclaimWithinCohort": preemption.reclaim_within_cohort,
            "borrowWithinCohort": borrowing,
        },
    }
    return {"spec": spec | present(cohortName=queue.cohort)}


def _quotas(flavor: Flavor) -> list[Json]:
    limits = {
        "nominalQuota": flavor.quota,
        "borrowingLimit": flavor.borrowing_limit,
        "lendingLimit": flavor.lending_limit,
    }
    return [
        {"name": name} | {key: format_amount(name, limit[name]) for key, limit in limits.items() if name in limit}
        for name in sorted(flavor.quota)
    ]


def _show_flavor(flavor: Flavor) -> Json:
    spec = present(
        nodeLabels=dict(flavor.node_labels),
        nodeTaints=show_taints(flavor.node_taints),
        tolerations=show_tolerations(flavor.tolerations),
    )
    return {"apiVersion": _VERSION, "kind": FLAVOR.kind, "metadata": {"name": flavor.name}, **present(spec=spec)}


def _parse_local_queue(reading: Reading) -> Json:
    return {"cluster_queue": section(reading.manifest, _LocalQueueSpec, "spec", remarks=reading.remarks).cluster_queue}


def _refuse_workload(reading: Reading) -> Json:
    raise FieldError(["kind"], "only Kueue makes a Workload, from a Job or a pod")


def _show_workload(workload: Workload) -> Json:
    status, reservation = workload.status, workload.status.reservation
    first = workload.pod_sets[0]
    template = {"spec": show_spec(PodSpec(first.requests, placement=first.placement, restart_always=False))}
    conditions = [{"type": "QuotaReserved", "status": str(reservation is not None), **present(message=status.message)}]
    holding = {"Admitted": workload.admitted, "PodsReady": status.pods_ready, "Finished": status.finished}
    conditions += [{"type": name, "status": "True"} for name, holds in holding.items() if holds]
    if (eviction := status.eviction) is not None:
        conditions.append({"type": "Evicted", "status": "True", "reason": eviction.reason, "message": eviction.message})
    admission = None
    if reservation is not None:
        usage = quantities({name: amount * workload.count for name, amount in workload.pod_sets[0].requests.items()})
        assignment = {
            "name": "main",
            "count": workload.count,
            "flavors": dict(reservation.flavors),
            "resourceUsage": usage,
        }
        admission = {"clusterQueue": reservation.cluster_queue, "podSetAssignments": [assignment]}
    checks = [{"name": "multikueue", "state": status.check, "message": status.check_message}] if status.check else []
    return {
        "spec": {
            "queueName": workload.queue,
            "priority": workload.priority,
            "active": workload.active,
            "podSets": [{"name": "main", "count": workload.count, "template": template}],
        },
        "status": present(
            conditions=conditions,
            admission=admission,
            admissionChecks=checks,
            nominatedClusterNames=list(status.nominated),
            clusterName=status.worker,
        ),
    }


FLAVOR = Converter(_VERSION, "ResourceFlavor", ClusterObject, _parse_flavor, older_versions=_OLDER)
CLUSTER_QUEUE = Converter(
    _VERSION,
    "ClusterQueue",
    ClusterQueue,
    _parse_queue,
    _show_queue,
    extras=lambda queue: {} if queue.needs_local_queue else {EVERY_NAMESPACE: ""},
    prepare=lambda queue, manifest: [_show_flavor(flavor) for flavor in queue.all_flavors],
    older_versions=_OLDER,
)
LOCAL_QUEUE = Converter(
    _VERSION,
    "LocalQueue",
    LocalQueue,
    _parse_local_queue,
    lambda queue: {"spec": {"clusterQueue": queue.cluster_queue}},
    older_versions=_OLDER,
)
WORKLOAD = Converter(
    _VERSION, "Workload", Workload, _refuse_workload, _show_workload, is_setup=False, older_versions=_OLDER
)


class KueueManifests(SystemManifests):
    converters = (FLAVOR, CLUSTER_QUEUE, LOCAL_QUEUE, WORKLOAD)

    @staticmethod
    def check_metadata(meta: Metadata) -> None:
        if not re.fullmatch(r"-?[0-9]{1,10}", meta.annotations.get(WORKLOAD_PRIORITY, "1")):
            raise FieldError(["metadata", "annotations", WORKLOAD_PRIORITY], "should be a whole number")


PART = KueueManifests
