import pytest

from tests.support import records, run
from towtank.clusters.fleet import log

CLUSTER = "targets: [{name: c, nodes: [{name: node, count: 2, allocatable: {cpu: 4, memory: 16Gi}}]}]\n"


def test_pods_arrive_on_schedule_even_while_the_server_is_down():
    result = run(
        CLUSTER + "workload: [{name: web, cluster: c, count: 4, every: 1s}]\n"
        "events: [{at: 0.5s, cluster: c, apiServer: down, for: 10s}]"
    )
    assert [pod.created for pod in result.pods.values()] == [0, 1, 2, 3]
    assert [pod.scheduled > 10 for pod in result.pods.values()] == [False, True, True, True]


def test_a_job_keeps_to_its_parallelism():
    result = run(CLUSTER + "workload: [{name: job, cluster: c, kind: Job, count: 5, parallelism: 2, runFor: 10s}]")
    assert [round(pod.created / 10) for pod in result.pods.values()] == [0, 0, 1, 1, 2]


def test_a_stateful_set_starts_its_pods_in_turn():
    first, second = run(CLUSTER + "workload: [{name: db, kind: StatefulSet, count: 2}]").pods.values()
    assert second.created > first.running


def test_only_a_controller_replaces_the_pods_of_a_node_that_leaves():
    result = run(
        CLUSTER + "workload:\n"
        "  - {name: bare, cluster: c, spec: {nodeName: node-0}}\n"
        "  - {name: web, cluster: c, at: 1s, kind: Deployment, count: 2, requests: {cpu: 2}}\n"
        "events: [{at: 5s, cluster: c, removeNodes: [node-0]}]"
    )
    alive = [pod for pod in result.pods.values() if pod.deleted is None]
    assert [(pod.group, pod.node) for pod in alive] == [("web", "node-1")] * 2
    assert len(result.pods) == 4


def test_a_step_starts_when_the_source_shows_its_predecessors_as_finished():
    result = run(
        CLUSTER + "workload:\n"
        "  - {name: left, workflow: w, runFor: 5s}\n"
        "  - {name: right, workflow: w, runFor: 20s}\n"
        "  - {name: join, workflow: w, after: [left, right], runFor: 1s}\n"
    )
    assert result.pod("join").created == pytest.approx(result.pod("right").finished, abs=0.05)
    assert result.summary["workflows"] == [
        {"name": "w", "pods": 3, "finished": 3, "makespan": round(result.pod("join").finished, 3)}
    ]


def test_a_refused_pod_is_reported_and_a_job_tries_again():
    quota = CLUSTER.replace("nodes:", "quotas: [{hard: {pods: 1}}], nodes:")
    plain = run(quota + "workload: [{name: p, cluster: c, count: 2, runFor: 5s}]")
    assert plain.summary["pods"]["refused"] == 1
    assert "exceeded quota" in plain.pod("p-1").message
    assert run(quota + "workload: [{name: p, cluster: c, kind: Job, count: 2, runFor: 5s}]").pod("p-1").scheduled > 5


def test_a_quota_counts_only_its_own_namespace_and_gets_back_what_finished_and_deleted_pods_used():
    quota = CLUSTER.replace("nodes:", "namespaces: [other], quotas: [{hard: {requests.cpu: 200m}}], nodes:")
    asks = "cluster: c, requests: {cpu: 100m}"
    result = run(
        f"{quota}workload:\n"
        f"  - {{name: brief, runFor: 1s, {asks}}}\n"
        f"  - {{name: elsewhere, namespace: other, {asks}}}\n"
        f"  - {{name: p, count: 5, at: 500ms, every: 2s, {asks}}}\n"
        "events: [{at: 5s, cluster: c, delete: {kind: Pod, name: p-0}}]"
    )
    assert [name for name, pod in result.pods.items() if pod.refused is not None] == ["p-2", "p-4"]


def test_finished_pods_are_deleted_after_their_time_to_live():
    pod = run(CLUSTER + "workload: [{name: job, cluster: c, runFor: 1s, ttlAfterFinished: 2s}]").pod("job")
    assert pod.deleted - pod.finished == pytest.approx(2, abs=0.1)


def test_pods_that_were_running_take_room_and_are_not_counted():
    result = run("""
        until: 5s
        targets: [{name: c, nodes: [{name: n, allocatable: {cpu: 4}, running: [{name: old, requests: {cpu: 3}}]}]}]
        workload: [{name: new, cluster: c, count: 2, requests: {cpu: 1}}]
    """)
    assert [pod.scheduled is not None for pod in result.pods.values()] == [True, False]


AUTOSCALED = """
    until: 20m
    targets: [{name: c, nodes: [{name: big, allocatable: {cpu: 4}, autoscale: {max: 2, provisioningTime: 40s}}]}]
"""


def test_the_autoscaler_packs_waiting_pods_and_keeps_to_its_bounds():
    result = run(AUTOSCALED + "    workload: [{name: p, cluster: c, count: 5, requests: {cpu: 2}}]")
    assert [(each.node, len(each.pods)) for each in records(result, log.ScaledUp)] == [("big-0", 2), ("big-1", 2)]
    waits = [pod.scheduled for pod in result.pods.values()]
    assert waits.count(None) == 1
    assert all(40 < wait < 52 for wait in waits if wait)


def test_the_autoscaler_orders_nothing_for_a_pod_that_no_node_would_take():
    assert records(run(AUTOSCALED + "    workload: [{name: p, cluster: c, requests: {cpu: 5}}]"), log.ScaledUp) == []


def test_an_empty_node_is_removed_after_a_while():
    result = run(
        AUTOSCALED + "    workload: [{name: p, cluster: c, runFor: 10s, requests: {cpu: 1}}]",
        settings={"settle": "15m"},
    )
    [removed] = records(result, log.NodeWritten, cluster="c", gone=True)
    assert 600 <= removed.at - result.pod("p").finished < 621
