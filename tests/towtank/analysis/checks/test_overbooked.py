import pytest

from tests.support import run


def two_pinned_pods(second, first="", allocatable="", events=""):
    return run(f"""
    targets: [{{name: c, nodes: [{{name: node, allocatable: {{cpu: 4, {allocatable}}}}}]}}]
    workload:
      - {{name: first, cluster: c, requests: {{cpu: 3}}, spec: {{nodeName: node}}, {first}}}
      - {{name: second, cluster: c, at: 10s, requests: {{cpu: {second}}}, spec: {{nodeName: node}}}}
    events: [{events}]
    """)


def test_the_pod_that_tips_a_node_over_is_named_with_how_long_it_lasted():
    [finding] = two_pinned_pods("1001m", events="{at: 30s, deletePod: first}").findings
    assert (finding.check, finding.pod) == ("overbooked", "second")
    assert finding.seconds == pytest.approx(20, abs=0.1)
    assert "cpu requests to 4001m of 4" in finding.detail


def test_a_node_that_is_exactly_full_is_not_overbooked():
    assert two_pinned_pods("1").findings == []


def test_a_finished_pod_takes_no_room():
    assert two_pinned_pods("4", first="runFor: 5s").findings == []


def test_the_number_of_pods_counts():
    [finding] = two_pinned_pods("1", allocatable="pods: 1").findings
    assert "2 of 1" in finding.detail


@pytest.mark.parametrize("change", ["removeNodes: [node]", "patch: {kind: Node, name: node, allocatable: {cpu: 1}}"])
def test_a_node_that_leaves_or_shrinks_under_its_pods_is_no_fault_of_scheduling(change):
    assert two_pinned_pods("1", events=f"{{at: 20s, cluster: c, {change}}}").findings == []


def test_a_reserve_that_never_rejects_overbooks_when_its_books_were_right():
    result = run("reserve-overbooks")
    assert [(finding.check, finding.pod) for finding in result.findings] == [("overbooked", "vm")]
    assert result.summary["counters"] == {"reserve_would_deny": 1}
    assert run("reserve-overbooks", fixed=True).pod("vm").node == "small"


def test_a_targets_default_scheduler_does_not_see_a_candidates_reservation():
    [finding] = run("""
    targets: [{name: c, nodes: [{name: node, allocatable: {cpu: 4}}]}]
    workload:
      - {name: remote, requests: {cpu: 3}}
      - {name: local, cluster: c, at: 0.5s, requests: {cpu: 3}}
    """).findings
    assert (finding.check, finding.pod) == ("overbooked", "remote")
