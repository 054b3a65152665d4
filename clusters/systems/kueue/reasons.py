"""Why a Workload has no quota. A reason is a code with fields, and Kueue's sentence is made from it last."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from msgspec.structs import asdict

from towtank.clusters.kube.objects import Taint, Value
from towtank.clusters.kube.objects.quantity import format_amount

# The assignment of flavours gives these, one for each pod set, flavour and resource that is in the way.
RESOURCE_UNAVAILABLE = "ResourceUnavailable"
UNTOLERATED_TAINT = "UntoleratedTaint"
NODE_AFFINITY_MISMATCH = "NodeAffinityMismatch"
EXCEEDS_MAX_QUOTA = "ExceedsMaxQuota"
WAITING_FOR_QUOTA = "WaitingForQuota"
FLAVOR_WITHOUT_TOPOLOGY = "FlavorWithoutTopology"
FLAVOR_ONLY_TOPOLOGY = "FlavorOnlyForTopology"
TOPOLOGY_LEVEL_MISSING = "TopologyLevelMissing"
TOPOLOGY_NO_FIT = "TopologyPlacementFailed"
# A pod set that needs a topology got no flavour that has one, or got several.
TOPOLOGY_FLAVORS = "NotOneTopologyFlavor"
# This one may follow them.
WAITING_FOR_PREEMPTED = "WaitingForPreemptedWorkloads"
# Each of these stands alone.
OVERLAPPING_TARGETS = "OverlappingPreemptionTargets"
NO_LONGER_FITS = "NoLongerFits"
PREEMPTION_GATED = "PreemptionGated"
WAITING_FOR_PODS_READY = "WaitingForPodsReady"
NAMESPACE_MISMATCH = "NamespaceMismatch"
ADMISSION_GATED = "AdmissionGated"
FAILED_CHECKS = "FailedAdmissionChecks"
CLUSTER_QUEUE_MISSING = "ClusterQueueMissing"
LOCAL_QUEUE_MISSING = "LocalQueueMissing"
LOCAL_QUEUE_INACTIVE = "LocalQueueInactive"
# A stopped queue has cancelled the reservation of a Workload that was not admitted yet.
CLUSTER_QUEUE_STOPPED = "ClusterQueueStopped"
LOCAL_QUEUE_STOPPED = "LocalQueueStopped"
# It has given its quota back, and has not been tried since. Its eviction has the details and the words.
EVICTED = "Evicted"
# A real Kueue has written a sentence for which there is no code.
OTHER = "Other"

CLUSTER_QUEUE_INACTIVE = "ClusterQueueInactive"
# These follow it, and say why. They have no words, since Kueue tells them to the queue and not to the Workload.
QUEUE_ON_HOLD = "Stopped"
FLAVOR_NOT_FOUND = "FlavorNotFound"
CHECK_NOT_FOUND = "AdmissionCheckNotFound"
CHECK_INACTIVE = "AdmissionCheckInactive"
# The queue has two MultiKueue checks, has one on only some flavours, or has one beside a ProvisioningRequest check.
CHECKS_CONFLICT = "AdmissionChecksConflict"
TOPOLOGY_NOT_FOUND = "TopologyNotFound"
COHORT_CYCLE = "CohortCycle"

_FLAVOR_WORDS = {
    RESOURCE_UNAVAILABLE: "resource {resource} unavailable in ClusterQueue",
    UNTOLERATED_TAINT: "untolerated taint {{{taint.key} {taint.value} {taint.effect} <nil>}} in flavor {flavor}",
    NODE_AFFINITY_MISMATCH: "flavor {flavor} doesn't match node affinity",
    EXCEEDS_MAX_QUOTA: "insufficient quota for {resource} in flavor {flavor}, previously considered podsets requests "
    "({assumed}) + current podset request ({requested}) > maximum capacity ({capacity})",
    WAITING_FOR_QUOTA: "insufficient unused quota for {resource} in flavor {flavor}, {missing} more needed",
    FLAVOR_WITHOUT_TOPOLOGY: 'Flavor "{flavor}" does not support TopologyAwareScheduling',
    FLAVOR_ONLY_TOPOLOGY: 'Flavor "{flavor}" supports only TopologyAwareScheduling',
    TOPOLOGY_LEVEL_MISSING: 'Flavor "{flavor}" does not contain the requested level',
    TOPOLOGY_NO_FIT: "{detail}",
    TOPOLOGY_FLAVORS: "{detail}",
}
_WORDS = _FLAVOR_WORDS | {
    WAITING_FOR_PREEMPTED: "Pending the preemption of {targets} workload(s)",
    OVERLAPPING_TARGETS: "Workload has overlapping preemption targets with another workload",
    NO_LONGER_FITS: "Workload no longer fits after processing another workload",
    PREEMPTION_GATED: "Workload requires preemption, but it's gated",
    WAITING_FOR_PODS_READY: "waiting for all admitted workloads to be in PodsReady condition",
    NAMESPACE_MISMATCH: "workload namespace doesn't match ClusterQueue selector",
    ADMISSION_GATED: "Admission is gated by: {detail}",
    FAILED_CHECKS: "The workload has failed admission checks",
    CLUSTER_QUEUE_INACTIVE: "ClusterQueue {queue} is inactive",
    CLUSTER_QUEUE_MISSING: "ClusterQueue {queue} doesn't exist",
    CLUSTER_QUEUE_STOPPED: "ClusterQueue {queue} is stopped",
    LOCAL_QUEUE_MISSING: "LocalQueue {queue} doesn't exist",
    LOCAL_QUEUE_INACTIVE: "LocalQueue {queue} is inactive",
    LOCAL_QUEUE_STOPPED: "LocalQueue {queue} is stopped",
    OTHER: "{detail}",
}
_AMOUNTS = ("missing", "requested", "capacity", "assumed")


class Reason(Value, frozen=True):
    """Each code fills only the fields that it needs, and `queue`."""

    code: str
    # This is the ClusterQueue, unless the code is about the LocalQueue.
    queue: str = ""
    flavor: str = ""
    resource: str = ""
    # These are amounts of the resource. The capacity is what the queue could get if nothing were in use.
    missing: int = 0
    requested: int = 0
    capacity: int = 0
    # The flavour has this taint, which the Workload does not tolerate.
    taint: Taint | None = None
    # The Workload waits for this many others to give their quota back.
    targets: int = 0
    pod_set: str = "main"
    # The Workload's earlier pod sets take this much of the resource.
    assumed: int = 0
    # This is the admission check, Topology or cohort that makes the queue inactive, or a TopologyFailure's code.
    name: str = ""
    # This is text for the sentence, such as why only `capacity` of the `requested` slices have room in a topology.
    detail: str = ""

    @property
    def words(self) -> str:
        fields = asdict(self)
        amounts = {name: format_amount(self.resource, fields[name]) for name in _AMOUNTS}
        return _WORDS.get(self.code, "").format_map(fields | amounts)


def message_of(reasons: Sequence[Reason]) -> str:
    """The message that Kueue writes into the condition QuotaReserved=False."""
    return _message_of(tuple(reasons))


@lru_cache(maxsize=1024)
def _message_of(reasons: tuple[Reason, ...]) -> str:
    if reasons and (first := reasons[0]).code == TOPOLOGY_FLAVORS:
        return f"failed to assign flavors to pod set {first.pod_set}: {first.words}"
    of_flavors = (reason for reason in reasons if reason.code in _FLAVOR_WORDS)
    pod_sets = "; ".join(
        f"couldn't assign flavors to pod set {name}: {', '.join(reason.words for reason in group)}"
        for name, group in groupby(of_flavors, key=lambda reason: reason.pod_set)
    )
    return ". ".join(filter(None, [pod_sets, *(each.words for each in reasons if each.code not in _FLAVOR_WORDS)]))
