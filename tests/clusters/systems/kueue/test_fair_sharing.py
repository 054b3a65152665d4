"""Fair sharing: which head goes first, and who yields to whom."""

import pytest

from tests.clusters.systems.kueue.trees import ANY, LOWER, Tree, cohort, flavor, job, queue
from towtank.clusters.systems.kueue.flavors import Mode
from towtank.clusters.systems.kueue.objects.configuration import FINAL_SHARE, INITIAL_SHARE

BOTH = (FINAL_SHARE, INITIAL_SHARE)
FAIR, OWN, RECLAIMED = "InCohortFairSharing", "InClusterQueue", "InCohortReclamation"


def fair(*nodes, strategies=BOTH):
    return Tree(*nodes, preemption_strategies=strategies)


def order(tree, **heads):
    return " ".join(outcome.split()[0] for outcome in tree.outcomes(**heads))


def fill(tree, name, *sizes):
    """The first is the least important, and so the first candidate."""
    for number, size in enumerate(sizes):
        tree.runs(name, f"{name}{number}", size, priority=number)
    return tree


@pytest.mark.parametrize(
    ("used", "a", "b", "expected"),
    [
        ({"a": 3}, 1, 1, "b a"),
        # What counts is the share with the head admitted: 0 + 5 against 3 + 1.
        ({"b": 3}, 5, 1, "b a"),
        ({"b": 3}, 3, 1, "a b"),
        ({"a": 1}, job(1, name="a", priority=99), 1, "b a"),
        ({}, 2, job(2, name="b", priority=1), "b a"),
        ({}, 2, job(2, name="b", at=99), "b a"),
        ({}, job(2, name="a", priority=1), job(2, name="b", at=99), "a b"),
    ],
)
def test_the_lowest_share_goes_first_and_then_priority_and_age_decide(used, a, b, expected):
    tree = fair(cohort("all", gpu=20), queue("a", 0, "all"), queue("b", 0, "all")).uses(**used)
    assert order(tree, a=a, b=b) == expected


@pytest.mark.parametrize(("weight", "expected"), [(1.0, "b a"), (2.9, "b a"), (3.1, "a b"), (0.0, "b a")])
def test_a_weight_divides_the_share(weight, expected):
    tree = fair(cohort("all", gpu=20), queue("a", 0, "all", fair_weight=weight), queue("b", 0, "all"))
    assert order(tree, a=6, b=2) == expected


def test_between_two_borrowers_without_weight_the_smaller_goes_first():
    tree = fair(cohort("all", gpu=20), *(queue(name, 0, "all", fair_weight=0.0) for name in "ab"), queue("c", 0, "all"))
    assert order(tree, a=2, b=1, c=15) == "c b a"


def test_a_head_within_its_own_quota_goes_first_whatever_its_queue_borrows_of_other_flavours():
    tree = fair(
        queue("a", [flavor("f", 2), flavor("g", 0)], "all"),
        queue("b", 0, "all"),
        queue("lender", [flavor("f", 8), flavor("g", 8)], "all"),
    )
    assert order(tree.runs("a", "elsewhere", 8, flavor="g"), b=1, a=2) == "a b"


def test_the_loser_finds_the_room_taken():
    tree = fair(cohort("all", gpu=5), queue("a", 0, "all"), queue("b", 0, "all")).uses(a=2)
    assert tree.outcomes(a=job(2, name="a", priority=9), b=3) == ["b ADMIT", "a SKIPPED"]


def departments(east=1.0, **policy):
    teams = [queue(name, 0, "east", **policy) for name in ("e1", "e2")] + [
        queue(name, 0, "west") for name in ("w1", "w2")
    ]
    return fair(cohort("root", gpu=12), cohort("east", "root", weight=east), cohort("west", "root"), *teams)


def test_an_idle_queue_waits_behind_a_busy_one_if_its_department_has_the_higher_share():
    assert order(departments().uses(e2=5, w1=3), e1=1, w1=1) == "w1 e1"
    assert order(departments(east=2.0).uses(e2=5, w1=3), e1=1, w1=1) == "e1 w1"


def test_the_tournament_is_held_again_after_each_admission():
    """East would have 2 and then 2 + 3, while west would have 4."""
    assert order(departments(), e1=2, e2=3, w1=4) == "e1 w1 e2"


