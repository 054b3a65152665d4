import pytest

from tests.support import run
from towtank.errors import InputError


def job(meta="name: x", template_meta="", spec=""):
    template = f"    metadata: {{{template_meta}}}\n    spec: {{{spec}}}\n"
    return f"kind: Job\nmetadata: {{{meta}}}\nspec:\n  template:\n{template}"


SPREAD = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: my zone, whenUnsatisfiable: DoNotSchedule}]"
WORKFLOW = "kind: Workflow\nmetadata: {name: w}\nspec:\n  entrypoint: m\n  templates: [{name: m, container: {}}]\n  %s"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (job("name: My_Job"), "2: .*'My_Job' is not a valid name; .*as in my-job"),
        (job("name: x, namespace: a.b"), "2: .*'a.b' is not a valid namespace; use"),
        (job(template_meta="labels: {a/b/c: x}"), "5: .*'a/b/c' is not a valid label key; use"),
        (job(template_meta=f"labels: {{a: {'x' * 64}}}"), "5: .*not a valid label value; use up to 63"),
        (job(template_meta="labels: {a: '{{ .Values.a }}'}"), "5: .*helm template"),
        (job(template_meta="annotations: {'a b': x}"), "5: .*'a b' is not a valid annotation key"),
        (job(spec="nodeSelector: {zone: eu west}"), "6: .*'eu west' is not a valid label value"),
        (job(spec="tolerations: [{key: 'gpu=true'}]"), "6: .*'gpu=true' is not a valid label key"),
        (job(spec=SPREAD), "6: .*topologyKey: 'my zone'"),
        (job(spec="serviceAccountName: Admin"), "6: .*'Admin' is not a valid name"),
        (job(spec="containers: [{resources: {limits: {nvidia gpu: 1}}}]"), "6: .*not a valid resource name"),
        ("kind: Node\nmetadata: {name: n}\nspec: {taints: [{key: 'a:b', effect: NoSchedule}]}", "3: .*taint key"),
        (WORKFLOW % "nodeSelector: {'a b': c}", "6: .*'a b' is not a valid label key"),
        (WORKFLOW % "podMetadata: {labels: {a: b c}}", "6: .*'b c' is not a valid label value"),
    ],
)
def test_what_an_api_server_would_refuse_is_refused_with_its_line(importing, text, message):
    with pytest.raises(InputError, match=f"w.yaml:{message}"):
        importing("--workload", "w.yaml", w_yaml=text)


@pytest.mark.parametrize(
    "text",
    [
        job("name: RELEASE-NAME-x", "labels: {a.io/B_c: '', d: true}, annotations: {Example.com/a: any text}"),
        WORKFLOW % "podMetadata: {labels: {run: '{{workflow.uid}}'}}",
    ],
)
def test_unusual_but_valid_metadata_is_imported(importing, text):
    assert len(importing("--workload", "w.yaml", w_yaml=text).workload) == 1


def test_misplaced_fields_around_a_pod_spec_get_a_warning(importing):
    text = job("name: x, lables: {}", "anotations: {}") + "    nodeSelector: {}\nreplicas: 2"
    imported = importing("--workload", "w.yaml", w_yaml=text)
    for name in ("lables", "anotations", "nodeSelector", "replicas"):
        assert imported.warned(f"{name} is not a field") == 1


def test_a_selector_value_that_an_old_api_server_accepted_is_kept(importing):
    terms = "{nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: NotIn, values: [eu west]}]}]}"
    affinity = f"affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {terms}}}}}"
    imported = importing("--workload", "w.yaml", w_yaml=job("name: x, uid: '1'", spec=affinity))
    assert "eu west" in imported.text
    assert run(imported.path).pod("x-0").scheduled is not None
    with pytest.raises(InputError, match=r"w\.yaml:6: .*'eu west' is not a valid label value"):
        importing("--workload", "w.yaml", w_yaml=job(spec=affinity))


def test_a_tag_that_only_argo_can_fill_in_stays_in_a_selector(importing):
    imported = importing("--workload", "w.yaml", w_yaml=WORKFLOW % "nodeSelector: {run: '{{workflow.uid}}'}")
    assert imported.workload["w"]["spec"]["nodeSelector"] == {"run": "{{workflow.uid}}"}
    assert imported.data["allowInvalidNames"]
