"""How well `towtank replay` forecasts the starts of waiting jobs.

python -m bench.forecasts recorded [FOLDER]   each NAME.midway.json in it, against the starts in NAME.json
python -m bench.forecasts modelled            histories that the model makes, dumped at several times

A forecast is good if about 8 in 10 starts fall between its p10 and p90, and if its median is nearer than the guess that
each job waits as long again as it has. A start is a job's last, since a dump shows no other.
"""

import json
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import click

from towtank.clusters.fleet import log
from towtank.clusters.fleet.engine import VirtualEngine
from towtank.importing.history import HistoryRequest, Replayable
from towtank.importing.replayable import read_history
from towtank.replaying.forecast import Pending, forecast
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario

Json = dict[str, Any]
RECORDINGS = Path(__file__).parents[1] / "tests" / "recordings" / "histories"
GPU, HOST, HOUR = "nvidia.com/gpu", "kubernetes.io/hostname", 3600
_EPOCH = 1_800_000_000


class Outcome(NamedTuple):
    pending: Pending
    # It really started this long after the dump's end.
    start: float


class Score(NamedTuple):
    jobs: int
    early: int
    late: int
    error: float
    error_of_guess: float

    @property
    def within(self) -> float:
        return 1 - (self.early + self.late) / self.jobs

    def __str__(self) -> str:
        return (
            f"{self.jobs} jobs, {self.within:.0%} within the range ({self.early} before it, {self.late} after), "
            f"median error {self.error:,.0f} s, and {self.error_of_guess:,.0f} s by the guess"
        )


def score(outcomes: Sequence[Outcome]) -> Score:
    return Score(
        len(outcomes),
        early=sum(start < job.p10 for job, start in outcomes),
        late=sum(start > job.p90 for job, start in outcomes),
        error=median(0 if start == job.p50 else abs(start - job.p50) for job, start in outcomes),
        error_of_guess=median(abs(start - job.waited) for job, start in outcomes),
    )


def against(midway: Replayable, starts: Mapping[tuple[str, str], float]) -> list[Outcome]:
    """`starts` are seconds since 1970, by namespace and name."""
    end = midway.history.start + midway.history.length
    return [Outcome(job, starts.get((job.namespace, job.name), math.inf) - end) for job in forecast(midway).pending]


def of_recording(midway: Path, final: Path) -> list[Outcome]:
    whole = read_history(HistoryRequest("final", [str(final)])).history
    starts = {
        (job.namespace, job.real_name): whole.start + job.started for job in whole.jobs if job.started is not None
    }
    return against(read_history(HistoryRequest("midway", [str(midway)])), starts)


# Dumps that are made up


@dataclass
class Job:
    """What a dump shows of a job. Times are seconds since the history's start."""

    name: str
    team: str
    gpus: int
    created: float = 0.0
    admitted: float | None = None
    ready: float | None = None
    finished: float | None = None
    pods: int = 1
    priority: int = 0
    # By default, it is the ClusterQueue that has its team's name.
    cluster_queue: str = ""

    def workload(self) -> Json:
        pod = {"containers": [{"name": "main", "resources": {"requests": {GPU: self.gpus}}}], "restartPolicy": "Never"}
        times = {"QuotaReserved": self.admitted, "Admitted": self.admitted, "Finished": self.finished}
        conditions = [_condition(name, "True", time) for name, time in times.items() if time is not None]
        conditions.append(_condition("PodsReady", str(self.ready is not None), self.ready or self.created))
        status: Json = {"conditions": conditions}
        if self.admitted is not None:
            given = {"name": "main", "count": self.pods, "flavors": {GPU: "gpu"}}
            given["resourceUsage"] = {GPU: self.gpus * self.pods}
            status["admission"] = {"clusterQueue": self.cluster_queue or self.team, "podSetAssignments": [given]}
        pod_set = {"name": "main", "count": self.pods, "template": {"spec": pod}}
        made = kueue(
            "Workload", f"job-{self.name}", self.team, queueName="main", priority=self.priority, podSets=[pod_set]
        )
        owner = {"apiVersion": "batch/v1", "kind": "Job", "name": self.name, "uid": self.name, "controller": True}
        made["metadata"] |= {
            "uid": f"of-{self.name}",
            "creationTimestamp": stamp(self.created),
            "ownerReferences": [owner],
        }
        return made | {"status": status}


def stamp(time: float) -> str:
    return datetime.fromtimestamp(_EPOCH + math.floor(time), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _condition(name: str, status: str, time: float) -> Json:
    reason = "Succeeded" if name == "Finished" else name
    return {"type": name, "status": status, "reason": reason, "lastTransitionTime": stamp(time)}


def kueue(kind: str, name: str, namespace: str = "", **spec: Any) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}


def quota(gpus: int, **limits: int) -> list[Json]:
    resources = [{"name": GPU, "nominalQuota": gpus, **limits}]
    return [{"coveredResources": [GPU], "flavors": [{"name": "gpu", "resources": resources}]}]


def team(name: str, gpus: int, limits: Mapping[str, int] = {}, **spec: Any) -> list[Json]:
    """A ClusterQueue, and the LocalQueue `main` in the namespace of the same name."""
    shared = kueue("ClusterQueue", name, namespaceSelector={}, resourceGroups=quota(gpus, **limits), **spec)
    return [shared, kueue("LocalQueue", "main", name, clusterQueue=name)]


