"""Which nodes a pod set gets. Unless a test says otherwise, each pod takes one GPU, and `ax1:4` is a node with four."""

import random
from collections import Counter
from itertools import product

import pytest

from tests.clusters.systems.kueue.topology.racks import GPUS, LEVELS, asks, counts, hall, node, place, pods
from towtank.clusters.kube.objects import Node, Placement, Taint, Toleration
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.selectors import NodeTerm, Requirement
from towtank.clusters.systems.kueue.objects.queues import Flavor

# The racks have 4 + 3 + 1 = 8, 2 + 2 = 4, 6 and 3 + 2 = 5 GPUs, so block a has 12 and block b has 11.
HALL = "ax1:4 ax2:3 ax3:1 ay1:2 ay2:2 bx1:6 by1:3 by2:2"
FULL = 'topology "hall" doesn\'t allow to fit any of'
ONLY = 'topology "hall" allows to fit only'


@pytest.mark.parametrize(
    ("level", "count", "expected"),
    [
        # Of the domains that have room, the one with the least is taken, and of two such the first by name.
        (HOSTNAME, 2, "ay1:2"),
        (HOSTNAME, 5, "bx1:5"),
        ("rack", 1, "ay1:1"),
        ("rack", 4, "ay1:2 ay2:2"),
        ("rack", 5, "by1:3 by2:2"),
        ("rack", 7, "ax1:4 ax2:3"),
        # Block b is the tighter. Its rack of 6 is filled first, and the last 2 go to the node that they fill.
        ("block", 8, "bx1:6 by2:2"),
        ("block", 12, "ax1:4 ax2:3 ax3:1 ay1:2 ay2:2"),
        (HOSTNAME, 7, f"{ONLY} 6 out of 7 pod(s)"),
        ("rack", 9, f"{ONLY} 8 out of 9 pod(s)"),
        ("block", 13, f"{ONLY} 12 out of 13 pod(s)"),
    ],
)
def test_a_required_level_takes_the_tightest_domain(level, count, expected):
    assert place(hall(HALL), pods(count, asks(required=level))) == expected


def test_nodes_are_chosen_afresh_among_all_the_chosen_racks():
    """Rack x was counted for 6 pods and rack y for 1, but the node of 5 in rack y is the roomiest."""
    assert place(hall("ax1:2 ax2:2 ax3:2 ay1:5"), pods(7, asks(required="block"))) == "ax1:2 ay1:5"


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (6, "bx1:6"),
        # No node has 7, so it climbs to the racks, and for 9 to the blocks.
        (7, "ax1:4 ax2:3"),
        (9, "bx1:6 by1:3"),
        # No block has 14. Both are used, of their racks those with 8 and 6, and so all nodes of these.
        (14, "ax1:4 ax2:3 ax3:1 bx1:6"),
        (23, HALL),
        (24, f"{ONLY} 23 out of 24 pod(s)"),
    ],
)
def test_a_preferred_level_climbs_and_then_spreads(count, expected):
    assert place(hall(HALL), pods(count, asks(preferred=HOSTNAME))) == expected


@pytest.mark.parametrize("asked", [asks(unconstrained=True), None], ids=["asked", "implied"])
@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (1, "ax3:1"),
        (3, "ax2:3"),
        (5, "bx1:5"),
        # No node has 8, so the fullest are filled first: 1 + 2 + 2 + 2, and one more on the first node of 3.
        (8, "ax2:1 ax3:1 ay1:2 ay2:2 by2:2"),
        (24, f"{ONLY} 23 out of 24 pod(s)"),
    ],
)
def test_unconstrained_pods_take_one_node_or_else_the_fullest(asked, count, expected):
    assert place(hall(HALL), pods(count, asked)) == expected


def test_racks_of_one_name_in_two_blocks_are_two_racks():
    assert place(hall("ax1:2 bx1:2"), pods(3, asks(required="rack"))) == f"{ONLY} 2 out of 3 pod(s)"


def test_ties_go_by_the_whole_path_and_not_by_the_host_name():
    nodes = [node("ax1", 2, {"block": "b"}), node("bx1", 2, {"block": "a"})]
    assert place(hall("", *nodes), pods(2, asks(required=HOSTNAME))) == "bx1:2"
    assert place(hall("", *nodes), pods(4, asks(preferred=HOSTNAME))) == "bx1:2 ax1:2"


