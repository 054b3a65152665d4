"""Fair sharing within a cohort: the lowest share is admitted first, and the highest is preempted first.

`QuotaNode.share` says what a share is. Two queues are compared by the two branches just below their common ancestor.
"""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

from towtank.clusters.systems.kueue.objects.configuration import FINAL_SHARE
from towtank.clusters.systems.kueue.preemption import (
    IN_CLUSTER_QUEUE,
    IN_COHORT_FAIR_SHARING,
    IN_COHORT_RECLAMATION,
    NEVER,
    Need,
    Preemptor,
)
from towtank.clusters.systems.kueue.quota import Holder, QueueNode, QuotaNode, Share, Snapshot, Target, Usage

# A queue's Workloads come in a few sizes, and those of one size all yield or all stay.
_SIZES_KEPT = 8


class Contender(Hashable, Protocol):
    """The head of a queue."""

    @property
    def queue(self) -> QueueNode: ...

    @property
    def usage(self) -> Usage: ...

    @property
    def precedence(self) -> tuple[Any, ...]:
        """The lowest wins between equal shares."""


C = TypeVar("C", bound=Contender)


def in_fair_order(snapshot: Snapshot, contenders: Sequence[C]) -> Iterator[C]:
    """Each tournament sees the usage that the earlier winners have been given meanwhile."""
    trees: dict[QuotaNode, dict[QuotaNode, C]] = defaultdict(dict)
    # Trees share no quota, so upstream takes them in any order.
    for contender in sorted(contenders, key=lambda each: each.precedence):
        trees[contender.queue.root][contender.queue] = contender
    for root, waiting in trees.items():
        standings: dict[C, dict[QuotaNode, tuple[Any, ...]]] = {}
        while len(waiting) > 1:
            standings = standings or {each: _standings(each) for each in waiting.values()}
            winner, changes = _run_tournament(root, waiting, standings), len(snapshot.set_aside)
            assert winner is not None
            yield waiting.pop(winner.queue)
            if len(snapshot.set_aside) != changes:
                standings = {}
        yield from waiting.values()


def _standings(contender: Contender) -> dict[QuotaNode, tuple[Any, ...]]:
    """How each node on its way to the root would stand with its usage added. The lowest is the best."""
    queue, usage, precedence = contender.queue, contender.usage, contender.precedence
    requested = [key for key, amount in usage.items() if amount]
    queue.add_usage(usage)
    standings = {node: (node.borrows(requested), node.share(), precedence) for node in queue.path_below_root}
    queue.remove_usage(usage)
    return standings


def _run_tournament(
    cohort: QuotaNode, waiting: dict[QuotaNode, C], standings: dict[C, dict[QuotaNode, tuple[Any, ...]]]
) -> C | None:
    """Each child puts one head forward, and the cohort passes the best of them upward."""
    entrants = [(child, _run_tournament(child, waiting, standings)) for child in cohort.cohorts]
    entrants += [(queue, waiting[queue]) for queue in cohort.queues if queue in waiting]
    ranked = [(standings[head][child], head) for child, head in entrants if head is not None]
    return min(ranked, key=lambda each: each[0])[1] if ranked else None


# By queue, this has the candidate that is next in turn.
_Candidates = dict[QueueNode, Holder]


