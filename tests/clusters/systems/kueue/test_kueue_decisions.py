"""The model against what the real Kueue decided, step by step. See tests/recordings/kueue-decisions/README.md."""

import re
from pathlib import Path

import pytest

from bench.fidelity.kueue import compare, model
from bench.fidelity.kueue.features import FEATURES, deciding
from bench.fidelity.kueue.recording import Recording
from towtank.clusters.systems.kueue import flavors, preemption
from towtank.clusters.systems.kueue.usage_ledger import UsageLedger

FOLDER = Path(__file__).parents[3] / "recordings" / "kueue-decisions"


def of_feature(name):
    return Recording.read(FOLDER / "features" / f"{re.sub(r'[^a-z]+', '-', name.lower()).replace('-s-', 's-')}.yaml")


def agreeing(recording):
    verdict = model.judge(recording)
    if verdict.difference:
        index, ours = verdict.difference
        pytest.fail("\n".join(model.describe(recording.steps[index], ours)))
    return verdict.scenario


@pytest.mark.parametrize("name", FEATURES)
def test_the_model_agrees_on_a_case_that_the_feature_decides(name):
    recording = of_feature(name)
    assert next(deciding(FEATURES[name], agreeing(recording), recording.steps), None) is not None


@pytest.mark.parametrize("path", sorted(FOLDER.glob("faults/*.yaml")), ids=lambda path: path.stem)
def test_the_model_agrees_on_a_case_that_it_once_got_wrong(path):
    assert model.judge(Recording.read(path)).difference is None


@pytest.mark.parametrize("path", sorted(FOLDER.glob("races/*-again.yaml")), ids=lambda path: path.stem)
def test_where_kueue_took_a_step_in_two_ways_the_model_takes_the_second(path):
    first, again = Recording.read(path.with_stem(path.stem.removesuffix("-again"))), Recording.read(path)
    assert model.describe(first.steps[-1], again.steps[-1])
    assert compare.shows_a_race(first, again)


@pytest.mark.parametrize("name", ["Classical preemption", "Partial admission", "Required topology"])
def test_a_manager_decides_the_same_in_queues_without_multikueues_check(name):
    recording = of_feature(name)
    scenario = recording.scenario | {
        "system": "multikueue",
        "sources": recording.scenario["targets"],
        "targets": [{"name": "worker", "nodes": [{"name": "node", "allocatable": {"cpu": 1}}]}],
        "workload": [{key: job[key] for key in job if key != "cluster"} for job in recording.scenario["workload"]],
    }
    assert model.first_difference(scenario, recording.steps) is None


@pytest.mark.parametrize(
    ("name", "owner", "rule", "broken"),
    [
        ("Classical preemption", preemption, "preemptible_in", lambda queue, policy, preemptor: queue.ranked_holders),
        ("flavorFungibility", flavors.FlavorAssigner, "_should_try_next_flavor", lambda self, fit: False),
        ("Admission fair sharing", UsageLedger, "usage", lambda self, local_queue: 0.0),
    ],
)
def test_a_broken_rule_is_no_tie(monkeypatch, name, owner, rule, broken):
    monkeypatch.setattr(owner, rule, broken)
    assert any(model.judge(of_feature(each), tries=6).difference for each in (name, *FEATURES))
