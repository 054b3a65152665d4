"""The Workload controller: stop policies, the maximum execution time, and waiting for pods to be ready."""

from itertools import pairwise

import pytest

from tests.clusters.systems.kueue.manifests import (
    ONE_QUEUE,
    PREFIX,
    applied,
    cluster_queue,
    configuration,
    flavor,
    in_one_cluster,
    job,
    local_queue,
)
from tests.support import records
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.objects.configuration import RequeuingStrategy
from towtank.clusters.systems.kueue.objects.workload import Eviction, Workload

EITHER_QUEUE = pytest.mark.parametrize("queue", [cluster_queue, local_queue])


def admissions(result, name):
    writes = records(result, log.WorkloadWritten, pod=name)
    return [round(new.at) for old, new in pairwise(writes) if new.admitted and not old.admitted]


def evictions(result):
    return [(round(each.at), each.reason, each.cause) for each in records(result, log.WorkloadEvicted)]


def messages(result, name):
    return [each.message for each in records(result, log.WorkloadWritten, pod=name) if each.message]


@EITHER_QUEUE
def test_hold_lets_admitted_work_go_on_and_admits_no_more_until_it_is_lifted(queue):
    result = in_one_cluster(
        ONE_QUEUE,
        [job("early", 1, "runFor: 30s"), job("late", 1, "at: 20s, runFor: 5s")],
        [applied(10, queue("stopPolicy: Hold")), applied(60, queue())],
    )
    assert evictions(result) == []
    assert result.jobs["late"].admitted == pytest.approx(60, abs=1.5)
    assert messages(result, "late") == [
        "ClusterQueue cq is inactive" if queue is cluster_queue else "LocalQueue q is inactive"
    ]


@pytest.mark.parametrize(
    ("queue", "reason"), [(cluster_queue, "ClusterQueueStopped"), (local_queue, "LocalQueueStopped")]
)
def test_hold_and_drain_evicts_and_the_job_starts_again(queue, reason):
    result = in_one_cluster(
        ONE_QUEUE,
        [job("first", 4, "runFor: 30s")],
        [applied(10, queue("stopPolicy: HoldAndDrain")), applied(60, queue())],
    )
    assert evictions(result) == [(10, reason, "")]
    assert admissions(result, "first") == pytest.approx([0, 60], abs=1)


def test_a_drained_job_needs_a_write_to_come_back_so_one_that_only_waited_in_its_local_queue_goes_first():
    result = in_one_cluster(
        ONE_QUEUE,
        [job(name, 4, f"at: {at}s, runFor: 30s") for name, at in (("drained", 0), ("waited", 5), ("last", 6))],
        [applied(10, local_queue("stopPolicy: HoldAndDrain")), applied(60, local_queue())],
    )
    assert admissions(result, "waited") == pytest.approx([60], abs=1)
    # After that it has its old place again.
    assert admissions(result, "drained") == pytest.approx([0, 91], abs=1.5)


def test_a_local_queue_on_hold_hides_its_workloads_from_a_drain_of_their_cluster_queue():
    stops = [applied(5, local_queue("stopPolicy: Hold")), applied(10, cluster_queue("stopPolicy: HoldAndDrain"))]
    result = in_one_cluster(ONE_QUEUE, [job("a", 4, "runFor: 30s")], [*stops, applied(20, local_queue())], until="25s")
    assert evictions(result) == [(20, "ClusterQueueStopped", "")]


def test_a_local_queue_on_hold_leaves_its_neighbour_alone():
    queues = [flavor(), cluster_queue(), local_queue("stopPolicy: Hold"), local_queue(name="open")]
    result = in_one_cluster(queues, [job("held"), job("free", queue="open")], until="10s")
    assert result.waiting == ["held"]


@pytest.mark.parametrize(
    ("missing", "message"),
    [(local_queue(), "LocalQueue q doesn't exist"), (cluster_queue(), "ClusterQueue cq doesn't exist")],
)
def test_a_workload_is_told_which_queue_is_missing_and_is_admitted_when_that_comes(missing, message):
    others = [cluster_queue(name="another"), *(each for each in ONE_QUEUE if each != missing)]
    result = in_one_cluster(others, [job("a", 1, "runFor: 1s")], [applied(20, missing)])
    assert messages(result, "a") == [message]
    assert result.jobs["a"].admitted == pytest.approx(20, abs=1.5)


def test_no_workload_goes_on_saying_that_a_queue_is_stopped_when_it_no_longer_is():
    queues = [flavor(), cluster_queue("stopPolicy: Hold"), local_queue()]
    result = in_one_cluster(queues, [job("a", 4, "count: 4")], [applied(10, cluster_queue())], until="20s")
    last = {each.pod: each.message for each in records(result, log.WorkloadWritten)}
    assert len(last) == 4
    assert not any("inactive" in message for message in last.values())


def limited(seconds, more=""):
    return job("a", 4, f"jobLabels: {{{PREFIX}max-exec-time-seconds: '{seconds}'}}, {more}")


def test_a_job_that_runs_for_too_long_is_deactivated_and_its_quota_goes_to_the_next():
    result = in_one_cluster(ONE_QUEUE, [limited(30, "runFor: 100s"), job("next", 4, "at: 1s, runFor: 1s")])
    assert evictions(result) == [(30, "Deactivated", "MaximumExecutionTimeExceeded")]
    assert (result.jobs["a"].failure, result.jobs["a"].runs) == ("Deactivated: MaximumExecutionTimeExceeded", 1)
    assert result.jobs["next"].admitted == pytest.approx(31, abs=1)


