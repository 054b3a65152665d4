"""Admiralty as released, one rule at a time."""

import pytest

from tests.support import checks_of, records, run
from towtank.clusters.fleet import log
from towtank.clusters.systems.admiralty import keys as admiralty_keys

NODES = "nodes: [{name: node, allocatable: {cpu: 4, memory: 16Gi}}]"
TWO = f"settings: {{heartbeat: never}}\ntargets: [{{name: a, {NODES}}}, {{name: b, {NODES}}}]\n"


def test_a_loser_is_deleted_but_polls_on_for_its_thirty_seconds():
    result = run(TWO + "workload: [{name: web}]", settings={"settle": "40s"})
    loser = {"a": "b", "b": "a"}[result.pod("web").cluster]
    [deleted] = records(result, log.PodWritten, cluster=loser, gone=True)
    [wait] = records(result, log.Waited, cluster=loser, scheduler="candidate")
    assert deleted.by == "garbage-collector"
    assert deleted.at < 4
    assert (wait.outcome, wait.calls, wait.at - wait.since) == ("timeout", 30, pytest.approx(30))


def test_the_proxy_pod_follows_its_delegate_to_the_end():
    pod = run(TWO + "workload: [{name: job, runFor: 3s}]").pod("job")
    assert pod.first_bind < pod.scheduled < pod.running < pod.finished
    assert pod.finished - pod.first_bind == pytest.approx(3, abs=0.2)


def test_deleting_a_proxy_pod_removes_its_delegate_first():
    result = run(TWO + "workload: [{name: web}]\nevents: [{at: 10s, deletePod: web}]")
    chaperon = records(result, log.ChaperonWritten, cluster=result.pod("web").cluster, gone=True)[0]
    [proxy] = records(result, log.PodWritten, role="proxy", gone=True)
    assert 10 < chaperon.at < proxy.at


@pytest.mark.parametrize("kind", ["Pod", "PodChaperon"])
def test_a_deployment_replaces_a_pod_whose_delegate_or_chaperon_is_deleted(kind):
    result = run(
        f"targets: [{{name: a, {NODES}}}]\nworkload: [{{name: web, kind: Deployment}}]\n"
        f"events: [{{at: 10s, cluster: a, delete: {{kind: {kind}, of: web}}}}]"
    )
    assert result.pod("web").deleted > 10
    assert result.pod("web.1").running is not None


def test_a_delegates_labels_get_the_prefix_unless_exempt():
    result = run(
        TWO + f"workload: [{{name: web, labels: {{app: x, example.com/tier: y, keep: z}}, "
        f"annotations: {{{admiralty_keys.NO_PREFIX_LABELS}: '^keep='}}}}]"
    )
    [labels] = [each.template.labels for each in records(result, log.PodWritten, role="delegate") if each.template]
    assert labels.items() >= {
        (admiralty_keys.PREFIX + "app", "x"),
        (admiralty_keys.PREFIX + "tier", "y"),
        ("keep", "z"),
    }
    assert "app" not in labels


def test_constraints_from_the_spec_choose_the_target_and_leave_the_delegate_free():
    selector = f"spec: {{nodeSelector: {{{admiralty_keys.TARGET_NAME}: b}}}}"
    moved = (
        f"workload: [{{name: web, count: 3, {selector}, annotations: {{{admiralty_keys.CONSTRAINTS_FROM_SPEC}: ''}}}}]"
    )
    assert {pod.cluster for pod in run(TWO + moved).pods.values()} == {"b"}
    assert run(TWO + f"until: 20s\nworkload: [{{name: web, {selector}}}]").pod("web").scheduled is None


def test_a_delegates_priority_is_looked_up_again_in_its_target():
    result = run(f"""
        sources: [{{name: hub, priorityClasses: [{{name: high, value: 1000}}]}}]
        targets: [{{name: a, priorityClasses: [{{name: high, value: 7}}], {NODES}}}]
        workload: [{{name: web, spec: {{priorityClassName: high}}}}]
    """)
    assert [each.template.spec.priority for each in records(result, log.PodWritten, cluster="a") if each.template] == [
        7
    ]


def test_a_heartbeat_wakes_a_sleeping_proxy_pod():
    pod = "until: 70s\nworkload: [{name: web, spec: {nodeSelector: {disk: ssd}}}]"
    reasons = {each.why for each in records(run(TWO + pod, settings={"heartbeat": "20s"}), log.Queued, name="web")}
    assert "NodeAnnotationChange" in reasons
    assert "NodeAnnotationChange" not in {each.why for each in records(run(TWO + pod), log.Queued)}


