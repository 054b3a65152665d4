"""What an incident's dumps show, as a result folder that `towtank compare` can set beside a run."""

from collections.abc import Sequence
from pathlib import Path

from towtank.analysis.checks import Finding
from towtank.analysis.latency import spread
from towtank.analysis.pods import PodResult
from towtank.analysis.results import FORMAT
from towtank.running.folder import ResultFolder
from towtank.scenario.fleet import Plan

ENGINE = "observed"


def write_observed(path: Path, plan: Plan, rows: Sequence[PodResult], findings: Sequence[Finding], end: float) -> None:
    summary = {
        "format": FORMAT,
        "scenario": plan.scenario.name,
        "engine": ENGINE,
        "seed": plan.scenario.seed,
        "with": [],
        "targets": plan.targets,
        "partial": False,
        "modelSeconds": end,
        "wallSeconds": end,
        "pods": {
            "created": len(rows),
            "scheduled": sum(row.scheduled is not None for row in rows),
            "pending": sum(row.waiting for row in rows),
        },
        "queueLatency": spread(row.queue_latency(end) for row in rows),
        "schedulingLatency": spread(row.scheduling_latency(end) for row in rows),
        "findings": [finding.to_data() for finding in findings],
        "assumptions": list(plan.scenario.assumptions),
    }
    with ResultFolder(path, plan.scenario, ENGINE, flag="--observed") as folder:
        folder.complete(rows, summary)
