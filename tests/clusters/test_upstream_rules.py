"""Rules read from upstream's source. The first line of each file in tests/cases/model gives its right answer."""

from pathlib import Path

import pytest

from tests.support import checks_of, records, run, scenario
from towtank.clusters.fleet import log

CASES = Path(__file__).parents[1] / "cases/model"


def case(name, **changes):
    return run(CASES / f"{name}.yaml", **changes)


def wait(pod):
    return pod.scheduled - pod.created


def with_events(name, *events):
    written = scenario(CASES / f"{name}.yaml")
    return type(written).parse(written.to_data() | {"events": list(events)})


def test_a_restarted_agent_lists_six_kinds_for_each_target_under_its_rate_limit():
    web = case("agent-restart").pod("web")
    assert wait(web) < 2
    assert 55 < web.running - web.created < 70
    assert case("agent-restart", targets=2).pod("web").running < 7


def test_a_relist_frees_the_room_of_an_assumed_pod_that_is_gone():
    assert wait(case("assumed-after-relist").pod("second")) < 0.1


def test_kueue_never_admits_a_resource_that_its_queue_does_not_cover():
    result = case("kueue-uncovered-resource")
    assert not records(result, log.WorkloadWritten, admitted=True)
    assert result.waiting == ["p"]


def test_kueue_orders_an_evicted_workload_by_the_time_of_its_eviction():
    """`evicted` loses its quota at 10 s and may come back at 70 s. It goes behind `before`, and ahead of `after`."""
    result = run("""
        settings: {wait-for-pods-ready: 10s}
        until: 3m
        targets:
          - name: a
            nodes: [{name: n, allocatable: {cpu: 4}}]
            queues: [{name: q, quota: {cpu: 4}}]
            webhooks: [{name: keeps-gated, operations: [update], matchLabels: {stuck: "yes"}}]
        workload:
          - {name: evicted, cluster: a, requests: {cpu: 4}, labels: {kueue.x-k8s.io/queue-name: q, stuck: "yes"}}
          - {name: holder, cluster: a, at: 1s, runFor: 80s, requests: {cpu: 4},
             labels: &q {kueue.x-k8s.io/queue-name: q}}
          - {name: before, cluster: a, at: 5s, runFor: 1s, requests: {cpu: 4}, labels: *q}
          - {name: after, cluster: a, at: 30s, runFor: 1s, requests: {cpu: 4}, labels: *q}
    """)
    admitted = [each.pod for each in records(result, log.WorkloadWritten, admitted=True, gone=False)]
    assert admitted[:5] == ["evicted", "holder", "before", "evicted", "after"]


def test_two_schedulers_overbook_a_node_without_any_fault():
    assert "overbooked" in checks_of(case("overbooked-without-faults"))


def test_a_dial_into_a_partition_takes_thirty_seconds():
    last = case("partition-dial").pod("web-9")
    assert last.first_bind - last.created == pytest.approx(300, abs=10)


def test_a_pod_that_is_deleted_in_permit_frees_its_room():
    assert wait(case("permit-deleted").pod("next")) < 0.1


def test_a_pod_that_permit_rejects_is_not_woken_by_its_own_failure():
    assert case("permit-rejected").pod("web").attempts == 1


def test_a_self_target_has_a_faster_client():
    assert max(map(wait, case("self-target").pods.values())) == pytest.approx(39, abs=1.5)


def test_a_pod_sleeps_until_the_flush_when_an_uncordoned_node_empties():
    assert 300 < wait(case("uncordon-sleeper").pod("sleeper")) < 331


def test_the_webhook_fails_closed_while_the_agent_is_down():
    web = case("webhook-down").pod("web")
    assert web.refused == pytest.approx(70, abs=0.1)
    assert "webhook" in web.message


def test_the_webhook_serves_again_once_the_agent_is_back():
    back = with_events("webhook-down", {"at": 1, "cluster": "source", "restart": "admiralty-agent", "for": "1m"})
    assert wait(run(back).pod("web")) < 3


def test_the_webhook_serves_through_the_rolling_restart_after_a_change_of_targets():
    rolling = with_events("webhook-down", {"at": 69, "addTarget": "t", "for": "10s"})
    assert run(rolling).pod("web").scheduled > 79


def test_a_pod_is_marked_before_it_is_removed():
    result = run("""
        targets: [{name: t, nodes: [{name: node, allocatable: {cpu: 4}}]}]
        workload: [{name: web, cluster: t, requests: {cpu: 1}}]
        events: [{at: 5s, deletePod: web}]
    """)
    assert [(each.deleting, each.gone) for each in records(result, log.PodWritten, verb="delete")] == [
        (True, False),
        (True, True),
    ]
