import pytest
from click.testing import CliRunner

import towtank
from towtank.actors import connect
from towtank.cli import search, sweep
from towtank.running.batch import Workers
from towtank.running.recorder import Bare
from towtank.scenario.load import load_scenario


def test_each_scenario_runs_on_each_seed_as_it_would_alone():
    scenarios, told = [load_scenario("healthy"), load_scenario("double-bind")], []
    runs = Workers().run_on_seeds(scenarios, [7, 3], lambda *counts: told.append(counts))
    assert [[(run.summary["scenario"], run.summary["seed"]) for run in each] for each in runs] == [
        [("healthy", 7), ("healthy", 3)],
        [("double-bind", 7), ("double-bind", 3)],
    ]
    assert runs[0][1].pods == towtank.run("healthy", seed=3).pods
    assert runs[1][0].summary["causes"]
    assert told == [(0, 4), (1, 4), (2, 4), (3, 4), (4, 4)]


@pytest.mark.parametrize("name", ["double-bind", "admitted-but-gated"])
def test_a_bare_run_has_the_same_figures_and_no_causes(name):
    [whole], [bare] = (Workers().run_all([load_scenario(name)], bare=each) for each in (None, Bare(("double-bind",))))
    assert (bare.pods, bare.jobs, bare.findings) == (whole.pods, whole.jobs, whole.found("double-bind"))
    assert all(bare.summary[key] == whole.summary[key] for key in ("wait", "teams", "cost", "modelSeconds"))
    assert whole.summary["causes"]
    assert not bare.summary["causes"]


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize(
    ("command", "flag", "written"), [(search, "--no-shrink", "search.json"), (sweep, "--vary=targets=2", "sweep.csv")]
)
def test_at_most_one_worker_starts_no_ray(monkeypatch, tmp_path, command, flag, written, workers):
    monkeypatch.delattr(connect, "ray_connection")
    words = ["healthy", flag, "--seeds=1", f"--workers={workers}", f"--out={tmp_path}"]
    assert CliRunner().invoke(command.command, words, catch_exceptions=False).exit_code == 0
    assert (tmp_path / written).exists()
