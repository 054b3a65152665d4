"""`towtank explain`."""

import json

import pytest

from tests.support import RECORDINGS, run
from tests.towtank.results.commands import towtank
from towtank.errors import InputError
from towtank.report.story import story_text


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return run("fleet", targets=50, out=tmp_path_factory.mktemp("wide"))


def test_the_story_of_the_race_names_the_stale_read_and_its_cure():
    story = " ".join(story_text(run(RECORDINGS / "admiralty" / "prebind-race.yaml").records, "big").split())
    assert "scheduled on pool (node large)" in story
    assert "--with prebind-ignores-stale" in story
    steps = ["no fit at", "reserved at", "its reservation ran out", "allowed at", "STALE READ", "bound at"]
    assert sorted(steps, key=story.index) == steps


def test_a_queued_pod_is_told_whom_it_queued_behind_and_which_target_held_them():
    records = run(RECORDINGS / "admiralty" / "missing-status-blocked.yaml").records
    story = " ".join(story_text(records, "web-3").split())
    assert "Queued behind urgent" in story
    assert "Missing status, queued: Filter waited on bare" in story


@pytest.mark.parametrize("pod", ["train-0", "urgent", "web-1"])
def test_fifty_targets_fold_into_a_screenful(wide, pod):
    story = story_text(wide.records, pod)
    assert "and 48 alike" in story
    assert len(story.splitlines()) <= 45


def test_a_pod_that_is_retried_for_hours_still_fits_a_screen():
    result = run("""
        until: 2h
        targets: [{name: eu, count: 2, nodes: [{name: node, allocatable: {cpu: 4}}]}]
        workload: [{name: huge, requests: {cpu: 64}}]
    """)
    assert result.pod("huge").attempts > 50
    assert len(story_text(result.records, "huge").splitlines()) <= 25


def test_verdicts_and_scores_come_on_request(wide):
    brief, full = (towtank("explain", wide.folder, "web-1", *flags)[1] for flags in ((), ("--attempts",)))
    assert "NodeResourcesFit" not in brief
    assert all(words in full for words in ("Filter: ", "PreBind: ", "Score ", "NodeResourcesFit"))


def test_the_json_has_causes_that_add_up_and_every_target(wide):
    story = json.loads(towtank("explain", wide.folder, "train-0", "--json")[1])
    row = wide.pod("train-0")
    assert story["waited"] == pytest.approx(row.scheduled - row.created, abs=1e-5)
    assert sum(cause["seconds"] for cause in story["causes"]) == pytest.approx(story["waited"], abs=1e-9)
    assert len(story["attempts"]) == row.attempts
    assert sum(len(group["names"]) for group in story["targets"]) == 50


def test_without_a_pod_it_takes_the_slowest(wide):
    slowest = max(wide.pods.values(), key=lambda row: row.scheduling_latency(wide.summary["modelSeconds"]))
    assert towtank("explain", wide.folder)[1].startswith(f"{slowest.name}:")


@pytest.mark.parametrize(("pod", "meant"), [("urgnet", "urgent"), ("train", "train-0"), ("web-2-a1b2c", "web-2")])
def test_an_unknown_pod_gets_a_suggestion(wide, pod, meant):
    assert towtank("explain", wide.folder, pod) == (
        2,
        "",
        f'towtank: the run has no pod "{pod}"; did you mean "{meant}"?\n',
    )


def test_an_empty_log_has_no_story():
    with pytest.raises(InputError, match="has no pod"):
        story_text([], "web")


def test_attempts_are_a_table_whose_columns_line_up(wide):
    lines = story_text(wide.records, "train-0").splitlines()
    [heading] = [index for index, line in enumerate(lines) if line.split()[:3] == ["#", "start", "took"]]
    assert lines[heading + 1].index("PodAdd") == lines[heading].index("woken by")


def test_the_screen_gives_like_findings_one_line_with_a_count(tmp_path):
    screen = " ".join(towtank("run", "starvation", "--out", tmp_path)[1].split())
    found = run("starvation").found("starvation")
    assert screen.count(" starved: ") < len(found)
    assert "like this: job-" in screen
