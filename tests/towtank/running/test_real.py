"""`towtank run --real` on real programs.

K8S_BIN names a folder with etcd and the Kubernetes servers. ADMIRALTY_BIN names one that has Admiralty's two as well,
and KUEUE_BIN one that has Kueue's program and its config folder.
"""

import csv
import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support import RECORDINGS, run
from towtank.analysis.reader import SavedRun
from towtank.clusters.fleet import log
from towtank.running.real.system import KUBERNETES_PROGRAMS

K8S_BIN, ADMIRALTY_BIN = os.environ.get("K8S_BIN"), os.environ.get("ADMIRALTY_BIN")
needs_kubernetes = pytest.mark.skipif(not K8S_BIN, reason="set K8S_BIN")
needs_admiralty = pytest.mark.skipif(not ADMIRALTY_BIN, reason="set ADMIRALTY_BIN")
KUEUE_BIN = os.environ.get("KUEUE_BIN")
needs_kueue = pytest.mark.skipif(not KUEUE_BIN, reason="set KUEUE_BIN")
PATIENCE = 240

NEVER_FITS = """
targets: [{name: c, nodes: [{name: node, allocatable: {cpu: 1}}]}]
workload: [{name: small, cluster: c, requests: {cpu: 1}}, {name: large, cluster: c, requests: {cpu: 2}}]
"""


class Command:
    """One `towtank run --real`, with a folder of its own for temporary files."""

    def __init__(self, folder, source, real, programs):
        self.out, self.temporary = folder / "out", folder / "tmp"
        self.temporary.mkdir()
        if isinstance(source, str):
            (folder / "test.yaml").write_text(f"apiVersion: towtank/v1\n{source}")
            source = folder / "test.yaml"
        self.source, self.started = source, set()
        self.process = psutil.Popen(
            [sys.executable, "-m", "towtank", "run", source, "--real", real, "--programs", programs, "--out", self.out],
            env=os.environ | {"TMPDIR": str(self.temporary)},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )

    def wait_until(self, is_so):
        deadline = time.monotonic() + PATIENCE
        while not is_so():
            assert self.process.poll() is None, self.process.stdout.read()
            assert time.monotonic() < deadline
            time.sleep(0.1)
        self.started = set(self.process.children(recursive=True))

    def has_logged(self, word):
        return (self.out / "events.jsonl").exists() and word in (self.out / "events.jsonl").read_text()

    def program(self, name):
        return next((each for each in self.process.children(recursive=True) if each.name() == name), None)

    def end(self):
        """Returns the exit status, and checks that nothing is left."""
        self.said = self.process.communicate(timeout=PATIENCE)[0]
        _, alive = psutil.wait_procs(self.started, timeout=5)
        assert [each for each in alive if each.status() != psutil.STATUS_ZOMBIE] == []
        assert list(self.temporary.iterdir()) == []
        self.summary = json.loads((self.out / "summary.json").read_text())
        return self.process.returncode

    def check_jobs_against_model(self):
        rows = csv.DictReader((self.out / "jobs.csv").read_text().splitlines())
        real = {row["name"]: (row["cluster"], int(row["evictions"]), int(row["runs"]), row["outcome"]) for row in rows}
        model = run(self.source).jobs
        assert real == {name: (job.cluster, job.evictions, job.runs, job.outcome) for name, job in model.items()}


@pytest.fixture
def towtank_run(tmp_path):
    commands = []
    yield lambda *arguments: commands.append(Command(tmp_path, *arguments)) or commands[-1]
    for command in commands:
        if command.process.poll() is None:
            command.process.kill()


@pytest.fixture
def sleepers(tmp_path):
    """Programs that start, and never serve."""
    (folder := tmp_path / "programs").mkdir()
    for name in KUBERNETES_PROGRAMS:
        (folder / name).write_text('#!/bin/sh\n[ "$1" = --version ] || /bin/sleep 600\n')
        (folder / name).chmod(0o755)
    return folder


