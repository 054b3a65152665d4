"""What a change would have done to each team, on paired seeds, and whether it passes the gate of --threshold."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import fmean

from towtank.analysis.comparison.changes import MetricChange, measure, tested_together
from towtank.analysis.comparison.gate import Gate
from towtank.analysis.comparison.metrics import OF_TEAMS, UNDONE, Metric, of_team
from towtank.analysis.comparison.sides import Side, teams_of
from towtank.analysis.figures import failed
from towtank.replaying.plays import Play
from towtank.replaying.routes import Routes, see
from towtank.replaying.waits import AFTER_START, ALL, FIGURES, Measure, causes_by_team, waits_of

# A wait in a dump is the difference of two times in whole seconds, so it cannot vouch for less than this.
_NEGLIGIBLE = 2.0
# The wait after a start includes the cluster's own delays in showing a finish, which vary by a few seconds.
_NEGLIGIBLE_AFTER_START = 5.0


class Effect:
    def __init__(self, ruler: Measure, before: Sequence[Play], after: Sequence[Play], routes: Routes | None) -> None:
        """`routes` is None if no object was changed."""
        self._routes, self._plays = routes, (before, after)
        self._whole = whole = ruler.to_the_end(before), ruler.to_the_end(after)
        shown = ruler.as_dumped(before), ruler.as_dumped(after)
        self.teams = [ALL, *teams_of([*shown[0].runs, *shown[1].runs])]
        self.waits = {team: waits for team in self.teams if (waits := waits_of(shown[1].runs, team))}
        self.causes = causes_by_team(after)
        self.stops = {stop.team: stop for stop in routes.stops()} if routes else {}
        # By team, the mean count of the jobs that are refused, lost or stuck, before and after the change.
        self.undone = {team: (_undone(whole[0], team), _undone(whole[1], team)) for team in self.teams}
        # By team, how many jobs would start without a queue, which shortens their waits at the cost of all quotas.
        self._unqueued = Counter(
            old.team
            for name, job in after[0].jobs.items()
            if job.stints and not job.queued and (old := before[0].jobs.get(name)) and old.queued
        )
        self.does_less = bool(self.stops or self._unqueued) or any(
            measure(of_team(UNDONE, team) if team else UNDONE, *whole).direction == "worse" for team in self.teams
        )
        keys = [(team, figure) for team in self.teams for figure in FIGURES]
        self.changes: dict[tuple[str, str], MetricChange] = {}
        for key, change in zip(keys, tested_together(measure(_wait(*key), *shown) for key in keys), strict=True):
            # A wait that is only put off until after the dump's end has not become shorter.
            is_put_off = measure(change.metric, *whole).direction != "better"
            self.changes[key] = replace(change, b_did_less=self.does_less or is_put_off)

    @property
    def evictions(self) -> tuple[float, float]:
        before, after = (
            fmean(sum(job.evictions for job in play.jobs.values()) for play in each) for each in self._plays
        )
        return before, after

    def verdict_of(self, team: str) -> str:
        """It is "stopped", "worse", "better", or "" if noise can explain the change."""
        if team in self.stops:
            return "stopped"
        verdicts = [self.changes[team, figure].verdict for figure in FIGURES]
        if "worse" in verdicts or team in self._unqueued or self.undone[team][1] > self.undone[team][0]:
            return "worse"
        return "better" if "better" in verdicts else ""

    def harm(self, threshold: float) -> tuple[list[str], list[str]]:
        """Why the change fails the gate, and the figures that are past the threshold but within the noise."""
        # A lone team's figures are those of the whole.
        teams = self.teams if len(self.teams) > 2 else self.teams[1:]
        judged = [_wait(team, figure) for team in teams for figure in FIGURES]
        gate = Gate(*self._whole, threshold, judged + list(map(_after_start, self.teams[1:])), same_input=True)
        # The gate's own sentences on a stopped team, and on the whole that it drags along, would only bury the cause.
        starved = dict(self._starved())
        told = (*self.stops, *starved)
        others = [each for each in gate.regressions if not told or self._team_in(each) not in (ALL, *told)]
        unqueued = [
            f"{team}: {count:,} of its jobs would pass by its queue, and no quota would hold them{self._see(team)}"
            for team, count in self._unqueued.items()
            if team not in told
        ]
        by_team: dict[str, list[str]] = {}
        for each in others:
            by_team.setdefault(team := self._team_in(each), []).append(each.removeprefix(f"{team}: "))
        slowed = [f"{team or 'All teams'}: {', and '.join(each)}{self._see(team)}" for team, each in by_team.items()]
        return [*map(str, self.stops.values()), *starved.values(), *unqueued, *slowed], gate.undecided

    def _see(self, team: str) -> str:
        return see(self._routes.places_on_route(team)) if self._routes and team else ""

    def _starved(self) -> Iterator[tuple[str, str]]:
        """The teams whose queues are open, and which still have more work left undone."""
        for team in self.teams[1:]:
            before, after = self.undone[team]
            if after > before and team not in self.stops:
                why = "".join(
                    f", for {title.lower()}: {detail}" for title, detail, _ in self.causes.get(team, [])[:1] if detail
                )
                counts = f"{round(after, 1):g} of its jobs would be left undone, against {round(before, 1):g}"
                yield team, f"{team}: {counts}{why}{self._see(team)}"

    def _team_in(self, regression: str) -> str:
        team = regression.partition(": ")[0]
        return team if team in self.undone else ALL


def _wait(team: str, figure: str) -> Metric:
    metric = OF_TEAMS[f"wait-{figure}"]._replace(label=f"the {figure} wait (s)", digits=1, negligible=_NEGLIGIBLE)
    return of_team(metric, team) if team else metric


def _after_start(team: str) -> Metric:
    """A job that starts sooner, but with only some of its pods, must not pass for better off."""
    label = f"{team}: the mean time in which a job had started but did not run whole (s)"
    return Metric(
        f"after-start:{team}", label, lambda run: run.summary[AFTER_START].get(team, 0.0), 1, 1, _NEGLIGIBLE_AFTER_START
    )


def _undone(side: Side, team: str) -> float:
    counts = (run.summary["teams"].get(team) if team else run.summary["work"] for run in side.runs)
    return fmean(failed(each) if each else 0 for each in counts)
