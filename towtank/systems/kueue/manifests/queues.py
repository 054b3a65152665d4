"""The manifests of ClusterQueues, Cohorts and LocalQueues. It refuses what Kueue's webhooks refuse."""

from collections.abc import Iterable, Iterator
from typing import Literal, Self

from pydantic import Field, model_validator

from towtank.clusters.kube.objects.quantity import format_amount, parse_quantity
from towtank.clusters.systems.kueue.keys import DEFAULT_FLAVOR
from towtank.clusters.systems.kueue.objects import queues
from towtank.clusters.systems.kueue.objects.queues import (
    MAY_STOP_SEARCH,
    TRY_NEXT_FLAVOR,
    AdmissionCheckRule,
    ClusterQueue,
    Cohort,
    Flavor,
    FlavorFungibility,
    LocalQueue,
)
from towtank.manifests.converter import Reading, metadata_of
from towtank.manifests.fields import FieldError, Json, Remarks, Section, dig, present, section, within
from towtank.manifests.names import Name, OptionalName, ResourceName
from towtank.manifests.placement import LabelSelector, show_selectors
from towtank.manifests.values import Quantities, Quantity, amounts, format_decimal, quantities
from towtank.scenario.queues import EVERY_NAMESPACE, BorrowWithinCohort, Preemption
from towtank.systems.kueue.manifests.referenced import FLAVOR, VERSION, kueue_converter, parse_flavor, show_flavor

_USAGE_BASED = "UsageBasedAdmissionFairSharing"
_CONSUMED = ("status", "fairSharing", "admissionFairSharingStatus")

# By version, the fields that it lacks, and what it has in their place.
_RENAMED = {
    "v1beta1": {"cohortName": "cohort"},
    "v1beta2": {"cohort": "cohortName", "admissionChecks": "admissionChecksStrategy"},
}

_StopPolicy = Literal["None", "Hold", "HoldAndDrain"]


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
    # Borrow and Preempt are v1beta1's words for MayStopSearch.
    when_can_borrow: Literal["MayStopSearch", "TryNextFlavor", "Borrow"] = "MayStopSearch"
    when_can_preempt: Literal["MayStopSearch", "TryNextFlavor", "Preempt"] = "TryNextFlavor"
    preference: Literal["BorrowingOverPreemption", "PreemptionOverBorrowing"] | None = None

    @model_validator(mode="after")
    def _check_preference(self) -> Self:
        if self.preference and not self.when_can_borrow == self.when_can_preempt == TRY_NEXT_FLAVOR:
            raise FieldError(["preference"], "needs both whenCanBorrow and whenCanPreempt to be TryNextFlavor")
        return self

    def build(self) -> FlavorFungibility:
        borrow, preempt = (
            TRY_NEXT_FLAVOR if word == TRY_NEXT_FLAVOR else MAY_STOP_SEARCH
            for word in (self.when_can_borrow, self.when_can_preempt)
        )
        return FlavorFungibility(borrow, preempt, self.preference or "")


class _FairSharing(Section):
    weight: Quantity = "1"

    def build(self) -> float:
        return float(parse_quantity(self.weight))


class _AdmissionScope(Section):
    admission_mode: Literal["UsageBasedAdmissionFairSharing", "NoAdmissionFairSharing"] = "NoAdmissionFairSharing"


class _CheckRule(Section):
    name: Name
    on_flavors: list[Name] = []


class _ChecksStrategy(Section):
    admission_checks: list[_CheckRule] = []


class _ClusterQueueSpec(Section):
    unmodelled = frozenset({"concurrentAdmissionPolicy"})

    resource_groups: list[_ResourceGroup] = []
    cohort_name: OptionalName = ""
    queueing_strategy: Literal["BestEffortFIFO", "StrictFIFO"] = "BestEffortFIFO"
    namespace_selector: LabelSelector | None = None
    preemption: Preemption = Field(default_factory=Preemption)
    flavor_fungibility: _FlavorFungibility = Field(default_factory=_FlavorFungibility)
    stop_policy: _StopPolicy = "None"
    fair_sharing: _FairSharing = Field(default_factory=_FairSharing)
    admission_scope: _AdmissionScope = Field(default_factory=_AdmissionScope)
    admission_checks_strategy: _ChecksStrategy = Field(default_factory=_ChecksStrategy)
    # Only v1beta1 has these two.
    cohort: OptionalName = ""
    admission_checks: list[Name] = []


class _CohortSpec(Section):
    resource_groups: list[_ResourceGroup] = []
    parent_name: OptionalName = ""
    fair_sharing: _FairSharing = Field(default_factory=_FairSharing)
    # This is v1alpha1's name for the parent.
    parent: OptionalName = ""


