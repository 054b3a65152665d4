"""An exported case holds what its scenario does, as real manifests and commands."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import yaml

from bench.controlplane import ApiError, ControlPlane
from tests.towtank.results.commands import HOSTILE, towtank
from towtank.systems.admiralty.real.programs import definition

EVERYTHING = {
    "apiVersion": "towtank/v1",
    "name": "everything",
    "description": HOSTILE,
    "until": "1m",
    "targets": [
        {
            "name": "eu",
            "latency": "20ms",
            "serviceAccounts": ["trainer"],
            "webhooks": [{"name": "policy", "matchLabels": {"bad": "yes"}, "message": HOSTILE}],
            "nodes": [
                {"name": "node", "allocatable": {"cpu": 4}, "running": [{"name": "old", "priority": -5}]},
                {"name": "gpu", "allocatable": {"example.com/gpu": 1}, "autoscale": {"max": 1, "provisioningTime": 1}},
            ],
        }
    ],
    "workload": [
        {"name": "web", "priority": 7, "runFor": "5s", "requests": {"cpu": 1}},
        {"name": "train", "cluster": "eu", "requests": {"example.com/gpu": 1}},
    ],
    "events": [
        {
            "at": 0.2,
            "cluster": "eu",
            "patch": {"kind": "Node", "name": "node", "annotations": {"note": "$(touch x) 'y'"}},
        },
        {
            "at": 0.3,
            "cluster": "eu",
            "patch": {"kind": "Node", "name": "node", "taints": [{"key": "k", "effect": "NoSchedule"}]},
        },
        {"at": 0.4, "cluster": "eu", "delete": {"kind": "PodChaperon", "of": "web"}},
        {"at": 0.5, "cluster": "eu", "apiServer": "hung", "for": 0.1},
        {"at": 0.7, "cluster": "source", "restart": "proxy-scheduler", "for": 0.1},
    ],
}

MANY_FIELDS = """
apiVersion: towtank/v1
name: many-fields
until: 10s
targets:
  - name: eu
    namespaces: [ml]
    serviceAccounts: [ml/trainer]
    volumeClaims: [ml/data]
    priorityClasses: [{name: urgent, value: 1000}]
    quotas: [{name: cap, namespace: ml, hard: {requests.cpu: 20, requests.nvidia.com/gpu: 4, pods: 10}}]
    nodes:
      - name: gpu
        labels: {zone: a, rack: "3"}
        taints: [{key: gpu, effect: NoSchedule}]
        allocatable: {cpu: 16, memory: 64Gi, nvidia.com/gpu: 4, hugepages-2Mi: 1Gi}
        running: [{name: old, priority: -5, requests: {cpu: 1}}]
workload:
  - {name: patient, priority: 7, spec: {preemptionPolicy: Never}}
  - {name: modest, spec: {preemptionPolicy: Never}}
  - {name: pushy, priority: 7}
  - name: train
    namespace: ml
    labels: {app: train}
    runFor: 5s
    spec:
      priorityClassName: urgent
      serviceAccountName: trainer
      volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]
      tolerations: [{key: gpu, operator: Exists}]
      nodeSelector: {zone: a}
      containers:
        - resources: {requests: {cpu: 2, hugepages-2Mi: 4Mi}, limits: {nvidia.com/gpu: 2}}
          ports: [{containerPort: 80, hostPort: 8080}]
        - resources: {limits: {cpu: 500m, memory: 1Gi}}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: train}}}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: rack, operator: Gt, values: ["2"]}]}]
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 10, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {app: train}}}}
  - {name: gated, cluster: eu, spec: {schedulingGates: [{name: example.com/wait}]}}
