"""Real locust against a real `towtank serve`. Locust patches the standard library, so it is never imported here."""

import csv
import json
import socket
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from bench.agreement import against_locust
from bench.served import served
from towtank.analysis.reader import SavedRun

ROOT = Path(__file__).parents[3]
LOCUST = [sys.executable, "-m", "locust", "-f", str(ROOT / "bench" / "locustfile.py")]
OWN_LOCUSTFILE = """
import gevent
from locust import task
from towtank.load import FleetUser

class Team(FleetUser):
    @task
    def work(self):
        self.submit("vast", cluster="spare", requests={"cpu": 99}, run_for=60)
        self.sleep(1)
        self.submit("typo", requests={"cpu": "lots"})
        gevent.spawn(self.environment.runner.quit)
        gevent.sleep(1000)
"""
SLEEPING_LOCUSTFILE = """
import gevent
from locust import task
from towtank.load import FleetUser

class Team(FleetUser):
    @task
    def work(self):
        self.sleep(30)
        for _ in range(4):
            self.submit("notebook")
            self.sleep(10)
        self.sleep(60)
        gevent.spawn(self.environment.runner.quit)
        gevent.sleep(1000)
"""


def finish(command):
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=240, check=False)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def counts(stats_csv):
    with stats_csv.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["Type"]]
    return {(row["Type"], row["Name"]): (int(row["Request Count"]), int(row["Failure Count"])) for row in rows}


@pytest.fixture(scope="module")
def fleet(local_ray, tmp_path_factory):
    out = tmp_path_factory.mktemp("served")
    with served("idle", "--speed=5", f"--ray-address={local_ray}", f"--out={out}") as service:
        yield service


@pytest.mark.ray
def test_under_overload_locust_and_its_workers_give_the_result_folders_figures(local_ray, tmp_path, monkeypatch):
    monkeypatch.setenv("TOWTANK_TOKEN", token := "0123456789abcdef-token")
    out = tmp_path / "run"
    load = [
        sys.executable,
        "-m",
        "bench.load",
        "--scenario=idle",
        "--targets=4",
        "--speed=10",
        f"--ray-address={local_ray}",
        f"--out={out}",
    ]
    port = free_port()
    workers = ["--processes=2", "--users=2", "--spawn-rate=1", f"--master-bind-port={port}", f"--master-port={port}"]
    result = finish([*load, "--rate=2", "--length=15s", "--drain=1s", *workers])
    assert result.returncode == 0, result.stdout + result.stderr
    assert not any(token.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())

    saved = SavedRun(out)
    assert Counter(name.split("-")[2] for name in saved.pods) == {"0": 30, "1": 30}
    created = [pod.created for pod in saved.pods.values()]
    assert max(created) - min(created) < 15
    assert {pod.group for pod in saved.pods.values()} == {"ordinary", "urgent", "no-reservation", "missing-account"}
    assert saved.summary["pods"]["scheduled"] > 0
    assert saved.summary["pods"]["pending"] > 0
    pairs = list(against_locust(out, tmp_path / "run-locust" / "locust_stats.csv"))
    assert [pair for pair in pairs if not pair.agrees] == []
    assert "still waiting at the end" in result.stdout
    assert "Each percentile is of 60 pods. At or above it: p50 31, p90 7, p95 4, p99 1." in result.stdout


@pytest.mark.ray
@pytest.mark.parametrize(
    ("flags", "verdict"),
    [
        (["--with=hardened"], "passed"),
        (
            ["--run-for=1h", "--drain=5m"],
            "FAILED, because work is undone (10 cut off by the run's end) and it is too long",
        ),
    ],
)
def test_the_schedule_follows_the_fleets_clock_and_a_bound_on_p99_sets_the_status(local_ray, tmp_path, flags, verdict):
    out = tmp_path / "run"
    load = [sys.executable, "-m", "bench.load", "--targets=3", f"--ray-address={local_ray}", f"--out={out}"]
    arrivals = ["--speed=200", "--rate=0.5", "--length=20s", "--mix=ordinary=4,training=1"]
    result = finish([*load, *arrivals, "--p99=20s", "--compare", *flags])
    assert (result.returncode, verdict in result.stdout) == (verdict != "passed", True), result.stdout + result.stderr
    assert "differs" not in result.stdout
    saved = SavedRun(out)
    created = [pod.created for pod in saved.pods.values()]
    assert [later - earlier for earlier, later in pairwise(created)] == pytest.approx([2] * 9, abs=0.002)
    chart = (tmp_path / "run-locust/locust.html").read_text().partition('<section id="queue-latency"')[2]
    assert chart.partition("</section>")[0].count("<circle") == 10
    assert chart.count('class="stall"') == len(saved.summary["stalls"])
    assert bool(saved.summary["stalls"]) == (verdict != "passed")