@pytest.mark.parametrize(
    ("layout", "count", "asked", "expected"),
    [
        # Racks ax and bx both hold 3 pairs, and bx wastes less.
        (HALL, 6, asks((HOSTNAME, 2), required="rack"), "bx1:6"),
        ("ax1:3 ax2:3 ax3:3", 6, asks((HOSTNAME, 2), required="rack"), "ax1:2 ax2:2 ax3:2"),
        ("ax1:3 ax2:3 ax3:3", 8, asks((HOSTNAME, 2), required="rack"), f"{ONLY} 3 out of 4 slice(s)"),
        # Both nodes hold one pair, and the second wastes less.
        ("ax1:3 ax2:2", 2, asks((HOSTNAME, 2), required="rack"), "ax2:2"),
        # Within a slice's rack the fullest nodes go first, even with best fit.
        ("ax1:4 ax2:3 ax3:1", 4, asks(("rack", 4), required="block"), "ax2:3 ax3:1"),
        # Each rack keeps its own 4, though the first has nodes for more.
        ("ax1:3 ax2:3 ay1:4", 8, asks(("rack", 4), required="block"), "ax1:3 ax2:1 ay1:4"),
        ("ax1:4 bx1:4", 8, asks(("rack", 4), preferred="rack"), "ax1:4 bx1:4"),
        # With slices alone it looks for one block, and fills its fullest racks first.
        ("ax1:2 ay1:6 bx1:2", 4, asks(("rack", 2)), "ax1:2 ay1:2"),
        ("ax1:2 ay1:6 bx1:2", 4, asks(("rack", 2), unconstrained=True), "ax1:2 ay1:2"),
        ("ax1:4 bx1:2 cx1:2", 6, asks(("rack", 2)), "ax1:2 bx1:2 cx1:2"),
        # The pod that makes up no whole slice gets no place.
        ("ax1:8", 5, asks((HOSTNAME, 2), required="rack"), "ax1:4"),
        ("ax1:1", 2, asks((HOSTNAME, 2), required="rack"), f"{FULL} 1 slice(s)"),
        (HALL, 2, asks(("block", 2), required="rack"), "podset slice topology block is above the podset topology rack"),
    ],
)
def test_each_slice_stays_in_one_domain(layout, count, asked, expected):
    assert place(hall(layout), pods(count, asked)) == expected


FOURS_OF_PAIRS = asks(("rack", 4), (HOSTNAME, 2), required="block")


@pytest.mark.parametrize(
    ("layout", "count", "asked", "expected"),
    [
        # Rack x has 5 GPUs but only one pair.
        ("ax1:3 ax2:1 ax3:1 ay1:3 ay2:3", 4, FOURS_OF_PAIRS, "ay1:2 ay2:2"),
        ("ax1:5 ay1:3 ay2:3", 8, FOURS_OF_PAIRS, "ax1:4 ay1:2 ay2:2"),
        (
            "ax1:3 ax2:1 ax3:1 ay1:3 ay2:3",
            8,
            FOURS_OF_PAIRS,
            'topology "hall" doesn\'t allow to fit; 1/2 slice(s) fit on level rack; '
            f"3/4 slice(s) fit on level {HOSTNAME}",
        ),
        # The level between two layers deals in the narrower layer's slices.
        ("ax1:3 ay1:3", 4, asks(("block", 4), (HOSTNAME, 2)), "ax1:2 ay1:2"),
        # Below the last layer the pods are single again.
        ("ax1:1 ax2:1 ay1:3", 4, asks(("block", 4), ("rack", 2)), "ax1:1 ax2:1 ay1:2"),
        (
            HALL,
            4,
            asks(("rack", 4), ("block", 2)),
            "additional slice layer topology block must be at a lower level than rack",
        ),
    ],
)
def test_slices_may_be_made_of_slices(layout, count, asked, expected):
    assert place(hall(layout), pods(count, asked)) == expected


@pytest.mark.parametrize(
    ("layout", "leader", "workers", "mode", "expected"),
    [
        # The workers alone would take the rack of 4.
        ("ax1:4 ay1:3 ay2:2", {"gpu": 1}, 4, "required", "ay1:1 | ay1:2 ay2:2"),
        # A leader that takes no GPU displaces no worker.
        ("ax1:4 ay1:3 ay2:2", {"cpu": 1}, 4, "required", "ax1:1 | ax1:4"),
        ("ax1:8 ax2:4 ax3:3", {"gpu": 1}, 3, "required", "ax2:1 | ax2:3"),
        # Only one node can take this leader.
        ("ax1:2 ax2:2 ay1:3 ay2:2", {"gpu": 3}, 2, "required", "ay1:1 | ay2:2"),
        ("ax1:4 ay1:2", {"gpu": 1}, 4, "required", f"{ONLY} 4 out of 4 pod(s)"),
        ("ax1:2 ay1:3", {"gpu": 4}, 1, "required", f"{ONLY} 2 out of 1 pod(s)"),
        ("ax1:4 ay1:2", {"gpu": 1}, 4, "preferred", "ax1:1 | ax1:3 ay1:1"),
        ("ax1:3 bx1:4 cx1:1", {"gpu": 1}, 4, "preferred", "bx1:1 | bx1:3 cx1:1"),
        ("ax1:3 bx1:4", {"gpu": 1}, 7, "preferred", f"{ONLY} 6 out of 7 pod(s)"),
        ("ax1:3 bx1:4", {"gpu": 5}, 2, "preferred", f"{FULL} 2 pod(s)"),
    ],
)
def test_a_leader_shares_its_workers_domain(layout, leader, workers, mode, expected):
    asked = asks(group="pair", **{mode: "rack"})
    pair = [pods(1, asked, "leader", leader), pods(workers, asked, "workers")]
    # Of two single pods, the second is the leader.
    if workers == 1:
        assert place(hall(layout), *reversed(pair)) == expected
    else:
        assert place(hall(layout), *pair) == expected


