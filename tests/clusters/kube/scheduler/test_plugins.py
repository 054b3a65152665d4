"""The default plugins, each on three equal nodes: a1 and a2 in zone a, and b1 in zone b."""

import json

import pytest

from tests.support import records, run
from towtank.clusters.fleet import log
from towtank.errors import InputError

REQUIRED, PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
NODES = [
    {"name": name, "allocatable": {"cpu": 4, "memory": "4Gi"}, "labels": {"zone": name[0]}}
    for name in ("a1", "a2", "b1")
]


def play(*pods, events=(), nodes=NODES, **changes):
    """Pods arrive a second apart, and events follow from 20 s."""
    workload = [{"cluster": "c", "at": index, **pod} for index, pod in enumerate(pods)]
    events = [{"at": 20 + 20 * index, **event} for index, event in enumerate(events)]
    cluster = {"name": "c", "namespaces": ["other"], "nodes": nodes}
    return run(json.dumps({"until": 90, "targets": [cluster], "workload": workload, "events": events}), **changes)


def pod(name, app="", cpu=0, namespace="default", **spec):
    return {"name": name, "namespace": namespace, "labels": {"app": app}, "requests": {"cpu": cpu}, "spec": spec}


def term(app, **more):
    return {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": app}}, **more}


def near(*terms, kind="podAffinity"):
    return {kind: {REQUIRED: list(terms)}}


def away(*terms):
    return near(*terms, kind="podAntiAffinity")


def spread(app, when="DoNotSchedule", **more):
    return [{"maxSkew": 1, "whenUnsatisfiable": when, **term(app, **more)}]


def first_attempt(result, name="new"):
    return records(result, log.CycleEnded, pod=name)[0]


def rejected(result):
    return {node: each.reason for each in first_attempt(result).rejections for node in each.nodes}


def scores(result, plugin):
    return {node: by_plugin.get(plugin) for node, by_plugin in first_attempt(result).scores.items()}


def test_affinity_keeps_a_pod_in_its_friends_zone():
    result = play(pod("db", "db", nodeName="a1"), pod("new", affinity=near(term("db"))))
    assert rejected(result) == {"b1": "node(s) didn't match pod affinity rules"}


def test_the_first_of_a_group_that_wants_itself_may_go_anywhere():
    assert rejected(play(pod("new", "db", affinity=near(term("db"))))) == {}


def test_a_pod_that_waits_for_a_friend_is_woken_by_that_binding_alone():
    result = play(pod("new", affinity=near(term("db"))), pod("stranger"), {**pod("db", "db", nodeName="b1"), "at": 30})
    assert (result.pod("new").node, result.pod("new").attempts) == ("b1", 2)


def test_a_running_pods_anti_affinity_keeps_others_out():
    result = play(pod("db", nodeName="b1", affinity=away(term("web"))), pod("new", "web"))
    assert rejected(result) == {"b1": "node(s) didn't satisfy existing pods anti-affinity rules"}


@pytest.mark.parametrize(
    ("scope", "seen"),
    [
        ({}, False),
        ({"namespaces": ["other"]}, True),
        ({"namespaceSelector": {}}, True),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "other"}}}, True),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}}}, False),
    ],
)
def test_a_term_looks_into_its_own_namespace_unless_told_otherwise(scope, seen):
    result = play(pod("db", "db", namespace="other", nodeName="b1"), pod("new", affinity=away(term("db", **scope))))
    assert rejected(result) == ({"b1": "node(s) didn't match pod anti-affinity rules"} if seen else {})


def test_the_wishes_of_both_sides_are_scored():
    def wish(kind, weight, about):
        return {kind: {PREFERRED: [{"weight": weight, "podAffinityTerm": about}]}}

    shy = wish("podAntiAffinity", 10, term("web", topologyKey="kubernetes.io/hostname"))
    result = play(
        pod("db", "db", nodeName="a1", affinity=shy), pod("new", "web", affinity=wish("podAffinity", 40, term("db")))
    )
    # 40 - 10, 40 and 0, scaled to 100 and doubled.
    assert scores(result, "InterPodAffinity") == {"a1": 150, "a2": 200, "b1": 0}


@pytest.mark.parametrize(
    ("more", "spec", "nodes"),
    [
        ({}, {}, ["a1", "a2"]),
        ({"maxSkew": 2}, {}, []),
        ({}, {"nodeSelector": {"zone": "a"}}, []),
        ({"minDomains": 2}, {"nodeSelector": {"zone": "a"}}, ["a1", "a2"]),
        ({"nodeAffinityPolicy": "Ignore"}, {"nodeSelector": {"zone": "a"}}, ["a1", "a2"]),
        ({"topologyKey": "rack"}, {}, ["a1", "a2", "b1"]),
    ],
)
def test_spread_rules_out_the_zone_that_is_ahead(more, spec, nodes):
    new = pod("new", "web", topologySpreadConstraints=spread("web", **more), **spec)
    result = play(pod("old", "web", nodeName="a1"), new)
    assert [node for node, reason in sorted(rejected(result).items()) if "topology spread" in reason] == nodes


