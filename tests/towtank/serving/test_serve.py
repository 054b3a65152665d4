"""`towtank serve`, as a process on Ray."""

import signal
import socket
import subprocess
import sys
import urllib.request

import grpc
import pytest
from click.testing import CliRunner
from google.protobuf.json_format import ParseDict
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from bench.served import served
from tests.support import records, run
from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub
from towtank.analysis.reader import SavedRun
from towtank.cli.serve import command
from towtank.clusters.fleet import log
from towtank.errors import InputError


def code_of(call, *arguments, **keywords):
    with pytest.raises(grpc.RpcError) as caught:
        call(*arguments, **keywords)
    return caught.value.code().name


@pytest.mark.ray
def test_a_served_fleet_takes_pods_and_events_and_leaves_a_folder_that_replays_them(local_ray, tmp_path):
    flags = ("--speed=4", "--max-waiting=2", "--compress", f"--ray-address={local_ray}", f"--out={tmp_path}")
    with (
        served("idle", *flags) as service,
        grpc.insecure_channel(service.address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        fleet = FleetStub(channel)
        watch = fleet.WatchPods(pb.WatchPodsRequest(), timeout=180)

        def submit(**pod):
            return fleet.SubmitPod(ParseDict({"pod": pod}, pb.SubmitPodRequest())).pod

        def apply(**event):
            return fleet.ApplyEvent(ParseDict({"event": event}, pb.ApplyEventRequest())).at

        def until(name, field):
            return next(pod for message in watch for pod in message.pods if pod.name == name and pod.HasField(field))

        assert "towtank.v1.Fleet" in ProtoReflectionDescriptorDatabase(channel).get_services()

        submit(name="web", group="front", requests={"cpu": "1"})
        assert until("web", "running").node.startswith("node-")
        submit(name="big", requests={"cpu": "32"}, cluster="spare")
        submit(name="vast", requests={"cpu": "1e30"}, cluster="spare")
        assert code_of(submit, name="third") == "RESOURCE_EXHAUSTED"
        assert code_of(submit, name="web") == "ALREADY_EXISTS"
        assert code_of(submit, name="é" * 9000) == "INVALID_ARGUMENT"
        assert code_of(fleet.GetPod, pb.GetPodRequest(name="third")) == "NOT_FOUND"

        hung = apply(cluster="pool-0", apiServer="hung", **{"for": "2s"})
        large = [{"name": "large", "allocatable": {"cpu": "64"}}]
        assert apply(at=f"{hung + 4}", cluster="spare", addNodes=large) >= hung + 3.999
        assert until("big", "scheduled").node == "large"
        fleet.DeletePod(pb.DeletePodRequest(name="vast"))
        assert until("vast", "deleted").state == pb.PodStatus.DELETED
        apply(at="1h", cluster="pool", apiServer="down")
        submit(name="held", spec={"serviceAccountName": "trainer", "schedulingGates": [{"name": "never"}]})

        counts = pb.Stats.Counts(created=4, scheduled=2, pending=1, deleted_waiting=1)
        assert fleet.GetStats(pb.GetStatsRequest()).pods == counts
        metrics = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(service.metrics).read().decode()
        assert 'towtank_submitted_pods_total{group="front"} 1.0' in metrics
        assert 'towtank_idle_hours{cluster="pool-0",resource="cpu"}' in metrics
        assert 'scheduler_pending_pods{cluster="source",queue="active",scheduler="proxy"} 0.0' in metrics

        service.process.send_signal(signal.SIGINT)
        *_, last = watch
        assert "4 pods: 2 scheduled, 1 still waiting" in service.wait()

    saved, replayed = SavedRun(tmp_path), run(tmp_path)
    assert (tmp_path / "events.jsonl.gz").exists()
    assert len(list(saved.records())) == saved.summary["logRecords"]
    assert not saved.partial
    assert last.now == pytest.approx(saved.end, abs=0.001)
    assert list(replayed.pods) == list(saved.pods) == ["web", "big", "vast", "held"]
    for name, pod in saved.pods.items():
        assert (replayed.pod(name).created, replayed.pod(name).group) == (
            pytest.approx(pod.created, abs=0.001),
            pod.group,
        )
    # The source's account is the one thing that a scenario has from the start.
    *acted, account = (record for record in saved.records() if isinstance(record, log.Acted))
    assert account.action.objects[0].name == "trainer"
    again = records(replayed, log.Acted)
    assert len(acted) == 4
    assert sorted(repr(record.action) for record in again) == sorted(repr(record.action) for record in acted)


def test_a_taken_port_leaves_the_earlier_results_alone(tmp_path):
    run("idle", out=tmp_path)
    before = (tmp_path / "summary.json").read_text()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = [f"--listen=127.0.0.1:{taken.getsockname()[1]}", f"--out={tmp_path}"]
        line = [sys.executable, "-m", "towtank", "serve", "idle", *flags]
        result = subprocess.run(line, capture_output=True, text=True, timeout=120, check=False)
    assert result.returncode == 2
    assert "cannot listen on" in result.stderr
    assert "warning" not in result.stderr
    assert (tmp_path / "summary.json").read_text() == before


def test_an_address_beyond_loopback_needs_a_token_and_is_warned_of(tmp_path):
    # The scenario has no cluster, so the command ends before it listens anywhere.
    (tmp_path / "empty.yaml").write_text("apiVersion: towtank/v1")
    line = [str(tmp_path / "empty.yaml"), "--listen=0.0.0.0:0"]
    assert "needs a token" in str(CliRunner().invoke(command, line, env={"TOWTANK_TOKEN": ""}).exception)
    result = CliRunner().invoke(command, line, env={"TOWTANK_TOKEN": "x" * 16})
    assert isinstance(result.exception, InputError)
    assert "list at least one cluster" in str(result.exception)
    assert "0.0.0.0:0 has no encryption" in result.stderr