def test_a_job_that_ends_within_its_limit_is_left_alone():
    result = in_one_cluster(ONE_QUEUE, [limited(30, "runFor: 20s")])
    assert evictions(result) == []
    assert result.jobs["a"].finished is not None


def test_execution_time_adds_up_across_evictions():
    pause = [applied(20, local_queue("stopPolicy: HoldAndDrain")), applied(100, local_queue())]
    result = in_one_cluster(ONE_QUEUE, [limited(30, "runFor: 25s")], pause)
    # It had used 20 of its 30 seconds when it was admitted again at 100.
    assert evictions(result) == [(20, "LocalQueueStopped", ""), (110, "Deactivated", "MaximumExecutionTimeExceeded")]


@pytest.mark.parametrize(
    ("late", "setup"),
    [(limited(10, "at: 2.8s"), []), (job("a", 4, "at: 2.8s"), [configuration("waitForPodsReady: {timeout: 10s}")])],
    ids=["maximum execution time", "pods ready"],
)
def test_a_limit_counts_from_the_whole_second_of_the_admission(late, setup):
    result = in_one_cluster([*ONE_QUEUE, *setup], [late], cpu=3, until="14s")
    assert [each.at for each in records(result, log.WorkloadEvicted)] == pytest.approx([2 + 10], abs=0.2)


def test_an_eviction_closes_the_preemption_gate_again():
    opened = Workload(name="a", has_preemption_gate=True).with_status(gate_opened_at=1.0)
    evicted = opened.evicted(Eviction("Preempted", "", 2.0))
    assert (opened.preemption_gate_closed, evicted.preemption_gate_closed) == (False, True)


def without_room(fields, *more_jobs, until="1h"):
    """The queue admits the job, and no node can hold it."""
    config = configuration(f"waitForPodsReady: {{timeout: 10s, {fields}}}")
    return in_one_cluster([*ONE_QUEUE, config], [job("a", 4, "runFor: 1s"), *more_jobs], cpu=3, until=until)


def test_backoffs_double_up_to_their_cap_and_the_limit_then_deactivates():
    result = without_room("requeuingStrategy: {backoffBaseSeconds: 20, backoffMaxSeconds: 50, backoffLimitCount: 3}")
    # Each try lasts 10 s, and the backoffs are 20, 40 and 50 s.
    assert admissions(result, "a") == [0, 30, 80, 140]
    assert evictions(result) == [
        *((at, "PodsReadyTimeout", "WaitForStart") for at in (10, 40, 90)),
        (150, "Deactivated", "RequeuingLimitExceeded"),
    ]


def test_a_limit_of_zero_deactivates_at_the_first_timeout():
    result = without_room("requeuingStrategy: {backoffLimitCount: 0}")
    assert evictions(result) == [(10, "Deactivated", "RequeuingLimitExceeded")]


@pytest.mark.parametrize(("timestamp", "order"), [("Eviction", ["a", "b", "c"]), ("Creation", ["a", "b", "a"])])
def test_a_workload_that_timed_out_is_queued_as_of_its_eviction_or_its_creation(timestamp, order):
    result = without_room(
        f"requeuingStrategy: {{timestamp: {timestamp}, backoffBaseSeconds: 5}}",
        job("b", 4, "at: 2s"),
        job("c", 4, "at: 4s"),
        until="25s",
    )
    assert [each.pod for each in records(result, log.WorkloadWritten, admitted=True)] == order


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("", [(130, "PodsReadyTimeout", "WaitForRecovery")]),
        ("recoveryTimeout: 20s", [(50, "PodsReadyTimeout", "WaitForRecovery")]),
        ("recoveryTimeout: 0s", []),
    ],
)
def test_a_job_that_loses_its_node_has_the_recovery_timeout_to_find_another(fields, expected):
    config = configuration(f"waitForPodsReady: {{timeout: 100s, {fields}}}")
    result = in_one_cluster([*ONE_QUEUE, config], [job("a")], ["{at: 29s, cluster: c, removeNodes: [n]}"], until="150s")
    assert evictions(result) == expected


@pytest.mark.parametrize(
    ("earlier", "base", "cap", "draw", "delay"),
    [
        (0, 60, 3600, 0.0, 60),
        (3, 60, 3600, 0.99, 480),
        (6, 60, 3600, 0.0, 3600),
        (1000, 60, 3600, 0.0, 3600),
        # Jitter is a ten-thousandth at most, so only a long backoff gains whole seconds.
        (0, 100_000, 200_000, 0.55, 100_005),
        (0, 60, 10, 0.0, 60),
        (1, 60, 10, 0.0, 10),
        (2, 60, 0, 0.0, 240),
    ],
)
def test_the_length_of_a_backoff(earlier, base, cap, draw, delay):
    workload = Workload(name="a").with_status(backoffs=earlier)
    strategy = RequeuingStrategy(backoff_base=base, backoff_max=cap)
    status = workload.evicted_with_backoff(Eviction("PodsReadyTimeout", "", 1000.5), strategy, draw).status
    assert (status.requeue_at, status.backoffs) == (1000 + delay, earlier + 1)
