"""What a change may cost a team or add in double binds, and what the advice then says."""

from collections import Counter
from functools import cache
from pathlib import Path
from random import Random

import pytest

from tests.support import run, scenario
from towtank.advising.advice import Advice, advise
from towtank.advising.change import Change, Evidence
from towtank.advising.outcome import Figures, Outcome
from towtank.advising.text import advice_lines, provisional_lines
from towtank.analysis.cost.meter import NOTHING
from towtank.running.batch import Workers
from towtank.scenario.fleet import plan

TWO_TEAMS = """
    system: central
    targets: [{name: eu, namespaces: [ml, cv], nodes: [{name: n, allocatable: {cpu: 2}}]}]
    workload:
      - {name: ml, namespace: ml, cluster: eu, runFor: 1s, requests: {cpu: 1}}
      - {name: cv, namespace: cv, cluster: eu, runFor: 1s, requests: {cpu: 1}}
"""


@cache
def evidence():
    return Evidence(plan(scenario(TWO_TEAMS)), [run(TWO_TEAMS)])


def figures(ml, cv):
    def waiting(entry, wait):
        return entry | {"wait": entry["wait"] | {"mean": wait}}

    summary = evidence().runs[0].summary
    teams = {team: waiting(summary["teams"][team], wait) for team, wait in (("ml", ml), ("cv", cv))}
    return Figures(waiting(summary, (ml + cv) / 2) | {"teams": teams}, Counter(), Counter())


def outcome(name, before, after, cost=NOTHING):
    """`before` is the waits of ml and of cv, and `after` has such a pair for each seed."""
    changes = (Change(name, name, []),)
    return Outcome(changes, [figures(*before)] * len(after), [figures(*each) for each in after], cost)


def summary_of(*outcomes):
    advice = Advice(scenario(TWO_TEAMS), [1, 2], evidence(), outcomes[0].before, list(outcomes), [], list(outcomes))
    text = "\n".join(line for line, _ in advice_lines(advice, Path()))
    return text[text.index("Best: ") :]


@pytest.mark.parametrize(
    ("before", "after", "verdict", "is_risk"),
    [
        # The whole gain is 1,199 s, of which 2% is 24 s.
        ((2400, 2), [(0, 4), (0, 4)], "helps", False),
        ((2400, 2), [(0, 40), (0, 40)], "rejected", False),
        # The same two seconds are much beside a gain of 9 s.
        ((20, 2), [(0, 4), (0, 4)], "rejected", False),
        # No gain makes a minute slight.
        ((90_000, 2), [(0, 62), (0, 62)], "rejected", False),
        ((9000, 1), [(600, 1), (0, 601)], "helps", True),
        ((9000, 1000), [(600, 1000), (0, 1600)], "helps", False),
    ],
)
def test_a_teams_loss_is_weighed_against_the_gain_and_the_noise(before, after, verdict, is_risk):
    judged = outcome("change", before, after)
    assert (judged.verdict, bool(judged.risk)) == (verdict, is_risk)


def on_seeds(before, after):
    """Each is the wait of both teams, for each seed."""
    sides = ([figures(wait, wait) for wait in side] for side in (before, after))
    return Outcome((Change("change", "change", []),), *sides, NOTHING)


def text_of(judged, seed_count):
    advice = Advice(scenario(TWO_TEAMS), range(seed_count), evidence(), judged.before, [judged], [], [])
    return "\n".join(line for line, _ in advice_lines(advice, Path()))


@pytest.mark.parametrize(
    ("after", "verdict", "interval"),
    [
        ([2, 2, 2, 2, 2], "helps", "99.3% to 99.9% less"),
        ([0, 0, 0, 0, 0], "helps", "100.0% to 100.0% less"),
        ([1450, 250, 1600, 150, 500], "helps", "50% to 50% less"),
        ([2400, 500, 3000, 520, 1000], "unclear", "from 26% less to 51% more"),
    ],
)
def test_a_gain_is_judged_and_shown_as_a_share_of_each_seeds_wait(after, verdict, interval):
    judged = on_seeds([2900, 500, 3200, 300, 1000], after)
    assert judged.verdict == verdict
    assert f"on a typical seed {interval}, at 95%" in text_of(judged, 5)


