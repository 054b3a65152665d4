"""The waits and the counts of work in `summary.json`, for the whole run and for each team.

Work that did not finish would have waited longer, or for ever. A figure that this could raise is listed as a lower
bound. All of it is computed from the rows of `pods.csv`, so a comparison can do so again for a part of them.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from towtank.analysis.latency import spread
from towtank.analysis.pods import DONE, Outcome, PodResult, PodTable
from towtank.clusters.fleet import log
from towtank.clusters.kube.controllers.workload import ArrivalGroup

WAIT_FIGURES = ("mean", "p50", "p95", "p99", "max")
# The ways in which submitted work is unfinished. Each is a key of `work`, and an outcome in `pods.csv`.
UNFINISHED: tuple[Outcome, ...] = ("refused", "lost", "deleted", "stuck", "cut")
_UNDONE_WORDS = {
    "refused": "refused",
    "lost": "lost",
    "deleted": "deleted",
    "stuck": "stuck",
    "cut": "cut off by the run's end",
    "neverSubmitted": "never submitted",
}
# The wait of deleted work is known: it ended when its user gave up.
OPEN_ENDED = ("refused", "lost", "stuck", "cut")

AT_LEAST = "≥"
BOUND_NOTE = f"{AT_LEAST} marks a lower bound: undone work counts only with its wait so far."


def figures(rows: Collection[PodResult], end: float, never_submitted: Mapping[str, int]) -> dict[str, Any]:
    """`never_submitted` has, by team, how much of the scenario's work the run did not come to."""
    works = one_row_each(rows)
    by_team: dict[str, list[PodResult]] = {team: [] for team in sorted({*(row.team for row in rows), *never_submitted})}
    for row in works:
        by_team[row.team].append(row)
    missing = sum(never_submitted.values())
    whole = _of_work(works, missing)
    wait, bounds = whole.pop("wait"), whole.pop("lowerBounds")
    latencies = {}
    for key, latency, reached in (
        ("queueLatency", PodResult.queue_latency, lambda row: (row.first_attempt, row.scheduled)),
        ("schedulingLatency", PodResult.scheduling_latency, lambda row: (row.scheduled,)),
    ):
        latencies[key] = spread(latency(row, end) for row in rows if row.refused is None)
        at_most = spread(latency(row, end) if _is_known(row, reached(row)) else math.inf for row in rows)
        bounds += [f"{key}.{name}" for name in at_most if missing or at_most[name] != latencies[key][name]]
    return {
        "work": whole,
        "wait": wait,
        **latencies,
        "lowerBounds": bounds,
        "teams": {team: _of_work(each, never_submitted.get(team, 0)) for team, each in by_team.items()},
    }


def _is_known(row: PodResult, reached: Iterable[float | None]) -> bool:
    """A pod that was deleted because its work was lost would have waited longer."""
    return any(time is not None for time in reached) or (row.deleted is not None and row.outcome != "lost")


def all_work(summary: Mapping[str, Any]) -> dict[str, Any]:
    """The figures of the whole run, in the form of a team's entry."""
    return {**summary["work"], "wait": summary["wait"], "lowerBounds": summary["lowerBounds"]}


def one_row_each(rows: Iterable[PodResult]) -> list[PodResult]:
    """All the rows of a piece of work have its team, its wait and its outcome, so one can stand for it."""
    return list({row.work: row for row in rows}.values())


def wait_at_most(row: PodResult) -> float:
    return math.inf if row.outcome in OPEN_ENDED else row.waited or 0.0


def undone(counts: Mapping[str, Any]) -> int:
    """From `work` in a summary, or from a team's entry."""
    return int(counts["unfinished"] + counts["neverSubmitted"])


def failed(counts: Mapping[str, Any]) -> int:
    """The undone work that its user did not delete."""
    return int(undone(counts) - counts["deleted"])


def undone_text(counts: Mapping[str, Any]) -> str:
    return ", ".join(f"{counts[key]:,} {words}" for key, words in _UNDONE_WORDS.items() if counts[key])


def _of_work(works: Collection[PodResult], never_submitted: int) -> dict[str, Any]:
    outcomes = Counter(row.outcome for row in works)
    finished = sum(outcomes[each] for each in DONE)
    wait = spread((row.waited or 0.0 for row in works), WAIT_FIGURES)
    at_most = spread(map(wait_at_most, works), WAIT_FIGURES)
    return {
        "submitted": len(works),
        "finished": finished,
        "unfinished": len(works) - finished,
        **{name: outcomes[name] for name in UNFINISHED},
        "neverSubmitted": never_submitted,
        "wait": wait,
        "lowerBounds": [f"wait.{name}" for name in WAIT_FIGURES if never_submitted or at_most[name] != wait[name]],
    }


class Workflows:
    """Each workflow's makespan: from its first submission until the source shows its last pod as finished."""

    def __init__(self, pods: PodTable, groups: Iterable[ArrivalGroup]) -> None:
        self._pods = pods
        self._sizes: Counter[str] = Counter()
        for group in groups:
            if group.workflow:
                self._sizes[group.workflow] += sum(len(each.pod_names()) for each in group.arrivals)
        self._members: dict[str, list[str]] = {name: [] for name in self._sizes}

    def on_submitted(self, record: log.Submitted) -> None:
        if record.workflow:
            self._members[record.workflow].append(record.pod)

    def summary(self) -> list[dict[str, Any]]:
        """The makespan of an unfinished workflow is None."""
        entries = []
        for name, size in self._sizes.items():
            rows = [self._pods.rows[pod] for pod in self._members[name]]
            ends = [row.finished for row in rows if row.finished is not None]
            makespan = round(max(ends) - min(row.created for row in rows), 3) if ends and len(ends) >= size else None
            entries.append({"name": name, "pods": size, "finished": len(ends), "makespan": makespan})
        return entries
