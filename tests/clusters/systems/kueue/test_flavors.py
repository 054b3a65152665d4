"""Which flavours a Workload gets, with how many pods, and what it is told if it gets none."""

import pytest

from tests.clusters.systems.kueue.trees import (
    ANY,
    GPU,
    LOWER,
    Tree,
    cohort,
    evicted_for,
    flavor,
    flavors_of,
    job,
    pods,
    queue,
)
from towtank.clusters.kube.objects import Taint, Toleration
from towtank.clusters.kube.objects.selectors import NodeTerm, Requirement
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.flavors import Mode
from towtank.clusters.systems.kueue.objects.configuration import ResourceTransformation
from towtank.clusters.systems.kueue.objects.queues import (
    BORROWING_OVER_PREEMPTION,
    MAY_STOP_SEARCH,
    PREEMPTION_OVER_BORROWING,
    TRY_NEXT_FLAVOR,
    Flavor,
    FlavorFungibility,
)
from towtank.clusters.systems.kueue.objects.topology import TopologyRequest
from towtank.clusters.systems.kueue.objects.workload import PodSetAssignment
from towtank.clusters.systems.kueue.pending import ScanProgress
from towtank.clusters.systems.kueue.reasons import Reason, message_of


def codes(assignment):
    return [(reason.code, reason.flavor) for reason in assignment.sorted_reasons]


@pytest.mark.parametrize(("wanted", "chosen"), [(1, "small"), (2, "small"), (3, "large"), (8, "large")])
def test_the_first_flavour_that_fits_is_taken(wanted, chosen):
    assignment = Tree(queue("a", [flavor("small", 2), flavor("large", 8)])).assign("a", job(wanted))
    assert (assignment.mode, assignment.reasons) == (Mode.FIT, [])
    assert assignment.pod_sets == (PodSetAssignment("main", 1, {"gpu": chosen}, {"gpu": wanted}),)


def test_a_pod_set_is_never_split_between_flavours():
    assignment = Tree(queue("a", [flavor("x", 2), flavor("y", 2)])).assign("a", job(pods(3)))
    assert assignment.mode is Mode.NO_FIT
    assert assignment.sorted_reasons == tuple(
        Reason(reasons.EXCEEDS_MAX_QUOTA, "a", name, "gpu", requested=3, capacity=2) for name in "xy"
    )


GROUPS = [
    Flavor("lean", {"cpu": 8, "memory": 2}),
    Flavor("roomy", {"cpu": 4, "memory": 8}),
    Flavor("l4", {"gpu": 1}),
    Flavor("h100", {"gpu": 8}),
]


@pytest.mark.parametrize(
    ("requests", "chosen"),
    [
        ({"cpu": 1, "memory": 1}, {"cpu": "lean", "memory": "lean"}),
        ({"cpu": 1, "memory": 3}, {"cpu": "roomy", "memory": "roomy"}),
        ({"cpu": 5, "memory": 3}, None),
        ({"cpu": 1, "gpu": 2}, {"cpu": "lean", "gpu": "h100"}),
        ({"memory": 3, "gpu": 1}, {"memory": "roomy", "gpu": "l4"}),
        ({"cpu": 1, "gpu": 0}, {"cpu": "lean", "gpu": "l4"}),
        ({"cpu": 1, "tpu": 0}, {"cpu": "lean"}),
        ({"cpu": 1, "tpu": 1}, None),
        ({}, {}),
    ],
)
def test_the_resources_of_a_group_share_a_flavour_and_groups_choose_apart(requests, chosen):
    assignment = Tree(queue("a", GROUPS)).assign("a", job(pods(1, requests=requests)))
    assert (assignment.pod_sets[0].flavors if assignment.mode is Mode.FIT else None) == chosen


def test_only_the_group_that_has_no_flavour_at_all_is_reported():
    tree = Tree(queue("a", GROUPS)).runs("a", "busy", pods(1, requests={"cpu": 8}), flavor="lean")
    assignment = tree.assign("a", job(pods(1, requests={"cpu": 5, "gpu": 9})))
    assert codes(assignment) == [(reasons.EXCEEDS_MAX_QUOTA, "h100"), (reasons.EXCEEDS_MAX_QUOTA, "l4")]


