"""What `towtank replay` writes, and the other kinds of history that it takes."""

import json
from pathlib import Path

import yaml

import towtank
from tests.towtank.replaying.dumps import Job, local_queue, short_forecasts, write_dump  # noqa: F401
from tests.towtank.report.test_pages import PHONE, browser, tab  # noqa: F401
from tests.towtank.results import commands
from towtank.cli.progress import StatusLine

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
