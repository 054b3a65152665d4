"""The holders of quota that a waiting Workload has a claim against, because it would fit without them.

They are those that have no nodes for what they hold, those that came after it and went first, and those that fair
sharing put before it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import islice

from msgspec import Struct

from towtank.analysis.causes.attribution import Attribution
from towtank.analysis.causes.kinds import Distance, Obstacle
from towtank.clusters.systems.kueue.quota import QueueNode, Usage
from towtank.systems.kueue.analysis.ledger import ClusterQuotas, Holding
from towtank.systems.kueue.analysis.lines import Lines, TrackedWorkload
from towtank.systems.kueue.analysis.shortages import Want
from towtank.systems.kueue.analysis.wordings import Trouble

# A search gives up after it has passed over this many holders, so that its cost does not grow with the cluster.
_MOST_PASSED = 64


class Claim(Struct, frozen=True):
    """What a Workload lacks in one flavour of its queue."""

    workload: TrackedWorkload
    quotas: ClusterQuotas
    queue: QueueNode
    # The first is the one that its cause names.
    wants: Sequence[Want]
    # It needs this much more of each than is free.
    short: Usage


class Rivals:
    def __init__(self, attribution: Attribution, lines: dict[str, Lines]) -> None:
        self._obstacles, self._causes, self._lines = attribution.obstacles, attribution.causes, lines
        # By cluster, each of these jobs has lately found no node for a pod, or been refused for good by a worker.
        self._unplaced: dict[str, dict[str, None]] = defaultdict(dict)

    def note_unplaced(self, job: str, cluster: str) -> None:
        self._unplaced[cluster][job] = None

    def trouble_of(self, job: str, cluster: str) -> Trouble | None:
        """A node that is on its way is no trouble."""
        obstacle = self._obstacles.unplaced(job, cluster) or self._refusal_of(job, cluster)
        if obstacle is None or obstacle.distance <= Distance.ONLY_THIS:
            return None
        return Trouble(cluster, obstacle, self._causes.kind_of(obstacle.cause))

    def first_trouble(self, cluster: str) -> Trouble | None:
        latest = islice(reversed(self._unplaced[cluster]), _MOST_PASSED)
        return next(filter(None, (self.trouble_of(job, cluster) for job in latest)), None)

    def _refusal_of(self, job: str, worker: str) -> Obstacle | None:
        """The worker can never admit its copy of the job, which meanwhile holds the manager's quota."""
        copy = self._lines[worker].of_job.get(job)
        return copy.obstacle if copy and copy.written.origin and copy.verdict and copy.verdict.is_final else None

    def without_nodes(self, claim: Claim, clusters: Sequence[str]) -> tuple[list[Holding], Trouble] | None:
        """The holders that can get no nodes in `clusters`, and the trouble of the first of them."""
        stuck: dict[str, Trouble] = {}
        for cluster in clusters:
            suspects = self._unplaced[cluster]
            for job in list(islice(suspects, _MOST_PASSED)):
                if (trouble := self.trouble_of(job, cluster)) is None:
                    if self._obstacles.unplaced(job, cluster) is None:
                        del suspects[job]
                elif all(self._refusal_of(job, each) for each in clusters if job in self._lines[each].of_job):
                    stuck[job] = trouble
        found = self._enough(claim, _holdings_of(claim, stuck), lambda _: True) if stuck else []
        return (found, stuck[found[0].job]) if found else None

    def finished(self, claim: Claim) -> list[Holding]:
        """These have ended, and Kueue has yet to notice."""
        done = self._lines[claim.workload.written.cluster].done
        return self._enough(claim, _holdings_of(claim, islice(done, _MOST_PASSED)), lambda _: True) if done else []

    def overtakers(self, claim: Claim) -> list[Holding]:
        """These stood behind it in its own queue, and were admitted while it waited."""
        waiter, tracked = claim.workload, self._lines[claim.workload.written.cluster].workloads
        rank = waiter.rank

        def overtook(holding: Holding) -> bool:
            return holding.since >= waiter.joined and tracked[holding.workload].rank > rank

        return self._enough(claim, claim.quotas.latest(claim.queue, since=waiter.joined), overtook)

    def has_blocked_elder(self, waiter: TrackedWorkload) -> bool:
        """One before it in its queue would not fit without the overtakers either, so a strict order would not help."""
        tried, rank = islice(waiter.line.tried if waiter.line else (), _MOST_PASSED), waiter.rank
        elders = (each.verdict for each in tried if each.like is not waiter.like and each.rank < rank)
        return any(each is not None and each.is_about_room and each.wording.kind != "overtaken" for each in elders)

    def favoured(self, claim: Claim, *, may_preempt: bool) -> list[Holding]:
        """These borrow for other queues. They got quota that it could have had, or a lower share would evict them."""
        want, queue = claim.wants[0], claim.queue
        borrowers = {each.name for each in claim.quotas.trees.cohorts.borrowers(queue, want.key)}

        def won(holding: Holding) -> bool:
            was_contested = holding.since >= claim.workload.joined and had_room(holding, want)
            return holding.queue in borrowers and (may_preempt or was_contested)

        return self._enough(claim, claim.quotas.latest(queue.root), won) if borrowers else []

    def outranked(self, claim: Claim) -> list[Holding]:
        """These are of its own queue, and have a lower priority."""
        priority = claim.workload.written.priority
        if priority <= claim.quotas.lowest_priority.get(claim.queue.name, priority):
            return []
        return self._enough(claim, claim.quotas.latest(claim.queue), lambda holding: holding.priority < priority)

    def _enough(self, claim: Claim, holdings: Iterable[Holding], counts: Callable[[Holding], bool]) -> list[Holding]:
        """The first that count, until the Workload would fit without them. There are none if it never would."""
        short, found, passed = claim.short, [], 0
        for holding in holdings:
            if counts(holding) and any(map(holding.usage.get, short)):
                found.append(holding)
                short = {key: amount - holding.usage.get(key, 0) for key, amount in short.items()}
                if max(short.values()) > 0:
                    continue
                if claim.quotas.fits_without(claim.queue, claim.wants, found):
                    return found
            if (passed := passed + 1) > _MOST_PASSED:
                break
        return []


def _holdings_of(claim: Claim, jobs: Iterable[str]) -> list[Holding]:
    """Those of its own queue come first, and then the others in its tree."""
    near = claim.quotas.trees.in_order[claim.queue.root]
    holdings = (near[name] for job in jobs if (name := claim.quotas.workload_of.get(job, "")) in near)
    return sorted(holdings, key=lambda each: each.queue != claim.queue.name)


def had_room(holding: Holding, want: Want) -> bool:
    """Whether there was enough for the other Workload when this one got its quota."""
    return holding.room.get(want.key, 0) >= want.amount
