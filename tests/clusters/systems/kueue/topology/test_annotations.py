"""What a pod template's annotations ask for, which ones Kueue refuses, and how a started job's pods are marked."""

import json

import pytest

from towtank.clusters.kube.objects import PodSpec, PodTemplate
from towtank.clusters.systems.kueue.objects.topology import (
    DomainAssignment,
    SliceConstraint,
    TopologyAssignment,
    TopologyRequest,
)
from towtank.clusters.systems.kueue.objects.workload import PodSetAssignment, Reservation, Workload
from towtank.clusters.systems.kueue.topology.annotations import (
    GROUP,
    POD_SET,
    PREFERRED,
    REQUIRED,
    SLICE_LAYERS,
    SLICE_LEVEL,
    SLICE_SIZE,
    TOPOLOGY_GATE,
    UNCONSTRAINED,
    WORKLOAD,
    annotations_of,
    topology_error,
    topology_request,
    uses_topology,
    with_topology,
)

PAIRS = (SliceConstraint("rack", 2),)


def layers(*pairs):
    return {SLICE_LAYERS: json.dumps([{"topology": level, "size": size} for level, size in pairs])}


REQUESTS = [
    ({REQUIRED: "example.com/rack"}, TopologyRequest(required="example.com/rack")),
    ({PREFERRED: "rack"}, TopologyRequest(preferred="rack")),
    ({UNCONSTRAINED: "T"}, TopologyRequest(unconstrained=True)),
    # Kueue takes this for a request all the same, though it names no level.
    ({UNCONSTRAINED: "false"}, TopologyRequest()),
    ({SLICE_LEVEL: "rack", SLICE_SIZE: "2"}, TopologyRequest(slices=PAIRS)),
    ({REQUIRED: "block"} | layers(("rack", 2)), TopologyRequest(required="block", slices=PAIRS)),
    (layers(("block", 4), ("rack", 2)), TopologyRequest(slices=(SliceConstraint("block", 4), *PAIRS))),
]


@pytest.mark.parametrize(("annotations", "asked"), REQUESTS)
def test_annotations_and_requests_say_the_same(annotations, asked):
    assert topology_error([("main", annotations, 4)]) == ""
    assert topology_request(annotations) == asked
    assert topology_request(annotations_of(asked)) == asked


@pytest.mark.parametrize("annotations", [{}, {"team": "a"}, {GROUP: "pair"}])
def test_a_template_that_names_no_level_asks_for_nothing(annotations):
    assert topology_request(annotations) is None


@pytest.mark.parametrize(
    ("annotations", "error"),
    [
        ({REQUIRED: "rack", UNCONSTRAINED: "true"}, "cannot both be set"),
        ({REQUIRED: ""}, "must be the key of a node label"),
        ({PREFERRED: "my rack"}, "must be the key of a node label, not 'my rack'"),
        ({PREFERRED: "Example.com/rack"}, "must be the key of a node label"),
        ({PREFERRED: "r" * 64}, "must be the key of a node label"),
        ({UNCONSTRAINED: "yes"}, "must be true or false, not 'yes'"),
        ({SLICE_LEVEL: "rack"}, "must be set together"),
        ({SLICE_SIZE: "2"}, "must be set together"),
        ({SLICE_LEVEL: "rack", SLICE_SIZE: "two"}, "must be a whole number"),
        ({SLICE_LEVEL: "rack", SLICE_SIZE: "0"}, "at least 1, not 0"),
        ({SLICE_LEVEL: "rack", SLICE_SIZE: "5"}, "larger than the pod set, which has 4"),
        ({SLICE_LEVEL: "-", SLICE_SIZE: "2"}, "must be the key of a node label"),
        ({SLICE_SIZE: "2"} | layers(("rack", 2)), "cannot be set together"),
        ({SLICE_LAYERS: "rack=2"}, "must be a JSON list"),
        ({SLICE_LAYERS: '[{"topology": "rack", "size": "2"}]'}, "must be a JSON list"),
        (layers(), "1 to 3 entries, not 0"),
        (layers(("a", 1), ("b", 1), ("c", 1), ("d", 1)), "1 to 3 entries, not 4"),
        (layers(("block", 4), ("rack", 0)), "at least 1, not 0"),
        (layers(("rack", 4), ("rack", 2)), "names a level twice"),
        (layers(("block", 4), ("rack", 3)), "a slice of 4 pods cannot be divided into slices of 3"),
        ({REQUIRED: "rack", GROUP: "7"}, "must not be a number"),
        ({REQUIRED: "block", GROUP: "pair"} | layers(("rack", 2)), "cannot be set together with slices"),
        ({UNCONSTRAINED: "true", GROUP: "pair"}, f"needs {REQUIRED} or {PREFERRED}"),
    ],
)
def test_the_webhook_refuses_a_template(annotations, error):
    assert error in topology_error([("main", annotations, 4)])
    # Reading it gives no slices that the placement could stumble over.
    assert all(each.size > 0 for each in (topology_request(annotations) or TopologyRequest()).slices)


