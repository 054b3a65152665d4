"""Who holds how much of each queue's quota. It shares no arithmetic with the model, so it can judge it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.objects.queues import Flavor

FlavorResource = tuple[str, str]


class Holding(NamedTuple):
    job: str
    queue: str
    usage: dict[FlavorResource, int]


class Excess(NamedTuple):
    # These words name a queue or a cohort.
    owner: str
    used: int
    limit: int


class _Share(NamedTuple):
    """One resource of one flavour, in a queue or in a cohort with all that is below it."""

    # This is its own quota, and all that its children lend to it.
    quota: int
    # It lends none of this much, and so that is lost to the others whether it uses it or not.
    kept: int
    # This leaves out what its children use of the quota that they keep.
    used: int
    borrowing_limit: int | None


class ClusterQuotas:
    """The quotas of one cluster's queues and cohorts, and who holds them."""

    def __init__(self) -> None:
        self.queues: dict[str, log.QueueWritten] = {}
        self.cohorts: dict[str, log.CohortWritten] = {}
        # Each is under the name of its Workload.
        self.holdings: dict[str, Holding] = {}
        self.used: defaultdict[str, Counter[FlavorResource]] = defaultdict(Counter)
        # The free quota last grew at this time.
        self.freed_at = 0.0
        # Each LocalQueue, by namespace and name, points to this ClusterQueue.
        self.local_queues: dict[tuple[str, str], str] = {}

    def cluster_queue(self, workload: log.WorkloadWritten) -> str:
        return self.local_queues.get((workload.namespace, workload.queue), workload.queue)

    def ancestors(self, queue: str) -> list[str]:
        """Its cohort comes first, and the root last. A cycle of cohorts is followed once."""
        cohort, path = self.queues[queue].cohort if queue in self.queues else "", []
        while cohort and cohort not in path:
            path.append(cohort)
            cohort = self.cohorts[cohort].parent if cohort in self.cohorts else ""
        return path

    def holders(self, queue: str, resource: str) -> Iterator[str]:
        """The jobs that hold some of a resource, or of any if it is "", in the queue's tree of cohorts."""
        root = self.ancestors(queue)[-1:]
        for job, held_in, usage in self.holdings.values():
            is_near = held_in == queue or (root and self.ancestors(held_in)[-1:] == root)
            if is_near and any(resource in ("", name) for _, name in usage):
                yield job

    def excess(self, queue: str, key: FlavorResource, more: Mapping[str, int] = {}) -> Excess | None:
        """The limit above the queue that its use of a flavour's resource breaks, if queues use `more`, or less."""
        above = self.ancestors(queue)
        for depth, cohort in enumerate(["", *above]):
            share = self._of_cohort(cohort, key, more, cohort) if cohort else self._of_queue(queue, key, more)
            borrowable = 0 if depth == len(above) else share.borrowing_limit
            if borrowable is not None and share.used > share.quota + borrowable:
                owner = f"the cohort {cohort}" if cohort else f"the queue {queue}"
                return Excess(owner, share.used, share.quota + borrowable)
            if share.used <= share.kept:
                break
        return None

    def reach(self, queue: str, resource: str) -> int:
        """The most that the queue could get if nothing were in use, over all of its flavours."""
        total = 0
        for flavor in self.queues[queue].flavors if queue in self.queues else ():
            key = (flavor.name, resource)
            above = [self._of_cohort(cohort, key, {}, cohort) for cohort in self.ancestors(queue)]
            *below, root = [self._of_queue(queue, key, {}), *above]
            most = root.quota
            for share in reversed(below):
                limit = share.borrowing_limit
                most = share.kept + most if limit is None else min(share.kept + most, share.quota + limit)
            total += most
        return total

    def has_quota_for(self, queue: str, requests: Mapping[str, int]) -> bool:
        """Whether each resource is free in some flavour. Which flavours suit the job is not looked at."""
        flavors = self.queues[queue].flavors if queue in self.queues else ()
        return bool(flavors) and all(
            any(name in each.quota and not self.excess(queue, (each.name, name), {queue: amount}) for each in flavors)
            for name, amount in requests.items()
            if name != "pods" or any(name in each.quota for each in flavors)
        )

    def hold(self, workload: str, holding: Holding | None, at: float) -> None:
        if (before := self.holdings.pop(workload, None)) is not None:
            self.used[before.queue].subtract(before.usage)
            if holding != before:
                self.freed_at = at
        if holding is not None:
            self.holdings[workload] = holding
            self.used[holding.queue].update(holding.usage)

    def _of_queue(self, queue: str, key: FlavorResource, more: Mapping[str, int]) -> _Share:
        return _share(self.queues[queue].flavors, key, 0, self.used[queue][key] + more.get(queue, 0))

    def _of_cohort(self, cohort: str, key: FlavorResource, more: Mapping[str, int], top: str) -> _Share:
        """`top` is where the descent began, to which a cycle of cohorts would lead back."""
        children = [self._of_queue(name, key, more) for name, each in self.queues.items() if each.cohort == cohort]
        below = (name for name, each in self.cohorts.items() if each.parent == cohort and name != top)
        children += [self._of_cohort(name, key, more, top) for name in below]
        lent = sum(child.quota - child.kept for child in children)
        used = sum(max(0, child.used - child.kept) for child in children)
        return _share(self.cohorts[cohort].flavors if cohort in self.cohorts else (), key, lent, used)


def _share(flavors: Iterable[Flavor], key: FlavorResource, lent: int, used: int) -> _Share:
    name, resource = key
    flavor = next((each for each in flavors if each.name == name), Flavor(name))
    quota = flavor.quota.get(resource, 0) + lent
    kept = max(0, quota - flavor.lending_limit.get(resource, quota))
    return _Share(quota, kept, used, flavor.borrowing_limit.get(resource))


class QuotaLedger:
    def __init__(self) -> None:
        self.clusters: defaultdict[str, ClusterQuotas] = defaultdict(ClusterQuotas)

    def on_queue_written(self, record: log.QueueWritten) -> None:
        quotas = self.clusters[record.cluster]
        quotas.queues[record.name], quotas.freed_at = record, record.at
        if record.gone:
            del quotas.queues[record.name]

    def on_cohort_written(self, record: log.CohortWritten) -> None:
        quotas = self.clusters[record.cluster]
        quotas.cohorts[record.name], quotas.freed_at = record, record.at
        if record.gone:
            del quotas.cohorts[record.name]

    def on_local_queue_written(self, record: log.LocalQueueWritten) -> None:
        self.clusters[record.cluster].local_queues[record.namespace, record.name] = record.cluster_queue

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        quotas, holding = self.clusters[record.cluster], None
        if record.cluster_queue and record.active and not record.gone:
            # An older log shows where a LocalQueue points only here.
            quotas.local_queues.setdefault((record.namespace, record.queue), record.cluster_queue)
            holding = Holding(record.pod, record.cluster_queue, _flattened(record.usage))
        quotas.hold(record.name, holding, record.at)

    def on_quota_reclaimed(self, record: log.QuotaReclaimed) -> None:
        quotas = self.clusters[record.cluster]
        if (holding := quotas.holdings.get(record.name)) is not None:
            # An older log has no `usage`, and there each resource has one flavour.
            usage = _flattened(record.usage) or {key: record.requests.get(key[1], 0) for key in holding.usage}
            quotas.hold(record.name, holding._replace(usage=usage), record.at)


def _flattened(usage: Mapping[str, Mapping[str, int]]) -> dict[FlavorResource, int]:
    return {(flavor, name): amount for flavor, amounts in usage.items() for name, amount in amounts.items()}
