"""When inadmissible Workloads are tried again: a whole tree's at once, after a wait that gathers further changes.

The cache asks for that when quota may have been freed. It also happens by a side effect: whenever a ClusterQueue's
status changes, upstream reconciles each Cohort object between the queue and its root, and that wakes the tree. So only
in a nested tree does a waiting Workload soon notice that it could preempt one that was admitted after it was tried.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping
from functools import partial

from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.clusters.systems.kueue.pending import PendingQueue
from towtank.clusters.systems.kueue.quota import Holder, cohorts_above
from towtank.clusters.systems.kueue.settings import BATCH_PERIOD


class Requeuer:
    def __init__(
        self,
        process: Process,
        pending: Mapping[str, PendingQueue],
        parents: Mapping[str, str],
        selects: Callable[[ClusterQueue, str], bool],
        wake: Callable[[], object],
    ) -> None:
        """`parents` has an item for each Cohort object. The cache keeps it and `pending` up to date."""
        self._process, self._queues = process, process.informer(ClusterQueue)
        self._pending, self._parents, self._selects, self._wake = pending, parents, selects, wake
        self._due: set[tuple[object, ...]] = set()
        # By queue, these are the figures of its status as they are, and as upstream would last have written them.
        self._figures: dict[str, Counter[Hashable]] = defaultdict(Counter)
        self._written: dict[str, Counter[Hashable]] = defaultdict(Counter)

    def notify(self, cohort: str, queue: str = "") -> None:
        """Have the cohort's tree tried again, or only the queue if it has no cohort."""
        if (above := cohorts_above(cohort, self._parents)) is not None:
            self._soon(self._requeue, *((above[-1], "") if above else ("", queue)))

    def notify_cohorts_of(self, queue: ClusterQueue) -> None:
        if self._is_nested(queue):
            self.notify(queue.cohort)

    def count(self, old: Holder | None, new: Holder | None) -> None:
        if not (old and new and _counts_as(old) == _counts_as(new)):
            for holder, sign in ((old, -1), (new, 1)):
                if holder is not None:
                    figures, admitted = self._figures[holder.queue], holder.workload.admitted
                    figures[admitted] += sign
                    for key, amount in holder.usage.items():
                        figures[admitted, key] += sign * amount
        self.check_status_soon(old.queue if old else "", new.queue if new else "")

    def check_status_soon(self, *names: str) -> None:
        for name in names if self._parents else ():
            if (queue := self._queues.get("", name)) is not None and self._is_nested(queue):
                self._soon(self._check_status, name)

    def _check_status(self, name: str) -> None:
        figures = self._figures[name]
        figures["pending"] = len(self._pending[name].infos) if name in self._pending else 0
        if figures != self._written[name] and (queue := self._queues.get("", name)) is not None:
            self._written[name] = figures.copy()
            self.notify_cohorts_of(queue)

    def _is_nested(self, queue: ClusterQueue) -> bool:
        """Only a Cohort object can have a parent."""
        return bool(self._parents.get(queue.cohort))

    def _requeue(self, root: str, name: str) -> None:
        for each, pending in self._pending.items():
            if not pending.is_blank and (queue := self._queues.get("", each)) is not None:
                in_scope = root in (cohorts_above(queue.cohort, self._parents) or ()) if root else each == name
                if in_scope and pending.queue_inadmissible(partial(self._selects, queue)):
                    self._wake()

    def _soon(self, action: Callable[..., None], *arguments: str) -> None:
        def act() -> None:
            self._due.remove(call)
            action(*arguments)

        if (call := (action, *arguments)) not in self._due:
            self._due.add(call)
            self._process.call_at(self._process.clock.now + BATCH_PERIOD, act)


def _counts_as(holder: Holder) -> tuple[object, ...]:
    return holder.queue, holder.workload.admitted, holder.usage
