"""What the heads of one cycle do to each other."""

import pytest
from msgspec.structs import replace

from tests.clusters.systems.kueue.topology.racks import GPUS, asks, hall, on_hosts, shown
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
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.cycle import Outcome
from towtank.clusters.systems.kueue.objects.checks import READY, REJECTED, RETRY, CheckState
from towtank.clusters.systems.kueue.objects.workload import Reservation
from towtank.clusters.systems.kueue.reasons import Reason, message_of


def admitted(outcomes):
    return " ".join(each.split()[0] for each in outcomes if each.endswith("ADMIT"))


@pytest.mark.parametrize(
    ("own", "near", "far", "order"),
    [
        ({}, {"priority": 5}, {"priority": 9}, "own near far"),
        ({"at": 300}, {"at": 200}, {"at": 100}, "own near far"),
    ],
)
def test_heads_go_by_how_far_they_borrow_before_priority_and_age(own, near, far, order):
    tree = Tree(
        cohort("team", "root", 1),
        cohort("root", gpu=9),
        queue("own", 1, "root"),
        queue("near", 0, "team"),
        queue("far", 0, "root"),
    )
    heads = {name: job(1, name=name, **more) for name, more in {"far": far, "near": near, "own": own}.items()}
    assert admitted(tree.outcomes(**heads)) == order


@pytest.mark.parametrize(
    ("a", "b", "winner"),
    [
        ({"priority": 1}, {}, "a"),
        ({}, {"priority": 1, "at": 200}, "b"),
        ({"at": 101}, {}, "b"),
        ({"priority": -1, "at": 0}, {}, "b"),
    ],
)
def test_of_two_borrowers_the_more_important_and_then_the_older_gets_the_last_gpu(a, b, winner):
    tree = Tree(cohort("all", gpu=1), queue("a", 0, "all"), queue("b", 0, "all"))
    first, second = tree.cycle(a=job(1, name="a", **a), b=job(1, name="b", **b)).values()
    assert (first.queue.name, first.outcome) == (winner, Outcome.ADMIT)
    assert second.inadmissible == (Reason(reasons.NO_LONGER_FITS, second.queue.name),)
    assert second.is_tried_again_at_once()


def test_a_preemptor_that_will_not_borrow_goes_before_a_borrower_and_keeps_the_free_quota():
    tree = Tree(queue("a", 4, "all", within=LOWER), queue("b", 0, "all")).runs("a", "low", 2)
    heads = {"b": job(2, name="b", priority=9), "a": job(4, name="a", priority=1)}
    assert tree.outcomes(**heads) == ["a PENDING_PREEMPTION", "b SKIPPED"]


def test_a_later_head_counts_on_what_an_earlier_heads_target_leaves_over():
    """The preemptor takes the 2 that are free, but its target gives back 4."""
    tree = Tree(queue("a", 6, "all", within=LOWER), queue("b", 0, "all")).runs("a", "low", 4)
    assert tree.outcomes(a=job(3, name="a", priority=1), b=2) == ["a PENDING_PREEMPTION", "b ADMIT"]


def test_two_heads_do_not_share_a_target():
    tree = Tree(queue("a", 2, "all", reclaim=ANY), queue("b", 2, "all", reclaim=ANY), queue("c", 0, "all")).uses(c=4)
    entries = tree.cycle(a=job(2, name="a", at=1), b=job(2, name="b", at=2))
    assert message_of(entries["a"].inadmissible) == (
        "couldn't assign flavors to pod set main: insufficient unused quota for gpu in flavor f, 2 more needed. "
        "Pending the preemption of 1 workload(s)"
    )
    assert entries["b"].inadmissible == (Reason(reasons.OVERLAPPING_TARGETS, "b"),)


def test_two_heads_with_targets_of_their_own_preempt_in_one_cycle():
    tree = Tree(queue("a", 2, "all", within=LOWER), queue("b", 2, "all", within=LOWER)).uses(a=2, b=2)
    entries = tree.cycle(a=job(2, name="a", priority=1), b=job(2, name="b", priority=1))
    assert [(each.outcome, evicted_for(each.assignment)) for each in entries.values()] == [
        (Outcome.PENDING_PREEMPTION, "in-a"),
        (Outcome.PENDING_PREEMPTION, "in-b"),
    ]


def test_nobody_is_preempted_for_a_head_that_no_longer_fits():
    """Each of the two counted on the 1 that is free."""
    queues = queue("a", 3, "all", within=LOWER), queue("b", 3, "all", within=LOWER), queue("c", 0, "all")
    outcomes = (
        Tree(*queues).uses(a=2, b=2, c=1).outcomes(a=job(3, name="a", priority=2), b=job(3, name="b", priority=1))
    )
    assert outcomes == ["a PENDING_PREEMPTION", "b SKIPPED"]