class _LocalQueueSpec(Section):
    cluster_queue: Name
    stop_policy: _StopPolicy = "None"
    fair_sharing: _FairSharing = Field(default_factory=_FairSharing)


class _Consumed(Section):
    harmless = frozenset({"lastUpdate"})

    consumed_resources: Quantities = {}


def _parse_queue(reading: Reading) -> Json:
    spec = section(reading.manifest, _ClusterQueueSpec, "spec", remarks=reading.remarks)
    _check_version(reading.manifest)
    cohort = spec.cohort_name or spec.cohort
    with within("spec", "resourceGroups"):
        groups = list(_resource_groups(spec.resource_groups, reading, is_queue=True, has_parent=bool(cohort)))
    flavors, default = [flavor for group in groups for flavor in group], Flavor(DEFAULT_FLAVOR)
    with within("spec", "admissionChecksStrategy", "admissionChecks"):
        checks = tuple(_check_rules(spec, [flavor.name for flavor in flavors]))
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
        "cohort": cohort,
        "strict_fifo": spec.queueing_strategy == "StrictFIFO",
        "preemption": queues.Preemption(
            preemption.within_cluster_queue,
            preemption.reclaim_within_cohort,
            borrow.policy,
            borrow.max_priority_threshold,
        ),
        "needs_local_queue": EVERY_NAMESPACE not in metadata_of(reading.manifest).annotations,
        "namespace_selector": None if spec.namespace_selector is None else spec.namespace_selector.build(),
        "stop_policy": spec.stop_policy.removeprefix("None"),
        "flavor_fungibility": spec.flavor_fungibility.build(),
        "fair_weight": spec.fair_sharing.build(),
        "usage_based_admission": spec.admission_scope.admission_mode == _USAGE_BASED,
        "admission_checks": checks,
    }


def _check_version(manifest: Json) -> None:
    """An API server refuses or drops a field of the other version, and the queue would then lack it."""
    version = str(manifest.get("apiVersion")).rpartition("/")[2]
    for wrong, right in _RENAMED.get(version, {}).items():
        if dig(manifest, "spec", wrong):
            raise FieldError(["spec", wrong], f"is no field of {version}; write {right}")


def _parse_cohort(reading: Reading) -> Json:
    spec = section(reading.manifest, _CohortSpec, "spec", remarks=reading.remarks)
    parent = spec.parent_name or spec.parent
    with within("spec", "resourceGroups"):
        groups = _resource_groups(spec.resource_groups, Reading({}), is_queue=False, has_parent=bool(parent))
        flavors = tuple(flavor for group in groups for flavor in group)
    return {"parent": parent, "flavors": flavors, "fair_weight": spec.fair_sharing.build()}


def _parse_local_queue(reading: Reading) -> Json:
    spec = section(reading.manifest, _LocalQueueSpec, "spec", remarks=reading.remarks)
    return {
        "cluster_queue": spec.cluster_queue,
        "stop_policy": spec.stop_policy.removeprefix("None"),
        "fair_weight": spec.fair_sharing.build(),
        "consumed": amounts(section(reading.manifest, _Consumed, *_CONSUMED).consumed_resources),
    }


def _check_rules(spec: _ClusterQueueSpec, flavors: list[str]) -> Iterator[AdmissionCheckRule]:
    yield from map(AdmissionCheckRule, spec.admission_checks)
    for index, rule in enumerate(spec.admission_checks_strategy.admission_checks):
        if unknown := [name for name in rule.on_flavors if name not in flavors]:
            raise FieldError([index, "onFlavors"], f"the queue has no flavour {unknown[0]}; remove it here")
        yield AdmissionCheckRule(rule.name, tuple(rule.on_flavors))


def _resource_groups(
    groups: list[_ResourceGroup], reading: Reading, *, is_queue: bool, has_parent: bool
) -> Iterator[list[Flavor]]:
    owner, parent = ("queue", "within a cohort") if is_queue else ("cohort", "under a parent")
    names: set[str] = set()
    resources: set[str] = set()
    for index, group in enumerate(groups):
        flavors: list[Flavor] = []
        for place, written in enumerate(group.flavors):
            with within(index, "flavors", place):
                flavors.append(flavor := _flavor(written, reading))
                covered = set(flavors[0].quota if group.covered_resources is None else group.covered_resources)
                if flavor.name in names:
                    raise FieldError(["name"], f"the {owner} already has the flavour {flavor.name}")
                if flavor.quota.keys() != covered or len(written.resources) != len(covered):
                    raise FieldError(["resources"], f"should list each of {', '.join(sorted(covered))} once")
                if shared := sorted(covered & resources):
                    raise FieldError(["resources"], f"another resource group has {shared[0]}; keep it in one")
                if (flavor.borrowing_limit or flavor.lending_limit) and not has_parent:
                    raise FieldError(["resources"], f"a {owner} borrows and lends only {parent}; name one")
                # A cohort also lends what its children lend to it.
                above = [name for name, limit in flavor.lending_limit.items() if limit > flavor.quota[name]]
                if above and is_queue:
                    raise FieldError(["resources"], f"the lendingLimit of {above[0]} is above its quota; lower it")
                names.add(flavor.name)
        resources.update(name for flavor in flavors for name in flavor.quota)
        yield flavors


