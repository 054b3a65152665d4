"""Percentiles, by nearest rank: each is a wait that some pod really had."""

import math
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby
from operator import itemgetter

_MOST_POINTS = 1000


def percentile(ordered: Sequence[float], share: float) -> float:
    return ordered[max(0, math.ceil(round(share * len(ordered), 9)) - 1)] if ordered else 0.0


def spread(waits: Iterable[float]) -> dict[str, float]:
    ordered = sorted(waits)
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1.0}
    return {name: round(percentile(ordered, share), 3) for name, share in shares.items()}


def peaks(points: Collection[tuple[float, float]]) -> list[tuple[float, float]]:
    """Latencies over time, few enough to draw. Of many that are close in time, the highest stands for them all."""
    ordered = sorted(points)
    if len(ordered) <= _MOST_POINTS:
        return ordered
    width = (ordered[-1][0] - ordered[0][0]) / _MOST_POINTS or 1.0
    return [max(near, key=itemgetter(1)) for _, near in groupby(ordered, lambda point: point[0] // width)]
