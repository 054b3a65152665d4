"""What one scheduling cycle decides about the heads of the queues. It makes no calls: the `scheduler` acts on it."""

from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import partial
from itertools import chain

from msgspec import Struct

from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.assignments import KnownAssignments
from towtank.clusters.systems.kueue.fair_sharing import in_fair_order
from towtank.clusters.systems.kueue.flavors import Assignment, FlavorAssigner, Mode
from towtank.clusters.systems.kueue.objects.checks import REJECTED, RETRY
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.clusters.systems.kueue.objects.workload import PodSetAssignment, Workload
from towtank.clusters.systems.kueue.pending import Info, ScanProgress
from towtank.clusters.systems.kueue.quota import QueueNode, Snapshot, Target, Usage
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.clusters.systems.kueue.topology.second_pass import needs_replacement

_NOT_ASSIGNED = Assignment()


class Outcome(Enum):
    """The first three call for a write. Each of the others is a reason to requeue the head."""

    ADMIT = auto()
    PENDING_PREEMPTION = auto()
    # A failed node of its topology cannot be replaced.
    EVICT = auto()
    # An earlier head of this cycle took its room or its targets.
    SKIPPED = auto()
    NO_FIT = auto()
    PREEMPTION_NO_CANDIDATES = auto()
    PREEMPTION_GATED = auto()
    NAMESPACE_MISMATCH = auto()
    FAILED_CHECKS = auto()


class Entry(Struct, eq=False):
    """The head of one ClusterQueue, with what this cycle has found out about it."""

    info: Info
    queue: QueueNode
    assignment: Assignment = _NOT_ASSIGNED
    outcome: Outcome | None = None
    # These say why it gets no quota in this cycle.
    inadmissible: tuple[Reason, ...] = ()

    @property
    def workload(self) -> Workload:
        return self.info.workload

    @property
    def usage(self) -> Usage:
        """In a second pass the Workload has its quota already."""
        return {} if self.info.is_second_pass else self.assignment.usage

    @property
    def precedence(self) -> tuple[int, int, bool, float]:
        """Upstream draws lots between equals in every cycle, so one that is blocked keeps none waiting for long."""
        return self.info.rank[0], self.info.rank[1], not self.assignment.is_viable, self.info.tie

    def end(self, outcome: Outcome, code: str = "") -> None:
        self.outcome = outcome
        self.inadmissible = (Reason(code, self.queue.name),) if code else self.assignment.sorted_reasons

    def is_tried_again_at_once(self) -> bool:
        """Otherwise it is inadmissible: its queue passes over it until quota is freed."""
        if self.info.progress.next_flavors:
            return True
        if self.queue.spec.strict_fifo:
            return self.outcome is not Outcome.NAMESPACE_MISMATCH
        return self.outcome in (Outcome.SKIPPED, Outcome.PENDING_PREEMPTION)


