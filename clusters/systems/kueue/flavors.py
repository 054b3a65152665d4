"""Chooses a flavour for each resource that a Workload asks for, or says in Kueue's words why there is none."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from msgspec.structs import replace

from towtank.clusters.kube.objects import Placement
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.clusters.systems.kueue.objects import ClusterQueue, Flavor, Workload
from towtank.clusters.systems.kueue.quota import Quotas, Usage, usage_of

FindVictims = Callable[[Usage], list[Workload]]


class Fit(IntEnum):
    NEVER = 0
    # Its queue is entitled to the quota, but may evict nobody who would free enough of it.
    LATER = 1
    BY_PREEMPTION = 2
    NOW = 3


@dataclass(slots=True)
class Assignment:
    fit: Fit = Fit.NOW
    # By resource.
    flavors: dict[str, str] = field(default_factory=dict)
    reasons: list[str] = field(default_factory=list)
    victims: list[Workload] = field(default_factory=list)

    @property
    def message(self) -> str:
        return f"couldn't assign flavors to pod set main: {', '.join(sorted(self.reasons))}"


def assign(workload: Workload, queue: ClusterQueue, quotas: Quotas, find_victims: FindVictims) -> Assignment:
    """The resources that the same flavours cover make a group, and all of a group come from one flavour."""
    whole, requests = Assignment(), workload.total_requests
    for resource in requests:
        if resource in whole.flavors:
            continue
        group = [flavor for flavor in queue.all_flavors if resource in flavor.quota]
        if not group:
            # Pods are counted only by a queue that has a quota for them.
            if resource == "pods":
                continue
            return Assignment(Fit.NEVER, reasons=[f"resource {resource} unavailable in ClusterQueue"])
        best, reasons = Assignment(Fit.NEVER), []
        for flavor in group:
            if mismatch := _mismatch(workload.placement, flavor, group):
                reasons.append(mismatch)
                continue
            flavors = {name: flavor.name for name in requests if name in flavor.quota}
            option = _try(queue, quotas, flavors, usage_of(workload, flavors), find_victims)
            reasons += option.reasons
            if option.fit > best.fit:
                best = option
            if best.fit is Fit.NOW:
                reasons = []
                break
        whole.fit = min(whole.fit, best.fit)
        whole.flavors |= best.flavors
        whole.reasons += reasons
        if whole.fit is Fit.NEVER:
            return whole
    if whole.fit is not Fit.NOW:
        whole.victims = find_victims(usage_of(workload, whole.flavors))
        whole.fit = Fit.BY_PREEMPTION if whole.victims else Fit.LATER
    return whole


def on_flavors(placement: Placement, queue: ClusterQueue | None, assigned: Mapping[str, str]) -> Placement:
    """The constraints with which an admitted job's pods are started."""
    for flavor in queue.flavors if queue else ():
        if flavor.name in assigned.values():
            placement = replace(
                placement,
                node_selector={**placement.node_selector, **flavor.node_labels},
                tolerations=tuple(dict.fromkeys(placement.tolerations + flavor.tolerations)),
            )
    return placement


def _try(
    queue: ClusterQueue, quotas: Quotas, flavors: dict[str, str], usage: Usage, find_victims: FindVictims
) -> Assignment:
    option = Assignment(flavors=flavors)
    for slot, amount in usage.items():
        flavor, resource = slot
        if amount > (capacity := quotas.capacity(queue.name, slot)):
            option.fit = Fit.NEVER
            option.reasons.append(
                f"insufficient quota for {resource} in flavor {flavor}, previously considered podsets requests (0) + "
                f"current podset request ({format_amount(resource, amount)}) > "
                f"maximum capacity ({format_amount(resource, capacity)})"
            )
        elif (short := amount - quotas.available(queue.name, slot)) > 0:
            may_preempt = amount <= quotas.nominal(queue.name, slot) or queue.preemption.borrow_within_cohort != "Never"
            option.fit = min(option.fit, Fit.LATER if may_preempt else Fit.NEVER)
            option.reasons.append(
                f"insufficient unused quota for {resource} in flavor {flavor}, "
                f"{format_amount(resource, short)} more needed"
            )
    if option.fit is Fit.LATER and find_victims(usage):
        option.fit = Fit.BY_PREEMPTION
    return option


def _mismatch(placement: Placement, flavor: Flavor, group: Sequence[Flavor]) -> str:
    tolerant = replace(placement, tolerations=placement.tolerations + flavor.tolerations)
    if (taint := tolerant.untolerated(flavor.node_taints)) is not None:
        return f"untolerated taint {{{taint.key} {taint.value} {taint.effect} <nil>}} in flavor {flavor.name}"
    if not _only(placement, (key for each in group for key in each.node_labels)).selects("", flavor.node_labels):
        return f"flavor {flavor.name} doesn't match node affinity"
    return ""


def _only(placement: Placement, labels: Iterable[str]) -> Placement:
    """Kueue looks only at the node labels that its flavours mention. The rest is left to kube-scheduler."""
    keys = set(labels)
    terms = [
        replace(term, expressions=tuple(each for each in term.expressions if each.key in keys), fields=())
        for term in placement.required_nodes
    ]
    return Placement(
        {key: value for key, value in placement.node_selector.items() if key in keys},
        tuple(terms) if all(term.expressions for term in terms) else (),
    )
