"""Kueue's causes of a wait, and the words and the advice for each that is worked out from the log."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from towtank.analysis.causes.kinds import Cause, Causes, Distance, Kind, Obstacle
from towtank.analysis.causes.outages import Outage
from towtank.analysis.wording import listed
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue import preemption
from towtank.clusters.systems.kueue.objects.topology import NODE_FAILURES
from towtank.clusters.systems.kueue.objects.workload import (
    ADMISSION_CHECK,
    CLUSTER_QUEUE_STOPPED,
    DEACTIVATED,
    LOCAL_QUEUE_STOPPED,
    PODS_READY_TIMEOUT,
    PREEMPTED,
)
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.systems.kueue.analysis import room, shortages

_HELD = "The quota was held by"
KINDS = {
    "queue-quota": Kind("Queue quota", "Kueue did not admit the pod in {targets}", held=_HELD),
    "borrowing-limit": Kind(
        "Borrowing limit", "the cohort in {targets} had idle quota, but a limit forbade borrowing it", held=_HELD
    ),
    "lending-limit": Kind(
        "Lending limit",
        "others in {targets} had idle quota, but a limit forbade lending it",
        held="The rest was held by",
    ),
    "cohort-quota": Kind("Cohort quota", "the cohort in {targets} had too little quota left to borrow", held=_HELD),
    "lent-out": Kind(
        "Quota lent out",
        "the job's queue in {targets} had quota enough, but could not take it back from its borrowers",
        held="It was borrowed by",
    ),
    "fair-share": Kind(
        "Fair share", "fair sharing in {targets} gave the cohort's spare quota to other queues", held="It went to"
    ),
    "usage-share": Kind(
        "Admission fair share",
        "later jobs in {targets} went first, because their LocalQueues had used less",
        held="The quota went to",
    ),
    "overtaken": Kind(
        "Overtaken",
        "later, smaller jobs in {targets} took each piece of quota that came free",
        held="It was overtaken by",
    ),
    "blocked-head": Kind(
        "Blocked head",
        "the job stood behind one in {targets} that did not fit, and could not pass it",
        held="In its way were",
    ),
    "cohort-head": Kind(
        "Blocked head in the cohort",
        "the free quota in {targets} was kept for the head of another queue, which did not fit",
        held="It was kept for",
    ),
    "unplaced-holder": Kind(
        "Quota held unused", "the quota in {targets} was held by jobs that had nowhere to run", held="It was held by"
    ),
    "preempted": Kind(
        "Preempted", "Kueue had preempted the job, and had yet to admit it again in {targets}", held="In its way were"
    ),
    "evicted": Kind(
        "Evicted", "Kueue had evicted the job, and had yet to admit it again in {targets}", held="In its way were"
    ),
    "closed-queue": Kind("Closed queue", "the job's queue in {targets} could not admit it, whatever quota was free"),
    "topology": Kind("Topology", "Kueue in {targets} had quota for the job, but no topology domain had room for it"),
    "not-woken": Kind(
        "Not tried again",
        "the job would have fitted in {targets}, but Kueue does not try it again when a job outside its cohort ends",
    ),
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

# With these a Workload lacks quota.
LACK_OF_QUOTA = (
    "queue-quota",
    "borrowing-limit",
    "lending-limit",
    "cohort-quota",
    "lent-out",
    "fair-share",
    "usage-share",
    "overtaken",
    "unplaced-holder",
)
# With these it waits for its turn, as it would not have to if it had not been evicted.
PASSING = (*LACK_OF_QUOTA, "blocked-head", "cohort-head", "topology")

ADMISSION, POD_CREATION = Cause("admission"), Cause("pod-creation")
UNMANAGED, IN_PART = Cause("unmanaged"), Cause("admitted-in-part")


class Wording(NamedTuple):
    """Both texts may name the keys of the cause's fact, such as its {queue}."""

    detail: str
    # {targets} stands for the clusters.
    advice: str = ""
    kind: str = "queue-quota"
    rule: str = ""
    # This is how far a Workload is from running if Kueue's word is all that is known.
    distance: Distance = Distance.TOO_SMALL
    # Its advice lets more be admitted at once, so it helps only if nodes and workers can take more.
    adds_quota: bool = False
    settings: tuple[tuple[str, str], ...] = ()

    def cause(self, causes: Causes, fields: Mapping[str, str]) -> Cause:
        fields = {**fields, "targets": "{targets}"}
        cause = causes.get(self.kind, self.detail.format_map(fields), advice=self.advice.format_map(fields))
        if self.settings and cause.detail:
            causes.reword(cause, causes.kind_of(cause)._replace(settings=self.settings))
        return cause


