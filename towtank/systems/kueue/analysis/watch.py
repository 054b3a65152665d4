"""Follows every Workload, and keeps the obstacle of each that waits up to date.

One job's finish may change the cause for thousands, so they are not all looked at on each change. Each is looked at
again after a gap that grows with its wait and with the crowd: a few jobs are followed to the second, and among
thousands, each is looked at whenever its wait has doubled. A look is made once the clock has passed its time, and what
it finds is dated back to the middle of the changes that it had not seen.
"""

import math
from array import array
from collections import defaultdict
from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from operator import attrgetter

from msgspec.structs import replace

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.replay.life import LifeObserver
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.objects.checks import READY
from towtank.clusters.systems.kueue.objects.workload import ADMISSION_CHECK, EVICTED_ON_MANAGER, PodSet, Workload
from towtank.clusters.systems.kueue.pending import Info
from towtank.clusters.systems.kueue.pod_sets import pod_set_of
from towtank.clusters.systems.kueue.settings import BATCH_PERIOD
from towtank.systems.kueue.analysis import wordings
from towtank.systems.kueue.analysis.causes import QueueCauses
from towtank.systems.kueue.analysis.ledger import QuotaLedger, team_of
from towtank.systems.kueue.analysis.lines import Lines, TrackedWorkload
from towtank.systems.kueue.analysis.verdicts import Evicted, Verdicts, after, in_backoff

# In a crowd of this size, the gap is as long as a Workload's wait and this many seconds more.
_CROWD, _HEAD_START = 200, 600.0
# A long run is a crowd too, in which so many Workloads that have come count as one that waits.
_PASSERS_BY = 20
# Quota that comes free is given out within this time, so until then the last cause still stands.
_SETTLING = 2 * BATCH_PERIOD
_ABOUT_QUOTA = {reasons.WAITING_FOR_QUOTA, reasons.EXCEEDS_MAX_QUOTA}
_CODES = attrgetter("code", "flavor", "resource")


