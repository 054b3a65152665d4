import pytest

from tests.support import run


def one_pod(*events, gates=""):
    return run(f"""
    until: 3m
    targets: [{{name: c, nodes: [{{name: node, allocatable: {{cpu: 4}}}}], queues: [{{name: q, quota: {{cpu: 2}}}}]}}]
    workload:
      - name: job
        cluster: c
        at: 1s
        requests: {{cpu: 2}}
        labels: {{kueue.x-k8s.io/queue-name: q}}
        spec: {{schedulingGates: [{gates}]}}
    events: [{", ".join(events)}]
    """)


def test_each_cause_is_named():
    by_pod = {finding.pod: finding.detail for finding in run("admitted-but-gated").findings}
    assert "another gate (example.com/data-ready)" in by_pod["two-gates"]
    assert 'webhook "policy" denied' in by_pod["refused"]


@pytest.mark.parametrize(("removed", "findings"), [(30, 0), (32, 1)])
def test_quota_may_be_held_for_thirty_seconds(removed, findings):
    result = one_pod(f"{{at: {removed}, removeGate: {{pod: job, gate: other}}}}", gates="{name: other}")
    assert len(result.found("admitted-but-gated")) == findings


def test_a_pod_that_waits_for_quota_holds_none():
    result = one_pod("{cluster: c, patch: {kind: ClusterQueue, name: q, quota: {cpu: 1}}}")
    assert (result.pod("job").attempts, result.findings) == (0, [])


def test_failing_calls_excuse_a_late_ungating():
    result = one_pod("{cluster: c, for: 60s, fault: {effect: error, verbs: [patch], components: [kueue]}}")
    assert result.pod("job").scheduled > 60
    assert result.findings == []
