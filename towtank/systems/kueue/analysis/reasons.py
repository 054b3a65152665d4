"""Why a job's Workload has no quota in one cluster, from Kueue's words and the ledger."""

from dataclasses import dataclass
from itertools import islice

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import MOST_HOLDERS, Cause, Distance, Holder, Kind, Obstacle
from towtank.analysis.replay.fit import how_many_fit
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Resources
from towtank.systems.kueue.analysis.ledger import Ledger
from towtank.systems.kueue.analysis.quota import REASONS

KINDS = {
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

_IN_USE = "the quota of the queue {queue} is in use", "raise the quota of the queue {queue}"
_NO_FLAVOR = (
    "no flavour of the queue {queue} suits its node selector and tolerations",
    "correct the pod's node selector or tolerations, or give the queue {queue} a flavour that suits them",
)
_BEHIND = (
    "the queue {queue} is StrictFIFO, and the job at its head does not fit",
    "make the queue {queue} BestEffortFIFO",
)


@dataclass(slots=True, eq=False)
class Claim:
    """A job's Workload in one cluster."""

    written: log.WorkloadWritten
    requests: Resources
    eviction: log.WorkloadEvicted | None = None
    # Why it has no quota, if that is known.
    obstacle: Obstacle | None = None

    @property
    def message(self) -> str:
        """Kueue's reason, unless that only repeats why the Workload was evicted."""
        return "" if self.eviction and self.eviction.message == self.written.message else self.written.message


class Reasons:
    def __init__(self, attribution: Attribution, ledger: Ledger) -> None:
        self._replay, self._causes, self._ledger = attribution.replay, attribution.causes, ledger

    def of_message(self, claim: Claim, message: str) -> Obstacle:
        cluster = claim.written.cluster
        if "Pending the preemption" in message:
            return Obstacle(Cause("preemption"), Distance.ORDERED, ({"cluster": cluster},))
        if "PodsReady condition" in message:
            return Obstacle(BLOCKED, Distance.ONLY_THIS, ({"cluster": cluster},))
        # Of several flavours, the one that is only in use is the nearest to admitting it.
        for pattern, words, cure, in_use in REASONS:
            if found := pattern.search(message):
                return self._of_quota(claim, words, cure, found[1], in_use=in_use)
        if "another workload" in message:
            return self._of_quota(claim, *_IN_USE, in_use=True)
        if "node affinity" in message or "untolerated taint" in message:
            return self._of_quota(claim, *_NO_FLAVOR)._replace(distance=Distance.UNSUITABLE)
        return self._of_quota(claim, message.replace("{", "{{").replace("}", "}}"), "")

    def behind(self, claim: Claim, head: Claim) -> Obstacle | None:
        """Kueue gives its reason only to the head of a queue. This is what that reason means for another."""
        book = self._ledger.books[claim.written.cluster]
        queue = book.cluster_queue(claim.written.queue)
        if head.obstacle is not None and head.obstacle.cause == BLOCKED:
            return head.obstacle
        if queue != book.cluster_queue(head.written.queue):
            return None
        if claim.requests == head.requests:
            return self.of_message(claim, head.message.partition(". Pending the preemption")[0])
        if queue not in book.queues or not book.queues[queue].strict_fifo:
            return None
        if not book.has_quota_for(queue, claim.requests):
            return self._of_quota(claim, *_IN_USE, in_use=True)
        holder = Holder(head.written.pod, head.written.cluster, "waiting at the head")
        return self._of_quota(claim, *_BEHIND, more_quota=False)._replace(holders=(holder,), distance=Distance.RULE)

    def _of_quota(
        self, claim: Claim, words: str, cure: str, resource: str = "", *, in_use: bool = False, more_quota: bool = True
    ) -> Obstacle:
        cluster, book = claim.written.cluster, self._ledger.books[claim.written.cluster]
        queue = book.cluster_queue(claim.written.queue)
        detail, advice = (text.format(queue=queue, resource=resource) for text in (words, cure))
        advice, distance = advice and f"{advice} in {{targets}}", Distance.ONLY_THIS if in_use else Distance.TOO_SMALL
        if resource and more_quota and self._lacks_nodes_too(claim, resource):
            detail, advice = f"{detail}; the nodes have no room either", f"{advice}, and add nodes to match"
            distance = Distance.THIS_AND_ROOM if in_use else Distance.UNSUITABLE
        holders = islice(book.holders(queue, resource), MOST_HOLDERS if in_use else 0)
        return Obstacle(
            self._causes.get("queue-quota", detail, advice=advice),
            distance,
            ({"cluster": cluster, "queue": queue, "resource": resource},),
            tuple(Holder(job, cluster) for job in holders),
        )

    def _lacks_nodes_too(self, claim: Claim, resource: str) -> bool:
        """Then more quota alone would not start the job. A manager's own nodes run none of its jobs."""
        written, pods = claim.written, self._replay.pods_of(claim.written.pod)
        nodes = [info for info in self._replay.nodes.of(written.cluster).values() if not info.node.virtual]
        if not (nodes or written.origin) or self._replay.system_of(pods[0]) is not None:
            return False
        # The pods of jobs that have only just been admitted are on no node yet.
        by_queue = self._ledger.books[written.cluster].used.values()
        promised = sum(amount for used in by_queue for (_, name), amount in used.items() if name == resource)
        if promised + claim.requests.get(resource, 0) > sum(info.node.allocatable.get(resource, 0) for info in nodes):
            return True
        return how_many_fit(self._replay.as_scheduled(pods[0], in_target=True), nodes) < len(pods)
