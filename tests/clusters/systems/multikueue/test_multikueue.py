import pytest

from tests.support import records, run
from towtank.clusters.fleet import log


def fleet(workload, events="", workers=2, until="5m", **changes):
    return run(
        f"""
        system: multikueue
        until: {until}
        sources: [{{name: manager, queues: [{{name: q, quota: {{cpu: 99}}}}]}}]
        targets:
          - name: w
            count: {workers}
            nodes: [{{name: n, allocatable: {{cpu: 8}}}}]
            queues: [{{name: q, quota: {{cpu: 8}}}}]
        workload: [{workload}]
        events: [{events}]
        """,
        **changes,
    )


def copies_left(result):
    last = {(each.cluster, each.name): each for each in records(result, log.WorkloadWritten, origin="manager")}
    return [cluster for (cluster, _), each in last.items() if not each.gone]


@pytest.mark.parametrize("kind", ["Job", "PodGroup"])
def test_a_gang_is_offered_to_all_runs_on_one_and_leaves_nothing_behind(kind):
    result = fleet(f"{{name: a, kind: {kind}, queue: q, gang: 3, runFor: 5s, requests: {{cpu: 2}}}}", workers=3)
    job = result.jobs["a"]
    assert len(records(result, log.WorkloadWritten, origin="manager", verb="create")) == 3
    assert {pod.cluster for pod in result.pods.values()} == {job.cluster}
    assert records(result, log.CheckChanged, state="Ready")[0].worker == job.cluster
    assert (job.runs, copies_left(result), result.findings) == (1, [], [])
    assert job.started + 5 < job.finished < job.started + 8


def test_a_plain_pod_stays_gated_on_the_manager_and_shows_its_copys_status():
    result = fleet("{name: a, kind: Pod, queue: q, runFor: 40s}", settings={"settle": 50})
    last = records(result, log.PodWritten, cluster="manager")[-1]
    assert (last.phase, last.node, last.gates) == ("Succeeded", "", ("kueue.x-k8s.io/admission",))
    assert result.findings == []


def test_a_worker_that_stays_away_is_tried_ever_less_often():
    result = fleet("", "{at: 10s, cluster: w-0, apiServer: down}", settings={"settle": 100})
    tries = records(result, log.WorkerConnection, worker="w-0", state="connecting")
    assert [round(each.at) for each in tries] == [0, 10, 15, 25, 45, 85]


def test_the_collector_clears_a_worker_that_was_away_when_the_job_was_deleted():
    events = "{at: 5s, for: 10s, cluster: w, apiServer: down}, {at: 8s, cluster: manager, delete: {kind: Job, name: a}}"
    for interval, left in (("1m", []), ("never", ["w"])):
        settings = {"settle": 70, "gc-interval": interval}
        result = fleet("{name: a, queue: q, runFor: 1h}", events, workers=1, settings=settings)
        assert [name[0] for name in copies_left(result)] == left


def test_a_restarted_manager_carries_on_with_its_running_jobs():
    result = fleet("{name: a, queue: q, runFor: 20s}", "{at: 5s, for: 30s, cluster: manager, restart: kueue}")
    assert (result.jobs["a"].runs, result.jobs["a"].evictions, int(result.jobs["a"].finished)) == (1, 0, 36)


def test_a_worker_that_is_removed_loses_its_job_to_another():
    own = "{name: own, cluster: w-1, queue: q, runFor: 5s, requests: {cpu: 8}}"
    result = fleet(
        f"{own}, {{name: a, queue: q, at: 1s, runFor: 30s, requests: {{cpu: 1}}}}", "{at: 9s, removeTarget: w-0}"
    )
    assert (result.jobs["a"].runs, result.jobs["a"].cluster, result.summary["warnings"]) == (2, "w-1", [])


@pytest.mark.parametrize(("workers", "warnings"), [(20, 0), (21, 1)])
def test_more_workers_than_kueue_allows_get_a_warning(workers, warnings):
    found = fleet("", workers=workers).summary["warnings"]
    assert sum("allows a manager 20 workers" in each for each in found) == len(found) == warnings


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize(
    ("name", "shows_the_bug"),
    [
        ("hung-watch", lambda jobs: jobs["after-0"].started is None),
        ("brief-disconnect", lambda jobs: jobs["train"].evictions > 0),
        ("evicted-on-worker", lambda jobs: jobs["train"].cluster == jobs["urgent"].cluster),
        ("job-ttl", lambda jobs: jobs["report"].runs > 1),
    ],
)
def test_each_reported_bug_shows_and_its_remedy_ends_it(name, shows_the_bug, seed):
    fixed = run(name, seed=seed, fixed=True).jobs
    assert shows_the_bug(run(name, seed=seed).jobs)
    assert not shows_the_bug(fixed)
    assert all(job.finished is not None for job in fixed.values())


@pytest.mark.ray
def test_twenty_workers_run_their_jobs_on_ray(local_ray):
    jobs = run("multikueue-fleet", engine="ray", speed="max").jobs.values()
    assert len(jobs) == 18
    assert all(job.finished is not None and job.runs == 1 for job in jobs)