@needs_kubernetes
def test_a_real_target_plays_pods_events_and_settings_as_the_model_does(towtank_run):
    command = towtank_run(
        """
settings: {settle: 500ms, scoring-strategy: MostAllocated, max-backoff: 1s}
targets:
  - name: c
    quotas: [{name: cap, hard: {requests.cpu: 12}}]
    nodes:
      - {name: busy, allocatable: {cpu: 4, memory: 8Gi}, running: [{name: old, priority: 5, requests: {cpu: 1}}]}
      - {name: idle, allocatable: {cpu: 4, memory: 8Gi}}
workload:
  - {name: packed, cluster: c, requests: {cpu: 1}, runFor: 500ms}
  - {name: large, cluster: c, at: 100ms, priority: 10, requests: {cpu: 8, nvidia.com/gpu: 1, hugepages-2Mi: 4Mi}}
  - {name: greedy, cluster: c, requests: {cpu: 13}}
  - {name: pair, cluster: c, at: 1s, gang: 2, runFor: 100ms, requests: {cpu: 100m}}
  - {name: stranger, cluster: c, spec: {serviceAccountName: nobody}}
events:
  - {cluster: c, failBinds: 1}
  - at: 2s
    cluster: c
    addNodes: [{name: new, allocatable: {cpu: 8, memory: 8Gi, nvidia.com/gpu: 1, hugepages-2Mi: 4Mi}}]
  - {at: 2s, cluster: c, patch: {kind: Node, name: idle, unschedulable: true}}
""",
        "c",
        K8S_BIN,
    )
    assert command.end() == 0, command.said
    real, model = SavedRun(command.out), run(command.source)

    def fates(pods):
        return {name: (pod.node, pod.refused is not None) for name, pod in pods.items()}

    assert (
        fates(real.pods)
        == fates(model.pods)
        == {"packed": ("busy", False), "large": ("new", False), "greedy": ("", True), "stranger": ("", True)}
        | {"pair-0": ("busy", False), "pair-1": ("busy", False)}
    )
    assert real.pods["packed"].attempts == 2
    command.check_jobs_against_model()
    records = list(real.records())
    assert [record.at for record in records] == sorted(record.at for record in records)
    assert {each.by for each in records if isinstance(each, log.PodWritten) and each.verb == "bind"} == {
        "default-scheduler"
    }
    assert any(isinstance(each, log.NodeWritten) and each.node.unschedulable for each in records)
    assert (command.summary["engine"], command.summary["live"]["real"]["clusters"]) == ("real", ["c"])
    assert "Not observed: " in command.said


@needs_kubernetes
def test_ctrl_c_leaves_partial_results_and_nothing_else(towtank_run):
    command = towtank_run(NEVER_FITS, "all", K8S_BIN)
    command.wait_until(lambda: command.has_logged("Insufficient cpu"))
    os.killpg(command.process.pid, signal.SIGINT)
    assert command.end() != 0
    assert (command.summary["partial"], command.summary["problem"]) == (True, "interrupted")
    assert (command.summary["pods"]["scheduled"], command.summary["pods"]["pending"]) == (1, 1)


@needs_kubernetes
def test_a_program_that_dies_leaves_partial_results_and_its_log(towtank_run):
    command = towtank_run(NEVER_FITS, "all", K8S_BIN)
    command.wait_until(lambda: command.has_logged("Insufficient cpu"))
    command.program("kube-scheduler").kill()
    assert command.end() == 3
    assert (
        command.summary["problem"] == "in c, default-scheduler was killed by signal 9; see logs/c.default-scheduler.log"
    )
    assert command.summary["pods"]["scheduled"] == 1
    assert "Successfully bound pod" in (command.out / "logs/c.default-scheduler.log").read_text()


