import pytest

from tests.support import checks_of, run


def vetoed(*events, waiter="", others=""):
    """The extender changes its mind at 10 s, which is no cluster event."""
    return f"""
    until: 2m
    targets:
      - name: c
        nodes:
          - {{name: shared, allocatable: {{cpu: 4}}}}
          - {{name: tainted, allocatable: {{cpu: 4}}, taints: [{{key: dedicated, effect: NoSchedule}}]}}
    workload: [{{name: waiter, cluster: c, at: 1s, requests: {{cpu: 3}}, {waiter}}}, {others}]
    events: [{{cluster: c, extenderRejects: [shared]}}, {{at: 10s, cluster: c, extenderRejects: []}},
             {", ".join(events)}]
    """


def wake_at(seconds):
    return f"{{at: {seconds}, cluster: c, addNodes: [{{name: new, allocatable: {{cpu: 4}}}}]}}"


def test_a_pod_that_would_fit_and_sleeps_on_is_found():
    [finding] = run(vetoed(wake_at(41))).findings
    assert (finding.check, finding.pod, finding.at) == ("missed-wakeup", "waiter", 10)
    assert finding.seconds == pytest.approx(31, abs=0.1)
    assert "fitted on shared in c" in finding.detail


def test_a_sleep_of_under_thirty_seconds_is_not():
    assert run(vetoed(wake_at(39))).findings == []


@pytest.mark.parametrize(
    "change",
    [
        "extenderRejects: [shared]",
        "removeNodes: [shared]",
        "patch: {kind: Node, name: shared, unschedulable: true}",
        "patch: {kind: Node, name: shared, allocatable: {cpu: 2}}",
        "patch: {kind: Node, name: shared, taints: [{key: gone, effect: NoSchedule}]}",
        "apiServer: hung",
        "restart: default-scheduler, for: 5m",
    ],
)
def test_the_clock_stops_when_the_pod_could_no_longer_be_placed(change):
    result = run(vetoed(f"{{at: 30s, cluster: c, {change}}}"))
    assert result.pod("waiter").scheduled is None
    assert result.findings == []


@pytest.mark.parametrize(("at", "found"), [(30, set()), (50, {"missed-wakeup"})])
def test_the_clock_stops_when_another_pod_takes_the_room(at, found):
    assert checks_of(run(vetoed(others=f"{{name: rival, cluster: c, at: {at}, requests: {{cpu: 3}}}}"))) == found


def test_a_pod_that_selects_other_nodes_would_not_fit():
    assert run(vetoed(waiter="spec: {nodeSelector: {disk: ssd}}")).findings == []


def test_news_that_a_slow_watch_still_holds_back_is_not_missed():
    result = run("""
    until: 3m
    targets: [{name: c, nodes: [{name: node, allocatable: {cpu: 4}}]}]
    workload:
      - {name: holder, cluster: c, requests: {cpu: 4}}
      - {name: waiter, cluster: c, at: 1s, requests: {cpu: 4}}
    events:
      - {at: 9s, for: 2s, cluster: c, fault: {effect: slow-watch, delay: 100s}}
      - {at: 10s, deletePod: holder}
    """)
    assert result.pod("waiter").scheduled > 110
    assert result.findings == []


def scale_up(cpu, until):
    return f"""
    until: {until}
    settings: {{heartbeat: never, proxy-unschedulable-timeout: 5m}}
    targets: [{{name: pool, nodes: [{{name: small, count: 8, allocatable: {{cpu: 2}}}}]}}]
    workload: [{{name: big, requests: {{cpu: 8}}}}]
    events: [{{at: 10s, cluster: pool, addNodes: [{{name: large, allocatable: {{cpu: {cpu}}}}}]}}]
    """


def test_a_proxy_pod_would_fit_from_when_its_filter_would_pass():
    [finding] = run(scale_up(cpu=16, until=120)).findings
    # Until the reservation times out, Filter would still read the old refusal.
    assert finding.at == pytest.approx(40, abs=1)
    assert (finding.check, finding.cluster) == ("missed-wakeup", "pool")
    assert run(scale_up(cpu=16, until=65)).findings == []


def test_room_in_the_sum_of_a_targets_nodes_is_no_room():
    assert run(scale_up(cpu=4, until=200)).findings == []


def spread_out(caught_up):
    """The waiter may not join the crowd until the other zone has caught up, and a binding does not wake it."""
    return run(f"""
    targets:
      - name: c
        nodes:
          - {{name: a, allocatable: {{cpu: 8}}, labels: {{zone: a}}}}
          - {{name: b, allocatable: {{cpu: 1}}, labels: {{zone: b}}}}
    workload:
      - {{name: crowd, cluster: c, labels: {{app: web}}, spec: {{nodeName: a}}}}
      - name: waiter
        cluster: c
        at: 5s
        requests: {{cpu: 2}}
        labels: {{app: web}}
        spec:
          topologySpreadConstraints:
            - maxSkew: 1
              topologyKey: zone
              whenUnsatisfiable: DoNotSchedule
              labelSelector: {{matchLabels: {{app: web}}}}
      - {{name: late, cluster: c, at: {caught_up}, labels: {{app: web}}, spec: {{nodeName: b}}}}
    """)


def test_other_plugins_are_judged_in_hindsight():
    result = spread_out(caught_up=20)
    [finding] = result.findings
    assert (finding.check, finding.pod) == ("missed-wakeup", "waiter")
    assert "PodTopologySpread" in finding.detail
    assert finding.seconds == pytest.approx(result.pod("waiter").scheduled - 20, abs=0.2)


def test_a_change_shortly_before_the_timeout_was_not_missed():
    woken = spread_out(caught_up=20).pod("waiter").scheduled
    assert spread_out(caught_up=round(woken - 25)).findings == []
