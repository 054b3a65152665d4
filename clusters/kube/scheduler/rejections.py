"""Which nodes Filter rejected and why: counted for one attempt, and remembered for the next pod of the same shape.

In a full cluster nearly every node rejects every pod, and between two attempts only a few nodes change. So the
rejections are kept as one byte for each node, which Python searches and counts without a step for each.
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice

from msgspec import Struct

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.status import Rejections, Status

_NAMED_NODES = 5
_MOST_SHAPES, _MOST_MARKS = 64, 255
# Filter has to be run on a node with this mark.
_UNMARKED = 0

# This is the name of the plugin, and what it said.
Why = tuple[str, Status]


class Tally(Struct, gc=False):
    """The nodes that one plugin rejected for the same reasons."""

    plugin: str
    status: Status
    nodes: int
    first_names: tuple[str, ...]


def tally(rejections: Rejections) -> Sequence[Tally]:
    """They are in the order in which Filter first met each."""
    if type(rejections) is MarkedRejections:
        return rejections.tally
    alike: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for node, (plugin, status) in rejections.items():
        alike.setdefault((plugin, status.code, status.reasons), []).append(node)
    return [Tally(*rejections[names[0]], len(names), tuple(names[:_NAMED_NODES])) for names in alike.values()]


def count_hopeful(rejections: Rejections) -> int:
    """On so many nodes, preemption might help."""
    if type(rejections) is MarkedRejections:
        return sum([each.nodes for each in rejections.tally if each.status.code == "unschedulable"])
    return len([status for _, status in rejections.values() if status.code == "unschedulable"])


class Marks:
    """Why each node has rejected one shape of pod, by the node's position in the snapshot."""

    def __init__(self, nodes: int) -> None:
        self.by_position = bytearray(nodes)
        self.mark_of: dict[Why, int] = {}
        self._last_met: MarkedRejections | None = None

    def met(self, nodes: Sequence[NodeInfo], start: int, visited: int) -> "MarkedRejections":
        """The rejections on so many nodes from `start`. In a backlog, one pod after another meets the same."""
        in_turn = (self.by_position[start:] + self.by_position[:start])[:visited]
        if (last := self._last_met) is None or last.start != start or last.in_turn != in_turn:
            last = self._last_met = MarkedRejections(self.mark_of, nodes, start, in_turn)
        return last

    def unmarked(self, start: int) -> Iterator[int]:
        """The positions that have no mark, from `start` round to the one before it."""
        marks = self.by_position
        return chain(_positions(marks, _UNMARKED, start, len(marks)), _positions(marks, _UNMARKED, 0, start))

    @property
    def is_full(self) -> bool:
        return len(self.mark_of) == _MOST_MARKS

    def set(self, position: int, why: Why) -> None:
        self.by_position[position] = self.mark_of.setdefault(why, len(self.mark_of) + 1)


class KnownRejections:
    """The marks of the latest shapes. The cache takes a node's marks away whenever it gives the snapshot a new copy."""

    def __init__(self, nodes: Sequence[NodeInfo] = ()) -> None:
        """It serves until a node comes or goes, or gets other labels."""
        self._nodes = nodes
        self._by_shape: dict[Hashable, Marks] = {}

    @contextmanager
    def marks_for(self, pod: Pod, shape: Hashable, nominated: Iterable[str]) -> Iterator[Marks]:
        """Some nodes neither have nor keep a mark, since their answers depend on more than the shape.

        Those are the nodes for which pods are `nominated`, and the host to which this pod is pinned.
        """
        marks, host = self._marks_of(shape), pod.spec.placement.node_selector.get(HOSTNAME)
        own = [self._by_name[name] for name in nominated if name in self._by_name]
        if host is not None:
            own += self._by_hostname.get(host, ())
        for position in own:
            marks.by_position[position] = _UNMARKED
        yield marks
        for position in own:
            marks.by_position[position] = _UNMARKED

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {info.name: position for position, info in enumerate(self._nodes)}

    @cached_property
    def _by_hostname(self) -> dict[str | None, list[int]]:
        positions: dict[str | None, list[int]] = {}
        for position, info in enumerate(self._nodes):
            positions.setdefault(info.node.labels.get(HOSTNAME), []).append(position)
        return positions

    def _marks_of(self, shape: Hashable) -> Marks:
        if (marks := self._by_shape.get(shape)) is None:
            if len(self._by_shape) == _MOST_SHAPES:
                del self._by_shape[next(iter(self._by_shape))]
            marks = self._by_shape[shape] = Marks(len(self._nodes))
        return marks

    def forget(self, position: int) -> None:
        for marks in self._by_shape.values():
            marks.by_position[position] = _UNMARKED


class MarkedRejections(Mapping[str, Why]):
    """The rejections that one search met. They are listed node by node only if somebody asks for that."""

    def __init__(self, mark_of: Mapping[Why, int], nodes: Sequence[NodeInfo], start: int, in_turn: bytearray) -> None:
        self._nodes, self.start, self.in_turn = nodes, start, in_turn
        self._why = {mark: why for why, mark in mark_of.items() if mark in in_turn}
        self.tally = [self._tally_of(mark) for mark in sorted(self._why, key=in_turn.index)]

    def __getitem__(self, node: str) -> Why:
        return self._by_name[node]

    def __iter__(self) -> Iterator[str]:
        return iter(self._by_name)

    def __len__(self) -> int:
        return len(self.in_turn) - self.in_turn.count(_UNMARKED)

    @cached_property
    def _by_name(self) -> dict[str, Why]:
        return {self._name_at(turn): self._why[mark] for turn, mark in enumerate(self.in_turn) if mark != _UNMARKED}

    def _tally_of(self, mark: int) -> Tally:
        first = islice(_positions(self.in_turn, mark, 0, len(self.in_turn)), _NAMED_NODES)
        return Tally(*self._why[mark], self.in_turn.count(mark), tuple(map(self._name_at, first)))

    def _name_at(self, turn: int) -> str:
        return self._nodes[(self.start + turn) % len(self._nodes)].name


def _positions(marks: bytearray, mark: int, start: int, end: int) -> Iterator[int]:
    while (start := marks.find(mark, start, end) + 1) > 0:
        yield start - 1
