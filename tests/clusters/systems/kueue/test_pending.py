"""The waiting line of one ClusterQueue, and what a waiting Workload counts for."""

import random

import pytest

from tests.clusters.systems.kueue.trees import job, pods
from towtank.clusters.systems.kueue.objects.configuration import Configuration, ResourceTransformation
from towtank.clusters.systems.kueue.objects.topology import TopologyRequest
from towtank.clusters.systems.kueue.objects.workload import Eviction
from towtank.clusters.systems.kueue.pending import Info, PendingQueue, ScanProgress, quota_requests
from towtank.clusters.systems.kueue.reasons import Reason

Rule = ResourceTransformation


@pytest.mark.parametrize(
    ("rules", "counted"),
    [
        ((), {}),
        ((Rule("mig", outputs={"credits": 3}),), {"credits": 2 * 3}),
        ((Rule("mig", replace=True, outputs={"credits": 3}),), {"mig": None, "credits": 6}),
        ((Rule("mig", replace=True),), {"mig": None}),
        ((Rule("tpu", replace=True, outputs={"credits": 3}),), {}),
        # The 500 millicores are half a unit, and an output of CPU is in cores.
        ((Rule("cpu", outputs={"credits": 10}),), {"credits": 5}),
        ((Rule("mig", outputs={"cpu": 0.1}),), {"cpu": 500 + 200}),
        ((Rule("mig", outputs={"credits": 0.1}),), {"credits": 1}),
        # Outputs are summed before they are rounded up.
        ((Rule("mig", outputs={"credits": 0.2}), Rule("gpu", outputs={"credits": 0.2})), {"credits": 1}),
        ((Rule("mig", multiply_by="gpu", outputs={"credits": 5}),), {"credits": 2 * 3 * 5}),
        ((Rule("mig", multiply_by="tpu", outputs={"credits": 5}),), {"credits": 2 * 5}),
        ((Rule("gpu", replace=True), Rule("mig", multiply_by="gpu", outputs={"x": 1})), {"gpu": None, "x": 6}),
        # An output is not transformed again.
        ((Rule("mig", outputs={"gpu": 1}), Rule("gpu", outputs={"credits": 1})), {"gpu": 3 + 2, "credits": 3}),
        ((Rule("gpu", outputs={"credits": 4}), Rule("mig", outputs={"credits": -1})), {"credits": 12 - 2}),
        ((Rule("mig", outputs={"gpu": -1, "credits": -1}),), {"credits": 0}),
    ],
)
def test_how_transformations_change_what_a_pod_counts_for(rules, counted):
    requests = {"cpu": 500, "gpu": 3, "mig": 2}
    expected = {name: amount for name, amount in (requests | counted).items() if amount is not None}
    assert quota_requests(requests, Configuration(transformations=rules)) == expected


def test_an_excluded_resource_is_not_transformed():
    rules = (Rule("vendor.io/fpga", outputs={"credits": 1}),)
    configuration = Configuration(exclude_resource_prefixes=("vendor.io", "huge"), transformations=rules)
    assert quota_requests({"cpu": 1, "vendor.io/fpga": 1, "hugepages-2Mi": 4}, configuration) == {"cpu": 1}


def info(workload, tie=0.0):
    return Info(workload, Configuration(), tie)


@pytest.mark.parametrize(
    ("other", "alike"),
    [
        (job(pods(2), name="other", namespace="elsewhere", queue="theirs", at=5), True),
        (job(pods(3)).with_status(reclaimable={"main": 1}), True),
        (job(pods(2), priority=1), False),
        (job(pods(1, 2)), False),
        (job(pods(2, least=1)), False),
        (job(pods(2, node_selector={"pool": "a"})), False),
        (job(pods(2, topology=TopologyRequest(required="rack"))), False),
    ],
)
def test_what_makes_the_shape(other, alike):
    assert (info(job(pods(2))).shape == info(other).shape) == alike


@pytest.mark.parametrize(
    ("later", "same"),
    [
        (job(1, version=9, labels={"note": "x"}).with_status(reasons=(Reason("NoLongerFits"),)), True),
        (job(1, priority=1), False),
        (job(1, queue="other"), False),
        (job(1, has_preemption_gate=True), False),
        (job(2), False),
        (job(1).with_status(reclaimable={"main": 1}), False),
        (job(1).with_status(eviction=Eviction("AdmissionCheck", "", 200)), False),
    ],
)
def test_which_changes_put_a_workload_in_line_afresh(later, same):
    assert info(job(1)).stands_for(later) == same


def line(*workloads):
    pending = PendingQueue()
    for workload in workloads:
        pending.push(info(workload))
    return pending


def drain(pending, usage_of=None):
    names = []
    while (head := pending.head(usage_of)) is not None:
        names.append(head.workload.name)
        pending.delete(head.key)
    return " ".join(names)


def pass_over(pending, *, with_its_shape=True):
    pending.mark_inadmissible(pending.head(), with_its_shape=with_its_shape)


def everyone(namespace):
    return True


def test_the_order_is_by_priority_and_then_by_age_whatever_the_shapes_and_local_queues():
    pending = line(
        job(1, name="late", at=9),
        job(2, name="early", at=1, queue="other"),
        job(1, name="urgent", at=20, priority=1),
        job(1, name="middle", at=5),
        job(1, name="background", at=0, priority=-1),
    )
    assert drain(pending) == "urgent early middle late background"


