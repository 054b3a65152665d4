import pytest
from click.testing import CliRunner

import towtank
from towtank.actors import connect
from towtank.cli import search, sweep
from towtank.running.batch import Workers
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
    assert told == [(1, 4), (2, 4), (3, 4), (4, 4)]


@pytest.mark.parametrize("workers", ["0", "1"])
@pytest.mark.parametrize(
    ("command", "flag", "written"), [(search, "--no-shrink", "search.json"), (sweep, "--vary=targets=2", "sweep.csv")]
)
def test_at_most_one_worker_starts_no_ray(monkeypatch, tmp_path, command, flag, written, workers):
    monkeypatch.delattr(connect, "ray_connection")
    words = ["healthy", flag, "--seeds=1", f"--workers={workers}", f"--out={tmp_path}"]
    assert CliRunner().invoke(command.command, words, catch_exceptions=False).exit_code == 0
    assert (tmp_path / written).exists()
