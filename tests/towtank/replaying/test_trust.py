"""Observed and replayed waits are measured alike, and each test of the model can fail."""

import math

import pytest

import towtank
from tests.towtank.replaying.dumps import Job, at, short_forecasts, write_dump  # noqa: F401
from towtank.importing.history import History, ObservedJob
from towtank.replaying.plays import Play, PlayedJob, Stint
from towtank.replaying.trust import judge
from towtank.replaying.waits import Measure

HOUR = 3600


def failed_tests(teams, impossible=()):
    """Each team has pairs of an observed and a replayed wait. With None, the replay never runs the job."""
    pairs = {f"{team}-{index}": (team, *pair) for team, each in teams.items() for index, pair in enumerate(each)}
    seen = [ObservedJob(name, name, team, team, 0, wait, "finished") for name, (team, wait, _) in pairs.items()]
    played = {
        name: PlayedJob(team, 0, "stuck", wait)
        if again is None
        else PlayedJob(team, 0, "finished", stints=[Stint(0, again)])
        for name, (team, wait, again) in pairs.items()
    }
    history = History(0, 100 * HOUR, seen, impossible=impossible)
    measure = Measure(history)
    replayed = measure.as_dumped([Play({"modelSeconds": 100 * HOUR, "teams": {}}, played, {})])
    names = ["possible", "done", "all", "teams", "jobs"]
    return [name for name, test in zip(names, judge(history, measure, replayed).tests, strict=True) if not test.passed]


@pytest.mark.parametrize(
    ("teams", "failed"),
    [
        ({"a": [(100, 114)] * 5}, []),
        ({"a": [(100, 116)] * 5}, ["all"]),
        # A dump has whole seconds.
        ({"a": [(0, 1.5)] * 5}, []),
        # The two teams' errors cancel in the mean of all.
        ({"a": [(100, 130)] * 5, "b": [(100, 70)] * 5}, ["teams"]),
        # The right waits, for the wrong jobs.
        ({"a": [(0, 200), (200, 0)] * 3}, ["jobs"]),
        # The mean of all is 2 h, of which 5% is 6 min.
        ({"a": [(4 * HOUR, 4 * HOUR)] * 5, "b": [(10, 300)] * 5}, []),
        ({"a": [(4 * HOUR, 4 * HOUR)] * 5, "b": [(10, 600)] * 5}, ["teams"]),
        # Two teams of one job swap places, and are right together. If both are late, they are not.
        ({"a": [(100, 100)] * 8, "b": [(10, 60)], "c": [(60, 10)]}, []),
        ({"a": [(100, 100)] * 8, "b": [(10, 60)], "c": [(10, 60)]}, ["teams"]),
        ({"a": [(100, 100)] * 50 + [(100, None)]}, ["done"]),
    ],
)
def test_the_rule(teams, failed):
    assert failed_tests(teams) == failed


def test_an_impossible_history_is_not_trusted_however_well_the_waits_agree():
    assert failed_tests({"a": [(100, 100)]}, ["Two jobs ran on the quota of one."]) == ["possible"]


@pytest.mark.parametrize(("until", "waited"), [(5, 0), (15, 5), (30, 12), (50, 20), (math.inf, 10 + 61 - 40)])
def test_a_wait_ends_at_the_last_start_and_leaves_out_earlier_admissions(until, waited):
    job = PlayedJob(created=10, stints=[Stint(20, started=21, ready=22, evicted=40), Stint(59, started=60, ready=61)])
    assert job.waited(until) == waited


def test_a_job_that_still_waits_is_cut_at_the_dumps_end_on_both_sides(tmp_path):
    jobs = [Job("ads", 0, 1, None), Job("ads", 20, None, None), Job("web", 0, 1, 100)]
    result = towtank.replay(write_dump(tmp_path / "dump.json", jobs), seeds=2)
    ads = result["teams"]["ads/main"]
    assert ads["observed"] == {"mean": (1 + 80) / 2, "p95": 80}
    assert ads["replayed"] == pytest.approx(ads["observed"], abs=1)
    assert result["trusted"]
    [pending] = result["pending"]
    assert (pending["namespace"], pending["name"], list(pending["start"])) == ("ads", "job-1", ["p10", "p50", "p90"])
    assert result["causes"]["ads/main"][0]["title"] == "Queue quota"


def test_a_job_that_ran_before_the_window_waits_for_nothing(tmp_path):
    dump = write_dump(tmp_path / "dump.json", [Job("ads", 0, 1, 100), Job("web", 60, 61, 90)])
    result = towtank.replay(dump, since=at(50), seeds=1)
    assert result["teams"]["ads/main"] == {"observed": {"mean": 0, "p95": 0}, "replayed": {"mean": 0, "p95": 0}}


def test_two_jobs_on_the_quota_of_one_are_not_trusted_and_the_missed_job_is_named(tmp_path):
    result = towtank.replay(write_dump(tmp_path / "dump.json", [Job("ads", 0, 1, 100), Job("ads", 5, 6, 100)]), seeds=2)
    assert not result["trusted"]
    assert result["impossible"]
    assert [miss["name"] for miss in result["misses"]] == ["job-1"]


def test_a_job_that_can_never_start_does_not_hide_what_the_replay_misses(tmp_path):
    too_large, unexplained = Job("ads", 0, None, None, gpus=8), Job("ads", 10 * HOUR, 10 * HOUR + 600, 11 * HOUR)
    result = towtank.replay(write_dump(tmp_path / "dump.json", [too_large, unexplained]), seeds=1)
    assert not result["trusted"]
    assert [miss["name"] for miss in result["misses"]] == ["job-1"]
