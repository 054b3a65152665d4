"""Jobs of several pod sets, in turns, in part, with Kueue's own keys, and what the results make of them."""

import math
from pathlib import Path

import pytest

from tests.support import records, run
from towtank.analysis.comparison.comparison import Comparison
from towtank.analysis.comparison.sides import Side
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Job, JobStatus
from towtank.clusters.kube.objects.job import JobPodSet
from towtank.clusters.systems.kueue.batch import reclaimable_pods

K = "kueue.x-k8s.io"
CASES = Path(__file__).parents[3] / "cases" / "kueue"
PREEMPTS = "preemption: {withinClusterQueue: LowerPriority}"


def job(name, more):
    return f"{{name: {name}, cluster: c, queue: q, requests: {{cpu: 1}}, {more}}}"


def with_quota(cpu, *jobs, queue="", cluster="", events=""):
    result = run(
        f"""
        targets:
          - name: c
            nodes: [{{name: n, allocatable: {{cpu: 64}}}}]
            queues: [{{name: q, quota: {{cpu: {cpu}}}, {queue}}}]
            {cluster}
        workload: [{", ".join(jobs)}]
        events: [{events}]
        """
    )
    assert_causes_add_up(result)
    return result


def assert_causes_add_up(result):
    named = sum(cause["seconds"] for cause in result.summary["causes"] if cause["cause"] != "lost")
    assert named == pytest.approx(sum(each.waited for each in result.jobs.values()), abs=0.05)


def starts(result):
    return {name: pod.scheduled and round(pod.scheduled) for name, pod in result.pods.items()}


def class_named(name, value):
    return f"{{apiVersion: {K}/v1beta2, kind: WorkloadPriorityClass, metadata: {{name: {name}}}, value: {value}}}"


TRAIN = "runFor: 20s, podSets: [{name: master}, {name: worker, count: 2, requests: {cpu: 2}}]"


def test_a_master_that_would_fit_waits_for_its_workers():
    """The holder takes 2 of 5 cores, and the job needs 1 + 2 * 2."""
    result = with_quota(5, job("holder", "gang: 2, runFor: 10s"), job("train", f"at: 1s, {TRAIN}"))
    assert [starts(result)[f"train-{pod}"] for pod in ("master-0", "worker-0", "worker-1")] == [12, 12, 12]
    [created] = records(result, log.WorkloadWritten, job="train", verb="create")
    assert (created.requests["cpu"], result.jobs["train"].runs) == (5000, 1)


def test_each_pod_set_runs_on_the_nodes_of_its_own_flavour():
    result = run(
        """
        targets:
          - name: c
            nodes:
              - {name: small, labels: {size: s}, allocatable: {cpu: 8}}
              - {name: big, labels: {size: b}, allocatable: {cpu: 8}}
            queues:
              - name: q
                flavors:
                  - {name: s, quota: {cpu: 1}, nodeLabels: {size: s}}
                  - {name: b, quota: {cpu: 4}, nodeLabels: {size: b}}
        workload: [TRAIN]
        """.replace("TRAIN", job("train", TRAIN))
    )
    assert [pod.node for pod in result.pods.values()] == ["small", "big", "big"]


@pytest.mark.parametrize("system", ["multikueue", "central", "admiralty"])
def test_pod_sets_and_turns_run_under_every_system(system):
    """Only `wide` has room for all 5 cores at once. Admiralty knows no gangs."""
    result = run(
        f"""
        system: {system}
        targets:
          - {{name: narrow, nodes: [{{name: n, allocatable: {{cpu: 3}}}}]}}
          - {{name: wide, nodes: [{{name: n, allocatable: {{cpu: 5}}}}]}}
        workload:
          - {{name: train, requests: {{cpu: 1}}, {TRAIN}}}
          - {{name: sweep, at: 1m, requests: {{cpu: 1}}, gang: 2, completions: 3, runFor: 10s}}
        """
    )
    train, sweep = result.jobs.values()
    assert (train.outcome, sweep.outcome, sweep.runs, len(result.pods)) == ("finished", "finished", 1, 6)
    assert system == "admiralty" or {pod.cluster for pod in result.pods.values() if pod.work == "train"} == {"wide"}
    assert (result.pods["sweep-2"].created > 70, result.found("double-run")) == (True, [])
    assert_causes_add_up(result)


