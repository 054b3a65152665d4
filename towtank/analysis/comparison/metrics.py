"""The figures by which two runs are compared, and when one of them is a regression.

A run's screen and report take their waste and makespans from here too, so that all three show the same.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from towtank.analysis.reader import SavedRun
from towtank.analysis.results import SUMMARY
from towtank.errors import InputError

# What was held or done for a pod in targets that were not chosen: the metric, its key in the summary's `waste`, its
# unit, what happened to it, and the largest change that is not a regression.
WASTE = (
    ("wasted-cpu", "cpuSeconds", "CPU second", "held", 1),
    ("wasted-gpu", "gpuSeconds", "GPU second", "held", 1),
    ("wasted-nodes", "nodesAdded", "node", "added", 0),
    ("wasted-preemptions", "podsPreempted", "pod", "preempted", 0),
)
_WORKFLOWS_SHOWN = 5


def waste_figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """Each amount that is not zero, with its label: `("4", "nodes added")`."""
    amounts = ((round(summary["waste"][key]), unit, verb) for _, key, unit, verb, _ in WASTE)
    return [(f"{amount:,}", f"{unit}{'s' * (amount != 1)} {verb}") for amount, unit, verb in amounts if amount]


def makespan_figures(summary: dict[str, Any]) -> list[tuple[str, str]]:
    """The names and makespans of the longest workflows. Unfinished ones come first."""

    def text(flow: dict[str, Any]) -> str:
        if flow["makespan"] is None:
            return f"unfinished, {flow['finished']} of {flow['pods']} pods done"
        return f"{flow['makespan']:,.1f} s"

    longest = sorted(summary["workflows"], key=lambda flow: (flow["makespan"] is not None, -(flow["makespan"] or 0)))
    return [(flow["name"], text(flow)) for flow in longest[:_WORKFLOWS_SHOWN]]


class Metric(NamedTuple):
    name: str
    label: str
    # None if the run does not have it, as an observed incident has no API calls.
    read: Callable[[SavedRun], float | None]
    digits: int = 0
    # 1 if more is worse, -1 if more is better, 0 if neither.
    worse: int = 1
    # A change up to this size is never a regression, however large it is in percent.
    noise: float = 0.0
    # Whether `--threshold` judges it when no `--metric` is given.
    watched: bool = False


def _from_summary(*keys: str) -> Callable[[SavedRun], float | None]:
    def read(run: SavedRun) -> float | None:
        value: Any = run.summary
        for key in keys:
            if (value := value.get(key) if isinstance(value, dict) else value) is None:
                return None
        if not isinstance(value, int | float):
            raise InputError(
                f"{run.path / SUMMARY} is damaged: {'.'.join(keys)} is not a number; run the scenario again"
            )
        return value

    return read


def _throughput(run: SavedRun) -> float:
    """From the first submission to the last binding, or to the end if pods were still waiting."""
    rows = run.pods.values()
    if not (times := [row.scheduled for row in rows if row.scheduled is not None]):
        return 0.0
    span = (run.end if any(row.waiting for row in rows) else max(times)) - min(row.created for row in rows)
    return round(60 * len(times) / max(span, 0.001), 3)


def _makespan(run: SavedRun) -> float | None:
    """Unknown while any workflow is unfinished."""
    known = [flow.makespan for flow in run.workflows if flow.makespan is not None]
    return max(known) if known and len(known) == len(run.workflows) else None


_LATENCIES = [
    Metric(
        f"{name}-{rank}",
        f"{name} latency {rank} (s)",
        _from_summary(f"{name}Latency", rank),
        2,
        1,
        0.1,
        rank in ("p50", "p99"),
    )
    for name in ("queue", "scheduling")
    for rank in ("p50", "p90", "p99", "max")
]
METRICS = {
    metric.name: metric
    for metric in (
        Metric("created", "pods submitted", _from_summary("pods", "created"), worse=0),
        Metric("scheduled", "pods scheduled", _from_summary("pods", "scheduled"), worse=-1, watched=True),
        Metric("pending", "pods still waiting", _from_summary("pods", "pending"), watched=True),
        *_LATENCIES,
        Metric("throughput", "throughput (pods a minute)", _throughput, 1, -1, watched=True),
        Metric("makespan", "longest makespan (s)", _makespan, 1, noise=0.1, watched=True),
        Metric("api-calls", "API calls", _from_summary("apiCalls", "total")),
        Metric("api-calls-per-pod", "API calls a pod", _from_summary("apiCalls", "perPod"), 1, noise=1, watched=True),
        *(
            Metric(name, f"{unit}s {verb} in vain", _from_summary("waste", key), noise=noise)
            for name, key, unit, verb, noise in WASTE
        ),
    )
}


@dataclass(frozen=True)
class MetricChange:
    """One metric's value in run A and in run B."""

    metric: Metric
    a: float | None
    b: float | None

    @property
    def percent(self) -> float | None:
        """How much B differs from A. None if A is zero, or either is unknown."""
        return None if not self.a or self.b is None else 100 * (self.b - self.a) / self.a

    @property
    def verdict(self) -> str:
        if self.a is None or self.b is None or not self.metric.worse or abs(self.b - self.a) <= self.metric.noise:
            return ""
        return "worse" if (self.b - self.a) * self.metric.worse > 0 else "better"

    def regressed(self, threshold: float) -> bool:
        return self.verdict == "worse" and (self.percent is None or round(abs(self.percent), 9) > threshold)

    def cells(self) -> tuple[str, str, str]:
        a, b = ("n/a" if value is None else f"{value:,.{self.metric.digits}f}" for value in (self.a, self.b))
        if self.a is None or self.b is None or a == b:
            return a, b, ""
        if self.percent is None:
            return a, b, "from 0"
        # Only a fall to zero is shown as -100%.
        percent = max(self.percent, -99.9) if self.b else self.percent
        return a, b, f"x{self.b / self.a:,.0f}" if percent >= 900 else f"{percent:+.1f}%"
