"""Arrival patterns: when pods are submitted, whatever the queue does, and which sort each one is."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from typing import Literal, Self

from pydantic import Field, model_validator

from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.scenario.values import Duration, FieldError, Positive, Section

_GOLDEN = (math.sqrt(5) - 1) / 2


class Arrivals(Section):
    pattern: Literal["steady", "poisson", "bursts", "ramp"] = "steady"
    rate: Positive = Field(description="Pods a second: on average, or where a ramp starts.")
    length: Duration = Field(alias="for")
    size: int = Field(default=10, ge=1, description="Pods in each burst.")
    to: Positive | None = Field(default=None, description="The rate at which a ramp ends.")

    @model_validator(mode="after")
    def _check_ramp(self) -> Self:
        if (self.pattern == "ramp") != (self.to is not None):
            raise FieldError(["to"], "goes with `pattern: ramp`; give both or neither")
        return self

    def times(self, chance: KeyedRandom) -> Iterator[float]:
        """Seconds from the start, in order."""
        now = 0.0
        for index in count():
            match self.pattern:
                case "steady":
                    now = index / self.rate
                case "poisson":
                    now -= math.log(1 - chance.draw("gap", index)) / self.rate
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


def mixed(weights: Sequence[float], chance: KeyedRandom) -> Iterator[int]:
    """For each arrival, an index into `weights`. Sorts are spread evenly, so even a short run has its share."""
    bounds, offset = list(accumulate(weights)), chance.draw("mix")
    for index in count():
        yield min(len(bounds) - 1, bisect_right(bounds, (offset + index * _GOLDEN) % 1 * bounds[-1]))
