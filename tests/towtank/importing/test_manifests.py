from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from tests.support import run
from towtank.cli.importing import command
from towtank.errors import InputError
from towtank.files.compact_yaml import to_yaml
from towtank.files.documents import parse_documents

WEB = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 3
  template:
    metadata:
      labels: {app: web, version: 1.30, canary: yes, token: hunter2}
      annotations:
        multicluster.admiralty.io/elect: ""
        multicluster.admiralty.io/proxy-pod-scheduling-constraints: |
          # hunter2
          tolerations: [{key: far, operator: Exists}]
          containers: [{command: [hunter2]}]
        example.com/token: hunter2
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {version: 1.30, canary: yes}}
      volumes: [{name: hunter2, secret: {secretName: hunter2}}]
      containers:
        - name: web
          image: hunter2
          args: [hunter2]
          env: [{name: TOKEN, value: hunter2}]
          livenessProbe: {exec: {command: [hunter2]}}
          resources: {limits: {cpu: 2, memory: 1Gi}, requests: {cpu: 0.5}}
"""
OTHERS = """
---
# Source: chart/templates/empty.yaml
---
{apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: hunter2}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}}
"""


def controller(kind, spec="", pod="containers: [{}]", meta="name: x"):
    version = "batch/v1" if "Job" in kind else "apps/v1"
    head = f"---\napiVersion: {version}\nkind: {kind}\nmetadata: {{{meta}}}\n"
    return head + f"spec: {{template: {{spec: {{{pod}}}}}, {spec}}}\n"


def test_a_rendered_chart_on_standard_input_imports_and_runs(importing):
    imported = importing("--workload", "-", stdin=WEB + OTHERS)
    web = imported.workload["web"]
    assert (web["kind"], web["count"], web["requests"]) == ("Deployment", 3, {"cpu": "0.5", "memory": "1Gi"})
    assert web["labels"] == {"version": "1.30", "canary": "yes"}
    assert "Skipped: 1 Secret, 1 Service." in imported.said
    assert "hunter2" not in imported.text + imported.said + "".join(imported.warnings)
    assert run(imported.path).summary["pods"]["scheduled"] == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_manifest_saved_on_windows_reads_the_same(importing, encoding):
    clean = importing("--workload", "w.yaml", w_yaml=WEB)
    assert importing("--workload", "w.yaml", w_yaml=WEB.replace("\n", "\r\n").encode(encoding)).text == clean.text


def test_folders_lists_and_several_files_after_one_flag(importing):
    Path("k8s/deep").mkdir(parents=True)
    Path("k8s/deep/a.yml").write_text(controller("ReplicaSet", meta="name: a"))
    Path("k8s/README.md").write_text("# {")
    listed = yaml.safe_dump({"kind": "List", "items": [yaml.safe_load(controller("StatefulSet", meta="name: b"))]})
    imported = importing("--workload", "k8s", "b.yaml", b_yaml=listed)
    assert {name: entry["kind"] for name, entry in imported.workload.items()} == {"a": "Deployment", "b": "StatefulSet"}


@pytest.mark.parametrize(
    ("spec", "count", "parallelism"),
    [("", 1, None), ("completions: 5", 5, 1), ("parallelism: 3", 3, None), ("completions: 5, parallelism: 2", 5, 2)],
)
def test_a_job_has_kubernetes_defaults(importing, spec, count, parallelism):
    job = importing("--workload", "w.yaml", "--run-for", "5s", w_yaml=controller("Job", spec)).workload["x"]
    assert (job["count"], job.get("parallelism"), job["runFor"]) == (count, parallelism, "5s")


def test_init_containers_sidecars_and_overhead_add_up(importing):
    def asks(cpu, more=""):
        return f"{{resources: {{limits: {{cpu: {cpu}}}}}, {more}}}"

    sidecar = asks(2, "restartPolicy: Always")
    pod = f"overhead: {{cpu: 1}}, initContainers: [{sidecar}, {asks(9)}], containers: [{asks(3)}]"
    result = run(importing("--workload", "w.yaml", w_yaml=controller("Deployment", pod=pod)).path)
    [submitted] = [record for record in result.records if type(record).__name__ == "Submitted"]
    assert submitted.template.spec.requests == {"cpu": 12_000}


def test_only_the_topmost_owner_counts(importing):
    owned = "name: x-1, ownerReferences: [{kind: Deployment, name: x}]"
    pod = "---\n{kind: Pod, metadata: {name: p, ownerReferences: [{kind: ReplicaSet, name: x-1}]}, spec: {}}"
    dump = controller("Deployment") + controller("ReplicaSet", meta=owned) + pod
    assert list(importing("--workload", "w.yaml", w_yaml=dump).workload) == ["x"]


def test_names_never_collide(importing):
    manifests = controller("Deployment") + controller("Deployment", meta="name: x, namespace: b") + controller("Job")
    imported = importing("--workload", "w.yaml", w_yaml=manifests + "---\n{kind: Pod, metadata: {name: x-0}}")
    assert run(imported.path).summary["pods"]["scheduled"] == 4


def test_each_thing_that_is_not_modelled_gets_one_warning(importing):
    pod = "schedulerName: volcano, runtimeClassName: gvisor, nodeselector: {a: b}"
    manifests = [controller("StatefulSet", "volumeClaimTemplates: [{}]", pod, f"name: {name}") for name in "ab"]
    foreign = controller("Job", pod="containers: []").replace("batch/v1", "batch.volcano.sh/v1alpha1")
    imported = importing("--workload", "w.yaml", w_yaml="".join([*manifests, controller("DaemonSet"), foreign]))
    for name in ("schedulerName", "runtimeClassName", "nodeselector", "volumeClaimTemplates", "DaemonSet", "kind Job"):
        assert imported.warned(name) == 1


def test_likely_slips_are_named(importing):
    slips = controller("Deployment", "replica: 3", "nodeSelector: {zone: a}") + controller("job")
    imported = importing("--workload", "w.yaml", w_yaml=slips)
    assert imported.warned("replica is not a field") == imported.warned("no node has", "zone=a") == 1
    assert imported.warned("did you mean Job in batch") == 1


def test_a_pod_that_is_not_elected_stays_in_a_source_that_has_nodes(importing):
    files = {"w_yaml": controller("Deployment"), "n_csv": "name,cpu,memory\nn,4,8Gi"}
    words = ("--source", "n.csv", "--target", "far=n.csv", "--workload", "w.yaml")
    assert run(importing(*words, **files).path).pod("x-0").cluster == "source"
    assert run(importing(*words, "--elect").path).pod("x-0").cluster == "far"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WEB.replace("1Gi", "1GB"), r"w.yaml:30: Deployment web: .*limits.memory: .*did you mean 1Gi"),
        (WEB.replace("3\n", "{{ .Values.replicas }}\n"), "w.yaml:6: .*helm template"),
        (WEB.replace("replicas: 3", "replicas: 99999999"), "spec.replicas: should be less than"),
        ("NAME    READY   STATUS\nweb     1/1     Running", "add `-o json`"),
        ("", "nothing in it to import"),
        ("kind: Job\nmetadata: {name: x}\nspec: [1]", "spec: should be a mapping"),
    ],
)
def test_a_wrong_manifest_is_named_with_its_line_and_nothing_is_written(importing, text, message):
    with pytest.raises(InputError, match=message):
        importing("--workload", "w.yaml", w_yaml=text)
    assert not Path("out.yaml").exists()


def test_a_file_is_replaced_only_with_force(importing):
    before = importing("--workload", "w.yaml", w_yaml=WEB).text
    with pytest.raises(InputError, match="already there"):
        CliRunner().invoke(command, ["--workload", "w.yaml", "--out", "out.yaml"], catch_exceptions=False)
    assert Path("out.yaml").read_text() == before


TEXT = st.text(max_size=12) | st.sampled_from(["yes", "1.30", "null", "010", "1e3", "<<", "a: b", "x" * 200])


@given(st.dictionaries(TEXT, st.recursive(TEXT, lambda inner: st.lists(inner, min_size=1), max_leaves=6), min_size=1))
def test_any_text_is_written_so_that_it_reads_back(data):
    [document] = parse_documents(to_yaml({"labels": [data]}), "test")
    assert document.data == {"labels": [data]}