def fields_of(reason: Reason, namespace: str) -> dict[str, str]:
    """An older log does not give the namespace."""
    names = {name: getattr(reason, name) for name in ("queue", "flavor", "resource", "name", "detail")}
    return names | {"in_namespace": f" in the namespace {namespace}" if namespace else ""}


def is_closed(obstacle: Obstacle) -> bool:
    """Whether a queue is on hold, is inactive or does not exist."""
    kind, facts = obstacle.cause.kind, obstacle.facts
    return kind == "closed-queue" or (kind == "queue-quota" and bool(facts) and facts[0].get("rule") == "no-queue")


def literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def of_quota(kind: str, detail: str, advice: str, rule: str = "") -> Wording:
    return Wording(detail, advice + " in {targets}", kind, rule, Distance.ONLY_THIS, adds_quota=True)


_RAISE = "raise the quota of the queue {queue} for {resource}"
_NEVER = ", so it can never be admitted"
OF_RULE = {
    shortages.OWN_QUOTA: of_quota(
        "queue-quota", "the quota of the queue {queue} for {resource} is in use", _RAISE, "in-use"
    ),
    shortages.TOO_LARGE: of_quota(
        "queue-quota", "it asks for more {resource} than the whole quota of the queue {queue}", _RAISE, "too-large"
    ),
    shortages.BORROWING_LIMIT: of_quota(
        "borrowing-limit",
        "the queue {queue} may borrow only {limit} {resource}",
        "raise the borrowingLimit of the queue {queue} for {resource}",
    ),
    shortages.COHORT_LIMIT: of_quota(
        "borrowing-limit",
        "the cohort {owner}, above the queue {queue}, may borrow only {limit} {resource}",
        "raise the borrowingLimit of the cohort {owner} for {resource}",
    ),
    shortages.LENDING_LIMIT: of_quota(
        "lending-limit",
        "the lendingLimit of {owner} keeps idle {resource} from the queue {queue}",
        "raise the lendingLimit of the {owner_kind} {owner} for {resource}",
    ),
    shortages.COHORT_FULL: of_quota(
        "cohort-quota", "the queue {queue} needs to borrow {resource} in the cohort {cohort}", _RAISE
    ),
    shortages.LENT_OUT: Wording(
        "the queue {queue} has lent its {resource}, and its reclaimWithinCohort is {policy}",
        "set reclaimWithinCohort of the queue {queue} to Any in {targets}",
        "lent-out",
    ),
}
NOT_RECLAIMED = of_quota("lent-out", "the queue {queue} has lent its {resource} to jobs that it cannot evict", _RAISE)
FAIR_SHARE = Wording(
    "the queue {queue} needs to borrow {resource} in the cohort {cohort}",
    "raise the fairSharing weight of the {owner_kind} {owner} in {targets}",
    "fair-share",
)
USAGE_SHARE = Wording(
    "the LocalQueue {local_queue} competes for {resource} in the queue {queue}",
    "raise the fairSharing weight of the LocalQueue {local_queue} in {targets}",
    "usage-share",
)
OVERTAKEN = Wording(
    "the queue {queue} is BestEffortFIFO", "make the queue {queue} StrictFIFO in {targets}", "overtaken"
)
BEHIND_HEAD = Wording(
    "the queue {queue} is StrictFIFO", "make the queue {queue} BestEffortFIFO in {targets}", "blocked-head"
)
BEHIND_OTHER_HEAD = Wording(
    "the queue {head_queue} is StrictFIFO, and shares the cohort {cohort} with the queue {queue}",
    "make the queue {head_queue} BestEffortFIFO in {targets}",
    "cohort-head",
)
_MORE_NODES = "add nodes of the flavour {flavor} to {targets}"
OF_TOPOLOGY = {
    rule: Wording("in the queue {queue}, " + detail, advice, "topology")
    for rule, detail, advice in (
        (
            room.FRAGMENTED,
            "the nodes have room, but it is spread over several domains of {level}",
            "let the job prefer one domain of {level} rather than require it, or require a wider level",
        ),
        (
            room.SCATTERED,
            "enough is idle, but it is spread over the nodes in pieces that are too small for its pods",
            "run the job as smaller pods, or " + _MORE_NODES,
        ),
        # In a cycle, Kueue also counts the room that it keeps for the heads before this one.
        (room.FITS, "the nodes have room by now, but Kueue found none at its last try", _MORE_NODES),
        (room.FULL, "the nodes of the flavour {flavor} are full", _MORE_NODES),
        (
            room.TOO_WIDE,
            "no domain of {level} could hold it even if it were empty",
            "let the job prefer one domain of {level} rather than require it, or require a wider level",
        ),
        (
            room.TOO_FEW,
            "the nodes of the flavour {flavor} could not hold it even if they were empty",
            "add more or larger nodes of the flavour {flavor} to {targets}",
        ),
    )
}
PREEMPTING, BLOCKED = Wording("", kind="preemption"), Wording("", kind="blocked-admission")
BACKOFF = Wording("{reason}", kind="requeue-backoff")
CHECK = Wording(
    "the check {check} waits for its controller, {controller}",
    "look at the check's message in the Workload's status.admissionChecks, and at the log of {controller} in {targets}",
    "admission-check",
)
PROVISIONING = Wording(
    "the check {check} waits for the autoscaler to provide its nodes",
    "look at the conditions of the job's ProvisioningRequest in {targets}",
    "admission-check",
)
NOT_WOKEN = Wording(
    "the queue {queue} shares the nodes of the flavour {flavor}, and no cohort, with the queue that freed them",
    "put the queues that use the flavour {flavor} in one cohort in {targets}, with borrowing and lending limits of 0 "
    "if they are not to share quota, or make the queue {queue} StrictFIFO",
    "not-woken",
)
BLOCKED_WITHOUT_ROOM = BLOCKED._replace(detail="the nodes have no room either")
SLOW_START = BACKOFF._replace(settings=(("raise", "wait-for-pods-ready"),))
UNPLACED = Wording("the queue {queue} lacks {resource}", kind="unplaced-holder")


