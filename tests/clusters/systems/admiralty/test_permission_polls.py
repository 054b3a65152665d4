"""A candidate's wait is only a faster `Wait`, so both must leave the same event log."""

import pytest

import towtank
from tests.support import records, run
from towtank.builtin import CandidatePlugin
from towtank.clusters.fleet import log
from towtank.clusters.systems.admiralty import permission
from towtank.clusters.systems.admiralty.wait import Wait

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

    monkeypatch.setattr(permission, "_PermissionWait", Wait)
    assert run(text, with_=switches).records == fast.records


class Impatient(CandidatePlugin):
    def ends_wait(self, chaperon):
        return super().ends_wait(chaperon) or (chaperon is None and self.handle.process.clock.now > 20)


def test_a_users_condition_that_goes_by_the_time_is_asked_at_every_poll():
    mine = towtank.plugin(Impatient, "candidate", replaces="CandidatePlugin")
    result = towtank.run(FLEET.format(settings="", events=""), mine)
    ends = [wait.at for wait in records(result, log.Waited, scheduler="candidate", outcome="gone")]
    assert len(ends) == 6
    assert all(20 < end < 21.1 for end in ends)
