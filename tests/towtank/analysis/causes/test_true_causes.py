"""A wait is followed into the target: the cause names what is missing and where, and its advice helps."""

import re
from pathlib import Path

import pytest

from tests.support import checks_of, run
from towtank.analysis.causes.kinds import remedy
from towtank.analysis.stories.story import tell
from towtank.clusters.fleet import log
from towtank.report.story import story_text

CASES = Path(__file__).parents[3] / "cases"
ADMIRALTY = "multicluster.admiralty.io"
NODE = "{name: n, allocatable: {cpu: 4, memory: 8Gi}}"
FULL = "{name: n, allocatable: {cpu: 4}, running: [{name: hog, requests: {cpu: 4}}]}"
GPUS = "{name: g, allocatable: {cpu: 8, nvidia.com/gpu: 1}, autoscale: {min: 0, max: 2, provisioningTime: 10m}}"
QUEUED = f"labels: {{kueue.x-k8s.io/queue-name: q}}, annotations: {{{ADMIRALTY}/no-prefix-label-regexp: ^kueue, MORE}}"


def case(name):
    return CASES / "causes" / f"{name}.yaml"


def ranked(result):
    return result.summary["causes"]


def story(result, pod):
    return " ".join(story_text(result.records, pod, end=result.summary["modelSeconds"]).split())


@pytest.mark.parametrize(
    ("path", "kind", "words", "fact"),
    [
        (CASES / "model" / "kueue-uncovered-resource.yaml", "queue-quota", "q does not cover memory", {"queue": "q"}),
        (case("excluded-target"), "no-fit", "target eu", {"cluster": "eu", "resource": "cpu"}),
        (case("missing-claim"), "missing-claim", "create the claim default/data in a", {"name": "data"}),
        (case("missing-namespace"), "target-refused", 'namespaces "shop" not found', {"kind": "Namespace"}),
        (case("no-target"), "no-target", "add a Target in the namespace foo", {"namespace": "foo"}),
        (case("pinned"), "pinned", "eu-0 was removed", {"cluster": "eu-0"}),
        (case("queue-too-small"), "queue-quota", "can never be admitted", {"queue": "q", "resource": "cpu"}),
        (case("spread"), "constraints", "nodeTaintsPolicy: Honor", {"cluster": "a"}),
    ],
    ids=lambda value: getattr(value, "stem", ""),
)
def test_the_top_cause_names_what_is_missing(path, kind, words, fact):
    result = run(path)
    top = ranked(result)[0]
    assert (top["cause"], top["share"] > 0.95) == (kind, True)
    assert words in f"{top['text']} {top['remedy']}"
    assert top["facts"]
    assert all(fact.items() <= each.items() for each in top["facts"])
    assert checks_of(result) == ({"never-asked"} if kind == "no-target" else set())


@pytest.mark.parametrize(
    ("name", "pod", "kind"), [("queue-quota", "p-1", "queue-quota"), ("scale-up", "p-2", "scale-up")]
)
def test_a_wait_for_quota_or_for_an_ordered_node_is_no_lack_of_room(name, pod, kind):
    seconds = {cause["cause"]: cause["seconds"] for cause in tell(run(case(name)).records, pod)["causes"]}
    assert seconds[kind] > 35
    assert seconds.get("no-fit", 0) < 1


@pytest.mark.parametrize(
    ("name", "pod", "phrases"),
    [
        ("queue-quota", "p-1", ["The quota was held by p-0 in a"]),
        ("quota-held-by-gated-pod", "r", ["queue q", "held by p in a", "while its gate example.com/hold stays)"]),
        ("scale-up", "p-2", ["the autoscaler in cloud ordered g-0 for p-0; it was ready at"]),
        ("preemption", "p", [f"preempted low.n on n in t-{index}" for index in range(4)]),
    ],
)
def test_the_story_says_who_held_the_quota_and_how_room_was_made(name, pod, phrases):
    told = story(run(case(name)), pod)
    assert [phrase for phrase in phrases if phrase not in told] == []


@pytest.mark.parametrize(
    ("name", "words"),
    [("anti-affinity-prefixed", "voids their anti-affinity"), ("queue-label-prefixed", "queue label")],
)
def test_a_label_that_the_prefix_voids_gets_a_warning_whose_advice_restores_it(name, words):
    result = run(case(name))
    [warning] = result.summary["warnings"]
    assert words in warning
    assert max(row.scheduled for row in result.pods.values()) < 10
    key, regexp = warning.rpartition(" with ")[2].split(": ")
    text = case(name).read_text().replace("count: 3,", f"count: 3, annotations: {{{key}: '{regexp}'}},")
    mended = run(re.sub("until: .*", "until: 30s", text))
    assert mended.summary["warnings"] == []
    assert len(mended.waiting) >= 2


