"""Says why a Workload has no quota in one cluster. It reads the codes of Kueue's reasons, and words them last.

`ReasonReader` does so for jobs, on behalf of `job_waits`, and `GatedPodDiagnosis` for lone pods.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import MOST_HOLDERS, Cause, Distance, Holder, Kind, Obstacle
from towtank.analysis.replay.fit import how_many_fit
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Resources
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.keys import ADMISSION_GATE
from towtank.systems.kueue.analysis.ledger import QuotaLedger

KINDS = {
    "queue-quota": Kind("Queue quota", "Kueue did not admit the pod in {targets}", held="The quota was held by"),
    "admission": Kind("Admission", "Kueue's own calls in {targets} were on their way", routine=True),
    "pod-creation": Kind("Creating pods", "the Job controller in {targets} had yet to create the pod", routine=True),
    "preemption": Kind("Preemption", "Kueue in {targets} waited for the jobs that it had preempted to stop"),
    "requeue-backoff": Kind("Requeue backoff", "Kueue in {targets} had evicted the job, and kept it out of its queue"),
    "blocked-admission": Kind(
        "Blocked admission",
        "Kueue in {targets} admitted nothing until the pods of all admitted jobs were ready",
        settings=(("turn off", "block-admission"),),
    ),
}
KINDS = {name: kind._replace(place="cluster") for name, kind in KINDS.items()}
ADMISSION, POD_CREATION, BLOCKED = Cause("admission"), Cause("pod-creation"), Cause("blocked-admission")

# A Workload that is admitted this soon waited only for Kueue's own calls.
_PROMPT = 1.0


class _Wording(NamedTuple):
    """Both texts may name the {queue} and the {resource}."""

    detail: str
    advice: str = ""
    # Other jobs are to blame, since they hold the quota.
    in_use: bool = False

    def filled_in(self, queue: str, resource: str) -> tuple[str, str]:
        """The detail, and the advice with a place for the clusters."""
        detail, advice = (text.format(queue=queue, resource=resource) for text in (self.detail, self.advice))
        return detail, advice and f"{advice} in {{targets}}"


_IN_USE = _Wording("the quota of the queue {queue} is in use", "raise the quota of the queue {queue}", in_use=True)
_NO_QUEUE = _Wording("the queue {queue} does not exist", "create the queue {queue}")
_NO_FLAVOR = _Wording(
    "no flavour of the queue {queue} suits its node selector and tolerations",
    "correct the pod's node selector or tolerations, or give the queue {queue} a flavour that suits them",
)
_BEHIND_HEAD = _Wording(
    "the queue {queue} is StrictFIFO, and the job at its head does not fit", "make the queue {queue} BestEffortFIFO"
)
# The first of these codes that a Workload has is its cause. Of several flavours, one that is only in use is the nearest
# to admitting it.
_ABOUT_QUOTA = {
    reasons.RESOURCE_UNAVAILABLE: _Wording(
        "the queue {queue} does not cover {resource}", "give the queue {queue} a quota for {resource}"
    ),
    reasons.WAITING_FOR_QUOTA: _Wording(
        "the quota of the queue {queue} for {resource} is in use",
        "raise the quota of the queue {queue} for {resource}",
        in_use=True,
    ),
    reasons.EXCEEDS_MAX_QUOTA: _Wording(
        "it asks for more {resource} than the whole quota of the queue {queue}, so it can never be admitted",
        "raise the quota of the queue {queue} for {resource}",
    ),
    reasons.CLUSTER_QUEUE_MISSING: _NO_QUEUE,
    reasons.LOCAL_QUEUE_MISSING: _NO_QUEUE,
}


def has_reason(written: log.WorkloadWritten, *codes: str) -> bool:
    return any(reason.code in codes for reason in written.reasons)


def _about_quota(written: log.WorkloadWritten) -> tuple[_Wording, str] | None:
    """The wording of the Workload's main reason, and the resource, if that reason is about a queue's quota."""
    found = ((words, each) for code, words in _ABOUT_QUOTA.items() for each in written.reasons if each.code == code)
    return next(((words, reason.resource) for words, reason in found), None)


def _quoting(message: str) -> _Wording:
    """A reason that has no wording here is shown in Kueue's own words."""
    return _Wording(message.replace("{", "{{").replace("}", "}}"))


