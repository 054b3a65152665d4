"""Chooses the Workloads to evict so that another one fits."""

from collections.abc import Callable, Iterable, Sequence

from towtank.clusters.systems.kueue.objects import Workload
from towtank.clusters.systems.kueue.queues import queued_at
from towtank.clusters.systems.kueue.quota import Quotas, Usage, held_by


class VictimSearch:
    def __init__(self, quotas: Quotas, workload: Workload, queue: str, usage: Usage) -> None:
        """`usage` is what `workload` needs in `queue`."""
        self._quotas, self._workload, self._queue, self._usage = quotas, workload, queue, usage
        self._policy = quotas.queues[queue].preemption
        self._scarce = [slot for slot, amount in usage.items() if amount > quotas.available(queue, slot)]

    def among(self, holders: Iterable[Workload], tie: Callable[[Workload], float]) -> list[Workload]:
        """Empty if no allowed set of victims makes enough room. The quotas are left as they were."""
        policy = self._policy
        if policy.within_cluster_queue == policy.reclaim_within_cohort == "Never":
            return []
        cohort = self._quotas.cohort_of(self._queue)
        candidates = [each for each in holders if held_by(each)[0] in cohort and self._is_candidate(each)]
        candidates.sort(key=lambda each: (*self._rank(each), tie(each)))
        entitled = not self._quotas.would_borrow(self._queue, self._usage)
        # Whoever ends up borrowing has a weaker claim on what other queues use.
        while_borrowing = [each for each in candidates if entitled or self._is_own(each) or self._yields(each)]
        attempts = [(while_borrowing, True), (candidates, False)]
        if policy.borrow_within_cohort == "Never" and not entitled:
            below_nominal = all(self._quotas.unused_nominal(self._queue, slot) > 0 for slot in self._scarce)
            attempts = attempts[::-1] if below_nominal and while_borrowing != candidates else attempts[:1]
        for allowed, may_borrow in attempts:
            if victims := self._fewest(allowed, may_borrow=may_borrow):
                return victims
        return []

    def _is_own(self, other: Workload) -> bool:
        return held_by(other)[0] == self._queue

    def _is_candidate(self, other: Workload) -> bool:
        if not any(slot in held_by(other)[1] for slot in self._scarce):
            return False
        own, priority = self._is_own(other), self._workload.priority
        if not own and not self._is_borrowed(other):
            return False
        match self._policy.within_cluster_queue if own else self._policy.reclaim_within_cohort:
            case "LowerPriority":
                return other.priority < priority
            case "LowerOrNewerEqualPriority":
                return (other.priority, -queued_at(other)) < (priority, -queued_at(self._workload))
            case rule:
                return rule == "Any"

    def _is_borrowed(self, other: Workload) -> bool:
        return any(self._quotas.unused_nominal(held_by(other)[0], slot) < 0 for slot in self._scarce)

    def _yields(self, other: Workload) -> bool:
        """Whether another queue's Workload must give way even to a borrower."""
        threshold = self._policy.max_priority_threshold
        return (
            self._policy.borrow_within_cohort != "Never"
            and other.priority < self._workload.priority
            and (threshold is None or other.priority <= threshold)
        )

    def _rank(self, other: Workload) -> tuple[bool, bool, int, int]:
        """First those that are on their way out, then other queues', the least important, and the newest."""
        status = other.status
        assert status.reservation is not None
        return status.eviction is None, self._is_own(other), other.priority, -int(status.reservation.at)

    def _fewest(self, candidates: Sequence[Workload], *, may_borrow: bool) -> list[Workload]:
        """Take candidates until there is room, and then spare those that turn out not to be needed."""
        quotas = self._quotas

        def has_room() -> bool:
            within_rights = may_borrow or not quotas.would_borrow(self._queue, self._usage)
            return within_rights and quotas.fits(self._queue, self._usage)

        taken: list[Workload] = []
        for candidate in candidates:
            if has_room():
                break
            if self._is_own(candidate) or self._is_borrowed(candidate):
                quotas.remove(*held_by(candidate))
                taken.append(candidate)
        victims: list[Workload] = []
        enough = has_room()
        for candidate in reversed(taken):
            quotas.add(*held_by(candidate))
            if enough and not has_room():
                quotas.remove(*held_by(candidate))
                victims.append(candidate)
        for victim in victims:
            quotas.add(*held_by(victim))
        return victims
