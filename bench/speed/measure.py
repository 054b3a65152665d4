"""Runs the real command, and measures it from outside: start-up and result files count."""

import csv
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import psutil

OURS = (sys.executable, "-m", "towtank")
_CHECKOUT = Path(__file__).parents[2]
_BETWEEN_SAMPLES = 1.0

# The work, the figure, the target, and whether it is met (None where there is no target, or no measurement).
Line = tuple[str, str, str, bool | None]


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float
    # This is the peak of the sum of the processes' resident sizes, so shared pages count twice.
    mebibytes: float
    # When it gave a provisional answer, or else its final one.
    first_answer: float
    # Only `run` gives these. The attempts are those of all submitted pods.
    summary: dict[str, Any] = field(default_factory=dict)
    attempts: int = 0
    log_mebibytes: float = 0.0

    @property
    def cost(self) -> str:
        return f"{self.seconds:.1f} s, {self.mebibytes:.0f} MiB"


@dataclass(frozen=True)
class Inputs:
    """The flags of the same names."""

    bin: Path | None = None
    openb: Path | None = None
    repeats: int = 1
    against: str | None = None

    @property
    def commands(self) -> list[Sequence[str]]:
        return [OURS] if self.against is None else [OURS, [self.against]]

    def quickest(self, scenario: dict[str, Any] | str) -> Measured:
        """A busy neighbour can only slow a run down, so the quickest one counts."""
        return replace(self, against=None).in_turns(partial(run, scenario))[0]

    def in_turns(self, measure: Callable[..., Measured]) -> tuple[Measured, Measured | None]:
        """The quickest of our command, and of the other. They take turns, since a machine's speed drifts."""
        turns = [[measure(command=command) for command in self.commands] for _ in range(self.repeats)]
        ours, *theirs = (min(each, key=lambda one: one.seconds) for each in zip(*turns, strict=True))
        return ours, theirs[0] if theirs else None


def timed(*words: str, command: Sequence[str] = OURS) -> Measured:
    # An installed program has its bytecode cached, so compiling it is no part of a run.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    began, over = time.perf_counter(), threading.Event()
    # Ray's workers import from the working directory, where another install must not find our code.
    folder = _CHECKOUT if command == OURS else Path(command[0]).parent
    process = subprocess.Popen(
        [*command, *words], cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert process.stdout is not None
    with process.stdout, ThreadPoolExecutor(2) as helpers:
        peak = helpers.submit(_peak_of_family, psutil.Process(process.pid), over)
        heard = helpers.submit(_timed_lines, process.stdout, began)
        try:
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            seconds = time.perf_counter() - began
            over.set()
    process.returncode, lines = os.waitstatus_to_exitcode(status), heard.result()
    if process.returncode:
        last = "".join(line for _, line in lines[-3:])
        raise SystemExit(f"towtank {' '.join(words)} ended with status {process.returncode}\n{last}")
    largest = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    first = next((at for at, line in lines if "provisional" in line.lower()), seconds)
    return Measured(seconds, usage.ru_utime + usage.ru_stime, max(peak.result(), largest) / 2**20, first)


def _timed_lines(output: Iterable[bytes], began: float) -> list[tuple[float, str]]:
    return [(time.perf_counter() - began, line.decode(errors="replace")) for line in output]


def _peak_of_family(root: psutil.Process, over: threading.Event) -> int:
    peak = 0
    while not over.wait(_BETWEEN_SAMPLES):
        with suppress(psutil.Error):
            peak = max(peak, sum(each.memory_info().rss for each in (root, *root.children(recursive=True))))
    return peak


def run(
    scenario: dict[str, Any] | str, *flags: str, command: Sequence[str] = OURS, out: Path | None = None
) -> Measured:
    """`scenario` is a file's content without its apiVersion, or what `towtank run` takes. `out` keeps the result."""
    with tempfile.TemporaryDirectory() as folder:
        if isinstance(scenario, dict):
            path = Path(folder, "bench.json")
            path.write_text(json.dumps({"apiVersion": "towtank/v1", "until": "1d", **scenario}))
            scenario = str(path)
        out = out or Path(folder, "out")
        measured = timed("run", scenario, "--out", str(out), *flags, command=command)
        with (out / "pods.csv").open(newline="") as pods:
            attempts = sum(int(pod["attempts"] or 0) for pod in csv.DictReader(pods))
        logged = sum(each.stat().st_size for each in out.glob("events.*")) / 2**20
        summary = json.loads((out / "summary.json").read_text())
        return replace(measured, summary=summary, attempts=attempts, log_mebibytes=logged)
