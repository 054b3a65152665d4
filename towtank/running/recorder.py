"""Follows a run's log as it grows: fills the tables, feeds the checks, and knows when the run is over."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from towtank.analysis.analyzer import Analyzer
from towtank.analysis.checks import Finding
from towtank.analysis.cost.hours import Hours
from towtank.analysis.cost.overhead import Overhead
from towtank.analysis.cost.span import AfterEnd, completion
from towtank.analysis.figures import Workflows, figures
from towtank.analysis.registry import analyses_of
from towtank.analysis.results import FORMAT
from towtank.analysis.system import Stall
from towtank.clusters.fleet import actions, log
from towtank.running.ending import Ending, Reason
from towtank.scenario.fleet import Plan
from towtank.scenario.workload import team_of
from towtank.terminal import counted, some


@dataclass(frozen=True)
class Bare:
    """Asks for a run's figures without its causes, which is quicker. Only the named checks are made."""

    checks: tuple[str, ...] = ()


class Recorder:
    def __init__(self, plan: Plan, *, open_ended: bool = False, bare: Bare | None = None) -> None:
        """An `open_ended` run, such as a served one, goes on until it is told to stop."""
        self._plan, self._open_ended = plan, open_ended
        # This is the fleet to start.
        self.fleet = plan.fleet if open_ended else plan.fleet_in_use
        installed = {system for cluster in self.fleet.clusters for system in cluster.systems}
        self._analyzer = analyzer = Analyzer(causes=bare is None, systems=analyses_of(installed))
        self.pods, self.jobs, self.attribution = analyzer.replay, analyzer.jobs, analyzer.attribution
        self.hours, self._overhead = Hours(self.pods), Overhead(self.pods)
        self._after_end = AfterEnd(self.pods, self.hours, plan.fleet)
        self._workflows, self._misfires = Workflows(self.pods, plan.fleet.workload), _Misfires()
        self._ending = Ending(plan, self.pods, analyzer.work)
        # Observers that are added later see each record after the replay has.
        self.observers = analyzer.observers
        for observer in (self._ending, self.hours, self._overhead, self._after_end, self._workflows, self._misfires):
            self.observers.add(observer)
        # The teams of the pods that clients gave a time which the run did not come to.
        self.never_submitted: list[str] = []
        self._checks = analyzer.add_checks(plan, None if bare is None else bare.checks)
        self._planned = sum(len(group.arrivals) for group in plan.fleet.workload)

    @property
    def end(self) -> float:
        """When the run ends, unless a record that is still to come moves it."""
        return float("inf") if self._open_ended else self._ending.at

    @property
    def stalls(self) -> list[Stall]:
        return [stall for system in self._analyzer.systems for stall in system.stalls]

    @property
    def open_work(self) -> int:
        """How many jobs and lone pods have yet to finish, or to run if they have no run time."""
        return len(self._analyzer.work.open)

    def share_done(self, now: float) -> float:
        """A guess, by the work that is done or the time that has passed, whichever is nearer to ending the run."""
        finished = len(self._analyzer.work.all) - self.open_work
        # Taking a job in and keeping it waiting is about a third of what it costs. A backlog that came all at once
        # has cost less than that so far, so it counts only as fast as work finishes.
        done = (finished + min(self.open_work / 3, 2 * finished)) / max(1, self._planned)
        return min(0.99, max(done, now / max(self._plan.scenario.time_limit, 1.0)))

    def take(self, records: Sequence[log.Record]) -> None:
        self.observers.feed(records)

    def findings(self, end: float) -> list[Finding]:
        """Call it once, when the run is over."""
        self._analyzer.finish(end, stuck=self._reason(end) == "stuck")
        found = [finding for check in self._checks for finding in check.finish(end)]
        return sorted(found, key=lambda finding: finding.at)

    def summary(self, engine: str, end: float, wall_seconds: float, findings: Sequence[Finding]) -> dict[str, Any]:
        scenario, rows, work = self._plan.scenario, self.pods.rows.values(), self._analyzer.work
        missing = [each for group in self._plan.fleet.workload for each in group.arrivals if each.name not in work.all]
        never = Counter([*self.never_submitted, *(team_of(each.template.namespace, each.queue) for each in missing)])
        all_submitted = not self.never_submitted and all(each.template.spec.run_for is None for each in missing)
        reason = self._reason(end)
        overhead, hours = self._overhead.summary(end), self.hours.summary(end)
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
            "ending": {"reason": reason, "text": self._how_it_ended(reason, end)},
            "pods": {
                "created": len(rows),
                "scheduled": sum(row.scheduled is not None and not row.waiting for row in rows),
                "pending": self.pods.waiting,
                "deletedWaiting": sum(row.scheduled is None and row.deleted is not None for row in rows),
                "refused": sum(row.refused is not None for row in rows),
            },
            **figures(rows, end, never),
            "interrupted": sum(each.interrupted for each in work.all.values()),
            "stalls": [stall._asdict() for stall in self.stalls],
            "findings": [finding.to_data() for finding in findings],
            **self.attribution.ranking.summary(scenario.with_),
            **overhead,
            "cost": {
                "completion": completion(self.pods, work, end, all_submitted=all_submitted),
                **hours,
                "afterEnd": self._after_end.summary(hours, end),
            },
            "warnings": [
                *self._plan.warnings,
                *([] if self._open_ended else _too_late(self._plan)),
                *self._misfires.warnings(),
                *(warning for system in self._analyzer.systems for warning in system.warnings()),
            ],
            "ignored": dict(scenario.ignored),
            "assumptions": scenario.caveats,
            "workflows": self._workflows.summary(),
        }

    def _reason(self, end: float) -> Reason:
        reason = self._ending.reason(end)
        # A client might have done something about it, and a served fleet has no time limit.
        return "stopped" if self._open_ended and reason != "done" else reason

    def _how_it_ended(self, reason: Reason, end: float) -> str:
        left = some([work.name for work in self._analyzer.work.open]) or "The rest of the workload"
        causes = "; ".join(
            self.attribution.causes.kind_of(cause).title + (f" ({cause.detail})" if cause.detail else "")
            for cause, _ in self._analyzer.whole_wait.last_causes.most_common(3)
        )
        why = f" In the way: {causes}." if causes else ""
        match reason:
            case "stuck" if not self._analyzer.work.open:
                return f"Stuck at {end:,.0f} s. What is left waits for work that was refused, lost or deleted."
            case "stuck":
                quiet = f"{self._ending.patience:,.0f} s"
                return f"Stuck at {end:,.0f} s. {left} made no progress for {quiet}, and no event is to come.{why}"
            case "gave-up":
                tried = "got room and lost it again and again, and may never finish; `until` sets how long to try"
                return f"Gave up at {end:,.0f} s. {left} {tried}.{why}"
            case "until":
                return f"`until` ended the run at {end:,.0f} s, before its work was done."
            case "stopped":
                return f"The run was stopped at {end:,.0f} s, before its work was done."
        return ""


