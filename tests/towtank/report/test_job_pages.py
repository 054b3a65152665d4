"""The views of teams, queues and jobs in headless Chromium, against the run's jobs.csv and summary.json."""

import csv
import itertools
import json
import math

import pytest

from tests.support import run
from tests.towtank.report.test_pages import PHONE, browser, tab  # noqa: F401
from towtank.analysis.registry import KINDS

# The gang "train" borrows 4 of b's GPUs, until b wants them back at 100 s. It runs again from about 200 s, and is still
# going at the end. `import` gives the second "train" the name b.train. No quota is ever large enough for "vast".
FLEET = """
system: multikueue
until: 400s
settings: {heartbeat: never}
sources:
  - name: manager
    queues:
      - {name: a, quota: {nvidia.com/gpu: 8}, localQueues: [a/main]}
      - {name: b, quota: {nvidia.com/gpu: 4}, localQueues: [b/main]}
targets:
  - name: w
    namespaces: [a, b]
    nodes: [{name: node, allocatable: {cpu: 8, nvidia.com/gpu: 8}}]
    queues:
      - {name: a, cohort: c, quota: {nvidia.com/gpu: 4}, localQueues: [a/main]}
      - {name: b, cohort: c, quota: {nvidia.com/gpu: 4}, localQueues: [b/main], preemption: {reclaimWithinCohort: Any}}
  - {name: spare, namespaces: [a, b], queues: [{name: other, quota: {cpu: 1}}]}
workload:
  - {name: early, namespace: b, queue: main, count: 9, every: 1s, runFor: 3s, requests: {nvidia.com/gpu: 1}}
  - {name: train, namespace: a, queue: main, at: 40s, gang: 2, runFor: 1h, requests: {nvidia.com/gpu: 4}}
  - {name: b.train, namespace: b, queue: main, at: 100s, runFor: 100s, requests: {nvidia.com/gpu: 4}}
  - {name: vast, namespace: a, queue: main, at: 350s, runFor: 1s, requests: {nvidia.com/gpu: 64}}
events:
  - {at: 300s, cluster: manager, patch: {kind: ClusterQueue, name: b, quota: {nvidia.com/gpu: 6}}}
"""
# Each row of a table as {heading: value}, where a time is its exact seconds.
ROWS = """(rows) => rows.map((row) => Object.fromEntries([...row.cells].map(
    (cell) => [cell.dataset.heading, cell.querySelector("data")?.value ?? cell.textContent])))"""
TRACES = "(chart) => chart.data.map(({name, x, y, base}) => ({name, x, y, base}))"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return run(FLEET, out=tmp_path_factory.mktemp("jobs")).folder


