"""Admission checks, with a controller that answers as each test tells it to."""

import pytest

from tests.clusters.systems.kueue.manifests import (
    PREFIX,
    applied,
    cluster_queue,
    flavor,
    in_one_cluster,
    job,
    local_queue,
    manifest,
    with_checks,
)
from tests.support import records
from towtank.clusters.fleet import log
from towtank.clusters.kube.api.workqueue import Reconciler
from towtank.clusters.systems.kueue.objects.checks import CheckState
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.system import Kueue

READY = {"state": "Ready"}


def check(name, controller="example.com/budget"):
    return manifest("AdmissionCheck", name, f"controllerName: {controller}")


def queue_with(*names, more=""):
    return cluster_queue(f"{with_checks(*(f'{{name: {name}}}' for name in names))}, {more}")


def setup(*names):
    return [flavor(), queue_with(*names), local_queue(), *map(check, names)]


@pytest.fixture
def answers(monkeypatch):
    """By check, the seconds that it takes once there is quota, and then the answers that it gives in turn."""
    script = {}

    def start(kueue, process, client, checks, groups):
        workloads = process.informer(Workload)

        async def reconcile(key):
            workload, waits = workloads.objects.get(key), []
            if workload is None or not workload.holds_quota or workload.status.eviction:
                return None
            for state in workload.checks_in("Pending"):
                delay, *replies = script[state.name]
                if (left := workload.status.reservation.at + delay - process.clock.now) > 1e-6:
                    waits.append(left)
                else:
                    await client.update_status(workload.with_check(state.name, **replies[state.retries]))
                    return None
            return min(waits, default=None)

        queue = Reconciler(process, reconcile, [workloads])
        workloads.on_change(lambda old, new: queue.add((new or old).key))

    monkeypatch.setattr(Kueue, "start_checks", start)
    return script


def test_a_workload_holds_its_quota_and_is_admitted_only_when_every_check_is_ready(answers):
    answers.update(quick=(5, READY), slow=(20, READY))
    result = in_one_cluster(setup("quick", "slow"), [job("a", 4, "runFor: 5s"), job("b", 4, "at: 1s, runFor: 1s")])
    changes = [(round(each.at), each.check, each.state) for each in records(result, log.CheckChanged, pod="a")]
    assert changes == [(0, "quick", "Pending"), (0, "slow", "Pending"), (5, "quick", "Ready"), (20, "slow", "Ready")]
    assert round(result.jobs["a"].admitted) == 20
    # The second job's checks begin only when the first has finished.
    assert result.jobs["b"].admitted > 25 + 20


def test_retry_keeps_the_quota_until_the_delay_has_passed_since_the_check_became_pending(answers):
    answers["budget"] = (5, {"state": "Retry", "requeue_after": 30.0, "message": "spent"}, READY)
    result = in_one_cluster(setup("budget"), [job("a", 4, "runFor: 1s")])
    [eviction] = records(result, log.WorkloadEvicted)
    assert eviction.message == 'Evicted due to AdmissionCheck in Retry state: "budget" (spent)'
    assert (round(eviction.at), round(result.jobs["a"].admitted)) == (30, 30 + 5)


def test_rejected_deactivates_for_good(answers):
    answers["budget"] = (5, {"state": "Rejected"})
    result = in_one_cluster(setup("budget"), [job("a", 4, "runFor: 1s")])
    [eviction] = records(result, log.WorkloadEvicted)
    assert (eviction.reason, eviction.cause) == ("Deactivated", "AdmissionCheck")
    assert (result.jobs["a"].outcome, result.jobs["a"].admitted) == ("lost", None)


def test_a_check_can_send_pods_to_the_nodes_that_it_has_in_mind(answers):
    answers["budget"] = (1, {**READY, "node_selector": {"pool": "paid"}, "pod_sets": ("worker",)})
    sets = "podSets: [{name: launcher}, {name: worker}]"
    result = in_one_cluster(setup("budget"), [job("a", 1, sets)], until="10s")
    assert result.waiting == ["a-worker-0"]


def test_a_check_on_one_flavour_is_needed_only_by_those_that_get_it(answers):
    answers["budget"] = (20, READY)
    queue = cluster_queue(with_checks("{name: budget, onFlavors: [rented]}"), owned=4, rented=4)
    manifests = [flavor("owned"), flavor("rented"), queue, local_queue(), check("budget")]
    result = in_one_cluster(manifests, [job("a"), job("b", 4, "at: 1s")], until="30s")
    assert [round(each.admitted) for each in result.jobs.values()] == [0, 21]
    assert {each.pod for each in records(result, log.CheckChanged)} == {"b"}


def test_a_check_that_no_controller_serves_is_never_ready_and_dropping_it_admits_the_workload():
    result = in_one_cluster(setup("budget"), [job("a", 4, "runFor: 1s")], [applied(100, cluster_queue())])
    assert round(result.jobs["a"].admitted) == 100


@pytest.mark.parametrize(
    "stopped",
    [queue_with("budget", more="stopPolicy: Hold"), local_queue("stopPolicy: Hold")],
    ids=["cluster", "local"],
)
def test_hold_cancels_a_reservation_that_is_not_admitted_yet(stopped):
    result = in_one_cluster(setup("budget"), [job("a")], [applied(10, stopped)], until="20s")
    held = {round(each.at): each.cluster_queue for each in records(result, log.WorkloadWritten)}
    assert held == {0: "cq", 10: ""}
    assert records(result, log.WorkloadEvicted) == []


MULTIKUEUE, PROVISIONING = f"{PREFIX}multikueue", f"{PREFIX}provisioning-request"


@pytest.mark.parametrize(
    ("rules", "checks", "cause"),
    [
        (["{name: a}"], [], "AdmissionCheckNotFound"),
        (["{name: a}"], [check("a", MULTIKUEUE)], "AdmissionCheckInactive"),
        (["{name: a}", "{name: b}"], [check("a", MULTIKUEUE), check("b", MULTIKUEUE)], "AdmissionChecksConflict"),
        (["{name: a}", "{name: b}"], [check("a", MULTIKUEUE), check("b", PROVISIONING)], "AdmissionChecksConflict"),
        (["{name: a, onFlavors: [rented]}"], [check("a", MULTIKUEUE)], "AdmissionChecksConflict"),
    ],
)
def test_checks_that_make_a_queue_inactive(rules, checks, cause):
    queue = cluster_queue(with_checks(*rules), owned=4, rented=4)
    manifests = [flavor("owned"), flavor("rented"), queue, local_queue(), *checks]
    last = records(in_one_cluster(manifests, [job("a")], until="5s"), log.WorkloadWritten)[-1]
    assert (last.message, last.reasons[-1].code) == ("ClusterQueue cq is inactive", cause)


@pytest.mark.parametrize(("state", "retries"), [("Pending", 2), ("Retry", 3), ("Ready", 0), ("Rejected", 0)])
def test_an_eviction_makes_a_check_pending_and_counts_retries_in_a_row(state, retries):
    after = CheckState("budget", state, retries=2, controller="example.com/budget").after_eviction(7.0)
    assert (after.state, after.retries, after.controller) == ("Pending", retries, "example.com/budget")
    assert after.changed_at == (0.0 if state == "Pending" else 7.0)
