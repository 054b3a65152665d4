import pytest
from google.protobuf.json_format import ParseDict
from grpc import StatusCode

from tests.support import scenario
from towtank.actors.generated import service_pb2 as pb
from towtank.clusters.fleet import actions
from towtank.errors import InputError
from towtank.manifests import placement
from towtank.scenario import cluster, events
from towtank.scenario.fleet import plan
from towtank.scenario.pod import PodFields
from towtank.serving.access import Address
from towtank.serving.validation import CallError, RequestValidator

FLEET = """
sources: [{name: hub}, {name: other}]
targets:
  - {name: eu, count: 2, priorityClasses: [{name: high, value: 9}], nodes: [{name: n, allocatable: {cpu: 4}}]}
workload: [{name: web, count: 1, kind: Deployment}]
"""


@pytest.fixture
def validator():
    return RequestValidator(plan(scenario(FLEET)))


def submit(validator, room=True, **pod):
    return validator.pod(ParseDict(pod, pb.Pod()), room=room)


def refusal(call, *arguments, **keywords):
    with pytest.raises(CallError) as caught:
        call(*arguments, **keywords)
    return caught.value.code, str(caught.value)


@pytest.mark.parametrize(
    ("pod", "field"),
    [
        ({"name": ""}, "pod.name: is missing"),
        ({"name": "Big Pod"}, "pod.name:"),
        ({"group": "=cmd"}, "pod.group:"),
        ({"namespace": "A"}, "pod.namespace:"),
        ({"requests": {"cpu": "lots"}}, "pod.requests.cpu:"),
        ({"requests": {"cpu": "-1"}}, "pod.requests.cpu:"),
        ({"runFor": "soon"}, "pod.runFor:"),
        ({"startsIn": "soon"}, "pod.startsIn:"),
        ({"spec": {"nodeSelecter": {}}}, 'pod.spec.nodeSelecter: unknown key; did you mean "nodeSelector"'),
        ({"spec": {"containers": [{"ports": [{"hostPort": 1e9}]}]}}, "pod.spec.containers[0].ports[0].hostPort:"),
        ({"spec": {"priorityClassName": "low"}}, "pod.spec.priorityClassName:"),
        ({"cluster": "eu"}, "pod.cluster: eu is a group"),
        ({"source": "eu-0"}, "pod.source:"),
    ],
)
def test_a_bad_pod_is_told_its_field_and_does_not_use_up_its_name(validator, pod, field):
    code, message = refusal(submit, validator, **{"name": "a", **pod})
    assert code == StatusCode.INVALID_ARGUMENT
    assert message.startswith(field)
    assert submit(validator, name="a")[0].name == "a"


def test_a_spec_that_json_cannot_hold_is_a_bad_pod(validator):
    pod = pb.Pod(name="a")
    pod.spec["priority"] = float("nan")
    assert refusal(validator.pod, pod, room=True)[0] == StatusCode.INVALID_ARGUMENT


@pytest.mark.parametrize("name", ["a", "web", "web-0", "web-0.1"])
def test_a_name_that_a_client_or_the_scenario_has_is_taken_even_when_the_queue_is_full(validator, name):
    submit(validator, name="a")
    assert refusal(submit, validator, name=name, room=False)[0] == StatusCode.ALREADY_EXISTS


def test_a_pod_that_met_a_full_queue_can_come_again(validator):
    assert refusal(submit, validator, name="a", room=False)[0] == StatusCode.RESOURCE_EXHAUSTED
    assert submit(validator, name="a")[0].name == "a"


def test_a_source_is_given_what_a_pod_needs_once(validator):
    spec = {"serviceAccountName": "trainer", "priorityClassName": "high", "runtimeClassName": "kata"}
    first, warnings = submit(validator, name="a", spec=spec)
    second, _ = submit(validator, name="b", spec=spec)
    assert [thing.name for thing in first.needs[0].objects] == ["trainer", "high"]
    assert (second.needs, type(second.submit)) == ([], actions.Submit)
    assert warnings[0].startswith("runtimeClassName")


