"""Several systems on one scenario and the same seeds, a column for each."""

from collections.abc import Sequence
from typing import Any

from towtank.analysis.comparison.metrics import METRICS, Metric, finding_metrics, main_causes
from towtank.analysis.comparison.sides import Side
from towtank.analysis.comparison.tables import Row, Table
from towtank.analysis.statistics import mean_of, paired_change

_SHOWN = """scheduling-p50 scheduling-p99 pending completion-p50 completion-p99 completion run-length cpu-utilisation
gpu-utilisation node-hours money wasted-cpu wasted-gpu wasted-nodes wasted-preemptions api-calls-per-pod"""
_UNKNOWN = "-"


class SideBySide:
    def __init__(self, sides: Sequence[Side]) -> None:
        """The first side is the baseline."""
        self.sides = sides
        self._metrics = [METRICS[name] for name in _SHOWN.split()]
        self._findings = finding_metrics([run for side in sides for run in side.runs])

    def tables(self) -> list[Table]:
        names, numbers = [side.name for side in self.sides], tuple(range(1, len(self.sides) + 1))
        note = (
            f"Means over {len(self.sides[0].runs)} paired seeds, ± their 95% interval. A † differs from {names[0]} by "
            "more than noise. Hours and utilisation stop at each run's end, soon after its last pod is scheduled."
        )
        causes: list[Row] = [((side.name, main_causes(side.runs, least=0.05)), "") for side in self.sides]
        return [
            Table("Results", ("Metric", *names), self._rows(self._metrics), numbers, note),
            Table("Findings in a run", ("Check", *names), self._rows(self._findings), numbers),
            Table("Why pods waited", ("System", "Main causes"), causes),
        ]

    def to_data(self) -> dict[str, Any]:
        return {
            "seeds": self.sides[0].seeds,
            "systems": [side.name for side in self.sides],
            "metrics": {metric.name: self._figures(metric) for metric in self._metrics},
            "findings": {metric.name: self._figures(metric) for metric in self._findings},
        }

    def _figures(self, metric: Metric) -> dict[str, dict[str, Any] | None]:
        """A side has no figure if any of its runs lacks it, as one with a waiting pod lacks a completion time."""
        figures: dict[str, dict[str, Any] | None] = {}
        baseline = _values(self.sides[0], metric)
        for side in self.sides:
            if (values := _values(side, metric)) is None:
                figures[side.name] = None
                continue
            mean = mean_of(values)
            differs = baseline is not None and paired_change(baseline, values).excludes_zero()
            figures[side.name] = {"mean": round(mean.mean, 3), "margin": round(mean.margin(), 3), "differs": differs}
        return figures

    def _rows(self, metrics: Sequence[Metric]) -> list[Row]:
        rows: list[Row] = []
        for metric in metrics:
            figures = self._figures(metric).values()
            if any(figure and figure["mean"] for figure in figures):
                rows.append(((metric.label, *(_cell(figure) for figure in figures)), ""))
        return rows


def _values(side: Side, metric: Metric) -> list[float] | None:
    values = [value for run in side.runs if (value := metric.read(run)) is not None]
    return values if len(values) == len(side.runs) else None


def _cell(figure: dict[str, Any] | None) -> str:
    if figure is None:
        return _UNKNOWN
    digits = 0 if figure["mean"] >= 100 or figure["mean"] == 0 else 1 if figure["mean"] >= 1 else 2
    margin = f" ±{figure['margin']:,.{digits}f}" if round(figure["margin"], digits) else ""
    return f"{'†' * figure['differs']}{figure['mean']:,.{digits}f}{margin}"