@cache
def for_good(wording: Wording) -> Wording:
    return wording._replace(detail=wording.detail + _NEVER)


@cache
def of_one_flavor(wording: Wording) -> Wording:
    named = (text.replace("{resource}", "{resource} of the flavour {flavor}") for text in wording[:2])
    return wording._replace(detail=next(named), advice=next(named))


@cache
def with_limits(wording: Wording, others: tuple[tuple[str, str, str], ...]) -> Wording:
    """Each of the other limits that bind is given by its field, and by its owner's kind and name."""
    named = literal(listed([f"the {field} of the {kind} {name}" for field, kind, name in others]))
    detail = f"{wording.detail}, and {named} {'bind' if others[1:] else 'binds'} too"
    return wording._replace(detail=detail, advice=f"{wording.advice}, together with {named}")


@cache
def outranking(wording: Wording) -> Wording:
    advice = "set withinClusterQueue of the queue {queue} to LowerPriority in {targets}, or " + wording.advice
    return wording._replace(detail=wording.detail + ", while its jobs of lower priority hold enough", advice=advice)


def among_rivals(owners: Sequence[str]) -> str:
    """A weight counts only against the others, so to raise them all changes nothing."""
    return f"raise the fairSharing weight of only one of {listed(owners)} in {{targets}}, at the cost of its rivals"


