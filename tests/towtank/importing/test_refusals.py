"""What would change who is admitted, and is not modelled, stops the import by name."""

import json
from pathlib import Path

import pytest

from tests.support import run
from tests.towtank.importing.objects import (
    PREFIX,
    QUEUE,
    configuration,
    files,
    job,
    kueue,
    queued,
    queues,
    template,
    thing,
)
from tests.towtank.results.commands import towtank
from towtank.errors import InputError

ELASTIC = job("j", annotations={PREFIX + "elastic-job": "true"})
CHECKED = queues(admissionChecksStrategy={"admissionChecks": [{"name": "budget"}]})
FOREIGN = kueue("AdmissionCheck", "budget", {"controllerName": "example.com/budget"})
FLAGS = {
    "containers": [{"image": "registry.k8s.io/kueue/kueue:v0.19.2", "args": ["--feature-gates=PriorityBoost=true"]}]
}
DEVICES = thing("resource.k8s.io/v1", "DeviceClass", "gpu", {"extendedResourceName": "example.com/gpu"})
WANTS_DEVICE = {"spec": {"containers": [{"resources": {"limits": {"example.com/gpu": 1}}}]}}
CAPPED = thing("v1", "LimitRange", "l", {"limits": [{"type": "Container", "max": {"cpu": 1}}]})
HALF = {"labels": {PREFIX + "pod-group-name": "g"}, "annotations": {PREFIX + "pod-group-total-count": "2"}}
SUSPENDED = {"suspend": True, "template": template()}
HASTY = {"name": "a", "template": {"spec": {"activeDeadlineSeconds": 5, "template": template()}}}
LASTING = {"shutdownAfterJobFinishes": False, "rayClusterSpec": {"headGroupSpec": {"template": template()}}}
TOO_FEW = {"replicas": 1, "minReplicas": 4, "template": template()}
OUT_OF_BOUNDS = {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [TOO_FEW]}
FIRST = {"name": "a", "template": {"spec": {"template": template()}}}
SECOND = FIRST | {"name": "b", "dependsOn": [{"name": "a", "status": "Complete"}]}
EXCLUSIVE = {"alpha.jobset.sigs.k8s.io/exclusive-topology": "rack"}
SCALING = {"elasticPolicy": {"metrics": [{}]}, "pytorchReplicaSpecs": {"Worker": {"template": template()}}}


def job_set(*jobs, **more):
    return queued("jobset.x-k8s.io/v1alpha2", "JobSet", "s", {"replicatedJobs": list(jobs)}, **more)


def waiting_for_pods(**how):
    return configuration(integrations={"frameworks": ["jobset.x-k8s.io/jobset"]}, waitForPodsReady=how)


def quota(hard, **spec):
    return thing("v1", "ResourceQuota", "q", {"hard": hard, **spec})


