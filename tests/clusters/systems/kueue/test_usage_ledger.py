"""How a LocalQueue's usage grows and decays. Unless given, the half-life and the sampling interval are 100 s."""

import math
import random

import pytest
from pytest import approx

from towtank.clusters.systems.kueue.objects.configuration import AdmissionFairSharing
from towtank.clusters.systems.kueue.objects.queues import LocalQueue
from towtank.clusters.systems.kueue.usage_ledger import UsageLedger


class Ledger(UsageLedger):
    def __init__(self, interval=100.0, half_life=100.0, **weights):
        self.now = 0.0
        super().__init__(AdmissionFairSharing(half_life, interval, weights), lambda: self.now)

    def create(self, name, weight=1.0, holds=0, **consumed):
        queue = LocalQueue(name=name, fair_weight=weight, consumed=consumed)
        self.on_local_queue(None, queue)
        self.add_admitted(queue.key, {("f", "gpu"): holds})
        return queue

    def at(self, time, name="a"):
        self.now = time
        return self.usage(f"/{name}")


@pytest.mark.parametrize(
    ("weights", "weight", "usage"),
    [({}, 1, 2 + 3), ({"gpu": 10}, 1, 2 + 30), ({"cpu": 0}, 1, 3), ({}, 2, 5 / 2), ({}, 0, math.inf)],
)
def test_usage_is_a_weighted_sum_of_whole_units_over_the_queues_weight(weights, weight, usage):
    ledger = Ledger(**weights)
    ledger.create("a", weight, cpu=2000, gpu=3)
    assert ledger.at(0) == usage


@pytest.mark.parametrize(
    ("start", "holds", "course"),
    [(8, 0, [8, 8, 4, 4, 2, 0]), (0, 8, [0, 0, 4, 4, 6, 8]), (8, 4, [8, 8, 6, 6, 5, 4]), (4, 4, [4] * 6)],
)
def test_each_sample_halves_the_gap_to_what_is_held(start, holds, course):
    ledger = Ledger()
    ledger.create("a", holds=holds, gpu=start)
    assert [ledger.at(time) for time in (0, 99, 100, 199, 200, 10_000)] == course


def test_it_makes_no_difference_how_often_somebody_looks():
    often, once = Ledger(interval=7), Ledger(interval=7)
    for ledger in (often, once):
        ledger.create("a", holds=1, gpu=9)
    assert [often.at(time) for time in range(251)][-1] == approx(once.at(250))
    assert once.at(250) == approx(1 + 8 * 0.5 ** (245 / 100))


def test_a_sample_sees_only_what_is_held_at_its_moment():
    ledger = Ledger()
    ledger.create("a", holds=8)
    ledger.now = 190
    ledger.add_admitted("/a", {("f", "gpu"): 8}, -1)
    assert (ledger.at(190), ledger.at(200)) == (4, 2)


@pytest.mark.parametrize(("interval", "share"), [(100, 1 / 2), (200, 3 / 4), (1, 1 - 0.5**0.01)])
def test_a_reservation_costs_at_once_what_one_sample_would_add(interval, share):
    ledger = Ledger(interval)
    ledger.push_penalty("/a", "job", {"gpu": 8})
    assert ledger.at(0) == approx(8 * share)


def test_a_penalty_does_not_decay_or_double_while_its_workload_waits_for_a_check():
    ledger = Ledger()
    for _ in range(2):
        ledger.push_penalty("/a", "job", {"gpu": 8})
    assert ledger.at(1000) == 4
    ledger.drop_penalty("/a", "job")
    assert ledger.at(1000) == 0


def test_an_admission_takes_a_sample_out_of_turn_and_the_next_comes_an_interval_later():
    ledger = Ledger(interval=200)
    ledger.now = 100
    ledger.push_penalty("/a", "job", {"gpu": 8})
    ledger.add_admitted("/a", {("f", "gpu"): 8})
    for _ in range(2):
        ledger.settle("/a", "job")
    # As upstream, that sample counts the new Workload for the 100 s before it too.
    assert [ledger.at(time) for time in (100, 299, 300)] == [4 + 6, 10, 8 + 2 / 4]


