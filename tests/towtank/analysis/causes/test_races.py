"""The check `prebind-race` and the cause of that name are about the same seconds."""

from collections import Counter

import pytest

from tests.support import records, run
from towtank.analysis.analyzer import SavedLogAnalyzer
from towtank.analysis.causes.kinds import TICKS
from towtank.clusters.fleet import log
from towtank.systems.admiralty.analysis.kinds import PREBIND_RACE, STALE_READ

RACY = ["prebind-race", "prebind-race-late", "double-bind", "gpu-workflow", "starvation", "fleet"]


@pytest.mark.parametrize("switches", [[], ["filter-trusts-reservation"]], ids=str)
def test_each_pods_findings_add_up_to_its_cause(switches):
    races = 0
    for name, seed in ((name, seed) for name in RACY for seed in (1, 2)):
        result = run(name, seed=seed, with_=switches, **({"targets": 2} if name == "fleet" else {}))
        found = Counter()
        for finding in result.found("prebind-race"):
            found[finding.pod] += finding.seconds
            races += 1
        replay = SavedLogAnalyzer(result.pods).read(result.records, result.summary["modelSeconds"])
        for pod, account in replay.accounts.items():
            charged = account.totals[PREBIND_RACE].length if PREBIND_RACE in account.totals else 0
            assert found[pod] == pytest.approx(charged / TICKS, abs=1e-3), (name, seed, pod)
            assert charged == sum(span.end - span.start for span in account.spans if span.cause == PREBIND_RACE)
            assert charged <= account.waited == sum(share.length for share in account.totals.values())
    assert races


def test_a_run_with_a_folder_has_the_same_findings_and_ranks_the_same_seconds(tmp_path):
    result = run("gpu-workflow", out=tmp_path)
    assert result.findings == run("gpu-workflow").findings
    [cause] = [cause for cause in result.summary["causes"] if cause["cause"] == "prebind-race"]
    assert cause["seconds"] == pytest.approx(sum(finding.seconds for finding in result.found("prebind-race")))


def stale_read_then(*events):
    """The candidate's reservation runs out at 42 s, and PreBind reads that while the candidate still backs off."""
    result = run(f"""
        until: 80s
        settings: {{heartbeat: never, initial-backoff: 10}}
        targets: [{{name: eu, nodes: [{{name: small, allocatable: {{cpu: 2}}}}]}}]
        workload: [{{name: big, requests: {{cpu: 8}}}}]
        events:
          - {{at: 12s, cluster: eu, addNodes: [{{name: large, allocatable: {{cpu: 16}}}}]}}
          - {{at: 44s, cluster: eu, addNodes: [{{name: extra, allocatable: {{cpu: 1}}}}]}}
          {"".join(f"- {event}" for event in events)}
    """)
    [read] = records(result, log.Waited, outcome="failed-condition")
    account = SavedLogAnalyzer(["big"]).read(result.records, result.summary["modelSeconds"]).accounts["big"]
    after = next(span for span in account.spans if span.state == "backoff" and span.start >= read.at * TICKS - 1)
    assert after.cause in account.totals
    return len(result.found("prebind-race")), PREBIND_RACE in account.totals, after.cause


def test_a_stale_read_is_a_race_only_if_the_candidate_is_then_bound():
    assert stale_read_then() == (1, True, PREBIND_RACE)
    assert stale_read_then("{at: 47s, deletePod: big}") == (0, False, STALE_READ)
    assert stale_read_then("{at: 47s, cluster: eu, removeNodes: [large]}") == (
        0,
        False,
        ("no-fit", "Insufficient cpu even on an empty node"),
    )