@dataclass(slots=True, eq=False)
class TrackedWorkload:
    """A job's Workload in one cluster."""

    written: log.WorkloadWritten
    requests: Resources
    eviction: log.WorkloadEvicted | None = None
    # This says why it has no quota, if that is known.
    obstacle: Obstacle | None = None

    @property
    def is_explained(self) -> bool:
        """Whether Kueue has given a reason, other than the eviction that is known already."""
        return bool(self.written.reasons) and not (self.eviction and has_reason(self.written, reasons.EVICTED))


class ReasonReader:
    """Turns the reasons of a job's Workload into an obstacle, with what the ledger knows of the quota."""

    def __init__(self, attribution: Attribution, ledger: QuotaLedger) -> None:
        self._replay, self._causes, self._ledger = attribution.replay, attribution.causes, ledger

    def obstacle_of(self, workload: TrackedWorkload) -> Obstacle:
        facts = ({"cluster": workload.written.cluster},)
        if has_reason(workload.written, reasons.WAITING_FOR_PREEMPTED):
            return Obstacle(Cause("preemption"), Distance.ORDERED, facts)
        if has_reason(workload.written, reasons.WAITING_FOR_PODS_READY):
            return Obstacle(BLOCKED, Distance.ONLY_THIS, facts)
        return self._of_reasons(workload, workload.written)

    def behind(self, workload: TrackedWorkload, head: TrackedWorkload) -> Obstacle | None:
        """Kueue gives its reasons only to the head of a queue. This is what they mean for a Workload behind it."""
        quotas = self._ledger.clusters[workload.written.cluster]
        queue = quotas.cluster_queue(workload.written)
        if head.obstacle is not None and head.obstacle.cause == BLOCKED:
            return head.obstacle
        if queue != quotas.cluster_queue(head.written):
            return None
        if workload.requests == head.requests:
            return self._of_reasons(workload, head.written)
        if queue not in quotas.queues or not quotas.queues[queue].strict_fifo:
            return None
        if not quotas.has_quota_for(queue, workload.requests):
            return self._of_quota(workload, _IN_USE)
        holder = Holder(head.written.pod, head.written.cluster, "waiting at the head")
        return self._of_quota(workload, _BEHIND_HEAD)._replace(holders=(holder,), distance=Distance.RULE)

    def _of_reasons(self, workload: TrackedWorkload, told: log.WorkloadWritten) -> Obstacle:
        """`told` has the reasons. It is this Workload's own record, or that of a like one at the head of its queue."""
        if found := _about_quota(told):
            return self._of_quota(workload, *found)
        if has_reason(told, reasons.OVERLAPPING_TARGETS, reasons.NO_LONGER_FITS):
            return self._of_quota(workload, _IN_USE)
        if has_reason(told, reasons.NODE_AFFINITY_MISMATCH, reasons.UNTOLERATED_TAINT):
            return self._of_quota(workload, _NO_FLAVOR)._replace(distance=Distance.UNSUITABLE)
        return self._of_quota(workload, _quoting(told.message))

    def _of_quota(self, workload: TrackedWorkload, wording: _Wording, resource: str = "") -> Obstacle:
        cluster, quotas = workload.written.cluster, self._ledger.clusters[workload.written.cluster]
        queue, in_use = quotas.cluster_queue(workload.written), wording.in_use
        detail, advice = wording.filled_in(queue, resource)
        distance = Distance.ONLY_THIS if in_use else Distance.TOO_SMALL
        if resource and self._lacks_nodes_too(workload, resource, in_use=in_use):
            detail, advice = f"{detail}; the nodes have no room either", f"{advice}, and add nodes to match"
            distance = Distance.THIS_AND_ROOM if in_use else Distance.UNSUITABLE
        holders = islice(quotas.holders(queue, resource), MOST_HOLDERS if in_use else 0)
        return Obstacle(
            self._causes.get("queue-quota", detail, advice=advice),
            distance,
            ({"cluster": cluster, "queue": queue, "resource": resource},),
            tuple(Holder(job, cluster) for job in holders),
        )

    def _lacks_nodes_too(self, workload: TrackedWorkload, resource: str, *, in_use: bool) -> bool:
        """If so, more quota alone would not start the job. A manager's own nodes run none of its jobs."""
        written, pods = workload.written, self._replay.pods_of(workload.written.pod)
        nodes = [info for info in self._replay.nodes.of(written.cluster).values() if not info.node.virtual]
        if not (nodes or written.origin) or self._replay.system_of(pods[0]) is not None:
            return False
        # The pods of jobs that have only just been admitted are on no node yet.
        quotas = self._ledger.clusters[written.cluster]
        by_queue = quotas.used.values()
        promised = sum(amount for used in by_queue for (_, name), amount in used.items() if name == resource)
        allocatable = sum(info.node.allocatable.get(resource, 0) for info in nodes)
        # Kueue counts an admission before the log shows it. If it says that the quota is in use, then that much is.
        all_promised = in_use and quotas.nominal(quotas.cluster_queue(written), resource) >= allocatable
        if all_promised or promised + workload.requests.get(resource, 0) > allocatable:
            return True
        return how_many_fit(self._replay.as_scheduled(pods[0], in_target=True), nodes) < len(pods)