def stopped_for_a_while(*, was_active=True):
    ledger = Ledger()
    ledger.create("a", gpu=16)
    ledger.set_active("/a", was_active)
    ledger.now = 150
    ledger.set_active("/a", False)
    ledger.now = 400
    ledger.set_active("/a", True)
    return ledger


def test_usage_stands_still_in_an_inactive_queue_and_catches_up_just_after_it_resumes():
    ledger = stopped_for_a_while()
    assert [ledger.at(time) for time in (400, 401, 499, 501)] == approx([8, 1, 1, 0.5], abs=0.001)


def test_an_admission_on_resumption_counts_for_the_whole_gap():
    ledger = stopped_for_a_while()
    ledger.push_penalty("/a", "job", {"gpu": 16})
    ledger.add_admitted("/a", {("f", "gpu"): 16})
    ledger.settle("/a", "job")
    assert ledger.at(401) == 8 / 8 + 16 * 7 / 8 + 8


def test_the_clock_of_a_queue_starts_when_it_is_first_active():
    ledger = stopped_for_a_while(was_active=False)
    assert [ledger.at(time) for time in (499, 500)] == [16, 8]


def test_a_queue_that_catches_up_may_overtake_from_far_behind():
    ledger = stopped_for_a_while()
    ledger.create("b", gpu=2)
    assert ledger.next_overtaking("/b", ["/a"]) == 401


def test_a_new_weight_keeps_the_history_and_a_deleted_queue_loses_it():
    ledger = Ledger()
    old = ledger.create("a", gpu=8)
    ledger.on_local_queue(old, new := LocalQueue(name="a", fair_weight=4.0, consumed={"gpu": 99}))
    assert ledger.at(0) == 2
    ledger.on_local_queue(new, None)
    assert ledger.at(0) == 0


def test_without_a_half_life_there_is_no_usage():
    ledger = Ledger(half_life=0)
    ledger.create("a", holds=8, gpu=8)
    ledger.push_penalty("/a", "job", {"gpu": 8})
    assert (ledger.at(0), ledger.at(1000)) == (0, 0)


@pytest.mark.parametrize(
    ("first", "other", "due"),
    [
        ({}, {}, None),
        ({"gpu": 4, "holds": 4}, {"gpu": 4, "holds": 4}, None),
        ({"gpu": 1}, {"gpu": 8}, None),
        ({"gpu": 1}, {"weight": 0}, None),
        ({"holds": 2}, {"gpu": 8, "holds": 4}, None),
        ({"holds": 2}, {"gpu": 8}, 100),
        ({"gpu": 4, "holds": 4}, {"gpu": 80, "holds": 3}, 100),
    ],
)
def test_a_timer_is_needed_only_while_another_queue_may_yet_overtake(first, other, due):
    ledger = Ledger()
    ledger.create("a", **first)
    ledger.create("b", **other)
    assert ledger.next_overtaking("/a", ["/b"]) == due


def test_on_random_courses_the_timers_come_to_an_end_and_miss_no_overtaking():
    for seed in range(40):
        chance, ledger = random.Random(seed), Ledger()
        for name in "ab":
            ledger.now += chance.randint(0, 99)
            ledger.create(name, chance.choice([1, 2]), holds=chance.randint(0, 2), gpu=chance.randint(0, 8))
        while True:
            first, other = sorted(["/a", "/b"], key=ledger.usage)
            if (due := ledger.next_overtaking(first, [other])) is None:
                break
            assert ledger.now < due < 10_000, seed
            ledger.now = due
        for _ in range(50):
            ledger.now += 20
            assert ledger.usage(first) <= ledger.usage(other) + 1e-8, seed
