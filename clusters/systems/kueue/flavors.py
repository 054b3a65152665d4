"""Chooses a flavour for each resource that a Workload asks for, or gives the reasons why there is none."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from msgspec.structs import replace

from towtank.clusters.kube.objects import Placement
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Flavor
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.quota import Snapshot, Usage, usage_of
from towtank.clusters.systems.kueue.reasons import Reason

# It returns the Workloads to preempt so that a usage fits, or none if that is not possible.
GetTargets = Callable[[Usage], list[Workload]]


class Mode(IntEnum):
    NO_FIT = 0
    # The queue is entitled to the quota, but may evict nobody who would free enough of it.
    NO_CANDIDATES = 1
    PREEMPT = 2
    FIT = 3


@dataclass(slots=True)
class Assignment:
    mode: Mode = Mode.FIT
    # This maps each resource to its flavour.
    flavors: dict[str, str] = field(default_factory=dict)
    reasons: list[Reason] = field(default_factory=list)
    targets: list[Workload] = field(default_factory=list)

    @property
    def sorted_reasons(self) -> tuple[Reason, ...]:
        """Kueue's message lists them alphabetically."""
        return tuple(sorted(self.reasons, key=lambda reason: reason.words))


def assign_flavors(workload: Workload, queue: ClusterQueue, snapshot: Snapshot, get_targets: GetTargets) -> Assignment:
    """The resources that the same flavours cover make a group, and all of a group come from one flavour."""
    whole = Assignment()
    for resource in workload.total_requests:
        if resource in whole.flavors:
            continue
        group = [flavor for flavor in queue.all_flavors if resource in flavor.quota]
        if not group:
            # Pods are counted only by a queue that has a quota for them.
            if resource == "pods":
                continue
            unavailable = Reason(reasons.RESOURCE_UNAVAILABLE, queue.name, resource=resource)
            return Assignment(Mode.NO_FIT, reasons=[unavailable])
        best = _find_flavor(workload, queue, group, snapshot, get_targets)
        whole.mode = min(whole.mode, best.mode)
        whole.flavors |= best.flavors
        whole.reasons += best.reasons
        if whole.mode is Mode.NO_FIT:
            return whole
    if whole.mode is not Mode.FIT:
        whole.targets = get_targets(usage_of(workload, whole.flavors))
        whole.mode = Mode.PREEMPT if whole.targets else Mode.NO_CANDIDATES
    return whole


def _find_flavor(
    workload: Workload, queue: ClusterQueue, group: Sequence[Flavor], snapshot: Snapshot, get_targets: GetTargets
) -> Assignment:
    """Take the first flavour that fits. Failing that, take the first of the best, with the reasons against them all."""
    best, against = Assignment(Mode.NO_FIT), []
    for flavor in group:
        if (mismatch := _check_flavor(workload.pod_sets[0].placement, queue, flavor, group)) is not None:
            against.append(mismatch)
            continue
        flavors = {name: flavor.name for name in workload.total_requests if name in flavor.quota}
        usage = usage_of(workload, flavors)
        mode, shortages = _fits_resource_quota(queue, snapshot, usage)
        if mode is Mode.FIT:
            return Assignment(mode, flavors)
        if mode is Mode.NO_CANDIDATES and get_targets(usage):
            mode = Mode.PREEMPT
        if mode > best.mode:
            best = Assignment(mode, flavors)
        against += shortages
    return Assignment(best.mode, best.flavors, against)


def _fits_resource_quota(queue: ClusterQueue, snapshot: Snapshot, usage: Usage) -> tuple[Mode, list[Reason]]:
    mode, shortages = Mode.FIT, []
    can_preempt_while_borrowing = queue.preemption.borrow_within_cohort != "Never"
    for key, amount in usage.items():
        if amount > (capacity := snapshot.potential_available(queue.name, key)):
            mode = Mode.NO_FIT
            shortages.append(Reason(reasons.EXCEEDS_MAX_QUOTA, queue.name, *key, requested=amount, capacity=capacity))
        elif (missing := amount - snapshot.available(queue.name, key)) > 0:
            may_preempt = amount <= snapshot.nominal(queue.name, key) or can_preempt_while_borrowing
            mode = min(mode, Mode.NO_CANDIDATES if may_preempt else Mode.NO_FIT)
            shortages.append(Reason(reasons.WAITING_FOR_QUOTA, queue.name, *key, missing=missing))
    return mode, shortages


def _check_flavor(placement: Placement, queue: ClusterQueue, flavor: Flavor, group: Sequence[Flavor]) -> Reason | None:
    """Say why the flavour's nodes do not suit the pods, if they do not."""
    tolerant = replace(placement, tolerations=placement.tolerations + flavor.tolerations)
    if (taint := tolerant.untolerated(flavor.node_taints)) is not None:
        return Reason(reasons.UNTOLERATED_TAINT, queue.name, flavor.name, taint=taint)
    if not _flavor_selector(placement, group).selects("", flavor.node_labels):
        return Reason(reasons.NODE_AFFINITY_MISMATCH, queue.name, flavor.name)
    return None


def _flavor_selector(placement: Placement, group: Sequence[Flavor]) -> Placement:
    """Kueue looks only at the node labels that its flavours mention. The rest is left to kube-scheduler."""
    keys = {key for flavor in group for key in flavor.node_labels}
    terms = [
        replace(term, expressions=tuple(each for each in term.expressions if each.key in keys), fields=())
        for term in placement.required_nodes
    ]
    return Placement(
        {key: value for key, value in placement.node_selector.items() if key in keys},
        tuple(terms) if all(term.expressions for term in terms) else (),
    )
