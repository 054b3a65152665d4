"""A pod as a scenario describes it, with a run time that may vary, and the template that the model gets."""

import math
from bisect import bisect_right
from statistics import NormalDist
from typing import Annotated, Any, Literal, Self

from msgspec.structs import replace
from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from towtank.clusters.kube.objects import PodTemplate
from towtank.clusters.kube.objects import pod as pods
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.manifests.converter import systems
from towtank.manifests.fields import FieldError, Section
from towtank.manifests.names import Annotations, Labels, Name, NamespaceName
from towtank.manifests.pods import PodSpec, annotated
from towtank.manifests.values import LONGEST, Duration, Priority, Quantities, format_duration, parse_duration

_NORMAL = NormalDist()
_MERGED = ("requests", "labels", "annotations")
_STEPS = 2**30
_GOLDEN = 0x9E3779B97F4A7C15
_NEEDS = {
    "exponential": ("mean",),
    "lognormal": ("median", "p95"),
    "uniform": ("min", "max"),
    "quantiles": ("values",),
}


class Distribution(Section):
    """`min` and `max` cut off any distribution."""

    distribution: Literal["exponential", "lognormal", "uniform", "quantiles"]
    mean: Duration | None = None
    median: Duration | None = None
    p95: Duration | None = None
    min: Duration | None = None
    max: Duration | None = None
    drift: Duration | None = Field(
        default=None, description="Each seed moves all the run times that have this together, by up to this much."
    )
    values: list[Duration] | None = Field(
        default=None, min_length=2, description="From the shortest to the longest, at even steps of probability."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed = _NEEDS[self.distribution]
        for key in ("mean", "median", "p95", "min", "max", "values"):
            given = getattr(self, key) is not None
            if given != (key in needed) and (not given or key not in ("min", "max")):
                problem = "does not belong here" if given else "is missing"
                raise FieldError([key], f"{problem}; {self.distribution} takes {' and '.join(needed)}")
        if self.median is not None and self.p95 is not None and not 0 < self.median <= self.p95:
            raise FieldError(["median"], "should be above zero, and not above p95")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise FieldError(["min"], "is above max; lower it")
        if self.values and self.values != sorted(self.values):
            raise FieldError(["values"], "should go from the shortest to the longest; sort them")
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
        elif self.values:
            step, part = divmod(share * (len(self.values) - 1), 1)
            below, above = self.values[int(step)], self.values[min(int(step) + 1, len(self.values) - 1)]
            seconds = below + part * (above - below)
        else:
            seconds = least + share * (most - least)
        return round(min(most, max(least, seconds)), 3)

    def share_below(self, seconds: float) -> float:
        """The inverse of `quantile`."""
        return bisect_right(range(_STEPS - 1), seconds, key=lambda step: self.quantile(step / _STEPS)) / _STEPS


def drift_of(seed: int) -> float:
    """From -1 to 1. Steps of the golden ratio spread any few seeds in a row evenly, which keeps their mean true."""
    return 2 * ((seed * _GOLDEN % 2**64) / 2**64) - 1


def _read_run_time(written: Any) -> float | Distribution:
    return Distribution.checked(written) if isinstance(written, dict | Distribution) else parse_duration(written)


def _write_run_time(value: float | Distribution) -> object:
    return value.model_dump(exclude_none=True) if isinstance(value, Distribution) else format_duration(value)


RunTime = Annotated[
    float | Distribution,
    PlainValidator(_read_run_time, json_schema_input_type=Duration | Distribution),
    PlainSerializer(_write_run_time),
]


class PodFields(Section):
    """What describes one sort of pod, wherever it appears."""

    namespace: NamespaceName = "default"
    requests: Quantities = Field(default={}, description="Of the pod's first container.")
    priority: Priority = 0
    run_for: RunTime | None = Field(
        default=None, description="A duration or a distribution. Without it, the pod keeps running."
    )
    starts_in: Duration = Field(default=0.0, description="From its binding until it runs, as for pulling an image.")
    labels: Labels = {}
    annotations: Annotations = {}
    spec: PodSpec | None = Field(default=None, description="Any part of a PodSpec.")

    @model_validator(mode="after")
    def _check_annotations(self) -> Self:
        annotated(pods.PodSpec(), self.annotations)
        return self

    def template(self, *, elect: bool) -> PodTemplate:
        """With `elect`, the pod asks a system to place it. A run time that varies is given as its median."""
        written = self.spec or PodSpec()
        run_for = self.run_for.quantile(0.5) if isinstance(self.run_for, Distribution) else self.run_for
        priority = self.priority or written.priority
        spec = replace(written.build(run_for, self.requests), priority=priority, starts_in=self.starts_in)
        election = {system.election: "" for system in systems() if system.election}
        annotations = {key: value for key, value in self.annotations.items() if key not in election}
        if elect:
            annotations |= election
        return PodTemplate(self.namespace, annotated(spec, annotations), self.labels, annotations, written.node_name)

    def with_run_time(
        self, template: PodTemplate, chance: KeyedRandom, pod: str, lasted: float = 0.0, drift: float = 0.0
    ) -> PodTemplate:
        """The template for one pod, with its own run time if that varies. It is known to have `lasted` so long."""
        if not isinstance(self.run_for, Distribution):
            return template
        over = self.run_for.share_below(lasted) if lasted else 0.0
        share = min(over + (1 - over) * chance.draw(pod), math.nextafter(1, 0))
        run_for = round(max(self.run_for.quantile(share) + drift * (self.run_for.drift or 0.0), 0.0), 3)
        return replace(template, spec=replace(template.spec, run_for=run_for))


class PodSort(PodFields):
    """One of several sorts of pod in a group. What it leaves out comes from the group."""

    name: Name

    def over(self, base: PodFields) -> PodFields:
        own = {name: getattr(self, name) for name in self.model_fields_set & PodFields.model_fields.keys()}
        return base.model_copy(update=own | {name: getattr(base, name) | getattr(self, name) for name in _MERGED})
