import pytest

from tests.support import checks_of, run

DEFECTS = ["forget-original-pod", "drop-pod-on-forget-error"]


def one_pod(*events, until=60, through_admiralty=False):
    return f"""
    until: {until}
    targets: [{{name: c, nodes: [{{name: node, allocatable: {{cpu: 4}}}}]}}]
    workload: [{{name: web, at: 1s, requests: {{cpu: 1}}, {"" if through_admiralty else "cluster: c"}}}]
    events: [{", ".join(events)}]
    """


FAIL_A_BIND = "{cluster: c, failBinds: 1}"


def test_a_pod_dropped_after_a_failed_bind_is_lost_until_a_restart():
    result = run("lost-pod")
    [finding] = result.found("lost-pod")
    assert "until the scheduler was restarted" in finding.detail
    assert finding.seconds == pytest.approx(48, abs=0.2)
    assert result.pod("unlucky").scheduled > 50


def test_forgetting_the_wrong_copy_loses_the_pod_even_if_it_is_queued_again():
    [finding] = run(one_pod(FAIL_A_BIND), with_=DEFECTS[:1]).findings
    assert "still held it as assumed" in finding.detail


def test_the_early_return_alone_does_no_harm():
    result = run(one_pod(FAIL_A_BIND), with_=DEFECTS[1:])
    assert (result.pod("web").attempts, result.findings) == (2, [])


def test_a_candidate_can_be_lost_too():
    result = run(one_pod(FAIL_A_BIND, through_admiralty=True), with_=DEFECTS)
    assert any(finding.detail.startswith("web's candidate was in no queue in c") for finding in result.findings)


def test_a_bind_whose_reply_was_lost_loses_no_pod():
    result = run(
        one_pod("{cluster: c, fault: {effect: lost-reply, verbs: [bind]}}"), with_=DEFECTS, settings={"settle": 50}
    )
    assert result.pod("web").binds == 1
    assert result.findings == []


@pytest.mark.parametrize(
    "trouble",
    [
        "{cluster: c, failBinds: 1000}",
        "{cluster: c, fault: {effect: hang, verbs: [bind]}}",
        "{cluster: c, restart: default-scheduler, for: 5m}",
        "{cluster: c, fault: {effect: slow-watch, delay: 5m}}",
        "{cluster: c, failBinds: 1}, {at: 1.5s, cluster: c, restart: default-scheduler, for: 5m}",
    ],
)
def test_a_pod_that_is_only_held_up_when_the_run_ends_is_not_lost(trouble):
    result = run(one_pod(trouble))
    assert result.pod("web").scheduled is None
    assert checks_of(result) == set()
