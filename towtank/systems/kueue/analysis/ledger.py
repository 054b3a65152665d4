"""Who holds how much of each queue's quota, as the log shows it. The sums are those of the model's own tree."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from towtank.analysis.causes.kinds import MOST_HOLDERS, Holder
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.flavors import FlavorAssigner
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Cohort, Flavor
from towtank.clusters.systems.kueue.objects.topology import TOPOLOGY_UNKNOWN, TopologyFailure
from towtank.clusters.systems.kueue.objects.workload import PodSet
from towtank.clusters.systems.kueue.pending import Info
from towtank.clusters.systems.kueue.quota import FlavorResource as FlavorResource
from towtank.clusters.systems.kueue.quota import QueueNode, QuotaNode, Snapshot, Usage
from towtank.clusters.systems.kueue.topology.snapshot import TopologySnapshot
from towtank.scenario import workload as submitted
from towtank.systems.kueue.analysis.shortages import Cohorts, Want, wants_of


class Holding(Struct, frozen=True):
    job: str
    queue: str
    usage: dict[FlavorResource, int]
    workload: str
    team: str
    priority: int
    # It got its quota at this time, when its queue could have had this much.
    since: float
    room: Usage
    # Its usage last changed at this time.
    changed_at: float
    # By resource, this is how the causes name it. It is filled as they ask.
    as_holder: dict[FlavorResource, Holder] = {}


# This sorts the largest holding first, and ends with the name of its Workload.
_Size = tuple[int, float, str]


def _size(holding: Holding, key: FlavorResource) -> _Size:
    return -holding.usage[key], holding.since, holding.workload


class _WithoutNodes(TopologySnapshot):
    """It says which flavours suit a pod set. Whether a domain has room is left to Kueue's own word."""

    def __init__(self) -> None:
        super().__init__(lambda flavor: None)

    def mismatch(self, pod_set: PodSet, flavor: Flavor, flavors: Sequence[Flavor]) -> TopologyFailure | None:
        failure = super().mismatch(pod_set, flavor, flavors)
        return None if failure is None or failure.code == TOPOLOGY_UNKNOWN else failure

    def search(self, *arguments: object, **keywords: object) -> None:
        return None


class _Trees:
    """The model's trees with the holdings' usage. Its queues preempt nobody, so that no search is made for victims."""

    def __init__(self, queues: Mapping[str, log.QueueWritten], cohorts: Iterable[log.CohortWritten]) -> None:
        self.snapshot = Snapshot(
            [ClusterQueue(name=each.name, flavors=each.flavors, cohort=each.cohort) for each in queues.values()],
            [Cohort(name=each.name, parent=each.parent, flavors=each.flavors) for each in cohorts],
        )
        self.snapshot.topology = _WithoutNodes()
        self.cohorts = Cohorts(self.snapshot)
        self.strict_below = {
            node: [each for each in below if queues[each.name].strict_fifo]
            for node, below in self.cohorts.queues_below.items()
        }
        # Below each queue and cohort, these are the holdings in the order of their last change. None stands for the
        # whole cluster. They are also kept by size, for each resource that has been asked about there.
        self.in_order: dict[QuotaNode | None, dict[str, Holding]] = defaultdict(dict)
        self._by_size: dict[QuotaNode | None, dict[FlavorResource, list[_Size]]] = defaultdict(dict)
        # These answers hold until a holding comes or goes.
        self._borrowers: dict[tuple[QuotaNode, FlavorResource], list[QueueNode]] = {}

    def largest_borrowers(self, queue: QueueNode, key: FlavorResource) -> list[QueueNode]:
        """Those other than the queue. All queues of a tree that borrow nothing themselves share the answer."""
        if (question := (queue if queue.unused(key) < 0 else queue.root, key)) not in self._borrowers:
            amounts = self.cohorts.borrowers(queue, key)
            self._borrowers[question] = sorted(amounts, key=amounts.__getitem__, reverse=True)[:MOST_HOLDERS]
        return self._borrowers[question]

    def by_size(self, node: QuotaNode | None, key: FlavorResource) -> list[_Size]:
        if (sizes := self._by_size[node].get(key)) is None:
            holdings = (each for each in self.in_order[node].values() if key in each.usage)
            sizes = self._by_size[node][key] = sorted(_size(each, key) for each in holdings)
        return sizes

    def add(self, holding: Holding) -> None:
        if (queue := self.snapshot.queues.get(holding.queue)) is not None:
            queue.add_usage(holding.usage)
            self._note_change(queue, holding)
            for node in (queue, *queue.ancestors, None):
                self.in_order[node][holding.workload] = holding
                for key, sizes in self._by_size[node].items():
                    if key in holding.usage:
                        insort(sizes, _size(holding, key))

    def remove(self, holding: Holding) -> None:
        if (queue := self.snapshot.queues.get(holding.queue)) is not None:
            queue.remove_usage(holding.usage)
            self._note_change(queue, holding)
            for node in (queue, *queue.ancestors, None):
                del self.in_order[node][holding.workload]
                for key, sizes in self._by_size[node].items():
                    if key in holding.usage:
                        del sizes[bisect_left(sizes, _size(holding, key))]

    def _note_change(self, queue: QueueNode, holding: Holding) -> None:
        queue.root.changes += 1
        self.cohorts.update(queue, holding.usage)
        self._borrowers.clear()