def test_soft_spread_favours_the_emptier_zone():
    peers = [pod(f"old-{index}", "web", nodeName=node) for index, node in enumerate(["a1", "a1", "a2", "b1"])]
    result = play(*peers, pod("new", "web", topologySpreadConstraints=spread("web", "ScheduleAnyway")))
    # 3 ln 4 and 1 ln 4 round to 4 and 1; then 100 * (4 + 1 - score) / 4, doubled.
    assert scores(result, "PodTopologySpread") == {"a1": 50, "a2": 50, "b1": 200}


@pytest.mark.parametrize(
    ("port", "clash"),
    [({}, True), ({"hostIP": "127.0.0.1"}, True), ({"hostIP": "127.0.0.2"}, False), ({"protocol": "UDP"}, False)],
)
def test_a_host_port_is_taken_for_one_protocol_and_address(port, clash):
    old = pod("old", nodeName="a1", containers=[{"ports": [{"hostPort": 80, "hostIP": "127.0.0.1"}]}])
    result = play(old, pod("new", containers=[{"ports": [{"hostPort": 80, **port}]}]))
    assert rejected(result) == ({"a1": "node(s) didn't have free ports for the requested pod ports"} if clash else {})


@pytest.mark.parametrize(
    ("names", "why"), [(["a1"], "1 Insufficient cpu."), (["a1", "a2"], "pod affinity terms conflict.")]
)
def test_only_the_nodes_that_a_pod_names_are_filtered(names, why):
    fields = [{"key": "metadata.name", "operator": "In", "values": [name]} for name in names]
    result = play(
        pod("new", cpu=5, affinity={"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [{"matchFields": fields}]}}})
    )
    assert result.pod("new").message.startswith(f"0/3 nodes are available: {why} preemption:")


def test_a_pod_waits_for_its_volume_claim():
    new = pod("new", volumes=[{"persistentVolumeClaim": {"claimName": "data"}}])
    result = play(new, events=[{"cluster": "c", "create": {"volumeClaims": ["data"]}}])
    assert result.pod("new").message.startswith('0/3 nodes are available: persistentvolumeclaim "data" not found.')
    assert (result.pod("new").attempts, round(result.pod("new").scheduled)) == (2, 20)


def test_a_cordoned_node_takes_pods_once_it_is_uncordoned():
    uncordon = {"cluster": "c", "patch": {"kind": "Node", "name": "a1", "unschedulable": False}}
    result = play(pod("new"), nodes=[{**NODES[0], "unschedulable": True}], events=[uncordon])
    assert rejected(result) == {"a1": "node(s) were unschedulable"}
    assert round(result.pod("new").scheduled) == 20


def test_most_allocated_packs():
    result = play(pod("old", cpu=2, nodeName="a2"), pod("new", cpu=1), settings={"scoring-strategy": "MostAllocated"})
    assert result.pod("new").node == "a2"


@pytest.mark.parametrize("weights", ["cpu", "cpu=0", "cpu=101", "cpu=1,cpu=2", ""])
def test_each_scored_resource_needs_one_weight(weights):
    with pytest.raises(InputError, match="one weight from 1 to 100"):
        play(pod("new"), settings={"scoring-resources": weights})


def test_a_placed_pods_sidecar_takes_room_but_weighs_nothing_in_scores():
    sidecar = {"restartPolicy": "Always", "resources": {"requests": {"cpu": 1}}}
    running = [pod("meshed", cpu=2, nodeName="a1", initContainers=[sidecar]), pod("plain", cpu=2, nodeName="a2")]
    fit = scores(play(*running, pod("new", cpu=1)), "NodeResourcesFit")
    assert fit["a1"] == fit["a2"]
    assert rejected(play(*running, pod("new", cpu=2))) == {"a1": "Insufficient cpu"}


def test_each_search_of_a_large_cluster_starts_where_the_last_one_stopped():
    nodes = [{**NODES[0], "name": "node", "count": 200}]
    result = play(pod("first"), pod("second"), nodes=nodes, settings={"logged-scores": 200})
    first, second = (first_attempt(result, name).scores.keys() for name in ("first", "second"))
    assert (len(first), len(first | second)) == (100, 200)
