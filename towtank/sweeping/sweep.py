"""A sweep's course: the grid first, then rounds that close in on each combination's highest rate."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from towtank.analysis.checks.users import check_classes
from towtank.analysis.registry import CHECKS
from towtank.errors import InputError, RunError
from towtank.running.batch import Workers
from towtank.scenario.changes import RATE, rate_of
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario
from towtank.sweeping.axes import Axis, Point, at_point, grid, label
from towtank.sweeping.saturation import Bound, Bracket
from towtank.sweeping.trial import Row, Trial, run_trial


class Sweep:
    def __init__(self, scenario: Scenario, axes: Sequence[Axis], seeds: int, bound: Bound | None = None) -> None:
        """Raises InputError if any point of the grid cannot run."""
        self.scenario, self.axes, self.bound = scenario, list(axes), bound
        self.seeds = range(scenario.seed, scenario.seed + seeds)
        if bound is not None:
            if not rate_of(scenario):
                raise InputError("--p99-under: no pods arrive on a schedule; give a group `arrivals`")
            # The rate comes last, so that the rest of a point names its combination.
            self.axes.sort(key=lambda axis: axis.key == RATE)
            if all(axis.key != RATE for axis in axes):
                self.axes.append(Axis(RATE, (f"{rate_of(scenario):.3g}",)))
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
            combinations = grid(self.axes[:-1])
            points.sort(key=lambda point: (combinations.index(point[:-1]), float(point[-1][1])))
        return {point: [rows[seed] for seed in sorted(rows)] for point in points if (rows := self._rows[point])}

    def brackets(self) -> dict[Point, Bracket]:
        """For each combination of the other keys, what is known of its highest rate."""
        verdicts: dict[Point, dict[float, bool]] = {}
        for point, rows in self.results().items():
            if self.bound is not None and len(rows) == len(self.seeds):
                verdicts.setdefault(point[:-1], {})[float(point[-1][1])] = self.bound.holds(rows)
        return {combination: Bracket.of(each) for combination, each in verdicts.items()}

    def _next_points(self) -> Iterator[Point]:
        for combination, bracket in self.brackets().items():
            if (rate := bracket.next_rate([float(value) for value in self.axes[-1].values])) is not None:
                yield (*combination, (RATE, f"{rate:g}"))
