"""Remembering the nodes' rejections changes nothing but the number of times that Filter is run."""

import json
import random

import pytest

from tests.support import run
from towtank.clusters.kube.scheduler.plugins import node_resources
from towtank.clusters.kube.scheduler.plugins.node_resources import NodeResourcesFit

EXACTLY = {"skip-idle": "false"}


def crowded_cluster(seed):
    """Pods of many shapes crowd into 108 nodes, which meanwhile are cordoned, tainted, labelled and added to."""
    draw, taint = random.Random(seed), {"key": "spot", "effect": "NoSchedule"}
    nodes = [
        {"name": "small", "count": 100, "allocatable": {"cpu": 2, "memory": "4Gi"}},
        {"name": "spot", "count": 4, "allocatable": {"cpu": 8, "memory": "4Gi"}, "taints": [taint]},
        {"name": "large", "count": 4, "allocatable": {"cpu": 8, "memory": "16Gi"}, "labels": {"size": "large"}},
    ]
    specs = [{}, {"tolerations": [{"operator": "Exists"}]}, {"nodeSelector": {"size": "large"}}, {"priority": 5}]
    workload = [
        {"name": f"p{index}", "cluster": "c", "count": 6, "every": draw.uniform(1, 5), "runFor": draw.uniform(5, 30)}
        | {"requests": {"cpu": draw.choice([1, 4, 6]), "memory": draw.choice(["1Gi", "6Gi"])}, "spec": specs[index % 4]}
        for index in range(6)
    ]
    for index, host in enumerate(["large-0", "small-1", "large-1", "small-1", "spot-0"]):
        pinned = {"at": 2 * index, "requests": {"cpu": 4}, "spec": {"nodeSelector": {"kubernetes.io/hostname": host}}}
        workload.append({"name": f"pinned{index}", "cluster": "c", **pinned})
    changes = [{"unschedulable": True}, {"taints": [taint]}, {"labels": {"size": "large"}}, {"allocatable": {"cpu": 9}}]
    events = [
        {"at": draw.uniform(1, 30), "cluster": "c", "patch": {"kind": "Node", "name": f"large-{index}", **change}}
        for index, change in enumerate(changes)
    ]
    events.append({"at": 20, "cluster": "c", "delete": {"kind": "Node", "name": "small-7"}})
    return json.dumps({"until": 40, "targets": [{"name": "c", "nodes": nodes}], "workload": workload, "events": events})


@pytest.mark.parametrize("seed", range(2))
def test_the_log_is_that_of_a_scheduler_that_asks_every_node_every_time(seed):
    assert run(crowded_cluster(seed)).records == run(crowded_cluster(seed), settings=EXACTLY).records


def test_more_sorts_of_rejection_than_there_are_marks_are_all_reported():
    nodes = [
        {"name": f"n{index}", "allocatable": {"cpu": 1}, "taints": [{"key": f"t{index}", "effect": "NoSchedule"}]}
        for index in range(260)
    ]
    pods = [{"name": "p", "cluster": "c", "count": 2, "requests": {"cpu": 1}}]
    fleet = json.dumps({"until": 1, "targets": [{"name": "c", "nodes": nodes}], "workload": pods})
    assert run(fleet).records == run(fleet, settings=EXACTLY).records


def test_a_full_node_is_not_asked_again_until_it_changes(monkeypatch):
    asked, ask = [], NodeResourcesFit.filter
    monkeypatch.setattr(NodeResourcesFit, "filter", lambda *given: asked.append(given[-1].name) or ask(*given))
    run("""
        until: 10s
        targets: [{name: c, nodes: [{name: n, count: 30, allocatable: {cpu: 1}}]}]
        workload: [{name: p, cluster: c, count: 5, every: 1s, requests: {cpu: 2}}]
    """)
    assert len(asked) == 30


def test_a_node_that_is_kept_for_a_nominee_is_open_to_like_pods_once_the_nominee_is_gone():
    result = run("""
        until: 400s
        settings: {initial-backoff: 10s}
        targets: [{name: c, nodes: [{name: n, count: 30, allocatable: {cpu: 1}}]}]
        workload:
          - {name: low, cluster: c, count: 30, requests: {cpu: 1}}
          - {name: high, cluster: c, at: 5s, requests: {cpu: 1}, spec: {priority: 9}}
          - {name: late, cluster: c, at: 6s, requests: {cpu: 1}}
        events: [{at: 8s, cluster: c, delete: {kind: Pod, name: high}}]
    """)
    assert result.pod("high").scheduled is None
    assert result.pod("late").scheduled > 8


def test_nodes_that_are_as_large_and_as_full_are_scored_once(monkeypatch):
    scored, balance = [], node_resources._balance
    monkeypatch.setattr(node_resources, "_balance", lambda pod, node: scored.append(node.name) or balance(pod, node))
    run("""
        targets:
          - name: c
            nodes: [{name: n, count: 30, allocatable: {cpu: 8}}, {name: m, count: 9, allocatable: {cpu: 4}}]
        workload: [{name: p, cluster: c, count: 3, every: 1s, requests: {cpu: 1}}]
    """)
    # These are an empty node of each size, and a large one with one pod.
    assert len(scored) == 3
