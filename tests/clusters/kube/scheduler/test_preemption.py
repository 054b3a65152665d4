import pytest

from tests.support import records, run
from towtank.clusters.fleet import log


def play(workload, events="[]", nodes="a, b", **changes):
    """On nodes of four cores."""
    listed = ", ".join(f"{{name: {name}, allocatable: {{cpu: 4}}, labels: {{zone: z}}}}" for name in nodes.split(", "))
    pods = "".join(f"\n  - {{cluster: c, {line.strip()}}}" for line in workload.strip().splitlines())
    return run(f"until: 40s\ntargets: [{{name: c, nodes: [{listed}]}}]\nevents: {events}\nworkload: {pods}", **changes)


def victims(result):
    return [(record.pod, record.node, record.victims) for record in records(result, log.Preempted)]


@pytest.mark.parametrize(
    ("on_a", "on_b"),
    [
        pytest.param([5, 5], [6], id="the lowest top priority"),
        pytest.param([5, 1], [5, 2], id="then the lowest sum"),
        pytest.param([5], [5, -9], id="in which every victim counts"),
        pytest.param([5], [5], id="then the latest start"),
    ],
)
def test_the_node_with_the_least_harm_is_chosen(on_a, on_b):
    running = [
        f"name: {node}-{index}, at: {at}, priority: {priority}, requests: {{cpu: 1}}, spec: {{nodeName: {node}}}"
        for node, at, priorities in (("b", 0, on_b), ("a", 1, on_a))
        for index, priority in enumerate(priorities)
    ]
    result = play("\n".join([*running, "name: urgent, at: 2s, priority: 9, requests: {cpu: 4}"]))
    assert victims(result) == [("urgent", "a", tuple(f"a-{index}" for index in range(len(on_a))))]
    assert result.pod("urgent").node == "a"


def test_the_more_important_and_the_older_pods_are_spared():
    result = play(
        """
        name: low, count: 3, every: 1s, requests: {cpu: 1}
        name: middle, at: 3s, priority: 5, requests: {cpu: 1}
        name: urgent, at: 4s, priority: 9, requests: {cpu: 2}
        """,
        nodes="a",
    )
    assert victims(result) == [("urgent", "a", ("low-1", "low-2"))]


def test_the_room_is_kept_for_the_nominee_while_it_backs_off():
    result = play(
        """
        name: low, requests: {cpu: 4}
        name: urgent, at: 1s, priority: 9, requests: {cpu: 4}
        name: rival, at: 1500ms, priority: 9, requests: {cpu: 1}
        """,
        nodes="a",
    )
    assert (result.pod("urgent").node, result.pod("rival").node) == ("a", "")


def test_a_deleted_nominee_keeps_no_room():
    result = play(
        """
        name: low, requests: {cpu: 4}
        name: urgent, at: 1s, priority: 9, requests: {cpu: 4}
        name: next, at: 1800ms, requests: {cpu: 4}
        """,
        "[{at: 1500ms, deletePod: urgent}]",
        nodes="a",
    )
    assert (result.pod("next").node, result.pod("next").attempts) == ("a", 1)


def test_a_nominee_takes_its_node_without_looking_at_others():
    result = play(
        """
        name: low, requests: {cpu: 4}
        name: urgent, at: 1s, priority: 9, requests: {cpu: 4}
        """,
        "[{at: 1500ms, cluster: c, addNodes: [{name: roomy, allocatable: {cpu: 64}}]}]",
        nodes="a",
    )
    assert result.pod("urgent").node == "a"


def test_no_more_is_preempted_while_a_victim_is_still_leaving():
    result = play(
        """
        name: low, requests: {cpu: 4}
        name: urgent, at: 2s, priority: 9, requests: {cpu: 4}
        """,
        """[{at: 1s, cluster: c, patch: {kind: Pod, name: low, finalizers: [slow]}},
            {at: 10s, cluster: c, patch: {kind: Node, name: a, labels: {x: y}}},
            {at: 12s, cluster: c, addNodes: [{name: b, allocatable: {cpu: 4}, unschedulable: true}]},
            {at: 20s, cluster: c, patch: {kind: Pod, name: low, removeFinalizers: [slow]}}]""",
        nodes="a",
    )
    assert victims(result) == [("urgent", "a", ("low",))]
    assert result.pod("urgent").message.endswith("not eligible due to a terminating pod on the nominated node.")
    assert round(result.pod("urgent").scheduled) == 20


def test_a_pod_may_decline_to_preempt():
    result = play(
        """
        name: low, count: 2, requests: {cpu: 4}
        name: patient, at: 1s, priority: 9, requests: {cpu: 4}, spec: {preemptionPolicy: Never}
        """
    )
    assert result.pod("patient").message.endswith("preemption: not eligible due to preemptionPolicy=Never.")
    assert victims(result) == []


def test_anti_affinity_is_resolved_by_preempting_on_the_same_node():
    shuns = "[{topologyKey: zone, labelSelector: {matchLabels: {app: db}}}]"
    affinity = f"{{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {shuns}}}}}"
    result = play(
        f"""
        name: db, labels: {{app: db}}, spec: {{nodeName: a}}
        name: bystander, spec: {{nodeName: b}}
        name: urgent, at: 1s, priority: 9, spec: {{affinity: {affinity}}}
        """
    )
    assert victims(result) == [("urgent", "a", ("db",))]


def test_a_victim_that_cannot_be_deleted_is_reported():
    result = play(
        """
        name: low, requests: {cpu: 4}
        name: urgent, at: 1s, priority: 9, requests: {cpu: 4}
        """,
        "[{at: 0s, cluster: c, fault: {effect: error, verbs: [delete], message: refused}}]",
        nodes="a",
    )
    assert result.pod("urgent").message.endswith("preemption: refused")
    assert victims(result) == []


def test_a_candidate_preempts_even_in_a_target_that_then_loses():
    result = run(
        """
        targets:
          - {name: full, nodes: [{name: node, allocatable: {cpu: 4}, running: [{name: old, requests: {cpu: 4}}]}]}
          - {name: free, nodes: [{name: node, allocatable: {cpu: 4}}]}
        workload: [{name: urgent, priority: 9, requests: {cpu: 4}}]
        """
    )
    [preempted] = records(result, log.Preempted)
    assert (preempted.cluster, preempted.scheduler, preempted.pod) == ("full", "candidate", "urgent")
    assert result.pod("urgent").cluster == "free"


def test_the_proxy_scheduler_preempts_on_a_full_virtual_node_and_asks_the_target_in_each_trial():
    result = run(
        """
        until: 3m
        targets: [{name: eu, nodes: [{name: node, allocatable: {cpu: 4}}]}]
        workload:
          - {name: low, cluster: source, requests: {cpu: 4}, spec: {nodeName: admiralty-default-eu}}
          - {name: urgent, at: 5s, priority: 9, requests: {cpu: 4}}
        """
    )
    [preempted, *_] = records(result, log.Preempted, scheduler="proxy")
    asked = [wait for wait in records(result, log.Waited, pod="urgent", point="Filter") if wait.at <= preempted.at]
    assert (preempted.victims, len(asked)) == (("low",), 3)
    assert result.pod("urgent").cluster == "eu"
