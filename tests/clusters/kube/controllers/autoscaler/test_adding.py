import random
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.clusters.kube.controllers.autoscaler.rig import (
    SCAN,
    ZONE,
    Rig,
    evenly,
    group,
    members,
    near,
    node,
    ordered_for,
    pod,
    pods,
)
from tests.support import records, run
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import (
    PROXY,
    Condition,
    Namespace,
    Node,
    PersistentVolumeClaim,
    Pod,
    PodStatus,
    Taint,
    Toleration,
)
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.pod import HostPort, PodTerm
from towtank.clusters.kube.objects.provisioning import CONSUMES
from towtank.clusters.kube.objects.selectors import LabelSelector, Requirement

CASES = Path(__file__).parents[4] / "cases" / "autoscaler"
EXPENDABLE = {"priority": -11}


def test_pods_that_shun_each_other_get_a_node_each():
    result = run(CASES / "autoscaler-anti-affinity.yaml")
    assert [(each.group, each.node) for each in records(result, log.ScaledUp)] == [("n", f"n-{i}") for i in range(3)]
    assert sorted(each.node for each in result.pods.values()) == ["n-0", "n-1", "n-2"]


def test_a_tiny_pod_gets_a_small_node_and_a_filler_gets_none():
    result = run(CASES / "autoscaler-least-waste.yaml")
    assert [(each.group, each.pods) for each in records(result, log.ScaledUp)] == [("small", ("tiny",))]
    assert (result.pod("tiny").node, result.pod("filler").scheduled) == ("small-0", None)


def test_the_largest_pods_are_packed_first():
    # In the order of their arrival they would need three nodes: 1 + 1, 3 and 3.
    assert ordered_for([*pods("small", 2, 1), *pods("large", 2, 3)], group("n", 4)) == {"n-0": 2, "n-1": 2}


def test_a_later_scan_finds_the_pods_where_they_were_packed():
    with Rig(group("n", 4, delay=600), holding=[*pods("small", 2, 1), *pods("large", 2, 3)]) as rig:
        for index in range(5):
            rig.add(node(f"useless-{index}", 0))
            rig.wait()
        assert list(rig.ordered) == ["n-0", "n-1"]


def test_a_new_pod_takes_the_room_that_is_left_on_an_ordered_node():
    with Rig(group("n", 4), holding=[pod("first", 3)]) as rig:
        rig.wait()
        rig.add(pod("fits", 1), pod("too-much", 1))
        rig.wait()
        assert [(each.node, each.pods) for each in rig.orders] == [("n-0", ("first",)), ("n-1", ("too-much",))]


def test_a_group_counts_the_nodes_that_it_has_and_those_that_it_awaits():
    small = group("n", 1, most=3)
    with Rig(small, holding=[*members(small, 1), pod("runs", on="n-0"), pod("first")]) as rig:
        rig.wait()
        rig.add(*pods("more", 5))
        rig.wait(120)
        assert rig.nodes == ["n-0", "n-1", "n-2"]


def test_one_scan_goes_on_to_the_next_group_when_the_best_is_full():
    with Rig(group("exact", 2, most=2), group("roomy", 3), holding=pods("p", 3, 2)) as rig:
        rig.wait()
        assert list(rig.ordered) == ["exact-0", "exact-1", "roomy-0"]
        assert len({each.at for each in rig.orders}) == 1


@pytest.mark.parametrize(
    ("count", "cpu", "memory", "winner"),
    [
        # The unused shares of CPU and memory are added up for lean (4, 8), fat (4, 32) and big (15, 60).
        (1, 4, 8, "lean"),  # 0 + 0;  0 + 3/4;  11/15 + 52/60
        (1, 2, 16, "fat"),  # no fit;  1/2 + 1/2;  13/15 + 44/60
        (5, 3, 12, "big"),  # no fit;  1/4 + 20/32 on five nodes;  0 + 0 on one
        (4, 4, 30, "fat"),  # no fit;  0 + 2/32 on four nodes;  14/30 + 0 on two
    ],
)
def test_the_group_that_wastes_least_grows(count, cpu, memory, winner):
    groups = group("big", 15, 60), group("fat", 4, 32), group("lean", 4, 8)
    assert {name.partition("-")[0] for name in ordered_for(pods("p", count, cpu, memory), *groups)} == {winner}


def test_a_scan_orders_more_nodes_than_one_estimate_may_have():
    with Rig(group("n", 1, most=1003), holding=pods("p", 1005)) as rig:
        rig.wait()
        assert list(rig.ordered) == [f"n-{index}" for index in range(1003)]


def test_waste_takes_no_account_of_gpus():
    assert ordered_for([pod("p", 4)], group("cpu", 8), group("gpu", 4, gpu=8)) == {"gpu-0": 1}


