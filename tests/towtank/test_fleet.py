"""The scenario `fleet`, and the promise that a seed fixes a virtual run."""

import os
import subprocess
import sys

import pytest

from tests.support import RECORDINGS, checks_of, run


@pytest.mark.parametrize("targets", [2, 10, 50])
@pytest.mark.parametrize("seed", range(1, 11))
def test_the_fleet_shows_both_failures(targets, seed):
    result = run("fleet", targets=targets, seed=seed)
    assert ("urgent", "spare") in [(finding.pod, finding.cluster) for finding in result.found("missing-status")]
    racers = [result.pod(name) for name in {finding.pod for finding in result.found("prebind-race")}]
    assert len(racers) >= 3
    end = result.summary["modelSeconds"]
    assert max(pod.created for pod in racers) < min(pod.scheduled or end for pod in racers)


def test_the_remedy_clears_the_fleet():
    assert checks_of(run("fleet", fixed=True)) == set()


def files_of(folder, hash_seed):
    command = [sys.executable, "-m", "towtank", "run", "fleet", "--seed", "1", "--out", str(folder)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"PYTHONHASHSEED": str(hash_seed)})
    return [(folder / name).read_bytes() for name in ("pods.csv", "events.jsonl")]


def test_a_seed_fixes_every_byte_and_another_seed_changes_the_timings(tmp_path):
    first = files_of(tmp_path / "a", hash_seed=1)
    assert files_of(tmp_path / "b", hash_seed=2) == first
    run("fleet", seed=2, out=tmp_path / "c")
    assert (tmp_path / "c/pods.csv").read_bytes() != first[0]


def test_a_result_folder_replays_alone(tmp_path):
    first = run(
        "fleet", targets=3, seed=5, settings={"poll-interval": "700ms"}, with_=["proxy-filter-last"], out=tmp_path
    )
    assert run(tmp_path / "scenario.yaml").pods == first.pods


@pytest.mark.parametrize(
    "source",
    [
        "fleet",
        "gpu-workflow",
        "federation",
        *(RECORDINGS / "admiralty" / f"{name}.yaml" for name in ("wide", "hung-target")),
    ],
    ids=lambda source: getattr(source, "stem", source),
)
@pytest.mark.parametrize("switches", [[], ["hardened"]], ids=["released", "hardened"])
def test_skipping_idle_ticks_changes_nothing(source, switches):
    assert run(source, with_=switches).records == run(source, with_=switches, settings={"skip-idle": "false"}).records
