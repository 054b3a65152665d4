"""The virtual engine's steps."""

from tests.support import scenario
from towtank.clusters.fleet.engine import VirtualEngine
from towtank.scenario.fleet import plan

EVERY_MINUTE = """
    targets: [{name: c, nodes: [{name: n, allocatable: {cpu: 1}}]}]
    workload: [{name: p, cluster: c, count: 5, every: 1m, runFor: 90s, requests: {cpu: 1}}]
"""


def steps(**options):
    engine, taken = VirtualEngine(plan(scenario(EVERY_MINUTE)).fleet, **options), []
    while engine.now < 600:
        taken.append((engine.advance(600), engine.now))
    engine.finish()
    return taken


def test_batches_hold_the_same_records_and_end_before_the_last_arrival():
    single, batched = steps(), steps(in_batches=True)
    assert [each for records, _ in batched for each in records] == [each for records, _ in single for each in records]
    assert [step for step in batched if step[1] >= 240] == [step for step in single if step[1] >= 240]
    # The first has what the cluster holds at the start.
    assert len([now for _, now in batched if now < 240]) == 2
