"""What `hardened` promises, and each of its switches on its own."""

from pathlib import Path

import pytest

from tests.support import RECORDINGS, checks_of, records, run, scenario
from towtank.clusters.fleet import log
from towtank.clusters.fleet.switches import expand
from towtank.searching import search

ADMIRALTY = RECORDINGS / "admiralty"
BURST = Path(__file__).parents[4] / "docs/hardened/burst.yaml"
HARDENED = ["hardened"]
NO_RESERVATION = "annotations: {multicluster.admiralty.io/no-reservation: ''}"


def p99(result):
    return result.summary["schedulingLatency"]["p99"]


@pytest.mark.parametrize("path", sorted(ADMIRALTY.glob("*.yaml")), ids=lambda path: path.stem)
def test_no_recorded_scenario_has_a_finding_but_for_a_silent_target(path):
    result = run(path, with_=HARDENED, settings={"settle": "90s"})
    assert checks_of(result) == ({"unresponsive-target"} if path.stem in ("hung-target", "short-partition") else set())
    # The only node in two-schedulers has room for one of its two pods.
    assert result.summary["pods"]["pending"] == (1 if path.stem == "two-schedulers" else 0)


@pytest.mark.parametrize(
    ("name", "pod", "room_at"),
    [("scale-up", "big", 10), ("prebind-race", "big", 10), ("double-bind", "big", 10), ("held-room", "second", 8)],
)
def test_a_pod_is_scheduled_as_soon_as_there_is_room(name, pod, room_at):
    for seed in range(1, 11):
        assert run(ADMIRALTY / f"{name}.yaml", with_=HARDENED, seed=seed).pod(pod).scheduled < room_at + 1


def test_a_burst_on_fifty_targets_is_ten_times_faster():
    fast = p99(run(BURST, with_=HARDENED))
    # A pod that still waits counts with its wait so far, so the slow run need not go to its end.
    released = run(scenario(BURST).model_copy(update={"until": 10 * fast + 2}))
    assert p99(released) >= 10 * fast


@pytest.mark.parametrize(
    "trouble",
    ["apiServer: hung", "at: 3.05s, apiServer: hung", "partition: source", "restart: admiralty-agent, for: 1h"],
)
@pytest.mark.parametrize(("targets", "pods"), [(3, "count: 20"), (3, "count: 10, every: 1s"), (20, "count: 30")])
def test_a_silent_target_costs_the_other_pods_at_most_three_seconds(targets, pods, trouble):
    def waits(events):
        result = run(
            f"""
            until: 1m
            targets: [{{name: t, count: {targets}, nodes: [{{name: node, allocatable: {{cpu: 64}}}}]}}]
            workload: [{{name: job, at: 1s, requests: {{cpu: 1}}, {pods}}}]
            events: [{events}]
            """,
            with_=HARDENED,
        )
        chose_it = {each.pod for each in records(result, log.CycleEnded, node="admiralty-default-t-1") if events}
        return [row.scheduling_latency(60) for row in result.pods.values() if row.name not in chose_it]

    assert max(waits(f"{{cluster: t-1, {trouble}}}")) <= max(waits("")) + 3


def test_no_reservation_pods_leave_a_hung_target_for_another():
    result = run(
        f"""
        targets: [{{name: t, count: 2, nodes: [{{name: node, allocatable: {{cpu: 64}}}}]}}]
        workload: [{{name: job, count: 6, every: 1s, requests: {{cpu: 1}}, {NO_RESERVATION}}}]
        events: [{{cluster: t-1, apiServer: hung}}]
        """,
        with_=HARDENED,
    )
    assert {row.cluster for row in result.pods.values()} == {"t-0"}
    assert p99(result) < 4


def test_later_no_reservation_pods_avoid_a_target_whose_agent_is_away():
    result = run(
        f"""
        until: 1m
        targets:
          - {{name: large, nodes: [{{name: node, allocatable: {{cpu: 640}}}}]}}
          - {{name: small, nodes: [{{name: node, allocatable: {{cpu: 64}}}}]}}
        workload: [{{name: job, count: 8, every: 6s, requests: {{cpu: 4}}, {NO_RESERVATION}}}]
        events: [{{cluster: large, restart: admiralty-agent, for: 1h}}]
        """,
        with_=HARDENED,
    )
    assert [row.cluster for row in result.pods.values()] == ["", *["small"] * 7]


@pytest.mark.parametrize("extra", ["", NO_RESERVATION])
def test_a_target_that_is_always_slower_than_filters_patience_is_still_used(extra):
    result = run(
        f"""
        targets: [{{name: far, latency: 1s, nodes: [{{name: node, allocatable: {{cpu: 4}}}}]}}]
        workload: [{{name: web, requests: {{cpu: 1}}, {extra}}}]
        """,
        with_=HARDENED,
    )
    assert result.pod("web").scheduled < 20


def test_the_fan_out_stays_narrow_while_targets_have_room_and_widens_when_they_have_none():
    def asked(cpu):
        result = run(
            f"""
            until: 10s
            targets: [{{name: t, count: 12, nodes: [{{name: node, count: 2, allocatable: {{cpu: 4}}}}]}}]
            workload: [{{name: web, requests: {{cpu: {cpu}}}}}]
            """,
            with_=["bounded-fan-out"],
        )
        return len(records(result, log.ChaperonWritten, verb="create"))

    assert (asked(1), asked(5)) == (3, 12)


@pytest.mark.parametrize("switch", expand(HARDENED))
def test_each_switch_stands_alone_and_can_be_left_out(switch):
    for changes in ({"with_": [switch]}, {"with_": HARDENED, "without": [switch]}):
        healthy = scenario("healthy").changed(**changes)
        result = run(healthy)
        assert result.findings == []
        assert [row.binds for row in result.pods.values() if row.running] == [1, 1, 1, 1]
        assert search(healthy, 3, checks=["lost-pod", "orphan"], shrink=False).cases == {}


def test_a_short_search_breaks_none_of_the_promises():
    promises = ["prebind-race", "double-bind", "lost-pod", "orphan", "killed-pod", "stuck-pod", "missed-wakeup"]
    assert search(scenario("healthy").changed(with_=HARDENED), 100, checks=promises).cases == {}
