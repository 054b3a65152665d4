"""A sweep's figures as rows of text."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from statistics import median
from typing import Any, NamedTuple

from towtank.analysis.figures import AT_LEAST, BOUND_NOTE, undone, undone_text
from towtank.sweeping.sweep import LATENCIES, Row, Sweep


class Spread(NamedTuple):
    """The median, the lowest and the highest of a figure over the seeds."""

    middle: float
    low: float
    high: float
    # Whether it is only a lower bound on some seed.
    is_bound: bool = False

    @classmethod
    def of(cls, figures: Iterable[float], bounds: Iterable[bool] = ()) -> "Spread":
        ordered = sorted(figures)
        return cls(median(ordered), ordered[0], ordered[-1], any(bounds))

    @classmethod
    def of_figure(cls, entries: Sequence[Mapping[str, Any]], key: str, name: str) -> "Spread":
        """The entries are the summary, or one team's entry in it, on each seed."""
        bounds = (f"{key}.{name}" in each["lowerBounds"] for each in entries)
        return cls.of((each[key][name] for each in entries), bounds)

    @classmethod
    def of_latency(cls, rows: Sequence[Row], latency: str, figure: str) -> "Spread":
        # A seed on which no work came has no wait, which is not a wait of zero.
        rows = [row for row in rows if row.summary["pods"]["created"]] or rows
        return cls.of_figure([row.summary for row in rows], LATENCIES[latency], figure)

    @property
    def brief(self) -> str:
        return AT_LEAST * self.is_bound + self._text(self.middle)

    def __str__(self) -> str:
        low, high = self._text(self.low), self._text(self.high)
        return self.brief if low == high else f"{self.brief} ({low}-{high})"

    def _text(self, figure: float) -> str:
        return f"{figure:,.{2 if self.middle < 10 else 1}f}"


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def tables(sweep: Sweep) -> list[Table]:
    return [_figures(sweep), *_teams(sweep), *_highest_rates(sweep)]


def _figures(sweep: Sweep) -> Table:
    lines = []
    for point, rows in sweep.results().items():
        findings = sum((row.findings for row in rows), Counter[str]())
        lines.append(
            [
                *(value for _, value in point),
                _undone(row.summary["work"] for row in rows),
                f"{median(row.throughput for row in rows):,.2f}",
                Spread.of_latency(rows, "wait", "p50").brief,
                *(str(Spread.of_latency(rows, "wait", figure)) for figure in ("p95", "p99")),
                *(Spread.of_latency(rows, latency, "p99").brief for latency in ("queue", "scheduling")),
                ", ".join(f"{check} {count:,}" for check, count in sorted(findings.items())),
            ]
        )
    header = ["undone", "pods/s", "wait p50", "wait p95", "wait p99", "queue p99", "sched. p99", "findings"]
    title = "Seconds; median (lowest-highest) over the seeds, and the most work undone on any"
    if any(AT_LEAST in cell for line in lines for cell in line[len(sweep.axes) :]):
        title += f". {BOUND_NOTE}"
    if not any(line[-1] for line in lines):
        header, lines = header[:-1], [line[:-1] for line in lines]
    return Table(title, [*sweep.axes, *header], lines)


def _teams(sweep: Sweep) -> list[Table]:
    lines, names = [], sweep.teams()
    for (point, rows), name in product(sweep.results().items(), names):
        if entries := entries_of(name, rows):
            waits = (str(Spread.of_figure(entries, "wait", figure)) for figure in ("mean", "p95"))
            lines.append([*(value for _, value in point), name, _undone(entries), *waits])
    return [Table("Each team", [*sweep.axes, "team", "undone", "wait mean", "wait p95"], lines)] if names else []


def entries_of(team: str, rows: Sequence[Row]) -> list[dict[str, Any]]:
    """The team's entry on each seed on which it had work."""
    return [row.summary["teams"][team] for row in rows if team in row.summary["teams"]]


def _undone(counts: Iterable[Mapping[str, Any]]) -> str:
    return undone_text(max(counts, key=undone)) or "0"


def _highest_rates(sweep: Sweep) -> list[Table]:
    if sweep.bound is None:
        return []
    lines = [
        [
            *(value for _, value in combination),
            "none tried passes" if bracket.passes is None else f"{bracket.passes:g}",
            "none tried fails" if bracket.fails is None else f"{bracket.fails:g}",
        ]
        for combination, bracket in sweep.brackets().items()
    ]
    title = (
        f"Pods a second that keep {sweep.bound.name} under {sweep.bound.seconds:g} s, with all work done, in every seed"
    )
    return [Table(title, [*list(sweep.axes)[:-1], "highest rate", "fails at"], lines)]
