"""Users' Kueue objects stay as they are, and their jobs fare as they would in Kueue."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support import run
from tests.towtank.importing.objects import (
    PREFIX,
    QUEUE,
    configuration,
    files,
    job,
    kueue,
    node,
    pod_sets,
    queues,
    template,
    thing,
)
from towtank.errors import InputError
from towtank.scenario.fleet import plan
from towtank.scenario.load import load_scenario

CASES = Path(__file__).parents[2] / "cases" / "kueue-import"
FAIR = configuration(fairSharing={"preemptionStrategies": ["LessThanInitialShare"]})


def alone(importing, name):
    return importing("--source", CASES / "nodes.csv", CASES / name, "--workload", CASES / name)


def held(imported, kind):
    [cluster] = imported.data["sources"]
    return [each for each in cluster["manifests"] if each["kind"] == kind]


def test_a_cohort_s_own_quota_counts(importing):
    jobs = run(alone(importing, "cohort-own-quota.yaml").path).jobs
    assert {name: job.started < 5 for name, job in jobs.items()} == {"red-a": True, "red-b": True, "blue-a": True}


def test_a_missing_flavour_is_not_assumed(importing):
    imported = alone(importing, "missing-flavour.yaml")
    assert imported.warned("inactive", "ResourceFlavor standard", "(team)")
    assert run(imported.path).jobs["one"].started is None


def test_a_job_may_be_admitted_in_part(importing):
    pods = run(alone(importing, "partial-admission.yaml").path).pods.values()
    assert sorted(pod.running // 60 for pod in pods) == [0] * 6 + [1] * 6


def test_each_job_meets_the_rule_that_it_uses(importing):
    imported = importing("--source", CASES / "cluster.yaml", CASES / "check.yaml", "--workload", CASES / "jobs.yaml")
    entries, result = imported.workload, run(imported.path)
    assert (entries["unlabelled"]["queue"], entries["torch"]["workloadPriority"]) == ("default", 1000)
    assert pod_sets(entries["ray"]) == [("head", 1, "1"), ("w", 4, "1"), ("submitter", 1, "500m")]
    # `unlabelled` and `ray` are too large for the default queue, and no flavour has the topology that `timed` wants.
    waiting = [name for name, job in result.jobs.items() if job.started is None]
    assert waiting == ["unlabelled", "closed", "held", "timed", "gated", "ray"]
    assert imported.warned("no namespaceSelector", "no-selector") == imported.warned("Hold", "default/held") == 1


def test_the_queue_of_a_missing_check_is_inactive(importing):
    imported = importing(
        "--source", CASES / "cluster.yaml", "--workload", "j.json", j_json=files(job("j", labels={QUEUE: "open"}))
    )
    assert imported.warned("inactive", "AdmissionCheck prov", "(other-cq)")
    assert run(imported.path).jobs["j"].started is None


def test_a_job_is_stopped_at_its_maximum_execution_time(importing):
    timed = job("timed", labels={PREFIX + "max-exec-time-seconds": "10"})
    result = run(importing("--workload", "w.json", w_json=files(*queues(), timed, job("next", template(4)))).path)
    first, second = sorted(result.jobs.values(), key=lambda job: job.started)
    assert result.jobs["timed"].finished is None
    assert second.started - first.started == pytest.approx(10 if first.name == "timed" else 60, abs=4)


def test_a_manager_s_queue_without_the_check_runs_its_jobs_there(importing):
    imported = importing("--source", CASES / "manager.yaml", "--workload", CASES / "manager-jobs.yaml")
    assert imported.warned("no MultiKueue check", "research-cq")
    assert [(pod.cluster, pod.node) for pod in run(imported.path).pods.values()] == [("source", "n1")] * 2
    assert [each["metadata"]["name"] for each in imported.data["sources"][0]["manifests"]] == [
        *("on-demand", "fleet", "research-cq", "user-queue")
    ]


@pytest.mark.parametrize(("defined", "ran_in"), [("w", "w"), ("renamed", "")])
def test_a_manager_s_queue_with_the_check_sends_them_to_a_worker_that_is_defined(importing, defined, ran_in):
    named = {"apiGroup": PREFIX[:-1], "kind": "MultiKueueConfig", "name": "all"}
    manager = files(
        *queues(admissionChecksStrategy={"admissionChecks": [{"name": "dispatch"}]}),
        kueue("AdmissionCheck", "dispatch", {"controllerName": PREFIX + "multikueue", "parameters": named}),
        kueue("MultiKueueConfig", "all", {"clusters": ["w"]}),
        kueue("MultiKueueCluster", defined, {"clusterSource": {"kubeConfig": {"location": "hunter2"}}}),
    )
    imported = importing(
        *("--source", "m.json", "--target", "w=w.json", "--workload", "j.json"),
        m_json=manager,
        w_json=files(node("n"), *queues()),
        j_json=files(job("j")),
    )
    assert "hunter2" not in imported.text
    assert run(imported.path).pods["j"].cluster == ran_in
    assert bool(imported.warned("no file has this MultiKueueCluster")) == (not ran_in)


def test_a_trace_names_a_class_of_either_kind(importing):
    urgent = kueue("WorkloadPriorityClass", "urgent", top={"value": 9})
    calm = thing("scheduling.k8s.io/v1", "PriorityClass", "calm", top={"value": -3})
    imported = importing(
        *("--source", "c.json", "--workload", "t.csv"),
        c_json=files(node("n"), *queues(), urgent, calm),
        t_csv="name,queue,pods,cpu,priority_class\na,team,2,1,urgent\nb,team,1,1,calm\n",
    )
    first, second = imported.data["workload"]
    assert (first["gang"], first["jobLabels"]) == (2, {PREFIX + "priority-class": "urgent"})
    assert second["workloadPriority"] == -3


def test_the_whole_configuration_takes_effect(importing):
    imported = importing("--source", CASES / "manager.yaml", "--scheduler", CASES / "config.yaml")
    [cluster] = (each for each in plan(load_scenario(imported.path)).fleet.clusters if each.name == "source")
    [config] = (each for each in cluster.objects if type(each).__name__ == "Configuration")
    assert (config.frameworks, config.recovery_timeout, config.orchestrated_preemption) == (("batch/job",), 60, True)
    assert (config.requeuing.by_creation, config.requeuing.backoff_limit, config.requeuing.backoff_base) == (True, 1, 5)
    settings = load_scenario(imported.path).sources[0].settings_over({})
    wanted = {"wait-for-pods-ready": "never", "dispatcher-step": "1", "workload-workers": "1"}
    assert wanted.items() <= settings.items()


@pytest.mark.parametrize(
    "document",
    [
        FAIR,
        thing("v1", "ConfigMap", "kueue-manager-config", top={"data": {"config.yaml": yaml.safe_dump(FAIR)}}),
        {"controllerManager": {"token": "hunter2"}, "managerConfig": {"controllerManagerConfigYaml": json.dumps(FAIR)}},
        FAIR | {"multiKueue": {"clusterProfile": {"credentialsProviders": [{"execConfig": {"args": ["hunter2"]}}]}}},
    ],
    ids=["file", "ConfigMap", "Helm values", "credentials"],
)
def test_a_configuration_is_found_and_no_secret_copied(importing, document):
    imported = importing(
        "--source", "c.json", "k.json", c_json=files(node("n"), *queues()), k_json=json.dumps(document)
    )
    assert [each["fairSharing"] for each in held(imported, "Configuration")] == [FAIR["fairSharing"]]
    assert "hunter2" not in imported.text


def test_a_dump_is_stripped_of_all_but_what_the_model_reads(importing):
    usage = {"consumedResources": {"cpu": "1500m"}}
    status = {"pendingWorkloads": 0, "fairSharing": {"admissionFairSharingStatus": usage | {"lastUpdate": "x"}}}
    noise = {
        "uid": "1",
        "managedFields": [{}],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
    }
    local = kueue("LocalQueue", "team", {"clusterQueue": "pool"}, status=status, namespace="ml", **noise)
    space = thing("v1", "Namespace", "ml", labels={"tier": "gold"})
    imported = importing("--source", "c.json", c_json=files(node("n"), space, local))
    kept = {"fairSharing": {"admissionFairSharingStatus": usage}}
    assert held(imported, "LocalQueue") == [
        kueue("LocalQueue", "team", {"clusterQueue": "pool"}, status=kept, namespace="ml")
    ]
    assert held(imported, "Namespace") == [space]


def test_a_kind_outside_the_integrations_is_not_managed(importing):
    cluster = files(
        node("n"), *queues(cpu=1, local="default"), configuration(integrations={"frameworks": ["statefulset"]})
    )
    plain = thing("batch/v1", "Job", "plain", {"template": template(2)})
    suspended = thing("batch/v1", "Job", "named", {"suspend": True, "template": template()}, labels={QUEUE: "default"})
    imported = importing("--source", "c.json", "--workload", "w.json", c_json=cluster, w_json=files(plain, suspended))
    result = run(imported.path)
    assert imported.warned("leaves out this kind", "Job named")
    assert (result.pods["plain-0"].scheduled < 5, result.jobs["named"].started) == (True, None)


def test_the_only_cluster_gets_the_queues_that_come_with_the_work(importing):
    imported = importing("--workload", CASES.with_name("import") / "kueue-queue.yaml")
    assert "ClusterQueue" in [each["kind"] for each in imported.target("target")["manifests"]]
    assert (imported.workload["p"]["labels"], imported.workload["p"]["cluster"]) == ({QUEUE: "small"}, "target")
    assert run(imported.path).pods["p"].scheduled is None


def test_targets_with_queues_and_no_system_get_a_manager(importing):
    cluster = files(node("n"), *queues())
    imported = importing(
        "--target", "a=c.json", "b=c.json", "--workload", "j.json", c_json=cluster, j_json=files(job("j"))
    )
    assert imported.data["system"] == "multikueue"


@pytest.mark.parametrize(
    ("resources", "is_queued", "cpu"),
    [
        ({}, True, "250m"),
        ({"requests": {"cpu": 1}}, True, "1"),
        # Kueue fills in a template with the default first, and the API server a pod with its limit.
        ({"limits": {"cpu": 2}}, True, "250m"),
        ({"limits": {"cpu": 2}}, False, "2"),
    ],
)
def test_a_limit_range_fills_in_requests(importing, resources, is_queued, cpu):
    limits = thing("v1", "LimitRange", "l", {"limits": [{"type": "Container", "defaultRequest": {"cpu": "250m"}}]})
    work = job("j", {"spec": {"containers": [{"resources": resources}]}})
    work["metadata"]["labels"] = {QUEUE: "team"} if is_queued else {}
    imported = importing("--workload", "w.json", w_json=files(*queues(), limits, work))
    assert str(imported.workload["j"]["requests"]["cpu"]) == cpu


def test_a_runtime_class_adds_its_overhead(importing):
    sandbox = thing("node.k8s.io/v1", "RuntimeClass", "kata", top={"overhead": {"podFixed": {"cpu": "250m"}}})
    work = files(*queues(), sandbox, job("j", template(runtimeClassName="kata")))
    assert importing("--workload", "w.json", w_json=work).workload["j"]["spec"] == {"overhead": {"cpu": "250m"}}


def test_a_trace_has_queues_and_gangs(importing):
    trace = "name,queue,at,run_for,gang,cpu\nbig,team,0,100,2,2\nnext,team,10,50,,1\nfree,,10,50,3,1\n"
    cluster = files(node("n"), *queues())
    result = run(importing("--target", "c=c.json", "--workload", "t.csv", c_json=cluster, t_csv=trace).path)
    # The first job takes 2 x 2 of the 4 CPUs, until 100 s.
    assert {name: job.started // 10 for name, job in result.jobs.items()} == {"big": 0, "next": 10, "free": 1}
    assert len(result.pods) == 2 + 1 + 3
    with pytest.raises(InputError, match=r"t\.csv:2: gang: should be from 1 to"):
        importing("--workload", "t.csv", t_csv="name,gang,cpu\na,0,1\n")


def test_a_queue_that_kueue_would_refuse_is_refused_with_its_line(importing):
    text = f"""
        apiVersion: {PREFIX}v1beta2
        kind: ClusterQueue
        metadata: {{name: pool}}
        spec:
          cohortName: all
          resourceGroups:
            - flavors: [{{name: spot, resources: [{{name: cpu, nominalQuota: 4, lendingLimit: 5}}]}}]
    """
    with pytest.raises(InputError, match=r"q\.yaml:8: ClusterQueue pool: .*lendingLimit of cpu is above its quota"):
        importing("--source", "q.yaml", q_yaml=text)
