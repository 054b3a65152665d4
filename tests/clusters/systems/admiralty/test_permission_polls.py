"""`PermissionPolls` is only a faster way to call `wait.look()` in a loop, so both must leave the same event log."""

from types import SimpleNamespace

import pytest

from tests.support import records, run
from towtank.clusters.fleet import log
from towtank.clusters.systems.admiralty import candidate

FLEET = """
until: 100s
targets: [{{name: eu, count: 2, latency: 20ms, nodes: [{{name: node, allocatable: {{cpu: 8}}}}]}}]
workload: [{{name: job, count: 6, every: 1300ms, requests: {{cpu: 1}}}}]
settings: {{settle: 45, {settings}}}
events: [{events}]
"""
POLLS = "verbs: [get], resources: [podchaperons], components: [candidate-scheduler]"


def fault(effect):
    return f"{{at: 1s, cluster: eu-0, for: 40s, fault: {{{effect}, {POLLS}}}}}"


def plain_loop(wait, pace, decisive, idle):
    plugin = SimpleNamespace(ends_wait=decisive)
    answer = candidate.CandidatePlugin._look_until_decisive(plugin, wait)
    return SimpleNamespace(answer=answer, close=lambda: None)


@pytest.mark.parametrize("switches", [[], ["release-deleted-candidate"]], ids=["released", "leaving"])
@pytest.mark.parametrize(
    ("settings", "events", "outcome"),
    [
        pytest.param("", "", "allowed", id="healthy"),
        pytest.param("candidate-qps: 2, candidate-burst: 1", "", "allowed", id="throttled"),
        pytest.param("candidate-qps: 0.5, candidate-burst: 1, candidate-timeout: 1.5s", "", "timeout", id="no token"),
        pytest.param("", fault("effect: error"), "timeout", id="errors"),
        pytest.param("", fault("effect: error, share: 0.5"), "allowed", id="some errors"),
        pytest.param("", fault("effect: lost-reply, share: 0.5"), "allowed", id="lost replies"),
        pytest.param("", fault("effect: delay, delay: 2500ms"), "allowed", id="slow"),
        pytest.param("", fault("effect: hang"), "no-answer", id="hung"),
        pytest.param("", "{at: 1.5s, cluster: eu-0, apiServer: down, for: 8s}", "allowed", id="down"),
        pytest.param("", "{at: 0.7s, cluster: eu-0, restart: candidate-scheduler}", "allowed", id="restart"),
    ],
)
def test_the_polls_leave_the_same_log_as_the_plain_loop(monkeypatch, settings, events, outcome, switches):
    text = FLEET.format(settings=settings, events=events)
    fast = run(text, with_=switches)
    assert records(fast, log.Waited, scheduler="candidate", outcome=outcome)
    if settings:
        # The rate limit held a call back, or refused them all because no token would have come in time.
        assert any(wait.throttled or not wait.calls for wait in records(fast, log.Waited, scheduler="candidate"))

    used = []
    monkeypatch.setattr(candidate, "PermissionPolls", lambda *given: used.append(given) or plain_loop(*given))
    assert run(text, with_=switches).records == fast.records
    assert used
