"""Measures the time and the memory that reading a long history takes.

    python -m bench.large_history --workloads 50000

It writes a dump as kubectl prints one, of jobs that each have their own name, command and environment, and reads it in
a fresh process.
"""

import argparse
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from textwrap import indent
from typing import Any

from towtank.importing.history import HistoryRequest
from towtank.importing.replayable import read_history

_GROUP, _GPU = "kueue.x-k8s.io", "nvidia.com/gpu"
_TEAMS, _NODES, _START, _MONTH = 100, 1000, 1_750_000_000, 30 * 86_400

Json = dict[str, Any]


def _kueue(kind: str, name: str, spec: Json, **metadata: Any) -> Json:
    return {"apiVersion": f"{_GROUP}/v1beta2", "kind": kind, "metadata": {"name": name, **metadata}, "spec": spec}


def _time(seconds: float) -> str:
    return datetime.fromtimestamp(_START + int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _cluster() -> Iterator[Json]:
    room = {"cpu": "96", "memory": "1Ti", _GPU: "8", "pods": "110"}
    for index in range(_NODES):
        yield {"apiVersion": "v1", "kind": "Node", "metadata": {"name": f"n-{index}"}, "status": {"allocatable": room}}
    yield _kueue("ResourceFlavor", "h100", {})
    quota = {"cpu": "960", "memory": "10Ti", _GPU: "80"}
    flavor = {"name": "h100", "resources": [{"name": name, "nominalQuota": most} for name, most in quota.items()]}
    groups = [{"coveredResources": list(quota), "flavors": [flavor]}]
    for team in (f"team-{index}" for index in range(_TEAMS)):
        yield _kueue("ClusterQueue", team, {"cohortName": "all", "namespaceSelector": {}, "resourceGroups": groups})
        yield _kueue("LocalQueue", "main", {"clusterQueue": team}, namespace=team)


def _workload(index: int, created: float, chance: random.Random) -> Json:
    name, team, uid = f"train-{index}", f"team-{chance.randrange(_TEAMS)}", str(uuid.UUID(int=chance.getrandbits(128)))
    count, gpus = chance.choice([1, 1, 2, 4]), chance.choice([1, 2, 4, 8])
    requests = {"cpu": str(8 * gpus), "memory": f"{chance.randrange(8, 64) * gpus}Gi", _GPU: str(gpus)}
    container = {
        "name": "main",
        "image": f"registry.example/{team}/train:{uid[:8]}",
        "imagePullPolicy": "IfNotPresent",
        "command": ["python", "train.py", f"--run={uid}"],
        "env": [{"name": key, "value": f"{name}/{key}"} for key in ("OUTPUT", "RUN_NAME")],
        "resources": {"requests": requests, "limits": requests},
        "terminationMessagePath": "/dev/termination-log",
        "terminationMessagePolicy": "File",
    }
    pod: Json = {
        "containers": [container],
        "restartPolicy": "Never",
        "dnsPolicy": "ClusterFirst",
        "securityContext": {},
    }
    pod |= {"schedulerName": "default-scheduler", "terminationGracePeriodSeconds": 30}
    template = {"metadata": {"labels": {"batch.kubernetes.io/job-name": name}}, "spec": pod}
    spec: Json = {"active": True, "priority": 0, "queueName": "main"}
    spec["podSets"] = [{"name": "main", "count": count, "template": template}]
    admitted = created + chance.expovariate(1 / 60)
    ready = admitted + 1 + chance.expovariate(1 / 20)
    times = {"QuotaReserved": admitted, "Admitted": admitted, "PodsReady": ready}
    times["Finished"] = ready + chance.expovariate(1 / 3600)
    common: Json = {"status": "True", "observedGeneration": 1, "message": f"Quota reserved in ClusterQueue {team}"}
    conditions = [
        {"type": kind, "reason": "Succeeded" if kind == "Finished" else kind, "lastTransitionTime": _time(at)} | common
        for kind, at in times.items()
    ]
    usage = {"cpu": str(8 * gpus * count), "memory": requests["memory"], _GPU: str(gpus * count)}
    assignment = {"name": "main", "count": count, "flavors": dict.fromkeys(usage, "h100"), "resourceUsage": usage}
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": True}
    metadata = {"namespace": team, "uid": uid[::-1], "creationTimestamp": _time(created), "ownerReferences": [owner]}
    labels = {f"{_GROUP}/job-uid": uid}
    workload = _kueue("Workload", f"job-{name}-{uid[:5]}", spec, labels=labels, resourceVersion=str(index), **metadata)
    admission = {"clusterQueue": team, "podSetAssignments": [assignment]}
    return workload | {"status": {"admission": admission, "conditions": conditions}}


def write_dump(path: Path, workloads: int) -> None:
    chance = random.Random(1)
    with path.open("w") as file:
        file.write('{\n    "apiVersion": "v1",\n    "items": [')
        jobs = (_workload(index, index * _MONTH / workloads, chance) for index in range(workloads))
        for place, item in enumerate(each for items in (_cluster(), jobs) for each in items):
            file.write(",\n" if place else "\n")
            file.write(indent(json.dumps(item, indent=4, sort_keys=True), " " * 8))
        file.write('\n    ],\n    "kind": "List"\n}\n')


def measure(path: Path) -> None:
    began = time.perf_counter()
    jobs = read_history(HistoryRequest("large", [str(path)])).history.jobs
    wall, used = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF)
    peak = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    size, cpu = path.stat().st_size / 2**20, used.ru_utime + used.ru_stime
    print(f"{len(jobs):,} Workloads in {size:,.0f} MiB: {wall:.1f} s ({cpu:.1f} s of CPU), {peak:,.0f} MiB at most")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", type=int, default=50_000)
    parser.add_argument("--read", type=Path, metavar="DUMP", help="Read this dump, and write none.")
    arguments = parser.parse_args()
    if arguments.read:
        measure(arguments.read)
        return
    with tempfile.TemporaryDirectory() as folder:
        write_dump(path := Path(folder, "dump.json"), arguments.workloads)
        subprocess.run([sys.executable, "-m", "bench.large_history", "--read", path], check=True)


if __name__ == "__main__":
    main()
