"""Turns named scenarios into the sides of a comparison."""

from collections.abc import Callable, Sequence

from towtank.analysis.comparison.sides import Side
from towtank.running.batch import Workers
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario


class SeededRuns:
    """Any number of scenarios. The first is the baseline, and the seeds count up from its seed."""

    def __init__(self, named: Sequence[tuple[str, Scenario]], seeds: int, *, independent: bool = False) -> None:
        """All share their seeds, unless `independent`: then each takes the next ones. Raises InputError."""
        self._named, self._seeds = named, seeds
        first, stride = named[0][1].seed, seeds if independent else 0
        self._scenarios = [
            scenario.changed(seed=first + position * stride + offset)
            for position, (_, scenario) in enumerate(named)
            for offset in range(seeds)
        ]
        # A mistake shows before any worker starts.
        self.plans = [plan(scenario) for _, scenario in named]
        self.teams = sorted({team for _, scenario in named for entry in scenario.workload for team in entry.teams()})

    def run(self, workers: Workers, progress: Callable[[int, int], object] | None = None) -> list[Side]:
        """Raises RunError at the first run that fails."""
        runs = workers.run_all(self._scenarios, progress)
        return [
            Side(name, runs[position * self._seeds : (position + 1) * self._seeds], scenario.to_data())
            for position, (name, scenario) in enumerate(self._named)
        ]
