"""Groups of plain pods, and the StatefulSets that Kueue treats as such."""

from pathlib import Path

from tests.clusters.systems.kueue.manifests import (
    ONE_QUEUE,
    PREFIX,
    applied,
    cluster_queue,
    configuration,
    in_one_cluster,
    job,
    local_queue,
    manifest,
)
from tests.support import records, run
from towtank.clusters.fleet import log


def members(name, cpu, total, more="", queue="q"):
    marks = f"labels: {{{PREFIX}pod-group-name: g}}, annotations: {{{PREFIX}pod-group-total-count: '{total}'}}"
    return job(name, cpu, f"kind: Pod, {marks}, {more}", queue)


def stateful_set(count, more=""):
    return job("db", 1, f"kind: StatefulSet, count: {count}, {more}")


def created(result):
    return records(result, log.WorkloadWritten, verb="create")


def starts(result):
    return {name: pod.scheduled and round(pod.scheduled) for name, pod in result.pods.items()}


def test_pods_that_differ_become_pod_sets_of_one_workload_once_all_are_there():
    group = [members("driver", 2, 3), members("worker", 1, 3, "count: 2, at: 10s")]
    result = in_one_cluster(ONE_QUEUE, group, until="20s")
    [admission] = records(result, log.WorkloadWritten, admitted=True)
    assert sorted((each.count, each.usage["cpu"]) for each in admission.assignments) == [(1, 2000), (2, 2000)]
    assert set(starts(result).values()) == {10}


def test_a_group_is_charged_for_each_pod_as_it_is_and_not_as_the_first_is():
    result = in_one_cluster(ONE_QUEUE, [members("a", 1, 2), members("b", 4, 2)], until="10s")
    assert result.waiting == ["a", "b"]


def test_each_role_gets_the_nodes_of_its_own_flavour():
    flavors = [manifest("ResourceFlavor", name, f"nodeLabels: {{size: {name}}}") for name in ("small", "large")]
    manifests = ", ".join([*flavors, cluster_queue(small=1, large=3), local_queue()])
    nodes = ", ".join(
        f"{{name: {name}, labels: {{size: {name}}}, allocatable: {{cpu: 9}}}}" for name in ("small", "large")
    )
    result = run(
        f"""
        targets: [{{name: c, nodes: [{nodes}], manifests: [{manifests}]}}]
        workload: [{members("driver", 1, 2)}, {members("worker", 3, 2)}]
        """
    )
    assert {name: pod.node for name, pod in result.pods.items()} == {"driver": "small", "worker": "large"}


def test_a_pod_that_has_succeeded_frees_the_quota_of_its_own_role():
    group = [members("short", 3, 2, "runFor: 10s"), members("long", 1, 2, "runFor: 100s")]
    result = in_one_cluster(ONE_QUEUE, [*group, job("next", 3, "at: 1s, runFor: 1s")])
    assert result.jobs["next"].admitted < 13


def test_a_group_is_no_longer_ready_once_a_pod_has_succeeded():
    group = [members("short", 1, 2, "runFor: 10s"), members("long", 1, 2, "runFor: 100s")]
    result = in_one_cluster(ONE_QUEUE, group, settings={"wait-for-pods-ready": "30s"})
    [eviction] = records(result, log.WorkloadEvicted)
    assert (round(eviction.at), eviction.cause) == (10 + 30, "WaitForRecovery")


def test_a_group_keeps_the_quota_of_a_lost_pod_until_it_is_evicted():
    workload = [job("g", 2, "kind: PodGroup, gang: 2, runFor: 10s"), job("next", 4, "at: 1s, runFor: 1s")]
    events = ["{at: 5s, cluster: c, deletePod: g-0}"]
    result = in_one_cluster(ONE_QUEUE, workload, events, settings={"wait-for-pods-ready": "30s"})
    assert round(result.jobs["next"].admitted) == 5 + 30 + 1


def test_pods_beyond_the_stated_number_are_deleted_newest_first():
    result = in_one_cluster(ONE_QUEUE, [members("a", 1, 2, "count: 3, every: 2s")], until="10s")
    assert starts(result) == {"a-0": 2, "a-1": 2, "a-2": None}
    assert [each.name for each in records(result, log.PodWritten, gone=True)] == ["a-2"]


def test_pods_that_disagree_about_their_group_get_no_workload():
    assert created(in_one_cluster(ONE_QUEUE, [members("a", 1, 2), members("b", 1, 1, "at: 1s")], until="5s")) == []
    other_queue = [members("a", 1, 2), members("b", 1, 2, queue="r")]
    assert created(in_one_cluster([*ONE_QUEUE, local_queue(name="r")], other_queue, until="5s")) == []


def test_a_group_of_more_than_eighteen_roles_gets_no_workload():
    group = [members(f"p{index}", f"{index + 1}m", 19) for index in range(19)]
    assert created(in_one_cluster(ONE_QUEUE, group, until="5s")) == []


def test_no_replica_of_a_stateful_set_runs_unless_there_is_quota_for_all():
    result = run(Path(__file__).parents[3] / "cases" / "kueue" / "statefulset-is-one-workload.yaml")
    assert not any(starts(result).values())
    assert [(each.name, each.requests["cpu"]) for each in created(result)] == [("db", 3000)]


def test_a_stateful_set_holds_the_quota_of_replicas_that_do_not_exist_yet():
    result = in_one_cluster(ONE_QUEUE, [stateful_set(3), job("other", 2, "at: 0.2s")], until="20s")
    assert result.waiting == ["other"]
    assert len(created(result)) == 2


def test_a_stateful_set_keeps_its_workload_through_an_eviction():
    pause = [applied(10, local_queue("stopPolicy: HoldAndDrain")), applied(30, local_queue())]
    result = in_one_cluster(ONE_QUEUE, [stateful_set(1)], pause, until="40s")
    assert list(starts(result).values()) == [0, 30]
    assert len(created(result)) == 1


def test_a_stateful_set_that_ends_gives_its_quota_back():
    result = in_one_cluster(ONE_QUEUE, [stateful_set(3, "runFor: 10s"), job("next", 4, "at: 1s, runFor: 1s")])
    assert 10 < result.jobs["next"].admitted < 15


def test_without_its_integration_the_pods_of_a_stateful_set_queue_one_by_one():
    result = in_one_cluster(
        [*ONE_QUEUE, configuration("integrations: {frameworks: [pod]}")], [stateful_set(5)], until="20s"
    )
    assert result.waiting == ["db-4"]
