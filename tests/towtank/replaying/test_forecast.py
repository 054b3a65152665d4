"""Why a job waits in a dump, and when it starts. Each dump is taken after 1,000 s."""

import json
import math
from itertools import islice
from pathlib import Path

import pytest

from bench.forecasts import GPU, HOST, RECORDINGS, Job, dump, kueue, of_recording, quota, score, stamp, team
from towtank.importing.history import HistoryRequest
from towtank.importing.replayable import read_history
from towtank.replaying.forecast import forecast, futures
from towtank.replaying.forecast.obstacles import find_obstacles

NOW = 1000


@pytest.fixture(autouse=True)
def fewest_plays(monkeypatch):
    monkeypatch.setattr(futures, "_MOST", futures.FEWEST)


@pytest.fixture
def read(tmp_path):
    def read(queues, jobs, *, nodes=4, apply=()):
        (change := tmp_path / "change.json").write_text(json.dumps({"kind": "List", "items": list(apply)}))
        file = dump(tmp_path / "dump.json", nodes, queues, jobs)
        return read_history(HistoryRequest("dump", [file], apply=[str(change)] if apply else []))

    return read


def runs(name, team, gpus, since=NOW - 40, **more):
    return Job(name, team, gpus, since, admitted=since, ready=since + 1, **more)


def waits(name, team, gpus, since=NOW, **more):
    return Job(name, team, gpus, since, **more)


def ran(team, gpus, seconds, count=6):
    """These came one after another."""
    starts = range(0, count * (seconds + 10), seconds + 10)
    return [Job(f"{team}-{at}", team, gpus, at, at, at + 1, at + 1 + seconds) for at in starts]


def obstacles(replayable):
    return find_obstacles(replayable.present, str)


def by_name(replayable):
    return {job.name: job for job in forecast(replayable).pending}


def submit(name, team, gpus, **pod):
    pod |= {"restartPolicy": "Never", "containers": [{"name": "main", "resources": {"limits": {GPU: gpus}}}]}
    metadata = {"name": name, "namespace": team, "labels": {"kueue.x-k8s.io/queue-name": "main"}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {"template": {"spec": pod}}}


SHARED = {"cohortName": "all"}
DEPARTMENT = kueue("Cohort", "lab", parentName="all", resourceGroups=quota(0, borrowingLimit=2))


