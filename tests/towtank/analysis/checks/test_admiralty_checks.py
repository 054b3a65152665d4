"""The four checks of Admiralty's protocol: each fires, and stays silent on a near miss."""

import re
from itertools import pairwise

import pytest

from tests.support import RECORDINGS, checks_of, records, run
from towtank.clusters.fleet import log


def one_pod(*events, until=200, **changes):
    return run(
        f"""
        until: {until}
        targets:
          - {{name: near, serviceAccounts: [trainer], nodes: [{{name: node, allocatable: {{cpu: 4}}}}]}}
          - {{name: far, nodes: [{{name: node, allocatable: {{cpu: 4}}}}]}}
        workload: [{{name: web, at: 1s, requests: {{cpu: 1}}, spec: {{serviceAccountName: trainer}}}}]
        events: [{", ".join(events)}]
        """,
        **changes,
    )


def account_at(seconds):
    return f"{{at: {seconds}, cluster: far, create: {{serviceAccounts: [trainer]}}}}"


@pytest.mark.parametrize(
    ("name", "reason"), [("prebind-race", "SchedulerError"), ("prebind-race-late", "Unschedulable")]
)
def test_the_race_names_its_stale_condition(name, reason):
    [finding] = run(name).found("prebind-race")
    assert f"stale {reason} condition" in finding.detail


def test_giving_up_on_a_target_that_really_has_no_room_is_no_race():
    result = run("prebind-polling-cost", without=["prebind-keeps-polling"])
    assert len(records(result, log.Waited, outcome="failed-condition")) == 2
    assert result.findings == []


def test_a_missing_status_names_the_refusal():
    [finding] = one_pod().found("missing-status")
    assert finding.cluster == "far"
    assert 'serviceaccount "trainer" not found' in finding.detail


def test_a_status_that_comes_late_but_in_time_is_not_missing():
    result = one_pod(account_at(15))
    assert result.pod("web").scheduled > 15
    assert result.findings == []


def test_a_pod_deleted_during_its_own_cycle_is_named_as_the_cause():
    result = one_pod(account_at(0), "{at: 1.5s, deletePod: web}", settings={"settle": 60})
    assert result.found("missing-status")
    for finding in result.found("missing-status"):
        assert "deleted at 1.5 s, during its own cycle" in finding.detail
        assert "s of that after its deletion" in finding.detail


@pytest.mark.parametrize(("trouble", "found"), [("hung", True), ("hung, for: 5s", False), ("down", False)])
def test_only_a_target_that_is_silent_to_the_end_is_unresponsive(trouble, found):
    checks = checks_of(one_pod(account_at(0), f"{{at: 0.5s, cluster: far, apiServer: {trouble}}}"))
    assert ("unresponsive-target" in checks) == found
    assert "missing-status" not in checks


def test_a_double_bind_names_both_clusters():
    result = run("double-bind")
    [finding] = result.found("double-bind")
    assert result.pod("big").binds == 2
    assert "pool-0" in finding.detail
    assert "pool-1" in finding.detail


@pytest.mark.parametrize("seed", range(1, 6))
def test_double_binds_are_timed_by_when_the_delegates_ran(seed):
    result = run("gpu-workflow", seed=seed)
    for pod in result.pods:
        runs = {}
        for write in records(result, log.PodWritten, pod=pod, role="delegate"):
            if write.node and write.template:
                runs[write.name] = (write.at, result.summary["modelSeconds"])
            elif write.name in runs and (write.gone or write.phase == "Succeeded"):
                runs[write.name] = (runs[write.name][0], min(write.at, runs[write.name][1]))
        edges = sorted(edge for span in runs.values() for edge in span)
        doubled = sum(
            until - since
            for since, until in pairwise(edges)
            if sum(start <= since < end for start, end in runs.values()) > 1
        )
        found = [each for each in result.found("double-bind") if each.pod == pod and "at once" in each.detail]
        assert sum(each.seconds for each in found) == pytest.approx(doubled, abs=0.01)


def unbindable(targets, spec=""):
    """The proxy pod's bind fails on all targets but the last, and each failure leaves a delegate behind."""
    return run(
        f"""
        targets: [{{name: t, count: {targets}, nodes: [{{name: node, allocatable: {{cpu: 4}}}}]}}]
        workload: [{{name: job, at: 1s, {spec}}}]
        events: [{{cluster: source, failBinds: {targets - 1}}}]
        settings: {{initial-backoff: 5, settle: 20}}
        """
    )


def test_a_pod_in_four_clusters_names_them_all():
    [finding] = unbindable(4).found("double-bind")
    assert re.match(r"job ran in four clusters at once: t-\d, t-\d, t-\d and t-\d\.", finding.detail)


def test_a_job_that_is_bound_again_after_it_finished_ran_again_and_not_at_once():
    [finding] = unbindable(2, "runFor: 3s").found("double-bind")
    assert finding.detail.startswith("job ran again after finishing")
    assert finding.seconds == pytest.approx(3, abs=0.2)


def test_two_binds_one_after_the_other_are_no_double_bind():
    result = one_pod(
        account_at(0),
        # The proxy pod cannot be bound, and its first delegate is deleted before the second is allowed.
        "{cluster: source, failBinds: 1}",
        "{at: 3.5s, cluster: near, delete: {kind: PodChaperon, of: web}}",
        "{at: 3.5s, cluster: far, delete: {kind: PodChaperon, of: web}}",
        settings={"initial-backoff": 5},
    )
    assert result.pod("web").binds == 2
    assert result.found("double-bind") == []


@pytest.mark.parametrize(
    "name",
    [
        "admiralty/healthy",
        "admiralty/wide",
        "admiralty/no-reservation",
        "kubernetes/bind-failure",
        "kubernetes/constraints",
        "kubernetes/extender-requeue",
        "kubernetes/placement",
        "kubernetes/preemption",
        "kubernetes/spread",
        "kubernetes/wake-ups",
    ],
)
def test_a_healthy_fleet_has_no_finding_however_long_it_is_watched(name):
    assert run(RECORDINGS / f"{name}.yaml", settings={"settle": 120}).findings == []