def test_a_pod_stuck_on_a_broken_targets_finalizer_is_found_and_both_remedies_free_it():
    [finding] = run(case("stuck-terminating")).findings
    assert (finding.check, finding.pod, finding.cluster) == ("stuck-terminating", "s", "a")
    assert not run(case("stuck-terminating"), with_=["finalize-chosen-target"]).findings
    assert not run(case("stuck-terminating").read_text() + "- {at: 70s, removeTarget: a}\n").findings


# What target a has, what the pod has, the cause, and what the cause's advice makes of each of the two.
KINDS = {
    "claim": (
        f"nodes: [{NODE}]",
        "spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]}",
        "missing-claim",
        (f"nodes: [{NODE}], volumeClaims: [data]", None),
    ),
    "uncovered": (
        f"nodes: [{NODE}], queues: [{{name: q, quota: {{cpu: 4}}}}]",
        f"requests: {{cpu: 1, memory: 1Gi}}, {QUEUED}",
        "queue-quota",
        (f"nodes: [{NODE}], queues: [{{name: q, quota: {{cpu: 4, memory: 2Gi}}}}]", None),
    ),
    "misspelt queue": (
        f"nodes: [{NODE}], queues: [{{name: other, quota: {{cpu: 4}}}}]",
        f"requests: {{cpu: 1}}, {QUEUED}",
        "queue-quota",
        (f"nodes: [{NODE}], queues: [{{name: q, quota: {{cpu: 4}}}}]", None),
    ),
    "taint": (
        "nodes: [{name: n, allocatable: {cpu: 4}, taints: [{key: x, effect: NoSchedule}]}]",
        "requests: {cpu: 1}",
        "constraints",
        (None, "spec: {tolerations: [{key: x, operator: Exists}]}"),
    ),
    "selector": (f"nodes: [{NODE}]", "spec: {nodeSelector: {disk: ssd}}", "constraints", (None, "requests: {cpu: 1}")),
    "full": (
        f"nodes: [{FULL}]",
        "requests: {cpu: 1}",
        "no-fit",
        (
            f"nodes: [{FULL}, {{name: m, allocatable: {{cpu: 4}}}}]",
            None,
        ),
    ),
    "ordered": (
        f"nodes: [{FULL}, {GPUS}]",
        "requests: {cpu: 2}",
        "scale-up",
        (f"nodes: [{GPUS.replace('min: 0', 'min: 1')}]", None),
    ),
}
WAYS = {
    "through Admiralty": ("", "", []),
    "directly": ("cluster: a,", "", []),
    "hardened": ("", "", ["hardened"]),
    "no-reservation": ("", f"{ADMIRALTY}/no-reservation: ''", []),
    "no-reservation, hardened": ("", f"{ADMIRALTY}/no-reservation: ''", ["hardened"]),
}


def one_pod(target, pod, way):
    where, annotation, switches = WAYS[way]
    pod = pod.replace("MORE", annotation) if "MORE" in pod else f"{pod}, annotations: {{{annotation}}}"
    return run(f"until: 3m\ntargets: [{{name: a, {target}}}]\nworkload: [{{name: p, {where} {pod}}}]", with_=switches)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", KINDS)
def test_the_cause_is_the_same_however_the_pod_is_submitted(name, way):
    target, pod, kind, _ = KINDS[name]
    result = one_pod(target, pod, way)
    top = ranked(result)[0]
    if (name, way) == ("ordered", "no-reservation, hardened"):
        # Each candidate is withdrawn before the autoscaler's next scan, so no node is ever ordered.
        assert not result.log(log.ScaledUp)
        kind = "no-fit"
    assert top["cause"] == kind
    assert top["share"] > 0.7
    assert {fact["cluster"] for fact in top["facts"]} == {"a"}
    assert [holder["name"] for holder in top["holders"]] == (["hog.n"] if kind == "no-fit" else [])


