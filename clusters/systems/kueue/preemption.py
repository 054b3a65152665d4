"""Chooses the Workloads to evict so that another one fits.

A `Preemptor` takes candidates until the Workload fits, and then gives back those that it did not need. Which
candidates it takes, and in which order, is up to classical preemption, which is here, or to `fair_sharing`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cmp_to_key
from heapq import merge

from msgspec import Struct

from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.quota import FlavorResource, Holder, QueueNode, QuotaNode, Snapshot, Target, Usage

# These are the causes of a preemption.
IN_CLUSTER_QUEUE = "InClusterQueue"
IN_COHORT_RECLAMATION = "InCohortReclamation"
IN_COHORT_FAIR_SHARING = "InCohortFairSharing"
IN_COHORT_RECLAIM_WHILE_BORROWING = "InCohortReclaimWhileBorrowing"

_CAUSE_WORDS = {
    IN_CLUSTER_QUEUE: "prioritization in the ClusterQueue",
    IN_COHORT_RECLAMATION: "reclamation within the cohort",
    IN_COHORT_FAIR_SHARING: "Fair Sharing within the cohort",
    IN_COHORT_RECLAIM_WHILE_BORROWING: "reclamation within the cohort while borrowing",
}
NEVER = "Never"


def preemption_message(preemptor: Workload, cause: str, its_queue: QueueNode, targets_queue: QueueNode) -> str:
    return (
        f"Preempted to accommodate a workload (UID: {preemptor.uid}, JobUID: {preemptor.owner or 'UNKNOWN'}) due to "
        f"{_CAUSE_WORDS[cause]}; preemptor path: {its_queue.path}; preemptee path: {targets_queue.path}"
    )


class Need(Struct, frozen=True):
    """What a Workload needs room for."""

    workload: Workload
    queue: QueueNode
    usage: Usage
    # Only those who hold one of these are candidates.
    contested: Sequence[FlavorResource]
    # If the pods need places in a topology, this says whether they have them now.
    has_places: Callable[[], bool] | None = None


class Preemptor(ABC):
    def __init__(self, snapshot: Snapshot, need: Need) -> None:
        self.snapshot, self.need, self.queue, self.policy = snapshot, need, need.queue, need.queue.spec.preemption
        # Their usage has been removed from the snapshot.
        self.taken: list[Target] = []

    @abstractmethod
    def get_targets(self) -> list[Target]:
        """There are none if no allowed set of them makes enough room. The snapshot is left as it was."""

    def candidates_in(self, queue: QueueNode) -> Iterator[Holder]:
        """The holders that the policy lets the Workload preempt, in the order in which they are taken."""
        candidates = self._allowed_in(queue)
        if queue.spec.usage_based_admission and self.snapshot.local_queue_usage is not None:
            return iter(_sorted_by_usage(candidates, self.snapshot.local_queue_usage))
        return candidates

    def _allowed_in(self, queue: QueueNode) -> Iterator[Holder]:
        policy = self.policy.within_cluster_queue if queue is self.queue else self.policy.reclaim_within_cohort
        for holder in preemptible_in(queue, policy, self.need.workload):
            if not holder.usage.keys().isdisjoint(self.need.contested):
                yield holder

    def may_stay_within_quota(self) -> bool:
        """If the queue would borrow even without its own candidates, it would with any targets."""
        over = {key: amount - self.queue.unused(key) for key, amount in self.need.usage.items()}
        candidates = self._allowed_in(self.queue)
        while max(over.values(), default=0) > 0:
            if (holder := next(candidates, None)) is None:
                return False
            over = {key: amount - holder.usage.get(key, 0) for key, amount in over.items()}
        return True

    def take(self, holder: Holder, cause: str) -> None:
        self.snapshot.remove_workload(holder)
        self.taken.append(Target(holder, cause))

    def workload_fits(self, *, allow_borrowing: bool = True) -> bool:
        need = self.need
        if not allow_borrowing and self.queue.would_borrow(need.usage):
            return False
        return self.queue.fits(need.usage) and (need.has_places is None or need.has_places())

    def fill_back(self, *, allow_borrowing: bool = True) -> None:
        """Give back, last first, each one without which there is room too. The last one taken is always needed."""
        needed = self.taken[-1:]
        for target in reversed(self.taken[:-1]):
            self.snapshot.add_workload(target.holder)
            if not self.workload_fits(allow_borrowing=allow_borrowing):
                self.snapshot.remove_workload(target.holder)
                needed.append(target)
        self.taken = needed[::-1]

    def restore_snapshot(self) -> list[Target]:
        """Returns those that had been taken."""
        targets, self.taken = self.taken, []
        for target in targets:
            self.snapshot.add_workload(target.holder)
        return targets


def preemptible_in(queue: QueueNode, policy: str, preemptor: Workload) -> Iterator[Holder]:
    """The holders whose priority and age let the policy take them, whatever they hold."""
    priority, takes_equals = preemptor.priority, policy == "LowerOrNewerEqualPriority"
    for holder in queue.ranked_holders if policy != NEVER else ():
        other = holder.workload
        if policy == "Any" or other.priority < priority:
            yield holder
        elif takes_equals and other.priority == priority:
            if other.queued_at > preemptor.queued_at:
                yield holder
        elif not holder.evicted:
            # The rest have at least this one's priority.
            return


def _sorted_by_usage(candidates: Iterable[Holder], usage_of: Callable[[Workload], float]) -> list[Holder]:
    """Put the LocalQueue that has used most first. Upstream tells LocalQueues apart here by name, not by namespace."""
    holders = list(candidates)
    one_of_each = {(each.workload.namespace, each.workload.queue): each.workload for each in holders}
    of_queue = {queue: usage_of(workload) for queue, workload in one_of_each.items()}
    usage = {each: of_queue[each.workload.namespace, each.workload.queue] for each in holders}

    def compare(one: Holder, other: Holder) -> int:
        if one.evicted != other.evicted:
            return -1 if one.evicted else 1
        if one.workload.queue != other.workload.queue and usage[one] != usage[other]:
            return -1 if usage[one] > usage[other] else 1
        return -1 if one.rank < other.rank else 1

    return sorted(usage, key=cmp_to_key(compare))


# Candidates are taken in the order of these claims. Those outside a subtree whose own quota has room for the Workload
# come first, then those that it can claim only by priority, and then those of its own queue.
_HIERARCHY, _PRIORITY, _SAME_QUEUE = range(3)


class _Source(Struct, frozen=True):
    """A queue in which the Workload may preempt."""

    queue: QueueNode
    claim: int
    # The nodes from the queue up to below the preemptor's nearest ancestor. It is safe once one is within its quota.
    branch: tuple[QuotaNode, ...] = ()


class ClassicalPreemptor(Preemptor):
    def get_targets(self) -> list[Target]:
        may_stay_within_quota = self.may_stay_within_quota()
        sources = [each for each in self._sources(may_stay_within_quota) if any(self._allowed_in(each.queue))]
        for allow_borrowing in self._attempts({source.claim for source in sources}) if sources else ():
            if (allow_borrowing or may_stay_within_quota) and self._take_until_it_fits(sources, allow_borrowing):
                self.fill_back(allow_borrowing=allow_borrowing)
                return self.restore_snapshot()
            self.restore_snapshot()
        return []

    def _attempts(self, claims: set[int]) -> tuple[bool, ...]:
        """Whether each attempt may end with the queue borrowing. One that may not has more candidates."""
        forbidden = self.policy.borrow_within_cohort == NEVER
        under_nominal = all(self.queue.unused(key) > 0 for key in self.need.contested)
        if claims <= {_SAME_QUEUE} or (forbidden and not under_nominal):
            return (True,)
        return (False, True) if forbidden and _HIERARCHY not in claims else (True, False)

    def _take_until_it_fits(self, sources: Iterable[_Source], allow_borrowing: bool) -> bool:
        """The candidates are merged lazily, since few of a large cohort's are ever reached."""

        def order(each: tuple[Target, _Source]) -> tuple[object, ...]:
            return not each[0].holder.evicted, each[1].claim, each[0].holder.rank

        for target, source in merge(*(self._offers(source, allow_borrowing) for source in sources), key=order):
            if self._still_borrows(source):
                self.take(target.holder, target.cause)
                if self.workload_fits(allow_borrowing=allow_borrowing):
                    return True
        return False

    def _offers(self, source: _Source, allow_borrowing: bool) -> Iterator[tuple[Target, _Source]]:
        only_while_borrowing = allow_borrowing and source.claim == _PRIORITY
        if only_while_borrowing and self.policy.borrow_within_cohort == NEVER:
            return
        for holder in self.candidates_in(source.queue):
            if not self._still_borrows(source):
                return
            if source.claim == _PRIORITY and self._yields_to_a_borrower(holder):
                yield Target(holder, IN_COHORT_RECLAIM_WHILE_BORROWING), source
            elif not only_while_borrowing:
                yield Target(holder, IN_CLUSTER_QUEUE if source.claim == _SAME_QUEUE else IN_COHORT_RECLAMATION), source

    def _still_borrows(self, source: _Source) -> bool:
        for node in source.branch:  # noqa: SIM110 - this is asked twice for every candidate
            if not node.borrows(self.need.contested):
                return False
        return True

    def _sources(self, may_stay_within_quota: bool) -> Iterator[_Source]:
        """Queues that no attempt could take from are left out, which spares most blocked heads a look at the cohort."""
        yield _Source(self.queue, _SAME_QUEUE)
        if self.policy.reclaim_within_cohort == NEVER:
            return
        below: QuotaNode = self.queue
        claim, remaining = _PRIORITY, self.need.usage
        for cohort in self.queue.ancestors:
            if not below.would_borrow(remaining):
                claim = _HIERARCHY
            if claim == _HIERARCHY or may_stay_within_quota or self.policy.borrow_within_cohort != NEVER:
                self.snapshot.cohort_searches += 1
                for queue, branch in self._borrowers(cohort, below, ()):
                    yield _Source(queue, claim, branch)
            if cohort.parent is None:
                return
            remaining = {key: max(0, amount - below.local_available(key)) for key, amount in remaining.items()}
            below = cohort

    def _borrowers(
        self, cohort: QuotaNode, skip: QuotaNode, branch: tuple[QuotaNode, ...]
    ) -> Iterator[tuple[QueueNode, tuple[QuotaNode, ...]]]:
        """The queues under the cohort whose whole branch borrows what is contested."""
        for child in cohort.cohorts:
            if child is not skip and child.borrows(self.need.contested):
                yield from self._borrowers(child, skip, (child, *branch))
        for queue in cohort.queues:
            if queue is not skip and queue.holders and queue.borrows(self.need.contested):
                yield queue, (queue, *branch)

    def _yields_to_a_borrower(self, holder: Holder) -> bool:
        priority, threshold = holder.workload.priority, self.policy.max_priority_threshold
        return (
            self.policy.borrow_within_cohort != NEVER
            and priority < self.need.workload.priority
            and (threshold is None or priority <= threshold)
        )
