"""The ray engine on a real local Ray: it agrees with the virtual one, and it ends cleanly however it ends."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

from tests.support import RECORDINGS, run

pytestmark = pytest.mark.ray

LONG = """
apiVersion: towtank/v1
targets: [{name: t, count: 2, nodes: [{name: n, allocatable: {cpu: 64}}]}]
workload: [{name: web, count: 200, every: 2s}]
"""


@pytest.mark.parametrize(("name", "speed"), [("healthy", 4), ("prebind-race", 8), ("missing-status-blocked", 8)])
def test_ray_agrees_with_virtual(local_ray, name, speed):
    source = RECORDINGS / "admiralty" / f"{name}.yaml"
    virtual, live = run(source), run(source, engine="ray", speed=speed)
    assert {(each.check, each.pod) for each in live.findings} == {(each.check, each.pod) for each in virtual.findings}
    for latency in ("queueLatency", "schedulingLatency"):
        for figure in ("p50", "max"):
            assert live.summary[latency][figure] == pytest.approx(virtual.summary[latency][figure], rel=0.1, abs=1.5)
    assert live.summary["live"]["actors"] == 4
    assert live.summary["live"]["grpcMessages"] > 100
    times = [record.at for record in live.records]
    assert times == sorted(times)


def test_an_emulator_that_cannot_keep_up_says_so(local_ray):
    live = run(RECORDINGS / "admiralty" / "healthy.yaml", engine="ray", speed=5000).summary["live"]
    assert live["lagP99"] > 0.1
    assert not live["trusted"]


class Running:
    """`towtank run` on ray in a process group of its own, once it has scheduled a pod."""

    def __init__(self, folder, *flags):
        (folder / "long.yaml").write_text(LONG)
        self.out = folder / "out"
        command = [sys.executable, "-m", "towtank", "run", "long.yaml", "--engine", "ray", "--speed", "3", *flags]
        self.process = subprocess.Popen(
            [*command, "--out", "out"], cwd=folder, stderr=subprocess.PIPE, text=True, start_new_session=True
        )
        events = self.out / "events.jsonl"
        wait_for(
            lambda: self.process.poll() is not None or (events.exists() and b"BindingEnded" in events.read_bytes())
        )
        assert self.process.poll() is None, self.process.stderr.read()
        self.children = psutil.Process(self.process.pid).children(recursive=True)

    def ending(self):
        """What it said, once it has ended as a failed run should."""
        message = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 3
        assert "Traceback" not in message
        assert "marked partial" in message
        assert json.loads((self.out / "summary.json").read_text())["partial"]
        assert "web-0,0.000" in (self.out / "pods.csv").read_text()
        wait_for(lambda: not alive(self.children))
        return message


def wait_for(holds, patience=120):
    deadline = time.monotonic() + patience
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def alive(processes):
    return [process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]


def actors_among(processes):
    return [process for process in alive(processes) if "ray::FleetActor" in " ".join(process.cmdline())]


def sockets_of(processes):
    return [socket for process in alive(processes) for socket in process.net_connections()]


def test_it_keeps_to_loopback_and_ctrl_c_leaves_partial_results_and_no_process(tmp_path):
    running = Running(tmp_path)
    hosts = {end.ip for socket in sockets_of(running.children) for end in (socket.laddr, socket.raddr) if end}
    # This is the process that would ask cloud metadata services where it runs.
    dashboards = [each for each in alive(running.children) if "dashboard/dashboard.py" in " ".join(each.cmdline())]
    os.killpg(running.process.pid, signal.SIGINT)
    assert "interrupted" in running.ending()
    assert hosts <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert dashboards == []


def test_an_actor_that_dies_ends_the_run(tmp_path):
    running = Running(tmp_path)
    actors_among(running.children)[-1].kill()
    assert "died" in running.ending()


@pytest.fixture
def two_nodes():
    # pytest's own folders are too long for Ray's sockets.
    folder = tempfile.mkdtemp(prefix="tt-", dir="/tmp")
    script = Path(__file__).with_name("two_nodes.py")
    with subprocess.Popen([sys.executable, script, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as keeper:
        yield json.loads(next(line for line in keeper.stdout if line.startswith(b"{")))
    shutil.rmtree(folder, ignore_errors=True)


def test_actors_spread_over_two_nodes_and_the_loss_of_one_ends_the_run(two_nodes, tmp_path):
    running = Running(tmp_path, "--ray-address", two_nodes["address"])
    raylets = [psutil.Process(pid) for pid in two_nodes["raylets"]]
    actors = [actors_among(raylet.children(recursive=True)) for raylet in raylets]
    assert [len(each) for each in actors] == [2, 2]
    for actor in actors[1]:
        assert any(each.laddr.ip.endswith("127.0.0.2") for each in sockets_of([actor]) if each.status == "LISTEN")

    for process in (raylets[1], *raylets[1].children(recursive=True)):
        process.kill()
    assert "127.0.0.2" in running.ending()
    assert json.loads((running.out / "summary.json").read_text())["live"]["nodes"] == 2
    wait_for(lambda: not actors_among(actors[0]))
    assert alive(raylets[:1])
