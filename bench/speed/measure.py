"""Runs the real command, and measures it from outside: start-up and result files count."""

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

TOWTANK = str(Path(sys.executable).with_name("towtank"))
_BETWEEN_SAMPLES = 5.0


@dataclass(frozen=True)
class Measured:
    seconds: float
    mebibytes: float
    summary: dict[str, Any]

    @property
    def speed(self) -> float:
        """Model seconds for each wall second."""
        return float(self.summary["modelSeconds"] / self.seconds)


def timed(*words: str, sample_children: bool = False) -> tuple[float, float]:
    """Wall seconds and peak MiB. With children it is the sum of resident sizes, so shared pages count twice."""
    began, peak = time.perf_counter(), 0
    process = subprocess.Popen([TOWTANK, *words], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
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


def run(scenario: dict[str, Any] | str, *flags: str) -> Measured:
    """`scenario` is a file's content without its apiVersion, or what `towtank run` takes."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(scenario, dict):
            path = Path(folder, "bench.json")
            path.write_text(json.dumps({"apiVersion": "towtank/v1", "until": "1d", **scenario}))
            scenario = str(path)
        out = Path(folder, "out")
        seconds, mebibytes = timed("run", scenario, "--out", str(out), *flags, sample_children="ray" in flags)
        return Measured(seconds, mebibytes, json.loads((out / "summary.json").read_text()))
