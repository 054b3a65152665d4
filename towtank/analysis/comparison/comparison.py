"""B against the baseline A: what differed in the input, how each figure moved, and whether B is a regression."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from towtank.analysis.comparison.changes import MetricChange, measure, tested_together
from towtank.analysis.comparison.gate import Gate, more_undone
from towtank.analysis.comparison.inputs import differences
from towtank.analysis.comparison.metrics import (
    METRICS,
    OF_TEAMS,
    Metric,
    cause_metrics,
    finding_metrics,
    of_team,
    team_metrics,
)
from towtank.analysis.comparison.sides import Result, Side, assumptions_of, end_of, on_one_span, teams_of
from towtank.errors import InputError, suggest

FINDINGS = "findings"
# A cause with less than this share of the waiting on both sides is left out of tables and charts.
_MINOR = 0.02


def named_metrics(names: Sequence[str], teams: Collection[str]) -> list[Metric]:
    """A name is a metric, a team, or both, as in `wait-p95:ml/research`. Findings are left out. Raises InputError."""
    metrics = []
    for name in (name for name in dict.fromkeys(names) if name != FINDINGS):
        figure, _, team = name.partition(":")
        if name in METRICS:
            metrics.append(METRICS[name])
        elif name in teams:
            metrics += [metric for metric in team_metrics(name).values() if metric.is_wait]
        elif not team:
            raise InputError(f'--metric: there is no metric "{name}"; {suggest(name, [*METRICS, FINDINGS, *teams])}')
        elif figure not in OF_TEAMS:
            raise InputError(f'--metric: a team has no metric "{figure}"; {suggest(figure, OF_TEAMS)}')
        elif team not in teams:
            raise InputError(f'--metric: there is no team "{team}"; {suggest(team, teams)}')
        else:
            metrics.append(of_team(OF_TEAMS[figure], team))
    return metrics


class Comparison:
    def __init__(self, a: Side, b: Side, threshold: float | None = None, watch: Sequence[str] = ()) -> None:
        """With a `threshold`, in percent, B is judged against A on the metrics in `watch`. Raises InputError."""
        self.a, self.b = a, b = on_one_span([a, b])
        self.threshold, self.over_seeds, self.paired = threshold, len(a.runs) > 1, a.seeds == b.seeds
        self.inputs, self.assumptions = differences(a, b), assumptions_of(a, b)
        untrusted = list(dict.fromkeys(side.warning for side in (a, b) if side.warning))
        if threshold is not None and untrusted:
            raise InputError(f"--threshold: {untrusted[0]}, so it cannot be judged; run it again")
        self.warnings = untrusted + self._seed_warnings()
        self.b_did_less = any(more_undone(a, b)) or any(map(_was_cut_sooner, a.runs, b.runs))
        self._b_lost_more = any(
            measure(METRICS[name], a, b).direction == "worse" for name in ("lost-cpu-hours", "lost-gpu-hours")
        )

        runs = [*a.runs, *b.runs]
        checks, causes = finding_metrics(runs), cause_metrics(runs)
        teams = {team: team_metrics(team) for team in teams_of(runs)}
        of_teams = [metric for metrics in teams.values() for metric in metrics.values()]
        if watch:
            judged = named_metrics(watch, teams) + (checks if FINDINGS in watch else [])
        else:
            # A lone team's figures are those of the whole.
            candidates = [*METRICS.values(), *(of_teams if len(teams) > 1 else ()), *checks]
            judged = [metric for metric in candidates if metric.watched]
        self.judged = [metric.name for metric in judged if not metric.is_finding]
        # The judged metrics are tested apart from the rest, so that showing more does not make a regression harder
        # to catch.
        shown = (*METRICS.values(), *of_teams, *checks)
        first = [each for each in shown if each in judged or (each.name in self.judged and not each.is_finding)]
        changes = self._measure(first) | self._measure([each for each in (*shown, *causes) if each not in first])
        self.metrics = {name: changes[metric] for name, metric in METRICS.items() if metric in changes}
        self.teams = {
            team: {name: changes[metric] for name, metric in metrics.items() if metric in changes}
            for team, metrics in teams.items()
        }
        self.checks = [changes[metric] for metric in checks]
        self.causes = sorted((changes[metric] for metric in causes), key=lambda each: -max(each.a or 0, each.b or 0))
        for metric in judged if watch else ():
            # What is unknown because work was left undone is for the gate to tell.
            values = measure(metric, a, b)
            if None in (values.a, values.b) and not any(run.summary.get("lowerBounds") for run in runs):
                raise InputError(f"--metric: {metric.name} is not known for both runs; name another")

        same_input = self.paired and not self.inputs
        self._gate = None if threshold is None else Gate(a, b, threshold, judged, same_input=same_input)
        self.regressions = self._gate.regressions if self._gate else []
        # What is past the threshold, but within the noise.
        self.undecided = self._gate.undecided if self._gate else []

    @property
    def method(self) -> str:
        """How to read a comparison over seeds."""
        if not self.over_seeds:
            return ""
        a, b = (f"{side.seeds[0]} to {side.seeds[-1]}" for side in (self.a, self.b))
        seeds = f"paired seeds {a}" if self.paired else f"independent seeds, {a} and {b}"
        return (
            f"Means over {seeds}, with an interval for B less A. "
            "A row says better or worse only if noise cannot explain it, even among so many rows."
        )

    @property
    def verdict(self) -> str:
        if self._gate is None:
            return ""
        if self.regressions:
            text = f"Regression, at a threshold of {self.threshold:g}%: {'; '.join(self.regressions)}."
        else:
            doubt = f" Past it, but within the noise: {', '.join(self.undecided)}. More seeds would tell."
            text = f"No regression at a threshold of {self.threshold:g}%." + (doubt if self.undecided else "")
        if left_out := self._gate.left_out:
            text += f" Waits were judged without the work that A left undone for good ({left_out:,} jobs or pods)."
        return text

    def main_causes(self) -> list[MetricChange]:
        whole_a, whole_b = sum(each.a or 0 for each in self.causes), sum(each.b or 0 for each in self.causes)
        return [each for each in self.causes if (each.a or 0) > _MINOR * whole_a or (each.b or 0) > _MINOR * whole_b]

    def pods_only_in(self, check: str) -> tuple[list[str], list[str]]:
        """The pods that have this finding only in B, and those that have it only in A."""
        before, after = (
            dict.fromkeys(finding.pod for run in side.runs for finding in run.findings if finding.check == check)
            for side in (self.a, self.b)
        )
        return [pod for pod in after if pod not in before], [pod for pod in before if pod not in after]

    def to_data(self) -> dict[str, Any]:
        over_seeds = {
            "seeds": {"a": self.a.seeds, "b": self.b.seeds, "paired": self.paired},
            "undecided": self.undecided,
        }
        return {
            "format": 1,
            "a": self.a.name,
            "b": self.b.name,
            "warnings": self.warnings,
            "inputs": [difference._asdict() for difference in self.inputs],
            "metrics": {name: _figures(change) for name, change in self.metrics.items()},
            "assumptions": self.assumptions,
            "teams": {
                team: {name: _figures(change) for name, change in changes.items()}
                for team, changes in self.teams.items()
            },
            "causes": [{"cause": change.metric.name, **_figures(change)} for change in self.causes],
            "findings": [self._finding_data(change) for change in self.checks],
            "threshold": self.threshold,
            "regressions": self.regressions,
            **(over_seeds if self.over_seeds else {}),
        }

    def _finding_data(self, change: MetricChange) -> dict[str, Any]:
        came, went = self.pods_only_in(change.metric.name)
        return {"check": change.metric.name, **_figures(change), "came": came, "went": went}

    def _measure(self, metrics: Sequence[Metric]) -> dict[Metric, MetricChange]:
        changes = tested_together(measure(metric, self.a, self.b) for metric in metrics)
        return {
            change.metric: replace(change, b_did_less=self.b_did_less or self._counts_lost_work(change.metric))
            for change in changes
            if (change.a, change.b) != (None, None) or change.metric.name in OF_TEAMS
        }

    def _counts_lost_work(self, metric: Metric) -> bool:
        """Work that is thrown away keeps nodes busy too."""
        return self._b_lost_more and metric.name.endswith(("-utilisation", "-idle"))

    def _seed_warnings(self) -> list[str]:
        if self.over_seeds or self.paired or self.a.observed or self.b.observed:
            return []
        return [
            f"A ran on seed {self.a.seeds[0]} and B on seed {self.b.seeds[0]}, so a change may be only noise; "
            "add --seeds, such as 10, to run both on the same seeds"
        ]


def _was_cut_sooner(first: Result, second: Result) -> bool:
    return bool(second.summary.get("work", {}).get("cut")) and end_of(second) < end_of(first) - 1


def _figures(change: MetricChange) -> dict[str, Any]:
    figures: dict[str, Any] = {"a": change.a, "b": change.b}
    if bounds := [side for side, is_bound in (("a", change.a_is_bound), ("b", change.b_is_bound)) if is_bound]:
        figures["lowerBounds"] = bounds
    if (estimate := change.estimate) is not None:
        figures |= {
            "change": round(estimate.mean, 6),
            "interval": [round(estimate.low, 6), round(estimate.high, 6)],
            "verdict": change.verdict,
        }
    return figures
