"""The scenarios that are measured at several sizes. `python -m bench.speed.fleets NAME SIZE` prints one."""

import json
import sys
from pathlib import Path
from typing import Any

Data = dict[str, Any]

_GPU = "nvidia.com/gpu"


def kept(name: str) -> str:
    """The path of one of this folder's scenario files."""
    return str(Path(__file__).with_name(f"{name}.yaml"))


def fleet(targets: int, **pods: Any) -> Data:
    nodes = [{"name": "node", "count": 4, "allocatable": {"cpu": 64, "memory": "256Gi"}}]
    return {
        "targets": [{"name": "t", "count": targets, "nodes": nodes}],
        "workload": [{"name": "job", "requests": {"cpu": "100m", "memory": "128Mi"}, **pods}],
    }


def backlog(pods: int) -> Data:
    """So many pods wait in kube-scheduler for one node, which runs 16 at a time."""
    cluster = {"name": "c", "nodes": [{"name": "node", "allocatable": {"cpu": 16, "memory": "64Gi"}}]}
    jobs = {"name": "job", "cluster": "c", "count": pods, "runFor": "30s", "requests": {"cpu": 1}}
    return {"targets": [cluster], "workload": [jobs]}


def central(pods: int) -> Data:
    """So many pods wait in the central scheduler for three nodes, which run 48 at a time."""
    targets = {"name": "w", "count": 3, "nodes": [{"name": "n", "count": 1, "allocatable": {"cpu": 16}}]}
    jobs = {"name": "j", "count": pods, "runFor": "30s", "requests": {"cpu": 1}}
    return {"system": "central", "targets": [targets], "workload": [jobs]}


def shapes(jobs: int) -> Data:
    """So many jobs wait in one queue, which admits eight at a time. No two ask for the same memory."""
    nodes = [{"name": "n", "count": 8, "allocatable": {"cpu": 8, "memory": "64Gi"}}]
    workload = [
        {"name": f"j{index}", "cluster": "c", "queue": "q", "at": index / 2, "runFor": 3600 + 37 * (index % 200)}
        | {"requests": {"cpu": 8, "memory": f"{1000 + index}Mi"}}
        for index in range(jobs)
    ]
    cluster = {"name": "c", "nodes": nodes, "queues": [{"name": "q", "quota": {"cpu": 64, "memory": "1Ti"}}]}
    return {"until": "1000h", "targets": [cluster], "workload": workload}


def queues(count: int) -> Data:
    """So many queues share a cohort for half a day, with two nodes' worth of quota each.

    In turn they ask for 0.4, 0.8, 1.2 and 1.6 times that, so some borrow and others reclaim. The work, like the nodes,
    grows with the queues.
    """
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
    cluster = {
        "name": "c",
        "nodes": [{"name": "n", "count": 2 * count, "allocatable": {_GPU: 8}}],
        "queues": [
            {"name": f"q{index}", "cohort": "all", "quota": {_GPU: 16}, "preemption": preemption}
            for index in range(count)
        ],
    }
    workload = [
        {"name": f"q{index}", "cluster": "c", "queue": f"q{index}", "requests": {_GPU: 8}}
        | {"arrivals": {"pattern": "poisson", "rate": 2 * 0.4 * (1 + index % 4) / 7200, "for": "12h"}}
        | {"runFor": {"distribution": "exponential", "mean": "2h"}}
        for index in range(count)
    ]
    return {"until": "12h", "targets": [cluster], "workload": workload}


if __name__ == "__main__":
    make = {each.__name__: each for each in (backlog, central, shapes, queues)}[sys.argv[1]]
    print(json.dumps({"apiVersion": "towtank/v1", **make(int(sys.argv[2]))}))
