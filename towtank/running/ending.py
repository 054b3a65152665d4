"""When a run is over, going by its log so far."""

from towtank.analysis.jobs import JobTable
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet import log
from towtank.scenario.fleet import Plan


class Ending:
    """Give each record to it, and to the two tables."""

    def __init__(self, plan: Plan, pods: PodTable, jobs: JobTable) -> None:
        self._pods, self._jobs = pods, jobs
        self._until, self._settle = plan.scenario.until, plan.fleet.settings.settle
        # The clusters whose workload has pods still to submit.
        self.submitting = {group.cluster for group in plan.fleet.workload}
        self._last_due = max((due for due, _ in plan.fleet.timeline if due <= self._until), default=0.0)

    def on_drained(self, record: log.Drained) -> None:
        self.submitting.discard(record.cluster)
        self._last_due = max(self._last_due, record.at)

    @property
    def at(self) -> float:
        """When the run ends, unless a record that is still to come moves it."""
        if self.submitting or self._pods.waiting or self._jobs.unfinished:
            return self._until
        return min(self._until, max(self._last_due, self._pods.changed_at, self._jobs.changed_at) + self._settle)
