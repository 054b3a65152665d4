"""Runs the scenario and sets of changes to it on the same seeds, and gives no more seeds to a set than it deserves.

Each set goes on to its next seeds as soon as its own runs allow, so no worker waits for another set. A worker that has
nothing due makes a run that is likely to be wanted later. A set is judged by just the seeds that it has earned, so
neither the number of workers nor the order in which they finish changes the advice.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from towtank.advising.change import Change, Evidence, applied
from towtank.advising.outcome import DOUBLING, Figures, Outcome
from towtank.analysis.cost.meter import Usage
from towtank.analysis.cost.span import standing_cost
from towtank.errors import InputError, RunError
from towtank.running.batch import Workers, run_one_of_many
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
    """The scenario, changed or as it stands, and its runs so far."""

    def __init__(self, planned: Plan, changed: Plan) -> None:
        self.scenario: Scenario = changed.scenario
        self.standing_cost: Usage = standing_cost(changed.fleet).plus(standing_cost(planned.fleet), -1)
        self.allowance = _most_autoscaled(changed) - _most_autoscaled(planned)
        # Both go by the seed.
        self.begun: set[int] = set()
        self.runs: dict[int, Run] = {}

    def lacks(self, seeds: Iterable[int]) -> int:
        return sum(seed not in self.runs for seed in seeds)


def _most_autoscaled(planned: Plan) -> int:
    return sum(group.maximum for cluster in planned.fleet.clusters for group in cluster.node_groups)


def _run(order: tuple[Scenario, Bare | None]) -> Run | RunError:
    return run_one_of_many(*order)


class Trials:
    """Close it before its workers. Its methods raise RunError."""

    def __init__(self, planned: Plan, seeds: Sequence[int], workers: Workers, progress: Progress) -> None:
        self._plan, self._seeds, self._progress = planned, seeds, progress
        self._unchanged = _Variant(planned, planned)
        # They go by what an operator would do, so a change that is drawn up twice is run once.
        self._variants: dict[object, _Variant | None] = {}
        # Each run that has yet to begin is given by its variant and its seed.
        self._due: deque[tuple[_Variant, int]] = deque()
        self._if_idle = deque((self._unchanged, seed) for seed in seeds)
        self._finished = workers.work_off(_run, self._take)
        self._done = 0
        # The runs that are expected after those of the call in hand.
        self.ahead = 0
        # The latest outcome of each set that `on_all_seeds` was given, and the sets that still lack some seeds.
        self.latest: dict[Changes, Outcome] = {}
        self.unfinished: set[Changes] = set()

    def close(self) -> None:
        self._finished.close()

    def as_it_stands(self, seed_count: int) -> Evidence:
        self._ask(self._unchanged, seed_count)
        while left := self._unchanged.lacks(self._seeds[:seed_count]):
            self._await_one("the scenario as it stands", left)
        return self._evidence(seed_count)

    def expect(self, sets: Sequence[Changes]) -> None:
        """Until `on_all_seeds` says which sets are wanted, idle workers may begin with these."""
        self._if_idle += ((variant, self._seeds[0]) for variant in self._valid(sets).values())

    def on_first_seed(self, stage: str, sets: Sequence[Changes]) -> Iterator[Outcome]:
        """Each outcome is given as soon as it is known. A set that makes no valid scenario is left out."""
        return (outcome for outcome, _ in self._outcomes(stage, sets, 1))

    def on_all_seeds(
        self, stage: str, sets: Sequence[Changes], so_far: Callable[[Outcome], object] = lambda outcome: None
    ) -> list[Outcome]:
        """They are in the order of `sets`. `so_far` is told of each first seed."""
        self._if_idle.clear()
        self.unfinished.update(self._valid(sets))
        for outcome, is_last in self._outcomes(stage, sets, len(self._seeds)):
            self.latest[outcome.changes] = outcome
            if is_last:
                self.unfinished.remove(outcome.changes)
            if len(outcome.after) == 1:
                so_far(outcome)
        return [self.latest[changes] for changes in sets if changes in self.latest]

    def _outcomes(self, stage: str, sets: Sequence[Changes], most_seeds: int) -> Iterator[tuple[Outcome, bool]]:
        """Gives a set's outcome on the first seed, on the first few and on all, for as long as it deserves more.

        With each comes whether it is the set's last.
        """
        variants = self._valid(sets)
        # Each set that is still open is judged next on so many seeds.
        earned = dict.fromkeys(variants, 1)
        # Each is likely to get so many in the end. Until its first seed is known, it is as likely to gain as not.
        few = min(FIRST_SEEDS, most_seeds)
        likely = dict.fromkeys(variants, (few + most_seeds) / 2)
        for variant in variants.values():
            self._ask(variant, 1)
        while earned:
            ready = next((each for each in earned if not variants[each].lacks(self._seeds[: earned[each]])), None)
            if ready is None:
                left = sum(max(1, likely[each] - len(variants[each].runs)) for each in earned)
                self._await_one(stage, round(left))
                continue
            variant, seed_count = variants[ready], earned.pop(ready)
            outcome = self._outcome(ready, variant, seed_count)
            if seed_count < most_seeds and self._deserves_more(outcome):
                earned[ready] = FIRST_SEEDS if seed_count < FIRST_SEEDS else most_seeds
                likely[ready] = earned[ready] if outcome.benefit == "no gain" else most_seeds
                self._ask(variant, earned[ready])
            yield outcome, ready not in earned

    def _deserves_more(self, outcome: Outcome) -> bool:
        if outcome.stranding or len(outcome.after) < FIRST_SEEDS:
            return not outcome.stranding
        # Seeds on which its causes did not show say nothing of a change.
        first, whole = self._evidence(FIRST_SEEDS), self._evidence(len(self._seeds))
        cures = [kind for change in outcome.changes for kind in change.cures]
        return outcome.benefit != "no gain" or (whole.matters(*cures) and not first.matters(*cures))

    def _ask(self, variant: _Variant, seed_count: int) -> None:
        self._due += ((variant, seed) for seed in self._seeds[:seed_count])

    def _take(self) -> tuple[tuple[_Variant, int], tuple[Scenario, Bare | None]] | None:
        while line := self._due or self._if_idle:
            variant, seed = line.popleft()
            if seed not in variant.begun:
                variant.begun.add(seed)
                # A change's first run makes every check, which tells what findings the change brings.
                is_whole = variant is self._unchanged or seed == self._seeds[0]
                return (variant, seed), (variant.scenario.changed(seed=seed), None if is_whole else Bare(DOUBLING))
        return None

    def _await_one(self, stage: str, left: int) -> None:
        """The call in hand expects `left` more runs."""
        expected = self._done + left + self.ahead if self.ahead or self._variants else 0
        self._progress(stage, self._done, expected)
        (variant, seed), run = next(self._finished)
        if isinstance(run, RunError):
            raise run
        variant.runs[seed] = run
        self._done += 1
        self._progress(stage, self._done, expected)

    def _valid(self, sets: Sequence[Changes]) -> dict[Changes, _Variant]:
        return {changes: variant for changes in sets if (variant := self._variant(changes))}

    def _variant(self, changes: Changes) -> _Variant | None:
        key = tuple((change.name, *edit.clusters, edit.recipe()) for change in changes for edit in change.edits)
        if key not in self._variants:
            self._variants[key] = None
            # An event may name a Target that the change removes, say.
            with suppress(InputError):
                self._variants[key] = _Variant(self._plan, plan(applied(self._plan.scenario, changes)))
        return self._variants[key]

    def _runs(self, variant: _Variant, seed_count: int) -> list[Run]:
        return [variant.runs[seed] for seed in self._seeds[:seed_count]]

    def _evidence(self, seed_count: int) -> Evidence:
        return Evidence(self._plan, self._runs(self._unchanged, seed_count))

    def _outcome(self, changes: Changes, variant: _Variant, seed_count: int) -> Outcome:
        figures = Figures.paired(self._runs(self._unchanged, seed_count), self._runs(variant, seed_count))
        return Outcome(changes, *figures, variant.standing_cost, variant.allowance)