_Key = tuple[str, str]


class GatedPodDiagnosis(LifeObserver):
    """Names the cause while Kueue keeps a lone pod gated: which queue lacks what, and who holds its quota."""

    def __init__(self, attribution: Attribution) -> None:
        self._replay, self._causes, self._obstacles = attribution.replay, attribution.causes, attribution.obstacles
        # These are by cluster and name.
        self._waiting: dict[_Key, log.WorkloadWritten] = {}
        # For each cluster and queue, these are its admitted Workloads, and the last one that Kueue gave a reason.
        self._admitted: dict[_Key, dict[str, log.WorkloadWritten]] = {}
        self._last_told: dict[_Key, log.WorkloadWritten] = {}
        # Each cluster's queues have these names.
        self._queues: dict[str, set[str]] = {}
        self._replay.events.add(self)

    def on_object_written(self, record: log.ObjectWritten) -> None:
        if record.kind in ("ClusterQueue", "LocalQueue"):
            names = self._queues.setdefault(record.cluster, set())
            (names.discard if record.gone else names.add)(record.name)

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        key, queue = (record.cluster, record.name), (record.cluster, record.queue)
        admitted = self._admitted.setdefault(queue, {})
        admitted.pop(record.name, None)
        was_waiting = self._waiting.pop(key, None)
        if record.gone:
            return
        copy = self._replay.copies.get(key)
        if not record.admitted:
            self._waiting[key] = record
            if record.reasons:
                self._last_told[queue] = record
            if copy is not None:
                self.gates_changed(copy, record.at)
            return
        admitted[record.name] = record
        if was_waiting and copy is not None and copy.gates:
            self._obstacles.set(copy.pod, copy.cluster, record.at, self._obstacles.of_gates(copy), _PROMPT)

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        if ADMISSION_GATE not in copy.gates or (workload := self._waiting.get((copy.cluster, copy.name))) is None:
            return
        # With another gate and no word from Kueue, that gate is what the pod waits for.
        if (workload.reasons or len(copy.gates) == 1) and (obstacle := self._explain(workload, copy)):
            self._obstacles.set(copy.pod, copy.cluster, at, obstacle, _PROMPT)

    def _explain(self, workload: log.WorkloadWritten, copy: PodCopy) -> Obstacle | None:
        cluster, queue = workload.cluster, workload.queue
        holders = tuple(map(self._holder, islice(self._admitted[cluster, queue].values(), MOST_HOLDERS)))
        if (told := workload if workload.reasons else self._told_in_its_place(workload)) is not None:
            # The holders are named too where Kueue's reason is only quoted.
            quoted = _quoting(f"the queue {queue}: {told.message}")._replace(in_use=True)
            wording, resource = _about_quota(told) or (quoted, "")
        elif queue not in self._queues.get(cluster, [queue]):
            wording, resource = _NO_QUEUE, ""
        elif holders:
            wording, resource = _IN_USE, ""
        else:
            return None
        detail, advice = wording.filled_in(queue, resource)
        cause = self._causes.get("queue-quota", detail, advice=advice)
        fact = {"cluster": cluster, "queue": queue, "resource": resource}
        return Obstacle(cause, self._obstacles.distance_of(copy), (fact,), holders if wording.in_use else ())

    def _told_in_its_place(self, workload: log.WorkloadWritten) -> log.WorkloadWritten | None:
        """Of like Workloads that wait together, Kueue tells only the first why."""
        other = self._last_told.get((workload.cluster, workload.queue))
        return other if other and (other.cluster, other.name) in self._waiting else None

    def _holder(self, workload: log.WorkloadWritten) -> Holder:
        copy = self._replay.copies.get((workload.cluster, workload.name))
        gates = [gate for gate in copy.gates if gate != ADMISSION_GATE] if copy else []
        return Holder(workload.pod, workload.cluster, f"while its gate {', '.join(gates)} stays" if gates else "")
