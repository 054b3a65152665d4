"""Cases that broke `hardened`, or that its guarantee under a partition rests on."""

from tests.support import checks_of, records, run
from towtank.clusters.fleet import log

PIN = "multicluster.admiralty.io/allowed-target"


def chosen_then(events, *, extra=""):
    """One pod, which prefers the larger target. That one's binds take 5 s, so the pod is pinned there meanwhile."""
    return run(
        f"""
        with: [hardened]
        until: 10m
        settings: {{settle: 150s}}
        targets:
          - {{name: large, nodes: [{{name: node, allocatable: {{cpu: 64, memory: 64Gi}}}}]}}
          - {{name: small, nodes: [{{name: node, allocatable: {{cpu: 4, memory: 64Gi}}}}]}}
        workload: [{{name: web, requests: {{cpu: 2}}, {extra}}}]
        events:
          - {{cluster: large, for: 4s, fault: {{effect: delay, delay: 5s, verbs: [bind]}}}}
          - {events}
        """
    )


def test_a_pinned_pod_waits_out_a_partition_and_follows_its_delegate():
    result = chosen_then("{at: 1s, cluster: large, partition: source, for: 3m}")
    web = result.pod("web")
    assert (web.cluster, web.binds) == ("large", 1)
    assert web.first_bind < 10 < 181 < web.scheduled
    assert result.findings == []


def test_the_pin_survives_a_restart_of_the_proxy_scheduler():
    result = chosen_then(
        "{at: 1s, cluster: large, partition: source, for: 1m}\n"
        "          - {at: 2s, cluster: source, restart: proxy-scheduler}"
    )
    assert (result.pod("web").cluster, result.pod("web").binds) == ("large", 1)


def test_the_pin_outlives_its_target_and_the_pod_says_so():
    web = chosen_then("{at: 1s, removeTarget: large}").pod("web")
    assert (web.scheduled, web.binds) == (None, 1)
    assert f"add it again, or remove the annotation {PIN}" in web.message


def test_a_target_that_is_added_again_gets_its_pod():
    result = chosen_then("{at: 1s, removeTarget: large}\n          - {at: 30s, addTarget: large}")
    assert (result.pod("web").cluster, result.pod("web").binds) == ("large", 1)
    assert result.findings == []


def test_an_operator_can_take_the_pin_off():
    unpin = f"{{at: 30s, cluster: source, patch: {{kind: Pod, name: web, removeAnnotations: [{PIN}]}}}}"
    assert chosen_then(f"{{at: 1s, removeTarget: large}}\n          - {unpin}").pod("web").cluster == "small"


def test_a_cordoned_target_gives_its_candidate_up_before_another_is_allowed():
    result = chosen_then(
        "{at: 1s, cluster: source, patch: {kind: Node, name: admiralty-default-large, unschedulable: true}}\n"
        "          - {at: 2s, cluster: source, restart: proxy-scheduler, for: 10s}"
    )
    assert (result.pod("web").cluster, result.pod("web").binds) == ("small", 2)
    assert result.findings == []


def test_a_bind_whose_reply_is_lost_does_not_strand_the_pod():
    result = run("""
        with: [hardened]
        targets: [{name: t, latency: 30ms, nodes: [{name: node, allocatable: {cpu: 4}}]}]
        workload: [{name: web, requests: {cpu: 1}}]
        events: [{cluster: t, for: 30s, fault: {effect: lost-reply, verbs: [bind]}}]
    """)
    assert result.pod("web").running < 5


def test_a_slow_watch_in_the_target_costs_no_healthy_pod():
    slow = """
        with: [hardened]
        settings: {watch-lag: 330ms}
        targets: [{name: t, latency: 110ms, nodes: [{name: node, allocatable: {cpu: 4}}]}]
        workload: [{name: web, requests: {cpu: 3}, annotations: {multicluster.admiralty.io/no-reservation: ''}}]
    """

    def deletions(**changes):
        runs = [run(slow, seed=seed, **changes) for seed in range(1, 21)]
        return sum(len(records(result, log.ChaperonWritten, verb="delete")) for result in runs)

    assert deletions(without=["confirm-missing-chaperon"]) > 0
    assert deletions() == 0


def test_a_pod_whose_only_target_failed_it_once_does_not_fall_asleep():
    result = run("""
        with: [hardened]
        settings: {heartbeat: never}
        targets: [{name: t, nodes: [{name: node, allocatable: {cpu: 4}}]}]
        workload: [{name: web, requests: {cpu: 1}}]
        events: [{cluster: source, fault: {effect: error, verbs: [update], components: [proxy-scheduler], calls: 1}}]
    """)
    assert result.pod("web").attempts == 3
    assert result.pod("web").scheduled < 5
    assert checks_of(result) == set()