class Cycle:
    def __init__(
        self,
        snapshot: Snapshot,
        configuration: Configuration,
        selects: Callable[[ClusterQueue, str], bool],
        delays_topology: Callable[[Workload, ClusterQueue, str], bool],
        known: KnownAssignments | None = None,
    ) -> None:
        """`selects` says whether a queue serves a namespace, and `delays_topology` is given a flavour's name."""
        self._snapshot, self._configuration, self._known = snapshot, configuration, known
        self._selects, self._delays_topology = selects, delays_topology
        # These are the targets of the entries so far, by key.
        self._preempted: dict[str, Target] = {}

    def nominate(self, info: Info, queue_name: str) -> Entry:
        entry, workload = Entry(info, self._snapshot.queues[queue_name]), info.workload
        if workload.status.checks and workload.checks_in(RETRY, REJECTED):
            info.progress = ScanProgress()
            entry.end(Outcome.FAILED_CHECKS, reasons.FAILED_CHECKS)
        elif not self._selects(entry.queue.spec, workload.namespace):
            info.progress = ScanProgress()
            entry.end(Outcome.NAMESPACE_MISMATCH, reasons.NAMESPACE_MISMATCH)
        else:
            # Progress from the cycle just before always counts. Older progress counts if the queue has not changed.
            progress = info.progress
            if progress.next_flavors and progress.cycle < min(self._snapshot.cycle - 1, entry.queue.changed_in_cycle):
                info.progress = ScanProgress()
            self._assign(entry)
        return entry

    def in_order(self, entries: Sequence[Entry]) -> Iterable[Entry]:
        """With fair sharing, the order depends on what becomes of the earlier entries, so it is worked out lazily."""
        nominated = [entry for entry in entries if entry.outcome is None]
        if len(nominated) == 1:
            return nominated
        second_passes = [entry for entry in nominated if entry.info.is_second_pass]
        heads = [entry for entry in nominated if not entry.info.is_second_pass]
        if self._configuration.preemption_strategies:
            return chain(second_passes, in_fair_order(self._snapshot, heads))
        return second_passes + sorted(heads, key=lambda entry: (entry.assignment.borrowing, entry.precedence))

    def process_entry(self, entry: Entry) -> None:
        """Give the entry its outcome, and keep whatever it is to have from the entries after it."""
        if entry.assignment.search is not None and entry.assignment.mode is not Mode.NO_FIT:
            self._update_assignment_if_needed(entry)
        workload, mode, targets = entry.workload, entry.assignment.mode, entry.assignment.targets
        if mode is not Mode.FIT and needs_replacement(workload):
            entry.end(Outcome.EVICT)
        elif mode is Mode.NO_FIT:
            entry.end(Outcome.NO_FIT)
        elif mode is Mode.PREEMPT and not targets:
            entry.end(Outcome.PREEMPTION_NO_CANDIDATES)
            if entry.queue.spec.preemption.reclaim_within_cohort != "Any":
                # It could not take back what a later entry borrowed in this cycle.
                self._add_usage(entry, _resources_to_reserve(entry))
        elif targets and workload.preemption_gate_closed and self._configuration.orchestrated_preemption:
            entry.info.progress = ScanProgress()
            entry.end(Outcome.PREEMPTION_GATED, reasons.PREEMPTION_GATED)
        elif targets and any(target.holder.key in self._preempted for target in targets):
            entry.end(Outcome.SKIPPED, reasons.OVERLAPPING_TARGETS)
        elif not all(self._fits(entry)):
            entry.end(Outcome.SKIPPED, reasons.NO_LONGER_FITS)
        elif targets:
            self._preempted |= {target.holder.key: target for target in targets}
            self._add_usage(entry, entry.usage)
            entry.info.progress = ScanProgress()
            entry.end(Outcome.PENDING_PREEMPTION)
            entry.inadmissible += (Reason(reasons.WAITING_FOR_PREEMPTED, entry.queue.name, targets=len(targets)),)
        else:
            self._add_usage(entry, entry.usage)
            entry.outcome = Outcome.ADMIT

    def _assign(self, entry: Entry, nominated: Sequence[PodSetAssignment] = ()) -> None:
        info, queue, snapshot = entry.info, entry.queue, self._snapshot

        def assign() -> Assignment:
            delays = partial(self._delays_topology, info.workload, queue.spec)
            return FlavorAssigner(info, queue, snapshot, self._configuration, delays, nominated).get_assignment()

        entry.assignment = self._known.get(info, queue, snapshot, assign) if self._known and not nominated else assign()
        info.progress = ScanProgress(snapshot.cycle, tuple(entry.assignment.next_flavors))

    def _update_assignment_if_needed(self, entry: Entry) -> None:
        """Heads of different queues tend to choose the same domains, so a loser chooses again."""
        in_quota, in_topology = self._fits(entry)
        if in_quota and not in_topology:
            entry.info.progress = ScanProgress()
            self._assign(entry, entry.assignment.pod_sets)

    def _fits(self, entry: Entry) -> tuple[bool, bool]:
        """Whether it has room in the quota and in the topology, once this cycle's targets and its own are gone."""
        assignment = entry.assignment
        leaving = self._preempted | {target.holder.key: target for target in assignment.targets}
        if assignment.search is None:
            # Trees share nodes, but no quota.
            root, queues = entry.queue.root, self._snapshot.queues
            leaving = {key: target for key, target in leaving.items() if queues[target.holder.queue].root is root}
            if not leaving:
                return entry.queue.fits(entry.usage), True
        with self._snapshot.without(leaving.values()):
            in_topology = assignment.search is None or self._snapshot.topology.fits(entry.workload, assignment.pod_sets)
            return entry.queue.fits(entry.usage), in_topology

    def _add_usage(self, entry: Entry, usage: Usage) -> None:
        self._snapshot.add_usage(entry.queue, usage)
        if entry.assignment.search is not None:
            self._snapshot.topology.add_usage(entry.workload, entry.assignment.pod_sets)


def _resources_to_reserve(entry: Entry) -> Usage:
    """A blocked head keeps what is left of its queue's own quota. One that would borrow keeps all up to its limit."""
    queue = entry.queue
    limits = queue.ceiling if entry.assignment.borrowing else queue.subtree_quota
    return {
        key: max(0, min(amount, limits[key] - queue.usage[key])) if key in limits else amount
        for key, amount in entry.usage.items()
    }
