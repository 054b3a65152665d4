"""The wall clock on a real local Ray: it agrees with the virtual one, and it ends cleanly however it ends."""

import os
import signal

import pytest

from tests.actors.running import Running, actors_among, alive, sockets_of
from tests.support import RECORDINGS, run
from towtank.actors.engine import RayEngine
from towtank.actors.lockstep import slowing

pytestmark = pytest.mark.ray


@pytest.fixture
def wall_clock(local_ray, monkeypatch):
    """At any speed, as for a fleet with Kubernetes clients. At --speed 1 these runs would take minutes."""
    monkeypatch.setattr(slowing, "SlowingEngine", RayEngine)


@pytest.mark.parametrize(("name", "speed"), [("healthy", 4), ("prebind-race", 8), ("missing-status-blocked", 8)])
def test_ray_agrees_with_virtual(wall_clock, name, speed):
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


def test_an_emulator_that_cannot_keep_up_says_so(wall_clock):
    live = run(RECORDINGS / "admiralty" / "healthy.yaml", engine="ray", speed=5000).summary["live"]
    assert live["lagP99"] > 0.1
    assert not live["trusted"]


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
