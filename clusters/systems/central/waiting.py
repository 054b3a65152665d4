"""The gangs that wait, and the order in which a pass tries them: the most important and then the oldest first.

Within a pass, room and the nodes that can be ordered only get less. So once a gang has found neither, the gangs like it
would find neither, and the pass leaves them out. That keeps a pass short however many wait.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from heapq import heapify, heappop, heappush
from itertools import count
from operator import attrgetter

from towtank.clusters.kube.objects import Pod

_PLACE = attrgetter("place")


@dataclass(slots=True, eq=False)
class Gang:
    """A lone pod is a gang of one."""

    size: int
    members: dict[str, Pod] = field(default_factory=dict)
    # Members of one shape fare the same on any node. Both mappings are by UID.
    shapes: dict[str, Hashable] = field(default_factory=dict)
    # The UIDs of the members that have been given a node, and where.
    placed: set[str] = field(default_factory=set)
    target: str = ""
    # The target whose autoscaler has been asked for nodes.
    growing: str = ""
    refused_until: dict[str, float] = field(default_factory=dict)
    attempts: int = 0
    busy: bool = False
    # While it waits: its priority, negated, and its number in the order of arrival.
    place: tuple[int, int] = (0, 0)


class WaitingGangs:
    def __init__(self) -> None:
        self._arrivals = count()
        # Each waiting gang has the kind of its line, or None if it is in no line.
        self._kinds: dict[Gang, Hashable | None] = {}
        # The gangs that every pass tries, and by kind, in order, those that found no room.
        self._singly: dict[Gang, None] = {}
        self._lines: dict[Hashable, list[Gang]] = {}
        # The kinds that have found no room in this pass.
        self._failed: set[Hashable] = set()

    def add(self, gang: Gang) -> None:
        if gang not in self._kinds:
            gang.place = (0, next(self._arrivals))
            self._kinds[gang] = self._singly[gang] = None

    def remove(self, gang: Gang) -> None:
        self.set_aside(gang)
        del self._kinds[gang]

    def review(self, gang: Gang) -> None:
        """Something about the gang has changed, so if it waits, passes try it whatever became of others."""
        if gang in self._kinds:
            self.set_aside(gang)
            self._singly[gang] = None

    def set_aside(self, gang: Gang) -> None:
        """No pass tries it until it is reviewed."""
        self._singly.pop(gang, None)
        if (kind := self._kinds[gang]) is not None:
            line, self._kinds[gang] = self._lines[kind], None
            del line[bisect_left(line, gang.place, key=_PLACE)]
            if not line:
                del self._lines[kind]

    def no_room(self, gang: Gang, kind: Hashable) -> None:
        """Gangs of one `kind` fare the same."""
        self._failed.add(kind)
        if self._kinds[gang] != kind:
            self.set_aside(gang)
            self._kinds[gang] = kind
            insort(self._lines.setdefault(kind, []), gang, key=_PLACE)

    def one_pass(self) -> Iterator[Gang]:
        self._failed.clear()
        for gang in self._singly:
            gang.place = (-max((pod.spec.priority for pod in gang.members.values()), default=0), gang.place[1])
        heads = [(gang.place, gang, None) for gang in self._singly]
        turns = [*heads, *((line[0].place, line[0], kind) for kind, line in self._lines.items())]
        heapify(turns)
        while turns:
            place, gang, kind = heappop(turns)
            if kind in self._failed:
                continue
            yield gang
            line = self._lines.get(kind, [])
            if (after := bisect_right(line, place, key=_PLACE)) < len(line):
                heappush(turns, (line[after].place, line[after], kind))
