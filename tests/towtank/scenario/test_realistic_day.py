"""Run times that vary, arrivals that follow the day, spot nodes, and settings for one cluster."""

from collections import Counter
from statistics import mean, median, quantiles

import pytest

import towtank
from towtank import InputError, log, pod, target
from towtank.scenario.fleet import plan


def arrivals_of(*parts, **changes):
    return plan(towtank.build(target("t"), *parts, **changes)).fleet.workload[0].arrivals


def run_times(distribution, **changes):
    return [each.template.spec.run_for for each in arrivals_of(pod("p", count=4000, run_for=distribution), **changes)]


def test_each_distribution_has_the_figures_that_it_was_given():
    assert mean(run_times({"distribution": "exponential", "mean": "10m"})) == pytest.approx(600, rel=0.05)
    skewed = run_times({"distribution": "lognormal", "median": "8m", "p95": "40m"})
    assert (median(skewed), quantiles(skewed, n=20)[-1]) == pytest.approx((480, 2400), rel=0.1)
    even = run_times({"distribution": "uniform", "min": "1m", "max": "3m"})
    assert (min(even), median(even), max(even)) == pytest.approx((60, 120, 180), abs=3)


def test_min_and_max_cut_a_distribution_off():
    times = run_times({"distribution": "exponential", "mean": 100, "min": 10, "max": 200})
    assert (min(times), max(times)) == (10, 200)


def test_run_times_follow_the_seed_and_survive_the_scenarios_own_file():
    scenario = towtank.build(target("t"), pod("p", count=3, run_for={"distribution": "exponential", "mean": "3s"}))
    first, again, other = (
        towtank.run(each, settings={"settle": "1m"}, seed=seed)
        for each, seed in ((scenario, 1), (scenario.to_yaml(), 1), (scenario, 2))
    )
    assert first.pods == again.pods != other.pods
    assert len({round(each.finished - each.scheduled) for each in first.pods.values()}) > 1


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"distribution": "lognormal", "median": "8m"}, "run_for.p95: is missing"),
        ({"distribution": "lognormal", "median": "8m", "p95": "1m"}, "run_for.median: should be above zero"),
        ({"distribution": "exponential", "mean": 1, "median": 2}, "run_for.median: does not belong"),
        ({"distribution": "lognorml"}, 'did you mean "lognormal"'),
        ({"distribution": "uniform", "min": 3, "max": 2}, "run_for.min: is above max"),
    ],
)
def test_a_wrong_distribution_names_its_field(written, message):
    with pytest.raises(InputError, match=message):
        towtank.build(target("t"), pod("p", run_for=written))


def test_daily_arrivals_follow_the_shape_from_midnight_and_average_the_rate():
    daily = {"pattern": "daily", "rate": 0.05, "for": "2d", "shape": [0, 1, 3, 0]}
    times = [each.at for each in arrivals_of(pod("p", at="9h", arrivals=daily))]
    quarters = Counter(int(at % 86400 // 21600) for at in times)
    assert times == sorted(times)
    assert len(times) == pytest.approx(0.05 * 2 * 86400, rel=0.05)
    assert quarters.keys() == {1, 2}
    assert quarters[2] / quarters[1] == pytest.approx(3, rel=0.1)


def spot(count, **more):
    return target(
        "t", nodes=[{"name": "spot", "count": count, "meanLifetime": "1h", "allocatable": {"cpu": 4}, **more}]
    )


def test_spot_nodes_are_lost_at_the_rate_of_their_mean_lifetime():
    run = towtank.run(spot(300), settings={"settle": "1h"}, until="1h")
    assert len(run.log(log.NodeWritten, cluster="t", gone=True)) == pytest.approx(300 * 0.632, rel=0.12)


def test_a_pod_on_a_lost_spot_node_is_replaced_on_a_new_one():
    web = pod("web", kind="Deployment", memory=0, cluster="t")
    run = towtank.run(spot(1, autoscale={"max": 1}), web, settings={"settle": "6h"}, until="6h")
    assert (run.pod("web").node, run.pod("web.1").node) == ("spot-0", "spot-1")


def test_a_clusters_api_times_slow_the_calls_that_reach_it_and_no_others():
    run = towtank.run(
        target("slow", settings={"write-time": "400ms", "read-time": "200ms"}), target("quick"), pod("web")
    )
    waits = {each.target: each.at - each.since for each in run.log(log.Waited, point="Filter")}
    assert waits["quick"] < 1.1 < 1.3 < waits["slow"]


def test_a_clusters_own_setting_reaches_only_its_components():
    clusters = [target("packs", nodes=2, settings={"scoring-strategy": "MostAllocated"}), target("spreads", nodes=2)]
    run = towtank.run(*clusters, *(pod(name, count=2, cluster=name) for name in ("packs", "spreads")))
    assert run.pod("packs-0").node == run.pod("packs-1").node
    assert run.pod("spreads-0").node != run.pod("spreads-1").node


def test_a_setting_of_the_whole_run_is_refused_in_a_cluster():
    with pytest.raises(InputError, match=r"targets\[0\].settings.settle: belongs to the whole run"):
        towtank.build(target("t", settings={"settle": "1m"}))
