"""Follows a run's log as it grows: fills the pod table, feeds the checks, and knows when the run is over."""

from collections.abc import Sequence
from typing import Any

from towtank.analysis.analyzer import Analyzer
from towtank.analysis.checks import Finding
from towtank.analysis.cost.completion import completion
from towtank.analysis.cost.hours import Hours
from towtank.analysis.cost.overhead import Overhead
from towtank.analysis.jobs import JobTable
from towtank.analysis.latency import spread
from towtank.analysis.results import FORMAT
from towtank.analysis.workflows import Workflows
from towtank.clusters.fleet import log
from towtank.running.ending import Ending
from towtank.running.misfires import Misfires, too_late
from towtank.scenario.fleet import Plan


class Recorder:
    def __init__(self, plan: Plan, *, open_ended: bool = False) -> None:
        """An `open_ended` run, such as a served one, goes on until it is told to stop."""
        self._plan, self._open_ended = plan, open_ended
        analyzer = Analyzer()
        self.pods, self.attribution = analyzer.replay, analyzer.attribution
        self.hours, self._overhead = Hours(self.pods), Overhead(self.pods)
        self._workflows = Workflows(self.pods, plan.fleet.workload)
        self.jobs, self._misfires = JobTable(), Misfires()
        self._ending = Ending(plan, self.pods, self.jobs)
        # Observers that are added later see each record after the replay has.
        self.observers = analyzer.observers
        for observer in (self._ending, self.jobs, self.hours, self._overhead, self._workflows, self._misfires):
            self.observers.add(observer)
        self._systems = analyzer.systems
        self._checks = analyzer.add_checks(plan)

    @property
    def end(self) -> float:
        """When the run ends, unless a record that is still to come moves it."""
        return float("inf") if self._open_ended else self._ending.at

    def take(self, records: Sequence[log.Record]) -> None:
        self.observers.feed(records)

    def findings(self, end: float) -> list[Finding]:
        """Call it once, when the run is over."""
        self.attribution.finish(end)
        found = [finding for check in self._checks for finding in check.finish(end)]
        return sorted(found, key=lambda finding: finding.at)

    def summary(self, engine: str, end: float, wall_seconds: float, findings: Sequence[Finding]) -> dict[str, Any]:
        scenario, rows = self._plan.scenario, self.pods.rows.values()
        accepted = [row for row in rows if row.refused is None]
        return {
            "format": FORMAT,
            "scenario": scenario.name,
            "engine": engine,
            "seed": scenario.seed,
            "system": scenario.system,
            "with": list(scenario.with_),
            "targets": self._plan.targets,
            "partial": False,
            "modelSeconds": round(end, 3),
            "wallSeconds": round(wall_seconds, 3),
            "pods": {
                "created": len(rows),
                "scheduled": sum(row.scheduled is not None for row in rows),
                "pending": self.pods.waiting,
                "deletedWaiting": sum(row.scheduled is None and row.deleted is not None for row in rows),
                "refused": len(rows) - len(accepted),
            },
            "queueLatency": spread(row.queue_latency(end) for row in accepted),
            "schedulingLatency": spread(row.scheduling_latency(end) for row in accepted),
            "findings": [finding.to_data() for finding in findings],
            **self._overhead.summary(end),
            "cost": {
                "completion": completion(self.pods, end, all_submitted=not self._ending.submitting),
                **self.hours.summary(end),
            },
            "warnings": [
                *self._plan.warnings,
                *([] if self._open_ended else too_late(self._plan)),
                *self._misfires.warnings(),
                *(warning for system in self._systems for warning in system.warnings()),
            ],
            "assumptions": list(scenario.assumptions),
            "workflows": self._workflows.summary(),
        }
