"""The top cause is the right one, and the switch that it names cures it."""

import pytest

from tests.support import RECORDINGS, run

ADMIRALTY = RECORDINGS / "admiralty"
ONE_NODE = "targets: [{name: eu, nodes: [{name: node, allocatable: {cpu: 4}}]}]\nuntil: 20s\n"


def causes(source, **changes):
    result = run(source, **changes)
    return result.summary["causes"]


def seconds(ranked, kind):
    return sum(cause["seconds"] for cause in ranked if cause["cause"] == kind)


def test_a_blocked_queue_is_blamed_on_the_target_the_account_and_the_pod(tmp_path):
    top = run(ADMIRALTY / "missing-status-blocked.yaml", out=tmp_path).summary["causes"][0]
    assert top["cause"] == "missing-status"
    assert all(word in top["text"] for word in ("bare", "trainer", "urgent"))
    assert top["switches"] == ["chaperon-failure-status"]
    # Nearly all of it was lost by the pods behind urgent, and all of that is traced to urgent and bare.
    assert top["byState"]["queued"] > 5 * top["byState"]["cycle"]
    assert top["pods"] == [{"name": "urgent", "seconds": top["seconds"]}]
    assert top["targets"] == [{"name": "bare", "seconds": top["seconds"]}]


@pytest.mark.parametrize(
    ("recording", "kind"),
    [
        ("missing-status-blocked", "missing-status"),
        ("hung-target", "unresponsive-target"),
        ("prebind-race", "unnoticed-room"),
        ("wide", "filter"),
    ],
)
def test_the_switches_that_the_top_cause_names_cure_it(recording, kind):
    top = causes(ADMIRALTY / f"{recording}.yaml")[0]
    assert top["cause"] == kind
    cured = causes(ADMIRALTY / f"{recording}.yaml", with_=top["switches"])
    assert seconds(cured, kind) < 0.2 * top["seconds"]
    assert not {switch for cause in cured for switch in cause["switches"]} & set(top["switches"])


def test_the_switch_that_the_race_names_cures_it():
    # The race and the unnoticed room before it each cost one heartbeat, so either may come first.
    [race] = [cause for cause in causes(ADMIRALTY / "scale-up.yaml")[:2] if cause["cause"] == "prebind-race"]
    assert seconds(causes(ADMIRALTY / "scale-up.yaml", with_=race["switches"]), "prebind-race") == 0


@pytest.mark.parametrize(
    ("text", "kind", "detail", "state"),
    [
        ("workload: [{name: p, requests: {cpu: 9}}]", "no-fit", "Insufficient cpu even on an empty node", "asleep"),
        ("workload: [{name: p, spec: {schedulingGates: [{name: a.io/b}]}}]", "gated", "a.io/b", "gated"),
        (
            "workload: [{name: p, at: 1s, cluster: eu}]\nevents: [{cluster: eu, failBinds: 2}]",
            "failed-attempt",
            "Bind of DefaultBinder",
            "backoff",
        ),
        (
            "workload: [{name: p, at: 1s}]\nevents: [{cluster: source, restart: proxy-scheduler, for: 15s}]",
            "scheduler-down",
            "",
            "arriving",
        ),
        ("workload: [{name: p, count: 3}]\nsettings: {proxy-qps: 0.2, proxy-burst: 1}\n", "throttled", "", "cycle"),
    ],
)
def test_each_way_of_waiting_has_its_own_cause(text, kind, detail, state):
    top = causes(ONE_NODE.replace("20s", "2m") + text)[0]
    assert (top["cause"], top["detail"]) == (kind, detail)
    assert max(top["byState"], key=top["byState"].get) == state


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("workload: [{name: p, count: 3, spec: {serviceAccountName: trainer}}]", "missing-status"),
        ("workload: [{name: p, at: 1s, count: 3}]\nevents: [{cluster: eu, apiServer: hung}]", "unresponsive-target"),
    ],
)
def test_a_wait_that_outlasts_the_run_is_still_blamed_on_its_target(text, kind):
    top = causes(ONE_NODE + text)[0]
    assert (top["cause"], top["targets"][0]["name"], top["podsDelayed"]) == (kind, "eu", 3)
    assert top["share"] > 0.99
