"""Calls meet the model's admission and faults, and a client's mistakes stay its own."""

from contextlib import contextmanager

import grpc
import pytest
from google.protobuf.json_format import ParseDict

from tests.towtank.kubeapi.clients import JSON_PATCH, MERGE, STRATEGIC, eventually, pod, thing
from towtank.actors.generated import service_pb2 as pb
from towtank.actors.generated.service_pb2_grpc import FleetStub

pytestmark = pytest.mark.ray
PODS, MAPS = "/api/v1/namespaces/default/pods", "/api/v1/namespaces/default/configmaps"


@contextmanager
def events_of(fleet):
    with grpc.insecure_channel(fleet.service.address, [("grpc.enable_http_proxy", 0)]) as channel:
        stub = FleetStub(channel)
        yield lambda **event: stub.ApplyEvent(
            ParseDict({"event": {"cluster": "shaky", **event}}, pb.ApplyEventRequest())
        )


def test_a_call_without_the_token_gets_401(fleet):
    for path in ("/version", PODS, "/nowhere"):
        for header in ("", "Bearer", "Bearer é"):
            assert fleet.api("plain")("GET", path, headers={"Authorization": header}).failure == (401, "Unauthorized")


def test_a_protobuf_body_gets_415(fleet):
    answer = fleet.api("plain")("POST", PODS, b"k8s\0", sort="application/vnd.kubernetes.protobuf")
    assert answer.failure == (415, "UnsupportedMediaType")


def test_the_scenarios_quota_refuses_a_pod(fleet):
    answer = fleet.api("plain")("POST", "/api/v1/namespaces/tight/pods", pod("over"))
    assert (answer.failure, "exceeded quota" in answer.body["message"]) == ((403, "Forbidden"), True)


def test_a_pod_that_does_not_ask_for_admiralty_is_warned_that_it_will_stay(fleet):
    [warning] = fleet.api("source").ok("POST", PODS, pod("stays"), dryRun="All").warnings
    assert "multicluster.admiralty.io/elect" in warning


def test_a_hung_server_hangs_and_one_that_is_down_ends_its_watches(fleet):
    shaky = fleet.api("shaky")
    with events_of(fleet) as apply, shaky.watch(MAPS) as events:
        apply(apiServer="hung")
        with pytest.raises(TimeoutError):
            shaky("POST", MAPS, thing("ConfigMap", "given-up"), timeout=0.3)
        fleet.api("plain").ok("GET", MAPS)
        apply(apiServer="up")
        shaky.ok("POST", MAPS, thing("ConfigMap", "later"))
        assert next(events)["object"]["metadata"]["name"] == "later"
        apply(apiServer="down")
        assert list(events) == []
        assert shaky("GET", MAPS).failure == (503, "ServiceUnavailable")
        apply(apiServer="up")
    shaky.ok("DELETE", MAPS)


def test_a_fault_can_lose_the_reply_to_a_call_that_went_through(fleet):
    shaky = fleet.api("shaky")
    with events_of(fleet) as apply:
        apply(fault={"effect": "lost-reply", "verbs": ["create"], "components": ["operator"], "calls": 1})
    assert shaky("POST", PODS, pod("unsure")).failure == (500, "InternalError")
    assert shaky("POST", PODS, pod("unsure")).failure == (409, "AlreadyExists")


def test_a_watch_from_too_long_ago_is_told_so(fleet):
    with fleet.api("plain").watch(PODS, resourceVersion="1") as events:
        [event] = events
    assert (event["type"], event["object"]["code"], event["object"]["reason"]) == ("ERROR", 410, "Expired")


def test_a_watch_ends_with_a_bookmark_that_has_moved_on_with_other_kinds(fleet):
    api = fleet.api("shaky")
    start = api.ok("GET", MAPS).version
    later = api.ok("POST", "/api/v1/namespaces", thing("Namespace", "later")).version
    with api.watch(MAPS, resourceVersion=start, allowWatchBookmarks="true", timeoutSeconds=1) as events:
        [bookmark] = events
    assert (bookmark["type"], bookmark["object"]["kind"]) == ("BOOKMARK", "ConfigMap")
    assert int(bookmark["object"]["metadata"]["resourceVersion"]) >= int(later) > int(start)


def test_a_watcher_that_stalls_holds_up_nobody_else(fleet):
    api, secrets = fleet.api("shaky"), "/api/v1/namespaces/default/secrets"
    api.ok("POST", secrets, thing("Secret", "large") | {"data": {"a": "AAAA" * 200_000}})
    with api.watch(secrets), api.watch(secrets) as events:
        next(events)
        # This is more than the sockets between the server and the first watcher can hold.
        for turn in map(str, range(25)):
            api.ok("PATCH", f"{secrets}/large", {"metadata": {"labels": {"turn": turn}}}, sort=MERGE)
            assert next(events)["object"]["metadata"]["labels"] == {"turn": turn}
    api.ok("DELETE", f"{secrets}/large")


def test_a_malformed_request_is_the_clients_error(fleet):
    api = fleet.api("shaky")
    api.ok("POST", PODS, pod("whole"))
    chaperons = "/apis/multicluster.admiralty.io/v1alpha1/namespaces/default/podchaperons"
    bodies = [b"", b"[]", b"\xff", b"[" * 5000, b'{"spec":' * 100 + b"1" + b"}" * 100, {"metadata": 1}]
    bodies += [{"metadata": {"name": "a"}, "spec": spec} for spec in (1, "a", [1], {"containers": 1})]
    bodies += [pod("a", labels={"a": 1}), pod("a", annotations={"towtank/run-for": "soon"}), pod("a", finalizers=[{}])]
    bodies += [pod("a", {"containers": [{"name": "a", "image": "a", "resources": {"limits": {"cpu": "lots"}}}]})]
    bodies += [{"metadata": {"name": "a"}, "spec": {"template": {"metadata": odd, "spec": odd}}} for odd in (1, {})]
    bodies += [pod("a", annotations={"kueue.x-k8s.io/priority": "high"})]
    jobs = "/apis/batch/v1/namespaces/default/jobs"
    answers = [api("POST", path, body) for path in (PODS, chaperons, jobs) for body in bodies]
    for sort in (MERGE, STRATEGIC, JSON_PATCH):
        for patch in (
            b"",
            1,
            [1],
            [{"op": "add"}],
            {"metadata": 1},
            {"metadata": {"name": "b"}},
            {"spec": {"containers": [1]}},
        ):
            answers.append(api("PATCH", f"{PODS}/whole", patch, sort=sort))
    for status in (1, {"phase": "Asleep"}, {"conditions": [1]}):
        answers.append(api("PATCH", f"{PODS}/whole/status", {"status": status}, sort=MERGE))
    answers += [api("GET", PODS, **{key: "-x"}) for key in ("limit", "continue", "resourceVersion", "labelSelector")]
    assert [each.body for each in answers if each.failure[0] not in (400, 422)] == []
    eventually(lambda: api.ok("GET", f"{PODS}/whole").body["status"]["phase"] == "Running")