@pytest.mark.ray
def test_a_users_own_locustfile_can_be_gated_and_its_sleeps_do_not_drift(local_ray, tmp_path):
    (tmp_path / "own.py").write_text(SLEEPING_LOCUSTFILE)
    load = [sys.executable, "-m", "bench.load", "--targets=3", f"--ray-address={local_ray}", f"--out={tmp_path}/run"]
    result = finish([*load, "--p99=10s", "-f", tmp_path / "own.py"])
    assert result.returncode == 0 and "passed" in result.stdout, result.stdout + result.stderr
    created = [pod.created for pod in SavedRun(tmp_path / "run").pods.values()]
    assert [later - earlier for earlier, later in pairwise(created)] == pytest.approx([10] * 3, abs=0.002)


def test_a_bound_is_refused_for_a_load_that_locust_may_cut_short(tmp_path):
    result = finish([sys.executable, "-m", "bench.load", "--p99=5s", "--run-time", "2s", f"--out={tmp_path}/run"])
    assert result.returncode == 2 and "use --length" in result.stderr


@pytest.mark.ray
def test_the_web_page_keeps_to_loopback_and_runs_the_test_that_its_form_asks_for(fleet):
    port, opener = free_port(), urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(path, form=None):
        return json.load(opener.open(f"http://127.0.0.1:{port}{path}", form and form.encode()))

    def eventually(read):
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            with suppress(OSError):
                if found := read():
                    return found
            time.sleep(0.2)
        pytest.fail("locust's page never showed it")

    with subprocess.Popen([*LOCUST, f"--web-port={port}"], stdin=subprocess.DEVNULL) as locust:
        try:
            eventually(lambda: ask("/stats/requests"))
            listening = [
                each.laddr.ip for each in psutil.Process(locust.pid).net_connections() if each.status == "LISTEN"
            ]
            assert listening == ["127.0.0.1"]
            form = "user_count=1&spawn_rate=1&pattern=bursts&burst=3&rate=1&length=1s&mix=urgent&drain=10m"
            assert ask("/swarm", f"{form}&host=http://{fleet.address}")["success"]
            page = eventually(lambda: (page := ask("/stats/requests"))["state"] == "stopped" and page)
            home, chart, report = (
                opener.open(f"http://127.0.0.1:{port}{path}").read().decode()
                for path in ("/", "/queue-latency", "/stats/report")
            )
        finally:
            locust.terminate()
    rows = {
        row["method"]: (row["num_requests"], row["num_failures"]) for row in page["stats"] if row["name"] == "urgent"
    }
    assert rows == {"submit": (3, 0), "queue": (3, 0), "schedule": (3, 0)}
    assert '<iframe src="queue-latency"' in home
    assert chart.count("<circle") == 3 and "3 pods, each at its creation" in report


@pytest.mark.ray
def test_a_users_own_locustfile_hears_of_a_bad_pod_and_of_one_that_still_waits(fleet, tmp_path):
    (tmp_path / "own.py").write_text(OWN_LOCUSTFILE)
    result = finish(
        [*LOCUST[:-1], tmp_path / "own.py", "--headless", f"--host={fleet.address}", f"--csv={tmp_path}/own"]
    )
    found = counts(tmp_path / "own_stats.csv")
    assert (found["submit", "vast"], found["schedule", "vast"], found["submit", "typo"]) == ((1, 0), (1, 1), (1, 1))
    assert "INVALID_ARGUMENT: pod.requests.cpu" in result.stderr


def test_a_bad_mix_is_refused_before_a_fleet_or_a_worker_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as master:
        workers = ["--processes=2", f"--master-bind-port={free_port()}", f"--master-port={master.getsockname()[1]}"]
        result = finish([sys.executable, "-m", "bench.load", "--mix=urgnet=1", f"--out={tmp_path}/run", *workers])
        master.setblocking(False)
        with pytest.raises(BlockingIOError):
            master.accept()
    assert result.returncode == 2
    assert 'did you mean "urgent"' in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_fleet_that_is_not_there_is_one_clear_error():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        result = finish([*LOCUST, "--headless", f"--host=127.0.0.1:{bound.getsockname()[1]}"])
    assert result.returncode == 3
    assert "start `towtank serve`" in result.stderr
    assert "Traceback" not in result.stderr
