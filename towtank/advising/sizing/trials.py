"""Runs a size on seeds, and says whether every team's p95 wait is under the bound."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from towtank.advising.levers import Levers, Size
from towtank.analysis.comparison.metrics import main_causes
from towtank.analysis.figures import failed, one_row_each, wait_at_most
from towtank.analysis.latency import percentile
from towtank.analysis.pods import PodResult
from towtank.errors import RunError
from towtank.running.batch import Workers, run_in_memory
from towtank.scenario.model import Scenario


class TeamWait(NamedTuple):
    p95: float
    # Some of its work would have waited for longer than is known, and that could raise the figure.
    is_bound: bool
    undone: int
    # The jobs and lone pods that did not stay under the bound or were left undone. The longest wait is first.
    late: Sequence[str]
    meets: bool


@dataclass(frozen=True)
class Trial:
    """What is kept of one run."""

    seed: int
    teams: dict[str, TeamWait]
    # These are for a reader who asks why it misses.
    ending: str
    causes: str
    # The ResourceQuotas that refused pods.
    resource_quotas: tuple[str, ...] = ()

    @property
    def missing(self) -> list[str]:
        return [team for team, wait in self.teams.items() if not wait.meets]

    @property
    def meets(self) -> bool:
        return not self.missing

    @property
    def shortfall(self) -> tuple[int, int]:
        """The lower it is, the nearer the size is to being enough."""
        waits = [self.teams[team] for team in self.missing]
        return sum(each.undone for each in waits), sum(len(each.late) for each in waits)


def play(bound: float, scenario: Scenario) -> Trial | RunError:
    if isinstance(run := run_in_memory(scenario), RunError):
        return run
    by_team: defaultdict[str, list[PodResult]] = defaultdict(list)
    for row in one_row_each(run.pods.values()):
        by_team[row.team].append(row)
    # Work that its user deleted before it ran whole would have waited for longer.
    never_ran = {row.work for row in run.pods.values() if row.outcome == "deleted"}
    never_ran -= {row.work for row in run.pods.values() if row.running is not None and row.work not in run.jobs}
    never_ran -= {name for name, job in run.jobs.items() if job.started is not None}
    teams = {}
    for team, counts in run.summary["teams"].items():
        at_most = {row.work: math.inf if row.work in never_ran else wait_at_most(row) for row in by_team[team]}
        worst = percentile(sorted([*at_most.values(), *[math.inf] * counts["neverSubmitted"]]), 0.95)
        late = sorted((name for name, wait in at_most.items() if wait >= bound), key=lambda name: -at_most[name])
        p95, undone = counts["wait"]["p95"], failed(counts)
        teams[team] = TeamWait(p95, round(worst, 3) > p95, undone, late, meets=worst < bound and not undone)
    facts = (fact for cause in run.summary["causes"] for fact in cause.get("facts", ()))
    quotas = dict.fromkeys(
        f"{fact['namespace']}/{fact['name']} in {fact['cluster']}"
        for fact in facts
        if fact.get("kind") == "ResourceQuota" and fact.get("limits")
    )
    return Trial(scenario.seed, teams, run.summary["ending"]["text"], main_causes([run], least=0.05), tuple(quotas))


class Trials:
    """No size is run twice on one seed."""

    def __init__(self, levers: Levers, bound: float, workers: Workers, after_run: Callable[[int], object]) -> None:
        self._levers, self._play, self._workers, self._after_run = levers, partial(play, bound), workers, after_run
        self._known: dict[tuple[Size, int], Trial] = {}
        # Workers make some runs ahead of need. These are the ones that were looked at.
        self.used: set[tuple[Size, int]] = set()

    def on_all(self, size: Size, seeds: Sequence[int]) -> list[Trial]:
        """Raises InputError and RunError."""
        self._run(size, seeds)
        self.used.update((size, seed) for seed in seeds)
        return [self._known[size, seed] for seed in seeds]

    def _run(self, size: Size, seeds: Sequence[int]) -> None:
        if todo := [seed for seed in seeds if (size, seed) not in self._known]:
            scenario = self._levers.scenario(size)
            with closing(self._workers.map(self._play, [scenario.changed(seed=seed) for seed in todo])) as results:
                for index, result in results:
                    if isinstance(result, RunError):
                        raise RunError(f"{scenario.name}, seed {todo[index]}: {result}")
                    self._known[size, todo[index]] = result
                    self._after_run(len(self._known))

    def first_miss(self, size: Size, seeds: Sequence[int]) -> Trial:
        """The trial of the first seed that misses, or else of the first seed. More workers give the same answer."""
        if self._workers.on_ray:
            self._run(size, seeds)
        trials = (self.on_all(size, [seed])[0] for seed in seeds)
        return next((each for each in trials if not each.meets), None) or self._known[size, seeds[0]]
