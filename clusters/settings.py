"""The numbers of the model.

Those of Admiralty, Kubernetes and Kueue default to what the released programs use, and the API server's times to what
was measured on a real one. The numbers that belong to a switch or to a run are our own choice.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

# Who can change it in a real fleet: its operator, only a patch upstream, or nobody (it belongs to the model).
Reach = Literal["operator", "patch", "model"]
# A duration may be zero, an interval may not, and a period may also be "never".
Unit = Literal["duration", "interval", "period", "rate", "count", "percent", "fraction", "flag", "strategy"]


def _setting(default: Any, unit: Unit, reach: Reach, help: str) -> Any:
    return field(default=default, metadata={"unit": unit, "reach": reach, "help": help})


@dataclass(frozen=True, slots=True)
class Settings:
    # Admiralty.
    filter_timeout: float = _setting(30.0, "interval", "patch", "How long the proxy's Filter waits for a candidate")
    prebind_timeout: float = _setting(60.0, "interval", "patch", "How long the proxy's PreBind waits for the bind")
    candidate_timeout: float = _setting(30.0, "interval", "patch", "How long a candidate waits to be allowed")
    poll_interval: float = _setting(1.0, "interval", "patch", "Time between polls of a chaperon")
    proxy_qps: float = _setting(5.0, "rate", "patch", "Calls a second from the proxy plugin to each target")
    proxy_burst: int = _setting(10, "count", "patch", "Burst of the proxy plugin's clients")
    self_target_qps: float = _setting(20.0, "rate", "patch", "Calls a second from the proxy plugin to a self Target")
    self_target_burst: int = _setting(30, "count", "patch", "Burst of that client")
    candidate_qps: float = _setting(20.0, "rate", "patch", "Calls a second from the candidate plugin")
    candidate_burst: int = _setting(30, "count", "patch", "Burst of the candidate plugin's client")
    controller_qps: float = _setting(5.0, "rate", "patch", "Calls a second from each client of Admiralty's controllers")
    controller_burst: int = _setting(10, "count", "patch", "Burst of those clients")
    resync: float = _setting(30.0, "period", "patch", "Time between the controllers' passes over all objects")
    heartbeat: float = _setting(
        60.0, "period", "patch", "Time from a virtual node's last status write to its heartbeat"
    )
    uptime: float | None = _setting(
        None, "duration", "model", "How long the source's Admiralty has run at time zero; by default the seed draws it"
    )
    filter_patience: float = _setting(
        1.5, "interval", "patch", "With impatient-filter: how long one target may hold the cycle"
    )
    fan_out: int = _setting(3, "count", "patch", "With bounded-fan-out: how many targets are asked first")
    watch_fallback: float = _setting(
        5.0, "interval", "patch", "With watch-chaperons: time between polls while the watch is quiet"
    )

    # kube-scheduler, in all three roles.
    parallelism: int = _setting(16, "count", "operator", "Filter's workers")
    percentage_of_nodes_to_score: int = _setting(
        0, "percent", "operator", "Filter stops at this share of feasible nodes, but not below 100; 0 adapts"
    )
    initial_backoff: float = _setting(1.0, "interval", "operator", "A pod's backoff after its first failure")
    max_backoff: float = _setting(10.0, "interval", "operator", "The longest backoff")
    unschedulable_timeout: float = _setting(
        300.0, "period", "operator", "How long an unschedulable pod sleeps if no event wakes it"
    )
    proxy_unschedulable_timeout: float = _setting(60.0, "period", "operator", "The same, in the proxy scheduler")
    scheduler_qps: float = _setting(50.0, "rate", "operator", "Calls a second from a scheduler's own client")
    scheduler_burst: int = _setting(100, "count", "operator", "Burst of that client")
    scoring_strategy: str = _setting(
        "LeastAllocated", "strategy", "operator", "LeastAllocated or MostAllocated, among real nodes"
    )
    proxy_scoring_strategy: str = _setting("LeastAllocated", "strategy", "operator", "The same, among targets")

    # Other controllers.
    autoscaler_scan: float = _setting(10.0, "interval", "operator", "Time between the node autoscaler's scans")
    scale_down_after: float = _setting(600.0, "period", "operator", "How long an autoscaled node may stand empty")
    wait_for_pods_ready: float = _setting(
        float("inf"), "period", "operator", "Kueue evicts a workload whose pod has not started after this long"
    )

    # The model.
    read_time: float = _setting(0.006, "interval", "model", "Mean time that an API server takes over a read")
    write_time: float = _setting(0.016, "interval", "model", "Mean time that it takes over a write")
    watch_lag: float = _setting(0.006, "interval", "model", "Mean time from a write to its watch event")
    jitter: float = _setting(0.5, "fraction", "model", "Those three vary evenly by this share, either way")
    pod_start_time: float = _setting(0.0, "duration", "model", "Time from a pod's binding to its containers' start")
    settle: float = _setting(5.0, "duration", "model", "How long a run goes on after its last pod is scheduled")
    logged_scores: int = _setting(10, "count", "model", "How many of an attempt's best nodes have their scores logged")
    skip_idle: bool = _setting(True, "flag", "model", "Skip ticks that have nothing to do; no result depends on it")