def test_the_reasons_do_not_depend_on_the_order_of_the_requests():
    tree, requests = Tree(queue("a", 1)), {"cpu": 1, "memory": 1, "tpu": 1}
    one, other = (tree.assign("a", job(pods(1, requests=dict(way(requests.items()))))) for way in (list, reversed))
    assert one.reasons == other.reasons and codes(one) == [(reasons.RESOURCE_UNAVAILABLE, "")]


@pytest.mark.parametrize(
    ("configuration", "usage"),
    [
        ({}, None),
        ({"ignore_undeclared": True}, {"gpu": 2}),
        ({"exclude_resource_prefixes": ("vendor.io/",)}, {"gpu": 2}),
        ({"transformations": (ResourceTransformation("vendor.io/slice", True, outputs={"gpu": 0.25}),)}, {"gpu": 4}),
        ({"transformations": (ResourceTransformation("vendor.io/slice", outputs={"gpu": 0.25}),)}, None),
    ],
)
def test_the_configuration_says_what_becomes_of_a_resource_that_has_no_quota(configuration, usage):
    workload = job(pods(2, requests={"gpu": 1, "vendor.io/slice": 4}))
    assignment = Tree(queue("a", 8), **configuration).assign("a", workload)
    assert (assignment.pod_sets[0].usage if assignment.mode is Mode.FIT else None) == usage


def test_pods_are_counted_only_by_a_queue_with_a_quota_for_them():
    tree = Tree(queue("a", [Flavor("f", {"gpu": 9, "pods": 3})]), queue("b", 9))
    assert tree.assign("a", job(pods(3))).usage == {GPU: 3, ("f", "pods"): 3}
    assert tree.assign("a", job(pods(4))).mode is Mode.NO_FIT
    assert tree.assign("b", job(pods(4))).usage == {GPU: 4}


def test_preemption_for_the_number_of_pods_stops_at_one_target_as_upstream():
    tree = Tree(queue("a", [Flavor("f", {"gpu": 9, "pods": 2})], within=LOWER))
    for number in range(2):
        tree.runs("a", f"p{number}", pods(1, requests={"gpu": 1, "pods": 1}), priority=number)
    assert tree.outcomes(a=job(pods(1), priority=5)) == ["a PENDING_PREEMPTION"]
    assert evicted_for(tree.assign("a", job(pods(2), priority=5))) == "p0"
    assert tree.outcomes(a=job(pods(2), priority=5)) == ["a SKIPPED"]


def term(**values):
    return NodeTerm(tuple(Requirement(key, "In", (value,)) for key, value in values.items()))


@pytest.mark.parametrize(
    ("placement", "chosen"),
    [
        ({}, "by-pool"),
        ({"node_selector": {"pool": "a"}}, "by-pool"),
        ({"node_selector": {"disk": "ssd"}}, "by-pool"),
        ({"node_selector": {"pool": "b"}}, "by-disk"),
        ({"node_selector": {"pool": "b", "disk": "ssd"}}, "anywhere"),
        ({"required_nodes": (term(pool="b"),)}, "by-disk"),
        ({"required_nodes": (term(pool="a", zone="z"),)}, "by-pool"),
        ({"required_nodes": (term(pool="b"), term(pool="a"))}, "by-pool"),
        # The second term says nothing about the flavour's label, so some of its nodes may match.
        ({"required_nodes": (term(pool="b"), term(zone="z"))}, "by-pool"),
        ({"node_selector": {"pool": "b"}, "required_nodes": (term(disk="ssd"),)}, "anywhere"),
        ({"preferred_nodes": (term(pool="b"),)}, "by-pool"),
    ],
)
def test_a_flavour_is_matched_on_its_own_label_keys(placement, chosen):
    labelled = [flavor("by-pool", 1, node_labels={"pool": "a"}), flavor("by-disk", 1, node_labels={"disk": "hdd"})]
    tree = Tree(queue("a", [*labelled, flavor("anywhere", 1)]))
    assert flavors_of(tree.assign("a", job(pods(1, **placement)))) == chosen


@pytest.mark.parametrize(
    ("effect", "of_pod", "of_flavor", "chosen"),
    [
        ("NoSchedule", (), (), "plain"),
        ("NoExecute", (), (), "plain"),
        ("PreferNoSchedule", (), (), "spot"),
        ("NoSchedule", (Toleration("spot", any_value=True),), (), "spot"),
        ("NoSchedule", (Toleration("spot", value="no"),), (), "plain"),
        ("NoSchedule", (), (Toleration("spot", value="yes"),), "spot"),
    ],
)
def test_a_flavours_taints_must_be_tolerated_by_the_pod_or_by_the_flavour(effect, of_pod, of_flavor, chosen):
    spot = flavor("spot", 1, node_taints=(Taint("spot", "yes", effect),), tolerations=of_flavor)
    assignment = Tree(queue("a", [spot, flavor("plain", 1)])).assign("a", job(pods(1, tolerations=of_pod)))
    assert flavors_of(assignment) == chosen


