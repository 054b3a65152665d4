"""Runs the scenario, draws up changes from its causes, runs each of them, and then the best together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from towtank.advising.change import Change, Evidence, Proposer, applied
from towtank.advising.edits import Step
from towtank.advising.objects import Data
from towtank.advising.outcome import Figures, Outcome
from towtank.advising.packing import packing
from towtank.advising.resources import missing_objects, more_nodes, warm_nodes
from towtank.analysis.cost.meter import NOTHING, Usage
from towtank.analysis.cost.span import standing_cost
from towtank.analysis.registry import CHECKS
from towtank.clusters.fleet.switches import RIVALS, SWITCHES
from towtank.errors import InputError
from towtank.running.batch import Workers
from towtank.running.run import Run
from towtank.scenario.fleet import Plan, plan
from towtank.scenario.model import Scenario
from towtank.scenario.tuning import switched

# What is being done, how many of its runs are done, and how many there are.
Progress = Callable[[str, int, int], object]

# Fewer changes win if they leave a wait that is at most this much longer.
_NOT_WORTH_ANOTHER_CHANGE = 0.02
_FOR_ANY_FLEET: tuple[Proposer, ...] = (missing_objects, packing, warm_nodes, more_nodes)


@dataclass(frozen=True)
class Advice:
    scenario: Scenario
    seeds: Sequence[int]
    evidence: Evidence
    before: Sequence[Figures]
    # Each change alone, the largest gain first.
    changes: list[Outcome]
    patches: list[Outcome]
    # The best that was measured without a patch: one change or several. None if nothing helps.
    best: Outcome | None

    @property
    def as_it_stands(self) -> Outcome:
        return Outcome((), self.before, self.before, NOTHING)

    @property
    def advised(self) -> list[Outcome]:
        """The changes that are given in full, in the order of their numbers."""
        return [each for verdict in ("helps", "unclear") for each in self.changes if each.verdict == verdict]

    @property
    def best_scenario(self) -> Scenario:
        return applied(self.scenario, self.best.changes if self.best else ())


def advise(planned: Plan, seed_count: int, workers: Workers, progress: Progress, *, with_patches: bool) -> Advice:
    """Raises InputError and RunError."""
    scenario = planned.scenario
    seeds = range(scenario.seed, scenario.seed + seed_count)
    [runs] = workers.run_on_seeds([scenario], seeds, lambda *counts: progress("The scenario as it stands", *counts))
    evidence = Evidence(planned, runs)
    trials = _Trials(planned, seeds, runs, workers, progress)
    proposed = [*draw_up(evidence), *(patches(evidence) if with_patches else ())]
    alone = sorted(trials.run("Each change alone", [(change,) for change in proposed]), key=_by_gain)
    changes = [each for each in alone if not each.changes[0].needs_patch]
    patched = [each for each in alone if each.changes[0].needs_patch]
    before = [Figures.of(run) for run in runs]
    return Advice(scenario, seeds, evidence, before, changes, patched, _best_together(trials, changes))


def draw_up(evidence: Evidence) -> Iterator[Change]:
    of_systems = dict.fromkeys(each for system in evidence.systems for each in system.proposers)
    for propose in (*_FOR_ANY_FLEET, *of_systems):
        yield from propose(evidence)


def _by_gain(outcome: Outcome) -> tuple[float, float]:
    return -outcome.rescued, -outcome.gain.mean


@dataclass(frozen=True)
class _Trials:
    plan: Plan
    seeds: Sequence[int]
    before: Sequence[Run]
    workers: Workers
    progress: Progress

    def run(self, stage: str, sets: Sequence[tuple[Change, ...]]) -> list[Outcome]:
        """A set that strands work on the first seed gets no more seeds. One that is not valid is left out."""
        valid: dict[tuple[Change, ...], Scenario] = {}
        standing: dict[tuple[Change, ...], Usage] = {}
        for changes in sets:
            # An event may name a Target that the change removes, say.
            with suppress(InputError):
                changed = plan(applied(self.plan.scenario, changes))
                valid[changes] = changed.scenario
                standing[changes] = standing_cost(changed.fleet).plus(standing_cost(self.plan.fleet), -1)
        first = self._runs(f"{stage}, first seed", valid, self.seeds[:1])

        def outcome(changes: tuple[Change, ...], after: Sequence[Run]) -> Outcome:
            return Outcome(changes, *Figures.paired(self.before[: len(after)], after), standing[changes])

        outcomes = {changes: outcome(changes, after) for changes, after in first.items()}
        safe = {changes: valid[changes] for changes, each in outcomes.items() if not each.stranding}
        for changes, after in self._runs(stage, safe, self.seeds[1:]).items():
            outcomes[changes] = outcome(changes, first[changes] + after)
        return list(outcomes.values())

    def _runs(
        self, stage: str, scenarios: dict[tuple[Change, ...], Scenario], seeds: Sequence[int]
    ) -> dict[tuple[Change, ...], list[Run]]:
        runs = self.workers.run_on_seeds(list(scenarios.values()), seeds, lambda *counts: self.progress(stage, *counts))
        return dict(zip(scenarios, runs, strict=True))


def _best_together(trials: _Trials, alone: Sequence[Outcome]) -> Outcome | None:
    """Changes can get in each other's way, so combinations are run too."""
    certain = tuple(each.changes[0] for each in alone if each.verdict == "helps")
    likely = tuple(each.changes[0] for each in alone if each.verdict in ("helps", "unclear"))
    together = trials.run("The best together", [each for each in dict.fromkeys((certain, likely)) if len(each) > 1])
    # If they do harm together, leave out the weakest until they do not.
    fewer = certain[:-1]
    while len(fewer) > 1 and not any(each.verdict == "helps" for each in together):
        together += trials.run("Fewer together", [fewer])
        fewer = fewer[:-1]
    helping = [each for each in (*alone, *together) if each.verdict == "helps"]
    if (best := min(helping, key=_by_gain, default=None)) is None:
        return None
    least = best.gain.mean - _NOT_WORTH_ANOTHER_CHANGE * best.whole.mean_wait[1]
    good_enough = [each for each in helping if each.rescued == best.rescued and each.gain.mean >= least]
    return min(good_enough, key=lambda each: (len(each.changes), -each.gain.mean))


def patches(evidence: Evidence) -> Iterator[Change]:
    """The switches that causes and findings name, the sets that they belong to, and the past bugs that are on."""
    named = [switch for cause in evidence.causes if evidence.matters(cause["cause"]) for switch in cause["switches"]]
    named += [cure for name, check in CHECKS.items() if evidence.found(name) for cure in check.cures]
    named += [name for name, switch in SWITCHES.items() if set(switch.includes) & set(named)]
    on = evidence.plan.fleet.switches
    for name, switch in SWITCHES.items():
        if switch.reach == "past bug" and name in on:
            title = f"Upgrade to a release without {name}"
            yield _switching(name, title, [], [name])
        elif switch.reach == "patch" and name in named and not on.issuperset(switch.includes or [name]):
            rivals = [
                other
                for pair in RIVALS
                if set(pair) & {name, *switch.includes}
                for other in pair
                if other in on and other not in switch.includes
            ]
            yield _switching(name, f"--with {name}: {switch.help}", [name], rivals)


def _switching(name: str, title: str, on: list[str], off: list[str]) -> Change:
    def emulate(data: Data) -> None:
        data["with"] = switched(data.get("with", []), on, off)

    step = Step(None, f"See {SWITCHES[name].reference}", emulate=emulate, subject=("switch", name))
    return Change(name, title, [step], needs_patch=True)
