"""Whole runs, for what single decisions leave out: which change wakes which pod, and room kept for a nominee.

A story is a row of steps on a small, crowded cluster. After each, both sides come to rest, and must have tried
the same pods with the same final outcome. The model keeps its own state throughout. Its seed decides ties and
the order of near-simultaneous calls, as chance does on the real side, so a story agrees if one of some seeds does.

The real scheduler also has races that the model has not, such as one between its two caches of claims. So a story
that disagrees is played again: a wrong rule shows every time, and a race does not.
"""

from collections.abc import Iterable
from typing import NamedTuple

from bench.fidelity import model
from bench.fidelity.draw import Data, Draw
from bench.fidelity.model import CLUSTER, Attempt, Disagreement
from bench.fidelity.real import RealCluster

BACKOFF, STRATEGY = 1, "LeastAllocated"
STEPS, SEEDS, PLAYS = 16, 40, 3
# Model seconds for each step. All of them together are shorter than the five minutes after which every pod is woken.
_STEP = 15.0
# A second pod comes while the first, if it has preempted, still backs off.
_SOON = 0.3

# By pod: its node or its last message, and its victims.
Outcomes = dict[str, tuple[str, list[str]]]


class Verdict(NamedTuple):
    # Of the real scheduler, in the last play.
    attempts: int
    plays: int
    disagreement: Disagreement | None


def compare(real: RealCluster, seed: str) -> Verdict:
    for play in range(1, PLAYS + 1):
        attempts, found = _play(real, seed, f"{seed}-{play}")
        if found is None:
            break
    return Verdict(attempts, play, found)


def _play(real: RealCluster, seed: str, name: str) -> tuple[int, Disagreement | None]:
    story, theirs, first = _Story(real, name, Draw(seed)), [], len(real.log.attempts)
    for step in range(STEPS):
        earlier = len(real.log.attempts)
        story.go_on(step)
        real.settle()
        theirs.append(_outcomes(real.log.attempts[earlier:]))
    made = len(real.log.attempts) - first
    real.clear()
    return made, disagreement(name, story.scenario(), theirs)


def disagreement(name: str, scenario: Data, theirs: list[Outcomes]) -> Disagreement | None:
    """None if some seed agrees at every step; otherwise where the seed that got furthest went astray."""
    furthest, found = -1, None
    for seed in range(1, SEEDS + 1):
        seeded = scenario | {"seed": seed}
        attempts = model.attempts(seeded)
        ours = [_outcomes(each for at, each in attempts if at // _STEP == step) for step in range(len(theirs))]
        if ours == theirs:
            return None
        step = next(step for step, outcomes in enumerate(theirs) if outcomes != ours[step])
        if step > furthest:
            real, modelled = theirs[step], ours[step]
            lines = [
                f"{pod}, after the step at {step * _STEP:.0f} s: "
                f"real {real.get(pod, 'not tried')!r}, model {modelled.get(pod, 'not tried')!r}"
                for pod in real | modelled
                if real.get(pod) != modelled.get(pod)
            ]
            furthest, found = step, Disagreement(name, lines, seeded)
    return found


def _outcomes(attempts: Iterable[Attempt]) -> Outcomes:
    outcomes: Outcomes = {}
    for attempt in attempts:
        _, earlier = outcomes.get(attempt.pod, ("", []))
        outcomes[attempt.pod] = (attempt.node or attempt.message, sorted([*earlier, *attempt.victims]))
    return outcomes


class _Story:
    """Does each step to the real cluster, and writes it down for the model."""

    def __init__(self, real: RealCluster, name: str, draw: Draw) -> None:
        self._real, self._name, self._draw = real, name, draw
        self._pods: list[Data] = []
        self._events: list[Data] = []
        self._claim, self._claim_exists = f"{name}-claim", False
        self._add_claim = real.add_volume(self._claim)
        self._nodes = [self._add_node() for _ in range(self._draw.random.randint(2, 3))]

    def scenario(self) -> Data:
        until = STEPS * _STEP
        # The last event keeps the run from ending early.
        events = [*self._events, {"at": until, "cluster": CLUSTER, "extenderRejects": []}]
        return model.scenario(self._nodes, self._pods, events, until=until, backoff=BACKOFF, strategy=STRATEGY)

    def go_on(self, step: int) -> None:
        at, draw, real = step * _STEP, self._draw, self._real
        if step < STEPS // 4 or not real.pods or draw.maybe(0.4):
            first = self._submit(at)
            # The real scheduler may be retrying others by now, and timing would decide the order.
            if first.node or first.victims:
                self._submit(at + _SOON)
        elif draw.maybe(0.3):
            name = draw.random.choice(list(real.pods))
            real.delete(name)
            self._events.append({"at": at, "deletePod": name})
        else:
            self._events.append({"at": at, "cluster": CLUSTER} | self._change_cluster())

    def _submit(self, at: float) -> Attempt:
        pod = self._draw.pod(f"{self._name}-pod-{len(self._pods)}", list(self._real.nodes), largest=5000)
        if self._draw.maybe(0.1):
            pod["spec"]["volumes"] = [{"name": "v", "persistentVolumeClaim": {"claimName": self._claim}}]
        self._pods.append(pod | {"at": at})
        return self._real.submit(pod)

    def _add_node(self) -> Data:
        node = self._draw.node(f"{self._name}-node-{len(self._real.nodes)}")
        self._real.add_node(node)
        return node

    def _change_cluster(self) -> Data:
        draw, real = self._draw, self._real
        if not self._claim_exists and draw.maybe(0.15):
            self._claim_exists = True
            self._add_claim()
            return {"create": {"volumeClaims": [self._claim]}}
        if draw.maybe(0.25):
            return {"addNodes": [self._add_node()]}
        label, cordoned, taints = draw.node_label(), draw.maybe(0.4), [draw.taint("spot")] * draw.maybe(0.4)
        changes: list[tuple[Data, Data]] = [
            ({"metadata": {"labels": label}}, {"labels": label}),
            ({"metadata": {"annotations": label}}, {"annotations": label}),
            ({"spec": {"unschedulable": cordoned}}, {"unschedulable": cordoned}),
            ({"spec": {"taints": taints}}, {"taints": taints, "removeTaints": ["spot", "dedicated"]}),
        ]
        name, (theirs, ours) = draw.random.choice(list(real.nodes)), draw.random.choice(changes)
        real.patch_node(name, theirs)
        return {"patch": {"kind": "Node", "name": name} | ours}
