"""Whom classical preemption evicts."""

import random

import pytest

from tests.clusters.systems.kueue.trees import ANY, GPU, LOWER, NEWER, Tree, cohort, flavor, job, queue
from towtank.clusters.systems.kueue.preemption import ClassicalPreemptor, Need, preemption_message

OWN, RECLAIMED, BORROWING = "InClusterQueue", "InCohortReclamation", "InCohortReclaimWhileBorrowing"


@pytest.mark.parametrize(
    ("policy", "priority", "created", "victims"),
    [
        ("Never", 1, 50, ""),
        (LOWER, 4, 50, "other"),
        (LOWER, 5, 150, ""),
        (NEWER, 4, 50, "other"),
        (NEWER, 5, 101, "other"),
        # Kubernetes' timestamps have whole seconds.
        (NEWER, 5, 100.9, ""),
        (NEWER, 5, 50, ""),
        (NEWER, 6, 150, ""),
    ],
)
def test_whom_a_job_of_priority_5_from_second_100_may_preempt_in_its_queue(policy, priority, created, victims):
    tree = Tree(queue("a", 2, within=policy)).runs("a", "other", 2, priority=priority, at=created)
    assert tree.victims("a", 2, priority=5, at=100) == victims


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"priority": 1}, {"priority": 2}),
        ({"at": 20}, {"at": 10}),
        ({"priority": 1, "at": 10}, {"priority": 2, "at": 20}),
        ({"priority": 3, "evicted": True}, {"priority": 1}),
        ({"at": 0.5}, {"at": -0.5}),
    ],
)
def test_the_evicted_go_first_then_the_least_important_and_then_the_newest(first, second):
    tree = Tree(queue("a", 2, within=LOWER)).runs("a", "second", 1, **second).runs("a", "first", 1, **first)
    assert tree.targets("a", 1, priority=9) == {"first": OWN}


@pytest.mark.parametrize(
    ("sizes", "wanted", "victims"),
    [
        ((1, 1, 4), 2, "p0 p1"),
        ((1, 1, 4), 4, "p2"),
        # Of two that would each do, the more important is given back.
        ((1, 1, 4), 5, "p0 p2"),
        ((1, 1, 4), 6, "p0 p1 p2"),
        ((1, 2, 3), 4, "p0 p2"),
        ((1, 2, 3), 5, "p1 p2"),
        ((4, 1, 1), 1, "p0"),
        ((1, 1, 4), 7, ""),
    ],
)
def test_those_that_turn_out_not_to_be_needed_are_given_back(sizes, wanted, victims):
    tree = Tree(queue("a", 6, within=LOWER))
    for priority, size in enumerate(sizes):
        tree.runs("a", f"p{priority}", size, priority=priority)
    assert tree.victims("a", wanted, priority=9) == victims


def test_nobody_is_preempted_if_all_who_may_be_would_not_make_room():
    tree = Tree(queue("a", 4, within=LOWER)).runs("a", "low", 2).runs("a", "high", 2, priority=9)
    assert (tree.victims("a", 2, priority=5), tree.victims("a", 3, priority=5)) == ("low", "")


def test_only_holders_of_the_contested_flavour_are_candidates():
    tree = Tree(queue("a", [flavor("f", 2), flavor("g", 2)], within=LOWER))
    tree.runs("a", "elsewhere", 2, flavor="g").runs("a", "here", 2, priority=3)
    assert tree.victims("a", 2, priority=5) == "here"


@pytest.mark.parametrize(
    ("policy", "priority", "victims"),
    [("Never", 1, ""), (LOWER, 4, "borrower"), (LOWER, 5, ""), (ANY, 5, "borrower"), (ANY, 99, "borrower")],
)
def test_whom_a_job_of_priority_5_may_take_its_own_quota_back_from(policy, priority, victims):
    tree = Tree(queue("a", 2, "all", reclaim=policy), queue("b", 0, "all")).runs("b", "borrower", 2, priority=priority)
    assert tree.targets("a", 2, priority=5) == dict.fromkeys(victims.split(), RECLAIMED)


def test_a_queue_loses_jobs_only_while_it_borrows():
    tree = Tree(queue("a", 2, "all", reclaim=ANY), queue("b", 1, "all"), queue("c", 1, "all"))
    tree.runs("b", "b0", 1).runs("b", "b1", 1, priority=1).runs("c", "c5", 1, priority=5).runs("c", "c6", 1, priority=6)
    assert tree.victims("a", 2) == "b0 c5"


def test_a_queue_that_borrows_a_little_may_lose_a_large_job():
    tree = Tree(queue("a", 1, "all", reclaim=ANY), queue("b", 7, "all")).runs("b", "large", 8)
    assert tree.victims("a", 1) == "large"


