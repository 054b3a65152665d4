"""Picks the leaves for one pod set, and for its leader if it has one.

First it counts how many pods and slices each domain has room for, from the leaves up. Then it picks as few domains as
it can at the requested level, and repeats that choice among their children until it is back at the leaves.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import TypeVar

from towtank.clusters.kube.objects import Resources
from towtank.clusters.systems.kueue.objects.topology import (
    LAYER_OUT_OF_ORDER,
    LESS_THAN_A_SLICE,
    NO_DOMAINS,
    NO_LEVEL,
    NO_ROOM,
    NO_ROOM_IN_LAYERS,
    SLICE_ABOVE_POD_SET,
    Shortfall,
    SliceConstraint,
    TopologyFailure,
    TopologyRequest,
)
from towtank.clusters.systems.kueue.topology.tree import Tree, taken_by

K = TypeVar("K")
V = TypeVar("V")
_Items = tuple[tuple[K, V], ...]


@dataclass(slots=True)
class Choice:
    """Some domains of one level."""

    # This maps each domain's number to the pods that it takes, without the leader.
    pods: dict[int, int]
    leader: int | None = None


def requested_level(request: TopologyRequest, levels: Sequence[str]) -> str:
    """The level at which the search begins, or "" if the request has none."""
    if request.required or request.preferred:
        return request.required or request.preferred
    return levels[0] if request.slices else levels[-1] if request.unconstrained else ""


def find_leaves(
    tree: Tree,
    request: TopologyRequest,
    count: int,
    pod: Resources,
    *,
    free: Mapping[str, Sequence[int]],
    excluded: Mapping[int, str],
    leader: Resources | None = None,
) -> Choice | TopologyFailure:
    """`free` has each leaf's amount of each resource that the pods take. A request with a leader has no slices."""
    if not (level := requested_level(request, tree.levels)):
        return TopologyFailure(NO_LEVEL)
    if request.slices and tree.levels.index(request.slices[0].level) < tree.levels.index(level):
        return TopologyFailure(SLICE_ABOVE_POD_SET, names=(request.slices[0].level, level))
    for outer, inner in pairwise(request.slices):
        if tree.levels.index(inner.level) <= tree.levels.index(outer.level):
            return TopologyFailure(LAYER_OUT_OF_ORDER, names=(inner.level, outer.level))
    if request.slices and 0 < count < request.slices[0].size:
        return TopologyFailure(LESS_THAN_A_SLICE, names=(request.slices[0].level,))
    if not tree.leaves:
        return TopologyFailure(NO_DOMAINS, names=(level,))
    rooms = tuple([(name, tuple(amounts)) for name, amounts in free.items()])
    of_leader = None if leader is None else tuple(leader.items())
    return _place(tree, request, count, tuple(pod.items()), of_leader, rooms, tuple(excluded.items()))


@lru_cache(maxsize=128)
def _place(
    tree: Tree,
    request: TopologyRequest,
    count: int,
    pod: _Items[str, int],
    leader: _Items[str, int] | None,
    free: _Items[str, Sequence[int]],
    excluded: _Items[int, str],
) -> Choice | TopologyFailure:
    """Heads of one shape ask the same of the same nodes, above all when they ask whether an empty cluster has room."""
    placer = _Placer(tree, request, count, taken_by(dict(pod), 1), dict(free), dict(excluded))
    if leader is not None:
        placer.count_with_leader(taken_by(dict(leader), 1))
    return placer.place(tree.levels.index(requested_level(request, tree.levels)))