@pytest.mark.parametrize(
    ("queues", "running", "code", "words", "holders"),
    [
        (
            [*team("a", 8), *team("b", 8)],
            [runs("mine", "a", 6), runs("theirs", "b", 8)],
            "own-quota",
            "the ClusterQueue a uses 6 on a quota of 8",
            ["a/mine"],
        ),
        (
            [*team("a", 4, {"borrowingLimit": 2}, **SHARED), *team("b", 16, **SHARED)],
            [runs("mine", "a", 4), runs("theirs", "b", 8)],
            "borrowing-limit",
            "uses 4 on a quota of 4, and its borrowingLimit is 2",
            ["a/mine"],
        ),
        (
            [DEPARTMENT, *team("a", 2, cohortName="lab"), *team("b", 4, cohortName="lab"), *team("c", 16, **SHARED)],
            [runs("near", "b", 6), runs("far", "c", 8)],
            "cohort-limit",
            "the cohort lab uses 6 on a quota of 6, and its borrowingLimit is 2",
            ["b/near"],
        ),
        (
            [*team("a", 4, **SHARED), *team("b", 8, {"lendingLimit": 2}, **SHARED)],
            [runs("mine", "a", 4)],
            "lending-limit",
            "The lendingLimit of b keeps 6 idle",
            ["a/mine"],
        ),
        (
            [
                kueue("Cohort", "lab", parentName="all", resourceGroups=quota(0, lendingLimit=3)),
                *team("a", 4, **SHARED),
                *team("b", 8, {"lendingLimit": 2}, cohortName="lab"),
            ],
            [runs("mine", "a", 4)],
            "lending-limit",
            "The lendingLimit of b keeps 6 idle, and that of lab would bind next",
            ["a/mine"],
        ),
        (
            [*team("a", 4, **SHARED), *team("b", 4, **SHARED), *team("c", 2, **SHARED)],
            [runs("borrower", "b", 8), runs("within", "c", 2)],
            "lent-out",
            "the rest is lent to b, and reclaimWithinCohort is Never",
            ["b/borrower"],
        ),
        (
            [*team("a", 4, **SHARED), *team("b", 4, **SHARED)],
            [runs("mine", "a", 2), runs("theirs", "b", 5)],
            "cohort-full",
            "only 1 can be had in the cohort all, where b borrows 1",
            ["b/theirs", "a/mine"],
        ),
        (
            [*team("a", 4, preemption={"reclaimWithinCohort": "Any"}, **SHARED), *team("b", 4, **SHARED)],
            [runs("borrower", "b", 8)],
            "preempting",
            "preempted 1 job",
            ["b/borrower"],
        ),
        (
            team("a", 12, queueingStrategy="StrictFIFO"),
            [runs("mine", "a", 6), waits("large", "a", 8, NOW - 5)],
            "blocked-head",
            "a/large at its head is held up: it needs 8",
            ["a/mine"],
        ),
        (team("a", 8), [waits("older", "a", 6, NOW - 5)], "others-ahead", "goes first to a/older", []),
        (team("a", 8), [], "next", "It fits", []),
        (team("a", 2), [], "too-large", "can never have more than 2", []),
        (team("a", 8, stopPolicy="Hold"), [], "closed-queue", "the ClusterQueue a is on hold", []),
        (team("b", 8), [], "closed-queue", "the queue main does not exist", []),
        (
            [
                *team("a", 8, admissionChecksStrategy={"admissionChecks": [{"name": "budget"}]}),
                kueue("AdmissionCheck", "budget", controllerName="kueue.x-k8s.io/provisioning-request"),
            ],
            [],
            "closed-queue",
            "the AdmissionCheck budget of the ClusterQueue a is inactive",
            [],
        ),
    ],
)
def test_why_a_job_of_four_gpus_waits(read, queues, running, code, words, holders):
    found = obstacles(read(queues, [*running, waits("job", "a", 4)]))["job"]
    assert (found.code, [each.name for each in found.holders]) == (code, holders)
    assert words in found.reason


def test_a_job_starts_when_the_holder_has_run_as_long_as_its_like(read):
    # The holder has 60 s of 100 left, unless it outlasts all six before it. Later arrivals queue behind.
    jobs = [*ran("a", 8, 100), runs("holder", "a", 8), waits("first", "a", 8, NOW - 9), waits("second", "a", 8)]
    found = by_name(read(team("a", 8), jobs))
    assert found["first"].p10 <= found["first"].p50 == pytest.approx(60, abs=10)
    assert found["second"].p50 == pytest.approx(160, abs=25)
    assert found["first"].held_by == f"a/holder (8 {GPU})"
    assert "1 job in its queue is ahead of it" in found["second"].reason


def test_later_arrivals_of_higher_priority_overtake(read):
    def start(priority):
        earlier = ran("a", 8, 100, count=9)
        for job in earlier:
            job.priority = priority
        jobs = [*earlier, runs("holder", "a", 8, NOW - 5), waits("job", "a", 8)]
        return by_name(read(team("a", 8), jobs))["job"].p50

    assert start(priority=1) > start(priority=0) + 100


def test_a_submitted_job_is_forecast_under_the_other_changes(read):
    jobs = [*ran("a", 8, 100), runs("holder", "a", 8), waits("job", "a", 4)]
    found = by_name(read(team("a", 8), jobs, apply=[team("a", 12)[0], submit("mine", "a", 4)]))
    assert [(job.name, job.submitted) for job in found.values()] == [("mine", True), ("job", False)]
    assert (found["job"].code, found["mine"].code) == ("next", "others-ahead")
    assert found["job"].p90 < 5 < found["mine"].p50


