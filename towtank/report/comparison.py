"""A comparison's report."""

from pathlib import Path

from towtank.analysis.comparison.comparison import Comparison
from towtank.analysis.comparison.metrics import WASTE
from towtank.errors import InputError, WriteError
from towtank.report.latencies import distributions
from towtank.report.page import is_page, write_page

_KIND = "comparison"
_HEADLINES = ("scheduling-p50", "scheduling-p99", "throughput", "makespan", "api-calls-per-pod")


def write_comparison(path: Path, comparison: Comparison) -> None:
    """It replaces an earlier comparison, and no other file. Raises InputError."""
    runs, metrics = (comparison.a, comparison.b), comparison.metrics
    data = {
        "runs": [
            {"path": str(run.path), "scenario": run.summary["scenario"], **distributions(run.pods.values(), run.end)}
            for run in runs
        ],
        "warnings": comparison.warnings,
        "verdict": comparison.verdict,
        "regressed": bool(comparison.regressions),
        "findings": [len(run.findings) for run in runs],
        "headlines": [
            (metrics[name].metric.label, *metrics[name].cells(), metrics[name].verdict)
            for name in _HEADLINES
            if name in metrics
        ],
        "waste": [
            (f"{unit}s {verb}", *change.cells(), change.verdict)
            for name, _, unit, verb, _ in WASTE
            if (change := metrics.get(name)) and (change.a or change.b)
        ],
        "causes": comparison.main_causes(),
        "tables": [table._asdict() for table in comparison.tables()],
    }
    try:
        if path.is_dir():
            raise InputError(f"--report: {path} is a folder; name a file, such as comparison.html")
        if path.exists() and path.stat().st_size and not is_page(path, _KIND):
            raise InputError(f"--report: {path} exists and is not a comparison page; choose another name")
        write_page(path, _KIND, f"{runs[0].path.name} and {runs[1].path.name}: towtank", data, ["comparison.js"])
    except WriteError as error:
        raise InputError(f"--report: {error}") from None
    except OSError as error:
        raise InputError(f"--report: cannot write {path}: {error.strerror}") from None
