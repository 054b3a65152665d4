"""Runs the scenario and sets of changes to it on the same seeds, and gives no more seeds to a set than it deserves."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress

from towtank.advising.change import Change, Evidence, applied
from towtank.advising.outcome import DOUBLING, Figures, Outcome
from towtank.analysis.cost.meter import Usage
from towtank.analysis.cost.span import standing_cost
from towtank.errors import InputError
from towtank.running.batch import Workers
from towtank.running.recorder import Bare
from towtank.running.run import Run
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import Scenario

# What is being done, how many runs are done in all, and about how many there will be. That is 0 while it is unknown.
Progress = Callable[[str, int, int], object]
Changes = tuple[Change, ...]

# So many seeds decide whether a set gets the rest.
FIRST_SEEDS = 2


class _Variant:
    """A changed scenario, and its runs on the first so many seeds."""

    def __init__(self, planned: Plan, changes: Changes) -> None:
        changed = plan(applied(planned.scenario, changes))
        self.scenario: Scenario = changed.scenario
        self.standing_cost: Usage = standing_cost(changed.fleet).plus(standing_cost(planned.fleet), -1)
        self.allowance = _most_autoscaled(changed) - _most_autoscaled(planned)
        self.runs: list[Run] = []


def _most_autoscaled(planned: Plan) -> int:
    return sum(group.maximum for cluster in planned.fleet.clusters for group in cluster.node_groups)


class Trials:
    def __init__(self, planned: Plan, seeds: Sequence[int], workers: Workers, progress: Progress) -> None:
        self._plan, self._seeds, self._workers, self._progress = planned, seeds, workers, progress
        self.before: list[Run] = []
        # They go by what an operator would do, so a change that is drawn up twice is run once.
        self._variants: dict[object, _Variant | None] = {}
        self._done = 0
        # The runs that are expected after those of the call in hand.
        self.ahead = 0

    def as_it_stands(self, seed_count: int) -> Evidence:
        """Raises RunError."""
        scenarios = [self._plan.scenario.changed(seed=seed) for seed in self._seeds[len(self.before) : seed_count]]
        runs = dict(self._run("the scenario as it stands", scenarios, None, self.ahead))
        self.before += [runs[index] for index in range(len(runs))]
        return Evidence(self._plan, list(self.before))

    def on_first_seed(self, stage: str, sets: Sequence[Changes], later: int = 0) -> Iterator[Outcome]:
        """Each outcome is given as soon as it is known. A set that makes no valid scenario is left out."""
        valid = [(changes, variant) for changes in sets if (variant := self._variant(changes))]
        new = [(changes, variant) for changes, variant in valid if not variant.runs]
        yield from [self._outcome(changes, variant, 1) for changes, variant in valid if variant.runs]
        # Only these runs make every check, which tells what findings a change brings.
        for index, run in self._run(stage, [variant.scenario for _, variant in new], None, self.ahead + later):
            changes, variant = new[index]
            variant.runs[:] = [run]
            yield self._outcome(changes, variant, 1)

    def on_all_seeds(
        self, stage: str, sets: Sequence[Changes], so_far: Callable[[Outcome], object] = lambda outcome: None
    ) -> list[Outcome]:
        """They are in the order of `sets`. `so_far` is told of each first seed. Raises RunError."""
        outcomes = {}
        for outcome in self.on_first_seed(stage, sets, later=len(sets) * (len(self._seeds) - 1)):
            outcomes[outcome.changes] = outcome
            so_far(outcome)
        outcomes = {changes: outcomes[changes] for changes in sets if changes in outcomes}
        for seed_count in (FIRST_SEEDS, len(self._seeds)):
            open_sets = [changes for changes, outcome in outcomes.items() if self._deserves_more(outcome)]
            variants = {changes: variant for changes in open_sets if (variant := self._variant(changes))}
            self._extend(stage, list(dict.fromkeys(variants.values())), seed_count)
            outcomes |= {changes: self._outcome(changes, each, seed_count) for changes, each in variants.items()}
        return list(outcomes.values())

    def _deserves_more(self, outcome: Outcome) -> bool:
        if outcome.stranding or len(outcome.after) < FIRST_SEEDS:
            return not outcome.stranding
        # Seeds on which its causes did not show say nothing of a change.
        first, whole = Evidence(self._plan, self.before[:FIRST_SEEDS]), Evidence(self._plan, self.before)
        cures = [kind for change in outcome.changes for kind in change.cures]
        return outcome.benefit != "no gain" or (whole.matters(*cures) and not first.matters(*cures))

    def _extend(self, stage: str, variants: Sequence[_Variant], seed_count: int) -> None:
        todo = [(variant, seed) for variant in variants for seed in self._seeds[len(variant.runs) : seed_count]]
        later = len(variants) * (len(self._seeds) - seed_count)
        scenarios = [variant.scenario.changed(seed=seed) for variant, seed in todo]
        runs = dict(self._run(stage, scenarios, Bare(DOUBLING), self.ahead + later))
        for index, (variant, _) in enumerate(todo):
            variant.runs.append(runs[index])

    def _run(
        self, stage: str, scenarios: Sequence[Scenario], bare: Bare | None, later: int
    ) -> Iterator[tuple[int, Run]]:
        expected = self._done + len(scenarios) + later if self.before else 0
        self._progress(stage, self._done, expected)
        with closing(self._workers.as_they_finish(scenarios, bare)) as finished:
            for index, run in finished:
                self._done += 1
                self._progress(stage, self._done, expected)
                yield index, run

    def _variant(self, changes: Changes) -> _Variant | None:
        key = tuple((change.name, *edit.clusters, edit.recipe()) for change in changes for edit in change.edits)
        if key not in self._variants:
            self._variants[key] = None
            # An event may name a Target that the change removes, say.
            with suppress(InputError):
                self._variants[key] = _Variant(self._plan, changes)
        return self._variants[key]

    def _outcome(self, changes: Changes, variant: _Variant, seed_count: int) -> Outcome:
        figures = Figures.paired(self.before[:seed_count], variant.runs[:seed_count])
        return Outcome(changes, *figures, variant.standing_cost, variant.allowance)
