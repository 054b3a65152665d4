"""The arithmetic of quota, on the tree of cohorts whose leaves are the ClusterQueues.

A node's subtree quota is its own quota and what its children lend. It keeps back whatever exceeds its lending limit,
and only its usage beyond that local part counts at its parent.
"""

import math
from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct

from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Cohort, Flavor
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.topology.snapshot import TopologySnapshot

FlavorResource = tuple[str, str]
Usage = Mapping[FlavorResource, int]

_MOST_SHARES = 256


def held_by(workload: Workload) -> tuple[str, Usage]:
    """The ClusterQueue in which the Workload has reserved quota, and how much of that it holds now."""
    reservation = workload.status.reservation
    assert reservation is not None
    usage: dict[FlavorResource, int] = {}
    for pod_set, assigned in zip(workload.pod_sets, reservation.assignments, strict=False):
        needed = max(0, pod_set.count - workload.status.reclaimable.get(pod_set.name, 0))
        for resource, flavor in assigned.flavors.items():
            amount = assigned.usage.get(resource, 0)
            held = amount // assigned.count * needed if needed < assigned.count else amount
            usage[flavor, resource] = usage.get((flavor, resource), 0) + held
    return reservation.cluster_queue, usage


def cohorts_above(cohort: str, parents: Mapping[str, str]) -> list[str] | None:
    """The names from `cohort` up to its root, or None if the parents lead into a cycle."""
    path: list[str] = []
    while cohort:
        if cohort in path:
            return None
        path.append(cohort)
        cohort = parents.get(cohort, "")
    return path


class Holder:
    """A Workload that holds quota."""

    __slots__ = ("evicted", "has_domains", "key", "order", "queue", "rank", "usage", "workload")

    def __init__(self, workload: Workload, tie: float) -> None:
        reservation = workload.status.reservation
        assert reservation is not None
        self.workload, self.key, self.evicted = workload, workload.key, workload.status.eviction is not None
        self.queue, self.usage = held_by(workload)
        # The lowest is preempted first: the least important, and of those the newest. Timestamps have whole seconds.
        self.rank = (workload.priority, -math.floor(reservation.at), tie)
        # Those that are evicted already come first.
        self.order = (not self.evicted, self.rank)
        self.has_domains = any(each.topology for each in reservation.assignments)


_ORDER = attrgetter("order")


class Share(NamedTuple):
    """A dominant resource share. Whoever borrows with a weight of zero ranks above all others."""

    weightless: bool = False
    value: float = 0.0


