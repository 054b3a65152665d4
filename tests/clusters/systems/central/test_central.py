import pytest

from tests.support import records, run
from towtank.clusters.fleet import log
from towtank.clusters.systems.central.target import TargetView

NODE = "nodes: [{name: n, allocatable: {cpu: 4}}]"


def fleet(targets, workload, events="", **changes):
    return run(
        f"{{system: central, until: 5m, targets: [{targets}], workload: [{workload}], events: [{events}]}}", **changes
    )


def test_distance_costs_nothing_and_the_emptiest_node_of_any_cluster_wins():
    result = fleet(f"{{name: t, count: 3, latency: 2s, {NODE}}}", "{name: p, count: 3, requests: {cpu: 1}}")
    assert {pod.cluster for pod in result.pods.values()} == {"t-0", "t-1", "t-2"}
    assert result.scheduling_latency(100) < 0.2
    assert result.findings == []


@pytest.mark.parametrize("kind", ["Job", "PodGroup"])
def test_a_gang_waits_for_one_cluster_that_can_take_it_whole(kind):
    blockers = "{name: old, count: 2, runFor: 10s, requests: {cpu: 2}}"
    result = fleet(
        f"{{name: t, count: 2, {NODE}}}",
        f"{blockers}, {{name: g, kind: {kind}, gang: 2, at: 1s, runFor: 1s, requests: {{cpu: 2}}}}",
    )
    first, second = result.pod("g-0"), result.pod("g-1")
    assert (first.cluster, int(first.scheduled), int(second.scheduled)) == (second.cluster, 10, 10)
    assert "Insufficient cpu" in first.message
    assert result.jobs["g"].finished is not None


def test_it_preempts_the_least_important_pod_of_the_whole_fleet():
    pods = """{name: low, priority: 1, requests: {cpu: 4}}, {name: middle, priority: 2, requests: {cpu: 4}},
        {name: urgent, at: 5s, priority: 3, requests: {cpu: 4}}"""
    result = fleet(f"{{name: t, count: 2, {NODE}}}", pods)
    assert [each.victims for each in records(result, log.Preempted)] == [("low",)]
    assert (result.pod("urgent").cluster, int(result.pod("low").deleted)) == (result.pod("low").cluster, 5)


def test_only_as_many_nodes_are_ordered_as_are_needed_and_where_they_come_soonest():
    def growing(name, time):
        scaling = f"autoscale: {{max: 2, provisioningTime: {time}}}"
        return f"{{name: {name}, nodes: [{{name: n, allocatable: {{cpu: 4}}, {scaling}}}]}}"

    result = fleet(f"{growing('slow', 90)}, {growing('quick', 30)}", "{name: p, count: 5, requests: {cpu: 2}}")
    assert sorted(each.cluster for each in records(result, log.ScaledUp)) == ["quick", "quick", "slow"]
    assert sorted(pod.cluster for pod in result.pods.values()) == ["quick"] * 4 + ["slow"]


def test_a_target_that_refuses_a_pod_is_passed_over():
    targets = (
        "{name: roomy, nodes: [{name: n, allocatable: {cpu: 99}}]}, " + f"{{name: t, serviceAccounts: [x], {NODE}}}"
    )
    result = fleet(targets, "{name: p, requests: {cpu: 2}, spec: {serviceAccountName: x}}")
    assert (result.pod("p").cluster, result.pod("p").attempts) == ("t", 2)


@pytest.mark.parametrize(
    "trouble",
    [
        "cluster: source, at: 2s, restart: central-scheduler",
        "cluster: t, for: 20s, fault: {effect: lost-reply, share: 0.3, components: [central-scheduler]}",
        "cluster: t-0, at: 1s, for: 20s, apiServer: down",
    ],
)
def test_each_pod_is_bound_once_whatever_goes_wrong(trouble):
    pods = "{name: g, count: 6, every: 1s, gang: 2, runFor: 3s, requests: {cpu: 2}}"
    result = fleet(f"{{name: t, count: 2, {NODE}}}", pods, f"{{{trouble}}}")
    assert [pod.binds for pod in result.pods.values()] == [1] * 12
    assert all(job.finished for job in result.jobs.values())
    assert result.found("overbooked") == []


def test_a_backlog_is_placed_by_priority_and_age_with_a_few_tries_for_each_pod(monkeypatch):
    tries, try_out = [], TargetView.try_out
    monkeypatch.setattr(TargetView, "try_out", lambda *given: tries.append(None) or try_out(*given))
    pods = """{name: large, count: 60, every: 10ms, runFor: 3s, requests: {cpu: 3}},
        {name: small, at: 1s, runFor: 3s, requests: {cpu: 1}},
        {name: urgent, at: 1s, priority: 1, spec: {preemptionPolicy: Never}, runFor: 3s, requests: {cpu: 3}}"""
    result = fleet(f"{{name: t, {NODE}}}", pods)
    order = sorted(result.pods, key=lambda name: result.pod(name).scheduled)
    assert order == ["large-0", "small", "urgent", *(f"large-{index}" for index in range(1, 60))]
    assert len(tries) < 15 * len(order)


def test_a_pod_is_placed_when_its_volume_claim_is_created():
    pod = "{name: p, spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}}"
    result = fleet(f"{{name: t, count: 2, {NODE}}}", pod, "{cluster: t-1, at: 9s, create: {volumeClaims: [data]}}")
    assert (result.pod("p").cluster, int(result.pod("p").scheduled)) == ("t-1", 9)
