"""Kueue admits by quota and does not look at nodes, so a job may hold quota while its pods find no node.

That is a finding if no node could ever take the pod, or if another job waits for that very quota and would fit on the
nodes. A job that waits for an ordered node, or in a full cluster, is only waiting its turn.
"""

from collections import defaultdict
from dataclasses import dataclass
from itertools import islice

from msgspec import msgpack
from msgspec.structs import replace

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import Distance, Obstacle
from towtank.analysis.causes.setbacks import as_stored
from towtank.analysis.checks.check import CauseCheck
from towtank.analysis.replay.life import PodCopy
from towtank.analysis.wording import span
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.systems.kueue import reasons
from towtank.systems.kueue.analysis.ledger import FlavorResource, QuotaLedger

# In any busy cluster room is scattered for a minute or two now and then.
_PATIENCE = 300.0
# The pods of a job fail within this time of each other, and one of them stands for all.
_ONE_ROUND = 1.0
# Each time, a holder is compared with so many waiting jobs, and a waiting job with so many holders.
_COMPARED = 8


@dataclass(slots=True)
class _Unplaced:
    """An admitted Workload, one of whose pods has found no node."""

    admitted: log.WorkloadWritten
    pod: Pod
    obstacle: Obstacle
    # Holders for which this is the same may use the same nodes.
    nodes: tuple[str, bytes]
    looked_at: float = -1.0
    # It has done harm since this time. That is to the Workload `blocked`, for the quota `key`, if there is one.
    since: float | None = None
    blocked: log.WorkloadWritten | None = None
    key: FlavorResource | None = None


