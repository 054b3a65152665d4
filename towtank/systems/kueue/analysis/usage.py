"""Follows each ClusterQueue's quota, its use and its pending Workloads over time, for a run's page."""

from collections import Counter
from collections.abc import Mapping

from towtank.analysis.usage import QueueUsage, Usage
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Resources
from towtank.scenario.workload import team_of

# These are a cluster, a namespace and a name.
_LocalQueue = tuple[str, str, str]


class UsageReader:
    def __init__(self, usage: Usage) -> None:
        self._queues, self._queue_of_team = usage.queues, usage.queue_of_team
        # Both are by cluster and the Workload's name. A Workload is in one of them at most.
        self._held: dict[tuple[str, str], tuple[QueueUsage, Mapping[str, Resources]]] = {}
        self._pending: dict[tuple[str, str], _LocalQueue] = {}
        self._pending_in: Counter[_LocalQueue] = Counter()
        # Where the scenario lists no LocalQueues, a job names its ClusterQueue directly.
        self._points_to: dict[_LocalQueue, str] = {}

    def on_queue_written(self, record: log.QueueWritten) -> None:
        queue = self._queues[record.cluster, record.name]
        queue.existed, queue.cohort = True, record.cohort
        for share in queue.shares.values():
            share.quota.set(record.at, 0)
            share.limit.set(record.at, 0)
        for flavor in () if record.gone else record.flavors:
            for resource, quota in flavor.quota.items():
                share = queue.shares[flavor.name, resource]
                share.quota.set(record.at, quota)
                if resource in flavor.borrowing_limit:
                    share.limit.set(record.at, quota + flavor.borrowing_limit[resource])

    def on_local_queue_written(self, record: log.LocalQueueWritten) -> None:
        self._point((record.cluster, record.namespace, record.name), record.cluster_queue, record.at)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        key, local = (record.cluster, record.name), (record.cluster, record.namespace, record.queue)
        counts = record.active and not record.gone and not record.finished
        if (before := self._pending.pop(key, None)) is not None:
            self._count_pending(before, -1, record.at)
        if counts and record.cluster_queue:
            if local not in self._points_to:
                # An older log shows where a LocalQueue points only here.
                self._point(local, record.cluster_queue, record.at)
            self._hold(key, self._queues[record.cluster, record.cluster_queue], record.usage, record.at)
            return
        self._release(key, record.at)
        if counts:
            self._pending[key] = local
            self._count_pending(local, 1, record.at)

    def on_quota_reclaimed(self, record: log.QuotaReclaimed) -> None:
        if (held := self._held.get(key := (record.cluster, record.name))) is not None:
            queue, before = held
            # An older log has no `usage`, and there each resource has one flavour.
            usage = record.usage or {
                flavor: {name: record.requests.get(name, 0) for name in amounts} for flavor, amounts in before.items()
            }
            self._hold(key, queue, usage, record.at)

    def _hold(self, key: tuple[str, str], queue: QueueUsage, usage: Mapping[str, Resources], at: float) -> None:
        self._release(key, at)
        self._held[key] = (queue, usage)
        _add(queue, usage, 1, at)

    def _release(self, key: tuple[str, str], at: float) -> None:
        if (held := self._held.pop(key, None)) is not None:
            _add(*held, -1, at)

    def _count_pending(self, local: _LocalQueue, count: int, at: float) -> None:
        cluster, namespace, name = local
        queue = self._queue_of_team[cluster, team_of(namespace, name)] = self._points_to.get(local, name)
        self._pending_in[local] += count
        self._queues[cluster, queue].waiting.add(at, count)

    def _point(self, local: _LocalQueue, queue: str, at: float) -> None:
        """Its pending Workloads move with it."""
        pending = self._pending_in[local]
        self._count_pending(local, -pending, at)
        self._points_to[local] = queue
        self._count_pending(local, pending, at)


def _add(queue: QueueUsage, usage: Mapping[str, Resources], sign: int, at: float) -> None:
    for flavor, amounts in usage.items():
        for resource, amount in amounts.items():
            queue.shares[flavor, resource].used.add(at, sign * amount)
