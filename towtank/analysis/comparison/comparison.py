"""B against the baseline A: what differed in the input, how each figure moved, and whether B is a regression."""

from collections.abc import Sequence
from typing import Any

from towtank.analysis.comparison.changes import Change, measure, tested_together
from towtank.analysis.comparison.inputs import differences
from towtank.analysis.comparison.metrics import METRICS, Metric, cause_metrics, finding_metrics
from towtank.analysis.comparison.sides import Side
from towtank.errors import InputError, suggest

FINDINGS = "findings"
# A cause with less than this share of the waiting on both sides is left out of tables and charts.
_MINOR = 0.02


def check_metric_names(names: Sequence[str]) -> None:
    for name in names:
        if name != FINDINGS and name not in METRICS:
            raise InputError(f'--metric: there is no metric "{name}"; {suggest(name, [*METRICS, FINDINGS])}')


class Comparison:
    def __init__(self, a: Side, b: Side, threshold: float | None = None, watch: Sequence[str] = ()) -> None:
        """With a `threshold`, in percent, B is judged against A on the metrics in `watch`. Raises InputError."""
        self.a, self.b, self.threshold = a, b, threshold
        self.over_seeds, self.paired = len(a.runs) > 1, a.seeds == b.seeds
        self.inputs = differences(a, b)
        untrusted = list(dict.fromkeys(side.warning for side in (a, b) if side.warning))
        if threshold is not None and untrusted:
            raise InputError(f"--threshold: {untrusted[0]}, so it cannot be judged; run it again")
        self.warnings = untrusted + self._seed_warnings()

        runs = [*a.runs, *b.runs]
        checks, causes = finding_metrics(runs), cause_metrics(runs)
        judged = [METRICS[name] for name in METRICS if (name in watch if watch else METRICS[name].watched)]
        judged += checks if FINDINGS in watch or not watch else []
        # The judged metrics are tested apart from the rest, so that showing more does not make a regression harder
        # to catch.
        others = [metric for metric in (*METRICS.values(), *checks, *causes) if metric not in judged]
        changes = self._measure(judged) | self._measure(others)
        self.metrics = {name: changes[metric] for name, metric in METRICS.items() if metric in changes}
        self.judged = [name for name in self.metrics if METRICS[name] in judged]
        self.checks = [changes[metric] for metric in checks]
        self.causes = sorted((changes[metric] for metric in causes), key=lambda each: -max(each.a or 0, each.b or 0))

        for name in watch:
            if name != FINDINGS and (name not in self.metrics or None in (self.metrics[name].a, self.metrics[name].b)):
                raise InputError(f"--metric: {name} is not known for both runs; name another")
        known = [changes[metric] for metric in judged if metric in changes]
        past = [] if threshold is None else [change for change in known if change.worse_by_over(threshold)]
        self.regressions = [self._told(change) for change in past if change.beyond_noise]
        # What is past the threshold, but within the noise.
        self.undecided = [change.metric.label for change in past if not change.beyond_noise]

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
        if self.threshold is None:
            return ""
        if self.regressions:
            return f"Regression, at a threshold of {self.threshold:g}%: {'; '.join(self.regressions)}."
        doubt = f" Past it, but within the noise: {', '.join(self.undecided)}. More seeds would tell."
        return f"No regression at a threshold of {self.threshold:g}%." + (doubt if self.undecided else "")

    def main_causes(self) -> list[Change]:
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
            "causes": [{"cause": change.metric.name, **_figures(change)} for change in self.causes],
            "findings": [self._finding_data(change) for change in self.checks],
            "threshold": self.threshold,
            "regressions": self.regressions,
            **(over_seeds if self.over_seeds else {}),
        }

    def _finding_data(self, change: Change) -> dict[str, Any]:
        came, went = self.pods_only_in(change.metric.name)
        return {"check": change.metric.name, **_figures(change), "came": came, "went": went}

    def _measure(self, metrics: Sequence[Metric]) -> dict[Metric, Change]:
        changes = tested_together(measure(metric, self.a, self.b) for metric in metrics)
        return {change.metric: change for change in changes if (change.a, change.b) != (None, None)}

    def _told(self, change: Change) -> str:
        a, b, _ = change.cells()
        unit = f" finding{'s' * (b != '1')}" if change in self.checks else ""
        return f"{change.metric.label} went from {a} to {b}{unit}"

    def _seed_warnings(self) -> list[str]:
        if self.over_seeds or self.paired or self.a.observed or self.b.observed:
            return []
        return [
            f"A ran on seed {self.a.seeds[0]} and B on seed {self.b.seeds[0]}, so a change may be only noise; "
            "add --seeds, such as 10, to run both on the same seeds"
        ]


def _figures(change: Change) -> dict[str, Any]:
    figures: dict[str, Any] = {"a": change.a, "b": change.b}
    if (estimate := change.estimate) is not None:
        figures |= {
            "change": round(estimate.mean, 6),
            "interval": [round(estimate.low, 6), round(estimate.high, 6)],
            "verdict": change.verdict,
        }
    return figures
