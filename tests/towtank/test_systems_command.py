import json
from statistics import fmean

import pytest
from click.testing import CliRunner

from tests.support import run
from towtank.cli.systems import command


def systems(*words):
    result = CliRunner().invoke(command, ["healthy", "--seeds=3", "--workers=1", *words], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def test_each_column_is_that_system_on_the_same_seeds():
    result = systems("--json")
    data = json.loads(result.stdout)
    assert data["systems"] == ["admiralty", "multikueue", "central"]
    for name, figure in data["metrics"]["scheduling-p99"].items():
        waits = [run("healthy", system=name, seed=seed).summary["schedulingLatency"]["p99"] for seed in data["seeds"]]
        assert figure["mean"] == pytest.approx(fmean(waits), abs=0.001)
        assert figure["differs"] == (name != "admiralty")
    assert "MultiKueue needs queues" in result.stderr


def test_the_scenarios_own_system_comes_first():
    assert "| Metric | central | admiralty | multikueue |" in systems("--system=central", "--markdown").stdout
