"""Each rule of quota and of order is told apart, names who holds what, and has a remedy that shortens the wait."""

from pathlib import Path

import pytest

from bench.queued_fleets import draw_fleet
from tests.clusters.systems.kueue.manifests import (
    applied,
    configuration,
    flavor,
    in_one_cluster,
    job,
    local_queue,
    manifest,
)
from tests.support import run
from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.analysis.causes.kinds import TICKS
from towtank.scenario.model import Scenario
from towtank.systems.kueue.analysis import watch
from towtank.systems.kueue.analysis.causes import QueueCauses

CASES = Path(__file__).parents[3] / "cases" / "causes"
GPU = "nvidia.com/gpu"
SHARED, STRICT = "cohortName: all", "queueingStrategy: StrictFIFO"
FAIR = configuration("fairSharing: {preemptionStrategies: [LessThanInitialShare]}")
BY_USAGE = configuration("admissionFairSharing: {usageHalfLifeTime: 1h, usageSamplingInterval: 5s}")


def groups(cpu, limits=""):
    resources = f"[{{name: cpu, nominalQuota: {cpu}, {limits}}}]"
    return f"resourceGroups: [{{coveredResources: [cpu], flavors: [{{name: plain, resources: {resources}}}]}}]"


def team(name, cpu, more="", limits=""):
    """A ClusterQueue, and a LocalQueue of the same name."""
    queue = manifest("ClusterQueue", name, f"namespaceSelector: {{}}, {groups(cpu, limits)}, {more}")
    return f"{queue}, {local_queue(name=name, to=name)}"


def lab(limit):
    return manifest("Cohort", "lab", f"parentName: all, {groups(0, f'borrowingLimit: {limit}')}")


def holds(name, queue, cpu, more=""):
    return job(name, cpu, f"runFor: 100s, {more}", queue)


def waits(cpu=4, more=""):
    return job("j", cpu, f"at: 10s, runFor: 5s, {more}", "a")


def top_cause(result):
    return result.summary["causes"][0]


def seconds_of(result, pod):
    """By kind, and in the order in which they first came."""
    totals = {}
    for cause, total in SavedLogAnalyzer([pod]).read(result.records).accounts[pod].totals.items():
        totals[cause.kind] = totals.get(cause.kind, 0) + total.length / TICKS
    return {kind: round(seconds, -1) for kind, seconds in totals.items() if seconds >= 5}


def cause_of(result, kind):
    return next(each for each in result.summary["causes"] if each["cause"] == kind)