def test_a_submitted_pod_waits_in_its_queue_too(read):
    job = submit("mine", "a", 4)
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": job["metadata"], **job["spec"]["template"]}
    replayable = read(team("a", 8), [runs("holder", "a", 8)], apply=[pod])
    assert find_obstacles(replayable.present_changed, str)["mine"].code == "own-quota"


def test_quota_without_nodes_is_no_promise(read):
    jobs = [*ran("a", 8, 100), runs("holder", "a", 8), waits("job", "a", 4)]
    job = by_name(read(team("a", 32), jobs, nodes=1))["job"]
    assert f"its pods will be turned away: 0/1 nodes are available: 1 Insufficient {GPU}" in job.reason
    assert job.p50 == pytest.approx(60, abs=10)


def test_jobs_that_can_never_start_get_no_time(read):
    # No node has the 12 GPUs that one pod asks for, though the quota has.
    jobs = [*ran("a", 8, 100, count=1), waits("huge", "a", 20), waits("wide", "a", 12)]
    found = by_name(read(team("a", 16), jobs))
    assert [job.when for job in found.values()] == ["never", "never"]
    assert f"Insufficient {GPU}" in found["wide"].reason
    assert found["huge"].to_data()["start"] == {"p10": None, "p50": None, "p90": None}


def test_a_play_that_is_cut_off_does_not_say_never(read, monkeypatch):
    monkeypatch.setattr(futures, "_LONGEST_PLAY", 30)
    jobs = [*ran("a", 8, 100), *(waits(f"job-{index}", "a", 8, NOW - 9 + index) for index in range(10))]
    last = by_name(read(team("a", 8), jobs))["job-9"]
    assert (last.p10, last.never) == (math.inf, False)
    assert last.when.startswith("not within")


def test_a_job_in_backoff_starts_after_it(read):
    held = waits("job", "a", 8).workload()
    held["status"]["requeueState"] = {"count": 1, "requeueAt": stamp(NOW + 90)}
    found = by_name(read(team("a", 8), [held]))["job"]
    assert (found.code, found.p50) == ("backoff", pytest.approx(91, abs=2))


def test_an_admitted_job_takes_as_long_to_be_ready_as_others_did(read):
    # They took 50 s, and it was admitted 20 s ago.
    slow = [Job(f"old-{at}", "a", 1, at, at, at + 50, at + 60) for at in (0, 100, 200)]
    jobs = [*slow, Job("job", "a", 8, NOW - 20, admitted=NOW - 20), runs("last", "a", 1, NOW - 1)]
    assert by_name(read(team("a", 16), jobs))["job"].p50 == pytest.approx(30, abs=2)


def test_one_old_job_does_not_thin_out_the_arrivals(read):
    # Since the first that finished, a job has come about every 110 s.
    jobs = [waits("stuck", "a", 99, -7 * 86400), *ran("a", 8, 100, count=9), waits("job", "a", 8)]
    replayable = read(team("a", 8), jobs)
    assert len(list(futures.Arrivals(replayable.history, replayable.scenario).drawn(0.5, until=NOW))) == 9


def test_a_long_history_keeps_its_time_of_day(read):
    # A job came at each noon. The history began at midnight, and so it ended.
    noons = [Job(f"job-{day}", "a", 1, at := (day + 0.5) * 86400, at, at + 1, at + 60) for day in range(4)]
    replayable = read(team("a", 8), [waits("first", "a", 1, 0), *noons, waits("job", "a", 1, 4 * 86400)])
    arrivals = futures.Arrivals(replayable.history, replayable.scenario)
    for place in (0.05, 0.3, 0.55, 0.99):
        (first,) = islice((each for each in arrivals.drawn(place, math.inf) if each.at > 7300), 1)
        assert first.at == pytest.approx(12 * 3600, abs=2 * 3600 + 1)