def test_a_change_that_does_nothing_helps_no_more_often_than_the_confidence_allows():
    random = Random(1)

    def placebo():
        scales = [random.lognormvariate(6, 1) for _ in range(5)]
        return on_seeds(*([scale * random.lognormvariate(0, 0.5) for scale in scales] for _ in range(2)))

    # One in forty is expected, which is 5 here, with a standard deviation of 2.2.
    assert sum(placebo().benefit == "helps" for _ in range(200)) <= 10


def test_harm_with_a_gain_within_the_noise_is_no_trade_off():
    judged = outcome("change", (2000, 100), [(1000, 300), (1900, 300)])
    assert judged.harm and not judged.is_trade_off
    assert "1,050.0 s -> 875.0 s, which is within the noise" in text_of(judged, 2).partition("Rejected")[2]


@pytest.mark.parametrize("after", [(2000, 300), (2000, 100)])
def test_figures_from_fewer_seeds_say_so(after):
    judged = outcome("change", (2000, 100), [after] * 2)
    assert "on the first 2 seeds alone" in text_of(judged, 5)
    assert "alone" not in text_of(judged, 2)


def test_a_risk_stands_in_the_summary_and_gives_way_to_a_harmless_change():
    risky, harmless = outcome("risky", (9000, 1), [(600, 1), (0, 601)]), outcome("mild", (9000, 1), [(4000, 1)] * 2)
    warning = "But it may be at the cost of cv, whose mean wait goes from 1.0 s to 301.0 s."
    assert summary_of(risky).startswith("Best: 1 (risky)") and warning in summary_of(risky)
    best, passed_over = summary_of(risky, harmless).split("Passed over for its risk: 1 (risky)")
    assert best.startswith("Best: 2 (mild)") and warning in passed_over


def test_the_best_without_nodes_has_its_risk_beside_its_gain():
    bought = outcome("buy", (9000, 1), [(0, 1)] * 2, NOTHING._replace(node=1.0))
    free = outcome("move", (9000, 1), [(600, 1), (0, 601)])
    assert "may be at the cost of cv" in summary_of(bought, free).partition("Best without more nodes: 2 (move)")[2]


def test_a_provisional_answer_says_what_is_bought_and_who_pays():
    leader = outcome("buy", (9000, 1), [(0, 301)], NOTHING._replace(node=2.0, gpu=16.0))
    assert list(provisional_lines(evidence(), leader))[2:] == [
        "   Cost around the clock: +2 nodes, +16 GPUs.",
        "   But it may be at the cost of cv, whose mean wait goes from 1.0 s to 301.0 s.",
        "   Nothing is checked yet, and more seeds may reject it.",
    ]


def test_an_account_that_brings_double_binds_alone_shows_its_edit_and_is_tried_with_the_others():
    fleet = scenario("""
        sources: [{name: hub, serviceAccounts: [trainer]}]
        targets:
          - name: w1
            serviceAccounts: [trainer]
            quotas: [{name: gpu, hard: {requests.nvidia.com/gpu: 8}}]
            nodes: [{name: n, count: 2, allocatable: {nvidia.com/gpu: 8}}]
          - {name: w2, nodes: [{name: n, count: 2, allocatable: {nvidia.com/gpu: 8}}]}
        workload: [{name: j, count: 8, runFor: 3m, requests: {nvidia.com/gpu: 4}, spec: {serviceAccountName: trainer}}]
    """)
    advice = advise(plan(fleet), 2, Workers(), lambda *_: None, with_patches=False)
    text = "\n".join(line for line, _ in advice_lines(advice, Path()))
    assert "kind: ServiceAccount" in text.partition("only together with")[2] and "alone, it adds double binds" in text
    assert advice.best.changes[0].name == "create-serviceaccount-default/trainer"
    assert advice.best.doubled == (0, 0) and advice.best.gain.mean > max(each.gain.mean for each in advice.changes)