def offers(*sorts, borrow=MAY_STOP_SEARCH, preempt=TRY_NEXT_FLAVOR, preference=""):
    """A queue with one flavour of each sort, named after what a job of 2 GPUs and priority 5 must do to have it."""
    quotas = {
        # Each has the queue's quota, its sibling's and a distant queue's, and then who uses 2 with which priority.
        "fit": (2, 0, 0, None),
        "borrow": (0, 2, 0, None),
        "borrow-far": (0, 0, 2, None),
        "reclaim": (2, 0, 0, ("sibling", 9)),
        "preempt": (2, 0, 0, ("a", 0)),
        "preempt-and-borrow": (0, 2, 0, ("a", 0)),
        "wait": (2, 0, 0, ("a", 9)),
        "never": (0, 0, 0, None),
    }
    own, sibling, far = ([flavor(sort, quotas[sort][index]) for sort in sorts] for index in range(3))
    policy = {"within": LOWER, "reclaim": ANY, "borrowing": LOWER}
    tree = Tree(
        cohort("team", "root"),
        queue("a", own, "team", flavor_fungibility=FlavorFungibility(borrow, preempt, preference), **policy),
        queue("sibling", sibling, "team"),
        queue("far", far, "root"),
    )
    for sort in sorts:
        if user := quotas[sort][3]:
            tree.runs(user[0], f"in-{sort}", 2, flavor=sort, priority=user[1])
    return tree


GOES_ON = {"borrow": TRY_NEXT_FLAVOR}
STOPS = {"preempt": MAY_STOP_SEARCH}
RATHER_BORROWS = GOES_ON | {"preference": BORROWING_OVER_PREEMPTION}
RATHER_PREEMPTS = GOES_ON | {"preference": PREEMPTION_OVER_BORROWING}


@pytest.mark.parametrize(
    ("fungibility", "sorts", "chosen"),
    [
        ({}, "borrow fit", "borrow"),
        ({}, "borrow-far borrow", "borrow-far"),
        ({}, "preempt borrow", "borrow"),
        ({}, "reclaim fit", "fit"),
        ({}, "preempt reclaim", "reclaim"),
        ({}, "reclaim preempt", "reclaim"),
        ({}, "preempt-and-borrow preempt", "preempt"),
        ({}, "wait preempt-and-borrow", "preempt-and-borrow"),
        ({}, "never wait", "wait"),
        (GOES_ON, "borrow fit", "fit"),
        (GOES_ON, "borrow-far borrow", "borrow"),
        (GOES_ON, "borrow preempt", "borrow"),
        (GOES_ON, "borrow never", "borrow"),
        (STOPS, "preempt fit", "preempt"),
        (STOPS, "preempt reclaim", "preempt"),
        (STOPS, "preempt-and-borrow fit", "preempt-and-borrow"),
        (STOPS, "wait fit", "fit"),
        # The search stops at the first flavour that allows it, and takes that one even if an earlier one was better.
        (STOPS | GOES_ON, "borrow preempt", "preempt"),
        (STOPS | GOES_ON, "preempt-and-borrow fit", "fit"),
        (RATHER_BORROWS, "reclaim borrow-far", "borrow-far"),
        (RATHER_PREEMPTS, "borrow preempt", "preempt"),
        (RATHER_PREEMPTS, "borrow preempt reclaim", "reclaim"),
        (RATHER_PREEMPTS, "preempt fit", "fit"),
        (RATHER_PREEMPTS, "borrow-far preempt-and-borrow", "preempt-and-borrow"),
        (RATHER_PREEMPTS, "preempt-and-borrow borrow", "borrow"),
        (RATHER_PREEMPTS, "wait borrow-far", "borrow-far"),
    ],
)
def test_flavor_fungibility_says_when_to_stop_and_what_is_best(fungibility, sorts, chosen):
    assert flavors_of(offers(*sorts.split(), **fungibility).assign("a", job(2, priority=5))) == chosen


