"""The scheduler and its cache in a running cluster: what wakes a waiting job, and what keeps it out."""

from pathlib import Path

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
    manifest,
    with_checks,
)
from tests.support import records, run
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.cache import Cache
from towtank.clusters.systems.kueue.reasons import Reason

CASES = Path(__file__).parents[3] / "cases" / "kueue"


def admissions(result):
    """The second in which each job was first admitted."""
    return {name: each.admitted and int(each.admitted) for name, each in result.jobs.items()}


def in_order(result):
    return " ".join(sorted(result.jobs, key=lambda name: result.jobs[name].admitted))


def evictions(result):
    return [(each.job, each.preemptor, each.cause) for each in records(result, log.WorkloadEvicted)]


def told(result, name):
    return [each.reasons for each in records(result, log.WorkloadWritten, pod=name) if each.reasons]


@pytest.fixture
def cycles(monkeypatch):
    """The time of each cycle."""
    times, snapshot = [], Cache.snapshot
    monkeypatch.setattr(Cache, "snapshot", lambda cache: times.append(cache._process.clock.now) or snapshot(cache))
    return times


def test_a_blocked_borrower_keeps_a_later_one_from_the_free_quota():
    assert admissions(run(CASES / "blocked-borrower-reserves.yaml"))["small"] == pytest.approx(100, abs=2)


def test_a_flavour_is_matched_on_its_own_label_keys():
    result = run(CASES / "flavour-label-keys.yaml")
    assert (admissions(result), result.pod("job").node) == ({"job": 0}, "a")


def test_reclaiming_in_one_flavour_beats_preempting_in_another():
    assert evictions(run(CASES / "reclaim-before-preempt.yaml")) == [("borrower", "urgent", "InCohortReclamation")]


def test_a_strict_queue_keeps_no_preemptor_in_front():
    result = run(CASES / "strict-fifo-not-sticky.yaml")
    assert result.jobs["top"].started < result.jobs["middle"].started
    assert {victim for victim, _, _ in evictions(result)} == {"low"}


def test_a_request_of_zero_gets_a_flavour_and_its_nodes():
    assert run(CASES / "zero-request-gets-flavor.yaml").pod("j").node == "gpu"


def cohort(name, parent="", cpu=0):
    quota = f"{{coveredResources: [cpu], flavors: [{{name: plain, resources: [{{name: cpu, nominalQuota: {cpu}}}]}}]}}"
    return manifest("Cohort", name, f"resourceGroups: [{quota}], {parent and 'parentName: ' + parent}")


def team(name, more, cpu=0):
    return cluster_queue(more, name, plain=cpu), local_queue(name=name, to=name)


def test_quota_that_is_freed_anywhere_in_a_tree_wakes_all_of_it_a_second_later():
    tree = cohort("root", cpu=4), cohort("east", "root"), cohort("west", "root")
    queues = [flavor(), *tree, *team("a", "cohortName: east"), *team("b", "cohortName: west")]
    result = in_one_cluster(queues, [job("first", 4, "runFor: 10s", "a"), job("second", 4, "at: 2s, runFor: 1s", "b")])
    assert result.jobs["second"].admitted - result.jobs["first"].finished == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    "change",
    [cohort("all", cpu=4), cohort("all", "rich"), cluster_queue("cohortName: rich", plain=0)],
    ids=["its cohort gets quota", "its cohort gets a parent", "it joins another cohort"],
)
def test_a_change_to_the_tree_wakes_a_waiting_job(change):
    queues = [flavor(), cohort("rich", cpu=4), cluster_queue("cohortName: all", plain=0), local_queue()]
    assert admissions(in_one_cluster(queues, [job("a", 4, "runFor: 1s")], [applied(10, change)])) == {"a": 11}


@pytest.mark.parametrize(("parent", "evicted_at"), [("root", [12]), ("", [])])
def test_only_in_a_nested_tree_does_any_admission_wake_those_that_wait(parent, evicted_at):
    """The queue `b` starts to borrow at 10 s, and only then may `a` take its large job away."""
    policy = "{reclaimWithinCohort: Any, borrowWithinCohort: {policy: LowerPriority}}"
    queues = [*team("a", f"cohortName: all, preemption: {policy}"), *team("b", "cohortName: all", cpu=4)]
    jobs = [
        job("large", 4, "", "b"),
        job("urgent", 2, "at: 5s, workloadPriority: 9", "a"),
        job("small", 1, "at: 10s, workloadPriority: 5", "b"),
    ]
    result = in_one_cluster([flavor(), cohort("all", parent, cpu=1), *queues], jobs, until="20s")
    assert [round(each.at) for each in records(result, log.WorkloadEvicted)] == evicted_at


