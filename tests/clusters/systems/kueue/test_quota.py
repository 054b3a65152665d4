"""What each node of a tree of cohorts may use, and what share it has."""

import random

import pytest

from tests.clusters.systems.kueue.trees import GPU, Tree, cohort, flavor, job, pods, queue, reserved
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Flavor, ResourceFlavor, resolved_flavors
from towtank.clusters.systems.kueue.objects.workload import PodSetAssignment, Reservation
from towtank.clusters.systems.kueue.quota import Share, cohorts_above, held_by


@pytest.mark.parametrize(
    ("a", "b", "used", "available", "potential"),
    [
        ({}, {}, {}, 4 + 6, 10),
        ({}, {}, {"a": 1, "b": 2}, 10 - 3, 10),
        ({}, {}, {"b": 10}, 0, 10),
        ({"borrow": 1}, {}, {}, 4 + 1, 5),
        ({"borrow": 1}, {}, {"a": 3}, 5 - 3, 5),
        ({"borrow": 0}, {}, {"b": 8}, 10 - 8, 4),
        ({}, {"lend": 2}, {}, 4 + 2, 6),
        # The first four that b uses are its local part, and take nothing from the cohort.
        ({}, {"lend": 2}, {"b": 4}, 4 + 2, 6),
        ({}, {"lend": 2}, {"b": 5}, 4 + 2 - 1, 6),
        # However much b borrows, a keeps the three that it does not lend.
        ({"lend": 1}, {}, {"b": 7}, 3, 10),
        ({"lend": 1}, {}, {"a": 2, "b": 7}, 1, 10),
        ({"lend": 0, "borrow": 2}, {"lend": 1}, {}, 4 + 1, 5),
    ],
)
def test_what_a_queue_of_four_may_use_beside_a_queue_of_six(a, b, used, available, potential):
    tree = Tree(queue("a", 4, "all", **a), queue("b", 6, "all", **b)).uses(**used)
    assert (tree["a"].available(GPU), tree["a"].potential_available(GPU)) == (available, potential)


def company(research=None, product=None):
    """The root has 10 of its own, research has 2, and the three queues have 1, 3 and 4."""
    return Tree(
        cohort("root", gpu=10),
        cohort("research", "root", 2, **research or {}),
        cohort("product", "root", 0, **product or {}),
        queue("vision", 1, "research"),
        queue("speech", 3, "research"),
        queue("web", 4, "product"),
    )


@pytest.mark.parametrize(
    ("research", "product", "used", "vision", "web"),
    [
        ({}, {}, {}, 20, 20),
        # The limits of a cohort count from its whole subtree, which has 2 + 1 + 3.
        ({"borrow": 1}, {}, {}, 6 + 1, 20),
        ({"borrow": 1}, {}, {"speech": 5}, 7 - 5, 15),
        ({"lend": 1}, {}, {}, 20, 4 + 10 + 1),
        ({"lend": 1}, {}, {"speech": 5}, 15, 15),
        ({"lend": 1}, {}, {"speech": 6}, 14, 14),
        ({"lend": 1}, {}, {"web": 15}, 5, 0),
        ({"borrow": 0, "lend": 0}, {"borrow": 3}, {}, 6, 4 + 3),
        ({}, {"lend": 0}, {"web": 3}, 16, 17),
    ],
)
def test_limits_apply_at_every_level(research, product, used, vision, web):
    tree = company(research, product).uses(**used)
    assert (tree["vision"].available(GPU), tree["web"].available(GPU)) == (vision, web)


@pytest.mark.parametrize(
    ("used", "wanted", "subtree", "height"),
    [
        ({}, 1, "vision", 0),
        ({}, 2, "research", 1),
        ({}, 6, "research", 1),
        ({}, 7, "root", 2),
        ({"speech": 5}, 2, "root", 2),
        ({"vision": 1}, 1, "research", 1),
        ({"vision": 2}, 0, "research", 1),
        # Its own quota counts, although another queue has borrowed it.
        ({"web": 20}, 1, "vision", 0),
        ({}, 99, "root", 2),
    ],
)
def test_borrowing_is_measured_by_the_lowest_subtree_that_fits(used, wanted, subtree, height):
    found = company().uses(**used)["vision"].lowest_subtree_that_fits(GPU, wanted)
    assert (found.name, found.height) == (subtree, height)


def test_what_a_queue_keeps_back_need_not_fit_in_its_cohort():
    tree = Tree(cohort("team", "root"), queue("a", 4, "team", lend=0), queue("b", 1, "team"), queue("c", 9, "root"))
    assert [tree["a"].lowest_subtree_that_fits(GPU, each).name for each in (4, 5, 6)] == ["a", "team", "root"]


