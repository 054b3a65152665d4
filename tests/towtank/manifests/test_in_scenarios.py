"""A cluster holds manifests as they are, and all names and labels follow Kubernetes' rules."""

import json
import re
from textwrap import indent

import jsonschema
import pytest
import yaml

from tests.support import run, scenario
from towtank.errors import InputError
from towtank.files.compact_yaml import to_yaml
from towtank.manifests.names import is_object_name, valid_name
from towtank.scenario.fleet import plan
from towtank.scenario.load import load_scenario
from towtank.scenario.queues import IMPLIES_CHECK
from towtank.scenario.schema import SCHEMA_FILE

SHORTHAND = """
nodes: [{name: n, allocatable: {cpu: 4}, labels: {v: 1.30}, taints: [{key: k, effect: PreferNoSchedule}]}]
namespaces: [team]
serviceAccounts: [team/trainer]
volumeClaims: [data]
priorityClasses: [{name: calm, value: 7, preemptionPolicy: Never}]
quotas: [{hard: {pods: 9}}]
queues: [{name: main, flavors: [{name: spot, quota: {cpu: 1}, nodeLabels: {v: 1.30}}], localQueues: [small]}]
"""
MANIFESTS = """
manifests:
- apiVersion: v1
  kind: Node
  metadata: {name: n, labels: {v: 1.30, kubernetes.io/hostname: n}}
  spec: {taints: [{key: k, effect: PreferNoSchedule}], providerID: cloud://n}
  status: {allocatable: {cpu: 4, pods: 110}}
- {apiVersion: v1, kind: Namespace, metadata: {name: team}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: trainer, namespace: team}}
- {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: calm}, value: 7, preemptionPolicy: Never}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: 9}}}
- {apiVersion: kueue.x-k8s.io/v1beta1, kind: ResourceFlavor, metadata: {name: spot}, spec: {nodeLabels: {v: 1.30}}}
- apiVersion: kueue.x-k8s.io/v1beta1
  kind: ClusterQueue
  metadata: {name: main}
  spec:
    namespaceSelector: {}
    stopPolicy: None
    resourceGroups: [{coveredResources: [cpu], flavors: [{name: spot, resources: [{name: cpu, nominalQuota: 1}]}]}]
- {apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: small}, spec: {clusterQueue: main}}
"""
JOBS = "workload: [{name: job, count: 2, cluster: eu, queue: small, requests: {cpu: 1}, runFor: 1m}]"


def fleet(contents, rest=JOBS):
    return f"targets:\n- name: eu{indent(contents, '  ')}{rest}"


def objects_of(text):
    return {(type(thing), thing.key): thing for thing in plan(scenario(text)).fleet.by_name["eu"].objects}


def test_manifests_and_their_shorthand_give_the_same_objects():
    # In the shorthand, only the queue holds its flavour, and on a manager it would have MultiKueue's check.
    marked = MANIFESTS.replace("{name: main}", f"{{name: main, annotations: {{{IMPLIES_CHECK}: ''}}}}")
    written = {key: thing for key, thing in objects_of(fleet(marked)).items() if thing.name != "spot"}
    assert written == objects_of(fleet(SHORTHAND))


def test_a_run_obeys_the_manifests_and_its_folder_keeps_them_as_written(tmp_path):
    result = run(fleet(MANIFESTS), out=tmp_path)
    assert sorted(round(job.started / 60) for job in result.jobs.values()) == [0, 1]
    assert result.summary["warnings"] == []
    kept = yaml.safe_load((tmp_path / "scenario.yaml").read_text())
    assert kept["targets"][0]["manifests"] == yaml.safe_load(MANIFESTS.replace("1.30", "'1.30'"))["manifests"]
    jsonschema.validate(kept, json.loads(SCHEMA_FILE.read_text()))


def test_an_event_creates_a_queue_of_a_flavour_that_the_cluster_has():
    first, _, queues = MANIFESTS.partition("- apiVersion: kueue.x-k8s.io/v1beta1\n  kind: ClusterQueue")
    created = indent(f"- kind: ClusterQueue{queues}", "    ")
    event = f"events:\n- at: 2m\n  cluster: eu\n  create:\n    manifests:\n{created}"
    result = run(fleet(first, event + JOBS))
    assert sorted(round(job.started / 60) for job in result.jobs.values()) == [2, 3]


