"""Kueue's scheduler. Each cycle takes the head of every ClusterQueue, and reserves quota for those that fit."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, Conflict, NotFound
from towtank.clusters.kube.api.workqueue import all_of
from towtank.clusters.kube.objects import Patch, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.cache import Cache
from towtank.clusters.systems.kueue.events import record_events
from towtank.clusters.systems.kueue.flavors import Assignment, Fit, assign
from towtank.clusters.systems.kueue.objects import ClusterQueue, Eviction, Reservation, Workload
from towtank.clusters.systems.kueue.preemption import VictimSearch
from towtank.clusters.systems.kueue.queues import queued_at
from towtank.clusters.systems.kueue.quota import Quotas, Usage, held_by, usage_of
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.clusters.systems.kueue.status import PREEMPTED, evicted, with_status

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.01
_FIRST_RETRY, _LONGEST_RETRY = 0.01, 1.0
_PARALLEL_EVICTIONS = 8


class AdmissionCheck:
    """What must agree, besides quota, before a Workload is admitted. With this class, nothing need."""

    def applies_to(self, workload: Workload) -> bool:
        return False

    def is_active(self) -> bool:
        return True


@dataclass(slots=True)
class _Head:
    workload: Workload
    queue: ClusterQueue
    assignment: Assignment
    usage: Usage
    # Why it got no quota in this cycle.
    message: str = ""


class Scheduler:
    def __init__(self, process: Process, client: Client, cache: Cache, check: AdmissionCheck) -> None:
        self._process, self._clock, self._client = process, process.clock, client
        self._cache, self._check = cache, check
        settings = KueueSettings.of(process.settings)
        self._blocks = settings.block_admission and settings.wait_for_pods_ready != float("inf")
        process.spawn(self._run())

    async def _run(self) -> None:
        await self._cache.synced()
        pause = _SHORTEST_PAUSE
        while True:
            self._cache.changed.clear()
            if await self._cycle():
                pause = _SHORTEST_PAUSE
                continue
            await self._clock.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)
            # Upstream keeps trying a blocked head. Until something changes, every try would end the same way.
            await self._cache.changed.wait()

    async def _cycle(self) -> bool:
        """Returns whether any Workload got quota."""
        quotas = self._cache.snapshot()
        heads = [head for queue in quotas.queues.values() if (head := self._head_of(queue, quotas)) is not None]
        heads.sort(
            key=lambda head: (
                quotas.would_borrow(head.queue.name, head.usage),
                -head.workload.priority,
                queued_at(head.workload),
            )
        )
        doomed: dict[str, Workload] = {}
        for head in heads:
            await self._decide(head, quotas, doomed)
        for head in heads:
            if head.message:
                await self._say_why(head.workload, head.message)
        return any(not head.message for head in heads)

    def _head_of(self, queue: ClusterQueue, quotas: Quotas) -> _Head | None:
        cache = self._cache
        if (key := cache.lines[queue.name].head()) is None or (workload := cache.get(key)) is None:
            return None
        if self._check.applies_to(workload) and not self._check.is_active():
            return _Head(workload, queue, Assignment(Fit.NEVER), {}, f"ClusterQueue {queue.name} is inactive")

        def find_victims(usage: Usage) -> list[Workload]:
            return VictimSearch(quotas, workload, queue.name, usage).among(cache.holders.values(), cache.tie)

        assignment = assign(workload, queue, quotas, find_victims)
        head = _Head(workload, queue, assignment, usage_of(workload, assignment.flavors))
        if assignment.fit <= Fit.LATER:
            head.message = assignment.message
            if not queue.strict_fifo:
                cache.lines[queue.name].park(key)
                cache.changed.set()
        return head

    async def _decide(self, head: _Head, quotas: Quotas, doomed: dict[str, Workload]) -> None:
        """`doomed` are the victims of the heads before this one."""
        queue, victims = head.queue.name, head.assignment.victims
        if head.assignment.fit is Fit.LATER and head.queue.preemption.reclaim_within_cohort != "Any":
            # It could not take back what a borrower got in this cycle, so its queue's own quota is kept for it.
            own = {slot: min(amount, max(0, quotas.unused_nominal(queue, slot))) for slot, amount in head.usage.items()}
            quotas.add(queue, own)
        if head.message:
            return
        if any(victim.key in doomed for victim in victims):
            head.message = "Workload has overlapping preemption targets with another workload"
        elif not _fits_without(quotas, head, [*doomed.values(), *victims] if victims else []):
            head.message = "Workload no longer fits after processing another workload"
        elif victims:
            doomed |= {victim.key: victim for victim in victims}
            quotas.add(queue, head.usage)
            await self._preempt(head)
        else:
            quotas.add(queue, head.usage)
            await self._reserve(head)

    async def _preempt(self, head: _Head) -> None:
        victims = head.assignment.victims
        self._cache.lines[head.queue.name].preemptor = head.workload.key
        head.message = f"{head.assignment.message}. Pending the preemption of {len(victims)} workload(s)"
        # One whose reservation is still being written has no version yet, and is evicted in a later cycle.
        staying = [victim for victim in victims if victim.status.eviction is None and victim.version]
        try:
            for first in range(0, len(staying), _PARALLEL_EVICTIONS):
                batch = staying[first : first + _PARALLEL_EVICTIONS]
                await all_of(self._process, [self._evict(victim, head) for victim in batch])
        except ApiError:
            self._cache.changed.set()

    async def _evict(self, victim: Workload, head: _Head) -> None:
        own = held_by(victim)[0] == head.queue.name
        cause = "prioritization in the ClusterQueue" if own else "reclamation within the cohort"
        message = f"Preempted to accommodate a workload (UID: {head.workload.uid}) due to {cause}"
        eviction = Eviction(PREEMPTED, message, self._clock.now, submitted_name(head.workload))

        def evict(latest: Workload) -> Workload:
            return evicted(latest, eviction) if latest.holds_quota and latest.status.eviction is None else latest

        await self._apply(victim, evict)
        record_events(self._client, "EvictedDueToPreempted", "Preempted", "PreemptedWorkload")

    async def _reserve(self, head: _Head) -> None:
        cache = self._cache
        if self._blocks and not self._all_ready():
            await self._say_why(head.workload, "waiting for all admitted workloads to be in PodsReady condition")
            while not self._all_ready():
                cache.changed.clear()
                await cache.changed.wait()
        now, checked = self._clock.now, self._check.applies_to(head.workload)
        reservation = Reservation(head.queue.name, head.assignment.flavors, now)

        def reserve(latest: Workload) -> Workload:
            if latest.status.reservation is not None or latest.status.finished:
                return latest
            admitted_at = None if checked else now
            return with_status(latest, reservation=reservation, message="", eviction=None, admitted_at=admitted_at)

        if (workload := cache.get(head.workload.key)) is not None and workload.uid == head.workload.uid:
            cache.assume(replace(reserve(workload), version=0))
            events = ["QuotaReserved"] if checked else ["QuotaReserved", "Admitted"]
            self._process.spawn(self._insist(workload, reserve, events))

    def _all_ready(self) -> bool:
        return all(holder.status.pods_ready for holder in self._cache.holders.values())

    async def _say_why(self, workload: Workload, message: str) -> None:
        if workload.status.message != message:
            with suppress(ApiError):
                patch = Patch(message=message)
                self._cache.assume(await self._client.patch(Workload, workload.namespace, workload.name, patch))
            record_events(self._client, "Pending")

    async def _insist(self, workload: Workload, change: Callable[[Workload], Workload], events: Sequence[str]) -> None:
        """The quota stays assumed until it is known whether the write went through."""
        delay = _FIRST_RETRY
        while True:
            with suppress(ApiError):
                await self._apply(workload, change)
                return record_events(self._client, *events)
            await self._clock.sleep(delay)
            delay = min(2 * delay, _LONGEST_RETRY)

    async def _apply(self, workload: Workload, change: Callable[[Workload], Workload]) -> None:
        """Upstream's scheduler writes its own fields whatever the version. Reading again has the same effect."""
        latest: Workload | None = workload
        while latest is not None and latest.uid == workload.uid:
            try:
                self._cache.assume(await self._client.update_status(change(latest)))
                return
            except (Conflict, NotFound):
                latest = await self._client.get(Workload, workload.namespace, workload.name)


def _fits_without(quotas: Quotas, head: _Head, leaving: list[Workload]) -> bool:
    for workload in leaving:
        quotas.remove(*held_by(workload))
    fits = quotas.fits(head.queue.name, head.usage)
    for workload in leaving:
        quotas.add(*held_by(workload))
    return fits
