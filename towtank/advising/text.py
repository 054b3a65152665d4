"""Advice in words, as lines with a style."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from towtank.advising.advice import Advice
from towtank.advising.change import Evidence
from towtank.advising.instructions import Line, instruction_lines, instructions_for
from towtank.advising.outcome import COSTS, Effect, Outcome
from towtank.analysis.comparison.metrics import main_causes
from towtank.analysis.figures import AT_LEAST, BOUND_NOTE, undone, undone_text
from towtank.analysis.wording import duration
from towtank.terminal import counted, some

_BLANK = ("", "")
_HEADINGS = {
    "helps": "Changes that you can make today: the largest gain first, and the cheaper of two that gain alike",
    "unclear": "May help, but the gain is within the noise; try more --seeds",
    "rejected": "Shown to help only together with other changes, and rejected alone",
}
_TRADE_OFFS = "Trade-offs: alone, each gains on the whole, at a price that only you can judge"
_HELPED_SO_FAR = "Changes that helped alone, on all the seeds"
_BRIEF_HEADINGS = {"unclear": "Within the noise", "rejected": "Rejected", "no gain": "Tried, with no gain"}
_MOST_PATCHES = 3
# On two seeds an interval can reach a number of many digits, which says no more than this one.
_MOST_SHARE = 10


def advice_lines(advice: Advice, folder: Path) -> Iterator[Line]:
    """The commands in them read their files from `folder`."""
    yield from _as_it_stands(advice)
    advised, seed_count = advice.advised, len(advice.seeds)
    if advice.problem:
        yield from (_BLANK, (f"Partial: {advice.problem}. Not every change or combination was tried.", "bold red"))
    for heading, numbered in groupby(enumerate(advised, 1), key=lambda each: _heading(each[1], advice)):
        yield from (_BLANK, (heading, "bold"))
        for number, outcome in numbered:
            yield from _in_full(number, outcome, folder)
    others = [each for each in advice.changes if not any(each is shown for shown in advised)]
    for verdict, heading in _BRIEF_HEADINGS.items():
        yield from _briefly(heading, [each for each in others if each.verdict == verdict], seed_count)
    yield from _unfinished(advice)
    yield _BLANK
    if advice.problem:
        yield "This advice is partial, so it names no best change. Run it again to its end before you act.", "bold"
    elif best := advice.best:
        yield f"Best: {_numbers(best, advised)}", "bold"
        yield from ((f"   {line}", "") for line in _figures(best))
        yield from _warnings(best, advised)
        free = advice.best_without_nodes if any(best.added) else None
        risky = advice.passed_over if advice.passed_over is not free else None
        for heading, other in (("Best without more nodes", free), ("Passed over for its risk", risky)):
            if other:
                yield f"{heading}: {_numbers(other, advised)}", "bold"
                yield f"   {next(_figures(other))}", ""
                yield from _warnings(other, advised)
    else:
        proviso = " without a trade-off" * any(each.is_trade_off for each in advised)
        yield f"No change that you can make today was shown to help{proviso}.", "bold"
    yield from _patches(advice.patches)


def _heading(outcome: Outcome, advice: Advice) -> str:
    if advice.problem:
        return _HELPED_SO_FAR
    return _TRADE_OFFS if outcome.is_trade_off else _HEADINGS[outcome.verdict]


def _warnings(outcome: Outcome, advised: Sequence[Outcome] = ()) -> Iterator[Line]:
    """`advised` has the parts of a set, each alone."""
    warnings = [f"But {each}." for each in (outcome.doubling, outcome.harm) if each]
    seeds = counted(len(outcome.after), "seed")
    if outcome.risk:
        warnings.append(f"But {outcome.risk}. On {seeds} that could be noise; try more --seeds before you act.")
    for number, part in enumerate(advised, 1):
        if part.objection and part.changes[0] in outcome.changes:
            warnings.append(f"Make {number} last: alone, {part.objection}. This set did not, on {seeds}.")
    warnings += dict.fromkeys(each.caution for each in outcome.changes if each.caution)
    return ((f"   {each}", "yellow") for each in warnings)


def _numbers(outcome: Outcome, advised: Sequence[Outcome]) -> str:
    chosen = {number: each.changes[0] for number, each in enumerate(advised, 1) if each.changes[0] in outcome.changes}
    return f"{' + '.join(map(str, chosen))} ({', '.join(each.name for each in chosen.values())})"


def provisional_lines(evidence: Evidence, leader: Outcome | None) -> Iterator[str]:
    opening = f"Provisional, from seed {evidence.runs[0].scenario.seed} alone:"
    if leader is None:
        causes = main_causes(evidence.runs[:1], least=0.05) or "none"
        yield f"{opening} no change has helped yet. Main causes: {causes}."
        return
    whole = leader.whole
    yield f"{opening} {leader.changes[0].title}"
    yield f"   Mean wait {_moved(whole, whole.mean_wait)}; {_undone(whole)}."
    if standing := _standing_cost(leader):
        yield f"   Cost around the clock: {standing}."
    elif leader.allowance > 0:
        yield f"   Cost: up to {counted(leader.allowance, 'more node')}, while there is work for them."
    yield from (f"   But {each}." for each in (leader.risk, leader.lost_work[0]) if each)
    yield from (f"   {each.caution}" for each in leader.changes if each.caution)
    yield "   Nothing is checked yet, and more seeds may reject it."


def _patches(outcomes: Sequence[Outcome]) -> Iterator[Line]:
    if outcomes:
        yield from (
            _BLANK,
            ("These need a patch to upstream or an upgrade; the figures are for the model's version", "bold"),
        )
    helping = [each for each in outcomes if each.verdict in ("helps", "unclear")][:_MOST_PATCHES]
    for outcome in helping:
        whole, doubt = outcome.whole, ", which may be noise" * (outcome.verdict == "unclear")
        yield f"- {outcome.changes[0].title}: mean wait {_moved(whole, whole.mean_wait)}{doubt}; {_undone(whole)}.", ""
    if others := [each.changes[0].name for each in outcomes if not any(each is shown for shown in helping)]:
        yield f"{'Less or no' if helping else 'No'} help, or rejected: {some(others, shown=6)}.", "dim"


def _as_it_stands(advice: Advice) -> Iterator[Line]:
    evidence, now = advice.evidence, advice.as_it_stands
    seeds = f"seeds {advice.seeds[0]} to {advice.seeds[-1]}"
    targets = f"{counted(evidence.plan.targets, 'target')}, " * bool(evidence.plan.targets)
    yield f"{advice.scenario.name}: {targets}{seeds}", "bold"
    yield from ((f"Assumed on import: {each}", "yellow") for each in evidence.runs[0].summary.get("assumptions", ()))
    yield f"As it stands, a job or lone pod waits {_standing(now.whole)}.", ""
    yield from ((f"   {team}: {_standing(effect)}", "") for team, effect in now.teams.items() if len(now.teams) > 1)
    worst = max(evidence.runs, key=lambda run: undone(run.summary["work"])).summary
    if now.whole.is_bound[0]:
        yield f"On seed {worst['seed']}: {undone_text(worst['work'])}. {worst['ending']['text']}".rstrip(), "yellow"
        yield BOUND_NOTE, ""
    if causes := main_causes(evidence.runs, least=0.01):
        yield f"Main causes: {causes}.", ""


def _standing(effect: Effect) -> str:
    mean, p95 = (_seconds(each[0], is_bound=effect.is_bound[0]) for each in (effect.mean_wait, effect.p95_wait))
    return f"{mean} on average (p95 {p95}); {_amount(effect.undone[0])} undone"


def _in_full(number: int, outcome: Outcome, folder: Path) -> Iterator[Line]:
    [change] = outcome.changes
    yield from (_BLANK, (f"{number}. {change.title}", "green" if outcome.verdict == "helps" else ""))
    yield from ((f"   {line}", "") for line in _figures(outcome))
    yield from _warnings(outcome)
    yield from instruction_lines(instructions_for(change, folder, number))


def _briefly(heading: str, outcomes: Sequence[Outcome], seed_count: int) -> Iterator[Line]:
    if outcomes:
        yield from (_BLANK, (heading, "bold"))
    for outcome in outcomes:
        [change] = outcome.changes
        yield f"- {change.title}", ""
        if outcome.objection:
            yield f"    Rejected{_if_fewer(outcome, seed_count)}: {outcome.objection}.", "dim"
            if outcome.benefit == "unclear" and not outcome.stranding:
                yield f"    {_mean_waits(outcome, seed_count)}, which is within the noise.", "dim"
        else:
            yield f"    {_mean_waits(outcome, seed_count)}.", "dim"


def _unfinished(advice: Advice) -> Iterator[Line]:
    if advice.unfinished:
        yield from (_BLANK, ("Not finished, and so not shown to help", "bold"))
    for change, outcome in advice.unfinished:
        yield f"- {change.title}", ""
        yield f"    {_mean_waits(outcome, len(advice.seeds)) if outcome else 'No figures yet'}.", "dim"


def _mean_waits(outcome: Outcome, seed_count: int) -> str:
    return f"Mean wait {_moved(outcome.whole, outcome.whole.mean_wait)}{_if_fewer(outcome, seed_count)}"


def _if_fewer(outcome: Outcome, seed_count: int) -> str:
    """On fewer seeds, even the waits before the change differ from those at the top."""
    count = len(outcome.after)
    if count == seed_count:
        return ""
    return " on the first seed alone" if count == 1 else f" on the first {count} seeds alone"


def _figures(outcome: Outcome) -> Iterator[str]:
    gain, whole = outcome.gain, outcome.whole
    direction = "less" if gain.mean >= 0 else "more"
    so_far = " so far" * any(whole.is_bound)
    yield (
        f"Mean wait {_moved(whole, whole.mean_wait)}: {_seconds(abs(gain.mean))} {direction}{so_far} "
        f"({abs(outcome.gain_share):.0%}), and on a typical seed {_range(whole)}, at 95% confidence."
    )
    yield f"p95 {_moved(whole, whole.p95_wait)}; {_undone(whole)}."
    for team, effect in outcome.teams.items() if len(outcome.teams) > 1 else ():
        is_in_doubt = team in outcome.losers and not effect.is_beyond_noise
        doubt = ("; longer" + ", though that may be noise" * is_in_doubt) * effect.is_slower
        waits = f"mean {_moved(effect, effect.mean_wait)}, p95 {_moved(effect, effect.p95_wait)}"
        yield f"{team}: {waits}; {_undone(effect)}{doubt}."
    yield from _costs(outcome)
    if loss := outcome.lost_work[0]:
        yield f"But {loss}."
    before, after = outcome.doubled
    if after > before and not outcome.doubling:
        yield f"Double binds: {after} against {before} on all seeds, which is within the noise."
    if outcome.new_findings:
        yield f"It brings new findings: {', '.join(outcome.new_findings)}."


def _range(effect: Effect) -> str:
    """This is the interval that decides whether a shorter wait is beyond the noise."""
    low, high = effect.ratio_interval
    if high < 1:
        return f"{_percent(1 - high)} to {_percent(1 - low)} less"
    if low > 1:
        return f"{_percent(low - 1)} to {_percent(high - 1)} more"
    return f"from {_percent(1 - low)} less to {_percent(high - 1)} more"


def _percent(share: float) -> str:
    """A decimal keeps a bound near none or all of the wait from reading as just that."""
    if share > _MOST_SHARE:
        return f"over {_MOST_SHARE:,.0%}"
    return f"{share:.1%}" if share < 0.01 or 0.99 < share < 1 else f"{share:,.0%}"


def _costs(outcome: Outcome) -> Iterator[str]:
    costs = [f"{mean:+,.1f} {COSTS[key]}" for key, mean in outcome.certain_cost.items()]
    if always := _standing_cost(outcome):
        yield f"Cost around the clock, with work or without: {always}."
    if costs:
        yield f"Cost during the scenario: {', '.join(costs)} on average."
    elif not outcome.cost:
        yield "Cost during the scenario: unknown, since a run was cut short."
    elif not always:
        yield "Cost: no change beyond the noise."


def _standing_cost(outcome: Outcome) -> str:
    standing = outcome.standing_cost
    amounts = {"nodes": standing.node, "GPUs": standing.gpu, "in money a day": 24 * standing.money}
    return ", ".join(f"{round(amount, 2):+,g} {unit}" for unit, amount in amounts.items() if round(amount, 2))


def _moved(effect: Effect, pair: tuple[float, float]) -> str:
    return " -> ".join(_seconds(each, is_bound=is_bound) for each, is_bound in zip(pair, effect.is_bound, strict=True))


def _undone(effect: Effect) -> str:
    before, after = map(_amount, effect.undone)
    return f"{after} undone" if before == after else f"undone {before} -> {after}"


def _amount(mean: float) -> str:
    return f"{round(mean, 1):,g}"


def _seconds(seconds: float, *, is_bound: bool = False) -> str:
    return AT_LEAST * is_bound + duration(seconds)