def test_a_cohort_is_as_high_as_its_deepest_branch():
    tree = Tree(cohort("deep", "mid"), cohort("mid", "root"), queue("low", 1, "deep"), queue("top", 1, "root"))
    assert [tree[name].height for name in ("top", "deep", "mid", "root")] == [0, 1, 2, 3]
    assert (tree["low"].path, tree["top"].path) == ("/root/mid/deep/low", "/root/top")


def test_a_cohort_without_queues_lends_its_quota_too():
    assert Tree(cohort("spare", "root", 5), queue("a", 1, "root"))["a"].available(GPU) == 6


def test_separate_trees_and_flavours_share_nothing():
    tree = Tree(queue("a", 1, "x"), queue("b", [flavor("other", 8)], "x"), queue("c", 8, "y"), queue("d", 8))
    assert [tree[name].available(GPU) for name in "acd"] == [1, 8, 8]


def test_an_inactive_queue_still_lends_and_uses_quota():
    tree = Tree(queue("a", 1, "all"), queue("held", 8, "all"), inactive=["held"]).uses(held=3)
    assert tree["a"].available(GPU) == 1 + 8 - 3
    assert [each.name for each in tree["all"].subtree_queues()] == ["a"]


def test_a_debt_in_the_cohort_eats_into_what_a_queue_keeps_back():
    """The cohort has 2 + 1 to give, and its quota was cut while b used 5."""
    tree = Tree(queue("a", 4, "all", lend=1), queue("b", 2, "all")).uses(b=5)
    assert (tree["a"].available(GPU), tree["b"].available(GPU)) == (3 - 2, 0)


@pytest.mark.parametrize(
    ("parents", "path"),
    [
        ({}, ["a"]),
        ({"a": "b", "b": "c"}, ["a", "b", "c"]),
        ({"a": "a"}, None),
        ({"a": "b", "b": "a"}, None),
        ({"a": "b", "b": "c", "c": "b"}, None),
        ({"b": "c", "c": "b"}, ["a"]),
    ],
)
def test_the_way_to_the_root_may_run_into_a_cycle(parents, path):
    assert cohorts_above("a", parents) == path


def test_the_queues_of_a_cycle_are_left_out():
    tree = Tree(cohort("x", "y"), cohort("y", "x"), cohort("z", "x"), queue("a", 1, "z"), queue("b", 1, "free"))
    assert list(tree.uses(a=1).snapshot.queues) == ["b"]


def test_a_holder_is_replaced_by_its_next_version_and_what_a_cycle_set_aside_is_taken_back():
    tree = Tree(queue("a", 4, "all", lend=1), queue("b", 4, "all")).runs("a", "one", 6).runs("a", "one", 5)
    snapshot = tree.snapshot
    snapshot.add_usage(tree["b"], {GPU: 2})
    assert tree["b"].available(GPU) == 8 - 5 - 2
    snapshot.start_cycle(1, snapshot.topology)
    assert tree["b"].available(GPU) == 8 - 5
    snapshot.set_holder("default/one", None)
    assert (tree.usage(), tree["a"].ranked_holders) == ({}, [])


@pytest.mark.parametrize(
    ("admitted", "reclaimable", "held"),
    [
        (4, 0, 8),
        (4, 1, 6),
        (4, 4, 0),
        (4, 9, 0),
        # After a partial admission, nothing comes back until fewer pods are needed than were admitted.
        (2, 1, 4),
        (2, 3, 2),
    ],
)
def test_four_pods_of_two_gpus_hold_only_what_they_still_need(admitted, reclaimable, held):
    assignment = PodSetAssignment("main", admitted, {"gpu": "f"}, {"gpu": 2 * admitted})
    workload = job(pods(4, 2)).with_status(
        reservation=Reservation("a", (assignment,)), reclaimable={"main": reclaimable}
    )
    assert held_by(workload) == ("a", {GPU: held})


def test_pod_sets_add_up_by_flavour():
    workload = reserved(job(pods(1, 2, "leader"), pods(3, 1, "workers"), pods(2, 4, "helpers")), "a")
    first, second, _ = workload.status.reservation.assignments
    third = PodSetAssignment("helpers", 2, {"gpu": "spot"}, {"gpu": 8})
    workload = workload.with_status(reservation=Reservation("a", (first, second, third)), reclaimable={"workers": 1})
    assert held_by(workload)[1] == {GPU: 2 + 2, ("spot", "gpu"): 8}


