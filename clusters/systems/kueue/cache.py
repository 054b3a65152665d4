"""The scheduler's picture of its cluster: who holds quota, and who waits in which queue."""

import asyncio
from collections import Counter, defaultdict
from functools import partial

from towtank.clusters.kube.objects import Object
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.objects import ClusterQueue, LocalQueue, Workload
from towtank.clusters.systems.kueue.queues import WaitingLine
from towtank.clusters.systems.kueue.quota import Quotas, Slot, held_by
from towtank.clusters.systems.kueue.settings import BATCH_PERIOD


def cluster_queue_of(process: Process, workload: Workload) -> tuple[ClusterQueue | None, str]:
    """The ClusterQueue behind a Workload's LocalQueue, or else why there is none."""
    queues = process.informer(ClusterQueue)
    if (local := process.informer(LocalQueue).get(workload.namespace, workload.queue)) is not None:
        queue = queues.get("", local.cluster_queue)
        return queue, "" if queue else f"ClusterQueue {local.cluster_queue} doesn't exist"
    if (queue := queues.get("", workload.queue)) is not None and not queue.needs_local_queue:
        return queue, ""
    return None, f"LocalQueue {workload.queue} doesn't exist"


class Cache:
    def __init__(self, process: Process) -> None:
        self._process, self._chance = process, process.chance.about("uid")
        self._workloads, self._queues = process.informer(Workload), process.informer(ClusterQueue)
        self._local_queues = process.informer(LocalQueue)
        # By key. They include what the scheduler has assumed.
        self.holders: dict[str, Workload] = {}
        # By ClusterQueue.
        self.lines: dict[str, WaitingLine] = defaultdict(WaitingLine)
        self.changed = asyncio.Event()
        self._used: dict[str, Counter[Slot]] = defaultdict(Counter)
        self._line_of: dict[str, str] = {}
        # By UID, the scheduler's own writes that the informer has yet to show. While one is under way it has version 0.
        self._assumed: dict[str, Workload] = {}
        self._waking: set[tuple[str, str]] = set()
        self._workloads.on_change(self._on_workload)
        self._queues.on_change(self._on_queue)
        self._local_queues.on_change(self._on_queue)

    async def synced(self) -> None:
        for informer in (self._workloads, self._queues, self._local_queues):
            await informer.synced()

    def snapshot(self) -> Quotas:
        return Quotas(self._queues.objects.values(), self._used)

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
            self._file(workload.key)

    def _on_workload(self, old: Workload | None, new: Workload | None) -> None:
        workload = new or old
        assert workload is not None
        if new is None:
            self._assumed.pop(workload.uid, None)
        self._file(workload.key)

    def _on_queue(self, old: Object | None, new: Object | None) -> None:
        for key in self._workloads.objects:
            self._file(key)
        for name in self.lines:
            self._wake_soon(name)
        self.changed.set()

    def _file(self, key: str) -> None:
        """Put a Workload where its latest state belongs."""
        workload = self.get(key)
        self.changed.set()
        if (before := self.holders.pop(key, None)) is not None:
            queue, usage = held_by(before)
            self._used[queue].subtract(usage)
            if workload is None or not workload.holds_quota or held_by(workload) != (queue, usage):
                self._wake_soon(queue)
        line = ""
        if workload is not None and workload.holds_quota:
            self.holders[key] = workload
            queue, usage = held_by(workload)
            self._used[queue].update(usage)
        elif workload is not None and _may_queue(workload) and (found := cluster_queue_of(self._process, workload)[0]):
            line = found.name
            self.lines[line].put(workload, self.tie(workload))
        if (left := self._line_of.pop(key, "")) not in ("", line):
            self.lines[left].remove(key)
        if line:
            self._line_of[key] = line

    def _wake_soon(self, name: str) -> None:
        """Parked Workloads of the queue's whole cohort are tried again, after a wait that gathers further changes."""
        queue = self._queues.get("", name)
        scope = (queue.cohort, "") if queue and queue.cohort else ("", name)
        if scope not in self._waking:
            self._waking.add(scope)
            self._process.call_at(self._process.clock.now + BATCH_PERIOD, partial(self._wake, *scope))

    def _wake(self, cohort: str, name: str) -> None:
        self._waking.discard((cohort, name))
        for queue in self._queues.objects.values():
            if queue.cohort == cohort if cohort else queue.name == name:
                self.lines[queue.name].unpark_all()
        self.changed.set()


def _may_queue(workload: Workload) -> bool:
    status = workload.status
    return workload.active and not workload.deleting and not status.finished and status.requeue_at is None