def test_a_department_puts_forward_its_fairest_queue_even_if_another_would_win_at_the_root():
    """Within east, e1 with 4 beats e2 with 4 + 1. East then has 4 + 4, against west's 6."""
    assert order(departments().uses(e2=4, w1=4), e1=4, e2=1, w1=2) == "w1 e1 e2"


def test_every_head_is_decided_whichever_tree_it_is_in():
    tree = fair(queue("alone", 1), queue("a", 1, "x"), queue("b", 1, "x"), queue("c", 1, "y"))
    assert sorted(tree.outcomes(alone=1, a=1, b=1, c=2)) == ["a ADMIT", "alone ADMIT", "b ADMIT", "c NO_FIT"]


def pool(size=12, strategies=BOTH, quota=0, **policy):
    others = queue("b", 0, "all"), queue("c", 0, "all")
    return fair(
        cohort("all", gpu=size), queue("a", quota, "all", **{"reclaim": ANY} | policy), *others, strategies=strategies
    )


@pytest.mark.parametrize(
    ("strategies", "sizes", "wanted", "victims"),
    [
        # The preemptor's 6 are no more than the 6 that b is left with.
        ((FINAL_SHARE,), (6, 6), 6, "b0"),
        ((FINAL_SHARE,), (7, 5), 6, ""),
        # The first would leave b too little, so the next is tried.
        ((FINAL_SHARE,), (8, 4), 4, "b0"),
        ((FINAL_SHARE,), (9, 3), 4, ""),
        ((FINAL_SHARE,), (10, 2), 2, "b0"),
        ((FINAL_SHARE,), (11, 1), 1, "b0"),
        ((FINAL_SHARE,), (8, 2, 2), 5, ""),
        ((FINAL_SHARE,), (2, 2, 2, 6), 6, "b0 b1 b2"),
        ((FINAL_SHARE,), (12,), 1, ""),
        ((INITIAL_SHARE,), (12,), 11, "b0"),
        ((INITIAL_SHARE,), (12,), 12, ""),
        # After the first, b has 8, which is still above 7.
        ((INITIAL_SHARE,), (4, 4, 4), 7, "b0 b1"),
        ((INITIAL_SHARE,), (4, 4, 4), 8, ""),
        (BOTH, (12,), 11, "b0"),
        (BOTH, (12,), 12, ""),
        # The first strategy takes b0, and the second takes b1.
        (BOTH, (4, 4, 4), 7, "b0 b1"),
    ],
)
def test_what_each_strategy_takes_from_a_queue_that_borrows_all_twelve(strategies, sizes, wanted, victims):
    assert fill(pool(strategies=strategies), "b", *sizes).targets("a", wanted) == dict.fromkeys(victims.split(), FAIR)


@pytest.mark.parametrize(("strategies", "victims"), [(BOTH, "b1"), ((INITIAL_SHARE,), "b0")])
def test_the_final_share_passes_over_a_less_important_job_that_is_too_large(strategies, victims):
    """The preemptor would have 2 + 2, and b would be left with 2 without b0 but with 8 without b1."""
    tree = fill(pool(strategies=strategies), "b", 8, 2).runs("a", "own", 2, priority=9)
    assert tree.victims("a", 2) == victims


def test_the_highest_share_loses_first_whatever_the_priorities():
    tree = pool().runs("b", "least", 2).runs("b", "low", 2, priority=1)
    tree.runs("c", "high", 2, priority=8).runs("c", "highest", 6, priority=9)
    assert tree.victims("a", 2) == "high"


def test_victims_are_taken_from_whichever_queue_has_the_highest_share_by_then():
    assert fill(fill(pool(), "b", 2, 2, 3), "c", 1, 2, 2).victims("a", 3) == "b0 c0"


@pytest.mark.parametrize(
    ("b", "victim"), [({"priority": 0}, "b"), ({"priority": 2}, "c"), ({"priority": 2, "evicted": True}, "b")]
)
def test_between_equal_shares_the_first_candidates_decide(b, victim):
    tree = pool(4).runs("b", "b", 2, **b).runs("c", "c", 2, priority=1)
    assert tree.victims("a", 1) == victim


