"""A served fleet under a system other than Admiralty."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest

from bench.served import served
from tests.support import scenario
from towtank.actors.generated import service_pb2 as pb
from towtank.analysis.reader import SavedRun
from towtank.scenario.fleet import plan
from towtank.serving.validation import CallError, RequestValidator

LOCUSTFILE = """
import towtank.load

class Team(towtank.load.ScheduledUser):
    arrivals = {"rate": 1, "for": "1s"}
    mix = [{"name": "pod", "requests": {"cpu": 1}, "runFor": "1s"}]
    drain = "5m"

    def on_start(self):
        self.submit("job", requests={"cpu": 1}, run_for=1, queue="default")
"""


def test_a_queue_that_the_fleet_was_started_without_is_refused():
    validator = RequestValidator(plan(scenario("idle").changed(system="multikueue")))
    _, warnings = validator.pod(pb.Pod(name="plain"), room=True)
    assert "each worker gets a queue 'default'" in warnings[0]
    with pytest.raises(CallError, match=r"pod\.queue: source was started without the queue 'team'"):
        validator.pod(pb.Pod(name="queued", queue="team"), room=True)


@pytest.mark.ray
def test_locust_sends_pods_and_jobs_to_twenty_multikueue_workers(local_ray, tmp_path):
    (tmp_path / "locustfile.py").write_text(LOCUSTFILE)
    out = tmp_path / "run"
    flags = ["--system=multikueue", "--targets=20", "--speed=2", f"--ray-address={local_ray}", f"--out={out}"]
    with served("idle", *flags) as service:
        locust = [sys.executable, "-m", "locust", "-f", str(tmp_path / "locustfile.py"), "--headless", "--users=1"]
        command = [*locust, f"--host={service.address}"]
        result = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=240)
        service.stop()
    assert result.returncode == 0, result.stdout + result.stderr
    assert [pod.group for pod in SavedRun(out).pods.values() if pod.scheduled] in (["pod", "job"], ["job", "pod"])
    with (out / "jobs.csv").open() as file:
        assert [row["runs"] for row in csv.DictReader(file)] == ["1"]