class FairPreemptor(Preemptor):
    def __init__(self, snapshot: Snapshot, need: Need, strategies: Sequence[str]) -> None:
        super().__init__(snapshot, need)
        self._strategies = strategies
        self._candidates: _Candidates = {}
        # These come after them. Few of a large cohort's are ever reached.
        self._later: dict[QueueNode, Iterator[Holder]] = {}
        # The first strategy has passed these over.
        self._retry_candidates: _Candidates = {}

    def get_targets(self) -> list[Target]:
        self._find_candidates()
        if not self._candidates:
            return []
        # All shares are worked out as if the Workload had been admitted.
        self.queue.add_usage(self.need.usage)
        fits = self._run_first_strategy() or (len(self._strategies) > 1 and self._run_second_strategy())
        self.queue.remove_usage(self.need.usage)
        if fits:
            self.fill_back()
        targets = self.restore_snapshot()
        return targets if fits else []

    def _find_candidates(self) -> None:
        queues = [self.queue]
        if self.policy.reclaim_within_cohort != NEVER:
            self.snapshot.cohort_searches += 1
            others = (queue for queue in self.queue.root.subtree_queues() if queue is not self.queue)
            queues += [queue for queue in others if queue.holders and queue.borrows(self.need.contested)]
        self._later = {queue: self.candidates_in(queue) for queue in queues}
        self._candidates = {queue: first for queue, later in self._later.items() if (first := next(later, None))}

    def _pop(self, queue: QueueNode) -> Holder:
        holder = self._candidates.pop(queue)
        if (following := next(self._later[queue], None)) is not None:
            self._candidates[queue] = following
        return holder

    def _run_first_strategy(self) -> bool:
        within_nominal = not self.queue.borrows(self.need.contested)
        while (queue := self._next_queue(self.queue.root, self._candidates)) is not None:
            if queue is self.queue:
                self.take(self._pop(queue), IN_CLUSTER_QUEUE)
            elif within_nominal:
                self.take(self._pop(queue), IN_COHORT_RECLAMATION)
            elif (holder := self._first_that_yields(queue)) is not None:
                self.take(holder, IN_COHORT_FAIR_SHARING)
            else:
                continue
            if self._fits_now():
                return True
        return False

    def _first_that_yields(self, queue: QueueNode) -> Holder | None:
        ours, theirs = self._branches(queue)
        new_share, initial_share, by_final_share = ours.share(), theirs.share(), self._strategies[0] == FINAL_SHARE
        if new_share > initial_share or (new_share == initial_share and not by_final_share):
            # A share never rises when a Workload leaves, so none of this queue's can yield.
            self._retry_candidates.setdefault(queue, self._candidates.pop(queue))
            return None
        if not by_final_share:
            return self._pop(queue)
        too_large: deque[Usage] = deque(maxlen=_SIZES_KEPT)
        while queue in self._candidates:
            if (holder := self._pop(queue)).usage not in too_large:
                queue.remove_usage(holder.usage)
                final_share = theirs.share()
                queue.add_usage(holder.usage)
                if new_share <= final_share:
                    return holder
                too_large.append(holder.usage)
            self._retry_candidates.setdefault(queue, holder)
        return None

    def _run_second_strategy(self) -> bool:
        """This is always LessThanInitialShare. It takes at most one more from each queue."""
        while (queue := self._next_queue(self.queue.root, self._retry_candidates)) is not None:
            holder = self._retry_candidates.pop(queue)
            ours, theirs = self._branches(queue)
            if ours.share() < theirs.share():
                self.take(holder, IN_COHORT_FAIR_SHARING)
                if self._fits_now():
                    return True
        return False

    def _fits_now(self) -> bool:
        self.queue.remove_usage(self.need.usage)
        fits = self.workload_fits()
        self.queue.add_usage(self.need.usage)
        return fits

    def _branches(self, other: QueueNode) -> tuple[QuotaNode, QuotaNode]:
        """The children of the nearest common ancestor under which the preemptor's queue and the other one are."""
        ours, theirs = (reversed((queue, *queue.ancestors)) for queue in (self.queue, other))
        return next((one, another) for one, another in zip(ours, theirs, strict=False) if one is not another)

    def _next_queue(self, node: QuotaNode, candidates: _Candidates) -> QueueNode | None:
        """Descend by the highest share to a queue with candidates. Off the preemptor's path, only borrowers count."""
        if isinstance(node, QueueNode):
            return node if node in candidates else None

        def order(queue: QueueNode) -> tuple[Any, ...]:
            """Between equal shares a cohort goes before a queue, and then the first candidates decide."""
            first = candidates[queue]
            return queue.parent is node, not first.evicted, queue is self.queue, first.rank

        by_share: dict[Share, list[QuotaNode]] = defaultdict(list)
        for child in (*node.cohorts, *(queue for queue in node.queues if queue in candidates)):
            if child is self.queue or child in self.queue.ancestors or child.borrows(child.subtree_quota):
                by_share[child.share()].append(child)
        for share in sorted(by_share, reverse=True):
            if found := [queue for child in by_share[share] if (queue := self._next_queue(child, candidates))]:
                return min(found, key=order)
        return None
