"""The checks for jobs that get nowhere: they are evicted again and again, or can never finish.

Neither takes a long wait for a fault. Work that the end of the run cut off is judged only on what stood in its way.
"""

from collections import Counter, defaultdict
from typing import NamedTuple

from towtank.analysis.causes.attribution import Attribution, Standstill
from towtank.analysis.causes.room import needs_of
from towtank.analysis.causes.setbacks import as_stored
from towtank.analysis.checks.check import CauseCheck
from towtank.analysis.pods import deactivation
from towtank.analysis.wording import listed
from towtank.analysis.work import Work
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Pod
from towtank.terminal import counted

# So many evictions for one reason, or by one preemptor, are a loop. Preemption by different jobs is what a busy cluster
# is set up to do, so it takes more of that.
_LOOP, _TOO_OFTEN = 3, 5
# A fault that lasts into the end of the run excuses a job that stands still.
_HEALTHY_FOR = 60.0


class _Eviction(NamedTuple):
    at: float
    cluster: str
    reason: str
    preemptor: str = ""
    is_on_worker: bool = False


class _EvictionCheck(CauseCheck):
    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        self.evictions: defaultdict[Work, list[_Eviction]] = defaultdict(list)
        # These are complete in some cluster. What is done to them afterwards takes no work from them.
        self._complete: set[str] = set()

    def on_job_written(self, record: log.JobWritten) -> None:
        if record.complete:
            self._complete.add(record.job)

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if record.job not in self._complete and not deactivation(record) and (work := self.work_of(record.pod)):
            self.evictions[work].append(
                _Eviction(record.at, record.cluster, record.reason, record.preemptor, bool(record.origin))
            )

    def work_of(self, name: str) -> Work | None:
        """From the name of a job or of a pod."""
        row = self.replay.rows.get(name)
        return self.attribution.work.all.get(row.work if row else name)

    def distinct(self, work: Work) -> list[_Eviction]:
        """An eviction on a worker may be repeated by its manager, so only one side's are counted."""
        evictions = self.evictions.get(work, ())
        return max(([each for each in evictions if each.is_on_worker == side] for side in (True, False)), key=len)


class RepeatedEvictions(_EvictionCheck):
    name = "repeated-evictions"
    meaning = "A job was evicted again and again"

    def on_preempted(self, record: log.Preempted) -> None:
        for work in filter(None, map(self.work_of, record.victims)):
            # A job that loses several pods at once is evicted once. A pod that runs for good may be meant to yield.
            is_new = work not in self.evictions or work.since is None or self.evictions[work][-1].at < work.since
            if work.finite and is_new:
                by = self.work_of(record.pod)
                self.evictions[work].append(_Eviction(record.at, record.cluster, "Preempted", by.name if by else ""))

    def run_ended(self, end: float) -> None:
        for work in self.evictions:
            evictions = self.distinct(work)
            alike = Counter((each.reason, each.preemptor) for each in evictions)
            if max(alike.values()) >= _LOOP or len(evictions) >= _TOO_OFTEN:
                self._report(work, evictions)

    def _report(self, work: Work, evictions: list[_Eviction]) -> None:
        first, last = evictions[0], evictions[-1]
        why = listed(list(dict.fromkeys(each.reason for each in evictions)))
        if preemptors := list(dict.fromkeys(each.preemptor for each in evictions if each.preemptor)):
            why += f", by {listed(preemptors, most=3)}"
        where = listed(list(dict.fromkeys(each.cluster for each in evictions)), most=3)
        lost = sum(until - since for since, until in work.waits if until > first.at)
        text = f"{work.name} was evicted {len(evictions)} times in {where} from {first.at:.1f} s to {last.at:.1f} s"
        if work in self.attribution.standstills and work.waits[-1][0] < evictions[-2].at:
            since = work.waits[-1][0]
            fate = f"never ran whole again after {since:.1f} s" if since > work.created else "never ran whole"
        else:
            fate = f"lost {lost:.1f} s in waiting"
        self.report(work.name, first.at, f"{text} ({why}), and {fate}.", last.cluster, lost)


class NeverFinishes(_EvictionCheck):
    name = "never-finishes"
    meaning = "A job can never finish as the fleet stands"

    def __init__(self, attribution: Attribution) -> None:
        super().__init__(attribution)
        # For each job that has been evicted, this pod was the last to find no node, and in this cluster.
        self._unplaced: dict[Work, tuple[Pod, str]] = {}

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if record.reason and self.evictions and (work := self.work_of(record.pod)) and work in self.evictions:
            self._unplaced[work] = as_stored(self.replay, record), record.cluster

    def run_ended(self, end: float) -> None:
        for work, standstill in self.attribution.standstills.items():
            clusters = (work.members[0].row.source, standstill.target)
            is_healthy = self.replay.faults.longest_healthy(clusters, end - _HEALTHY_FOR, end) > _HEALTHY_FOR - 1
            if work.is_job and is_healthy and (why := self._outgrew_nodes(work) or self._why(work, standstill)):
                since = work.waits[-1][0]
                again = f"has not run whole since {since:.1f} s, and " * (since > work.created)
                self.report(work.name, since, f"{work.name} {again}can never finish: {why}.", clusters[1], end - since)

    def _why(self, work: Work, standstill: Standstill) -> str:
        # A job that was stopped for good, as by its deadline, has met a rule of its user's.
        if work.failure or (work.outcome == "cut" and not standstill.is_hopeless):
            return ""
        return self.attribution.causes.kind_of(standstill.cause).describe(standstill.cause.detail, standstill.target)

    def _outgrew_nodes(self, work: Work) -> str:
        """A job that is evicted whenever it does not run whole needs room for all of its pods at once."""
        in_vain = [each for each in self.distinct(work) if each.at >= work.waits[-1][0] and not each.preemptor]
        if len(in_vain) < 2 or work not in self._unplaced or work.failure:
            return ""
        (pod, cluster), no_node = self._unplaced[work], self.attribution.obstacles.no_node
        templates = (self.replay.templates[each.row.name] for each in work.members if each.phase != "succeeded")
        alike = sum(template.spec.requests == pod.spec.requests for template in templates)
        room = no_node.room.survey(pod, cluster).pool.when_empty(needs_of(pod))
        if room >= alike or no_node.can_grow(pod, cluster):
            return ""
        return (
            f"the nodes of {cluster} can hold {room:,} of its {counted(alike, 'pod')}, and it is evicted each time "
            f"({in_vain[-1].reason})"
        )
