"""The checks about jobs, on the scenarios of the Kueue recordings and of the reported bugs."""

from pathlib import Path

import pytest
from msgspec.structs import replace

import towtank
from towtank import log
from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.clusters.systems.kueue.objects.workload import PodSetAssignment
from towtank.systems.kueue.analysis.checks import PartialAdmission, QuotaExceeded

RECORDINGS = Path(__file__).parents[3] / "recordings" / "kueue"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def recorded(name, **changes):
    return towtank.run(RECORDINGS / f"{name}.yaml", **changes)


def found(run):
    return {finding.check for finding in run.findings}


def judged(check, records):
    analyzer = SavedLogAnalyzer()
    analyzer.observers.add(instance := check(analyzer.replay))
    return list(instance.finish(analyzer.read(records).end))


@pytest.mark.parametrize(
    ("name", "checks"),
    [
        ("multi-healthy", set()),
        ("multi-full", set()),
        ("cohort-reclaim", set()),
        ("multi-worker-lost", {"double-run"}),
        ("multi-losers-preempt", {"needless-preemption"}),
        ("multi-no-room", {"admitted-no-room"}),
        ("multi-hung-worker", {"hung-worker"}),
        ("multi-missed-worker", {"overlooked-worker"}),
        ("multi-worker-returns", {"double-run", "displaced-run"}),
    ],
)
def test_each_recording_shows_its_own_failure_and_the_central_scheduler_has_none(name, checks):
    assert found(recorded(name)) == checks
    assert found(recorded(name, system="central")) == set()


@pytest.mark.parametrize(
    ("name", "checks"),
    [
        ("brief-disconnect", {"double-run", "displaced-run"}),
        ("job-ttl", {"double-run"}),
        ("hung-watch", {"hung-worker"}),
        ("evicted-on-worker", {"stranded-job"}),
    ],
)
def test_a_reported_bug_is_found_until_it_is_fixed(name, checks):
    assert found(towtank.run(name)) == checks
    assert found(towtank.run(name, fixed=True)) == set()


@pytest.mark.parametrize("name", ["multi-no-worker", "multi-missed-worker"])
def test_both_remedies_get_an_overlooked_job_to_the_worker_that_came_back(name):
    released = recorded(name)
    [finding] = released.found("overlooked-worker")
    for remedy in ({"with_": ["offer-on-reconnect"]}, {"settings": {"dispatcher": "Incremental"}}):
        remedied = recorded(name, **remedy)
        assert remedied.found("overlooked-worker") == []
        assert remedied.jobs["during"].cluster == finding.cluster
        assert remedied.jobs["during"].started < (released.jobs["during"].started or float("inf")) - 30


def test_a_worker_that_returns_without_quota_is_not_blamed(tmp_path):
    scenario = (RECORDINGS / "multi-missed-worker.yaml").read_text()
    busy = "workload:\n  - {name: busy, cluster: w-0, queue: main, runFor: 200s, requests: {cpu: 8}}\n"
    (path := tmp_path / "full.yaml").write_text(scenario.replace("workload:\n", busy))
    assert found(towtank.run(path)) == set()


def test_a_displaced_job_never_shows_as_finished_unless_the_recorded_worker_is_kept():
    released = recorded("multi-worker-returns")
    assert released.jobs["job"].finished is None
    assert any("startTime" in each.error for each in released.log(log.PassEnded))
    patched = recorded("multi-worker-returns", with_=["keep-recorded-worker"])
    assert found(patched) == {"double-run"}
    assert patched.jobs["job"].finished is not None


def test_only_the_losers_victims_were_preempted_needlessly_and_the_advice_spares_them():
    run = recorded("multi-losers-preempt")
    assert {each.cluster for each in run.findings} == {"w-0", "w-1", "w-2"} - {run.jobs["urgent"].cluster}
    one_at_a_time = recorded("multi-losers-preempt", settings={"dispatcher": "Incremental", "dispatcher-step": 1})
    assert found(one_at_a_time) == set()
    assert one_at_a_time.jobs["urgent"].finished is not None


def test_a_gang_is_split_only_if_its_pods_are_in_different_clusters():
    run = recorded("multi-full", system="admiralty")
    clusters = {job: {pod.cluster for name, pod in run.pods.items() if name.startswith(f"{job}-")} for job in run.jobs}
    split = {job for job, where in clusters.items() if len(where) > 1}
    assert split and split != set(run.jobs)
    assert {each.pod for each in run.findings if each.check == "split-gang"} == split


def test_both_remedies_keep_a_gang_together():
    def gang_in_two_zones(**more):
        targets = [
            {"name": zone, "nodes": [{"name": "n", "labels": {"zone": zone}, "allocatable": {"cpu": 8}}]}
            for zone in ("east", "west")
        ]
        return {"targets": targets, "workload": [{"name": "train", "gang": 4, "requests": {"cpu": 2}, **more}]}

    assert found(towtank.run(gang_in_two_zones())) == {"split-gang"}
    selector = {"multicluster.admiralty.io/proxy-pod-scheduling-constraints": "nodeSelector: {zone: east}"}
    constrained = towtank.run(gang_in_two_zones(annotations=selector))
    for run in (constrained, towtank.run(gang_in_two_zones(), system="multikueue")):
        assert found(run) == set() and run.jobs["train"].started is not None


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"quota": {"cpu": 1000}}, "the cohort"),
        ({"borrowing_limit": {"cpu": 0}}, "the queue borrower"),
        ({"lending_limit": {"cpu": 0}}, "the cohort"),
    ],
)
def test_a_log_whose_queues_are_smaller_than_what_they_gave_out_is_caught(change, words):
    records = [
        replace(each, flavors=tuple(replace(flavor, **change) for flavor in each.flavors))
        if isinstance(each, log.QueueWritten)
        else each
        for each in recorded("cohort-reclaim").records
    ]
    assert words in judged(QuotaExceeded, records)[0].detail


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"assignments": (PodSetAssignment("main", 1),)}, "for 1 of its 2 unfinished pods"),
        ({"admitted": False}, "never admitted"),
    ],
)
def test_a_log_in_which_a_job_is_not_admitted_whole_is_caught(change, words):
    records = [
        replace(each, **change) if isinstance(each, log.WorkloadWritten) and each.job == "later" else each
        for each in recorded("multi-no-room").records
    ]
    (finding,) = judged(PartialAdmission, records)
    assert finding.pod == "later" and words in finding.detail
