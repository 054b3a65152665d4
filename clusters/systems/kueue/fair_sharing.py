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


_Candidates = dict[QueueNode, deque[Holder]]


class FairPreemptor(Preemptor):
    def __init__(self, snapshot: Snapshot, need: Need, strategies: Sequence[str]) -> None:
        super().__init__(snapshot, need)
        self._strategies = strategies
        # The first strategy has passed these over.
        self._retry_candidates: _Candidates = defaultdict(deque)

    def get_targets(self) -> list[Target]:
        if not (candidates := self._find_candidates()):
            return []
        # All shares are worked out as if the Workload had been admitted.
        self.queue.add_usage(self.need.usage)
        fits = self._run_first_strategy(candidates) or (len(self._strategies) > 1 and self._run_second_strategy())
        self.queue.remove_usage(self.need.usage)
        if fits:
            self.fill_back()
        targets = self.restore_snapshot()
        return targets if fits else []

    def _find_candidates(self) -> _Candidates:
        queues = [self.queue]
        if self.policy.reclaim_within_cohort != NEVER:
            self.snapshot.cohort_searches += 1
            others = (queue for queue in self.queue.root.subtree_queues() if queue is not self.queue)
            queues += [queue for queue in others if queue.holders and queue.borrows(self.need.contested)]
        return {queue: found for queue in queues if (found := deque(self.candidates_in(queue)))}

    def _run_first_strategy(self, candidates: _Candidates) -> bool:
        within_nominal = not self.queue.borrows(self.need.contested)
        while (queue := self._next_queue(self.queue.root, candidates)) is not None:
            if queue is self.queue:
                self.take(candidates[queue].popleft(), IN_CLUSTER_QUEUE)
            elif within_nominal:
                self.take(candidates[queue].popleft(), IN_COHORT_RECLAMATION)
            elif (holder := self._first_that_yields(queue, candidates[queue])) is not None:
                self.take(holder, IN_COHORT_FAIR_SHARING)
            else:
                continue
            if self._fits_now():
                return True
        return False

    def _first_that_yields(self, queue: QueueNode, candidates: deque[Holder]) -> Holder | None:
        ours, theirs = self._branches(queue)
        new_share, initial_share = ours.share(), theirs.share()
        while candidates:
            holder = candidates.popleft()
            if self._strategies[0] == FINAL_SHARE:
                queue.remove_usage(holder.usage)
                yields = new_share <= theirs.share()
                queue.add_usage(holder.usage)
            else:
                yields = new_share < initial_share
            if yields:
                return holder
            self._retry_candidates[queue].append(holder)
        return None

    def _run_second_strategy(self) -> bool:
        """This is always LessThanInitialShare. It takes at most one more from each queue."""
        while (queue := self._next_queue(self.queue.root, self._retry_candidates)) is not None:
            holder = self._retry_candidates.pop(queue)[0]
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
            return node if candidates.get(node) else None

        def order(queue: QueueNode) -> tuple[Any, ...]:
            """Between equal shares a cohort goes before a queue, and then the first candidates decide."""
            first = candidates[queue][0]
            return queue.parent is node, not first.evicted, queue is self.queue, first.rank

        by_share: dict[Share, list[QuotaNode]] = defaultdict(list)
        for child in (*node.cohorts, *(queue for queue in node.queues if candidates.get(queue))):
            if child is self.queue or child in self.queue.ancestors or child.borrows(child.subtree_quota):
                by_share[child.share()].append(child)
        for share in sorted(by_share, reverse=True):
            if found := [queue for child in by_share[share] if (queue := self._next_queue(child, candidates))]:
                return min(found, key=order)
        return None
