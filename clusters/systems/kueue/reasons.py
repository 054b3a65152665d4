"""Why a Workload has no quota. A reason is a code with fields, and Kueue's sentence is made from it last."""

from collections.abc import Sequence

from msgspec.structs import asdict

from towtank.clusters.kube.objects import Taint, Value
from towtank.clusters.kube.objects.quantity import format_amount

# The assignment of flavours gives these, one for each flavour and resource that is in the way.
RESOURCE_UNAVAILABLE = "ResourceUnavailable"
UNTOLERATED_TAINT = "UntoleratedTaint"
NODE_AFFINITY_MISMATCH = "NodeAffinityMismatch"
EXCEEDS_MAX_QUOTA = "ExceedsMaxQuota"
WAITING_FOR_QUOTA = "WaitingForQuota"
# This one may follow them.
WAITING_FOR_PREEMPTED = "WaitingForPreemptedWorkloads"
# Each of these stands alone.
OVERLAPPING_TARGETS = "OverlappingPreemptionTargets"
NO_LONGER_FITS = "NoLongerFits"
WAITING_FOR_PODS_READY = "WaitingForPodsReady"
CLUSTER_QUEUE_INACTIVE = "ClusterQueueInactive"
CLUSTER_QUEUE_MISSING = "ClusterQueueMissing"
LOCAL_QUEUE_MISSING = "LocalQueueMissing"
# It has given its quota back, and has not been tried since. Its eviction has the details and the words.
EVICTED = "Evicted"

_FLAVOR_WORDS = {
    RESOURCE_UNAVAILABLE: "resource {resource} unavailable in ClusterQueue",
    UNTOLERATED_TAINT: "untolerated taint {{{taint.key} {taint.value} {taint.effect} <nil>}} in flavor {flavor}",
    NODE_AFFINITY_MISMATCH: "flavor {flavor} doesn't match node affinity",
    EXCEEDS_MAX_QUOTA: "insufficient quota for {resource} in flavor {flavor}, previously considered podsets requests "
    "(0) + current podset request ({requested}) > maximum capacity ({capacity})",
    WAITING_FOR_QUOTA: "insufficient unused quota for {resource} in flavor {flavor}, {missing} more needed",
}
_WORDS = _FLAVOR_WORDS | {
    WAITING_FOR_PREEMPTED: "Pending the preemption of {targets} workload(s)",
    OVERLAPPING_TARGETS: "Workload has overlapping preemption targets with another workload",
    NO_LONGER_FITS: "Workload no longer fits after processing another workload",
    WAITING_FOR_PODS_READY: "waiting for all admitted workloads to be in PodsReady condition",
    CLUSTER_QUEUE_INACTIVE: "ClusterQueue {queue} is inactive",
    CLUSTER_QUEUE_MISSING: "ClusterQueue {queue} doesn't exist",
    LOCAL_QUEUE_MISSING: "LocalQueue {queue} doesn't exist",
}


class Reason(Value, frozen=True):
    """Each code fills only the fields that its sentence has, and `queue`."""

    code: str
    # This is the ClusterQueue, unless it is the LocalQueue that is missing.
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

    @property
    def words(self) -> str:
        fields = asdict(self)
        amounts = {name: format_amount(self.resource, fields[name]) for name in ("missing", "requested", "capacity")}
        return _WORDS[self.code].format_map(fields | amounts)


def message_of(reasons: Sequence[Reason]) -> str:
    """The message that Kueue writes into the condition QuotaReserved=False."""
    sentences = [reason.words for reason in reasons if reason.code not in _FLAVOR_WORDS]
    if of_flavors := [reason.words for reason in reasons if reason.code in _FLAVOR_WORDS]:
        sentences.insert(0, f"couldn't assign flavors to pod set main: {', '.join(of_flavors)}")
    return ". ".join(sentences)