def test_a_leader_goes_where_it_displaces_no_worker_that_is_needed():
    """Workers take 2 GPUs. On the node of 4 the leader would cost one of them, and on the node of 3 none."""
    asked = asks(required="rack", group="pair")
    leader, workers = pods(1, asked, "leader"), pods(3, asked, "workers", {"gpu": 2})
    assert place(hall("ax1:4 ax2:3"), leader, workers) == "ax2:1 | ax1:2 ax2:1"


def test_the_workers_selector_decides_for_their_leader_too():
    asked, inventory = asks(required="rack", group="pair"), hall("ax1:4 ay1:4")
    leader = pods(1, asked, "leader", placement=Placement({"rack": "x"}))
    workers = pods(2, asked, "workers", placement=Placement({"rack": "y"}))
    assert place(inventory, leader, workers) == "ay1:1 | ay1:2"


def test_pod_sets_without_a_group_are_placed_one_after_another():
    asked = asks(required="rack")
    assert place(hall("ax1:3 ay1:4"), pods(2, asked, "first"), pods(2, asked, "second")) == "ax1:2 | ay1:2"
    assert place(hall("ax1:3"), pods(2, asked, "first"), pods(2, asked, "second")) == f"{ONLY} 1 out of 2 pod(s)"


@pytest.mark.parametrize(
    ("requests", "allocatable", "fit"),
    [
        ({"gpu": 2, "cpu": 1}, {"gpu": 7, "cpu": 8, "pods": 110}, 3),
        ({"gpu": 1, "cpu": 3}, {"gpu": 7, "cpu": 8, "pods": 110}, 2),
        ({"gpu": 1, "cpu": 0}, {"gpu": 7, "pods": 4}, 4),
    ],
)
def test_the_scarcest_resource_decides(requests, allocatable, fit):
    inventory = hall("", node("ax1", 0, allocatable=allocatable))
    assert place(inventory, pods(9, requests=requests)) == f"{ONLY} {fit} out of 9 pod(s)"


RESERVED = Taint("reserved", "ml", "NoSchedule")
MIXED = (
    node("ax1", 1, {"disk": "ssd", "gen": "2"}, taints=(RESERVED,)),
    node("ax2", 1, {"gen": "2"}),
    node("ax3", 1, {"disk": "ssd", "gen": "1"}),
    node("ax4", 0, {"disk": "ssd", "gen": "2"}),
    node("ax5", 1, {"disk": "ssd", "gen": "2"}, taints=(Taint("spot", effect="PreferNoSchedule"),)),
)
PICKY = Placement({"disk": "ssd"}, required_nodes=(NodeTerm((Requirement("gen", "Gt", ("1",)),)),))


def test_the_message_counts_each_node_under_the_first_cause_that_excludes_it():
    assert place(hall("", *MIXED), pods(2, placement=PICKY)) == (
        f"{ONLY} 1 out of 2 pod(s). Total nodes: 5; "
        'excluded: affinity: 1, nodeSelector: 1, resource "gpu": 1, taint "reserved=ml:NoSchedule": 1'
    )


def test_a_resource_that_no_node_has_is_named():
    expected = f'{FULL} 1 pod(s). Total nodes: 2; excluded: resource "fpga": 2'
    assert place(hall("ax1:1 ax2:0"), pods(1, requests={"gpu": 1, "fpga": 1})) == expected


def test_the_flavours_tolerations_count_as_the_pods_own():
    flavor = Flavor("gpus", topology="hall", tolerations=(Toleration("reserved", any_value=True),))
    assert place(hall("", *MIXED), pods(2, placement=PICKY), flavor=flavor) == "ax1:1 ax5:1"


