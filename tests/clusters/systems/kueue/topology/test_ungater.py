"""Which domain each gated pod is sent to."""

import pytest
from msgspec.structs import replace

from tests.clusters.systems.kueue.topology.racks import asks, holding, in_flavor, on_hosts, pods, running, workload
from towtank.clusters.kube.objects import Placement, Pod, PodSpec, PodStatus
from towtank.clusters.kube.objects.job import COMPLETION_INDEX
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue.objects.topology import DomainAssignment, TopologyAssignment
from towtank.clusters.systems.kueue.topology.annotations import POD_SET, TOPOLOGY_GATE
from towtank.clusters.systems.kueue.topology.ungater import POD_INDEX, POD_INDEX_LABEL, POD_INDEX_OFFSET, pods_to_ungate

HOLDER = running("ax1:2 ax2:1")


def pod(name, index=None, on="", pod_set="main", label=COMPLETION_INDEX, **fields):
    """It is gated, unless it has been sent to a node."""
    labels = {POD_SET: pod_set} | ({} if index is None else {label: str(index)})
    spec = PodSpec(placement=Placement({HOSTNAME: on})) if on else PodSpec(gates=(TOPOLOGY_GATE,))
    return Pod(name=name, labels=labels, spec=spec, **fields)


def sent(holder, *members):
    return {each.name: labels[HOSTNAME] for each, labels in pods_to_ungate(holder, members)}


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ([pod("a", 2), pod("b", 0), pod("c", 1)], {"a": "ax2", "b": "ax1", "c": "ax1"}),
        ([pod("a", 2)], {"a": "ax2"}),
        ([pod("a", 0, on="ax1"), pod("b", 2)], {"b": "ax2"}),
        # A rank that is missing, doubled, too high or no number ends the use of ranks for all.
        ([pod("a", 2), pod("b")], {"a": "ax1", "b": "ax1"}),
        ([pod("a", 2), pod("b", 2)], {"a": "ax1", "b": "ax1"}),
        ([pod("a", 2), pod("b", 3)], {"a": "ax1", "b": "ax1"}),
        ([pod("a", 2), pod("b", "first")], {"a": "ax1", "b": "ax1"}),
        # So does a pod that is not where its rank would put it.
        ([pod("a", 0, on="ax2"), pod("b", 2)], {"b": "ax1"}),
        ([pod("a", on="ax1"), pod("b"), pod("c"), pod("d")], {"b": "ax1", "c": "ax2"}),
        # A finished pod leaves its place to the next, and one that is being deleted does not yet.
        ([pod("a", on="ax1", status=PodStatus("Succeeded")), pod("b", on="ax1"), pod("c")], {"c": "ax1"}),
        ([pod("a", on="ax1", deleting=True), pod("b", on="ax1"), pod("c")], {"c": "ax2"}),
        ([pod("a", pod_set="other")], {}),
    ],
)
def test_pods_go_by_rank_or_else_fill_the_domains_in_turn(members, expected):
    assert sent(HOLDER, *members) == expected


def test_pods_wait_for_admission_and_for_the_replacement_of_their_node():
    members = [pod("a", 0), pod("c", 2)]
    assert sent(HOLDER.with_status(admitted_at=None), *members) == {}
    assert sent(HOLDER.with_status(unhealthy_nodes=("ax1",)), *members) == {"c": "ax2"}


@pytest.mark.parametrize(
    ("worker", "expected"),
    [
        # The leader has index 0, so the workers' ranks are one less than their indexes.
        (pod("w", 1, pod_set="workers", label=POD_INDEX), "ax1"),
        (pod("w", 2, pod_set="workers", label=POD_INDEX), "ax2"),
        (pod("w", 2, pod_set="workers", label="my/index", annotations={POD_INDEX_LABEL: "my/index"}), "ax2"),
        (pod("w", 12, pod_set="workers", label=POD_INDEX, annotations={POD_INDEX_OFFSET: "10"}), "ax2"),
        (pod("w", 1, pod_set="workers"), "ax2"),
    ],
)
def test_a_group_of_pods_is_numbered_from_its_leader(worker, expected):
    asked = asks(required="rack", group="pair")
    workers, leader = pods(2, asked, "workers"), pods(1, asked, "leader")
    holder = holding(workload(workers, leader), [on_hosts(workers, "ax1:1 ax2:1"), on_hosts(leader, "ax3:1")])
    assert sent(holder, worker, pod("l", 0, pod_set="leader", label=POD_INDEX)) == {"w": expected, "l": "ax3"}


def test_a_topology_that_ends_in_racks_gives_a_label_for_every_level():
    racks = TopologyAssignment(("block", "rack"), (DomainAssignment(("a", "x"), 1),))
    holder = holding(workload(pods(1)), [replace(in_flavor(pods(1)), topology=racks)])
    assert [labels for _, labels in pods_to_ungate(holder, [pod("a")])] == [{"block": "a", "rack": "x"}]