class ClusterQuotas:
    """The quotas of one cluster's queues and cohorts, and who holds them."""

    def __init__(self) -> None:
        self.configuration = Configuration()
        self.queues: dict[str, log.QueueWritten] = {}
        self.cohorts: dict[str, log.CohortWritten] = {}
        # Each LocalQueue, by namespace and name, points to this ClusterQueue.
        self.local_queues: dict[tuple[str, str], str] = {}
        # Each is under the name of its Workload, and each job that has one is listed with that name.
        self.holdings: dict[str, Holding] = {}
        self.workload_of: dict[str, str] = {}
        # All queues together hold this much.
        self.promised: defaultdict[FlavorResource, int] = defaultdict(int)
        # The free quota last grew at this time.
        self.freed_at = 0.0
        # Each queue last got quota back at this time, and has never had a holder of a lower priority than this.
        self.freed_in: dict[str, float] = {}
        self.lowest_priority: dict[str, int] = {}
        self._trees: _Trees | None = None

    @property
    def trees(self) -> _Trees:
        """Changes to queues come in bursts, so the trees are built anew only when they are needed."""
        if self._trees is None:
            self._trees = _Trees(self.queues, self.cohorts.values())
            for holding in self.holdings.values():
                self._trees.add(holding)
        return self._trees

    def node(self, queue: str) -> QueueNode | None:
        return self.trees.snapshot.queues.get(queue)

    def cluster_queue(self, workload: log.WorkloadWritten) -> str:
        """It is "" if the Workload's LocalQueue is missing, whatever ClusterQueue has the same name."""
        if (name := self.local_queues.get((workload.namespace, workload.queue))) is not None:
            return name
        queue = self.queues.get(workload.queue)
        return "" if queue is not None and queue.needs_local_queue else workload.queue

    def wants(self, queue: QueueNode, info: Info) -> list[Want]:
        """What keeps the Workload from the quota that is free now. There is nothing if it fits."""
        assigner = FlavorAssigner(info, queue, self.trees.snapshot, self._without_preemption)
        assignment = assigner.get_assignment()
        return [] if assignment.is_viable else wants_of(queue, assignment)

    def has_quota_for(self, workload: log.WorkloadWritten, info: Info | None) -> bool:
        """The Workload may be another cluster's."""
        queue = self.node(self.cluster_queue(workload))
        return queue is not None and info is not None and not self.wants(queue, info)

    def reach(self, workload: log.WorkloadWritten, resource: str) -> int:
        """The most that the Workload's queue here could get if nothing were in use, over all of its flavours."""
        if (queue := self.node(self.cluster_queue(workload))) is None:
            return 0
        return sum(queue.potential_available((each.name, resource)) for each in queue.flavors_for.get(resource, ()))

    @cached_property
    def _without_preemption(self) -> Configuration:
        return replace(self.configuration, preemption_strategies=())

    def largest(self, node: QuotaNode | None, key: FlavorResource, most: int) -> list[Holding]:
        return [self.holdings[name] for amount, _, name in self.trees.by_size(node, key)[:most] if amount]

    def borrowed(self, borrowers: Iterable[QuotaNode], key: FlavorResource) -> Iterator[tuple[Holding, int]]:
        """The latest holdings of each queue are those beyond its own quota. Each comes with the part that is."""
        for queue in borrowers:
            left = -queue.unused(key)
            for holding in self.latest(queue):
                if left <= 0:
                    break
                if amount := min(left, holding.usage.get(key, 0)):
                    left -= amount
                    yield holding, amount

    def freed_unnoticed(self, queue: QueueNode, flavor: str, since: float) -> bool:
        """Whether a job outside the queue's tree has given that flavour back, and none inside it has ended since."""
        inside = outside = since
        for name, at in self.freed_in.items():
            if (other := self.node(name)) is not None and other.root is queue.root:
                inside = max(inside, at)
            elif other is not None and any(each.name == flavor for each in other.flavors):
                outside = max(outside, at)
        return outside > inside

    def latest(self, node: QuotaNode, since: float | None = None) -> Iterator[Holding]:
        """With `since`, those that have not changed from then on are left out."""
        holdings = reversed(self.trees.in_order[node].values())
        return holdings if since is None else takewhile(lambda each: each.changed_at >= since, holdings)

    def fits_without(self, queue: QueueNode, wants: Iterable[Want], holdings: Iterable[Holding]) -> bool:
        asked = {want.key: want.amount for want in wants}
        freed = [(each.queue, {key: each.usage.get(key, 0) for key in asked}) for each in holdings]
        return self._fits_after(queue, asked, freed)

    def can_get(self, name: str, key: FlavorResource, amount: int, freed: Iterable[tuple[str, int]] = ()) -> bool:
        """Whether that much is free for a queue, if each of some queues gave an amount back."""
        queue = self.node(name)
        return queue is not None and self._fits_after(queue, {key: amount}, [(by, {key: less}) for by, less in freed])

    def _fits_after(self, queue: QueueNode, asked: Usage, freed: Iterable[tuple[str, Usage]]) -> bool:
        queues = self.trees.snapshot.queues
        changes = [(queues[name], usage) for name, usage in freed if name in queues]
        for other, usage in changes:
            other.remove_usage(usage)
        fits = queue.fits(asked)
        for other, usage in changes:
            other.add_usage(usage)
        return fits

    def change_setup(self, at: float) -> None:
        self._trees, self.freed_at = None, at

    def resize(self, holding: Holding, usage: dict[FlavorResource, int], at: float) -> None:
        if usage != holding.usage:
            self.hold(holding.workload, replace(holding, usage=usage, changed_at=at, as_holder={}), at)

    def hold(self, workload: str, holding: Holding | None, at: float) -> None:
        if (before := self.holdings.get(workload)) is not None:
            del self.holdings[workload]
            self.workload_of.pop(before.job, None)
            for key, amount in before.usage.items():
                self.promised[key] -= amount
            self.freed_at = self.freed_in[before.queue] = at
            if self._trees is not None:
                self._trees.remove(before)
        if holding is not None:
            self.holdings[workload], self.workload_of[holding.job] = holding, workload
            for key, amount in holding.usage.items():
                self.promised[key] += amount
            if holding.priority < self.lowest_priority.get(holding.queue, math.inf):
                self.lowest_priority[holding.queue] = holding.priority
            if self._trees is not None:
                self._trees.add(holding)


