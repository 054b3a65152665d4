"""What a seed may do to a scenario, and what shrinking may."""

import pytest

from tests.support import run, scenario
from towtank.scenario.fleet import plan
from towtank.scenario.model import TROUBLE_KINDS, Scenario
from towtank.searching import reductions
from towtank.searching.runner import run_baseline
from towtank.searching.shrink import Size, smallest
from towtank.searching.vary import variant

# As much of the format as one scenario can hold.
ODD = """
    until: 3m
    sources:
      - {name: hq, targets: [{cluster: eu, namespaces: [default, ml]}, hq], nodes: [{name: own, allocatable: {cpu: 4}}]}
      - {name: lab, targets: [{cluster: us, kind: ClusterTarget}]}
    targets:
      - name: eu
        count: 2
        latency: 20ms
        namespaces: [ml]
        nodes: [{name: node, count: 2, allocatable: {cpu: 16}, labels: {zone: a}, running: [{name: old}]}]
      - {name: us, nodes: [{name: pool, allocatable: {cpu: 8}, autoscale: {min: 1, max: 2}}]}
    workload:
      - {name: prepare, count: 2, runFor: 3s, workflow: train, namespace: ml, requests: {cpu: 1}}
      - {name: fit, after: [prepare], runFor: 3s, workflow: train, requests: {cpu: 1}}
      - name: mixed
        source: lab
        count: 3
        every: 2s
        mix: [{name: little, requests: {cpu: 100m}}, {name: large, requests: {cpu: 1}}]
      - {name: local, cluster: eu-0, kind: Deployment, requests: {cpu: 1}}
    events:
      - {at: 5s, cluster: eu, addNodes: [{name: extra, allocatable: {cpu: 2}}]}
"""


@pytest.mark.parametrize("kind", TROUBLE_KINDS)
def test_each_kind_of_trouble_gives_a_file_that_runs_and_every_fault_ends(kind):
    baseline = run_baseline(scenario(f"{ODD}    search: {{kinds: [{kind}], longest: 20s}}"))
    for seed in range(1, 9):
        varied = variant(baseline, seed)
        again = Scenario.parse(varied.to_data())
        assert plan(again).fleet.timeline == plan(varied).fleet.timeline
        assert len(varied.events) > 1
        assert not reductions.unended_faults(varied.to_data())
        for event in varied.events:
            if event.action in ("api_server", "fault", "partition", "restart"):
                assert 0 < event.length <= 20
            assert event.at + (event.length or 0) + 599 <= varied.until
    assert run(varied).summary["pods"]["scheduled"] > 0


def test_the_budget_bounds_what_is_added():
    baseline = run_baseline(
        scenario(f"{ODD}    search: {{events: 2, kinds: [outage], clusters: [eu-1], timing: false}}")
    )
    for seed in range(1, 21):
        varied = variant(baseline, seed)
        added = [event for event in varied.events if event.api_server]
        assert 1 <= len(added) == len(varied.events) - 1 <= 2
        assert {event.cluster for event in added} == {"eu-1"}
        assert (varied.targets, list(varied.settings)) == (baseline.scenario.targets, ["settle"])


def test_with_no_events_only_the_timing_varies():
    baseline = run_baseline(scenario(f"{ODD}    search: {{events: 0}}"))
    varied = [variant(baseline, seed) for seed in range(1, 11)]
    assert all(each.events == baseline.scenario.events for each in varied)
    assert len({each.settings.get("watch-lag") for each in varied}) > 2
    assert len({each.targets[0].latency for each in varied}) > 2


def test_taking_groups_apart_changes_no_pods_fate():
    def fates(result):
        return {name: (row.scheduled, row.cluster, row.node) for name, row in result.pods.items()}

    apart = Scenario.parse(reductions.ungrouped(plan(scenario(ODD))))
    assert [target.name for target in apart.targets] == ["eu-0", "eu-1", "us"]
    assert fates(run(apart)) == fates(run(ODD))


def test_shrinking_gets_through_sources_workflows_and_mixes():
    failing = scenario(f"{ODD}      - {{cluster: hq, failBinds: 3}}")
    small, finding = smallest([failing], "double-bind")
    assert Size.of(small) == (2, 1, 1)
    assert run(small).found("double-bind") == [finding]


def test_shrinking_never_keeps_half_of_a_trouble():
    outage = scenario("""
        targets: [{name: t, nodes: [{name: node, allocatable: {cpu: 4}}]}]
        workload: [{name: web, at: 1s, requests: {cpu: 1}}]
        events:
          - {at: 0s, cluster: t, create: {webhooks: [{name: freeze}]}}
          - {at: 0s, cluster: t, patch: {kind: Node, name: node, unschedulable: true}}
          - {at: 5s, cluster: t, patch: {kind: Node, name: node, unschedulable: false}}
          - {at: 40s, cluster: t, delete: {kind: ValidatingWebhook, name: freeze}}
    """)
    small, _ = smallest([outage], "missing-status")
    assert [event.action for event in small.events] == ["create", "delete"]
