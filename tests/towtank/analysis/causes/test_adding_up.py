"""Whatever befalls a fleet, each pod's causes add up to its wait."""

from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import run
from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.analysis.causes.kinds import BETWEEN_CYCLES, TICKS, ticks
from towtank.clusters.fleet import log
from towtank.scenario.model import Scenario

TIMES = st.integers(0, 400).map(lambda tenths: f"{tenths / 10}s")
TARGETS = st.sampled_from(["eu-0", "eu-1", "bare"])
GROUPS = st.fixed_dictionaries(
    {
        "count": st.integers(1, 5),
        "at": TIMES,
        "every": st.sampled_from(["0s", "700ms", "5s"]),
        "priority": st.sampled_from([0, 1000]),
        "requests": st.sampled_from([{"cpu": 1}, {"cpu": 3}, {"cpu": 12}]),
    },
    optional={
        "runFor": st.just("8s"),
        "cluster": st.just("eu-0"),
        "spec": st.sampled_from(
            [
                {"serviceAccountName": "trainer"},
                {"schedulingGates": [{"name": "example.com/a"}]},
                {"nodeSelector": {"disk": "ssd"}},
                {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "data"}}]},
            ]
        ),
        "labels": st.just({"kueue.x-k8s.io/queue-name": "q"}),
        "annotations": st.sampled_from(
            [
                {"multicluster.admiralty.io/no-reservation": ""},
                {"multicluster.admiralty.io/no-prefix-label-regexp": "^kueue"},
            ]
        ),
    },
)
EVENTS = st.one_of(
    st.fixed_dictionaries(
        {"at": TIMES}
        | {key: value if isinstance(value, st.SearchStrategy) else st.just(value) for key, value in event.items()}
    )
    for event in (
        {"cluster": TARGETS, "apiServer": st.sampled_from(["hung", "down"]), "for": "35s"},
        {"cluster": st.sampled_from(["source", "eu-0"]), "failBinds": 2},
        {"cluster": "source", "restart": "proxy-scheduler", "for": "4s"},
        {"cluster": "eu-0", "restart": st.sampled_from(["default-scheduler", "candidate-scheduler"]), "for": "4s"},
        {"cluster": "source", "fault": {"effect": "slow-watch", "delay": "2s"}, "for": "20s"},
        {"deletePod": "g0-0"},
        {"removeTarget": TARGETS},
        {"cluster": "source", "patch": {"kind": "Pod", "name": "g0-0", "labels": {"touched": "yes"}}},
    )
)


@st.composite
def scenarios(draw):
    nodes = [{"name": "node", "allocatable": {"cpu": 4}}]
    autoscale = {"min": 0, "max": 1, "provisioningTime": "20s"}
    nodes += draw(st.sampled_from([[], [{"name": "auto", "allocatable": {"cpu": 12}, "autoscale": autoscale}]]))
    queues = [{"name": "q", "quota": {"cpu": 3}}]
    large = {"at": draw(TIMES), "cluster": "eu-1", "addNodes": [{"name": "large", "allocatable": {"cpu": 16}}]}
    return Scenario.parse(
        {
            "apiVersion": "towtank/v1",
            "seed": draw(st.integers(0, 99)),
            "until": draw(st.sampled_from(["47s", "100s"])),
            "with": draw(
                st.sampled_from(
                    [[], [], ["hardened"], ["impatient-filter"], ["prebind-keeps-polling"], ["proxy-filter-last"]]
                )
            ),
            "settings": {"proxy-qps": draw(st.sampled_from(["5", "0.5"]))},
            "targets": [
                {"name": "eu", "count": 2, "serviceAccounts": ["trainer"], "nodes": nodes, "queues": queues},
                {"name": "bare", "latency": "80ms", "nodes": nodes},
            ],
            "workload": [
                {"name": f"g{index}", **group}
                for index, group in enumerate(draw(st.lists(GROUPS, min_size=2, max_size=4)))
            ],
            "events": [large, *draw(st.lists(EVENTS, max_size=3))],
        }
    )


def holders_by_hand(records, account, end):
    """Who held the pod's scheduler while it was queued, straight from the log."""
    cycles, start = [], None
    for record in records:
        if record.cluster != account.scheduler[0]:
            continue
        ours = getattr(record, "scheduler", None) == account.scheduler[1]
        stopped = isinstance(record, log.Lifecycle) and record.component == f"{account.scheduler[1]}-scheduler"
        freed = isinstance(record, log.CycleFreed) or (isinstance(record, log.CycleEnded) and not record.reason)
        if ours and isinstance(record, log.CycleStarted):
            start = record
        elif start and (stopped or (ours and freed)):
            cycles.append((start.pod, ticks(start.at), ticks(record.at)))
            start = None
    if start:
        cycles.append((start.pod, ticks(start.at), ticks(end)))
    holders = Counter()
    for span in account.spans:
        for pod, began, ended in cycles if span.state == "queued" else ():
            holders[pod] += max(0, min(ended, span.end) - max(began, span.start))
    return +holders


@settings(max_examples=60)
@given(scenarios())
def test_the_causes_add_up_to_every_pods_wait(scenario):
    result = run(scenario)
    replay = SavedLogAnalyzer(result.pods).read(result.records)
    assert replay.accounts.keys() == result.pods.keys()
    for name, row in result.pods.items():
        account = replay.accounts[name]
        created, ended = ticks(row.created), ticks(row.created + row.scheduling_latency(replay.end))
        lengths = [length for share in account.totals.values() for length in share.by_state.values()]
        assert sum(lengths) / TICKS == pytest.approx(row.waited, abs=2e-3)
        assert all(length > 0 for length in lengths)
        # Until the pod has a node, the timeline has no gap and no overlap.
        edges = [
            created,
            *(edge for span in account.spans if span.end <= ended for edge in (span.start, span.end)),
            ended,
        ]
        assert edges[::2] == edges[1::2]
        assert all(earlier <= later for earlier, later in pairwise(edges))

        # The running totals agree with a walk over every cycle, and nothing is swept into "between cycles".
        by_holder, by_cause = Counter(), Counter()
        for (holder, cause, _), length in account.behind.items():
            by_holder[holder] += length
            by_cause[cause] += length
        assert by_holder == holders_by_hand(result.records, account, replay.end)
        assert by_cause == +Counter({cause: share.by_state.get("queued", 0) for cause, share in account.totals.items()})
        assert BETWEEN_CYCLES not in account.totals

    # Closing accounts as the run goes changes nothing.
    streamed = SavedLogAnalyzer().read(result.records).attribution.ranking.summary([])
    waited = sum(account.waited for account in replay.accounts.values()) / TICKS
    assert sum(cause["seconds"] for cause in streamed["causes"]) == pytest.approx(waited, abs=1e-6)
    assert streamed["waited"] == replay.attribution.ranking.summary([])["waited"]


def test_a_long_queue_adds_up_although_old_cycles_are_forgotten():
    result = run("""
        targets: [{name: eu, nodes: [{name: node, count: 3, allocatable: {cpu: 100}}]}]
        workload: [{name: web, count: 250, every: 800ms}]
    """)
    replay = SavedLogAnalyzer(["web-120", "web-249"]).read(result.records)
    for account in replay.accounts.values():
        queued = sum(share.by_state.get("queued", 0) for share in account.totals.values())
        assert queued == holders_by_hand(result.records, account, replay.end).total() > 10 * TICKS
        assert BETWEEN_CYCLES not in account.totals
