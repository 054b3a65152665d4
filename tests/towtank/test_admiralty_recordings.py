"""The model against what Admiralty really did, by the rule in tests/recordings/README.md."""

import json
from statistics import median

import pytest

from clusters import log
from tests.support import RECORDINGS, records, run

FOLDER = RECORDINGS / "admiralty"
SEEDS = range(1, 8)
# These wait for the 30 s flush tick, whose phase is chance.
SLACK = {"scale-up": 30.0, "held-room": 30.0}


def figures(waits_to_scheduled, waits_to_bind):
    return [measure(waits) for waits in (waits_to_scheduled, waits_to_bind) for measure in (median, max)]


def agrees(name, recorded, result):
    outcomes = {pod.name: (pod.scheduled is not None, pod.binds) for pod in result.pods.values()}
    if outcomes != {pod: (real["scheduled"] is not None, len(real["binds"])) for pod, real in recorded.items()}:
        return False
    real = figures(
        [pod["scheduled"] - pod["created"] for pod in recorded.values() if pod["scheduled"] is not None],
        [pod["binds"][0]["at"] - pod["created"] for pod in recorded.values() if pod["binds"]],
    )
    model = figures(
        [pod.scheduled - pod.created for pod in result.pods.values() if pod.scheduled is not None],
        [pod.first_bind - pod.created for pod in result.pods.values() if pod.binds],
    )
    return all(
        abs(ours - theirs) <= max(0.15 * theirs, SLACK.get(name, 1.5)) for ours, theirs in zip(model, real, strict=True)
    )


def recording(name):
    return json.loads((FOLDER / f"{name}.json").read_text())["pods"]


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.yaml") if path.stem != "wide"))
def test_most_seeds_agree_with_the_recording(name):
    agreeing = [seed for seed in SEEDS if agrees(name, recording(name), run(FOLDER / f"{name}.yaml", seed=seed))]
    assert len(agreeing) > len(SEEDS) / 2


def test_the_rule_tells_a_mended_protocol_from_the_recorded_one():
    mended = run(FOLDER / "prebind-race.yaml", with_=["prebind-ignores-stale"])
    assert not agrees("prebind-race", recording("prebind-race"), mended)


def test_at_twenty_targets_a_cycle_takes_a_little_over_two_seconds():
    """The recording overloaded its machine, so it is only a bound."""
    result, recorded = run(FOLDER / "wide.yaml"), recording("wide")
    starts, ends = (records(result, kind, scheduler="proxy") for kind in (log.CycleStarted, log.CycleEnded))
    assert len(starts) == len(recorded)
    assert all(2.0 < end.at - start.at < 2.3 for start, end in zip(starts, ends, strict=True))
    assert [pod.binds for pod in result.pods.values()] == [len(pod["binds"]) for pod in recorded.values()]
    assert max(pod.scheduled for pod in result.pods.values()) <= max(pod["scheduled"] for pod in recorded.values())
    # The finalizer storm.
    assert sum(pod.running is None or pod.running > pod.scheduled + 3 for pod in result.pods.values()) > 3
