"""`towtank compare`."""

import json

import pytest

from tests.support import RECORDINGS, run
from tests.towtank.results.commands import towtank
from towtank.importing.assembly import write_observed
from towtank.scenario.fleet import plan

BLOCKED = RECORDINGS / "admiralty" / "missing-status-blocked.yaml"
SMALL = """
targets: [{name: eu, count: 2, nodes: [{name: node, allocatable: {cpu: 4}}]}]
workload: [{name: web, requests: {cpu: 1}}]
events: [{at: 9s, cluster: eu, failBinds: 1}]
"""


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    return run(BLOCKED, out=tmp_path_factory.mktemp("broken"))


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    return run(BLOCKED, with_=["chaperon-failure-status"], out=tmp_path_factory.mktemp("mended"))


def compared(a, b):
    return json.loads(towtank("compare", a, b, "--json")[1])


def test_it_shows_what_differed_and_what_came_of_it(broken, mended):
    data = compared(broken.folder, mended.folder)
    assert data["inputs"] == [{"path": "with chaperon-failure-status", "a": "off", "b": "on"}]
    assert data["metrics"]["queue-p99"] == {
        "a": broken.summary["queueLatency"]["p99"],
        "b": mended.summary["queueLatency"]["p99"],
    }
    assert data["metrics"]["throughput"]["b"] > data["metrics"]["throughput"]["a"]
    assert {"check": "missing-status", "a": 1, "b": 0, "came": [], "went": ["urgent"]} in data["findings"]
    assert (data["causes"][0]["cause"], data["causes"][0]["b"]) == ("missing-status", 0)
    screen = towtank("compare", broken.folder, mended.folder)[1]
    assert all(words in screen for words in ("chaperon-failure-status", "throughput", "API calls", "urgent"))


def test_inputs_are_matched_by_name_and_one_insertion_is_one_difference(tmp_path):
    run(SMALL, out=tmp_path / "a")
    other = SMALL.replace("{cpu: 1}", "{cpu: 2}").replace("events: [", "events: [{at: 1s, deletePod: web}, ")
    run(other, out=tmp_path / "b", seed=2, settings={"poll-interval": "2s"})
    assert {each["path"]: (each["a"], each["b"]) for each in compared(tmp_path / "a", tmp_path / "b")["inputs"]} == {
        "seed": ("1", "2"),
        "settings.poll-interval": ("", "2s"),
        "workload[web].requests.cpu": ("1", "2"),
        "events[0]": ("", "{at: 1s, deletePod: web}"),
    }


def test_the_threshold_fails_only_a_regression(broken, mended):
    assert towtank("compare", mended.folder, broken.folder)[0] == 0
    assert towtank("compare", broken.folder, broken.folder, "--threshold", "0")[0] == 0
    assert towtank("compare", broken.folder, mended.folder, "--threshold", "10%")[0] == 0
    status, screen, _ = towtank("compare", mended.folder, broken.folder, "--threshold", "10%")
    assert status == 1
    assert "queue latency p99 (s) went from" in screen
    assert "missing-status went from 0 to 1 finding" in screen


def test_the_threshold_is_a_percentage_of_the_named_metric(broken, mended):
    growth = 100 * (broken.summary["queueLatency"]["p99"] / mended.summary["queueLatency"]["p99"] - 1)
    judged = ("compare", mended.folder, broken.folder, "--metric", "queue-p99", "--threshold")
    assert (towtank(*judged, growth - 1)[0], towtank(*judged, growth + 1)[0]) == (1, 0)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--threshold", "lots"], "a percentage such as 10%"),
        (["--threshold", "nan"], "a percentage such as 10%"),
        (["--threshold", "5", "--metric", "queue-p98"], "did you mean"),
        (["--threshold", "5", "--metric", "makespan"], "not known for both runs"),
        (["--metric", "queue-p99"], "add one"),
        (["--json", "--markdown"], "choose one"),
    ],
)
def test_a_bad_flag_is_refused(broken, flags, complaint):
    status, screen, errors = towtank("compare", broken.folder, broken.folder, *flags)
    assert (status, screen, complaint in errors) == (2, "", True)


def test_markdown_keeps_users_text_inert(tmp_path):
    run(SMALL, out=tmp_path / "a")
    run(SMALL.replace("name: web,", 'name: web, annotations: {a: "@all | <b>`x`\\n# y"},'), out=tmp_path / "b")
    text = towtank("compare", tmp_path / "a", tmp_path / "b", "--markdown")[1]
    assert "| `workload[web].annotations` | - | `` {a: @all \\| <b>`x`\\n# y} `` |" in text
    assert "| pods scheduled | 1 | 1 |  |" in text


def test_an_observed_incident_is_compared_on_what_it_has(broken, tmp_path):
    rows, end = list(broken.pods.values()), broken.summary["modelSeconds"]
    write_observed(tmp_path, plan(broken.scenario), rows, [], end)
    data = compared(tmp_path, broken.folder)
    assert data["inputs"] == [{"path": "engine", "a": "observed", "b": "virtual"}]
    assert data["metrics"]["api-calls"]["a"] is None
    assert data["metrics"]["scheduling-p50"]["a"] == data["metrics"]["scheduling-p50"]["b"]
    assert "n/a" in towtank("compare", tmp_path, broken.folder, "--report", tmp_path / "c.html")[1]
    assert "observed incident" in towtank("explain", tmp_path, "urgent")[2]


def test_the_report_replaces_an_earlier_comparison_and_nothing_else(broken, mended, tmp_path):
    for _ in range(2):
        assert towtank("compare", broken.folder, mended.folder, "--report", tmp_path / "c.html")[0] == 0
    own = broken.folder / "report.html"
    before = own.read_bytes()
    status, _, errors = towtank("compare", broken.folder, mended.folder, "--report", own)
    assert (status, "is not a comparison page" in errors, own.read_bytes() == before) == (2, True, True)
