"""A run's report.html. It is gathered while the run goes, so the log is never read a second time."""

from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Any

from towtank.analysis.causes.account import Account, Charge, SchedulerKey
from towtank.analysis.causes.attribution import Attribution, WaitListener
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import TICKS, State
from towtank.analysis.comparison.metrics import makespan_figures, waste_figures
from towtank.analysis.figures import BOUND_NOTE, undone, undone_text
from towtank.analysis.jobs import JobTable
from towtank.analysis.latency import peaks
from towtank.analysis.registry import CHECKS, KINDS, SYSTEMS, has_candidates, remedy_for_check
from towtank.analysis.usage import Usage
from towtank.analysis.verdict import by_check, leading_cause, verdict
from towtank.analysis.work import Work
from towtank.registry import DEFAULT_SYSTEM
from towtank.report.cost import cost_page_data
from towtank.report.jobs import JobHistories
from towtank.report.packing import CauseIndex
from towtank.report.page import write_page
from towtank.report.queues import queues_page_data
from towtank.report.series import CycleSeries, QueueSeries, TargetSeries, distributions
from towtank.report.timelines import Timelines
from towtank.report.waits import work_line
from towtank.scenario.fleet import Plan

_FINDINGS_PER_CHECK, _STALLS = 100, 2000
# The tools come first, then the page's sections, and last the script that puts them together.
_SCRIPTS = (
    *("times", "colors", "address", "shelf", "zoom", "grid", "search", "lanes", "shares"),
    *("verdict", "teams", "queues", "jobs", "job", "scheduling", "targets", "cost", "timeline", "pod"),
    "run",
)


class RunReport(WaitListener):
    def __init__(self, plan: Plan, attribution: Attribution, jobs: JobTable) -> None:
        """Add `observers` after attribution's own."""
        self._plan, self._pods, self._ranking = plan, attribution.replay, attribution.ranking
        attribution.listener = self
        self._queue, self._cycles, self._usage = QueueSeries(), CycleSeries(), Usage()
        self._targets = TargetSeries(self._pods, [each.name for each in plan.fleet.clusters if each.is_target])
        self._causes = CauseIndex(attribution.causes)
        self._timelines = Timelines(self._pods.rows, self._causes)
        self._jobs = JobHistories(self._pods, jobs, attribution.work, self._causes)
        readers = (reader(self._usage) for system in SYSTEMS for reader in system.usage_readers)
        self.observers = (self._queue, self._jobs, *readers)

    def moved(self, at: int, old: State | None, new: State | None) -> None:
        if old is not None:
            self._queue.change(at, old, -1)
        if new is not None:
            self._queue.change(at, new, 1)

    def held(self, scheduler: SchedulerKey, pod: str, stretch: Stretch, queue_cost: int) -> None:
        self._cycles.add(scheduler, pod, stretch, queue_cost)

    def charged(self, work: Work, accounts: Sequence[Account], charges: Sequence[Charge]) -> None:
        if (slowest := max(accounts, key=attrgetter("waited"), default=None)) is not None:
            self._timelines.note_wait(work, accounts, slowest)
        if work.is_job:
            self._jobs.add(work, accounts, charges, slowest.pod if slowest else "")

    def closed(self, account: Account) -> None:
        self._timelines.add(account)

    def write(self, path: Path, summary: dict[str, Any], end: float) -> None:
        write_run_page(path, self.data(summary, end))

    def data(self, summary: dict[str, Any], end: float) -> dict[str, Any]:
        """Call it once, when the analysis has finished."""
        rows, scenario = self._pods.rows.values(), self._plan.scenario
        sources_first = sorted(self._plan.fleet.clusters, key=lambda cluster: not cluster.is_source)
        return {
            "summary": _outline(summary),
            "work": work_line(summary, len(self._pods.jobs)),
            "verdict": verdict(summary)._asdict(),
            "leadingCause": (leading_cause(summary) or {}).get("title"),
            "boundNote": BOUND_NOTE,
            "makespans": makespan_figures(summary),
            "waste": waste_figures(summary),
            "cost": cost_page_data(summary["cost"]),
            "defaultSystem": DEFAULT_SYSTEM,
            "hasCandidates": has_candidates(scenario.system),
            "description": scenario.description,
            "settings": scenario.settings,
            "kinds": {name: {"title": kind.title, "routine": kind.routine} for name, kind in KINDS.items()},
            "checks": _checks(summary["findings"], scenario.with_),
            "teams": self._teams(summary["teams"]),
            "queues": queues_page_data(self._usage, [cluster.name for cluster in sources_first], end),
            "jobs": self._jobs.finish(),
            "queue": self._queue.data(end),
            "latency": distributions([(rows, end)]),
            "queueLatencies": peaks(
                [(round(row.created, 3), round(row.queue_latency(end), 3)) for row in rows if row.refused is None]
            ),
            "stalls": summary["stalls"][:_STALLS],
            "cycles": self._cycles.data(end),
            "targets": self._targets.data(end),
            "timelines": self._timelines.finish(),
            "causes": self._causes.data(),
        }

    def _teams(self, teams: dict[str, Any]) -> list[dict[str, Any]]:
        queues: dict[str, dict[str, None]] = {name: {} for name in teams}
        for (cluster, team), queue in self._usage.queue_of_team.items():
            if team in queues and self._usage.queues[cluster, queue].existed:
                queues[team][queue] = None
        return [
            {"name": name, "queues": list(queues[name]), "undone": undone(team), "undoneText": undone_text(team)}
            | {key: team[key] for key in ("finished", "wait", "lowerBounds")}
            | {"causes": self._causes_of(name)}
            for name, team in teams.items()
        ]

    def _causes_of(self, team: str) -> list[tuple[int, float]]:
        lengths = self._ranking.by_team.get(team, {}).items()
        return self._causes.ranked((self._causes[cause], length / TICKS) for cause, length in lengths if length)


def write_run_page(path: Path, data: dict[str, Any]) -> None:
    title = f"{data['summary']['scenario']}: towtank report"
    write_page(path, "run", title, data, [f"{name}.js" for name in _SCRIPTS])


def _outline(summary: dict[str, Any]) -> dict[str, Any]:
    """The summary without its long lists. The page has what it needs of those in other forms."""
    causes = [cause | {"facts": [], "parts": []} for cause in summary["causes"]]
    return summary | {"causes": causes, "findings": [], "workflows": [], "teams": {}, "stalls": [], "cost": None}


def _checks(findings: Sequence[dict[str, Any]], switches: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {
            "name": name,
            "count": len(found),
            "meaning": CHECKS[name].meaning if name in CHECKS else "",
            "remedy": remedy_for_check(name, switches),
            "findings": found[:_FINDINGS_PER_CHECK],
        }
        for name, found in by_check(findings).items()
    ]
