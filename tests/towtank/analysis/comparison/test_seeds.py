"""`towtank compare --seeds`."""

import json
from statistics import fmean, stdev

import pytest

from bench import noise
from tests.support import run
from tests.towtank.results.commands import towtank
from towtank.scenario.load import load_scenario

QUEUE = """
apiVersion: towtank/v1
targets: [{name: eu, nodes: [{name: node, allocatable: {cpu: 1}}]}]
workload: [{name: job, count: 3, cluster: eu, requests: {cpu: 1}, runFor: {distribution: uniform, min: 20s, max: 80s}}]
"""
LONGER = ("--set", "workload.job.runFor={distribution: uniform, min: 24s, max: 96s}")


@pytest.fixture
def queue(tmp_path):
    (tmp_path / "queue.yaml").write_text(QUEUE)
    return tmp_path / "queue.yaml"


def compare(*words):
    return towtank("compare", *words, "--workers", 1)


def test_the_interval_is_that_of_the_runs_made_one_by_one(queue, tmp_path):
    (tmp_path / "wide.yaml").write_text(QUEUE.replace("allocatable: {cpu: 1}", "allocatable: {cpu: 2}") + "seed: 9")
    _, printed, errors = compare(queue, tmp_path / "wide.yaml", "--seeds", 3, "--json")
    a, b = (
        [run(path, seed=seed).summary["schedulingLatency"]["p99"] for seed in (1, 2, 3)]
        for path in (queue, tmp_path / "wide.yaml")
    )
    gains = [after - before for before, after in zip(a, b, strict=True)]
    margin = 4.303 * stdev(gains) / 3**0.5
    data = json.loads(printed)
    p99 = data["metrics"]["scheduling-p99"]
    assert [p99["a"], p99["b"], *p99["interval"]] == pytest.approx(
        [fmean(a), fmean(b), fmean(gains) - margin, fmean(gains) + margin], abs=0.01
    )
    assert data["seeds"] == {"a": [1, 2, 3], "b": [1, 2, 3], "paired": True}
    assert data["inputs"] == [{"path": "targets[eu].nodes[node].allocatable.cpu", "a": "1", "b": "2"}]
    assert "B's own seed, 9, is not used" in errors


def test_the_threshold_fails_only_on_what_noise_does_not_explain(queue):
    judged = (queue, *LONGER, "--seeds", 8, "--metric", "scheduling-p99", "--threshold")
    assert (compare(*judged, 10)[0], compare(*judged, 30)[0]) == (1, 0)
    status, screen, _ = compare(queue, *LONGER, "--seeds", 2, "--independent", "--threshold", 0)
    assert (status, "within the noise" in screen, "1 to 2 and 3 to 4" in screen) == (0, True, True)


def test_few_false_alarms_and_few_misses(tmp_path):
    same = noise.run_trials(tmp_path, range(4), 4, "--independent", "--threshold", "0")
    assert any(outcome["undecided"] for outcome in same)
    assert not any(outcome["regressions"] for outcome in same)
    slower = noise.run_trials(tmp_path, range(2), 4, *noise.SLOWER, "--threshold", "10")
    assert all(outcome["regressions"] for outcome in slower)


def test_a_remedy_shows_in_every_format(tmp_path):
    words = ("double-bind", "--fixed", "--seeds", 2)
    screen = compare(*words, "--report", tmp_path / "page.html")[1]
    assert "B: double-bind --fixed" in screen
    assert f"with {load_scenario('double-bind').remedy.with_[0]}" in screen
    assert "95% interval" in (tmp_path / "page.html").read_text()
    assert "| double-bind | 1.0 | 0.0 | -100.0% | -1.0 to -1.0 | better |" in compare(*words, "--markdown")[1]


def test_folders_of_different_seeds_get_a_warning_and_can_be_run_again(queue, tmp_path):
    a, b = (run(queue, seed=seed, out=tmp_path / str(seed)).folder for seed in (1, 2))
    status, _, errors = towtank("compare", a, b, "--threshold", 1000)
    assert (status, "A ran on seed 1 and B on seed 2" in errors) == (0, True)
    assert towtank("compare", a, a)[2] == ""
    assert json.loads(compare(a, b, "--seeds", 2, "--json")[1])["metrics"]["scheduling-p99"]["interval"] == [0, 0]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("healthy fleet", "healthy is a scenario, not a result folder; add --seeds"),
        ("healthy --with hardened", "--with is for scenarios"),
        ("healthy", "B is missing"),
        ("healthy --seeds 5", "nothing to compare with"),
        ("healthy fleet --seeds 1", "one seed shows nothing of the noise"),
        ("healthy --seeds 5 --set paralelism=1", '--set paralelism: unknown key; did you mean "parallelism"'),
        ("healthy fleet --seeds 5 --threshold 1 --metric p99", "there is no metric"),
    ],
)
def test_a_mistake_shows_before_anything_runs(words, complaint):
    status, screen, errors = towtank("compare", *words.split())
    assert (status, screen) == (2, "")
    assert complaint in errors