class QuotaLedger:
    def __init__(self) -> None:
        self.clusters: defaultdict[str, ClusterQuotas] = defaultdict(ClusterQuotas)

    def on_kueue_configured(self, record: log.KueueConfigured) -> None:
        self.clusters[record.cluster].configuration = record.configuration

    def on_queue_written(self, record: log.QueueWritten) -> None:
        quotas = self.clusters[record.cluster]
        quotas.queues[record.name] = record
        if record.gone:
            del quotas.queues[record.name]
        quotas.change_setup(record.at)

    def on_cohort_written(self, record: log.CohortWritten) -> None:
        quotas = self.clusters[record.cluster]
        quotas.cohorts[record.name] = record
        if record.gone:
            del quotas.cohorts[record.name]
        quotas.change_setup(record.at)

    def on_local_queue_written(self, record: log.LocalQueueWritten) -> None:
        local_queues = self.clusters[record.cluster].local_queues
        local_queues[record.namespace, record.name] = record.cluster_queue
        if record.gone:
            del local_queues[record.namespace, record.name]

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        quotas = self.clusters[record.cluster]
        if not record.cluster_queue or not record.active or record.gone:
            quotas.hold(record.name, None, record.at)
        elif (holding := quotas.holdings.get(record.name)) is not None:
            quotas.resize(holding, flattened(record.usage), record.at)
        else:
            quotas.hold(record.name, _new_holding(quotas, record, flattened(record.usage)), record.at)

    def on_quota_reclaimed(self, record: log.QuotaReclaimed) -> None:
        quotas = self.clusters[record.cluster]
        if (holding := quotas.holdings.get(record.name)) is not None:
            quotas.resize(holding, left_after(record, holding.usage), record.at)


def team_of(record: log.WorkloadWritten) -> str:
    """An older log does not give the namespace."""
    return submitted.team_of(record.namespace, record.queue) if record.namespace else record.queue


def _new_holding(quotas: ClusterQuotas, record: log.WorkloadWritten, usage: dict[FlavorResource, int]) -> Holding:
    # An older log shows where a LocalQueue points only here.
    if record.queue != record.cluster_queue:
        quotas.local_queues.setdefault((record.namespace, record.queue), record.cluster_queue)
    queue = quotas.node(record.cluster_queue)
    return Holding(
        job=record.pod,
        queue=record.cluster_queue,
        usage=usage,
        workload=record.name,
        team=team_of(record),
        priority=record.priority,
        since=record.at,
        room={key: queue.available(key) for key in usage} if queue else {},
        changed_at=record.at,
    )


def left_after(record: log.QuotaReclaimed, before: Iterable[FlavorResource]) -> dict[FlavorResource, int]:
    """An older log has no `usage`, and there each resource has one flavour."""
    return flattened(record.usage) or {key: record.requests.get(key[1], 0) for key in before}


def flattened(usage: Mapping[str, Mapping[str, int]]) -> dict[FlavorResource, int]:
    return {(flavor, name): amount for flavor, amounts in usage.items() for name, amount in amounts.items()}
