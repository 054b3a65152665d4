"""A case, and what the real Kueue made of it."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import yaml

from bench.fidelity.draw import Data

GROUP = "kueue.x-k8s.io"
CLUSTER = "c"
# Every name that a whole cluster shares begins with this. The real side gives each case its own, so that many can be
# played side by side.
PREFIX = "t-"
WAITING, GONE = "waiting", "gone"
# Preemption can go round in circles. A step with more evictions than this is taken to do so, and is a case's last.
MOST_EVICTIONS, _ENDLESS = 15, "without end"


def manifests(scenario: Data, *kinds: str) -> list[Data]:
    """Those of the start, and then those that events apply."""
    applied = (each for event in scenario["events"] for each in event.get("apply", ()))
    return [each for each in (*scenario["targets"][0]["manifests"], *applied) if each["kind"] in kinds]


def configuration(scenario: Data) -> Data:
    (found,) = manifests(scenario, "Configuration")
    return found


def has_timers(scenario: Data) -> bool:
    """Whether Kueue's own clock bears on the case. Only then must it be played in real time."""
    return "waitForPodsReady" in configuration(scenario)


def share(pod_set: str, count: int, flavors: Mapping[str, str], domains: Iterable[tuple[Iterable[str], int]]) -> str:
    """What one pod set was given, such as `main*3 cpu=t-spot t-node-0:2 t-node-1:1`."""
    given = [f"{resource}={flavor}" for resource, flavor in sorted(flavors.items())]
    return " ".join([f"{pod_set}*{count}", *given, *sorted(f"{'/'.join(values)}:{pods}" for values, pods in domains)])


def standing(queue: str, shares: Iterable[str], *, admitted: bool) -> str:
    return f"{'admitted' if admitted else 'reserved'} in {queue}: {', '.join(shares)}"


@dataclass
class Step:
    """What had changed when all was at rest again."""

    at: float
    # This is the new standing of each job that has one: WAITING, GONE, or what it holds.
    changes: dict[str, str] = field(default_factory=dict)
    # These are sorted, and each has a job's name and the reason.
    evictions: list[str] = field(default_factory=list)

    @property
    def is_endless(self) -> bool:
        return self.evictions == [_ENDLESS]

    @classmethod
    def between(cls, at: float, before: Mapping[str, str], after: Mapping[str, str], evictions: list[str]) -> Self:
        if len(evictions) > MOST_EVICTIONS:
            return cls(at, {}, [_ENDLESS])
        now = {job: after.get(job, GONE) for job in sorted({**before, **after})}
        # How often a victim gets in again ahead of its preemptor is a race, so it is named once.
        preempted = dict.fromkeys(each for each in evictions if each.endswith(" Preempted"))
        others = [each for each in evictions if each not in preempted]
        return cls(
            at, {job: text for job, text in now.items() if text != before.get(job)}, sorted([*preempted, *others])
        )


@dataclass
class Recording:
    # It has the times at which the real side did each thing, and it ends with the last step.
    scenario: Data
    steps: list[Step]
    # If the play ended early, this says why.
    cut: str = ""

    @property
    def name(self) -> str:
        return str(self.scenario["name"])

    def contested(self) -> list[int]:
        """The steps in which a job was evicted or kept waiting, or one that had waited got its turn."""
        known: set[str] = set()
        found = []
        for index, step in enumerate(self.steps):
            moved = (text == WAITING or (job in known and text != GONE) for job, text in step.changes.items())
            if step.evictions or any(moved):
                found.append(index)
            known.update(step.changes)
        return found

    def write(self, folder: Path) -> Path:
        """Returns the scenario's file. The steps are beside it."""
        path = folder / f"{self.name}.yaml"
        path.write_text(_yaml(self.scenario))
        steps = ",\n".join(f" {json.dumps([step.at, step.changes, step.evictions])}" for step in self.steps)
        path.with_suffix(".json").write_text(f'{{"cut": {json.dumps(self.cut)}, "steps": [\n{steps}\n]}}\n')
        return path

    @classmethod
    def read(cls, path: Path) -> Self:
        real = json.loads(path.with_suffix(".json").read_text())
        scenario = yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return cls(scenario, [Step(*step) for step in real["steps"]], real["cut"])


def _yaml(scenario: Data) -> str:
    """Each manifest, node, job and event gets one line."""

    class Line(dict[str, object]):
        pass

    class Dumper(yaml.SafeDumper):
        pass

    Dumper.add_representer(Line, lambda dumper, line: dumper.represent_mapping("tag:yaml.org,2002:map", line, True))
    # The copy shares no part with another, so the file needs no anchors.
    copy = json.loads(json.dumps(scenario))
    for parent, key in (
        *((copy, key) for key in ("workload", "events")),
        *((copy["targets"][0], key) for key in ("nodes", "manifests")),
    ):
        parent[key] = [Line(each) for each in parent[key]]
    return yaml.dump(copy, Dumper=Dumper, sort_keys=False, width=math.inf)