def test_between_equal_shares_a_cohort_loses_before_a_queue():
    nodes = cohort("all", gpu=4), cohort("group", "all"), queue("b", 0, "all"), queue("deep", 0, "group")
    tree = (
        fair(*nodes, queue("a", 0, "all", reclaim=ANY)).runs("b", "least", 2).runs("deep", "important", 2, priority=9)
    )
    assert tree.victims("a", 1) == "important"


@pytest.mark.parametrize(("policy", "priority", "victims"), [("Never", 9, ""), (LOWER, 0, ""), (LOWER, 1, "b0")])
def test_the_reclaim_policy_still_says_who_is_a_candidate(policy, priority, victims):
    assert fill(pool(reclaim=policy), "b", 2, 10).victims("a", 2, priority=priority) == victims


def test_a_queue_within_its_quota_is_never_a_victim():
    tree = fair(queue("a", 0, "all", reclaim=ANY), queue("b", 8, "all")).uses(b=8)
    assert tree.victims("a", 1, priority=9) == ""


def test_the_own_queue_is_spared_while_another_has_a_higher_share_and_needs_no_comparison():
    tree = fill(pool(within=LOWER), "b", 2, 8).runs("a", "own", 2)
    assert tree.targets("a", 2, priority=5) == {"b0": FAIR}
    tree = fill(pool(within=LOWER), "b", 2, 2).runs("a", "own", 8)
    assert tree.targets("a", 2, priority=5) == {"own": OWN}


def test_a_queue_without_a_cohort_preempts_its_own():
    tree = fill(fair(queue("a", 4, within=LOWER, reclaim=ANY)), "a", 1, 3)
    assert tree.targets("a", 3, priority=5) == {"a1": OWN}


def test_a_job_within_its_queues_quota_takes_it_back_although_its_queue_has_the_higher_share():
    tree = fair(
        queue("a", [flavor("f", 2), flavor("g", 0)], "all", reclaim=ANY),
        queue("b", [flavor("f", 0), flavor("g", 9)], "all"),
    )
    tree.runs("a", "elsewhere", 9, flavor="g").runs("b", "borrower", 2)
    assert tree.targets("a", 2) == {"borrower": RECLAIMED}


@pytest.mark.parametrize(
    ("ours", "theirs", "victims"), [(1.0, 0.0, "b0"), (0.0, 1.0, ""), (4.0, 1.0, "b0"), (1.0, 1.0, "")]
)
def test_weights_decide_who_may_take_nearly_everything(ours, theirs, victims):
    """The preemptor would have 9, and b would be left with 3."""
    queues = queue("a", 0, "all", reclaim=ANY, fair_weight=ours), queue("b", 0, "all", fair_weight=theirs)
    tree = fill(fair(cohort("all", gpu=12), *queues, strategies=(FINAL_SHARE,)), "b", 9, 3)
    assert tree.victims("a", 9) == victims


def test_queues_of_different_departments_are_compared_by_their_departments():
    tree = fill(fill(departments(reclaim=LOWER), "w1", 2, 2), "w2", 1, 2).runs("e2", "sibling", 5, priority=9)
    # East would have 6 and west has 7. For 2 east would have 7, although e1 alone has less than w1.
    assert (tree.victims("e1", 1, priority=5), tree.victims("e1", 2, priority=5)) == ("w20", "")


def test_siblings_are_compared_with_each_other_even_if_their_department_is_within_its_quota():
    tree = fair(cohort("east", "root", 8), queue("a", 0, "east", reclaim=ANY), queue("b", 0, "east"))
    assert fill(tree, "b", 4, 4).targets("a", 4) == {"b0": FAIR}


def test_another_department_is_safe_within_its_quota():
    tree = fair(cohort("west", "root", 8), queue("a", 0, "root", reclaim=ANY), queue("b", 0, "west"))
    assert fill(tree, "b", 4, 4).victims("a", 1) == ""


@pytest.mark.parametrize(("strategies", "mode"), [(BOTH, Mode.PREEMPT), ((), Mode.NO_FIT)])
def test_only_with_fair_sharing_does_reclaiming_let_a_queue_preempt_beyond_its_quota(strategies, mode):
    assert fill(pool(strategies=strategies), "b", 6, 6).assign("a", job(2)).mode is mode
