"""In a dump, the jobs that run hold their quota and end, and those that wait keep their order."""

from pathlib import Path

import pytest

from tests.support import run
from tests.towtank.importing.objects import PREFIX, QUEUE, files, job, kueue, node, pod_sets, queues, template, thing
from towtank.errors import InputError

CASES = Path(__file__).parents[2] / "cases" / "kueue-import"
HOST = "kubernetes.io/hostname"


def minute(number):
    return f"2025-03-01T12:{number:02}:00Z"


def holds(kind, at, reason=""):
    return {"type": kind, "status": "True", "reason": reason, "lastTransitionTime": minute(at)}


def owned_by(kind, name, version="batch/v1"):
    return {"ownerReferences": [{"apiVersion": version, "kind": kind, "name": name}], "uid": f"of-{name}"}


def workload(name, created, *, cpu=4, count=1, status=None, owner=None, sets=None, **spec):
    sets = sets or [{"name": "main", "count": count, "template": template(cpu, restartPolicy="Never")}]
    metadata = {"creationTimestamp": minute(created), **(owner or owned_by("Job", name))}
    return kueue(
        "Workload", f"job-{name}-1a2b3", {"queueName": "team", "podSets": sets, **spec}, status=status, **metadata
    )


def admitted(at, *assignments, **more):
    sets = [{"name": "main", "flavors": {"cpu": "plain"}} | each for each in assignments or [{}]]
    admission = {"clusterQueue": "pool", "podSetAssignments": sets}
    return {"admission": admission, "conditions": [holds("Admitted", at)], **more}


def pod(name, on, owner, cpu=4):
    return thing("v1", "Pod", name, template(cpu, nodeName=on, restartPolicy="Never")["spec"], **owner)


@pytest.fixture
def dump(importing):
    def imported(*objects, flags=(), **spec):
        cluster = files(node("a"), node("b"), node("c"), *queues(**spec), *objects)
        return importing("--source", "d.json", *flags, d_json=cluster)

    return imported


