"""A local Ray does not outlive a process that gets SIGKILL, and its folder is removed."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.actors.running import alive, wait_for
from towtank.actors.connect import sealed_off
from towtank.actors.ray_folder import ray_folder
from towtank.clusters.sim.errors import EngineError

OWNER = """
import pathlib
from towtank.actors.ray_folder import ray_folder
with ray_folder(pathlib.Path("/nowhere")) as folder:
    print(folder, flush=True)
    input()
"""


@pytest.fixture
def temporary(monkeypatch):
    """A folder for temporary files whose path is short enough for Ray's sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


@pytest.mark.ray
def test_killing_serve_leaves_no_process_and_no_folder(temporary, tmp_path):
    command = [sys.executable, "-m", "towtank", "serve", "idle", "--listen=0", "--metrics=0", f"--out={tmp_path}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as serve:
        try:
            assert serve.stdout.readline().startswith("Serving")
            children = psutil.Process(serve.pid).children(recursive=True)
            assert len(list(temporary.glob("tt-*"))) == 1
        finally:
            serve.kill()
    wait_for(lambda: not alive(children), patience=10)
    assert list(temporary.glob("tt-*")) == []


def test_the_next_ray_removes_only_our_own_folders_whose_owner_is_dead(temporary):
    (theirs := temporary / "tt-theirs").mkdir()
    with subprocess.Popen([sys.executable, "-c", OWNER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        folder = Path(os.fsdecode(owner.stdout.readline().strip()))
        with ray_folder(Path("/nowhere")):
            assert folder.exists()
        [cleaner] = psutil.Process(owner.pid).children()
        cleaner.kill()
        owner.kill()
    assert folder.exists()
    with ray_folder(Path("/nowhere")):
        assert not folder.exists()
    assert list(temporary.iterdir()) == [theirs]


def test_a_ray_without_a_private_name_that_we_need_is_one_clear_error(monkeypatch):
    monkeypatch.delattr("ray._private.services.start_api_server")
    with pytest.raises(EngineError, match=r"does not work with Ray .* no ray\S+start_api_server"), sealed_off():
        pass
