from tests.support import checks_of, records, run
from towtank.clusters.fleet import log


def test_a_target_serves_its_namespace_and_a_cluster_target_serves_all():
    result = run("management")
    assert {pod.cluster for pod in result.pods.values() if pod.namespace == "research"} == {"us"}
    assert {pod.cluster for pod in result.pods.values() if pod.namespace == "shop"} == {"eu-0", "eu-1", "us"}
    assert {record.cluster for record in records(result, log.ChaperonWritten, pod="notebook-0")} == {"us"}


def test_a_bursting_cluster_fills_itself_first():
    assert [pod.cluster for pod in run("bursting").pods.values()] == ["onprem"] * 4 + ["cloud"] * 3


def test_sources_share_targets_and_results_say_where_a_pod_came_from():
    result = run("federation")
    assert {(pod.group, pod.source) for pod in result.pods.values()} == {("genome", "lab-0"), ("climate", "lab-1")}
    used = [{pod.cluster for pod in result.pods.values() if pod.source == source} for source in ("lab-0", "lab-1")]
    assert used[0] & used[1]
    assert all(pod.binds == 1 for pod in result.pods.values())
    assert checks_of(result) == set()


def test_scaling_from_zero_sets_off_the_race_and_buys_nodes_in_targets_that_lose():
    released, hardened = run("gpu-workflow"), run("gpu-workflow", fixed=True)
    assert "prebind-race" in checks_of(released)
    assert released.summary["waste"]["nodesAdded"] > 0
    assert released.summary["waste"]["gpuSeconds"] > hardened.summary["waste"]["gpuSeconds"]
    assert hardened.summary["workflows"][0]["makespan"] < released.summary["workflows"][0]["makespan"]