def test_a_running_job_holds_its_quota_and_the_rest_keep_their_order(dump):
    evicted = {"conditions": [holds("Evicted", 30, "PodsReadyTimeout")]}
    imported = dump(
        workload("third", 1, status=evicted),
        workload("second", 20),
        workload("first", 10),
        workload("runs", 5, status=admitted(6)),
        workload("done", 0, status=admitted(0) | {"conditions": [holds("Admitted", 0), holds("Finished", 5)]}),
        workload("off", 0, active=False),
    )
    # The latest time in the dump is 12:30, so the job has run for 24 minutes, and has one more.
    entry = imported.workload["runs"]
    assert (entry["age"], entry["running"]["admittedAgo"], entry["running"]["left"], entry["runFor"]) == (
        "25m",
        "24m",
        "1m",
        "25m",
    )
    jobs = run(imported.path).jobs
    assert {name: job.finished // 60 for name, job in jobs.items()} == {"runs": 1, "first": 2, "second": 3, "third": 4}


def test_a_job_counts_once_beside_its_workload_and_its_pods(dump):
    spec = {"parallelism": 2, "completions": 7, "activeDeadlineSeconds": 900, "template": template(2)}
    imported = dump(
        workload("j", 0, cpu=2, count=2, status=admitted(0)),
        thing("batch/v1", "Job", "j", spec, status={"succeeded": 3}, labels={QUEUE: "team"}, uid="1"),
        *(pod(f"j-{on}", on, owned_by("Job", "j"), cpu=2) for on in "bc"),
        flags=("--workload", "d.json"),
    )
    [entry] = imported.workload.values()
    assert (entry["gang"], entry["completions"], entry["activeDeadline"]) == (2, 7, "15m")
    assert (entry["running"]["succeeded"], entry["running"]["nodes"]) == (3, ["b", "c"])
    assert not any("running" in group for group in imported.data["sources"][0]["nodes"])


def test_any_kind_comes_in_by_its_workload(dump):
    sets = [{"name": name, "count": 1, "template": template(cpu)} for name, cpu in (("boss", 1), ("task", 2))]
    flink = thing("flink.apache.org/v1", "FlinkDeployment", "f", {}, labels={QUEUE: "team"}, uid="1")
    imported = dump(
        flink, workload("f", 0, sets=sets, priority=7, owner=owned_by("FlinkDeployment", "f", flink["apiVersion"]))
    )
    entry = imported.workload["f"]
    assert (pod_sets(entry), entry["workloadPriority"], "runFor" in entry) == (
        [("boss", 1, "1"), ("task", 1, "2")],
        7,
        False,
    )
    assert run(imported.path).jobs["f"].started < 5


def test_the_pods_of_a_job_set_are_found_without_its_jobs(dump):
    sets = [{"name": name, "count": 1, "template": template(cpu)} for name, cpu in (("boss", 1), ("task", 2))]
    imported = dump(
        workload(
            "set", 0, sets=sets, owner=owned_by("JobSet", "set"), status=admitted(0, {"name": "boss"}, {"name": "task"})
        ),
        pod("x", "a", owned_by("Job", "set-task-0"), cpu=2),
        pod("y", "c", owned_by("Job", "set-boss-0"), cpu=1),
    )
    assert [each["nodes"] for each in imported.workload["set"]["running"]["podSets"]] == [["c"], ["a"]]


def test_a_job_and_the_workload_that_was_built_for_it_are_one(importing):
    built = workload("j", 0, owner={"uid": ""})
    adopter = job("j", labels={PREFIX + "prebuilt-workload-name": built["metadata"]["name"]})
    assert list(importing("--workload", "w.json", w_json=files(*queues(), built, adopter)).workload) == ["job-j-1a2b3"]


def test_both_versions_give_the_same_job(dump):
    packed = {
        "domainCount": 2,
        "podCounts": {"individual": [2, 1]},
        "valuesPerLevel": [{"individual": {"roots": ["c", "a"]}}],
    }
    listed = [{"values": ["c"], "count": 2}, {"values": ["a"], "count": 1}]
    request = {"required": "rack", "podSetSliceRequiredTopology": HOST, "podSetSliceSize": 1}
    sets = [{"count": 4, "minCount": 2, "template": template(1), "topologyRequest": request}]

    def entry(version, domains, past, **spec):
        status = admitted(0, {"count": 3, "topologyAssignment": {"levels": [HOST], **domains}}, **{past: 100})
        written = workload("j", 0, sets=sets, status=status, priority=9, maximumExecutionTimeSeconds=300, **spec)
        urgent = kueue("WorkloadPriorityClass", "urgent", top={"value": 9})
        return dump(urgent, written | {"apiVersion": PREFIX + version}).workload["j"]

    new = entry(
        "v1beta2",
        {"slices": [packed]},
        "accumulatedPastExecutionTimeSeconds",
        priorityClassRef={"kind": "WorkloadPriorityClass", "name": "urgent"},
    )
    old = entry(
        "v1beta1",
        {"domains": listed},
        "accumulatedPastExexcutionTimeSeconds",
        priorityClassName="urgent",
        priorityClassSource=PREFIX + "workloadpriorityclass",
    )
    assert new == old
    assert new["jobLabels"] == {PREFIX + "priority-class": "urgent", PREFIX + "max-exec-time-seconds": 300 - 100}
    assert (new["running"]["count"], new["running"]["nodes"]) == (3, ["c", "c", "a"])
    assert (new["annotations"][PREFIX + "podset-required-topology"], new["jobAnnotations"]) == (
        "rack",
        {PREFIX + "job-min-parallelism": 2},
    )


def test_a_damaged_workload_is_named_with_its_field(dump):
    packed = {"domainCount": 2, "podCounts": {"universal": 1}, "valuesPerLevel": [{"individual": {"roots": ["a"]}}]}
    with pytest.raises(InputError, match=r"Workload job-j-1a2b3: status\.admission\..*each of its 2 domains"):
        dump(workload("j", 0, status=admitted(0, {"topologyAssignment": {"levels": [HOST], "slices": [packed]}})))


def test_without_workloads_a_job_s_pods_show_that_it_runs_and_in_which_flavour(importing):
    cluster = [node("a", sort="spot"), node("b", sort="steady"), *queues(flavors=("spot", "steady"))]
    cluster += [kueue("ResourceFlavor", name, {"nodeLabels": {"sort": name}}) for name in ("spot", "steady")]
    ended = {"conditions": [holds("Complete", 0)]}
    jobs = [job("runs", template(4), uid="1"), job("waits", uid="2"), job("done", uid="3", status=ended)]
    entries = importing(
        "--source", "d.json", d_json=files(*cluster, *jobs, pod("p", "b", owned_by("Job", "runs")))
    ).workload
    assert {name: each.get("running", {}).get("flavors") for name, each in entries.items()} == {
        "runs": {"cpu": "steady"},
        "waits": None,
    }


def test_a_running_pod_with_a_queue_holds_its_quota(importing):
    imported = importing(
        "--source", CASES / "queue-starts-empty.yaml", "--workload", CASES / "queue-starts-empty-job.yaml"
    )
    assert imported.warned("counts Workloads that the dump lacks", "pool")
    assert run(imported.path).jobs["new"].started == pytest.approx(60, abs=5)


def test_a_running_pod_ends_by_its_deadline(importing):
    new = files(thing("v1", "Pod", "new", template(4)["spec"]))
    imported = importing(
        "--source", CASES / "running-never-ends.yaml", "--workload", "w.json", "--run-for", "1h", w_json=new
    )
    assert run(imported.path).pods["new"].scheduled == pytest.approx(60, abs=5)


def test_a_manager_s_workload_and_its_copies_are_one_job(importing):
    def copy(name, **more):
        return workload(name, 0, owner=owned_by("Job", name) | {"labels": {PREFIX + "multikueue-origin": "m"}}, **more)

    manager = [
        *queues(),
        kueue("MultiKueueCluster", "w"),
        workload("runs", 0, status=admitted(1)),
        workload("waits", 0),
    ]
    worker = [node("n"), *queues(cpu=8), copy("runs", status=admitted(1)), copy("waits")]
    imported = importing("--source", "m.json", "--target", "w=w.json", m_json=files(*manager), w_json=files(*worker))
    result = run(imported.path)
    # The worker has quota for both, and the manager for one.
    assert {name: job.finished // 60 for name, job in result.jobs.items()} == {"runs": 1, "waits": 2}
    assert [pod.cluster for pod in result.pods.values()] == ["w", "w"]


def test_a_deployment_is_not_counted_beside_the_workloads_of_its_pods(dump):
    web = thing("apps/v1", "Deployment", "web", {"template": template()}, labels={QUEUE: "team"}, uid="1")
    own = workload("p", 0, owner=owned_by("Pod", "web-5d9c7b-x2x7k", "v1"))
    assert list(dump(web, own, flags=("--workload", "d.json")).workload) == ["web-5d9c7b-x2x7k"]