IN_RACK = {REQUIRED: "rack", GROUP: "pair"}


@pytest.mark.parametrize(
    ("templates", "error"),
    [
        ([("leader", IN_RACK, 1), ("workers", IN_RACK, 4), ("other", {}, 2)], ""),
        ([("leader", IN_RACK, 1)], f"{GROUP} 'pair' must be on exactly 2 pod sets, and is on 1"),
        (
            [("leader", IN_RACK, 2), ("workers", IN_RACK, 4)],
            f"one pod set with {GROUP} 'pair' must have 1 pod, and they have 2 and 4",
        ),
        (
            [("leader", IN_RACK, 1), ("workers", {PREFERRED: "rack", GROUP: "pair"}, 4)],
            f"both pod sets with {GROUP} 'pair' must require, or both prefer, the same level",
        ),
        (
            [("leader", {}, 1), ("workers", {UNCONSTRAINED: ""}, 4)],
            f"pod set workers: {UNCONSTRAINED} must be true or false, not ''",
        ),
    ],
)
def test_a_group_is_one_leader_and_its_workers(templates, error):
    assert topology_error(templates) == error


def admitted():
    """Of its two pod sets, only `placed` has domains."""
    domains = TopologyAssignment(("rack",), (DomainAssignment(("r1",), 1),))
    assignments = (PodSetAssignment("placed", 1, topology=domains), PodSetAssignment("free", 1))
    return Workload(name="job-train").with_status(reservation=Reservation("main", assignments))


@pytest.mark.parametrize(
    ("annotations", "added"),
    [
        ({REQUIRED: "rack"}, {}),
        ({UNCONSTRAINED: "true"}, {}),
        ({}, {UNCONSTRAINED: "true"}),
        ({SLICE_LEVEL: "rack", SLICE_SIZE: "1"}, {UNCONSTRAINED: "true"}),
    ],
)
def test_the_pods_of_a_started_job_are_gated_and_marked(annotations, added):
    template = PodTemplate("default", PodSpec(gates=("mine",)), {"app": "train"}, annotations)
    started = with_topology(template, admitted(), "placed")
    assert started.spec.gates == ("mine", TOPOLOGY_GATE)
    assert started.labels == {"app": "train", POD_SET: "placed"}
    assert started.annotations == annotations | added | {WORKLOAD: "job-train"}
    assert uses_topology(started.named("train-0"))
    assert with_topology(started, admitted(), "placed") == started


def test_a_pod_set_without_domains_is_left_alone():
    template = PodTemplate("default", PodSpec())
    assert with_topology(template, admitted(), "free") is template
    assert with_topology(template, Workload(name="waiting"), "placed") is template
    assert not uses_topology(template.named("web"))
