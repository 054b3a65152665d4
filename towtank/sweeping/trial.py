"""One run of a sweep, boiled down to a row of figures."""

from collections import Counter
from dataclasses import dataclass

from towtank.errors import RunError
from towtank.running.batch import run_in_memory
from towtank.scenario.model import Scenario
from towtank.sweeping.axes import Point, at_point, label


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
    # Pods scheduled a second, from the first submission to the last binding, or to the end if some still wait.
    throughput: float
    # By "queue" or "scheduling": p50, p90, p99 and max, in seconds.
    latency: dict[str, dict[str, float]]
    calls_per_pod: float
    findings: dict[str, int]


def run_trial(trial: Trial) -> Row | RunError:
    """A failure is returned, so that its message leaves a worker as it is."""
    run = run_in_memory(at_point(trial.scenario, trial.point).changed(seed=trial.seed))
    if isinstance(run, RunError):
        return RunError(f"{label((*trial.point, ('seed', str(trial.seed))))}: {run}")
    summary, counts = run.summary, run.summary["pods"]
    bindings = [pod.scheduled for pod in run.pods.values() if pod.scheduled is not None]
    last = summary["modelSeconds"] if counts["pending"] else max(bindings, default=0.0)
    span = last - min((pod.created for pod in run.pods.values()), default=0.0)
    return Row(
        trial.point,
        trial.seed,
        counts["created"],
        counts["scheduled"],
        counts["pending"],
        len(bindings) / span if span > 0 else 0.0,
        {"queue": summary["queueLatency"], "scheduling": summary["schedulingLatency"]},
        summary["apiCalls"]["perPod"],
        dict(sorted(Counter(finding.check for finding in run.findings).items())),
    )
