import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import towtank
from towtank import log
from towtank.analysis.reader import SavedRun
from towtank.analysis.repeats import Repeated, Repeats
from towtank.errors import InputError
from towtank.scenario.load import load_scenario

CASE = Path(__file__).parents[2] / "cases" / "growth" / "log-growth.yaml"


def backlog(pods, out):
    data = load_scenario(str(CASE)).to_data()
    data["workload"][0]["count"] = pods
    return towtank.run(data, out=out)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return backlog(160, tmp_path_factory.mktemp("backlog"))


def test_the_log_of_a_backlog_grows_with_its_pods_and_not_with_their_attempts(large, tmp_path):
    small = backlog(80, tmp_path)
    attempts = [sum(pod.attempts for pod in run.pods.values()) for run in (small, large)]
    sizes = [(run.folder / "events.jsonl").stat().st_size for run in (small, large)]
    assert attempts[1] > 3.5 * attempts[0]
    assert sizes[1] < 2.3 * sizes[0]


def test_the_saved_log_reads_back_as_it_happened(large):
    shares = []
    assert list(SavedRun(large.folder).records(shares.append)) == large.records
    assert shares[:3] == [lines / large.summary["logRecords"] for lines in (1, 1001, 2001)]
    assert len((large.folder / "events.jsonl").read_text().splitlines()) == 1 + large.summary["logRecords"]


def test_a_killed_run_is_read_as_far_as_it_goes_and_a_gap_is_an_error(large, tmp_path):
    shutil.copytree(large.folder, tmp_path, dirs_exist_ok=True)
    summary = {key: large.summary[key] for key in ("format", "scenario", "engine")}
    (tmp_path / "summary.json").write_text(json.dumps(summary | {"partial": True}))
    lines = (tmp_path / "events.jsonl").read_text().splitlines(keepends=True)
    count = next(number for number, line in enumerate(lines) if '"Repeated"' in line)
    (tmp_path / "events.jsonl").write_text("".join(lines[: count + 2])[:-9])
    read = list(SavedRun(tmp_path).records())
    assert read == large.records[: count - 1 + json.loads(lines[count])["count"]]
    (tmp_path / "events.jsonl").write_text(lines[0] + lines[count])
    with pytest.raises(InputError, match=r"events\.jsonl:2: the log is damaged: it repeats"):
        list(SavedRun(tmp_path).records())


def wave(at, attempts, odd, outcome):
    """Thirty pods are tried. One of them has another outcome."""
    for index in range(30):
        about = (at, "c", "default", f"p{index}", f"p{index}")
        attempts[index] += 1 + (index == odd and outcome == "twice")
        yield log.CycleStarted(*about, attempts[index])
        if index == odd and outcome == "placed":
            yield log.CycleEnded(*about, "node")
            continue
        yield log.CycleEnded(*about, "", "Unschedulable", outcome if index == odd else "no room")
        yield log.Queued(*about, "none" if (index, outcome) == (odd, "deleted") else "unschedulable", "Failure")
        yield log.Drained(at, "c") if (index, outcome) == (odd, "apart") else log.CycleFreed(*about)


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 30), st.sampled_from(["placed", "deleted", "twice", "apart", "tainted"]))))
def test_any_waves_of_attempts_unfold_to_themselves(oddities):
    attempts, writer, reader = [0] * 30, Repeats(), Repeats()
    waves = [list(wave(float(at), attempts, *odd)) for at, odd in enumerate([(30, "")] * 3 + oddities[:6])]
    folded = [record for each in waves for record in writer.fold(each)]
    assert [each for record in folded for each in reader.unfold(record)] == [each for one in waves for each in one]
    assert any(isinstance(record, Repeated) for record in folded)
