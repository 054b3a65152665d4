"""A served run's folder repeats what Kubernetes clients did, or refuses to run."""

import re
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support import records, run, scenario
from tests.towtank.kubeapi.clients import ELECT, MERGE, eventually, job, pod, thing
from towtank.analysis.reader import SavedRun
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Node
from towtank.errors import InputError
from towtank.kubeapi.kinds import served_kinds
from towtank.kubeapi.submissions import ClientWrite
from towtank.scenario.fleet import plan
from towtank.serving.replay import with_writes

CASE = Path(__file__).parents[2] / "cases" / "figures" / "kubectl-job.yaml"
CORE, JOBS = "/api/v1", "/apis/batch/v1/namespaces/default/jobs"
PODS, QUEUE = f"{CORE}/namespaces/default/pods", "kueue.x-k8s.io/queue-name"
CLASS = thing("PriorityClass", "high") | {"apiVersion": "scheduling.k8s.io/v1", "value": 7}


def through(system, name):
    """A Job of one pod that the system places."""
    manifest = job(name, 1)
    template = manifest["spec"]["template"]
    if system == "admiralty":
        template["metadata"]["annotations"][ELECT] = ""
    elif system == "central":
        template["spec"]["schedulerName"] = "central-scheduler"
    else:
        manifest["metadata"]["labels"], manifest["spec"]["suspend"] = {QUEUE: "default"}, True
    return manifest


def fates(pods):
    return {
        name: (
            row.source,
            row.group,
            row.cluster == "shaky" and row.node,
            [at is not None for at in (row.scheduled, row.finished, row.refused)],
        )
        for name, row in pods.items()
    }


@pytest.mark.ray
@pytest.mark.parametrize("system", ["admiralty", "multikueue", "central"])
def test_the_folder_repeats_jobs_and_every_other_write(serve, tmp_path, system):
    with serve(tmp_path, f"--system={system}", queues=False) as fleet:
        source, shaky = fleet.api("source"), fleet.api("shaky")
        source.ok("POST", JOBS, yaml.safe_load(CASE.read_text()))
        source.ok("POST", JOBS, through(system, "placed"))
        source.ok("POST", JOBS, job("never", 1), dryRun="All")

        shaky.ok("PATCH", f"{CORE}/nodes/node", {"spec": {"unschedulable": True}}, sort=MERGE)
        shaky.ok("POST", f"{CORE}/nodes", thing("Node", "new") | {"status": {"allocatable": {"cpu": "2", "pods": "9"}}})
        shaky.ok("POST", f"{CORE}/namespaces", thing("Namespace", "team", labels={"tier": "a"}))
        shaky.ok("POST", "/apis/scheduling.k8s.io/v1/priorityclasses", CLASS)
        shaky.ok("POST", f"{CORE}/namespaces/team/secrets", thing("Secret", "key") | {"stringData": {"k": "a-secret"}})
        quota, team = thing("ResourceQuota", "one") | {"spec": {"hard": {"pods": "1"}}}, f"{CORE}/namespaces/team/pods"
        shaky.ok("POST", f"{CORE}/namespaces/team/resourcequotas", quota)
        containers = [{"name": name, "image": "x", "env": [{"name": "K", "value": "a-secret"}]} for name in "ab"]
        spec = {"containers": containers, "priorityClassName": "high", "schedulingGates": [{"name": "wait"}]}
        applied = {"kubectl.kubernetes.io/last-applied-configuration": "a-secret"}
        shaky.ok("POST", team, pod("gated", spec, annotations=applied))
        assert shaky("POST", team, pod("over")).code == 403
        shaky.ok("PATCH", f"{team}/gated", {"spec": {"schedulingGates": None}}, sort=MERGE)
        shaky.ok("POST", JOBS, job("dropped", 2) | {"spec": job("", 2)["spec"] | {"template": held()}})
        shaky.ok("DELETE", f"{JOBS}/dropped")

        eventually(lambda: shaky.ok("GET", f"{team}/gated").body["status"]["phase"] == "Running")
        for name in ("placed", "kj")[: 1 + (system == "admiralty")]:
            eventually(lambda name=name: "completionTime" in source.ok("GET", f"{JOBS}/{name}").body["status"])
        # This is what a kill would leave.
        killed = shutil.copytree(fleet.out, tmp_path / "killed")
        shaky.ok("POST", PODS, pod("last", {"nodeSelector": {"no": "where"}}))
        fleet.service.stop()

    saved, replayed = SavedRun(fleet.out), run(fleet.out)
    assert set(saved.pods) == {"kj-0", "kj-1", "placed", "gated", "over", "dropped-0", "dropped-1", "last"}
    assert fates(replayed.pods) == fates(saved.pods)
    assert replayed.pod("gated").node == "new"
    assert not [warning for warning in replayed.summary["warnings"] if "could not" in warning]
    assert records(replayed, log.Acted)[-1].action.kind == "Job"
    assert not any(b"a-secret" in path.read_bytes() for path in fleet.out.iterdir() if path.is_file())
    with pytest.raises(InputError, match="was killed, or is still running"):
        run(killed)


