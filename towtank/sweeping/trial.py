"""One run of a sweep, boiled down to a row of figures."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from towtank.analysis.comparison.metrics import throughput
from towtank.errors import RunError
from towtank.running.batch import run_in_memory
from towtank.scenario.model import Scenario
from towtank.sweeping.axes import Point, at_point, label

# The keys in a summary of what a sweep can bound.
LATENCIES = {"wait": "wait", "scheduling": "schedulingLatency", "queue": "queueLatency"}


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    point: Point
    seed: int


@dataclass(frozen=True)
class Row:
    point: Point
    seed: int
    pods: int
    scheduled: int
    pending: int
    # Pods scheduled a second, from the first submission to the last binding, or to the end if some never had a node.
    throughput: float
    # By each key of `LATENCIES`, the summary's figures in seconds; and those of them that are lower bounds.
    latency: dict[str, dict[str, float]]
    lower_bounds: list[str]
    # As in the summary.
    work: dict[str, int]
    teams: dict[str, dict[str, Any]]
    calls_per_pod: float
    findings: dict[str, int]

    def is_bound(self, latency: str, figure: str) -> bool:
        return f"{LATENCIES[latency]}.{figure}" in self.lower_bounds


def run_trial(trial: Trial) -> Row | RunError:
    """A failure is returned, so that its message leaves a worker as it is."""
    run = run_in_memory(at_point(trial.scenario, trial.point).changed(seed=trial.seed))
    if isinstance(run, RunError):
        return RunError(f"{label((*trial.point, ('seed', str(trial.seed))))}: {run}")
    summary, counts = run.summary, run.summary["pods"]
    return Row(
        trial.point,
        trial.seed,
        pods=counts["created"],
        scheduled=counts["scheduled"],
        pending=counts["pending"],
        throughput=throughput(run),
        latency={name: summary[key] for name, key in LATENCIES.items()},
        lower_bounds=summary["lowerBounds"],
        work=summary["work"],
        teams=summary["teams"],
        calls_per_pod=summary["apiCalls"]["perPod"],
        findings=dict(sorted(Counter(finding.check for finding in run.findings).items())),
    )
