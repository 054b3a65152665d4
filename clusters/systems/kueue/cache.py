"""The scheduler's picture of its cluster: who holds quota, and who waits in which queue, in which order.

Upstream keeps these apart, as the scheduler's cache and the queue manager. Both follow the same events.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Hashable
from functools import partial

from msgspec import json

from towtank.clusters.kube.objects import Object
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, LocalQueue
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.quota import FlavorResource, Snapshot, held_by
from towtank.clusters.systems.kueue.reasons import CLUSTER_QUEUE_MISSING, LOCAL_QUEUE_MISSING, Reason
from towtank.clusters.systems.kueue.settings import BATCH_PERIOD


class PendingQueue:
    """The Workloads that wait in one ClusterQueue. An inadmissible one is passed over until quota is freed."""

    def __init__(self) -> None:
        # Each maps a Workload's key to its place in the order, which ends with that key.
        self._active: dict[str, tuple[int, int, float, str]] = {}
        self._inadmissible: dict[str, tuple[int, int, float, str]] = {}
        self._shapes: dict[str, Hashable] = {}
        self._inadmissible_shapes: set[Hashable] = set()
        # This Workload stays in front while its targets leave, so that no other takes the room that it made.
        self.preemptor = ""

    def push_or_update(self, workload: Workload, tie: float) -> None:
        key = workload.key
        self._shapes[key] = shape = json.encode((workload.priority, workload.total_requests, workload.pod_sets))
        held_back = key in self._inadmissible or (key not in self._active and shape in self._inadmissible_shapes)
        (self._inadmissible if held_back else self._active)[key] = (-workload.priority, workload.queued_at, tie, key)

    def delete(self, key: str) -> None:
        self._active.pop(key, None)
        self._inadmissible.pop(key, None)
        self._shapes.pop(key, None)
        if not self._inadmissible:
            self._inadmissible_shapes.clear()
        if key == self.preemptor:
            self.preemptor = ""

    def head(self) -> str | None:
        if self.preemptor in self._active:
            return self.preemptor
        return min(self._active.values())[-1] if self._active else None

    def mark_inadmissible(self, key: str) -> None:
        """All others of the same shape go with it, since they would fare no better."""
        if (shape := self._shapes.get(key)) is None:
            return
        self._inadmissible_shapes.add(shape)
        self.preemptor = ""
        for other in [other for other in self._active if self._shapes[other] == shape]:
            self._inadmissible[other] = self._active.pop(other)

    def queue_inadmissible(self) -> None:
        self._active |= self._inadmissible
        self._inadmissible.clear()
        self._inadmissible_shapes.clear()


def cluster_queue_of(process: Process, workload: Workload) -> ClusterQueue | Reason:
    """The ClusterQueue behind a Workload's LocalQueue, or else why there is none."""
    queues = process.informer(ClusterQueue)
    if (local := process.informer(LocalQueue).get(workload.namespace, workload.queue)) is not None:
        return queues.get("", local.cluster_queue) or Reason(CLUSTER_QUEUE_MISSING, local.cluster_queue)
    if (queue := queues.get("", workload.queue)) is not None and not queue.needs_local_queue:
        return queue
    return Reason(LOCAL_QUEUE_MISSING, workload.queue)


