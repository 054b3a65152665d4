"""Kueue's two promises: a job is admitted whole or not at all, and no quota is exceeded."""

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.systems.kueue.analysis.ledger import Ledger

# Kueue may go by a queue's former quota for this long, until its cache shows the change.
_CACHE_LAG = 5.0


class PartialAdmission(BuiltInCheck):
    name = "partial-admission"
    meaning = "A job got quota for only some of its pods, or one of them got a node without the job's admission"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # By job, then by each cluster that has had its Workload: whether that was ever admitted.
        self._admitted: dict[str, dict[str, bool]] = {}
        # By job. A pod that has succeeded needs no quota when its job is admitted again.
        self._succeeded: dict[str, set[str]] = {}
        self._reported: set[str] = set()

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if (job := self.replay.jobs.get(record.job)) is None or not (record.origin or record.cluster == job.cluster):
            return
        admitted = self._admitted.setdefault(job.job, {})
        admitted[record.cluster] = admitted.get(record.cluster, False) or record.admitted
        needed, covered = len(job.pods) - len(self._succeeded.get(job.job, ())), record.requests.get("pods", 0)
        if record.cluster_queue and covered < needed:
            self._once(job.job, record, f"got quota in {record.cluster} for {covered} of its {needed} unfinished pods")

    def copy_stopped(self, copy: PodCopy, at: float) -> None:
        if copy.written.phase == "Succeeded" and (job := self.replay.job_of.get(copy.pod, "")) in self._admitted:
            self._succeeded.setdefault(job, set()).add(copy.pod)

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        job = self.replay.job_of.get(copy.pod, "")
        if copy.role != "delegate" and job in self._admitted and not self._admitted[job].get(copy.cluster):
            self._once(job, copy.written, f"was never admitted in {copy.cluster}, yet {copy.name} got a node there")

    def _once(self, job: str, record: log.WorkloadWritten | log.PodWritten, what: str) -> None:
        if job not in self._reported:
            self._reported.add(job)
            self.report(job, record.at, f"{job} {what}, at {record.at:.1f} s.", record.cluster)


class QuotaExceeded(BuiltInCheck):
    name = "quota-exceeded"
    meaning = "Kueue reserved more than a queue or its cohort may give out"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._ledger = Ledger()
        self.on_quota_reclaimed = self._ledger.on_quota_reclaimed
        # By cluster: when one of its queues was last changed or deleted.
        self._changed_at: dict[str, float] = {}

    def on_queue_written(self, record: log.QueueWritten) -> None:
        if record.name in self._ledger.books[record.cluster].queues:
            self._changed_at[record.cluster] = record.at
        self._ledger.on_queue_written(record)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        book = self._ledger.books[record.cluster]
        held_before = record.name in book.holdings
        self._ledger.on_workload_written(record)
        holding = book.holdings.get(record.name)
        if held_before or holding is None or holding.queue not in book.queues or self._may_be_stale(record):
            return
        for slot in holding.usage:
            if (excess := book.excess(holding.queue, slot)) is not None:
                flavor, resource = slot
                used, limit = (format_amount(resource, amount) for amount in (excess.used, excess.limit))
                self.report(
                    record.pod,
                    record.at,
                    f"{record.pod} got quota in {record.cluster} at {record.at:.1f} s, which took {excess.owner} to "
                    f"{used} of {limit} {resource} in the flavour {flavor}.",
                    record.cluster,
                )
                return

    def _may_be_stale(self, record: log.WorkloadWritten) -> bool:
        changed = self._changed_at.get(record.cluster)
        if changed is None:
            return False
        return self.replay.faults.longest_healthy([record.cluster], changed, record.at) <= _CACHE_LAG
