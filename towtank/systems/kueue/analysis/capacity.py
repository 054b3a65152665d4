"""Whether a job would start if Kueue admitted it. If the nodes or the workers have no room, its remedy must say so."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import Distance
from towtank.clusters.fleet import log
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.clusters.systems.kueue.pending import Info
from towtank.clusters.systems.kueue.quota import QueueNode
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.systems.kueue.analysis import wordings
from towtank.systems.kueue.analysis.ledger import QuotaLedger
from towtank.systems.kueue.analysis.lines import TrackedWorkload
from towtank.systems.kueue.analysis.rivals import Claim
from towtank.systems.kueue.analysis.room import FlavorRoom
from towtank.systems.kueue.analysis.shortages import Want
from towtank.systems.kueue.analysis.verdicts import Verdict


class Capacity:
    def __init__(self, attribution: Attribution, ledger: QuotaLedger, room: FlavorRoom) -> None:
        self._replay, self._ledger, self._room = attribution.replay, ledger, room
        # This gives the workers that would run the job of a manager's Workload.
        self.workers_of: Callable[[log.WorkloadWritten], Sequence[str]] = lambda written: ()

    def nodes(self, workload: TrackedWorkload, queue: QueueNode, want: Want) -> str:
        """It is "room" or "full", or "" where the job would not run on this cluster's nodes or on its workers'."""
        return self._nodes_in(self._places(workload, queue, want), workload.info, want)

    def _nodes_in(self, places: Sequence[tuple[str, Flavor]], info: Info | None, want: Want) -> str:
        if info is None or not places:
            return ""
        for cluster, flavor in places:
            if self._room.has_room(cluster, info, flavor, want.reason.resource):
                return "room"
        return "full"

    def with_nodes(self, verdict: Verdict, workload: TrackedWorkload, queue: QueueNode, want: Want) -> Verdict:
        places, info = self._places(workload, queue, want), workload.info
        fact = {**verdict.fact, "nodes": self._nodes_in(places, info, want)}
        if info is None or fact["nodes"] != "full":
            return replace(verdict, fact=fact)
        distance = Distance.UNSUITABLE if verdict.is_final else Distance.THIS_AND_ROOM
        for cluster, flavor in places:
            if outage := self._room.outage(cluster, info, flavor, want.reason.resource):
                wording = wordings.with_outage(verdict.wording, outage, cluster)
                return replace(verdict, wording=wording, distance=distance, fact={**fact, **outage.fact})
        return replace(verdict, wording=wordings.without_nodes(verdict.wording), distance=distance, fact=fact)

    def if_let_past(self, workload: TrackedWorkload, queue: QueueNode, verdict: Verdict) -> Verdict:
        """To pass a head starts a job only if the nodes of some flavour have room for it."""
        # A GPU tells more than the CPU beside it.
        covered = (name for name in workload.requests if name in queue.flavors_for)
        resource = max(covered, key=lambda name: "/" in name, default="")
        wants = [Want(Reason("", flavor=each.name, resource=resource)) for each in queue.flavors_for.get(resource, ())]
        if wants and all(self.nodes(workload, queue, want) == "full" for want in wants):
            return self.with_nodes(verdict, workload, queue, wants[0])
        return replace(verdict, distance=Distance.RULE)

    def has_nodes_for(self, workload: TrackedWorkload) -> bool:
        """Whether the nodes of its own cluster have room for it, in any flavour that its queue may have."""
        cluster, info = workload.written.cluster, workload.info
        quotas = self._ledger.clusters[cluster]
        queue = quotas.node(quotas.cluster_queue(workload.written))
        flavors = queue.flavors if queue else [Flavor("")]
        return info is not None and any(self._room.has_room(cluster, info, each, "") for each in flavors)

    def with_workers(self, claim: Claim, verdict: Verdict) -> Verdict:
        """More quota on a manager helps only if a worker has some too."""
        workload, resource = claim.workload, claim.wants[0].reason.resource
        if not (workers := self.workers_of(workload.written)) or not verdict.wording.adds_quota:
            return verdict
        theirs = [self._ledger.clusters[name] for name in workers]
        # Quota that is free on a worker just now would soon be used up, unless the workers have more than the manager.
        raised = claim.quotas.reach(workload.written, resource) + claim.wants[0].amount
        has_quota = raised <= sum(each.reach(workload.written, resource) for each in theirs)
        has_quota = has_quota and any(each.has_quota_for(workload.written, workload.info) for each in theirs)
        fact = {**verdict.fact, "workers": "quota" if has_quota else "full"}
        return replace(
            verdict, fact=fact, wording=verdict.wording if has_quota else wordings.on_workers(verdict.wording)
        )

    def _places(self, workload: TrackedWorkload, queue: QueueNode, want: Want) -> list[tuple[str, Flavor]]:
        written = workload.written
        if not (clusters := self.workers_of(written)):
            pod = next(iter(self._replay.pods_of(written.pod)), "")
            is_sent_on = self._replay.system_of(pod) is not None and self._replay.rows[pod].source == written.cluster
            clusters = [written.cluster] if not is_sent_on and self._room.has_nodes(written.cluster) else []
        return [(name, each) for name in clusters for each in self._flavors_in(name, workload, queue, want)]

    def _flavors_in(self, cluster: str, workload: TrackedWorkload, queue: QueueNode, want: Want) -> Sequence[Flavor]:
        """A worker chooses among its own flavours, whichever the manager has given."""
        if cluster == workload.written.cluster:
            return [flavor_of(queue, want.reason.flavor)]
        quotas = self._ledger.clusters[cluster]
        theirs = quotas.node(quotas.cluster_queue(workload.written))
        return (theirs and theirs.flavors_for.get(want.reason.resource)) or [Flavor("")]


def flavor_of(queue: QueueNode, name: str) -> Flavor:
    for flavor in queue.flavors:
        if flavor.name == name:
            return flavor
    return Flavor(name)