# Each row has the queues, the jobs before j, the cause with some of its fact, the holders, and the queues once mended.
RULES = {
    "own quota": (
        [team("a", 6), team("b", 8)],
        [holds("mine", "a", 3), holds("theirs", "b", 8)],
        ("queue-quota", {"queue": "a", "flavor": "plain", "needs": "4", "short": "1", "nodes": "room"}),
        {"mine": 3},
        [team("a", 7), team("b", 8)],
    ),
    "borrowing limit": (
        [team("a", 4, SHARED, "borrowingLimit: 2"), team("b", 16, SHARED)],
        [holds("mine", "a", 4), holds("theirs", "b", 8)],
        ("borrowing-limit", {"owner": "a", "owner_kind": "ClusterQueue", "limit": "2", "short": "2"}),
        {"mine": 4},
        [team("a", 4, SHARED, "borrowingLimit: 4"), team("b", 16, SHARED)],
    ),
    "a limit that is not what binds": (
        [team("a", 4, SHARED, "borrowingLimit: 2"), team("b", 8, SHARED)],
        [holds("mine", "a", 4), holds("theirs", "b", 8)],
        ("cohort-quota", {"queue": "a", "cohort": "all", "short": "4"}),
        {"theirs": 8, "mine": 4},
        [team("a", 8, SHARED, "borrowingLimit: 2"), team("b", 8, SHARED)],
    ),
    "a cohort's limit": (
        [lab(2), team("a", 2, "cohortName: lab"), team("b", 4, "cohortName: lab"), team("c", 16, SHARED)],
        [holds("near", "b", 6), holds("far", "c", 8)],
        ("borrowing-limit", {"owner": "lab", "owner_kind": "Cohort", "limit": "2"}),
        {"near": 6},
        [lab(4), team("a", 2, "cohortName: lab"), team("b", 4, "cohortName: lab"), team("c", 16, SHARED)],
    ),
    "lending limit": (
        [team("a", 4, SHARED), team("b", 8, SHARED, "lendingLimit: 2")],
        [holds("mine", "a", 4)],
        ("lending-limit", {"lenders": "b", "short": "2"}),
        {"mine": 4},
        [team("a", 4, SHARED), team("b", 8, SHARED, "lendingLimit: 4")],
    ),
    "both limits": (
        [team("a", 4, SHARED, "borrowingLimit: 2"), team("b", 8, SHARED, "lendingLimit: 2")],
        [holds("mine", "a", 4)],
        ("borrowing-limit", {"owner": "a", "lenders": "b", "short": "2"}),
        {"mine": 4},
        [team("a", 4, SHARED, "borrowingLimit: 4"), team("b", 8, SHARED, "lendingLimit: 4")],
    ),
    "lent to the latest jobs of its borrowers": (
        [team("a", 4, SHARED), team("b", 8, SHARED), team("c", 2, SHARED)],
        [holds("old", "b", 8), holds("new", "b", 1, "at: 2s"), holds("most", "c", 5, "at: 3s")],
        ("lent-out", {"borrowers": "c,b"}),
        {"most": 3, "new": 1},
        [
            team("a", 4, f"{SHARED}, preemption: {{reclaimWithinCohort: Any}}"),
            team("b", 8, SHARED),
            team("c", 2, SHARED),
        ],
    ),
    "a limit under which it never fits": (
        [team("a", 1, SHARED), team("b", 8, SHARED, "lendingLimit: 2")],
        [],
        ("lending-limit", {"lenders": "b", "short": "1"}),
        {},
        [team("a", 1, SHARED), team("b", 8, SHARED, "lendingLimit: 3")],
    ),
    "lent out": (
        [team("a", 4, SHARED), team("b", 4, SHARED), team("c", 2, SHARED)],
        [holds("borrower", "b", 8), holds("within", "c", 2)],
        ("lent-out", {"borrowers": "b", "policy": "Never"}),
        {"borrower": 4},
        [
            team("a", 4, f"{SHARED}, preemption: {{reclaimWithinCohort: Any}}"),
            team("b", 4, SHARED),
            team("c", 2, SHARED),
        ],
    ),
    "its own head": (
        [team("a", 12, STRICT)],
        [holds("mine", "a", 6), job("large", 8, "at: 5s, runFor: 5s", "a")],
        ("blocked-head", {"queue": "a"}),
        {"large": 0, "mine": 6},
        [team("a", 12)],
    ),
    "another queue's head": (
        [team("a", 0, SHARED), team("b", 12, f"{SHARED}, {STRICT}")],
        [holds("theirs", "b", 6), job("large", 8, "at: 5s, runFor: 5s", "b")],
        ("cohort-head", {"queue": "a", "head_queue": "b"}),
        {"large": 0},
        [team("a", 0, SHARED), team("b", 12, SHARED)],
    ),
}


@pytest.mark.parametrize(("queues", "jobs", "cause", "holders", "mended"), RULES.values(), ids=RULES)
def test_the_rule_that_holds_a_job_back_is_named_and_its_remedy_starts_it(queues, jobs, cause, holders, mended):
    before = in_one_cluster([flavor(), *queues], [*jobs, waits()], until="90s")
    kind, fact = cause
    assert seconds_of(before, "j") == {kind: 80}
    found = cause_of(before, kind)
    assert fact.items() <= found["facts"][0].items()
    assert {each["name"]: each["amount"] / 1000 for each in found["holders"]} == holders
    assert in_one_cluster([flavor(), *mended], [*jobs, waits()], until="60s").pod("j").scheduled < 50


def test_the_cause_follows_the_state_though_kueue_says_nothing_to_the_job():
    # The job like it in front gets all of Kueue's reasons. The borrower's finish leaves the limit as what binds.
    queues = [flavor(), team("a", 2, SHARED, "borrowingLimit: 2"), team("b", 8, SHARED)]
    jobs = [job("mine", 2, "runFor: 200s", "a"), holds("theirs", "b", 8), job("first", 4, "at: 5s", "a"), waits()]
    assert seconds_of(in_one_cluster(queues, jobs, until="190s"), "j") == {"cohort-quota": 90, "borrowing-limit": 90}


def test_a_queue_that_is_opened_again_is_no_longer_blamed_by_those_behind_its_head():
    jobs = [job(name, 4, f"at: {at}s", "a") for at, name in enumerate(["first", "second", "j"])]
    result = in_one_cluster(
        [flavor(), team("a", 4, "stopPolicy: Hold")], jobs, [applied(50, team("a", 4))], until="150s"
    )
    assert seconds_of(result, "j") == {"closed-queue": 50, "queue-quota": 100}


