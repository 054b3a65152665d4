"""The kinds with which an administrator shares a cluster out: flavours, queues, cohorts and priority classes."""

from collections.abc import Collection, Mapping
from typing import ClassVar

from msgspec.structs import replace

from towtank.clusters.kube.objects import ClusterObject, Labels, Object, Resources, Taint, Toleration, Value
from towtank.clusters.kube.objects.selectors import LabelSelector
from towtank.clusters.systems.kueue.keys import DEFAULT_FLAVOR

# These are the stop policies. A queue that is not stopped has "".
HOLD, HOLD_AND_DRAIN = "Hold", "HoldAndDrain"
# These are the choices in `flavorFungibility`.
MAY_STOP_SEARCH, TRY_NEXT_FLAVOR = "MayStopSearch", "TryNextFlavor"
BORROWING_OVER_PREEMPTION, PREEMPTION_OVER_BORROWING = "BorrowingOverPreemption", "PreemptionOverBorrowing"


class ResourceFlavor(ClusterObject, frozen=True, kw_only=True):
    node_labels: Labels = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    # This names a Topology.
    topology: str = ""


class Flavor(Value, frozen=True):
    """A ResourceFlavor, with one queue's or cohort's quota of it. A cohort shares the flavours that have one name.

    It holds a copy of the ResourceFlavor's fields, since a scenario's shorthand lets each queue define its own. Kueue
    keeps a ResourceFlavor from being deleted while a queue uses it, so the copy stays true.
    """

    name: str
    quota: Resources = {}
    borrowing_limit: Resources = {}
    lending_limit: Resources = {}
    node_labels: Labels = {}
    node_taints: tuple[Taint, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    topology: str = ""
    # There was no such ResourceFlavor when the queue was made. The queue is inactive until there is one.
    missing: bool = False


class Preemption(Value, frozen=True):
    within_cluster_queue: str = "Never"
    reclaim_within_cohort: str = "Never"
    borrow_within_cohort: str = "Never"
    max_priority_threshold: int | None = None


class FlavorFungibility(Value, frozen=True):
    when_can_borrow: str = MAY_STOP_SEARCH
    when_can_preempt: str = TRY_NEXT_FLAVOR
    preference: str = ""


class AdmissionCheckRule(Value, frozen=True):
    name: str
    # With none, the check applies on every flavour.
    on_flavors: tuple[str, ...] = ()


class ClusterQueue(ClusterObject, frozen=True, kw_only=True):
    quota_field: ClassVar[str] = "quota"

    # These three are of the default flavour, which suits every node.
    quota: Resources = {}
    borrowing_limit: Resources = {}
    lending_limit: Resources = {}
    flavors: tuple[Flavor, ...] = ()
    cohort: str = ""
    strict_fifo: bool = False
    preemption: Preemption = Preemption()
    # Otherwise jobs may name it directly, as if each namespace had a LocalQueue of the same name.
    needs_local_queue: bool = False
    # With None, it selects no namespace.
    namespace_selector: LabelSelector | None = LabelSelector()
    stop_policy: str = ""
    flavor_fungibility: FlavorFungibility = FlavorFungibility()
    fair_weight: float = 1.0
    # Its admission mode is UsageBasedAdmissionFairSharing.
    usage_based_admission: bool = False
    admission_checks: tuple[AdmissionCheckRule, ...] = ()

    @property
    def all_flavors(self) -> tuple[Flavor, ...]:
        """They are tried in this order."""
        default = Flavor(DEFAULT_FLAVOR, self.quota, self.borrowing_limit, self.lending_limit)
        return (*self.flavors, default) if self.quota else self.flavors

    def checks_on(self, flavors: Collection[str]) -> tuple[str, ...]:
        """The admission checks of a Workload that has been given these flavours."""
        rules = self.admission_checks
        return tuple(rule.name for rule in rules if not rule.on_flavors or any(f in flavors for f in rule.on_flavors))


def resolved_flavors(queue: ClusterQueue, known: Mapping[str, ResourceFlavor]) -> tuple[Flavor, ...]:
    """The queue's flavours, with each that was missing filled in if it is `known` by now, under its object's key."""
    return tuple(
        replace(
            flavor,
            node_labels=found.node_labels,
            node_taints=found.node_taints,
            tolerations=found.tolerations,
            topology=found.topology,
            missing=False,
        )
        if flavor.missing and (found := known.get(f"/{flavor.name}"))
        else flavor
        for flavor in queue.all_flavors
    )


class Cohort(ClusterObject, frozen=True, kw_only=True):
    """A cohort that queues or cohorts name needs no object. It then has no quota and no parent."""

    parent: str = ""
    # Only the names and the amounts count.
    flavors: tuple[Flavor, ...] = ()
    fair_weight: float = 1.0


class LocalQueue(Object, frozen=True, kw_only=True):
    cluster_queue: str = ""
    stop_policy: str = ""
    fair_weight: float = 1.0
    # Admission fair sharing starts from this usage, which the queue's status had.
    consumed: Resources = {}


class WorkloadPriorityClass(ClusterObject, frozen=True, kw_only=True):
    value: int = 0