@pytest.mark.parametrize(
    ("sort", "mode", "borrowing", "victims"),
    [
        ("fit", Mode.FIT, 0, ""),
        ("borrow", Mode.FIT, 1, ""),
        ("borrow-far", Mode.FIT, 2, ""),
        ("reclaim", Mode.PREEMPT, 0, "in-reclaim"),
        # The queue is full, but what counts is how far it borrows once the target is gone.
        ("preempt", Mode.PREEMPT, 0, "in-preempt"),
        ("preempt-and-borrow", Mode.PREEMPT, 1, "in-preempt-and-borrow"),
        ("wait", Mode.PREEMPT, 2, ""),
        ("never", Mode.NO_FIT, 0, ""),
    ],
)
def test_each_sort_of_flavour_gives_its_mode_and_height(sort, mode, borrowing, victims):
    assignment = offers(sort).assign("a", job(2, priority=5))
    assert (assignment.mode, assignment.borrowing, evicted_for(assignment)) == (mode, borrowing, victims)


@pytest.mark.parametrize(("parent", "mode"), [("root", Mode.PREEMPT), ("", Mode.NO_FIT)])
def test_more_than_the_own_quota_may_be_reclaimed_if_a_subtree_below_the_root_has_it(parent, mode):
    nodes = cohort("team", parent, 4), queue("a", 1, "team", reclaim=ANY), queue("far", 0, parent or "team")
    assert Tree(*nodes).uses(far=5).assign("a", job(3)).mode is mode


def test_one_that_preempts_is_told_of_every_flavour_that_was_tried():
    assert codes(offers("wait", "preempt", "never").assign("a", job(2, priority=5))) == [
        (reasons.EXCEEDS_MAX_QUOTA, "never"),
        (reasons.WAITING_FOR_QUOTA, "preempt"),
        (reasons.WAITING_FOR_QUOTA, "wait"),
    ]


def test_targets_are_chosen_for_all_resources_together():
    tree = Tree(queue("a", [Flavor("f", {"gpu": 2, "cpu": 2})], within=LOWER))
    tree.runs("a", "gpus", 2).runs("a", "cpus", pods(1, requests={"cpu": 2}))
    assert evicted_for(tree.assign("a", job(pods(1, requests={"gpu": 1, "cpu": 0}), priority=1))) == "gpus"
    assert evicted_for(tree.assign("a", job(pods(1, requests={"gpu": 1, "cpu": 1}), priority=1))) == "cpus gpus"


@pytest.mark.parametrize(
    ("start", "wanted", "chosen", "next_flavors"),
    [
        (0, 1, "x", [(0, "gpu", 1)]),
        (1, 1, "y", [(0, "gpu", 2)]),
        (2, 1, "z", []),
        (0, 2, "y", [(0, "gpu", 2)]),
        # The search does not wrap around.
        (2, 2, "", []),
        # The queue has lost flavours since the last attempt.
        (7, 1, "x", [(0, "gpu", 1)]),
    ],
)
def test_a_search_goes_on_where_the_last_one_stopped(start, wanted, chosen, next_flavors):
    tree, workload = Tree(queue("a", [flavor("x", 1), flavor("y", 2), flavor("z", 1)])), job(wanted)
    tree.info(workload).progress = ScanProgress(0, ((0, "gpu", start),))
    assignment = tree.assign("a", workload)
    assert (flavors_of(assignment), assignment.next_flavors) == (chosen, next_flavors)


def two_sets(leader, workers, **more):
    return job(pods(1, leader, "leader"), pods(workers, 1, "workers"), **more)


@pytest.mark.parametrize(("leader", "workers", "chosen"), [(1, 3, "x x"), (2, 3, "x y"), (5, 3, "y x"), (5, 5, None)])
def test_each_pod_set_gets_its_own_flavour_after_what_the_earlier_ones_take(leader, workers, chosen):
    assignment = Tree(queue("a", [flavor("x", 4), flavor("y", 8)])).assign("a", two_sets(leader, workers))
    assert (flavors_of(assignment) if assignment.mode is Mode.FIT else None) == chosen


def test_an_earlier_pod_set_does_not_give_way_to_a_later_one():
    assert Tree(queue("a", [flavor("x", 4), flavor("y", 1)])).assign("a", two_sets(1, 4)).mode is Mode.NO_FIT


