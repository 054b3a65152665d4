"""`--ray-address` on a cluster of two nodes.

A Ray node on any address but 127.0.0.1 listens on every interface. So the second node gets an address of its own
only inside a network namespace that has nothing but loopback; where there can be none, both nodes share 127.0.0.1.
"""

import fcntl
import json
import os
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.actors.running import Running, actors_among, alive, sockets_of, wait_for
from tests.support import run

pytestmark = pytest.mark.ray

_MARK = "TOWTANK_TEST_ISOLATED"
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
ISOLATED = _MARK in os.environ
SECOND = "127.0.0.2" if ISOLATED else "127.0.0.1"


@pytest.fixture
def two_nodes():
    if ISOLATED:
        with socket.socket() as any_socket:
            fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    # pytest's own folders are too long for Ray's sockets.
    folder = tempfile.mkdtemp(prefix="tt-", dir="/tmp")
    script = Path(__file__).with_name("two_nodes.py")
    with subprocess.Popen(
        [sys.executable, script, folder, SECOND], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as keeper:
        yield json.loads(next(line for line in keeper.stdout if line.startswith(b"{")))
    shutil.rmtree(folder, ignore_errors=True)


def test_actors_spread_over_two_nodes_agree_with_virtual_and_the_loss_of_one_ends_the_run(request, tmp_path):
    if (
        not ISOLATED
        and subprocess.run(["sh", "-c", "unshare --map-root-user --net true"], capture_output=True).returncode == 0
    ):
        again = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
        isolated = subprocess.run(
            ["unshare", "--map-root-user", "--net", *again],
            env=os.environ | {_MARK: "1"},
            capture_output=True,
            text=True,
        )
        assert isolated.returncode == 0, isolated.stdout
        return
    two_nodes = request.getfixturevalue("two_nodes")
    command = [sys.executable, "-m", "towtank", "run", "management", "--speed", "max", "--shards", "2", "--out"]
    subprocess.run([*command, tmp_path / "max", "--ray-address", two_nodes["address"]], check=True, timeout=300)
    run("management", out=tmp_path / "virtual")
    assert (tmp_path / "max/pods.csv").read_bytes() == (tmp_path / "virtual/pods.csv").read_bytes()
    assert json.loads((tmp_path / "max/summary.json").read_text())["live"]["nodes"] == 2

    running = Running(tmp_path, "--ray-address", two_nodes["address"])
    raylets = [psutil.Process(pid) for pid in two_nodes["raylets"]]
    actors = [actors_among(raylet.children(recursive=True)) for raylet in raylets]
    assert [len(each) for each in actors] == [2, 2]
    for actor in actors[1]:
        assert any(each.laddr.ip.endswith(SECOND) for each in sockets_of([actor]) if each.status == "LISTEN")

    for process in (raylets[1], *raylets[1].children(recursive=True)):
        process.kill()
    assert SECOND in running.ending()
    assert json.loads((running.out / "summary.json").read_text())["live"]["nodes"] == 2
    wait_for(lambda: not actors_among(actors[0]))
    assert alive(raylets[:1])