def test_running_jobs_still_count_after_the_tree_is_rebuilt():
    jobs = [job("first", 3, "runFor: 20s"), job("second", 3, "at: 2s, runFor: 1s")]
    result = in_one_cluster(ONE_QUEUE, jobs, [applied(10, cluster_queue(plain=5))])
    assert [each.missing for [each] in told(result, "second")] == [2000, 1000]
    assert admissions(result)["second"] > 20


@pytest.mark.parametrize(
    ("setup", "cause", "cure"),
    [
        ([cluster_queue()], Reason(reasons.FLAVOR_NOT_FOUND, "cq", "plain"), flavor()),
        ([flavor(), cluster_queue("stopPolicy: Hold")], Reason(reasons.QUEUE_ON_HOLD, "cq"), cluster_queue()),
        (
            [flavor(), cluster_queue(with_checks("{name: budget}"))],
            Reason(reasons.CHECK_NOT_FOUND, "cq", name="budget"),
            cluster_queue(),
        ),
        (
            [flavor(), cohort("x", "y"), cohort("y", "x"), cluster_queue("cohortName: x")],
            Reason(reasons.COHORT_CYCLE, "cq", name="x"),
            cohort("y"),
        ),
        (
            [
                manifest("ResourceFlavor", "plain", "topologyName: hall, nodeLabels: {kubernetes.io/hostname: n}"),
                cluster_queue(),
            ],
            Reason(reasons.TOPOLOGY_NOT_FOUND, "cq", "plain", name="hall"),
            manifest("Topology", "hall", "levels: [{nodeLabel: kubernetes.io/hostname}]"),
        ),
    ],
    ids=lambda each: each.code if isinstance(each, Reason) else "",
)
def test_an_inactive_queue_admits_nothing_until_its_cause_is_gone(setup, cause, cure):
    result = in_one_cluster([*setup, local_queue()], [job("a", 1, "runFor: 1s")], [applied(10, cure)])
    assert told(result, "a")[0] == (Reason(reasons.CLUSTER_QUEUE_INACTIVE, "cq"), cause)
    assert 10 <= result.jobs["a"].admitted < result.jobs["a"].finished < 15


def selecting(selector):
    return cluster_queue().replace("namespaceSelector: {}, ", selector and f"namespaceSelector: {selector}, ")


@pytest.mark.parametrize(
    ("selector", "waiting"),
    [("", ["here", "there"]), ("{matchLabels: {kubernetes.io/metadata.name: other}}", ["here"])],
)
def test_a_queue_serves_only_the_namespaces_that_it_selects(selector, waiting):
    queues = [flavor(), selecting(selector), local_queue(), local_queue(namespace="other")]
    result = in_one_cluster(queues, [job("here", 1), job("there", 1, "at: 2s, namespace: other")], until="5s")
    assert result.waiting == waiting
    assert told(result, "here") == [(Reason(reasons.NAMESPACE_MISMATCH, "cq"),)]


def test_a_namespace_that_gets_the_label_is_let_in():
    labelled = "{at: 10s, cluster: c, patch: {kind: Namespace, name: other, labels: {paid: 'yes'}}}"
    queues = [flavor(), selecting("{matchLabels: {paid: 'yes'}}"), local_queue(namespace="other")]
    assert admissions(in_one_cluster(queues, [job("a", 1, "namespace: other, runFor: 1s")], [labelled])) == {"a": 11}


def test_a_job_with_an_admission_gate_is_passed_over_and_told_so():
    gated = job("gated", 4, f"jobAnnotations: {{{PREFIX}admission-gated-by: example.com/budget}}")
    result = in_one_cluster(ONE_QUEUE, [gated, job("free", 4, "at: 2s")], until="5s")
    assert admissions(result) == {"gated": None, "free": 2}
    assert told(result, "gated") == [(Reason(reasons.ADMISSION_GATED, detail="example.com/budget"),)]


