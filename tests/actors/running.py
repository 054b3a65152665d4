"""`towtank run` on ray as a process of its own, for tests that disturb it."""

import json
import subprocess
import sys
import time

import psutil

LONG = """
apiVersion: towtank/v1
until: 1d
targets: [{name: t, count: 2, nodes: [{name: n, allocatable: {cpu: 64}}]}]
workload: [{name: web, count: 10000, every: 2s, runFor: 1m}]
"""


class Running:
    """`towtank run` on ray in a process group of its own, once it has scheduled a pod."""

    def __init__(self, folder, *flags, speed="1"):
        (folder / "long.yaml").write_text(LONG)
        self.out = folder / "out"
        command = [sys.executable, "-m", "towtank", "run", "long.yaml", "--engine", "ray", "--speed", speed, *flags]
        self.process = subprocess.Popen(
            [*command, "--out", "out"], cwd=folder, stderr=subprocess.PIPE, text=True, start_new_session=True
        )
        events = self.out / "events.jsonl"
        wait_for(
            lambda: self.process.poll() is not None or (events.exists() and b"BindingEnded" in events.read_bytes())
        )
        assert self.process.poll() is None, self.process.stderr.read()
        self.children = psutil.Process(self.process.pid).children(recursive=True)

    def ending(self):
        """What it said, once it has ended as a failed run should."""
        message = self.process.communicate(timeout=60)[1]
        assert self.process.returncode == 3
        assert "Traceback" not in message
        assert "marked partial" in message
        assert json.loads((self.out / "summary.json").read_text())["partial"]
        assert "web-0,0.000" in (self.out / "pods.csv").read_text()
        wait_for(lambda: not alive(self.children))
        return message


def wait_for(holds, patience=120):
    deadline = time.monotonic() + patience
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def alive(processes):
    return [process for process in processes if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]


def actors_among(processes):
    return [process for process in alive(processes) if "ray::FleetActor" in " ".join(process.cmdline())]


def sockets_of(processes):
    return [socket for process in alive(processes) for socket in process.net_connections()]
