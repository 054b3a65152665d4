"""Chooses a flavour for each resource of each pod set, and whom to preempt for it, or says why it cannot."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, cached_property, lru_cache

from msgspec import Struct
from msgspec.structs import replace

from towtank.clusters.kube.objects import Placement, Resources
from towtank.clusters.kube.objects.resources import total
from towtank.clusters.systems.kueue import reasons
from towtank.clusters.systems.kueue.fair_sharing import FairPreemptor
from towtank.clusters.systems.kueue.objects import topology as failures
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import PREEMPTION_OVER_BORROWING, TRY_NEXT_FLAVOR, Flavor
from towtank.clusters.systems.kueue.objects.topology import TopologyFailure
from towtank.clusters.systems.kueue.objects.workload import PodSet, PodSetAssignment
from towtank.clusters.systems.kueue.pending import Info
from towtank.clusters.systems.kueue.preemption import NEVER, ClassicalPreemptor, Need, Preemptor
from towtank.clusters.systems.kueue.quota import FlavorResource, QueueNode, QuotaNode, Snapshot, Target, Usage, held_by
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.clusters.systems.kueue.topology.snapshot import Search

# Any other failure means that the pods have no room.
_TOPOLOGY_CODES = {
    failures.FLAVOR_WITHOUT_TOPOLOGY: reasons.FLAVOR_WITHOUT_TOPOLOGY,
    failures.FLAVOR_NEEDS_TOPOLOGY: reasons.FLAVOR_ONLY_TOPOLOGY,
    failures.LEVEL_MISSING: reasons.TOPOLOGY_LEVEL_MISSING,
    failures.NO_TOPOLOGIES: reasons.TOPOLOGY_FLAVORS,
    failures.NO_TOPOLOGY_FLAVOR: reasons.TOPOLOGY_FLAVORS,
    failures.SEVERAL_FLAVORS: reasons.TOPOLOGY_FLAVORS,
}


class Mode(IntEnum):
    """A whole assignment has only NO_FIT, PREEMPT or FIT. The other two rank the flavours of one resource."""

    NO_FIT = 0
    # The queue is entitled to the quota, but may evict nobody who would free enough of it.
    NO_CANDIDATES = 1
    PREEMPT = 2
    # Only other queues' Workloads would be evicted.
    RECLAIM = 3
    FIT = 4


@dataclass
class Assignment:
    mode: Mode = Mode.FIT
    # They are in the order of the Workload's pod sets. Without a fit, some are missing.
    pod_sets: tuple[PodSetAssignment, ...] = ()
    usage: dict[FlavorResource, int] = field(default_factory=dict)
    # This is the height of the lowest subtree whose own quota has room for it, once its targets are gone.
    borrowing: int = 0
    # These can be had only by preemption.
    contested: list[FlavorResource] = field(default_factory=list)
    reasons: list[Reason] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)
    next_flavors: list[tuple[int, str, int]] = field(default_factory=list)
    search: Search | None = None

    @property
    def is_viable(self) -> bool:
        return self.mode is Mode.FIT or bool(self.targets)

    @cached_property
    def sorted_reasons(self) -> tuple[Reason, ...]:
        """Ask only when it is complete."""
        return _in_order_of_message(tuple(self.reasons))


@lru_cache(maxsize=4096)
def _in_order_of_message(against: tuple[Reason, ...]) -> tuple[Reason, ...]:
    """Kueue's message lists each pod set's reasons alphabetically."""
    pod_sets = [reason.pod_set for reason in against]
    if len(pod_sets) < 2:
        return against
    return tuple(sorted(against, key=lambda reason: (pod_sets.index(reason.pod_set), reason.words)))


class _Fit(Struct, frozen=True):
    """How well one flavour serves one resource."""

    mode: Mode
    borrowing: int = 0


class _Choice(Struct, frozen=True):
    """The flavour that the resources of one resource group get together."""

    flavor: str
    fits: dict[str, _Fit]
    # This is 0 if the search has reached the end of the list.
    next_flavor: int = 0


class FlavorAssigner:
    def __init__(
        self,
        info: Info,
        queue: QueueNode,
        snapshot: Snapshot,
        configuration: Configuration,
        delays_topology: Callable[[str], bool] = lambda flavor: False,
        nominated: Sequence[PodSetAssignment] = (),
    ) -> None:
        """With `nominated`, each resource may have only the flavour that it has there."""
        self._info, self._workload, self._queue, self._snapshot = info, info.workload, queue, snapshot
        self._configuration, self._delays_topology, self._nominated = configuration, delays_topology, nominated
        self._fungibility = queue.spec.flavor_fungibility
        self._start_at = {(index, resource): at for index, resource, at in info.progress.next_flavors}
        self._last_search: tuple[Need, list[Target]] | None = None

    def get_assignment(self) -> Assignment:
        """The whole Workload's assignment, unless only fewer pods would fit or find targets."""
        assignment = self._assign_with_targets(self._info.counts)
        if not assignment.is_viable and self._workload.status.reservation is None:
            assignment = self._reduce() or assignment
        if self._may_preempt(assignment) and assignment.search is not None:
            # The cycle keeps the domains that it waits for from the heads after it.
            with self._snapshot.without(assignment.targets):
                if not isinstance(found := assignment.search.find(empty=not assignment.targets), TopologyFailure):
                    assignment.pod_sets = found
        return assignment

    def _may_preempt(self, assignment: Assignment) -> bool:
        """Nobody is preempted to replace a failed node."""
        return assignment.mode is Mode.PREEMPT and not self._workload.status.unhealthy_nodes

    def _reduce(self) -> Assignment | None:
        """Search for the smallest cut that is viable. The pod sets bear it in proportion to what they can spare."""
        pod_sets = self._workload.pod_sets
        spare = [0 if each.min_count is None else each.count - each.min_count for each in pod_sets]
        if (most := sum(spare)) <= 0:
            return None

        @cache
        def cut_by(cut: int) -> Assignment:
            counts = (each.count - its * cut // most for each, its in zip(pod_sets, spare, strict=True))
            # A pod set whose pods are all done stays empty.
            return self._assign_with_targets([new if old else 0 for new, old in zip(counts, needed, strict=True)])

        needed = self._info.counts
        smallest = bisect_left(range(most + 1), True, key=lambda cut: cut_by(cut).is_viable)
        return cut_by(smallest) if smallest <= most else None

    def _assign_with_targets(self, counts: Sequence[int]) -> Assignment:
        if (reservation := self._workload.status.reservation) is None:
            assignment = self._assign_flavors(counts)
        else:
            # In a second pass the flavours are settled, and only the domains are looked for.
            assignment = Assignment(pod_sets=reservation.assignments, usage=dict(held_by(self._workload)[1]))
        if assignment.mode is not Mode.NO_FIT:
            self._assign_topology(assignment)
        if self._may_preempt(assignment):
            # Upstream looks for room for what the pods request, and forgets a quota on their number.
            usage = {key: amount for key, amount in assignment.usage.items() if amount and key[1] != "pods"}
            search = assignment.search
            has_places = (lambda: not isinstance(search.find(), TopologyFailure)) if search else None
            need = Need(self._workload, self._queue, usage, assignment.contested, has_places)
            assignment.targets = self._get_targets(need)
        return assignment

    def _assign_flavors(self, counts: Sequence[int]) -> Assignment:
        """Pod sets get their flavours in turn, and each counts what the earlier ones take."""
        whole, pod_sets = Assignment(), self._workload.pod_sets
        assigned: dict[int, PodSetAssignment] = {}
        for group in _groups_of(pod_sets):
            requests = {index: self._requests_of(index, counts[index]) for index in group}
            choices, against = self._choose_flavors(group, total(requests.values()), whole.usage)
            whole.reasons += [replace(each, pod_set=pod_sets[index].name) for index in group for each in against]
            if choices is None:
                whole.mode = Mode.NO_FIT
                break
            # As upstream, this goes by the least preferred resource. With PreemptionOverBorrowing that may be one that
            # fits by borrowing, while another needs victims. The head then passes for a fit, and every cycle skips it.
            if against:
                whole.mode = Mode.PREEMPT
            for index in group:
                assigned[index] = self._append(whole, index, counts[index], requests[index], choices)
        whole.pod_sets = tuple(assigned[index] for index in sorted(assigned))
        return whole

    def _requests_of(self, index: int, count: int) -> Resources:
        requests = {name: amount * count for name, amount in self._info.requests[index].items()}
        # Pods are counted only by a queue that has a quota for them.
        return requests | {"pods": count} if "pods" in self._queue.flavors_for else requests

    def _append(
        self, whole: Assignment, index: int, count: int, requests: Resources, choices: dict[str, _Choice]
    ) -> PodSetAssignment:
        if not requests:
            # A leader that asks for nothing still needs the topology of its group.
            with_topology = [flavor.name for flavor in self._queue.flavors if flavor.topology]
            requests = {name: 0 for name, choice in choices.items() if choice.flavor in with_topology}
        usage = {name: amount for name, amount in requests.items() if name in choices}
        for name, amount in usage.items():
            choice = choices[name]
            key, fit = (choice.flavor, name), choice.fits[name]
            whole.usage[key] = whole.usage.get(key, 0) + amount
            whole.borrowing = max(whole.borrowing, fit.borrowing)
            if fit.mode is not Mode.FIT:
                whole.contested.append(key)
            if choice.next_flavor:
                whole.next_flavors.append((index, name, choice.next_flavor))
        flavors = {name: choices[name].flavor for name in usage}
        return PodSetAssignment(self._workload.pod_sets[index].name, count, flavors, usage)

    def _choose_flavors(
        self, group: Sequence[int], requests: Resources, assumed: Usage
    ) -> tuple[dict[str, _Choice] | None, list[Reason]]:
        """The choice for each resource, or None with the reasons against the first that can have no flavour."""
        choices: dict[str, _Choice] = {}
        against: list[Reason] = []
        for resource in sorted(requests, key=_place_in_upstreams_order):
            if resource in choices:
                continue
            if resource not in self._queue.flavors_for:
                if requests[resource] == 0 or self._configuration.ignore_undeclared:
                    continue
                return None, [Reason(reasons.RESOURCE_UNAVAILABLE, self._queue.name, resource=resource)]
            choice, shortages = self._find_flavor(group, resource, requests, assumed)
            if choice is None:
                return None, shortages
            choices |= dict.fromkeys(choice.fits, choice)
            against += shortages
        return choices, against

    def _find_flavor(
        self, group: Sequence[int], resource: str, requests: Resources, assumed: Usage
    ) -> tuple[_Choice | None, list[Reason]]:
        """Try the flavours in order until `flavorFungibility` lets the search stop. Else take the first of the best."""
        flavors, pod_sets = self._queue.flavors_for[resource], [self._workload.pod_sets[index] for index in group]
        best, best_fit, against = None, _Fit(Mode.NO_FIT), []
        next_flavor = 0
        start = self._start_at.get((group[0], resource), 0)
        for index in range(start if start < len(flavors) else 0, len(flavors)):
            flavor = flavors[index]
            if self._nominated and all(self._nominated[each].flavors.get(resource) != flavor.name for each in group):
                continue
            if (mismatch := self._check_flavor(flavor, pod_sets)) is not None:
                against.append(mismatch)
                continue
            fits = {
                name: self._fits_resource_quota(
                    (flavor.name, name), assumed.get((flavor.name, name), 0), amount, against
                )
                for name, amount in requests.items()
                if name in flavor.quota
            }
            worst = min(fits.values(), key=self._preference)
            stops = not self._should_try_next_flavor(worst)
            if stops or self._preference(worst) > self._preference(best_fit):
                best, best_fit = _Choice(flavor.name, fits), worst
            if stops:
                next_flavor = (index + 1) % len(flavors)
                break
        return best and replace(best, next_flavor=next_flavor), [] if best_fit.mode is Mode.FIT else against

    def _preference(self, fit: _Fit) -> tuple[int, ...]:
        """The highest is the best. Whatever the queue prefers, a flavour that can be had beats one that cannot."""
        if fit.mode is Mode.NO_FIT:
            return (Mode.NO_FIT,)
        viability = min(fit.mode, Mode.PREEMPT)
        if self._fungibility.preference == PREEMPTION_OVER_BORROWING:
            return viability, -fit.borrowing, fit.mode
        return viability, fit.mode, -fit.borrowing

    def _should_try_next_flavor(self, fit: _Fit) -> bool:
        return (
            fit.mode <= Mode.NO_CANDIDATES
            or (fit.mode is not Mode.FIT and self._fungibility.when_can_preempt == TRY_NEXT_FLAVOR)
            or (fit.borrowing > 0 and self._fungibility.when_can_borrow == TRY_NEXT_FLAVOR)
        )

    def _check_flavor(self, flavor: Flavor, pod_sets: Iterable[PodSet]) -> Reason | None:
        """Say why the flavour's nodes do not suit the pods, if they do not."""
        queue = self._queue
        for pod_set in pod_sets:
            if (failure := self._snapshot.topology.mismatch(pod_set, flavor, queue.flavors)) is not None:
                return _topology_reason(queue.name, failure)
            placement = pod_set.placement
            if flavor.node_taints:
                tolerant = replace(placement, tolerations=placement.tolerations + flavor.tolerations)
                if (taint := tolerant.untolerated(flavor.node_taints)) is not None:
                    return Reason(reasons.UNTOLERATED_TAINT, queue.name, flavor.name, taint=taint)
            if flavor.node_labels and not _flavor_selector(placement, flavor).selects("", flavor.node_labels):
                return Reason(reasons.NODE_AFFINITY_MISMATCH, queue.name, flavor.name)
        return None

    def _fits_resource_quota(self, key: FlavorResource, assumed: int, requested: int, against: list[Reason]) -> _Fit:
        """If there is too little, the reason is added to `against`."""
        queue, amount = self._queue, assumed + requested
        if amount > (capacity := queue.potential_available(key)):
            code = reasons.EXCEEDS_MAX_QUOTA
            against.append(Reason(code, queue.name, *key, requested=requested, capacity=capacity, assumed=assumed))
            return _Fit(Mode.NO_FIT)
        subtree = queue.lowest_subtree_that_fits(key, amount)
        if (missing := amount - queue.available(key)) <= 0:
            return _Fit(Mode.FIT, subtree.height)
        against.append(Reason(reasons.WAITING_FOR_QUOTA, queue.name, *key, missing=missing))
        may_reclaim_in_hierarchy = subtree.parent is not None
        if amount <= queue.subtree_quota[key] or may_reclaim_in_hierarchy or self._can_preempt_while_borrowing():
            return self._simulate_preemption(key, amount, subtree)
        return _Fit(Mode.NO_FIT)

    def _can_preempt_while_borrowing(self) -> bool:
        policy = self._queue.spec.preemption
        shares_fairly = bool(self._configuration.preemption_strategies)
        return policy.borrow_within_cohort != NEVER or (shares_fairly and policy.reclaim_within_cohort != NEVER)

    def _simulate_preemption(self, key: FlavorResource, amount: int, subtree: QuotaNode) -> _Fit:
        """This is the preemption oracle. It tries preemption for one resource of one flavour alone."""
        need = Need(self._workload, self._queue, {key: amount}, [key])
        if self._is_oracle_moot(need, subtree):
            return _Fit(Mode.PREEMPT, subtree.height)
        if not (targets := self._get_targets(need)):
            return _Fit(Mode.NO_CANDIDATES, subtree.height)
        with self._snapshot.without(targets):
            borrowing = self._queue.lowest_subtree_that_fits(key, amount).height
        in_own_queue = any(target.holder.queue == self._queue.name for target in targets)
        return _Fit(Mode.PREEMPT if in_own_queue else Mode.RECLAIM, borrowing)

    def _is_oracle_moot(self, need: Need, subtree: QuotaNode) -> bool:
        """With no choice of flavours, its answer only says how far the Workload borrows, which is often plain."""
        queue, (_, resource) = self._queue, need.contested[0]
        if len(queue.flavors_for[resource]) > 1 or self._fungibility.preference == PREEMPTION_OVER_BORROWING:
            return False
        return subtree is queue or (subtree is queue.parent and not self._preemptor(need).may_stay_within_quota())

    def _get_targets(self, need: Need) -> list[Target]:
        """If the Workload asks for only one resource, the oracle may just have made the same search."""
        if self._last_search is None or self._last_search[0] != need:
            self._last_search = need, self._preemptor(need).get_targets()
        return self._last_search[1]

    def _preemptor(self, need: Need) -> Preemptor:
        if strategies := self._configuration.preemption_strategies:
            return FairPreemptor(self._snapshot, need, strategies)
        return ClassicalPreemptor(self._snapshot, need)

    def _assign_topology(self, assignment: Assignment) -> None:
        """Quota that fits is not enough if the free nodes lie scattered. The Workload must then preempt, or wait."""
        queue, topology = self._queue, self._snapshot.topology
        search = topology.search(self._workload, assignment.pod_sets, queue.flavors, self._delays_topology)
        if search is None:
            return
        if search.error is not None:
            assignment.mode, assignment.reasons = Mode.NO_FIT, [_topology_reason(queue.name, search.error)]
            return
        assignment.search, assignment.pod_sets = search, search.assignments
        if assignment.mode is Mode.FIT:
            if not isinstance(found := search.find(), TopologyFailure):
                assignment.pod_sets = found
                return
            assignment.mode = Mode.PREEMPT
            assignment.reasons.append(_topology_reason(queue.name, found))
        if isinstance(search.find(empty=True), TopologyFailure):
            assignment.mode = Mode.NO_FIT
            return
        placed = (each for each in assignment.pod_sets if each.name in search.pod_sets)
        assignment.contested += [(flavor, name) for each in placed for name, flavor in each.flavors.items()]


def _topology_reason(queue: str, failure: TopologyFailure) -> Reason:
    code = _TOPOLOGY_CODES.get(failure.code, reasons.TOPOLOGY_NO_FIT)
    reason = Reason(code, queue, failure.flavor, pod_set=failure.pod_set, name=failure.code, detail=failure.words)
    if failure.shortfalls:
        return replace(reason, requested=failure.shortfalls[0].wanted, capacity=failure.shortfalls[0].fit)
    return reason


def _groups_of(pod_sets: Sequence[PodSet]) -> Iterable[list[int]]:
    """The indexes of the pod sets that get their flavours together."""
    groups: dict[str | int, list[int]] = {}
    for index, pod_set in enumerate(pod_sets):
        groups.setdefault((pod_set.topology and pod_set.topology.group) or index, []).append(index)
    return groups.values()


@cache
def _place_in_upstreams_order(resource: str) -> int:
    """Upstream goes through resources by the FNV-1a hash of their names, and reports only the first that is lacking."""
    digest = 0xCBF29CE484222325
    for byte in resource.encode():
        digest = (digest ^ byte) * 0x100000001B3 % 2**64
    return digest


def _flavor_selector(placement: Placement, flavor: Flavor) -> Placement:
    """Kueue looks only at the node labels that this flavour mentions. The rest is left to kube-scheduler."""
    keys = flavor.node_labels
    terms = [
        replace(term, expressions=tuple(each for each in term.expressions if each.key in keys), fields=())
        for term in placement.required_nodes
    ]
    return Placement(
        {key: value for key, value in placement.node_selector.items() if key in keys},
        tuple(terms) if all(term.expressions for term in terms) else (),
    )
