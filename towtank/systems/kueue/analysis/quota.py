"""Names the cause when Kueue keeps a pod gated: which queue lacks what, and who holds its quota."""

import re
from itertools import islice

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import MOST_HOLDERS, Holder, Kind, Obstacle
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.objects import ADMISSION_GATE

KINDS = {
    "queue-quota": Kind(
        "Queue quota", "Kueue did not admit the pod in {targets}", held="The quota was held by", place="cluster"
    ),
}

# Kueue's words for why it reserved no quota. Each has our words for it, the advice, and whether others are to blame.
REASONS = [
    (re.compile(pattern), detail, advice, in_use)
    for pattern, detail, advice, in_use in (
        (
            r"resource (\S+) unavailable",
            "the queue {queue} does not cover {resource}",
            "give the queue {queue} a quota for {resource}",
            False,
        ),
        (
            r"insufficient unused quota for ([^\s,]+)",
            "the quota of the queue {queue} for {resource} is in use",
            "raise the quota of the queue {queue} for {resource}",
            True,
        ),
        (
            r"insufficient quota for ([^\s,]+)",
            "it asks for more {resource} than the whole quota of the queue {queue}, so it can never be admitted",
            "raise the quota of the queue {queue} for {resource}",
            False,
        ),
        (r"Queue \S+ doesn't exist()", "the queue {queue} does not exist", "create the queue {queue}", False),
    )
]
# A workload that is admitted this soon waited only for Kueue's own calls.
_PROMPT = 1.0

_Key = tuple[str, str]


class QuotaDiagnosis(LifeObserver):
    def __init__(self, attribution: Attribution) -> None:
        self._replay, self._causes, self._obstacles = attribution.replay, attribution.causes, attribution.obstacles
        # By cluster and name.
        self._waiting: dict[_Key, log.WorkloadWritten] = {}
        # By cluster and queue: the admitted workloads by name, and the latest reason that Kueue gave to a waiting one.
        self._admitted: dict[_Key, dict[str, log.WorkloadWritten]] = {}
        self._latest_reason: dict[_Key, log.WorkloadWritten] = {}
        # By cluster: the names of its queues.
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
            if record.message:
                self._latest_reason[queue] = record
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
        if (workload.message or len(copy.gates) == 1) and (obstacle := self._explain(workload, copy)):
            self._obstacles.set(copy.pod, copy.cluster, at, obstacle, _PROMPT)

    def _explain(self, workload: log.WorkloadWritten, copy: PodCopy) -> Obstacle | None:
        cluster, queue = workload.cluster, workload.queue
        message = workload.message or self._reason_of_another(workload)
        if not message and queue not in self._queues.get(cluster, [queue]):
            message = f"LocalQueue {queue} doesn't exist"
        holders = tuple(map(self._holder, islice(self._admitted[cluster, queue].values(), MOST_HOLDERS)))
        if not message and not holders:
            return None
        resource, detail, advice = "", f"the queue {queue}: {message}", ""
        if not message:
            detail, advice = f"the quota of the queue {queue} is in use", f"raise the quota of the queue {queue}"
        for pattern, words, cure, in_use in REASONS:
            if found := pattern.search(message):
                resource, holders = found[1], holders if in_use else ()
                detail, advice = (text.format(queue=queue, resource=resource) for text in (words, cure))
                break
        cause = self._causes.get("queue-quota", detail, advice=advice and f"{advice} in {{targets}}")
        fact = {"cluster": cluster, "queue": queue, "resource": resource}
        return Obstacle(cause, self._obstacles.distance_of(copy), (fact,), holders)

    def _reason_of_another(self, workload: log.WorkloadWritten) -> str:
        """Of like workloads that wait together, Kueue tells only the first why."""
        other = self._latest_reason.get((workload.cluster, workload.queue))
        return other.message if other and (other.cluster, other.name) in self._waiting else ""

    def _holder(self, workload: log.WorkloadWritten) -> Holder:
        copy = self._replay.copies.get((workload.cluster, workload.name))
        gates = [gate for gate in copy.gates if gate != ADMISSION_GATE] if copy else []
        return Holder(workload.pod, workload.cluster, f"while its gate {', '.join(gates)} stays" if gates else "")
