"""Two runs side by side, as data and as tables of text that the terminal, Markdown and the page all show."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from towtank.analysis.comparison.inputs import differences
from towtank.analysis.comparison.metrics import METRICS, MetricChange
from towtank.analysis.reader import SavedRun
from towtank.errors import InputError, suggest
from towtank.terminal import counted, some

FINDINGS = "findings"
_INPUT_ROWS, _CHANGED_PODS = 20, 5


class Table(NamedTuple):
    title: str
    headings: tuple[str, ...]
    # Each row's cells, and whether B is "better" or "worse" in it.
    rows: list[tuple[tuple[str, ...], str]]
    # Which columns hold numbers.
    numbers: tuple[int, ...] = ()
    # Shown below the table, or in its place if it has no rows.
    note: str = ""


@dataclass
class CheckChange:
    check: str
    a: int
    b: int
    # The pods that have this finding only in B, and only in A.
    came: list[str] = field(default_factory=list)
    went: list[str] = field(default_factory=list)


class Comparison:
    def __init__(self, a: SavedRun, b: SavedRun, threshold: float | None = None, watch: Sequence[str] = ()) -> None:
        """With a `threshold`, in percent, B is judged against A on the metrics in `watch`. Raises InputError."""
        self.a, self.b, self.threshold = a, b, threshold
        self._pods_in_both = [name for name in a.pods if name in b.pods]
        self.inputs = differences(a, b)
        pairs = (MetricChange(metric, metric.read(a), metric.read(b)) for metric in METRICS.values())
        self.metrics = {pair.metric.name: pair for pair in pairs if (pair.a, pair.b) != (None, None)}
        self.checks = _check_changes(a, b)
        self.warnings = list(dict.fromkeys(run.warning for run in (a, b) if run.warning))
        self.regressions = [] if threshold is None else list(self._regressions(threshold, watch))

    @property
    def verdict(self) -> str:
        if self.threshold is None:
            return ""
        if self.regressions:
            return f"Regression, at a threshold of {self.threshold:g}%: {'; '.join(self.regressions)}."
        return f"No regression at a threshold of {self.threshold:g}%."

    def tables(self) -> list[Table]:
        tables = [self._inputs(), self._figures(), self._causes(), self._findings(), self._changed_waits()]
        return [table for table in tables if table.rows or table.note]

    def to_data(self) -> dict[str, Any]:
        return {
            "format": 1,
            "a": str(self.a.path),
            "b": str(self.b.path),
            "warnings": self.warnings,
            "inputs": [difference._asdict() for difference in self.inputs],
            "metrics": {name: {"a": pair.a, "b": pair.b} for name, pair in self.metrics.items()},
            "causes": [{"cause": kind, "a": a, "b": b} for kind, _, a, b in self.causes()],
            "findings": [vars(change) for change in self.checks],
            "threshold": self.threshold,
            "regressions": self.regressions,
        }

    def causes(self) -> list[tuple[str, str, float, float]]:
        """Each kind of cause, with its title and its seconds in A and in B. An imported incident has no causes."""
        if self.a.causes is None or self.b.causes is None:
            return []
        titles = {cause.cause: cause.title for cause in (*self.a.causes, *self.b.causes)}
        rows = []
        for kind, title in titles.items():
            a, b = (sum(each.seconds for each in run if each.cause == kind) for run in (self.a.causes, self.b.causes))
            rows.append((kind, title, round(a, 3), round(b, 3)))
        return sorted(rows, key=lambda row: -max(row[2:]))

    def main_causes(self) -> list[tuple[str, str, float, float]]:
        causes = self.causes()
        whole_a, whole_b = sum(row[2] for row in causes), sum(row[3] for row in causes)
        return [row for row in causes if row[2] > 0.02 * whole_a or row[3] > 0.02 * whole_b]

    def _regressions(self, threshold: float, watch: Sequence[str]) -> Iterator[str]:
        if self.warnings:
            raise InputError(f"--threshold: {self.warnings[0]}, so it cannot be judged; run it again")
        for name in watch:
            if name != FINDINGS and name not in METRICS:
                raise InputError(f'--metric: there is no metric "{name}"; {suggest(name, [*METRICS, FINDINGS])}')
            if name != FINDINGS and (name not in self.metrics or None in (self.metrics[name].a, self.metrics[name].b)):
                raise InputError(f"--metric: {name} is not known for both runs; name another")
        for name, pair in self.metrics.items():
            if (name in watch if watch else pair.metric.watched) and pair.regressed(threshold):
                a, b, _ = pair.cells()
                yield f"{pair.metric.label} went from {a} to {b}"
        if FINDINGS in watch or not watch:
            for change in self.checks:
                if change.b > change.a * (1 + threshold / 100):
                    yield f"{change.check} went from {change.a:,} to {counted(change.b, 'finding')}"

    def _inputs(self) -> Table:
        rows: list[tuple[tuple[str, ...], str]] = [((path, a or "-", b or "-"), "") for path, a, b in self.inputs]
        more = f"{len(rows) - _INPUT_ROWS:,} more are in --json." if len(rows) > _INPUT_ROWS else ""
        return Table(
            "Input", ("Field", "A", "B"), rows[:_INPUT_ROWS], note=more if rows else "The inputs are the same."
        )

    def _figures(self) -> Table:
        rows: list[tuple[tuple[str, ...], str]] = [
            ((pair.metric.label, *pair.cells()), pair.verdict)
            for pair in self.metrics.values()
            if pair.a or pair.b or pair.metric.watched
        ]
        wasted = any(cells[0].endswith("in vain") for cells, _ in rows)
        note = '"In vain" means in a target that was not chosen for the pod.' if wasted else ""
        return Table("Results", ("Metric", "A", "B", "Change"), rows, (1, 2, 3), note)

    def _causes(self) -> Table:
        rows: list[tuple[tuple[str, ...], str]] = [
            ((title, f"{a:,.1f}", f"{b:,.1f}", _signed(b - a)), _tone(b - a)) for _, title, a, b in self.main_causes()
        ]
        return Table("Waiting by cause (s)", ("Cause", "A", "B", "Change"), rows, (1, 2, 3))

    def _findings(self) -> Table:
        rows: list[tuple[tuple[str, ...], str]] = [
            ((each.check, f"{each.a:,}", f"{each.b:,}", some(each.came), some(each.went)), _tone(each.b - each.a))
            for each in self.checks
        ]
        note = "" if rows else "Neither run has any."
        if self.a.observed or self.b.observed:
            note += " An observed incident has only the findings that its dumps can show."
        return Table("Findings", ("Check", "A", "B", "Only in B", "Only in A"), rows, (1, 2), note.strip())

    def _changed_waits(self) -> Table:
        waits = (
            (name, self.a.pods[name].scheduling_latency(self.a.end), self.b.pods[name].scheduling_latency(self.b.end))
            for name in self._pods_in_both
        )
        rows: list[tuple[tuple[str, ...], str]] = [
            ((name, f"{a:,.1f}", f"{b:,.1f}", _signed(b - a)), _tone(b - a))
            for name, a, b in heapq.nlargest(_CHANGED_PODS, waits, key=lambda wait: abs(wait[2] - wait[1]))
            if _tone(b - a)
        ]
        return Table("Waits that changed most (s)", ("Pod", "A", "B", "Change"), rows, (1, 2, 3))


def _check_changes(a: SavedRun, b: SavedRun) -> list[CheckChange]:
    in_a, in_b = (Counter(finding.check for finding in run.findings) for run in (a, b))
    changes = {check: CheckChange(check, in_a[check], in_b[check]) for check in in_a + in_b}
    before, after = (dict.fromkeys((finding.check, finding.pod) for finding in run.findings) for run in (a, b))
    for check, pod in {**before, **after}:
        if (check, pod) not in before:
            changes[check].came.append(pod)
        elif (check, pod) not in after:
            changes[check].went.append(pod)
    return list(changes.values())


def _tone(growth: float) -> str:
    return "" if abs(growth) <= 0.1 else "worse" if growth > 0 else "better"


def _signed(growth: float) -> str:
    return f"{growth:+,.1f}" if round(growth, 1) else ""
