"""Inputs on which a worse fleet could look better. The first line of each file has its right answer."""

import csv
import json
from pathlib import Path

import pytest

from tests.support import run
from tests.towtank.results.commands import remembering_runs, towtank

CASES = Path(__file__).parents[1] / "cases/figures"
SYSTEMS = ("admiralty", "multikueue", "central")
IN_PROCESS = ("--seeds", 2, "--workers", 1)
SHIFT = ("targets.w.queues.big.quota.nvidia.com/gpu=24", "targets.w.queues.small.quota.nvidia.com/gpu=8")


@pytest.fixture(scope="module", autouse=True)
def _one_run_of_each_case():
    with remembering_runs():
        yield


def compared(case, changes, *flags):
    sets = (word for change in changes for word in ("--set", change))
    status, output, _ = towtank("compare", CASES / case, *IN_PROCESS, "--threshold", "10%", "--json", *sets, *flags)
    return status, json.loads(output)


def test_one_teams_regression_fails_the_gate_though_the_whole_is_better():
    status, data = compared("ci-team-regression.yaml", SHIFT)
    small = data["teams"]["default/small"]["wait-p95"]
    assert status == 1 and small["a"] < 5 and small["b"] == pytest.approx(40 * 60, abs=30)
    assert data["metrics"]["wait-mean"]["verdict"] == "better"
    assert all(each.startswith("default/small: ") for each in data["regressions"])


@pytest.mark.parametrize(
    ("metric", "status"), [("default/small", 1), ("wait-max:default/small", 1), ("default/big", 0)]
)
def test_a_metric_can_name_a_team(metric, status):
    assert compared("ci-team-regression.yaml", SHIFT, "--metric", metric)[0] == status


def test_a_misspelt_team_is_an_error():
    flags = ("--independent", "--threshold", 1, "--metric", "wait-p95:default/smal")
    status, _, errors = towtank("compare", CASES / "ci-team-regression.yaml", *IN_PROCESS, *flags)
    assert status == 2 and "default/small" in errors


def test_every_command_gives_each_teams_waits(tmp_path):
    case = CASES / "ci-team-regression.yaml"
    for words in (
        ("run", case, "--out", tmp_path / "run"),
        ("systems", case, *IN_PROCESS, "--markdown"),
        ("sweep", case, *IN_PROCESS, "--vary", "workload.big.count=2,4", "--out", tmp_path / "sweep"),
        ("advise", case, *IN_PROCESS, "--out", tmp_path / "advice"),
    ):
        status, output, _ = towtank(*words)
        assert status == 0 and "default/big" in output and "default/small" in output and "undone" in output
    with (tmp_path / "run/jobs.csv").open() as file:
        job = next(csv.DictReader(file))
    assert (job["namespace"], job["queue"], job["cluster_queue"]) == ("default", "big", "big")
    assert float(job["waited"]) == pytest.approx(float(job["finished"]) - float(job["created"]) - 14 * 60, abs=0.1)


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_pod_whose_only_node_is_gone_is_lost_and_pending(system):
    summary = run(CASES / "lost-pod-multikueue.yaml", system=system).summary
    completion = summary["cost"]["completion"]
    assert (summary["cost"]["lostWork"]["lostNodes"]["pods"], summary["pods"]["pending"]) == (1, 1)
    assert (completion["seconds"], completion["running"], completion["waiting"]) == (None, 0, 1)
    assert (summary["teams"]["default"]["unfinished"], summary["causes"][0]["cause"]) == (1, "node-lost")


@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize(("changes", "why"), [((), "longest makespan (s) went from"), (("until=1h",), "work undone")])
def test_a_workflow_that_takes_longer_or_no_longer_finishes_fails_the_gate(tmp_path, system, changes, why):
    (case := tmp_path / "a.yaml").write_text((CASES / "makespan-a.yaml").read_text().replace("central", system))
    status, data = compared(case, ["workload.train.runFor=2h", *changes])
    assert status == 1 and any(why in each for each in data["regressions"])


@pytest.mark.parametrize("system", SYSTEMS)
def test_losing_a_pod_does_not_shorten_the_time_to_completion(system):
    summary = run(CASES / "plain-lost.yaml", system=system).summary
    assert (summary["cost"]["completion"]["seconds"], summary["work"]["unfinished"]) == (None, 1)
    assert "wait.max" in summary["lowerBounds"]
    # MultiKueue keeps the manager's pod, and looks for another worker.
    assert (summary["causes"][0]["cause"] == "not-replaced") == (system != "multikueue")


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_wait_after_a_preemption_counts(system):
    result = run(CASES / "preempted-multikueue.yaml", system=system, with_=["hardened"] * (system == "admiralty"))
    assert result.pod("low").waited == result.wait(95) == pytest.approx(1800, abs=20)
    assert result.summary["cost"]["completion"]["seconds"] == pytest.approx(2460, abs=20)
    assert result.summary["causes"][0]["holders"][0]["name"] == "high"


def test_admiralty_as_released_starves_the_preemptor_and_its_victim_and_the_figures_say_so():
    result = run(CASES / "preempted-multikueue.yaml")
    assert {each.pod for each in result.found("starvation")} == {"high", "low.1"}
    assert result.pod("low").waited == pytest.approx(result.pod("low.1").scheduled - 60, abs=5)
    assert result.summary["cost"]["completion"]["seconds"] > 2500


def test_an_eviction_that_costs_five_hours_is_not_free():
    policy = "targets.w.queues.q.preemption={withinClusterQueue: LowerPriority}"
    status, data = compared("preemption-looks-free.yaml", [policy])
    longest = data["metrics"]["wait-max"]
    assert (status, longest["verdict"], longest["b"]) == (1, "worse", pytest.approx(5 * 3600, abs=15))
    assert (data["causes"][0]["cause"], data["causes"][0]["b"]) == ("preempted", pytest.approx(5 * 3600, abs=15))


@pytest.mark.parametrize("system", SYSTEMS)
def test_refused_pods_fail_a_sweeps_bound(tmp_path, system):
    flags = ("--system", system, "--seeds", 1, "--workers", 1, "--p99-under", "10s", "--out", tmp_path)
    status, output, _ = towtank("sweep", CASES / "refused-sweep.yaml", *flags)
    [found] = json.loads((tmp_path / "sweep.json").read_text())["highestRates"]
    assert status == 0 and 0.11 < found["rate"] <= 4 / 30
    assert " refused" in output and "≥" in output


@pytest.mark.parametrize("system", SYSTEMS)
def test_spot_nodes_show_their_risk(system):
    summary = run(CASES / "spot-ends-early.yaml", system=system).summary
    assert summary["cost"]["completion"]["seconds"] > 3 * 3600
    assert summary["cost"]["lostWork"]["lostNodes"]["pods"] > 10


@pytest.mark.parametrize("system", SYSTEMS)
def test_no_silent_limit_cuts_a_run_and_until_says_what_it_cut(tmp_path, system):
    work = run(CASES / "until-cuts-silently.yaml", system=system).summary["work"]
    assert (work["submitted"], work["finished"]) == (100, 100)
    (cut := tmp_path / "cut.yaml").write_text((CASES / "until-cuts-silently.yaml").read_text() + "until: 1h\n")
    status, screen, _ = towtank("run", cut, "--system", system, "--strict", "--out", tmp_path / "run")
    assert status == 1 and "76 never submitted" in screen and "≥" in screen
