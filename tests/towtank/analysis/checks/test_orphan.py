import pytest

from tests.support import run


def one_pod(*events, settle=100):
    return run(f"""
    settings: {{settle: {settle}}}
    targets:
      - {{name: winner, nodes: [{{name: node, allocatable: {{cpu: 4}}}}]}}
      - {{name: loser, nodes: [{{name: node, allocatable: {{cpu: 1}}}}]}}
    workload: [{{name: web, requests: {{cpu: 2}}}}]
    events: [{", ".join(events)}]
    """)


def pin(at, change="finalizers"):
    return f"{{at: {at}, cluster: loser, patch: {{kind: PodChaperon, of: web, {change}: [example.com/keep]}}}}"


def test_the_delegate_in_a_removed_target_outlives_its_proxy_pod():
    [finding] = one_pod("{at: 10s, removeTarget: winner}").found("orphan")
    assert (finding.pod, finding.cluster) == ("web", "winner")
    assert "its proxy pod was gone" in finding.detail


def test_a_losers_chaperon_that_stays_for_over_a_minute_is_found():
    [finding] = one_pod(pin(0.5), pin(65, "removeFinalizers")).findings
    assert (finding.check, finding.cluster) == ("orphan", "loser")
    assert "the pod had gone to winner" in finding.detail


def test_one_that_goes_within_the_minute_is_not():
    assert one_pod(pin(0.5), pin(60, "removeFinalizers")).findings == []


def test_a_run_that_ends_within_the_minute_has_no_orphan():
    assert one_pod(pin(0.5), settle=55).findings == []


def test_the_winner_may_stay_for_good():
    assert one_pod(settle=600).findings == []


@pytest.mark.parametrize(
    "trouble",
    [
        "cluster: winner, apiServer: down",
        "cluster: winner, apiServer: hung",
        "cluster: winner, partition: source",
        "cluster: winner, fault: {effect: error, verbs: [delete]}",
        "cluster: source, restart: admiralty-agent",
    ],
)
def test_a_fault_excuses_a_late_cleanup(trouble):
    drop_finalizer = "{kind: Pod, name: web, removeFinalizers: [multicluster.admiralty.io/default-winner]}"
    result = one_pod(
        f"{{at: 10s, for: 3m, {trouble}}}",
        f"{{at: 15s, cluster: source, patch: {drop_finalizer}}}",
        "{at: 20s, deletePod: web}",
        settle=200,
    )
    assert result.findings == []
