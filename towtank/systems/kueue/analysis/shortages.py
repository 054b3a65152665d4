"""Which rule of quota a Workload runs into. A run's causes and a forecast's reasons both come from here.

Kueue says only how much more is needed. The same shortage may be owed to the queue's own quota, to a limit on borrowing
or on lending, or to others who have borrowed. The model's own tree of cohorts shows which. A limit is named only if the
Workload would fit without it, or without it and the others that are named with it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeVar

from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.flavors import Assignment, Mode
from towtank.clusters.systems.kueue.quota import FlavorResource, QueueNode, QuotaNode, Snapshot
from towtank.clusters.systems.kueue.reasons import Reason

N = TypeVar("N", bound=QuotaNode)

# The rules go from the one that is nearest to admitting a Workload to the one that is furthest.
_RULES = (
    TOPOLOGY := "topology",
    LENT_OUT := "lent-out",
    LENDING_LIMIT := "lending-limit",
    BORROWING_LIMIT := "borrowing-limit",
    COHORT_LIMIT := "cohort-limit",
    OWN_QUOTA := "own-quota",
    COHORT_FULL := "cohort-full",
    TOO_LARGE := "too-large",
    NO_FLAVOR := "no-flavor",
)


class Want(NamedTuple):
    """One of Kueue's reasons. If it is about quota, the Workload needs `amount` of it."""

    reason: Reason
    amount: int = 0

    @property
    def key(self) -> FlavorResource:
        return self.reason.flavor, self.reason.resource


class Shortage(NamedTuple):
    rule: str
    want: Want
    # This queue or cohort has the quota or the limit. For a lending limit and for quota lent out, it is the root.
    owner: QuotaNode
    # No job's finish can remove it.
    is_final: bool = False
    # Under a limit, all of these must be raised: the borrowing limits from its queue up, and the lending limits.
    limited: Sequence[QuotaNode] = ()
    keepers: Sequence[QuotaNode] = ()

    @property
    def distance(self) -> tuple[bool, int]:
        return self.is_final, _RULES.index(self.rule)


def wants_of(queue: QueueNode, assignment: Assignment) -> list[Want]:
    """The search for flavours ends at the first pod set that can have none, so only that one's reasons count."""
    return [
        Want(reason, _amount(queue, reason))
        for reason in assignment.reasons
        if assignment.mode is not Mode.NO_FIT or reason.pod_set == assignment.reasons[-1].pod_set
    ]


def _amount(queue: QueueNode, reason: Reason) -> int:
    if reason.code == reasons.WAITING_FOR_QUOTA:
        return reason.missing + queue.available((reason.flavor, reason.resource))
    return reason.assumed + reason.requested if reason.code == reasons.EXCEEDS_MAX_QUOTA else 0