@pytest.mark.parametrize(
    "other",
    [
        node("ax2", 4, {"pool": "cpu"}),
        node("ax2", 4, {"pool": "gpu"}, unschedulable=True),
        node("ax2", 4, {"pool": "gpu"}, taints=(Taint("node.kubernetes.io/not-ready", effect="NoExecute"),)),
        Node(name="ax2", labels={"pool": "gpu", HOSTNAME: "ax2"}, allocatable={"gpu": 4, "pods": 9}),
    ],
    ids=["another flavour", "cordoned", "not ready", "in no rack"],
)
def test_some_nodes_are_no_part_of_the_tree(other):
    flavor = Flavor("gpus", node_labels={"pool": "gpu"}, topology="hall")
    tolerant = Placement(tolerations=(Toleration(any_value=True),))
    inventory = hall("", node("ax1", 1, {"pool": "gpu"}), other)
    assert place(inventory, pods(2, placement=tolerant), flavor=flavor) == f"{ONLY} 1 out of 2 pod(s)"


def test_a_flavour_without_nodes_has_no_domains():
    assert place(hall(), pods(1, asks(preferred="rack"))) == "no topology domains at level: rack"


def test_a_topology_that_ends_in_racks_pools_their_nodes_and_ignores_taints():
    """No node has room for a pod of 4 GPUs, but Kueue does not look that far."""
    inventory = hall("ax1:3 ay1:3", node("ax2", 3, taints=(RESERVED,)), levels=LEVELS[:2])
    assert place(inventory, pods(1, asks(required="rack"), requests={"gpu": 4}), flavor=GPUS) == "ax:1"


def by_domain(layout, width):
    """The sums over blocks (1), racks (2) or nodes (3)."""
    sums = Counter()
    for name, count in layout.items():
        sums[name[:width]] += count
    return sums


@pytest.mark.parametrize("seed", range(4))
def test_a_place_is_found_if_there_is_one_and_it_keeps_every_rule(seed):
    draw = random.Random(seed)
    for _ in range(60):
        gpus = {"".join(name): draw.randrange(6) for name in product("ab", "xyz", "123") if draw.random() < 0.7}
        width, size = draw.randint(1, 3), draw.randint(1, 4)
        slice_width, count, required = draw.randint(width, 3), size * draw.randint(1, 5), draw.random() < 0.5
        mode = {"required" if required else "preferred": LEVELS[width - 1]}
        inventory = hall("", *(node(name, amount) for name, amount in gpus.items()))
        found = place(inventory, pods(count, asks((LEVELS[slice_width - 1], size), **mode)))

        usable = {domain: room // size * size for domain, room in by_domain(gpus, slice_width).items()}
        one_domain_does = max(by_domain(usable, width).values()) >= count
        if not (one_domain_does if required else sum(usable.values()) >= count):
            assert found.startswith('topology "hall"')
            continue
        taken = counts(found)
        assert sum(taken.values()) == count
        assert all(0 < amount <= gpus[name] for name, amount in taken.items())
        assert all(amount % size == 0 for amount in by_domain(taken, slice_width).values())
        assert (len(by_domain(taken, width)) == 1) == one_domain_does


@pytest.mark.parametrize("seed", range(2))
def test_a_leader_and_its_workers_find_a_rack_if_any_could_hold_them(seed):
    draw, asked = random.Random(seed), asks(required="rack", group="pair")
    for _ in range(80):
        gpus = {"".join(name): draw.randrange(7) for name in product("ab", "xy", "123")}
        of_leader, of_worker, count = draw.randint(1, 6), draw.randint(1, 3), draw.randint(2, 7)
        pair = pods(1, asked, "leader", {"gpu": of_leader}), pods(count, asked, "workers", {"gpu": of_worker})
        found = place(hall("", *(node(name, amount) for name, amount in gpus.items())), *pair)

        beside_leader = [
            sum((room - of_leader * (name == host)) // of_worker for name, room in gpus.items() if name[:2] == host[:2])
            for host in gpus
            if gpus[host] >= of_leader
        ]
        if max(beside_leader, default=0) < count:
            assert found.startswith('topology "hall"')
            continue
        leader, workers = (Counter(counts(each)) for each in found.split("|"))
        assert (leader.total(), workers.total(), len(by_domain(leader + workers, 2))) == (1, count, 1)
        assert all(leader[name] * of_leader + workers[name] * of_worker <= room for name, room in gpus.items())


def test_a_job_that_comes_back_with_fewer_pods_than_a_slice_gets_no_domain():
    refusal = "the pods that are left do not fill one slice at level: rack"
    assert place(hall(HALL), pods(2, asks(("rack", 3), required="block"))) == refusal