@pytest.mark.parametrize(("reclaim", "later"), [("Never", "SKIPPED"), (LOWER, "SKIPPED"), (ANY, "ADMIT")])
def test_a_blocked_head_keeps_its_queues_quota_unless_it_could_always_take_it_back(reclaim, later):
    tree = Tree(queue("a", 4, "all", reclaim=reclaim), queue("b", 0, "all")).runs("a", "running", 2, priority=9)
    assert tree.outcomes(a=job(4, name="a", at=1), b=1) == ["a PREEMPTION_NO_CANDIDATES", f"b {later}"]


@pytest.mark.parametrize(
    ("used", "limit", "kept"),
    [
        # The head would not borrow, and the rest of the cohort's 10 is in use elsewhere.
        ({"b": 8}, None, 4),
        ({"a": 3, "b": 5}, None, 4),
        ({"a": 3, "b": 5}, 2, 4 + 2 - 3),
        ({"a": 4}, 0, 0),
    ],
)
def test_how_much_a_blocked_head_of_four_keeps(used, limit, kept):
    tree = Tree(queue("a", 4, "all", borrow=limit), queue("b", 6, "all")).uses(**used)
    assert tree.outcomes(a=4) == ["a PREEMPTION_NO_CANDIDATES"]
    assert tree["a"].usage[GPU] - used.get("a", 0) == kept


def test_a_head_that_can_never_fit_keeps_nothing():
    tree = Tree(queue("a", 4, "all"), queue("b", 0, "all"))
    assert tree.outcomes(a=job(5, name="a", at=1), b=4) == ["a NO_FIT", "b ADMIT"]


def test_a_blocked_head_does_not_hold_up_its_equal():
    tree = Tree(queue("a", 4, "all"), queue("b", 0, "all"), cohort("all", gpu=2)).uses(a=4)
    assert tree.outcomes(a=4, b=1) == ["b ADMIT", "a PREEMPTION_NO_CANDIDATES"]


def contested_flavours():
    flavors = [flavor("x", 0), flavor("y", 0)]
    return Tree(
        queue("a", flavors, "all"), queue("b", flavors, "all"), queue("pool", [flavor("x", 1), flavor("y", 1)], "all")
    )


def test_a_skipped_head_goes_on_with_the_next_flavour_even_if_its_queue_has_changed():
    tree, loser = contested_flavours(), job(1, name="b")
    assert tree.outcomes(a=job(1, name="a", at=1), b=loser) == ["a ADMIT", "b SKIPPED"]
    tree["b"].changed_in_cycle = 2
    assert flavors_of(tree.cycle(b=loser)["b"].assignment) == "y"


@pytest.mark.parametrize(("changed_in_cycle", "chosen"), [(1, "y"), (2, "x")])
def test_older_progress_counts_only_while_the_queue_is_unchanged(changed_in_cycle, chosen):
    tree, loser = contested_flavours(), job(1, name="b")
    tree.outcomes(a=job(1, name="a", at=1), b=loser)
    tree.cycle()
    tree["b"].changed_in_cycle = changed_in_cycle
    assert flavors_of(tree.cycle(b=loser)["b"].assignment) == chosen


def test_a_preemptor_starts_again_from_the_first_flavour():
    fungibility = replace(queue("a", 0).flavor_fungibility, when_can_preempt="MayStopSearch")
    tree = Tree(queue("a", [flavor("f", 1), flavor("g", 1)], within=LOWER, flavor_fungibility=fungibility)).uses(a=1)
    preemptor = job(1, priority=1)
    assert [flavors_of(tree.cycle(a=preemptor)["a"].assignment) for _ in range(2)] == ["f", "f"]


def checked(state):
    return job(1).with_status(checks=(CheckState("budget", state),))


@pytest.mark.parametrize(
    ("head", "outcome", "best_effort", "strict"),
    [
        (job(9), Outcome.NO_FIT, False, True),
        (job(2), Outcome.PREEMPTION_NO_CANDIDATES, False, True),
        (job(2, priority=1), Outcome.PENDING_PREEMPTION, True, True),
        (job(2, priority=1, has_preemption_gate=True), Outcome.PREEMPTION_GATED, False, True),
        (job(1, namespace="stranger"), Outcome.NAMESPACE_MISMATCH, False, False),
        (checked(RETRY), Outcome.FAILED_CHECKS, False, True),
        (checked(REJECTED), Outcome.FAILED_CHECKS, False, True),
    ],
)
def test_which_heads_stay_in_front(head, outcome, best_effort, strict):
    for strict_fifo, stays in ((False, best_effort), (True, strict)):
        tree = Tree(queue("a", 2, within=LOWER, strict_fifo=strict_fifo), orchestrated_preemption=True).uses(a=1)
        entry = tree.cycle(a=head)["a"]
        assert (entry.outcome, entry.is_tried_again_at_once()) == (outcome, stays)


