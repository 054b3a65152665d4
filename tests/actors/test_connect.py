"""A local Ray whose node does not come up. Each case has its own process, since this one may be connected."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.ray

# Ray's head processes really start; the node then fails with the words that Ray would use after 30 s.
PROGRAM = """
import json, os, sys
from unittest import mock
import psutil, ray
from ray._private.node import Node
from towtank.actors.connect import ray_connection
from towtank.clusters.sim.errors import EngineError

failures, words, real, folders = int(sys.argv[1]), sys.argv[2], Node.start_ray_processes, []

def start(node):
    folders.append(node.get_temp_dir_path())
    if len(folders) <= failures:
        raise Exception(words)
    real(node)

with mock.patch.object(Node, "start_ray_processes", start):
    try:
        with ray_connection(None):
            outcome = ray.get(ray.remote(lambda: "works").remote())
    except EngineError as error:
        outcome = str(error)
left = psutil.wait_procs(psutil.Process().children(recursive=True), timeout=10)[1]
print(json.dumps([outcome, len(folders), [*filter(os.path.exists, folders), *map(str, left)]]))
"""
TIMED_OUT = "The current node timed out during startup."


@pytest.mark.parametrize(
    ("failures", "words", "outcome", "tries"),
    [
        (1, TIMED_OUT, "works", 2),
        (9, TIMED_OUT, f"could not start Ray in 3 tries: {TIMED_OUT}", 3),
        (9, "No space left on device", "could not start Ray: No space left on device", 1),
    ],
)
def test_only_a_start_that_times_out_is_tried_again_and_nothing_is_left(failures, words, outcome, tries):
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM, str(failures), words], capture_output=True, text=True, timeout=180
    )
    assert ended.returncode == 0, ended.stderr
    assert json.loads(ended.stdout.splitlines()[-1]) == [outcome, tries, []]
