"""Kueue's scheduler. Each cycle takes the head of every ClusterQueue, and reserves quota for those that fit."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, Conflict, NotFound
from towtank.clusters.kube.api.workqueue import all_of
from towtank.clusters.kube.objects import Patch, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.cache import Cache
from towtank.clusters.systems.kueue.checks import Checks
from towtank.clusters.systems.kueue.flavors import Assignment, Mode, assign_flavors
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.clusters.systems.kueue.objects.workload import PREEMPTED, Eviction, PodSetAssignment, Reservation, Workload
from towtank.clusters.systems.kueue.preemption import Preemptor
from towtank.clusters.systems.kueue.quota import Snapshot, Usage, held_by, usage_of
from towtank.clusters.systems.kueue.reasons import Reason, message_of
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.clusters.systems.kueue.workloads import record_events

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.01
_FIRST_RETRY, _LONGEST_RETRY = 0.01, 1.0
_PARALLEL_EVICTIONS = 8


@dataclass(slots=True)
class Entry:
    """The head of one ClusterQueue, with what this cycle has found out about it."""

    workload: Workload
    queue: ClusterQueue
    assignment: Assignment
    usage: Usage
    # These say why it gets no quota in this cycle. An entry that ends the cycle without any has been admitted.
    inadmissible: tuple[Reason, ...] = ()


class Scheduler:
    def __init__(self, process: Process, client: Client, cache: Cache, checks: Checks) -> None:
        self._process, self._clock, self._client = process, process.clock, client
        self._cache, self._checks = cache, checks
        checks.on_change(cache.changed.set)
        settings = KueueSettings.of(process.settings)
        self._blocks_admission = settings.block_admission and settings.wait_for_pods_ready != math.inf
        process.spawn(self._run())

    async def _run(self) -> None:
        await self._cache.synced()
        await self._checks.synced()
        pause = _SHORTEST_PAUSE
        while True:
            self._cache.changed.clear()
            if await self._schedule():
                pause = _SHORTEST_PAUSE
                continue
            await self._clock.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            # Upstream keeps trying a blocked head. Until something changes, every try would end the same way.
            await self._cache.changed.wait()

    async def _schedule(self) -> bool:
        """Run one cycle, in upstream's six steps. Returns whether any Workload got quota."""
        # 1. Take the head of each queue.
        heads = self._cache.heads()

        # 2. Copy the use of quota, so that the cycle can try things out.
        snapshot = self._cache.snapshot()

        # 3. Work out each head's flavours, and whom it would have to preempt.
        entries = [self._nominate(workload, queue, snapshot) for workload, queue in heads]

        # 4. Put those that need not borrow first, and then go by priority and age.
        entries.sort(
            key=lambda entry: (
                snapshot.would_borrow(entry.queue.name, entry.usage),
                -entry.workload.priority,
                entry.workload.queued_at,
            )
        )

        # 5. Admit each entry, or preempt for it, if it still fits after those before it.
        preempted: dict[str, Workload] = {}
        for entry in entries:
            await self._process_entry(entry, snapshot, preempted)

        # 6. Tell the others why they go on waiting.
        for entry in entries:
            if entry.inadmissible:
                await self._requeue_and_update(entry.workload, entry.inadmissible)
        return any(not entry.inadmissible for entry in entries)

    def _nominate(self, workload: Workload, queue: ClusterQueue, snapshot: Snapshot) -> Entry:
        cache = self._cache
        if self._checks.problems(queue):
            inactive = Reason(reasons.CLUSTER_QUEUE_INACTIVE, queue.name)
            return Entry(workload, queue, Assignment(Mode.NO_FIT), usage={}, inadmissible=(inactive,))

        def get_targets(usage: Usage) -> list[Workload]:
            return Preemptor(snapshot, workload, queue.name, usage).get_targets(cache.holders.values(), cache.tie)

        assignment = assign_flavors(workload, queue, snapshot, get_targets)
        entry = Entry(workload, queue, assignment, usage_of(workload, assignment.flavors))
        if assignment.mode <= Mode.NO_CANDIDATES:
            entry.inadmissible = assignment.sorted_reasons
            if not queue.strict_fifo:
                # Upstream does this in step 6, unless quota was freed during the cycle. Doing it before the cycle's
                # first call needs no such exception.
                cache.queues[queue.name].mark_inadmissible(workload.key)
                cache.changed.set()
        return entry

    async def _process_entry(self, entry: Entry, snapshot: Snapshot, preempted: dict[str, Workload]) -> None:
        """`preempted` holds the targets of the entries before this one, by key."""
        queue, targets = entry.queue.name, entry.assignment.targets
        if entry.assignment.mode is Mode.NO_CANDIDATES and entry.queue.preemption.reclaim_within_cohort != "Any":
            snapshot.add_usage(queue, _resources_to_reserve(entry, snapshot))
        if entry.inadmissible:
            return
        if any(target.key in preempted for target in targets):
            entry.inadmissible = (Reason(reasons.OVERLAPPING_TARGETS, queue),)
        elif not _fits(entry, snapshot, leaving=[*preempted.values(), *targets] if targets else []):
            entry.inadmissible = (Reason(reasons.NO_LONGER_FITS, queue),)
        elif targets:
            preempted |= {target.key: target for target in targets}
            snapshot.add_usage(queue, entry.usage)
            await self._issue_preemptions(entry)
        else:
            snapshot.add_usage(queue, entry.usage)
            await self._wait_for_pods_ready_if_needed(entry)
            self._admit(entry)

    async def _issue_preemptions(self, entry: Entry) -> None:
        """The entry itself is admitted in a later cycle, once its targets have given their quota back."""
        queue, targets = entry.queue.name, entry.assignment.targets
        self._cache.queues[queue].preemptor = entry.workload.key
        waiting = Reason(reasons.WAITING_FOR_PREEMPTED, queue, targets=len(targets))
        entry.inadmissible = (*entry.assignment.sorted_reasons, waiting)
        # A target whose reservation is still being written has no version yet, and is evicted in a later cycle.
        to_evict = [target for target in targets if target.status.eviction is None and target.version]
        try:
            for first in range(0, len(to_evict), _PARALLEL_EVICTIONS):
                batch = to_evict[first : first + _PARALLEL_EVICTIONS]
                await all_of(self._process, [self._evict(target, entry) for target in batch])
        except ApiError:
            self._cache.changed.set()

    async def _evict(self, target: Workload, entry: Entry) -> None:
        same_queue = held_by(target)[0] == entry.queue.name
        cause = "prioritization in the ClusterQueue" if same_queue else "reclamation within the cohort"
        message = f"Preempted to accommodate a workload (UID: {entry.workload.uid}) due to {cause}"
        eviction = Eviction(PREEMPTED, message, self._clock.now, submitted_name(entry.workload))

        def evict(latest: Workload) -> Workload:
            return latest.evicted(eviction) if latest.holds_quota and latest.status.eviction is None else latest

        await self._apply(target, evict)
        record_events(self._client, "EvictedDueToPreempted", "Preempted", "PreemptedWorkload")

    async def _wait_for_pods_ready_if_needed(self, entry: Entry) -> None:
        """This holds up the whole cycle, and with it every queue."""
        cache = self._cache
        if self._blocks_admission and not cache.pods_ready_for_all():
            await self._requeue_and_update(entry.workload, (Reason(reasons.WAITING_FOR_PODS_READY, entry.queue.name),))
            while not cache.pods_ready_for_all():
                cache.changed.clear()
                await cache.changed.wait()

    def _admit(self, entry: Entry) -> None:
        """Assume the reservation at once, and write it in the background."""
        now = self._clock.now
        usage = {name: amount for (_, name), amount in entry.usage.items()}
        count = entry.workload.total_requests.get("pods", 0)
        assignment = PodSetAssignment("main", count, entry.assignment.flavors, usage)
        reservation = Reservation(entry.queue.name, (assignment,), now)

        def reserve(latest: Workload) -> Workload:
            if latest.status.reservation is not None or latest.status.finished:
                return latest
            reserved = latest.with_status(reservation=reservation, reasons=(), eviction=None)
            return reserved.with_status(admitted_at=now) if self._checks.admits(reserved, entry.queue) else reserved

        if (workload := self._cache.get(entry.workload.key)) is not None and workload.uid == entry.workload.uid:
            self._cache.assume(replace(reserve(workload), version=0))
            events = ["QuotaReserved", "Admitted"] if reserve(workload).admitted else ["QuotaReserved"]
            self._process.spawn(self._apply_admission(workload, reserve, events))

    async def _apply_admission(
        self, workload: Workload, reserve: Callable[[Workload], Workload], events: Sequence[str]
    ) -> None:
        """The quota stays assumed until it is known whether the write went through."""
        delay = _FIRST_RETRY
        while True:
            with suppress(ApiError):
                await self._apply(workload, reserve)
                return record_events(self._client, *events)
            await self._clock.sleep(delay)
            delay = min(2 * delay, _LONGEST_RETRY)

    async def _requeue_and_update(self, workload: Workload, why: tuple[Reason, ...]) -> None:
        """A head never leaves its queue here until it has quota, so all that is left to do is to write the reasons."""
        if workload.status.message != message_of(why):
            with suppress(ApiError):
                patch = Patch(reasons=why)
                self._cache.assume(await self._client.patch(Workload, workload.namespace, workload.name, patch))
            record_events(self._client, "Pending")

    async def _apply(self, workload: Workload, change: Callable[[Workload], Workload]) -> None:
        """Upstream's scheduler writes its own fields whatever the version. Reading again has the same effect."""
        latest: Workload | None = workload
        while latest is not None and latest.uid == workload.uid:
            try:
                self._cache.assume(await self._client.update_status(change(latest)))
                return
            except (Conflict, NotFound):
                latest = await self._client.get(Workload, workload.namespace, workload.name)


def _resources_to_reserve(entry: Entry, snapshot: Snapshot) -> Usage:
    """The entry could not take back what a borrower got in this cycle, so its queue's own quota is kept for it."""
    queue = entry.queue.name
    return {key: min(amount, max(0, snapshot.unused_nominal(queue, key))) for key, amount in entry.usage.items()}


def _fits(entry: Entry, snapshot: Snapshot, *, leaving: Sequence[Workload]) -> bool:
    for workload in leaving:
        snapshot.remove_usage(*held_by(workload))
    fits = snapshot.fits(entry.queue.name, entry.usage)
    for workload in leaving:
        snapshot.add_usage(*held_by(workload))
    return fits
