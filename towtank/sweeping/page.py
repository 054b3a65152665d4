"""A sweep's page: its tables, and each figure against one key, with a line for each combination of the others."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from towtank.analysis.figures import undone
from towtank.report import page
from towtank.scenario.changes import RATE
from towtank.sweeping.axes import label
from towtank.sweeping.sweep import Row, Sweep
from towtank.sweeping.tables import Spread, entries_of, tables
from towtank.terminal import counted

Chart = dict[str, Any]

# A figure over the seeds of one point, or None if they lack it.
Figure = Callable[[Sequence[Row]], Spread | None]

_NOTE = "The median over the seeds; bars reach from the lowest to the highest."
_BOUND_NOTE = " A triangle or a hatched bar is a lower bound: work was left undone there."
# Lines that span more than this factor get a logarithmic axis.
_WIDE = 30


def write_page(path: Path, sweep: Sweep, *, partial: bool) -> None:
    charts = [
        *_highest_rates(sweep),
        _chart(sweep, "Wait, p95", "seconds", _latency("wait", "p95")),
        _chart(sweep, "Wait, p99", "seconds", _latency("wait", "p99"), "wait"),
        _chart(sweep, "Work undone", "jobs and pods", _undone),
        _chart(sweep, "Scheduling latency, p99", "seconds", _latency("scheduling", "p99"), "scheduling"),
        _chart(sweep, "Queue latency, p99", "seconds", _latency("queue", "p99"), "queue"),
        _chart(sweep, "Pods scheduled a second", "pods a second", lambda rows: Spread.of(r.throughput for r in rows)),
        *(_chart(sweep, f"Wait of {team}, p95", "seconds", _of_team(team)) for team in sweep.teams()),
    ]
    warnings = [f"Assumed on import: {each}" for each in sweep.scenario.caveats]
    data = {
        "title": f"Sweep of {sweep.scenario.name}",
        "facts": [f"{counted(len(sweep.seeds), 'seed')} a point", "virtual engine", *sweep.fixed()],
        "warnings": ["Partial: it was cut short.", *warnings] if partial else warnings,
        "tables": [table._asdict() for table in tables(sweep)],
        "charts": charts,
    }
    page.write_page(path, "sweep", f"Sweep of {sweep.scenario.name}", data, ["sweep.js"])


def _latency(latency: str, figure: str) -> Figure:
    return lambda rows: Spread.of_latency(rows, latency, figure)


def _of_team(name: str) -> Figure:
    return lambda rows: Spread.of_figure(entries, "wait", "p95") if (entries := entries_of(name, rows)) else None


def _undone(rows: Sequence[Row]) -> Spread:
    return Spread.of(undone(row.summary["work"]) for row in rows)


def _across(sweep: Sweep) -> str:
    """The key of the horizontal axis: the rate if it is searched, or else the first that has several values."""
    if sweep.bound is not None:
        return RATE
    return next((key for key, values in sweep.axes.items() if len(values) > 1), next(iter(sweep.axes)))


def _chart(sweep: Sweep, title: str, unit: str, figure: Figure, latency: str = "") -> Chart:
    key, results = _across(sweep), sweep.results()
    numeric = all(dict(point)[key].replace(".", "", 1).isdecimal() for point in results)
    lines: dict[str, list[tuple[Any, Spread]]] = {}
    for point, rows in results.items():
        value, others = dict(point)[key], tuple(each for each in point if each[0] != key)
        if (spread := figure(rows)) is not None:
            lines.setdefault(label(others), []).append((float(value) if numeric else value, spread))
    traces = [_trace(name, sorted(line) if numeric else line, numeric) for name, line in lines.items()]
    heights = [spread.middle for line in lines.values() for _, spread in line]
    wide = numeric and bool(heights) and 0 < min(heights) * _WIDE < max(heights)
    if traces and sweep.bound is not None and sweep.bound.latency == latency:
        rates = [rate for trace in traces for rate in trace["x"]]
        level = {"x": [min(rates), max(rates)], "y": [sweep.bound.seconds] * 2}
        traces.append({"name": "bound", "mode": "lines", "line": {"dash": "dash", "color": "gray"}, **level})
    layout = {
        "xaxis": {"title": {"text": key}, "type": "linear" if numeric else "category"},
        "yaxis": (
            {"title": {"text": f"{unit}, on a logarithmic scale"}, "type": "log", "dtick": 1}
            if wide
            else {"title": {"text": unit}, "rangemode": "tozero"}
        ),
        "showlegend": len(traces) > 1,
    }
    note = _NOTE + _BOUND_NOTE * any(spread.is_bound for line in lines.values() for _, spread in line)
    return {"title": title, "note": note, "data": traces, "layout": layout}


def _trace(name: str, line: list[tuple[Any, Spread]], numeric: bool) -> Chart:
    points = {"symbol": ["triangle-up" if spread.is_bound else "circle" for _, spread in line], "size": 9}
    bars = {"pattern": {"shape": ["/" * spread.is_bound for _, spread in line]}}
    return {
        **({"type": "scatter", "mode": "lines+markers"} if numeric else {"type": "bar"}),
        "marker": points if numeric else bars,
        "name": name or "median",
        "x": [value for value, _ in line],
        "y": [round(spread.middle, 3) for _, spread in line],
        "error_y": {
            "array": [round(spread.high - spread.middle, 3) for _, spread in line],
            "arrayminus": [round(spread.middle - spread.low, 3) for _, spread in line],
        },
    }


def _highest_rates(sweep: Sweep) -> list[Chart]:
    if sweep.bound is None or len(brackets := sweep.brackets()) < 2:
        return []
    bars = {"type": "bar", "x": list(map(label, brackets)), "y": [bracket.passes for bracket in brackets.values()]}
    return [
        {
            "title": "Highest arrival rate",
            "note": f"With {sweep.bound.name} under {sweep.bound.seconds:g} s, and all work done, in every seed.",
            "data": [bars],
            "layout": {"xaxis": {"type": "category"}, "yaxis": {"title": {"text": "pods a second"}}},
        }
    ]