@pytest.mark.parametrize("name", KINDS)
def test_following_the_advice_schedules_the_pod(name):
    target, pod, _, (new_target, new_pod) = KINDS[name]
    assert not one_pod(new_target or target, new_pod or pod, "directly").waiting


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("missing-namespace", "{name: b, ", "{name: b, namespaces: [shop], "),
        ("no-target", "namespaces: [bar]}", "namespaces: [foo, bar]}"),
        ("queue-too-small", "quota: {cpu: 1}", "quota: {cpu: 2}"),
        ("excluded-target", "cpu: 2,", "cpu: 8,"),
        ("spread", "maxSkew: 1,", "maxSkew: 1, nodeTaintsPolicy: Honor,"),
        ("pinned", "removeTarget: eu-0}", "removeTarget: eu-0}\n  - {at: 60s, addTarget: eu-0}"),
    ],
    ids=lambda value: value[:20],
)
def test_following_a_cases_advice_schedules_its_pods(name, old, new):
    assert not run(case(name).read_text().replace(old, new)).waiting


def test_the_facts_cover_every_target_that_lacks_the_account():
    text = f"""
        until: 100s
        targets: [{{name: t, count: 8, nodes: [{NODE}]}}]
        workload: [{{name: p, spec: {{serviceAccountName: trainer}}}}]
    """
    for switches, kind in (([], "missing-status"), (["hardened"], "target-refused")):
        [cause] = [cause for cause in ranked(run(text, with_=switches)) if cause["cause"] == kind]
        account = {"kind": "ServiceAccount", "namespace": "default", "name": "trainer"}
        assert cause["facts"] == [{"cluster": f"t-{index}", **account} for index in range(8)]
        assert cause["remedy"].startswith("create the service account default/trainer in t-0")


@pytest.mark.parametrize(("cpu", "kind", "cluster"), [(4, "target-refused", "bare"), (1, "no-fit", "full")])
def test_a_refusal_is_the_cause_only_where_the_pod_would_then_fit(cpu, kind, cluster):
    result = run(f"""
        until: 2m
        with: [chaperon-failure-status]
        targets:
          - {{name: bare, nodes: [{{name: n, allocatable: {{cpu: {cpu}}}}}]}}
          - name: full
            serviceAccounts: [trainer]
            nodes: [{{name: n, allocatable: {{cpu: 4}}, running: [{{name: hog, requests: {{cpu: 4}}}}]}}]
        workload: [{{name: p, requests: {{cpu: 2}}, spec: {{serviceAccountName: trainer}}}}]
    """)
    top = ranked(result)[0]
    assert (top["cause"], top["facts"][0]["cluster"]) == (kind, cluster)


def test_a_pod_that_fits_on_a_node_ordered_for_another_waits_for_that_node():
    result = run(f"""
        until: 5m
        targets: [{{name: a, nodes: [{GPUS}]}}]
        workload: [{{name: p, count: 2, every: 30s, cluster: a, requests: {{cpu: 2}}}}]
    """)
    top = ranked(result)[0]
    assert (top["cause"], top["podsDelayed"], top["share"] > 0.99) == ("scale-up", 2, True)


@pytest.mark.parametrize(
    ("switches", "annotation"), [(["proxy-filter-last"], ""), ([], f"{ADMIRALTY}/no-reservation: ''")]
)
def test_a_pod_that_an_empty_virtual_node_strands_is_found(switches, annotation):
    text = f"""
        until: 3m
        targets: [{{name: a, nodes: [{NODE}, {GPUS}]}}]
        workload: [{{name: p, requests: {{nvidia.com/gpu: 1}}, annotations: {{{annotation}}}}}]
    """
    result = run(text, with_=switches)
    top = ranked(result)[0]
    assert (top["cause"], top["detail"]) == ("constraints", "the virtual node shows no nvidia.com/gpu")
    assert checks_of(result) == {"never-asked"}
    assert not run(text.replace("min: 0", "min: 1"), with_=switches).waiting


def test_a_starved_fleet_is_told_who_reserved_the_room_and_not_to_add_nodes():
    causes = ranked(run("starvation"))
    assert causes[0]["cause"] == "unnoticed-room"
    assert {holder["note"] for holder in causes[0]["holders"]} == {"reserved, not bound"}
    assert sum(cause["share"] for cause in causes if cause["cause"] == "no-fit") < 0.05
    assert not run("starvation", with_=causes[0]["switches"]).waiting


def test_a_remedy_puts_what_needs_no_patch_first():
    assert remedy(["watch-chaperons"], "add nodes", [("raise", "proxy-qps"), ("raise", "parallelism")]) == (
        "add nodes (no patch needed), or raise the setting parallelism (no patch needed), "
        "or raise the setting proxy-qps (needs a patch), or try --with watch-chaperons (needs a patch)"
    )
    assert remedy(["proxy-filter-last"]) == "try --with proxy-filter-last (no patch needed)"
