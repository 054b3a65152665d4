"""Judges B against A for `--threshold`. B passes only if it is known to be no worse."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from towtank.analysis.comparison.changes import MetricChange, measure, tested_together
from towtank.analysis.comparison.metrics import UNDONE, Metric, of_team
from towtank.analysis.comparison.sides import Amended, Result, Side, end_of, has_more_unpriced, teams_of
from towtank.analysis.figures import failed, figures, undone_text
from towtank.analysis.pods import PodResult

# Work with these outcomes waits for ever, however long its run goes on.
_FOR_GOOD = ("refused", "lost", "stuck")
# The key in an amended summary that has, by team, how long such work had run.
_RAN = "ranBeforeLoss"


class Gate:
    def __init__(self, a: Side, b: Side, threshold: float, judged: Sequence[Metric], *, same_input: bool) -> None:
        self._threshold = threshold
        # Why B fails, and what is past the threshold but within the noise.
        self.regressions = list(more_undone(a, b))
        self.undecided: list[str] = []
        # What is unknown cannot differ between two runs that are one and the same.
        self._same = same_input and all(_alike(*pair) for pair in zip(a.runs, b.runs, strict=True))
        # Work that waits for ever in A would hide the waits of the rest behind a lower bound.
        self.left_out = max(len(_hopeless(run)) for run in a.runs)
        pairs = [_without_hopeless(first, second) for first, second in zip(a.runs, b.runs, strict=True)]
        self._a, self._b = (
            replace(side, runs=runs) for side, runs in zip((a, b), zip(*pairs, strict=True), strict=True)
        )
        if any(metric.is_wait for metric in judged) and self.left_out:
            judged = [*judged, *map(_time_run, teams_of(a.runs))]
            if not self._same and not any(run.summary["work"]["finished"] for run in (*a.runs, *b.runs)):
                self.regressions.append("neither A nor B gets any work done, so there is no wait to judge")
        unknown: dict[str, list[str]] = {}
        for change in tested_together(measure(metric, self._a, self._b) for metric in judged):
            if change.worse_by_over(threshold) and self._counts(change):
                self.regressions.append(_told(change))
            elif why := self._why_unknown(change):
                unknown.setdefault(why, []).append(change.metric.name)
            elif change.worse_by_over(threshold):
                self.undecided.append(change.metric.label)
        self.regressions += [f"{', '.join(names)}: {why}" for why, names in unknown.items()]

    def _counts(self, change: MetricChange) -> bool:
        """A few noisy seeds prove nothing, and must not let through what is worse on every one, or twice as bad."""
        if change.beyond_noise:
            return True
        doubled = change.metric.is_wait and (change.percent is None or change.percent > 100)
        pairs = zip(self._a.runs, self._b.runs, strict=True) if self._a.seeds == self._b.seeds else ()
        by_seed = [
            measure(change.metric, replace(self._a, runs=[a]), replace(self._b, runs=[b])).worse_by_over(
                self._threshold
            )
            for a, b in pairs
        ]
        return doubled or (bool(by_seed) and all(by_seed))

    def _why_unknown(self, change: MetricChange) -> str:
        metric = change.metric
        in_a, in_b = (any(map(metric.applies, side.runs)) for side in (self._a, self._b))
        for label, side, value in (("A", self._a, change.a), ("B", self._b, change.b)):
            if value is None and (in_a or in_b) and "work" not in side.summary:
                return f"not recorded in {label}; run it again, or name other figures with --metric"
        if self._same:
            return ""
        if metric.name.startswith("money") and any(map(has_more_unpriced, self._b.runs)):
            return "unknown or only a lower bound, since B has more nodes without a price"
        if change.b is None and in_a and not in_b:
            return "B has no such work"
        leaves_work = any("work" in run.summary and failed(run.summary["work"]) for run in self._b.runs)
        if change.b_is_bound or (change.b is None and in_b and (change.a is not None or leaves_work)):
            cut = any(run.summary["ending"]["reason"] == "until" for run in self._b.runs)
            how = "`until` cut B short; raise it or remove it" if cut else "B left work undone"
            return f"unknown or only a lower bound, since {how}"
        return ""


def more_undone(a: Side, b: Side) -> Iterator[str]:
    """A sentence for the whole, and for each team, of whose work B leaves more undone."""
    teams = teams_of([*a.runs, *b.runs])
    for team in ("", *(teams if len(teams) > 1 else ())):
        change = measure(of_team(UNDONE, team) if team else UNDONE, a, b)
        if change.direction == "worse":
            counts = (run.summary["teams"].get(team) if team else run.summary["work"] for run in b.runs)
            worst = max(filter(None, counts), key=failed)
            seed = " on one seed" if len(b.runs) > 1 else ""
            yield f"{_told(change)} ({undone_text(worst)}{seed})"


def _told(change: MetricChange) -> str:
    a, b, _ = change.cells()
    unit = f" finding{'s' * (b != '1')}" if change.metric.is_finding else ""
    return f"{change.metric.label} went from {a} to {b}{unit}"


def _alike(first: Result, second: Result) -> bool:
    return first.summary.get("teams") == second.summary.get("teams") and end_of(first) == end_of(second)


def _hopeless(run: Result) -> set[str]:
    return {row.work for row in run.pods.values() if row.outcome in _FOR_GOOD}


def _without_hopeless(first: Result, second: Result) -> tuple[Result, Result]:
    """Both runs as if they had lacked the work that the first left undone for good, and what waited for that work."""
    if "work" not in first.summary or "work" not in second.summary or not (hopeless := _hopeless(first)):
        return first, second
    # Under another name it is hopeless still. If there is more of it, the count of undone work says so.
    renamed = _hopeless(second) - {row.work for row in first.pods.values()}
    ran = {row.work: (row.team, _seconds_run(row, first)) for row in first.pods.values() if row.work in hopeless}

    def without(run: Result) -> Result:
        pods = {name: row for name, row in run.pods.items() if row.work not in hopeless and row.work not in renamed}
        never = {name: team["neverSubmitted"] for name, team in run.summary["teams"].items()}
        if first.summary["ending"]["reason"] == "stuck":
            for name, team in first.summary["teams"].items():
                never[name] = never.get(name, 0) - team["neverSubmitted"]
        missing = {name: count for name, count in never.items() if count > 0}
        still = {row.work: _seconds_run(row, run) for row in run.pods.values() if row.outcome in _FOR_GOOD}
        by_team: defaultdict[str, float] = defaultdict(float)
        for work, (team, seconds) in ran.items():
            by_team[team] += min(seconds, still.get(work, seconds))
        amended = figures(pods.values(), end_of(run), missing) | {_RAN: by_team}
        return Amended(run.summary | amended, pods, run.findings)

    return without(first), without(second)


def _seconds_run(row: PodResult, run: Result) -> float:
    """Of the row's work, which was undone at the end. A replacement's row does not say when that was submitted."""
    while row.replaces in run.pods:
        row = run.pods[row.replaces]
    return max(0.0, end_of(run) - row.created - (row.waited or 0.0))


def _time_run(team: str) -> Metric:
    """Work that A loses in the end can still get worse, by being lost sooner."""
    label = f"{team}: seconds run by the work that both leave undone"
    return Metric(f"ran:{team}", label, lambda run: run.summary.get(_RAN, {}).get(team, 0.0), 1, -1, 1.0)
