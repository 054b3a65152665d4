"""The arithmetic of quota: what a queue has free, of its own and of what the rest of its cohort lends."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.clusters.systems.kueue.objects.workload import Workload

FlavorResource = tuple[str, str]
Usage = Mapping[FlavorResource, int]


class _Quota(NamedTuple):
    nominal: int = 0
    # The cohort may use this much of the nominal quota. The rest is local to the queue.
    lendable: int = 0
    borrowing_limit: float = math.inf

    @property
    def local(self) -> int:
        return self.nominal - self.lendable


_NO_QUOTA = _Quota()


def usage_of(workload: Workload, flavors: Mapping[str, str]) -> dict[FlavorResource, int]:
    return {(flavors[name], name): amount for name, amount in workload.total_requests.items() if name in flavors}


def held_by(workload: Workload) -> tuple[str, Usage]:
    """The ClusterQueue in which the Workload has reserved quota, and how much of that it holds now."""
    reservation = workload.status.reservation
    assert reservation is not None
    usage: Counter[FlavorResource] = Counter()
    for pod_set, assigned in zip(workload.pod_sets, reservation.assignments, strict=False):
        needed = max(0, pod_set.count - workload.status.reclaimable.get(pod_set.name, 0))
        for resource, flavor in assigned.flavors.items():
            amount = assigned.usage.get(resource, 0)
            usage[flavor, resource] += amount // assigned.count * needed if needed < assigned.count else amount
    return reservation.cluster_queue, dict(usage)


class Snapshot:
    def __init__(self, queues: Iterable[ClusterQueue], used: Mapping[str, Counter[FlavorResource]]) -> None:
        """It works on a copy of `used`, so that a cycle can try things out."""
        self.queues = {queue.name: queue for queue in queues}
        self._used = {name: Counter(used.get(name, ())) for name in self.queues}
        self._quotas = {name: _quotas(queue) for name, queue in self.queues.items()}

    def cohort_of(self, queue: str) -> list[str]:
        """The list includes the queue itself."""
        cohort = self.queues[queue].cohort
        return [name for name, other in self.queues.items() if other.cohort == cohort] if cohort else [queue]

    def add_usage(self, queue: str, usage: Usage) -> None:
        self._used[queue].update(usage)

    def remove_usage(self, queue: str, usage: Usage) -> None:
        self._used[queue].subtract(usage)

    def nominal(self, queue: str, key: FlavorResource) -> int:
        return self._quotas[queue].get(key, _NO_QUOTA).nominal

    def unused_nominal(self, queue: str, key: FlavorResource) -> int:
        """This is below zero while the queue borrows."""
        return self.nominal(queue, key) - self._used[queue][key]

    def available(self, queue: str, key: FlavorResource) -> int:
        own = self._quotas[queue].get(key, _NO_QUOTA)
        pool = 0
        for member in self.cohort_of(queue):
            quota = self._quotas[member].get(key, _NO_QUOTA)
            pool += quota.lendable - max(0, self._used[member][key] - quota.local)
        reachable = max(0, own.local - self._used[queue][key]) + pool
        return max(0, int(min(reachable, self.unused_nominal(queue, key) + own.borrowing_limit)))

    def potential_available(self, queue: str, key: FlavorResource) -> int:
        """This much would be available if nothing were in use."""
        own = self._quotas[queue].get(key, _NO_QUOTA)
        pool = sum(self._quotas[member].get(key, _NO_QUOTA).lendable for member in self.cohort_of(queue))
        return int(min(own.local + pool, own.nominal + own.borrowing_limit))

    def fits(self, queue: str, usage: Usage) -> bool:
        return all(amount <= self.available(queue, key) for key, amount in usage.items())

    def would_borrow(self, queue: str, usage: Usage) -> bool:
        return any(amount > self.unused_nominal(queue, key) for key, amount in usage.items())


def _quotas(queue: ClusterQueue) -> dict[FlavorResource, _Quota]:
    return {
        (flavor.name, name): _Quota(
            nominal, min(nominal, flavor.lending_limit.get(name, nominal)), flavor.borrowing_limit.get(name, math.inf)
        )
        for flavor in queue.all_flavors
        for name, nominal in flavor.quota.items()
    }
