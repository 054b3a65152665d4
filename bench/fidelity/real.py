"""The real side: does to a real cluster what a scenario says, and waits until the scheduler has seen it.

Pods and nodes are sent as they were drawn, and not through the converter, since how the model reads them is under test.
"""

import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus

from bench.controlplane import ApiError, ControlPlane
from bench.fidelity import draw, model
from bench.fidelity.draw import Data
from bench.fidelity.model import Attempt, split_strategy
from towtank.actors.real import klog
from towtank.clusters.kube.objects import PersistentVolumeClaim
from towtank.running.real.objects import to_create
from towtank.scenario.tuning import fit_config, parse_setting

_PATIENCE = 120.0
_POLL = 0.01
# How long the scheduler must have had nothing to do, beyond a backoff, to count as at rest.
_MARGIN = 0.3
_FLAGS = ["--vmodule=schedule_one=10,scheduling_queue=5,eventhandlers=4,preemption=2"]


class SchedulerLog:
    """Follows what the real scheduler says that it does. Scores and queue moves show nowhere else."""

    def __init__(self) -> None:
        # In the order in which they ended.
        self.attempts: list[Attempt] = []
        # How often the scheduler's handlers saw each thing, such as ("Add event for node", "a").
        self.seen: Counter[tuple[str, str]] = Counter()
        # Pods that are being tried, or are in the active or the backoff queue.
        self.busy: set[str] = set()
        self._open: dict[str, Attempt] = {}

    def take(self, line: str) -> None:
        if (parts := klog.parse(line)) is None:
            return
        _, said, fields = parts
        pod = fields.get("pod", "").rpartition("/")[2]
        if " event for " in said:
            self.seen[said, pod or fields.get("node", "")] += 1
        match said:
            case "Attempting to schedule pod":
                self._open[pod] = Attempt(pod)
            case "Plugin scored node for pod":
                self._open[pod].scores.setdefault(fields["node"], {})[fields["plugin"]] = int(fields["score"])
            case "Preemptor Pod preempted victim Pod":
                self._open[pod].victims.add(fields["victim"].rpartition("/")[2])
            case "Successfully bound pod to node":
                self._open[pod].node = fields["node"]
                self.attempts.append(self._open.pop(pod))
                self.busy.discard(pod)
            case "Unable to schedule pod; no fit; waiting" | "Error scheduling pod; retrying":
                self._open[pod].message = fields["err"]
                self.attempts.append(self._open.pop(pod))
            case "Pod moved to an internal scheduling queue":
                (self.busy.discard if fields["queue"] == "Unschedulable" else self.busy.add)(pod)
            case "Delete event for unscheduled pod" if pod not in self._open:
                self.busy.discard(pod)


