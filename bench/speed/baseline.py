"""Kueue's own `baseline` benchmark as a scenario, and the figures that its runner reports, from a result folder.

Five cohorts have six queues each, and each queue gets 500 Workloads of three classes within a minute. Upstream runs
bare Workloads on a Kueue without webhooks or job controllers. The model has no bare Workloads, so each is a lone
pod, on a node that has room for all. A Job would measure the Job controller's rate limit instead. A pod that is
preempted is replaced, and so loses its place in the queue, unlike upstream's Workload.

`python -m bench.speed.baseline [SHARE]` prints the scenario.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from towtank import log
from towtank.analysis.reader import SavedRun


class _Class(NamedTuple):
    number: int
    every: float
    run_for: float
    priority: int
    cpu: int


_CLASSES = {
    "small": _Class(number=350, every=0.1, run_for=0.2, priority=50, cpu=1),
    "medium": _Class(number=100, every=0.5, run_for=0.5, priority=100, cpu=5),
    "large": _Class(number=50, every=1.2, run_for=1.0, priority=200, cpu=20),
}
_COHORTS, _QUEUES_IN_COHORT, _QUOTA, _BORROWING_LIMIT = 5, 6, 20, 100
_ALL_QUOTA = _COHORTS * _QUEUES_IN_COHORT * _QUOTA
# Upstream's client makes 50 calls a second, with a burst of 100, and needs one to admit a Workload. For a pod, Kueue
# makes nine on that client: it also creates and finishes the Workload, lifts the gate and finalizers, and sends Events.
_QPS, _BURST, _CALLS_FOR_ONE = 50, 100, 9
_NO_LIMIT = 100_000


def scenario(share: float = 1.0) -> dict[str, Any]:
    """With a `share`, only the first part of each class arrives."""
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
    cohorts = {
        f"cq{cohort}x{index}": f"cohort{cohort}" for cohort in range(_COHORTS) for index in range(_QUEUES_IN_COHORT)
    }
    limits = {"quota": {"cpu": _QUOTA}, "borrowingLimit": {"cpu": _BORROWING_LIMIT}, "preemption": preemption}
    cluster = {
        "name": "c",
        "nodes": [{"name": "node", "allocatable": {"cpu": _NO_LIMIT, "pods": _NO_LIMIT}}],
        "queues": [{"name": name, "cohort": cohort, **limits} for name, cohort in cohorts.items()],
    }
    workload = [
        {"name": f"{name}-{queue}", "cluster": "c", "kind": "Deployment", "queue": queue}
        | {"count": max(1, round(each.number * share)), "at": each.every, "every": each.every}
        | {"workloadPriority": each.priority, "runFor": each.run_for, "requests": {"cpu": each.cpu}}
        for queue in cohorts
        for name, each in _CLASSES.items()
    ]
    settings = {"kueue-qps": _QPS * _CALLS_FOR_ONE, "kueue-burst": _BURST * _CALLS_FOR_ONE, "workload-workers": 5}
    # None of these holds upstream's benchmark back, since it has no webhooks and no pods.
    settings |= dict.fromkeys(("job-write-rate", "scheduler-qps", "scheduler-burst"), _NO_LIMIT)
    return {"targets": [cluster], "workload": workload, "settings": settings | {"wait-for-pods-ready": "never"}}


def figures(folder: Path) -> str:
    """As upstream counts them: the time to a Workload's last admission, and the mean share of all quota in use."""
    created: dict[str, float] = {}
    admitted: dict[str, float] = {}
    holding: set[str] = set()
    cpu_seconds = end = 0.0
    for record in SavedRun(folder).records():
        if isinstance(record, log.WorkloadWritten):
            created.setdefault(job := record.pod.partition(".")[0], record.at)
            holds = record.admitted and not (record.finished or record.gone)
            if holds and job not in holding:
                holding.add(job)
                admitted[job] = record.at
            elif not holds and job in holding:
                holding.remove(job)
                cpu_seconds += _CLASSES[job.partition("-")[0]].cpu * (record.at - admitted[job])
                end = record.at
    waits = defaultdict(list)
    for job, at in admitted.items():
        waits[job.partition("-")[0]].append(at - created[job])
    by_class = ", ".join(f"{name} {fmean(waits[name]):.1f} s" for name in _CLASSES)
    return f"all done at {end:.0f} s; admitted after {by_class}; {cpu_seconds / end / _ALL_QUOTA:.0%} of the quota used"


if __name__ == "__main__":
    print(json.dumps({"apiVersion": "towtank/v1", **scenario(*map(float, sys.argv[1:]))}))
