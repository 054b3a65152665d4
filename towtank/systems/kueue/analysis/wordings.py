"""Kueue's causes of a wait, and the words and the advice for each of its reasons."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import asdict

from towtank.analysis.causes.kinds import Cause, Causes, Kind
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.reasons import Reason

KINDS = {
    "queue-quota": Kind("Queue quota", "Kueue did not admit the pod in {targets}", held="The quota was held by"),
    "closed-queue": Kind("Closed queue", "the job's queue in {targets} could not admit it, whatever quota was free"),
    "topology": Kind("Topology", "Kueue in {targets} had quota for the job, but no topology domain had room for it"),
    "admission-check": Kind("Admission check", "Kueue in {targets} waited for another controller to agree"),
    "admitted-in-part": Kind("Admitted in part", "Kueue in {targets} had admitted the job with only some of its pods"),
    "unmanaged": Kind(
        "Unmanaged job",
        "the job stayed suspended in {targets}, where Kueue did not take it up",
        advice="see that the job names a queue and a priority class that exist, and that Kueue's Configuration in "
        "{targets} manages its kind and its namespace",
    ),
    "admission": Kind("Admission", "Kueue's own calls in {targets} were on their way", routine=True),
    "pod-creation": Kind("Creating pods", "the Job controller in {targets} had yet to create the pod", routine=True),
    "preemption": Kind("Preemption", "Kueue in {targets} waited for the jobs that it had preempted to stop"),
    "requeue-backoff": Kind("Requeue backoff", "Kueue in {targets} had evicted the job, and kept it out of its queue"),
    "blocked-admission": Kind(
        "Blocked admission",
        "Kueue in {targets} admitted nothing until the pods of all admitted jobs were ready",
        settings=(("turn off", "block-admission"),),
    ),
}
KINDS = {name: kind._replace(place="cluster") for name, kind in KINDS.items()}


class Wording(NamedTuple):
    """Both texts may name the fields of a reason, such as its {queue}."""

    detail: str
    advice: str = ""
    kind: str = "queue-quota"
    # Other jobs are to blame, since they hold the quota.
    in_use: bool = False

    def cause(self, causes: Causes, reason: Reason, *, more_detail: str = "", more_advice: str = "") -> Cause:
        fields = asdict(reason)
        advice = self.advice and f"{self.advice.format_map(fields)} in {{targets}}{more_advice}"
        return causes.get(self.kind, self.detail.format_map(fields) + more_detail, advice=advice)


def _closed(detail: str, advice: str) -> Wording:
    return Wording(detail, advice, "closed-queue")


# This stands for the reason where Kueue gave none, or none that has a wording.
UNSTATED = Reason("")
IN_USE = Wording("the quota of the queue {queue} is in use", "raise the quota of the queue {queue}", in_use=True)
NO_QUEUE = Wording("the queue {queue} does not exist", "create the queue {queue}")
NO_FLAVOR = Wording(
    "no flavour of the queue {queue} suits its node selector and tolerations",
    "correct the pod's node selector or tolerations, or give the queue {queue} a flavour that suits them",
)
BEHIND_HEAD = Wording(
    "the queue {queue} is StrictFIFO, and the job at its head does not fit", "make the queue {queue} BestEffortFIFO"
)
_NAMES_NO_QUEUE = _closed(
    "it names no queue, and Kueue manages such jobs too",
    "label the job with its queue, or give its namespace a LocalQueue named default",
)
_QUEUE_HELD = _closed("the ClusterQueue {queue} is on hold", "set the stopPolicy of the ClusterQueue {queue} to None")
_LOCAL_HELD = _closed("the LocalQueue {queue} is on hold", "set the stopPolicy of the LocalQueue {queue} to None")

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
    reasons.ADMISSION_GATED: Wording("it is gated by {detail}", kind="admission-check"),
    reasons.PREEMPTION_GATED: Wording("the manager had yet to let this worker preempt", kind="preemption"),
    reasons.RESOURCE_UNAVAILABLE: Wording(
        "the queue {queue} does not cover {resource}", "give the queue {queue} a quota for {resource}"
    ),
    reasons.TOPOLOGY_NO_FIT: Wording("in the queue {queue}", kind="topology"),
    reasons.WAITING_FOR_QUOTA: Wording(
        "the quota of the queue {queue} for {resource} is in use",
        "raise the quota of the queue {queue} for {resource}",
        in_use=True,
    ),
    reasons.EXCEEDS_MAX_QUOTA: Wording(
        "it asks for more {resource} than the whole quota of the queue {queue}, so it can never be admitted",
        "raise the quota of the queue {queue} for {resource}",
    ),
    reasons.CLUSTER_QUEUE_MISSING: NO_QUEUE,
    reasons.LOCAL_QUEUE_MISSING: NO_QUEUE,
    reasons.OVERLAPPING_TARGETS: IN_USE,
    reasons.NO_LONGER_FITS: IN_USE,
    reasons.NODE_AFFINITY_MISMATCH: NO_FLAVOR,
    reasons.UNTOLERATED_TAINT: NO_FLAVOR,
}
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
    return Wording("the queue {queue}: " + message.replace("{", "{{").replace("}", "}}")), UNSTATED
