"""Each kind of job gets the pod sets for which Kueue reserves quota."""

from pathlib import Path

import pytest

from tests.support import run
from tests.towtank.importing.objects import PREFIX, files, node, pod_sets, queued, queues, template, thing
from towtank.errors import InputError

CASES = Path(__file__).parents[2] / "cases" / "import"
STEP = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}


def role(replicas, cpu):
    return {"replicas": replicas, "template": template(cpu)}


def child(name, cpu, metadata=None, **size):
    return {"name": name, "template": {"metadata": metadata, "spec": {"template": template(cpu), **size}}}


def ray(**more):
    workers = [{"groupName": "gpu", "numOfHosts": 2, **role(3, 2)}]
    return {"headGroupSpec": {"template": template("100m")}, "workerGroupSpecs": workers, **more}


def runtime(policy, *jobs):
    spec = {"mlPolicy": policy, "template": {"spec": {"replicatedJobs": list(jobs)}}}
    return thing("trainer.kubeflow.org/v1alpha1", "ClusterTrainingRuntime", "runtime", spec)


def train(**trainer):
    spec = {"runtimeRef": {"name": "runtime"}, "trainer": trainer}
    return queued("trainer.kubeflow.org/v1alpha1", "TrainJob", "j", spec)


def kind(version, name, **spec):
    return [queued(version, name, "j", spec)]