@pytest.mark.parametrize(
    ("name", "where", "objects"),
    [
        ("dynamic-resources", "Job j", [job("j", template(resourceClaims=[{"name": "gpu"}]))]),
        ("dynamic-resources", "DeviceClass gpu", [DEVICES, job("j", WANTS_DEVICE)]),
        ("elastic-jobs", "Job j", [ELASTIC]),
        ("concurrent-admission", "ClusterQueue pool", queues(concurrentAdmissionPolicy={"migration": {"mode": "x"}})),
        ("admission-check", "example.com/budget", [*CHECKED, FOREIGN]),
        ("external-dispatcher", "example.com/d", [configuration(multiKueue={"dispatcherName": "example.com/d"})]),
        ("partial-admission", "Configuration", [configuration(featureGates={"PartialAdmission": False})]),
        (
            "priority-boost",
            "feature gate",
            [thing("v1", "Pod", "k", FLAGS, labels={"control-plane": "controller-manager"})],
        ),
        ("flink-deployment", "FlinkDeployment f", [queued("flink.apache.org/v1", "FlinkDeployment", "f", {})]),
        ("quota-window", "QuotaWindow w", [kueue("QuotaWindow", "w", {})]),
        ("backfill-depth", "ClusterQueue pool", queues(backfillDepth=3)),
        ("start-by", "Job j", [job("j", labels={PREFIX + "start-by": "noon"})]),
        ("pod-level-resources", "Job j", [job("j", template(resources={"requests": {"cpu": 9}}))]),
        ("runtime-class", "RuntimeClass kata", [job("j", template(runtimeClassName="kata"))]),
        ("limit-range", "above", [CAPPED, job("j", template(2))]),
        ("pod-deadline", "Job j", [job("j", template(activeDeadlineSeconds=5))]),
        ("pod-deadline", "JobSet s", [job_set(HASTY)]),
        ("exclusive-topology", "JobSet s", [job_set(FIRST, annotations=EXCLUSIVE)]),
        ("depends-on", "JobSet s", [waiting_for_pods(timeout="1m"), job_set(FIRST, SECOND)]),
        ("depends-on", "JobSet s", [waiting_for_pods(timeout="1h", blockAdmission=True), job_set(FIRST, SECOND)]),
        ("ray-replicas", "RayCluster r", [queued("ray.io/v1", "RayCluster", "r", OUT_OF_BOUNDS)]),
        ("elastic-jobs", "PyTorchJob p", [queued("kubeflow.org/v1", "PyTorchJob", "p", SCALING)]),
        ("suspended-job", "Job j", [thing("batch/v1", "Job", "j", SUSPENDED, annotations={QUEUE: "team"})]),
        ("managed-by", "example.com/x", [queued("batch/v1", "Job", "j", SUSPENDED | {"managedBy": "example.com/x"})]),
        ("missing-priority-class", "urgent", [job("j", template(priorityClassName="urgent"))]),
        ("lasting-ray-cluster", "RayJob r", [queued("ray.io/v1", "RayJob", "r", LASTING)]),
        ("resource-quota", "default/q", [quota({"count/jobs.batch": 1, "pods": 9}), job("j"), job("k")]),
        ("resource-quota", "default/q", [quota({"pods": 0}, scopes=["NotTerminating"]), job("j")]),
        ("incomplete-pod-group", "1 of its 2", [queued("v1", "Pod", "p", template()["spec"], **HALF)]),
        (
            "missing-runtime",
            "TrainJob t",
            [queued("trainer.kubeflow.org/v1alpha1", "TrainJob", "t", {"runtimeRef": {"name": "r"}})],
        ),
    ],
)
def test_it_is_refused_until_it_is_ignored(importing, name, where, objects):
    with pytest.raises(InputError) as refusal:
        importing("--workload", "w.json", w_json=files(*queues(), *objects))
    _, line, flags = str(refusal.value).splitlines()
    assert (line.startswith(f"  {name}: "), where in line, f"add --ignore {name}." in flags) == (True, True, True)
    assert list(importing("--workload", "w.json", "--ignore", name).data["ignored"]) == [name]


def test_what_is_not_in_use_stops_nothing(importing):
    unqueued = thing("batch/v1", "Job", "j", {"template": template(resourceClaims=[{"name": "gpu"}])})
    service = queued("v1", "Service", "s", {})
    objects = files(
        *queues(),
        FOREIGN,
        DEVICES,
        unqueued,
        service,
        quota({"count/jobs.batch": "5k"}),
        job("k"),
        configuration(featureGates={"PartialAdmission": True}),
    )
    imported = importing("--workload", "w.json", "--ignore", "elastic-jobs", w_json=objects)
    assert "ignored" not in imported.data
    assert imported.warned("resourceClaims") == imported.warned("do not use (elastic-jobs)") == 1


def test_an_ignored_check_holds_nothing_back(importing):
    imported = importing(
        "--workload", "w.json", "--ignore", "AdmissionCheck", w_json=files(*CHECKED, FOREIGN, job("j"))
    )
    assert run(imported.path).jobs["j"].started < 5


def test_every_result_says_what_was_ignored(importing):
    path = importing("--workload", "w.json", "--ignore", "elastic-jobs", w_json=files(*queues(), ELASTIC)).path
    said = "elastic-jobs is not modelled and was left out"
    assert said in " ".join(towtank("run", path, "--out", "a")[1].split())
    ignored = json.loads(Path("a/summary.json").read_text())["ignored"]
    assert ignored == {"elastic-jobs": f"{PREFIX}elastic-job (Job j)"}
    assert '"ignored":{"elastic-jobs"' in Path("a/report.html").read_text().replace(" ", "")
    assert said in " ".join(towtank("compare", "a", "a")[1].split())


def test_a_key_of_kueues_counts_only_where_kueue_reads_it(importing):
    swapped = job("j", labels={PREFIX + "job-min-parallelism": "1"}, annotations={PREFIX + "priority-class": "high"})
    imported = importing("--workload", "w.json", w_json=files(*queues(), swapped))
    assert not {"jobLabels", "jobAnnotations"} & imported.data["workload"][0].keys()
    assert imported.warned("only as a label") == imported.warned("only as an annotation") == 1
