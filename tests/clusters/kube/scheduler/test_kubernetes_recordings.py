"""Each scenario in tests/recordings/kubernetes against what the real kube-scheduler did, by its README's rule."""

import json
from itertools import pairwise

import pytest

from tests.support import RECORDINGS, records, run
from towtank.clusters.fleet import log

FOLDER = RECORDINGS / "kubernetes"
SWITCHES = {"extender-requeue.1.29": ["extender-not-recorded"]}
SCORED = ["constraints", "placement", "spread"]
SEEDS = [1, 2, 3]
TICKS = {"BackoffComplete": 1.0, "UnschedulableTimeout": 30.0}
# API calls and watches take tens of milliseconds, and never the same twice.
SLACK = 0.2


@pytest.fixture(scope="module", params=sorted(path.stem for path in FOLDER.glob("*.json")))
def recording(request):
    return request.param


@pytest.fixture(scope="module")
def real(recording):
    return json.loads((FOLDER / f"{recording}.json").read_text())["pods"]


@pytest.fixture(scope="module", params=SEEDS)
def model(recording, request):
    return run(FOLDER / f"{recording.partition('.')[0]}.yaml", seed=request.param, with_=SWITCHES.get(recording, []))


def test_pods_get_the_same_nodes(model, real):
    assert {name: [row.node] * row.binds for name, row in model.pods.items()} == {
        name: [bind["node"] for bind in pod["binds"]] for name, pod in real.items()
    }


def test_the_same_pods_are_preempted(model, real):
    by_hand = {event.delete_pod for event in model.scenario.events}
    victims = {victim for record in records(model, log.Preempted) for victim in record.victims}
    assert victims == {name for name, pod in real.items() if "deleted" in pod} - by_hand


def recorded_scores(recording):
    pods = json.loads((FOLDER / f"{recording}.json").read_text())["pods"]
    return {name: pod["scores"] for name, pod in pods.items() if "scores" in pod}


def test_exactly_these_recordings_have_scores():
    assert sorted(path.stem for path in FOLDER.glob("*.json") if recorded_scores(path.stem)) == SCORED


@pytest.mark.parametrize("name", SCORED)
@pytest.mark.parametrize("seed", SEEDS)
def test_each_plugin_gives_each_node_the_same_score(name, seed):
    cycles = records(run(FOLDER / f"{name}.yaml", seed=seed), log.CycleEnded)
    assert {cycle.pod: cycle.scores for cycle in cycles if cycle.scores} == recorded_scores(name)


def test_the_last_messages_are_the_same(model, real):
    assert {name: row.message for name, row in model.pods.items()} == {
        name: pod["failures"][-1]["message"] if pod["failures"] else "" for name, pod in real.items()
    }


def test_attempts_are_as_many_and_as_far_apart(model, real):
    for name, pod in real.items():
        starts = [cycle.at for cycle in records(model, log.CycleStarted, pod=name)]
        assert len(starts) == len(pod["attempts"]), name
        ours, theirs = pairwise([model.pod(name).created, *starts]), pairwise([pod["created"], *pod["attempts"]])
        releases = records(model, log.Queued, pod=name, queue="active")
        for (before, at), (real_before, real_at), release in zip(ours, theirs, releases, strict=True):
            assert at - before == pytest.approx(real_at - real_before, abs=TICKS.get(release.why, 0) + SLACK), name