class RealCluster:
    def __init__(self, plane: ControlPlane) -> None:
        self._plane, self._call = plane, plane.call
        self.nodes: dict[str, Data] = {}
        self.pods: dict[str, Data] = {}
        # The nodes of the pods that run, oldest first.
        self.running: dict[str, str] = {}
        self._started = 0
        for thing in model.first_objects():
            # The control plane has the default namespace already, and each other one comes with its account.
            if thing.name != "default":
                plane.create(*to_create(thing))
        sandbox = {"metadata": {"name": draw.RUNTIME_CLASS}, "handler": "none", "overhead": {"podFixed": draw.OVERHEAD}}
        self._call("POST", "/apis/node.k8s.io/v1/runtimeclasses", sandbox)

    def start_scheduler(self, backoff: int, strategy: str) -> None:
        name, weights = split_strategy(strategy)
        fit = fit_config(name, parse_setting("scoring-resources", weights))
        config = {
            "podInitialBackoffSeconds": backoff,
            "podMaxBackoffSeconds": backoff,
            "profiles": [{"schedulerName": "default-scheduler", "pluginConfig": [fit]}],
        }
        self._lines = self._plane.start_scheduler(config, _FLAGS)
        self.log, self._backoff, self._handled = SchedulerLog(), backoff, 0

    def add_node(self, node: Data) -> None:
        self.nodes[node["name"]] = node
        body = {
            "metadata": {"name": node["name"], "labels": node["labels"]},
            "spec": {"taints": node["taints"], "unschedulable": node["unschedulable"]},
            "status": {"allocatable": node["allocatable"], "capacity": node["allocatable"]},
        }
        self._call("POST", "/api/v1/nodes", body)
        self._wait_for("Add event for node", node["name"])

    def patch_node(self, name: str, patch: Data) -> None:
        self._call("PATCH", f"/api/v1/nodes/{name}", patch)

    def add_volume(self, claim: str) -> Callable[[], None]:
        """Returns the function that adds its claim, which is bound from the start."""
        volume, bound = to_create(PersistentVolumeClaim(name=claim, namespace="default"))
        self._plane.create(volume)
        return lambda: self._plane.create(bound)

    def submit(self, pod: Data) -> Attempt:
        """Returns its first attempt."""
        name, earlier = pod["name"], len(self.log.attempts)
        self.pods[name] = pod
        body = {
            "metadata": {"name": name, "labels": pod["labels"]},
            "spec": pod["spec"] | {"terminationGracePeriodSeconds": 0},
        }
        self._call("POST", f"/api/v1/namespaces/{pod['namespace']}/pods", body)
        self._wait(f"try {name}", lambda: any(each.pod == name for each in self.log.attempts[earlier:]))
        attempt = next(each for each in self.log.attempts[earlier:] if each.pod == name)
        for victim in attempt.victims:
            self._wait_for("Delete event for scheduled pod", victim)
        if attempt.node:
            self._wait_for("Update event for scheduled pod", name)
        return attempt

    def delete(self, name: str) -> None:
        bound = self.running.pop(name, None) is not None
        self._call("DELETE", self._pod_path(name))
        del self.pods[name]
        self._wait_for(f"Delete event for {'scheduled' if bound else 'unscheduled'} pod", name)

    def settle(self) -> None:
        """Wait until no pod is due for an attempt, and the last backoff has run out."""
        attempts, rested = len(self.log.attempts), time.monotonic() + self._backoff + _MARGIN

        def at_rest() -> bool:
            nonlocal attempts, rested
            if self.log.busy or len(self.log.attempts) > attempts:
                attempts, rested = len(self.log.attempts), time.monotonic() + self._backoff + _MARGIN
            return time.monotonic() > rested

        self._wait("come to rest", at_rest)

    def clear(self) -> None:
        for name in [name for name in self.pods if name not in self.running] + list(self.running):
            self.delete(name)
        self._call("DELETE", "/api/v1/nodes")
        for name in self.nodes:
            self._wait_for("Delete event for node", name)
        self.nodes.clear()

    def _wait_for(self, event: str, name: str) -> None:
        self._wait(f"log {event!r} {name}", lambda: self.log.seen[event, name] > 0)

    def _wait(self, what: str, done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _PATIENCE
        while True:
            self._follow()
            if done():
                return
            self._plane.check_alive()
            if time.monotonic() > deadline:
                raise self._plane.failure(f"kube-scheduler did not {what} within {_PATIENCE:.0f} s")
            time.sleep(_POLL)

    def _follow(self) -> None:
        """Read on in the log, and stand in for the kubelets."""
        for line in self._lines.new_lines():
            self.log.take(line)
        news, self._handled = self.log.attempts[self._handled :], len(self.log.attempts)
        victims = {victim for attempt in news for victim in attempt.victims}
        for attempt in news:
            if attempt.node and attempt.pod not in victims:
                self._start(attempt.pod, attempt.node)
        for victim in victims:
            self.running.pop(victim, None)
            self.pods.pop(victim, None)

    def _start(self, name: str, node: str) -> None:
        # Preemption spares the older pod, and an API server keeps only whole seconds: so give each its own.
        self._started += 1
        started = datetime.fromtimestamp(self._started, UTC).isoformat()
        status = {"phase": "Running", "startTime": started}
        try:
            self._call("PATCH", f"{self._pod_path(name)}/status", {"status": status})
        except ApiError as error:
            # If it has been preempted already, the log is about to say so.
            if error.status != HTTPStatus.NOT_FOUND:
                raise
        self.running[name] = node

    def _pod_path(self, name: str) -> str:
        return f"/api/v1/namespaces/{self.pods[name]['namespace']}/pods/{name}"
