import json

import pytest

from tests.support import run
from tests.towtank.results.commands import towtank

# Binding takes a few seconds, and these cases last hours.
CLOSE = {"abs": 0.01}
GPU_NODE = "{name: gpu, price: 10, allocatable: {cpu: 8, nvidia.com/gpu: 4}}"


def states(provisioned, used, held, idle):
    return pytest.approx({"provisioned": provisioned, "used": used, "held": held, "idle": idle}, **CLOSE)


def test_a_count_by_hand():
    cost = run(f"""
        until: 2h
        settings: {{settle: 2h, scale-down-after: 15m, autoscaler-scan: 1s}}
        targets:
          - name: eu
            nodes:
              - {{name: cpu, allocatable: {{cpu: 4}}, running: [{{name: agent, requests: {{cpu: 1}}}}]}}
              - {GPU_NODE[:-1]}, autoscale: {{max: 1, provisioningTime: 15m}}}}
        workload: [{{name: train, cluster: eu, runFor: 1h, requests: {{cpu: 2, nvidia.com/gpu: 3}}}}]
    """).summary["cost"]
    # The GPU node comes at 0:15, runs the pod until 1:15 and goes at 1:30. The other node is there for both hours.
    assert cost["gpuHours"] == states(4 * 1.25, 3, 0, 2)
    assert cost["cpuHours"] == states(4 * 2 + 8 * 1.25, 1 * 2 + 2, 0, 14)
    assert cost["nodeHours"] == states(2 + 1.25, 2 / 4 + 3 / 4, 0, 2)
    assert cost["money"] == states(12.5, 7.5, 0, 5)
    assert cost["unpricedNodeHours"] == pytest.approx(2)
    assert cost["byCluster"]["eu"]["gpuHours"] == cost["gpuHours"]
    assert cost["completion"]["seconds"] == pytest.approx(75 * 60, abs=5)


def test_losers_hold_what_the_waste_says_and_each_cluster_has_its_own_figures():
    result = run(f"""
        until: 2m
        targets: [{{name: eu, nodes: [{GPU_NODE}]}}, {{name: us, nodes: [{GPU_NODE}]}}]
        workload: [{{name: train, runFor: 1h, requests: {{nvidia.com/gpu: 4}}}}]
        settings: {{settle: 1m}}
    """)
    cost, pod, end = result.summary["cost"], result.pod("train"), result.summary["modelSeconds"]
    winner, loser = (cost["byCluster"][name]["gpuHours"] for name in sorted(("eu", "us"), key=pod.cluster.__ne__))
    assert loser["held"] * 3600 == pytest.approx(result.summary["waste"]["gpuSeconds"], abs=0.1)
    assert loser["held"] > 0 == loser["used"] == winner["held"]
    assert winner["used"] * 3600 == pytest.approx(4 * (end - pod.first_bind), abs=0.1)
    assert (cost["completion"]["seconds"], cost["completion"]["atLeast"]) == (None, end)
    assert cost["completion"]["running"] == 1
    assert cost["completion"]["gpuHoursLeft"] + winner["used"] == pytest.approx(4, **CLOSE)


def test_an_overbooked_node_gives_no_more_than_it_has():
    cost = run(f"""
        until: 1h
        targets: [{{name: eu, nodes: [{GPU_NODE}]}}]
        workload: [{{name: forced, count: 2, cluster: eu, requests: {{nvidia.com/gpu: 3}}, spec: {{nodeName: gpu}}}}]
        settings: {{settle: 1h}}
    """).summary["cost"]
    assert cost["gpuHours"] == states(4, 4, 0, 0)
    assert cost["completion"] is None


def test_work_is_lost_to_preemption_and_to_a_lost_node_but_not_to_a_deletion():
    cost = run(f"""
        until: 2h
        targets: [{{name: eu, nodes: [{GPU_NODE}]}}]
        workload:
          - {{name: unwanted, cluster: eu, runFor: 9h, requests: {{nvidia.com/gpu: 1}}}}
          - {{name: low, cluster: eu, runFor: 9h, requests: {{nvidia.com/gpu: 2}}}}
          - {{name: high, cluster: eu, kind: Job, at: 30m, priority: 9, runFor: 9h, requests: {{nvidia.com/gpu: 4}}}}
        events: [{{at: 10m, deletePod: unwanted}}, {{at: 1h, cluster: eu, removeNodes: [gpu]}}]
    """).summary["cost"]
    lost = {reason: (each["pods"], each["gpuHours"]) for reason, each in cost["lostWork"].items()}
    assert lost == {"preemption": (1, pytest.approx(1, **CLOSE)), "lostNodes": (1, pytest.approx(2, **CLOSE))}
    assert cost["gpuHours"] == states(4, 1 / 6 + 1 + 2, 0, 5 / 6)
    assert (cost["completion"]["seconds"], cost["completion"]["waiting"]) == (None, 1)


@pytest.mark.parametrize("name", ["double-bind", "reserve-overbooks", "lost-pod", "prebind-race", "gpu-workflow"])
def test_the_parts_add_up_through_failures(name):
    cost = run(name).summary["cost"]
    for figures in (cost, *cost["byCluster"].values()):
        for key in ("nodeHours", "cpuHours", "gpuHours"):
            provisioned, *parts = figures[key].values()
            assert min(parts) >= 0
            assert sum(parts) == pytest.approx(provisioned, abs=3e-6)


def test_the_second_bind_of_a_pod_is_held():
    result = run("double-bind")
    [finding] = result.found("double-bind")
    using = [name for name, each in result.summary["cost"]["byCluster"].items() if each["cpuHours"]["used"]]
    assert using == [result.pod(finding.pod).cluster]
    assert result.summary["cost"]["cpuHours"]["held"] > 0


def test_compare_counts_costs_over_one_span_and_opens_a_folder_without_cost(tmp_path):
    for name, hours in (("a", 0.1), ("b", 0.2)):
        run(f"targets: [{{name: eu, nodes: [{GPU_NODE}]}}]\nsettings: {{settle: {hours}h}}", out=tmp_path / name)
    judged = ("compare", tmp_path / "a", tmp_path / "b", "--threshold", 50, "--metric", "money")
    status, screen, _ = towtank(*judged)
    assert (status, "cover the same 720 s" in screen) == (0, True)
    assert json.loads(towtank(*judged, "--json")[1])["metrics"]["money"] == {"a": 2, "b": 2}
    summary = json.loads((path := tmp_path / "a/summary.json").read_text())
    path.write_text(json.dumps({key: value for key, value in summary.items() if key != "cost"}))
    assert "Cost: not recorded in A." in towtank(*judged[:3])[1]
    assert "money is not known for both runs" in towtank(*judged)[2]