def test_quota_that_a_stopped_local_queue_gives_back_wakes_nobody_until_the_next_change():
    jobs = [job("drained", 4), job("parked", 4, "at: 2s, runFor: 1s", "open")]
    events = [applied(10, local_queue("stopPolicy: HoldAndDrain")), applied(30, cluster_queue(plain=5))]
    result = in_one_cluster([*ONE_QUEUE, local_queue(name="open")], jobs, events, until="40s")
    assert admissions(result)["parked"] == 31


def test_fair_sharing_evens_out_two_teams_and_then_rests():
    policy = "cohortName: all, preemption: {reclaimWithinCohort: Any}"
    fair = configuration("fairSharing: {preemptionStrategies: [LessThanOrEqualToFinalShare, LessThanInitialShare]}")
    queues = [fair, flavor(), cohort("all", cpu=4), *team("a", policy), *team("b", policy)]
    result = in_one_cluster(
        queues, [job("a", 1, "count: 4, every: 1s", "a"), job("b", 1, "at: 9s, count: 3, every: 1s", "b")], until="1m"
    )
    assert evictions(result) == [("a-3", "b-0", "InCohortFairSharing"), ("a-2", "b-1", "InCohortFairSharing")]
    assert admissions(result)["b-2"] is None


def by_usage(more=""):
    sharing = configuration("admissionFairSharing: {usageHalfLifeTime: 20s, usageSamplingInterval: 10s}")
    return (
        sharing,
        flavor(),
        cluster_queue(f"admissionScope: {{admissionMode: UsageBasedAdmissionFairSharing}}, {more}"),
    )


def having_used(cpu, name):
    status = f"status: {{fairSharing: {{admissionFairSharingStatus: {{consumedResources: {{cpu: {cpu}}}}}}}}}"
    return f"{local_queue(name=name)[:-1]}, {status}}}"


def test_a_local_queue_that_has_used_less_goes_before_priority_and_age():
    jobs = [
        job("a", 4, "count: 2, runFor: 5s, workloadPriority: 9, every: 1s", "a"),
        job("b", 4, "at: 3s, runFor: 5s", "b"),
    ]
    assert in_order(in_one_cluster([*by_usage(), local_queue(name="a"), local_queue(name="b")], jobs)) == "a-0 b a-1"


def test_the_entry_penalty_makes_two_local_queues_take_turns_between_two_samples():
    jobs = [job("a", 1, "count: 3, every: 1s", "a"), job("b", 1, "at: 3s, count: 2, every: 1s", "b")]
    queues = [*by_usage("stopPolicy: Hold"), local_queue(name="a"), local_queue(name="b")]
    result = in_one_cluster(queues, jobs, [applied(6, by_usage()[-1])], until="9s")
    assert [name for name, at in admissions(result).items() if at is None] == ["a-2"]


@pytest.mark.parametrize(
    ("events", "order"),
    [([], "a-0 b a-1"), (["{at: 3s, cluster: c, restart: kueue}"], "a-0 b a-1")],
    ids=["", "restart"],
)
def test_usage_starts_from_the_queues_status_and_outlives_a_restart(events, order):
    """The first job's penalty of 1.2 puts its queue above the other's 1."""
    jobs = [job("a", 4, "count: 2, every: 1s, runFor: 6s", "a"), job("b", 4, "at: 2s, runFor: 1s", "b")]
    assert in_order(in_one_cluster([*by_usage(), local_queue(name="a"), having_used(1, "b")], jobs, events)) == order
    assert (
        in_order(in_one_cluster([*by_usage(), local_queue(name="a"), having_used(2, "b")], jobs, events)) == "a-0 a-1 b"
    )


def test_a_local_queue_that_was_inactive_comes_back_with_the_usage_that_it_had():
    """By 100 s the 8 of `b` would have fallen to a quarter, while `a` stays near the 1 that it holds."""
    stopped = having_used(8, "b").replace("clusterQueue: cq,", "clusterQueue: cq, stopPolicy: Hold,")
    jobs = [job("running", 1, "", "a"), job("a", 3, "at: 20s", "a"), job("b", 3, "at: 10s", "b")]
    events = [applied(2, by_usage("stopPolicy: Hold")[-1], local_queue(name="b")), applied(100, by_usage()[-1])]
    result = in_one_cluster([*by_usage(), having_used(1, "a"), stopped], jobs, events, until="105s")
    assert admissions(result) == {"running": 0, "a": 100, "b": None}