@pytest.fixture(scope="module")
def jobs(folder):
    with (folder / "jobs.csv").open(encoding="utf-8-sig") as file:
        return {row["name"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def page(browser, folder):  # noqa: F811
    """It is loaded once, on a phone, since the same elements make the wide layout."""
    with tab(browser) as (show, _):
        browser.pages[-1].set_viewport_size({"width": PHONE, "height": 720})
        opened = show(folder / "report.html")
        assert [opened.get_attribute(f"#{key}", f"data-{key}")[:5] for key in ("job", "pod")] == ["train", "train"]
        yield opened


def rows(page, section):
    return page.locator(f"#{section} .sortable tbody tr").evaluate_all(ROWS)


def find(page, text, job=None):
    page.get_by_label("Job", exact=True).fill(text)
    page.keyboard.press("Enter")
    page.wait_for_selector(f'#job[data-job="{job or text}"]')
    return page.inner_text("#job .chosen")


def traces(chart):
    return {trace["name"]: trace for trace in chart.evaluate(TRACES)}


def test_the_table_has_each_row_of_jobs_csv_and_the_keyboard_turns_its_pages(page, jobs):
    shown = rows(page, "jobs")
    page.locator("#jobs button", has_text="Next").press("Enter")
    shown += rows(page, "jobs")
    assert [row["Job"] for row in shown] == sorted(jobs, key=lambda name: -float(jobs[name]["waited"]))
    for row in shown:
        job = jobs[row["Job"]]
        assert row["Team"] == f"{job['namespace']}/{job['queue']}"
        for heading, column in (
            ("Queue", "cluster_queue"),
            ("Cluster", "cluster"),
            ("Evictions", "evictions"),
            ("Runs", "runs"),
        ):
            assert row[heading] == job[column]
        assert row["Outcome"].removesuffix(" off") == job["outcome"]
        for heading, column in (
            ("Submitted", "created"),
            ("Started", "started"),
            ("Finished", "finished"),
            ("Wait", "waited"),
        ):
            if job[column]:
                assert float(row[heading]) == pytest.approx(float(job[column]), abs=0.001)
            else:
                assert not row[heading][0].isdigit()


def test_the_keyboard_sorts_and_narrows_the_jobs(page):
    heading = page.locator("#jobs th", has_text="Started")
    heading.locator("button").press("Enter")
    assert heading.get_attribute("aria-sort") == "descending"
    assert [row["Job"] for row in rows(page, "jobs")[:3]] == ["vast", "b.train", "train"]
    page.keyboard.press("Space")
    assert rows(page, "jobs")[0]["Job"] == "early-0"
    page.get_by_label("Filter the jobs").fill("evicted")
    assert [row["Job"] for row in rows(page, "jobs")] == ["train"]
    page.locator("#teams a", has_text="a/main").press("Enter")
    page.wait_for_selector("#jobs h2:focus")
    assert [row["Job"] for row in rows(page, "jobs")] == ["train", "vast"]


def test_the_teams_have_the_figures_of_their_jobs_and_the_verdict_names_the_worst_off(page, jobs):
    shown = rows(page, "teams")
    assert [(row["Team"], row["Queue"], row["Done"], row["Undone"]) for row in shown] == [
        ("a/main", "a", "0", "2"),
        ("b/main", "b", "10", "0"),
    ]
    for row in shown:
        waits = [float(job["waited"]) for job in jobs.values() if job["namespace"] == row["Queue"]]
        expected = (sum(waits) / len(waits), max(waits))
        assert (float(row["Mean wait"]), float(row["Longest"])) == pytest.approx(expected, abs=0.002)
    assert "The team a/main waited longest: ≥" in page.inner_text(".verdict")


def test_a_job_that_was_evicted_shows_its_waits_its_eviction_and_its_last_run(page, jobs):
    job = jobs["train"]
    assert (job["evictions"], job["runs"], job["outcome"]) == ("1", "2", "cut")
    assert "with 2 runs and 1 eviction in manager" in find(page, "train")
    drawn = traces(page.locator("#job .chart"))
    first, last = drawn["a run that was evicted"], drawn["a run that is still going"]
    assert first["base"] == [pytest.approx(float(job["started"]), abs=0.002)]
    assert (
        first["base"][0] + first["x"][0] == pytest.approx(drawn["evicted"]["x"][0], abs=1) == pytest.approx(100, abs=3)
    )
    assert last["base"][0] + last["x"][0] == pytest.approx(400, abs=0.002)
    waits = [trace for name, trace in drawn.items() if trace["base"] and not trace["y"][0] and name != "running whole"]
    assert sum(sum(trace["x"]) for trace in waits) == pytest.approx(float(job["waited"]), abs=0.02)
    assert float(page.locator("#job tfoot .number").first.inner_text()[:-2]) == pytest.approx(
        float(job["waited"]), abs=0.006
    )
    page.locator("#job .events a", has_text="b.train").first.press("Enter")
    page.wait_for_selector('#job[data-job="b.train"] .chosen:focus')
    assert traces(page.locator("#job .chart"))["finished"]["x"] == [
        pytest.approx(float(jobs["b.train"]["finished"]), abs=0.001)
    ]


def test_two_namespaces_may_share_a_name(page):
    assert "Of the same name: train in the namespace a" in find(page, "b/train", "b.train")
    assert "Of the same name: b.train in the namespace b" in find(page, "a/train", "train")
    assert find(page, "vas") == 'The run has no job "vas". It has vast in the namespace a.'
    assert "0 runs" in find(page, "vast")
    assert "goes on past the end of the run" in page.inner_text("#job .legend")


def test_a_queue_shows_its_use_its_borrowing_and_its_changing_quota_in_each_cluster(page):
    panels = page.locator("#queues .panel:visible")
    headings = ["a in manager", "a in w", "b in manager", "b in w", "other in spare"]
    assert panels.locator("h3").all_inner_texts() == headings

    def at(panel, time):
        drawn = traces(panels.nth(panel).locator(".chart"))
        step = sum(x <= time for x in drawn["used"]["x"]) - 1
        return [drawn[name]["y"][step] for name in ("used", "own", "quota", "waiting")]

    assert [at(1, time) for time in (30, 70, 150, 390)] == [[0, 0, 4, 0], [8, 4, 4, 0], [0, 0, 4, 1], [8, 4, 4, 0]]
    assert [at(2, time) for time in (150, 390)] == [[4, 4, 4, 0], [0, 0, 6, 0]]
    assert "Borrowed up to 4" in panels.nth(1).inner_text()
    assert "Quota 4, then 6." in panels.nth(2).inner_text()
    page.get_by_label("Cluster", exact=True).press("ArrowDown")
    page.wait_for_selector('#queues [aria-busy="false"]')
    assert panels.locator("h3").all_inner_texts() == ["a in manager", "b in manager"]


def test_slowest_first_has_one_entry_for_a_gang_and_skips_none(page, jobs):
    slowest = sorted(jobs, key=lambda name: -float(jobs[name]["waited"]))
    for section in ("job", "pod"):
        chips = page.locator(f"#{section} .controls", has_text="Slowest first").locator(".chip").all_inner_texts()
        assert [chip.split()[0] for chip in chips] == slowest[: max(5, len(chips))]


def test_the_contents_lead_to_each_section_and_nothing_is_cut_off(page):
    assert page.evaluate("document.querySelector('nav').offsetTop") < 200
    page.locator("nav a", has_text="Targets").press("Enter")
    assert 0 < page.wait_for_selector("#targets h2:focus").bounding_box()["y"] < 720
    assert "1 of 2 targets got nothing: spare." in page.inner_text("#targets")
    cut_off = """(all) => all.filter((each) => {
        const own = each.getBoundingClientRect(), room = each.closest("svg, .card").getBoundingClientRect();
        return own.width && (own.left < room.left - 1 || own.right > room.right + 1);
    }).map((each) => each.textContent)"""
    assert page.locator(".card :is(svg text, th, td, p, .chip, select)").evaluate_all(cut_off) == []
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE


def test_a_swipe_over_a_timeline_scrolls_and_its_buttons_zoom_and_reset(page):
    find(page, "train")
    chart, in_view = page.locator("#job .chart"), "(chart) => chart.layout.xaxis.range"
    chart.scroll_into_view_if_needed()
    whole, box, before = chart.evaluate(in_view), chart.bounding_box(), page.evaluate("scrollY")
    devtools = page.context.new_cdp_session(page)
    for step, kind in enumerate(("touchStart", "touchMove", "touchMove", "touchMove", "touchEnd")):
        finger = {"x": 150 + 10 * step, "y": box["y"] + 120 - 30 * step}
        devtools.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [finger] * (kind != "touchEnd")})
    page.wait_for_function("(before) => scrollY > before", arg=before, timeout=20_000)
    assert chart.evaluate(in_view) == whole
    page.locator("#job").get_by_label("Zoom in").press("Enter")
    start, end = chart.evaluate(in_view)
    assert end - start == pytest.approx((whole[1] - whole[0]) / 2)
    page.locator("#job button", has_text="Reset zoom").press("Enter")
    assert chart.evaluate(in_view) == whole


def test_no_two_causes_share_a_colour_though_a_run_had_every_kind(page, folder):
    causes = json.loads((folder / "summary.json").read_text())["causes"]
    tracks = page.locator(".causes .track div").evaluate_all("(all) => all.map((each) => each.style.background)")
    assert len(set(tracks)) == len(causes)
    kinds = [*KINDS, *(f"new-{number}" for number in range(10))]
    colours = [
        bytes.fromhex(each[1:]) for each in page.evaluate("(all) => all.map((kind) => causeColor({kind}))", kinds)
    ]
    assert min(math.dist(*pair) for pair in itertools.combinations(colours, 2)) > 25
