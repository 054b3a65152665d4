"""Says which rule of quota or topology a Workload runs into, and who holds what it lacks.

Kueue says only how much more is needed. The same shortage may be owed to the queue's own quota, to a limit on borrowing
or on lending, or to others who have borrowed. The tree of cohorts shows which.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.replaying.forecast.obstacles import Holder, Obstacle
from towtank.terminal import some

_MOST_FLAVORS = 3


class Shortages:
    """The snapshot must not change while this is in use."""

    def __init__(self, snapshot: Snapshot, real_name: Callable[[str], str]) -> None:
        self._queues, self._real_name = list(snapshot.queues.values()), real_name
        # Thousands of Workloads may wait for the same thing.
        self._of_quota, self._holders = cache(self._find_rule), cache(self._find_holders)

    def name_of(self, workload: Workload) -> str:
        return f"{workload.namespace}/{self._real_name(submitted_name(workload))}"

    def holder(self, workload: Workload, holds: str) -> Holder:
        return Holder(self.name_of(workload), local_queue_of(workload), holds)

    def explain(self, queue: QueueNode, assignment: Assignment) -> Obstacle:
        """The assignment is not viable. Each flavour gets a sentence, and one that may yet have room comes first."""
        # The search for flavours ends at the first pod set that can have none.
        pod_set = assignment.reasons[-1].pod_set
        by_flavor: dict[str, list[Obstacle]] = defaultdict(list)
        for reason in assignment.reasons:
            if reason.pod_set == pod_set or assignment.mode is not Mode.NO_FIT:
                by_flavor[reason.flavor].append(self._of_reason(queue, reason, assignment))
        # It is no use to wait for one resource of a flavour that can never have enough of another.
        worst = (max(each, key=lambda obstacle: obstacle.is_final) for each in by_flavor.values())
        found = sorted(worst, key=lambda obstacle: obstacle.is_final)
        text = " ".join(each.reason for each in found[:_MOST_FLAVORS])
        more = " Its other flavours cannot take it either." if found[_MOST_FLAVORS:] else ""
        return replace(found[0], reason=text + more)

    def _of_reason(self, queue: QueueNode, reason: Reason, assignment: Assignment) -> Obstacle:
        key, resource = (reason.flavor, reason.resource), reason.resource
        match reason.code:
            case reasons.WAITING_FOR_QUOTA:
                return self._of_quota(queue, key, reason.missing + queue.available(key))
            case reasons.EXCEEDS_MAX_QUOTA:
                asked, most = reason.assumed + reason.requested, format_amount(resource, reason.capacity)
                text = f"{_needs(key, asked)}, and the ClusterQueue {queue.name} can never have more than {most}."
                # In an emptier cluster, its earlier pod sets might take another flavour.
                is_final = reason.requested > reason.capacity or len(queue.flavors_for[resource]) == 1
                return Obstacle("too-large", text, is_final=is_final)
            case reasons.RESOURCE_UNAVAILABLE:
                text = f"It needs {resource}, for which the ClusterQueue {queue.name} has no quota."
                return Obstacle("no-flavor", text, is_final=True)
            case reasons.TOPOLOGY_NO_FIT if assignment.mode is Mode.NO_FIT:
                return Obstacle("topology", f"Its pods would have no room even on empty nodes: {reason.words}.")
            case reasons.TOPOLOGY_NO_FIT:
                text = f"It has the quota, but the nodes have no room for its pods where they must be: {reason.words}."
                return Obstacle("topology", text, self._holders(tuple(self._queues), _scarcest(queue, assignment)))
        text = f"The ClusterQueue {queue.name} has a flavour that does not suit it: {reason.words}."
        return Obstacle("no-flavor", text, is_final=reason.code != reasons.TOPOLOGY_FLAVORS)

    def _find_rule(self, queue: QueueNode, key: FlavorResource, amount: int) -> Obstacle:
        def text(value: int) -> str:
            return format_amount(key[1], value)

        def use_of(node: QuotaNode) -> str:
            kind, quota = "ClusterQueue" if node is queue else "cohort", node.subtree_quota.get(key, 0)
            return f"the {kind} {node.name} uses {text(node.usage[key])} on a quota of {text(quota)}"

        needs, left = _needs(key, amount), amount
        tree, free = self._below(queue.root), queue.available(key)
        if len(tree) == 1 and queue.potential_available(key) == queue.subtree_quota[key]:
            return Obstacle("own-quota", f"{needs}, but {use_of(queue)}.", self._holders((queue,), key))
        for node in (queue, *queue.ancestors[:-1]):
            if key in node.ceiling and left > node.ceiling[key] - node.usage[key]:
                limit = node.ceiling[key] - node.subtree_quota[key]
                words = f"{needs}, but {use_of(node)}, and its borrowingLimit is {text(limit)}."
                code = "borrowing-limit" if node is queue else "cohort-limit"
                return Obstacle(code, words, self._holders(self._below(node), key))
            left -= node.local_available(key)

        only = f"only {text(free)}" if free else "none"
        borrowers = tuple(each for each in tree if each is not queue and each.unused(key) < 0)
        if amount <= queue.unused(key) and borrowers:
            policy = queue.spec.preemption.reclaim_within_cohort
            rule = "is Never" if policy == NEVER else f"({policy}) does not let it preempt enough"
            lent = f"the rest is lent to {some([each.name for each in borrowers])}"
            words = f"{needs}, and {use_of(queue)}, but {only} can be had: {lent}, and reclaimWithinCohort {rule}."
            return Obstacle("lent-out", words, self._holders(borrowers, key))
        words = f"{needs}, but {use_of(queue)}, and {only} can be had in the cohort {queue.root.name}"
        if borrowers:
            words += f", where {some([f'{each.name} borrows {text(-each.unused(key))}' for each in borrowers])}"
        keepers = {node.name: idle for node in _off_path(queue, tree) if (idle := node.local_available(key))}
        if kept := sum(keepers.values()):
            words += f". The lendingLimit of {some(list(keepers))} keeps {text(kept)} idle"
        code = "lending-limit" if free + kept >= amount else "cohort-full"
        return Obstacle(code, f"{words}.", self._holders(tree, key))

    def _below(self, node: QuotaNode) -> tuple[QueueNode, ...]:
        """Inactive queues count too, since their Workloads keep their quota."""
        return tuple(queue for queue in self._queues if queue is node or node in queue.ancestors)

    def _find_holders(self, queues: Iterable[QueueNode], key: FlavorResource) -> Sequence[Holder]:
        held = [(holder.usage.get(key, 0), holder.workload) for queue in queues for holder in queue.holders.values()]
        held.sort(key=lambda each: (-each[0], each[1].created, each[1].key))
        return [self.holder(each, f"{format_amount(key[1], amount)} {key[1]}") for amount, each in held if amount]


def _needs(key: FlavorResource, amount: int) -> str:
    return f"It needs {format_amount(key[1], amount)} {key[1]} of the flavour {key[0]}"


def _scarcest(queue: QueueNode, assignment: Assignment) -> FlavorResource:
    """Of the resources that it asks for, this is the one of which the largest share would then be in use."""
    root, usage = queue.root, assignment.usage
    return max(
        usage, key=lambda key: (root.usage[key] + usage[key]) / max(root.subtree_quota.get(key, 0), 1), default=("", "")
    )


def _off_path(queue: QueueNode, tree: Iterable[QueueNode]) -> Iterator[QuotaNode]:
    nodes = dict.fromkeys(node for each in tree for node in (each, *each.ancestors))
    return (node for node in nodes if node is not queue and node not in queue.ancestors)
