"""Means over seeds, and changes between two sets of them, with Student's t intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from statistics import fmean, variance

CONFIDENCE = 0.95
_BISECTIONS = 50


@dataclass(frozen=True)
class Estimate:
    """A mean, and how far from it the true value may be. One sample says nothing of noise: its margin is infinite."""

    mean: float
    standard_error: float
    degrees_of_freedom: int

    def margin(self, confidence: float = CONFIDENCE) -> float:
        """Half the width of the interval that holds the true value with this probability."""
        if self.degrees_of_freedom < 1:
            return math.inf
        return self.standard_error * critical_t(confidence, self.degrees_of_freedom)

    @property
    def low(self) -> float:
        return self.mean - self.margin()

    @property
    def high(self) -> float:
        return self.mean + self.margin()

    def excludes_zero(self, confidence: float = CONFIDENCE) -> bool:
        """For a change: whether it is more than noise explains."""
        return abs(self.mean) > self.margin(confidence)


def mean_of(samples: Sequence[float]) -> Estimate:
    return Estimate(fmean(samples), math.sqrt(_variance_of_mean(samples)), len(samples) - 1)


def paired_change(before: Sequence[float], after: Sequence[float]) -> Estimate:
    """`after` less `before`, where both ran on the same seeds in the same order. The noise that they share cancels."""
    return mean_of([second - first for first, second in zip(before, after, strict=True)])


def independent_change(before: Sequence[float], after: Sequence[float]) -> Estimate:
    """`after` less `before`, where each had its own seeds. This is Welch's interval: their spreads may differ."""
    sides = [(_variance_of_mean(samples), len(samples) - 1) for samples in (before, after)]
    total, freedom = sum(share for share, _ in sides), min(each for _, each in sides)
    if total and freedom:
        # Rounding down widens the interval a little, and never narrows it.
        freedom = math.floor(1e-9 + 1 / sum((share / total) ** 2 / each for share, each in sides))
    return Estimate(fmean(after) - fmean(before), math.sqrt(total), freedom)


@cache
def critical_t(confidence: float, degrees_of_freedom: int) -> float:
    """The t for which this share of Student's distribution lies between -t and t."""
    low, high = 0.0, math.pi / 2
    for _ in range(_BISECTIONS):
        angle = (low + high) / 2
        low, high = (angle, high) if _central_share(angle, degrees_of_freedom) < confidence else (low, angle)
    return math.sqrt(degrees_of_freedom) * math.tan(high)


def _central_share(angle: float, freedom: int) -> float:
    """The share between -t and t, where t = sqrt(freedom) * tan(angle). For whole `freedom` it is a finite series."""
    odd, cosine = freedom % 2, math.cos(angle)
    series, term = 0.0, cosine if odd else 1.0
    for power in range(odd, freedom - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * series) * 2 / math.pi if odd else math.sin(angle) * series


def _variance_of_mean(samples: Sequence[float]) -> float:
    return variance(samples) / len(samples) if len(samples) > 1 else 0.0
