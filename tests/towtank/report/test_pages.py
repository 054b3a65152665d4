"""The pages in headless Chromium. Each must load with no error and no request."""

import itertools
import json
import math
import os
import re
import shutil
from contextlib import contextmanager
from decimal import Decimal

import pytest

from tests.support import RECORDINGS, run
from tests.towtank.results.commands import HOSTILE, hostile_scenario, towtank
from towtank.analysis.registry import KINDS
from towtank.analysis.verdict import verdict
from towtank.report import timelines
from towtank.report.page import write_page

BLOCKED = RECORDINGS / "admiralty" / "missing-status-blocked.yaml"
PATIENCE_MS = 120_000
DESKTOP, PHONE = 1280, 390
LONG = "nightly-extraction-for-the-search-ranking-model-in-prod"
# Each target preempts a pod for the first arrival, and the names differ only at the end or in the middle.
LONG_NAMES = f"""
targets:
  - name: {LONG[:50]}
    count: 3
    nodes: [{{name: node, allocatable: {{cpu: 4}}, running: [{{name: low, requests: {{cpu: 4}}, priority: 0}}]}}]
workload:
  - {{name: {LONG}, count: 2, every: 20s, priority: 1000, requests: {{cpu: 2}}}}
  - {{name: {LONG.replace("the", "red")}, at: 40s}}
  - {{name: {LONG.replace("the", "tan")}, at: 40s}}
"""


@pytest.fixture(scope="module")
def browser():
    """One offline window, since each new one takes seconds to open."""
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"], timeout=PATIENCE_MS)
        yield launched.new_context(offline=True)


@contextmanager
def tab(browser):
    page, trouble = browser.new_page(), []
    page.set_default_timeout(PATIENCE_MS)
    # A request that the page's own policy blocks shows as an error in the console.
    page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error.stack))
    page.on(
        "request",
        lambda request: (
            request.url.startswith("data:") or request.is_navigation_request() or trouble.append(request.url)
        ),
    )

    def show(path, address=""):
        page.goto(path.as_uri() + address)
        assert trouble == []
        page.wait_for_selector("body[data-ready]")
        return page

    yield show, trouble
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def shared_tab(browser):
    """Loading a page into a tab that is open saves the start of a renderer."""
    with tab(browser) as opened:
        yield opened


