"""A sweep's course: the grid first, then rounds that close in on each combination's highest rate."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from towtank.analysis.checks.users import check_classes
from towtank.analysis.comparison.metrics import throughput
from towtank.analysis.figures import failed
from towtank.analysis.registry import CHECKS
from towtank.errors import InputError, RunError
from towtank.registry import DEFAULT_SYSTEM
from towtank.running.batch import Workers, run_in_memory
from towtank.scenario.changes import RATE, rate_of
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.sweeping.axes import Axes, Point, at_point, grid, label

# The keys in a summary of what a sweep can bound.
LATENCIES = {"wait": "wait", "scheduling": "schedulingLatency", "queue": "queueLatency"}
_KEPT = (*LATENCIES.values(), "pods", "work", "teams", "lowerBounds", "apiCalls")


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    point: Point
    seed: int


@dataclass(frozen=True)
class Row:
    point: Point
    seed: int
    # The parts of the run's summary that `_KEPT` names.
    summary: dict[str, Any]
    # Pods scheduled a second, from the first submission to the last binding, or to the end if some never had a node.
    throughput: float
    findings: Counter[str]


def run_trial(trial: Trial) -> Row | RunError:
    """A failure is returned, so that its message leaves a worker as it is."""
    run = run_in_memory(at_point(trial.scenario, trial.point).changed(seed=trial.seed))
    if isinstance(run, RunError):
        return RunError(f"{label((*trial.point, ('seed', str(trial.seed))))}: {run}")
    summary = {key: run.summary[key] for key in _KEPT}
    return Row(trial.point, trial.seed, summary, throughput(run), Counter(finding.check for finding in run.findings))


# The search stops when the lowest rate that fails is this close above the highest that passes.
_PRECISION = 1.05
# How far it goes beyond the rates that it was given, either way.
_REACH = 64


@dataclass(frozen=True)
class Bound:
    seconds: float
    # A key of `LATENCIES`.
    latency: str

    @property
    def name(self) -> str:
        return "p99 wait" if self.latency == "wait" else f"p99 {self.latency} latency"

    def holds(self, rows: Sequence[Row]) -> bool:
        """In every seed, and the wait for every team. It fails without work, and if any work is left undone."""
        summaries = [row.summary for row in rows]
        teams = [team for each in summaries for team in each["teams"].values()] if self.latency == "wait" else []
        return (
            any(each["pods"]["created"] for each in summaries)
            and not any(failed(each["work"]) for each in summaries)
            and all(each[LATENCIES[self.latency]]["p99"] <= self.seconds for each in (*summaries, *teams))
        )


@dataclass(frozen=True)
class Bracket:
    """The lowest rate that failed, and the highest below it that passed. Either may be missing."""

    passes: float | None
    fails: float | None

    @classmethod
    def of(cls, verdicts: Mapping[float, bool]) -> "Bracket":
        fails = min((rate for rate, held in verdicts.items() if not held), default=None)
        return cls(max((rate for rate in verdicts if fails is None or rate < fails), default=None), fails)

    def next_rate(self, given: Iterable[float]) -> float | None:
        """The rate to try next, if the search is not over: it doubles or halves, and then bisects."""
        if self.passes and self.fails:
            rate = math.sqrt(self.passes * self.fails) if self.fails > self.passes * _PRECISION else None
        elif self.passes:
            rate = 2 * self.passes if self.passes < max(given) * _REACH else None
        else:
            rate = self.fails / 2 if self.fails and self.fails > min(given) / _REACH else None
        return None if rate is None else float(f"{rate:.3g}")


def _choices(scenario: Scenario) -> list[str]:
    switches = [f"with {name}" for name in scenario.with_] or ["no switches"]
    system = [] if scenario.system == DEFAULT_SYSTEM else [f"under {scenario.system}"]
    return [*system, *switches, *(f"{key}={value}" for key, value in scenario.settings.items())]


class Sweep:
    def __init__(self, scenario: Scenario, axes: Axes, seeds: int, bound: Bound | None = None) -> None:
        """Raises InputError if any point of the grid cannot run."""
        self.scenario, self.axes, self.bound = scenario, dict(axes), bound
        self.seeds = range(scenario.seed, scenario.seed + seeds)
        if bound is not None:
            if not rate_of(scenario):
                raise InputError("--p99-under: no pods arrive on a schedule; give a group `arrivals`")
            # The rate comes last, so that the rest of a point names its combination.
            self.axes[RATE] = self.axes.pop(RATE, (f"{rate_of(scenario):.3g}",))
        scenario.changed(seed=self.seeds[-1])
        check_classes(scenario, scenario.users_code(), CHECKS)
        self._rows: dict[Point, dict[int, Row]] = {}
        # What the varied values add to the scenario's own.
        self.warnings: dict[str, None] = {}
        for point in grid(self.axes):
            changed = at_point(scenario, point)
            self.warnings |= dict.fromkeys(changed.warnings[len(scenario.warnings) :])
            try:
                plan(changed)
            except InputError as error:
                raise InputError(f"with {label(point)}: {error}") from None
            self._rows[point] = {}

    @property
    def planned(self) -> int:
        """It grows while a bound is searched for."""
        return len(self._rows) * len(self.seeds)

    def fixed(self) -> list[str]:
        """The system, the switches and the settings that all points share, as text."""
        first, *others = (_choices(at_point(self.scenario, point)) for point in grid(self.axes))
        return [choice for choice in first if all(choice in other for other in others)]

    def run(self, workers: Workers) -> Iterator[Row]:
        """Raises RunError at the first run that fails."""
        points = list(self._rows)
        while points:
            self._rows |= {point: {} for point in points}
            trials = [Trial(self.scenario, point, seed) for point in points for seed in self.seeds]
            with closing(workers.map(run_trial, trials)) as outcomes:
                for _, outcome in outcomes:
                    if isinstance(outcome, RunError):
                        raise outcome
                    self._rows[outcome.point][outcome.seed] = outcome
                    yield outcome
            points = list(self._next_points())

    def results(self) -> dict[Point, list[Row]]:
        """What has been run, in an order that does not depend on the workers."""
        points = list(self._rows)
        if self.bound is not None:
            combinations = grid({key: values for key, values in self.axes.items() if key != RATE})
            points.sort(key=lambda point: (combinations.index(point[:-1]), float(point[-1][1])))
        return {point: [rows[seed] for seed in sorted(rows)] for point in points if (rows := self._rows[point])}

    def rows(self) -> list[Row]:
        return [row for rows in self.results().values() for row in rows]

    def teams(self) -> list[str]:
        """The teams that get figures of their own. A lone team's are those of the whole."""
        names = sorted({team for row in self.rows() for team in row.summary["teams"]})
        return names if len(names) > 1 else []

    def brackets(self) -> dict[Point, Bracket]:
        """For each combination of the other keys, what is known of its highest rate."""
        verdicts: dict[Point, dict[float, bool]] = {}
        for point, rows in self.results().items():
            if self.bound is not None and len(rows) == len(self.seeds):
                verdicts.setdefault(point[:-1], {})[float(point[-1][1])] = self.bound.holds(rows)
        return {combination: Bracket.of(each) for combination, each in verdicts.items()}

    def _next_points(self) -> Iterator[Point]:
        for combination, bracket in self.brackets().items():
            if (rate := bracket.next_rate([float(value) for value in self.axes[RATE]])) is not None:
                yield (*combination, (RATE, f"{rate:g}"))
