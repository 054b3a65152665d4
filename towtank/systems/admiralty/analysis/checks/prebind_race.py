"""The proxy's PreBind gave up on a condition that no longer held, and the candidate was bound after all.

Attribution finds the races and times them, so a pod's findings add up to its cause `prebind-race`.
"""

from collections.abc import Iterable, Sequence

from towtank.analysis.causes.kinds import TICKS
from towtank.analysis.checks.check import BuiltInCheck, Finding
from towtank.analysis.replay.replay import Replay
from towtank.systems.admiralty.analysis.account import StaleRead


class PrebindRace(BuiltInCheck):
    name = "prebind-race"
    meaning = "The proxy's PreBind failed on a stale condition, and that candidate was then bound"
    cures = ("prebind-ignores-stale",)

    def __init__(self, pods: Replay, races: Sequence[StaleRead] = ()) -> None:
        """Attribution fills `races` as the run goes, and must finish before this check does."""
        super().__init__(pods)
        self._races = races

    def finish(self, end: float) -> Iterable[Finding]:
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
        return self.findings
