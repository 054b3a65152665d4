"""A cause's words name all that must change, and nothing that would not help."""

import pytest

from bench.queued_fleets import draw_fleet
from tests.clusters.systems.kueue.manifests import flavor, in_one_cluster, job, local_queue, manifest
from tests.support import run
from tests.towtank.systems.kueue.test_advice import drawn
from tests.towtank.systems.kueue.test_quota_causes import FAIR, SHARED, STRICT, cause_of, groups, seconds_of, team
from towtank.advising.change import applied
from towtank.scenario.model import Scenario

TOPOLOGY = manifest("Topology", "t", "levels: [{nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]")
IN_RACKS = manifest("ResourceFlavor", "plain", "nodeLabels: {pool: p}, topologyName: t")
ONE_RACK = "annotations: {kueue.x-k8s.io/podset-required-topology: rack}"


def with_change(result, *names):
    changes = drawn(result.scenario)[1]
    return run(applied(result.scenario, [each for name, each in changes.items() if name.startswith(names)]))


def two_racks(more=""):
    """A small job of the queue a spoils each rack until 60 s, and j of the queue b needs a whole one."""
    racks = [f"{{name: {name}, count: 2, labels: {{pool: p, rack: {name}}}, allocatable: {{cpu: 8}}}}" for name in "rs"]
    small = [job(name, 1, f"runFor: 60s, spec: {{nodeSelector: {{rack: {name}}}}}", "a") for name in "rs"]
    return run(f"""
        until: 200s
        targets:
          - name: c
            nodes: [{", ".join(racks)}]
            manifests: [{TOPOLOGY}, {IN_RACKS}, {team("a", 16, more)}, {team("b", 16, more)}]
        workload: [{", ".join(small)}, {job("j", 8, f"at: 10s, gang: 2, runFor: 5s, {ONE_RACK}", "b")}]
    """)


@pytest.mark.parametrize("change", ["one-cohort-plain", "keep-trying-b"])
def test_a_job_that_nothing_wakes_is_no_longer_said_to_lack_room(change):
    before = two_racks()
    assert seconds_of(before, "j-0") == {"topology": 50, "not-woken": 140}
    assert cause_of(before, "topology")["facts"][0]["rule"] == "fragmented"
    assert [each.pod for each in before.findings if each.check == "not-woken"] == ["j"]
    assert with_change(before, change).jobs["j"].started < 70


def test_a_job_that_its_cohort_wakes_is_not_said_to_sleep():
    result = two_racks(SHARED)
    assert "not-woken" not in [each["cause"] for each in result.summary["causes"]]


def test_the_wait_for_kueues_next_try_in_a_topology_is_no_routine():
    result = run(Scenario.parse(draw_fleet(150)))
    assert cause_of(result, "admission")["longest"]["seconds"] < 10
    assert "fits" in [fact["rule"] for fact in cause_of(result, "topology")["facts"]]


@pytest.mark.parametrize(("quota", "kind"), [(8, "closed-queue"), (2, "queue-quota")])
def test_a_held_worker_is_blamed_if_it_could_start_the_job(quota, kind):
    before = run(f"""
        system: multikueue
        until: 60s
        sources: [{{name: m, queues: [{{name: a, quota: {{cpu: 64}}}}]}}]
        targets:
          - {{name: east, nodes: [{{name: n, allocatable: {{cpu: 4}}}}], queues: [{{name: a, quota: {{cpu: 4}}}}]}}
          - name: west
            nodes: [{{name: n, allocatable: {{cpu: 8}}}}]
            manifests: [{flavor()}, {team("a", quota, "stopPolicy: Hold")}]
        workload: [{{name: j, queue: a, count: 2, every: 5s, runFor: 50s, requests: {{cpu: 4}}}}]
    """)
    assert before.summary["causes"][0]["cause"] == kind
    if kind == "closed-queue":
        assert with_change(before, "open-a").jobs["j-1"].started < 10


def test_limits_that_bind_together_are_raised_together():
    lab = manifest("Cohort", "lab", f"parentName: all, {groups(0, 'borrowingLimit: 1')}")
    queues = [lab, team("a", 4, "cohortName: lab", "borrowingLimit: 2"), team("b", 16, SHARED, "lendingLimit: 2")]
    before = in_one_cluster([flavor(), *queues], [job("j", 4, "count: 2, runFor: 50s", "a")], until="40s")
    assert (
        "together with the borrowingLimit of the Cohort lab and the lendingLimit of the ClusterQueue b"
        in cause_of(before, "borrowing-limit")["remedy"]
    )
    for name in ("borrow-a", "borrow-all-a"):
        assert run(applied(before.scenario, [drawn(before.scenario)[1][name]])).jobs["j-1"].started < 5


def test_only_one_of_two_rivals_is_to_get_a_higher_weight():
    queues = [manifest("Cohort", "all", groups(4)), team("a", 0, SHARED), team("b", 0, SHARED)]
    jobs = [job(name, 2, "count: 6, every: 1s, runFor: 20s", name) for name in "ab"]
    before, changes = drawn(in_one_cluster([FAIR, flavor(), *queues], jobs).scenario)
    assert cause_of(before, "fair-share")["remedy"].startswith("raise the fairSharing weight of only one of a and b in")
    assert len([name for name in changes if name.startswith("weight-")]) == 1


def test_passing_a_head_is_not_offered_alone_where_the_nodes_are_full():
    jobs = [job("mine", 8, "runFor: 100s", "a"), job("head", 8, "at: 2s", "a"), job("j", 2, "at: 4s", "a")]
    before = in_one_cluster([flavor(), team("a", 12, STRICT)], jobs, cpu=8, until="60s")
    assert "BestEffortFIFO in c, and add nodes" in cause_of(before, "blocked-head")["remedy"]
    assert with_change(before, "best-effort-a").jobs["j"].started is None
    assert with_change(before, "best-effort-a", "more-c-n-2").jobs["j"].started < 10


