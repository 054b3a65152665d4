"""Writes a sweep's folder. docs/improve.md describes its files."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from towtank.analysis.figures import WAIT_FIGURES, all_work
from towtank.analysis.latency import LATENCY_FIGURES
from towtank.analysis.results import SCENARIO
from towtank.errors import InputError, WriteError
from towtank.files.atomic import write_csv, write_json, write_text
from towtank.files.output import FolderKind, OutputFolder
from towtank.sweeping.page import write_page
from towtank.sweeping.sweep import LATENCIES, Sweep

RUNS, TEAMS, SUMMARY, PAGE = "sweep.csv", "teams.csv", "sweep.json", "sweep.html"
_SWEEP = FolderKind("a sweep", index=SUMMARY, files=(SCENARIO, RUNS, TEAMS, PAGE), index_keys=("format", "vary"))
_FORMAT = 1
_LATENCIES = [(kind, figure) for kind in ("queue", "scheduling") for figure in LATENCY_FIGURES]
_COUNTS = ("submitted", "finished", "unfinished", "refused", "lost")
_OF_WORK = (*_COUNTS, "never_submitted", *(f"wait_{figure}" for figure in WAIT_FIGURES), "lower_bounds")


def _of_work(entry: Mapping[str, Any]) -> list[object]:
    """The cells under `_OF_WORK`. The last names the columns that hold lower bounds."""
    bounds = " ".join(name.replace("Latency", "").replace(".", "_") for name in entry["lowerBounds"])
    waits = (entry["wait"][figure] for figure in WAIT_FIGURES)
    return [*(entry[key] for key in _COUNTS), entry["neverSubmitted"], *waits, bounds]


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
            "vary": sweep.axes,
            "seeds": list(sweep.seeds),
            "assumptions": sweep.scenario.caveats,
        }
        if sweep.bound is not None:
            summary["bound"] = {"latency": sweep.bound.latency, "p99": sweep.bound.seconds}
            summary["highestRates"] = [
                {"at": dict(combination), "rate": bracket.passes, "failsAt": bracket.fails}
                for combination, bracket in sweep.brackets().items()
            ]
        latencies = [f"{kind}_{figure}" for kind, figure in _LATENCIES]
        counts = ["seed", "pods", "scheduled", "pending", "pods_per_second"]
        header = [*sweep.axes, *counts, *latencies, "calls_per_pod", "findings", *_OF_WORK]
        runs, teams = [], []
        for row in sweep.rows():
            place, figures = [*(value for _, value in row.point), row.seed], row.summary
            runs.append(
                [
                    *place,
                    *(figures["pods"][count] for count in ("created", "scheduled", "pending")),
                    row.throughput,
                    *(figures[LATENCIES[kind]][figure] for kind, figure in _LATENCIES),
                    figures["apiCalls"]["perPod"],
                    row.findings.total(),
                    *_of_work(all_work(figures)),
                ]
            )
            teams += [[*place, name, *_of_work(team)] for name, team in figures["teams"].items()]
        # The summary marks the folder as a sweep's, so it must exist first, but it may claim a whole sweep only last.
        write_json(self.path / SUMMARY, summary | {"partial": True})
        write_csv(self.path / RUNS, header, runs)
        write_csv(self.path / TEAMS, [*sweep.axes, "seed", "team", *_OF_WORK], teams)
        if not partial:
            write_json(self.path / SUMMARY, summary)

    def complete(self, *, partial: bool) -> None:
        self.write_figures(partial=partial)
        write_page(self.path / PAGE, self._sweep, partial=partial)