WRAPPED = [
    {"template": {"kind": "Service", "spec": {}}},
    {"template": {"kind": "Job", "spec": {"parallelism": 5, "completions": 2, "template": template(1)}}},
    {
        "template": {"kind": "Other", "spec": {"sets": [template(3)]}},
        "podSets": [{"path": "template.spec.sets[0]", "replicas": 4}],
    },
]
HEAD, WORKERS = ("head", 1, "100m"), ("gpu", 3 * 2, "2")
KINDS = {
    "the roles are in the operator's order": (
        kind("kubeflow.org/v1", "TFJob", tfReplicaSpecs={"Worker": role(2, 4), "ps": role(1, 2), "Chief": role(1, 1)}),
        [("chief", 1, "1"), ("ps", 1, "2"), ("worker", 2, "4")],
    ),
    "a launcher is a pod set": (
        kind("kubeflow.org/v2beta1", "MPIJob", mpiReplicaSpecs={"Launcher": role(1, 1), "Worker": role(4, 8)}),
        [("launcher", 1, "1"), ("worker", 4, "8")],
    ),
    "a JobSet has replicas times the pods that run at once": (
        kind("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=[{"replicas": 3, **child("a", 1, parallelism=2)}]),
        [("a", 3 * 2, "1")],
    ),
    "a RayJob has a submitter": (
        kind("ray.io/v1", "RayJob", rayClusterSpec=ray()),
        [HEAD, WORKERS, ("submitter", 1, "500m")],
    ),
    "but not over HTTP": (
        kind("ray.io/v1", "RayJob", rayClusterSpec=ray(), submissionMode="HTTPMode"),
        [HEAD, WORKERS],
    ),
    "a RayService has its cluster's": (kind("ray.io/v1", "RayService", rayClusterConfig=ray()), [HEAD, WORKERS]),
    "a head has room for cleaning up Redis": (
        kind("ray.io/v1", "RayCluster", **ray(gcsFaultToleranceOptions={"redisAddress": "r"})),
        [("head", 1, "200m"), WORKERS],
    ),
    "a leader is one of the group": (
        kind(
            "leaderworkerset.x-k8s.io/v1",
            "LeaderWorkerSet",
            leaderWorkerTemplate={"size": 3, "leaderTemplate": template(1), "workerTemplate": template(2)},
        ),
        [("leader", 1, "1"), ("worker", 3 - 1, "2")],
    ),
    "a TrainJob sizes its runtime's nodes": (
        [
            runtime({"numNodes": 1, "torch": {}}, child("data", 1), child("node", 1, STEP)),
            train(numNodes=4, resourcesPerNode={"limits": {"cpu": 6}}),
        ],
        [("data", 1, "1"), ("node", 4, "6")],
    ),
    "a launcher may be one of the nodes": (
        [
            runtime({"mpi": {"runLauncherAsNode": True}}, child("launcher", 1, STEP), child("node", 1)),
            train(numNodes=4, resourcesPerNode={"requests": {"cpu": 6}}),
        ],
        [("launcher", 1, "6"), ("node", 4 - 1, "6")],
    ),
    "an AppWrapper finds pods, or is told of them": (
        kind("workload.codeflare.dev/v1beta2", "AppWrapper", components=WRAPPED),
        [("j-0", 2, "1"), ("j-1", 4, "3")],
    ),
    "Spark has a driver and executors": (
        kind(
            "sparkoperator.k8s.io/v1beta2",
            "SparkApplication",
            driver={"coreRequest": "1"},
            executor={"coreLimit": "2", "instances": 3},
        ),
        [("driver", 1, "1"), ("executor", 3, "2")],
    ),
}


@pytest.fixture
def submit(importing):
    def entries(*objects):
        cluster = files(node("n"), *queues())
        return importing("--source", "c.json", "--workload", "w.json", c_json=cluster, w_json=files(*objects)).workload

    return entries


@pytest.mark.parametrize(("objects", "expected"), KINDS.values(), ids=KINDS)
def test_pod_sets(submit, objects, expected):
    entry = submit(*objects)["j"]
    assert (pod_sets(entry), entry["queue"]) == (expected, "team")
    assert ("runFor" in entry) == (objects[-1]["kind"] not in ("RayService", "RayCluster", "LeaderWorkerSet"))


def test_a_stateful_set_is_one_job_and_a_deployment_is_many(submit):
    urgent = {PREFIX + "priority-class": "urgent"}
    entries = submit(
        *(queued("apps/v1", name, name.lower(), role(3, 1), urgent) for name in ("StatefulSet", "Deployment"))
    )
    whole, loose = entries["statefulset"], entries["deployment"]
    assert (whole["gang"], whole["framework"], whole["jobLabels"]) == (3, "statefulset", urgent)
    assert (loose["kind"], loose["count"], loose["queue"], loose["labels"]) == ("Deployment", 3, "team", urgent)


def test_a_role_that_depends_on_another_ends_after_it(submit):
    later = {"dependsOn": [{"name": "a", "status": "Complete"}], **child("b", 1)}
    jobs = [child("a", 1, parallelism=2, completions=5), later]
    first, second = submit(*kind("jobset.x-k8s.io/v1alpha2", "JobSet", replicatedJobs=jobs))["j"]["podSets"]
    # Five pods, two at a time, take three turns.
    assert (first["completions"], second["runFor"]) == (5, "4m")


def member(name, cpu, total):
    pod = template(cpu, restartPolicy="Never")["spec"]
    size = {PREFIX + "pod-group-total-count": str(total)}
    return queued("v1", "Pod", name, pod, {PREFIX + "pod-group-name": "group"}, annotations=size)


def test_pods_of_one_group_are_admitted_together(submit):
    alike = submit(member("a", 1, 2), member("b", 1, 2), member("too-many", 1, 2))["group"]
    assert (alike["kind"], alike["gang"]) == ("PodGroup", 2)
    mixed = submit(member("a", 1, 3), member("b", 2, 3), member("c", 2, 3))["group"]
    assert (mixed["framework"], pod_sets(mixed)) == ("pod", [("role0", 1, "1"), ("role1", 2, "2")])


def test_a_role_that_the_operator_lacks_is_named(submit):
    with pytest.raises(InputError, match=r"spec\.pytorchReplicaSpecs\.Workers: is no role of a PyTorchJob"):
        submit(*kind("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs={"Workers": role(1, 1)}))


def test_without_kueue_job_kinds_are_gangs_and_a_cron_job_its_runs(importing):
    result = run(importing("--workload", CASES / "job-kinds.yaml").path, system="central")
    assert list(result.jobs) == ["set", "train"]
    assert sorted(pod.created // 3600 for pod in result.pods.values() if pod.scheduled) == [0] * 7 + [3] * 2


def manifest(version, kind, name, rest):
    return f"---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: {name}}}\n{rest}\n"


def cron_workflow(schedule):
    steps = "{name: main, steps: [[{name: a, template: one}], [{name: b, template: one}]]}"
    spec = f"{{entrypoint: main, templates: [{steps}, {{name: one, container: {{image: x}}}}]}}"
    return manifest("argoproj.io/v1alpha1", "CronWorkflow", "etl", f"spec: {{{schedule}, workflowSpec: {spec}}}")


def test_each_run_of_a_cron_workflow_waits_for_its_own_steps(importing):
    imported = importing("--workload", "w.yaml", w_yaml=cron_workflow("schedules: ['30 */12 * * MON']"))
    first, second, third, fourth = imported.workload.values()
    assert (first["at"], third["at"], "at" in second) == ("30m", "750m", False)
    assert (second["after"], fourth["after"]) == ([first["name"]], [third["name"]])
    assert first["workflow"] != third["workflow"]


@pytest.mark.parametrize("schedule", ["61 * * * *", "0 3 * *", "soon"])
def test_a_bad_schedule_is_named(importing, schedule):
    with pytest.raises(InputError, match=r"CronWorkflow etl: spec\.schedule: .* cannot be read"):
        importing("--workload", "w.yaml", w_yaml=cron_workflow(f"schedule: '{schedule}'"))
