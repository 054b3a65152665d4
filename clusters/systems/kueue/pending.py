"""The Workloads that wait in one ClusterQueue: what each asks for, which is the head, and which are passed over."""

import math
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterator
from fractions import Fraction

from msgspec import json

from towtank.clusters.kube.objects import Resources, Value
from towtank.clusters.kube.objects.quantity import counts_in_thousandths
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.workload import Workload

# The lowest is tried first. It goes by priority, age and chance, and ends with the Workload's key.
Rank = tuple[int, int, float, str]


def unit_of(resource: str) -> int:
    """The amount that makes one whole unit, such as a core."""
    return 1000 if counts_in_thousandths(resource) else 1


def quota_requests(requests: Resources, configuration: Configuration) -> Resources:
    """What a pod counts for in quota, after the Configuration's exclusions and then its transformations."""
    if not configuration.exclude_resource_prefixes and not configuration.transformations:
        return requests
    kept = {
        name: each for name, each in requests.items() if not name.startswith(configuration.exclude_resource_prefixes)
    }
    rules = [rule for rule in configuration.transformations if rule.input in kept]
    generated: dict[str, Fraction] = defaultdict(Fraction)
    for rule in rules:
        units = Fraction(kept[rule.input], unit_of(rule.input))
        if rule.multiply_by in kept:
            units *= Fraction(kept[rule.multiply_by], unit_of(rule.multiply_by))
        for name, factor in rule.outputs.items():
            generated[name] += units * Fraction(str(factor)) * unit_of(name)
    for rule in rules:
        if rule.replace:
            kept.pop(rule.input, None)
    # A negative factor cancels other outputs, but takes nothing from what the pod itself asks for.
    return kept | {name: kept.get(name, 0) + max(0, math.ceil(amount)) for name, amount in generated.items()}


def local_queue_of(workload: Workload) -> str:
    return f"{workload.namespace}/{workload.queue}"


class ScanProgress(Value, frozen=True):
    """Where the search for flavours stopped short of the end of a list. The next attempt goes on from there."""

    cycle: int = 0
    # Each has the index of a pod set, a resource, and the index of the flavour to try next.
    next_flavors: tuple[tuple[int, str, int], ...] = ()


class Info:
    """A waiting Workload, with what the scheduler needs of it worked out once."""

    def __init__(self, workload: Workload, configuration: Configuration, tie: float) -> None:
        self.workload, self.key, self.tie = workload, workload.key, tie
        self.local_queue = local_queue_of(workload)
        reclaimable = workload.status.reclaimable
        # These two have an item for each pod set. The requests are those of one pod.
        self.counts = tuple(max(0, each.count - reclaimable.get(each.name, 0)) for each in workload.pod_sets)
        self.requests = tuple(quota_requests(each.requests, configuration) for each in workload.pod_sets)
        self.total_requests = {"pods": sum(self.counts)}
        for requests, count in zip(self.requests, self.counts, strict=True):
            for name, amount in requests.items():
                self.total_requests[name] = self.total_requests.get(name, 0) + amount * count
        self.rank: Rank = (-workload.priority, workload.queued_at, tie, self.key)
        # Workloads of one shape fare alike.
        specs = [
            (each.name, each.requests, each.placement, each.min_count, each.topology) for each in workload.pod_sets
        ]
        self.shape = json.encode((workload.priority, self.counts, specs), order="deterministic")
        self.progress = ScanProgress()
        # Only one that waits for domains in a topology has this.
        self.reservation = workload.status.reservation
        self.is_second_pass = self.reservation is not None

    def stands_for(self, workload: Workload) -> bool:
        """Whether this later version differs in nothing that could change its place or its chances."""
        old, new = self.workload, workload
        return (
            (old.uid, old.queue, old.priority, old.pod_sets) == (new.uid, new.queue, new.priority, new.pod_sets)
            and old.preemption_gate_closed == new.preemption_gate_closed
            and (old.status.reclaimable, old.status.eviction) == (new.status.reclaimable, new.status.eviction)
        )


