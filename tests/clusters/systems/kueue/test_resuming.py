"""Jobs that already run, or already wait, at time zero."""

import pytest

from tests.clusters.systems.kueue.test_jobs import PREEMPTS, K, assert_causes_add_up, job, starts, with_quota
from tests.support import records, run, scenario
from towtank.clusters.fleet import log
from towtank.errors import InputError
from towtank.scenario.fleet import plan

RACKS = f"""
    targets:
      - name: c
        nodes:
          - {{name: a, labels: {{rack: a, pool: p}}, allocatable: {{cpu: 2}}}}
          - {{name: b, labels: {{rack: b, pool: p}}, allocatable: {{cpu: 2}}}}
        manifests:
          - {{apiVersion: {K}/v1beta2, kind: Topology, metadata: {{name: t}}, spec: {{levels: [{{nodeLabel: rack}}]}}}}
          - apiVersion: {K}/v1beta2
            kind: ResourceFlavor
            metadata: {{name: racks}}
            spec: {{nodeLabels: {{pool: p}}, topologyName: t}}
          - {{apiVersion: {K}/v1beta2, kind: ResourceFlavor, metadata: {{name: spare}}}}
          - apiVersion: {K}/v1beta2
            kind: ClusterQueue
            metadata: {{name: cq}}
            spec:
              namespaceSelector: {{}}
              resourceGroups:
                - coveredResources: [cpu]
                  flavors:
                    - {{name: racks, resources: [{{name: cpu, nominalQuota: 9}}]}}
                    - {{name: spare, resources: [{{name: cpu, nominalQuota: 0}}]}}
          - {{apiVersion: {K}/v1beta2, kind: LocalQueue, metadata: {{name: q}}, spec: {{clusterQueue: cq}}}}
    workload: [JOBS]
"""


@pytest.mark.parametrize("nodes", ["[n, n, n]", "[n]", "[]"])
def test_a_running_job_holds_its_quota_until_the_rest_of_its_run_is_over(nodes):
    """It holds 3 cores of a quota of 2, which may have been lowered since. 60 of its 100 seconds are over."""
    old = job("old", f"gang: 3, runFor: 100s, running: {{admittedAgo: 60s, nodes: {nodes}}}")
    result = with_quota(2, job("new", "runFor: 1s"), old)
    row = result.jobs["old"]
    assert (round(row.finished), row.runs, row.cluster_queue, starts(result)["new"]) == (41, 1, "q", 42)
    assert (min(record.at for record in result.records), result.findings) == (0, [])


def test_the_job_that_was_admitted_last_is_preempted_and_then_runs_from_the_start():
    result = with_quota(
        2,
        job("early", "runFor: 2h, running: {admittedAgo: 1h, left: 500s, nodes: [n]}"),
        job("late", "runFor: 100s, running: {admittedAgo: 50s, nodes: [n]}"),
        job("urgent", "at: 10s, runFor: 20s, workloadPriority: 9"),
        queue=PREEMPTS,
    )
    early, late = result.jobs["early"], result.jobs["late"]
    assert (early.evictions, round(early.finished), late.evictions, late.runs) == (0, 501, 1, 2)
    assert late.finished == pytest.approx(10 + 20 + 100, abs=5)


@pytest.mark.parametrize("limit", ["activeDeadline: 90s", f"jobLabels: {{{K}/max-exec-time-seconds: 90}}"])
def test_the_time_before_zero_counts_against_a_jobs_limit(limit):
    old = job("old", f"runFor: 1h, {limit}, running: {{admittedAgo: 60s, nodes: [n]}}")
    result = with_quota(1, old, job("new", "runFor: 1s"))
    assert (result.jobs["old"].outcome, 30 <= starts(result)["new"] <= 32) == ("lost", True)


def test_a_running_job_goes_on_with_the_completions_that_it_has_left():
    """Of five, two are done, and two have run 4 of their 10 seconds."""
    result = with_quota(2, job("j", "gang: 2, completions: 5, runFor: 10s, running: {admittedAgo: 14s, succeeded: 2}"))
    assert starts(result) == {"j-2": 0, "j-3": 0, "j-4": 7}


def test_a_run_time_that_varies_is_drawn_given_how_long_the_job_has_lasted():
    """The exponential distribution has no memory, so the mean of what is left is still 100 s."""
    entry = job("j", "count: 200, runFor: {distribution: exponential, mean: 100s}, running: {admittedAgo: 500s}")
    [entry] = scenario(RACKS.replace("JOBS", entry)).workload
    left = [arrival.gang.running.pod_sets[0].left for arrival in entry.build("c", 1).arrivals]
    assert sum(left) / len(left) == pytest.approx(100, rel=0.2)


