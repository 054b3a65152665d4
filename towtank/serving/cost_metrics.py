"""A served fleet's cost as Prometheus metrics. They are the figures of `summary.json`, so far and by cluster."""

import time

from prometheus_client import CollectorRegistry, Gauge, Histogram

from towtank.analysis.cost.hours import LOSSES, STATES, Hours
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet import log

_RESOURCES = {"node": "nodeHours", "cpu": "cpuHours", "gpu": "gpuHours"}
_MEANINGS = {
    "provisioned": "of the nodes that existed",
    "used": "of pods in the clusters that were chosen for them",
    "held": "taken for pods in clusters that were not chosen, or not yet",
    "idle": "neither used nor held",
}
# Adding up visits every node and pod, so it gets at most about one part in this many of the wall clock.
_REST_FACTOR, _LEAST_REST = 100, 1.0


class CostMetrics:
    """They are gauges and not counters, because held time moves to used or idle once its cluster is chosen."""

    def __init__(self, registry: CollectorRegistry, hours: Hours, pods: PodTable) -> None:
        def gauge(name: str, text: str, *labels: str) -> Gauge:
            return Gauge(name, text, ("cluster", *labels), "towtank", registry=registry)

        self._hours, self._pods = hours, pods
        self._by_state = {state: gauge(f"{state}_hours", f"Hours {_MEANINGS[state]}.", "resource") for state in STATES}
        self._money = {
            state: gauge(f"{state}_money", f"The price of the hours {_MEANINGS[state]}.") for state in STATES
        }
        self._lost_pods = gauge("lost_pods", "Pods that were preempted, or lost with their node.", "reason")
        self._lost_hours = gauge("lost_hours", "The work that those pods had done.", "reason", "resource")
        self._completion = Histogram(
            "completion_seconds",
            "From submission until the pod shows as Succeeded.",
            ["group"],
            "towtank",
            registry=registry,
            buckets=[2**power for power in range(18)],
        )
        self._unfinished: set[str] = set()
        self._due = 0.0

    def on_submitted(self, record: log.Submitted) -> None:
        if record.template.spec.run_for is not None:
            self._unfinished.add(record.pod)

    def on_pod_written(self, record: log.PodWritten) -> None:
        if record.pod in self._unfinished and (row := self._pods.rows[record.pod]).finished is not None:
            self._unfinished.remove(record.pod)
            self._completion.labels(row.group).observe(row.finished - row.created)

    def refresh_if_due(self, now: float) -> None:
        if time.monotonic() >= self._due:
            began = time.thread_time()
            self.refresh(now)
            self._due = time.monotonic() + max(_LEAST_REST, _REST_FACTOR * (time.thread_time() - began))

    def refresh(self, now: float) -> None:
        for cluster, figures in self._hours.summary(now)["byCluster"].items():
            for state in STATES:
                for resource, key in _RESOURCES.items():
                    self._by_state[state].labels(cluster, resource).set(figures[key][state])
                if "money" in figures:
                    self._money[state].labels(cluster).set(figures["money"][state])
            for reason in LOSSES:
                lost = figures["lostWork"][reason]
                self._lost_pods.labels(cluster, reason).set(lost["pods"])
                for resource, key in _RESOURCES.items():
                    self._lost_hours.labels(cluster, reason, resource).set(lost[key])
