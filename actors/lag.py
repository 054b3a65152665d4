"""How late timers and messages were, in model seconds, kept as a histogram so that memory stays flat."""

import math
from collections import Counter

# A run is trusted if the 99th percentile of its lag is no more than this.
TRUSTED_LAG = 0.1

# Buckets are a millisecond wide up to one second, and a second wide from there.
_FINE = 1000


def bucket(lag: float) -> int:
    """The upper edge, in milliseconds, so that rounding never understates the lag."""
    return math.ceil(lag * _FINE) if lag < 1 else math.ceil(lag) * _FINE


def quantile(histogram: Counter[int], share: float) -> float:
    left = share * histogram.total()
    for edge in sorted(histogram):
        left -= histogram[edge]
        if left <= 0:
            return edge / _FINE
    return 0.0
