"""Changes to who goes first and who gives way: strategies, preemption, weights, and Kueue's Configuration."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from towtank.advising.change import Change
from towtank.advising.edits import Configure, Edit, Step, patched
from towtank.advising.objects import Data
from towtank.analysis.causes.kinds import Fact
from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.configuration import FINAL_SHARE, INITIAL_SHARE
from towtank.clusters.systems.kueue.objects.queues import LocalQueue
from towtank.clusters.systems.kueue.objects.workload import PODS_READY_TIMEOUT
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.manifests.fields import Json
from towtank.manifests.values import format_decimal, format_duration
from towtank.scenario.cluster import Cluster
from towtank.systems.kueue.advice.accounts import BORROWING, LENDING
from towtank.systems.kueue.advice.queues import Blamed, Queue, Queues, under
from towtank.systems.kueue.analysis.wordings import KINDS, LACK_OF_QUOTA
from towtank.systems.kueue.program import KUEUE

_REQUIRED, _PREFERRED = (f"{keys.PREFIX}podset-{how}-topology" for how in ("required", "preferred"))
_LOSES_WORK = "A job that is preempted loses its work so far, unless it keeps checkpoints."
_HOLDS_UP = "A job that does not fit then holds up all that are behind it, even if it never will."
# Kueue ships with this timeout for pods to become ready. The short one still allows for pulling an image.
_USUAL_TIMEOUT, _SHORT_TIMEOUT = 1800.0, 300.0


def policy_changes(queues: Queues) -> Iterator[Change]:
    for propose in (_strategies, _preemption, _weights, _fair_sharing, _pods_ready, _topology, _waking):
        yield from propose(queues)


def set_fields(entry: Cluster, kind: str, name: str, fields: Json, namespace: str = "") -> Edit | None:
    """`fields` are of its `spec`."""
    return patched(entry, kind, name, partial(_merge, {"spec": fields}), namespace)


def _merge(fields: Json, into: Json) -> None:
    for key, value in fields.items():
        if isinstance(value, dict) and isinstance(into.get(key), dict):
            _merge(value, into[key])
        else:
            into[key] = value


def _in_each(queues: Iterable[Queue], fields: Json) -> list[Edit | None]:
    return [set_fields(queue.entry, "ClusterQueue", queue.name, fields) for queue in queues]


def _strategies(queues: Queues) -> Iterator[Change]:
    for blamed in queues.blamed(
        ["blocked-head", "cohort-head"], lambda fact: [fact.get("head_queue") or fact["queue"]]
    ):
        heads = queues.named({**fact, "queue": blamed.name} for fact in blamed.facts)
        strict = (each for each in queues.with_twins(heads) if each.spec.strict_fifo)
        edits = _in_each(strict, {"queueingStrategy": "BestEffortFIFO"})
        caution = "Small jobs may then keep overtaking a large one."
        yield blamed.change("best-effort", f"Make the queue {blamed.name} BestEffortFIFO", edits, caution)
    for blamed in queues.blamed(["overtaken"], under("queue")):
        loose = (each for each in queues.with_twins(queues.named(blamed.facts)) if not each.spec.strict_fifo)
        edits = _in_each(loose, {"queueingStrategy": "StrictFIFO"})
        yield blamed.change("strict", f"Make the queue {blamed.name} StrictFIFO", edits, _HOLDS_UP)


def _preemption(queues: Queues) -> Iterator[Change]:
    for blamed in queues.blamed(["lent-out"], under("queue")):
        lenders = (each for each in queues.with_twins(queues.named(blamed.facts)) if each.cohorts)
        edits = _in_each(lenders, {"preemption": {"reclaimWithinCohort": "Any"}})
        yield blamed.change(
            "reclaim", f"Let the queue {blamed.name} reclaim the quota that it lends", edits, _LOSES_WORK
        )
    for blamed in queues.blamed(LACK_OF_QUOTA, under("queue", lower_priority=["enough"])):
        # Under admission fair sharing, such preemption can go round in circles.
        patient = (
            each
            for each in queues.with_twins(queues.named(blamed.facts))
            if each.spec.preemption.within_cluster_queue == "Never" and not each.spec.usage_based_admission
        )
        edits = _in_each(patient, {"preemption": {"withinClusterQueue": "LowerPriority"}})
        title = f"Let the jobs of the queue {blamed.name} preempt its jobs of lower priority"
        yield blamed.change("preempt", title, edits, _LOSES_WORK)
    for blamed in queues.blamed(["preempted"], under("by_queue")):
        policies = list(dict.fromkeys(fact["by_policy"] for fact in blamed.facts))
        preemptors = queues.with_twins(
            queues.named({"cluster": each["evicted_in"], "queue": blamed.name} for each in blamed.facts)
        )
        edits = [edit for each in preemptors for edit in _in_each([each], _never(each, policies))]
        yield blamed.change("no-preemption", f"Stop the queue {blamed.name} from preempting", edits)


def _never(queue: Queue, policies: Sequence[str]) -> Json:
    """Kueue refuses a queue that preempts in order to borrow, and yet does not reclaim."""
    now, fields = queue.spec.preemption, dict[str, object]()
    if "withinClusterQueue" in policies and now.within_cluster_queue != "Never":
        fields["withinClusterQueue"] = "Never"
    if "reclaimWithinCohort" in policies and now.reclaim_within_cohort != "Never":
        fields["reclaimWithinCohort"] = "Never"
    if {"reclaimWithinCohort", "borrowWithinCohort"} & set(policies) and now.borrow_within_cohort != "Never":
        fields["borrowWithinCohort"] = {"policy": "Never"}
    return {"preemption": fields} if fields else {}


def _weights(queues: Queues) -> Iterator[Change]:
    """A weight counts only against those of its siblings, so it becomes twice the largest of them all.

    Where its jobs would borrow so much more than their rivals that this is too little, it becomes enough to go first.
    Of rivals, only the one that waited most is raised, since two such changes would undo each other.
    """

    def doubled(weights: Iterable[float], least: float = 0.0) -> Json:
        return {"fairSharing": {"weight": format_decimal(max(2 * max(weights), least) or 1)}}

    for blamed in _one_of_each(queues.blamed(["fair-share"], under("owner")), "cohort"):
        kind, edits = blamed.facts[0]["owner_kind"], []
        # An equal share does not win.
        times = math.floor(max(float(fact["share_ratio"]) for fact in blamed.facts)) + 1
        for entry in queues.entries_with_twins(blamed.facts):
            nodes = {
                ("Cohort", name): (each.parent, each.fair_weight) for name, each in queues.cohorts_of(entry).items()
            }
            nodes |= {
                ("ClusterQueue", each.name): (each.spec.cohort, each.spec.fair_weight)
                for each in queues.of(entry).values()
            }
            if (own := nodes.get((kind, blamed.name))) and queues.configuration_of(entry).preemption_strategies:
                weights = {key: weight for key, (parent, weight) in nodes.items() if parent == own[0]}
                rival = max((weight for key, weight in weights.items() if key != (kind, blamed.name)), default=0.0)
                edits.append(set_fields(entry, kind, blamed.name, doubled(weights.values(), times * rival)))
        yield blamed.change("weight", f"Raise the fair-sharing weight of the {kind} {blamed.name}", edits)
    for blamed in _one_of_each(queues.blamed(["usage-share"], under("local_queue")), "queue"):
        edits = []
        for entry in queues.entries_with_twins(blamed.facts):
            local = {each.key: each for each in queues.evidence.objects_of(entry, LocalQueue)}
            if (mine := local.get(blamed.name)) and queues.configuration_of(entry).admission_fair_sharing:
                siblings = (each.fair_weight for each in local.values() if each.cluster_queue == mine.cluster_queue)
                edits.append(set_fields(entry, "LocalQueue", mine.name, doubled(siblings), mine.namespace))
        yield blamed.change("weight", f"Raise the fair-sharing weight of the LocalQueue {blamed.name}", edits)


def _one_of_each(worst_first: Sequence[Blamed], key: str) -> Iterable[Blamed]:
    first: dict[str, Blamed] = {}
    for blamed in worst_first:
        first.setdefault(blamed.facts[0][key], blamed)
    return first.values()


def _switched_on(entry: Cluster, section: str, fields: Json) -> Edit:
    """In v1beta1, a section of the Configuration does nothing until it is enabled."""
    is_old = str(KUEUE.configuration_of(entry).get("apiVersion")).endswith("v1beta1")
    return Configure(entry, KUEUE, {section: {"enable": True, **fields} if is_old else fields})


def _fair_sharing(queues: Queues) -> Iterator[Change]:
    """Without it, what a cohort has to spare goes to whoever has the oldest or the most important jobs."""
    for blamed in queues.blamed(
        ["cohort-quota"], lambda fact: [""] * bool({*under("borrowers")(fact)} - {fact["queue"]})
    ):
        edits = [
            _switched_on(entry, "fairSharing", {"preemptionStrategies": [FINAL_SHARE, INITIAL_SHARE]})
            for entry in queues.entries_with_twins(blamed.facts)
            if entry.has_kueue and not queues.configuration_of(entry).preemption_strategies
        ]
        caution = "It holds for every cohort, and a queue with reclaimWithinCohort then also preempts for its share."
        yield blamed.change("fair-sharing", "Turn on fair sharing", edits, caution)


def _pods_ready(queues: Queues) -> Iterator[Change]:
    fleet = queues.evidence.plan.fleet

    def timeouts(blamed: Blamed) -> Iterator[tuple[Cluster, float]]:
        for entry in queues.evidence.entries_of(fact.get("holder_cluster", fact["cluster"]) for fact in blamed.facts):
            yield (
                entry,
                KueueSettings.of(fleet.by_name[entry.names()[0]].settings or fleet.settings).wait_for_pods_ready,
            )

    for blamed in queues.blamed(["blocked-admission"], lambda fact: [""]):
        edits = [
            Configure(entry, KUEUE, {"waitForPodsReady": {"blockAdmission": False}}) for entry, _ in timeouts(blamed)
        ]
        caution = (
            "Two gangs that are admitted together may then each get only some of their nodes, until one times out."
        )
        yield blamed.change(
            "unblock-admission", "Admit jobs while the pods of others are not yet ready", edits, caution
        )
    for blamed in queues.blamed(["requeue-backoff"], lambda fact: [""] * (fact.get("reason") == PODS_READY_TIMEOUT)):
        edits = [
            Configure(entry, KUEUE, {"waitForPodsReady": {"timeout": format_duration(max(2 * now, _USUAL_TIMEOUT))}})
            for entry, now in timeouts(blamed)
        ]
        caution = "A job whose pods can never start then holds its quota for that long."
        yield blamed.change("longer-pods-ready", "Give a job's pods longer to become ready", edits, caution)
    for blamed in queues.blamed(["unplaced-holder"], _never_placed):
        fields = {"timeout": format_duration(_SHORT_TIMEOUT)}
        shorter = [
            _switched_on(entry, "waitForPodsReady", fields) for entry, now in timeouts(blamed) if now > _SHORT_TIMEOUT
        ]
        caution = "A job whose pods take longer than that to get nodes and images is then evicted too."
        yield blamed.change("shorter-pods-ready", "Evict a job sooner if its pods are not ready", shorter, caution)


def _never_placed(fact: Fact) -> list[str]:
    """A holder that no worker admits has no pods, so no timeout of theirs would evict it."""
    return [""] * (fact.get("rule") == "unsuitable" and fact["holder_cause"] not in KINDS)


def _topology(queues: Queues) -> Iterator[Change]:
    plan = queues.evidence.plan
    for blamed in queues.blamed(["topology"], under("queue", rule=["fragmented", "too-large"])):
        levels = list(dict.fromkeys(fact["level"] for fact in blamed.facts))
        names = {
            arrival.name
            for queue in queues.named(blamed.facts)
            for arrival in queue.arrivals
            if any(each.annotations.get(_REQUIRED) in levels for each in arrival.templates)
        }
        entries = {group.name for group in plan.fleet.workload if any(each.name in names for each in group.arrivals)}
        step = Step(
            None,
            f"In the pod templates of the jobs of the queue {blamed.name}, put this in place of {_REQUIRED}",
            "\n".join(f"{_PREFERRED}: {level}" for level in levels),
            emulate=partial(_prefer, entries, levels),
            subject=("topology", blamed.name),
        )
        title = f"Let the jobs of the queue {blamed.name} prefer one domain, and not require it"
        caution = "A job that is spread over several domains may run more slowly, which the model does not count."
        yield blamed.change("prefer-topology", title, [step] if entries else (), caution)


def _waking(queues: Queues) -> Iterator[Change]:
    """A job's end wakes the queues of its tree of cohorts, and a StrictFIFO queue never sleeps."""
    for blamed in queues.blamed(["not-woken"], under("flavor")):
        edits: list[Edit | None] = []
        for entry in queues.evidence.entries_of(fact["cluster"] for fact in blamed.facts):
            sharing = [
                each
                for each in queues.of(entry).values()
                if any(flavor.name == blamed.name for flavor in each.spec.all_flavors)
            ]
            # To join two trees would change what their queues can borrow.
            if len(roots := list(dict.fromkeys(each.cohorts[-1] for each in sharing if each.cohorts))) < 2:
                join = partial(_join_without_sharing, roots[0] if roots else f"{blamed.name}-nodes")
                edits += [patched(entry, "ClusterQueue", each.name, join) for each in sharing if not each.cohorts]
        title = f"Put the queues of the flavour {blamed.name} in one cohort, without sharing their quota,"
        yield blamed.change("one-cohort", title, edits)
    for blamed in queues.blamed(["not-woken"], under("queue")):
        edits = _in_each(queues.named(blamed.facts), {"queueingStrategy": "StrictFIFO"})
        yield blamed.change("keep-trying", f"Make the queue {blamed.name} StrictFIFO", edits, _HOLDS_UP)


def _join_without_sharing(cohort: str, manifest: Json) -> None:
    spec = manifest["spec"]
    spec["cohort" if str(manifest.get("apiVersion")).endswith("v1beta1") else "cohortName"] = cohort
    for group in spec.get("resourceGroups") or ():
        for resource in (each for flavor in group["flavors"] for each in flavor["resources"]):
            resource |= {BORROWING: "0", LENDING: "0"}


def _prefer(entries: set[str], levels: Sequence[str], data: Data) -> None:
    for entry in (each for each in data["workload"] if each["name"] in entries):
        for pods in (entry, *entry.get("podSets", ()), *entry.get("mix", ())):
            if (annotations := pods.get("annotations", {})).get(_REQUIRED) in levels:
                annotations[_PREFERRED] = annotations.pop(_REQUIRED)