@pytest.mark.parametrize(
    ("good", "bad", "pod", "cause"),
    [
        ("serviceAccounts: [trainer]", "", "spec: {serviceAccountName: trainer}", 'serviceaccount "trainer" not found'),
        ("priorityClasses: [{name: high, value: 9}]", "", "spec: {priorityClassName: high}", "no PriorityClass"),
        ("", "quotas: [{hard: {requests.cpu: 500m}}]", "requests: {cpu: 1}", "exceeded quota"),
        ("", "quotas: [{hard: {limits.memory: 1Gi}}]", "requests: {cpu: 1}", "must specify limits.memory"),
        ("", "webhooks: [{name: policy, message: no root}]", "", "denied the request: no root"),
    ],
)
def test_a_target_that_refuses_the_pod_leaves_its_chaperon_silent(good, bad, pod, cause):
    text = f"""
        until: 40s
        targets: [{{name: good, {NODES}, {good}}}, {{name: bad, {NODES}, {bad}}}]
        workload: [{{name: web, {pod}}}]
    """
    [finding] = run(text).found("missing-status")
    assert finding.cluster == "bad"
    assert cause in finding.detail
    cured = run(text, with_=["chaperon-failure-status"])
    assert checks_of(cured) == set()
    assert cured.pod("web").scheduled < 4


def test_a_missing_namespace_refuses_the_chaperon_itself_and_so_costs_no_time():
    result = run(f"""
        sources: [{{name: hub, targets: [{{cluster: a, kind: ClusterTarget}}, {{cluster: b, kind: ClusterTarget}}]}}]
        targets: [{{name: a, namespaces: [team], {NODES}}}, {{name: b, {NODES}}}]
        workload: [{{name: web, namespace: team}}]
    """)
    assert records(result, log.Refused, cluster="b", kind="PodChaperon")
    assert result.pod("web").cluster == "a"
    assert result.pod("web").scheduled < 4


def test_a_missing_claim_makes_the_pod_unschedulable_in_that_target():
    result = run(f"""
        targets: [{{name: a, {NODES}}}, {{name: b, volumeClaims: [data], {NODES}}}]
        workload: [{{name: db, count: 2, spec: {{volumes: [{{name: v, persistentVolumeClaim: {{claimName: data}}}}]}}}}]
    """)
    assert {pod.cluster for pod in result.pods.values()} == {"b"}
    assert {wait.outcome for wait in records(result, log.Waited, target="a", point="Filter")} == {"refused"}


def test_an_account_that_arrives_late_ends_the_wait():
    result = run(f"""
        targets: [{{name: a, {NODES}}}]
        workload: [{{name: web, spec: {{serviceAccountName: trainer}}}}]
        events: [{{at: 8s, cluster: a, create: {{serviceAccounts: [trainer]}}}}]
    """)
    assert 8 < result.pod("web").scheduled < 16
    assert checks_of(result) == set()


def test_a_cordoned_virtual_node_takes_no_pod():
    cordon = "{at: 0s, cluster: source, patch: {kind: node, name: admiralty-default-a, unschedulable: true}}"
    result = run(TWO + f"workload: [{{name: web, at: 1s, count: 4}}]\nevents: [{cordon}]")
    assert {pod.cluster for pod in result.pods.values()} == {"b"}


def test_changing_the_targets_restarts_the_source_and_moves_the_work():
    result = run(f"""
        sources: [{{name: hub, targets: [a]}}]
        targets: [{{name: a, {NODES}}}, {{name: b, {NODES}}}]
        workload: [{{name: old}}, {{name: new, at: 30s, count: 2}}]
        events: [{{at: 10s, addTarget: b}}, {{at: 20s, removeTarget: a}}]
    """)
    assert [pod.cluster for pod in result.pods.values()] == ["a", "b", "b"]
    assert [each.at for each in records(result, log.Lifecycle, component="proxy-scheduler", state="stopped")] == [
        10,
        20,
    ]
    # Its virtual node is gone, and with no feedback controller left, its finalizer must be cleaned up.
    assert records(result, log.PodWritten, name="old", gone=True)


@pytest.mark.parametrize(
    ("cluster", "component"),
    [
        *(("source", name) for name in ("proxy-scheduler", "admiralty-agent", "api-server")),
        *(("a", name) for name in ("candidate-scheduler", "admiralty-agent", "api-server", "kubelet")),
    ],
)
def test_a_restart_in_mid_flight_loses_no_pod(cluster, component):
    result = run(
        TWO + "workload: [{name: web, count: 3, runFor: 1s, workflow: w}]\n"
        f"events: [{{at: 1.5s, cluster: {cluster}, restart: {component}}}]"
    )
    assert all(pod.finished is not None for pod in result.pods.values())


def test_the_kubelet_corrects_the_failure_that_a_lost_bind_reply_leaves():
    result = run(f"""
        until: 3m
        targets: [{{name: a, {NODES}}}]
        workload: [{{name: web}}]
        events:
          - {{cluster: a, fault: {{effect: lost-reply, verbs: [bind], calls: 1}}}}
          - {{cluster: a, fault: {{effect: slow-watch, components: [candidate-scheduler], delay: 100ms}}}}
    """)
    assert records(result, log.PodWritten, cluster="a", node="node", reason="SchedulerError")
    assert result.pod("web").running is not None
