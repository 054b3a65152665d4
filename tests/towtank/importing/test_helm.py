import pytest

from tests.support import run

WEB = "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {}}}}\n"


def hook(name, events, weight=0, kind="Job"):
    annotations = f"{{helm.sh/hook: '{events}', helm.sh/hook-weight: '{weight}'}}"
    spec = "{template: {spec: {restartPolicy: Never}}}" if kind == "Job" else "{restartPolicy: Never}"
    return f"---\n{{kind: {kind}, metadata: {{name: {name}, annotations: {annotations}}}, spec: {spec}}}\n"


@pytest.mark.parametrize("kind", ["Job", "Pod"])
@pytest.mark.parametrize("events", ["test", "test-success", "pre-delete,post-delete", "pre-upgrade", "post-rollback"])
def test_a_hook_that_an_install_does_not_run_is_left_out(importing, events, kind):
    imported = importing("--workload", "w.yaml", w_yaml=WEB + hook("tidy", events, kind=kind))
    assert list(imported.workload) == ["web"]
    assert imported.warned("Helm hook", f"{kind} tidy: {events}") == 1


def test_install_hooks_run_in_helms_order(importing):
    hooks = [hook("notify", "post-install"), hook("seed", "pre-upgrade, pre-install", 10), hook("up", "pre-install", 9)]
    imported = importing("--workload", "w.yaml", "--run-for", "2s", w_yaml=WEB + "".join(hooks))
    waits = {name: entry.get("after") for name, entry in imported.workload.items()}
    assert waits == {"up": None, "seed": ["up"], "web": ["seed"], "notify": ["seed"]}
    result = run(imported.path)
    assert result.pod("web-0").created >= result.pod("seed-0").finished > result.pod("up-0").finished
    assert result.summary["pods"]["scheduled"] == 4


def test_a_hook_for_both_events_runs_twice(importing):
    workload = importing("--workload", "w.yaml", w_yaml=hook("check", "pre-install,post-install")).workload
    assert workload["check-post-install"]["after"] == ["check"]


@pytest.mark.parametrize("words", [("--workload", "w.yaml"), ("--target", "t=n.csv")])
def test_an_import_without_pods_says_so_last(importing, words):
    imported = importing(*words, w_yaml=hook("tidy", "post-delete"), n_csv="name,cpu,memory\nn,4,8Gi")
    assert imported.said.splitlines()[-1].startswith("No pod was imported")
