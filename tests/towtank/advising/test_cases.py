"""Advice on imported clusters and on full fleets, which change is preferred, and how many runs that takes."""

import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from tests.support import run, scenario
from tests.towtank.advising.test_advise import advised, by_name
from towtank.advising.advice import advise, draw_up
from towtank.advising.change import Evidence, applied
from towtank.advising.text import advice_lines, provisional_lines
from towtank.cli.advise import command
from towtank.importing.assembly import Import
from towtank.importing.system import Request
from towtank.running.batch import Workers
from towtank.scenario.fleet import plan

CASES = Path(__file__).parents[2] / "cases"
TUTORIAL = Path(__file__).parents[3] / "examples" / "tutorial"
GPU = "nvidia.com/gpu"


def changes_for(source):
    planned = plan(scenario(source))
    return {change.name: change for change in draw_up(Evidence(planned, [run(planned.scenario)]))}


def text(advice):
    return "\n".join(line for line, _ in advice_lines(advice, Path("out")))


def dumped(path, *manifests):
    path.write_text(yaml.safe_dump_all(manifests))
    return [str(path)]


def node(name, cpus, **labels):
    status = {"allocatable": {"cpu": cpus, "memory": f"{4 * cpus}Gi", "pods": 110}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status}


def with_jobs(files):
    workload = [str(CASES / "advice" / "advise-jobs.yaml")]
    return Import(Request("case", targets={"eu": files}, workload=workload, run_for=60, elect=True)).scenario()


def test_a_quota_and_a_node_pool_are_patched_only_in_the_limits_that_held_work_back():
    changes = changes_for(with_jobs([str(CASES / "advice" / "advise-cluster.yaml")]))
    # Six pods of 8 CPUs need 48 of them, which are three nodes.
    assert changes["quota-default/team"].edits[0].patch == {"spec": {"hard": {"requests.cpu": "48"}}}
    assert changes["max-eu-general-2"].edits[0].patch == {"spec": {"limits": {"cpu": "48"}}}
    assert changes["warm-general"].edits[0].note.startswith("A NodePool has no minimum.")


def test_of_a_quotas_limits_only_the_one_that_was_exceeded_is_raised():
    changes = changes_for("""
        system: central
        sources: [{name: hub, quotas: [{name: q, hard: {pods: 9, requests.cpu: 0, requests.memory: 9Gi}}]}]
        targets: [{name: eu, nodes: [{name: n, allocatable: {cpu: 9, memory: 9Gi}}]}]
        workload: [{name: job, runFor: 1m, requests: {cpu: 3, memory: 1Gi}}]
    """)
    assert changes["quota-default/q"].edits[0].patch == {"spec": {"hard": {"requests.cpu": "3"}}}


def test_a_node_pool_at_its_limits_gets_higher_ones_and_no_node_is_bought_beside_it(tmp_path):
    spec = {"limits": {"cpu": 16, "memory": "1Ti", "nodes": 2}, "template": {"spec": {}}}
    pool = {"apiVersion": "karpenter.sh/v1beta1", "kind": "NodePool", "metadata": {"name": "ip"}, "spec": spec}
    changes = changes_for(
        with_jobs(dumped(tmp_path / "eu.yaml", pool, node("ip", 16, **{"karpenter.sh/nodepool": "ip"})))
    )
    [edit] = changes["max-eu-ip-2"].edits
    assert edit.patch == {"spec": {"limits": {"cpu": "48", "nodes": "3"}}}
    assert "patch nodepool.v1beta1.karpenter.sh ip " in edit.recipe().command
    assert not any(name.startswith("more-") for name in changes)


