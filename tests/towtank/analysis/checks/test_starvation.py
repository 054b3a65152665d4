"""Starvation fires where waiting candidates hold the same room in turn, and nowhere else."""

import pytest

from tests.support import checks_of, run
from towtank.analysis.registry import CHECKS

CURES = CHECKS["starvation"].cures
NODE = "[{name: node, allocatable: {cpu: 4}}]"


@pytest.mark.parametrize("seed", range(1, 4))
def test_it_names_the_pods_the_target_and_the_idle_seconds(seed):
    result = run("starvation", seed=seed)
    found, end = result.found("starvation"), result.summary["modelSeconds"]
    starved = {finding.pod for finding in found}
    assert len(found) == len(starved) >= 2
    for finding in found:
        assert 30 <= round(finding.seconds, 3) <= result.pod(finding.pod).scheduling_latency(end)
        assert finding.cluster.startswith("pool-")
        assert finding.cluster in finding.detail
        assert f"{finding.seconds:.1f} s" in finding.detail
        assert any(other in finding.detail for other in starved - {finding.pod})


def last_job_ends(switches, seed):
    return max((row.scheduled or 360) + 25 for row in run("starvation", with_=switches, seed=seed).pods.values())


def test_its_cures_keep_the_fleet_busy_and_none_can_be_left_out():
    assert all(last_job_ends(CURES, seed) < 100 for seed in range(1, 21))
    for cure in CURES:
        fewer = [other for other in CURES if other != cure]
        assert any(last_job_ends(fewer, seed) > 110 for seed in range(1, 21)), cure


def test_a_full_fleet_that_makes_progress_does_not_starve():
    assert all(run("starvation", with_=["hardened"], seed=seed).findings == [] for seed in range(1, 6))


@pytest.mark.parametrize("pods", [1, 2])
def test_pods_that_each_have_room_of_their_own_do_not_starve(pods):
    result = run(f"""
        until: 4m
        settings: {{heartbeat: never, proxy-unschedulable-timeout: 150s}}
        targets: [{{name: eu, nodes: {NODE}}}]
        workload: [{{name: big, count: {pods}, requests: {{cpu: 8}}}}]
        events: [{{at: 10s, cluster: eu, addNodes: [{{name: large, allocatable: {{cpu: 16}}}}]}}]
    """)
    assert "missed-wakeup" in checks_of(result)
    assert "starvation" not in checks_of(result)


def test_turns_that_a_stopped_scheduler_explains_are_not_starvation():
    result = run(f"""
        until: 3m
        targets: [{{name: eu, nodes: {NODE}}}]
        workload: [{{name: job, count: 3, every: 3s, runFor: 15s, requests: {{cpu: 3}}}}]
        events: [{{at: 12s, cluster: source, restart: proxy-scheduler, for: 170s}}]
    """)
    assert len(result.waiting) == 2
    assert "starvation" not in checks_of(result)
