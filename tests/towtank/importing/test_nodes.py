"""Nodes that do not come from a dump: stand-ins, rows of a CSV file, and Karpenter's."""

import json
import math

import pytest

from tests.support import run, scenario
from towtank.errors import InputError

ZONE = "topology.kubernetes.io/zone"
CPU = "karpenter.k8s.aws/instance-cpu"


def pods(count=1, cpu=1, name="web", **spec):
    template = {"spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}], **spec}}
    return json.dumps(
        {"kind": "Deployment", "metadata": {"name": name}, "spec": {"replicas": count, "template": template}}
    )


def pool(*requirements, name="general", taints=(), **spec):
    listed = [{"key": key, "operator": operator, "values": values} for key, operator, *values in requirements]
    spec = {"limits": {"cpu": 64}, "template": {"spec": {"requirements": listed, "taints": taints}}, **spec}
    return json.dumps({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}, "spec": spec})


@pytest.fixture
def karpenter(importing):
    def read(pools, workload=None, *words):
        files = {"p_json": pools, "w_json": workload or pods()}
        return importing("--target", "t=p.json", "--workload", "w.json", *words, **files)

    return read


@pytest.mark.parametrize("target", [(), ("--target", "t=n.csv"), ("--target", "t=p.json")])
def test_made_up_nodes_have_the_kubelets_labels(importing, target):
    selector = {"kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64", "beta.kubernetes.io/os": "linux"}
    files = {"w_json": pods(nodeSelector=selector), "n_csv": "name,cpu,memory\nn,4,8Gi", "p_json": pool()}
    imported = importing("--workload", "w.json", *target, **files)
    assert not imported.warned("no node has")
    assert run(imported.path).summary["pods"]["scheduled"] == 1


def test_stand_in_nodes_have_the_zones_and_the_architecture_that_pods_need(importing):
    spread = [{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}]
    workload = pods(topologySpreadConstraints=spread, nodeSelector={"kubernetes.io/arch": "arm64"})
    imported = importing("--workload", "w.json", w_json=workload)
    assert len({group["labels"][ZONE] for group in imported.target("target")["nodes"]}) == 3
    assert run(imported.path).summary["pods"]["scheduled"] == 1


def test_a_node_pool_scales_from_zero_to_its_limit(karpenter):
    imported = karpenter(pool((CPU, "In", "16")), pods(2, cpu=10))
    [group] = imported.target("t")["nodes"]
    assert (group["allocatable"]["cpu"], group["autoscale"]) == (16, {"min": 0, "max": 4, "consolidateAfter": "0s"})
    assert imported.warned("guessed", "up to 4 with cpu 16, memory 64Gi") == 1
    assert "0 nodes and up to 4 autoscaled" in imported.said
    assert {pod.node for pod in run(imported.path).pods.values()} == {"general-0", "general-1"}


@pytest.mark.parametrize(
    ("written", "cpu", "allocatable", "most"),
    [
        (pool(), 1, {"cpu": 16, "memory": "64Gi"}, 4),
        (pool(), 20, {"cpu": 32, "memory": "128Gi"}, 2),
        (pool(limits={"cpu": 10}), 1, {"cpu": 8, "memory": "32Gi"}, 1),
        (pool(limits={"memory": "200Gi"}), 1, {"cpu": 16, "memory": "64Gi"}, 3),
        (pool((CPU, "Lt", "8")), 1, {"cpu": 4, "memory": "16Gi"}, 16),
        (pool((CPU, "Lte", "8")), 1, {"cpu": 8, "memory": "32Gi"}, 8),
        (pool(("node.kubernetes.io/instance-type", "In", "c6i.2xlarge")), 1, {"cpu": 8, "memory": "16Gi"}, 8),
        (pool(limits={"nvidia.com/gpu": 3}), 1, {"cpu": 16, "memory": "64Gi", "nvidia.com/gpu": 1}, 3),
    ],
)
def test_a_pools_node_size_follows_its_requirements_its_limits_and_the_pods(karpenter, written, cpu, allocatable, most):
    [group] = karpenter(written, pods(cpu=cpu)).target("t")["nodes"]
    assert (group["allocatable"], group["autoscale"]["max"]) == (allocatable, most)


