"""Livelock fires where Filter's round outlasts a reservation and the race then repeats, and nowhere else."""

import pytest

import towtank
from bench.filter_round import first_round
from tests.support import RECORDINGS, checks_of, run
from towtank.analysis.registry import CHECKS

LIVELOCK = RECORDINGS / "admiralty/livelock.yaml"
NODES = "[{name: node, allocatable: {cpu: 64}}]"


def test_it_names_the_pod_the_round_and_the_seconds():
    result = run(LIVELOCK)
    [finding] = result.found("livelock")
    assert (finding.pod, finding.cluster) == ("web", "source")
    assert 30 < finding.at < 35
    assert finding.at + finding.seconds == pytest.approx(result.pod("web").scheduled)
    assert "in 31 of its 33 attempts" in finding.detail
    assert "to ask 31 targets, and a candidate holds its room for only 30 s" in finding.detail


def test_a_loop_that_the_end_of_the_run_cuts_is_a_lower_bound():
    [finding] = towtank.run(LIVELOCK, until=80).found("livelock")
    assert f"for at least {finding.seconds:.1f} s" in finding.detail


def test_its_advice_and_its_cure_each_end_the_loop_among_like_targets():
    fleet = f"""
        until: 10m
        settings: {{parallelism: 1}}
        targets: [{{name: pool, count: 45, nodes: {NODES}}}]
        workload: [{{name: web, count: 6, requests: {{cpu: 1}}}}]
    """
    looping = run(fleet)
    assert looping.found("livelock")
    for remedy in ({"settings": {"parallelism": 46}}, {"with_": CHECKS["livelock"].cures}):
        mended = run(fleet, **remedy)
        assert mended.findings == []
        assert all(pod.attempts == pod.binds == 1 for pod in mended.pods.values())
        assert mended.scheduling_latency(100) < looping.scheduling_latency(100) / 2


def test_a_long_round_after_which_the_race_is_lost_only_once_is_no_loop():
    result = run("""
        settings: {parallelism: 1}
        targets:
          - {name: best, nodes: [{name: node, allocatable: {cpu: 64, memory: 64Gi}}]}
          - {name: other, count: 29, nodes: [{name: node, allocatable: {cpu: 2, memory: 2Gi}}]}
          - {name: second-best, nodes: [{name: node, allocatable: {cpu: 4, memory: 4Gi}}]}
        workload: [{name: web, requests: {cpu: 1, memory: 1Gi}}]
    """)
    assert len(result.found("prebind-race")) == 1
    assert "livelock" not in checks_of(result)


def test_a_loop_that_one_silent_target_starts_is_not_blamed_on_the_workers():
    result = run(f"""
        until: 10m
        targets:
          - {{name: good, count: 6, serviceAccounts: [trainer], nodes: {NODES}}}
          - {{name: bare, nodes: {NODES}}}
        workload: [{{name: web, requests: {{cpu: 1}}, spec: {{serviceAccountName: trainer}}}}]
    """)
    assert len(result.found("prebind-race")) == 6
    assert "livelock" not in checks_of(result)


def test_reservations_begin_to_run_out_when_a_worker_has_28_targets_to_ask():
    assert first_round(27, parallelism=1).ran_out == 0
    assert first_round(28, parallelism=1).ran_out == 1