@pytest.mark.parametrize(
    ("present", "limits", "is_guess"),
    [
        # Six pods of 8 CPUs need three nodes, each of which counts with its capacity of 18 CPUs and 200Gi.
        ("m5.4xlarge", {"cpu": "54", "memory": "600Gi"}, False),
        # The pool no longer allows its node's type, so two more nodes are guessed to have 16 CPUs and 64Gi each.
        ("m4.4xlarge", {"cpu": "50", "memory": "328Gi"}, True),
    ],
)
def test_a_node_pools_limits_are_raised_by_the_capacity_of_its_own_nodes(tmp_path, present, limits, is_guess):
    kind = "node.kubernetes.io/instance-type"
    template = {"spec": {"requirements": [{"key": kind, "operator": "In", "values": ["m5.4xlarge"]}]}}
    spec = {"limits": {"cpu": 18, "memory": "200Gi"}, "template": template}
    pool = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "ip"}, "spec": spec}
    own = node("ip", 16, **{"karpenter.sh/nodepool": "ip", kind: present})
    own["status"]["capacity"] = {"cpu": 18, "memory": "200Gi"}
    change = changes_for(with_jobs(dumped(tmp_path / "eu.yaml", pool, own)))["max-eu-ip-2"]
    assert (change.edits[0].patch["spec"]["limits"], "rest on a guess" in change.caution) == (limits, is_guess)


@pytest.mark.parametrize("system", ["admiralty", "multikueue", "central"])
def test_a_full_fleet_is_offered_the_nodes_that_its_peak_lacks_under_every_system(system):
    full = scenario(CASES / "advice" / "advise-full-fleet.yaml").changed(system=system)
    # The waits are shorter than the case's, which the number of nodes does not depend on.
    full = full.model_copy(update={"workload": [full.workload[0].model_copy(update={"run_for": 120.0})]})
    changes = changes_for(full)
    # Twelve jobs need a node each, and there are two.
    assert [name for name in changes if name.startswith("more-")] == ["more-eu-n-10", "more-eu-n-5"]
    assert run(applied(full, [changes["more-eu-n-10"]])).summary["wait"]["mean"] < run(full).summary["wait"]["mean"] / 5


def test_nodes_that_are_manifests_are_added_to_with_their_quota_and_by_what_their_pods_leave():
    container = "{name: c, image: x, resources: {requests: {cpu: 4}}}"
    pod = f"{{kind: Pod, metadata: {{name: old}}, spec: {{nodeName: a, containers: [{container}]}}}}"
    nodes = (json.dumps(node(name, 4, **{"cloud.google.com/gke-nodepool": "batch"})) for name in "ab")
    source = f"""
        targets: [{{name: c, queues: [{{name: q, quota: {{cpu: 4}}}}], manifests: [{pod}, {", ".join(nodes)}]}}]
        workload: [{{name: job, cluster: c, queue: q, count: 3, runFor: 1m, requests: {{cpu: 4}}}}]
    """
    change = changes_for(source)["more-c-batch-2"]
    assert change.title.startswith("Add 2 nodes like batch to c, and raise the quota to match")
    assert run(applied(scenario(source), [change])).wait(100) < 5


def test_a_job_that_was_admitted_and_fits_no_node_is_offered_nodes_of_its_flavour():
    source = """
        targets:
          - name: c
            nodes:
              - {name: a, labels: {gpu: a}, allocatable: {cpu: 4}}
              - {name: b, labels: {gpu: b}, allocatable: {cpu: 4}}
            queues:
              - name: q
                flavors:
                  - {name: b, nodeLabels: {gpu: b}, quota: {cpu: 8}}
                  - {name: a, nodeLabels: {gpu: a}, quota: {cpu: 4}}
        workload: [{name: job, cluster: c, queue: q, count: 2, runFor: 1m, requests: {cpu: 4}}]
    """
    assert run(applied(scenario(source), [changes_for(source)["more-c-b-1"]])).wait(100) < 5


def test_no_node_is_offered_beside_empty_ones():
    changes = changes_for(f"""
        targets:
          - name: c
            nodes: [{{name: n, count: 3, allocatable: {{{GPU}: 8}}}}]
            queues: [{{name: q, quota: {{{GPU}: 8}}}}]
        workload: [{{name: job, cluster: c, queue: q, count: 3, runFor: 1m, requests: {{{GPU}: 8}}}}]
    """)
    assert list(changes) == ["quota-q"]


