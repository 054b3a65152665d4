"""Runs the scenario, draws up changes from its causes, runs each of them, and then the best together."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial

from towtank.advising.capacity import more_nodes, warm_nodes
from towtank.advising.change import Change, Evidence, Proposer, applied
from towtank.advising.choice import compatible, preferred, ranked, safest
from towtank.advising.cordons import uncordon
from towtank.advising.edits import Step
from towtank.advising.missing import missing_objects, resource_quotas
from towtank.advising.objects import Data
from towtank.advising.outcome import VERDICTS, Figures, Outcome
from towtank.advising.packing import packing
from towtank.advising.trials import FIRST_SEEDS, Progress, Trials
from towtank.analysis.cost.meter import NOTHING
from towtank.analysis.registry import CHECKS
from towtank.clusters.fleet.switches import RIVALS, SWITCHES
from towtank.errors import RunError
from towtank.running.batch import Workers
from towtank.scenario.fleet import Plan
from towtank.scenario.model import Scenario
from towtank.scenario.tuning import switched

# It is told of the change that leads on the first seed, or that none does yet.
Provisional = Callable[[Evidence, Outcome | None], object]

_FOR_ANY_FLEET: tuple[Proposer, ...] = (missing_objects, resource_quotas, uncordon, packing, warm_nodes, more_nodes)
# So many changes are tried for a first answer, and about so many combinations are run in the end.
_FIRST_GUESSES, _COMBINATIONS = 2, 2
# A provisional answer is given anew for a change that gains so many times as much.
_WORTH_TELLING = 1.5


@dataclass(frozen=True)
class Advice:
    scenario: Scenario
    seeds: Sequence[int]
    evidence: Evidence
    before: Sequence[Figures]
    # Each change alone, by verdict, and then the one to prefer first.
    changes: list[Outcome]
    patches: list[Outcome]
    # Each set that was shown to help without a patch, of one change or of several.
    helping: list[Outcome]
    # Why the trials were cut short, if they were. No set is then the best, so `helping` is empty.
    problem: str = ""
    # The changes that had yet to get all their seeds by then, each with its outcome so far if it has one.
    unfinished: Sequence[tuple[Change, Outcome | None]] = ()

    @cached_property
    def best(self) -> Outcome | None:
        return preferred(safest(self.helping)) if self.helping else None

    @cached_property
    def best_without_nodes(self) -> Outcome | None:
        free = [each for each in self.helping if not any(each.added)]
        return preferred(safest(free)) if free else None

    @property
    def passed_over(self) -> Outcome | None:
        """The set that would be the best, but for its risk to a team."""
        top = preferred(self.helping) if self.helping else None
        return top if top and top.risk and top is not self.best else None

    @property
    def as_it_stands(self) -> Outcome:
        return Outcome((), self.before, self.before, NOTHING)

    @property
    def advised(self) -> list[Outcome]:
        """The changes that are given in full, in the order of their numbers."""
        if self.problem:
            return [each for each in self.changes if each.verdict == "helps"]
        sound = [each for each in self.changes if each.verdict in ("helps", "unclear")]
        trade_offs = [each for each in self.changes if each.is_trade_off]
        in_sets = {change for each in self.helping for change in each.changes}
        parts = [each for each in self.changes if each.objection and each.changes[0] in in_sets]
        return sound + trade_offs + [each for each in parts if not each.is_trade_off]

    @property
    def best_scenario(self) -> Scenario:
        return applied(self.scenario, self.best.changes if self.best else ())


class CutShortError(RunError):
    """A signal or a failed run ended the trials, after some change had been measured."""

    def __init__(self, advice: Advice) -> None:
        super().__init__(advice.problem)
        self.advice = advice


def advise(
    planned: Plan,
    seed_count: int,
    workers: Workers,
    progress: Progress,
    *,
    with_patches: bool,
    provisional: Provisional | None = None,
) -> Advice:
    """The advice is the same with `provisional` as without. Raises InputError, and RunError or CutShortError."""
    scenario = planned.scenario
    seeds = range(scenario.seed, scenario.seed + seed_count)
    with closing(Trials(planned, seeds, workers, progress)) as trials:
        so_far = _first_answer(trials, seed_count, provisional) if provisional else lambda outcome: None
        evidence = trials.as_it_stands(seed_count)
        proposed = [*draw_up(evidence), *(patches(evidence) if with_patches else ())]
        trials.ahead = _COMBINATIONS * seed_count
        sets = [(change,) for change in proposed]
        found = partial(Advice, scenario, seeds, evidence, [Figures.of(run) for run in evidence.runs])
        try:
            changes, patched = _in_order(trials.on_all_seeds("each change alone", sets, so_far))
            trials.ahead = 0
            return found(changes, patched, _helping(trials, changes))
        except (KeyboardInterrupt, RunError) as error:
            if not trials.latest:
                raise
            judged = [trials.latest[each] for each in sets if each in trials.latest and each not in trials.unfinished]
            unfinished = [(each[0], trials.latest.get(each)) for each in sets if each in trials.unfinished]
            raise CutShortError(found(*_in_order(judged), [], str(error) or "interrupted", unfinished)) from error


def _in_order(tried: Sequence[Outcome]) -> tuple[list[Outcome], list[Outcome]]:
    """The changes that need no patch, and those that do."""
    alone = [each for verdict in VERDICTS for each in ranked(each for each in tried if each.verdict == verdict)]
    return (
        [each for each in alone if not each.changes[0].needs_patch],
        [each for each in alone if each.changes[0].needs_patch],
    )


def draw_up(evidence: Evidence) -> list[Change]:
    """Those for the largest causes come first."""
    of_systems = dict.fromkeys(each for system in evidence.systems for each in system.proposers)
    changes = (change for propose in (*_FOR_ANY_FLEET, *of_systems) for change in propose(evidence))
    return sorted(changes, key=lambda change: -evidence.seconds(*change.cures))


def _first_answer(trials: Trials, seed_count: int, provisional: Provisional) -> Callable[[Outcome], None]:
    """Tries the likeliest changes before the scenario has had all its seeds. What it returns takes later news."""
    evidence = trials.as_it_stands(FIRST_SEEDS)
    guesses = [(change,) for change in draw_up(evidence)]
    trials.ahead = (1 + len(guesses) + _COMBINATIONS) * seed_count - FIRST_SEEDS - _FIRST_GUESSES
    leaders: list[Outcome] = []

    def consider(outcome: Outcome) -> None:
        is_promising = outcome.verdict in ("helps", "unclear") and not outcome.changes[0].needs_patch
        score = outcome.rescued, outcome.gain.mean / _WORTH_TELLING
        if is_promising and all(score > (each.rescued, each.gain.mean) for each in leaders):
            leaders.append(outcome)
            provisional(evidence, outcome)

    for outcome in trials.on_first_seed("the likeliest changes", guesses[:_FIRST_GUESSES]):
        consider(outcome)
    if not leaders:
        provisional(evidence, None)
    trials.expect(guesses[_FIRST_GUESSES:])
    return consider


def _helping(trials: Trials, alone: Sequence[Outcome]) -> list[Outcome]:
    """Changes can get in each other's way, so combinations are run too."""
    helping = [each for each in alone if each.verdict == "helps"]
    safe, free = safest(helping), safest(each for each in helping if not any(each.added))
    unclear = [each for each in alone if each.verdict == "unclear" and not each.risk]
    hopeful = [*safe, *unclear]
    # Double binds are a race of the fleet's own, which one change may open and the others close again.
    doubling = [each for each in alone if each.doubling and each.benefit != "no gain"]
    racy = [each for each in doubling if not (each.stranding or each.harm or any(each.added))]
    if racy and free and all(racy[0].gain.mean > each.gain.mean for each in free):
        hopeful = [racy[0], *free, *(each for each in unclear if not any(each.added))]
    certain = compatible(safe)
    sets = [certain, compatible(hopeful), compatible(free)]
    together = trials.on_all_seeds("the best together", [each for each in dict.fromkeys(sets) if len(each) > 1])
    # If they do harm together, leave out the weakest until they do not.
    fewer = certain[:-1]
    while len(fewer) > 1 and not any(each.verdict == "helps" for each in together):
        together += trials.on_all_seeds("fewer together", [fewer])
        fewer = fewer[:-1]
    return helping + [each for each in together if each.verdict == "helps"]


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
