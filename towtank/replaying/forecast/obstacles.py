"""What keeps each waiting job from starting, at the moment when the dump was taken.

The fleet is brought to the instant before time zero. Its components then know all that the dump shows, and have decided
nothing yet. Each system reads its own components, and puts what it finds into words.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from towtank.clusters.fleet.engine import VirtualEngine
from towtank.clusters.systems.system import System
from towtank.registry import parts
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.scenario.workload import Pods, queue_of

_JUST_BEFORE = -1e-6


class Holder(NamedTuple):
    # This is the job's `namespace/name` in the real cluster.
    name: str
    team: str
    holds: str


@dataclass(frozen=True)
class Obstacle:
    code: str
    reason: str
    # These hold what the job needs, the largest first.
    holders: Sequence[Holder] = ()
    # No job's finish can remove it. Somebody has to change the job or the cluster.
    is_final: bool = False


class SystemObstacles:
    def __init__(self, systems: Mapping[str, Sequence[System]], real_name: Callable[[str], str]) -> None:
        """`systems` has those that run in each cluster. `real_name` is given a job's name in the scenario."""
        self.systems, self.real_name = systems, real_name

    def find(self) -> Mapping[str, Obstacle]:
        """By its name in the scenario, the obstacle of each job that this system holds back."""
        raise NotImplementedError


def find_obstacles(present: Scenario, real_name: Callable[[str], str]) -> dict[str, Obstacle]:
    entries = list(map(_there_already, present.workload))
    fleet = plan(present.model_copy(update={"workload": entries})).fleet
    engine = VirtualEngine(fleet)
    try:
        while engine.now < _JUST_BEFORE:
            engine.advance(_JUST_BEFORE)
        systems = {cluster: engine.host.systems_of(cluster) for cluster in fleet.by_name}
        with engine.clock.running():
            found = [part(systems, real_name).find() for part in parts("replaying", SystemObstacles).values()]
    finally:
        engine.finish()
    return {name: obstacle for each in found for name, obstacle in each.items()}


def _there_already(entry: Pods) -> Pods:
    """Queued work that is submitted at time zero is asked about as if it had come before. Only a Job can have."""
    if entry.age is not None or entry.running or entry.at or entry.after or entry.parallelism:
        return entry
    if entry.makes_jobs:
        return entry.model_copy(update={"age": 0.0})
    if queue := entry.queue or queue_of(entry.labels):
        return entry.model_copy(update={"age": 0.0, "kind": "Job", "framework": "pod", "queue": queue})
    return entry
