"""The model's side, which is a scenario like any user's, and how its attempts are compared with the real ones."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from bench.fidelity import draw
from bench.fidelity.draw import Data
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Object
from towtank.running.session import Session, complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario

CLUSTER = "c"


@dataclass
class Attempt:
    """What one scheduling attempt came to, on either side."""

    pod: str
    node: str = ""
    message: str = ""
    victims: set[str] = field(default_factory=set)
    # By node and plugin, weighted.
    scores: dict[str, dict[str, int]] = field(default_factory=dict)

    def best_nodes(self) -> set[str]:
        """All that the choice could have fallen on."""
        totals = {node: sum(scores.values()) for node, scores in self.scores.items()}
        highest = max(totals.values(), default=0)
        return {node for node, total in totals.items() if total == highest} or {self.node}


def differences(real: Attempt, model: Attempt) -> list[str]:
    """Which of several best nodes was taken is no difference."""
    pairs: list[tuple[str, object, object]] = [
        ("message", real.message, model.message),
        ("victims", sorted(real.victims), sorted(model.victims)),
        *(
            (f"scores of {node}", real.scores.get(node), model.scores.get(node))
            for node in sorted(real.scores | model.scores)
        ),
    ]
    if not {real.node, model.node} <= real.best_nodes() & model.best_nodes():
        pairs.insert(0, ("node", real.node, model.node))
    return [f"{what}: real {theirs!r}, model {ours!r}" for what, theirs, ours in pairs if theirs != ours]


@dataclass
class Disagreement:
    name: str
    differences: list[str]
    # It shows the model's side when run.
    scenario: Data


def split_strategy(strategy: str) -> tuple[str, str]:
    """A strategy is written as its type, and perhaps a space and its weights."""
    name, _, weights = strategy.partition(" ")
    return name, weights or "cpu=1,memory=1"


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
    settings = {"initial-backoff": backoff, "max-backoff": backoff, "logged-scores": 100}
    scoring = dict(zip(("scoring-strategy", "scoring-resources"), split_strategy(strategy), strict=True))
    return {
        "apiVersion": "towtank/v1",
        "until": until,
        "settings": {key: str(value) for key, value in settings.items()} | scoring,
        "targets": [cluster],
        "workload": [pod | {"cluster": CLUSTER} for pod in pods],
        "events": events,
    }


def first_objects() -> list[Object]:
    """The namespaces, classes and claims that the cluster of every scenario has."""
    empty = scenario([], [], [], until=1, backoff=1, strategy="LeastAllocated")
    return list(plan(Scenario.parse(empty)).fleet.by_name[CLUSTER].objects)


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
