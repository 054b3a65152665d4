"""Single decisions. Pods fill a real cluster one by one, and the model is asked the same question each time.

The model starts each question from the real cluster's state, so a tie that fell otherwise spoils no later one.
"""

from collections.abc import Iterator

from bench.fidelity import model
from bench.fidelity.draw import Data, Draw
from bench.fidelity.model import Attempt, Disagreement, differences
from bench.fidelity.real import RealCluster

# A pod that fails is deleted long before this is over, so it is tried only once.
BACKOFF = 600
# From 100 nodes up, which ones upstream's workers get to is a race.
LARGEST = 99
# Between the starts of the pods that already run, which keeps their ages in order.
_GAP = 0.1


def compare(real: RealCluster, name: str, strategy: str) -> Iterator[tuple[Attempt, Disagreement | None]]:
    """Play the scenario that `name` seeds. Yields each real attempt, and how the model's differs."""
    draw = Draw(name)
    size = draw.random.choice([2, 3, 3, 4, 4, 5, 6, 8, 8, 12, 20, LARGEST])
    for index in range(size):
        real.add_node(draw.node(f"{name}-node-{index}"))
    for index in range(min(60, 10 + 6 * size)):
        pod = draw.pod(f"{name}-pod-{index}", [*real.nodes, "no-such-node"])
        question = _question(real, pod, strategy)
        theirs = real.submit(pod)
        if not theirs.node:
            real.delete(pod["name"])
        ours = next((attempt for _, attempt in model.attempts(question)), Attempt(pod["name"]))
        found = differences(theirs, ours)
        yield theirs, Disagreement(pod["name"], found, question) if found else None
    real.clear()


def _question(real: RealCluster, pod: Data, strategy: str) -> Data:
    pods = [
        real.pods[name] | {"at": index * _GAP, "spec": real.pods[name]["spec"] | {"nodeName": node}}
        for index, (name, node) in enumerate(real.running.items())
    ]
    asked = len(pods) * _GAP + 1
    pods.append(pod | {"at": asked})
    return model.scenario(real.nodes.values(), pods, [], until=asked + 1, backoff=BACKOFF, strategy=strategy)
