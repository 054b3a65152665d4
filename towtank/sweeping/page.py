"""A sweep's charts: each figure against one key, a line for each combination of the others, bars for the seeds."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from towtank.report.page import write_chart_page
from towtank.scenario.changes import RATE
from towtank.sweeping.axes import label
from towtank.sweeping.sweep import Sweep
from towtank.sweeping.tables import Spread
from towtank.sweeping.trial import Row
from towtank.terminal import counted

Chart = dict[str, Any]

_FIGURES: tuple[tuple[str, str, str, Callable[[Row], float]], ...] = (
    ("Scheduling latency, p99", "seconds", "scheduling", lambda row: row.latency["scheduling"]["p99"]),
    ("Queue latency, p99", "seconds", "queue", lambda row: row.latency["queue"]["p99"]),
    ("Pods scheduled a second", "pods a second", "", lambda row: row.throughput),
)
_NOTE = "The median over the seeds; bars reach from the lowest to the highest."
# Lines that span more than this factor get a logarithmic axis.
_WIDE = 30


def write_page(path: Path, sweep: Sweep, *, partial: bool) -> None:
    charts = [*_highest_rates(sweep), *(_chart(sweep, *figure) for figure in _FIGURES)]
    lead = f"{counted(len(sweep.seeds), 'seed')} a point, on the virtual engine."
    write_chart_page(path, f"Sweep of {sweep.scenario.name}", charts, lead + " Partial: it was cut short." * partial)


def _across(sweep: Sweep) -> str:
    """The key of the horizontal axis: the rate if it is searched, or else the first that has several values."""
    if sweep.bound is not None:
        return RATE
    return next((axis.key for axis in sweep.axes if len(axis.values) > 1), sweep.axes[0].key)


def _chart(sweep: Sweep, title: str, unit: str, latency: str, figure: Callable[[Row], float]) -> Chart:
    key, results = _across(sweep), sweep.results()
    numeric = all(dict(point)[key].replace(".", "", 1).isdecimal() for point in results)
    lines: dict[str, list[tuple[Any, Spread]]] = {}
    for point, rows in results.items():
        value, others = dict(point)[key], tuple(each for each in point if each[0] != key)
        lines.setdefault(label(others), []).append((float(value) if numeric else value, Spread.of(map(figure, rows))))
    traces = [_trace(name, sorted(line) if numeric else line, numeric) for name, line in lines.items()]
    heights = [spread.middle for line in lines.values() for _, spread in line]
    wide = numeric and bool(heights) and 0 < min(heights) * _WIDE < max(heights)
    if traces and sweep.bound is not None and sweep.bound.latency == latency:
        rates = [rate for trace in traces for rate in trace["x"]]
        level = {"x": [min(rates), max(rates)], "y": [sweep.bound.seconds] * 2}
        traces.append({"name": "bound", "mode": "lines", "line": {"dash": "dash", "color": "gray"}, **level})
    layout = {
        "xaxis": {"title": {"text": key}, "type": "linear" if numeric else "category"},
        "yaxis": {"title": {"text": unit}, **({"type": "log", "dtick": 1} if wide else {"rangemode": "tozero"})},
        "showlegend": len(traces) > 1,
    }
    return {"title": title, "note": _NOTE, "data": traces, "layout": layout}


def _trace(name: str, line: list[tuple[Any, Spread]], numeric: bool) -> Chart:
    return {
        **({"type": "scatter", "mode": "lines+markers"} if numeric else {"type": "bar"}),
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
            "note": f"With p99 {sweep.bound.latency} latency under {sweep.bound.seconds:g} s in every seed.",
            "data": [bars],
            "layout": {"xaxis": {"type": "category"}, "yaxis": {"title": {"text": "pods a second"}}},
        }
    ]
