"""The waits of a history and of its plays, measured alike, in the form that a comparison reads.

If jobs still ran or waited when the dump was taken, the history is cut short, and every play is cut at that time.
Otherwise nothing is cut. Work that a play leaves undone, though the cluster did not, makes its figures lower bounds.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from towtank.analysis.comparison.sides import Amended, Result, Side
from towtank.analysis.figures import AT_LEAST, OPEN_ENDED, figures
from towtank.analysis.latency import spread
from towtank.analysis.pods import PodResult
from towtank.importing.history import History
from towtank.replaying.plays import Play, PlayedJob
from towtank.terminal import counted

# This stands for all teams together.
ALL = ""
FIGURES = ("mean", "p95")
# The key in a side's summary that has, by team, the mean of the waiting that a dump would not show.
AFTER_START = "waitAfterStart"


class Waits(NamedTuple):
    mean: float
    p95: float
    # These name the figures that are only lower bounds.
    bounds: tuple[str, ...] = ()

    def text(self, figure: str) -> str:
        return AT_LEAST * (figure in self.bounds) + time_text(getattr(self, figure))

    def to_data(self) -> dict[str, float]:
        return {"mean": round(self.mean, 3), "p95": round(self.p95, 3)}


class Measure:
    def __init__(self, history: History) -> None:
        self.jobs = {job.name: job for job in history.jobs}
        self.cut_at = history.length if any(job.is_open for job in history.jobs) else math.inf
        # The names of each team's jobs. ALL comes first.
        self.teams: dict[str, list[str]] = {ALL: list(self.jobs)}
        for job in sorted(history.jobs, key=lambda job: job.team):
            self.teams.setdefault(job.team, []).append(job.name)

    @property
    def cut_note(self) -> str:
        """Each table of waits says this, since the jobs that still wait make them look shorter than they will be."""
        still = sum(job.outcome == "waiting" for job in self.jobs.values())
        return f"{counted(still, 'job')} still waited. On both sides, waits count until the dump's end." * bool(still)

    def observed(self, team: str) -> Waits:
        found = spread((self.jobs[name].waited for name in self.teams[team]), FIGURES)
        return Waits(found["mean"], found["p95"])

    def as_dumped(self, plays: Sequence[Play]) -> Side:
        """What a dump would show of each play."""
        results = [self._result(play, (self._dumped_row(play, name) for name in play.jobs)) for play in plays]
        return Side("", results, None)

    def to_the_end(self, plays: Sequence[Play]) -> Side:
        """Nothing is cut, so harm that comes after the dump's end counts too."""
        results = []
        for play in plays:
            rows, later = [], defaultdict(list)
            for name, job in play.jobs.items():
                waited = job.whole_wait if job.outcome in OPEN_ENDED else job.waited(play.summary["modelSeconds"])
                rows.append(row := self._row(name, job, waited))
                later[row.team].append(max(0.0, job.whole_wait - waited))
            results.append(result := self._result(play, rows))
            result.summary[AFTER_START] = {team: fmean(each) for team, each in later.items()}
        return Side("", results, None)

    def _dumped_row(self, play: Play, name: str) -> PodResult:
        job, seen = play.jobs[name], self.jobs.get(name)
        until = play.summary["modelSeconds"] if self.cut_at == math.inf else self.cut_at
        row = self._row(name, job, job.waited(until))
        if job.outcome not in OPEN_ENDED:
            return row
        ended_badly = ("failed", "deactivated", "deleted") if job.outcome == "lost" else ()
        if seen is not None and seen.outcome in ("waiting", *ended_badly):
            # It fared no better in the cluster, so its wait is known just as far.
            row.outcome = "deleted"
        else:
            row.waited = max(0.0, job.whole_wait - max(0.0, play.summary["modelSeconds"] - until))
        return row

    def _row(self, name: str, job: PlayedJob, waited: float) -> PodResult:
        # A job stays in its team even if a change takes its queue away.
        team = self.jobs[name].team if name in self.jobs else job.team
        return PodResult(name, job.created, work=name, team=team, waited=waited, outcome=job.outcome)

    @staticmethod
    def _result(play: Play, rows: Iterable[PodResult]) -> Amended:
        by_name = {row.name: row for row in rows}
        never = {team: count for team, each in play.summary["teams"].items() if (count := each["neverSubmitted"])}
        return Amended(play.summary | figures(by_name.values(), play.summary["modelSeconds"], never), by_name, ())


def waits_of(runs: Sequence[Result], team: str) -> Waits | None:
    """The means over the seeds. None if the team has no work on any."""
    entries = [entry for run in runs if (entry := run.summary["teams"].get(team) if team else run.summary)]
    if not entries:
        return None
    mean, p95 = (fmean(entry["wait"][figure] for entry in entries) for figure in FIGURES)
    bounds = (figure for figure in FIGURES if any(f"wait.{figure}" in entry["lowerBounds"] for entry in entries))
    return Waits(mean, p95, tuple(bounds))


def causes_by_team(plays: Sequence[Play]) -> Mapping[str, list[tuple[str, str, float]]]:
    """Each cause's title, detail and share of the team's waiting, largest first."""
    totals: defaultdict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for play in plays:
        for team, lengths in play.causes.items():
            totals[team].update(lengths)
    return {
        team: [(title, detail, length / lengths.total()) for (title, detail), length in lengths.most_common() if length]
        for team, lengths in totals.items()
    }


def unit_of(seconds: float) -> tuple[float, str]:
    return (1, "s") if seconds < 600 else (60, "min") if seconds < 7200 else (3600, "h")


def time_text(seconds: float) -> str:
    size, unit = unit_of(seconds)
    return f"{seconds / size:,.{int(round(seconds / size, 1) < 10 or unit == 'h')}f} {unit}"
