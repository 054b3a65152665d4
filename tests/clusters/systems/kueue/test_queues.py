"""Jobs and groups of pods in one cluster's queues."""

import pytest

from tests.support import records, run
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.errors import InputError

BIG_NODE = "[{name: node, allocatable: {cpu: 64}}]"


def job(name, cpu, more="", queue="q"):
    return f"{{name: {name}, cluster: c, queue: {queue}, requests: {{cpu: {cpu}}}, {more}}}"


def cluster(queues, *jobs, nodes=BIG_NODE, events="", until="5m", **changes):
    return run(
        f"""
        until: {until}
        targets: [{{name: c, nodes: {nodes}, queues: [{queues}]}}]
        workload: [{", ".join(jobs)}]
        events: [{events}]
        """,
        **changes,
    )


def starts(result):
    return {name: each.started and int(each.started) for name, each in result.jobs.items()}


def evictions(result):
    return [(each.job, each.reason, each.preemptor) for each in records(result, log.WorkloadEvicted)]


@pytest.mark.parametrize(("kind", "start"), [("Job", 12), ("PodGroup", 11)])
def test_a_gang_waits_until_all_of_its_pods_have_quota(kind, start):
    result = cluster(
        "{name: q, quota: {cpu: 4}}",
        job("small", 1, f"kind: {kind}, gang: 1, runFor: 10s"),
        job("gang", 1, f"kind: {kind}, gang: 4, at: 1s, runFor: 5s"),
    )
    assert [int(result.pod(f"gang-{index}").scheduled) for index in range(4)] == [start] * 4
    assert [result.pod(f"gang-{index}").created for index in range(4)] == [1] * 4
    assert result.jobs["gang"].finished > start + 5


def test_a_queue_borrows_no_more_than_the_rest_of_its_cohort_lends():
    queues = "{name: q, quota: {cpu: 2}, cohort: all}, {name: r, quota: {cpu: 4}, cohort: all, lendingLimit: {cpu: 1}}"
    result = cluster(queues, job("a", 1, "count: 4, every: 1s"), job("b", 3, "at: 9s", queue="r"), until="20s")
    assert starts(result) == {"a-0": 0, "a-1": 1, "a-2": 2, "a-3": None, "b": 9}


FLAVORS = """{name: q, flavors: [
    {name: spot, quota: {cpu: 2}, nodeLabels: {tier: spot}, tolerations: [{key: spot, operator: Exists}]},
    {name: fixed, quota: {cpu: 4}, nodeLabels: {tier: fixed}}]}"""
TIERS = """[{name: spot, labels: {tier: spot}, taints: [{key: spot, effect: NoSchedule}], allocatable: {cpu: 8}},
    {name: fixed, labels: {tier: fixed}, allocatable: {cpu: 8}}]"""


@pytest.mark.parametrize("kind", ["Job", "Pod"])
def test_flavours_are_tried_in_order_and_send_pods_to_their_nodes(kind):
    picky = job("picky", 2, f"kind: {kind}, spec: {{nodeSelector: {{tier: fixed}}}}")
    result = cluster(FLAVORS, picky, job("a", 2, f"kind: {kind}, at: 1s, count: 3, every: 1s"), nodes=TIERS, until="9s")
    assert [pod.node for pod in result.pods.values()] == ["fixed", "spot", "fixed", ""]
    last = records(result, log.WorkloadWritten, pod="a-2")[-1]
    assert last.reasons == tuple(
        Reason("WaitingForQuota", "q", name, "cpu", missing=2000) for name in ("fixed", "spot")
    )
    assert last.message == (
        "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor fixed, 2 more needed, "
        "insufficient unused quota for cpu in flavor spot, 2 more needed"
    )


def test_preemption_spares_the_victims_that_it_turns_out_not_to_need():
    result = cluster(
        "{name: q, quota: {cpu: 4}, preemption: {withinClusterQueue: LowerPriority}}",
        job("least", 1, "workloadPriority: 1"),
        job("middle", 3, "workloadPriority: 2"),
        job("urgent", 3, "at: 5s, workloadPriority: 3, runFor: 5s"),
    )
    assert evictions(result) == [("middle", "Preempted", "urgent")]
    assert (result.jobs["middle"].runs, result.pod("middle").binds, result.pod("middle").deleted) == (2, 2, None)


