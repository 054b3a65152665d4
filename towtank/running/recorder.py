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
        # Observers that are added later see each record after the replay has.
        self.observers = analyzer.observers
        for observer in (self, self.jobs, self.hours, self._overhead, self._workflows, self._misfires):
            self.observers.add(observer)
        self._systems = analyzer.systems
        self._checks = analyzer.add_checks(plan)
        self._submitting = {group.cluster for group in plan.fleet.workload}
        self._last_due = max((due for due, _ in plan.fleet.timeline if due <= plan.scenario.until), default=0.0)

    def on_drained(self, record: log.Drained) -> None:
        self._submitting.discard(record.cluster)
        self._last_due = max(self._last_due, record.at)

    @property
    def end(self) -> float:
        """When the run ends, unless a record that is still to come moves it."""
        if self._open_ended:
            return float("inf")
        until = self._plan.scenario.until
        if self._submitting or self.pods.waiting or self.jobs.unfinished:
            return until
        return min(
            until, max(self._last_due, self.pods.changed_at, self.jobs.changed_at) + self._plan.fleet.settings.settle
        )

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
                "completion": completion(self.pods, end, all_submitted=not self._submitting),
                **self.hours.summary(end),
            },
            "warnings": [
                *self._plan.warnings,
                *([] if self._open_ended else too_late(self._plan)),
                *self._misfires.warnings(),
                *(warning for system in self._systems for warning in system.warnings()),
            ],
            "workflows": self._workflows.summary(),
        }