def test_a_pool_has_a_group_for_each_allowed_zone_that_pods_select(karpenter):
    workload = "".join(pods(name=zone, nodeSelector={ZONE: zone}) for zone in "bcx")
    imported = karpenter(pool((ZONE, "In", "a", "b", "c")), workload)
    assert [(each["labels"][ZONE], each["autoscale"]["max"]) for each in imported.target("t")["nodes"]] == [
        ("b", 2),
        ("c", 2),
    ]
    assert imported.warned("no node has", f"({ZONE}=x)") == 1


def test_pools_keep_their_weights_taints_and_replicas(karpenter):
    taints = [{"key": "batch", "effect": "NoSchedule"}]
    first, second = karpenter(pool(replicas=2) + pool(name="batch", weight=9, taints=taints)).target("t")["nodes"]
    assert (first["name"], first["taints"], second["count"], "autoscale" in second) == ("batch", taints, 2, False)


@pytest.mark.parametrize(("written", "seconds"), [("1h30m", 5400), ("Never", math.inf)])
def test_a_pool_keeps_its_own_consolidate_after(karpenter, written, seconds):
    imported = karpenter(pool(disruption={"consolidateAfter": written, "consolidationPolicy": "WhenEmpty"}))
    assert scenario(imported.path).targets[0].nodes[0].node_group().consolidate_after == seconds
    assert not imported.warned("disruption")


def test_the_rest_of_a_pools_disruption_is_named_as_not_modelled(karpenter):
    imported = karpenter(pool(disruption={"consolidationPolicy": "Balanced", "budgets": [{"nodes": "1"}]}))
    assert imported.warned("disruption.consolidationPolicy") == imported.warned("disruption.budgets") == 1


def test_a_consolidate_after_that_is_no_duration_is_refused(karpenter):
    with pytest.raises(InputError, match="consolidateAfter"):
        karpenter(pool(disruption={"consolidateAfter": "soon"}))


def test_a_pools_limit_counts_its_present_nodes_and_is_shared_by_a_split(karpenter):
    meta = {"name": "n", "labels": {"karpenter.sh/nodepool": "general"}}
    node = json.dumps({"kind": "Node", "metadata": meta, "status": {"allocatable": {"cpu": "31800m"}}})
    assert karpenter(pool() + node).target("t")["nodes"][1]["autoscale"]["max"] == 1
    targets = karpenter(pool(), None, "--split", 3).data["targets"]
    assert [target["nodes"][0]["autoscale"]["max"] for target in targets] == [2, 1, 1]


@pytest.mark.parametrize(("cpu", "size", "guesses"), [(1, (8, "10Gi"), 0), (9, (12, "10Gi"), 0), (13, (16, "64Gi"), 1)])
def test_new_nodes_are_like_the_pools_most_common_one_that_fits_the_pods(karpenter, cpu, size, guesses):
    def node(name, cpus):
        meta = {"name": name, "labels": {"karpenter.sh/nodepool": "general"}}
        return json.dumps(
            {"kind": "Node", "metadata": meta, "status": {"allocatable": {"cpu": cpus, "memory": "10Gi"}}}
        )

    imported = karpenter(pool() + node("a", 12) + node("b", 8) + node("c", 8), pods(cpu=cpu))
    assert tuple(imported.target("t")["nodes"][-1]["allocatable"].values()) == size
    assert imported.warned("guessed") == guesses


def test_a_pool_still_launches_the_family_that_pods_select_though_its_node_is_of_another(karpenter):
    family = "karpenter.k8s.aws/instance-family"
    meta = {"name": "n", "labels": {"karpenter.sh/nodepool": "general", family: "m5"}}
    node = json.dumps({"kind": "Node", "metadata": meta, "status": {"allocatable": {"cpu": 8}}})
    imported = karpenter(pool((family, "In", "m5", "c5")) + node, pods(nodeSelector={family: "c5"}))
    assert imported.target("t")["nodes"][-1]["labels"][family] == "c5"


def test_a_requirement_that_is_no_number_is_refused(karpenter):
    with pytest.raises(InputError, match=r"p.json:1: .*Gt needs a whole number, not 'many'"):
        karpenter(pool((CPU, "Gt", "many")))
