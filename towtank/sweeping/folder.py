"""Writes a sweep's folder. docs/sweep.md describes its files."""

import csv
import json
from pathlib import Path

from towtank.errors import InputError
from towtank.running.folder import SCENARIO, cell
from towtank.sweeping.page import write_page
from towtank.sweeping.sweep import Sweep

RUNS, SUMMARY, PAGE = "sweep.csv", "sweep.json", "sweep.html"
_OURS = (SCENARIO, RUNS, SUMMARY, PAGE)
_FORMAT = 1
_LATENCIES = [(kind, figure) for kind in ("queue", "scheduling") for figure in ("p50", "p90", "p99", "max")]


class SweepFolder:
    def __init__(self, path: Path, sweep: Sweep) -> None:
        """Raises InputError unless the folder is new, empty, or holds one earlier sweep and nothing else."""
        self.path, self._sweep = path, sweep
        try:
            names = sorted(entry.name for entry in path.iterdir()) if path.exists() else []
            if foreign := [name for name in names if name not in _OURS or SUMMARY not in names]:
                raise InputError(
                    f"--out: {path} holds {foreign[0]}, which is no part of a sweep; choose a new or empty folder"
                )
            path.mkdir(parents=True, exist_ok=True)
            (path / PAGE).unlink(missing_ok=True)
            self.write_figures(partial=True)
            (path / SCENARIO).write_text(sweep.scenario.to_yaml(), encoding="utf-8")
        except OSError as error:
            raise InputError(f"--out: cannot write to {path}: {error.strerror}") from None

    def write_figures(self, *, partial: bool) -> None:
        sweep = self._sweep
        summary = {
            "format": _FORMAT,
            "scenario": sweep.scenario.name,
            "partial": partial,
            "vary": {axis.key: axis.values for axis in sweep.axes},
            "seeds": list(sweep.seeds),
        }
        if sweep.bound is not None:
            summary["bound"] = {"latency": sweep.bound.latency, "p99": sweep.bound.seconds}
            summary["highestRates"] = [
                {"at": dict(combination), "rate": bracket.passes, "failsAt": bracket.fails}
                for combination, bracket in sweep.brackets().items()
            ]
        (self.path / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
        with (self.path / RUNS).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            latencies = [f"{kind}_{figure}" for kind, figure in _LATENCIES]
            counts = ["seed", "pods", "scheduled", "pending", "pods_per_second"]
            writer.writerow([*(axis.key for axis in sweep.axes), *counts, *latencies, "calls_per_pod", "findings"])
            for row in (row for rows in sweep.results().values() for row in rows):
                figures = [
                    *(value for _, value in row.point),
                    *(row.seed, row.pods, row.scheduled, row.pending, row.throughput),
                    *(row.latency[kind][figure] for kind, figure in _LATENCIES),
                    row.calls_per_pod,
                    sum(row.findings.values()),
                ]
                writer.writerow(map(cell, figures))

    def complete(self, *, partial: bool) -> None:
        self.write_figures(partial=partial)
        write_page(self.path / PAGE, self._sweep, partial=partial)
