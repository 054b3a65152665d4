"""What `towtank replay` writes, and the other kinds of history that it takes."""

import json
import signal
from pathlib import Path

import pytest
import yaml

import towtank
from tests.towtank.replaying.dumps import Job, cluster_queue, local_queue, short_forecasts, write_dump  # noqa: F401
from tests.towtank.report.test_pages import PHONE, browser, tab  # noqa: F401
from tests.towtank.results import commands
from towtank.cli.progress import StatusLine
from towtank.errors import RunError
from towtank.replaying import plays
from towtank.replaying.forecast.futures import Futures

INCIDENT = Path(__file__).parents[1] / "importing" / "dumps"
JOBS = [Job("ads", 0, 1, 60), Job("ads", 10, 61, None), Job("ads", 70, None, None), Job("web", 5, 6, 90)]


def test_the_folder_has_the_figures_and_scenarios_that_run_and_is_replaced(tmp_path):
    dump, out = write_dump(tmp_path / "dump.json", JOBS), tmp_path / "out"
    towtank.replay(dump, load=2, seeds=1, out=out)
    assert len(towtank.run(out / "changed.yaml").jobs) == 2 * len(JOBS)
    result = towtank.replay(dump, seeds=1, out=out)
    assert sorted(path.name for path in out.iterdir()) == ["replay.json", "report.html", "scenario.yaml"]
    assert json.loads((out / "replay.json").read_text()) == result
    assert list(result["teams"]["web/main"]) == ["observed", "replayed"]
    assert len(towtank.run(out / "scenario.yaml").jobs) == len(JOBS)


def test_a_provisional_answer_goes_to_standard_error_and_leaves_the_verdict_alone(tmp_path, monkeypatch):
    change = tmp_path / "hold.yaml"
    change.write_text(yaml.safe_dump(local_queue("web", stopPolicy="Hold")))
    dump = write_dump(tmp_path / "dump.json", [JOBS[0], JOBS[3]])
    monkeypatch.setattr(StatusLine, "is_brief", False)
    flags = ("--apply", change, "--seeds=2", "--threshold=10%", "--out", tmp_path / "out")
    status, screen, errors = commands.towtank("replay", dump, *flags)
    assert (status, "The change fails" in screen, "Provisional" in screen) == (1, True, False)
    title, _, whole, stopped, *_ = errors[errors.index("Provisional") :].splitlines()
    assert title == "Provisional waits, from 1 of 2 seeds"
    assert (whole.split()[0], stopped.split()[0], "≥" in stopped) == ("all", "web/main", True)
    assert "a shorter wait is no gain" in " ".join(errors.split())


def test_a_provisional_answer_says_that_jobs_still_waited(tmp_path, monkeypatch):
    monkeypatch.setattr(StatusLine, "is_brief", False)
    dump = write_dump(tmp_path / "dump.json", JOBS)
    _, screen, errors = commands.towtank("replay", dump, "--seeds=2", "--out", tmp_path / "out")
    for text in (screen, errors):
        assert "1 job still waited. On both sides, waits count until the dump's end." in " ".join(text.split())


def terminate(*_):
    signal.raise_signal(signal.SIGTERM)


def fail():
    raise RunError("it broke")


def stop_after(monkeypatch, count, stop=terminate):
    """So many plays end well, and `stop` is called in the next."""
    play, left = plays.play, iter(range(count))
    monkeypatch.setattr(plays, "play", lambda *given: stop() if next(left, None) is None else play(*given))


def harmless_change(tmp_path):
    """The words of a command whose change passes the gate, on two seeds of two plays each."""
    (tmp_path / "more.yaml").write_text(yaml.safe_dump(cluster_queue("web", gpus=8)))
    dump = write_dump(tmp_path / "dump.json", JOBS)
    return "replay", dump, "--apply", tmp_path / "more.yaml", "--seeds=2", "--threshold=10%", "--out", tmp_path / "out"


