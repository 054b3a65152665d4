"""A system that the product does not know takes part in every job, once it is in the two registries."""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
COMMANDS = {
    "run": "run scenario.yaml --out slow",
    "rerun": "run scenario.yaml --set deal-time=1s --out fast",
    "explain": "explain slow web-3",
    "compare": "compare slow fast",
    "advise": "advise scenario.yaml --seeds 2 --workers 1 --out advice",
    "search": "search scenario.yaml --seeds 5 --workers 0 --out search",
    "replay": "run search/blind-deal.yaml --out case",
    "systems": "systems scenario.yaml --seeds 2 --workers 1 --json",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dealer")


@pytest.fixture(scope="module")
def said(folder):
    """What each command printed. It takes a new process, since registering must come before the rest loads."""
    shutil.copy(HERE / "scenario.yaml", folder)
    environment = os.environ | {"PYTHONPATH": str(HERE.parents[1]), "COLUMNS": "200"}
    command = [sys.executable, "-m", "tests.dealer", *COMMANDS.values()]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return dict(zip(COMMANDS, json.loads(done.stdout), strict=True))


def read(path):
    return json.loads(path.read_text())


def test_it_runs_its_own_scheduler_with_its_own_setting(said, folder):
    with (folder / "slow/pods.csv").open() as file:
        pods = list(csv.DictReader(file))
    assert [(pod["cluster"], int(float(pod["scheduled"]))) for pod in pods] == [
        ("t-0", 4),
        ("t-1", 8),
        ("t-0", 12),
        ("t-1", 16),
    ]
    assert all(pod["finished"] for pod in pods)
    assert "2 targets under dealer" in said["run"]["stdout"]


def test_a_wait_is_explained_by_its_own_cause(said):
    story = said["explain"]["stdout"]
    assert "Not dealt yet" in story
    assert "lower the setting deal-time" in story
    assert "t-1: picked at 16" in story


def test_its_advice_is_tried_and_helps(said, folder):
    advice = read(folder / "advice/advice.json")
    assert advice["best"]["changes"] == ["deal-faster"]
    assert advice["best"]["meanWait"] < 1 < 10 < advice["meanWait"]


def test_a_search_finds_a_case_for_its_own_check(said, folder):
    assert "Shrunk to 1 target, 1 pod, 1 event" in said["search"]["stdout"]
    assert [finding["check"] for finding in read(folder / "case/summary.json")["findings"]] == ["blind-deal"]
    assert read(folder / "slow/summary.json")["findings"] == []


def test_it_is_compared_with_itself_and_with_the_other_systems(said):
    [mean] = [line.split() for line in said["compare"]["stdout"].splitlines() if line.startswith("wait mean")]
    assert [round(float(figure)) for figure in mean[-3:-1]] == [10, 3]
    for name in ("dealer", "admiralty", "multikueue", "central"):
        assert f'"{name}"' in said["systems"]["stdout"]
    assert "central has no dealer-scheduler, so this is left out" in said["systems"]["stderr"]
