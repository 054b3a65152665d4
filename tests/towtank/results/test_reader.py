"""A result folder reads back as it was written, and a damaged one says what is wrong."""

import csv
import shutil
from dataclasses import replace

import pytest

from tests.support import RECORDINGS, run, scenario
from tests.towtank.results.commands import HOSTILE, hostile_scenario, towtank
from towtank.analysis.reader import SavedRun
from towtank.errors import RunError
from towtank.running.folder import ResultFolder
from towtank.running.session import PartialRunError, Session, complete
from towtank.scenario.fleet import plan

RACE = RECORDINGS / "admiralty" / "prebind-race.yaml"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(RACE, out=tmp_path_factory.mktemp("whole"))


@pytest.fixture
def folder(whole, tmp_path):
    return shutil.copytree(whole.folder, tmp_path / "run", ignore=shutil.ignore_patterns("*.html"))


def test_a_folder_reads_back(whole):
    saved = SavedRun(whole.folder)
    assert saved.summary == whole.summary
    assert list(saved.records()) == whole.records
    assert saved.pods["big"].scheduled == pytest.approx(whole.pod("big").scheduled, abs=0.001)
    assert [finding.detail for finding in saved.findings] == [finding.detail for finding in whole.findings]


def test_files_that_an_editor_saved_again_still_read(folder, whole):
    for name in ("summary.json", "pods.csv", "events.jsonl", "scenario.yaml"):
        path = folder / name
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert towtank("explain", folder, "big") == towtank("explain", whole.folder, "big")


def test_a_record_from_a_later_release_is_passed_over(folder, whole):
    with (folder / "events.jsonl").open("a") as file:
        file.write('{"type":"Invented","at":1}\n')
    assert list(SavedRun(folder).records()) == whole.records


@pytest.mark.parametrize("message", [HOSTILE, "+1", "'quoted", 'two\nlines, "quoted"', "null"])
def test_a_message_stays_text_in_the_csv_and_reads_back(whole, tmp_path, message):
    ResultFolder(tmp_path, whole.scenario, "virtual").complete(
        [replace(whole.pod("big"), message=message)], whole.summary
    )
    with (tmp_path / "pods.csv").open(newline="") as file:
        [row] = csv.DictReader(file)
    assert row["message"][0] not in "=+-@"
    assert SavedRun(tmp_path).pods["big"].message == message.replace("\x1b", "\\x1b")


def test_users_text_stays_text_in_the_terminal(tmp_path, whole):
    (tmp_path / "s.yaml").write_text(hostile_scenario().to_yaml())
    out = tmp_path / "run"
    for words in (("run", tmp_path / "s.yaml", "--out", out), ("explain", out, "web"), ("compare", whole.folder, out)):
        status, screen, _ = towtank(*words)
        assert status == 0
        assert "\x1b" not in screen
        assert words[0] == "compare" or "[red]@all`\\x1b[2J" in screen


@pytest.mark.parametrize(
    ("name", "damage", "complaint"),
    [
        ("summary.json", None, "is not a result folder"),
        ("summary.json", lambda text: text[:200], "summary.json is damaged"),
        ("summary.json", lambda text: "[]", "holds no summary"),
        ("summary.json", lambda text: text.replace('"p99": ', '"p99": "x", "y": '), "summary.json is damaged"),
        ("summary.json", lambda text: text.replace('"format": 1', '"format": 2'), "upgrade towtank"),
        ("pods.csv", None, "pods.csv: cannot be read"),
        ("pods.csv", lambda text: text[:-40], "pods.csv:2: the file is damaged"),
        ("pods.csv", lambda text: text.replace("big,0.000", "big,nan"), "pods.csv:2: created: every pod needs this"),
        ("pods.csv", lambda text: text.splitlines()[0], "has 0 of the run's 1 pods"),
        ("pods.csv", lambda text: text + text.splitlines()[1].replace("big", "total"), "remove any added row"),
        ("pods.csv", lambda text: text.replace("big", "Total"), "pods.csv:2: Total looks like a row of sums"),
        ("pods.csv", lambda text: text + "Grand total,,,3", "pods.csv:3: Grand total looks like a row of sums"),
        ("events.jsonl", None, "events.jsonl: cannot be read"),
        ("events.jsonl", lambda text: text[:-9], "the log is damaged"),
        ("events.jsonl", lambda text: "".join(text.splitlines(keepends=True)[:20]), "is cut short"),
    ],
)
def test_damage_gets_one_clear_message(folder, name, damage, complaint):
    path = folder / name
    path.write_text(damage(path.read_text())) if damage else path.unlink()
    for words in [("explain", folder, "big"), *([("compare", folder, folder)] if name != "events.jsonl" else [])]:
        status, screen, errors = towtank(*words)
        assert (status, screen, errors.count("\n")) == (2, "", 1)
        assert complaint in errors


def test_a_path_that_is_no_result_folder_gets_a_hint(folder):
    assert "no such result folder" in towtank("explain", folder / "nothing", "big")[2]
    assert "is a file" in towtank("explain", folder / "pods.csv", "big")[2]
    assert f"did you mean {folder}?" in towtank("explain", folder.parent, "big")[2]


def test_a_partial_result_is_shown_with_a_warning_but_never_passes_a_threshold(tmp_path, whole):
    def stop(session):
        if session.now > 30:
            raise RunError("interrupted")

    with pytest.raises(PartialRunError):
        complete(Session(plan(scenario(RACE)), out=tmp_path), stop)
    status, screen, errors = towtank("explain", tmp_path, "big")
    assert (status, "still waiting" in screen, "partial result (interrupted)" in errors) == (0, True, True)
    assert towtank("compare", whole.folder, tmp_path)[0] == 0
    status, _, errors = towtank("compare", whole.folder, tmp_path, "--threshold", "10")
    assert (status, "cannot be judged" in errors) == (2, True)


def test_a_killed_run_is_explained_as_far_as_its_log_goes(folder, whole):
    (folder / "summary.json").write_text('{"format": 1, "scenario": "x", "engine": "virtual", "partial": true}')
    (folder / "pods.csv").unlink()
    events = folder / "events.jsonl"
    events.write_text("\n".join(events.read_text().splitlines()[:40])[:-5])
    status, screen, errors = towtank("explain", folder, "big")
    assert (status, "still waiting" in screen, "it was killed" in errors) == (0, True, True)
    status, _, errors = towtank("compare", whole.folder, folder)
    assert (status, "it was killed" in errors) == (2, True)