def test_admissions_in_one_burst_see_each_others_penalties_and_not_yet_the_samples():
    """The penalty of `a-0` is 0.6, which leaves its queue below the other's 1. Its sample would add almost 2."""
    jobs = [job("a", 2, "at: 3s, count: 2, every: 1s", "a"), job("b", 2, "at: 3s", "b")]
    events = [applied(2, by_usage("stopPolicy: Hold")[-1]), applied(100, by_usage()[-1])]
    result = in_one_cluster([*by_usage(), local_queue(name="a"), having_used(1, "b")], jobs, events, until="105s")
    assert admissions(result) == {"a-0": 100, "a-1": 100, "b": None}


def test_decay_alone_unblocks_a_strict_queue_and_then_the_scheduler_rests(cycles):
    """The queue `a` nears the 2 that it holds, while `b` falls from 8. They cross at the fifth sample."""
    jobs = [job("running", 2, "", "a"), job("large", 4, "at: 1s", "a"), job("small", 1, "at: 2s", "b")]
    queues = [*by_usage("queueingStrategy: StrictFIFO"), local_queue(name="a"), having_used(8, "b")]
    result = in_one_cluster(queues, jobs, until="1h")
    assert admissions(result) == {"running": 0, "large": None, "small": pytest.approx(50, abs=1)}
    assert result.summary["modelSeconds"] == 3600 and max(cycles) < 100


def test_a_blocked_head_that_goes_round_its_flavours_does_not_keep_the_scheduler_busy(cycles):
    result = run(
        """
        until: 1m
        targets:
          - name: c
            nodes: [{name: n, allocatable: {cpu: 64}}]
            queues:
              - name: q
                strategy: StrictFIFO
                flavors: [{name: x, quota: {cpu: 1}}, {name: y, quota: {cpu: 2}}, {name: z, quota: {cpu: 3}}]
        workload:
          - name: a
            cluster: c
            queue: q
            podSets: [{name: leader, count: 1, requests: {cpu: 1}}, {name: workers, count: 4, requests: {cpu: 1}}]
        """
    )
    assert {reason.pod_set for why in told(result, "a") for reason in why} == {"workers"}
    assert max(cycles) < 2 and result.summary["modelSeconds"] == 60


def test_a_head_that_goes_round_its_flavours_gets_whichever_it_is_at_when_quota_comes():
    """The leader fits in `x` and in `y`, while the workers fit nowhere until `z` gets its quota."""
    pod_sets = "podSets: [{name: leader, requests: {cpu: 1}}, {name: workers, count: 4, requests: {cpu: 1}}]"
    before, after = (cluster_queue("queueingStrategy: StrictFIFO", x=1, y=1, z=cpu) for cpu in (0, 5))
    setup = [*map(flavor, "xyz"), before, local_queue()]

    def leaders_flavor(seed):
        workload = [f"{{name: a, cluster: c, queue: q, {pod_sets}}}"]
        result = in_one_cluster(setup, workload, [applied(5, after)], until="6s", seed=seed)
        return records(result, log.WorkloadWritten)[-1].assignments[0].flavors["cpu"]

    assert {leaders_flavor(seed) for seed in range(6)} == {"x", "y", "z"}


@pytest.mark.parametrize("cycle_time", [0, 1])
def test_a_queue_admits_one_job_in_each_cycle_however_long_that_takes(cycle_time):
    settings = {"cycle-time": cycle_time}
    result = in_one_cluster(
        [flavor(), cluster_queue(plain=20), local_queue()], [job("a", 1, "count: 20")], until="40s", settings=settings
    )
    assert max(each.admitted for each in result.jobs.values()) == pytest.approx(20 * cycle_time, rel=0.4, abs=1)


def test_a_long_line_of_like_jobs_is_passed_over_in_one_cycle(cycles):
    result = in_one_cluster(
        ONE_QUEUE, [job("first", 4), job("rest", 4, "at: 5s, count: 20, every: 100ms")], until="20s"
    )
    assert len(result.waiting) == 20 and len([at for at in cycles if at >= 5]) == 1
