"""A regression test for Admiralty's prebind race.

The candidate finds room when a node is added, waits 30 s to be allowed, and times out. When the proxy does allow it,
the proxy's PreBind reads that old failure and gives up, and the candidate is bound all the same.
"""

import pytest

import towtank
from towtank import event, pod, target


def a_node(name, cpu):
    return [{"name": name, "allocatable": {"cpu": cpu, "memory": "64Gi"}}]


RACE = towtank.build(
    target("pool", cpu=2),
    pod("big", cpu=8),
    event("10s", "pool", add_nodes=a_node("large", 16)),
    # Too small for the pod, but it changes the virtual node, and that wakes the proxy pod.
    event("50.5s", "pool", add_nodes=a_node("extra", 1)),
    settings={"heartbeat": "never"},
    until="80s",
)


def test_admiralty_as_released_has_the_race(tank):
    run = tank.run(RACE)
    assert [finding.pod for finding in run.found("prebind-race")] == ["big"]


@pytest.mark.towtank(seeds=10)
def test_the_fix_schedules_the_pod_as_soon_as_it_wakes(tank):
    run = tank.run(RACE, with_=["prebind-ignores-stale"])
    assert run.found("prebind-race") == []
    assert run.pod("big").scheduled == pytest.approx(53, abs=3)