def test_so_does_one_that_cannot_start(towtank_run, sleepers):
    (sleepers / "etcd").write_text("#!/bin/sh\necho no such flag; exit 7\n")
    command = towtank_run(NEVER_FITS, "all", sleepers)
    assert command.end() == 3
    assert "etcd ended with status 7" in command.summary["problem"]
    assert (command.out / "logs/c.etcd.log").read_text() == "no such flag\n"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_no_program_outlives_towtank(towtank_run, sleepers, number):
    command = towtank_run(NEVER_FITS, "all", sleepers)
    command.wait_until(lambda: command.program("kube-apiserver"))
    command.process.send_signal(number)
    assert command.end() != 0
    assert command.summary["partial"]


@needs_admiralty
def test_real_programs_bind_twice_after_a_failed_bind(towtank_run):
    command = towtank_run(RECORDINGS / "admiralty/failed-proxy-bind.yaml", "all", ADMIRALTY_BIN)
    assert command.end() == 0, command.said
    assert [finding["check"] for finding in command.summary["findings"]] == ["double-bind"]


@needs_admiralty
def test_a_real_source_waits_out_a_missing_status_in_an_emulated_target(towtank_run):
    command = towtank_run(
        """
settings: {settle: 1s}
targets:
  - {name: good, serviceAccounts: [trainer], nodes: [{name: node, allocatable: {cpu: 4}}]}
  - {name: bad, nodes: [{name: node, allocatable: {cpu: 4}}]}
workload: [{name: web, priority: 7, requests: {cpu: 1}, spec: {serviceAccountName: trainer}}]
until: 33s
""",
        "source",
        ADMIRALTY_BIN,
    )
    assert command.end() == 0, command.said
    [finding] = [each for each in command.summary["findings"] if each["check"] == "missing-status"]
    assert 'serviceaccount "trainer" not found' in finding["detail"]
    assert command.summary["causes"][0]["cause"] == "missing-status"


@needs_kueue
def test_a_real_kueue_preempts_and_says_why_work_waits_as_the_model_does(towtank_run):
    command = towtank_run(
        """
settings: {settle: 500ms}
targets:
  - name: c
    nodes: [{name: node, allocatable: {cpu: 2}}]
    queues: [{name: q, quota: {cpu: 2}, preemption: {withinClusterQueue: LowerPriority}}]
workload:
  - {name: group, cluster: c, queue: q, kind: PodGroup, gang: 2, runFor: 1m, requests: {cpu: 1}}
  - {name: urgent, cluster: c, queue: q, at: 3s, gang: 2, workloadPriority: 9, runFor: 1s, requests: {cpu: 1}}
  - {name: large, cluster: c, queue: q, kind: Pod, at: 3s, runFor: 1s, requests: {cpu: 3}}
until: 12s
""",
        "c",
        KUEUE_BIN,
    )
    assert command.end() == 0, command.said
    real = SavedRun(command.out)
    command.check_jobs_against_model()
    assert [each.preemptor for each in real.records() if isinstance(each, log.WorkloadEvicted)] == ["urgent"]
    assert "more cpu than the whole quota of the queue q" in json.dumps(command.summary["causes"])


@needs_kueue
def test_a_real_manager_overlooks_a_worker_that_was_away(towtank_run):
    command = towtank_run(
        """
system: multikueue
targets:
  - {name: full, nodes: [{name: node, allocatable: {cpu: 2}}], queues: [{name: q, quota: {cpu: 1}}]}
  - {name: away, nodes: [{name: node, allocatable: {cpu: 2}}], queues: [{name: q, quota: {cpu: 2}}]}
workload:
  - {name: missed, queue: q, at: 1s, runFor: 1s, requests: {cpu: 2}}
  - {name: later, queue: q, at: 20s, runFor: 1s, requests: {cpu: 2}}
events: [{at: 500ms, for: 8s, cluster: away, apiServer: down}]
until: 35s
""",
        "all",
        KUEUE_BIN,
    )
    assert command.end() == 0, command.said
    command.check_jobs_against_model()
    assert "overlooked-worker" in [cause["cause"] for cause in command.summary["causes"]]
