"""Any set of switches works together, under any faults."""

import random

import pytest

import towtank
from towtank.clusters.fleet.switches import RIVALS, SWITCHES
from towtank.searching.vary import Baseline, PodTiming, variant

FLEET = """
search: {recovery: 150s}
targets:
  - {name: t, count: 2, ledger: true, nodes: [{name: n, allocatable: {cpu: 4}}], queues: [{name: q, quota: {cpu: 2}}]}
workload:
  - {name: web, at: 5s, count: 2, runFor: 20s, requests: {cpu: 3}}
  - {name: direct, at: 6s, runFor: 5s, requests: {cpu: 1}, annotations: {multicluster.admiralty.io/no-reservation: ""}}
  - {name: queued, at: 7s, cluster: t-0, runFor: 5s, requests: {cpu: 1}, labels: {kueue.x-k8s.io/queue-name: q}}
"""
MOMENTS = (PodTiming("web-0", 5, 3, "t-0"), PodTiming("web-1", 5, 4, "t-1"), PodTiming("queued", 7, 1, "t-0"))
PLAIN = [name for name, switch in SWITCHES.items() if not switch.includes]


def random_switches(seed):
    draw = random.Random(seed)
    share = draw.random()
    chosen = [name for name in PLAIN if draw.random() < share]
    for pair in RIVALS:
        if set(pair) <= set(chosen):
            chosen.remove(draw.choice(pair))
    return chosen


@pytest.mark.filterwarnings("ignore:the switches of multikueue do nothing")
@pytest.mark.parametrize("first", range(0, 240, 60))
def test_random_sets_of_switches_run_under_faults(first):
    faults = 0
    for seed in range(first, first + 60):
        # Search's own way to add faults and vary timings. A component that raises ends the run with RunError.
        run = towtank.run(variant(Baseline(towtank.build(FLEET, with_=random_switches(seed)), MOMENTS), seed))
        assert not run.summary["partial"]
        faults += len(run.log(towtank.log.Acted))
    assert faults > 60
