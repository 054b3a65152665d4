"""Jobs that get nowhere are findings. Jobs that wait their turn, or that the run's end cuts off, are not."""

from pathlib import Path

import pytest

from tests.support import checks_of, run
from towtank.analysis.verdict import verdict
from towtank.report.story import story_text

CASES = Path(__file__).parents[3] / "cases" / "causes"
CONSTRAINTS = "multicluster.admiralty.io/proxy-pod-scheduling-constraints"


def queued(*jobs, quota=8, until="20m", node="", policy=""):
    entries = "".join(f"\n          - {{cluster: c, queue: q, {job}}}" for job in jobs)
    return f"""
        until: {until}
        targets:
          - name: c
            nodes: [{{name: n, allocatable: {{cpu: 8}}, {node}}}]
            queues: [{{name: q, quota: {{cpu: {quota}}}, {policy}}}]
        workload: {entries}
    """


def test_a_gang_that_has_outgrown_its_nodes_is_evicted_for_ever_until_the_node_is_back():
    result = run(CASES / "eviction-loop-unreported.yaml")
    found = {finding.check: finding.detail for finding in result.findings}
    assert list(found) == ["never-finishes", "repeated-evictions"]
    assert "the nodes of c can hold 1 of its 2 pods" in found["never-finishes"]
    assert "evicted 5 times" in found["repeated-evictions"] and "never ran whole again" in found["repeated-evictions"]
    assert verdict(result.summary).text == "A job can never finish as the fleet stands: gang (29 min)"
    told = " ".join(story_text(result.records, "gang-0", end=1800).split())
    assert "lost gang-1 with the node n-1" in told and "Lost node" in told.partition("other pods")[2]
    spare = run((CASES / "eviction-loop-unreported.yaml").read_text().replace("count: 2", "count: 3"))
    assert (spare.findings, spare.jobs["gang"].outcome) == ([], "finished")


@pytest.mark.parametrize(("preemptors", "found"), [(4, set()), (5, {"repeated-evictions"})])
def test_preemption_by_different_jobs_is_a_finding_only_when_it_goes_on_and_on(preemptors, found):
    low = "name: low, runFor: 1m, requests: {cpu: 8}"
    high = (
        f"name: high, count: {preemptors}, at: 20s, every: 30s, workloadPriority: 9, runFor: 5s, requests: {{cpu: 8}}"
    )
    assert checks_of(run(queued(low, high, policy="preemption: {withinClusterQueue: LowerPriority}"))) == found


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (queued("name: j, count: 3, runFor: 1h, requests: {cpu: 8}"), set()),
        (queued("name: j, count: 4, runFor: 1h, requests: {cpu: 8}", quota=16), set()),
        (queued("name: j, runFor: 1m, requests: {cpu: 8}", node="autoscale: {max: 1, provisioningTime: 25m}"), set()),
        (queued("name: j, runFor: 1m, requests: {cpu: 9}"), {"never-finishes"}),
        (queued("name: j, runFor: 1m, requests: {cpu: 9}", quota=16), {"never-finishes", "unusable-quota"}),
    ],
    ids=["busy quota", "busy nodes", "node on order", "larger than the quota", "larger than any node"],
)
def test_a_job_that_is_cut_off_is_a_finding_only_if_waiting_would_not_have_helped(text, found):
    result = run(text)
    assert result.summary["ending"]["reason"] == "until"
    assert checks_of(result) == found


def test_a_preference_among_targets_is_honoured_only_from_the_annotation():
    result = run(CASES / "preferred-region-ignored.yaml")
    [warning], [finding] = result.summary["warnings"], result.findings
    assert CONSTRAINTS in warning and (finding.check, finding.cluster) == ("ignored-preference", "us")
    text = (CASES / "preferred-region-ignored.yaml").read_text()
    affinity = text.rpartition("spec:")[2].strip()
    mended = run(f"{text}    annotations: {{{CONSTRAINTS}: '{affinity}'}}\n")
    assert ({row.cluster for row in mended.pods.values()}, mended.findings, mended.summary["warnings"]) == (
        {"eu"},
        [],
        [],
    )


def test_a_preference_that_tells_no_targets_apart_is_left_alone():
    result = run((CASES / "preferred-region-ignored.yaml").read_text().replace("region: us", "region: eu"))
    assert (result.findings, result.summary["warnings"]) == ([], [])