@cache
def without_nodes(wording: Wording) -> Wording:
    more = ", and the nodes have no room either", ", and add nodes to match"
    return wording._replace(detail=wording.detail + more[0], advice=wording.advice + more[1])


def of_outage(outage: Outage) -> Wording:
    """Neither a node's name nor a taint can have braces."""
    return Wording("in the queue {queue}, " + outage.detail, outage.advice, "topology")


def with_outage(wording: Wording, outage: Outage, cluster: str) -> Wording:
    advice = f"{wording.advice}, and {outage.advice.replace('{targets}', literal(cluster))}"
    return wording._replace(detail=f"{wording.detail}, and {outage.detail}", advice=advice)


@cache
def on_workers(wording: Wording) -> Wording:
    advice = wording.advice.replace("{targets}", "{targets} and on its workers")
    return wording._replace(detail=wording.detail + ", and the workers have little to spare", advice=advice)


class Trouble(NamedTuple):
    """What keeps a pod of an admitted job from a node."""

    cluster: str
    obstacle: Obstacle
    kind: Kind

    @property
    def fact(self) -> dict[str, str]:
        obstacle = self.obstacle
        is_packed = any(fact.get("cure") == "pack" for fact in obstacle.facts)
        rule = "unsuitable" if obstacle.distance >= Distance.TOO_SMALL else "fragmented" if is_packed else "full"
        own = {name: value for name, value in obstacle.facts[0].items() if name != "cluster"} if obstacle.facts else {}
        return own | {"rule": rule, "holder_cause": obstacle.cause.kind, "holder_cluster": self.cluster}


def owed_to(trouble: Trouble, wording: Wording, whose: str) -> Wording:
    """The remedy is the trouble's own."""
    kind, cluster = trouble.kind, trouble.cluster
    why = ", ".join(filter(None, (kind.title[0].lower() + kind.title[1:], trouble.obstacle.cause.detail)))
    detail = f"{wording.detail}; {whose} in {literal(cluster)}: {literal(why)}"
    return wording._replace(detail=detail, advice=literal(kind.advise(cluster)), settings=kind.settings)


def provided_by(trouble: Trouble) -> Wording:
    detail = f"{PROVISIONING.detail} {literal(trouble.obstacle.cause.detail)}"
    if trouble.obstacle.cause.kind == "group-limit":
        detail = f"{PROVISIONING.detail}, and it can add none to {literal(trouble.obstacle.cause.detail)}"
    advice = f"{literal(trouble.kind.advise(trouble.cluster))}, and {PROVISIONING.advice}"
    return PROVISIONING._replace(detail=detail, advice=advice.removesuffix(" in {targets}"))


_EVICTIONS = {
    PODS_READY_TIMEOUT: "its pods were not ready in time",
    ADMISSION_CHECK: "an admission check asked for it",
    NODE_FAILURES: "a node of its topology failed",
    CLUSTER_QUEUE_STOPPED: "its ClusterQueue was drained",
    LOCAL_QUEUE_STOPPED: "its LocalQueue was drained",
    DEACTIVATED: "it was deactivated",
}


# The holders name the preemptor and its team, so that a run has few of these details.
_PREEMPTIONS = {
    preemption.IN_CLUSTER_QUEUE: "for a job of its own queue",
    preemption.IN_COHORT_RECLAMATION: "to reclaim what it borrowed",
    preemption.IN_COHORT_FAIR_SHARING: "for a queue with a lower share",
    preemption.IN_COHORT_RECLAIM_WHILE_BORROWING: "for a borrower of higher priority",
}


def of_eviction(record: log.WorkloadEvicted) -> Wording:
    if record.reason == PREEMPTED:
        return Wording(_PREEMPTIONS.get(record.cause, "for another job"), kind="preempted")
    return Wording(_EVICTIONS.get(record.reason, "{reason}"), kind="evicted")


@cache
def followed_by(eviction: Wording, then: Wording) -> Wording:
    return then._replace(detail=f"{eviction.detail}, and then {then.detail}", kind=eviction.kind)