def test_a_tie_falls_to_chance():
    winners = {next(iter(ordered_for([pod("p")], group("a"), group("b"), seed=seed))) for seed in range(8)}
    assert winners == {"a-0", "b-0"}


def test_priority_comes_before_waste():
    groups = group("exact", 4), group("preferred", 7, most=1, priority=1)
    assert ordered_for(pods("p", 2, 4), *groups) == {"preferred-0": 1, "exact-0": 1}


def test_the_first_node_pool_that_suits_a_pod_is_used_whatever_it_wastes():
    pools = (group(name, cpu, consolidate_after=0) for name, cpu in [("tiny", 1), ("big", 64), ("exact", 2)])
    assert ordered_for([pod("p", 2)], *pools) == {"big-0": 1}


TAINT = Taint("gpu", effect="NoSchedule")
PORT = {"host_ports": (HostPort(80, "TCP", ""),)}


@pytest.mark.parametrize(
    ("waiting", "expected"),
    [
        ([pod("p", 5)], {}),
        ([pod("p", node_selector={ZONE: "b"})], {"b-0": 1}),
        ([pod("p", node_selector={ZONE: "x"})], {}),
        ([pod("p", gpu=1)], {}),
        ([pod("p", gpu=1, tolerations=(Toleration("gpu"),))], {"gpu-0": 1}),
        (pods("p", 2, spec=PORT), {"a-0": 1, "a-1": 1}),
        (pods("p", 2, app="web", anti_affinity=near("web")), {"a-0": 1, "a-1": 1}),
        # There are only two zones, so the third pod has nowhere to go.
        (pods("p", 3, app="web", anti_affinity=near("web", ZONE)), {"a-0": 1, "b-0": 1}),
        # The first pod founds a group that the others must join, and the fifth does not fit beside them.
        (pods("p", 5, app="web", affinity=near("web")), {"a-0": 4}),
        (pods("p", 5, app="web", affinity=near("web", ZONE)), {"a-0": 4, "a-1": 1}),
        ([pod("p", affinity=near("absent"))], {}),
        ([pod("loner", 2, anti_affinity=near("web")), pod("web", app="web")], {"a-0": 1, "a-1": 1}),
    ],
)
def test_new_nodes_must_pass_the_schedulers_filters(waiting, expected):
    a, b = group("a", labels={ZONE: "a"}, priority=1), group("b", labels={ZONE: "b"})
    assert ordered_for(waiting, a, b, group("gpu", gpu=1, taints=(TAINT,), priority=-1)) == expected


def test_a_pod_gets_a_node_in_the_zone_of_the_pod_that_it_wants():
    running = [node("old", 1, labels={ZONE: "b"}), pod("db", on="old", app="db")]
    groups = group("a", 1, labels={ZONE: "a"}), group("b", 8, labels={ZONE: "b"})
    assert ordered_for([pod("p", affinity=near("db", ZONE))], *groups, holding=running) == {"b-0": 1}


def test_free_room_beside_a_pod_that_shuns_the_waiting_one_does_not_count():
    running = [node("old", 8), pod("loner", on="old", anti_affinity=near("web"))]
    assert ordered_for([pod("web", app="web")], group("n"), holding=running) == {"n-0": 1}
    assert ordered_for([pod("other", app="other")], group("n"), holding=running) == {}


def test_spreading_over_zones_grows_the_group_of_each():
    # The full nodes make both zones known. No zone may then be ahead of the other by more than one pod.
    full = [node(f"old-{zone}", 0, labels={ZONE: zone}) for zone in "ab"]
    groups = (group(zone, 4, labels={ZONE: zone}) for zone in "ab")
    ordered = ordered_for(pods("p", 8, app="web", spread=evenly("web", ZONE)), *groups, holding=full)
    assert sorted(ordered) == ["a-0", "b-0"]


def test_spreading_over_hosts_takes_a_node_for_each_pod_while_some_host_has_none():
    waiting = pods("p", 3, app="web", spread=evenly("web", HOSTNAME))
    assert ordered_for(waiting, group("n"), holding=[node("full", 0)]) == {"n-0": 1, "n-1": 1, "n-2": 1}
    assert ordered_for(waiting, group("n")) == {"n-0": 3}


def test_a_term_may_select_namespaces_by_their_labels():
    team = LabelSelector((Requirement("team", "Exists"),))
    shuns_team = (PodTerm(HOSTNAME, LabelSelector(), namespace_selector=team),)
    running = [Namespace(name="x", labels={"team": "x"}), node("old", 8), replace(pod("q", on="old"), namespace="x")]
    assert ordered_for([pod("p", anti_affinity=shuns_team)], group("n"), holding=running) == {"n-0": 1}


