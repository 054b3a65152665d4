"""Arrival patterns: when pods are submitted, whatever the queue does, and which sort each one is."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, count
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.manifests.fields import FieldError, Section
from towtank.manifests.values import Duration
from towtank.scenario.values import MAX_PODS, Positive

# Multiples of either spread evenly. With only one, thinning would keep some sorts of a mix and drop others.
_GOLDEN, _SILVER = (math.sqrt(5) - 1) / 2, math.sqrt(2) - 1
_HIGHEST_RATE = 1e9
_DAY = 86400.0
# From midnight, three hours to each: quiet at night, and busiest in the afternoon.
_WORKING_DAY = (1.0, 1.0, 3.0, 7.0, 8.0, 7.0, 3.0, 2.0)


class Arrivals(Section):
    pattern: Literal["steady", "poisson", "bursts", "ramp", "daily"] = "steady"
    rate: Positive = Field(le=_HIGHEST_RATE, description="Pods a second: on average, or where a ramp starts.")
    length: Duration = Field(alias="for")
    size: int = Field(default=10, ge=1, le=MAX_PODS, description="Pods in each burst.")
    to: Positive | None = Field(default=None, le=_HIGHEST_RATE, description="The rate at which a ramp ends.")
    shape: list[Annotated[float, Field(ge=0, le=1e12)]] | None = Field(
        default=None, min_length=1, max_length=1440, description="How busy each equal part of a day is, from midnight."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.pattern == "ramp") != (self.to is not None):
            raise FieldError(["to"], "goes with `pattern: ramp`; give both or neither")
        if self.shape is not None and (self.pattern != "daily" or not any(self.shape)):
            raise FieldError(["shape"], "goes with `pattern: daily`, and needs a number above zero")
        return self

    def expected_count(self, start: float) -> int:
        """Exact, or for a random pattern the mean."""
        if self.pattern == "daily":
            return math.ceil(self._daily_count_by(start + self.length) - self._daily_count_by(start))
        pods = (self.rate + (self.to or self.rate)) / 2 * self.length
        return math.ceil(pods / self.size) * self.size if self.pattern == "bursts" else math.ceil(round(pods, 6))

    def times(self, chance: KeyedRandom, start: float = 0.0) -> Iterator[float]:
        """Seconds from `start`, in order. A run begins at midnight."""
        due = self._daily_count_by(start)
        now = 0.0
        for index in count():
            match self.pattern:
                case "steady":
                    now = index / self.rate
                case "poisson":
                    now -= math.log(1 - chance.draw("gap", index)) / self.rate
                case "daily":
                    due -= math.log(1 - chance.draw("gap", index))
                    now = max(0.0, self._daily_time_of(due) - start)
                case "bursts":
                    now = index // self.size * self.size / self.rate
                case "ramp":
                    # By time t, rate * t + slope * t * t / 2 pods have come.
                    slope = ((self.to or 0) - self.rate) / self.length if self.length else 0
                    reach = self.rate**2 + 2 * slope * index
                    now = 2 * index / (self.rate + math.sqrt(reach)) if reach >= 0 else math.inf
            if now >= self.length:
                return
            yield now

    @cached_property
    def _day(self) -> list[float]:
        """The share of a day's pods that have come by the start of each of its parts, and by its end."""
        shares = list(accumulate(self.shape or _WORKING_DAY, initial=0.0))
        return [share / shares[-1] for share in shares]

    def _daily_count_by(self, time: float) -> float:
        days, fraction = divmod(time / _DAY, 1)
        part, within = divmod(fraction * (len(self._day) - 1), 1)
        before, after = self._day[int(part) : int(part) + 2]
        return self.rate * _DAY * (days + before + within * (after - before))

    def _daily_time_of(self, pods: float) -> float:
        """The inverse of `_daily_count_by`."""
        if (days := pods / self.rate / _DAY) == math.inf:
            return days
        days, share = divmod(days, 1)
        part = bisect_right(self._day, share) - 1
        before, after = self._day[part : part + 2]
        return _DAY * (days + (part + (share - before) / (after - before)) / (len(self._day) - 1))


def mixed(weights: Sequence[float], chance: KeyedRandom) -> Iterator[int]:
    """For each arrival, an index into `weights`. Sorts are spread evenly, so even a short run has its share."""
    bounds, offset = list(accumulate(weights)), chance.draw("mix")
    for index in count():
        yield min(len(bounds) - 1, bisect_right(bounds, (offset + index * _GOLDEN) % 1 * bounds[-1]))


def thinned(total: int, share: float, chance: KeyedRandom, *, evenly: bool = True) -> list[int]:
    """That share of the indices below `total`, in order. A larger share has all those of a smaller one."""
    offset = chance.draw("offset")
    ranks = [(offset + index * _SILVER) % 1 if evenly else chance.draw("rank", index) for index in range(total)]
    # The number is rounded up or down at random, so that it is right on average.
    kept = math.floor(round(share * total, 6) + chance.draw("rounding"))
    return sorted(sorted(range(total), key=ranks.__getitem__)[:kept])
