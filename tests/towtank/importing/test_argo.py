from textwrap import dedent, indent

import pytest

from tests.support import run
from towtank.errors import InputError

WORK = """
- name: work
  inputs: {parameters: [{name: cpu, default: 1}]}
  script: {source: hunter2, resources: {requests: {cpu: "{{inputs.parameters.cpu}}"}}}
"""


def workflow(main, spec="", kind="Workflow", name="w"):
    head = (
        f"---\napiVersion: argoproj.io/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\nspec:\n  entrypoint: main\n"
    )
    return head + indent(f"{dedent(spec)}\ntemplates:\n- name: main\n{indent(dedent(main), '  ')}\n{WORK}", "  ")


@pytest.fixture
def unroll(importing):
    return lambda *texts: importing("--workload", "w.yaml", "--run-for", "2s", w_yaml="".join(texts))


def test_steps_wait_for_the_steps_before_and_a_loop_is_one_group(unroll):
    steps = """
    steps:
    - - {name: map, template: work, withSequence: {count: "{{workflow.parameters.n}}"}}
    - - {name: reduce, template: work, arguments: {parameters: [{name: cpu, value: 2}]}}
    """
    imported = unroll(workflow(steps, "parallelism: 2\narguments: {parameters: [{name: n, value: 3}]}"))
    assert (imported.workload["w-map"]["count"], imported.workload["w-map"]["parallelism"]) == (3, 2)
    assert imported.workload["w-reduce"]["requests"] == {"cpu": 2}
    assert "hunter2" not in imported.text
    result = run(imported.path)
    assert result.pod("w-reduce").created >= max(result.pod(f"w-map-{index}").finished for index in range(3))
    assert result.summary["workflows"][0]["finished"] == 4


def test_a_dag_keeps_its_edges_whatever_the_order_of_its_tasks(unroll):
    dag = """
    dag:
      tasks:
      - {name: D, template: work, depends: "B && C.Succeeded"}
      - {name: B, template: work, dependencies: [A]}
      - {name: C, template: work, dependencies: [A], withItems: [{cpu: 2}, {cpu: 3}],
         arguments: {parameters: [{name: cpu, value: "{{item.cpu}}"}]}}
      - {name: A, template: work}
    """
    groups = unroll(workflow(dag, "onExit: work")).workload
    assert {name: entry.get("after") for name, entry in groups.items()} == {
        "w-a": None,
        "w-b": ["w-a"],
        "w-c-0": ["w-a"],
        "w-c-1": ["w-a"],
        "w-d": ["w-b", "w-c-0", "w-c-1"],
        "w-exit": ["w-d"],
    }
    assert groups["w-c-1"]["requests"] == {"cpu": 3}


def test_templates_come_from_other_files_and_patches_apply(unroll):
    spec = """
    nodeSelector: {zone: a}
    podSpecPatch: '{"containers": [{"name": "main", "resources": {"limits": {"memory": "1Gi"}}}]}'
    """
    main = workflow("steps: [[{name: s, templateRef: {name: library, template: work}}]]", spec)
    step = unroll(main, workflow("steps: []", kind="WorkflowTemplate", name="library")).workload["w-s"]
    assert (step["requests"], step["spec"]) == ({"cpu": 1, "memory": "1Gi"}, {"nodeSelector": {"zone": "a"}})
    with pytest.raises(InputError, match="WorkflowTemplate library; add that file"):
        unroll(main)


def test_what_only_a_real_run_could_tell_is_named(unroll):
    steps = """
    steps:
    - - {name: each, template: work, withParam: "{{steps.list.outputs.result}}"}
    - - {name: again, template: main, when: "{{steps.each.outputs.result}} == tails"}
    """
    imported = unroll(workflow(steps))
    assert list(imported.workload) == ["w-each"]
    assert imported.warned("`when`") == imported.warned("calls itself") == imported.warned("loop over another") == 1


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ("steps: [[{name: s, template: wrok}]]", 'did you mean "work"'),
        ("dag: {tasks: [{name: a, template: work, depends: a}]}", "wait for each other"),
        ("steps: [[{name: s, template: work, withSequence: {count: 1000000000}}]]", "which is the limit"),
    ],
)
def test_a_workflow_that_cannot_be_unrolled_says_why(unroll, main, message):
    with pytest.raises(InputError, match=message):
        unroll(workflow(main))


def test_an_unknown_field_gets_a_warning_at_every_level(unroll):
    main = """
    oops1: 1
    dag:
      oops2: 1
      tasks:
      - {name: a, templateRef: {name: library, template: main, oops3: 1}, oops4: 1, withSequence: {count: 1, oops5: 1}}
      - {name: b, inline: {script: {oops6: 1}, sidecars: [{oops7: 1}]}, arguments: {parameters: [{name: p, oops8: 1}]}}
    """
    library = workflow("steps: [[{name: s, template: work, oops9: 1}]]", kind="WorkflowTemplate", name="library")
    imported = unroll(workflow(main, "oops0: 1\npodResources: {requests: {cpu: 64}}"), library)
    assert [imported.warned(f"oops{index} is not a field") for index in range(10)] == [1] * 10
    assert imported.warned("is not a field") == 10
    assert imported.warned("podResources", "not modelled") == 1


def test_a_parameter_without_a_value_is_named(unroll):
    with pytest.raises(InputError, match=r"w.yaml:9: .*\{\{workflow.parameters.cpu\}\} has no value"):
        unroll(workflow("container: {resources: {requests: {cpu: '{{workflow.parameters.cpu}}'}}}"))


def test_a_workflow_past_the_limit_is_refused_before_any_pod_is_built(unroll, monkeypatch):
    monkeypatch.setattr("towtank.importing.argo.MAX_STEPS", 5)
    monkeypatch.setattr("towtank.importing.argo.step_shape", None)
    with pytest.raises(InputError, match="which is the limit"):
        unroll(workflow("steps: [[{name: s, template: work, withItems: [1, 2, 3, 4, 5]}]]"))


def test_a_misspelt_kind_is_named(unroll):
    assert unroll(workflow("container: {}", kind="workflow")).warned("did you mean Workflow") == 1
