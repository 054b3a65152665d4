"""Percentiles, by nearest rank: each is a wait that some pod really had."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from operator import itemgetter

_MOST_POINTS = 1000
_SHARES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1.0}
LATENCY_FIGURES = ("p50", "p90", "p99", "max")


def percentile(ordered: Sequence[float], share: float) -> float:
    return ordered[max(0, math.ceil(round(share * len(ordered), 9)) - 1)] if ordered else 0.0


def spread(waits: Iterable[float], names: Sequence[str] = LATENCY_FIGURES) -> dict[str, float]:
    """Each name is "mean", "max" or a percentile."""
    ordered = sorted(waits)
    mean = sum(ordered) / len(ordered) if ordered else 0.0
    return {name: round(mean if name == "mean" else percentile(ordered, _SHARES[name]), 3) for name in names}


def peaks(points: Collection[tuple[float, float]]) -> list[tuple[float, float]]:
    """Latencies over time, few enough to draw. Of many that are close in time, the highest stands for them all."""
    ordered = sorted(points)
    if len(ordered) <= _MOST_POINTS:
        return ordered
    width = (ordered[-1][0] - ordered[0][0]) / _MOST_POINTS or 1.0
    return [max(near, key=itemgetter(1)) for _, near in groupby(ordered, lambda point: point[0] // width)]
