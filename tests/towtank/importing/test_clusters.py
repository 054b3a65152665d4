import json

import pytest

from tests.support import run
from towtank.errors import InputError

NODE = "{apiVersion: v1, kind: Node, metadata: {name: %s}, status: {allocatable: {cpu: 4, memory: 8Gi}}}\n---\n"


def job(spec, name="job", count=1, namespace="ml"):
    template = {"metadata": {"annotations": {"multicluster.admiralty.io/elect": ""}}, "spec": spec}
    meta = {"name": name, "namespace": namespace}
    body = {"template": template, "completions": count, "parallelism": count}
    return json.dumps({"apiVersion": "batch/v1", "kind": "Job", "metadata": meta, "spec": body})


def asking(cpu, **more):
    return {"containers": [{"resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}], **more}


def test_yaml_and_json_dumps_give_the_same_scenario(importing, dumps):
    assert importing("--target", f"eu={dumps}/eu.yaml").text == importing("--target", f"eu={dumps}/eu.json").text


def test_a_dump_gives_accounts_classes_quotas_and_taints(importing, dumps):
    imported = importing("--target", f"eu={dumps}/eu.yaml", f"us={dumps}/us.json")
    eu = imported.target("eu")
    assert (eu["namespaces"], eu["serviceAccounts"]) == (["ml"], ["ml/trainer"])
    assert eu["priorityClasses"] == [{"name": "urgent", "value": 1000}]
    assert eu["quotas"] == [{"name": "team", "namespace": "ml", "hard": {"requests.cpu": 20}}]
    assert imported.target("us")["nodes"][0]["taints"][0]["effect"] == "NoSchedule"
    assert "2 finished Pod" in imported.said


def test_alike_nodes_fold_despite_a_few_kibibytes_and_a_label_of_their_own(importing, dumps):
    items = [item for item in json.loads((dumps / "eu.json").read_text())["items"] if item["kind"] == "Node"]
    imported = importing("--target", "eu=n.json", n_json=json.dumps({"kind": "List", "items": items}))
    assert imported.target("eu")["nodes"] == [
        {
            "name": "eu-worker",
            "count": 3,
            "allocatable": {"cpu": 4, "memory": "16393236Ki"},
            "labels": {"topology.kubernetes.io/region": "eu", "version": "1.30"},
        }
    ]
    assert imported.warned("example.com/machine") == 1


def test_running_pods_take_their_room_until_they_end_and_finished_ones_do_not(importing, dumps):
    imported = importing("--target", f"eu={dumps}/eu.yaml", "--workload", "w.json", w_json=job(asking(4), count=2))
    pods = run(imported.path, settings={"settle": "0s"}).pods
    first, second = sorted(pods.values(), key=lambda pod: pod.scheduled)
    assert first.node == "eu-worker-0"
    assert first.scheduled < 10 < 60 <= second.scheduled
    assert imported.warned("a running pod that finishes has 1m left")


@pytest.mark.parametrize("selector", [{"kubernetes.io/hostname": "eu-worker-1"}, {"example.com/machine": "m1"}])
def test_a_node_that_a_pod_asks_for_stays_apart(importing, dumps, selector):
    workload = job(asking(1, nodeSelector=selector))
    imported = importing("--target", f"eu={dumps}/eu.yaml", "--workload", "w.json", w_json=workload)
    assert run(imported.path).pod("job-0").node == "eu-worker-1"


def test_a_missing_account_stays_missing_and_is_named(importing, dumps):
    workload = job(asking(1, serviceAccountName="trainer"))
    imported = importing(
        "--target", f"eu={dumps}/eu.yaml", f"us={dumps}/us.json", "--workload", "w.json", w_json=workload
    )
    assert imported.warned("lacks a ServiceAccount", "ml/trainer in us") == 1
    assert "serviceAccounts" not in imported.target("us")


def test_a_dump_of_nodes_alone_is_taken_to_have_what_pods_need(importing):
    workload = job(asking(1, serviceAccountName="trainer", priorityClassName="high"))
    imported = importing("--target", "a=n.yaml", "--workload", "w.json", n_yaml=NODE % "n", w_json=workload)
    assert run(imported.path).pod("job-0").cluster == "a"
    assert (
        imported.warned("assumed to have the ServiceAccount", "ml/trainer")
        == imported.warned("PriorityClass", "to be 0")
        == 1
    )


def test_the_sources_targets_say_who_serves_which_namespace(importing, dumps):
    imported = importing(
        *("--source", f"hub={dumps}/source.yaml", "--target", f"eu={dumps}/eu.yaml", "--workload", "w.json"),
        w_json=job(asking(1), namespace="other"),
    )
    [source] = imported.data["sources"]
    assert (source["name"], source["targets"]) == ("hub", [{"cluster": "eu", "namespaces": ["ml"]}])
    assert "nodes" not in source
    assert imported.warned("Target is left out", "us") == imported.warned("no Target serves", "other") == 1


def test_a_source_may_be_its_own_target(importing):
    own = (
        "{apiVersion: multicluster.admiralty.io/v1alpha1, kind: ClusterTarget, metadata: {name: me}, spec: {self: yes}}"
    )
    imported = importing("--source", "s.yaml", "--workload", "w.json", s_yaml=NODE % "n" + own, w_json=job(asking(1)))
    assert run(imported.path).pod("job-0").cluster == "source"


def test_the_api_servers_own_list_has_no_kind_in_its_items(importing):
    listed = "items:\n- {metadata: {name: n}, status: {capacity: {cpu: 2}}}\nkind: NodeList\napiVersion: v1"
    assert importing("--target", "a=n.yaml", n_yaml=listed).target("a")["nodes"][0]["allocatable"] == {"cpu": 2}


def test_a_scheduler_configuration_becomes_settings(importing):
    imported = importing(
        *("--target", "a=n.yaml", "--scheduler", "c.yaml"),
        n_yaml=NODE % "n",
        c_yaml="""
        kind: ConfigMap
        metadata: {name: admiralty}
        data:
          config: |
            apiVersion: kubescheduler.config.k8s.io/v1
            kind: KubeSchedulerConfiguration
            parallelism: 32
            percentageOfNodesToScore: 40
            podInitialBackoffSeconds: 2
            podMaxBackoffSeconds: 20
            extenders: [{urlPrefix: "https://hunter2.invalid"}]
            profiles:
              - schedulerName: admiralty-proxy
                plugins: {score: {disabled: [{name: ImageLocality}]}, filter: {enabled: [{name: proxy}]}}
                pluginConfig: [{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}]
              - pluginConfig:
                  - name: NodeResourcesFit
                    args: {scoringStrategy: {resources: [{name: cpu}, {name: nvidia.com/gpu, weight: 5}]}}
        """,
    )
    assert imported.data["settings"] == {
        "parallelism": 32,
        "percentage-of-nodes-to-score": 40,
        "initial-backoff": "2s",
        "max-backoff": "20s",
        "proxy-scoring-strategy": "MostAllocated",
        "scoring-strategy": "LeastAllocated",
        "scoring-resources": "cpu=1,nvidia.com/gpu=5",
    }
    assert imported.warned("not modelled") == 2


def test_too_many_nodes_are_refused(importing, monkeypatch):
    monkeypatch.setattr("towtank.importing.reader.MAX_NODES", 2)
    with pytest.raises(InputError, match=r"n\.yaml:5: more than 2 nodes"):
        importing("--target", "a=n.yaml", n_yaml="".join(NODE % name for name in "abc"))
