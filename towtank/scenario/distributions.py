"""Run times that differ from pod to pod."""

import math
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self

from pydantic import PlainSerializer, PlainValidator, ValidationError, model_validator

from towtank.manifests.fields import FieldError, Section, first_problem
from towtank.manifests.values import LONGEST, Duration, format_duration, parse_duration

_NORMAL = NormalDist()
_NEEDS = {"exponential": ("mean",), "lognormal": ("median", "p95"), "uniform": ("min", "max")}


class Distribution(Section):
    """`min` and `max` cut off any distribution."""

    distribution: Literal["exponential", "lognormal", "uniform"]
    mean: Duration | None = None
    median: Duration | None = None
    p95: Duration | None = None
    min: Duration | None = None
    max: Duration | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed = _NEEDS[self.distribution]
        for key in ("mean", "median", "p95", "min", "max"):
            given = getattr(self, key) is not None
            if given != (key in needed) and (not given or key not in ("min", "max")):
                problem = "does not belong here" if given else "is missing"
                raise FieldError([key], f"{problem}; {self.distribution} takes {' and '.join(needed)}")
        if self.median is not None and self.p95 is not None and not 0 < self.median <= self.p95:
            raise FieldError(["median"], "should be above zero, and not above p95")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise FieldError(["min"], "is above max; lower it")
        return self

    def quantile(self, share: float) -> float:
        """The duration below which this share of pods stay, to a millisecond."""
        least, most = self.min or 0.0, LONGEST if self.max is None else self.max
        if self.mean is not None:
            seconds = -self.mean * math.log(1 - share)
        elif self.median is not None and self.p95 is not None:
            seconds = self.median * (self.p95 / self.median) ** (
                _NORMAL.inv_cdf(share or 1e-16) / _NORMAL.inv_cdf(0.95)
            )
        else:
            seconds = least + share * (most - least)
        return round(min(most, max(least, seconds)), 3)


def _read(written: Any) -> float | Distribution:
    if not isinstance(written, dict | Distribution):
        return parse_duration(written)
    try:
        return Distribution.model_validate(written)
    except ValidationError as error:
        raise first_problem(error) from None


def _write(value: float | Distribution) -> object:
    return value.model_dump(exclude_none=True) if isinstance(value, Distribution) else format_duration(value)


RunTime = Annotated[
    float | Distribution, PlainValidator(_read, json_schema_input_type=Duration | Distribution), PlainSerializer(_write)
]
