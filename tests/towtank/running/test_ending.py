"""A run goes on until its work is done, and stops early only when what is left cannot progress."""

import pytest

from tests.support import run

NODE = "targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 4}}]}]"
SYSTEMS = ("admiralty", "multikueue", "central")


@pytest.mark.parametrize(
    "rest",
    [
        "workload: [{name: long, runFor: 9h}]",
        "workload: [{name: early, runFor: 1s}, {name: late, at: 9h, runFor: 1s}]",
        "workload: [{name: first, runFor: 1s}, {name: second, after: [first], at: 9h, runFor: 1s}]",
        "workload: [{name: slow, runFor: 1s}]\nsettings: {pod-start-time: 9h}",
        "workload: [{name: big, runFor: 1s, requests: {cpu: 8}}]\n"
        "events: [{at: 9h, cluster: eu, addNodes: [{name: large, allocatable: {cpu: 8}}]}]",
    ],
)
def test_hours_without_progress_are_no_reason_to_stop_while_something_is_to_come(rest):
    summary = run(f"{NODE}\n{rest}", system="central").summary
    assert (summary["ending"]["reason"], summary["work"]["unfinished"], summary["lowerBounds"]) == ("done", 0, [])
    assert summary["modelSeconds"] == pytest.approx(9 * 3600, abs=30)


def test_a_node_that_takes_hours_to_come_is_waited_for():
    result = run("""
        system: central
        targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 4}, autoscale: {max: 1, provisioningTime: 5h}}]}]
        workload: [{name: job, runFor: 1s, requests: {cpu: 1}}]
    """)
    assert result.wait(100) == pytest.approx(5 * 3600, abs=30)


def test_a_job_is_waited_for_through_the_longest_requeue_backoff():
    """Its quota is free but the node is not, so it is evicted every half hour until the other pod is done."""
    result = run("""
        targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 4}}], queues: [{name: q, quota: {cpu: 4}}]}]
        workload:
          - {name: other, cluster: eu, runFor: 8h, requests: {cpu: 4}}
          - {name: job, cluster: eu, queue: q, at: 1s, runFor: 1s, requests: {cpu: 4}}
    """)
    assert (result.jobs["job"].outcome, result.summary["ending"]["reason"]) == ("finished", "done")
    assert result.jobs["job"].evictions > 6


@pytest.mark.parametrize("system", SYSTEMS)
def test_work_that_can_never_start_ends_the_run_which_says_what_and_why(system):
    summary = run(f"{NODE}\nworkload: [{{name: huge, runFor: 1s, requests: {{cpu: 9}}}}]", system=system).summary
    assert (summary["ending"]["reason"], summary["work"]["stuck"]) == ("stuck", 1)
    assert "huge made no progress" in summary["ending"]["text"] and "cpu" in summary["ending"]["text"]


def test_a_pod_that_is_evicted_and_replaced_for_ever_does_not_keep_the_run_going():
    result = run("""
        targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 4}}], queues: [{name: q, quota: {cpu: 9}}]}]
        workload: [{name: huge, kind: Deployment, cluster: eu, queue: q, requests: {cpu: 9}}]
    """)
    assert result.summary["ending"]["reason"] == "stuck"
    assert 1 < len(result.pods) < 6


def test_a_pod_whose_cluster_is_down_for_good_does_not_keep_the_run_going():
    summary = run(
        f"{NODE}\nworkload: [{{name: job, runFor: 1m}}]\nevents: [{{at: 9s, cluster: eu, apiServer: down}}]",
        system="central",
    ).summary
    assert (summary["ending"]["reason"], summary["cost"]["completion"]["seconds"]) == ("stuck", None)


def test_a_job_that_outlives_every_spot_node_is_given_up_and_not_called_stuck():
    summary = run("""
        system: central
        targets: [{name: eu, nodes: [{name: n, meanLifetime: 5m, allocatable: {cpu: 4}, autoscale: {max: 1}}]}]
        workload: [{name: job, kind: Job, runFor: 10h, requests: {cpu: 4}}]
    """).summary
    assert (summary["ending"]["reason"], summary["work"]["cut"]) == ("gave-up", 1)
    assert summary["cost"]["lostWork"]["lostNodes"]["pods"] >= 100


@pytest.mark.parametrize(("limit", "length"), [("", 86400), ("until: 5h", 5 * 3600)])
def test_a_service_on_spot_nodes_is_watched_so_that_its_losses_show(limit, length):
    summary = run(f"""
        {limit}
        system: central
        targets: [{{name: eu, nodes: [{{name: n, meanLifetime: 1h, allocatable: {{cpu: 4}}, autoscale: {{max: 1}}}}]}}]
        workload: [{{name: web, kind: Deployment, requests: {{cpu: 4}}}}]
    """).summary
    assert summary["modelSeconds"] == pytest.approx(length, abs=300)
    assert summary["interrupted"] == 1 and summary["wait"]["max"] > 300


def test_steps_that_wait_for_a_lost_pod_are_never_submitted():
    summary = run(f"""
        system: central
        {NODE}
        workload: [{{name: first, runFor: 1h}}, {{name: second, after: [first], runFor: 1s}}]
        events: [{{at: 9s, cluster: eu, removeNodes: [n]}}]
    """).summary
    assert (summary["ending"]["reason"], summary["work"]["lost"], summary["work"]["neverSubmitted"]) == ("stuck", 1, 1)
