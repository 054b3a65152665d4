"""What the screen, `explain` and the cost say about jobs."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import towtank
from tests import support
from towtank.cli import explain

RECORDINGS = Path(__file__).parents[3] / "recordings" / "kueue"

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def told(folder, *arguments):
    result = CliRunner().invoke(explain.command, [str(folder), *arguments])
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.parametrize("system", ["admiralty", "multikueue", "central"])
def test_a_jobs_name_gives_the_story_of_its_slowest_pod(tmp_path, system):
    run = towtank.run(RECORDINGS / "multi-no-room.yaml", system=system, out=tmp_path / "run")
    story = json.loads(told(run.folder, "stuck", "--json"))
    assert story["job"]["pods"] == ["stuck-0", "stuck-1"]
    assert run.pods[story["pod"]].scheduled == max(run.pods[pod].scheduled for pod in story["job"]["pods"])
    assert f"was marked complete in {story['source']}" in told(run.folder, "stuck")
    assert run.story("stuck") == run.story(story["pod"])


def test_of_an_evicted_gang_the_pod_that_held_it_up_is_shown_and_every_attempt_is_counted(tmp_path):
    run = support.run(
        """
        settings: {wait-for-pods-ready: 30s}
        targets:
          - {name: c, nodes: [{name: n, count: 3, allocatable: {cpu: 1}}], queues: [{name: q, quota: {cpu: 3}}]}
        workload:
          - {name: other, cluster: c, runFor: 200s, requests: {cpu: 1}}
          - {name: gang, cluster: c, at: 1s, queue: q, gang: 3, runFor: 1m, requests: {cpu: 1}}
        """,
        out=tmp_path / "run",
    )
    for arguments in (["gang"], []):
        story = json.loads(told(run.folder, *arguments, "--json"))
        assert run.pods[story["pod"]].binds == 1
        assert story["waited"] == pytest.approx(story["work"]["waited"], abs=2)
    assert sum(pod.attempts for pod in run.pods.values()) == len(run.log(towtank.log.CycleStarted))


def test_a_story_goes_on_past_the_first_start_and_has_the_jobs_findings(tmp_path):
    text = told(towtank.run(RECORDINGS / "multi-worker-lost.yaml", out=tmp_path / "run").folder, "job")
    steps = ["chose w-0", "gave up on w-0", "was evicted in source", "every pod in w-1", "double-run"]
    assert sorted(steps, key=text.index) == steps


def test_a_repeated_run_is_held_and_not_used():
    hours = towtank.run("job-ttl").summary["cost"]["cpuHours"]
    assert hours["used"] * 3600 == pytest.approx(20, abs=0.1)
    assert hours["held"] > 3 * hours["used"]


def test_kueues_victims_are_lost_work_and_those_of_losing_workers_are_waste():
    summary = towtank.run(RECORDINGS / "multi-losers-preempt.yaml").summary
    assert summary["cost"]["lostWork"]["preemption"]["pods"] == 6
    assert summary["waste"]["podsPreempted"] == 4
    assert summary["cost"]["cpuHours"]["held"] == 0
