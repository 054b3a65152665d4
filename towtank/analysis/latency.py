"""Percentiles, by nearest rank: each is a wait that some pod really had."""

import math
from collections.abc import Iterable, Sequence


def percentile(ordered: Sequence[float], share: float) -> float:
    return ordered[max(0, math.ceil(round(share * len(ordered), 9)) - 1)] if ordered else 0.0


def spread(waits: Iterable[float]) -> dict[str, float]:
    ordered = sorted(waits)
    shares = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "max": 1.0}
    return {name: round(percentile(ordered, share), 3) for name, share in shares.items()}
