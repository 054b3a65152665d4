"""Writes a sweep's folder. docs/sweep.md describes its files."""

from pathlib import Path

from towtank.analysis.results import SCENARIO
from towtank.errors import InputError, WriteError
from towtank.files.atomic import write_csv, write_json, write_text
from towtank.files.output import FolderKind, OutputFolder
from towtank.sweeping.page import write_page
from towtank.sweeping.sweep import Sweep

RUNS, SUMMARY, PAGE = "sweep.csv", "sweep.json", "sweep.html"
_SWEEP = FolderKind("a sweep", index=SUMMARY, files=(SCENARIO, RUNS, PAGE), index_keys=("format", "vary"))
_FORMAT = 1
_LATENCIES = [(kind, figure) for kind in ("queue", "scheduling") for figure in ("p50", "p90", "p99", "max")]


class SweepFolder(OutputFolder):
    def __init__(self, path: Path, sweep: Sweep) -> None:
        """Raises InputError unless the folder is new, empty, or holds one earlier sweep and nothing else."""
        super().__init__(path, _SWEEP)
        self._sweep = sweep
        try:
            self.clear()
            self.write_figures(partial=True)
            write_text(path / SCENARIO, sweep.scenario.to_yaml())
        except WriteError as error:
            self.release()
            raise InputError(f"--out: {error}") from None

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
        latencies = [f"{kind}_{figure}" for kind, figure in _LATENCIES]
        counts = ["seed", "pods", "scheduled", "pending", "pods_per_second"]
        header = [*(axis.key for axis in sweep.axes), *counts, *latencies, "calls_per_pod", "findings"]
        table = [
            [
                *(value for _, value in row.point),
                *(row.seed, row.pods, row.scheduled, row.pending, row.throughput),
                *(row.latency[kind][figure] for kind, figure in _LATENCIES),
                row.calls_per_pod,
                sum(row.findings.values()),
            ]
            for rows in sweep.results().values()
            for row in rows
        ]
        # The summary marks the folder as a sweep's, so it must exist first, but it may claim a whole sweep only last.
        write_json(self.path / SUMMARY, summary | {"partial": True})
        write_csv(self.path / RUNS, header, table)
        if not partial:
            write_json(self.path / SUMMARY, summary)

    def complete(self, *, partial: bool) -> None:
        self.write_figures(partial=partial)
        write_page(self.path / PAGE, self._sweep, partial=partial)
