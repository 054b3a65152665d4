"""Skipping idle work is exact: the whole log, with its counts of calls, is that of a run that skips nothing."""

import json
import random

import pytest

from tests.support import run
from towtank.clusters.kube.api.endpoint import Endpoint

SETTINGS = {
    "candidate-qps": [20, 20, 6, 3, 1],
    "candidate-burst": [30, 30, 8, 5],
    "controller-qps": [5, 1],
    "poll-interval": ["1s", "1s", "300ms"],
    # Long calls are often on their way when a fault begins or a wait ends.
    "read-time": ["6ms", "150ms", "500ms"],
    "candidate-timeout": ["30s", "7.3s", "70s"],
    "jitter": [0.5, 0.5, 0.9, 0],
    "resync": ["30s", "4s"],
}


def trouble(draw):
    length = {"for": f"{draw.choice([0.2, 3, 20, 50])}s"}
    target = {"cluster": f"t-{draw.randrange(3)}"}
    pod = f"job-{draw.randrange(8)}"
    return draw.choice(
        [
            target | length | {"apiServer": "hung"},
            target | length | {"apiServer": "down"},
            target | length | {"fault": {"effect": "error", "verbs": ["get"], "calls": 3}},
            target | length | {"fault": {"effect": "error", "share": 0.4}},
            target | length | {"fault": {"effect": "delay", "delay": "1.7s"}},
            target | length | {"fault": {"effect": "hang", "verbs": ["get"]}},
            target | length | {"restart": "candidate-scheduler"},
            target | {"breakWatches": {}},
            target | {"delete": {"kind": "PodChaperon", "of": pod}},
            {"cluster": "hub", "breakWatches": {}},
            {"cluster": "hub", "restart": "admiralty-agent"} | length,
            {"cluster": "hub", "fault": {"effect": "error", "share": 0.3, "verbs": ["update"]}} | length,
            {"deletePod": pod},
        ]
    )


def troubled_fleet(seed):
    draw = random.Random(seed)
    nodes = [{"name": "node", "allocatable": {"cpu": draw.choice([3, 64]), "memory": "64Gi"}}]
    return {
        "seed": seed,
        "until": f"{draw.uniform(40, 120):.3f}s",
        "with": draw.choice([[], [], ["release-deleted-candidate"], ["prebind-keeps-polling"]]),
        "settings": {name: draw.choice(values) for name, values in SETTINGS.items()},
        "sources": [{"name": "hub"}],
        "targets": [{"name": "t", "count": 3, "nodes": nodes}],
        "workload": [{"name": "job", "count": 8, "every": "2s", "runFor": "15s", "requests": {"cpu": 1}}],
        "events": [{"at": f"{draw.uniform(1, 45):.3f}s", **trouble(draw)} for _ in range(draw.randrange(6))],
    }


@pytest.mark.parametrize("seed", range(40))
def test_skipping_changes_no_record_under_faults_and_throttling(seed):
    fleet = json.dumps(troubled_fleet(seed))
    assert run(fleet).records == run(fleet, settings={"skip-idle": "false"}).records


@pytest.mark.parametrize("qps", [20, 2])
def test_the_polls_of_a_loser_never_reach_the_server_even_if_they_are_throttled(monkeypatch, qps):
    polls, serve = [], Endpoint._answer

    def note_and_serve(endpoint, request):
        if request.verb == "get" and request.client.endswith("candidate-scheduler"):
            polls.append(request)
        return serve(endpoint, request)

    monkeypatch.setattr(Endpoint, "_answer", note_and_serve)

    def served(skip):
        polls.clear()
        run("fleet", settings={"skip-idle": skip, "candidate-qps": qps})
        return len(polls)

    assert served("true") < 0.05 * served("false")
