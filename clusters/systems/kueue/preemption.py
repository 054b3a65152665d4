"""Chooses the Workloads to evict so that another one fits. Upstream calls this classical preemption."""

from collections.abc import Callable, Iterable, Sequence

from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.quota import Snapshot, Usage, held_by


class Preemptor:
    def __init__(self, snapshot: Snapshot, workload: Workload, queue: str, usage: Usage) -> None:
        """`usage` is what `workload` needs in `queue`."""
        self._snapshot, self._workload, self._queue, self._usage = snapshot, workload, queue, usage
        self._policy = snapshot.queues[queue].preemption
        self._need_preemption = [key for key, amount in usage.items() if amount > snapshot.available(queue, key)]

    def get_targets(self, holders: Iterable[Workload], tie: Callable[[Workload], float]) -> list[Workload]:
        """There are none if no allowed set of them makes enough room. The snapshot is left as it was."""
        policy, snapshot = self._policy, self._snapshot
        if policy.within_cluster_queue == policy.reclaim_within_cohort == "Never":
            return []
        cohort = snapshot.cohort_of(self._queue)
        candidates = [each for each in holders if held_by(each)[0] in cohort and self._is_candidate(each)]
        candidates.sort(key=lambda each: (*self._candidate_order(each), tie(each)))
        within_nominal = not snapshot.would_borrow(self._queue, self._usage)
        # Whoever ends up borrowing has a weaker claim on what other queues use.
        while_borrowing = [
            each for each in candidates if within_nominal or self._in_same_queue(each) or self._yields_to_borrower(each)
        ]
        attempts = [(while_borrowing, True), (candidates, False)]
        if policy.borrow_within_cohort == "Never" and not within_nominal:
            under_nominal = all(snapshot.unused_nominal(self._queue, key) > 0 for key in self._need_preemption)
            attempts = attempts[::-1] if under_nominal and while_borrowing != candidates else attempts[:1]
        for allowed, allow_borrowing in attempts:
            if targets := self._minimal_preemptions(allowed, allow_borrowing=allow_borrowing):
                return targets
        return []

    def _minimal_preemptions(self, candidates: Sequence[Workload], *, allow_borrowing: bool) -> list[Workload]:
        """Take candidates in order until the Workload fits."""
        taken: list[Workload] = []
        for candidate in candidates:
            if self._workload_fits(allow_borrowing):
                break
            if self._in_same_queue(candidate) or self._queue_is_borrowing(candidate):
                self._snapshot.remove_usage(*held_by(candidate))
                taken.append(candidate)
        if fits := self._workload_fits(allow_borrowing):
            taken = self._fill_back(taken, allow_borrowing)
        for workload in taken:
            self._snapshot.add_usage(*held_by(workload))
        return taken if fits else []

    def _fill_back(self, taken: Sequence[Workload], allow_borrowing: bool) -> list[Workload]:
        """Put back, last first, each of those taken without which there is room too. Returns the rest."""
        targets = []
        for workload in reversed(taken):
            self._snapshot.add_usage(*held_by(workload))
            if not self._workload_fits(allow_borrowing):
                self._snapshot.remove_usage(*held_by(workload))
                targets.append(workload)
        return targets

    def _workload_fits(self, allow_borrowing: bool) -> bool:
        if not allow_borrowing and self._snapshot.would_borrow(self._queue, self._usage):
            return False
        return self._snapshot.fits(self._queue, self._usage)

    def _is_candidate(self, other: Workload) -> bool:
        if not any(key in held_by(other)[1] for key in self._need_preemption):
            return False
        same_queue, workload = self._in_same_queue(other), self._workload
        if not same_queue and not self._queue_is_borrowing(other):
            return False
        match self._policy.within_cluster_queue if same_queue else self._policy.reclaim_within_cohort:
            case "LowerPriority":
                return other.priority < workload.priority
            case "LowerOrNewerEqualPriority":
                return (other.priority, -other.queued_at) < (workload.priority, -workload.queued_at)
            case rule:
                return rule == "Any"

    def _candidate_order(self, other: Workload) -> tuple[bool, bool, int, int]:
        """Those that are evicted already come first, then other queues', the least important, and the newest."""
        status = other.status
        assert status.reservation is not None
        return status.eviction is None, self._in_same_queue(other), other.priority, -int(status.reservation.at)

    def _in_same_queue(self, other: Workload) -> bool:
        return held_by(other)[0] == self._queue

    def _queue_is_borrowing(self, other: Workload) -> bool:
        return any(self._snapshot.unused_nominal(held_by(other)[0], key) < 0 for key in self._need_preemption)

    def _yields_to_borrower(self, other: Workload) -> bool:
        threshold = self._policy.max_priority_threshold
        return (
            self._policy.borrow_within_cohort != "Never"
            and other.priority < self._workload.priority
            and (threshold is None or other.priority <= threshold)
        )
