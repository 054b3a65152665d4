"""Result folders stay whole and apart when runs overlap, the disk fills up, or a run is killed."""

import csv
import gzip
import io
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import towtank as api
from tests.support import run, scenario
from tests.towtank.files.test_output import files_limited_to
from tests.towtank.results.commands import HOSTILE, towtank
from towtank.analysis.reader import SavedRun
from towtank.errors import InputError
from towtank.running.folder import ResultFolder
from towtank.running.session import Session
from towtank.scenario.fleet import plan

FILES = ["events.jsonl", "pods.csv", "report.html", "scenario.yaml", "summary.json"]
# Each child waits until all have started up, so that they really ask for a folder at the same moment.
EIGHT_AT_ONCE = """
import os, sys
import towtank.cli, towtank.cli.run, towtank.report.run
gate, opener = os.pipe()
for seed in range(1, 9):
    if not os.fork():
        os.close(opener)
        os.read(gate, 1)
        sys.argv = ["towtank", "run", "healthy", f"--seed={seed}"]
        towtank.cli.main()
os.close(opener)
sys.exit(any([os.wait()[1] for _ in range(8)]))
"""
KILLED = """
import os, signal, sys, towtank
class Killer(towtank.Plugin):
    def pre_filter(self, state, pod):
        if pod.name == "late":
            os.kill(os.getpid(), signal.SIGKILL)
towtank.run(
    {"targets": [{"name": "a", "nodes": [{"name": "n", "allocatable": {"cpu": 4, "memory": "8Gi"}}]}]},
    towtank.pod("quick"), towtank.pod("vast", requests={"cpu": 64}), towtank.pod("late", at="100s"),
    towtank.plugin(Killer, "proxy"), out=sys.argv[1], compress=sys.argv[2] == "True",
)
"""


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run("healthy", out=tmp_path_factory.mktemp("whole"))


def test_eight_runs_started_at_once_leave_eight_whole_folders(tmp_path):
    subprocess.run([sys.executable, "-c", EIGHT_AT_ONCE], cwd=tmp_path, check=True, stdout=subprocess.DEVNULL)
    saved = [SavedRun(folder) for folder in (tmp_path / "runs").iterdir()]
    assert sorted(each.summary["seed"] for each in saved) == list(range(1, 9))
    for each in saved:
        assert names_in(each.path) == FILES
        assert int(each.scenario_data.get("seed", 1)) == each.summary["seed"]
        assert len(list(each.records())) == each.summary["logRecords"]


@pytest.mark.parametrize(
    "command",
    [("run", "healthy"), ("search", "healthy", "--workers=0"), ("sweep", "healthy", "--vary=targets=2,3")],
    ids=lambda command: command[0],
)
def test_no_command_takes_over_the_folder_of_a_live_run(tmp_path, command):
    live = Session(plan(scenario("prebind-race")), out=tmp_path)
    status, _, errors = towtank(*command, "--out", tmp_path)
    assert (status, f"{tmp_path} is in use" in errors) == (2, True)
    assert live.close().summary["scenario"] == SavedRun(tmp_path).scenario_data["name"] == "prebind-race"


def test_what_file_managers_and_a_full_disk_left_does_not_block_a_retry(tmp_path):
    for name in (".DS_Store", "Thumbs.db", "summary.json"):
        (tmp_path / name).touch()
    assert towtank("run", "healthy", "--out", tmp_path)[0] == 0
    assert names_in(tmp_path) == [".DS_Store", "Thumbs.db", *FILES]


@pytest.mark.parametrize(
    ("size", "status", "name"), [(10, 2, "summary.json"), (30_000, 3, "events.jsonl"), (1_000_000, 3, "report.html")]
)
def test_a_file_that_does_not_fit_is_named_and_never_left_half_written(tmp_path, size, status, name):
    with files_limited_to(size):
        ended = towtank("run", "healthy", "--out", tmp_path)
    assert (ended[0], f"cannot write {tmp_path / name}: File too large" in ended[2]) == (status, True)
    assert set(names_in(tmp_path)) <= set(FILES) - {"report.html"}
    if status == 3:
        saved = SavedRun(tmp_path)
        assert saved.partial == (name == "events.jsonl")
        assert len(list(saved.records())) == saved.summary["logRecords"]
    assert towtank("run", "healthy", "--out", tmp_path)[0] == 0


