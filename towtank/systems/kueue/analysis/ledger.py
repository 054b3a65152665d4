"""Who holds how much of each ClusterQueue's quota. It shares no arithmetic with the model, so it can judge it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from towtank.clusters.fleet import log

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


class ClusterQuotas:
    """The quotas of one cluster's queues, and who holds them."""

    def __init__(self) -> None:
        self.queues: dict[str, log.QueueWritten] = {}
        # Each is under the name of its Workload.
        self.holdings: dict[str, Holding] = {}
        self.used: defaultdict[str, Counter[FlavorResource]] = defaultdict(Counter)
        # The free quota last grew at this time.
        self.freed_at = 0.0
        # The log shows where a LocalQueue points only when a Workload gets quota through it.
        self.cluster_queues: dict[str, str] = {}

    def cluster_queue(self, local_queue: str) -> str:
        return self.cluster_queues.get(local_queue, local_queue)

    def cohort_of(self, queue: str) -> list[str]:
        cohort = self.queues[queue].cohort if queue in self.queues else ""
        return [name for name, other in self.queues.items() if other.cohort == cohort] if cohort else [queue]

    def holders(self, queue: str, resource: str) -> Iterator[str]:
        """The jobs that hold some of a resource, or of any if it is "", in the queue's cohort."""
        cohort = self.cohort_of(queue)
        for job, held_in, usage in self.holdings.values():
            if held_in in cohort and any(resource in ("", name) for _, name in usage):
                yield job

    def excess(self, queue: str, key: FlavorResource, more: int = 0) -> Excess | None:
        """The limit that the queue's use of a flavour's resource breaks, or would break with `more`."""
        nominal, kept, borrowable = self._limits(queue, key)
        used, cohort = self.used[queue][key] + more, self.queues[queue].cohort
        if not cohort:
            borrowable = 0
        if borrowable is not None and used > nominal + borrowable:
            return Excess(f"the queue {queue}", used, nominal + borrowable)
        # What a queue does not lend is lost to the others, whether it uses it or not.
        limits = {name: self._limits(name, key) for name in self.cohort_of(queue)}
        taken = sum(max(used if name == queue else self.used[name][key], each[1]) for name, each in limits.items())
        whole = sum(each[0] for each in limits.values())
        return Excess(f"the cohort {cohort}", taken, whole) if used > kept and taken > whole else None

    def nominal(self, queue: str, resource: str) -> int:
        """Over all of the queue's flavours."""
        return sum(each.quota.get(resource, 0) for each in self.queues[queue].flavors) if queue in self.queues else 0

    def has_quota_for(self, queue: str, requests: Mapping[str, int]) -> bool:
        """Whether each resource is free in some flavour. Which flavours suit the job is not looked at."""
        flavors = self.queues[queue].flavors if queue in self.queues else ()
        return bool(flavors) and all(
            any(name in each.quota and not self.excess(queue, (each.name, name), amount) for each in flavors)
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

    def _limits(self, queue: str, key: FlavorResource) -> tuple[int, int, int | None]:
        """The queue's nominal quota, the part of that which it does not lend, and how much it may borrow."""
        name, resource = key
        for flavor in self.queues[queue].flavors:
            if flavor.name == name:
                nominal = flavor.quota.get(resource, 0)
                kept = max(0, nominal - flavor.lending_limit.get(resource, nominal))
                return nominal, kept, flavor.borrowing_limit.get(resource)
        return 0, 0, None


class QuotaLedger:
    def __init__(self) -> None:
        self.clusters: defaultdict[str, ClusterQuotas] = defaultdict(ClusterQuotas)

    def on_queue_written(self, record: log.QueueWritten) -> None:
        quotas = self.clusters[record.cluster]
        quotas.queues[record.name], quotas.freed_at = record, record.at
        if record.gone:
            del quotas.queues[record.name]

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        quotas, holding = self.clusters[record.cluster], None
        if record.cluster_queue and not record.gone:
            quotas.cluster_queues[record.queue] = record.cluster_queue
            usage = {(flavor, name): record.requests.get(name, 0) for name, flavor in record.flavors.items()}
            holding = Holding(record.pod, record.cluster_queue, usage)
        quotas.hold(record.name, holding, record.at)

    def on_quota_reclaimed(self, record: log.QuotaReclaimed) -> None:
        quotas = self.clusters[record.cluster]
        if (holding := quotas.holdings.get(record.name)) is not None:
            usage = {key: record.requests.get(key[1], 0) for key in holding.usage}
            quotas.hold(record.name, holding._replace(usage=usage), record.at)
