"""The numbers of Kubernetes, and of the model itself. Each system adds its own in a subclass.

The scheduler's and the autoscaler's default to what the released programs use, and the API server's times to what was
measured on a real one. Those that only concern a run are our own choice.
"""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

# Who can change it in a real fleet: its operator, only a patch upstream, or nobody (it belongs to the model).
Reach = Literal["operator", "patch", "model"]
# A duration may be zero, an interval may not, and a period may also be "never".
Unit = Literal[
    "duration",
    "interval",
    "period",
    "rate",
    "count",
    "percent",
    "fraction",
    "flag",
    "strategy",
    "weights",
    "dispatcher",
]
# Each is the name of a resource, and its weight in a score.
Weights = tuple[tuple[str, int], ...]
CPU_AND_MEMORY: Weights = (("cpu", 1), ("memory", 1))


def setting(default: Any, unit: Unit, reach: Reach, help: str) -> Any:
    return field(default=default, metadata={"unit": unit, "reach": reach, "help": help})


@dataclass(frozen=True)
class KubeSettings:
    # kube-scheduler, in every role.
    parallelism: int = setting(16, "count", "operator", "Filter's workers")
    percentage_of_nodes_to_score: int = setting(
        0, "percent", "operator", "Filter stops at this share of feasible nodes, but not below 100; 0 adapts"
    )
    initial_backoff: float = setting(1.0, "interval", "operator", "A pod's backoff after its first failure")
    max_backoff: float = setting(10.0, "interval", "operator", "The longest backoff")
    unschedulable_timeout: float = setting(
        300.0, "period", "operator", "How long an unschedulable pod sleeps if no event wakes it"
    )
    scheduler_qps: float = setting(50.0, "rate", "operator", "Calls a second from a scheduler's own client")
    scheduler_burst: int = setting(100, "count", "operator", "Burst of that client")
    scoring_strategy: str = setting(
        "LeastAllocated", "strategy", "operator", "LeastAllocated or MostAllocated, among real nodes"
    )
    scoring_resources: tuple[tuple[str, int], ...] = setting(
        CPU_AND_MEMORY, "weights", "operator", "The resources that count in that strategy, and their weights"
    )

    # The node autoscaler.
    autoscaler_scan: float = setting(10.0, "interval", "operator", "Time between the node autoscaler's scans")
    scale_down_after: float = setting(600.0, "period", "operator", "How long an autoscaled node may stand empty")
    scale_down_delay_after_add: float = setting(
        600.0, "duration", "operator", "How long the autoscaler removes no node after it has ordered one"
    )

    # The model.
    read_time: float = setting(0.006, "interval", "model", "Mean time that an API server takes over a read")
    write_time: float = setting(0.016, "interval", "model", "Mean time that it takes over a write")
    watch_lag: float = setting(0.006, "interval", "model", "Mean time from a write to its watch event")
    jitter: float = setting(0.5, "fraction", "model", "Those three vary evenly by this share, either way")
    job_write_rate: float = setting(
        110.0, "rate", "model", "Writes a second that an API server gets through for Jobs and Workloads"
    )
    pod_start_time: float = setting(0.0, "duration", "model", "Time from a pod's binding to its containers' start")
    settle: float = setting(5.0, "duration", "model", "How long a run goes on after its work is done")
    logged_scores: int = setting(10, "count", "model", "How many of an attempt's best nodes have their scores logged")
    skip_idle: bool = setting(True, "flag", "model", "Skip ticks that have nothing to do; no result depends on it")

    @classmethod
    def of(cls, settings: "KubeSettings") -> Self:
        """A fleet's settings are of every system's class at once. This tells the type checker so."""
        assert isinstance(settings, cls)
        return settings
