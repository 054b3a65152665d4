"""Says why a Workload has no quota in one cluster. It reads the codes of Kueue's reasons, and words them last.

`ReasonReader` does so for jobs, on behalf of `job_waits`, and `GatedPodDiagnosis` for lone pods.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import groupby, islice

from msgspec.structs import replace

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import MOST_HOLDERS, Cause, Distance, Holder, Obstacle
from towtank.analysis.replay.fit import how_many_fit
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Resources
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.keys import ADMISSION_GATE, POD_GROUP_NAME, PREFIX
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.systems.kueue.analysis.ledger import QuotaLedger
from towtank.systems.kueue.analysis.wordings import (
    BEHIND_HEAD,
    IN_USE,
    NO_FLAVOR,
    NO_QUEUE,
    UNSTATED,
    Wording,
    main_reason,
)

ADMISSION, POD_CREATION, BLOCKED = Cause("admission"), Cause("pod-creation"), Cause("blocked-admission")
UNMANAGED, IN_PART = Cause("unmanaged"), Cause("admitted-in-part")

# A Workload that is admitted this soon waited only for Kueue's own calls.
_PROMPT = 1.0


def has_reason(written: log.WorkloadWritten, *codes: str) -> bool:
    return any(reason.code in codes for reason in written.reasons)


@dataclass(slots=True, eq=False)
class TrackedWorkload:
    """A job's Workload in one cluster."""

    written: log.WorkloadWritten
    requests: Resources
    eviction: log.WorkloadEvicted | None = None
    # This says why it has no quota, if that is known.
    obstacle: Obstacle | None = None
    # These admission checks are not Ready. MultiKueue's has causes of its own.
    open_checks: dict[str, None] = field(default_factory=dict)

    @property
    def is_partial(self) -> bool:
        written = self.written
        admitted = sum(assignment.count for assignment in written.assignments)
        return written.min_pods is not None and admitted < written.requests.get("pods", 0)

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

    def of_checks(self, workload: TrackedWorkload) -> Obstacle | None:
        """This is for a Workload that has quota."""
        if workload.written.admitted or not workload.open_checks:
            return None
        name = next(iter(workload.open_checks))
        fact = {"cluster": workload.written.cluster, "check": name}
        return Obstacle(self._causes.get("admission-check", name), Distance.ORDERED, (fact,))

    def behind(self, workload: TrackedWorkload, head: TrackedWorkload) -> Obstacle | None:
        """Kueue gives its reasons only to the head of a queue. This is what they mean for a Workload behind it."""
        quotas = self._ledger.clusters[workload.written.cluster]
        queue = quotas.cluster_queue(workload.written)
        if head.obstacle is not None and head.obstacle.cause == BLOCKED:
            return head.obstacle
        # Kueue tells each Workload itself that its queue is closed to it, and such a one is in nobody's way.
        is_shut_out = head.obstacle is not None and head.obstacle.cause.kind in ("closed-queue", "admission-check")
        if is_shut_out or queue != quotas.cluster_queue(head.written):
            return None
        if workload.requests == head.requests:
            return self._of_reasons(workload, head.written)
        if queue not in quotas.queues or not quotas.queues[queue].strict_fifo:
            return None
        if not quotas.has_quota_for(queue, workload.requests):
            return self._obstacle(workload, IN_USE)
        holder = Holder(head.written.pod, head.written.cluster, "waiting at the head")
        return self._obstacle(workload, BEHIND_HEAD)._replace(holders=(holder,), distance=Distance.RULE)

    def _of_reasons(self, workload: TrackedWorkload, told: log.WorkloadWritten) -> Obstacle:
        """`told` has the reasons. It is this Workload's own record, or that of a like one at the head of its queue."""
        return self._obstacle(workload, *main_reason(told.reasons, told.message))

    def _obstacle(self, workload: TrackedWorkload, wording: Wording, reason: Reason = UNSTATED) -> Obstacle:
        cluster, quotas = workload.written.cluster, self._ledger.clusters[workload.written.cluster]
        reason = replace(reason, queue=reason.queue or quotas.cluster_queue(workload.written))
        queue, resource, in_use = reason.queue, reason.resource, wording.in_use
        if resource and self._lacks_nodes_too(workload, resource, in_use=in_use):
            detail, advice = "; the nodes have no room either", ", and add nodes to match"
            cause = wording.cause(self._causes, reason, more_detail=detail, more_advice=advice)
            distance = Distance.THIS_AND_ROOM if in_use else Distance.UNSUITABLE
        else:
            cause = wording.cause(self._causes, reason)
            distance = Distance.UNSUITABLE if wording is NO_FLAVOR else Distance.TOO_SMALL
            distance = Distance.ONLY_THIS if in_use else Distance.FULL if wording.kind == "topology" else distance
        holders = islice(quotas.holders(queue, resource), MOST_HOLDERS if in_use or wording.kind == "topology" else 0)
        fact = {"cluster": cluster, "queue": queue, "resource": resource}
        return Obstacle(cause, distance, (fact,), tuple(Holder(job, cluster) for job in holders))

    def _lacks_nodes_too(self, workload: TrackedWorkload, resource: str, *, in_use: bool) -> bool:
        """If so, more quota alone would not start the job. A manager's own nodes run none of its jobs."""
        written, pods = workload.written, self._replay.pods_of(workload.written.pod)
        nodes = [info for info in self._replay.nodes.of(written.cluster).values() if not info.node.virtual]
        if (
            not (nodes or written.origin)
            or resource not in workload.requests
            or self._replay.system_of(pods[0]) is not None
        ):
            return False
        # The pods of jobs that have only just been admitted are on no node yet.
        quotas = self._ledger.clusters[written.cluster]
        by_queue = quotas.used.values()
        promised = sum(amount for used in by_queue for (_, name), amount in used.items() if name == resource)
        allocatable = sum(info.node.allocatable.get(resource, 0) for info in nodes)
        if promised + workload.requests[resource] > allocatable:
            return True
        # Kueue counts an admission before the log shows it. If it says that the quota is in use, then that much is.
        if in_use and quotas.reach(quotas.cluster_queue(written), resource) >= allocatable:
            return True
        scheduled = [self._replay.as_scheduled(pod, in_target=True) for pod in pods]
        pod_sets = (list(alike) for _, alike in groupby(scheduled))
        return any(how_many_fit(alike[0], nodes) < len(alike) for alike in pod_sets)