def test_a_head_with_flavours_left_to_try_stays_in_front_until_it_has_tried_them():
    tree = Tree(queue("a", [flavor("x", 4), flavor("y", 1)]))
    workload = job(pods(1, 1, "leader"), pods(4, 1, "workers"))
    first = tree.cycle(a=workload)["a"]
    assert (first.outcome, first.is_tried_again_at_once()) == (Outcome.NO_FIT, True)
    second = tree.cycle(a=workload)["a"]
    assert (second.outcome, flavors_of(second.assignment)) == (Outcome.ADMIT, "y x")


@pytest.mark.parametrize(
    ("feature", "wanted", "outcome"),
    [(True, 1, "ADMIT"), (True, 2, "PREEMPTION_GATED"), (False, 2, "PENDING_PREEMPTION")],
)
def test_a_closed_gate_stops_only_preemption_and_only_with_its_feature(feature, wanted, outcome):
    tree = Tree(queue("a", 2, within=LOWER), orchestrated_preemption=feature).uses(a=1)
    assert tree.outcomes(a=job(wanted, priority=1, has_preemption_gate=True)) == [f"a {outcome}"]


IN_RACK = asks(required="rack")


class Racks(Tree):
    """Its queues have ample quota of a flavour with a topology."""

    def __init__(self, layout, flavors=(GPUS,), **policy):
        super().__init__(*(queue(name, list(flavors), **policy) for name in "ab"))
        self.inventory = hall(layout)

    def placed(self, name, layout, **more):
        pod_set = pods(sum(int(word.split(":")[1]) for word in layout.split()), topology=IN_RACK)
        assignment = replace(on_hosts(pod_set, layout), usage={"gpu": pod_set.count})
        workload = job(pod_set, name=name, job_kind="Job", **more)
        workload = workload.with_status(reservation=Reservation("a", (assignment,)), admitted_at=0.0)
        self.hold(workload)
        self.inventory.set_holder(workload.key, workload)
        return workload

    def cycle(self, *second_passes, **heads):
        return super().cycle(*second_passes, topology=self.inventory.snapshot(), **heads)


def in_a_rack(count, least=None, **more):
    return job(pods(count, topology=IN_RACK, least=least), **more)


def result(entry):
    return entry.outcome, shown(entry.assignment.pod_sets)


def test_a_head_whose_domains_an_earlier_one_took_chooses_again_in_the_same_cycle():
    entries = Racks("ax1:4 ay1:4").cycle(a=in_a_rack(4, name="a", at=1), b=in_a_rack(4, name="b"))
    assert [result(each) for each in entries.values()] == [(Outcome.ADMIT, "ax1:4"), (Outcome.ADMIT, "ay1:4")]


def test_it_keeps_its_flavour_when_it_chooses_again():
    racks = Racks("ax1:4", [GPUS, replace(GPUS, name="spot")])
    loser = racks.cycle(a=in_a_rack(4, name="a", at=1), b=in_a_rack(4, name="b"))["b"]
    assert (loser.outcome, flavors_of(loser.assignment)) == (Outcome.PREEMPTION_NO_CANDIDATES, "gpus")


def test_one_that_no_rack_could_ever_hold_does_not_fit_and_is_told_how_many_would():
    entry = Racks("ax1:4 ay1:4").cycle(a=in_a_rack(5))["a"]
    [reason] = entry.inadmissible
    assert (entry.outcome, reason.code, reason.capacity, reason.requested) == (
        Outcome.NO_FIT,
        reasons.TOPOLOGY_NO_FIT,
        4,
        5,
    )
    assert message_of([reason]).endswith('main: topology "hall" allows to fit only 4 out of 5 pod(s)')


def test_a_head_preempts_for_a_whole_rack_although_its_quota_fits():
    racks = Racks("ax1:4 ay1:4", within=LOWER)
    racks.placed("least", "ax1:1")
    racks.placed("beside-it", "ax1:1", priority=9)
    racks.placed("alone", "ay1:1", priority=1)
    entry = racks.cycle(a=in_a_rack(4, priority=5))["a"]
    assert (result(entry), evicted_for(entry.assignment)) == ((Outcome.PENDING_PREEMPTION, "ay1:4"), "alone")