def test_within_one_second_chance_decides():
    pending = PendingQueue()
    pending.push(info(job(1, name="first", at=1.1), tie=0.9))
    pending.push(info(job(1, name="lucky", at=1.9), tie=0.1))
    assert drain(pending) == "lucky first"


@pytest.mark.parametrize(("loses_place", "order"), [(False, "evicted other"), (True, "other evicted")])
def test_an_eviction_may_cost_a_workload_its_place(loses_place, order):
    evicted = job(1, name="evicted", at=1).with_status(eviction=Eviction("", "", 50, loses_place=loses_place))
    assert drain(line(evicted, job(1, name="other", at=10))) == order


def test_all_of_one_shape_are_passed_over_together_and_so_are_those_that_come_later():
    pending = line(job(8, name="a", at=1), job(8, name="b", at=2, queue="other"), job(1, name="small", at=3))
    pass_over(pending)
    pending.push(info(job(8, name="c", at=4)))
    assert drain(pending) == "small"
    assert pending.queue_inadmissible(everyone)
    assert drain(pending) == "a b c"


def test_a_shape_stays_inadmissible_until_the_next_requeue_even_if_all_of_it_have_left():
    pending = line(job(8, name="a"))
    pass_over(pending)
    pending.delete("default/a")
    assert not pending.is_blank
    assert not pending.queue_inadmissible(everyone)
    assert pending.is_blank


def test_one_that_is_passed_over_for_a_reason_of_its_own_leaves_its_like_in_line():
    pending = line(job(1, name="stranger", namespace="x", at=1), job(1, name="local", at=2))
    pass_over(pending, with_its_shape=False)
    pending.queue_inadmissible(lambda namespace: namespace != "x")
    assert drain(pending) == "local"
    pending.queue_inadmissible(everyone)
    assert drain(pending) == "stranger"


def test_a_changed_workload_is_tried_again():
    pending = line(job(8, name="a"), gated := job(1, name="b", at=1, has_preemption_gate=True))
    pass_over(pending, with_its_shape=False)
    pass_over(pending)
    pending.push(info(job(4, name="a")))
    pending.push(info(gated.with_status(gate_opened_at=2.0)))
    assert drain(pending) == "b a"


@pytest.mark.parametrize(
    "meanwhile",
    [lambda pending: pending.queue_inadmissible(everyone), lambda pending: pending.push(info(job(8, priority=1)))],
    ids=["quota was freed", "the workload changed"],
)
def test_a_head_is_not_passed_over_if_its_verdict_is_out_of_date(meanwhile):
    pending = line(job(8))
    head = pending.head()
    meanwhile(pending)
    pending.mark_inadmissible(head, with_its_shape=True)
    assert drain(pending) == "new"


@pytest.mark.parametrize(("later", "kept"), [(job(1, queue="other"), True), (job(2), False)])
def test_progress_among_flavours_is_kept_while_the_shape_is(later, kept):
    pending, progress = line(job(1)), ScanProgress(3, ((0, "gpu", 1),))
    pending.head().progress = progress
    pending.push(info(later))
    assert (pending.head().progress == progress) == kept


def test_a_preemptor_stays_in_front_until_it_leaves_although_it_may_be_passed_over():
    pending = line(job(8, name="preemptor"), job(1, name="urgent", priority=9))
    pending.sticky = "default/preemptor"
    pass_over(pending)
    assert pending.head().workload.name == "urgent"
    pending.queue_inadmissible(everyone)
    assert drain(pending) == "preemptor urgent"
    assert pending.sticky == ""


def test_low_usage_goes_before_priority_and_even_before_a_preemptor():
    pending = line(
        job(1, name="preemptor", queue="heavy"),
        job(1, name="urgent", queue="heavy", priority=9),
        job(1, name="modest", queue="light", priority=-1),
        job(1, name="equal", queue="also-light"),
    )
    pending.sticky = "default/preemptor"
    assert drain(pending, lambda local_queue: 5 if "heavy" in local_queue else 1) == "equal modest preemptor urgent"


def test_after_random_steps_the_head_is_always_the_best_of_those_not_passed_over():
    for seed in range(20):
        chance, pending = random.Random(seed), PendingQueue()
        waiting, shapes, singles = {}, set(), set()
        for _ in range(80):
            ready = [each for each in waiting.values() if each.shape not in shapes and each.key not in singles]
            head = pending.head()
            assert head is min(ready, key=lambda each: each.rank, default=None), seed
            step = chance.choice(["push", "push", "push", "delete", "shape", "single", "requeue"])
            if step == "push":
                name, local, at = chance.choice("abcdefgh"), chance.choice("xy"), chance.randint(0, 5)
                pending.push(new := info(job(chance.randint(1, 3), name=name, queue=local, at=at)))
                waiting[new.key] = new
                singles.discard(new.key)
            elif step == "delete" and waiting:
                pending.delete(waiting.pop(chance.choice(list(waiting))).key)
            elif step == "requeue":
                pending.queue_inadmissible(everyone)
                shapes, singles = set(), set()
            elif head is not None:
                pending.mark_inadmissible(head, with_its_shape=step == "shape")
                shapes.add(head.shape) if step == "shape" else singles.add(head.key)