def test_the_flavour_is_named_if_the_queue_has_several():
    def quota(name, cpu):
        return f"{{name: {name}, resources: [{{name: cpu, nominalQuota: {cpu}}}]}}"

    both = f"resourceGroups: [{{coveredResources: [cpu], flavors: [{quota('small', 1)}, {quota('large', 4)}]}}]"
    queue = manifest("ClusterQueue", "cq", f"namespaceSelector: {{}}, {both}")
    manifests = [flavor("small"), flavor("large"), queue, local_queue()]
    before = in_one_cluster(manifests, [job("j", 4, "count: 2, runFor: 50s")], until="40s")
    assert "for cpu of the flavour large in c" in cause_of(before, "queue-quota")["remedy"]
    assert with_change(before, "quota-cq").jobs["j-1"].started < 5


@pytest.mark.parametrize(("cpu", "is_offered"), [(4, True), (6, False)])
def test_preemption_is_offered_to_an_urgent_job_that_would_not_have_to_borrow(cpu, is_offered):
    jobs = [job("low", 8, "runFor: 100s", "a"), job("j", cpu, "at: 5s, workloadPriority: 100", "a")]
    before = in_one_cluster([flavor(), team("a", 4, SHARED), team("b", 4, SHARED)], jobs, until="60s")
    assert cause_of(before, "cohort-quota")["remedy"].startswith("set withinClusterQueue") == is_offered
    if is_offered:
        assert with_change(before, "preempt-a").jobs["j"].started < 50


@pytest.mark.parametrize(("quota", "kind"), [(16, "topology"), (8, "queue-quota")])
def test_a_cordoned_node_is_named_where_it_would_hold_the_job(quota, kind):
    def played(events):
        return run(f"""
            until: 60s
            targets:
              - name: c
                nodes: [{{name: n, count: 2, labels: {{pool: p, rack: r}}, allocatable: {{cpu: 8}}}}]
                manifests: [{TOPOLOGY}, {IN_RACKS}, {team("a", quota)}]
            workload: [{job("j", 8, "at: 5s, count: 2, every: 5s, runFor: 50s", "a")}]
            events: [{{at: 1s, cluster: c, patch: {{kind: Node, name: n-1, unschedulable: true}}}}, {events}]
        """)

    remedy = cause_of(played(""), kind)["remedy"]
    assert "uncordon the node n-1 in c" in remedy
    assert "add nodes" not in remedy
    if kind == "topology":
        assert (
            played("{at: 20s, cluster: c, patch: {kind: Node, name: n-1, unschedulable: false}}").jobs["j-1"].started
            < 25
        )


@pytest.mark.parametrize("held", [0, 4], ids=["it never fits", "its own quota is in use"])
@pytest.mark.parametrize(
    ("of_queue", "of_cohort", "lenders", "lender_cohorts"),
    [(2, 1, "b", "lab"), (2, 3, "b", "lab"), (2, 4, "b", ""), (4, 1, "", "lab")],
    ids=["both keep", "the cohort would keep next", "the cohort would pass it on", "the queue lends enough"],
)
def test_each_lending_limit_between_the_idle_quota_and_the_job_is_named(
    held, of_queue, of_cohort, lenders, lender_cohorts
):
    lab = manifest("Cohort", "lab", f"parentName: all, {groups(0, f'lendingLimit: {of_cohort}')}")
    queues = [lab, team("a", held, SHARED), team("b", 16, "cohortName: lab", f"lendingLimit: {of_queue}")]
    jobs = [job("mine", held, "runFor: 100s", "a"), job("j", 4, "at: 10s, runFor: 5s", "a")]
    before = in_one_cluster([flavor(), *queues], jobs, until="60s")
    [fact] = cause_of(before, "lending-limit")["facts"]
    assert (fact["lenders"], fact["lender_cohorts"]) == (lenders, lender_cohorts)
    assert with_change(before, "lend-to-a").pod("j").scheduled < 15


RECLAIMS = f"{SHARED}, preemption: {{reclaimWithinCohort: Any}}"


@pytest.mark.parametrize(("cpu", "ratio"), [(2, "2.00"), (5, "5.00")])
def test_a_weight_is_raised_until_it_outweighs_a_rival_that_borrows_little(cpu, ratio):
    queues = [manifest("Cohort", "all", groups(cpu)), team("a", 0, RECLAIMS), team("b", 4, SHARED)]
    jobs = [job("rival", 5, "runFor: 100s", "b"), job("j", cpu, "at: 10s, runFor: 5s", "a")]
    before = in_one_cluster([FAIR, flavor(), *queues], jobs, until="60s")
    assert cause_of(before, "fair-share")["facts"][0]["share_ratio"] == ratio
    assert with_change(before, "weight-a").pod("j").scheduled < 50


def test_fair_sharing_is_not_blamed_for_what_a_rival_borrows_within_its_own_cohort():
    lab = manifest("Cohort", "lab", f"parentName: all, {groups(4)}")
    queues = [lab, team("a", 0, RECLAIMS), team("b", 0, "cohortName: lab")]
    jobs = [job("rival", 4, "runFor: 100s", "b"), job("j", 2, "at: 10s, runFor: 5s", "a")]
    assert seconds_of(in_one_cluster([FAIR, flavor(), *queues], jobs, until="60s"), "j") == {"cohort-quota": 50}
