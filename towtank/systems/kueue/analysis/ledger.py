"""Who holds how much of each ClusterQueue's quota. It shares no arithmetic with the model, so it can judge it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from towtank.clusters.fleet import log

# A flavour and a resource.
Slot = tuple[str, str]


class Holding(NamedTuple):
    job: str
    queue: str
    usage: dict[Slot, int]


class Excess(NamedTuple):
    # In words: a queue or a cohort.
    owner: str
    used: int
    limit: int


class Book:
    """One cluster's queues."""

    def __init__(self) -> None:
        self.queues: dict[str, log.QueueWritten] = {}
        # By the name of the Workload.
        self.holdings: dict[str, Holding] = {}
        self.used: defaultdict[str, Counter[Slot]] = defaultdict(Counter)
        # When there was last more free quota than before.
        self.freed_at = 0.0
        # The log shows where a LocalQueue points only when a Workload gets quota through it.
        self.behind: dict[str, str] = {}

    def cluster_queue(self, local_queue: str) -> str:
        return self.behind.get(local_queue, local_queue)

    def cohort_of(self, queue: str) -> list[str]:
        cohort = self.queues[queue].cohort if queue in self.queues else ""
        return [name for name, other in self.queues.items() if other.cohort == cohort] if cohort else [queue]

    def holders(self, queue: str, resource: str) -> Iterator[str]:
        """The jobs that hold some of a resource, or of any if it is "", in the queue's cohort."""
        cohort = self.cohort_of(queue)
        for job, held_in, usage in self.holdings.values():
            if held_in in cohort and any(resource in ("", name) for _, name in usage):
                yield job

    def excess(self, queue: str, slot: Slot, more: int = 0) -> Excess | None:
        """The limit that the queue's use of a slot breaks, or would break with `more`."""
        nominal, kept, borrowable = self._limits(queue, slot)
        used, cohort = self.used[queue][slot] + more, self.queues[queue].cohort
        if not cohort:
            borrowable = 0
        if borrowable is not None and used > nominal + borrowable:
            return Excess(f"the queue {queue}", used, nominal + borrowable)
        # What a queue does not lend is lost to the others, whether it uses it or not.
        limits = {name: self._limits(name, slot) for name in self.cohort_of(queue)}
        taken = sum(max(used if name == queue else self.used[name][slot], each[1]) for name, each in limits.items())
        whole = sum(each[0] for each in limits.values())
        return Excess(f"the cohort {cohort}", taken, whole) if used > kept and taken > whole else None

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

    def _limits(self, queue: str, slot: Slot) -> tuple[int, int, int | None]:
        """Its nominal quota, the part of that which it does not lend, and how much it may borrow."""
        name, resource = slot
        for flavor in self.queues[queue].flavors:
            if flavor.name == name:
                nominal = flavor.quota.get(resource, 0)
                kept = max(0, nominal - flavor.lending_limit.get(resource, nominal))
                return nominal, kept, flavor.borrowing_limit.get(resource)
        return 0, 0, None


class Ledger:
    def __init__(self) -> None:
        self.books: defaultdict[str, Book] = defaultdict(Book)

    def on_queue_written(self, record: log.QueueWritten) -> None:
        book = self.books[record.cluster]
        book.queues[record.name], book.freed_at = record, record.at
        if record.gone:
            del book.queues[record.name]

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        book, holding = self.books[record.cluster], None
        if record.cluster_queue and not record.gone:
            book.behind[record.queue] = record.cluster_queue
            usage = {(flavor, name): record.requests.get(name, 0) for name, flavor in record.flavors.items()}
            holding = Holding(record.pod, record.cluster_queue, usage)
        book.hold(record.name, holding, record.at)

    def on_quota_reclaimed(self, record: log.QuotaReclaimed) -> None:
        book = self.books[record.cluster]
        if (holding := book.holdings.get(record.name)) is not None:
            usage = {slot: record.requests.get(slot[1], 0) for slot in holding.usage}
            book.hold(record.name, holding._replace(usage=usage), record.at)
