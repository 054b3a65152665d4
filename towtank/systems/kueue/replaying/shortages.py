"""Puts the shortage that a waiting Workload runs into in words, with who holds what it lacks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from towtank.clusters.kube.objects import submitted_name
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.flavors import Assignment, Mode
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.pending import local_queue_of
from towtank.clusters.systems.kueue.preemption import NEVER
from towtank.clusters.systems.kueue.quota import FlavorResource, QueueNode, QuotaNode, Snapshot
from towtank.replaying.forecast.obstacles import Holder, Obstacle
from towtank.systems.kueue.analysis import shortages
from towtank.systems.kueue.analysis.shortages import Cohorts, Shortage, Want, borrowing_limit, wants_of
from towtank.terminal import some

_MOST_FLAVORS = 3


class Shortages:
    """The snapshot must not change while this is in use."""

    def __init__(self, snapshot: Snapshot, real_name: Callable[[str], str]) -> None:
        self._queues, self._real_name = list(snapshot.queues.values()), real_name
        self._cohorts = Cohorts(snapshot)
        # Thousands of Workloads may wait for the same thing.
        self._holders = cache(self._find_holders)

    def name_of(self, workload: Workload) -> str:
        return f"{workload.namespace}/{self._real_name(submitted_name(workload))}"

    def holder(self, workload: Workload, holds: str) -> Holder:
        return Holder(self.name_of(workload), local_queue_of(workload), holds)

    def explain(self, queue: QueueNode, assignment: Assignment) -> Obstacle:
        """The assignment is not viable. Each flavour gets a sentence, and one that may yet have room comes first."""
        nearest = self._cohorts.shortages(queue, wants_of(queue, assignment))
        found = [self._of_shortage(queue, each, assignment) for each in nearest[:_MOST_FLAVORS]]
        more = " Its other flavours cannot take it either." if nearest[_MOST_FLAVORS:] else ""
        return replace(found[0], reason=" ".join(each.reason for each in found) + more, is_final=nearest[0].is_final)

    def _of_shortage(self, queue: QueueNode, shortage: Shortage, assignment: Assignment) -> Obstacle:
        rule, want, reason = shortage.rule, shortage.want, shortage.want.reason
        match reason.code:
            case reasons.WAITING_FOR_QUOTA:
                return self._of_quota(queue, shortage)
            case reasons.EXCEEDS_MAX_QUOTA:
                most = format_amount(reason.resource, reason.capacity)
                text = f"{_needs(want)}, and the ClusterQueue {queue.name} can never have more than {most}"
                owners = {"borrowingLimit": shortage.limited, "lendingLimit": shortage.keepers}
                limits = [f"the {field} of {some([each.name for each in of])}" for field, of in owners.items() if of]
                return Obstacle(rule, f"{text}, owing to {' and '.join(limits)}." if limits else f"{text}.")
            case reasons.RESOURCE_UNAVAILABLE:
                text = f"It needs {reason.resource}, for which the ClusterQueue {queue.name} has no quota."
                return Obstacle(rule, text)
            case reasons.TOPOLOGY_NO_FIT if assignment.mode is Mode.NO_FIT:
                return Obstacle(rule, f"Its pods would have no room even on empty nodes: {reason.words}.")
            case reasons.TOPOLOGY_NO_FIT:
                text = f"It has the quota, but the nodes have no room for its pods where they must be: {reason.words}."
                return Obstacle(rule, text, self._holders(tuple(self._queues), _scarcest(queue, assignment)))
        return Obstacle(rule, f"The ClusterQueue {queue.name} has a flavour that does not suit it: {reason.words}.")

    def _of_quota(self, queue: QueueNode, shortage: Shortage) -> Obstacle:
        rule, owner, key, needs = shortage.rule, shortage.owner, shortage.want.key, _needs(shortage.want)

        def text(value: int) -> str:
            return format_amount(key[1], value)

        def use_of(node: QuotaNode) -> str:
            kind, quota = "ClusterQueue" if node is queue else "cohort", node.subtree_quota.get(key, 0)
            return f"the {kind} {node.name} uses {text(node.usage[key])} on a quota of {text(quota)}"

        def limit_of(node: QuotaNode) -> str:
            return f"{use_of(node)}, and its borrowingLimit is {text(borrowing_limit(node, key))}"

        borrowers, holding = self._cohorts.borrowers(queue, key), self._cohorts.queues_below[owner]
        only = f"only {text(free)}" if (free := queue.available(key)) else "none"
        match rule:
            case shortages.OWN_QUOTA:
                words = f"{needs}, but {use_of(queue)}"
            case shortages.BORROWING_LIMIT | shortages.COHORT_LIMIT:
                words = f"{needs}, but {'. Besides, '.join(map(limit_of, shortage.limited))}"
                if shortage.keepers:
                    words += f". The lendingLimit of {some([each.name for each in shortage.keepers])} binds too"
            case shortages.LENT_OUT:
                policy, holding = queue.spec.preemption.reclaim_within_cohort, list(borrowers)
                why = "is Never" if policy == NEVER else f"({policy}) does not let it preempt enough"
                lent = f"the rest is lent to {some([each.name for each in borrowers])}"
                words = f"{needs}, and {use_of(queue)}, but {only} can be had: {lent}, and reclaimWithinCohort {why}"
            case _:
                words = f"{needs}, but {use_of(queue)}, and {only} can be had in the cohort {owner.name}"
                if borrowers:
                    words += f", where {some([f'{each.name} borrows {text(by)}' for each, by in borrowers.items()])}"
                if keepers := self._cohorts.keepers(queue, key):
                    names = some([each.name for each in keepers])
                    words += f". The lendingLimit of {names} keeps {text(sum(keepers.values()))} idle"
                if next_to_bind := [each.name for each in shortage.keepers if each not in keepers]:
                    words += f", and that of {some(next_to_bind)} would bind next"
                if limited := shortages.limits_in_the_way(queue, shortage.want)[0]:
                    words += f". Besides, {limit_of(limited[0])}"
        return Obstacle(rule, f"{words}.", self._holders(tuple(holding), key))

    def _find_holders(self, queues: Iterable[QueueNode], key: FlavorResource) -> Sequence[Holder]:
        held = [(holder.usage.get(key, 0), holder.workload) for queue in queues for holder in queue.holders.values()]
        held.sort(key=lambda each: (-each[0], each[1].created, each[1].key))
        return [self.holder(each, f"{format_amount(key[1], amount)} {key[1]}") for amount, each in held if amount]


def _needs(want: Want) -> str:
    flavor, resource = want.key
    return f"It needs {format_amount(resource, want.amount)} {resource} of the flavour {flavor}"


def _scarcest(queue: QueueNode, assignment: Assignment) -> FlavorResource:
    """Of the resources that it asks for, this is the one of which the largest share would then be in use."""
    root, usage = queue.root, assignment.usage
    return max(
        usage, key=lambda key: (root.usage[key] + usage[key]) / max(root.subtree_quota.get(key, 0), 1), default=("", "")
    )
