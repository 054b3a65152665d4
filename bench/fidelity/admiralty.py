"""Whole runs of Admiralty: a scenario is played once on the real programs, and then on the model with many seeds."""

import random
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

import towtank
from bench import recordings
from bench.fidelity.draw import Data
from bench.fidelity.model import Disagreement
from towtank.errors import InputError
from towtank.running.real.session import RealSession
from towtank.running.session import complete
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario

PROGRAMS = ("admiralty-agent", "admiralty-scheduler")
SEEDS = 20
# With more targets than this, only the source is real.
_MOST_REAL_TARGETS = 4
# The recordings that are replayed unless others are asked for: those that last under a minute.
SHORT = (
    "healthy",
    "wide",
    "no-reservation",
    "failed-proxy-bind",
    "deleted-in-cycle",
    "deleted-proxy",
    "two-schedulers",
)


class Verdict(NamedTuple):
    agreeing_seeds: int
    trusted: bool
    disagreement: Disagreement | None


def recorded(names: list[str]) -> Iterator[Data]:
    for name in names:
        yield yaml.safe_load((recordings.RECORDINGS / f"{name}.yaml").read_text())


def drawn(name: str) -> Data:
    """A small fleet of unlike targets, and pods that may fit only some of them. Every pod fits somewhere."""
    draw = random.Random(name)
    sizes = [32, *(draw.choice([2, 4, 8, 16]) for _ in range(draw.randint(0, 2)))]
    targets = [
        {
            "name": f"t{index}",
            "latency": f"{draw.choice([1, 10, 40])}ms",
            "nodes": [{"name": "node", "count": 2, "allocatable": {"cpu": cpu, "memory": "64Gi"}}],
        }
        for index, cpu in enumerate(sizes)
    ]
    workload = [
        {
            "name": f"group{index}",
            "at": f"{draw.randint(0, 8)}s",
            "count": draw.randint(1, 3),
            "every": f"{draw.choice([0, 1, 3])}s",
            "requests": {"cpu": draw.choice([1, 3, 6]), "memory": "1Gi"},
            **({"priority": 100} if draw.random() < 0.3 else {}),
            **({"runFor": f"{draw.randint(2, 10)}s"} if draw.random() < 0.5 else {}),
        }
        for index in range(draw.randint(1, 3))
    ]
    return {"apiVersion": "towtank/v1", "name": name, "until": "90s", "targets": targets, "workload": workload}


def play(scenario: Scenario, real: str, programs: Path) -> towtank.Run:
    """The result folder is kept only if the run fails, and the error then names it."""
    folder = Path(tempfile.mkdtemp(prefix="towtank-real-"))
    try:
        run = complete(RealSession(plan(scenario), real, programs, out=folder))
    except InputError:
        shutil.rmtree(folder)
        raise
    shutil.rmtree(folder)
    return run


def as_recording(run: towtank.Run) -> dict[str, Any]:
    """As much of a recording's `pods` as `recordings.differences` reads."""
    return {
        name: {
            "created": pod.created,
            "scheduled": pod.scheduled,
            "attempts": [None] * pod.attempts,
            "binds": [{"at": pod.first_bind}] * pod.binds,
        }
        for name, pod in run.pods.items()
    }


def judge(data: Data, real: towtank.Run) -> Verdict:
    """It agrees if any seed does, since ties and the phase of a poll make both sides vary."""
    live, pods = real.summary["live"], as_recording(real)
    data = data | {"settings": data.get("settings", {}) | {"uptime": f"{live['real']['uptime']}s"}}
    runs = (towtank.run(Scenario.parse(data), seed=seed, keep_log=False) for seed in range(1, SEEDS + 1))
    misses = [recordings.differences(pods, run) for run in runs]
    closest = min(misses, key=len)
    return Verdict(misses.count([]), live["trusted"], Disagreement(data["name"], closest, data) if closest else None)


def compare(data: Data, programs: Path) -> Verdict:
    targets = sum(entry.get("count", 1) for entry in data["targets"])
    return judge(data, play(Scenario.parse(data), "all" if targets <= _MOST_REAL_TARGETS else "source", programs))
