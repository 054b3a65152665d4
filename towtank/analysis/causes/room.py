"""How much is idle on the nodes that a pod may use, without a look at every node for every pod that fails.

Pods that may use the same nodes share a `Pool`, which files its nodes by what is idle on them. A pool catches up with
the nodes that changed only when it is asked, so a run in which nothing waits for room pays next to nothing.
"""

from bisect import bisect_left, insort
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, takewhile
from typing import Any, NamedTuple

from msgspec import msgpack

from towtank.analysis.causes.kinds import MOST_HOLDERS, Holder, Obstacle
from towtank.analysis.replay import fit
from towtank.analysis.replay.life import LifeObserver
from towtank.analysis.replay.replay import Replay
from towtank.clusters.kube.objects import Node, Pod, Resources
from towtank.clusters.kube.scheduler.node_info import NodeInfo

_MOST_SURVEYS = 8192
# So many nodes are tried for being cleared, and so many are looked at for holders or for a moved pod's new place.
_CLEARED, _LOOKED_AT = 3, 16


def needs_of(pod: Pod) -> dict[str, int]:
    return {name: amount for name, amount in pod.spec.requests.items() if amount} | {"pods": 1}


def _takes(pod: Pod, resource: str) -> int:
    return 1 if resource == "pods" else pod.spec.requests.get(resource, 0)


def _idle_on(info: NodeInfo) -> dict[str, int]:
    used = info.requested | {"pods": len(info.pods)}
    return {name: max(0, amount - used.get(name, 0)) for name, amount in info.node.allocatable.items()}


