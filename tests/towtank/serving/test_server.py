"""The gRPC side alone, fed with updates by hand."""

import socket

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2

from tests.support import scenario
from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub
from towtank.analysis.pods import PodResult
from towtank.errors import InputError
from towtank.scenario.fleet import plan
from towtank.serving.access import Address, check_protected, own_token
from towtank.serving.client import with_token
from towtank.serving.commands import Inbox, Update
from towtank.serving.server import Server
from towtank.serving.service import FleetService

TOKEN = "0123456789abcdef"


def listening(port=0, token=None):
    service = FleetService(plan(scenario("idle")), Inbox(), speed=1, max_waiting=10)
    return Server(service, Address("127.0.0.1", port), token)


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


def test_with_a_token_every_method_of_every_service_refuses_a_call_without_it(monkeypatch):
    server = listening(token=TOKEN)
    server.publish(Update(1.0, [PodResult("a", 0.5)], [], {}))
    services = [each for file in (pb, health_pb2, reflection_pb2) for each in file.DESCRIPTOR.services_by_name.values()]
    methods = [f"/{service.full_name}/{method.name}" for service in services for method in service.methods]
    assert len(methods) >= 10
    with channel(server) as connection:
        for method in methods:
            for header in (None, TOKEN, f"Basic {TOKEN}", "Bearer ", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}0"):
                metadata = [("authorization", header)] if header else []
                with pytest.raises(grpc.RpcError) as caught:
                    next(connection.unary_stream(method)(b"", metadata=metadata, timeout=60))
                assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED
        monkeypatch.setenv("TOWTANK_TOKEN", TOKEN)
        fleet = FleetStub(with_token(connection))
        assert fleet.GetStats.future(pb.GetStatsRequest()).result().pods.pending == 1
        assert next(fleet.WatchPods(pb.WatchPodsRequest(once=True))).pods[0].name == "a"
    server.close(None)


def test_only_loopback_may_do_without_a_token(monkeypatch):
    for text in ("1", "127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "LocalHost:1"):
        check_protected(Address.parse("--listen", text), None)
    for text in ("0.0.0.0:1", "[::]:1", "0:1", "192.0.2.1:1", "fleet.example:1", "127.0.0.1.example:1"):
        check_protected(Address.parse("--listen", text), TOKEN)
        with pytest.raises(InputError, match="needs a token"):
            check_protected(Address.parse("--listen", text), None)
    monkeypatch.setenv("TOWTANK_TOKEN", "guessable")
    with pytest.raises(InputError, match="16 to") as caught:
        own_token()
    assert "guessable" not in str(caught.value)


def test_a_taken_port_is_bad_input():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="already in use"):
        listening(taken.getsockname()[1])