def applying(manifest):
    return fleet(MANIFESTS, f"events: [{{at: 10s, cluster: eu, apply: [{manifest}]}}]\n{JOBS}")


def test_an_event_applies_a_manifest_in_place_of_the_object_of_its_name():
    groups = "[{flavors: [{name: spot, resources: [{name: cpu, nominalQuota: 2}]}]}]"
    larger = (
        f"{{kind: ClusterQueue, metadata: {{name: main}}, spec: {{namespaceSelector: {{}}, resourceGroups: {groups}}}}}"
    )
    assert sorted(round(job.started, -1) for job in run(applying(larger)).jobs.values()) == [0, 10]


def test_versions_of_an_object_that_wait_out_an_outage_are_applied_in_their_order():
    queue = "[{{kind: LocalQueue, metadata: {{name: small}}, spec: {{clusterQueue: main, stopPolicy: {}}}}}]".format
    events = f"""events:
      - {{at: 0s, cluster: eu, apiServer: down, for: 10.2s}}
      - {{at: 1.9s, cluster: eu, apply: {queue("Hold")}}}
      - {{at: 2.3s, cluster: eu, apply: {queue("None")}}}
    """.rstrip()
    assert all(job.finished for job in run(fleet(MANIFESTS, f"{events}\n{JOBS}")).jobs.values())


@pytest.mark.parametrize(
    ("manifest", "error"),
    [
        ("{kind: Configuration}", "is read when its program starts"),
        ("{kind: ResourceFlavor, metadata: {name: spot}}", "a change to the ResourceFlavor spot is not modelled"),
    ],
)
def test_an_event_cannot_apply_what_would_not_take_effect(manifest, error):
    with pytest.raises(InputError, match=error):
        plan(scenario(applying(manifest)))


def test_a_bound_pod_takes_room_with_the_priority_of_its_class():
    spec = "{nodeName: n, priorityClassName: calm, containers: [{name: c, image: i, resources: {limits: {cpu: 4}}}]}"
    work = "workload: [{name: new, cluster: eu, priority: 5, requests: {cpu: 1}}]\nuntil: 10s"
    contents = MANIFESTS.replace("- {apiVersion: v1, kind: ResourceQuota", "# ")
    result = run(fleet(f"{contents}- {{kind: Pod, metadata: {{name: old}}, spec: {spec}}}\n", work))
    assert (list(result.pods), result.pod("new").scheduled) == (["new"], None)


@pytest.mark.parametrize(
    ("old", "new", "warning"),
    [
        ("stopPolicy: None", "concurrentAdmissionPolicy: {a: b}", "a ClusterQueue's concurrentAdmissionPolicy affects"),
        ("stopPolicy: None", "preemtion: {}", "a ClusterQueue's preemtion is unknown"),
        ("{allocatable:", "{conditions: [{type: Ready, status: Unknown}], allocatable:", "a Node's Ready condition"),
        ("kind: ServiceAccount", "kind: LimitRange", "the kind LimitRange affects scheduling"),
    ],
)
def test_what_is_not_modelled_gets_a_warning(old, new, warning):
    [only] = scenario(fleet(MANIFESTS.replace(old, new))).warnings
    assert warning in only


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        ("nominalQuota: 1", "nominalQuota: lots", ":21: targets[0].manifests[7].spec.resourceGroups[0].flavors[0]"),
        ("stopPolicy: None", "cohortName: all", "spec.cohortName: is no field of v1beta1; write cohort"),
        ("stopPolicy: None", "stopPolicy: Stop", "stopPolicy: cannot be 'Stop'"),
        ("stopPolicy: None", "flavorFungibility: {preference: PreemptionOverBorrowing}", "needs both whenCanBorrow"),
        ("stopPolicy: None", "admissionChecksStrategy: {admissionChecks: [{name: a, onFlavors: [b]}]}", "no flavour b"),
        ("spec: {nodeLabels: {v: 1.30}}", "spec: {topologyName: racks}", "manifests[6].spec.nodeLabels: is missing"),
        ("nominalQuota: 1", "nominalQuota: 1, borrowingLimit: 1", "only within a cohort"),
        ("coveredResources: [cpu]", "coveredResources: [cpu, memory]", "should list each of cpu, memory once"),
        ("v1beta2", "v9", "manifests[8].apiVersion: cannot be"),
        ("kind: Namespace", "kind: Deployment", "work goes in `workload`"),
        ("kind: Namespace, ", "", "manifests[1].kind: is missing"),
        ("{name: team}", "{name: a.b}", "metadata.name: 'a.b' is not a valid namespace"),
        ("{name: team}", "[team]", "manifests[1].metadata: Expected `object`"),
        ("manifests:", "namespaces: [team]\nmanifests:", "there is already a Namespace named team"),
    ],
)
def test_a_mistake_in_a_manifest_is_named_with_its_place(old, new, error):
    with pytest.raises(InputError, match=re.escape(error)):
        plan(scenario(fleet(MANIFESTS.replace(old, new))))


