import pytest

from tests.support import records, run
from towtank.clusters.fleet import log

QUEUE = "kueue.x-k8s.io/queue-name"


def queued(name, cpu, more=""):
    return f"{{name: {name}, cluster: c, requests: {{cpu: {cpu}}}, labels: {{{QUEUE}: q}}, {more}}}"


def with_quota_of_four(*pods, events="", **changes):
    return run(
        f"""
        until: 10m
        targets:
          - {{name: c, nodes: [{{name: node, allocatable: {{cpu: 64}}}}], queues: [{{name: q, quota: {{cpu: 4}}}}]}}
        workload: [{", ".join(pods)}]
        events: [{events}]
        """,
        **changes,
    )


def starts(result):
    return {name: pod.scheduled and round(pod.scheduled) for name, pod in result.pods.items()}


def most_admitted(result):
    admitted, most = set(), 0
    for write in records(result, log.WorkloadWritten):
        (admitted.add if write.admitted and not write.gone else admitted.discard)(write.name)
        most = max(most, len(admitted))
    return most


def test_pods_take_turns_at_the_quota():
    """Freed quota wakes those who wait a second later."""
    result = with_quota_of_four(queued("job", 2, "count: 5, runFor: 10s"))
    assert sorted(starts(result).values()) == [0, 0, 11, 11, 22]
    assert result.findings == []


def test_admission_and_ungating_are_two_writes():
    result = with_quota_of_four(queued("job", 1))
    [admission] = records(result, log.WorkloadWritten, admitted=True)
    [ungating] = records(result, log.PodWritten, by="kueue")
    assert (admission.at < ungating.at, ungating.gates) == (True, ())


def test_priority_goes_first_and_a_small_pod_passes_one_that_does_not_fit():
    result = with_quota_of_four(
        queued("holder", 3, "runFor: 10s"),
        queued("low", 3, "at: 1s, runFor: 10s"),
        queued("high", 3, "at: 2s, runFor: 10s, priority: 5"),
        queued("small", 1, "at: 3s"),
    )
    assert starts(result) == {"holder": 0, "small": 3, "high": 11, "low": 22}


def test_a_deleted_pod_gives_its_quota_back():
    result = with_quota_of_four(queued("a", 4), queued("b", 4, "at: 1s"), events="{at: 7s, deletePod: a}")
    assert starts(result)["b"] == 8


def test_a_raised_quota_admits_those_who_wait():
    raised = "{at: 7s, cluster: c, patch: {kind: ClusterQueue, name: q, quota: {cpu: 8}}}"
    assert starts(with_quota_of_four(queued("big", 8), events=raised)) == {"big": 8}


@pytest.mark.parametrize(
    "trouble",
    [
        "at: 3s, restart: kueue",
        "for: 20s, fault: {effect: slow-watch, delay: 3s, components: [kueue]}",
        "for: 20s, fault: {effect: slow-watch, delay: 3s, resources: [workloads]}",
        "for: 20s, fault: {effect: error, share: 0.5, components: [kueue]}",
        "for: 20s, fault: {effect: lost-reply, share: 0.5, components: [kueue]}",
        "at: 3s, for: 10s, apiServer: down",
    ],
)
def test_quota_is_never_given_out_twice(trouble):
    for seed in (1, 2, 3):
        pods = queued("job", 2, "count: 8, every: 0.5s, runFor: 4s")
        result = with_quota_of_four(pods, events=f"{{cluster: c, {trouble}}}", seed=seed)
        assert most_admitted(result) == 2
        assert None not in starts(result).values()


def test_wait_for_pods_ready_takes_the_quota_back_late():
    stuck = queued("stuck", 4, "spec: {schedulingGates: [{name: other}]}")
    pods = (stuck, queued("next", 4, "at: 1s"))
    assert starts(with_quota_of_four(*pods))["next"] is None
    result = with_quota_of_four(*pods, settings={"wait-for-pods-ready": "5m"})
    assert starts(result)["next"] == 301
    assert result.pod("stuck").deleted == pytest.approx(300, abs=1)
    assert [finding.pod for finding in result.findings] == ["stuck"]


def test_wait_for_pods_ready_leaves_a_running_pod_alone():
    result = with_quota_of_four(queued("job", 4), settings={"wait-for-pods-ready": 10, "settle": 60})
    assert result.pod("job").deleted is None


@pytest.mark.parametrize(
    ("fix", "left"), [("admit-after-other-gates", "refused"), ("rollback-failed-ungate", "two-gates")]
)
def test_each_fix_cures_only_its_own_cause(fix, left):
    for seed in range(1, 21):
        assert [finding.pod for finding in run("admitted-but-gated", with_=[fix], seed=seed).findings] == [left]


def test_a_target_queues_a_delegate_that_keeps_the_queues_label():
    result = run(f"""
    targets:
      - {{name: c, nodes: [{{name: node, allocatable: {{cpu: 64}}}}], queues: [{{name: q, quota: {{cpu: 4}}}}]}}
    workload:
      - name: job
        count: 2
        runFor: 20s
        requests: {{cpu: 4}}
        labels: {{{QUEUE}: q}}
        annotations: {{multicluster.admiralty.io/no-prefix-label-regexp: "^kueue"}}
    """)
    assert most_admitted(result) == 1
    assert abs(result.pod("job-1").first_bind - result.pod("job-0").first_bind) > 20