def test_the_message_names_each_pod_set_and_what_the_earlier_ones_take():
    assignment = Tree(queue("a", 4)).uses(a=3).assign("a", two_sets(2, 3))
    assert message_of(assignment.sorted_reasons) == (
        "couldn't assign flavors to pod set leader: insufficient unused quota for gpu in flavor f, 1 more needed; "
        "couldn't assign flavors to pod set workers: insufficient quota for gpu in flavor f, previously considered "
        "podsets requests (2) + current podset request (3) > maximum capacity (4)"
    )


def test_if_one_pod_set_must_preempt_the_whole_workload_waits_for_room_for_all():
    tree = Tree(queue("a", 6, within=LOWER)).runs("a", "p0", 2).runs("a", "p1", 2, priority=1)
    assignment = tree.assign("a", two_sets(2, 3, priority=5))
    assert (assignment.mode, assignment.usage, evicted_for(assignment)) == (Mode.PREEMPT, {GPU: 5}, "p0 p1")


def test_every_pod_set_of_a_group_is_told_why_the_group_has_no_flavour():
    group = TopologyRequest(group="replica")
    workload = job(pods(1, 0, "leader", topology=group), pods(1, 3, "apart"), pods(4, 0, "workers", topology=group))
    tree = Tree(queue("a", [flavor("x", 4), flavor("y", 8)]))
    assert codes(tree.assign("a", workload)) == 2 * [(reasons.FLAVOR_WITHOUT_TOPOLOGY, name) for name in "xy"]


def test_pods_that_are_done_need_no_quota_when_the_workload_comes_back():
    assignment = Tree(queue("a", 2)).assign("a", job(pods(5)).with_status(reclaimable={"main": 3}))
    assert assignment.pod_sets == (PodSetAssignment("main", 2, {"gpu": "f"}, {"gpu": 2}),)


@pytest.mark.parametrize(
    ("quota", "pod_sets", "counts"),
    [
        (20, [pods(10, least=2)], [10]),
        (9, [pods(10, least=2)], [9]),
        (2, [pods(10, least=2)], [2]),
        (1, [pods(10, least=2)], None),
        (9, [pods(10, least=10)], None),
        (9, [pods(10)], None),
        (11, [pods(10, 3, least=1)], [3]),
        (6, [pods(2, name="fixed"), pods(10, least=1)], [2, 4]),
        # The two can spare 2 and 8, so a cut of 5 takes 1 and 4.
        (9, [pods(4, name="few", least=2), pods(10, least=2)], [3, 6]),
        # A cut of 4 takes only 0 and 3, which is too little, and the next takes one more than is needed.
        (10, [pods(4, name="few", least=2), pods(10, least=2)], [3, 6]),
    ],
)
def test_partial_admission_cuts_as_little_as_it_can(quota, pod_sets, counts):
    assignment = Tree(queue("a", quota)).assign("a", job(*pod_sets))
    assert ([each.count for each in assignment.pod_sets] if assignment.mode is Mode.FIT else None) == counts


@pytest.mark.parametrize(
    ("priority", "count", "victims"), [(0, 2, ""), (1, 5, "low"), (9, 8, "high low")], ids=["free", "some", "all"]
)
def test_a_workload_preempts_rather_than_shrinks(priority, count, victims):
    tree = Tree(queue("a", 8, within=LOWER)).runs("a", "low", 3).runs("a", "high", 3, priority=5)
    assignment = tree.assign("a", job(pods(8, least=1), priority=priority))
    assert (assignment.pod_sets[0].count, evicted_for(assignment)) == (count, victims)


def test_one_that_cannot_shrink_enough_is_told_what_its_full_size_lacks():
    [reason] = Tree(queue("a", 8)).uses(a=7).assign("a", job(pods(6, least=2))).reasons
    assert (reason.code, reason.missing) == (reasons.WAITING_FOR_QUOTA, 5)


@pytest.mark.parametrize(("preference", "mode"), [("", Mode.PREEMPT), (PREEMPTION_OVER_BORROWING, Mode.FIT)])
def test_a_resource_that_fits_by_borrowing_can_hide_that_another_needs_victims(preference, mode):
    fungibility = FlavorFungibility(TRY_NEXT_FLAVOR, TRY_NEXT_FLAVOR, preference)
    own = queue("a", [Flavor("f", {"cpu": 2, "gpu": 1})], "all", within=LOWER, flavor_fungibility=fungibility)
    tree = Tree(own, queue("lender", 4, "all")).runs("a", "low", pods(1, requests={"cpu": 2}))
    assert tree.assign("a", job(pods(1, requests={"cpu": 2, "gpu": 2}), priority=1)).mode is mode
