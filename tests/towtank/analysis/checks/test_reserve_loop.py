from tests.support import checks_of, records, run, scenario
from towtank.clusters.fleet import log


def test_the_pod_meets_the_same_node_until_the_books_catch_up():
    result = run("reserve-loop")
    [finding] = result.findings
    refusals = records(result, log.CycleEnded, pod="vm", point="Reserve")
    assert {refusal.node for refusal in refusals} == {"large"}
    assert f"{len(refusals)} times Filter and Score chose large, and the plugin ledger" in finding.detail
    assert result.pod("vm").scheduled > 45


def test_two_rejections_are_no_loop():
    result = run(scenario("reserve-loop").model_copy(update={"until": 14.0}))
    assert len(records(result, log.CycleEnded, point="Reserve")) == 2
    assert result.findings == []


def test_failed_calls_at_reserve_are_no_verdict_on_the_node():
    result = run("""
    until: 60s
    settings: {heartbeat: 5s}
    targets: [{name: c, nodes: [{name: node, allocatable: {cpu: 4}}]}]
    workload: [{name: web, at: 1s, requests: {cpu: 1}}]
    events: [{cluster: c, fault: {effect: error, verbs: [patch], components: [proxy-scheduler]}}]
    """)
    assert len(records(result, log.CycleEnded, point="Reserve")) >= 3
    assert "reserve-loop" not in checks_of(result)


def test_a_reserve_that_never_rejects_counts_what_it_would_have_denied():
    assert run("reserve-loop").summary["counters"] == {}
    assert run("reserve-loop", fixed=True).summary["counters"] == {"reserve_would_deny": 1}