@pytest.mark.parametrize(
    ("event", "code", "start"),
    [
        ({}, StatusCode.INVALID_ARGUMENT, "event: does nothing"),
        ({"cluster": "us", "apiServer": "hung"}, StatusCode.INVALID_ARGUMENT, "event.cluster:"),
        ({"cluster": "eu", "apiServer": "hang"}, StatusCode.INVALID_ARGUMENT, "event.apiServer:"),
        ({"cluster": "eu", "failBinds": 0}, StatusCode.INVALID_ARGUMENT, "event.failBinds:"),
        ({"cluster": "eu", "restart": "etcd"}, StatusCode.INVALID_ARGUMENT, "event.restart:"),
        ({"deletePod": "nobody"}, StatusCode.NOT_FOUND, "no pod named 'nobody'"),
        ({"addTarget": {"cluster": "other"}}, StatusCode.FAILED_PRECONDITION, "other was not started as a target"),
        (
            {"cluster": "eu-0", "create": {"queues": [{"name": "q", "quota": {"cpu": 1}}]}},
            StatusCode.FAILED_PRECONDITION,
            "eu-0 was started without Kueue",
        ),
    ],
)
def test_an_event_that_cannot_happen_says_why(validator, event, code, start):
    found, message = refusal(validator.event, ParseDict(event, pb.Event()))
    assert found == code
    assert message.startswith(start)


def test_an_empty_list_clears_the_extender(validator):
    order = validator.event(ParseDict({"cluster": "eu-0", "extenderRejects": []}, pb.Event()))
    assert order.timed == [(0.0, actions.SetExtender("eu-0", ()))]


@pytest.mark.parametrize(
    ("message", "section", "different"),
    [
        (pb.Event, events.Event, set()),
        (pb.Fault, events.Fault, set()),
        (pb.Watches, events.Watches, set()),
        (pb.GateRemoval, events.GateRemoval, set()),
        (pb.ObjectPatch, events.ObjectPatch, set()),
        (pb.ObjectReference, events.ObjectReference, set()),
        (pb.TargetReference, cluster.TargetReference, {"objectNames"}),
        (pb.Taint, placement.Taint, set()),
        (pb.Nodes, cluster.Nodes, {"running", "autoscale"}),
        (pb.Pod, PodFields, {"name", "group", "cluster", "source", "queue"}),
    ],
)
def test_the_wire_has_the_keys_of_scenario_files(message, section, different):
    keys = {field.alias for field in section.model_fields.values()}
    assert {field.json_name for field in message.DESCRIPTOR.fields} ^ keys == different


@pytest.mark.parametrize(
    ("text", "address", "loopback"),
    [
        ("80", "127.0.0.1:80", True),
        (":80", "127.0.0.1:80", True),
        ("localhost:0", "localhost:0", True),
        ("[::1]:80", "[::1]:80", True),
        ("0.0.0.0:80", "0.0.0.0:80", False),
        ("[::]:80", "[::]:80", False),
    ],
)
def test_an_address_is_loopback_unless_it_says_otherwise(text, address, loopback):
    parsed = Address.parse("--listen", text)
    assert (str(parsed), parsed.is_loopback) == (address, loopback)


@pytest.mark.parametrize("text", ["", "host", "host:99999", "::1:80", "unix:/tmp/socket"])
def test_a_bad_address_is_shown_a_good_one(text):
    with pytest.raises(InputError, match="HOST:PORT"):
        Address.parse("--listen", text)


def test_a_pod_may_name_a_class_that_an_event_has_created(validator):
    spec = {"priorityClassName": "late"}
    assert refusal(submit, validator, name="a", spec=spec)[0] == StatusCode.INVALID_ARGUMENT
    event = {"cluster": "eu", "create": {"priorityClasses": [{"name": "late", "value": 5}]}}
    validator.event(ParseDict(event, pb.Event()))
    assert submit(validator, name="a", spec=spec)[0].name == "a"
