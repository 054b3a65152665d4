"""Each folder here was written by a release. Never rewrite one: later releases must open it as it is."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import run
from towtank.analysis.reader import SavedRun

FOLDERS = sorted(Path(__file__).parent.glob("format-*"))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_released_result_folder_opens_whole_and_its_scenario_runs(folder):
    saved = SavedRun(folder)
    assert len(list(saved.records())) == saved.summary["logRecords"]
    assert saved.pods["big"].binds == 1
    assert "prebind-race" in {finding.check for finding in saved.findings}
    command = [sys.executable, "-m", "towtank", "explain", folder, "big"]
    assert "stale" in subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert list(run(folder).pods) == list(saved.pods)
