"""The gRPC side alone, fed with updates by hand."""

import socket

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support import scenario
from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub
from towtank.analysis.pods import PodResult
from towtank.errors import InputError
from towtank.scenario.fleet import plan
from towtank.serving.address import Address
from towtank.serving.commands import Inbox, Update
from towtank.serving.server import Server
from towtank.serving.service import FleetService


def listening(port=0):
    service = FleetService(plan(scenario("idle")), Inbox(), speed=1, max_waiting=10)
    return Server(service, Address("127.0.0.1", port))


def channel(server):
    options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    return grpc.insecure_channel(str(server.address), options)


def test_health_waits_for_the_fleet_and_a_failure_reaches_its_watchers():
    server = listening()
    with channel(server) as connection:
        check = health_pb2_grpc.HealthStub(connection).Check
        assert check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.NOT_SERVING
        server.publish(Update(1.0, [PodResult("a", 0.5)], [], {}))
        assert check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING
        watch = FleetStub(connection).WatchPods(pb.WatchPodsRequest(), timeout=60)
        assert next(watch).pods[0].name == "a"
        server.close("an actor died")
        with pytest.raises(grpc.RpcError) as caught:
            list(watch)
    assert (caught.value.code(), caught.value.details()) == (grpc.StatusCode.ABORTED, "an actor died")


def test_a_stalled_watcher_holds_up_nobody_and_then_skips_to_the_latest_state():
    rounds, names = 30, [f"pod-{number}" for number in range(300)]
    server = listening()
    server.publish(Update(0.0, [], [], {}))
    with channel(server) as first, channel(server) as second, channel(server) as third:
        stalled, healthy, vanishing = (
            FleetStub(each).WatchPods(pb.WatchPodsRequest(), timeout=120) for each in (first, second, third)
        )
        next(stalled), next(vanishing)
        third.close()
        # 90 MB in all, far more than the buffers between the server and the stalled client.
        for attempt in range(1, rounds + 1):
            rows = [PodResult(name, 0.0, attempts=attempt, message="x" * 10_000) for name in names]
            server.publish(Update(attempt, rows, [], {}))
            next(message for message in healthy if message.now == attempt)
        assert FleetStub(second).GetStats(pb.GetStatsRequest()).pods.pending == len(names)

        seen = []
        for message in stalled:
            seen += [(pod.name, pod.attempts) for pod in message.pods]
            if message.now == rounds:
                break
    server.close(None)
    assert dict(seen) == dict.fromkeys(names, rounds)
    assert len(seen) < len(names) * rounds / 2


def test_a_taken_port_is_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        listening(taken.getsockname()[1])