def test_a_higher_weight_answers_a_lower_fair_share():
    def waited(weight):
        pool = manifest("Cohort", "all", groups(8))
        queues = [team("a", 0, f"{SHARED}, fairSharing: {{weight: {weight}}}"), team("b", 0, SHARED)]
        rivals = job("rival", 4, "count: 5, every: 1s, runFor: 20s, at: 2s", "b")
        return in_one_cluster([FAIR, flavor(), pool, *queues], [job("mine", 4, "runFor: 200s", "a"), rivals, waits()])

    before, after = waited(1), waited(3)
    assert seconds_of(before, "j") == {"cohort-quota": 10, "fair-share": 90}
    assert {"owner": "a", "rivals": "b"}.items() <= cause_of(before, "fair-share")["facts"][0].items()
    assert after.pod("j").scheduled < 30


def test_a_local_queue_that_has_used_more_is_told_so_with_its_namespace():
    queue = team("a", 4, "admissionScope: {admissionMode: UsageBasedAdmissionFairSharing}")
    manifests = [BY_USAGE, flavor(), queue, local_queue(name="a", to="a", namespace="other")]
    later = job("later", 4, "namespace: other, at: 20s, runFor: 50s", "a")
    result = in_one_cluster(manifests, [holds("mine", "a", 4), waits(), later])
    assert seconds_of(result, "j") == {"queue-quota": 90, "usage-share": 50}
    fact = cause_of(result, "usage-share")["facts"][0]
    assert (fact["local_queue"], fact["rivals"]) == ("default/a", "other/a")


def test_the_time_after_a_preemption_names_the_preemptor():
    queue = team("a", 4, "preemption: {withinClusterQueue: LowerPriority}")
    jobs = [job("j", 4, "runFor: 60s", "a"), holds("urgent", "a", 4, "at: 10s, priority: 1")]
    cause = top_cause(in_one_cluster([flavor(), queue], jobs))
    assert (cause["cause"], cause["seconds"]) == ("preempted", pytest.approx(100, abs=5))
    assert [(each["name"], each["note"]) for each in cause["holders"]] == [("urgent", "which preempted it")]
    assert {"by_policy": "withinClusterQueue", "waits_for": "queue-quota"}.items() <= cause["facts"][0].items()


RACKS = """
    until: 60s
    targets:
      - name: c
        nodes:
          - {{name: left, count: 2, labels: {{pool: x, rack: left}}, allocatable: {{cpu: 4}}}}
          - {{name: right, count: 2, labels: {{pool: x, rack: right}}, allocatable: {{cpu: 4}}}}
        manifests: [{manifests}]
    workload: [{jobs}]
"""


@pytest.mark.parametrize(
    ("held", "pods", "rule", "starts_if_preferred"),
    [(4, 2, "fragmented", True), (4, 3, "too-large", False), (1, 3, "too-large", False), (4, 5, "too-few", False)],
)
def test_a_topology_names_its_level_and_its_cure(held, pods, rule, starts_if_preferred):
    def asking(how):
        levels = manifest("Topology", "racks", "levels: [{nodeLabel: rack}, {nodeLabel: kubernetes.io/hostname}]")
        racked = manifest("ResourceFlavor", "plain", "topologyName: racks, nodeLabels: {pool: x}")
        jobs = [holds(rack, "a", held, f"spec: {{nodeSelector: {{rack: {rack}}}}}") for rack in ("left", "right")]
        jobs.append(waits(4, f"gang: {pods}, annotations: {{kueue.x-k8s.io/podset-{how}-topology: rack}}"))
        return run(RACKS.format(manifests=", ".join([levels, racked, team("a", 99)]), jobs=", ".join(jobs)))

    cause = top_cause(asking("required"))
    assert (cause["cause"], cause["facts"][0]["level"], cause["facts"][0]["rule"]) == ("topology", "rack", rule)
    assert ("add" in cause["remedy"]) == (rule == "too-few")
    if starts_if_preferred:
        assert asking("preferred").jobs["j"].started < 15


def test_local_queues_of_one_name_are_told_apart_on_a_manager():
    analyzer = SavedLogAnalyzer(["b-wait"]).read(run(CASES / "wrong-queue-blamed.yaml").records)
    account = analyzer.accounts["b-wait"]
    cause, _ = account.ranked()[0]
    assert cause == (
        "queue-quota",
        f"the quota of the queue b for {GPU} is in use, and the workers have little to spare",
    )
    assert [(each.name, each.queue) for each in account.holders[cause].values()] == [("b-hold", "b/main")]


def test_empty_nodes_behind_a_flavours_taint_count_as_room():
    cause = top_cause(run(CASES / "no-room-false.yaml"))
    assert (cause["cause"], cause["facts"][0]["cluster"]) == ("queue-quota", "w")
    assert "nodes" not in cause["text"] + cause["remedy"]


def test_a_gang_that_small_jobs_keep_overtaking_is_told_to_use_strict_fifo():
    result = run(CASES / "gang-overtaken.yaml")
    cause = top_cause(result)
    assert (cause["cause"], cause["remedy"]) == ("overtaken", "make the queue ml StrictFIFO in c (no patch needed)")
    # The two jobs that came before it run until 100 s.
    assert seconds_of(result, "gang-0")["queue-quota"] == 60


