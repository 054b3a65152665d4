"""A comparison as tables of text, which the terminal, Markdown and the page all show."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from towtank.analysis.comparison.changes import Change
from towtank.analysis.comparison.comparison import Comparison
from towtank.analysis.comparison.metrics import COST_METRICS, RUN_LENGTH
from towtank.analysis.comparison.sides import end_of
from towtank.terminal import some

_INPUT_ROWS, _CHANGED_PODS = 20, 5
# Runs whose lengths differ by more than this, in percent, have hours that cannot be compared as they stand.
_SAME_LENGTH = 1.0

# The cells, and whether B is "better" or "worse" in them.
Row = tuple[tuple[str, ...], str]


class Table(NamedTuple):
    title: str
    headings: tuple[str, ...]
    rows: list[Row]
    # Which columns hold numbers.
    numbers: tuple[int, ...] = ()
    # Shown below the table, or in its place if it has no rows.
    note: str = ""


def tables(comparison: Comparison) -> list[Table]:
    makers = (_inputs, _results, _cost, _causes, _findings, _changed_waits)
    return [table for make in makers if (table := make(comparison)).rows or table.note]


def _inputs(comparison: Comparison) -> Table:
    rows: list[Row] = [((path, a or "-", b or "-"), "") for path, a, b in comparison.inputs]
    more = f"{len(rows) - _INPUT_ROWS:,} more are in --json." if len(rows) > _INPUT_ROWS else ""
    return Table("Input", ("Field", "A", "B"), rows[:_INPUT_ROWS], note=more if rows else "The inputs are the same.")


def _results(comparison: Comparison) -> Table:
    shown = [change for change in _worth_a_row(comparison) if change.metric not in COST_METRICS]
    wasted = any(change.metric.label.endswith("in vain") for change in shown)
    note = '"In vain" means in a target that was not chosen for the pod.' if wasted else ""
    return _of_changes(comparison, "Results", "Metric", shown, note)


def _cost(comparison: Comparison) -> Table:
    shown = [change for change in _worth_a_row(comparison) if change.metric in COST_METRICS]
    if lacking := [label for label, side in zip("AB", (comparison.a, comparison.b), strict=True) if not side.has_cost]:
        return Table("Cost", (), [], note=f"Not recorded in {' or '.join(lacking)}.")
    longer = comparison.metrics[RUN_LENGTH.name].percent or 0.0
    note = (
        f"B's run is {abs(longer):,.0f}% {'longer' if longer > 0 else 'shorter'} than A's. Hours and money stop at "
        "each run's end, so part of their change is due to that."
    )
    notes = [note] if abs(longer) > _SAME_LENGTH else []
    if comparison.a.has_unpriced_nodes or comparison.b.has_unpriced_nodes:
        notes.append("Money leaves out the nodes that have no price.")
    return _of_changes(comparison, "Cost", "Metric", shown, " ".join(notes))


def _worth_a_row(comparison: Comparison) -> list[Change]:
    return [
        change
        for name, change in comparison.metrics.items()
        if name in comparison.judged or (change.metric.shown and (change.a or change.b))
    ]


def _causes(comparison: Comparison) -> Table:
    title, causes = "Waiting by cause (s)", comparison.main_causes()
    if comparison.over_seeds:
        return _of_changes(comparison, title, "Cause", causes)
    rows = [_seconds_row(cause.metric.label, cause.a or 0, cause.b or 0) for cause in causes]
    return Table(title, ("Cause", "A", "B", "Change"), rows, (1, 2, 3))


def _findings(comparison: Comparison) -> Table:
    note = "" if comparison.checks else f"Neither {'side' if comparison.over_seeds else 'run'} has any."
    if comparison.over_seeds:
        return _of_changes(comparison, "Findings", "Check", comparison.checks, note)
    if comparison.a.observed or comparison.b.observed:
        note += " An observed incident has only the findings that its dumps can show."
    rows: list[Row] = [
        ((each.metric.name, *each.cells()[:2], *map(some, comparison.pods_only_in(each.metric.name))), each.verdict)
        for each in comparison.checks
    ]
    return Table("Findings", ("Check", "A", "B", "Only in B", "Only in A"), rows, (1, 2), note.strip())


def _changed_waits(comparison: Comparison) -> Table:
    """Only for single runs: with another seed, the same name may be another sort of pod."""
    a, b = comparison.a.runs[0], comparison.b.runs[0]
    waits = [
        (name, a.pods[name].scheduling_latency(end_of(a)), b.pods[name].scheduling_latency(end_of(b)))
        for name in a.pods
        if name in b.pods and not comparison.over_seeds
    ]
    rows = [_seconds_row(*wait) for wait in heapq.nlargest(_CHANGED_PODS, waits, lambda wait: abs(wait[2] - wait[1]))]
    return Table("Waits that changed most (s)", ("Pod", "A", "B", "Change"), [row for row in rows if row[1]], (1, 2, 3))


def _of_changes(comparison: Comparison, title: str, noun: str, changes: Iterable[Change], note: str = "") -> Table:
    if not comparison.over_seeds:
        rows: list[Row] = [((each.metric.label, *each.cells()), each.verdict) for each in changes]
        return Table(title, (noun, "A", "B", "Change"), rows, (1, 2, 3), note)
    # The verdict is spelt out, since a change that is only noise must not look like a real one in a plain log.
    rows = [((each.metric.label, *each.cells(), each.interval(), each.verdict), each.verdict) for each in changes]
    return Table(title, (noun, "A", "B", "Change", "95% interval", ""), rows, (1, 2, 3, 4), note)


def _seconds_row(label: str, a: float, b: float) -> Row:
    growth = b - a
    tone = "" if abs(growth) <= 0.1 else "worse" if growth > 0 else "better"
    return (label, f"{a:,.1f}", f"{b:,.1f}", f"{growth:+,.1f}" if round(growth, 1) else ""), tone