def test_a_comparison_that_does_not_fit_keeps_the_earlier_page(tmp_path, whole):
    words = ("compare", whole.folder, whole.folder, "--report", page := tmp_path / "page.html")
    towtank(*words)
    before = page.read_bytes()
    with files_limited_to(1000):
        status, _, errors = towtank(*words)
    assert (status, str(page) in errors, page.read_bytes() == before) == (2, True, True)


@pytest.mark.parametrize("compress", [False, True])
def test_a_run_that_got_sigkill_is_explained_and_its_folder_can_be_used_again(tmp_path, compress):
    assert subprocess.run([sys.executable, "-c", KILLED, tmp_path, str(compress)]).returncode == -signal.SIGKILL
    [log] = tmp_path.glob("events.*")
    # A kill can also come in the middle of a write.
    for content in (log.read_bytes(), log.read_bytes()[:-20]):
        log.write_bytes(content)
        for words, pod in (((), "vast"), (("quick",), "quick")):
            status, screen, errors = towtank("explain", tmp_path, *words)
            assert (status, pod in screen.splitlines()[0], "it was killed" in errors) == (0, True, True)
    assert towtank("run", "healthy", "--out", tmp_path)[0] == 0
    assert names_in(tmp_path) == FILES


def test_a_compressed_log_is_standard_gzip_and_reads_like_a_plain_one(tmp_path, whole):
    assert towtank("run", "healthy", "--compress", "--out", tmp_path)[0] == 0
    log = tmp_path / "events.jsonl.gz"
    assert gzip.decompress(log.read_bytes()) == (whole.folder / "events.jsonl").read_bytes()
    assert towtank("explain", tmp_path) == towtank("explain", whole.folder)
    again = api.run("healthy", out=tmp_path, compress=True, keep_log=False)
    assert again.log(api.log.Submitted) == whole.log(api.log.Submitted) != []
    log.write_bytes(log.read_bytes()[:-20])
    assert "events.jsonl.gz is cut short" in towtank("explain", tmp_path)[2]


@pytest.mark.parametrize(("flags", "name"), [((), "events.jsonl.gz"), (("--no-compress",), "events.jsonl")])
def test_a_large_log_is_compressed_unless_that_is_turned_off(tmp_path, whole, monkeypatch, flags, name):
    monkeypatch.setattr("towtank.running.folder._LARGE_LOG", 5000)
    assert towtank("run", "healthy", *flags, "--out", tmp_path)[0] == 0
    assert names_in(tmp_path) == [name, *FILES[1:]]
    assert list(SavedRun(tmp_path).records()) == whole.records


def test_csv_files_keep_no_escape_codes(tmp_path, whole):
    with ResultFolder(tmp_path, whole.scenario, "virtual") as folder:
        folder.complete([replace(pod, message=f"{HOSTILE}\x9b\r") for pod in whole.pods.values()], whole.summary)
    text = (tmp_path / "pods.csv").read_bytes().decode()
    assert "\\x1b[2J" in text
    assert not set(text) & set("\x1b\x9b\r")


def saved_again(whole, folder, *, header=str, cell=str, separator=",", above="", below=""):
    shutil.copy(whole.folder / "summary.json", folder)
    first, *rows = csv.reader(io.StringIO((whole.folder / "pods.csv").read_text()))
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([map(header, first), *(map(cell, row) for row in rows)])
    (folder / "pods.csv").write_text(above + text.getvalue() + below)
    return SavedRun(folder).pods


@pytest.mark.parametrize(
    "habit",
    [
        {"header": lambda name: name.replace("_", " ").capitalize()},
        {"header": str.upper, "separator": "\t"},
        {"cell": " {} ".format},
        {"separator": ";", "cell": lambda text: text.replace(".", ",") if text[:1].isdigit() else text},
        {"above": "Pods of Monday's run\n\n", "below": ",,,\n  \n"},
    ],
    ids=["words", "tabs", "padded", "decimal-commas", "title"],
)
def test_pods_csv_reads_the_same_however_it_was_saved_again(whole, tmp_path, habit):
    assert saved_again(whole, tmp_path, **habit) == SavedRun(whole.folder).pods


def test_a_column_that_is_missing_from_pods_csv_is_named(whole, tmp_path):
    with pytest.raises(InputError, match=r"pods\.csv:1: the header has no column first_attempt"):
        saved_again(whole, tmp_path, header=lambda name: name.replace("first_attempt", "tried"))


def test_a_pod_named_total_is_not_a_row_of_sums(tmp_path):
    assert list(SavedRun(api.run("idle", api.pod("total"), out=tmp_path).folder).pods) == ["total"]
