"""The words and the advice for each reason that Kueue itself gives, and which of several is the cause."""

from collections.abc import Iterable

from towtank.analysis.causes.kinds import Distance
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.systems.kueue.analysis import shortages
from towtank.systems.kueue.analysis.wordings import OF_RULE, Wording, for_good, literal, of_quota


def _closed(detail: str, advice: str) -> Wording:
    return Wording(detail, advice + " in {targets}", "closed-queue")


# This stands for the reason where Kueue gave none, or none that has a wording.
UNSTATED = Reason("")
_IN_USE = of_quota(
    "queue-quota", "the quota of the queue {queue} is in use", "raise the quota of the queue {queue}", "in-use"
)
_NO_CLUSTER_QUEUE = Wording(
    "the queue {queue} does not exist", "create the queue {queue} in {targets}", rule="no-queue"
)
_NO_LOCAL_QUEUE = Wording(
    "the queue {queue} does not exist{in_namespace}",
    "create the queue {queue}{in_namespace} in {targets}",
    rule="no-queue",
)
_NO_FLAVOR = Wording(
    "no flavour of the queue {queue} suits its node selector and tolerations",
    "correct the pod's node selector or tolerations, or give the queue {queue} a flavour that suits them in {targets}",
    rule="no-flavor",
    distance=Distance.UNSUITABLE,
)
_NO_TOPOLOGY = Wording(
    "no flavour of the queue {queue} has the topology that it asks for, or takes a job that asks for none",
    "correct the job's topology annotation, or give the queue {queue} a flavour that suits it in {targets}",
    rule="no-flavor",
    distance=Distance.UNSUITABLE,
)
_NAMES_NO_QUEUE = _closed(
    "it names no queue, and Kueue manages such jobs too",
    "label the job with its queue, or give its namespace a LocalQueue named default",
)
_QUEUE_HELD = _closed("the ClusterQueue {queue} is on hold", "set the stopPolicy of the ClusterQueue {queue} to None")
_LOCAL_HELD = _closed(
    "the LocalQueue {queue} is on hold{in_namespace}",
    "set the stopPolicy of the LocalQueue {queue}{in_namespace} to None",
)

# The first of these codes that a Workload has is its cause. Of several flavours, one that has the quota, or whose quota
# is only in use, is the nearest to admitting it.
_BY_CODE = {
    reasons.QUEUE_ON_HOLD: _QUEUE_HELD,
    reasons.CLUSTER_QUEUE_STOPPED: _QUEUE_HELD,
    reasons.LOCAL_QUEUE_INACTIVE: _LOCAL_HELD,
    reasons.LOCAL_QUEUE_STOPPED: _LOCAL_HELD,
    reasons.FLAVOR_NOT_FOUND: _closed(
        "the ClusterQueue {queue} names the ResourceFlavor {flavor}, which does not exist",
        "create the ResourceFlavor {flavor}",
    ),
    reasons.TOPOLOGY_NOT_FOUND: _closed(
        "a flavour of the ClusterQueue {queue} names the Topology {name}, which does not exist",
        "create the Topology {name}",
    ),
    reasons.CHECK_NOT_FOUND: _closed(
        "the ClusterQueue {queue} names the AdmissionCheck {name}, which does not exist",
        "create the AdmissionCheck {name}, or take it out of the ClusterQueue {queue}",
    ),
    reasons.CHECK_INACTIVE: _closed(
        "the AdmissionCheck {name} of the ClusterQueue {queue} is inactive",
        "create what the parameters of the AdmissionCheck {name} refer to",
    ),
    reasons.CHECKS_CONFLICT: _closed(
        "the ClusterQueue {queue} has the MultiKueue check {name} on only some flavours, or beside a check that it "
        "cannot work with",
        "give the ClusterQueue {queue} one MultiKueue check, on all flavours, and no ProvisioningRequest check",
    ),
    reasons.COHORT_CYCLE: _closed(
        "the cohorts above the ClusterQueue {queue} are each other's parents", "correct the parentName of those cohorts"
    ),
    reasons.NAMESPACE_MISMATCH: _closed(
        "the namespaceSelector of the ClusterQueue {queue} does not select the job's namespace",
        "give the ClusterQueue {queue} a namespaceSelector that selects it",
    ),
    reasons.ADMISSION_GATED: Wording(
        "it is gated by {detail}",
        "see why the controller of {detail} in {targets} has not taken that gate off the job",
        "admission-check",
        distance=Distance.UNKNOWN,
    ),
    reasons.PREEMPTION_GATED: Wording(
        "the manager had yet to let this worker preempt", kind="preemption", distance=Distance.ONLY_THIS
    ),
    reasons.RESOURCE_UNAVAILABLE: Wording(
        "the queue {queue} does not cover {resource}",
        "give the queue {queue} a quota for {resource} in {targets}",
        rule="uncovered",
    ),
    reasons.TOPOLOGY_NO_FIT: Wording("in the queue {queue}", kind="topology", distance=Distance.FULL),
    reasons.WAITING_FOR_QUOTA: OF_RULE[shortages.OWN_QUOTA],
    reasons.EXCEEDS_MAX_QUOTA: for_good(OF_RULE[shortages.TOO_LARGE])._replace(distance=Distance.TOO_SMALL),
    reasons.CLUSTER_QUEUE_MISSING: _NO_CLUSTER_QUEUE,
    reasons.LOCAL_QUEUE_MISSING: _NO_LOCAL_QUEUE,
    reasons.OVERLAPPING_TARGETS: _IN_USE,
    reasons.NO_LONGER_FITS: _IN_USE,
    reasons.NODE_AFFINITY_MISMATCH: _NO_FLAVOR,
    reasons.UNTOLERATED_TAINT: _NO_FLAVOR,
    reasons.FLAVOR_WITHOUT_TOPOLOGY: _NO_TOPOLOGY,
    reasons.FLAVOR_ONLY_TOPOLOGY: _NO_TOPOLOGY,
    reasons.TOPOLOGY_LEVEL_MISSING: _NO_TOPOLOGY,
}
# With these, a flavour does not suit a Workload whatever quota is free.
UNSUITED = (reasons.TOPOLOGY_FLAVORS, *(code for code, wording in _BY_CODE.items() if wording.rule == "no-flavor"))
_RANK = {code: rank for rank, code in enumerate(_BY_CODE)}


def main_reason(given: Iterable[Reason], message: str) -> tuple[Wording, Reason]:
    """Reasons that have no wording here are shown in Kueue's own words."""
    known = [reason for reason in given if reason.code in _RANK]
    # It is no use to wait for one resource of a flavour that can never have enough of another.
    too_small = {(each.pod_set, each.flavor) for each in known if each.code == reasons.EXCEEDS_MAX_QUOTA}
    known = [
        each for each in known if each.code != reasons.WAITING_FOR_QUOTA or (each.pod_set, each.flavor) not in too_small
    ]
    if any(each.code == reasons.LOCAL_QUEUE_MISSING and not each.queue for each in known):
        return _NAMES_NO_QUEUE, UNSTATED
    if (reason := min(known, key=lambda each: _RANK[each.code], default=None)) is not None:
        return _BY_CODE[reason.code], reason
    return Wording("the queue {queue}: " + literal(message), rule="other", distance=Distance.UNKNOWN), UNSTATED
