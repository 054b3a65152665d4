from collections import Counter
from itertools import islice, pairwise
from statistics import mean, stdev

import pytest
from hypothesis import given
from hypothesis import strategies as st

import towtank
from towtank import pod, target
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.scenario.arrivals import Arrivals, mixed


def times(seed=1, **written):
    return list(Arrivals.model_validate(written).times(KeyedRandom(seed)))


def test_steady_arrivals_are_evenly_spaced_and_stop_before_the_end():
    assert times(rate=2, length="2s") == [0, 0.5, 1, 1.5]


def test_bursts_keep_the_average_rate():
    assert times(pattern="bursts", rate=1, size=3, length=7) == [0, 0, 0, 3, 3, 3, 6, 6, 6]


def test_poisson_gaps_are_exponential_and_independent():
    gaps = [after - before for before, after in pairwise(times(pattern="poisson", rate=4, length=5000))]
    assert mean(gaps) == pytest.approx(0.25, rel=0.03)
    assert stdev(gaps) == pytest.approx(0.25, rel=0.03)
    assert mean(first * second for first, second in pairwise(gaps)) == pytest.approx(0.25**2, rel=0.05)


def test_poisson_arrivals_follow_the_seed():
    def of(seed):
        return times(seed, pattern="poisson", rate=1, length=20)

    assert of(1) == of(1) != of(2)


@pytest.mark.parametrize(("start", "end"), [(1, 9), (9, 1), (5, 5)])
def test_a_ramp_brings_the_area_under_its_rate(start, end):
    arrivals = times(pattern="ramp", rate=start, to=end, length=100)
    assert len(arrivals) == pytest.approx(500, abs=1)
    assert sum(at < 50 for at in arrivals) == pytest.approx(50 * (3 * start + end) / 4, abs=1)


@given(
    st.sampled_from(["steady", "poisson", "bursts", "ramp"]), st.floats(0.01, 50), st.floats(0.01, 50), st.floats(0, 20)
)
def test_every_pattern_is_in_order_and_within_its_length(pattern, rate, to, length):
    arrivals = times(pattern=pattern, rate=rate, length=length, to=to if pattern == "ramp" else None)
    assert arrivals == sorted(arrivals)
    assert all(0 <= at < length for at in arrivals)


@given(st.integers(0, 1000))
def test_a_rare_sort_gets_its_share_even_of_a_short_run(seed):
    picks = Counter(islice(mixed([94, 5, 1], KeyedRandom(seed)), 300))
    assert [picks[0], picks[1], picks[2]] == pytest.approx([282, 15, 3], abs=3)
    assert picks[2] >= 2


def test_a_mix_arrives_on_schedule_and_each_sort_changes_only_what_it_names():
    mix = [{"name": "small", "weight": 3}, {"name": "huge", "requests": {"cpu": 100}}]
    run = towtank.run(target("eu"), pod("job", at=2, arrivals={"rate": 2, "for": 4}, mix=mix, cluster="eu"), until=20)
    assert [row.created for row in run.pods.values()] == pytest.approx([2 + index / 2 for index in range(8)])
    assert {run.pod(name).group for name in run.waiting} == {"huge"}
    assert {row.group for row in run.pods.values() if row.scheduled} == {"small"}
    huge = run.log(towtank.log.Submitted, group="huge")[0].template
    assert huge.spec.requests == {"cpu": 100_000, "memory": 2**30}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"arrivals": {"rate": 0, "for": 1}}, r"arrivals\.rate: .*greater than 0"),
        ({"arrivals": {"rate": 1}}, r"arrivals\.for: is missing"),
        ({"arrivals": {"rate": 1, "for": 1, "pattern": "ramp"}}, r"arrivals\.to: goes with"),
        ({"arrivals": {"rate": 1, "for": 1, "pattern": "poison"}}, 'did you mean "poisson"'),
        ({"arrivals": {"rate": 1, "for": 1}, "count": 3}, "takes the place of count"),
    ],
)
def test_a_bad_pattern_is_refused(fields, message):
    with pytest.raises(towtank.InputError, match=message):
        towtank.build(target("eu"), pod("job", **fields))