class QuotaNode:
    """A cohort, or the part of a ClusterQueue that is like one."""

    def __init__(self, name: str, flavors: Sequence[Flavor], weight: float, parent: "QuotaNode | None") -> None:
        self.name, self.flavors, self.weight, self.parent = name, flavors, weight, parent
        # They go from the parent up to the root.
        self.ancestors: tuple[QuotaNode, ...] = (parent, *parent.ancestors) if parent else ()
        self.root: QuotaNode = parent.root if parent else self
        self.cohorts: list[QuotaNode] = []
        # An inactive queue is not listed, so nobody preempts in it. It still lends and uses quota.
        self.queues: list[QueueNode] = []
        self.subtree_quota = {(each.name, name): amount for each in flavors for name, amount in each.quota.items()}
        self.usage: dict[FlavorResource, int] = defaultdict(int)
        # A borrowing limit lets the subtree use at most this much.
        self.ceiling: dict[FlavorResource, int] = {}
        self._local_quota: dict[FlavorResource, int] = {}
        # At the root, this counts the holders that have come and gone in the whole tree.
        self.changes = 0
        # A search for targets comes to the same amounts of usage again and again.
        self._shares: dict[tuple[int, ...], Share] = {}

    def lend_to_parent(self) -> None:
        """Apply the limits. This is done once, after all children have done so."""
        for flavor in self.flavors:
            for resource in flavor.quota:
                key = flavor.name, resource
                if resource in flavor.lending_limit:
                    self._local_quota[key] = max(0, self.subtree_quota[key] - flavor.lending_limit[resource])
                if resource in flavor.borrowing_limit:
                    self.ceiling[key] = self.subtree_quota[key] + flavor.borrowing_limit[resource]
        if self.parent is not None:
            pool = self.parent.subtree_quota
            for key, amount in self.subtree_quota.items():
                pool[key] = pool.get(key, 0) + amount - self._local_quota.get(key, 0)

    def add_usage(self, usage: Usage, sign: int = 1) -> None:
        for key, amount in usage.items():
            node: QuotaNode | None = self
            change = sign * amount
            while node is not None and change:
                before = node.usage[key]
                node.usage[key] = before + change
                if local := node._local_quota.get(key):
                    change = max(0, before + change - local) - max(0, before - local)
                node = node.parent

    def remove_usage(self, usage: Usage) -> None:
        self.add_usage(usage, -1)

    def local_available(self, key: FlavorResource) -> int:
        return max(0, local - self.usage[key]) if (local := self._local_quota.get(key)) else 0

    def unused(self, key: FlavorResource) -> int:
        """This is below zero while the subtree borrows."""
        return self.subtree_quota.get(key, 0) - self.usage[key]

    def available(self, key: FlavorResource) -> int:
        balance = self._balance(key)
        return balance if balance > 0 else 0

    def _balance(self, key: FlavorResource) -> int:
        """This is below zero if quota that is in use has been taken away, or has been set aside for a blocked head."""
        if self.parent is None:
            return self.subtree_quota.get(key, 0) - self.usage[key]
        reachable = self.parent._balance(key)
        if key in self._local_quota:
            reachable += self.local_available(key)
        return min(reachable, self.ceiling[key] - self.usage[key]) if key in self.ceiling else reachable

    def potential_available(self, key: FlavorResource) -> int:
        """This much would be available if nothing were in use."""
        if self.parent is None:
            return self.subtree_quota.get(key, 0)
        reachable = self._local_quota.get(key, 0) + self.parent.potential_available(key)
        return min(reachable, self.ceiling.get(key, reachable))

    def fits(self, usage: Usage) -> bool:
        for key, amount in usage.items():  # noqa: SIM110 - a search for targets asks this after every step
            if amount and amount > self._balance(key):
                return False
        return True

    def would_borrow(self, usage: Usage) -> bool:
        return any(amount > self.unused(key) for key, amount in usage.items())

    def borrows(self, keys: Iterable[FlavorResource]) -> bool:
        for key in keys:  # noqa: SIM110 - a search for targets asks this of every queue, and a generator is slow
            if self.usage[key] > self.subtree_quota.get(key, 0):
                return True
        return False

    def lowest_subtree_that_fits(self, key: FlavorResource, amount: int) -> "QuotaNode":
        """The nearest node whose own quota has room for the amount. If there is none, it is the root."""
        node = self
        while node.parent is not None and amount > node.unused(key):
            node, amount = node.parent, amount - node.local_available(key)
        return node

    @cached_property
    def height(self) -> int:
        """The distance to the furthest leaf."""
        return max([1 if self.queues else 0, *(cohort.height + 1 for cohort in self.cohorts)])

    @property
    def path(self) -> str:
        return "".join(f"/{node.name}" for node in reversed((self, *self.ancestors)))

    def subtree_queues(self) -> Iterator["QueueNode"]:
        yield from self.queues
        for cohort in self.cohorts:
            yield from cohort.subtree_queues()

    def share(self) -> Share:
        """The largest part, in thousandths, that it borrows of what its parent could supply of any one resource."""
        if (share := self._shares.get(used := tuple(self.usage.values()))) is None:
            if len(self._shares) == _MOST_SHARES:
                self._shares.clear()
            share = self._shares[used] = self._find_share()
        return share

    def _find_share(self) -> Share:
        if self.parent is None:
            return Share()
        borrowed: dict[str, int] = defaultdict(int)
        for key, quota in self.subtree_quota.items():
            if self.usage[key] > quota:
                borrowed[key[1]] += self.usage[key] - quota
        lendable = self.parent._lendable
        ratio = max(
            (amount * 1000.0 / lendable[name] for name, amount in borrowed.items() if lendable[name]), default=0
        )
        return Share(False, ratio / self.weight) if self.weight else Share(ratio > 0, ratio)

    @cached_property
    def _lendable(self) -> Counter[str]:
        lendable: Counter[str] = Counter()
        for key in self.root.subtree_quota:
            lendable[key[1]] += self.potential_available(key)
        return lendable