"""
PREEMPTION = {"patient": (7, "Never"), "modest": (0, "Never"), "pushy": (7, "PreemptLowerPriority")}


@pytest.fixture(scope="module")
def many_fields(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "scenario.yaml").write_text(MANY_FIELDS)
    status, _, errors = towtank("export", folder / "scenario.yaml", "--out", folder / "case")
    assert (status, errors) == (0, "")
    return folder / "case"


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    (folder / "everything.json").write_text(json.dumps(EVERYTHING))
    status, _, errors = towtank("export", folder / "everything.json", "--out", folder / "case")
    assert (status, errors) == (0, "")
    return folder / "case"


def manifests(path):
    return {(each["kind"], each["metadata"]["name"]): each for each in yaml.safe_load_all(path.read_text())}


def test_the_page_gives_the_wrong_outcome_and_the_one_with_the_fix(tmp_path):
    assert towtank("export", "double-bind", "--out", tmp_path)[0] == 0
    expected, wrong = (tmp_path / "README.md").read_text().split("## Expected outcome")[1].split("## Wrong outcome")
    assert "ran in two clusters at once: pool-0 and pool-1" in wrong
    assert (expected.strip()[-5:], wrong.strip()[-5:]) == ("| 1 |", "| 2 |")


def test_each_cluster_gets_its_objects_and_the_source_its_targets(case):
    source, eu = manifests(case / "clusters/source.yaml"), manifests(case / "clusters/eu.yaml")
    assert source["Namespace", "default"]["metadata"]["labels"]["multicluster-scheduler"] == "enabled"
    assert "multicluster-scheduler" not in eu["Namespace", "default"]["metadata"]["labels"]
    assert {("Target", "eu"), ("PriorityClass", "towtank-7")} <= source.keys()
    assert {("Node", "node"), ("ServiceAccount", "trainer"), ("PriorityClass", "towtank-7")} <= eu.keys()
    assert eu["Pod", "old.node"]["spec"]["priorityClassName"] == "towtank-minus-5"


@pytest.mark.parametrize("name", PREEMPTION)
def test_a_pod_keeps_its_preemption_policy_in_every_cluster(many_fields, name):
    [step] = many_fields.glob(f"steps/*-{name}.yaml")
    named = manifests(step)["Pod", name]["spec"]["priorityClassName"]
    for cluster in ("source", "eu"):
        found = manifests(many_fields / f"clusters/{cluster}.yaml")["PriorityClass", named]
        assert (found["value"], found["preemptionPolicy"]) == PREEMPTION[name]


@pytest.mark.skipif(not os.environ.get("K8S_BIN"), reason="set K8S_BIN")
def test_a_real_api_server_accepts_every_manifest(many_fields):
    # One server plays both clusters, so it meets some objects twice.
    with ControlPlane(Path(os.environ["K8S_BIN"])) as plane:
        plane.create(definition("Target"), definition("ClusterTarget"))
        for path in (*sorted(many_fields.glob("clusters/*")), *sorted(many_fields.glob("steps/*"))):
            for manifest in yaml.safe_load_all(path.read_text()):
                try:
                    plane.create(manifest)
                except ApiError as error:
                    assert "already exists" in str(error)
        pods = {pod["metadata"]["name"]: pod["spec"] for pod in plane.call("GET", "/api/v1/pods")["items"]}
    assert pods.keys() == {*PREEMPTION, "old.gpu", "train", "gated"}
    assert {name: (pods[name]["priority"], pods[name]["preemptionPolicy"]) for name in PREEMPTION} == PREEMPTION
    assert (pods["old.gpu"]["nodeName"], pods["old.gpu"]["priority"], pods["train"]["priority"]) == ("gpu", -5, 1000)
    assert pods["train"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "2"
    assert pods["train"]["affinity"].keys() == {"nodeAffinity", "podAntiAffinity"}


def test_the_script_gives_kubectl_each_step_in_order_and_users_text_stays_text(case, tmp_path):
    # This kubectl only notes its arguments, and the steps follow each other without a pause.
    (tmp_path / "kubectl").write_text(f'#!/bin/sh\nprintf "%s\\n" "$*" >> {tmp_path}/calls\necho found\n')
    (tmp_path / "kubectl").chmod(0o755)
    script = "\n".join(line.removesuffix(" &") for line in (case / "steps.sh").read_text().splitlines())
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(
        ["sh", "-c", f"sleep() {{ :; }}\n{script}", case / "steps.sh"],
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    calls = (tmp_path / "calls").read_text().splitlines()
    assert [call.split()[-1] for call in calls if " apply " in call] == [
        "steps/001-web.yaml",
        "steps/002-train.yaml",
        "steps/003-gpu-0.yaml",
    ]
    assert any("$(touch x) 'y'" in call for call in calls)
    assert not (case / "x").exists()
    assert "--context eu delete -n default podchaperons found --wait=false" in calls
    assert [call.split()[-1] for call in calls if " scale " in call] == ["--replicas=0", "--replicas=1"]
    assert "NOW, in eu: Make the API server hang" in done.stdout


def test_what_kubectl_cannot_set_is_listed_and_no_text_becomes_markup(case):
    page = (case / "README.md").read_text()
    assert "A packet takes 20 ms from source to eu" in page
    assert "validating webhook policy" in page
    assert "<script" not in page.replace("\\<", "")
    assert "\x1b" not in page


def test_a_large_scenario_is_refused_and_search_is_suggested(tmp_path):
    status, _, errors = towtank("export", "fleet", "--targets", 50, "--out", tmp_path / "case")
    assert status == 2
    assert "towtank search" in errors
    assert not (tmp_path / "case").exists()


def test_another_system_is_refused(tmp_path):
    status, _, errors = towtank("export", "healthy", "--system", "multikueue", "--out", tmp_path / "case")
    assert status == 2
    assert "another system" in errors
