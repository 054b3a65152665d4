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
PAGE = (ROOT / "docs" / "tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.MULTILINE | re.DOTALL)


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
    assert advice["best"]["meanWait"] < advice["meanWait"] / 4
