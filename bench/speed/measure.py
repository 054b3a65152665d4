"""Runs the real command, and measures it from outside: start-up and result files count."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

_CHECKOUT = Path(__file__).parents[2]
_BETWEEN_SAMPLES = 1.0


@dataclass(frozen=True)
class Measured:
    seconds: float
    mebibytes: float
    summary: dict[str, Any]
    # The scheduling attempts of all submitted pods.
    attempts: int

    @property
    def cost(self) -> str:
        return f"{self.seconds:.1f} s, {self.mebibytes:.0f} MiB"


def timed(*words: str) -> tuple[float, float]:
    """Wall seconds and peak MiB. That is the sum of the processes' resident sizes, so shared pages count twice."""
    # An installed program has its bytecode cached, so compiling it is no part of a run.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    command, quiet = [sys.executable, "-m", "towtank", *words], subprocess.DEVNULL
    began, over = time.perf_counter(), threading.Event()
    process = subprocess.Popen(command, cwd=_CHECKOUT, env=environment, stdout=quiet, stderr=quiet)
    with ThreadPoolExecutor(1) as sampler:
        peak = sampler.submit(_peak_of_family, psutil.Process(process.pid), over)
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            seconds = time.perf_counter() - began
            over.set()
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"towtank {' '.join(words)} ended with status {process.returncode}")
    largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return seconds, max(peak.result(), largest) / 2**20


def _peak_of_family(root: psutil.Process, over: threading.Event) -> int:
    peak = 0
    while not over.wait(_BETWEEN_SAMPLES):
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (root, *root.children(recursive=True))))
    return peak


def run(scenario: dict[str, Any] | str, *flags: str) -> Measured:
    """`scenario` is a file's content without its apiVersion, or what `towtank run` takes."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(scenario, dict):
            path = Path(folder, "bench.json")
            path.write_text(json.dumps({"apiVersion": "towtank/v1", "until": "1d", **scenario}))
            scenario = str(path)
        out = Path(folder, "out")
        seconds, mebibytes = timed("run", scenario, "--out", str(out), *flags)
        with (out / "pods.csv").open(newline="") as pods:
            attempts = sum(int(pod["attempts"] or 0) for pod in csv.DictReader(pods))
        return Measured(seconds, mebibytes, json.loads((out / "summary.json").read_text()), attempts)
