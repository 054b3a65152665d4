"""Several systems on one scenario and the same seeds, a column for each."""

from collections.abc import Sequence
from typing import Any

from towtank.analysis.comparison.metrics import METRICS, UNDONE, Metric, finding_metrics, main_causes, team_metrics
from towtank.analysis.comparison.sides import Side, assumptions_of, on_one_span, teams_of
from towtank.analysis.comparison.tables import ComparisonTable, Row, assumptions_table
from towtank.analysis.figures import AT_LEAST, BOUND_NOTE
from towtank.analysis.statistics import mean_of, paired_change

_SHOWN = """wait-mean wait-p50 wait-p95 wait-p99 undone refused lost deleted unfinished never-submitted scheduling-p50
scheduling-p99 pending completion-p50 completion-p99 completion run-length cost-span cpu-utilisation gpu-utilisation
node-hours money wasted-cpu wasted-gpu wasted-nodes wasted-preemptions api-calls-per-pod"""
_UNKNOWN = "-"


class SideBySide:
    def __init__(self, sides: Sequence[Side]) -> None:
        """The first side is the baseline."""
        self.sides = on_one_span(sides)
        runs = [run for side in sides for run in side.runs]
        self._metrics = [METRICS[name] for name in _SHOWN.split()]
        self._findings = finding_metrics(runs)
        self._teams = {team: team_metrics(team) for team in teams_of(runs)}

    def tables(self) -> list[ComparisonTable]:
        names, numbers = [side.name for side in self.sides], tuple(range(1, len(self.sides) + 1))
        results = self._rows(self._metrics)
        teams = self._rows([each for metrics in self._teams.values() for each in metrics.values()], every=True)
        note = (
            f"Means over {len(self.sides[0].runs)} paired seeds, ± their 95% interval. A † differs from {names[0]} by "
            "more than noise. Hours, money and utilisation cover the same span of time for every system."
        )
        if any(AT_LEAST in cell for cells, _ in (*results, *teams) for cell in cells):
            note += f" {BOUND_NOTE}"
        causes: list[Row] = [((side.name, main_causes(side.runs, least=0.05)), "") for side in self.sides]
        return [
            ComparisonTable("Results", ("Metric", *names), results, numbers, note),
            ComparisonTable("Teams", ("Metric", *names), teams if len(self._teams) > 1 else [], numbers),
            ComparisonTable("Findings in a run", ("Check", *names), self._rows(self._findings), numbers),
            ComparisonTable("Why work waited", ("System", "Main causes"), causes),
            assumptions_table(assumptions_of(self.sides[0])),
        ]

    def to_data(self) -> dict[str, Any]:
        return {
            "seeds": self.sides[0].seeds,
            "systems": [side.name for side in self.sides],
            "assumptions": assumptions_of(self.sides[0]),
            "metrics": {metric.name: self._figures(metric) for metric in self._metrics},
            "teams": {
                team: {name: self._figures(metric) for name, metric in metrics.items()}
                for team, metrics in self._teams.items()
            },
            "findings": {metric.name: self._figures(metric) for metric in self._findings},
        }

    def _figures(self, metric: Metric) -> dict[str, dict[str, Any] | None]:
        """A side has no figure if any of its runs lacks it, as one with undone work lacks a completion time."""
        figures: dict[str, dict[str, Any] | None] = {}
        baseline = metric.samples(self.sides[0].runs)
        for side in self.sides:
            if not (values := metric.samples(side.runs)):
                figures[side.name] = None
                continue
            mean = mean_of(values)
            differs = len(baseline) == len(values) and paired_change(baseline, values).excludes_zero()
            figures[side.name] = {
                "mean": round(mean.mean, 3),
                "margin": round(mean.margin(), 3) if len(values) > 1 else None,
                "differs": differs,
                "lowerBound": any(map(metric.is_bound, side.runs)),
            }
        return figures

    def _rows(self, metrics: Sequence[Metric], *, every: bool = False) -> list[Row]:
        rows: list[Row] = []
        for metric in metrics:
            figures = self._figures(metric).values()
            if every or metric is UNDONE or any(figure and figure["mean"] for figure in figures):
                rows.append(((metric.label, *(_cell(figure) for figure in figures)), ""))
        return rows


def _cell(figure: dict[str, Any] | None) -> str:
    if figure is None:
        return _UNKNOWN
    digits = 0 if figure["mean"] >= 100 or figure["mean"] == 0 else 1 if figure["mean"] >= 1 else 2
    margin = f" ±{figure['margin']:,.{digits}f}" if round(figure["margin"] or 0, digits) else ""
    return f"{'†' * figure['differs']}{AT_LEAST * figure['lowerBound']}{figure['mean']:,.{digits}f}{margin}"