def test_completions_run_in_turns_and_only_the_pauses_count_as_waiting():
    """Five pods run 2 + 2 + 1. The Job controller hears of each turn's end a second later."""
    result = with_quota(2, job("sweep", "gang: 2, completions: 5, runFor: 10s"), job("next", "at: 1s, runFor: 1s"))
    assert starts(result) == {"sweep-0": 0, "sweep-1": 0, "sweep-2": 11, "sweep-3": 11, "sweep-4": 22, "next": 23}
    assert (round(result.jobs["sweep"].waited), result.jobs["sweep"].runs) == (3, 1)
    assert round(result.pods["sweep-4"].scheduling_latency(math.inf)) == 1


def test_a_success_ends_the_backoff_before_a_lost_pod_is_replaced():
    """The backoff would last until 13 s. The other pod succeeds at 6 s, and the controller hears of it at 7."""
    events = "{at: 3s, cluster: c, delete: {kind: Pod, name: j-1}}"
    result = with_quota(2, job("j", "gang: 2, runFor: 6s"), events=events)
    [created] = records(result, log.PodWritten, name="j-1.1", verb="create")
    assert round(created.at) == 7


@pytest.mark.parametrize(
    ("framework", "sets", "succeeded", "freed"),
    [
        ("batch/job", [(3, 5)], [0, 1], {}),  # 3 remain for 3 places
        ("batch/job", [(3, 5)], [0, 1, 2, 4], {"0": 2}),  # 1 remains for 3 places
        ("jobset.x-k8s.io/jobset", [(1, 1), (2, 2)], [1], {}),
        ("jobset.x-k8s.io/jobset", [(1, 1), (2, 2)], [1, 2], {"1": 2}),
        ("kubeflow.org/pytorchjob", [(1, 1), (2, 2)], [1, 2], {}),
    ],
)
def test_each_kind_of_job_gives_quota_back_by_its_own_rule(framework, sets, succeeded, freed):
    pod_sets = tuple(JobPodSet(str(name), count=count, completions=total) for name, (count, total) in enumerate(sets))
    status = JobStatus(succeeded=tuple(succeeded))
    assert reclaimable_pods(Job(name="j", framework=framework, pod_sets=pod_sets, status=status)) == freed


def elastic(more=""):
    return job("elastic", f"gang: 4, runFor: 100s, jobAnnotations: {{{K}/job-min-parallelism: 2, {more}}}")


def test_a_job_admitted_in_part_waits_for_as_long_as_it_could_have_run_more_pods():
    whole, part = (with_quota(cpu, elastic()) for cpu in (4, 2))
    assert list(starts(part).values()) == [0, 0, 101, 101]
    assert [round(each.jobs["elastic"].waited) for each in (whole, part)] == [1, 102]


def test_a_job_that_drops_its_other_pods_waits_for_all_of_its_run():
    result = with_quota(3, elastic(f"{K}/job-completions-equal-parallelism: true"))
    row = result.jobs["elastic"]
    assert list(starts(result).values()) == [0, 0, 0, None]
    assert (row.outcome, round(row.started), round(row.waited), result.waiting) == ("finished", 0, 101, [])
    completion = result.summary["cost"]["completion"]
    assert (completion["seconds"], completion["cpuHoursLeft"]) == (None, pytest.approx(100 / 3600, abs=1e-5))


def test_the_work_that_is_left_includes_the_turns_that_never_came():
    result = with_quota(1, job("sweep", "gang: 2, completions: 6, runFor: 1h"))
    completion = result.summary["cost"]["completion"]
    assert (result.jobs["sweep"].outcome, completion["waiting"], completion["cpuHoursLeft"]) == ("stuck", 6, 6)


def test_an_evicted_job_asks_for_all_of_its_pods_again():
    urgent = job("urgent", "at: 10s, gang: 4, runFor: 20s, workloadPriority: 9")
    holder = job("holder", "gang: 2, runFor: 5s, workloadPriority: 5, age: 1m")
    result = with_quota(4, holder, elastic(), urgent, queue=PREEMPTS)
    sizes = [write.size for write in records(result, log.JobWritten, job="elastic") if not write.suspended]
    assert list(dict.fromkeys(sizes)) == [2, 4]
    assert (result.jobs["elastic"].evictions, result.jobs["elastic"].outcome) == (1, "finished")