class QueueNode(QuotaNode):
    def __init__(self, spec: ClusterQueue, parent: QuotaNode | None) -> None:
        super().__init__(spec.name, spec.all_flavors, spec.fair_weight, parent)
        self.spec, self.has_topology = spec, any(flavor.topology for flavor in self.flavors)
        # A queue without a cohort is its own root, and is listed all the same.
        self.path_below_root = (self, *self.ancestors[:-1])
        self.holders: dict[str, Holder] = {}
        # These are the same holders, in the order in which they are preempted.
        self.ranked_holders: list[Holder] = []
        # These flavours cover a resource, in the order in which they are tried.
        self.flavors_for: dict[str, list[Flavor]] = {}
        for flavor in self.flavors:
            for resource in flavor.quota:
                self.flavors_for.setdefault(resource, []).append(flavor)
        # This cycle was the first to see the latest change to its quota or to one of its holders.
        self.changed_in_cycle = 0

    def add_holder(self, holder: Holder) -> None:
        self.holders[holder.key] = holder
        insort(self.ranked_holders, holder, key=_ORDER)
        self.add_usage(holder.usage)
        self.root.changes += 1

    def remove_holder(self, key: str) -> None:
        holder, ranked = self.holders.pop(key), self.ranked_holders
        del ranked[ranked.index(holder, bisect_left(ranked, holder.order, key=_ORDER))]
        self.remove_usage(holder.usage)
        self.root.changes += 1


class Target(Struct, frozen=True):
    """A holder that is to be preempted, with the code of the rule that allows it."""

    holder: Holder
    cause: str


class Snapshot:
    """The trees as one cycle sees them. The cache brings them up to date between cycles, and never during one."""

    def __init__(
        self,
        queues: Iterable[ClusterQueue],
        cohorts: Iterable[Cohort] = (),
        inactive: Collection[str] = (),
        cycle: int = 0,
    ) -> None:
        self.cycle = cycle
        self.topology = TopologySnapshot(lambda flavor: None)
        # With admission fair sharing, this gives the usage of a Workload's LocalQueue.
        self.local_queue_usage: Callable[[Workload], float] | None = None
        self.queues: dict[str, QueueNode] = {}
        self._queue_of: dict[str, QueueNode] = {}
        # The current cycle has added this usage.
        self.set_aside: list[tuple[QueueNode, Usage]] = []
        # This counts the searches for targets that have looked beyond the preemptor's own queue.
        self.cohort_searches = 0
        specs = {cohort.name: cohort for cohort in cohorts}
        parents = {name: cohort.parent for name, cohort in specs.items()}
        nodes: dict[str, QuotaNode] = {}

        def cohort_node(name: str) -> QuotaNode | None:
            if name and name not in nodes:
                spec = specs.get(name) or Cohort(name=name)
                nodes[name] = QuotaNode(name, spec.flavors, spec.fair_weight, parent := cohort_node(spec.parent))
                if parent is not None:
                    parent.cohorts.append(nodes[name])
            return nodes.get(name)

        for name in specs:
            if cohorts_above(name, parents) is not None:
                cohort_node(name)
        for spec in queues:
            if cohorts_above(spec.cohort, parents) is not None:
                self.queues[spec.name] = queue = QueueNode(spec, cohort_node(spec.cohort))
                queue.changed_in_cycle = cycle
                if queue.parent is not None and spec.name not in inactive:
                    queue.parent.queues.append(queue)
        # Each parent was made before its children.
        for node in (*self.queues.values(), *reversed(nodes.values())):
            node.lend_to_parent()

    def start_cycle(self, cycle: int, topology: TopologySnapshot) -> None:
        """Take back what the last cycle set aside."""
        self.cycle, self.topology = cycle, topology
        while self.set_aside:
            queue, usage = self.set_aside.pop()
            queue.remove_usage(usage)

    def set_holder(self, key: str, holder: Holder | None) -> None:
        if (queue := self._queue_of.get(key)) is not None:
            queue.changed_in_cycle = self.cycle
            if queue.holders[key] is holder:
                return
            self._queue_of.pop(key).remove_holder(key)
        if holder is not None and (queue := self.queues.get(holder.queue)) is not None:
            self._queue_of[key] = queue
            queue.add_holder(holder)

    def add_usage(self, queue: QueueNode, usage: Usage) -> None:
        """The usage counts for the rest of this cycle."""
        self.set_aside.append((queue, usage))
        queue.add_usage(usage)

    def remove_workload(self, holder: Holder) -> None:
        self.queues[holder.queue].add_usage(holder.usage, -1)
        if holder.has_domains:
            self.topology.remove_workload(holder.workload)

    def add_workload(self, holder: Holder) -> None:
        self.queues[holder.queue].add_usage(holder.usage)
        if holder.has_domains:
            self.topology.add_workload(holder.workload)

    @contextmanager
    def without(self, targets: Collection[Target]) -> Iterator[None]:
        for target in targets:
            self.remove_workload(target.holder)
        yield
        for target in targets:
            self.add_workload(target.holder)