class Cache:
    def __init__(self, process: Process, configuration: Configuration) -> None:
        self.configuration = configuration
        self._process, self._chance = process, process.chance.about("uid")
        self._workloads, self._cluster_queues = process.informer(Workload), process.informer(ClusterQueue)
        self._local_queues = process.informer(LocalQueue)
        # These Workloads hold quota, or the scheduler has assumed that they do. They are listed by key.
        self.holders: dict[str, Workload] = {}
        # Each ClusterQueue has one, under its name.
        self.queues: dict[str, PendingQueue] = defaultdict(PendingQueue)
        self.changed = asyncio.Event()
        self._used: dict[str, Counter[FlavorResource]] = defaultdict(Counter)
        self._queue_of: dict[str, str] = {}
        # The informer has yet to show these writes of the scheduler, listed by UID. One still under way has version 0.
        self._assumed: dict[str, Workload] = {}
        self._requeuing: set[tuple[str, str]] = set()
        self._workloads.on_change(self._on_workload)
        self._cluster_queues.on_change(self._on_queue)
        self._local_queues.on_change(self._on_queue)

    async def synced(self) -> None:
        for informer in (self._workloads, self._cluster_queues, self._local_queues):
            await informer.synced()

    def heads(self) -> list[tuple[Workload, ClusterQueue]]:
        keys = ((self.queues[queue.name].head(), queue) for queue in self._cluster_queues.objects.values())
        return [(workload, queue) for key, queue in keys if key and (workload := self.get(key)) is not None]

    def pods_ready_for_all(self) -> bool:
        return all(holder.status.pods_ready for holder in self.holders.values())

    def snapshot(self) -> Snapshot:
        return Snapshot(self._cluster_queues.objects.values(), self._used)

    def tie(self, workload: Workload) -> float:
        """Upstream breaks ties by UID, which is random."""
        return self._chance.draw(workload.name)

    def get(self, key: str) -> Workload | None:
        if (seen := self._workloads.objects.get(key)) is None:
            return None
        assumed = self._assumed.get(seen.uid)
        if assumed is not None and 0 < assumed.version <= seen.version:
            del self._assumed[seen.uid]
            return seen
        return assumed or seen

    def assume(self, workload: Workload) -> None:
        seen = self._workloads.objects.get(workload.key)
        if seen is not None and seen.uid == workload.uid:
            self._assumed[workload.uid] = workload
            self._update(workload.key)

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        workload = new or old
        assert workload is not None
        if new is None:
            self._assumed.pop(workload.uid, None)
        self._update(workload.key)

    def _on_queue(self, old: Object | None, new: Object | None) -> None:
        for key in self._workloads.objects:
            self._update(key)
        for name in self.queues:
            self._requeue_inadmissible_soon(name)
        self.changed.set()

    def _update(self, key: str) -> None:
        """Put a Workload where its latest state belongs."""
        workload = self.get(key)
        self.changed.set()
        if (before := self.holders.pop(key, None)) is not None:
            queue, usage = held_by(before)
            self._used[queue].subtract(usage)
            if workload is None or not workload.holds_quota or held_by(workload) != (queue, usage):
                self._requeue_inadmissible_soon(queue)
        waits_in = ""
        if workload is not None and workload.holds_quota:
            self.holders[key] = workload
            queue, usage = held_by(workload)
            self._used[queue].update(usage)
        elif workload is not None and _is_admissible(workload):
            found = cluster_queue_of(self._process, workload)
            if isinstance(found, ClusterQueue):
                waits_in = found.name
                self.queues[waits_in].push_or_update(workload, self.tie(workload))
        if (left := self._queue_of.pop(key, "")) not in ("", waits_in):
            self.queues[left].delete(key)
        if waits_in:
            self._queue_of[key] = waits_in

    def _requeue_inadmissible_soon(self, name: str) -> None:
        """The whole cohort's inadmissible Workloads are tried again, after a wait that gathers further changes."""
        queue = self._cluster_queues.get("", name)
        scope = (queue.cohort, "") if queue and queue.cohort else ("", name)
        if scope not in self._requeuing:
            self._requeuing.add(scope)
            self._process.call_at(self._process.clock.now + BATCH_PERIOD, partial(self._requeue_inadmissible, *scope))

    def _requeue_inadmissible(self, cohort: str, name: str) -> None:
        self._requeuing.discard((cohort, name))
        for queue in self._cluster_queues.objects.values():
            if queue.cohort == cohort if cohort else queue.name == name:
                self.queues[queue.name].queue_inadmissible()
        self.changed.set()


def _is_admissible(workload: Workload) -> bool:
    status = workload.status
    return workload.active and not workload.deleting and not status.finished and status.requeue_at is None