def test_packing_is_preferred_to_a_node_that_helps_alike():
    advice = advised(CASES / "causes" / "admitted-but-fragmented.yaml")
    outcomes = by_name(advice)
    assert outcomes["more-c-n-1"].gain.mean > outcomes["pack"].gain.mean
    assert [change.name for change in advice.best.changes] == [advice.changes[0].changes[0].name] == ["pack"]
    assert "This needs a restart of kube-scheduler." in text(advice)


def test_a_node_pool_keeps_its_empty_nodes_for_as_long_as_they_stood_idle():
    source = """
        system: central
        targets: [{name: c, nodes: [{name: n, allocatable: {cpu: 1}, autoscale: {max: 1, consolidateAfter: 30s}}]}]
        workload: [{name: job, count: 2, every: 10m, runFor: 1m, requests: {cpu: 1}}]
    """
    change = changes_for(source)["keep-n"]
    assert change.edits[0].shown == "spec.disruption.consolidateAfter: 30s -> 9m"
    assert run(applied(scenario(source), [change])).pods["job-1"].waited < 5


def test_targets_go_by_their_own_names_and_the_best_does_not_mend_a_cluster_that_it_removes(tmp_path):
    def account(name):
        return {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}

    targets = {
        "eu": dumped(tmp_path / "eu.yaml", node("a", 48), account("reporter")),
        "us": dumped(tmp_path / "us.yaml", node("b", 16), node("c", 16), account("default")),
    }
    source, workload = [str(CASES / "advice" / "target-name.yaml")], [str(TUTORIAL / "workload.yaml")]
    advice = advised(Import(Request("case", targets, "hub", source, workload, run_for=60)).scenario())
    assert "kubectl --context hub -n default delete target gke-us-central1\n" in text(advice)
    assert "The fleet gives up the capacity of us: 2 nodes with 32 CPUs." in text(advice)
    assert by_name(advice)["fewer-targets-default"].verdict == "helps"
    best = [change.name for change in advice.best.changes]
    assert "create-serviceaccount-default/reporter" in best and "fewer-targets-default" not in best


def test_the_folder_has_a_file_for_each_edit_and_a_second_run_replaces_them(tmp_path):
    words = [str(CASES / "causes" / "missing-namespace.yaml"), "--seeds=2", "--workers=1", f"--out={tmp_path}"]
    for _ in range(2):
        result = CliRunner().invoke(command, words, catch_exceptions=False)
    edits = [edit for each in json.loads((tmp_path / "advice.json").read_text())["changes"] for edit in each["edits"]]
    assert sorted(tmp_path.glob("edits/*")) == sorted(tmp_path / edit["file"] for edit in edits if edit["file"])
    assert any(" create -f - < " in edit["command"] and edit["command"] in result.stdout for edit in edits)


def test_a_first_answer_costs_no_run_and_a_change_without_gain_gets_two_seeds():
    planned = plan(
        scenario("""
        system: multikueue
        targets: [{name: c, nodes: [{name: n, allocatable: {cpu: 1}}]}]
        workload: [{name: job, count: 2, runFor: 10m, requests: {cpu: 1}}]
    """)
    )
    done, answers = [], []

    def provisional(evidence, leader):
        answers.append((done[-1], *provisional_lines(evidence, leader)))

    advice = advise(
        planned, 4, Workers(), lambda _, runs, __: done.append(runs), with_patches=False, provisional=provisional
    )
    assert answers[0][0] == 3 and answers[0][1].startswith("Provisional, from seed 1 alone: Add 1 node like n to c")
    seeds = {name: len(outcome.after) for name, outcome in by_name(advice).items()}
    assert seeds == {"more-c-n-1": 4, "dispatcher": 2, "workload-workers": 2}
    assert done[-1] == 4 + sum(seeds.values())
