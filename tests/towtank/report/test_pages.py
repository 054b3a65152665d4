"""The pages in headless Chromium. Each must load with no error and no request."""

import os
import shutil

import pytest

from tests.support import RECORDINGS, run
from tests.towtank.results.commands import HOSTILE, hostile_scenario, towtank
from towtank.report import timelines
from towtank.report.page import write_chart_page

BLOCKED = RECORDINGS / "admiralty" / "missing-status-blocked.yaml"
PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"], timeout=PATIENCE_MS)


@pytest.fixture
def show(browser):
    page, trouble = browser.new_page(offline=True), []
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

    def show(path):
        page.goto(path.as_uri())
        assert trouble == []
        page.wait_for_selector("body[data-ready]")
        return page

    yield show
    page.close()
    assert trouble == []


def choose(page, pod):
    page.get_by_label("Pod", exact=True).fill(pod)
    page.wait_for_selector(f'#pod[data-pod="{pod}"]')
    return page.inner_text("#pod")


def test_the_report_opens_on_the_verdict_and_shows_the_race_among_fifty_targets(show, tmp_path):
    result = run("fleet", targets=50, out=tmp_path)
    page, top = show(tmp_path / "report.html"), result.summary["causes"][0]
    assert page.locator("h2").first.inner_text().startswith(top["title"])
    assert top["text"] in page.locator(".causes li").first.inner_text()
    assert page.locator(".js-plotly-plot").count() == 5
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


def test_users_text_stays_text(show, tmp_path):
    run(hostile_scenario(), out=tmp_path)
    page = show(tmp_path / "report.html")
    assert page.text_content("h1") == HOSTILE
    choose(page, "web")
    assert HOSTILE in page.text_content("#pod table")
    assert page.locator("main img, main a").count() == 0
    assert page.evaluate("window.hit") is None


def test_a_chart_shows_markup_as_text(show, tmp_path):
    name = '<a href="//x.invalid">a</a><b>&amp;'
    chart = {"title": name, "data": [{"name": name, "x": [name], "y": [1]}], "layout": {"showlegend": True}}
    write_chart_page(tmp_path / "charts.html", name, [chart])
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
    monkeypatch.setattr(timelines, "_FULL", 0)
    result = run(BLOCKED, out=tmp_path)
    page = show(tmp_path / "report.html")
    assert page.get_attribute("#pod", "data-pod") == "urgent"
    quickest = min(result.pods.values(), key=lambda row: row.scheduling_latency(result.summary["modelSeconds"]))
    page.get_by_label("Pod", exact=True).fill(quickest.name)
    page.keyboard.press("Enter")
    assert "try towtank explain" in page.inner_text("#pod")