def test_a_pod_gets_no_node_until_its_volume_claim_exists():
    with Rig(group("n"), holding=[pod("p", spec={"volume_claims": ("data",)})]) as rig:
        rig.wait(5 * SCAN)
        assert rig.ordered == {}
        rig.add(PersistentVolumeClaim(name="data", namespace="default"))
        rig.wait()
        assert rig.ordered == {"n-0": 1}


def test_a_cordoned_node_has_no_room():
    assert ordered_for([pod("p")], group("n"), holding=[node("old")]) == {}
    assert ordered_for([pod("p")], group("n"), holding=[node("old", unschedulable=True)]) == {"n-0": 1}


@pytest.mark.parametrize(
    ("waiting", "by_default", "by_node_pool"),
    [
        (pod("p", spec={"priority": -10}), 1, 1),
        (pod("p", spec=EXPENDABLE), 0, 1),
        (pod("p", annotations={CONSUMES: "request"}), 0, 1),
        (pod("p", annotations={PROXY: ""}), 0, 0),
        (replace(pod("p"), deleting=True), 0, 0),
        (replace(pod("p"), status=PodStatus("Pending")), 0, 0),
        (replace(pod("p"), status=PodStatus("Pending", Condition(False, "SchedulingGated"))), 0, 0),
    ],
)
def test_which_pods_get_a_node(waiting, by_default, by_node_pool):
    assert len(ordered_for([waiting], group("n"))) == by_default
    assert len(ordered_for([waiting], group("n", consolidate_after=0))) == by_node_pool


def test_the_room_of_an_expendable_pod_counts_as_free_except_to_karpenter():
    running = [node("old", 4), pod("filler", 4, on="old", spec=EXPENDABLE)]
    assert ordered_for([pod("p")], group("n"), holding=running) == {}
    assert ordered_for([pod("p")], group("n", consolidate_after=0), holding=running) == {"n-0": 1}


def test_beside_a_node_pool_another_group_still_ignores_expendable_pods():
    groups = group("plain", priority=1), group("pool", consolidate_after=0)
    assert ordered_for([pod("filler", spec=EXPENDABLE)], *groups) == {"pool-0": 1}


def test_a_pod_that_has_preempted_holds_its_node_and_needs_no_other():
    preemptor = pod("preemptor", 4)
    preemptor = replace(preemptor, status=replace(preemptor.status, nominated_node="old"))
    assert ordered_for([preemptor], group("n"), holding=[node("old", 4), pod("victim", 4, on="old")]) == {}
    with Rig(group("n"), holding=[node("old", 4), pod("other", 1), preemptor]) as rig:
        rig.wait()
        assert [each.pods for each in rig.orders] == [("other",)]


def test_free_room_goes_to_the_pod_with_the_higher_priority():
    with Rig(group("n"), holding=[node("old", 1), pod("low"), pod("high", spec={"priority": 1})]) as rig:
        rig.wait()
        assert [each.pods for each in rig.orders] == [("low",)]


def test_a_node_that_was_ordered_before_a_restart_still_comes_and_is_not_ordered_again():
    with Rig(group("n", delay=60), holding=[pod("p")]) as rig:
        rig.wait()
        rig.stop()
        rig.start()
        rig.wait(60)
        assert (list(rig.ordered), rig.nodes) == (["n-0"], ["n-0"])


def test_a_new_node_takes_no_name_that_a_node_has_or_had():
    with Rig(group("n", delay=1), holding=[node("n-6", 0), pod("p")]) as rig:
        rig.wait(2 * SCAN)
        rig.delete(Node, "n-7")
        rig.wait(2 * SCAN)
        assert list(rig.ordered) == ["n-7", "n-8"]


@pytest.mark.parametrize("seed", range(5))
def test_an_autoscaler_that_has_followed_many_changes_orders_what_a_new_one_would(seed):
    def story(*, restarts):
        chance, running = random.Random(seed), []
        fixed = [node(f"old-{index}", 4) for index in range(4)]
        # The pods that stay waiting keep each size of pod in the autoscaler's index.
        stuck = [pod(f"stuck-{cpu}", cpu, affinity=near("absent")) for cpu in (1, 2, 3)]
        with Rig(group("n", 4, delay=3600), holding=[*fixed, *stuck]) as rig:
            for step in range(25):
                if running and chance.random() < 0.4:
                    rig.delete(Pod, running.pop(chance.randrange(len(running))))
                else:
                    running.append(f"runs-{step}")
                    rig.add(pod(running[-1], chance.randint(1, 2), on=chance.choice(fixed).name))
                rig.wait()
            if restarts:
                rig.stop()
                rig.start()
            rig.add(*(pod(f"new-{index}", chance.randint(1, 3)) for index in range(12)))
            rig.wait()
            return [(each.node, each.pods) for each in rig.orders]

    assert story(restarts=False) == story(restarts=True) != []
