"""Advice in words, as lines with a style."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from towtank.advising.advice import Advice
from towtank.advising.outcome import COSTS, Outcome
from towtank.analysis.comparison.metrics import main_causes
from towtank.terminal import counted

Line = tuple[str, str]
_BLANK = ("", "")
_HEADINGS = {
    "helps": "Changes that you can make today, largest gain first",
    "unclear": "May help, but the gain is within the noise; try more --seeds",
}


def advice_lines(advice: Advice) -> Iterator[Line]:
    yield from _as_it_stands(advice)
    number = 0
    for verdict, heading in _HEADINGS.items():
        if outcomes := [each for each in advice.changes if each.verdict == verdict]:
            yield from (_BLANK, (heading, "bold"))
        for outcome in outcomes:
            number += 1
            yield from _in_full(number, outcome)
    yield from _briefly("Rejected", [each for each in advice.changes if each.verdict == "rejected"])
    yield from _briefly("Tried, with no gain", [each for each in advice.changes if each.verdict == "no gain"])
    yield from _briefly(
        "Changes that need a patch or an upgrade; the figures are for the model's version", advice.patches
    )
    yield _BLANK
    if (best := advice.best) is None:
        yield "No change that you can make today was shown to help.", "bold"
        return
    ranked = [each.changes[0] for verdict in _HEADINGS for each in advice.changes if each.verdict == verdict]
    numbers = sorted(ranked.index(change) + 1 for change in best.changes)
    yield f"Best: {' + '.join(map(str, numbers))} ({', '.join(ranked[each - 1].name for each in numbers)})", "bold"
    yield from ((f"   {line}", "") for line in _figures(best))


def _as_it_stands(advice: Advice) -> Iterator[Line]:
    evidence, before = advice.evidence, advice.before
    seeds = f"seeds {advice.seeds[0]} to {advice.seeds[-1]}"
    yield f"{advice.scenario.name}: {counted(evidence.plan.targets, 'target')}, {seeds}", "bold"
    mean, p99 = fmean(each.mean_wait for each in before), fmean(each.p99_wait for each in before)
    left = max(each.stranded.total() for each in before)
    stranded = f"; on one seed {counted(left, 'pod')} never got a node" if left else ""
    yield f"As it stands, a pod waits {_seconds(mean)} on average (p99 {_seconds(p99)}){stranded}.", ""
    if causes := main_causes(evidence.runs, least=0.01):
        yield f"Main causes: {causes}.", ""


def _in_full(number: int, outcome: Outcome) -> Iterator[Line]:
    [change] = outcome.changes
    yield from (_BLANK, (f"{number}. {change.title}", "green" if outcome.verdict == "helps" else ""))
    yield from ((f"   {line}", "") for line in _figures(outcome))
    yield f"   {change.where}:", ""
    yield from ((f"      {line}", "cyan") for line in change.text.splitlines())


def _briefly(heading: str, outcomes: Sequence[Outcome]) -> Iterator[Line]:
    if outcomes:
        yield from (_BLANK, (heading, "bold"))
    for outcome in outcomes:
        [change] = outcome.changes
        yield f"- {change.title}", ""
        lines = [f"Rejected: {outcome.objection}."] if outcome.objection else list(_figures(outcome))
        yield from ((f"    {line}", "dim") for line in (lines[:1] if outcome.verdict == "no gain" else lines))


def _figures(outcome: Outcome) -> Iterator[str]:
    gain, wait = outcome.gain, outcome.mean_wait + outcome.gain.mean
    direction = "less" if gain.mean >= 0 else "more"
    yield (
        f"Mean wait {_seconds(wait)} -> {_seconds(outcome.mean_wait)}: {_seconds(abs(gain.mean))} {direction} "
        f"({abs(outcome.gain_share):.0%}), give or take {_seconds(gain.margin())} at 95%."
    )
    costs = [
        f"{change.mean:+,.1f} {COSTS[key]}"
        for key, change in outcome.cost.items()
        if abs(change.mean) >= 0.05 and change.excludes_zero()
    ]
    yield f"Cost: {', '.join(costs)} on average." if costs else "Cost: no change beyond the noise."
    before, after = outcome.doubled
    if after > before:
        yield f"Double binds: {after} against {before} on all seeds, which is within the noise."
    if outcome.new_findings:
        yield f"It brings new findings: {', '.join(outcome.new_findings)}."


def _seconds(seconds: float) -> str:
    return f"{seconds:,.2f} s" if seconds < 10 else f"{seconds:,.1f} s"
