"""The model against what Admiralty really did, by the rule in tests/recordings/README.md."""

import json
import re
from pathlib import Path

import pytest

from bench.recordings import RECORDINGS, differences, disagreements, replay
from tests.support import records, run
from towtank.clusters.fleet import log

SEEDS = range(1, 21)
MEASURED = (Path(__file__).parents[2] / "bench/README.md").read_text().partition("\n### Kueue")[0]
# The last column of the table of recordings.
PUBLISHED = {name: int(count) for name, count in re.findall(r"^\| `([a-z0-9-]+)` \|.* (\d+) \|$", MEASURED, re.M)}


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_most_seeds_agree_with_the_recording_and_as_many_as_the_docs_say(path):
    agreeing = sum(not disagreements(path, seed) for seed in SEEDS)
    assert agreeing > len(SEEDS) / 2
    assert agreeing == PUBLISHED[path.stem]


def test_the_docs_list_recordings_that_exist():
    assert set(PUBLISHED) == {path.stem for path in RECORDINGS.glob("*.json")}


def test_the_rule_tells_a_mended_protocol_from_the_recorded_one():
    assert differences(*replay(RECORDINGS / "prebind-race.yaml", 1, ["prebind-ignores-stale"]))


def test_the_rule_tells_another_uptime_from_the_recorded_one():
    recorded, _ = replay(RECORDINGS / "held-room.yaml", 1)
    assert differences(recorded, run(RECORDINGS / "held-room.yaml", settings={"uptime": 50}))


@pytest.mark.parametrize("name", ["full-fleet", "held-room", "scale-up"])
def test_heartbeats_wake_a_pod_when_the_recorded_virtual_nodes_were_written(name):
    recording = json.loads((RECORDINGS / f"{name}.json").read_text())
    writes = [at for times in recording["virtualNodeWrites"].values() for at in times]
    result = run(RECORDINGS / f"{name}.yaml", settings={"uptime": recording["uptime"]})
    woken = [each.at for each in records(result, log.Queued, why="NodeAnnotationChange") if each.at < max(writes)]
    assert woken
    assert all(min(abs(at - write) for write in writes) < 1.5 for at in woken)


def test_the_delegate_of_a_deleted_proxy_pod_goes_at_once_though_no_finalizer_holds_it():
    result = run(RECORDINGS / "deleted-proxy.yaml")
    [gone] = records(result, log.PodWritten, role="delegate", gone=True)
    assert gone.at - result.pod("web").deleted < 0.1


def test_at_twenty_targets_most_proxy_pods_show_running_late():
    """The finalizer storm."""
    result = run(RECORDINGS / "wide.yaml")
    assert sum(pod.running is None or pod.running > pod.scheduled + 3 for pod in result.pods.values()) > 5
