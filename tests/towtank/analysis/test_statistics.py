import math
import random

import pytest

from towtank.analysis.statistics import critical_t, independent_change, mean_of, paired_change


@pytest.mark.parametrize(
    ("confidence", "freedom", "published"),
    [(0.95, 1, 12.706), (0.95, 2, 4.303), (0.95, 9, 2.262), (0.95, 30, 2.042), (0.99, 5, 4.032), (0.999, 120, 3.373)],
)
def test_critical_values_match_the_published_table(confidence, freedom, published):
    assert critical_t(confidence, freedom) == pytest.approx(published, abs=0.001)


def test_a_mean_by_hand():
    # The deviation is 1, so the margin is 4.303 / sqrt(3).
    estimate = mean_of([1, 2, 3])
    assert (estimate.low, estimate.mean, estimate.high) == pytest.approx((-0.484, 2, 4.484), abs=0.001)


def test_pairing_cancels_the_noise_that_both_sides_share():
    before, after = [10, 50, 90], [11, 51.1, 90.9]
    assert paired_change(before, after).excludes_zero()
    assert not independent_change(before, after).excludes_zero()


@pytest.mark.parametrize("change", [paired_change, independent_change])
def test_one_seed_proves_nothing_and_samples_without_noise_are_exact(change):
    assert change([1], [9]).margin() == math.inf
    assert (change([1, 1], [3, 3]).low, change([1, 1], [3, 3]).high) == (2, 2)
    assert not change([1, 1], [1, 1]).excludes_zero()


@pytest.mark.parametrize("change", [paired_change, independent_change])
def test_intervals_hold_the_true_change_95_times_in_100(change):
    draw = random.Random(1).gauss
    estimates = [change([draw(10, 1) for _ in range(5)], [draw(12, 3) for _ in range(5)]) for _ in range(1000)]
    assert 930 <= sum(estimate.low <= 2 <= estimate.high for estimate in estimates) <= 970