@pytest.mark.parametrize(
    ("limit", "failure"),
    [
        ("activeDeadline: 30s", "DeadlineExceeded"),
        (f"jobLabels: {{{K}/max-exec-time-seconds: 30}}", "Deactivated: MaximumExecutionTimeExceeded"),
    ],
)
def test_a_job_that_runs_too_long_frees_its_quota_and_counts_as_lost(limit, failure):
    result = with_quota(
        2, job("long", f"gang: 2, completions: 4, runFor: 1h, {limit}"), job("next", "at: 1s, runFor: 5s")
    )
    assert (result.jobs["long"].outcome, result.jobs["long"].failure) == ("lost", failure)
    assert 30 <= starts(result)["next"] <= 32
    assert (result.summary["ending"]["reason"], result.wait(100), result.waiting) == ("done", math.inf, [])


def test_a_deadline_counts_from_the_start_and_not_from_the_submission():
    result = with_quota(1, job("first", "runFor: 60s"), job("second", "at: 1s, runFor: 20s, activeDeadline: 30s"))
    assert result.jobs["second"].outcome == "finished"


def test_a_workload_priority_class_goes_before_the_pods_priority():
    named = job("named", f"at: 5s, runFor: 10s, jobLabels: {{{K}/priority-class: high}}")
    result = with_quota(
        1,
        job("low", "runFor: 60s, priority: 7"),
        named,
        queue=PREEMPTS,
        cluster=f"manifests: [{class_named('high', 8)}]",
    )
    assert (result.jobs["low"].evictions, starts(result)["named"]) == (1, 5)


def test_a_job_whose_class_is_missing_gets_no_workload_and_the_results_say_why():
    result = with_quota(1, job("j", f"runFor: 10s, jobLabels: {{{K}/priority-class: high}}"))
    assert (records(result, log.WorkloadWritten), result.jobs["j"].outcome) == ([], "stuck")
    assert "high" in result.story("j")


def test_a_job_without_a_class_has_the_global_default():
    result = run((CASES / "global-default-priority.yaml").read_text())
    assert (result.jobs["normal"].evictions, starts(result)["cheap"]) == (0, 102)


def test_a_manager_that_the_scenario_leaves_out_has_its_workers_classes():
    result = run(
        f"""
        system: multikueue
        targets:
          - name: w
            nodes: [{{name: n, allocatable: {{cpu: 4}}}}]
            queues: [{{name: q, quota: {{cpu: 4}}}}]
            priorityClasses: [{{name: standard, value: 1000, globalDefault: true}}]
            manifests: [{class_named("high", 8)}]
        workload:
          - {{name: named, queue: q, runFor: 1s, jobLabels: {{{K}/priority-class: high}}}}
          - {{name: plain, queue: q, runFor: 1s}}
        """
    )
    copies = records(result, log.WorkloadWritten, cluster="w", verb="create")
    assert {copy.job: copy.priority for copy in copies} == {"named": 8, "plain": 1000}


def test_a_job_waits_until_its_admission_gates_are_lifted():
    gate = f"{K}/admission-gated-by"
    result = with_quota(
        1,
        job("j", f"runFor: 5s, jobAnnotations: {{{gate}: example.com/budget}}"),
        events=f"{{at: 30s, cluster: c, patch: {{kind: Job, name: j, annotations: {{{gate}: ''}}}}}}",
    )
    assert starts(result) == {"j": 30}


@pytest.mark.parametrize("entry", ["suspend: true", "suspend: true, queue: q, framework: example.com/other"])
def test_a_suspended_job_that_nobody_manages_never_starts(entry):
    result = with_quota(1, f"{{name: j, cluster: c, runFor: 5s, {entry}}}")
    assert (starts(result), result.jobs["j"].outcome) == ({"j": None}, "stuck")


def test_work_that_the_default_queue_catches_is_that_queues_team_and_is_compared_with_itself():
    work = "{name: j, cluster: c, count: 2, gang: 1, requests: {cpu: 1}, runFor: 60s}"
    before, after = (with_quota(1, work, queue=f"localQueues: [{name}]") for name in ("other", "default"))
    assert (list(before.summary["teams"]), list(after.summary["teams"])) == (["default"], ["default/default"])
    comparison = Comparison(Side("a", [before], None), Side("b", [after], None), 10, ["default/default"])
    assert list(comparison.teams) == ["default/default"]
    assert comparison.regressions
