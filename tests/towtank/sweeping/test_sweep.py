import csv
import json
import shlex
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

import towtank
from towtank.cli import main
from towtank.scenario.changes import rate_of
from towtank.sweeping.axes import at_point
from towtank.sweeping.sweep import Bracket

SMALL = """
apiVersion: towtank/v1
name: "<b>small</b>"
until: 2m
targets: [{name: eu, count: 2, nodes: [{name: node, allocatable: {cpu: 64, memory: 64Gi}}]}]
workload:
  - name: job
    arrivals: {pattern: poisson, rate: 0.5, for: 15s}
    mix: [{name: plain, weight: 9}, {name: labelled, labels: {a: b}}]
"""
FULL = """
apiVersion: towtank/v1
until: 5m
targets: [{name: eu, nodes: [{name: node, allocatable: {cpu: 2}}]}]
workload: [{name: job, cluster: eu, count: 2, runFor: 100s, requests: {cpu: 1}}]
"""


@pytest.fixture
def sweep(tmp_path, monkeypatch, capsys):
    """Gives the exit status and all that was printed."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "small.yaml").write_text(SMALL)

    def run(arguments, out="out"):
        workers = [] if "--workers" in arguments else ["--workers", "1"]
        monkeypatch.setattr(sys, "argv", ["towtank", "sweep", *shlex.split(arguments), *workers, "--out", out])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run


def rows(folder="out"):
    with open(f"{folder}/sweep.csv", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


def test_each_row_is_the_run_that_its_values_name(sweep):
    status, screen = sweep("small.yaml --vary targets=1,3 --vary watch-chaperons=off,on --seeds 2 --seed 5")
    assert status == 0
    assert [(row["targets"], row["watch-chaperons"], row["seed"]) for row in rows()] == [
        (targets, switch, seed) for targets in "13" for switch in ("off", "on") for seed in "56"
    ]
    alone = towtank.run("small.yaml", targets=3, with_=["watch-chaperons"], seed=6).summary
    assert float(rows()[-1]["scheduling_p99"]) == alone["schedulingLatency"]["p99"]
    assert int(rows()[-1]["pods"]) == alone["pods"]["created"]
    low, high = sorted(float(row["scheduling_p99"]) for row in rows()[:2])
    assert f"({low:.2f}-{high:.2f})" in screen


def test_a_path_reaches_a_plugins_argument_and_a_value_may_be_a_mapping(sweep, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import towtank\n"
        "class Gate(towtank.Plugin):\n"
        "    def __init__(self, handle, closed=False):\n"
        "        super().__init__(handle)\n"
        "        self.closed = closed\n"
        "    def filter(self, state, pod, node):\n"
        "        return towtank.Status.unschedulable('closed') if self.closed is True else None\n"
    )
    (tmp_path / "small.yaml").write_text(SMALL + "plugins: [{use: 'mine.py:Gate', scheduler: candidate}]")
    requests = "'workload.job.requests={cpu: 1, memory: 1Gi}'"
    status, screen = sweep(f"small.yaml --vary plugins.Gate.args.closed=false,true --vary {requests} --seeds 1")
    assert status == 0, screen
    assert [row["scheduled"] == "0" for row in rows()] == [False, True]
    assert sweep("small.yaml --vary plugins.0.args.shut=true")[0] == 2


def test_a_rate_scales_every_scheduled_group_and_a_weight_of_zero_drops_a_sort():
    scenario = towtank.build(SMALL, towtank.pod("web", count=5, every=2), towtank.pod("one"))
    faster = at_point(scenario, (("rate", "3"), ("weight.labelled", "0")))
    assert (rate_of(scenario), rate_of(faster)) == (1, 3)
    assert (faster.workload[0].arrivals.rate, faster.workload[1].every) == pytest.approx((1.5, 2 / 3))
    assert [sort.name for sort in faster.workload[0].mix] == ["plain"]


def test_the_highest_rate_passes_and_a_slightly_higher_one_does_not(sweep, tmp_path):
    assert sweep("small.yaml --p99-under 8s --seeds 2")[0] == 0
    [found] = json.loads((tmp_path / "out/sweep.json").read_text())["highestRates"]
    assert found["rate"] < found["failsAt"] <= found["rate"] * 1.05

    def worst(rate):
        scenario = at_point(towtank.build(SMALL), (("rate", str(rate)),))
        return max(towtank.run(scenario, seed=seed).scheduling_latency(99) for seed in (1, 2))

    assert worst(found["rate"]) <= 8 < worst(found["failsAt"])


def test_a_run_that_ends_before_the_bound_does_not_pass_for_it(sweep, tmp_path):
    (tmp_path / "full.yaml").write_text(SMALL.replace("2m", "20s").replace("cpu: 64,", "cpu: 64, pods: 0,"))
    assert sweep("full.yaml --p99-under 1h --seeds 1")[0] == 0
    assert all(row["pending"] != "0" or row["pods"] == "0" for row in rows())
    assert json.loads((tmp_path / "out/sweep.json").read_text())["highestRates"][0]["rate"] is None


@given(st.floats(1e-4, 1e4))
def test_the_search_ends_within_five_percent_of_any_threshold_in_reach(threshold):
    verdicts, rate = {}, 1.0
    while rate is not None:
        assert rate not in verdicts
        verdicts[rate] = rate <= threshold
        rate = (bracket := Bracket.of(verdicts)).next_rate([1.0])
    if 1 / 64 < threshold < 64:
        assert bracket.passes <= threshold < bracket.fails <= bracket.passes * 1.05


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ("small.yaml", "nothing to sweep"),
        ("small.yaml --vary targets", "write it as KEY=A,B,C"),
        ("small.yaml --vary target=1", 'did you mean "targets"'),
        ("small.yaml --vary targets=2,0", "--vary targets=0: this scenario needs at least 1"),
        ("small.yaml --vary rate=1,fast", "--vary rate=fast: should be a number"),
        ("small.yaml --vary rate=1 --vary rate=2", "given twice"),
        ("small.yaml --vary parallelism=0", "--vary parallelism=0: should be a whole number above zero"),
        ("small.yaml --vary hardened=maybe", "a switch is off or on"),
        ("small.yaml --vary with=none,hardend", 'did you mean "hardened"'),
        ("small.yaml --vary seed=1,2", "--seeds how many"),
        ("small.yaml --vary worklod.job.at=1s", 'did you mean "workload"'),
        ("small.yaml --vary workload.job.at=1s,soon", "--vary workload.job.at=soon: workload[0].at: 'soon' is not"),
        ("small.yaml --vary workload.job.cluster=eu-0,mars", "with workload.job.cluster=mars: "),
        ("small.yaml --p99-under soon", "--p99-under: 'soon' is not a duration"),
    ],
)
def test_a_mistake_shows_before_anything_runs(sweep, tmp_path, arguments, problem):
    status, screen = sweep(arguments)
    assert status == 2
    assert problem in screen
    assert not (tmp_path / "out").exists()


def test_it_replaces_an_earlier_sweep_and_nothing_else(sweep, tmp_path):
    assert sweep("small.yaml --vary targets=1 --seeds 1")[0] == sweep("small.yaml --vary targets=2 --seeds 1")[0] == 0
    (tmp_path / "out/notes.txt").write_text("mine")
    assert sweep("small.yaml --vary targets=3")[0] == 2
    assert [row["targets"] for row in rows()] == ["2"]


@pytest.mark.parametrize(("error", "problem"), [("ValueError", "targets=3 seed=1: "), ("KeyboardInterrupt", "interr")])
def test_a_sweep_that_is_cut_short_keeps_its_runs(sweep, tmp_path, error, problem):
    (tmp_path / "mine.py").write_text(f"def start(process):\n    if process.cluster == 'eu-2':\n        raise {error}")
    (tmp_path / "small.yaml").write_text(SMALL + "controllers: [{use: 'mine.py:start'}]")
    status, screen = sweep("small.yaml --vary targets=1,3 --seeds 1")
    assert status == 3
    assert problem in screen
    assert [row["targets"] for row in rows()] == ["1"]
    assert json.loads((tmp_path / "out/sweep.json").read_text())["partial"]


@pytest.mark.ray
def test_results_do_not_depend_on_the_workers(sweep, local_ray):
    arguments = "small.yaml --vary rate=0.5,1 --seeds 2"
    assert sweep(f"{arguments} --workers 2", out="on-ray")[0] == sweep(arguments)[0] == 0
    assert rows("on-ray") == rows()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_the_page_draws_offline_with_the_spread_over_seeds(sweep, tmp_path):
    from playwright.sync_api import sync_playwright

    sweep(
        "small.yaml --with watch-chaperons --set poll-interval=2s --vary rate=0.5,1 --vary parallelism=8,16 --seeds 2"
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_page(offline=True)
        page.goto((tmp_path / "out/sweep.html").as_uri(), timeout=120_000)
        page.wait_for_selector("body[data-ready]", timeout=120_000)
        assert page.inner_text("h1") == "Sweep of <b>small</b>"
        # Six charts of two lines, each through two rates.
        assert page.locator("path.yerror").count() == 24
        assert page.inner_text("header .facts").endswith("virtual engine · with watch-chaperons · poll-interval=2s")
        points = [row.split("\t")[:2] for row in page.locator("tbody tr").all_inner_texts()]
        assert points == [["0.5", "8"], ["0.5", "16"], ["1", "8"], ["1", "16"]]

        # Two pods are done in time, and the run's end cuts off most of 200.
        (tmp_path / "full.yaml").write_text(FULL)
        sweep("full.yaml --vary workload.job.count=2,200 --seeds 1", out="full")
        page.goto((tmp_path / "full/sweep.html").as_uri(), timeout=120_000)
        page.wait_for_selector("body[data-ready]", timeout=120_000)
        chart = page.locator(".chart").first
        assert chart.evaluate("chart => chart.data[0].marker.symbol") == ["circle", "triangle-up"]
        assert chart.locator(".ytitle").text_content() == "seconds, on a logarithmic scale"
        assert ["≥" in row for row in page.locator("tbody tr").all_inner_texts()] == [False, True]
