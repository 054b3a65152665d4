"""The prebind race, as both its cause and its check know it.

The proxy's PreBind read a stale condition and gave up, and that candidate was bound all the same. The bind usually
comes later, so what the pod loses meanwhile is booked only once the candidate's fate is known.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from towtank.analysis.causes.account import Account, Span
from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import TICKS, Cause, Obstacle, State
from towtank.analysis.causes.timelines import TargetTimeline
from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import SCHEDULER_ERROR
from towtank.systems.admiralty.analysis.kinds import PREBIND_RACE, STALE_READ


@dataclass(slots=True, eq=False)
class StaleRead:
    """PreBind gave up on a stale condition. It was a race if the candidate is bound before it fails or is deleted."""

    read: log.Waited
    # Whether a reservation of the candidate had run out before the read.
    timed_out: bool
    bound: float | None
    # The pod's backoff and sleep after the read, up to its next failure of another cause: state, start and end.
    stretches: list[tuple[State, int, int]] = field(default_factory=list)

    @property
    def lost(self) -> int:
        """In ticks."""
        return sum(end - start for _, start, end in self.stretches)


@dataclass(slots=True, eq=False)
class ProxyAccount(Account):
    """What is known about a proxy pod's wait, besides what is known about any pod's."""

    # The targets in which Filter's latest look found room.
    passed: set[str] = field(default_factory=set)
    # The targets whose candidate has room that Filter has not seen.
    unnoticed: dict[str, None] = field(default_factory=dict)
    # The virtual nodes that failed the pod after they were chosen. Filter passes over them until none is left.
    unreserved: set[str] = field(default_factory=set)
    # By target: why the last Filter failed there, where the target's own obstacle does not say.
    in_source: dict[str, Obstacle] = field(default_factory=dict)
    # The targets that it could use at its last Filter, or None before any has failed.
    usable: set[str] | None = None
    # Its latest stale read, and those whose candidate's fate is not known yet.
    stale_read: StaleRead | None = None
    undecided: tuple[StaleRead, ...] = ()


def is_stale(wait: log.Waited, timeline: TargetTimeline) -> bool:
    """PreBind gave up on a condition that no longer held. An error says nothing about room."""
    return wait.outcome == "failed-condition" and (wait.reason == SCHEDULER_ERROR or timeline.has_room)


class Races:
    def __init__(self, attribution: Attribution) -> None:
        self._attribution = attribution
        # The stale reads that turned out to be races.
        self.confirmed: list[StaleRead] = []

    def suspect(self, account: ProxyAccount, wait: log.Waited) -> None:
        timeline = account.timelines[wait.target]
        account.stale_read = StaleRead(wait, timeline.binding_timed_out, timeline.bound)
        account.undecided += (account.stale_read,)
        if timeline.bound is not None or timeline.stage in ("no fit", "held", "gone"):
            self.decide(account, wait.target)

    def defers(self, account: ProxyAccount, span: Span) -> bool:
        """Note a stretch that followed a stale read. Returns whether its booking has to wait."""
        if account.stale_read is None:
            return False
        account.stale_read.stretches.append((span.state, span.start, span.end))
        return account.stale_read in account.undecided

    def decide(self, account: ProxyAccount, target: str) -> None:
        """The candidate in the target was bound, refused or withdrawn, which tells what its stale reads were."""
        timeline = account.timelines[target]
        for stale in account.undecided:
            if stale.read.target != target:
                continue
            if timeline.bound is not None:
                stale.bound = timeline.bound
                self.confirmed.append(stale)
                self._settle(account, stale, PREBIND_RACE, target)
            elif timeline.stage == "no fit" and (obstacle := account.obstacles.get(target)):
                self._attribution.causes.note(obstacle.cause, obstacle.facts)
                self._settle(account, stale, obstacle.cause, target)
            else:
                self._settle(account, stale, STALE_READ, target)

    def give_up(self, account: ProxyAccount) -> None:
        """The wait is over, and nothing has shown that its remaining stale reads were races."""
        for stale in account.undecided:
            self._settle(account, stale, STALE_READ, stale.read.target)

    def _settle(self, account: ProxyAccount, stale: StaleRead, cause: Cause, target: str) -> None:
        """Book all that followed a stale read to the cause that it turned out to have."""
        account.undecided = tuple(other for other in account.undecided if other is not stale)
        for state, start, end in stale.stretches:
            self._attribution.book(account, state, start, end, cause, target)
        starts = {start for _, start, _ in stale.stretches}
        account.spans = [
            replace(span, cause=cause, target=target) if span.start in starts else span for span in account.spans
        ]
        if stale is account.stale_read:
            if account.failure[0] == PREBIND_RACE:
                account.failure = (cause, target)
            if account.cause == PREBIND_RACE:
                account.cause, account.target = cause, target


class PrebindRace(BuiltInCheck):
    """The proxy's PreBind gave up on a condition that no longer held, and the candidate was bound after all.

    Attribution finds the races and times them, so a pod's findings add up to its cause `prebind-race`.
    """

    name = "prebind-race"
    meaning = "The proxy's PreBind failed on a stale condition, and that candidate was then bound"
    cures = ("prebind-ignores-stale",)

    def __init__(self, pods: Replay, races: Sequence[StaleRead]) -> None:
        """Attribution fills `races` as the run goes, and must finish before this check does."""
        super().__init__(pods)
        self._races = races

    def run_ended(self, end: float) -> None:
        for race in self._races:
            read, lost = race.read, race.lost / TICKS
            origin = "its candidate's timed-out reservation" if race.timed_out else "an earlier attempt"
            self.report(
                read.pod,
                read.at,
                f"{read.pod} lost {'at least ' * self.pods.rows[read.pod].waiting}{lost:.1f} s on {read.target}: at "
                f"{read.at:.1f} s the proxy's PreBind gave up on a stale {read.reason} condition, left by {origin}, "
                f"and the candidate was bound at {race.bound:.1f} s all the same.",
                read.target,
                lost,
            )
