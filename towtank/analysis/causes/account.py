"""All that is known about one pod's wait."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from towtank.analysis.causes.kinds import ARRIVAL, LOST, Cause, State
from towtank.analysis.causes.lanes import Lane, thin
from towtank.analysis.causes.races import Race
from towtank.analysis.pods import PodResult

# A cluster, and the role of one of its schedulers.
SchedulerKey = tuple[str, str]


def fate(row: PodResult) -> str:
    if row.scheduled is not None:
        return "scheduled"
    return "refused" if row.refused is not None else "deleted" if row.deleted is not None else "waiting"


class Span(NamedTuple):
    start: int
    end: int
    state: State
    # None while queued, when the causes are those of whoever holds the cycle.
    cause: Cause | None
    target: str = ""


@dataclass(slots=True, eq=False)
class Share:
    """What one cause cost the pod."""

    by_state: dict[State, int] = field(default_factory=dict)
    # The longest single stretch of it: how long, whose it was, and on which target.
    longest: int = -1
    pod: str = ""
    target: str = ""

    @property
    def total(self) -> int:
        return sum(self.by_state.values())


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
    ended: int | None = None
    scheduler: SchedulerKey = ("", "")
    # An update can put a pod back in the queue while it is still in a cycle, so this is kept apart from `state`.
    part: str = "none"
    gates: tuple[str, ...] = ()
    # Why its last attempt failed, and on which target.
    failure: tuple[Cause, str] = (LOST, "")
    failed_at: str = ""
    # Stretches whose causes will be known only when the open cycle ends.
    unsettled: int = 0
    # Its latest stale read, and those whose candidate's fate is not known yet.
    race: Race | None = None
    undecided: tuple[Race, ...] = ()

    spans: list[Span] = field(default_factory=list)
    shares: dict[Cause, Share] = field(default_factory=dict)
    # What it cost itself and the pods behind it.
    cost: dict[Cause, int] = field(default_factory=dict)
    lanes: dict[str, Lane] = field(default_factory=dict)
    # Targets whose candidate has room that Filter has not seen.
    unnoticed: dict[str, None] = field(default_factory=dict)
    # For the one pod that is being explained: its time in the queue, by holder of the cycle, cause and target.
    behind: Counter[tuple[str, Cause, str]] | None = None

    @property
    def waited(self) -> int:
        return (self.since if self.ended is None else self.ended) - self.created

    def follow(self) -> None:
        self.behind = Counter()

    def add_span(self, span: Span) -> None:
        self.spans.append(span)
        if self.behind is None:
            thin(self.spans)

    def charge(self, cause: Cause, state: State, length: int, longest: int, pod: str, target: str) -> None:
        if (share := self.shares.get(cause)) is None:
            share = self.shares[cause] = Share()
        share.by_state[state] = share.by_state.get(state, 0) + length
        if longest > share.longest:
            share.longest, share.pod, share.target = longest, pod, target

    def ranked(self) -> list[tuple[Cause, Share]]:
        return sorted(self.shares.items(), key=lambda entry: -entry[1].total)
