"""Every limit holds by every route, and is checked before anything is built."""

import tracemalloc
from pathlib import Path

import pytest

import towtank
from tests.towtank.results.commands import towtank as command
from towtank import InputError, event, pod, target
from towtank.manifests.fields import FieldError
from towtank.scenario.events import Event
from towtank.scenario.fleet import plan

CASES = Path(__file__).parents[2] / "cases/limits"


def nodes(count, name="n", **more):
    return [{"name": name, "count": count, "allocatable": {"cpu": 1}, **more}]


def arrivals(**fields):
    return [target("t"), pod("p", arrivals={"for": "1h", **fields})]


TOO_LARGE = {
    "autoscale.min": ([CASES / "autoscale-min.yaml"], {}, "20,000 nodes"),
    "--targets": ([CASES / "targets-times-nodes.yaml"], {"targets": 5000}, "1,000,000 nodes"),
    "python": ([target("t", count=5000, nodes=20_000)], {}, "1,000,000 nodes"),
    "addNodes": ([target("t"), event(1, "t", add_nodes=nodes(20_000))], {}, "20,000 nodes"),
    "addNodes to a group": ([target("t", count=100), event(1, "t", add_nodes=nodes(19_000))], {}, "1,000,000 nodes"),
    "addNodes to one and then all": (
        [
            target("t", count=2),
            event(1, "t-1", add_nodes=nodes(15_000)),
            event(2, "t", create={"nodes": nodes(6000, "m")}),
        ],
        {},
        "20,000 nodes",
    ),
    "running pods": ([target("t", nodes=nodes(20_000, running=[{"name": "r", "count": 1000}]))], {}, "running pods"),
    "sources times targets": ([target("t", count=5000), {"sources": [{"name": "s", "count": 100}]}], {}, "links"),
    "sources": ([target("t", count=6000), {"sources": [{"name": "s", "count": 6000, "targets": []}]}], {}, "clusters"),
    "events": ([target("t", count=5000), *[event(1, "t", fail_binds=1)] * 201], {}, "events"),
    "pods": ([target("t"), pod("a", count=600_000), pod("b", count=600_000)], {}, "1,000,000 pods"),
    "rate": (arrivals(rate=1e6), {}, "1,000,000 pods"),
    "daily rate": (arrivals(rate=1e6, pattern="daily"), {}, "1,000,000 pods"),
    "absurd rate": (arrivals(rate=1e200, to=1e300, pattern="ramp"), {}, "arrivals.rate"),
    "absurd burst": (arrivals(rate=1, size=10**400, pattern="bursts"), {}, "arrivals.size"),
}


@pytest.mark.parametrize(("parts", "changes", "message"), TOO_LARGE.values(), ids=TOO_LARGE)
def test_a_fleet_that_is_too_large_is_refused_before_it_is_built(parts, changes, message):
    towtank.run(target("warm"), pod("up"))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            towtank.run(*parts, **changes)
        assert tracemalloc.get_traced_memory()[1] < 10 * 2**20
    finally:
        tracemalloc.stop()


def test_the_command_exits_with_2_and_names_the_line():
    status, _, error = command("run", CASES / "targets-times-nodes.yaml", "--targets", "5000")
    assert status == 2
    assert "targets-times-nodes.yaml:3: targets[0].nodes" in error


def test_the_events_of_a_served_fleet_add_up():
    planned = plan(towtank.build(target("t")))
    planned.actions(Event(cluster="t", add_nodes=nodes(12_000)), "first")
    with pytest.raises(FieldError, match="24,001"):
        planned.actions(Event(cluster="t", add_nodes=nodes(12_000, "m")), "second")
    assert planned.actions(Event(cluster="t", add_nodes=nodes(1, "m")), "third")


@pytest.mark.parametrize(
    "changes",
    [
        {"targets": 2.5},
        {"targets": "3"},
        {"targets": 10**400},
        {"seed": "x"},
        {"seed": 1.5},
        {"seed": float("nan")},
        {"seed": True},
        {"speed": "fast"},
        {"with_": 3},
        {"without": [3]},
        {"settings": 3},
        {"settings": {3: 4}},
        {"until": [1]},
    ],
    ids=lambda changes: str(changes)[:30],
)
def test_an_argument_of_the_wrong_type_is_an_input_error(changes):
    with pytest.raises(InputError):
        towtank.run("healthy", **changes)


@pytest.mark.parametrize("changes", [{"seeds": 2.5}, {"seeds": "x"}, {"workers": -1}])
def test_so_is_one_of_a_search(changes):
    with pytest.raises(InputError, match=next(iter(changes))):
        towtank.search("healthy", **changes)


def test_a_fan_out_above_the_number_of_targets_means_all_of_them():
    huge, all_three = (towtank.run("healthy", with_="bounded-fan-out", settings={"fan-out": n}) for n in (10**9, 3))
    assert huge.pods == all_three.pods