class UnusableQuota(CauseCheck):
    name = "unusable-quota"
    meaning = "For over five minutes a job held quota that it could not use, because a pod of it found no node"

    def __init__(self, attribution: Attribution, ledger: QuotaLedger) -> None:
        """The diagnosis feeds `ledger`."""
        super().__init__(attribution)
        self._ledger, self._obstacles = ledger, attribution.obstacles
        # All are by cluster, and then by job.
        self._admitted: defaultdict[str, dict[str, log.WorkloadWritten]] = defaultdict(dict)
        self._waiting: defaultdict[str, dict[str, log.WorkloadWritten]] = defaultdict(dict)
        self._unplaced: defaultdict[str, dict[str, _Unplaced]] = defaultdict(dict)
        self._reported: set[str] = set()
        # By holders' `nodes`, these waiting jobs have no room there. A backlog's holders all ask at one instant.
        self._without_room: defaultdict[tuple[str, bytes], set[str]] = defaultdict(set)

    def node_changed(self, cluster: str, node: NodeInfo, at: float) -> None:
        self._without_room.clear()

    def on_workload_written(self, record: log.WorkloadWritten) -> None:
        # A worker's copies have a check of their own.
        if record.origin or not (record.pod in self.replay.jobs or record.pod in self.replay.rows):
            return
        cluster, job = record.cluster, record.pod
        was_waiting = self._waiting[cluster].pop(job, None)
        if record.admitted and not record.gone:
            self._admitted[cluster][job] = record
        else:
            self._admitted[cluster].pop(job, None)
            self._close(self._unplaced[cluster].pop(job, None), record.at)
        if not record.gone and any(each.code == reasons.WAITING_FOR_QUOTA for each in record.reasons):
            self._waiting[cluster][job] = record
            for holder in () if was_waiting else islice(self._unplaced[cluster].values(), _COMPARED):
                self._compare(holder, record, record.at)
        elif was_waiting:
            for holder in self._unplaced[cluster].values():
                if holder.blocked and holder.blocked.pod == job:
                    self._close(holder, record.at)

    def on_cycle_ended(self, record: log.CycleEnded) -> None:
        if not (self._admitted and record.reason):
            return
        cluster, job = record.cluster, self.replay.job_or_pod(record.pod)
        if job not in self._admitted[cluster] or job in self._reported:
            return
        holder = self._unplaced[cluster].get(job)
        if (holder and record.at < holder.looked_at + _ONE_ROUND) or not (
            obstacle := self._obstacles.unplaced(job, cluster)
        ):
            return
        pod = as_stored(self.replay, record)
        if obstacle.distance <= Distance.RESERVED or self._obstacles.no_node.can_grow(pod, cluster):
            self._close(self._unplaced[cluster].pop(job, None), record.at)
            return
        if holder is None:
            nodes = cluster, msgpack.encode(pod.spec.placement)
            holder = self._unplaced[cluster][job] = _Unplaced(self._admitted[cluster][job], pod, obstacle, nodes)
        does_harm = self._blocks(holder, holder.blocked) if holder.blocked else obstacle.distance >= Distance.TOO_SMALL
        if not does_harm:
            self._close(holder, record.at)
        holder.looked_at, holder.obstacle = record.at, obstacle
        if holder.since is None:
            for waiting in islice(self._waiting[cluster].values(), _COMPARED):
                self._compare(holder, waiting, record.at)
        if holder.since is None and obstacle.distance >= Distance.TOO_SMALL:
            holder.since = record.at

    def pending_ended(self, copy: PodCopy, at: float) -> None:
        if not (unplaced := self._unplaced.get(copy.cluster)):
            return
        job = self.replay.job_or_pod(copy.pod)
        if job in unplaced and self._obstacles.unplaced(job, copy.cluster) is None:
            self._close(unplaced.pop(job), at)

    def run_ended(self, end: float) -> None:
        for holders in self._unplaced.values():
            for holder in holders.values():
                self._close(holder, end, unfinished=True)

    def _compare(self, holder: _Unplaced, waiting: log.WorkloadWritten, at: float) -> None:
        if holder.since is None and (key := self._blocks(holder, waiting)):
            holder.since, holder.blocked, holder.key = at, waiting, key

    def _blocks(self, holder: _Unplaced, waiting: log.WorkloadWritten) -> FlavorResource | None:
        """The quota that the waiting job lacks, if the holder's would do and the holder's nodes have room for it."""
        if waiting.pod in (without_room := self._without_room[holder.nodes]):
            return None
        held, pods = holder.admitted, self.replay.pods_of(waiting.pod)
        requests = self.replay.templates[pods[0]].spec.requests
        beside = replace(holder.pod, spec=replace(holder.pod.spec, requests=requests))
        if not self._obstacles.no_node.has_room(beside, held.cluster, len(pods)):
            without_room.add(waiting.pod)
            return None
        quotas = self._ledger.clusters[held.cluster]
        queue = quotas.cluster_queue(waiting)
        for reason in waiting.reasons if queue in quotas.queues else ():
            if amount := held.usage.get(reason.flavor, {}).get(reason.resource):
                key = (reason.flavor, reason.resource)
                wanted, freed = len(pods) * requests.get(reason.resource, 0), [(held.cluster_queue, amount)]
                if not quotas.can_get(queue, key, wanted) and quotas.can_get(queue, key, wanted, freed):
                    return key
        return None

    def _close(self, holder: _Unplaced | None, at: float, *, unfinished: bool = False) -> None:
        if holder is None or (since := holder.since) is None:
            return
        held, blocked, key, cause = holder.admitted, holder.blocked, holder.key, holder.obstacle.cause
        holder.since = holder.blocked = holder.key = None
        if held.pod in self._reported or self.replay.faults.longest_healthy([held.cluster], since, at) <= _PATIENCE:
            return
        self._reported.add(held.pod)
        what = f"{format_amount(key[1], held.usage[key[0]][key[1]])} {key[1]}" if key else "quota"
        why = self.attribution.causes.kind_of(cause).title.lower() if blocked else cause.detail
        harm = f", while {blocked.pod} waited for that quota and would have fitted" if blocked else ""
        found = "found no node" if blocked else "no node could take"
        self.report(
            held.pod,
            since,
            f"{held.pod} held {what} of the queue {held.cluster_queue} in {held.cluster} "
            f"{span(since, at, unfinished=unfinished)} with a pod that {found} ({why}){harm}.",
            held.cluster,
            at - since,
        )
