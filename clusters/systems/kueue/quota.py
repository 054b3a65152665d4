"""The arithmetic of quota: what a queue has free, of its own and of what the rest of its cohort lends."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from towtank.clusters.systems.kueue.objects import ClusterQueue, Workload

# A flavour and a resource.
Slot = tuple[str, str]
Usage = Mapping[Slot, int]


class _Share(NamedTuple):
    nominal: int = 0
    # The part of it that the cohort may use.
    lent: int = 0
    borrowing_limit: float = math.inf

    @property
    def kept(self) -> int:
        return self.nominal - self.lent


_NO_SHARE = _Share()


def usage_of(workload: Workload, flavors: Mapping[str, str]) -> dict[Slot, int]:
    return {(flavors[name], name): amount for name, amount in workload.total_requests.items() if name in flavors}


def held_by(workload: Workload) -> tuple[str, Usage]:
    """The ClusterQueue in which it has reserved quota, and how much."""
    reservation = workload.status.reservation
    assert reservation is not None
    return reservation.cluster_queue, usage_of(workload, reservation.flavors)


class Quotas:
    def __init__(self, queues: Iterable[ClusterQueue], used: Mapping[str, Counter[Slot]]) -> None:
        """It works on a copy of `used`, so that a cycle can try things out."""
        self.queues = {queue.name: queue for queue in queues}
        self._used = {name: Counter(used.get(name, ())) for name in self.queues}
        self._shares = {name: _shares(queue) for name, queue in self.queues.items()}

    def cohort_of(self, queue: str) -> list[str]:
        """With the queue itself."""
        cohort = self.queues[queue].cohort
        return [name for name, other in self.queues.items() if other.cohort == cohort] if cohort else [queue]

    def add(self, queue: str, usage: Usage) -> None:
        self._used[queue].update(usage)

    def remove(self, queue: str, usage: Usage) -> None:
        self._used[queue].subtract(usage)

    def nominal(self, queue: str, slot: Slot) -> int:
        return self._shares[queue].get(slot, _NO_SHARE).nominal

    def unused_nominal(self, queue: str, slot: Slot) -> int:
        """Below zero while the queue borrows."""
        return self.nominal(queue, slot) - self._used[queue][slot]

    def available(self, queue: str, slot: Slot) -> int:
        own = self._shares[queue].get(slot, _NO_SHARE)
        pool = 0
        for member in self.cohort_of(queue):
            share = self._shares[member].get(slot, _NO_SHARE)
            pool += share.lent - max(0, self._used[member][slot] - share.kept)
        reachable = max(0, own.kept - self._used[queue][slot]) + pool
        return max(0, int(min(reachable, self.unused_nominal(queue, slot) + own.borrowing_limit)))

    def capacity(self, queue: str, slot: Slot) -> int:
        """What would be available if nothing were in use."""
        own = self._shares[queue].get(slot, _NO_SHARE)
        pool = sum(self._shares[member].get(slot, _NO_SHARE).lent for member in self.cohort_of(queue))
        return int(min(own.kept + pool, own.nominal + own.borrowing_limit))

    def fits(self, queue: str, usage: Usage) -> bool:
        return all(amount <= self.available(queue, slot) for slot, amount in usage.items())

    def would_borrow(self, queue: str, usage: Usage) -> bool:
        return any(amount > self.unused_nominal(queue, slot) for slot, amount in usage.items())


def _shares(queue: ClusterQueue) -> dict[Slot, _Share]:
    return {
        (flavor.name, name): _Share(
            nominal, min(nominal, flavor.lending_limit.get(name, nominal)), flavor.borrowing_limit.get(name, math.inf)
        )
        for flavor in queue.all_flavors
        for name, nominal in flavor.quota.items()
    }
