"""What a cycle asks: which flavours suit, who needs domains, and what is left as Workloads come and go."""

import random

import pytest
from msgspec.structs import replace

from tests.clusters.systems.kueue.topology.racks import (
    GPUS,
    LEVELS,
    asks,
    hall,
    holding,
    in_flavor,
    node,
    on_hosts,
    place,
    pods,
    running,
    search,
    shown,
    workload,
)
from towtank.clusters.kube.objects import Pod, PodSpec, PodStatus, Taint
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue.objects.checks import PENDING, READY, CheckState
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.clusters.systems.kueue.objects.workload import PodSetAssignment
from towtank.clusters.systems.kueue.topology.annotations import REQUIRED

PLAIN = Flavor("plain", quota={"gpu": 8})
CREDITS = Flavor("credits", quota={"credits": 8})
# This one has the same nodes as GPUS.
SPOT = Flavor("spot", quota={"gpu": 8}, topology="hall")
IN_RACK = asks(required="rack")


@pytest.mark.parametrize(
    ("asked", "flavor", "others", "words"),
    [
        (IN_RACK, GPUS, [PLAIN], None),
        (IN_RACK, PLAIN, [GPUS], 'Flavor "plain" does not support TopologyAwareScheduling'),
        (IN_RACK, CREDITS, [GPUS], None),
        (IN_RACK, Flavor("new", topology="annex"), [], 'Flavor "new" information missing in TAS cache'),
        (asks(preferred="row"), GPUS, [], 'Flavor "gpus" does not contain the requested level'),
        (asks(("rack", 4), ("tray", 2)), GPUS, [], 'Flavor "gpus" does not contain the requested level'),
        (asks(), GPUS, [], 'Flavor "gpus" does not contain the requested level'),
        (None, GPUS, [SPOT], None),
        (None, GPUS, [PLAIN], 'Flavor "gpus" supports only TopologyAwareScheduling'),
        (None, PLAIN, [GPUS], None),
    ],
)
def test_which_flavours_suit_a_pod_set(asked, flavor, others, words):
    failure = hall("ax1:4").snapshot().mismatch(pods(4, asked), flavor, [flavor, *others])
    assert (failure and failure.words) == words


def test_only_the_pod_sets_that_ask_are_placed_unless_every_flavour_has_a_topology():
    snapshot, plain, racked, none = hall("ax1:4").snapshot(), pods(1, name="plain"), pods(2, IN_RACK), pods(0, name="0")
    assert snapshot.search(workload(plain), [in_flavor(plain, "plain")], [PLAIN, GPUS]) is None
    mixed = snapshot.search(workload(plain, racked), [in_flavor(plain, "plain"), in_flavor(racked)], [PLAIN, GPUS])
    assert (mixed.pod_sets, shown(mixed.find())) == (("main",), " | ax1:2")
    assert search(snapshot, workload(plain, racked, none)).pod_sets == ("plain", "main")


@pytest.mark.parametrize(
    ("given", "flavors", "words"),
    [
        ({"gpu": "gpus", "credits": "credits"}, [GPUS, CREDITS], None),
        ({"gpu": "spot", "cpu": "gpus"}, [GPUS, SPOT], "more than one TAS flavor assigned: gpus, spot"),
        ({"credits": "credits"}, [GPUS, CREDITS], "no TAS flavor assigned"),
        ({"credits": "credits"}, [CREDITS], "workload requires Topology, but there is no TAS cache information"),
    ],
)
def test_a_pod_set_needs_exactly_one_flavour_with_a_topology(given, flavors, words):
    found = hall("ax1:4").snapshot().search(workload(pods(1, IN_RACK)), [PodSetAssignment("main", 1, given)], flavors)
    assert (found.error and found.error.words) == words


def test_a_failure_names_its_pod_set_and_keeps_its_numbers():
    seeker = workload(pods(1, IN_RACK, "head"), pods(4, IN_RACK, "workers"))
    failure = search(hall("ax1:4").snapshot(), seeker).find()
    assert (failure.pod_set, failure.flavor, failure.topology) == ("workers", "gpus", "hall")
    assert [(each.fit, each.wanted) for each in failure.shortfalls] == [(3, 4)]


