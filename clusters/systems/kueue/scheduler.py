"""Kueue's scheduler. Each cycle takes the head of every ClusterQueue, and reserves quota for those that fit."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count, dropwhile

from msgspec.structs import replace

from towtank.clusters.kube.api.client import Client
from towtank.clusters.kube.api.errors import ApiError, Conflict, NotFound
from towtank.clusters.kube.api.workqueue import all_of
from towtank.clusters.kube.objects import Patch, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.assignments import KnownAssignments
from towtank.clusters.systems.kueue.cache import Cache, Head
from towtank.clusters.systems.kueue.checks import Checks
from towtank.clusters.systems.kueue.cycle import Cycle, Entry, Outcome
from towtank.clusters.systems.kueue.objects.workload import PREEMPTED, Eviction, Reservation, Workload
from towtank.clusters.systems.kueue.preemption import preemption_message
from towtank.clusters.systems.kueue.quota import Snapshot
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.clusters.systems.kueue.topology.second_pass import needs_second_pass, no_replacement
from towtank.clusters.systems.kueue.workloads import record_events

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.01
_FIRST_RETRY, _LONGEST_RETRY = 0.01, 1.0
_PARALLEL_EVICTIONS = 8

# For each head, this has its key and the flavours at which its search will go on.
_Attempt = tuple[tuple[str, tuple[tuple[int, str, int], ...]], ...]


class Scheduler:
    def __init__(self, process: Process, client: Client, cache: Cache, checks: Checks) -> None:
        self._process, self._clock, self._client = process, process.clock, client
        self._cache, self._checks = cache, checks
        settings = KueueSettings.of(process.settings)
        self._blocks_admission = settings.block_admission and settings.wait_for_pods_ready != math.inf
        self._cycle_time, self._chance = settings.cycle_time, process.chance.about("cycle")
        self._known = KnownAssignments() if settings.skip_idle else None
        process.spawn(self._run())

    async def _run(self) -> None:
        """Upstream tries blocked heads for ever. Here it stops when it would repeat itself, until something changes."""
        cache, pause = self._cache, _SHORTEST_PAUSE
        tried: dict[_Attempt, None] = {}
        await cache.synced()
        # Jobs that wait from the start are there while the caches warm up, before time zero.
        await self._clock.sleep_until(0.0)
        for turn in count():
            if self._cycle_time:
                await self._take_time("before", turn)
            if cache.changed.is_set():
                cache.changed.clear()
                tried.clear()
            # 1. Take the head of each queue.
            heads = cache.heads()
            attempt = tuple([(info.key, info.progress.next_flavors) for info, _ in heads])
            if not heads or attempt in tried:
                if heads and attempt != next(reversed(tried)):
                    self._stop_anywhere_in(list(dropwhile(attempt.__ne__, tried)), heads, turn)
                await cache.wait_for_change()
                continue
            # Quota that is freed meanwhile shows in the snapshot, although whoever gave it back is not a head yet.
            if self._cycle_time:
                await self._take_time("after", turn)
            if await self._schedule(heads):
                pause = _SHORTEST_PAUSE
            else:
                tried[attempt] = None
                await self._clock.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE)

    async def _take_time(self, part: str, turn: int) -> None:
        """On average, half of a cycle's own time passes before its heads are taken, and half after."""
        await self._clock.sleep(-self._cycle_time / 2 * math.log1p(-self._chance.draw(part, turn)))

    def _stop_anywhere_in(self, loop: list[_Attempt], heads: Sequence[Head], turn: int) -> None:
        """Upstream's heads go on round their flavours, so the next change finds them at any point of that loop."""
        reached = dict(self._chance.pick(loop, "stop", turn))
        for info, _ in heads:
            info.progress = replace(info.progress, next_flavors=reached.get(info.key, ()))

    async def _schedule(self, heads: Sequence[Head]) -> bool:
        """Run the other five of upstream's six steps. Returns whether any Workload got quota."""
        # 2. Take a snapshot of the use of quota and of the topologies.
        cache, snapshot = self._cache, self._cache.snapshot()
        cycle = Cycle(snapshot, cache.configuration, cache.selects, self._checks.delays_topology, self._known)

        # 3. Work out each head's flavours, and whom it would have to preempt.
        entries = [cycle.nominate(info, queue) for info, queue in heads]

        # 4. Order them: by fair share, or else by how far they borrow, and then by priority and age.
        for entry in cycle.in_order(entries):
            # 5. Admit each one, or preempt for it, if it still fits after those before it.
            cycle.process_entry(entry)
            if entry.outcome is Outcome.ADMIT:
                await self._wait_for_pods_ready_if_needed(entry)
                self._admit(entry)
            elif entry.outcome is Outcome.PENDING_PREEMPTION:
                await self._issue_preemptions(entry, snapshot)
            elif entry.outcome is Outcome.EVICT:
                with suppress(ApiError):
                    await self._evict(entry.workload, no_replacement(entry.workload, self._clock.now))

        # 6. Requeue the others, and tell them why they go on waiting.
        others = [entry for entry in entries if entry.outcome is not Outcome.ADMIT]
        for entry in others:
            await self._requeue_and_update(entry)
        return len(others) < len(entries)

    async def _issue_preemptions(self, entry: Entry, snapshot: Snapshot) -> None:
        """The entry itself is admitted in a later cycle, once its targets have given their quota back."""
        preemptor = entry.workload

        async def preempt(target: Workload, queue: str, cause: str) -> None:
            message = preemption_message(preemptor, cause, entry.queue, snapshot.queues[queue])
            await self._evict(target, Eviction(PREEMPTED, message, self._clock.now, submitted_name(preemptor), cause))
            record_events(self._client, "Preempted", "PreemptedWorkload")

        # A target whose reservation is still being written has no version yet, and is evicted in a later cycle.
        targets = [
            each for each in entry.assignment.targets if not each.holder.evicted and each.holder.workload.version
        ]
        try:
            for first in range(0, len(targets), _PARALLEL_EVICTIONS):
                batch = targets[first : first + _PARALLEL_EVICTIONS]
                await all_of(self._process, [preempt(t.holder.workload, t.holder.queue, t.cause) for t in batch])
        except ApiError:
            self._cache.changed.set()

    async def _evict(self, workload: Workload, eviction: Eviction) -> None:
        def evict(latest: Workload) -> Workload:
            return latest.evicted(eviction) if latest.holds_quota and latest.status.eviction is None else latest

        await self._apply(workload, evict)
        record_events(self._client, f"EvictedDueTo{eviction.reason}")

    async def _wait_for_pods_ready_if_needed(self, entry: Entry) -> None:
        """This holds up the whole cycle, and with it every queue."""
        cache = self._cache
        if self._blocks_admission and not entry.info.is_second_pass and not cache.pods_ready_for_all():
            await self._write_reasons(entry.workload, (Reason(reasons.WAITING_FOR_PODS_READY, entry.queue.name),))
            while not cache.pods_ready_for_all():
                cache.changed.clear()
                await cache.changed.wait()

    def _admit(self, entry: Entry) -> None:
        """Assume the reservation at once, and write it in the background."""
        now, queue = self._clock.now, entry.queue.spec
        earlier = entry.info.reservation
        reservation = Reservation(queue.name, entry.assignment.pod_sets, earlier.at if earlier else now)

        def reserve(latest: Workload) -> Workload:
            status = latest.status
            if status.reservation != earlier or status.finished or (earlier and not needs_second_pass(latest)):
                return latest
            reserved = latest.with_status(
                reservation=reservation, reasons=(), eviction=None, unhealthy_nodes=(), blocked_on_gate_at=None
            )
            admits = not reserved.admitted and self._checks.admits(reserved, queue)
            return reserved.with_status(admitted_at=now) if admits else reserved

        workload = self._cache.get(entry.workload.key)
        if workload is None or workload.uid != entry.workload.uid or (reserved := reserve(workload)) is workload:
            return
        events = [] if earlier else ["QuotaReserved"]
        if reserved.admitted and not workload.admitted:
            events.append("Admitted")
        if earlier is None:
            self._cache.push_entry_penalty(entry.info, queue)
        self._cache.assume(replace(reserved, version=0))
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

    async def _requeue_and_update(self, entry: Entry) -> None:
        """A head never leaves its queue here until it has quota, so one that is tried again needs no putting back."""
        info, workload, outcome = entry.info, entry.workload, entry.outcome
        if info.is_second_pass:
            self._cache.second_passes.update(info.key, self._cache.get(info.key))
            return
        pending = self._cache.queues[entry.queue.name]
        if outcome is Outcome.PENDING_PREEMPTION and not entry.queue.spec.strict_fifo and info.key in pending.infos:
            pending.sticky = info.key
        if not entry.is_tried_again_at_once():
            pending.mark_inadmissible(
                info, with_its_shape=outcome in (Outcome.NO_FIT, Outcome.PREEMPTION_NO_CANDIDATES)
            )
        if outcome is Outcome.PREEMPTION_GATED and workload.status.blocked_on_gate_at is None:
            await self._report_closed_gate(workload, entry.inadmissible)
        else:
            await self._write_reasons(workload, entry.inadmissible)

    async def _report_closed_gate(self, workload: Workload, why: tuple[Reason, ...]) -> None:
        now = self._clock.now
        with suppress(ApiError):
            await self._apply(workload, lambda latest: latest.with_status(reasons=why, blocked_on_gate_at=now))
        record_events(self._client, "Pending")

    async def _write_reasons(self, workload: Workload, why: tuple[Reason, ...]) -> None:
        if why and why != workload.status.reasons:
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