_Key = tuple[str, str]


def _local_queue(workload: log.WorkloadWritten) -> _Key:
    return workload.cluster, f"{workload.namespace}/{workload.queue}"


class GatedPodDiagnosis(LifeObserver):
    """Names the cause while Kueue keeps a lone pod gated: which queue lacks what, and who holds its quota."""

    def __init__(self, attribution: Attribution, ledger: QuotaLedger) -> None:
        self._ledger = ledger
        self._replay, self._causes, self._obstacles = attribution.replay, attribution.causes, attribution.obstacles
        # These are by cluster and name.
        self._waiting: dict[_Key, log.WorkloadWritten] = {}
        # Each Workload's pods that have a gate have these names.
        self._gated: defaultdict[_Key, dict[str, None]] = defaultdict(dict)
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
        key, queue = (record.cluster, record.name), _local_queue(record)
        admitted = self._admitted.setdefault(queue, {})
        admitted.pop(record.name, None)
        was_waiting = self._waiting.pop(key, None)
        if record.gone:
            return
        copies = [copy for name in self._gated.get(key, ()) if (copy := self._replay.copies.get((key[0], name)))]
        if not record.admitted:
            self._waiting[key] = record
            if record.reasons:
                self._last_told[queue] = record
            for copy in copies:
                self.gates_changed(copy, record.at)
            return
        admitted[record.name] = record
        for copy in copies if was_waiting else ():
            self._obstacles.set(copy.pod, copy.cluster, record.at, self._obstacles.of_gates(copy), _PROMPT)

    def copy_created(self, copy: PodCopy, at: float) -> None:
        if ADMISSION_GATE in copy.gates and copy.pod not in self._replay.job_of:
            self._gated[self._workload_of(copy)][copy.name] = None
            self.gates_changed(copy, at)

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if self._gated and (names := self._gated.get(key := self._workload_of(copy))) is not None:
            names.pop(copy.name, None)
            if not names:
                del self._gated[key]

    def gates_changed(self, copy: PodCopy, at: float) -> None:
        if not copy.gates:
            self.pending_ended(copy, at)
        if ADMISSION_GATE not in copy.gates or (workload := self._waiting.get(self._workload_of(copy))) is None:
            return
        # With another gate and no word from Kueue, that gate is what the pod waits for.
        others = [gate for gate in copy.gates if not gate.startswith(PREFIX)]
        if (workload.reasons or not others) and (obstacle := self._explain(workload, copy)):
            self._obstacles.set(copy.pod, copy.cluster, at, obstacle, _PROMPT)

    def _workload_of(self, copy: PodCopy) -> _Key:
        """The pods of a StatefulSet are submitted one by one, and share the Workload of their group."""
        template = None if copy.pod in self._replay.job_of else self._replay.templates.get(copy.pod)
        return copy.cluster, template.labels.get(POD_GROUP_NAME, copy.name) if template else copy.name

    def _explain(self, workload: log.WorkloadWritten, copy: PodCopy) -> Obstacle | None:
        cluster, queue = workload.cluster, workload.queue
        holders = tuple(map(self._holder, islice(self._admitted[_local_queue(workload)].values(), MOST_HOLDERS)))
        if (told := workload if workload.reasons else self._told_in_its_place(workload)) is not None:
            wording, reason = main_reason(told.reasons, told.message)
        elif workload.cluster_queue:
            return None
        elif queue not in self._queues.get(cluster, [queue]):
            wording, reason = NO_QUEUE, UNSTATED
        elif holders:
            wording, reason = IN_USE, UNSTATED
        else:
            return None
        reason = replace(reason, queue=reason.queue or self._ledger.clusters[cluster].cluster_queue(workload))
        cause = wording.cause(self._causes, reason)
        fact = {"cluster": cluster, "queue": reason.queue, "resource": reason.resource}
        return Obstacle(cause, self._obstacles.distance_of(copy), (fact,), holders if wording.in_use else ())

    def _told_in_its_place(self, workload: log.WorkloadWritten) -> log.WorkloadWritten | None:
        """Of like Workloads that wait together, Kueue tells only the first why."""
        other = self._last_told.get(_local_queue(workload))
        return other if other and (other.cluster, other.name) in self._waiting else None

    def _holder(self, workload: log.WorkloadWritten) -> Holder:
        copy = self._replay.copies.get((workload.cluster, workload.name))
        gates = [gate for gate in copy.gates if gate != ADMISSION_GATE] if copy else []
        return Holder(workload.pod, workload.cluster, f"while its gate {', '.join(gates)} stays" if gates else "")
