"""MultiKueue as one admission check: which queues have it, which workers it uses, and how a job's end comes home."""

import pytest

from tests.clusters.systems.kueue.manifests import (
    PREFIX,
    applied,
    cluster_queue,
    configuration,
    flavor,
    local_queue,
    manifest,
    with_checks,
)
from tests.support import RECORDINGS, checks_of, records, run, scenario
from towtank.clusters.fleet import log
from towtank.errors import InputError
from towtank.scenario.fleet import plan

PARAMETERS = "parameters: {apiGroup: kueue.x-k8s.io, kind: MultiKueueConfig, name: workers}"
CHECK = manifest("AdmissionCheck", "away", f"controllerName: {PREFIX}multikueue, {PARAMETERS}")
DISPATCHING = cluster_queue(with_checks("{name: away}"), plain=99)
GATED = configuration("featureGates: {MultiKueueOrchestratedPreemption: true}")


def config(*workers):
    return manifest("MultiKueueConfig", "workers", f"clusters: [{', '.join(workers)}]")


def manager(*workers):
    return [flavor(), DISPATCHING, local_queue(), CHECK, config(*workers or ("w-0", "w-1"))]


def job(name="a", cpu=4, more="runFor: 5s"):
    return f"{{name: {name}, queue: q, requests: {{cpu: {cpu}}}, {more}}}"


def written(manifests, workload, events=(), until="2m", on_workers=""):
    return f"""
        system: multikueue
        until: {until}
        sources:
          - {{name: manager, nodes: [{{name: own, allocatable: {{cpu: 8}}}}], manifests: [{", ".join(manifests)}]}}
        targets:
          - name: w
            count: 2
            manifests: [{on_workers}]
            nodes: [{{name: n, allocatable: {{cpu: 8}}}}]
            queues: [{{name: q, quota: {{cpu: 4}}, preemption: {{withinClusterQueue: LowerPriority}}}}]
        workload: [{", ".join(workload)}]
        events: [{", ".join(events)}]
        """


def fleet(*arguments, until="2m", on_workers="", **changes):
    return run(written(*arguments, until=until, on_workers=on_workers), **changes)


def copies(result):
    return sorted(each.cluster for each in records(result, log.WorkloadWritten, origin="manager", verb="create"))


def holders(result):
    """The clusters in which some Workload has quota at the end."""
    last = {(each.cluster, each.name): each for each in records(result, log.WorkloadWritten)}
    return [each.cluster for each in last.values() if each.cluster_queue and not each.gone]


@pytest.mark.parametrize("kind", ["Job", "Pod", "PodGroup, gang: 1"])
def test_a_queue_without_the_check_runs_its_work_on_the_managers_own_nodes(kind):
    work = job(more=f"kind: {kind}, count: 2, runFor: 20s")
    result = fleet([flavor(), cluster_queue(), local_queue()], [work])
    assert {(pod.cluster, pod.node) for pod in result.pods.values()} == {("manager", "own")}
    assert (copies(result), result.findings) == ([], [])
    assert result.summary["causes"][0]["cause"] == "queue-quota"


def test_the_plan_says_that_such_a_queue_keeps_its_work():
    [warning] = plan(scenario(written([flavor(), cluster_queue(), local_queue()], [job()]))).warnings
    assert "no MultiKueue admission check, so manager itself runs a" in warning
    assert not plan(scenario(written(manager(), [job()]))).warnings


@pytest.mark.parametrize("workers", [["w-0"], ["w-1"], ["w-0", "w-1"]])
def test_a_check_uses_the_workers_of_its_config(workers):
    result = fleet(manager(*workers), [job()])
    assert copies(result) == workers
    assert result.jobs["a"].cluster in workers
    assert result.jobs["a"].finished is not None


def test_the_incremental_dispatcher_goes_by_the_order_of_the_config():
    result = fleet(manager("w-1", "w-0"), [job()], settings={"dispatcher": "Incremental", "dispatcher-step": 1})
    assert copies(result) == ["w-1"]


def test_a_worker_that_is_added_to_the_config_is_offered_the_jobs_that_wait():
    result = fleet(manager("w-0"), [job(more="count: 2")], [applied(30, config("w-0", "w-1"), cluster="manager")])
    assert sorted((each.cluster, round(each.admitted, -1)) for each in result.jobs.values()) == [
        ("w-0", 0),
        ("w-1", 30),
    ]