def test_quota_that_is_held_by_a_job_without_a_node_is_no_reason_to_raise_it():
    result = run(CASES / "admitted-but-fragmented.yaml")
    assert list(seconds_of(result, "tiny-0")) == ["unplaced-holder"]
    cause = cause_of(result, "unplaced-holder")
    assert [(each["name"], each["amount"]) for each in cause["holders"]] == [("whole", 8)]
    assert "quota" not in cause["remedy"]


def test_the_backoff_of_a_job_that_found_no_node_has_the_remedy_for_that():
    jobs = [job("j", 4, "gang: 2", "a")]
    result = in_one_cluster([flavor(), team("a", 8)], jobs, cpu=4, until="60s", settings={"wait-for-pods-ready": 10})
    cause = top_cause(result)
    assert (cause["cause"], cause["facts"][0]["reason"]) == ("requeue-backoff", "PodsReadyTimeout")
    assert cause["remedy"].startswith("add nodes")


def test_quota_that_a_stopped_kueue_has_not_freed_is_a_fault():
    stopped = ["{at: 50s, cluster: c, restart: kueue, for: 200s}"]
    result = in_one_cluster([flavor(), team("a", 4)], [holds("mine", "a", 4), waits()], stopped)
    assert seconds_of(result, "j") == {"queue-quota": 90, "cluster-fault": 150}


def with_manager(on_manager, on_worker, *jobs):
    queue = "{{name: a, quota: {{cpu: {}}}, preemption: {{withinClusterQueue: LowerPriority}}}}"
    return run(f"""
        system: multikueue
        until: 60s
        sources: [{{name: m, queues: [{queue.format(on_manager)}]}}]
        targets: [{{name: w, nodes: [{{name: n, allocatable: {{cpu: 16}}}}], queues: [{queue.format(on_worker)}]}}]
        workload: [{", ".join(jobs).replace("cluster: c,", "")}]
    """)


@pytest.mark.parametrize(("on_manager", "on_worker", "cluster"), [(4, 8, "m"), (8, 4, "w")])
def test_a_preemption_is_traced_to_the_manager_or_the_worker_that_made_it(on_manager, on_worker, cluster):
    jobs = holds("j", "a", 4), holds("urgent", "a", 4, "at: 10s, priority: 1")
    cause = top_cause(with_manager(on_manager, on_worker, *jobs))
    assert (cause["cause"], cause["facts"][0]["evicted_in"]) == ("preempted", cluster)


def test_a_managers_quota_may_be_held_by_a_job_that_no_worker_can_admit():
    result = with_manager(8, 4, holds("vast", "a", 8), waits(2))
    assert seconds_of(result, "j") == {"unplaced-holder": 50}
    assert cause_of(result, "unplaced-holder")["remedy"].startswith("raise the quota of the queue a for cpu in w")


def test_strict_fifo_is_not_advised_behind_a_job_that_would_block_the_queue():
    jobs = [job("vast", 9, "at: 1s", "a"), job("small", 1, "count: 4, every: 30s, runFor: 70s", "a"), waits()]
    assert list(seconds_of(in_one_cluster([flavor(), team("a", 4)], jobs, until="150s"), "j")) == ["queue-quota"]


def test_lifting_a_block_is_not_the_first_remedy_where_the_nodes_are_full():
    jobs = [holds("mine", "a", 4), job("unready", 4, "at: 5s", "a"), waits()]
    result = in_one_cluster([flavor(), team("a", 12)], jobs, cpu=4, until="60s", settings={"block-admission": True})
    assert cause_of(result, "blocked-admission")["remedy"].startswith("add nodes")


def test_a_finish_that_the_manager_cannot_record_is_no_routine():
    result = run(Scenario.parse(draw_fleet(116)))
    assert "unseen-finish" in {each.check for each in result.findings}
    assert (top_cause(result)["cause"], top_cause(result)["switches"]) == ("unseen-finish", ["keep-start-time"])


def test_a_crowd_is_not_looked_at_on_each_change(monkeypatch):
    looks, look = [], QueueCauses.of_waiting
    monkeypatch.setattr(QueueCauses, "of_waiting", lambda *arguments: looks.append(1) or look(*arguments))
    monkeypatch.setattr(watch, "_CROWD", 10)
    result = in_one_cluster([flavor(), team("a", 4)], [job("j", 4, "count: 50, runFor: 1m", "a")], until="2h")
    # A job sees 25 others start and finish on average, and nearly all of its wait is still put down to the quota.
    assert len(looks) / 50 < 8 and top_cause(result)["share"] > 0.97