def test_a_partly_admitted_pod_set_is_placed_with_its_reduced_count():
    fewer = replace(in_flavor(pods(8)), count=3)
    assert shown(hall("ax1:4").snapshot().search(workload(pods(8)), [fewer], [GPUS]).find()) == "ax1:3"


def test_a_delayed_request_is_placed_in_the_second_pass_on_the_nodes_that_the_check_names():
    inventory, seeker = hall("ax1:2"), workload(pods(2, IN_RACK))
    first = inventory.snapshot().search(seeker, [in_flavor(pods(2))], [GPUS], delays=lambda flavor: flavor == "gpus")
    [delayed] = first.find()
    assert (first.pod_sets, delayed.topology_delayed, delayed.topology) == ((), True, None)

    inventory.on_node(None, node("bx1", 4, {"order": "7"}))
    checks = (
        CheckState("a", READY, node_selector={"order": "7"}),
        CheckState("b", PENDING, node_selector={"order": "8"}),
        CheckState("c", READY, node_selector={"order": "9"}, pod_sets=("other",)),
    )
    [placed] = search(inventory.snapshot(), holding(seeker, [delayed]).with_status(checks=checks)).find()
    assert (shown([placed]), placed.topology_delayed) == ("bx1:2", False)


def free_gpus(snapshot, flavor=GPUS, empty=False):
    return search(snapshot, workload(pods(999)), flavor).find(empty=empty).shortfalls[0].fit


def web(name="web", on="ax1", gpus=1, **fields):
    return Pod(name=name, spec=PodSpec(requests={"gpu": gpus}), node=on, **fields)


@pytest.mark.parametrize(
    ("pod", "free"),
    [
        (web(), 3),
        (web(deleting=True), 3),
        (web(gpus=9), 0),
        (web(on=""), 4),
        (web(on="gone"), 4),
        (web(status=PodStatus("Succeeded")), 4),
        (web(annotations={REQUIRED: "rack"}), 4),
    ],
)
def test_pods_without_a_topology_take_room_that_no_preemption_frees(pod, free):
    inventory = hall("ax1:4")
    assert free_gpus(inventory.snapshot()) == 4
    inventory.on_pod(None, pod)
    snapshot = inventory.snapshot()
    assert (free_gpus(snapshot), free_gpus(snapshot, empty=True)) == (free, free)
    assert inventory.on_pod(pod, None) == (pod.node if free < 4 or pod.node == "gone" else "")
    assert free_gpus(inventory.snapshot()) == 4


def test_a_workload_holds_its_domains_whole_until_it_gives_up_its_reservation():
    inventory, holder = hall("ax1:4 ax2:4"), running("ax1:3 ax2:1")
    inventory.set_holder(holder.key, holder)
    inventory.set_holder(holder.key, holder.with_status(reclaimable={"main": 3}))
    snapshot = inventory.snapshot()
    assert (free_gpus(snapshot), free_gpus(snapshot, empty=True)) == (4, 8)
    inventory.set_holder(holder.key, None)
    # The cycle that is under way goes on with what it saw.
    assert free_gpus(snapshot) == 4
    assert free_gpus(inventory.snapshot()) == 8


def test_preemption_takes_workloads_away_and_puts_them_back():
    inventory, first, second = hall("ax1:4 ay1:4"), running("ax1:2", name="a"), running("ay1:1", name="b")
    inventory.set_holder(first.key, first)
    inventory.set_holder(second.key, second)
    snapshot = inventory.snapshot()
    whole_rack = search(snapshot, workload(pods(4, IN_RACK)))
    snapshot.remove_workload(second)
    assert shown(whole_rack.find()) == "ay1:4"
    snapshot.add_workload(second)
    assert "only 3 out of 4" in shown(whole_rack.find())
    snapshot.remove_workload(first)
    assert shown(whole_rack.find()) == "ax1:4"
    assert free_gpus(inventory.snapshot()) == 5


def test_the_second_head_of_a_cycle_finds_its_domain_taken_and_looks_again():
    snapshot, first = hall("ax1:3 ay1:4").snapshot(), workload(pods(2, IN_RACK))
    second = replace(first, name="second")
    of_first, of_second = search(snapshot, first).find(), search(snapshot, second).find()
    assert (shown(of_first), shown(of_second)) == ("ax1:2", "ax1:2")
    assert snapshot.fits(first, of_first)
    snapshot.add_usage(first, of_first)
    assert not snapshot.fits(second, of_second)
    again = search(snapshot, second).find()
    assert (shown(again), snapshot.fits(second, again)) == ("ay1:2", True)


