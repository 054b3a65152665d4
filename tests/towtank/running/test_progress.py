from types import SimpleNamespace

import pytest

from towtank.cli import progress
from towtank.cli.progress import Stage, StatusLine
from towtank.clusters.fleet.engine import VirtualEngine
from towtank.running.session import Session
from towtank.scenario.fleet import plan
from towtank.scenario.model import Scenario


@pytest.mark.parametrize(
    ("stage", "now", "line"),
    [
        # A quarter took 10 s, so the whole takes 40 s.
        (Stage("Reading", 100, 110, 0.25), 110, "Reading: 25%, about 30 s left"),
        (Stage("Reading", 100, 110, 0.25), 125, "Reading: 25%, about 15 s left"),
        (Stage("Reading", 100, 110, 0.25), 150, "Reading: 25%, 50 s so far"),
        (Stage("", 0, 60, 0.1, "1 of 10 runs"), 60, "1 of 10 runs, about 9 min left"),
        (Stage("", 0, 3600, 0.25, "1 of 4 runs"), 3600, "1 of 4 runs, about 3.0 h left"),
        (Stage("", 0, 0, 0.0, "0 of 4 runs"), 20, "0 of 4 runs, 20 s so far"),
        (Stage("Checking", 0, 0), 5, "Checking: 5 s so far"),
        (Stage("Playing", 0, 9, 0.9, then="the forecast"), 9, "Playing: 90%, about 1 s left; then the forecast"),
    ],
)
def test_the_time_left_follows_from_the_pace(stage, now, line):
    assert stage.line(now) == line


def test_a_share_that_stands_still_gives_way_to_the_time_so_far(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(progress, "time", clock)
    status = StatusLine()
    for now in (20, 40):
        clock.monotonic = lambda now=now: now
        status.progress("Running", 0.8)
    assert capsys.readouterr().err == "Running: 80%, about 5 s left\nRunning: 80%, 40 s so far\n"


def test_a_backlog_counts_as_work_begun_once_work_finishes():
    target = {"name": "c", "nodes": [{"name": "n", "allocatable": {"cpu": 1}}]}
    work = {"name": "job", "cluster": "c", "count": 4, "requests": {"cpu": 1}, "runFor": "100s"}
    session = Session(plan(Scenario.parse({"apiVersion": "towtank/v1", "targets": [target], "workload": [work]})))
    session.engine = VirtualEngine(session.plan.fleet)
    shares = {}
    while not session.over:
        session.step()
        shares[session.recorder.open_work] = session.recorder.share_done(session.now)
    session.close()
    assert (shares[4], shares[3]) == (0, 0.5)


def test_a_note_shows_at_once_as_text_and_a_brief_command_shows_no_progress(capsys):
    with StatusLine() as status:
        status.count_runs(1, 2)
        status.note(["Provisional:", "team\x1b[2J"])
    assert capsys.readouterr() == ("", "Provisional:\nteam\\x1b[2J\n")


@pytest.mark.parametrize(("until", "shares"), [("1000s", [0.25, 0.5, 0.75, 0.99]), ("20s", [0.5, 0.99])])
def test_a_run_is_as_far_as_its_work_or_its_time_limit(until, shares):
    target = {"name": "c", "nodes": [{"name": "n", "allocatable": {"cpu": 1}}]}
    work = {"name": "job", "cluster": "c", "count": 4, "every": "10s", "runFor": "9.9s"}
    scenario = Scenario.parse({"apiVersion": "towtank/v1", "until": until, "targets": [target], "workload": [work]})
    # The pods finish at 10, 20, 30 and 40 s.
    seen = {}
    session = Session(plan(scenario))
    # A run's own steps are longer, and would pass over these moments.
    session.engine = VirtualEngine(session.plan.fleet)
    while not session.over:
        session.step()
        seen.setdefault((session.now + 0.05) // 10, []).append(session.recorder.share_done(session.now))
    session.close()
    assert [seen[tens][-1] for tens in range(1, len(shares) + 1)] == pytest.approx(shares, abs=0.1)