def held():
    return {"metadata": {}, "spec": pod("", {"restartPolicy": "Never", "nodeSelector": {"no": "where"}})["spec"]}


def read(manifest):
    resource = served_kinds()[manifest["kind"]]
    manifest["metadata"].setdefault("namespace", "default" if resource.model.namespaced else "")
    return resource.keeping(resource.read(manifest), manifest)


def rewritten(*writes):
    served = plan(scenario(Path(__file__).with_name("fleet.yaml")))
    made = [
        ClientWrite(index + 1.0, cluster, verb, before and read(before), after and read(after))
        for index, (cluster, verb, before, after) in enumerate(writes)
    ]
    return with_writes(served.scenario, served, made, {})


def suspended():
    return job("a", 1) | {"spec": job("a", 1)["spec"] | {"suspend": True}}


TRAINER = pod("a", {"serviceAccountName": "trainer"}, annotations={ELECT: ""})
ACCOUNT = ("source", "create", None, thing("ServiceAccount", "trainer"))


@pytest.mark.parametrize(
    ("writes", "reason"),
    [
        (
            [("shaky", "bind", pod("a"), pod("a"))],
            "at 1.0 s a client changed the Pod a in shaky, and a scenario cannot",
        ),
        ([("shaky", "patch", job("a", 1), suspended())], "changes its suspend"),
        ([("shaky", "update_status", pod("a"), pod("a") | {"status": {"phase": "Failed"}})], "changes its status"),
        ([("shaky", "create", None, pod("a", {"schedulerName": "other"}))], "the same schedulerName"),
        ([("shaky", "create", None, pod("a", finalizers=["a/b"]))], "finalizers"),
        ([("shaky", "update", CLASS, CLASS | {"globalDefault": True})], "changes its global default"),
        ([("source", "create", None, TRAINER)], "source never had the ServiceAccount default/trainer"),
        ([("source", "create", None, TRAINER), ACCOUNT], "before its ServiceAccount default/trainer existed"),
    ],
)
def test_a_write_that_no_scenario_can_say_makes_the_folder_refuse(tmp_path, writes, reason):
    (tmp_path / "scenario.yaml").write_text(rewritten(*writes).to_yaml())
    with pytest.raises(InputError, match=f"would not repeat the served run: .*{re.escape(reason)}"):
        run(tmp_path)


def test_a_job_is_replayed_with_its_own_keys():
    written = suspended()
    written["spec"] |= {"completions": 3, "activeDeadlineSeconds": 60}
    written["metadata"]["labels"] = {"team": "a"}
    entry = rewritten(("shaky", "create", None, written)).workload[-1]
    assert (entry.suspend, entry.completions, entry.active_deadline, entry.job_labels) == (True, 3, 60, {"team": "a"})


def test_what_a_pod_in_the_source_needs_is_created_once():
    urgent = pod("b", {"priorityClassName": "high"}, annotations={ELECT: ""})
    made = rewritten(
        ACCOUNT,
        ("source", "create", None, TRAINER),
        ("source", "create", None, CLASS),
        ("source", "create", None, urgent),
    )
    assert made.incomplete == []
    replayed = run(made.model_copy(update={"until": 5.0}))
    assert [row.refused for row in replayed.pods.values()] == [None, None]
    assert replayed.summary["warnings"] == []


def test_a_node_ends_as_its_client_left_it():
    def node(taints, labels, **allocatable):
        spec = {"taints": [{"key": key, "effect": effect} for key, effect in taints]}
        return thing("Node", "n", labels=labels) | {"spec": spec, "status": {"allocatable": allocatable}}

    first = node([("a", "NoSchedule"), ("a", "NoExecute"), ("b", "NoSchedule")], {"x": "1"}, cpu="1", memory="1Gi")
    second = node([("a", "NoExecute")], {"y": "2"}, cpu="3")
    replayed = run(rewritten(("shaky", "create", None, first), ("shaky", "update", first, second)))
    last: Node = records(replayed, log.NodeWritten, cluster="shaky")[-1].node
    assert (last.taints, last.labels) == (read(second).taints, {"y": "2"})
    assert {name: amount for name, amount in last.allocatable.items() if amount} == read(second).allocatable
