"""Kueue's checks. It promises to admit a job whole or not at all, and to exceed no quota.

It does not promise to use the quota that it holds: a pod may stay gated after its admission.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from towtank.analysis.checks.check import BuiltInCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.analysis.wording import span, subject
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue.keys import ADMISSION_GATE
from towtank.clusters.systems.kueue.quota import FlavorResource
from towtank.systems.kueue.analysis.ledger import flattened, left_after
from towtank.systems.kueue.analysis.limits import Limits

# Kueue may go by a queue's former quota for this long, until its cache shows the change.
_CACHE_LAG = 5.0


class PartialAdmission(BuiltInCheck):
    name = "partial-admission"
    meaning = "A job got quota for fewer pods than it asked for at least, or one got a node without its admission"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        # For each job and each cluster that has had its Workload, this says whether that was ever admitted.
        self._admitted: dict[str, dict[str, bool]] = {}
        # Each job's pods that have succeeded need no quota when it is admitted again.
        self._succeeded: dict[str, set[str]] = {}
        self._reported: set[str] = set()

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if (job := self.replay.jobs.get(record.job)) is None or not (record.origin or record.cluster == job.cluster):
            return
        admitted = self._admitted.setdefault(job.job, {})
        admitted[record.cluster] = admitted.get(record.cluster, False) or record.admitted
        if not record.cluster_queue:
            return
        if (covered := sum([assignment.count for assignment in record.assignments])) >= len(job.pods):
            return
        done, in_turns = self._succeeded.get(job.job, set()), {pod for pods in job.turns for pod in pods}
        needed = sum(pod not in done for pod in job.pods if pod not in in_turns)
        needed += sum(min(len({*pods} & {*job.pods}), len({*pods} - done)) for pods in job.turns)
        if covered < min(needed, record.min_pods or needed):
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


@dataclass(slots=True)
class _Quotas:
    """One cluster's queues and cohorts, and by Workload the queue whose quota it holds, and how much."""

    queues: dict[str, log.QueueWritten] = field(default_factory=dict)
    cohorts: dict[str, log.CohortWritten] = field(default_factory=dict)
    held: dict[str, tuple[str, dict[FlavorResource, int]]] = field(default_factory=dict)
    # Changes to queues come in bursts, so these are worked out anew only when they are needed.
    known_limits: Limits | None = None

    @property
    def limits(self) -> Limits:
        if self.known_limits is None:
            self.known_limits = Limits(self.queues, self.cohorts)
            for queue, usage in self.held.values():
                self.known_limits.use(queue, usage, 1)
        return self.known_limits

    def hold(self, workload: str, queue: str, usage: dict[FlavorResource, int]) -> None:
        if self.held.get(workload) != (queue, usage):
            self.release(workload)
            self.limits.use(queue, usage, 1)
            self.held[workload] = queue, usage

    def release(self, workload: str) -> None:
        if workload in self.held:
            self.limits.use(*self.held[workload], -1)
            del self.held[workload]


