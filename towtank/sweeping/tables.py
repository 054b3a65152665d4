"""A sweep's figures as rows of text."""

from collections import Counter
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

from towtank.sweeping.sweep import Sweep


class Spread(NamedTuple):
    """Over the seeds."""

    middle: float
    low: float
    high: float

    @classmethod
    def of(cls, figures: Iterable[float]) -> "Spread":
        ordered = sorted(figures)
        return cls(median(ordered), ordered[0], ordered[-1])

    def __str__(self) -> str:
        middle, low, high = (f"{figure:,.{2 if self.middle < 10 else 1}f}" for figure in self)
        return middle if low == high else f"{middle} ({low}-{high})"


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def tables(sweep: Sweep) -> list[Table]:
    return [_figures(sweep), *_highest_rates(sweep)]


def _figures(sweep: Sweep) -> Table:
    lines = []
    for point, rows in sweep.results().items():
        findings = sum((Counter(row.findings) for row in rows), Counter[str]())
        lines.append(
            [
                *(value for _, value in point),
                f"{max(row.pending for row in rows):,}",
                f"{median(row.throughput for row in rows):,.2f}",
                str(Spread.of(row.latency["queue"]["p99"] for row in rows)),
                f"{median(row.latency['scheduling']['p50'] for row in rows):,.2f}",
                str(Spread.of(row.latency["scheduling"]["p99"] for row in rows)),
                ", ".join(f"{check} {count:,}" for check, count in sorted(findings.items())),
            ]
        )
    header = ["left", "pods/s", "queue p99", "sched. p50", "sched. p99", "findings"]
    title = "Latencies in seconds; median (lowest-highest) over the seeds"
    if not any(line[-1] for line in lines):
        header, lines = header[:-1], [line[:-1] for line in lines]
    return Table(title, [*(axis.key for axis in sweep.axes), *header], lines)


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
    title = f"Pods a second that keep p99 {sweep.bound.latency} latency under {sweep.bound.seconds:g} s in every seed"
    return [Table(title, [*(axis.key for axis in sweep.axes[:-1]), "highest rate", "fails at"], lines)]
