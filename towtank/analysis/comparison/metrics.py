"""The figures by which runs are compared.

A run's screen and report take their waste and makespans from here too, so that all three show the same.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from towtank.analysis.comparison.sides import Amended, Result, end_of, has_more_unpriced
from towtank.analysis.cost.hours import LOSSES, STATES
from towtank.analysis.figures import WAIT_FIGURES
from towtank.analysis.latency import LATENCY_FIGURES
from towtank.analysis.pods import PodResult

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
    read: Callable[[Result], float | None]
    digits: int = 0
    # 1 if more is worse, -1 if more is better, 0 if neither.
    worse: int = 1
    # A change up to this size is never a regression, however large it is in percent.
    negligible: float = 0.0
    # Whether `--threshold` judges it when no `--metric` is given.
    watched: bool = False
    # Whether tables have a row for it when it is not judged. JSON has them all.
    shown: bool = True
    # Whether the true figure may be higher, because work was left undone.
    is_bound: Callable[[Result], bool] = lambda run: False
    # Whether the run has the work that it is about. If so, a figure that is missing is unknown.
    applies: Callable[[Result], bool] = lambda run: True
    is_wait: bool = False
    is_finding: bool = False
    # This is the unit of a difference, unless the label names what is counted.
    unit: str = ""

    def samples(self, runs: Sequence[Result]) -> list[float]:
        """Empty if it is unknown for any run: a mean of only the runs that have it would flatter them."""
        values = [self.read(run) for run in runs if self.applies(run)]
        return [] if None in values else [value for value in values if value is not None]


def _from_summary(*keys: str) -> Callable[[Result], float | None]:
    def read(run: Result) -> float | None:
        value: Any = run.summary
        for key in keys:
            if (value := value.get(key) if isinstance(value, dict) else value) is None:
                return None
        if not isinstance(value, int | float):
            raise ValueError(f"{'.'.join(keys)} is not a number")
        return value

    return read


def _listed_as_bound(figure: str) -> Callable[[Result], bool]:
    return lambda run: figure in run.summary.get("lowerBounds", ())


def _first_pods(run: Result) -> list[PodResult]:
    """A fleet that loses pods must not get credit for scheduling their replacements."""
    return [row for row in run.pods.values() if not row.replaces]


def throughput(run: Result) -> float:
    """Pods a second, from the first submission to the last binding, or to the end if pods never had a node."""
    rows = _first_pods(run)
    if not (times := [row.scheduled for row in rows if row.scheduled is not None]):
        return 0.0
    last = end_of(run) if any(row.scheduled is None and row.deleted is None for row in rows) else max(times)
    return len(times) / max(last - min(row.created for row in rows), 0.001)


def _makespan(run: Result) -> float | None:
    """Unknown while any workflow is unfinished."""
    makespans = [flow["makespan"] for flow in run.summary.get("workflows", ())]
    return max(makespans) if makespans and None not in makespans else None


def _total(*paths: Sequence[str]) -> Callable[[Result], float | None]:
    """The sum of several figures of the summary, which is unknown if any of them is."""

    def read(run: Result) -> float | None:
        amounts = [_from_summary(*keys)(run) for keys in paths]
        return None if None in amounts else sum(filter(None, amounts))

    return read


def _count(*keys: str) -> Callable[[Result], float | None]:
    return _total(*(("work", key) for key in keys))


_WAITS = [
    Metric(
        f"wait-{name}",
        f"wait {name} (s)",
        _from_summary("wait", name),
        digits=2,
        negligible=0.1,
        watched=name != "max",
        is_bound=_listed_as_bound(f"wait.{name}"),
        is_wait=True,
        unit="s",
    )
    for name in WAIT_FIGURES
]
UNDONE = Metric("undone", "work undone", _count("unfinished", "neverSubmitted"))
_UNDONE_PARTS = [
    Metric("refused", "work refused", _count("refused")),
    Metric("lost", "work lost", _count("lost")),
    Metric("deleted", "work deleted", _count("deleted")),
    Metric("unfinished", "work stuck or cut off", _count("stuck", "cut")),
    Metric("never-submitted", "work never submitted", _count("neverSubmitted")),
]
# The metrics that each team has too, and those of them that tables show and that the gate judges by default.
OF_TEAMS = {metric.name: metric for metric in (*_WAITS, UNDONE, *_UNDONE_PARTS)}
_MAIN_OF_TEAMS = ("wait-mean", "wait-p95", "undone")


def of_team(metric: Metric, team: str) -> Metric:
    """It is named as in `wait-p95:ml/research`."""

    def view(run: Result) -> Result:
        entry = run.summary.get("teams", {}).get(team, {})
        return Amended({**entry, "work": entry}, {}, ())

    def applies(run: Result) -> bool:
        return "teams" not in run.summary or team in run.summary["teams"]

    return metric._replace(
        name=f"{metric.name}:{team}",
        label=f"{team}: {metric.label}",
        # A team that has no work in a run has no wait there, and leaves nothing undone.
        read=lambda run: metric.read(view(run)) if applies(run) else None if metric.is_wait else 0,
        is_bound=lambda run: metric.is_bound(view(run)),
        applies=applies if metric.is_wait else metric.applies,
    )


def team_metrics(team: str) -> dict[str, Metric]:
    return {name: of_team(OF_TEAMS[name], team) for name in _MAIN_OF_TEAMS}


_LATENCIES = [
    Metric(
        f"{name}-{rank}",
        f"{name} latency {rank} (s)",
        _from_summary(f"{name}Latency", rank),
        digits=2,
        negligible=0.1,
        watched=rank in ("p50", "p99"),
        is_bound=_listed_as_bound(f"{name}Latency.{rank}"),
        unit="s",
    )
    for name in ("queue", "scheduling")
    for rank in LATENCY_FIGURES
]
RUN_LENGTH = Metric("run-length", "length of the run (s)", _from_summary("modelSeconds"), 1, worse=0, unit="s")
_MEASURES = (
    ("node-hours", "nodeHours", "node hours"),
    ("cpu-hours", "cpuHours", "CPU hours"),
    ("gpu-hours", "gpuHours", "GPU hours"),
    ("money", "money", "money"),
)
_SHOWN_HOURS = ("node-hours", "gpu-hours", "gpu-hours-idle", "money", "money-idle")


def _hours_metrics() -> Iterator[Metric]:
    for stem, key, noun in _MEASURES:
        for state in STATES:
            name = stem if state == "provisioned" else f"{stem}-{state}"
            label = "money" if name == "money" else f"{noun} {state}"
            read = _from_summary("cost", key, state)
            metric = Metric(name, label, read, 2, int(state != "used"), 0.01, shown=name in _SHOWN_HOURS)
            yield metric._replace(is_bound=has_more_unpriced) if key == "money" else metric


def _utilisation(key: str) -> Callable[[Result], float | None]:
    def read(run: Result) -> float | None:
        used, provisioned = (_from_summary("cost", key, state)(run) for state in ("used", "provisioned"))
        return None if used is None or not provisioned else round(100 * used / provisioned, 3)

    return read


def _lost(key: str) -> Callable[[Result], float | None]:
    return _total(*(("cost", "lostWork", reason, key) for reason in LOSSES))


def _completion(*keys: str) -> Callable[[Result], float | None]:
    return _from_summary("cost", "completion", *keys)


def _has_finite_work(run: Result) -> bool:
    cost = run.summary.get("cost")
    return isinstance(cost, dict) and cost.get("completion") is not None


_COMPLETION = Metric(
    "completion",
    "time to completion (s)",
    _completion("seconds"),
    1,
    1,
    0.1,
    watched=True,
    applies=_has_finite_work,
    unit="s",
)
COST_METRICS = (
    RUN_LENGTH,
    Metric("cost-span", "span of the costs (s)", _from_summary("costSpan"), 1, worse=0, shown=False, unit="s"),
    _COMPLETION,
    *(
        _COMPLETION._replace(
            name=f"completion-{rank}",
            label=f"a job's or pod's completion {rank} (s)",
            read=_completion("perPod", rank),
            watched=False,
            shown=False,
        )
        for rank in ("p50", "p99")
    ),
    *_hours_metrics(),
    Metric("cpu-utilisation", "CPU utilisation (%)", _utilisation("cpuHours"), 1, -1, 0.1, unit="points"),
    Metric("gpu-utilisation", "GPU utilisation (%)", _utilisation("gpuHours"), 1, -1, 0.1, unit="points"),
    Metric("lost-pods", "pods preempted or lost", _lost("pods")),
    Metric("lost-cpu-hours", "CPU hours of work lost", _lost("cpuHours"), 2, negligible=0.01, watched=True),
    Metric("lost-gpu-hours", "GPU hours of work lost", _lost("gpuHours"), 2, negligible=0.01, watched=True),
    Metric("cpu-hours-left", "CPU hours still to do", _completion("cpuHoursLeft"), 2, worse=0),
    Metric("gpu-hours-left", "GPU hours still to do", _completion("gpuHoursLeft"), 2, worse=0),
)
METRICS = {
    metric.name: metric
    for metric in (
        *OF_TEAMS.values(),
        Metric("created", "pods submitted", _from_summary("pods", "created"), worse=0),
        Metric(
            "scheduled",
            "pods scheduled",
            lambda run: sum(row.scheduled is not None for row in _first_pods(run)),
            worse=-1,
            watched=True,
        ),
        Metric("pending", "pods still waiting", _from_summary("pods", "pending"), watched=True),
        *_LATENCIES,
        Metric(
            "throughput", "throughput (pods a minute)", lambda run: round(60 * throughput(run), 3), 1, -1, watched=True
        ),
        Metric(
            "makespan",
            "longest makespan (s)",
            _makespan,
            digits=1,
            negligible=0.1,
            watched=True,
            applies=lambda run: bool(run.summary.get("workflows")),
            unit="s",
        ),
        Metric("api-calls", "API calls", _from_summary("apiCalls", "total")),
        Metric("api-calls-per-pod", "API calls a pod", _from_summary("apiCalls", "perPod"), 1, negligible=1),
        *(
            Metric(name, f"{unit}s {verb} in vain", _from_summary("waste", key), negligible=negligible)
            for name, key, unit, verb, negligible in WASTE
        ),
        *COST_METRICS,
    )
}


def cause_metrics(runs: Sequence[Result]) -> list[Metric]:
    """The seconds waited for each kind of cause that any run has. An imported incident has no causes to compare."""

    def seconds(kind: str) -> Callable[[Result], float]:
        return lambda run: round(sum(each["seconds"] for each in run.summary["causes"] if each["cause"] == kind), 3)

    if any(run.summary.get("causes") is None for run in runs):
        return []
    titles = {each["cause"]: each["title"] for run in runs for each in run.summary["causes"]}
    is_bound = _listed_as_bound("wait.mean")
    return [
        Metric(kind, title, seconds(kind), 1, negligible=0.1, is_bound=is_bound, unit="s")
        for kind, title in titles.items()
    ]


def main_causes(runs: Sequence[Result], least: float) -> str:
    """The three largest causes over all runs, with their shares of the waiting. Shares below `least` are left out."""
    seconds: Counter[str] = Counter()
    for cause in (cause for run in runs for cause in run.summary["causes"]):
        seconds[cause["title"]] += cause["seconds"]
    shares = [(title, part / (seconds.total() or 1.0)) for title, part in seconds.most_common(3)]
    return ", ".join(f"{title} {share:.0%}" for title, share in shares if share >= least)


def finding_metrics(runs: Sequence[Result]) -> list[Metric]:
    """The number of findings, for each check that found something in any run."""

    def count(check: str) -> Callable[[Result], float]:
        return lambda run: sum(finding.check == check for finding in run.findings)

    checks = dict.fromkeys(finding.check for run in runs for finding in run.findings)
    return [Metric(check, check, count(check), watched=True, is_finding=True) for check in checks]
