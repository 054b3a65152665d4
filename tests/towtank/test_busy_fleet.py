"""The scenario behind `make emulate`, and what its screen says of how bad things are."""

import re

import pytest

from tests.support import checks_of, run, scenario
from tests.towtank.results.commands import towtank
from towtank.report.waits import held_seconds


@pytest.mark.parametrize(("targets", "seed"), [(50, 1), (5, 3), (10, 4), (20, 5)])
def test_both_failures_come_from_load_alone_and_the_remedy_ends_them(targets, seed):
    assert scenario("busy-fleet").events == []
    released = run("busy-fleet", targets=targets, seed=seed)
    assert {"missing-status", "prebind-race"} <= checks_of(released)
    assert released.summary["work"]["finished"] == len(released.pods) >= (50 if seed == 1 else 40)
    assert run("busy-fleet", targets=targets, seed=seed, fixed=True).findings == []


def test_make_load_serves_the_same_clusters():
    assert scenario("idle-gpus").targets == scenario("busy-fleet").targets


def test_the_screen_sets_the_run_beside_the_same_arrivals_with_the_fixes(tmp_path):
    status, screen, _ = towtank("run", "missing-status", "--beside-fixed", "--out", tmp_path)
    rows = dict(re.findall(r"^(\S.*?)  +([\d.,]+ +[\d.,]+)$", screen.partition("At 3 targets")[2], re.M))
    rows = {label: cells.split() for label, cells in rows.items()}
    released, fixed = run("missing-status"), run("missing-status", fixed=True)
    assert rows["prebind-race, for each 100 pods"] == [f"{100 * len(released.found('prebind-race')) / 6:.1f}", "0.0"]
    assert rows["double-bind, for each 100 pods"] == ["16.7", "0.0"]
    assert rows["queue held by missing-status (s)"] == ["120", "0"]
    assert rows["wait, p95 (s)"] == [f"{each.wait(95):.2f}" for each in (released, fixed)]
    assert status == 0 and "The fixes: --with chaperon-failure-status;" in screen
    assert "with the fixes" not in towtank("run", "missing-status", "--fixed", "--beside-fixed", "--out", tmp_path)[1]


def test_two_silent_targets_hold_the_queue_only_once():
    result = run("""
        until: 45s
        targets: [{name: bare, count: 2, nodes: [{name: n, allocatable: {cpu: 4}}]}]
        workload: [{name: train, spec: {serviceAccountName: trainer}}]
    """)
    assert sum(finding.seconds for finding in result.found("missing-status")) == pytest.approx(60, abs=0.1)
    assert held_seconds(result.summary, "missing-status") == pytest.approx(30, abs=0.1)


def test_a_finish_that_waits_behind_finalizers_names_that_and_its_remedies_help():
    wide = """
        targets: [{name: t, count: 30, nodes: [{name: n, allocatable: {cpu: 16}}]}]
        workload: [{name: job, count: 10, runFor: 10s}]
    """
    result = run(wide)
    assert result.summary["causes"][0]["cause"] == "feedback-backlog"
    for remedy in ({"with_": ["finalize-chosen-target"]}, {"settings": {"controller-qps": 200}}):
        mended = run(wide, **remedy)
        assert "feedback-backlog" not in [cause["cause"] for cause in mended.summary["causes"]]
        assert mended.wait(50) < result.wait(50) / 2
    cut_off = run(wide + "    events: [{at: 9s, cluster: t-0, partition: source, for: 1m}]", targets=1)
    causes = [cause["cause"] for cause in cut_off.summary["causes"]]
    assert "finishing" in causes and "feedback-backlog" not in causes