class QueueWatch(LifeObserver):
    """Its listeners are told of each new obstacle, and since when it has stood. Give it each record before them."""

    def __init__(self, attribution: Attribution) -> None:
        self._replay, self.ledger = attribution.replay, QuotaLedger()
        self.lines: defaultdict[str, Lines] = defaultdict(Lines)
        self.causes = QueueCauses(attribution, self.ledger, self.lines)
        self.listeners: list[Callable[[TrackedWorkload, float], object]] = []
        # Each job has not been admitted anywhere since this eviction, though its Workload there may be gone.
        self._evictions: dict[str, Evicted] = {}
        self._verdicts = Verdicts(attribution.causes)
        self._due: list[tuple[float, int, TrackedWorkload]] = []
        self._order, self._waiting, self._arrivals = count(), 0, 0
        # Something changed at each of these times. Those that passed while nothing waited are left out.
        self._changes = array("d")
        self._replay.events.add(self)
        attribution.before_end.append(self.catch_up)
        attribution.before_finish += [self.catch_up, lambda end: self._verdicts.complete_facts()]

    def catch_up(self, now: float) -> None:
        """Make the looks that were due before `now`."""
        while self._due and self._due[0][0] < now:
            due, _, workload = heappop(self._due)
            if workload.due != due:
                continue
            if workload.seen < len(changes := self._changes):
                since = max((changes[workload.seen] + changes[-1]) / 2, _end_of_backoff(workload))
                self._look(workload, min(since, now), now)
            self._plan(workload, now)

    def _change(self, at: float) -> None:
        if self._waiting:
            self.catch_up(at)
            self._changes.append(at)

    def on_kueue_configured(self, record: log.KueueConfigured) -> None:
        self.ledger.on_kueue_configured(record)

    def on_queue_written(self, record: log.QueueWritten) -> None:
        self._change(record.at)
        self.ledger.on_queue_written(record)

    def on_cohort_written(self, record: log.CohortWritten) -> None:
        self._change(record.at)
        self.ledger.on_cohort_written(record)

    def on_local_queue_written(self, record: log.LocalQueueWritten) -> None:
        self._change(record.at)
        self.ledger.on_local_queue_written(record)
        if not (record.gone or record.stop_policy):
            self.lines[record.cluster].open_local_queue(record.namespace, record.name)

    def on_quota_reclaimed(self, record: log.QuotaReclaimed) -> None:
        self._change(record.at)
        self.ledger.on_quota_reclaimed(record)

    def node_changing(self, at: float) -> None:
        self._change(at)

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.reason == UNSCHEDULABLE and record.cluster in self.lines:
            self._change(record.at)
            self.causes.rivals.note_unplaced(self._replay.job_or_pod(record.pod), record.cluster)

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        """The listeners judge a Workload without an obstacle by whether Kueue runs, so they must hear of it first."""
        self.catch_up(record.at)

    def on_job_written(self, record: log.JobWritten) -> None:
        if (record.complete or record.failed) and record.job in self.ledger.clusters[record.cluster].workload_of:
            self._change(record.at)
            self.lines[record.cluster].done[record.job] = None

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        self._change(record.at)
        lines = self.lines[record.cluster]
        if (workload := lines.workloads.get(record.name)) is None:
            return
        workload.eviction, queue = record, workload.written.cluster_queue
        if queue:
            lines.leaving[workload] = None
        # A manager and its worker each follow the other's eviction, and it is the first that tells why.
        earlier = self._evictions.get(record.pod)
        follows = record.reason == ADMISSION_CHECK or record.cause == EVICTED_ON_MANAGER
        if earlier is None or not follows or earlier.record.cluster == record.cluster:
            preemptor = lines.of_job.get(record.preemptor)
            by = (preemptor.line.queue, team_of(preemptor.written)) if preemptor and preemptor.line else ()
            clusters = self.causes.capacity.workers_of(workload.written) or [record.cluster]
            trouble = next(filter(None, (self.causes.rivals.trouble_of(record.pod, each) for each in clusters)), None)
            self._evictions[record.pod] = Evicted(record, queue, trouble, *by)
        self._look(workload, record.at, record.at)

    def on_check_changed(self, record: log.CheckChanged) -> None:
        if record.dispatches or (workload := self.lines[record.cluster].workloads.get(record.name)) is None:
            return
        if record.state == READY:
            workload.open_checks.pop(record.check, None)
        else:
            workload.open_checks[record.check] = record.controller
        if workload.written.cluster_queue:
            self._look(workload, record.at, record.at)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        lines = self.lines[record.cluster]
        workload = lines.workloads.get(record.name) or TrackedWorkload(record)
        before, line = workload.written, workload.line
        waits = record.active and not (record.cluster_queue or record.finished or record.gone)
        # After each finish, Kueue tells every head how much it lacks now. That is no news.
        workload.is_retold = waits and line is not None and _has_same_codes(record, before)
        if workload.is_retold and line is not None:
            workload.written = record
            lines.hear(workload, line.queue)
            return
        self._change(record.at)
        self.ledger.on_workload_written(record)
        queue = self.ledger.clusters[record.cluster].cluster_queue(record)
        workload.written, lines.workloads[record.name] = record, workload
        if waits and workload.line is None:
            self._enqueue(workload)
        if waits:
            lines.join(workload, queue)
        lines.hear(workload, queue)
        if not waits and workload.line is not None:
            lines.leave(workload)
            workload.due = workload.free_since = workload.verdict = None
            self._waiting -= 1
        if not record.cluster_queue or record.gone:
            lines.leaving.pop(workload, None)
            lines.done.pop(record.pod, None)
        elif not before.cluster_queue:
            workload.eviction = None
        if (record.admitted and not before.admitted) or (record.finished and not record.origin):
            self._evictions.pop(record.pod, None)
        if record.gone:
            del lines.workloads[record.name]
            return
        # Whether it lacks quota is no news that Kueue has to tell. A lone pod's scheduler may ask at any moment.
        lacks_quota = waits and _is_about_quota(record)
        if not (lacks_quota and record.job):
            self._look(workload, record.at, record.at)
        if waits and (line is None or workload.verdict is None or not (lacks_quota and _is_about_quota(before))):
            # Kueue counts an admission before the log shows it, so a look at once would not be enough.
            self._changes.append(record.at)
            workload.seen = len(self._changes) - 1
            self._plan(workload, record.at, BATCH_PERIOD)

    def _enqueue(self, workload: TrackedWorkload) -> None:
        written = workload.written
        workload.joined, self._waiting, self._arrivals = written.at, self._waiting + 1, self._arrivals + 1
        workload.queued_at = math.floor(written.at) if written.queued_at is None else written.queued_at
        if pod_sets := written.pod_sets or self._old_pod_sets(written):
            # One that can do with fewer pods waits for room for the fewest.
            fewest = tuple(replace(each, count=min(each.count, each.min_count or each.count)) for each in pod_sets)
            asking = Workload(name=written.name, pod_sets=fewest, priority=written.priority)
            workload.info = Info(asking, self.ledger.clusters[written.cluster].configuration, tie=0.0)

    def _old_pod_sets(self, written: log.WorkloadWritten) -> tuple[PodSet, ...]:
        """An older log has none, and there all pods of a job are alike."""
        pods = self._replay.pods_of(written.pod)
        template = self._replay.templates.get(pods[0]) if pods else None
        return (pod_set_of("main", written.requests.get("pods", len(pods)), template),) if template else ()

    def _plan(self, workload: TrackedWorkload, now: float, at_most: float = math.inf) -> None:
        if (end := _end_of_backoff(workload)) > now:
            workload.due, workload.seen = end, min(workload.seen, len(self._changes) - 1)
        else:
            crowd = min(1.0, max(self._waiting, self._arrivals / _PASSERS_BY) / _CROWD)
            gap = crowd * (now - workload.joined + crowd * _HEAD_START)
            if workload.free_since is not None:
                at_most = max(BATCH_PERIOD, now - workload.free_since)
            workload.due = now + min(gap, at_most)
        heappush(self._due, (workload.due, next(self._order), workload))

    def _look(self, workload: TrackedWorkload, since: float, now: float) -> None:
        """What it finds is taken to have been so from `since` to `now`."""
        written, verdict, evicted = workload.written, None, self._evictions.get(workload.written.pod)
        if workload.line is None:
            if workload in self.lines[written.cluster].leaving and evicted is not None:
                verdict = after(evicted, None)
            elif written.cluster_queue and not written.admitted and workload.open_checks:
                verdict = self.causes.of_check(workload)
        elif workload.eviction is not None and _end_of_backoff(workload) > since:
            verdict = in_backoff(workload.eviction, evicted and evicted.trouble)
        else:
            verdict = self.causes.of_waiting(workload)
            if verdict is not None:
                workload.free_since = None
            elif workload.free_since is None:
                workload.free_since = self._changes[-1] if self._changes else since
            if workload.free_since is not None and workload.verdict is not None:
                since = max(workload.free_since, workload.joined)
                if now - since < _SETTLING:
                    workload.seen = len(self._changes) - 1
                    return
            workload.verdict = verdict
            if written.origin and verdict is not None and verdict.is_final:
                self.causes.rivals.note_unplaced(written.pod, written.cluster)
            if verdict is not None and since - workload.joined < BATCH_PERIOD:
                # The first looks may come before the log has shown all that Kueue knew.
                since = workload.joined
            if evicted is not None and verdict is not None and verdict.wording.kind in wordings.PASSING:
                verdict = verdict if verdict.is_final else after(evicted, verdict)
        workload.seen = len(self._changes)
        if verdict == workload.shown:
            return
        workload.shown = verdict
        obstacle = None if verdict is None else self._verdicts.obstacle(written.cluster, verdict)
        if obstacle != workload.obstacle:
            workload.obstacle = obstacle
            for listener in self.listeners:
                listener(workload, since)


def _is_about_quota(written: log.WorkloadWritten) -> bool:
    return {each.code for each in written.reasons} <= _ABOUT_QUOTA


def _has_same_codes(one: log.WorkloadWritten, other: log.WorkloadWritten) -> bool:
    return [*map(_CODES, one.reasons)] == [*map(_CODES, other.reasons)]


def _end_of_backoff(workload: TrackedWorkload) -> float:
    return (workload.eviction and workload.eviction.requeue_at) or 0.0
