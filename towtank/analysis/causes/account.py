"""All that is known about one pod's wait."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from towtank.analysis.causes.kinds import ARRIVAL, LOST, Blame, Cause, Holder, Obstacle, State
from towtank.analysis.causes.timelines import TargetTimeline, shorten
from towtank.analysis.pods import PodResult

# A cluster, and the role of one of its schedulers.
SchedulerKey = tuple[str, str]

# For `Account.stand_in`, while no scheduler can act on any Pod object of the pod.
NO_POD = ("", "")

_MOST_HOLDERS = 20


def fate(row: PodResult) -> str:
    if row.waiting:
        return "waiting"
    return "scheduled" if row.scheduled is not None else "refused" if row.refused is not None else "deleted"


class Span(Struct, frozen=True, gc=False):
    start: int
    end: int
    state: State
    # None while queued, when the causes are those of whoever holds the cycle.
    cause: Cause | None
    target: str = ""


@dataclass(slots=True, eq=False)
class CauseTotal:
    """What one cause cost the pod."""

    length: int = 0
    by_state: dict[State, int] = field(default_factory=dict)
    # The longest single stretch of it: how long, whose it was, and on which target.
    longest: int = -1
    pod: str = ""
    target: str = ""


@dataclass(slots=True, eq=False)
class Piece:
    """A time in which a pod did not run, and how much of it each cause took in each state."""

    start: int
    end: int
    parts: dict[tuple[Cause, State], int]

    def scaled(self, length: int) -> dict[tuple[Cause, State], int]:
        """Its parts, in proportion, so that they add up to `length`."""
        whole = sum(self.parts.values())
        if whole == length:
            return self.parts
        parts = {key: part * length // whole for key, part in self.parts.items()}
        parts[max(self.parts, key=self.parts.__getitem__)] += length - sum(parts.values())
        return parts


class Charge(NamedTuple):
    """A stretch of a job's or a lone pod's wait, the piece that it was charged to, and what each cause took of it."""

    start: int
    end: int
    piece: Piece
    parts: Mapping[tuple[Cause, State], int]


@dataclass(slots=True, eq=False)
class Account:
    """Times are in ticks."""

    pod: str
    created: int
    # The present stretch: since when, where, why, and on which target.
    since: int
    state: State = "arriving"
    cause: Cause | None = ARRIVAL
    target: str = ""
    # When it last stopped needing a node. None while it needs one.
    ended: int | None = None
    scheduler: SchedulerKey = ("", "")
    # The name of its job, or else its own.
    job: str = ""
    # The cluster and name of the Pod object whose scheduling is its own, where a job may have several for it in turn.
    stand_in: tuple[str, str] | None = None
    # The part of the queue that it is in. An update can put a pod back in the queue while it is still in a cycle,
    # so this is kept apart from `state`.
    queue: str = "none"
    # Why its last attempt failed, and on which target.
    failure: Blame = (LOST, "")
    failed_at: str = ""
    # By cluster: what is in its way there. The last failure is explained by those of the clusters in `following`.
    obstacles: dict[str, Obstacle] = field(default_factory=dict)
    following: Sequence[str] = ()
    # Of the obstacles that were last compared, this was the nearest.
    nearest: Obstacle | None = None
    # The ordered nodes on which it had a place, by cluster and name.
    awaited_nodes: frozenset[tuple[str, str]] = frozenset()
    # By cause: the first few that held what it waited for, by name and cluster.
    holders: dict[Cause, dict[tuple[str, str], Holder]] = field(default_factory=dict)
    # Stretches whose causes will be known only when the open cycle ends.
    unsettled: int = 0

    spans: list[Span] = field(default_factory=list)
    totals: dict[Cause, CauseTotal] = field(default_factory=dict)
    # This is the sum of the totals.
    waited: int = 0
    # What it cost itself and the pods behind it.
    cost: dict[Cause, int] = field(default_factory=dict)
    timelines: dict[str, TargetTimeline] = field(default_factory=dict)
    # For the one pod that is being explained: its time in the queue, by holder of the cycle, cause and target.
    behind: Counter[tuple[str, Cause, str]] | None = None

    # One for each time that it needed a node, and one for each other stretch in which it did not run.
    pieces: list[Piece] = field(init=False)
    # The piece of the latest time that it needed a node.
    placing: Piece = field(init=False)

    def __post_init__(self) -> None:
        self.placing = Piece(self.created, self.created, {})
        self.pieces = [self.placing]

    def is_own(self, cluster: str, name: str) -> bool:
        return name == self.pod if self.stand_in is None else self.stand_in == (cluster, name)

    def timeline(self, target: str) -> TargetTimeline:
        if (timeline := self.timelines.get(target)) is None:
            timeline = self.timelines[target] = TargetTimeline()
        return timeline

    def note_holders(self, cause: Cause, holders: Iterable[Holder]) -> None:
        known = self.holders.setdefault(cause, {})
        for holder in holders:
            if (before := known.get(key := (holder.name, holder.cluster))) is None:
                if len(known) < _MOST_HOLDERS and holder.name not in (self.pod, self.job):
                    known[key] = holder
            # A job takes its room and gives it back pod by pod, so the most that it held is kept.
            elif holder is not before and holder.amount >= before.amount:
                known[key] = holder

    def add_span(self, span: Span) -> None:
        self.spans.append(span)
        if self.behind is None:
            shorten(self.spans)

    def charge(
        self, cause: Cause, state: State, length: int, longest: int, pod: str, target: str, piece: Piece | None = None
    ) -> None:
        parts, key = (piece or self.placing).parts, (cause, state)
        parts[key] = parts.get(key, 0) + length
        if (total := self.totals.get(cause)) is None:
            total = self.totals[cause] = CauseTotal()
        self.waited += length
        total.length += length
        total.by_state[state] = total.by_state.get(state, 0) + length
        if longest > total.longest:
            total.longest, total.pod, total.target = longest, pod, target

    def ranked(self) -> list[tuple[Cause, CauseTotal]]:
        return sorted(self.totals.items(), key=lambda entry: -entry[1].length)
