"""Turns what was found about a Workload into an obstacle, with its words and its facts.

A job that was evicted waits because of that, whatever it lacks now. So its cause is the eviction, and what it lacks is
told as a detail, with the remedy for that.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from towtank.analysis.causes.kinds import Cause, Causes, Distance, Holder, Obstacle
from towtank.clusters.fleet import log
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue import preemption
from towtank.clusters.systems.kueue.objects.workload import PODS_READY_TIMEOUT, PREEMPTED
from towtank.systems.kueue.analysis import wordings
from towtank.systems.kueue.analysis.wordings import Trouble, Wording

# Each cause of a preemption is allowed by this field of the preemptor's queue.
_POLICIES = {
    preemption.IN_CLUSTER_QUEUE: "withinClusterQueue",
    preemption.IN_COHORT_RECLAMATION: "reclaimWithinCohort",
    preemption.IN_COHORT_FAIR_SHARING: "reclaimWithinCohort",
    preemption.IN_COHORT_RECLAIM_WHILE_BORROWING: "borrowWithinCohort",
}


class Verdict(Struct, frozen=True):
    wording: Wording
    distance: Distance
    # The wording may name these, and `fields` too.
    fact: Mapping[str, str] = {}
    holders: tuple[Holder, ...] = ()
    # These differ from one moment to the next, so the fact gets the largest amounts and all the names.
    needs: int = 0
    short: int = 0
    share_ratio: float = 0.0
    names: Mapping[str, Sequence[str]] = {}
    fields: Mapping[str, str] = {}

    @property
    def is_final(self) -> bool:
        return self.distance >= Distance.TOO_SMALL

    @property
    def is_about_room(self) -> bool:
        """Whether the Workload lacks quota or domains, which one that asks for less might not."""
        return self.wording.kind in wordings.LACK_OF_QUOTA or self.wording.kind == "topology"


class Evicted(NamedTuple):
    record: log.WorkloadEvicted
    queue: str
    # This kept one of its pods from a node at that time.
    trouble: Trouble | None
    # These are the preemptor's, if it is known.
    by_queue: str = ""
    by_team: str = ""


def in_backoff(eviction: log.WorkloadEvicted, trouble: Trouble | None) -> Verdict:
    """If its pods were not ready because one had no node, the backoff is owed to whatever kept that one from it."""
    fact, wording = {"reason": eviction.reason}, wordings.BACKOFF
    if eviction.reason == PODS_READY_TIMEOUT:
        fact |= trouble.fact if trouble else {}
        wording = wordings.owed_to(trouble, wording, "its pods' trouble") if trouble else wordings.SLOW_START
    return Verdict(wording, Distance.ONLY_THIS, fact)


def after(evicted: Evicted, verdict: Verdict | None) -> Verdict:
    record = evicted.record
    fact = {"queue": evicted.queue, "reason": record.reason, "evicted_in": record.cluster}
    holders: tuple[Holder, ...] = ()
    if record.reason == PREEMPTED:
        fact |= {"by_queue": evicted.by_queue, "by_policy": _POLICIES.get(record.cause, "")}
        holders = (Holder(record.preemptor, record.cluster, "which preempted it", queue=evicted.by_team),)
    wording = wordings.of_eviction(record)
    holders = holders if record.preemptor else ()
    if verdict is None:
        return Verdict(wording, Distance.ORDERED, fact, holders)
    others = (each for each in verdict.holders if each.name != record.preemptor)
    # The preemptor is listed with what it holds, once it holds anything.
    held = [each._replace(note=holders[0].note) for each in verdict.holders if each.name == record.preemptor]
    return replace(
        verdict,
        wording=wordings.followed_by(wording, verdict.wording),
        fact={**fact, **verdict.fact, "waits_for": verdict.wording.kind},
        holders=(*(held or holders), *others),
    )


@dataclass(slots=True)
class _Extent:
    cause: Cause
    fact: dict[str, str]
    needs: int = 0
    short: int = 0
    share_ratio: float = 0.0
    names: dict[str, dict[str, None]] = field(default_factory=dict)


class Verdicts:
    def __init__(self, causes: Causes) -> None:
        self._causes = causes
        self._extents: dict[tuple[object, ...], _Extent] = {}

    def obstacle(self, cluster: str, verdict: Verdict) -> Obstacle:
        key = (cluster, verdict.wording, *verdict.fact.items(), *verdict.fields.values())
        if (extent := self._extents.get(key)) is None:
            cause = verdict.wording.cause(self._causes, {**verdict.fields, **verdict.fact})
            extent = self._extents[key] = _Extent(cause, {"cluster": cluster, **verdict.fact})
        extent.needs, extent.short = max(extent.needs, verdict.needs), max(extent.short, verdict.short)
        extent.share_ratio = max(extent.share_ratio, verdict.share_ratio)
        for name, more in verdict.names.items():
            extent.names.setdefault(name, {}).update(dict.fromkeys(more))
        return Obstacle(extent.cause, verdict.distance, (extent.fact,), verdict.holders)

    def complete_facts(self) -> None:
        """The run is over, so the facts that were handed out can be given their amounts and names."""
        for extent in self._extents.values():
            fact = extent.fact
            if extent.needs:
                amounts = {"needs": extent.needs, "short": extent.short}
                fact |= {name: format_amount(fact["resource"], amount) for name, amount in amounts.items()}
            if extent.share_ratio:
                fact["share_ratio"] = f"{extent.share_ratio:.2f}"
            fact |= {name: ",".join(names) for name, names in extent.names.items()}
        self._advise_one_weight()

    def _advise_one_weight(self) -> None:
        contests: defaultdict[tuple[str, str], dict[Cause, str]] = defaultdict(dict)
        for extent in self._extents.values():
            fact, kind = extent.fact, extent.fact.get("waits_for", extent.cause.kind)
            if kind == "fair-share" and extent.cause.detail:
                contests[kind, fact["cohort"]][extent.cause] = fact["owner"]
            elif kind == "usage-share" and extent.cause.detail:
                contests[kind, fact["queue"]][extent.cause] = fact["local_queue"]
        for causes in contests.values():
            owners = sorted(set(causes.values()))
            for cause in causes if len(owners) > 1 else ():
                words = self._causes.kind_of(cause)
                self._causes.reword(cause, words._replace(advice=wordings.among_rivals(owners)))
