"""Runs the commands of docs/tutorial.md as they are written."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.served import served
from tests.towtank.kubeapi.clients import program

ROOT = Path(__file__).parents[2]
_, KUEUE, ADMIRALTY = (ROOT / "docs" / "tutorial.md").read_text().split("\n## ")


def blocks(language, path=ADMIRALTY):
    return re.findall(rf"^```{language}\n(.*?)^```", path, re.MULTILINE | re.DOTALL)


def test_the_tutorial_leads_from_a_dump_to_a_checked_pull_request(tmp_path):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    environment = {**os.environ, "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    # Fewer seeds keep the test short.
    script = 'towtank() { command towtank "$@" --seeds 2; }\n' + "".join(blocks("sh", KUEUE))
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for quoted in (*blocks("text", KUEUE), "status 1"):
        assert " ".join(quoted.split()) in " ".join(done.stdout.split())
    today, reclaim = (
        json.loads((tmp_path / "runs" / name / "replay.json").read_text()) for name in ("today", "reclaim")
    )
    assert today["trusted"]
    assert len(today["pending"]) == 11
    rises = {team for team, waits in reclaim["teams"].items() if waits["changed"]["mean"] > waits["replayed"]["mean"]}
    assert rises == {"speech/main"}


@pytest.mark.ray
def test_the_tutorial_leads_from_kubectl_to_the_cure(tmp_path, monkeypatch, local_ray):
    path = [str(Path(sys.executable).parent), str(Path(program("kubectl")).parent), os.environ["PATH"]]
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    [serve] = [block for block in blocks("console") if block.startswith("towtank serve")]
    environment = {**os.environ, "PATH": os.pathsep.join(path), "HOME": str(tmp_path)}
    with served(*serve.split()[2:], f"--ray-address={local_ray}"):
        script = "".join(blocks("sh"))
        done = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    for quoted in blocks("text"):
        assert " ".join(quoted.split()) in " ".join(done.stdout.split())
    advice = json.loads((tmp_path / "practice" / "advice" / "advice.json").read_text())
    assert "create-serviceaccount-default/reporter" in advice["best"]["changes"]
    assert "fewer-targets-default" not in advice["best"]["changes"]
    assert advice["best"]["meanWait"] < advice["meanWait"] / 4