@pytest.fixture
def show(shared_tab):
    show, trouble = shared_tab
    yield show
    own = trouble.copy()
    trouble.clear()
    assert own == []


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A folder with three runs, each beside what it printed, and a comparison."""
    folder = tmp_path_factory.mktemp("runs")
    (folder / "names.yaml").write_text(f"apiVersion: towtank/v1{LONG_NAMES}")
    words = {"workflow": ["gpu-workflow"], "fixed": ["gpu-workflow", "--fixed"], "names": [folder / "names.yaml"]}
    for name, scenario in words.items():
        status, screen, errors = towtank("run", *scenario, "--out", folder / name)
        assert status == 0, errors
        (folder / f"{name}.txt").write_text(screen)
    screen = towtank("compare", folder / "workflow", folder / "fixed", "--report", folder / "comparison.html")[1]
    (folder / "comparison.txt").write_text(screen)
    return folder


@pytest.fixture(scope="module")
def tabs(browser, runs):
    """Loading a page takes seconds, so each of these is loaded once."""
    with tab(browser) as (first, _), tab(browser) as (second, _), tab(browser) as (third, _):
        yield {
            "workflow": first(runs / "workflow" / "report.html"),
            "names": second(runs / "names" / "report.html", f"#pod={LONG}-1"),
            "comparison": third(runs / "comparison.html"),
        }


@pytest.fixture
def page(tabs):
    """The report of gpu-workflow, showing train-0 on a desktop."""
    page = tabs["workflow"]
    resize(page, DESKTOP)
    choose(page, "train-0")
    return page


def resize(page, width):
    page.set_viewport_size({"width": width, "height": 720})
    page.wait_for_function("""() => [...document.querySelectorAll(".js-plotly-plot")].every(
        (chart) => Math.abs(chart.querySelector("svg").clientWidth - chart.clientWidth) <= 1)""")


def shows(page, pod):
    page.wait_for_function("(pod) => document.querySelector('#pod').dataset.pod === pod", arg=pod)


def switch_theme(page, scheme):
    page.emulate_media(color_scheme=scheme)
    # The page hears of the change before its next frame.
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def channels(colour):
    return [int(level) for level in re.findall(r"\d+", colour)[:3]]


def labels(page):
    """The texts on the bars of the timeline."""
    return page.locator("#pod .cartesianlayer :is(.textpoint, .bartext)").all_text_contents()


def figures(page):
    return dict(row.split("\n")[1::-1] for row in page.locator(".figures > div").all_inner_texts())


def choose(page, pod):
    page.get_by_label("Pod", exact=True).fill(pod)
    page.wait_for_selector(f'#pod[data-pod="{pod}"]')
    return page.inner_text("#pod")


def test_the_report_opens_on_the_verdict_and_shows_the_race_among_fifty_targets(show, tmp_path):
    result = run("fleet", targets=50, out=tmp_path)
    page, top = show(tmp_path / "report.html"), result.summary["causes"][0]
    assert page.locator("h2").first.inner_text() == verdict(result.summary).text
    assert top["text"] in page.locator(".causes li").first.inner_text()
    assert page.locator(".js-plotly-plot").count() == 7
    assert "stall: missing-status" in page.locator(".card", has_text="Queue latency over time").inner_text()
    assert page.evaluate("document.querySelector('.hm').closest('.js-plotly-plot').data[0].z.length") == 50

    timeline = page.inner_text("#pod")
    assert "stale read: PreBind saw the old SchedulerError" in timeline
    assert "and 48 alike" in timeline
    timeline = choose(page, "web-1")
    assert f"web-1: scheduled on {result.pod('web-1').cluster}" in timeline
    assert "stale read" not in timeline
    page.locator("#pod .link", has_text="urgent").click()
    page.wait_for_selector('#pod[data-pod="urgent"]')
    page.get_by_label("Pod", exact=True).fill("nobody")
    page.keyboard.press("Enter")
    assert 'The run has no pod "nobody"' in page.inner_text("#pod")
    assert "urgent: deleted after" in choose(page, "urgent")

    page.get_by_role("button", name="Pods placed").click()
    page.get_by_text("pods in all").wait_for()


def test_an_empty_run_says_so(show, tmp_path):
    run("targets: [{name: eu}]", out=tmp_path)
    assert "No pods were submitted" in show(tmp_path / "report.html").inner_text("main")


def test_a_released_folder_with_one_target_gives_its_page(show, tmp_path):
    result = run(RECORDINGS.parent / "released" / "kueue-sentences" / "scenario.yaml", out=tmp_path)
    page = show(tmp_path / "report.html")
    assert set(page.locator("#jobs td:first-child").all_inner_texts()) == set(result.jobs)
    # Each of the queue's two flavours has its chart.
    assert page.locator("#queues .panel:visible h3").all_inner_texts() == ["q in c", "q in c"]
    row, plot = (page.locator(f"#targets {each}").first.bounding_box() for each in (".hm image", ".nsewdrag"))
    assert (row["y"], row["height"]) == pytest.approx((plot["y"], plot["height"]), abs=2)


def test_users_text_stays_text(show, tmp_path):
    run(hostile_scenario(), out=tmp_path)
    page = show(tmp_path / "report.html")
    assert page.text_content("h1") == HOSTILE
    choose(page, "web")
    assert HOSTILE in page.text_content("#pod table")
    assert page.locator("main img, main a:not([href^='#'])").count() == 0
    assert page.evaluate("window.hit") is None


def test_a_chart_shows_markup_as_text(show, tmp_path):
    name = '<a href="//x.invalid">a</a><b>&amp;'
    chart = {"title": name, "data": [{"name": name, "x": [name], "y": [1]}], "layout": {"showlegend": True}}
    data = {"title": name, "facts": [], "warnings": [], "tables": [], "charts": [chart]}
    write_page(tmp_path / "charts.html", "sweep", name, data, ["sweep.js"])
    page = show(tmp_path / "charts.html")
    assert (page.title(), page.text_content(".legendtext"), page.text_content(".xtick")) == (name, name, name)


def test_a_comparison_has_a_report(show, tmp_path):
    run(BLOCKED, out=tmp_path / "a", with_=["chaperon-failure-status"])
    run(BLOCKED, out=tmp_path / "b")
    towtank("compare", tmp_path / "a", tmp_path / "b", "--threshold", "10", "--report", tmp_path / "c.html")
    page = show(tmp_path / "c.html")
    assert "Regression" in page.inner_text(".verdict.troubled")
    assert "with chaperon-failure-status" in page.inner_text("main")
    assert page.locator(".js-plotly-plot").count() == 2


def test_ten_thousand_pods_fit_in_15_megabytes_and_any_can_be_chosen(show, tmp_path):
    many = """
        targets: [{name: eu, nodes: [{name: node, allocatable: {cpu: 1, pods: 10000}}]}]
        workload: [{name: web, cluster: eu, count: 10000, every: 15ms}]
    """
    assert run(many, out=tmp_path).summary["pods"]["scheduled"] == 10_000
    assert (tmp_path / "report.html").stat().st_size < 15_000_000
    assert "web-7777: scheduled on eu" in choose(show(tmp_path / "report.html"), "web-7777")


def test_a_full_page_keeps_the_slowest_pods_and_says_what_it_left_out(show, tmp_path, monkeypatch):
    monkeypatch.setattr(timelines, "FULL", 0)
    result = run(BLOCKED, out=tmp_path)
    page = show(tmp_path / "report.html")
    assert page.get_attribute("#pod", "data-pod") == "urgent"
    quickest = min(result.pods.values(), key=lambda row: row.scheduling_latency(result.summary["modelSeconds"]))
    page.get_by_label("Pod", exact=True).fill(quickest.name)
    page.keyboard.press("Enter")
    assert "try towtank explain" in page.inner_text("#pod")


@pytest.mark.parametrize(("name", "wasted"), [("workflow", "nodesAdded"), ("names", "podsPreempted")])
def test_the_report_the_screen_and_the_summary_show_the_same_figures(tabs, runs, name, wasted):
    summary, screen = json.loads((runs / name / "summary.json").read_text()), (runs / f"{name}.txt").read_text()
    shown, label = figures(tabs[name]), {"nodesAdded": "nodes added", "podsPreempted": "pods preempted"}[wasted]
    expected = {label: f"{summary['waste'][wasted]}", "API calls a pod": f"{summary['apiCalls']['perPod']:.1f}"}
    for label, value in expected.items():
        assert (shown[label], f"{value} {label}" in screen) == (value, True)
    for label, key, rank in (
        ("p95 wait", "wait", "p95"),
        ("p99 until scheduled", "schedulingLatency", "p99"),
        ("p99 until the first attempt", "queueLatency", "p99"),
    ):
        text = "≥" * (f"{key}.{rank}" in summary["lowerBounds"]) + f"{summary[key][rank]:.2f}"
        assert (shown[label], text in screen) == (f"{text} s", True)
    for flow in summary["workflows"]:
        makespan = f"{flow['makespan']:.1f} s"
        assert (shown[f"makespan of {flow['name']}"], f"{flow['name']}: {makespan}" in screen) == (makespan, True)


def test_the_report_and_the_screen_show_the_summarys_cost(tabs, runs):
    cost = json.loads((runs / "workflow" / "summary.json").read_text())["cost"]
    card = tabs["workflow"].locator("section.card", has_text="Up to the end of the run").inner_text()
    for text in (card, (runs / "workflow.txt").read_text()):
        shown = re.search(r"^GPU hours(.*)", text, re.MULTILINE)[1].split()
        assert list(map(float, shown)) == pytest.approx(list(cost["gpuHours"].values()), abs=0.005)
        assert f"Time to completion: {cost['completion']['seconds']:,.1f} s." in text


def test_a_comparison_shows_the_makespan_and_the_waste_that_remains(tabs, runs):
    a, b = (json.loads((runs / name / "summary.json").read_text()) for name in ("workflow", "fixed"))
    nodes = [each["waste"]["nodesAdded"] for each in (a, b)]
    makespans = [f"{each['workflows'][0]['makespan']:.1f}" for each in (a, b)]
    shown, screen = figures(tabs["comparison"]), (runs / "comparison.txt").read_text()
    assert nodes[1] > 0
    assert shown["nodes added"] == f"{nodes[0]} → {nodes[1]}"
    assert shown["longest makespan (s)"] == " → ".join(makespans)
    assert re.search(rf"nodes added in vain +{nodes[0]} +{nodes[1]}", screen)
    assert re.search(rf"makespan \(s\) +{makespans[0]} +{makespans[1]}", screen)
    assert "pods preempted in vain" in towtank("compare", runs / "workflow", runs / "names")[1]


def test_choosing_a_pod_sets_the_address_and_back_returns(page):
    page.locator("#pod .chip", has_text="prepare").click()
    assert page.url.endswith("#pod=prepare")
    choose(page, "evaluate")
    assert page.url.endswith("#pod=evaluate")
    page.go_back()
    shows(page, "prepare")
    page.go_forward()
    shows(page, "evaluate")


def test_a_report_opens_on_the_pod_in_its_address(tabs):
    assert tabs["names"].locator("#pod :focus").all_inner_texts()[0].startswith(f"{LONG}-1: scheduled")


def test_a_name_stays_text_in_the_address(page):
    name = '<img src=x onerror="window.hit=1">&pod=a+b %zz#é'
    page.get_by_label("Pod", exact=True).fill(name)
    page.keyboard.press("Enter")
    address = page.evaluate("location.hash")
    page.evaluate("location.hash = 'pod=%zz'")
    shows(page, "%zz")
    page.evaluate("(address) => { location.hash = address }", address)
    shows(page, name)
    assert f'The run has no pod "{name}"' in page.inner_text("#pod")
    assert page.locator("main img").count() == 0


def test_a_finding_in_the_verdict_is_a_link_and_focus_follows_links(page):
    link = page.locator(".verdict").get_by_role("link", name="prebind-race")
    assert link.count() == 1
    link.press("Enter")
    assert page.locator("details[open] > summary:focus").inner_text().startswith("prebind-race")
    page.locator("details:has(:focus)").get_by_role("link", name="train-1").first.press("Enter")
    shows(page, "train-1")
    assert page.locator("#pod :focus").inner_text().startswith("train-1: scheduled")
    assert 0 < page.locator("#pod :focus").bounding_box()["y"] < 720


def test_chips_give_each_pods_wait_slowest_first(page, runs):
    parts = [re.fullmatch(r"(?:(\d+) min )?(.+) s", text) for text in page.locator("#pod .wait").all_inner_texts()]
    waits = [60 * int(part[1] or 0) + float(part[2]) for part in parts]
    longest = json.loads((runs / "workflow" / "summary.json").read_text())["schedulingLatency"]["max"]
    assert (len(waits), waits[0]) == (4, pytest.approx(longest, abs=0.6))
    assert waits == sorted(waits, reverse=True)


@pytest.mark.parametrize("pod", ["train-0", "train-1", "prepare"])
def test_a_pods_causes_add_up_to_its_wait(page, pod):
    waited = float(re.search(r"after ([\d.]+) s", choose(page, pod))[1])
    for column, whole in ((3, waited), (4, 100)):
        cells = page.locator(f"#pod td:nth-child({column})").all_inner_texts()
        *parts, total = (Decimal(cell.rstrip(" s%")) for cell in cells)
        assert (sum(parts), float(total)) == (total, pytest.approx(whole, abs=0.06))


@pytest.mark.parametrize("scheme", ["dark", "light"])
def test_a_colour_means_the_same_in_the_timeline_and_the_table(page, scheme):
    switch_theme(page, scheme)
    colours = "(all) => all.map((each) => [each.parentNode.textContent, getComputedStyle(each).backgroundColor])"
    table = dict(page.locator("#pod td:first-child .swatch").evaluate_all(colours))
    bars = dict(
        page.locator("#pod .barlayer .trace").evaluate_all(
            "(all) => all.map((each) => [each.__data__[0].trace.name, each.querySelector('path').style.fill])"
        )
    )
    assert len(table) >= 3
    assert {cause: bars.get(cause) for cause in table} == table
    titles = {kind.title for kind in KINDS.values()}
    for cause, other in itertools.product(table, set(bars) - titles):
        assert math.dist(channels(table[cause]), channels(bars[other])) > 80, (cause, other)


def test_a_lane_says_that_its_delegate_has_finished(page):
    assert any("finished" in label for label in labels(page))


def test_labels_are_fitted_again_after_a_zoom_and_a_resize(page):
    whole, plot = labels(page), page.locator("#pod .nsewdrag")
    plot.scroll_into_view_if_needed()
    box = plot.bounding_box()
    page.mouse.move(box["x"] + 0.05 * box["width"], box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.12 * box["width"], box["y"] + 60, steps=2)
    page.mouse.up()
    page.locator("#pod svg text", has_text="unschedulable: Insufficient cpu").first.wait_for()
    assert not any("Insufficient cpu" in label for label in whole)
    page.wait_for_timeout(350)  # A click that came sooner would count as the second of a double click.
    plot.dblclick()
    page.locator("#pod svg text", has_text="finished").first.wait_for()
    assert labels(page) == whole
    resize(page, PHONE)
    assert 0 < len("".join(labels(page))) < len("".join(whole)) / 2


@pytest.mark.parametrize("name", ["workflow", "names", "comparison"])
def test_nothing_is_cut_off_on_a_phone(tabs, page, name):
    resize(tabs[name], PHONE)
    cut_off = """(all) => all.filter((each) => {
        const own = each.getBoundingClientRect(), room = each.closest("svg, .card").getBoundingClientRect();
        return own.width && (own.left < room.left - 1 || own.right > room.right + 1);
    }).map((each) => each.textContent)"""
    assert tabs[name].locator(".card :is(svg text, th, td, p, .chip)").evaluate_all(cut_off) == []
    assert tabs[name].evaluate("document.documentElement.scrollWidth") == PHONE


def test_long_names_keep_what_tells_them_apart(tabs):
    page = tabs["names"]
    chips = [chip.split()[0] for chip in page.locator("#pod .chip:has(.wait)").all_inner_texts()]
    assert len(set(chips)) == 4
    assert {chip[-2:] for chip in chips} >= {"-0", "-1"}
    rows = page.locator(".card:has(.hm) .ytick").all_text_contents()
    assert [row[-2:] for row in rows] == ["-0", "-1", "-2"]


@pytest.mark.parametrize("name", ["workflow", "comparison"])
def test_the_dark_theme_covers_the_charts(tabs, name):
    page = tabs[name]
    for scheme, dark in (("dark", True), ("light", False)):
        switch_theme(page, scheme)
        for selector, colour, is_dark in (
            ("body, .card, .main-svg:first-child", "backgroundColor", dark),
            ("h1, td", "color", not dark),
            (".xtick text, .legendtext", "fill", not dark),
        ):
            found = page.locator(selector).evaluate_all(f"(all) => all.map((each) => getComputedStyle(each).{colour})")
            assert {sum(channels(each)) < 384 for each in found} == {is_dark}, (scheme, selector)


def test_a_finding_about_a_job_leads_to_the_job_and_on_to_its_pod_on_the_workers(show, tmp_path):
    status, screen, errors = towtank("run", RECORDINGS / "kueue" / "multi-no-room.yaml", "--out", tmp_path / "run")
    assert status == 0, errors
    assert "3 jobs: 3 started, 3 finished" in screen
    page = show(tmp_path / "run" / "report.html", "#pod=own")
    page.locator("details").get_by_role("link", name="stuck", exact=True).click()
    link = page.locator('#job[data-job="stuck"] .chosen a', has_text="stuck-")
    link.click()
    shows(page, link.inner_text())
    legend = page.locator("#pod .legend").inner_text()
    assert "admitted" in legend and "chosen" in legend