@pytest.mark.parametrize(("stop", "problem"), [(terminate, "interrupted"), (fail, "it broke")])
def test_a_replay_that_is_cut_short_writes_its_complete_seeds(tmp_path, monkeypatch, stop, problem):
    stop_after(monkeypatch, 3, stop)
    status, screen, errors = commands.towtank(*harmless_change(tmp_path))
    data = json.loads((tmp_path / "out" / "replay.json").read_text())
    assert (status, data["partial"], data["problem"], data["seeds"], data["pending"]) == (3, True, problem, [1], None)
    assert errors.endswith(f"towtank: {problem}; the results so far are in {tmp_path / 'out'}, marked partial\n")
    for text in (screen, (tmp_path / "out" / "report.html").read_text()):
        assert f"Partial result. The replay stopped early: {problem}. It has 1 of 2 seeds" in text
        assert "The change does not pass" in text


def test_a_replay_that_lacks_only_its_forecast_keeps_its_figures_but_does_not_pass(tmp_path, monkeypatch):
    words, index = harmless_change(tmp_path), tmp_path / "out" / "replay.json"
    assert commands.towtank(*words)[0] == 0
    whole = json.loads(index.read_text())
    monkeypatch.setattr(Futures, "play_all", terminate)
    status, markdown, _ = commands.towtank(*words, "--markdown")
    cut = json.loads(index.read_text())
    assert {key for key in cut if cut[key] != whole.get(key)} == {"partial", "problem", "pending", "regressions"}
    assert (status, "have no forecast" in markdown, "passes" in markdown) == (3, True, False)


@pytest.mark.parametrize("has_earlier", [False, True])
def test_without_a_complete_seed_nothing_is_written_and_the_message_says_so(tmp_path, monkeypatch, has_earlier):
    words, out = harmless_change(tmp_path), tmp_path / "out"
    if has_earlier:
        towtank.replay(words[1], seeds=1, out=out)
    before = {path: path.read_bytes() for path in out.glob("*")}
    stop_after(monkeypatch, 1)
    status, screen, errors = commands.towtank(*words)
    earlier = f", and {out} still holds an earlier result" if has_earlier else ""
    assert (status, screen, errors) == (3, "", f"towtank: interrupted; nothing was written{earlier}\n")
    assert {path: path.read_bytes() for path in out.glob("*")} == before


def test_the_plays_have_a_pace_only_once_each_side_is_played_and_name_what_follows(tmp_path, monkeypatch):
    news = []
    monkeypatch.setattr(StatusLine, "progress", lambda _, *told, then="": news.append((*told, then)))
    commands.towtank(*harmless_change(tmp_path))
    replaying = [told[1:] for told in news if told[0] == "Replaying"]
    assert {then for _, _, then in replaying} == {"the forecast"}
    paced = [(share, detail) for share, detail, _ in replaying if share is not None]
    assert {detail.partition(" at ")[0] for _, detail in paced} == {"play 3 of 4", "play 4 of 4"}
    assert all(0.5 <= share < 1 for share, _ in paced)


def test_an_incident_of_admiralty_replays(tmp_path):
    dumps = [f"hub={INCIDENT}/source.yaml", f"eu={INCIDENT}/eu.yaml", f"us={INCIDENT}/us.json"]
    status, screen, _ = commands.towtank("replay", *dumps, "--seeds=2", "--out", tmp_path)
    assert status == 0
    assert screen.startswith("3 jobs of 1 team")
    assert "Missing status" in screen


def test_the_page_fits_a_phone_and_shows_a_files_name_as_text(tmp_path, browser):  # noqa: F811
    change = tmp_path / '<img src=x onerror="window.hit=1">.yaml'
    change.write_text(yaml.safe_dump(local_queue("web", stopPolicy="Hold")))
    towtank.replay(write_dump(tmp_path / "dump.json", JOBS), apply=change, seeds=2, threshold=10, out=tmp_path / "out")
    with tab(browser) as (show, _):
        page = show(tmp_path / "out" / "report.html")
        page.set_viewport_size({"width": PHONE, "height": 800})
        page.wait_for_function(f"document.documentElement.scrollWidth <= {PHONE}")
        text = page.inner_text("main")
        assert page.locator("main img").count() == 0
    for words in ("web/main is stopped", change.name, "observed", "replayed", "changed", "ads/job-2"):
        assert words in text