class QuotaExceeded(BuiltInCheck):
    name = "quota-exceeded"
    meaning = "Kueue reserved more than a queue or a cohort above it may give out"

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._clusters: defaultdict[str, _Quotas] = defaultdict(_Quotas)
        # One of each cluster's queues was last changed or deleted at this time.
        self._changed_at: dict[str, float] = {}
        # By cluster and name, these Workloads have been evicted and have yet to give their quota back.
        self._leaving: defaultdict[str, dict[str, log.WorkloadEvicted]] = defaultdict(dict)

    def on_cohort_written(self, record: log.CohortWritten) -> None:
        quotas = self._clusters[record.cluster]
        if record.at > 0:
            self._changed_at[record.cluster] = record.at
        quotas.cohorts[record.name], quotas.known_limits = record, None
        if record.gone:
            del quotas.cohorts[record.name]

    def on_queue_written(self, record: log.QueueWritten) -> None:
        quotas = self._clusters[record.cluster]
        if record.name in quotas.queues:
            self._changed_at[record.cluster] = record.at
        quotas.queues[record.name], quotas.known_limits = record, None
        if record.gone:
            del quotas.queues[record.name]

    def on_workload_evicted(self, record: log.WorkloadEvicted) -> None:
        if record.name in self._clusters[record.cluster].held:
            self._leaving[record.cluster][record.name] = record

    def on_quota_reclaimed(self, record: log.QuotaReclaimed) -> None:
        quotas = self._clusters[record.cluster]
        if record.name in quotas.held:
            queue, usage = quotas.held[record.name]
            quotas.hold(record.name, queue, left_after(record, usage))

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        quotas, queue = self._clusters[record.cluster], record.cluster_queue
        if not queue or not record.active or record.gone:
            quotas.release(record.name)
            self._leaving[record.cluster].pop(record.name, None)
            return
        # A job that runs from the start has its quota when it is created, whatever the queue's is by now.
        is_new = record.name not in quotas.held and record.verb != "create"
        quotas.hold(record.name, queue, usage := flattened(record.usage))
        if not is_new or queue not in quotas.queues or self._may_be_stale(record):
            return
        for key in usage:
            if (excess := quotas.limits.excess(queue, key, self._discounts(record, key))) is not None:
                flavor, resource = key
                used, limit = (format_amount(resource, amount) for amount in (excess.used, excess.limit))
                self.report(
                    record.pod,
                    record.at,
                    f"{record.pod} got quota in {record.cluster} at {record.at:.1f} s, which took {excess.owner} to "
                    f"{used} of {limit} {resource} in the flavour {flavor}.",
                    record.cluster,
                )
                return

    def _discounts(self, admitted: log.WorkloadWritten, key: FlavorResource) -> Counter[str]:
        """For the rest of a cycle, Kueue stops counting the victims of an earlier head."""
        held, less = self._clusters[admitted.cluster].held, Counter[str]()
        for name, eviction in self._leaving[admitted.cluster].items():
            if eviction.preemptor not in ("", admitted.pod) and admitted.at - eviction.at <= _CACHE_LAG:
                queue, usage = held[name]
                less[queue] -= usage.get(key, 0)
        return less

    def _may_be_stale(self, record: log.WorkloadWritten) -> bool:
        changed = self._changed_at.get(record.cluster)
        if changed is None:
            return False
        return self.replay.faults.longest_healthy([record.cluster], changed, record.at) <= _CACHE_LAG


_PATIENCE = 30.0


@dataclass(slots=True)
class _GatedPod:
    gates: tuple[str, ...]
    admitted: log.WorkloadWritten | None = None
    # The latest gates other than Kueue's, since the admission.
    others: tuple[str, ...] = ()
    refusal: str = ""

    def note_others(self) -> None:
        self.others = tuple(gate for gate in self.gates if gate != ADMISSION_GATE) or self.others


class AdmittedButGated(BuiltInCheck):
    name = "admitted-but-gated"
    meaning = "A workload held quota while its pod stayed gated"
    cures = ("admit-after-other-gates", "rollback-failed-ungate")

    def __init__(self, pods: Replay) -> None:
        super().__init__(pods)
        self._gated: dict[tuple[str, str], _GatedPod] = {}

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if copy.gates:
            self._gated[copy.cluster, copy.name] = _GatedPod(copy.gates)

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        if not copy.gates:
            self.pending_ended(copy, at)
        elif (pod := self._gated.get((copy.cluster, copy.name))) is not None:
            pod.gates = copy.gates
            pod.note_others()

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if self._gated and (freed := self._gated.pop((copy.cluster, copy.name), None)) is not None:
            self._close(freed, at)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        if (pod := self._gated.get((record.cluster, record.name))) is None:
            return
        # On a MultiKueue manager a pod is meant to stay gated, while its copy runs on the worker.
        if record.gone or not record.admitted or record.worker:
            self._close(pod, record.at)
        elif pod.admitted is None:
            pod.admitted, pod.others, pod.refusal = record, (), ""
            pod.note_others()

    def on_refused(self, record: log.Refused) -> None:
        if record.by == "kueue" and (pod := self._gated.get((record.cluster, record.name))) is not None:
            pod.refusal = record.message

    def run_ended(self, end: float) -> None:
        for pod in self._gated.values():
            self._close(pod, end, unfinished=True)

    def _close(self, pod: _GatedPod, at: float, *, unfinished: bool = False) -> None:
        admitted, pod.admitted = pod.admitted, None
        if admitted is None or self.replay.faults.longest_healthy([admitted.cluster], admitted.at, at) <= _PATIENCE:
            return
        causes = []
        if pod.others:
            causes.append(f"Kueue admitted it though it had another gate ({', '.join(pod.others)})")
        if pod.refusal:
            causes.append(f"the removal of Kueue's gate was refused ({pod.refusal})")
        self.report(
            admitted.pod,
            admitted.at,
            f"{subject(admitted)} held quota of the queue {admitted.queue} in {admitted.cluster} "
            f"{span(admitted.at, at, unfinished=unfinished)} and stayed gated: "
            f"{', and '.join(causes) or 'Kueue did not get to its gate'}.",
            admitted.cluster,
            at - admitted.at,
        )