class PendingQueue:
    """An inadmissible Workload is passed over until quota is freed.

    Workloads are kept by shape, so that passing over all of one shape, and trying them again, costs no more for many
    than for one. They are also kept by LocalQueue, because admission fair sharing changes the order between those.
    """

    def __init__(self) -> None:
        self.infos: dict[str, Info] = {}
        # This Workload has preempted. It stays in front of its equals in usage, so that none takes the room it made.
        self.sticky = ""
        # These are sorted ranks, by shape and then by LocalQueue.
        self._lines: dict[bytes, dict[str, list[Rank]]] = {}
        # By LocalQueue, these are the sorted ranks of the first of each line whose shape is not inadmissible.
        self.fronts: dict[str, list[Rank]] = {}
        self._inadmissible_shapes: dict[bytes, None] = {}
        # These are inadmissible for reasons of their own, and are in no line. They are listed by namespace and key.
        self._inadmissible: dict[str, dict[str, Info]] = {}
        self._requeued_since_head = False

    @property
    def is_blank(self) -> bool:
        """A shape stays inadmissible after its last Workload has left, so an empty queue may not be blank."""
        return not self.infos and not self._inadmissible_shapes

    def push(self, info: Info) -> None:
        """It takes the place of any earlier version, and keeps that one's progress if the shape is the same."""
        if (old := self.infos.get(info.key)) is not None:
            self._remove(old)
            if old.shape == info.shape:
                info.progress = old.progress
        self.infos[info.key] = info
        self._join_line(info)

    def delete(self, key: str) -> None:
        self._remove(self.infos.pop(key))
        if key == self.sticky:
            self.sticky = ""

    def contenders(self) -> Iterator[Info]:
        """The first of each LocalQueue, and the sticky one."""
        for ranks in self.fronts.values():
            yield self.infos[ranks[0][-1]]
        sticky = self.infos.get(self.sticky)
        if sticky is not None and sticky.shape not in self._inadmissible_shapes and not self._is_set_apart(sticky):
            yield sticky

    def head(self, usage_of: Callable[[str], float] | None = None) -> Info | None:
        """With admission fair sharing, `usage_of` gives the usage of a LocalQueue."""
        self._requeued_since_head = False
        if not self.fronts:
            return None
        if usage_of is None and not self.sticky:
            return self.infos[min([ranks[0] for ranks in self.fronts.values()])[-1]]
        return min(
            self.contenders(),
            key=lambda info: (usage_of(info.local_queue) if usage_of else 0, info.key != self.sticky, info.rank),
        )

    def mark_inadmissible(self, info: Info, *, with_its_shape: bool) -> None:
        """Nothing is done if the Workload has changed, or quota was freed, since it was taken as the head."""
        if self._requeued_since_head or self.infos.get(info.key) is not info:
            return
        if not with_its_shape:
            self._leave_line(info)
            self._inadmissible.setdefault(info.workload.namespace, {})[info.key] = info
        elif info.shape not in self._inadmissible_shapes:
            self._inadmissible_shapes[info.shape] = None
            for local_queue, line in self._lines[info.shape].items():
                _discard(self.fronts, local_queue, line[0])

    def queue_inadmissible(self, selects: Callable[[str], bool]) -> bool:
        """Try them again, but for those in a namespace that the queue does not select. Returns whether any waits."""
        self._requeued_since_head = True
        for shape in self._inadmissible_shapes:
            for local_queue, line in self._lines.get(shape, {}).items():
                self.fronts.setdefault(local_queue, []).append(line[0])
        self._inadmissible_shapes.clear()
        for ranks in self.fronts.values():
            ranks.sort()
        for namespace in list(filter(selects, self._inadmissible)):
            for info in self._inadmissible.pop(namespace).values():
                self._join_line(info)
        return bool(self.fronts)

    def queue_shape(self, shape: bytes) -> None:
        if shape in self._inadmissible_shapes:
            del self._inadmissible_shapes[shape]
            for local_queue, line in self._lines.get(shape, {}).items():
                insort(self.fronts.setdefault(local_queue, []), line[0])

    def _is_set_apart(self, info: Info) -> bool:
        return info.key in self._inadmissible.get(info.workload.namespace, ())

    def _remove(self, info: Info) -> None:
        if self._is_set_apart(info):
            del self._inadmissible[info.workload.namespace][info.key]
        else:
            self._leave_line(info)

    def _join_line(self, info: Info) -> None:
        line = self._lines.setdefault(info.shape, {}).setdefault(info.local_queue, [])
        before = line[:1]
        insort(line, info.rank)
        self._replace_front(info, before, line[:1])

    def _leave_line(self, info: Info) -> None:
        lines = self._lines[info.shape]
        line = lines[info.local_queue]
        before = line[:1]
        _discard(lines, info.local_queue, info.rank)
        self._replace_front(info, before, line[:1])
        if not lines:
            del self._lines[info.shape]

    def _replace_front(self, info: Info, before: list[Rank], after: list[Rank]) -> None:
        if before != after and info.shape not in self._inadmissible_shapes:
            if after:
                insort(self.fronts.setdefault(info.local_queue, []), after[0])
            if before:
                _discard(self.fronts, info.local_queue, before[0])


def _discard(lists: dict[str, list[Rank]], name: str, rank: Rank) -> None:
    ranks = lists[name]
    del ranks[bisect_left(ranks, rank)]
    if not ranks:
        del lists[name]
