"""A comparison's report."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from towtank.analysis.comparison.changes import MetricChange
from towtank.analysis.comparison.comparison import Comparison
from towtank.analysis.comparison.metrics import WASTE
from towtank.analysis.comparison.sides import end_of
from towtank.analysis.comparison.tables import tables
from towtank.analysis.figures import BOUND_NOTE
from towtank.errors import InputError, WriteError
from towtank.report.page import is_page, write_page
from towtank.report.series import distributions

_KIND = "comparison"
_HEADLINES = ("wait-p50", "wait-p95", "undone", "scheduling-p99", "throughput", "makespan", "completion", "money")


def check_report_path(path: Path) -> None:
    """A report replaces an earlier comparison, and no other file. Raises InputError."""
    with _as_input_error(path):
        if path.is_dir():
            raise InputError(f"--report: {path} is a folder; name a file, such as comparison.html")
        if path.exists() and path.stat().st_size and not is_page(path, _KIND):
            raise InputError(f"--report: {path} exists and is not a comparison page; choose another name")


def write_comparison(path: Path, comparison: Comparison) -> None:
    """Raises InputError."""
    sides, metrics = (comparison.a, comparison.b), comparison.metrics
    of_teams = [change for changes in comparison.teams.values() for change in changes.values()]
    data = {
        "runs": [
            {
                "name": side.name,
                "scenario": side.summary["scenario"],
                **distributions([(run.pods.values(), end_of(run)) for run in side.runs]),
            }
            for side in sides
        ],
        "method": comparison.method,
        "warnings": comparison.warnings,
        "verdict": comparison.verdict,
        "regressed": bool(comparison.regressions),
        "findings": [round(sum(len(run.findings) for run in side.runs) / len(side.runs), 1) for side in sides],
        "worse": comparison.b_did_less or any(change.verdict == "worse" for change in (*comparison.checks, *of_teams)),
        "boundNote": BOUND_NOTE * any(bool(run.summary.get("lowerBounds")) for side in sides for run in side.runs),
        "headlines": [_figure(metrics[name].metric.label, metrics[name]) for name in _HEADLINES if name in metrics],
        "waste": [
            _figure(f"{unit}s {verb}", change)
            for name, _, unit, verb, _ in WASTE
            if (change := metrics.get(name)) and (change.a or change.b)
        ],
        "causes": [(each.metric.name, each.metric.label, each.a, each.b) for each in comparison.main_causes()],
        "tables": [table._asdict() for table in tables(comparison)],
    }
    check_report_path(path)
    with _as_input_error(path):
        title = " and ".join(Path(side.name).name for side in sides)
        write_page(path, _KIND, f"{title}: towtank", data, ["comparison.js"])


def _figure(label: str, change: MetricChange) -> tuple[str, ...]:
    interval = change.interval()
    noise = "" if change.beyond_noise else ", not proven"
    return label, *change.cells(), change.verdict, interval and f"B less A: {interval}{noise}"


@contextmanager
def _as_input_error(path: Path) -> Iterator[None]:
    try:
        yield
    except WriteError as error:
        raise InputError(f"--report: {error}") from None
    except OSError as error:
        raise InputError(f"--report: cannot write {path}: {error.strerror}") from None