def _flavor(written: _FlavorQuotas, reading: Reading) -> Flavor:
    manifest = {} if reading.beside is None else reading.beside.get((FLAVOR.kind, written.name))
    return Flavor(
        written.name,
        quota=written.amounts("nominal_quota"),
        borrowing_limit=written.amounts("borrowing_limit"),
        lending_limit=written.amounts("lending_limit"),
        missing=manifest is None,
        # Whatever there is to say about the ResourceFlavor is said when it is read for itself.
        **parse_flavor(Reading(manifest or {}, Remarks(invalid={}))),
    )


def _show_queue(queue: ClusterQueue) -> Json:
    preemption, fungibility = queue.preemption, queue.flavor_fungibility
    borrowing: Json = {"policy": preemption.borrow_within_cohort}
    if preemption.max_priority_threshold is not None:
        borrowing["maxPriorityThreshold"] = preemption.max_priority_threshold
    rules = [{"name": rule.name, **present(onFlavors=list(rule.on_flavors))} for rule in queue.admission_checks]
    spec = {
        **show_selectors(namespaceSelector=queue.namespace_selector),
        "queueingStrategy": "StrictFIFO" if queue.strict_fifo else "BestEffortFIFO",
        "resourceGroups": _show_groups(queue.all_flavors),
        "preemption": {
            "withinClusterQueue": preemption.within_cluster_queue,
            "reclaimWithinCohort": preemption.reclaim_within_cohort,
            "borrowWithinCohort": borrowing,
        },
    }
    if fungibility != FlavorFungibility():
        spec["flavorFungibility"] = present(
            whenCanBorrow=fungibility.when_can_borrow,
            whenCanPreempt=fungibility.when_can_preempt,
            preference=fungibility.preference,
        )
    spec |= present(
        cohortName=queue.cohort,
        stopPolicy=queue.stop_policy,
        fairSharing=_show_weight(queue.fair_weight),
        admissionScope=queue.usage_based_admission and {"admissionMode": _USAGE_BASED},
        admissionChecksStrategy=present(admissionChecks=rules),
    )
    return {"spec": spec}


def _show_cohort(cohort: Cohort) -> Json:
    groups, weight = _show_groups(cohort.flavors), _show_weight(cohort.fair_weight)
    return {"spec": present(parentName=cohort.parent, resourceGroups=groups, fairSharing=weight)}


def _show_local_queue(queue: LocalQueue) -> Json:
    weight, consumed = _show_weight(queue.fair_weight), {"consumedResources": quantities(queue.consumed)}
    return present(
        spec=present(clusterQueue=queue.cluster_queue, stopPolicy=queue.stop_policy, fairSharing=weight),
        status=queue.consumed and {"fairSharing": {"admissionFairSharingStatus": consumed}},
    )


def _show_weight(weight: float) -> Json:
    return {} if weight == 1 else {"weight": format_decimal(weight)}


def _show_groups(flavors: Iterable[Flavor]) -> list[Json]:
    groups: dict[tuple[str, ...], list[Json]] = {}
    for flavor in flavors:
        groups.setdefault(tuple(sorted(flavor.quota)), []).append({"name": flavor.name, "resources": _quotas(flavor)})
    return [{"coveredResources": list(names), "flavors": each} for names, each in groups.items()]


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


def _flavors_of(queue: ClusterQueue, manifest: Json) -> list[Json]:
    return [
        {"apiVersion": VERSION, "kind": FLAVOR.kind, "metadata": {"name": flavor.name}, **show_flavor(flavor)}
        for flavor in queue.all_flavors
        if not flavor.missing
    ]


CLUSTER_QUEUE = kueue_converter(
    "ClusterQueue",
    ClusterQueue,
    _parse_queue,
    _show_queue,
    extras=lambda queue: {} if queue.needs_local_queue else {EVERY_NAMESPACE: ""},
    prepare=_flavors_of,
)
COHORT = kueue_converter("Cohort", Cohort, _parse_cohort, _show_cohort)
LOCAL_QUEUE = kueue_converter("LocalQueue", LocalQueue, _parse_local_queue, _show_local_queue)
