"""A run's report.html. It is gathered while the run goes, so the log is never read a second time."""

import heapq
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

from towtank.analysis.causes.account import Account, SchedulerKey
from towtank.analysis.causes.attribution import Attribution, WaitListener
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import State
from towtank.analysis.comparison.metrics import makespan_figures, waste_figures
from towtank.analysis.figures import BOUND_NOTE, failed
from towtank.analysis.latency import peaks
from towtank.analysis.registry import CHECKS, KINDS, has_candidates, remedy_for_check
from towtank.registry import DEFAULT_SYSTEM
from towtank.report.cost import cost_page_data
from towtank.report.page import write_page
from towtank.report.series import CycleSeries, QueueSeries, TargetSeries, distributions
from towtank.report.timelines import Timelines
from towtank.report.waits import WAIT_HEADINGS, wait_rows, work_line
from towtank.scenario.model import Scenario

_FINDINGS_PER_CHECK, _SLOWEST, _STALLS = 100, 4, 2000
_SCRIPTS = ("colors.js", "address.js", "timeline.js", "pod.js", "run.js")


class RunReport(WaitListener):
    def __init__(self, scenario: Scenario, attribution: Attribution) -> None:
        """Add `observers` after attribution's own."""
        self._scenario, self._pods = scenario, attribution.replay
        attribution.listener = self
        self._queue, self._cycles, self._targets = QueueSeries(), CycleSeries(), TargetSeries(self._pods)
        self._timelines = Timelines(attribution.causes)
        self.observers = (self._queue,)

    def moved(self, at: int, old: State | None, new: State | None) -> None:
        if old is not None:
            self._queue.change(at, old, -1)
        if new is not None:
            self._queue.change(at, new, 1)

    def held(self, scheduler: SchedulerKey, pod: str, stretch: Stretch, queue_cost: int) -> None:
        self._cycles.add(scheduler, pod, stretch, queue_cost)

    def closed(self, account: Account) -> None:
        self._timelines.add(account, self._pods.rows[account.pod])

    def write(self, path: Path, summary: dict[str, Any], end: float) -> None:
        rows = self._pods.rows.values()
        checks = _by_check(summary["findings"], self._scenario.with_)
        data = {
            "summary": summary | {"findings": [], "workflows": [], "teams": {}, "stalls": [], "cost": None},
            "work": work_line(summary, len(self._pods.jobs)),
            "undone": failed(summary["work"]),
            "waits": {"headings": WAIT_HEADINGS, "rows": wait_rows(summary)},
            "boundNote": BOUND_NOTE,
            "makespans": makespan_figures(summary),
            "waste": waste_figures(summary),
            "cost": cost_page_data(summary["cost"]),
            "defaultSystem": DEFAULT_SYSTEM,
            "hasCandidates": has_candidates(self._scenario.system),
            "description": self._scenario.description,
            "settings": self._scenario.settings,
            "routine": [name for name, kind in KINDS.items() if kind.routine],
            "checks": checks,
            # A finding may name a job, whose link then leads to its first pod.
            "podOfJob": [(job, self._pods.pods_of(job)[0]) for job in _named_jobs(checks, self._pods.jobs)],
            "queue": self._queue.data(end),
            "latency": distributions([(rows, end)]),
            "queueLatencies": peaks(
                [(round(row.created, 3), round(row.queue_latency(end), 3)) for row in rows if row.refused is None]
            ),
            "stalls": summary["stalls"][:_STALLS],
            "cycles": self._cycles.data(end),
            "targets": self._targets.data(end),
            "slowest": [row.name for row in heapq.nlargest(_SLOWEST, rows, lambda row: row.slowness(end))],
            "timelines": self._timelines.finish(),
        }
        write_page(path, "run", f"{summary['scenario']}: towtank report", data, _SCRIPTS)


def _named_jobs(checks: Sequence[dict[str, Any]], jobs: Container[str]) -> list[str]:
    return list(dict.fromkeys(each["pod"] for check in checks for each in check["findings"] if each["pod"] in jobs))


def _by_check(findings: Sequence[dict[str, Any]], switches: Sequence[str]) -> list[dict[str, Any]]:
    grouped: dict[str, list[dict[str, Any]]] = {}
    for finding in findings:
        grouped.setdefault(finding["check"], []).append(finding)
    return [
        {
            "name": name,
            "count": len(found),
            "meaning": CHECKS[name].meaning if name in CHECKS else "",
            "remedy": remedy_for_check(name, switches),
            "findings": found[:_FINDINGS_PER_CHECK],
        }
        for name, found in grouped.items()
    ]