@pytest.mark.parametrize("where", ["cluster: c", "source: source"])
def test_jobs_that_already_wait_go_in_the_order_of_their_age(where):
    ages = {"young": "age: 1s", "new": "at: 0s", "oldest": "age: 2h", "old": "age: 1h"}
    entries = (
        f"{{name: {name}, {where}, queue: q, requests: {{cpu: 1}}, runFor: 9s, {age}}}" for name, age in ages.items()
    )
    result = run(
        f"""
        system: multikueue
        sources: [{{name: source, queues: [{{name: q, quota: {{cpu: 1}}}}]}}]
        targets: [{{name: c, nodes: [{{name: n, allocatable: {{cpu: 8}}}}], queues: [{{name: q, quota: {{cpu: 1}}}}]}}]
        workload: [{", ".join(entries)}]
        """
    )
    assert sorted(ages, key=starts(result).get) == ["oldest", "old", "young", "new"]
    assert_causes_add_up(result)


DISPATCHED = f"""
    system: multikueue
    sources: [{{name: manager, queues: [{{name: q, quota: {{cpu: 2}}}}]}}]
    targets:
      - {{name: a, nodes: [{{name: n, allocatable: {{cpu: 8}}}}], queues: [{{name: q, quota: {{cpu: 2}}, {PREEMPTS}}}]}}
      - {{name: b, nodes: [{{name: n, allocatable: {{cpu: 8}}}}], queues: [{{name: q, quota: {{cpu: 2}}}}]}}
    workload:
      - {{name: old, queue: q, gang: 2, requests: {{cpu: 1}}, runFor: 50s,
         running: {{worker: a, admittedAgo: 30s, nodes: [n, n]}}}}
"""


def test_a_job_that_runs_on_a_worker_holds_its_managers_quota_too():
    result = run(DISPATCHED + "      - {name: new, queue: q, requests: {cpu: 1}, runFor: 1s}")
    old = result.jobs["old"]
    assert (old.cluster, old.runs, round(old.finished), starts(result)["new"]) == ("a", 1, 22, 23)
    assert (min(record.at for record in result.records), result.findings) == (0, [])
    assert_causes_add_up(result)


def test_it_goes_to_another_worker_when_its_own_preempts_it():
    urgent = "{name: urgent, cluster: a, at: 5s, queue: q, requests: {cpu: 2}, runFor: 1h, workloadPriority: 9}"
    result = run(f"{DISPATCHED}      - {urgent}")
    assert (result.jobs["old"].cluster, result.jobs["old"].runs, result.jobs["old"].outcome) == ("b", 2, "finished")


def test_a_running_job_keeps_its_domain_and_a_lost_pod_returns_there():
    same_rack = f"gang: 2, annotations: {{{K}/podset-required-topology: rack}}"
    old = job("old", f"{same_rack}, runFor: 100s, running: {{flavors: {{cpu: racks}}, nodes: [a, a]}}")
    events = "\n    events: [{at: 5s, cluster: c, delete: {kind: Pod, name: old-1}}]"
    result = run(RACKS.replace("JOBS", f"{old}, {job('new', f'at: 7s, {same_rack}, runFor: 1s')}") + events)
    bound = {write.name: write.node for write in records(result, log.PodWritten) if write.node}
    assert bound == {"old-0": "a", "old-1": "a", "new-0": "b", "new-1": "b", "old-1.1": "a"}


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ("running: {}", "whether the job's cpu is of racks or spare"),
        ("running: {flavors: {cpu: rack}}", "has no flavour 'rack'"),
        ("running: {flavors: {cpu: racks}}", "name all its nodes"),
        ("running: {nodes: [z]}", "c has no node 'z'"),
        ("running: {nodes: [a, b]}", "names 2 nodes for 1 running pods"),
        ("running: {clusterQueue: other}", "has no ClusterQueue 'other'"),
        ("gang: 3, running: {count: 2}", "runs 2 pods, and needs at least 3"),
        ("runFor: 1m, running: {admittedAgo: 2m}", "running.left: is missing"),
        ("age: 1m, running: {admittedAgo: 2m}", "created before it is admitted"),
        ("age: 1m, at: 5s", "such a job is there at time zero"),
        ("age: 1m, namespace: other", "c has no namespace 'other'"),
        ("kind: PodGroup, gang: 2, age: 1m", "goes with the kind Job"),
        ("gang: 2, podSets: [{name: a}]", "does not go with `podSets`"),
        ("podSets: [{name: a}, {name: a}]", "another pod set is named a"),
        ("podSets: [{name: a, runFor: 1s}, {name: b}]", "give all pod sets a run time, or none"),
        ("podSets: [{name: a, count: 2, minCount: 1}, {name: b, count: 2, minCount: 1}]", "on only one pod set"),
        (f"podSets: [{{name: a, annotations: {{{K}/podset-slice-size: 2}}}}]", "must be set together"),
        (f"gang: 2, jobAnnotations: {{{K}/job-min-parallelism: 2}}", "below the 2 that run at once"),
        (f"jobLabels: {{{K}/job-min-parallelism: 1}}", "is an annotation"),
        (f"jobLabels: {{{K}/max-exec-time-seconds: 1h}}", "whole number of seconds"),
        (f"jobAnnotations: {{{K}/elastic-job: true}}", "elastic jobs are not modelled"),
    ],
)
def test_a_job_that_cannot_be_as_it_is_described_is_refused(keys, problem):
    with pytest.raises(InputError, match=problem):
        plan(scenario(RACKS.replace("JOBS", job("j", keys))))
