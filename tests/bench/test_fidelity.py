"""The parts of `make fidelity` that need no real program: above all, that it can tell a difference."""

import subprocess
import sys
from dataclasses import replace

import pytest

from bench.controlplane import PROGRAMS, scheduler_version
from bench.fidelity import model, stories
from bench.fidelity.draw import Draw
from bench.fidelity.model import Attempt, differences
from bench.fidelity.real import SchedulerLog
from bench.real_scheduler import same_work
from tests.support import RECORDINGS, run
from towtank.errors import InputError
from towtank.scenario.model import Scenario

TIED = Attempt("web", "a", scores={"a": {"Fit": 9}, "b": {"Fit": 9}, "c": {"Fit": 1}})


def drawn(seed):
    draw = Draw(seed)
    nodes = [draw.node(name) for name in "abc"]
    pods = [draw.pod(f"pod-{index}", list("abc")) | {"at": index} for index in range(12)]
    return model.scenario(nodes, pods, [], until=14, backoff=1, strategy="LeastAllocated")


def test_another_of_the_best_nodes_is_no_difference():
    assert differences(TIED, replace(TIED, node="b")) == []


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"node": "c"}, "node"),
        ({"node": ""}, "node"),
        ({"message": "full"}, "message"),
        ({"victims": {"old"}}, "victims"),
        ({"scores": TIED.scores | {"c": {"Fit": 2}}}, "scores of c"),
    ],
)
def test_anything_else_is(change, what):
    [difference] = differences(TIED, replace(TIED, **change))
    assert difference.startswith(f"{what}: real")


@pytest.mark.parametrize("seed", ["one", "two", "three"])
def test_a_seed_gives_one_scenario_in_which_the_model_tries_every_pod(seed):
    assert drawn(seed) == drawn(seed) != drawn("another")
    assert len({attempt.pod for _, attempt in model.attempts(drawn(seed))}) == 12


def test_a_story_disagrees_if_no_seed_has_the_real_outcome(monkeypatch):
    monkeypatch.setattr(stories, "SEEDS", 2)
    node = {"name": "a", "allocatable": {"cpu": 1}}
    story = model.scenario([node], [{"name": "web"}], [], until=30, backoff=1, strategy="LeastAllocated")
    assert stories.disagreement("story", story, [{"web": ("a", [])}, {}]) is None
    found = stories.disagreement("story", story, [{"web": ("a", [])}, {"web": ("b", [])}])
    assert found.differences == ["web, after the step at 15 s: real ('b', []), model 'not tried'"]


def test_the_real_schedulers_log_is_read_as_attempts():
    lines = r"""
        "Pod moved to an internal scheduling queue" pod="default/web" event="PodAdd" queue="Active"
        "Attempting to schedule pod" pod="default/web"
        "Preemptor Pod preempted victim Pod" pod="default/web" preemptor="default/web" victim="other/old" node="a"
        "Unable to schedule pod; no fit; waiting" pod="default/web" err="claim \"data\" not found"
        "Attempting to schedule pod" pod="default/web"
        "Plugin scored node for pod" pod="default/web" plugin="Fit" node="a" score=91
        "Successfully bound pod to node" pod="default/web" node="a" evaluatedNodes=2 feasibleNodes=2
    """
    log, busy = SchedulerLog(), []
    for line in lines.strip().splitlines():
        log.take(f"I0102 07:12:24.496958   13504 schedule_one.go:97] {line.strip()}")
        busy.append("web" in log.busy)
    assert log.attempts == [
        Attempt("web", message='claim "data" not found', victims={"old"}),
        Attempt("web", "a", scores={"a": {"Fit": 91}}),
    ]
    assert busy == [True] * 6 + [False]


def test_a_folder_without_the_programs_is_bad_input(tmp_path):
    command = [sys.executable, "-m", "bench.fidelity", "--bin", tmp_path]
    done = subprocess.run(command, cwd=RECORDINGS.parent.parent, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.startswith(f"Error: {tmp_path} has no etcd, kube-apiserver, kube-scheduler; install")


def test_so_is_another_release(tmp_path):
    for name in PROGRAMS:
        (tmp_path / name).write_text("#!/bin/sh\necho Kubernetes v1.33.0\n")
        (tmp_path / name).chmod(0o755)
    with pytest.raises(InputError, match=r"v1\.33\.0, not 1\.30"):
        scheduler_version(tmp_path)


def test_the_model_can_do_the_benchmarks_work():
    assert run(Scenario.parse(same_work(3, 20))).summary["pods"]["scheduled"] == 20