def test_a_job_waits_for_a_check_or_a_gate(read):
    check = kueue("AdmissionCheck", "nodes", controllerName="kueue.x-k8s.io/provisioning-request")
    check["spec"]["parameters"] = {"apiGroup": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", "name": "any"}
    config = kueue("ProvisioningRequestConfig", "any", provisioningClassName="check-capacity.autoscaling.x-k8s.io")
    queues = team("a", 8, admissionChecksStrategy={"admissionChecks": [{"name": "nodes"}]})
    gated = waits("gated", "a", 1).workload()
    gated["metadata"]["annotations"] = {"kueue.x-k8s.io/admission-gated-by": "example.com/budget"}
    found = obstacles(read([check, config, *queues], [waits("job", "a", 4), gated]))
    assert "the AdmissionCheck nodes to provide nodes" in found["job"].reason
    assert "gated by example.com/budget" in found["gated"].reason


def test_free_gpus_that_are_scattered_are_a_matter_of_topology(read):
    # Each of the two nodes has 3 GPUs free.
    topology = kueue("Topology", "hosts", levels=[{"nodeLabel": HOST}])
    flavor = kueue("ResourceFlavor", "gpu", topologyName="hosts", nodeLabels={"pool": "gpu"})
    holders = [runs(f"on-{index}", "a", 5).workload() for index in range(2)]
    for index, holder in enumerate(holders):
        place = {"domainCount": 1, "valuesPerLevel": [{"universal": f"node-{index}"}], "podCounts": {"universal": 1}}
        (given,) = holder["status"]["admission"]["podSetAssignments"]
        given["topologyAssignment"] = {"levels": [HOST], "slices": [place]}
    found = obstacles(read([topology, flavor, *team("a", 16)], [*holders, waits("job", "a", 4)], nodes=2))["job"]
    assert (found.code, [each.name for each in found.holders]) == ("topology", ["a/on-0", "a/on-1"])


def test_a_manager_s_job_waits_for_what_a_worker_lacks(tmp_path):
    check = kueue("AdmissionCheck", "multi", controllerName="kueue.x-k8s.io/multikueue")
    check["spec"]["parameters"] = {"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "all"}
    manager = [check, kueue("MultiKueueConfig", "all", clusters=["w"]), kueue("MultiKueueCluster", "w")]
    manager += team("a", 64, admissionChecksStrategy={"admissionChecks": [{"name": "multi"}]})
    source = dump(tmp_path / "manager.json", 0, manager, [waits("job", "a", 4)])
    worker = dump(tmp_path / "w.json", 1, team("a", 8), [*ran("a", 8, 100, count=2), runs("local", "a", 8)])
    (job,) = forecast(read_history(HistoryRequest("fleet", [source], {"w": [worker]}))).pending
    assert "In w: it needs 4" in job.reason
    assert (job.code, job.held_by) == ("own-quota", f"a/local (8 {GPU})")
    assert job.p10 <= 62 <= job.p90


def test_a_pod_outside_any_queue_is_listed_too():
    dumps = Path(__file__).parents[1] / "importing" / "dumps"
    targets = {"eu": [str(dumps / "eu.yaml")], "us": [str(dumps / "us.json")]}
    (pod,) = forecast(read_history(HistoryRequest("incident", [str(dumps / "source.yaml")], targets))).pending
    assert (pod.name, pod.when) == ("stuck", "never")
    assert 'serviceaccount "trainer" not found' in pod.reason


@pytest.mark.parametrize(
    ("name", "job", "words"),
    [
        ("tree", "job-40", "the cohort research uses 30 on a quota of 24, and its borrowingLimit is 8"),
        ("fair", "job-36", "Fair sharing favours the waiting jobs of search"),
        ("usage", "job-42", "Those of search/main go first, for having used less lately"),
    ],
)
def test_reasons_in_recorded_dumps(name, job, words):
    replayable = read_history(HistoryRequest(name, [str(RECORDINGS / f"{name}.midway.json.gz")]))
    found = obstacles(replayable)
    assert set(found) == {each.name for each in replayable.history.jobs if each.outcome == "waiting"}
    assert words in found[job].reason


def test_most_recorded_starts_fall_in_their_range():
    # `python -m bench.forecasts recorded` tries all six dumps, and the error of the median too.
    found = score(of_recording(RECORDINGS / "usage.midway.json.gz", RECORDINGS / "usage.json.gz"))
    assert found.within >= 0.7
