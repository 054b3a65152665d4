"""Runs the real command, and measures it from outside: start-up and result files count."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from bench.speed.release import CHECKOUT

_BETWEEN_SAMPLES = 5.0


@dataclass(frozen=True)
class Measured:
    seconds: float
    mebibytes: float
    summary: dict[str, Any]
    # The scheduling attempts of all submitted pods.
    attempts: int


def timed(*words: str, source: Path = CHECKOUT, sample_children: bool = False) -> tuple[float, float]:
    """Wall seconds and peak MiB. With children it is the sum of resident sizes, so shared pages count twice."""
    # An installed program has its bytecode cached, so compiling it is no part of a run.
    environment = os.environ | {"PYTHONPATH": str(source), "PYTHONDONTWRITEBYTECODE": ""}
    command, quiet = [sys.executable, "-m", "towtank", *words], subprocess.DEVNULL
    began, peak = time.perf_counter(), 0
    process = subprocess.Popen(command, cwd=source, env=environment, stdout=quiet, stderr=quiet)
    sampled_at = began
    while not (ended := os.wait4(process.pid, os.WNOHANG if sample_children else 0))[0]:
        time.sleep(0.2)
        if time.perf_counter() > sampled_at + _BETWEEN_SAMPLES:
            sampled_at = time.perf_counter()
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                peak = max(peak, sum(each.memory_info().rss for each in (root, *root.children(recursive=True))))
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode:
        raise SystemExit(f"towtank {' '.join(words)} ended with status {process.returncode}")
    own = ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - began, max(peak, own) / 2**20


def run(scenario: dict[str, Any] | str, *flags: str, source: Path = CHECKOUT) -> Measured:
    """`scenario` is a file's content without its apiVersion, or what `towtank run` takes."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(scenario, dict):
            path = Path(folder, "bench.json")
            path.write_text(json.dumps({"apiVersion": "towtank/v1", "until": "1d", **scenario}))
            scenario = str(path)
        out = Path(folder, "out")
        seconds, mebibytes = timed(
            "run", scenario, "--out", str(out), *flags, source=source, sample_children="ray" in flags
        )
        with (out / "pods.csv").open(newline="") as pods:
            attempts = sum(int(pod["attempts"] or 0) for pod in csv.DictReader(pods))
        return Measured(seconds, mebibytes, json.loads((out / "summary.json").read_text()), attempts)