def dump(path: Path, nodes: int, queues: Iterable[Json], jobs: Iterable[Job | Json]) -> str:
    """Each node has 8 GPUs."""
    status = {"allocatable": {"cpu": 64, "pods": 110, GPU: 8}, "conditions": [{"type": "Ready", "status": "True"}]}
    names = [f"node-{index}" for index in range(nodes)]
    metadata = ({"name": name, "labels": {HOST: name, "pool": "gpu"}} for name in names)
    items: list[Json] = [{"apiVersion": "v1", "kind": "Node", "metadata": each, "status": status} for each in metadata]
    items += [kueue("ResourceFlavor", "gpu"), *queues]
    items += [job.workload() if isinstance(job, Job) else job for job in jobs]
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return str(path)


# Each team has its GPUs and pods per job, its share of all work, and its median run time.
_TEAMS = {"big": (8, 2, 0.4, 3 * HOUR), "mid": (8, 1, 0.4, 2 * HOUR), "small": (4, 1, 0.2, HOUR)}
_NODES, _SIGMA = 9, 0.8
_RECLAIM = {"reclaimWithinCohort": "Any"}
SETUPS: dict[str, Json] = {
    "own quotas": {},
    "borrowing": {"cohortName": "all"},
    "strict": {"cohortName": "all", "queueingStrategy": "StrictFIFO"},
    "reclaiming": {"cohortName": "all", "preemption": _RECLAIM},
}


def of_model(setup: str, seed: int, cuts: Sequence[float], load: float = 0.95) -> Iterator[list[Outcome]]:
    """Jobs of some hours arrive at random, at the same rate before and after each cut."""
    sizes = {"big": 32, "mid": 24, "small": 16}
    queues = [each for name, gpus in sizes.items() for each in team(name, gpus, **SETUPS[setup])]
    workload = []
    for name, (gpus, pods, share, usual) in _TEAMS.items():
        rate = load * share * 8 * _NODES / (gpus * pods * usual * math.exp(_SIGMA**2 / 2))
        entry: Json = {
            "name": name,
            "namespace": name,
            "cluster": "c",
            "queue": "main",
            "gang": pods,
            "requests": {GPU: gpus},
        }
        entry["arrivals"] = {"pattern": "poisson", "rate": rate, "for": cuts[-1] + 48 * HOUR}
        entry["runFor"] = {"distribution": "lognormal", "median": usual, "p95": usual * math.exp(1.645 * _SIGMA)}
        workload.append(entry)
    nodes = [{"name": "node", "count": _NODES, "allocatable": {"cpu": 64, GPU: 8}}]
    cluster = {"name": "c", "nodes": nodes, "manifests": [kueue("ResourceFlavor", "gpu"), *queues]}
    data = {"apiVersion": "towtank/v1", "seed": seed, "targets": [cluster], "workload": workload}
    engine, jobs = VirtualEngine(plan(Scenario.parse(data)).fleet), dict[str, Job]()
    with tempfile.TemporaryDirectory() as folder:
        dumps = []
        for cut in cuts:
            _follow(engine, jobs, cut)
            dumps.append(dump(Path(folder, f"{cut}.json"), _NODES, queues, jobs.values()))
        _follow(engine, jobs, cuts[-1] + 200 * HOUR)
        engine.finish()
        starts = {
            (job.team, job.name): _EPOCH + math.floor(job.ready) for job in jobs.values() if job.ready is not None
        }
        for file in dumps:
            yield against(read_history(HistoryRequest("modelled", [file])), starts)


def _follow(engine: VirtualEngine, jobs: dict[str, Job], until: float) -> None:
    while engine.now < until:
        for record in engine.advance(until):
            if isinstance(record, log.WorkloadWritten) and not record.gone:
                gpus, pods, *_ = _TEAMS[record.namespace]
                job = jobs.setdefault(record.job, Job(record.job, record.namespace, gpus, record.at, pods=pods))
                if record.finished:
                    job.finished = job.finished or record.at
                elif record.admitted != (job.admitted is not None):
                    job.admitted, job.ready = record.at if record.admitted else None, None
            elif isinstance(record, log.JobWritten) and not record.suspended and 0 < record.size <= record.ready:
                jobs[record.job].ready = jobs[record.job].ready or record.at


def _report(groups: Iterable[tuple[str, list[Outcome]]]) -> None:
    everything = []
    for name, outcomes in groups:
        click.echo(f"{name}: {score(outcomes) if outcomes else 'no job waited'}")
        everything += outcomes
    if not everything:
        raise click.ClickException("no job waited in any dump")
    click.echo(f"all: {score(everything)}")


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("folder", default=RECORDINGS, type=click.Path(exists=True, file_okay=False, path_type=Path))
def recorded(folder: Path) -> None:
    dumps = sorted(folder.glob("*.midway.json*"))
    _report((each.name, of_recording(each, each.with_name(each.name.replace(".midway", "")))) for each in dumps)


@main.command()
@click.option("--seeds", default=3, help="How many histories to make of each setup.")
@click.option("--hours", default=(12, 36, 96), multiple=True, type=float, help="When each is dumped.")
def modelled(seeds: int, hours: Sequence[float]) -> None:
    cuts = sorted(each * HOUR for each in hours)
    _report(
        (
            setup,
            [each for seed in range(seeds) for found in of_model(setup, 100 * index + seed, cuts) for each in found],
        )
        for index, setup in enumerate(SETUPS)
    )


if __name__ == "__main__":
    main()