def _how_many(needs: Resources, idle: Resources) -> int:
    return min([idle.get(name, 0) // amount for name, amount in needs.items()])


@dataclass(slots=True, eq=False)
class LikeNodes:
    """These have one size, and one sort of pod may use either all of them or none."""

    nodes: Sequence[NodeInfo]
    empty: NodeInfo = field(init=False)

    def __post_init__(self) -> None:
        self.empty = NodeInfo(self.nodes[0].node)


class Pool:
    def __init__(self, sizes: Sequence[LikeNodes]) -> None:
        self.sizes = sizes
        self.idle: defaultdict[str, int] = defaultdict(int)
        # Jobs that were told that enough is idle in sum need this much of it. The same room is not promised twice.
        self._claimed: defaultdict[str, int] = defaultdict(int)
        # What pods meet on these nodes is kept here, until one of the nodes changes.
        self.known: dict[Hashable, Obstacle] = {}
        # It has caught up with this many of its cluster's changes.
        self.seen = 0
        self._idle_on: dict[str, dict[str, int]] = {info.name: {} for size in sizes for info in size.nodes}
        self._by_idle: defaultdict[str, dict[int, dict[str, NodeInfo]]] = defaultdict(dict)
        # By resource, these are the keys of `_by_idle`, the least first.
        self._amounts: defaultdict[str, list[int]] = defaultdict(list)
        self.refresh(info for size in sizes for info in size.nodes)

    def refresh(self, changed: Iterable[NodeInfo]) -> None:
        for info in changed:
            if (before := self._idle_on.get(info.name)) is None:
                continue
            self.known.clear()
            now = self._idle_on[info.name] = _idle_on(info)
            for resource, amount in now.items():
                filed, amounts = self._by_idle[resource], self._amounts[resource]
                if (old := before.get(resource)) is not None:
                    del filed[old][info.name]
                    if not filed[old]:
                        del filed[old], amounts[bisect_left(amounts, old)]
                if amount not in filed:
                    insort(amounts, amount)
                filed.setdefault(amount, {})[info.name] = info
                self.idle[resource] += amount - (old or 0)

    def claim(self, amounts: Resources, sign: int = 1) -> None:
        for name, amount in amounts.items():
            self._claimed[name] += sign * amount

    def is_unclaimed(self, amounts: Resources) -> bool:
        for name, amount in amounts.items():  # noqa: SIM110 - this is asked for every failed attempt
            if self.idle[name] - self._claimed[name] < amount:
                return False
        return True

    def scarcest(self, needs: Resources) -> str:
        """Of several that are used up, a GPU tells more than the CPU beside it."""
        return min(needs, key=lambda name: (self.idle[name] // needs[name], "/" not in name))

    def roomiest(self, resource: str, at_least: int = 0) -> Iterator[NodeInfo]:
        filed = self._by_idle[resource]
        for amount in reversed(self._amounts[resource]):
            if amount < at_least:
                return
            yield from filed[amount].values()

    def fitting(self, needs: Resources) -> Iterator[tuple[NodeInfo, int]]:
        """The nodes that have room for such pods, and for how many."""
        if self._may_have_room(needs, 1):
            resource = self.scarcest(needs)
            for info in self.roomiest(resource, needs[resource]):
                if count := _how_many(needs, self._idle_on[info.name]):
                    yield info, count

    def _may_have_room(self, needs: Resources, count: int) -> bool:
        """Each resource is idle in sum for so many pods, and on some node for one. Most searches end here."""
        for name, amount in needs.items():
            if self.idle[name] < amount * count or not (idle := self._amounts[name]) or idle[-1] < amount:
                return False
        return True

    def fitting_when_empty(self, needs: Resources) -> Iterator[tuple[NodeInfo, int]]:
        return ((info, _how_many(needs, info.node.allocatable)) for size in self.sizes for info in size.nodes)

    def has_room(self, needs: Resources, count: int = 1) -> bool:
        for _, pods in self.fitting(needs) if self._may_have_room(needs, count) else ():
            if (count := count - pods) <= 0:
                return True
        return False

    def lacking(self, needs: Resources, count: int = 1) -> list[str]:
        """If one resource is short by itself, the others do not matter."""
        alone = [name for name, amount in needs.items() if not self.has_room({name: amount}, count)]
        somewhere = (name for name, amount in needs.items() if bisect_left(self._amounts[name], amount))
        return sorted(alone or somewhere) or [self.scarcest(needs)]

    def when_empty(self, needs: Resources) -> int:
        """How many such pods the nodes could hold."""
        return sum(len(size.nodes) * _how_many(needs, size.empty.node.allocatable) for size in self.sizes)

    def could_be_packed(self, needs: Resources, may_move: Callable[[Pod, Node], bool]) -> bool:
        """Whether a node would have room, had some of its pods been put into the gaps on the others."""
        resource = self.scarcest(needs)
        return any(self._could_clear(info, needs, may_move) for info in islice(self.roomiest(resource), _CLEARED))

    def _could_clear(self, info: NodeInfo, needs: Resources, may_move: Callable[[Pod, Node], bool]) -> bool:
        resource, idle = self.scarcest(needs), {info.name: Counter(self._idle_on[info.name])}
        movable = (pod for pod in info.pods.values() if may_move(pod, info.node))
        for pod in sorted(movable, key=lambda pod: -pod.spec.requests.get(resource, 0)):
            wants = needs_of(pod)
            for other in islice(self.roomiest(resource, wants.get(resource, 0)), _LOOKED_AT):
                gap = idle.get(other.name, self._idle_on[other.name])
                if other is not info and _how_many(wants, gap) and fit.may_use(pod, other.node):
                    idle[other.name] = Counter(gap)
                    idle[other.name].subtract(wants)
                    idle[info.name].update(wants)
                    break
            if _how_many(needs, idle[info.name]):
                return True
        return False


class Survey(NamedTuple):
    """A cluster's real nodes, as one sort of pod sees them."""

    # Each size comes with the plugin that keeps the pod off those nodes, or with "".
    sizes: Sequence[tuple[str, LikeNodes]]
    # The pod may use these nodes, and would fit on each if it were empty.
    pool: Pool
    needs: Resources
    # Answers are kept here until a node comes, goes or is altered.
    memo: dict[Hashable, Any]


class _Index:
    """It holds for as long as none of its cluster's Node objects changes."""

    def __init__(self, nodes: Iterable[NodeInfo]) -> None:
        self._nodes = [info for info in nodes if not info.node.virtual]
        self.objects: dict[str, Node] = {info.name: info.node for info in self._nodes}
        self.surveys: dict[bytes, Survey] = {}
        self._by_placement: dict[bytes, list[tuple[str, LikeNodes]]] = {}
        self._like: dict[tuple[NodeInfo, ...], LikeNodes] = {}
        self._pools: dict[tuple[LikeNodes, ...], Pool] = {}
        # Each node that has changed has the number of its last change here, the latest last.
        self._changed: dict[NodeInfo, int] = {}
        self._changes = 0

    def touch(self, info: NodeInfo) -> None:
        self._changes += 1
        self._changed.pop(info, None)
        self._changed[info] = self._changes

    def survey(self, pod: Pod) -> Survey:
        shape = msgpack.encode((pod.spec.placement, pod.spec.requests))
        if (survey := self.surveys.get(shape)) is None:
            sizes, needs = self._sizes(pod), needs_of(pod)
            large = tuple(size for rule, size in sizes if not rule and _how_many(needs, size.empty.node.allocatable))
            survey = self.surveys[shape] = Survey(sizes, self._pool(large), needs, {})
        if survey.pool.seen < self._changes:
            self.catch_up(survey.pool)
        return survey

    def catch_up(self, pool: Pool) -> None:
        pool.refresh(takewhile(lambda info: self._changed[info] > pool.seen, reversed(self._changed)))
        pool.seen = self._changes

    def pool_of(self, nodes: Iterable[NodeInfo]) -> Pool:
        return self._pool(tuple(self._like.setdefault((info,), LikeNodes([info])) for info in nodes))

    def _pool(self, sizes: tuple[LikeNodes, ...]) -> Pool:
        if sizes not in self._pools:
            self._pools[sizes] = Pool(sizes)
            self._pools[sizes].seen = self._changes
        return self._pools[sizes]

    def _sizes(self, pod: Pod) -> list[tuple[str, LikeNodes]]:
        if (key := msgpack.encode(pod.spec.placement)) not in self._by_placement:
            groups: defaultdict[tuple[str, Hashable], list[NodeInfo]] = defaultdict(list)
            for info in self._nodes:
                groups[fit.excluded_by(pod, info.node), tuple(info.node.allocatable.items())].append(info)
            self._by_placement[key] = [
                (rule, self._like.setdefault(tuple(nodes), LikeNodes(nodes))) for (rule, _), nodes in groups.items()
            ]
        return self._by_placement[key]


class Room(LifeObserver):
    def __init__(self, replay: Replay) -> None:
        self._replay = replay
        self._indexes: dict[str, _Index] = {}
        # By cluster and job, these of its pods take room. By cluster and object's name, each has its job here.
        self._placed: dict[tuple[str, str], dict[str, Pod]] = {}
        self._job_of: dict[tuple[str, str], str] = {}
        # These pods ran from the start, so no scheduler of this run chose their nodes.
        self.preplaced: set[tuple[str, str]] = set()

    def survey(self, pod: Pod, cluster: str) -> Survey:
        index = self._indexes.get(cluster)
        if index is None or len(index.surveys) > _MOST_SURVEYS:
            index = self._indexes[cluster] = _Index(self._replay.nodes.of(cluster).values())
        return index.survey(pod)

    def pool_of(self, cluster: str, nodes: Iterable[NodeInfo]) -> Pool:
        """Pods of all shapes get the same pool for the same nodes, and so see each other's claims. Survey first."""
        return self._indexes[cluster].pool_of(nodes)

    def catch_up(self, cluster: str, pool: Pool) -> None:
        """This is for a pool that was made from a survey which still holds."""
        self._indexes[cluster].catch_up(pool)

    def holder(self, pod: str, cluster: str, note: str, resource: str = "", amount: int = 0) -> Holder:
        row = self._replay.rows.get(pod)
        # Work that names neither a namespace nor a queue has no team to speak of.
        team = row.team if row and row.team != "default" else ""
        return Holder(self._replay.job_or_pod(pod), cluster, note, resource, amount, team)

    def holders(self, cluster: str, pool: Pool, resource: str) -> tuple[Holder, ...]:
        """Those on the nodes that are nearest to having room, each with all that it holds in the cluster."""
        amounts: dict[str, int] = {}
        one_pod: dict[str, str] = {}
        for info in islice(pool.roomiest(resource), _LOOKED_AT):
            for pod in info.pods.values():
                if _takes(pod, resource) and (job := self._replay.job_or_pod(pod.name)) not in amounts:
                    pods = self._placed.get((cluster, job), {pod.uid: pod})
                    amounts[job], one_pod[job] = sum(_takes(each, resource) for each in pods.values()), pod.name
            if len(amounts) >= MOST_HOLDERS:
                break
        largest = sorted(amounts, key=lambda job: -amounts[job])[:MOST_HOLDERS]
        return tuple(self.holder(one_pod[job], cluster, "", resource, amounts[job]) for job in largest)

    def node_filled(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        if (index := self._indexes.get(cluster)) is not None:
            index.touch(node)
        if at <= 0:
            self.preplaced.add((cluster, name))
        if job := self._replay.job_of.get(node.pods[name].name):
            self._job_of[cluster, name] = job
            self._placed.setdefault((cluster, job), {})[name] = node.pods[name]

    def room_released(self, cluster: str, node: NodeInfo, name: str, at: float) -> None:
        if job := self._job_of.pop((cluster, name), ""):
            del self._placed[cluster, job][name]
            if not self._placed[cluster, job]:
                del self._placed[cluster, job]

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        if (index := self._indexes.get(cluster)) is None or node.node.virtual:
            return
        # A node that is gone stays in the replay, without room, for as long as its pods do.
        is_present = node.name in self._replay.nodes.of(cluster)
        if index.objects.get(node.name) is (node.node if is_present else None):
            index.touch(node)
        else:
            del self._indexes[cluster]