@pytest.mark.parametrize(
    ("borrow", "evicted"),
    [("{policy: Never}", 0), ("{policy: LowerPriority}", 1), ("{policy: LowerPriority, maxPriorityThreshold: 0}", 0)],
)
def test_a_borrower_preempts_another_only_if_its_queue_allows_that(borrow, evicted):
    policy = f"{{reclaimWithinCohort: Any, borrowWithinCohort: {borrow}}}"
    queues = f"""{{name: q, quota: {{cpu: 0}}, cohort: all, preemption: {policy}}},
        {{name: r, quota: {{cpu: 0}}, cohort: all}}, {{name: pool, quota: {{cpu: 4}}, cohort: all}}"""
    result = cluster(queues, job("low", 4, "priority: 1", "r"), job("high", 4, "at: 2s, priority: 2"), until="9s")
    assert len(evictions(result)) == evicted


def test_a_job_whose_pods_do_not_all_start_is_evicted_and_comes_back_ever_later():
    result = cluster("{name: q, quota: {cpu: 99}}", job("a", 40, "gang: 2"), settings={"wait-for-pods-ready": "10s"})
    assert [int(each.at) for each in records(result, log.WorkloadEvicted, reason="PodsReadyTimeout")] == [10, 80, 210]
    assert result.jobs["a"].runs == 0


@pytest.mark.parametrize(("block", "start"), [(False, 1), (True, 21)])
def test_block_admission_holds_every_queue_until_admitted_pods_are_ready(block, start):
    result = cluster(
        "{name: q, quota: {cpu: 99}}, {name: r, quota: {cpu: 1}}",
        job("large", 70),
        job("next", 1, "at: 1s", "r"),
        events="{at: 20s, cluster: c, addNodes: [{name: vast, allocatable: {cpu: 99}}]}",
        settings={"block-admission": block},
    )
    assert starts(result)["next"] == start


def test_a_local_queue_leads_to_its_cluster_queue_and_nothing_else_does():
    queue = "{name: q, quota: {cpu: 4}, localQueues: [ml/team]}"
    labelled = "{name: b, cluster: c, labels: {kueue.x-k8s.io/queue-name: q}}"
    result = cluster(queue, job("a", 1, "namespace: ml", "team"), labelled, until="5s")
    assert result.waiting == ["b"]
    assert records(result, log.WorkloadWritten, pod="b")[-1].message == "LocalQueue q doesn't exist"
    elsewhere = cluster(queue, job("a", 1, queue="team"), until="5s")
    assert elsewhere.waiting == ["a"]
    assert "c has no queue 'team' for the namespace default" in elsewhere.summary["warnings"][0]


def test_a_lost_pod_is_replaced_after_a_backoff_and_its_job_keeps_the_quota():
    result = cluster(
        "{name: q, quota: {cpu: 2}}",
        job("a", 1, "gang: 2, runFor: 20s"),
        job("b", 1, "at: 1s"),
        events="{at: 5s, deletePod: a-1}",
    )
    assert (result.pod("a-1").binds, int(result.pod("a-1").finished), result.jobs["a"].runs) == (2, 35, 1)
    # The pod that finished first gave its share back early.
    assert starts(result)["b"] == 22


def test_a_deleted_job_takes_its_pods_and_its_quota_with_it():
    result = cluster(
        "{name: q, quota: {cpu: 2}}",
        job("a", 1, "gang: 2, runFor: 1h"),
        job("b", 2, "at: 1s"),
        events="{at: 5s, cluster: c, delete: {kind: Job, name: a}}",
    )
    assert (int(result.pod("a-0").deleted), starts(result)["b"], result.jobs["a"].finished) == (5, 6, None)
    assert len(records(result, log.PodWritten, by="garbage-collector", gone=True)) == 2
    assert result.summary["modelSeconds"] < 15


@pytest.mark.parametrize(
    ("queue", "problem"),
    [
        ("{name: q}", "quota: is missing"),
        ("{name: q, quota: {cpu: 1}, borrowingLimit: {cpu: 1}}", "only within a cohort"),
        ("{name: q, cohort: all, quota: {cpu: 1}, lendingLimit: {cpu: 2}}", "is above the quota"),
        ("{name: q, quota: {cpu: 1}, flavors: [{name: f, quota: {cpu: 1, memory: 1}}]}", "all the same ones"),
    ],
)
def test_a_queue_that_kueue_would_refuse_is_an_error(queue, problem):
    with pytest.raises(InputError, match=problem):
        cluster(queue)