def test_a_borrower_goes_before_a_less_important_job_of_the_own_queue():
    tree = Tree(queue("a", 4, "all", within=LOWER, reclaim=ANY), queue("b", 0, "all"))
    tree.runs("a", "own", 2).runs("b", "borrower", 2, priority=9)
    assert tree.targets("a", 2, priority=5) == {"borrower": RECLAIMED}
    assert tree.targets("a", 4, priority=5) == {"borrower": RECLAIMED, "own": OWN}


def test_one_of_the_own_queue_that_is_leaving_already_goes_before_a_borrower():
    tree = Tree(queue("a", 4, "all", within=LOWER, reclaim=ANY), queue("b", 0, "all"))
    tree.runs("a", "leaving", 2, evicted=True).runs("b", "borrower", 2)
    assert tree.victims("a", 2, priority=5) == "leaving"


def test_nobody_is_preempted_in_an_inactive_queue():
    tree = Tree(queue("a", 2, "all", reclaim=ANY), queue("held", 0, "all"), inactive=["held"]).uses(held=2)
    assert tree.victims("a", 2) == ""


@pytest.mark.parametrize(
    ("policy", "priority", "victims"),
    [
        ({}, 1, ""),
        ({"borrowing": LOWER}, 1, "other"),
        ({"borrowing": LOWER}, 5, ""),
        ({"borrowing": LOWER, "threshold": 3}, 3, "other"),
        ({"borrowing": LOWER, "threshold": 3}, 4, ""),
    ],
)
def test_whom_a_job_of_priority_5_may_preempt_in_order_to_borrow(policy, priority, victims):
    tree = Tree(queue("a", 1, "all", reclaim=ANY, **policy), queue("b", 0, "all"), cohort("all", gpu=3))
    tree.runs("b", "other", 4, priority=priority)
    assert tree.targets("a", 2, priority=5) == dict.fromkeys(victims.split(), BORROWING)


def test_a_queue_that_may_not_preempt_to_borrow_first_tries_to_get_within_its_quota():
    """Evicting `big` alone would do, but the queue would then use 2 + 3 of its 4."""
    tree = Tree(queue("a", 4, "all", within=LOWER, reclaim=ANY), queue("b", 0, "all"), cohort("all", gpu=2))
    tree.runs("a", "own", 2).runs("b", "big", 4)
    assert tree.targets("a", 3, priority=5) == {"big": RECLAIMED, "own": OWN}


def test_a_queue_that_may_preempt_to_borrow_spares_its_own():
    policy = {"within": LOWER, "reclaim": ANY, "borrowing": LOWER}
    tree = Tree(queue("a", 4, "all", **policy), queue("b", 0, "all"), cohort("all", gpu=2))
    tree.runs("a", "own", 2).runs("b", "big", 4)
    assert tree.targets("a", 3, priority=5) == {"big": BORROWING}


def test_one_above_the_threshold_is_still_preempted_by_a_queue_that_ends_within_its_quota():
    policy = {"within": LOWER, "reclaim": ANY, "borrowing": LOWER, "threshold": 0}
    tree = Tree(queue("a", 4, "all", **policy), queue("b", 0, "all"), cohort("all", gpu=2))
    tree.runs("a", "own", 2).runs("b", "big", 4, priority=1)
    assert tree.targets("a", 3, priority=5) == {"big": RECLAIMED, "own": OWN}


def test_a_queue_that_has_used_up_its_quota_preempts_only_its_own():
    tree = Tree(queue("a", 2, "all", within=LOWER, reclaim=ANY), queue("b", 0, "all"), cohort("all", gpu=4))
    tree.runs("a", "own", 4, priority=3).runs("b", "borrower", 2)
    assert (tree.victims("a", 3, priority=5), tree.victims("a", 5, priority=5)) == ("own", "")


def test_a_queue_that_cannot_get_within_its_quota_falls_back_on_its_own_and_borrows():
    tree = Tree(queue("a", 3, "all", within=LOWER, reclaim=ANY), queue("b", 0, "all"), cohort("all", gpu=3))
    tree.runs("a", "own", 2).runs("b", "borrower", 2)
    assert tree.victims("a", 4, priority=5) == "own"


def departments(**policy):
    """Each of two departments has 4, which is nobody's own."""
    return Tree(
        cohort("east", "root", 4),
        cohort("west", "root", 4),
        queue("a", 0, "east", **{"reclaim": ANY} | policy),
        queue("sibling", 0, "east"),
        queue("cousin", 0, "west"),
        queue("other-cousin", 0, "west"),
    )


def test_a_queue_takes_its_departments_quota_back_whatever_the_priority():
    tree = departments().runs("cousin", "kept", 4, priority=9).runs("cousin", "taken", 4, priority=8)
    assert tree.targets("a", 4) == {"taken": RECLAIMED}
    assert tree.victims("a", 5) == ""


def test_the_policy_still_applies_to_a_claim_by_hierarchy():
    tree = departments(reclaim=LOWER).runs("cousin", "large", 8, priority=5)
    assert (tree.victims("a", 4, priority=5), tree.victims("a", 4, priority=6)) == ("", "large")


