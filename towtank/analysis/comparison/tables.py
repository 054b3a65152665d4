"""A comparison as tables of text, which the terminal, Markdown and the page all show."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

from towtank.analysis.comparison.changes import MetricChange
from towtank.analysis.comparison.comparison import Comparison
from towtank.analysis.comparison.metrics import COST_METRICS, UNDONE
from towtank.analysis.comparison.sides import Result, end_of
from towtank.analysis.figures import AT_LEAST, BOUND_NOTE, OPEN_ENDED, one_row_each
from towtank.terminal import some

_INPUT_ROWS, _CHANGED_PODS = 20, 5
# The cells, and whether B is "better" or "worse" in them.
Row = tuple[tuple[str, ...], str]


class ComparisonTable(NamedTuple):
    title: str
    headings: tuple[str, ...]
    rows: list[Row]
    # Which columns hold numbers.
    numbers: tuple[int, ...] = ()
    # Shown below the table, or in its place if it has no rows.
    note: str = ""


def tables(comparison: Comparison) -> list[ComparisonTable]:
    makers = (_inputs, _results, _teams, _cost, _causes, _findings, _changed_waits, _assumptions)
    return [table for make in makers if (table := make(comparison)).rows or table.note]


def _inputs(comparison: Comparison) -> ComparisonTable:
    rows: list[Row] = [((path, a or "-", b or "-"), "") for path, a, b in comparison.inputs]
    more = f"{len(rows) - _INPUT_ROWS:,} more are in --json." if len(rows) > _INPUT_ROWS else ""
    return ComparisonTable(
        "Input", ("Field", "A", "B"), rows[:_INPUT_ROWS], note=more if rows else "The inputs are the same."
    )


def _results(comparison: Comparison) -> ComparisonTable:
    shown = [change for change in _worth_a_row(comparison) if change.metric not in COST_METRICS]
    wasted = any(change.metric.label.endswith("in vain") for change in shown)
    notes = [
        BOUND_NOTE * any(change.a_is_bound or change.b_is_bound for change in shown),
        "B leaves more work undone, or was cut sooner, so no figure of it counts as better." * comparison.b_did_less,
        '"In vain" means in a target that was not chosen for the pod.' * wasted,
    ]
    return _of_changes(comparison, "Results", "Metric", shown, " ".join(filter(None, notes)))


def _teams(comparison: Comparison) -> ComparisonTable:
    teams = comparison.teams.values() if len(comparison.teams) > 1 else ()
    # The teams that are worse off come first.
    ordered = sorted(teams, key=lambda changes: not any(each.verdict == "worse" for each in changes.values()))
    return _of_changes(comparison, "Teams", "Metric", [change for changes in ordered for change in changes.values()])


def _assumptions(comparison: Comparison) -> ComparisonTable:
    return assumptions_table(comparison.assumptions)


def assumptions_table(assumptions: Iterable[str]) -> ComparisonTable:
    return ComparisonTable("Assumed on import", ("Assumption",), [((each,), "") for each in assumptions])


def _cost(comparison: Comparison) -> ComparisonTable:
    shown = [change for change in _worth_a_row(comparison) if change.metric in COST_METRICS]
    if lacking := [label for label, side in zip("AB", (comparison.a, comparison.b), strict=True) if not side.has_cost]:
        return ComparisonTable("Cost", (), [], note=f"Not recorded in {' or '.join(lacking)}.")
    notes = [f"Hours and money cover the same {comparison.metrics['cost-span'].a:,.0f} s on both sides."]
    hours = comparison.metrics.get("node-hours")
    if hours is None or None in (hours.a, hours.b):
        notes.append("They are n/a for a shorter run that was cut, or that an earlier release wrote.")
    if comparison.a.has_unpriced_nodes or comparison.b.has_unpriced_nodes:
        notes.append("Money leaves out the nodes that have no price.")
    return _of_changes(comparison, "Cost", "Metric", shown, " ".join(notes))


def _worth_a_row(comparison: Comparison) -> list[MetricChange]:
    return [
        change
        for name, change in comparison.metrics.items()
        if name in comparison.judged or change.metric is UNDONE or (change.metric.shown and (change.a or change.b))
    ]


def _causes(comparison: Comparison) -> ComparisonTable:
    title, causes = "Waiting by cause (s)", comparison.main_causes()
    if comparison.over_seeds:
        return _of_changes(comparison, title, "Cause", causes)
    rows = [
        _seconds_row(each.metric.label, (each.a or 0, each.a_is_bound), (each.b or 0, each.b_is_bound), each.verdict)
        for each in causes
    ]
    return ComparisonTable(title, ("Cause", "A", "B", "Change"), rows, (1, 2, 3))


def _findings(comparison: Comparison) -> ComparisonTable:
    note = "" if comparison.checks else f"Neither {'side' if comparison.over_seeds else 'run'} has any."
    if comparison.over_seeds:
        return _of_changes(comparison, "Findings", "Check", comparison.checks, note)
    if comparison.a.observed or comparison.b.observed:
        note += " An observed incident has only the findings that its dumps can show."
    rows: list[Row] = [
        ((each.metric.name, *each.cells()[:2], *map(some, comparison.pods_only_in(each.metric.name))), each.verdict)
        for each in comparison.checks
    ]
    return ComparisonTable("Findings", ("Check", "A", "B", "Only in B", "Only in A"), rows, (1, 2), note.strip())


def _changed_waits(comparison: Comparison) -> ComparisonTable:
    """Only for single runs: with another seed, the same name may be another sort of pod."""
    if comparison.over_seeds:
        return ComparisonTable("", (), [])
    a, b = (_waits_in(side.runs[0], comparison) for side in (comparison.a, comparison.b))
    common = [name for name in a if name in b]
    rows: list[Row] = []
    for name in heapq.nlargest(_CHANGED_PODS, common, lambda name: abs(b[name][0] - a[name][0])):
        (before, a_is_bound), (after, b_is_bound) = a[name], b[name]
        if abs(after - before) > 0.1:
            tone = "worse" * (not a_is_bound) if after > before else "better" * (not b_is_bound)
            rows.append(_seconds_row(name, a[name], b[name], tone))
    return ComparisonTable("Waits that changed most (s)", ("Job or pod", "A", "B", "Change"), rows, (1, 2, 3))


def _waits_in(run: Result, comparison: Comparison) -> dict[str, tuple[float, bool]]:
    """By name, each wait and whether it is a lower bound. If a side lacks them, scheduling latencies stand in."""
    if all("wait" in side.summary for side in (comparison.a, comparison.b)):
        return {row.work: (row.waited or 0.0, row.outcome in OPEN_ENDED) for row in one_row_each(run.pods.values())}
    return {name: (row.scheduling_latency(end_of(run)), row.waiting) for name, row in run.pods.items()}


def _of_changes(
    comparison: Comparison, title: str, noun: str, changes: Iterable[MetricChange], note: str = ""
) -> ComparisonTable:
    if not comparison.over_seeds:
        rows: list[Row] = [((each.metric.label, *each.cells()), each.verdict) for each in changes]
        return ComparisonTable(title, (noun, "A", "B", "Change"), rows, (1, 2, 3), note)
    # The verdict is spelt out, since a change that is only noise must not look like a real one in a plain log.
    rows = [((each.metric.label, *each.cells(), each.interval(), each.verdict), each.verdict) for each in changes]
    return ComparisonTable(title, (noun, "A", "B", "Change", "B less A, 95% interval", ""), rows, (1, 2, 3, 4), note)


def _seconds_row(label: str, a: tuple[float, bool], b: tuple[float, bool], tone: str) -> Row:
    """Each side is its seconds, and whether they are a lower bound."""
    cells, growth = (f"{AT_LEAST * is_bound}{seconds:,.1f}" for seconds, is_bound in (a, b)), b[0] - a[0]
    return (label, *cells, f"{growth:+,.1f}" if round(growth, 1) else ""), tone