class _Placer:
    def __init__(
        self,
        tree: Tree,
        request: TopologyRequest,
        count: int,
        pod: Resources,
        free: Mapping[str, Sequence[int]],
        excluded: Mapping[int, str],
    ) -> None:
        self._tree, self._request, self._count = tree, request, count
        self._pod, self._free, self._excluded = pod, free, excluded
        # Best fit takes the roomiest domains first. Otherwise the fullest go first, which keeps the others whole.
        self._best_fit = bool(request.required or request.preferred)
        self._layers = request.slices or (SliceConstraint(tree.levels[-1], 1),)
        self._slice_level = tree.levels.index(self._layers[0].level)
        # Each level deals pods out in slices of the widest layer that is not above it.
        self._sizes = [
            next((layer.size for layer in self._layers if tree.levels.index(layer.level) >= level), 1)
            for level in range(len(tree.levels))
        ]
        self._wanted = count // self._sizes[0]
        # By level and domain, there is room for so many pods, and for so many slices of that level's size.
        self._pods: list[list[int]] = []
        self._slices: list[list[int]] = []
        # By level, the leader has room in these domains, where it would displace so many pods.
        self._leader_costs: list[dict[int, int]] | None = None
        self._fill_in_counts()

    def _fill_in_counts(self) -> None:
        tree, sizes = self._tree, self._sizes
        pods = self._pods_in(self._pod, self._free)
        slices = pods if sizes[-1] == 1 else [count // sizes[-1] for count in pods]
        self._pods, self._slices = [pods], [slices]
        for level in reversed(range(tree.lowest)):
            families = tree.children[level]
            inner = [sum(slices[family.start : family.stop]) for family in families]
            if level < self._slice_level:
                pods, slices = [sum(pods[family.start : family.stop]) for family in families], inner
            else:
                pods = [count * sizes[level + 1] for count in inner]
                slices = [count // sizes[level] for count in pods]
            self._pods.insert(0, pods)
            self._slices.insert(0, slices)

    def count_with_leader(self, leader: Resources) -> None:
        left = {name: [free - leader.get(name, 0) for free in self._free[name]] for name in self._pod}
        beside_leader, leaders = self._pods_in(self._pod, left), self._pods_in(leader, self._free)
        costs = {leaf: pods - beside_leader[leaf] for leaf, pods in enumerate(self._pods[-1]) if leaders[leaf]}
        self._leader_costs = [costs]
        for families in reversed(self._tree.children):
            of_children = [[costs[child] for child in family if child in costs] for family in families]
            costs = {domain: min(each) for domain, each in enumerate(of_children) if each}
            self._leader_costs.insert(0, costs)

    def _pods_in(self, pod: Resources, free: Mapping[str, Sequence[int]]) -> list[int]:
        (name, amount), *others = pod.items()
        pods = [left // amount if left > 0 else 0 for left in free[name]]
        for name, amount in others:
            so_far = zip(pods, free[name], strict=True)
            pods = [most if most * amount <= left else left // amount if left > 0 else 0 for most, left in so_far]
        for leaf in self._excluded:
            pods[leaf] = 0
        return pods

    def place(self, level: int) -> Choice | TopologyFailure:
        choice = self._tightest(level, range(len(self._pods[level])), self._wanted, self._leader_costs is not None)
        if choice is None and self._request.preferred and level > 0:
            return self.place(level - 1)
        if choice is None and self._request.required:
            return self._no_room(level, self._slices[level][self._roomiest(level)])
        if choice is None:
            choice = self._spread(level)
            if (fit := sum(choice.pods.values()) // self._sizes[level]) < self._wanted or self._lacks_leader(choice):
                return self._no_room(level, fit)
        for lower in range(level + 1, self._tree.lowest + 1):
            choice = self._descend(choice, lower)
        return Choice({leaf: pods for leaf, pods in sorted(choice.pods.items()) if pods}, choice.leader)

    def _lacks_leader(self, choice: Choice) -> bool:
        return self._leader_costs is not None and choice.leader is None

    def _spread(self, level: int) -> Choice:
        """No single domain has room, even at the widest level that the request allows."""
        domains = self._in_order(level, range(len(self._pods[level])))
        if self._leader_costs is None:
            return self._deal(level, domains, self._wanted)
        return self._deal_with_leader(level, domains, hosts=self._hosts_by_room(level))

    def _descend(self, parents: Choice, level: int) -> Choice:
        families = self._tree.children[level - 1]
        if level > self._slice_level:
            # Slices are whole by now, so each parent's pods must stay in that parent.
            pods: dict[int, int] = {}
            for parent, count in parents.pods.items():
                fullest_first = sorted(families[parent], key=self._pods[level].__getitem__)
                pods |= self._deal(level, fullest_first, count // self._sizes[level]).pods
            return Choice(pods)
        # Above that, the choice starts afresh among the children of all chosen domains.
        domains = self._in_order(level, (child for parent in parents.pods for child in families[parent]))
        if self._leader_costs is None:
            return self._deal(level, domains, self._wanted)
        return self._deal_with_leader(level, domains, hosts=domains)

    def _in_order(self, level: int, domains: Iterable[int]) -> list[int]:
        """Of two domains with room for as many slices, the one that would waste less comes first."""
        slices, pods, sign = self._slices[level], self._pods[level], -1 if self._best_fit else 1
        return sorted(domains, key=lambda domain: (sign * slices[domain], pods[domain], domain))

    def _tightest(self, level: int, domains: Iterable[int], wanted: int, with_leader: bool) -> Choice | None:
        """The domain that has the least room among those that can take all that is wanted."""
        slices, pods = self._slices[level], self._pods[level]
        if with_leader:
            room = self._room_beside_leader(level)
            best = min((each for each in domains if room.get(each, -1) >= wanted), key=room.__getitem__, default=None)
        else:
            enough = (each for each in domains if slices[each] >= wanted)
            best = min(enough, key=lambda domain: (slices[domain], pods[domain]), default=None)
        return None if best is None else Choice({best: wanted * self._sizes[level]}, best if with_leader else None)

    def _deal(self, level: int, domains: Sequence[int], wanted: int) -> Choice:
        """Fill the domains in their order. Best fit puts the last slices where they fit most tightly."""
        slices, size = self._slices[level], self._sizes[level]
        pods: dict[int, int] = {}
        for position, domain in enumerate(domains):
            if wanted == 0:
                break
            if self._best_fit and slices[domain] >= wanted:
                last = self._tightest(level, domains[position:], wanted, with_leader=False)
                assert last is not None
                return Choice(pods | last.pods)
            if taken := min(slices[domain], wanted):
                pods[domain] = taken * size
                wanted -= taken
        return Choice(pods)

    def _deal_with_leader(self, level: int, domains: Sequence[int], hosts: Sequence[int]) -> Choice:
        """The leader goes to the first of `hosts` where it leaves room for all the workers."""
        pods, room = self._pods[level], self._room_beside_leader(level)
        if not (hosts := [domain for domain in hosts if domain in room]):
            return Choice({})
        spare = sum(pods[domain] for domain in domains) - self._wanted
        host = next((domain for domain in hosts if pods[domain] - room[domain] <= spare), hosts[0])
        others = [domain for domain in domains if domain != host]
        if room[host] >= self._wanted:
            whole = self._tightest(level, [host, *others], self._wanted, with_leader=True)
            assert whole is not None
            return whole
        return Choice({host: room[host]} | self._deal(level, others, self._wanted - room[host]).pods, host)

    def _room_beside_leader(self, level: int) -> dict[int, int]:
        costs = self._leader_costs[level] if self._leader_costs is not None else {}
        return {domain: self._pods[level][domain] - cost for domain, cost in costs.items()}

    def _hosts_by_room(self, level: int) -> list[int]:
        room = self._room_beside_leader(level)
        return sorted(room, key=lambda domain: -room[domain])

    def _roomiest(self, level: int) -> int:
        """The domain that a failure's message tells of."""
        if hosts := self._hosts_by_room(level):
            return hosts[0]
        if self._leader_costs is not None and level < self._tree.lowest:
            # Upstream counts no room at all in a domain of several leaves that cannot take the leader.
            return 0
        return self._slices[level].index(max(self._slices[level]))

    def _no_room(self, level: int, fit: int) -> TopologyFailure:
        tree, layers = self._tree, self._layers
        shortfalls = []
        for layer in layers:
            if len(layers) > 1:
                lower = tree.levels.index(layer.level)
                domains = tree.below(level, self._roomiest(level), lower)
                fit = sum(self._slices[lower][domain] for domain in domains)
            shortfalls.append(Shortfall(layer.level, layer.size, fit, self._count // layer.size))
        causes = Counter(self._excluded.values())
        full = [leaf for leaf, pods in enumerate(self._pods[-1]) if not pods and leaf not in self._excluded]
        for name, amount in sorted(self._pod.items()):
            free, before = self._free[name], len(full)
            full = [leaf for leaf in full if free[leaf] >= amount]
            causes[f'resource "{name}"'] = before - len(full)
        code = NO_ROOM_IN_LAYERS if len(layers) > 1 else NO_ROOM
        return TopologyFailure(code, shortfalls=tuple(shortfalls), nodes=len(tree.leaves), excluded=dict(+causes))