@pytest.mark.parametrize("configs", [[], [config("elsewhere")]], ids=["no config", "no such worker"])
def test_a_check_without_a_worker_makes_its_queue_inactive(configs):
    result = fleet([flavor(), DISPATCHING, local_queue(), CHECK, *configs], [job()], until="10s")
    assert records(result, log.WorkloadWritten)[-1].reasons[-1].code == "AdmissionCheckInactive"
    assert copies(result) == []


@pytest.mark.parametrize(("workers", "problem"), [([], "clusters"), (["w-0", "w-0"], "has a cluster twice")])
def test_a_config_needs_distinct_workers(workers, problem):
    with pytest.raises(InputError, match=problem):
        scenario(written([config(*workers)], [job()]))


def test_no_worker_is_offered_a_job_before_its_other_checks_are_ready():
    queue = cluster_queue(with_checks("{name: away}", "{name: budget}"))
    budget = manifest("AdmissionCheck", "budget", "controllerName: example.com/budget")
    events = [applied(30, DISPATCHING, cluster="manager")]
    result = fleet([flavor(), queue, local_queue(), CHECK, budget, config("w-0")], [job()], events)
    assert [round(each.at) for each in records(result, log.WorkloadWritten, origin="manager", verb="create")] == [30]


@pytest.mark.parametrize("at_first", [[], [local_queue("stopPolicy: Hold")]], ids=["missing", "stopped"])
def test_a_job_that_was_created_while_its_local_queue_was_not_open_is_rejected(at_first):
    """The webhook could not know that the manager's Job controller was to leave it alone."""
    without_local = [each for each in manager() if each != local_queue()]
    result = fleet([*without_local, *at_first], [job()], [applied(10, local_queue(), cluster="manager")])
    [rejection, *_] = records(result, log.CheckChanged, state="Rejected")
    assert "not managed by Kueue" in rejection.message
    assert (copies(result), result.jobs["a"].started) == ([], None)


def test_the_pod_sets_of_a_job_all_run_on_one_worker():
    result = fleet(manager(), [job(cpu=1, more="runFor: 5s, podSets: [{name: head}, {name: worker, count: 3}]")])
    assert len(result.pods) == 4
    assert {pod.cluster for pod in result.pods.values()} == {result.jobs["a"].cluster}
    assert (result.jobs["a"].outcome, holders(result)) == ("finished", [])


def test_a_stateful_set_goes_to_one_worker_whole():
    result = fleet(manager(), [job("db", 1, "kind: StatefulSet, count: 3")], until="30s")
    assert (len({pod.cluster for pod in result.pods.values()}), len(result.pods), result.waiting) == (1, 3, [])
    assert copies(result) == ["w-0", "w-1"]


def test_a_job_that_fails_on_its_worker_fails_on_the_manager_and_is_not_sent_again():
    result = fleet(
        manager("w-0"), [job(more="runFor: 60s, activeDeadline: 10s"), job("next", more="at: 1s, runFor: 1s")]
    )
    assert (result.jobs["a"].outcome, result.jobs["a"].runs) == ("lost", 1)
    assert result.jobs["next"].admitted < 15


def test_a_job_that_runs_for_too_long_is_deactivated_on_the_manager_and_cleared_from_its_worker():
    limit = f"jobLabels: {{{PREFIX}max-exec-time-seconds: '10'}}"
    result = fleet(manager("w-0"), [job(more=f"runFor: 60s, {limit}"), job("next", more="at: 1s, runFor: 20s")])
    assert (result.jobs["a"].failure, result.jobs["a"].runs) == ("Deactivated: MaximumExecutionTimeExceeded", 1)
    assert result.jobs["next"].admitted < 15
    assert holders(result) == []


def test_draining_the_managers_queue_stops_the_job_on_its_worker_until_the_queue_is_resumed():
    events = [
        applied(10, local_queue("stopPolicy: HoldAndDrain"), cluster="manager"),
        applied(40, local_queue(), cluster="manager"),
    ]
    result = fleet(manager(), [job(more="runFor: 20s")], events)
    assert (result.jobs["a"].runs, result.findings) == (2, [])
    assert result.jobs["a"].finished == pytest.approx(40 + 20, abs=5)