INVALID = [
    ("name: a..b", "workload[0].name: 'a..b' is not a valid name"),
    ("name: a, labels: {'bad key!': x}", "'bad key!' is not a valid label key"),
    ("name: a, namespace: a.b", "'a.b' is not a valid namespace"),
    ("name: a, spec: {tolerations: [{operator: Exists}, {key: k, value: 'x y'}]}", "'x y' is not a valid label value"),
]


@pytest.mark.parametrize(("pod", "error"), INVALID)
def test_what_kubernetes_refuses_is_refused_unless_towtank_wrote_the_file(tmp_path, pod, error):
    text = "apiVersion: towtank/v1\n" + fleet("\nnodes: [{name: n, allocatable: {cpu: 1}}]\n", "")
    text += f"workload: [{{cluster: eu, runFor: 1s, {pod}}}]\n"
    (path := tmp_path / "by-hand.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(error)):
        load_scenario(path)

    path.write_text(text + "allowInvalidNames: true\n")
    run(path, out=tmp_path / "folder")
    # An earlier release had no such key.
    saved = tmp_path / "folder" / "scenario.yaml"
    saved.write_text(saved.read_text().replace("allowInvalidNames: true\n", ""))
    (copied := tmp_path / "copied.yaml").write_text(saved.read_text())
    (imported := tmp_path / "imported.yaml").write_text(to_yaml(yaml.safe_load(saved.read_text())))
    (edited := tmp_path / "edited.yaml").write_text(text + "assumptions:\n  - something\n")
    for source in (saved.parent, copied, imported, edited):
        assert error.rpartition(": ")[2] in load_scenario(source).warnings[0]
    assert len(run(saved.parent).pods) == 1


def test_even_with_the_waiver_a_name_cannot_be_a_path():
    with pytest.raises(InputError, match="is not a valid name"):
        scenario("allowInvalidNames: true\ntargets: [{name: ../up}]")


@pytest.mark.parametrize("text", ["a..b", "step.(0)", "-.-", "Ünïcode_1", "x" * 199 + ".y"])
def test_any_text_gives_a_valid_name(text):
    assert is_object_name(valid_name(text))


def test_a_quota_with_scopes_is_refused_and_not_applied_to_every_pod():
    quota = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {scopes: [BestEffort], hard: {pods: 1}}}"
    with pytest.raises(InputError, match="scopes are not modelled"):
        run(f"targets: [{{name: eu, manifests: [{quota}]}}]")


def test_a_running_pod_has_the_priority_of_its_class():
    result = run("""
        targets:
          - name: eu
            manifests: [{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 100}]
            nodes:
              - name: n
                allocatable: {cpu: 4}
                running: [{name: old, requests: {cpu: 3}, spec: {priorityClassName: high}}]
        workload: [{name: low, cluster: eu, priority: 10, requests: {cpu: 2}}]
    """)
    assert result.waiting == ["low"]


def test_a_queue_that_only_the_workers_could_have_is_missed_there():
    causes = run("""
        system: multikueue
        targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 4}}], queues: [{name: other, quota: {cpu: 4}}]}]
        workload: [{name: job, queue: team, runFor: 1s, requests: {cpu: 1}}]
    """).summary["causes"]
    assert "create the queue team in the namespace default in eu" in causes[0]["remedy"]