def test_a_queue_has_no_such_claim_on_a_sibling():
    assert departments().uses(sibling=4, cousin=4).victims("a", 1, priority=9) == ""


def test_another_department_is_safe_within_its_quota_although_its_queues_borrow():
    tree = departments(borrowing=LOWER).runs("cousin", "least", 4).runs("sibling", "middling", 4, priority=3)
    assert tree.targets("a", 4, priority=5) == {"middling": BORROWING}


def test_a_department_loses_no_more_once_it_is_within_its_quota():
    tree = departments(borrowing=LOWER).runs("cousin", "p0", 2).runs("other-cousin", "p1", 4, priority=1)
    tree.runs("sibling", "p2", 2, priority=2)
    assert tree.victims("a", 4, priority=5) == "p0 p2"


def test_a_claim_by_hierarchy_goes_before_a_claim_by_priority():
    tree = departments(borrowing=LOWER).runs("sibling", "least", 2).runs("cousin", "important", 6, priority=9)
    assert tree.targets("a", 2, priority=5) == {"important": RECLAIMED}


def test_quota_that_a_queue_keeps_back_counts_towards_its_claim():
    """Its 2 are invisible to its department, whose own 2 cover the rest."""
    nodes = cohort("east", "root", 2), queue("a", 2, "east", lend=0, reclaim=ANY), queue("far", 0, "root")
    tree = Tree(*nodes).runs("far", "borrower", 2, priority=9)
    assert tree.targets("a", 4) == {"borrower": RECLAIMED}


@pytest.mark.parametrize(
    ("by_usage", "heavy", "victim"),
    [
        (True, {"queue": "heavy"}, "important"),
        (False, {"queue": "heavy"}, "least"),
        # Upstream compares only LocalQueues whose names differ.
        (True, {"queue": "light", "namespace": "heavy"}, "least"),
    ],
)
def test_with_admission_fair_sharing_the_heaviest_user_loses_first(by_usage, heavy, victim):
    tree = Tree(queue("a", 2, within=LOWER, usage_based_admission=by_usage))
    tree.snapshot.local_queue_usage = lambda each: 9 if "heavy" in (each.queue, each.namespace) else 1
    tree.runs("a", "least", 1, queue="light").runs("a", "important", 1, priority=3, **heavy)
    assert tree.victims("a", 1, priority=5) == victim


def test_one_that_is_leaving_goes_even_before_the_heaviest_user():
    tree = Tree(queue("a", 2, within=LOWER, usage_based_admission=True))
    tree.snapshot.local_queue_usage = lambda each: len(each.queue)
    tree.runs("a", "leaving", 1, queue="x", evicted=True).runs("a", "heavy", 1, queue="xxx")
    assert tree.victims("a", 1, priority=5) == "leaving"


def test_preemption_goes_on_until_the_pods_have_places_too():
    tree = Tree(queue("a", 9, within=LOWER)).runs("a", "first", 1).runs("a", "in-the-way", 2, priority=1)
    need = Need(job(2, priority=5), tree["a"], {GPU: 2}, [GPU], has_places=lambda: tree["a"].usage[GPU] < 2)
    assert [each.holder.workload.name for each in ClassicalPreemptor(tree.snapshot, need).get_targets()] == [
        "in-the-way"
    ]


def test_the_message_names_the_cause_and_both_queues():
    tree = departments()
    assert preemption_message(job(1, uid="w-1", owner="j-1"), BORROWING, tree["a"], tree["cousin"]) == (
        "Preempted to accommodate a workload (UID: w-1, JobUID: j-1) due to reclamation within the cohort while "
        "borrowing; preemptor path: /root/east/a; preemptee path: /root/west/cousin"
    )


@pytest.mark.parametrize("strategies", [(), ("LessThanOrEqualToFinalShare", "LessThanInitialShare")])
def test_on_random_trees_the_targets_make_room_and_come_only_from_borrowers(strategies):
    found = 0
    for seed in range(80):
        chance = random.Random(seed)
        policy = {"within": LOWER, "reclaim": chance.choice([LOWER, ANY]), "borrowing": chance.choice(["Never", LOWER])}
        queues = [queue(name, chance.randint(0, 4), chance.choice(["x", "y", "root"]), **policy) for name in "abcd"]
        tree = Tree(cohort("x", "root", 1), cohort("y", "root", 1), *queues, preemption_strategies=strategies)
        for number in range(14):
            name, size = chance.choice("abcd"), chance.randint(1, 3)
            if size <= tree[name].available(GPU):
                tree.runs(name, f"{name}{number}", size, priority=chance.randint(0, 3), at=number)
        wanted = tree["a"].available(GPU) + chance.randint(1, 3)
        targets = tree.targets("a", wanted, priority=3)
        assert all(name[0] == "a" or tree[name[0]].borrows([GPU]) for name in targets), seed
        for name in targets:
            tree.snapshot.set_holder(f"default/{name}", None)
        assert tree["a"].fits({GPU: wanted}) == bool(targets), seed
        found += bool(targets)
    assert found > 30
