import json
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest
from click.testing import CliRunner

from tests.support import run, scenario
from towtank.advising.advice import advise
from towtank.advising.outcome import Figures, Outcome
from towtank.cli.advise import command
from towtank.running.batch import Workers
from towtank.scenario.fleet import plan

CAUSES = Path(__file__).parents[2] / "cases" / "causes"
FROM_ZERO = """
    until: 10m
    targets:
      - name: gpu
        count: 2
        nodes: [{name: big, price: 10, allocatable: {cpu: 8, nvidia.com/gpu: 1}, autoscale: {max: 2}}]
      - {name: cpu, nodes: [{name: small, price: 1, allocatable: {cpu: 64}}]}
    workload:
      - {name: train, at: 1s, requests: {nvidia.com/gpu: 1}}
      - {name: web, count: 6, requests: {cpu: 10}}
"""


def advised(source, **changes):
    return advise(plan(scenario(source).changed(**changes)), 3, Workers(), lambda *_: None, with_patches=False)


def by_name(advice):
    return {outcome.changes[0].name: outcome for outcome in advice.changes}


def mean_wait(source, seed):
    return Figures.of(run(source, seed=seed)).mean_wait


@pytest.mark.parametrize(
    ("case", "cure"),
    [
        ("missing-claim", "create-persistentvolumeclaim"),
        ("missing-namespace", "create-namespace"),
        ("no-target", "add-targets"),
        ("queue-quota", "quota-"),
        ("scale-up", "warm-"),
    ],
)
def test_each_cause_gets_its_cure_which_helps_on_another_seed(case, cure):
    advice = advised(CAUSES / f"{case}.yaml")
    assert any(change.name.startswith(cure) for change in advice.best.changes)
    assert mean_wait(advice.best_scenario, 77) < 0.7 * mean_wait(advice.scenario, 77)


def test_quota_is_raised_unless_the_admitted_pod_would_then_run_in_two_targets():
    assert by_name(advised(CAUSES / "queue-too-small.yaml", targets=1))["quota-q"].verdict == "helps"
    assert "adds double binds" in by_name(advised(CAUSES / "queue-too-small.yaml"))["quota-q"].objection


def test_a_fleet_that_scales_from_zero_is_not_told_to_skip_its_targets():
    outcomes = by_name(advised(FROM_ZERO))
    for name in ("no-reservation", "proxy-filter-last"):
        assert (outcomes[name].verdict, outcomes[name].objection) == ("rejected", "it strands 1 pod of train")
    assert outcomes["warm-big"].verdict == "helps"
    assert outcomes["warm-big"].cost["money"].mean > 0


def test_a_fleet_without_a_fault_under_multikueue_gets_no_change_of_admiralty():
    assert set(by_name(advised("healthy", system="multikueue"))) == {"dispatcher", "workload-workers"}


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([0, 0, 0], [0, 1, 0], "rejected"),
        ([5, 6, 7], [8, 8, 10], "rejected"),
        ([5, 6, 7], [7, 4, 8], "helps"),
        ([1, 0, 0], [0, 0, 0], "helps"),
    ],
)
def test_a_gain_does_not_excuse_double_binds(before, after, verdict):
    def figures(wait, counts):
        return [Figures(wait, wait, Counter(), Counter({"double-bind": count}), {}) for count in counts]

    assert Outcome((), figures(10, before), figures(5, after)).verdict == verdict


@pytest.mark.ray
def test_the_command_keeps_patches_out_of_the_best_scenario(tmp_path, local_ray):
    words = ["missing-status", "--patches", "--seeds=3", f"--ray-address={local_ray}", f"--out={tmp_path / 'out'}"]
    result = CliRunner().invoke(command, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    assert "kind: ServiceAccount" in result.stdout
    advice, best = json.loads((tmp_path / "out" / "advice.json").read_text()), scenario(tmp_path / "out" / "best.yaml")
    assert "chaperon-failure-status" in [each["name"] for each in advice["patches"] if each["verdict"] == "helps"]
    assert not {each["name"] for each in advice["patches"]} & set(best.with_)
    assert fmean(mean_wait(best, seed) for seed in advice["seeds"]) == pytest.approx(
        advice["best"]["meanWait"], abs=1e-3
    )