def test_a_missing_flavour_is_filled_in_once_it_exists():
    spec = queue("a", [flavor("late", 2, missing=True), flavor("own", 1, node_labels={"kind": "own"})])
    known = {f"/{name}": ResourceFlavor(name=name, node_labels={"kind": "new"}) for name in ("late", "own")}
    assert resolved_flavors(spec, {}) == spec.flavors
    assert resolved_flavors(spec, known) == (flavor("late", 2, node_labels={"kind": "new"}), spec.flavors[1])


@pytest.mark.parametrize(
    ("own", "used", "share"),
    [
        ({}, 2, Share()),
        ({}, 3, Share(False, 1000 * 1 / 10)),
        ({}, 7, Share(False, 1000 * 5 / 10)),
        ({"fair_weight": 2.0}, 7, Share(False, 500 / 2)),
        ({"fair_weight": 0.5}, 7, Share(False, 500 / 0.5)),
        ({"fair_weight": 0.0}, 2, Share()),
        ({"fair_weight": 0.0}, 3, Share(True, 100)),
        # What the queue keeps back is no part of what the cohort could supply.
        ({"lend": 0}, 4, Share(False, 1000 * 2 / 8)),
    ],
)
def test_a_share_is_what_is_borrowed_of_what_the_parent_could_supply(own, used, share):
    assert Tree(queue("a", 2, "all", **own), queue("b", 8, "all")).uses(a=used)["a"].share() == share


def test_a_borrower_without_weight_ranks_above_any_other():
    assert Share() < Share(False, 1e12) < Share(True, 1) < Share(True, 2)


def test_the_resource_of_which_most_is_borrowed_decides_and_its_flavours_are_summed():
    def holding(name, gpu, cpu):
        flavors = tuple(Flavor(each, {"gpu": gpu, "cpu": cpu}) for each in ("old", "new"))
        return ClusterQueue(name=name, cohort="all", flavors=flavors)

    tree = Tree(holding("a", 1, 10), holding("b", 4, 40))
    tree.runs("a", "one", pods(1, requests={"gpu": 2, "cpu": 25}), flavor="old")
    assert tree["a"].share().value == 1000 * 15 / 100
    # Quota that is unused in one flavour does not make up for what is borrowed in another.
    tree.runs("a", "two", pods(1, requests={"gpu": 3, "cpu": 1}), flavor="new")
    assert tree["a"].share().value == 1000 * (1 + 2) / 10


def test_a_cohort_has_a_share_of_its_own_and_a_root_has_none():
    tree = company(research={"borrow": 4, "weight": 2.0}).uses(vision=9)
    # Research could supply its 6 and the 4 that it may borrow. The root could supply all 20.
    assert [tree[name].share().value for name in ("vision", "research", "root")] == [8000 / 10, 3000 / 20 / 2, 0]


def random_tree(chance):
    def limit():
        return chance.choice([None, None, chance.randint(0, 4)])

    cohorts = [cohort("c0", gpu=chance.randint(0, 3))]
    for number in range(1, chance.randint(1, 4)):
        cohorts.append(
            cohort(f"c{number}", chance.choice(cohorts).name, chance.randint(0, 3), borrow=limit(), lend=limit())
        )
    queues = [
        queue(f"q{n}", chance.randint(0, 5), chance.choice(cohorts).name, borrow=limit(), lend=limit())
        for n in range(4)
    ]
    return cohorts, queues


def breaks_a_limit(cohorts, queues, used):
    """Each node passes up what it lends less what it draws, worked out from nothing but the specs."""
    broken = False

    def balance(spec):
        nonlocal broken
        [own] = spec.flavors
        children = [each for each in cohorts if each.parent == spec.name] + [q for q in queues if q.cohort == spec.name]
        spare = own.quota["gpu"] - used.get(spec.name, 0) + sum(map(balance, children))
        broken |= -spare > own.borrowing_limit.get("gpu", 999)
        return min(spare, own.lending_limit.get("gpu", 999))

    return balance(cohorts[0]) < 0 or broken


def test_on_random_trees_exactly_what_is_available_can_be_used_within_the_limits():
    for seed in range(60):
        chance = random.Random(seed)
        cohorts, queues = random_tree(chance)
        tree, used = Tree(*cohorts, *queues), {}
        for _ in range(8):
            name = chance.choice(queues).name
            most = used.get(name, 0) + tree[name].available(GPU)
            assert not breaks_a_limit(cohorts, queues, used | {name: most}), seed
            assert breaks_a_limit(cohorts, queues, used | {name: most + 1}), seed
            used[name] = chance.randint(0, most)
            tree.uses(**{name: used[name]})
