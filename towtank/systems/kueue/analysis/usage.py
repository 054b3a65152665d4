"""Follows each ClusterQueue's quota, its use and its pending Workloads over time, for a run's page."""

from collections.abc import Mapping
from dataclasses import dataclass

from towtank.analysis.usage import QueueUsage, Steps, Usage
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Resources
from towtank.scenario.workload import team_of


@dataclass(slots=True)
class _LocalQueue:
    # It counts its pending Workloads in the ClusterQueue that it points to.
    waiting: Steps
    pending: int = 0
    # Where the scenario lists no LocalQueues, a job names its ClusterQueue directly.
    is_known: bool = False

    def count(self, more: int, at: float) -> None:
        self.pending += more
        self.waiting.add(at, more)


class UsageReader:
    def __init__(self, usage: Usage) -> None:
        self._queues, self._queue_of_team = usage.queues, usage.queue_of_team
        # Both are by cluster and the Workload's name. A Workload is in one of them at most.
        self._held: dict[tuple[str, str], tuple[QueueUsage, Mapping[str, Resources]]] = {}
        self._pending: dict[tuple[str, str], _LocalQueue] = {}
        # These are by cluster, namespace and name.
        self._local_queues: dict[tuple[str, str, str], _LocalQueue] = {}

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
        self._point((record.cluster, record.namespace, record.name), record.cluster_queue, record.at).is_known = True

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        key, path = (record.cluster, record.name), (record.cluster, record.namespace, record.queue)
        counts, local = record.active and not record.gone and not record.finished, self._local_queues.get(path)
        if counts and not record.cluster_queue and local is not None and self._pending.get(key) is local:
            # It has only been told another reason.
            return
        if (before := self._pending.pop(key, None)) is not None:
            before.count(-1, record.at)
        else:
            self._release(key, record.at)
        if counts and record.cluster_queue:
            if local is None or not local.is_known:
                # An older log shows where a LocalQueue points only here.
                self._point(path, record.cluster_queue, record.at).is_known = True
            self._hold(key, self._queues[record.cluster, record.cluster_queue], record.usage, record.at)
        elif counts:
            self._pending[key] = local = local or self._point(path, record.queue, record.at)
            local.count(1, record.at)

    def on_quota_reclaimed(self, record: log.QuotaReclaimed) -> None:
        if (held := self._held.get(key := (record.cluster, record.name))) is not None:
            queue, before = held
            # An older log has no `usage`, and there each resource has one flavour.
            usage = record.usage or {
                flavor: {name: record.requests.get(name, 0) for name in amounts} for flavor, amounts in before.items()
            }
            self._release(key, record.at)
            self._hold(key, queue, usage, record.at)

    def _hold(self, key: tuple[str, str], queue: QueueUsage, usage: Mapping[str, Resources], at: float) -> None:
        self._held[key] = (queue, usage)
        _add(queue, usage, 1, at)

    def _release(self, key: tuple[str, str], at: float) -> None:
        if (held := self._held.pop(key, None)) is not None:
            _add(*held, -1, at)

    def _point(self, path: tuple[str, str, str], queue: str, at: float) -> _LocalQueue:
        """Its pending Workloads move with it."""
        cluster, namespace, name = path
        self._queue_of_team[cluster, team_of(namespace, name)] = queue
        local = self._local_queues.setdefault(path, _LocalQueue(self._queues[cluster, name].waiting))
        local.waiting.add(at, -local.pending)
        local.waiting = self._queues[cluster, queue].waiting
        local.waiting.add(at, local.pending)
        return local


def _add(queue: QueueUsage, usage: Mapping[str, Resources], sign: int, at: float) -> None:
    for flavor, amounts in usage.items():
        for resource, amount in amounts.items():
            queue.shares[flavor, resource].used.add(at, sign * amount)
