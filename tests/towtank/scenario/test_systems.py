"""One scenario on every system."""

import csv

import pytest

from tests.support import run, scenario
from towtank.errors import InputError
from towtank.scenario.fleet import plan
from towtank.scenario.load import built_in

SYSTEMS = ("admiralty", "multikueue", "central")
GANGS = """
targets: [{name: t, count: 2, nodes: [{name: n, allocatable: {cpu: 4}}]}]
workload:
  - {name: first, gang: 2, at: 1s, runFor: 5s, requests: {cpu: 2}, workflow: flow}
  - {name: second, gang: 2, runFor: 5s, requests: {cpu: 2}, workflow: flow, after: [first]}
"""


def warnings(source, system):
    return "\n".join(plan(scenario(source).changed(system=system)).warnings)


@pytest.mark.parametrize("system", SYSTEMS)
def test_jobs_run_on_every_system_and_the_run_ends_when_they_are_done(system, tmp_path):
    result = run(GANGS, system=system, out=tmp_path)
    first, second = result.jobs.values()
    assert result.pod("first-0").created == first.created == 1
    assert first.started == max(result.pod(f"first-{index}").first_bind for index in (0, 1))
    assert second.created == pytest.approx(first.finished, abs=0.1)
    assert result.summary["modelSeconds"] == pytest.approx(second.finished + 5, abs=0.1)
    assert result.summary["workflows"][0]["finished"] == 4
    assert (result.pod("first-0").cluster != result.pod("first-1").cluster) == (system == "admiralty")
    with (tmp_path / "jobs.csv").open() as file:
        header, *rows = csv.reader(file)
    assert header[:8] == ["name", "created", "admitted", "cluster", "started", "finished", "evictions", "runs"]
    assert [(row[0], bool(row[2]), row[7]) for row in rows] == [
        (name, system == "multikueue", "1") for name in result.jobs
    ]
    assert scenario(tmp_path).system == system


def test_under_admiralty_the_replacement_of_a_jobs_pod_has_a_row_of_its_own():
    result = run(GANGS + "events: [{at: 5s, deletePod: first-0}]")
    assert result.pod("first-0").deleted < result.pod("first-0.1").created < result.jobs["first"].finished


def test_a_job_that_its_cluster_refuses_ends_at_once():
    result = run("{targets: [{name: t}], workload: [{name: a, cluster: t, namespace: none, gang: 2, runFor: 1s}]}")
    assert result.summary["pods"]["refused"] == 2
    assert result.summary["modelSeconds"] < 6


@pytest.mark.parametrize("system", SYSTEMS[1:])
def test_every_built_in_scenario_can_be_planned_for_the_other_systems(system):
    for name in built_in():
        if not name.startswith("capacity"):
            fleet = plan(scenario(name).changed(system=system)).fleet
            assert all(cluster.has(system) for cluster in fleet.clusters if cluster.is_source)


def test_what_is_supplied_or_left_out_is_said():
    assert "each worker gets a queue 'default'" in warnings(GANGS, "multikueue")
    assert "Admiralty knows no gangs" in warnings(GANGS, "admiralty")
    assert warnings(GANGS, "central") == ""
    assert "has no queues" in warnings("job-ttl", "central")
    assert "switches of multikueue do nothing under central: no-watch-timeout" in warnings("hung-watch", "central")
    restart = GANGS + "events: [{cluster: source, restart: proxy-scheduler}]"
    assert "central has no proxy-scheduler, so this is left out: events[0]" in warnings(restart, "central")


@pytest.mark.parametrize("system", SYSTEMS[:2])
@pytest.mark.parametrize("queues", ["[{name: other, quota: {cpu: 9}}]", "[]"])
@pytest.mark.parametrize(
    "joins", ["queue: team", "labels: {kueue.x-k8s.io/queue-name: team}", "queue: team, cluster: t"]
)
def test_a_fleet_with_kueue_is_supplied_no_queue(system, queues, joins):
    text = f"""
    until: 20s
    sources: [{{name: s, queues: {queues}}}]
    targets: [{{name: t, queues: {queues}, nodes: [{{name: n, allocatable: {{cpu: 4}}}}]}}]
    workload: [{{name: a, requests: {{cpu: 1}}, {joins}}}]
    """
    result = run(text, system=system)
    assert result.waiting == ["a"]
    assert "the queue team does not exist" in " ".join(result.story("a").split())


def test_the_supplied_queue_sends_pods_only_where_a_node_suits_them():
    result = run("""
    system: multikueue
    targets:
      - {name: tainted, nodes: [{name: n, taints: [{key: gpu, effect: NoSchedule}], allocatable: {cpu: 64}}]}
      - {name: full, nodes: [{name: n, allocatable: {cpu: 4}, running: [{name: old, requests: {cpu: 4}}]}]}
      - {name: free, nodes: [{name: n, allocatable: {cpu: 4}}]}
    workload: [{name: p, count: 4, requests: {cpu: 1}}]
    """)
    assert {pod.cluster for pod in result.pods.values()} == {"free"}


@pytest.mark.parametrize("system", SYSTEMS[1:])
def test_proxy_constraints_still_choose_among_clusters(system):
    source = """
    targets:
      - {name: us, nodes: [{name: n, labels: {region: us}, allocatable: {cpu: 64}}]}
      - {name: eu, nodes: [{name: n, labels: {region: eu}, allocatable: {cpu: 4}}]}
    workload:
      - name: p
        count: 3
        requests: {cpu: 1}
        annotations: {multicluster.admiralty.io/proxy-pod-scheduling-constraints: "nodeSelector: {region: eu}"}
    """
    assert {pod.cluster for pod in run(source, system=system).pods.values()} == {"eu"}


@pytest.mark.parametrize(
    ("entries", "problem"),
    [
        ("{name: a, kind: Deployment, gang: 2}", "goes with the kinds Job and PodGroup"),
        ("{name: a, kind: PodGroup}", "gang: is missing"),
        ("{name: a, gang: 2}, {name: a-1}", "another group has a pod named a-1"),
        ("{name: a, queue: q, labels: {kueue.x-k8s.io/queue-name: r}}", "differs from the label"),
    ],
)
def test_a_gang_that_cannot_be_meant_is_an_error(entries, problem):
    with pytest.raises(InputError, match=problem):
        run(f"{{targets: [{{name: t}}], workload: [{entries}]}}")


def test_a_misspelt_system_gets_a_suggestion():
    with pytest.raises(InputError, match=r"--system: .* did you mean .multikueue"):
        run(GANGS, system="multiqueue")


DIRECT = """
until: 3m
targets: [{name: c, nodes: [{name: n, allocatable: {cpu: 1}}], queues: [{name: q, quota: {cpu: 1}}]}]
workload:
  - {name: job, cluster: c, queue: q, gang: 1, count: 2, runFor: 70s, requests: {cpu: 1}}
"""


@pytest.mark.parametrize(
    "reason",
    [
        "sources: [{name: hub}]",
        "  - {name: placed}",
        "events: [{at: 1s, cluster: c, restart: candidate-scheduler}]",
        "events: [{at: 1s, cluster: source, apiServer: down, for: 1s}]",
    ],
)
def test_admiralty_runs_only_if_something_concerns_it(reason):
    without, beside = run(DIRECT), run(DIRECT + reason)
    assert "admiralty-agent" not in without.summary["apiCalls"]["byComponent"]
    assert "admiralty-agent" in beside.summary["apiCalls"]["byComponent"]
    assert without.jobs == beside.jobs