class Cohorts:
    """Who borrows and who keeps quota idle, in each tree of a snapshot. Call `update` when a queue's usage changes."""

    def __init__(self, snapshot: Snapshot) -> None:
        # Inactive queues count too, since their Workloads keep their quota.
        self.queues_below: dict[QuotaNode, list[QueueNode]] = defaultdict(list)
        # These three are by root and key.
        self._borrowed: dict[tuple[QuotaNode, FlavorResource], dict[QueueNode, int]] = defaultdict(dict)
        self._idle: dict[tuple[QuotaNode, FlavorResource], dict[QuotaNode, int]] = defaultdict(dict)
        self._kept: dict[tuple[QuotaNode, FlavorResource], dict[QuotaNode, int]] = defaultdict(dict)
        self._lending_limits: dict[tuple[QuotaNode, FlavorResource], int] = {}
        for queue in snapshot.queues.values():
            for node in (queue, *queue.ancestors):
                self.queues_below[node].append(queue)
            self.update(queue, queue.root.subtree_quota)
        for node in self.queues_below:
            for flavor in node.flavors if node.parent else ():
                for resource, limit in flavor.lending_limit.items():
                    key = flavor.name, resource
                    self._lending_limits[node, key] = limit
                    if (kept := node.subtree_quota.get(key, 0) - limit) > 0:
                        self._kept[node.root, key][node] = kept

    def update(self, queue: QueueNode, keys: Iterable[FlavorResource]) -> None:
        for key in keys if queue.parent else ():
            _keep_if_positive(self._borrowed[queue.root, key], queue, -queue.unused(key))
            for node in (queue, *queue.ancestors[:-1]):
                _keep_if_positive(self._idle[queue.root, key], node, node.local_available(key))

    def borrowers(self, queue: QueueNode, key: FlavorResource) -> dict[QueueNode, int]:
        """How much each other queue of its tree borrows."""
        found = dict(self._borrowed[queue.root, key])
        found.pop(queue, None)
        return found

    def keepers(self, queue: QueueNode, key: FlavorResource, *, empty: bool = False) -> dict[QuotaNode, int]:
        """How much each lending limit keeps idle and out of the queue's reach, or would if nothing were in use."""
        found = dict((self._kept if empty else self._idle)[queue.root, key])
        for node in (queue, *queue.ancestors):
            found.pop(node, None)
        return found

    def _lenders(self, queue: QueueNode, key: FlavorResource, beyond: int, *, empty: bool) -> list[QuotaNode] | None:
        """Whose lending limits must rise for `beyond` more to reach the queue. None if less than that is kept idle."""
        kept = self.keepers(queue, key, empty=empty)
        if beyond > sum(kept.values()):
            return None
        found: list[QuotaNode] = []
        passing: Counter[QuotaNode] = Counter()
        while beyond > 0:
            largest = max(kept, key=kept.__getitem__)
            # Nothing gets out of a cohort that keeps quota already, so its limit comes first, and may be enough.
            keeper = next((each for each in reversed(largest.ancestors) if each in kept), largest)
            found.append(keeper)
            freed = min(beyond, kept.pop(keeper))
            beyond -= freed
            # A cohort that lends all that it has now may come to its limit with what is freed below it.
            for cohort in (each for each in keeper.ancestors if each not in queue.ancestors and each not in found):
                passing[cohort] += freed
                lends = cohort.subtree_quota[key] if empty else cohort.unused(key)
                if lends + passing[cohort] > self._lending_limits.get((cohort, key), math.inf):
                    found.append(cohort)
        return found

    def shortages(self, queue: QueueNode, wants: Sequence[Want]) -> list[Shortage]:
        """The worst shortage of each flavour, with the nearest first."""
        by_flavor: dict[str, list[Shortage]] = defaultdict(list)
        for want in wants:
            by_flavor[want.reason.flavor].append(self._shortage(queue, want))
        # It is no use to wait for one resource of a flavour that can never have enough of another.
        worst = (max(each, key=lambda shortage: shortage.distance) for each in by_flavor.values())
        return sorted(worst, key=lambda shortage: shortage.distance)

    def _shortage(self, queue: QueueNode, want: Want) -> Shortage:
        reason = want.reason
        match reason.code:
            case reasons.WAITING_FOR_QUOTA:
                return self._in_use(queue, want)
            case reasons.EXCEEDS_MAX_QUOTA:
                # In an emptier cluster, its earlier pod sets might take another flavour.
                is_final = reason.requested > reason.capacity or len(queue.flavors_for[reason.resource]) == 1
                return self._out_of_reach(queue, want)._replace(is_final=is_final)
            case reasons.TOPOLOGY_NO_FIT:
                return Shortage(TOPOLOGY, want, queue)
        return Shortage(NO_FLAVOR, want, queue, is_final=reason.code != reasons.TOPOLOGY_FLAVORS)

    def _in_use(self, queue: QueueNode, want: Want) -> Shortage:
        key, root = want.key, queue.root
        if want.amount <= queue.unused(key) and self.borrowers(queue, key):
            return Shortage(LENT_OUT, want, root)
        limited, left = limits_in_the_way(queue, want)
        keepers = self._lenders(queue, key, left - root.unused(key), empty=False)
        if shortage := _of_limits(queue, want, limited, keepers):
            return shortage
        if queue.potential_available(key) <= queue.subtree_quota.get(key, 0):
            return Shortage(OWN_QUOTA, want, queue)
        return Shortage(COHORT_FULL, want, root)

    def _out_of_reach(self, queue: QueueNode, want: Want) -> Shortage:
        """This is `_in_use` for a tree in which nothing is in use."""
        key, root = want.key, queue.root
        left, limited = want.amount, []
        for node in (queue, *queue.ancestors)[:-1]:
            if left > node.ceiling.get(key, left):
                limited.append(node)
            left -= self._kept[root, key].get(node, 0)
        keepers = self._lenders(queue, key, left - root.subtree_quota.get(key, 0), empty=True)
        return _of_limits(queue, want, limited, keepers) or Shortage(TOO_LARGE, want, queue)


def limits_in_the_way(queue: QueueNode, want: Want) -> tuple[list[QuotaNode], int]:
    """The nodes whose borrowing limit it would break, from its queue up, and how much it needs of the root."""
    key, left, limited = want.key, want.amount, []
    for node in (queue, *queue.ancestors)[:-1]:
        if key in node.ceiling and left > node.ceiling[key] - node.usage[key]:
            limited.append(node)
        left -= node.local_available(key)
    return limited, left


def _of_limits(
    queue: QueueNode, want: Want, limited: list[QuotaNode], keepers: list[QuotaNode] | None
) -> Shortage | None:
    """There is no shortage of this sort if the tree would have too little even without its limits."""
    if keepers is None:
        return None
    if not limited:
        return Shortage(LENDING_LIMIT, want, queue.root, keepers=keepers) if keepers else None
    rule = BORROWING_LIMIT if limited[0] is queue else COHORT_LIMIT
    return Shortage(rule, want, limited[0], limited=limited, keepers=keepers)


def branch_of(queue: QueueNode, other: QueueNode) -> QuotaNode:
    """Fair sharing compares two queues by their branches just below their common ancestor."""
    return next(node for node in (queue, *queue.ancestors) if node.parent in other.ancestors)


def share_ratio(queue: QueueNode, wants: Iterable[Want], rivals: Iterable[QueueNode]) -> float:
    """How many times a rival's share the queue's would be with what it wants, at equal weights.

    It is the largest such ratio, and at least 1. It is 0 if no rival's branch borrows, since no weight helps then.
    """
    shares = [(branch_of(queue, rival), branch_of(rival, queue).share().value) for rival in rivals]
    usage = {want.key: want.amount for want in wants}
    queue.add_usage(usage)
    ratio = max((max(1.0, branch.share().value / theirs) for branch, theirs in shares if theirs), default=0.0)
    queue.remove_usage(usage)
    return ratio


def borrowing_limit(node: QuotaNode, key: FlavorResource) -> int:
    return node.ceiling[key] - node.subtree_quota[key]


def _keep_if_positive(amounts: dict[N, int], node: N, amount: int) -> None:
    if amount > 0:
        amounts[node] = amount
    else:
        amounts.pop(node, None)
