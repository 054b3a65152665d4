"""`towtank run` gives the model a process of its own. That changes no result, and leaves nothing behind."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support import run
from towtank.analysis.reader import SavedRun

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="the model gets no process of its own here"
)

ENDLESS = """
apiVersion: towtank/v1
until: 1000h
targets: [{name: t, count: 20, nodes: [{name: node, allocatable: {cpu: 4}}]}]
workload: [{name: vast, count: 20, requests: {cpu: 64}}]
"""
WITH_A_BROKEN_KUBELET = """
import sys, towtank.cli
from towtank.clusters.kube.controllers.kubelet import Kubelet
async def fail(self, pod):
    raise ValueError("out of order")
Kubelet._advance = fail
sys.argv = ["towtank", "run", "healthy", "--out", sys.argv[1]]
towtank.cli.main()
"""


def summary_in(folder):
    return json.loads((folder / "summary.json").read_text()) | {"wallSeconds": 0}


@pytest.fixture
def endless(tmp_path):
    """A command that is well under way, the process of its model, and its folder."""
    (path := tmp_path / "endless.yaml").write_text(ENDLESS)
    out, deadline = tmp_path / "out", time.monotonic() + 120
    command = [sys.executable, "-m", "towtank", "run", path, "--out", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            while not (out / "events.jsonl").exists() or (out / "events.jsonl").stat().st_size < 300_000:
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.02)
            [model] = psutil.Process(process.pid).children()
            yield process, model, out
        finally:
            process.kill()


@pytest.mark.parametrize("name", ["fleet", "gpu-workflow", "job-ttl", "lost-pod", "idle"])
def test_the_folder_is_that_of_a_run_in_one_process(tmp_path, name):
    one, two = tmp_path / "one", tmp_path / "two"
    run(name, out=one)
    subprocess.run([sys.executable, "-m", "towtank", "run", name, "--out", two], check=True, capture_output=True)
    assert summary_in(two) == summary_in(one)
    for path in [one / "events.jsonl", *one.glob("*.csv")]:
        assert (two / path.name).read_bytes() == path.read_bytes()


def test_ctrl_c_leaves_partial_results_with_the_calls_counted(endless):
    process, model, out = endless
    os.killpg(process.pid, signal.SIGINT)
    assert "interrupted" in process.communicate(timeout=60)[1]
    summary = summary_in(out)
    assert (process.returncode, summary["partial"], model.is_running()) == (3, True, False)
    assert summary["apiCalls"]["total"] > 0
    assert max(record.at for record in SavedRun(out).records()) <= summary["modelSeconds"] + 0.001


def test_the_death_of_the_model_ends_the_run_with_its_results_so_far(endless):
    process, model, out = endless
    model.kill()
    assert "the process that runs the model was killed" in process.communicate(timeout=60)[1]
    assert (process.returncode, summary_in(out)["partial"], summary_in(out)["pods"]["created"]) == (3, True, 20)


def test_the_model_does_not_outlive_a_command_that_is_killed(endless):
    process, _, _ = endless
    process.kill()
    # The model's process has the same standard error, which therefore ends only when that process does.
    assert "Traceback" not in process.communicate(timeout=60)[1]


def test_a_failure_in_the_model_is_named_and_keeps_what_happened_before_it(tmp_path):
    ended = subprocess.run([sys.executable, "-c", WITH_A_BROKEN_KUBELET, tmp_path], capture_output=True, text=True)
    assert ended.returncode == 3
    assert "kubelet failed: ValueError('out of order')" in ended.stderr
    assert any(getattr(record, "verb", "") == "bind" for record in SavedRun(tmp_path).records())
