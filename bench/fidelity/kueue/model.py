"""The model's side of a case, and whether it agrees with the recording."""

from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from random import Random

from bench.fidelity.draw import Data
from bench.fidelity.kueue.recording import (
    CLUSTER,
    MOST_EVICTIONS,
    WAITING,
    Recording,
    Step,
    has_timers,
    share,
    standing,
)
from towtank.clusters.fleet.engine import VirtualEngine
from towtank.clusters.systems.kueue.log import WorkloadEvicted, WorkloadWritten
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario

TRIES = 180
# Real calls take longer than the model's by default, and more so on a busy machine. That can change the order of what
# happens at about the same time, such as which of two victims is gone first. A real cycle also has the heads of all
# other cases, and writes to each in turn.
_SPEEDS: tuple[Data, ...] = (
    {},
    {"jitter": "0"},
    *({"write-time": time, "jitter": "0.9"} for time in ("10ms", "40ms", "120ms", "250ms")),
    *({"cycle-time": time, "jitter": "0.9"} for time in ("20ms", "60ms", "150ms", "400ms")),
)
# A call of Kueue's may be this late. So may a step on the wall clock, which can put it in the next whole second.
_LATE = 0.6


def steps(scenario: Data, times: Sequence[float]) -> Generator[Step, None, None]:
    """What has changed by each of these times. The model runs only as far as it is asked."""
    engine = VirtualEngine(plan(Scenario.parse(scenario)).fleet)
    standings: dict[str, str] = {}
    try:
        for at in times:
            before, evictions = dict(standings), list[str]()
            while engine.now < at and len(evictions) <= MOST_EVICTIONS:
                for record in engine.advance(at):
                    if isinstance(record, WorkloadEvicted):
                        evictions.append(f"{record.pod} {record.reason}")
                    elif isinstance(record, WorkloadWritten) and (record.gone or record.finished):
                        standings.pop(record.pod, None)
                    elif isinstance(record, WorkloadWritten):
                        standings[record.pod] = _standing(record)
            yield Step.between(at, before, standings, evictions)
    finally:
        engine.finish()


def _standing(record: WorkloadWritten) -> str:
    if not record.cluster_queue:
        return WAITING
    shares = []
    for each in record.assignments:
        domains = [(domain.values, domain.count) for domain in each.topology.domains] if each.topology else []
        shares.append(share(each.name, each.count, each.flavors, domains))
    return standing(record.cluster_queue, shares, admitted=record.admitted)


def first_difference(scenario: Data, expected: Sequence[Step]) -> tuple[int, Step] | None:
    """The index of the first step that the model takes otherwise, and the model's step."""
    with closing(steps(scenario, [step.at for step in expected])) as ours:
        return next(((index, step) for index, step in enumerate(ours) if step != expected[index]), None)


@dataclass
class Verdict:
    # It has the seed, the speed and the late calls with which the model got furthest.
    scenario: Data
    # These are the steps at which an earlier try went another way than the real Kueue and this one.
    ties: list[int]
    # If no try agrees throughout, this is the first step that none got right, and what the model did there.
    difference: tuple[int, Step] | None


def judge(recording: Recording, tries: int = TRIES) -> Verdict:
    """A case agrees only if one run of the model gives the real outcome of every step."""
    best, missed = recording.scenario, list[int]()
    furthest = first_difference(best, recording.steps)
    for seed in range(2, tries + 1):
        if furthest is None:
            break
        index = furthest[0]
        # The seed decides which calls a fault hits, so every third try has both a new seed and late calls.
        scenario = best if seed % 3 == 0 else _reseeded(recording.scenario, seed - seed // 3)
        if seed % 3 != 2:
            start = recording.steps[index - 1].at if index else 0.0
            scenario = _slowed(scenario, start, recording.steps[index].at, seed)
        if (found := first_difference(scenario, recording.steps)) is None or found[0] > index:
            best, furthest, missed = scenario, found, [*missed, index]
    return Verdict(best, missed, furthest)


def _reseeded(scenario: Data, seed: int) -> Data:
    speed, random = _SPEEDS[(seed // 2 - 1) % len(_SPEEDS)], Random(seed)
    varied: Data = scenario | {"seed": seed, "settings": scenario.get("settings", {}) | speed}
    for key in ("workload", "events") if has_timers(scenario) else ():
        varied[key] = [each | {"at": round(each["at"] + random.uniform(0, _LATE), 2)} for each in scenario[key]]
    if has_timers(scenario):
        # A LocalQueue's usage is sampled from its creation on, and the real timers run late.
        (target,) = scenario["targets"]
        late = [each for each in target["manifests"] if each["kind"] == "LocalQueue"]
        varied["targets"] = [target | {"manifests": [each for each in target["manifests"] if each not in late]}]
        created = {"at": round(random.uniform(0, 3 * _LATE), 2), "cluster": CLUSTER, "apply": late}
        varied["events"] = [created, *varied["events"]]
    return varied


def _slowed(scenario: Data, start: float, end: float, seed: int) -> Data:
    """Some of Kueue's calls are late during one step, which leaves the steps before it as they were."""
    random = Random(seed)
    fault = {
        "effect": "delay",
        "components": ["kueue"],
        "resources": random.choice([["Job"], ["Workload"], ["Job", "Workload"]]),
        "delay": round(random.uniform(0.02, 1) ** 2 * _LATE, 4),
        "share": random.choice([0.3, 0.6, 1]),
    }
    event = {"at": start, "for": round(end - start, 2), "cluster": CLUSTER, "fault": fault}
    return scenario | {"events": [*scenario["events"], event]}


def describe(real: Step, model: Step) -> list[str]:
    pairs = [
        (job, real.changes.get(job, "as before"), model.changes.get(job, "as before"))
        for job in real.changes | model.changes
    ]
    pairs.append(("evicted", ", ".join(real.evictions) or "none", ", ".join(model.evictions) or "none"))
    return [
        f"{what}, by {real.at:g} s: real {theirs!r}, model {ours!r}" for what, theirs, ours in pairs if theirs != ours
    ]
