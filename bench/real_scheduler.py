"""How fast the real kube-scheduler places waiting pods when nothing holds it back."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from bench.controlplane import ControlPlane
from towtank.actors.real import klog
from towtank.actors.real.sandbox import Follower

ALLOCATABLE = {"cpu": "16", "memory": "64Gi", "pods": "110"}
REQUESTS = {"cpu": "500m", "memory": "1Gi"}

_STALL_SECONDS = 120


def same_work(nodes: int, pods: int) -> dict[str, Any]:
    """The scenario that gives the model what `pods_per_second` gives the real scheduler."""
    return {
        "apiVersion": "towtank/v1",
        "name": "one-cluster",
        "targets": [{"name": "c", "nodes": [{"name": "node", "count": nodes, "allocatable": ALLOCATABLE}]}],
        "workload": [{"name": "pod", "cluster": "c", "count": pods, "requests": REQUESTS}],
    }


def pods_per_second(bin_dir: Path, nodes: int, pods: int) -> float:
    """From its first attempt to its last binding. Starting the programs and creating the objects do not count."""
    with ControlPlane(bin_dir) as plane:
        status = {"allocatable": ALLOCATABLE, "capacity": ALLOCATABLE}
        spec = {"containers": [{"name": "main", "image": "none", "resources": {"requests": REQUESTS}}]}
        with ThreadPoolExecutor(8) as pool:
            for path, bodies in (
                ("nodes", [{"metadata": {"name": f"node-{index}"}, "status": status} for index in range(nodes)]),
                (
                    "namespaces/default/pods",
                    [{"metadata": {"name": f"pod-{index}"}, "spec": spec} for index in range(pods)],
                ),
            ):
                list(pool.map(partial(plane.call, "POST", f"/api/v1/{path}"), bodies))
        return pods / _seconds_to_bind(plane, plane.start_scheduler(flags=["--vmodule=schedule_one=3"]), pods)


def _seconds_to_bind(plane: ControlPlane, log: Follower, pods: int) -> float:
    """By the scheduler's own log, so that no watch of ours competes with it for the cores."""
    lines: list[str] = []
    bound, progressed = 0, time.monotonic()
    while True:
        time.sleep(1)
        plane.check_alive()
        lines += log.new_lines()
        bindings = [line for line in lines if "Successfully bound pod" in line]
        if len(bindings) >= pods:
            first = klog.parse(next(line for line in lines if "Attempting to schedule pod" in line))
            last = klog.parse(bindings[-1])
            assert first is not None and last is not None
            return last.at - first.at
        if len(bindings) > bound:
            bound, progressed = len(bindings), time.monotonic()
        elif time.monotonic() - progressed > _STALL_SECONDS:
            raise plane.failure(f"kube-scheduler bound only {bound} of {pods} pods; give it more nodes")
