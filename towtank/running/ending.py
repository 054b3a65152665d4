"""When a run is over, going by its log so far.

A run goes on until its work is done. It is stuck if nothing has progressed for twice as long as the model's longest
timer, while no pod runs that could finish, and no arrival or event is still to come. Only a step that is new counts as
progress, so a job that is evicted and admitted again for ever does not keep the run going. Work that gets room or
starts, and loses that again, may yet finish by chance: the run gives it many tries, and then gives up.
"""

import math
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import fields
from itertools import pairwise
from typing import Literal

from towtank.analysis.replay.replay import Replay
from towtank.analysis.work import Member, Work, WorkObserver, WorkTable
from towtank.clusters.fleet import log
from towtank.clusters.fleet.spec import FleetSpec
from towtank.scenario.fleet import Plan

Reason = Literal["done", "stuck", "gave-up", "until", "stopped"]

# While no work comes or is decided, so many starts of one pod count as progress, and so many reservations of all.
_MOST_STARTS, _MOST_RESERVATIONS = 100, 1000
# Without `until`, pods that run for good on spot nodes are watched for this long, so that their losses show.
_SPOT_WATCH = 86400.0
# Some backoffs are no settings, and a starving pod gets its turn by chance.
_LEAST_PATIENCE = 3600.0


def patience(fleet: FleetSpec) -> float:
    """How long nothing must have progressed before it is certain that no timer of the model will change that."""
    timers = [
        getattr(settings, field.name)
        for settings in {id(each): each for each in (fleet.settings, *(c.settings for c in fleet.clusters))}.values()
        if settings is not None
        for field in fields(settings)
        if field.metadata["unit"] in ("duration", "interval", "period") and field.name != "settle"
    ]
    timers += [group.provisioning_time for cluster in fleet.clusters for group in cluster.node_groups]
    return max(_LEAST_PATIENCE, 2 * max(timer for timer in timers if timer is not None and timer < math.inf))


class Ending(WorkObserver):
    """Give each record to it after the table of work."""

    def __init__(self, plan: Plan, replay: Replay, work: WorkTable) -> None:
        self._replay, self._work, fleet = replay, work, plan.fleet
        work.listeners.append(self)
        self._until, self._settle = plan.scenario.time_limit, fleet.settings.settle
        self.patience = patience(fleet)
        # The clusters whose workload has pods still to submit.
        self._submitting = {group.cluster for group in fleet.workload}
        self._last_due = max((due for due, _ in fleet.timeline if due <= self._until), default=0.0)
        self._progressed_at = max(
            [due for due, _ in fleet.timeline]
            + [group.arrivals[-1].at for group in fleet.workload if group.arrivals and not group.after],
            default=0.0,
        )
        # The arrivals of a group that waits for others are timed from their finish, which is not known beforehand.
        self._longest_pause = max(
            (
                later - earlier
                for group in fleet.workload
                if group.after
                for earlier, later in pairwise([0.0, *(arrival.at for arrival in group.arrivals)])
            ),
            default=0.0,
        )
        # How often each step was taken since work last came or was decided.
        self._steps: defaultdict[Hashable, int] = defaultdict(int)
        self._last_requeue = self._last_reservation = 0.0
        # When each pod that runs should finish, and the latest of those times.
        self._finishes: dict[Member, float] = {}
        self._last_finish = 0.0
        self._has_spot = any(cluster.spot for cluster in fleet.clusters)

    @property
    def at(self) -> float:
        """When the run ends, unless a record that is still to come moves it."""
        if not self._done:
            return self._stuck_at if self._until == math.inf else self._until
        return min(self._until, max(self._last_due, self._replay.changed_at, self._work.changed_at) + self._settle)

    def reason(self, end: float) -> Reason:
        if self._done:
            return "done"
        if end >= self._stuck_at and end >= self._last_reservation + self.patience and not self._runs_in_vain:
            return "stuck"
        return "until" if end >= self._until else "gave-up" if end >= self._stuck_at else "stopped"

    def on_drained(self, record: log.Drained) -> None:
        self._submitting.discard(record.cluster)
        self._last_due = max(self._last_due, record.at)

    def on_submitted(self, record: log.Submitted) -> None:
        if not record.replaces:
            self._begin_afresh(record.at)

    def work_decided(self, work: Work, at: float) -> None:
        for member in work.members:
            self._stop(member, at)
        self._begin_afresh(at)

    def phase_changed(self, member: Member, at: float) -> None:
        self._stop(member, at)
        if member.phase != "running" or not member.work.finite:
            self._take_step((member, member.phase), at)
        else:
            self._steps[member] += 1
            if self._steps[member] <= _MOST_STARTS and not member.work.outcome:
                # A pod that ran before time zero has a run time of its own.
                run_for = self._replay.templates[member.row.name].spec.run_for or 0.0
                for copy in member.bound:
                    run_for = max(run_for, (copy.template and copy.template.spec.run_for) or 0.0)
                self._finishes[member] = at + run_for
                self._last_finish = max(self._last_finish, self._finishes[member])
        if self._has_spot and not member.work.finite and self._is_on_spot(member):
            self._last_due = max(self._last_due, _SPOT_WATCH if self._until == math.inf else self._until)

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if not record.reason:
            self._last_reservation = record.at
            self._steps["reserved"] += 1
            if self._steps["reserved"] <= _MOST_RESERVATIONS:
                self._progressed_at = max(self._progressed_at, record.at)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        self._take_step((self._work_of(record), record.cluster, record.admitted), record.at)

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        self._last_requeue = max(self._last_requeue, record.requeue_at or 0.0)
        self._take_step((self._work_of(record), record.cluster, record.reason), record.requeue_at or record.at)

    @property
    def _done(self) -> bool:
        return not (self._submitting or self._work.open or self._replay.waiting)

    @property
    def _runs_in_vain(self) -> bool:
        return any(self._steps.get(member, 0) > _MOST_STARTS for work in self._work.open for member in work.members)

    @property
    def _stuck_at(self) -> float:
        pause = self._longest_pause if self._submitting else 0.0
        return max(self._progressed_at + pause, self._last_finish, self._last_due) + max(self.patience, self._settle)

    def _begin_afresh(self, at: float) -> None:
        """What had been tried in vain may succeed now, also when a backoff that began earlier is over."""
        self._steps.clear()
        self._progressed_at = max(self._progressed_at, at, self._last_requeue)

    def _take_step(self, step: Hashable, at: float) -> None:
        if step not in self._steps:
            self._steps[step] = 1
            self._progressed_at = max(self._progressed_at, at)

    def _stop(self, member: Member, at: float) -> None:
        if (finish := self._finishes.pop(member, None)) is not None:
            self._progressed_at = max(self._progressed_at, at)
            if finish == self._last_finish > at:
                self._last_finish = max(self._finishes.values(), default=0.0)

    def _work_of(self, record: log.WorkloadWritten | log.WorkloadEvicted) -> str:
        """Each replacement of a pod has a Workload of its own, and that is no new step."""
        row = self._replay.rows.get(record.pod)
        return record.job or (record.pod if row is None else row.work)

    def _is_on_spot(self, member: Member) -> bool:
        return any(self._replay.nodes.node(copy.cluster, copy.node).node.mean_lifetime for copy in member.bound)
