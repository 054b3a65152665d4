"""The model's side: a scenario like any user's, run on the virtual engine."""

from collections.abc import Iterable
from dataclasses import dataclass

from bench.fidelity import draw
from bench.fidelity.attempt import Attempt
from bench.fidelity.draw import Data
from towtank.clusters.fleet import log
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario

CLUSTER = "c"


@dataclass
class Disagreement:
    name: str
    differences: list[str]
    # It shows the model's side when run.
    scenario: Data


def scenario(
    nodes: Iterable[Data], pods: list[Data], events: list[Data], *, until: float, backoff: int, strategy: str
) -> Data:
    cluster = {
        "name": CLUSTER,
        "namespaces": [name for name in draw.NAMESPACES if name != "default"],
        "priorityClasses": draw.PRIORITY_CLASSES,
        "volumeClaims": [f"{namespace}/{draw.CLAIM}" for namespace in draw.NAMESPACES],
        "nodes": list(nodes),
    }
    settings = {"initial-backoff": backoff, "max-backoff": backoff, "scoring-strategy": strategy, "logged-scores": 100}
    return {
        "apiVersion": "towtank/v1",
        "until": until,
        "settings": {key: str(value) for key, value in settings.items()},
        "targets": [cluster],
        "workload": [pod | {"cluster": CLUSTER} for pod in pods],
        "events": events,
    }


def attempts(data: Data) -> list[tuple[float, Attempt]]:
    """Each with the time at which it ended."""
    ended: list[tuple[float, Attempt]] = []
    victims: set[str] = set()
    for record in complete(Session(plan(Scenario.parse(data)), keep_records=True)).records:
        if isinstance(record, log.Preempted):
            victims = set(record.victims)
        elif isinstance(record, log.CycleEnded):
            scores = {node: dict(by_plugin) for node, by_plugin in record.scores.items()}
            ended.append((record.at, Attempt(record.pod, record.node, record.message, victims, scores)))
            victims = set()
    return ended