FULL_WORKERS = [job(f"low-{index}", more=f"cluster: w-{index}") for index in range(2)]
URGENT = job("urgent", more="at: 5s, workloadPriority: 100, runFor: 5s")


def preempting(result):
    return [(round(each.at, -1), each.cluster) for each in records(result, log.WorkloadEvicted, preemptor="urgent")]


@pytest.mark.parametrize(
    ("on_manager", "on_workers", "victims"),
    [([], GATED, 2), ([GATED], "", 2), ([GATED], GATED, 1)],
    ids=["workers", "manager", "both"],
)
def test_orchestrated_preemption_lets_only_one_worker_preempt(on_manager, on_workers, victims):
    result = fleet([*manager(), *on_manager], [*FULL_WORKERS, URGENT], on_workers=on_workers)
    assert len(preempting(result)) == victims
    assert result.jobs["urgent"].finished < 20
    assert ("needless-preemption" in checks_of(result)) == (victims > 1)


def test_the_plan_warns_of_workers_that_lack_the_gate_and_of_workers_that_are_no_targets():
    unknown, ungated = plan(scenario(written([*manager("w-0", "elsewhere"), GATED], [job()]))).warnings
    assert unknown.endswith("no target of manager: elsewhere")
    assert "preempts unasked: w-0" in ungated


def test_the_next_worker_may_preempt_five_minutes_later_if_the_first_has_not_admitted_the_job():
    # No pod can be deleted, so no victim ever gives its quota back.
    stuck = "{at: 4s, cluster: w, fault: {effect: error, verbs: [delete], resources: [pods]}}"
    result = fleet([*manager(), GATED], [*FULL_WORKERS, URGENT], [stuck], until="6m", on_workers=GATED)
    (first_at, first), (second_at, second) = preempting(result)
    assert (second_at - first_at, {first, second}) == (300, {"w-0", "w-1"})


QUICK_READMISSION = (
    (RECORDINGS / "kueue" / "multi-quick-readmission.yaml").read_text().replace("until: 30s", "until: 5m")
)


def test_a_job_that_its_worker_restarts_unseen_never_finishes_on_the_manager_and_a_finding_says_why():
    result = run(QUICK_READMISSION)
    [finding] = result.findings
    assert (finding.check, finding.pod, result.jobs["low"].finished) == ("unseen-finish", "low", None)
    assert "started it again before the manager looked" in finding.detail


def test_keeping_the_start_time_lets_that_job_finish():
    result = run(QUICK_READMISSION, with_=["keep-start-time"])
    assert result.findings == []
    assert result.jobs["low"].finished == pytest.approx(7 + 10, abs=4)


def test_a_custom_resource_has_no_rule_about_its_start_time_and_so_finishes():
    result = run(QUICK_READMISSION.replace("name: low,", "name: low, framework: jobset.x-k8s.io/jobset,"))
    assert (result.jobs["low"].runs, result.jobs["low"].outcome, result.findings) == (2, "finished", [])


@pytest.mark.parametrize("kind", ["Job", "PodGroup"])
def test_a_manager_leaves_the_choice_of_topology_domains_to_its_worker(kind):
    racks = [
        manifest("Topology", "racks", "levels: [{nodeLabel: rack}]"),
        manifest("ResourceFlavor", "plain", "nodeLabels: {pool: gpu}, topologyName: racks"),
        local_queue(),
    ]
    nodes = ", ".join(
        f"{{name: {rack}, count: {count}, labels: {{pool: gpu, rack: {rack}}}, allocatable: {{cpu: 2}}}}"
        for rack, count in (("small", 1), ("large", 2))
    )
    in_one_rack = f"annotations: {{{PREFIX}podset-required-topology: rack}}"
    result = run(
        f"""
        system: multikueue
        until: 1m
        sources: [{{name: manager, manifests: [{", ".join([*racks, DISPATCHING, CHECK, config("w")])}]}}]
        targets: [{{name: w, nodes: [{nodes}], manifests: [{", ".join([*racks, cluster_queue()])}]}}]
        workload: [{job(cpu=2, more=f"kind: {kind}, gang: 2, runFor: 5s, {in_one_rack}")}]
        """
    )
    assert sorted(pod.node for pod in result.pods.values()) == ["large-0", "large-1"]
    assert result.jobs["a"].admitted < result.jobs["a"].finished