def test_the_recheck_finds_no_room_for_pods_that_request_nothing():
    snapshot, idle = hall("ax1:3").snapshot(), workload(pods(2, requests={}))
    found = search(snapshot, idle).find()
    assert (shown(found), snapshot.fits(idle, found)) == ("ax1:2", False)


@pytest.mark.parametrize(("levels", "free"), [(LEVELS, 1), (LEVELS[:2], 4)], ids=["hosts", "racks"])
def test_flavours_on_the_same_nodes_see_each_others_workloads_only_if_their_leaves_are_hosts(levels, free):
    inventory, seeker = hall("ax1:4", levels=levels), workload(pods(3))
    snapshot = inventory.snapshot()
    found = search(snapshot, seeker).find()
    snapshot.add_usage(seeker, found)
    # Within a cycle, upstream keeps the flavours apart.
    assert (free_gpus(snapshot), free_gpus(snapshot, SPOT)) == (1, 4)
    inventory.set_holder(seeker.key, holding(seeker, found))
    snapshot = inventory.snapshot()
    assert (free_gpus(snapshot), free_gpus(snapshot, SPOT)) == (1, free)


def test_one_workloads_pod_sets_in_two_flavours_do_not_take_the_same_room():
    """The flavours go by name, so the second pod set chooses first."""
    first, second = pods(2, name="first"), pods(2, name="second")
    assignments = [in_flavor(first, "spot"), in_flavor(second, "gpus")]
    found = hall("ax1:2 ax2:3").snapshot().search(workload(first, second), assignments, [SPOT, GPUS]).find()
    assert shown(found) == "ax2:2 | ax1:2"


def test_a_host_is_counted_once_for_a_pod_set_with_two_flavours():
    inventory, pod_set = hall("ax1:4"), pods(1)
    assignment = replace(on_hosts(pod_set, "ax1:1"), flavors={"gpu": "gpus", "credits": "credits"})
    inventory.set_holder("a", holding(workload(pod_set), [assignment]))
    assert free_gpus(inventory.snapshot()) == 3


def test_a_node_that_comes_back_is_still_taken():
    inventory, holder, host = hall("ax1:4 ax2:4"), running("ax1:3"), node("ax1", 4)
    inventory.set_holder(holder.key, holder)
    assert free_gpus(inventory.snapshot()) == 5
    assert inventory.on_node(host, None)
    assert free_gpus(inventory.snapshot()) == 4
    inventory.on_node(None, host)
    assert free_gpus(inventory.snapshot()) == 5


def test_only_the_flavours_of_a_node_hear_of_it():
    inventory, pool = (
        hall("ax1:1", node("bx1", 1, {"pool": "b"})),
        Flavor("b", node_labels={"pool": "b"}, topology="hall"),
    )
    assert place(inventory, pods(1), flavor=pool) == "bx1:1"
    assert (inventory.flavors_on(["ax1", "gone"]), inventory.flavors_on(["bx1"])) == ([], ["b"])
    assert not inventory.on_node(None, node("cx1", 1))


def test_a_tree_that_is_kept_up_to_date_equals_one_that_is_built_afresh():
    draw, kept, names = random.Random(1), hall(), ["ax1", "ax2", "ay1", "bx1"]
    nodes, others, holders = {}, {}, {}
    for _ in range(150):
        name, gone = draw.choice(names), draw.random() < 0.3
        match draw.randrange(3):
            case 0:
                old, nodes[name] = nodes.get(name), None if gone else node(name, draw.randint(2, 9))
                kept.on_node(old, nodes[name])
            case 1:
                old, others[name] = others.get(name), None if gone else web(name, draw.choice(names))
                kept.on_pod(old, others[name])
            case 2:
                holders[name] = None if gone else running(f"{draw.choice(names)}:{draw.randint(1, 3)}")
                kept.set_holder(name, holders[name])
        fresh = hall("", *filter(None, nodes.values()))
        for name in names:
            fresh.on_pod(None, others.get(name))
            fresh.set_holder(name, holders.get(name))
        seeker = pods(draw.randint(1, 9), asks(preferred="rack"))
        assert place(kept, seeker) == place(fresh, seeker)


