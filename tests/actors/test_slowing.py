"""Above --speed 1 the clock slows instead of lagging, and the four roles stay in step however a run ends."""

import json
import time

import grpc
import pytest
import ray

import towtank
from bench.served import served
from tests.actors.in_process import InProcessGroup
from tests.support import run, scenario
from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub
from towtank.actors.lockstep import engine
from towtank.analysis.reader import SavedRun
from towtank.running.session import PartialRunError, RayOptions, Session, complete
from towtank.scenario.fleet import plan

ROLES = ["source clusters", "proxy schedulers", "target clusters", "candidate schedulers"]


@pytest.fixture
def without_ray(monkeypatch):
    monkeypatch.setattr(engine, "ActorGroup", InProcessGroup)


def test_the_clock_never_runs_faster_than_its_limit(without_ray):
    began = time.monotonic()
    result = towtank.run(towtank.target("eu"), towtank.pod("web", at=20), engine="ray", speed=40)
    # The first step or two need not wait.
    assert time.monotonic() - began > result.summary["modelSeconds"] / 40 - 0.15


@pytest.mark.parametrize("name", ["prebind-race", "lost-pod", "admitted-but-gated"])
def test_a_failure_shows_under_a_limit_as_without_one(without_ray, name):
    assert run(name, engine="ray", speed=5000).findings == run(name).findings != []


def test_a_limit_that_no_machine_could_reach_changes_no_result(without_ray):
    limited = run("missing-status", engine="ray", speed=5000)
    assert limited.pods == run("missing-status").pods
    live = limited.summary["live"]
    assert (live["trusted"], live["lagMax"], live["speed"]) == (True, 0, 5000)
    assert [(role["name"], role["clusters"]) for role in live["roles"]] == list(zip(ROLES, (1, 1, 3, 3), strict=True))
    assert all(role["messages"] > 10 for role in live["roles"])


@pytest.mark.ray
@pytest.mark.parametrize(("role", "speed"), [("source clusters", 50), ("candidate schedulers", "max")])
def test_the_death_of_any_role_ends_the_run_with_partial_results(local_ray, tmp_path, role, speed):
    """The driver talks to the first actor, and hears of the death of any other from that one."""
    session = Session(plan(scenario("missing-status")), "ray", ray=RayOptions(speed), out=tmp_path)

    def kill(_):
        if session.now > 10:
            ray.kill(session.engine._group.actors[ROLES.index(role)])

    with pytest.raises(PartialRunError, match=f"the actor for the {role} .* died"):
        complete(session, kill)
    saved = SavedRun(tmp_path)
    assert saved.summary["partial"] and len(saved.pods) == 6 and 10 < saved.end < 120


@pytest.mark.ray
def test_a_served_fleet_takes_pods_at_their_times_and_its_replay_is_the_same_byte_for_byte(local_ray, tmp_path):
    with (
        served("idle", "--speed=30", f"--ray-address={local_ray}", f"--out={tmp_path}/served") as service,
        grpc.insecure_channel(service.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        fleet = FleetStub(channel)
        watch = fleet.WatchPods(pb.WatchPodsRequest(), timeout=180)
        due = round(fleet.GetStats(pb.GetStatsRequest()).now) + 90.25
        for name, at in (("now", 0), ("later", due + 1), ("sooner", due), ("never", 1e6)):
            pod = pb.Pod(name=name, namespace="default", spec={"serviceAccountName": "trainer"} if at else None)
            assert fleet.SubmitPod(pb.SubmitPodRequest(pod=pod, at=at)).pod.HasField("created") == (name == "now")
        outage = pb.Event(cluster="pool-0", api_server="down", length="300ms")
        began = fleet.ApplyEvent(pb.ApplyEventRequest(event=outage)).at
        with pytest.raises(grpc.RpcError, match="at: should be zero or more"):
            fleet.SubmitPod(pb.SubmitPodRequest(pod=pb.Pod(name="bad"), at=float("nan")))
        next(message for message in watch if message.now > due + 40)
        stats = fleet.Stop(pb.StopRequest())
        service.wait()
    assert (stats.trusted, stats.open_work, stats.stalls[0].cause) == (True, 2, "missing-status")
    saved = SavedRun(tmp_path / "served")
    assert [(name, pod.created) for name, pod in saved.pods.items()][1:] == [("sooner", due), ("later", due + 1)]
    assert saved.summary["work"]["neverSubmitted"] == 1
    troubles = [record.at for record in saved.records() if isinstance(record, towtank.log.Troubled)]
    assert troubles == pytest.approx([began, began + 0.3])
    run(tmp_path / "served/scenario.yaml", out=tmp_path / "again")
    assert (tmp_path / "again/pods.csv").read_bytes() == (tmp_path / "served/pods.csv").read_bytes()
    again = json.loads((tmp_path / "again/summary.json").read_text())
    assert (again["stalls"], again["work"]) == (saved.summary["stalls"], saved.summary["work"])