class _Misfires:
    """Warns of what a scenario asked for to no effect, which a misspelt name would otherwise cause in silence."""

    def __init__(self) -> None:
        self._refusals: list[str] = []
        # Both hold a cluster and a node's name. A node may be rejected before it is added.
        self._nodes: set[tuple[str, str]] = set()
        self._rejected: set[tuple[str, str]] = set()

    def on_refused(self, record: log.Refused) -> None:
        if record.by == "operator" and (record.verb, record.kind) != ("create", "Pod"):
            self._refusals.append(
                f"at {record.at:.1f} s an event could not {record.verb} in {record.cluster}: {record.message}"
            )

    def on_node_written(self, record: log.NodeWritten) -> None:
        self._nodes.add((record.cluster, record.node.name))

    def on_acted(self, record: log.Acted) -> None:
        if isinstance(record.action, actions.SetExtender):
            self._rejected.update((record.cluster, name) for name in record.action.rejects)

    def warnings(self) -> list[str]:
        return self._refusals + [
            f"extenderRejects names {name!r}, but {cluster} never had such a node"
            for cluster, name in sorted(self._rejected - self._nodes)
        ]


def _too_late(plan: Plan) -> list[str]:
    until = plan.scenario.time_limit
    late = {
        "pod": sum(arrival.at > until for group in plan.fleet.workload for arrival in group.arrivals),
        "event": sum(event.at > until for event in plan.scenario.events),
    }
    return [
        f"{counted(number, noun)} would come after `until` ({until:,.0f} s); raise it to see more"
        for noun, number in late.items()
        if number
    ]
