"""The figures by which two runs are compared, and when one of them is a regression."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from towtank.errors import InputError
from towtank.results.folder import SUMMARY
from towtank.results.reader import SavedRun


class Metric(NamedTuple):
    name: str
    label: str
    # None if the run does not have it, as an observed incident has no API calls.
    read: Callable[[SavedRun], float | None]
    digits: int = 0
    # 1 if more is worse, -1 if more is better, 0 if neither.
    worse: int = 1
    # A smaller change is no regression, however large its share.
    noise: float = 0.0
    # `--threshold` watches it unless others are named.
    watched: bool = False


def _at(*keys: str) -> Callable[[SavedRun], float | None]:
    def read(run: SavedRun) -> float | None:
        value: Any = run.summary
        for key in keys:
            if (value := value.get(key) if isinstance(value, dict) else value) is None:
                return None
        if not isinstance(value, int | float):
            raise InputError(f"{run.path / SUMMARY} is damaged: {'.'.join(keys)} is no number; run the scenario again")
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
        f"{name}-{rank}", f"{name} latency {rank} (s)", _at(f"{name}Latency", rank), 2, 1, 0.1, rank in ("p50", "p99")
    )
    for name in ("queue", "scheduling")
    for rank in ("p50", "p90", "p99", "max")
]
METRICS = {
    metric.name: metric
    for metric in (
        Metric("created", "pods submitted", _at("pods", "created"), worse=0),
        Metric("scheduled", "pods scheduled", _at("pods", "scheduled"), worse=-1, watched=True),
        Metric("pending", "pods still waiting", _at("pods", "pending"), watched=True),
        *_LATENCIES,
        Metric("throughput", "throughput (pods a minute)", _throughput, 1, -1, watched=True),
        Metric("makespan", "longest workflow (s)", _makespan, 1, noise=0.1, watched=True),
        Metric("api-calls", "API calls", _at("apiCalls", "total")),
        Metric("api-calls-per-pod", "API calls a pod", _at("apiCalls", "perPod"), 1, noise=1, watched=True),
        Metric("wasted-cpu", "CPU seconds held by losers", _at("waste", "cpuSeconds"), noise=1),
        Metric("wasted-gpu", "GPU seconds held by losers", _at("waste", "gpuSeconds"), noise=1),
    )
}


@dataclass(frozen=True)
class Pair:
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
        return a, b, f"x{self.b / self.a:,.0f}" if self.percent >= 900 else f"{self.percent:+.1f}%"
