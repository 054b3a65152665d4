"""How one metric moved from A to B, and whether that is more than noise."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from statistics import fmean

from towtank.analysis.comparison.metrics import Metric
from towtank.analysis.comparison.sides import Side
from towtank.analysis.figures import AT_LEAST
from towtank.analysis.statistics import CONFIDENCE, Estimate, independent_change, paired_change
from towtank.errors import InputError


@dataclass(frozen=True)
class MetricChange:
    metric: Metric
    # The means over each side's runs. None if any of those runs lacks the metric.
    a: float | None
    b: float | None
    # Of B less A. Only sides with several runs have it.
    estimate: Estimate | None = None
    # How sure it must be to count. See `tested_together`.
    confidence: float = CONFIDENCE
    a_is_bound: bool = False
    b_is_bound: bool = False
    # B left more work undone than A. It may then look faster or cheaper for having done less.
    b_did_less: bool = False

    @property
    def percent(self) -> float | None:
        """How much B differs from A. None if A is zero, or either is unknown."""
        return None if not self.a or self.b is None else 100 * (self.b - self.a) / self.a

    @property
    def direction(self) -> str:
        """Whether B's figure is "better" or "worse", be it noise or not."""
        metric = self.metric
        if self.a is None or self.b is None or not metric.worse or abs(self.b - self.a) <= metric.negligible:
            return ""
        return "worse" if (self.b - self.a) * metric.worse > 0 else "better"

    @property
    def beyond_noise(self) -> bool:
        """Single runs say nothing of their noise, so they are taken as they are."""
        return self.estimate is None or self.estimate.excludes_zero(self.confidence)

    @property
    def verdict(self) -> str:
        flattered = self.direction == "better" and self.b_did_less
        return self.direction if self.beyond_noise and self._is_certain and not flattered else ""

    def worse_by_over(self, threshold: float) -> bool:
        return self.direction == "worse" and (self.percent is None or round(abs(self.percent), 9) > threshold)

    def cells(self) -> tuple[str, str, str]:
        """A, B and the change, as text."""
        a, b = (
            "n/a" if value is None else f"{AT_LEAST * is_bound}{value:,.{self._digits}f}"
            for value, is_bound in ((self.a, self.a_is_bound), (self.b, self.b_is_bound))
        )
        if self.a is None or self.b is None or a == b or not self._is_certain:
            return a, b, ""
        if self.percent is None:
            return a, b, "from 0"
        # Only a fall to zero is shown as -100%.
        percent = max(self.percent, -99.9) if self.b else self.percent
        return a, b, f"x{self.b / self.a:,.0f}" if percent >= 900 else f"{percent:+.1f}%"

    def interval(self) -> str:
        """B less A in the metric's own unit, as text. It is empty if nothing moved."""
        if self.estimate is None or not self._is_certain:
            return ""
        ends = (self.estimate.low, self.estimate.high)
        if not any(round(end, self._digits) for end in ends):
            return ""
        return f"{ends[0]:+z,.{self._digits}f} to {ends[1]:+z,.{self._digits}f} {self.metric.unit}".strip()

    @property
    def _is_certain(self) -> bool:
        """A lower bound shows a change only if it lies beyond an exact figure."""
        rise = (self.b or 0) - (self.a or 0)
        if self.a_is_bound:
            return rise < 0 and not self.b_is_bound
        return rise > 0 or not self.b_is_bound

    @property
    def _digits(self) -> int:
        """A mean of counts is seldom a whole number."""
        small = max(self.a or 0, self.b or 0) < 1000
        return max(self.metric.digits, int(self.estimate is not None and small))


def measure(metric: Metric, a: Side, b: Side) -> MetricChange:
    """Runs are paired if both sides have the same seeds."""
    before, after = _samples(metric, a), _samples(metric, b)
    estimate = None
    if min(len(before), len(after)) > 1:
        paired = a.seeds == b.seeds and list(map(metric.applies, a.runs)) == list(map(metric.applies, b.runs))
        estimate = (paired_change if paired else independent_change)(before, after)
    a_is_bound, b_is_bound = (any(map(metric.is_bound, side.runs)) for side in (a, b))
    return MetricChange(metric, _mean(before), _mean(after), estimate, a_is_bound=a_is_bound, b_is_bound=b_is_bound)


def tested_together(changes: Iterable[MetricChange]) -> list[MetricChange]:
    """Of twenty metrics that did not change, one would seem to by chance. So they share the 5% (Bonferroni's rule).

    A metric that is the same in every run cannot seem to change, and takes no share.
    """
    changes = list(changes)
    tests = sum(bool(each.metric.worse and each.estimate and each.estimate.standard_error) for each in changes)
    return [replace(change, confidence=1 - (1 - CONFIDENCE) / max(1, tests)) for change in changes]


def _samples(metric: Metric, side: Side) -> list[float]:
    try:
        return metric.samples(side.runs)
    except ValueError as error:
        raise InputError(f"{side.name}/summary.json is damaged: {error}; run the scenario again") from None


def _mean(samples: list[float]) -> float | None:
    return None if not samples else samples[0] if len(samples) == 1 else round(fmean(samples), 6)
