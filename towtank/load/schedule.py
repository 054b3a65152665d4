"""When one user submits which pod. The patterns and the mixing are those of scenario files."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import Field, ValidationError

from towtank.actors.generated import service_pb2 as pb
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.errors import InputError
from towtank.load.client import pod_message
from towtank.manifests.fields import Section, dotted, first_problem
from towtank.manifests.values import Duration
from towtank.scenario.arrivals import Arrivals, mixed
from towtank.scenario.pod import PodFields
from towtank.scenario.workload import MixEntry

_ENDLESS = "3650d"


class Schedule(Section):
    arrivals: Arrivals
    mix: list[MixEntry] = Field(min_length=1)
    seed: int
    drain: Duration

    @classmethod
    def parse(
        cls, arrivals: Mapping[str, Any], mix: Sequence[Mapping[str, Any]], seed: int, drain: object
    ) -> "Schedule":
        """Raises InputError."""
        timed = "for" in arrivals or "length" in arrivals or arrivals.get("pattern") == "ramp"
        try:
            return cls.model_validate(
                {
                    "arrivals": {**arrivals} | ({} if timed else {"for": _ENDLESS}),
                    "mix": mix,
                    "seed": seed,
                    "drain": drain,
                }
            )
        except ValidationError as error:
            problem = first_problem(error)
            raise InputError(f"{dotted(problem.path)}: {problem}") from None

    def pods(self, worker: int, user: int) -> Iterator[tuple[float, pb.Pod]]:
        """Each with its time, in model seconds from the user's start."""
        random = KeyedRandom(self.seed, "locust", worker, user)
        kinds = [pod_message(sort.name, sort.over(PodFields())) for sort in self.mix]
        # Users that start together would otherwise turn a steady pattern into bursts.
        phase = random.draw("phase") / self.arrivals.rate if worker or user else 0.0
        for at, pick in zip(
            self.arrivals.times(random), mixed([sort.weight for sort in self.mix], random), strict=False
        ):
            yield phase + at, kinds[pick]