def test_a_blocked_head_keeps_the_rack_that_it_waits_for():
    racks = Racks("ax1:4")
    racks.placed("running", "ax1:1")
    entries = racks.cycle(a=in_a_rack(4, name="a", at=1), b=in_a_rack(1, name="b"))
    assert [each.outcome for each in entries.values()] == 2 * [Outcome.PREEMPTION_NO_CANDIDATES]
    assert result(racks.cycle(b=in_a_rack(1, name="b"))["b"]) == (Outcome.ADMIT, "ax1:1")


def test_partial_admission_shrinks_a_job_to_the_largest_rack():
    assert result(Racks("ax1:2 ay1:3").cycle(a=in_a_rack(8, least=1))["a"]) == (Outcome.ADMIT, "ay1:3")


def test_a_leader_that_asks_for_nothing_gets_the_flavour_of_its_group():
    request = asks(required="rack", group="replica")
    workload = job(pods(1, name="leader", requests={}, topology=request), pods(4, name="workers", topology=request))
    assignment = Racks("ax1:4").cycle(a=workload)["a"].assignment
    assert (flavors_of(assignment), shown(assignment.pod_sets)) == ("gpus gpus", "ax1:1 | ax1:4")


def test_a_group_takes_the_flavour_that_has_room_for_all_of_it():
    request = asks(required="rack", group="replica")
    workload = job(pods(1, name="leader", topology=request), pods(1, name="apart"), pods(2, topology=request))
    racks = Racks("ax1:8", [replace(GPUS, name="small", quota={"gpu": 2}), GPUS])
    assert flavors_of(racks.cycle(a=workload)["a"].assignment) == "gpus small gpus"


def test_two_flavours_with_topologies_for_one_pod_set_are_an_error():
    flavors = [replace(GPUS, quota={"gpu": 8}), replace(GPUS, name="cpus", quota={"cpu": 8})]
    entry = Racks("ax1:4", flavors).cycle(a=job(pods(1, requests={"gpu": 1, "cpu": 1})))["a"]
    words = "failed to assign flavors to pod set main: more than one TAS flavor assigned: cpus, gpus"
    assert (entry.outcome, message_of(entry.inadmissible)) == (Outcome.NO_FIT, words)


def test_a_delayed_topology_reserves_quota_without_nodes_and_gets_them_in_a_second_pass():
    racks, workload = Racks("", [replace(GPUS, quota={"gpu": 4})]), in_a_rack(4)
    racks.delayed_flavors = ["gpus"]
    first = racks.cycle(a=workload)["a"]
    assert (result(first), first.assignment.pod_sets[0].topology_delayed) == ((Outcome.ADMIT, ""), True)
    reservation = Reservation("a", first.assignment.pod_sets)
    racks.hold(workload := workload.with_status(reservation=reservation, checks=(CheckState("nodes", READY),)))
    assert racks.cycle(workload)["new"].outcome is Outcome.NO_FIT
    racks.inventory, racks.delayed_flavors = hall("ax1:4"), []
    # It needs no further quota, and goes before every head.
    entries = racks.cycle(workload, b=in_a_rack(4, name="b", priority=9))
    assert (result(entries["new"]), entries["b"].outcome) == (
        (Outcome.ADMIT, "ax1:4"),
        Outcome.PREEMPTION_NO_CANDIDATES,
    )


@pytest.mark.parametrize(
    ("layout", "outcome", "domains"),
    [("ax1:2 ax3:2", Outcome.ADMIT, "ax1:2 ax3:2"), ("ax1:2 ay1:2", Outcome.EVICT, "ax1:2 ax2:2")],
)
def test_a_failed_node_is_replaced_within_the_rack_or_else_the_workload_is_evicted(layout, outcome, domains):
    racks = Racks(layout)
    workload = racks.placed("train", "ax1:2 ax2:2").with_status(unhealthy_nodes=("ax2",))
    assert result(racks.cycle(workload)["train"]) == (outcome, domains)


def test_nobody_is_preempted_to_replace_a_node():
    racks = Racks("ax1:2 ax3:2", within=LOWER)
    racks.placed("least", "ax3:2")
    workload = racks.placed("train", "ax1:2 ax2:2", priority=9).with_status(unhealthy_nodes=("ax2",))
    entry = racks.cycle(workload)["train"]
    assert (entry.outcome, entry.assignment.targets) == (Outcome.EVICT, [])
