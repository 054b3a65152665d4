"""Small dumps, written as `kubectl get -o json` would print them."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

import pytest

from towtank.replaying.forecast import futures

KUEUE = "kueue.x-k8s.io/v1beta2"
START = 1_800_000_000


@pytest.fixture(autouse=True)
def short_forecasts(monkeypatch):
    """A forecast of so few jobs would otherwise be played a hundred times."""
    monkeypatch.setattr(futures, "_MOST", futures.FEWEST)


class Job(NamedTuple):
    """It takes `gpus` in the LocalQueue main of its team. A time is None if it had not come."""

    team: str
    created: int
    started: int | None
    ended: int | None
    gpus: int = 4


def at(seconds):
    return f"{datetime.fromtimestamp(START + seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


def kueue(kind, name, namespace=None, **spec):
    meta = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": KUEUE, "kind": kind, "metadata": meta, "spec": spec}


def cluster_queue(team, gpus=4, flavor=None, **spec):
    quota = {"name": flavor or team, "resources": [{"name": "nvidia.com/gpu", "nominalQuota": gpus}]}
    groups = [{"coveredResources": ["nvidia.com/gpu"], "flavors": [quota]}]
    spec = {"namespaceSelector": {}, "cohortName": team, "resourceGroups": groups} | spec
    return kueue("ClusterQueue", team, **{key: value for key, value in spec.items() if value is not None})


def local_queue(team, **spec):
    return kueue("LocalQueue", "main", team, **{"clusterQueue": team} | spec)


def workload(index, job):
    def condition(kind, reason, time):
        return {"type": kind, "status": "True", "reason": reason, "message": "", "lastTransitionTime": at(time)}

    gpus = {"nvidia.com/gpu": str(job.gpus)}
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "resources": {"limits": gpus, "requests": gpus}}]}
    pod_set = {"name": "main", "count": 1, "template": {"spec": pod}}
    manifest = kueue("Workload", f"job-job-{index}-0", job.team, queueName="main", priority=0, podSets=[pod_set])
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": f"job-{index}", "uid": f"j{index}", "controller": True}
    manifest["metadata"] |= {"uid": f"w{index}", "creationTimestamp": at(job.created), "ownerReferences": [owner]}
    if job.started is not None:
        assigned = {"name": "main", "count": 1, "flavors": {"nvidia.com/gpu": job.team}, "resourceUsage": gpus}
        conditions = [condition(kind, kind, job.started) for kind in ("QuotaReserved", "Admitted", "PodsReady")]
        conditions += [] if job.ended is None else [condition("Finished", "Succeeded", job.ended)]
        admission = {"clusterQueue": job.team, "podSetAssignments": [assigned]}
        manifest["status"] = {"admission": admission, "conditions": conditions}
    return manifest


def write_dump(path, jobs, teams=("ads", "web"), more=()):
    """Each team has a quota of 4 GPUs, and shares with nobody. The node has room for all."""
    room = {"cpu": "64", "memory": "256Gi", "pods": "110", "nvidia.com/gpu": "32"}
    status = {"allocatable": room, "capacity": room, "conditions": [{"type": "Ready", "status": "True"}]}
    items = [{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node"}, "status": status}, *more]
    for team in teams:
        items.append({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}})
        items += [kueue("ResourceFlavor", team), cluster_queue(team), local_queue(team)]
    items += [workload(index, job) for index, job in enumerate(jobs)]
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    return path