def after_failure(layout, holder, failed="ax2", *more):
    """The layout is without the failed node."""
    inventory, holder = hall(layout, *more), holder.with_status(unhealthy_nodes=(failed,))
    inventory.set_holder(holder.key, holder)
    return shown(search(inventory.snapshot(), holder).find())


OUTSIDE = 'Total nodes: 2; excluded: resource "gpu": 1, topologyDomain: 1'


@pytest.mark.parametrize(
    ("layout", "held", "asked", "expected"),
    [
        # The node in the other rack would be the tighter fit.
        ("ax1:2 ax3:4 ay1:2", "ax1:2 ax2:2", IN_RACK, "ax1:2 ax3:2"),
        ("ax1:4 ay1:2", "ax1:2 ax2:2", IN_RACK, "ax1:4"),
        ("ax1:2 ay1:2", "ax1:2 ax2:2", IN_RACK, f'topology "hall" doesn\'t allow to fit any of 2 pod(s). {OUTSIDE}'),
        # With no node left, no rack binds it.
        ("ax1:1 ay1:2", "ax2:2", IN_RACK, "ay1:2"),
        # A preference is for the lost pods among themselves.
        ("ax1:2 ax3:4 bx1:2", "ax1:2 ax2:2", asks(preferred="rack"), "ax1:2 bx1:2"),
        ("ax1:2 ax3:1 bx1:1", "ax1:2 ax2:2", None, "ax1:2 ax3:1 bx1:1"),
        # A whole slice may go to any rack of the block, and half of one must rejoin the other half.
        ("ay1:2 az1:2 bx1:2", "ax2:2 ay1:2", asks(("rack", 2), required="block"), "ay1:2 az1:2"),
        ("aw1:2 ax1:1 ax3:3 ay1:1", "aw1:2 ax1:1 ax2:1", asks(("rack", 2), required="block"), "aw1:2 ax1:1 ax3:1"),
        # Two nodes with one GPU each would do for the rack's slice, but not for the pair.
        ("ax1:2 ax3:1 ax4:1 ax5:3", "ax1:2 ax2:2", asks(("rack", 4), (HOSTNAME, 2)), "ax1:2 ax5:2"),
        # Without its slices, this request has no level left.
        ("ax1:1 ax3:1", "ax1:1 ax2:1", asks(("rack", 2)), "topology level not specified"),
        # Here the lost pod is the rest of no slice.
        (
            "ax1:2 ax3:2",
            "ax1:2 ax2:1",
            asks(("rack", 2), required="block"),
            "cannot find replacement assignment for unhealthy node: ax2",
        ),
        (
            "ax3:4",
            "ax1:2 ax2:2",
            IN_RACK,
            "Cannot replace the node, because the existing topologyAssignment is invalid, as it contains the stale "
            "domain ax1",
        ),
    ],
)
def test_a_failed_node_is_replaced_within_what_the_request_requires(layout, held, asked, expected):
    assert after_failure(layout, running(held, asked)) == expected


def test_a_node_that_failed_by_a_taint_is_not_its_own_replacement():
    tainted = node("ax2", 4, taints=(Taint("broken", effect="NoSchedule"),))
    assert after_failure("ax1:2 ax3:8", running("ax1:2 ax2:2", IN_RACK), "ax2", tainted) == "ax1:2 ax3:2"


def test_a_lone_pod_keeps_its_failed_node():
    assert after_failure("ax1:2", replace(running("ax2:1"), job_kind="Pod")) == "ax2:1"


def test_only_the_pod_sets_on_the_failed_node_move_and_only_their_new_pods_need_room():
    asked = asks(required="rack", group="pair")
    leader, workers = pods(1, asked, "leader"), pods(3, asked, "workers")
    holder = holding(workload(leader, workers), [on_hosts(leader, "ax1:1"), on_hosts(workers, "ax1:1 ax2:2")])
    holder, inventory = holder.with_status(unhealthy_nodes=("ax2",)), hall("ax1:5")
    inventory.set_holder(holder.key, holder)
    snapshot = inventory.snapshot()
    found = search(snapshot, holder).find()
    assert (shown(found), snapshot.fits(holder, found)) == ("ax1:1 | ax1:3", True)
    snapshot.add_usage(holder, found)
    assert free_gpus(snapshot) == 1
