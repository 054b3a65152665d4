from pathlib import Path

import pytest

from tests.support import run
from towtank.errors import InputError

CASES = Path(__file__).parents[2] / "cases" / "import"
QUEUE = "kueue.x-k8s.io/queue-name"


def template(cpu):
    return f"{{spec: {{containers: [{{name: c, image: x, resources: {{requests: {{cpu: {cpu}}}}}}}]}}}}"


def manifest(version, kind, name, rest, metadata=""):
    return f"---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: {name}, {metadata}}}\n{rest}\n"


def kueue(kind, name, rest="", metadata=""):
    return manifest("kueue.x-k8s.io/v1beta2", kind, name, rest, metadata)


def quota(flavor, amount, more=""):
    return f"{{name: {flavor}, resources: [{{name: cpu, nominalQuota: {amount}, {more}}}]}}"


def sizes(imported):
    return {name: (entry.get("count"), entry.get("gang")) for name, entry in imported.workload.items()}


def test_job_kinds_become_gangs_and_a_cron_job_its_runs(importing):
    imported = importing("--workload", CASES / "job-kinds.yaml")
    assert sizes(imported) == {"set": (None, 4), "train": (None, 3), "nightly-0300": (2, None)}
    result = run(imported.path, system="central")
    assert sorted(pod.created // 3600 for pod in result.pods.values() if pod.scheduled) == [0] * 7 + [3] * 2


def test_a_pod_keeps_its_queue_and_is_held_by_its_quota(importing):
    imported = importing("--workload", CASES / "kueue-queue.yaml")
    [queue] = imported.data["sources"][0]["queues"]
    assert (queue["name"], str(queue["quota"]["cpu"])) == ("small", "1")
    assert imported.workload["p"]["labels"] == {QUEUE: "small"}
    assert run(imported.path).pods["p"].scheduled is None


def test_a_role_that_differs_keeps_its_own_requests(importing):
    roles = f"{{Launcher: {{template: {template(1)}}}, Worker: {{replicas: 4, template: {template(8)}}}}}"
    ray = f"{{headGroupSpec: {{template: {template(2)}}}, workerGroupSpecs: [{{replicas: 2, numOfHosts: 2, template: {template(2)}}}]}}"  # noqa: E501
    serving = f"{{replicas: 2, leaderWorkerTemplate: {{size: 3, workerTemplate: {template(1)}}}}}"
    imported = importing(
        "--workload",
        "w.yaml",
        w_yaml=manifest("kubeflow.org/v2beta1", "MPIJob", "mpi", f"spec: {{mpiReplicaSpecs: {roles}}}")
        + manifest("ray.io/v1", "RayJob", "ray", f"spec: {{rayClusterSpec: {ray}}}")
        + manifest("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "llm", f"spec: {serving}"),
    )
    assert sizes(imported) == {"mpi": (None, 4), "mpi-launcher": (None, 1), "ray": (None, 5), "llm": (2, 3)}
    assert str(imported.workload["mpi-launcher"]["requests"]["cpu"]) == "1"
    assert "runFor" not in imported.workload["llm"]
    assert imported.warned("gang of its own", "mpi-launcher")


def test_a_manager_with_its_queues_and_configuration(importing):
    flavors = f"[{quota('spot', 4, 'borrowingLimit: 2')}, {quota('steady', 8)}]"
    spec = f"cohortName: all, queueingStrategy: StrictFIFO, resourceGroups: [{{flavors: {flavors}}}]"
    queues = (
        kueue("ResourceFlavor", "spot", "spec: {nodeLabels: {kubernetes.io/os: linux}}")
        + kueue("ResourceFlavor", "steady")
        + kueue("ClusterQueue", "pool", f"spec: {{{spec}, preemption: {{withinClusterQueue: LowerPriority}}}}")
        + kueue("LocalQueue", "team", "spec: {clusterQueue: pool}")
    )
    labels = f"labels: {{{QUEUE}: team, kueue.x-k8s.io/priority-class: urgent}}"
    job = f"spec: {{suspend: true, parallelism: 2, completions: 5, template: {template(1)}}}"
    imported = importing(
        *("--source", "m.yaml", "--target", "w=n.csv", "q.yaml", "--workload", "j.yaml", "--scheduler", "c.yaml"),
        m_yaml=queues + kueue("MultiKueueConfig", "all", "spec: {clusters: [w]}"),
        q_yaml=queues,
        n_csv="name,cpu,memory\nnode,8,32Gi\n",
        j_yaml=manifest("batch/v1", "Job", "train", job, labels) + kueue("WorkloadPriorityClass", "urgent", "value: 9"),
        c_yaml="""
            apiVersion: config.kueue.x-k8s.io/v1beta2
            kind: Configuration
            waitForPodsReady: {timeout: 10m, blockAdmission: true}
            multiKueue: {dispatcherName: kueue.x-k8s.io/multikueue-dispatcher-incremental}
        """,
    )
    [queue], job = imported.target("w")["queues"], imported.workload["train"]
    assert [each["name"] for each in queue["flavors"]] == ["spot", "steady"]
    assert (queue["cohort"], queue["strategy"], queue["localQueues"]) == ("all", "StrictFIFO", ["default/team"])
    assert (job["gang"], job["queue"], job["workloadPriority"], job["runFor"]) == (2, "team", 9, "3m")
    assert (imported.data["system"], imported.data["settings"]["dispatcher"]) == ("multikueue", "Incremental")
    assert [pod.cluster for pod in run(imported.path).pods.values()] == ["w", "w"]


def test_pods_of_one_group_are_a_gang(importing):
    labels = f"labels: {{{QUEUE}: team, kueue.x-k8s.io/pod-group-name: pair}}"
    pods = "".join(manifest("v1", "Pod", name, template(1)[1:-1], labels) for name in ("a", "b"))
    [entry] = importing("--workload", "w.yaml", w_yaml=pods).workload.values()
    assert (entry["name"], entry["kind"], entry["gang"]) == ("pair", "PodGroup", 2)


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


def test_a_queue_that_kueue_would_refuse_is_refused_with_its_line(importing):
    groups = f"resourceGroups:\n    - flavors: [{quota('spot', 4, 'lendingLimit: 5')}]"
    with pytest.raises(InputError, match=r"q\.yaml:8: ClusterQueue pool: .*lendingLimit of cpu is above its quota"):
        importing("--source", "q.yaml", q_yaml=kueue("ClusterQueue", "pool", f"spec:\n  cohortName: all\n  {groups}"))
