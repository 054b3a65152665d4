"""What one scheduling cycle asks about topologies: which flavours suit a pod set, and which domains it would get.

The trees stay as they were when the cycle began. What the cycle tries out and admits is kept beside them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from towtank.clusters.systems.kueue.objects.checks import READY
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.clusters.systems.kueue.objects.topology import (
    FLAVOR_NEEDS_TOPOLOGY,
    FLAVOR_WITHOUT_TOPOLOGY,
    LESS_THAN_A_SLICE,
    LEVEL_MISSING,
    NO_REPLACEMENT,
    NO_TOPOLOGIES,
    NO_TOPOLOGY_FLAVOR,
    SEVERAL_FLAVORS,
    STALE_DOMAIN,
    TOPOLOGY_UNKNOWN,
    DomainAssignment,
    TopologyAssignment,
    TopologyFailure,
    TopologyRequest,
)
from towtank.clusters.systems.kueue.objects.workload import PodSet, PodSetAssignment, Workload
from towtank.clusters.systems.kueue.topology.placement import Choice, find_leaves, requested_level
from towtank.clusters.systems.kueue.topology.tree import Account, Tree, Values, account_of, taken_by

# In a queue whose flavours all have a topology, a pod set that asks for nothing is taken to ask for this.
_IMPLIED = TopologyRequest(unconstrained=True)


@dataclass(slots=True)
class Claim:
    """So many pods of one pod set have been given one leaf."""

    pod_set: PodSet
    # One of these flavours has the topology.
    flavors: Sequence[str]
    levels: Values
    leaf: Values
    pods: int

    @property
    def accounts(self) -> list[Account]:
        return list(dict.fromkeys(account_of(flavor, self.levels, self.leaf) for flavor in self.flavors))


def claims_of(workload: Workload) -> Iterator[Claim]:
    """What its reservation holds. Unlike quota, this does not shrink when pods become reclaimable."""
    return _claims(workload, _reserved(workload), beyond=())


def _reserved(workload: Workload) -> Sequence[PodSetAssignment]:
    return workload.status.reservation.assignments if workload.status.reservation else ()


def _claims(
    workload: Workload, assignments: Sequence[PodSetAssignment], beyond: Sequence[PodSetAssignment]
) -> Iterator[Claim]:
    for assignment in assignments:
        if (topology := assignment.topology) is None:
            continue
        pod_set = next(each for each in workload.pod_sets if each.name == assignment.name)
        flavors = list(dict.fromkeys(assignment.flavors.values()))
        earlier = next((each.topology for each in beyond if each.name == assignment.name), None)
        held = {domain.values: domain.count for domain in earlier.domains} if earlier else {}
        for domain in topology.domains:
            if (pods := domain.count - held.get(domain.values, 0)) > 0:
                yield Claim(pod_set, flavors, topology.levels, domain.values, pods)


class TopologySnapshot:
    def __init__(self, tree_of: Callable[[Flavor], Tree | None]) -> None:
        self._tree_of = tree_of
        self._trees: dict[str, Tree] = {}
        # By flavour and leaf, the cycle has added this much. As upstream, it reaches no other flavour on those nodes.
        self._added: dict[str, dict[Values, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))

    def mismatch(self, pod_set: PodSet, flavor: Flavor, flavors: Sequence[Flavor]) -> TopologyFailure | None:
        """Why a pod set cannot have one of its queue's `flavors`, if that is so."""
        request, code = pod_set.topology, ""
        if request is None:
            if flavor.topology and not all(each.topology for each in flavors):
                code = FLAVOR_NEEDS_TOPOLOGY
        elif not flavor.topology:
            # It may still give quota of what the Configuration's transformations make, which no node provides.
            if any(name in flavor.quota for name in pod_set.requests):
                code = FLAVOR_WITHOUT_TOPOLOGY
        elif (tree := self._tree_of(flavor)) is None:
            code = TOPOLOGY_UNKNOWN
        elif not _has_levels(tree, request):
            code = LEVEL_MISSING
        return TopologyFailure(code, pod_set.name, flavor.name, flavor.topology) if code else None

    def search(
        self,
        workload: Workload,
        assignments: Sequence[PodSetAssignment],
        flavors: Sequence[Flavor],
        delays: Callable[[str], bool] = lambda flavor: False,
    ) -> "Search | None":
        """The search for domains, once the pod sets have their flavours. There is none if no pod set needs any."""
        implied = all(flavor.topology for flavor in flavors)
        if not implied and all(pod_set.topology is None for pod_set in workload.pod_sets):
            return None
        known = {flavor.name: (flavor, tree) for flavor in flavors if (tree := self._tree_of(flavor)) is not None}
        search, unhealthy = Search(self, workload, assignments), workload.status.unhealthy_nodes
        for pod_set, assignment in zip(workload.pod_sets, assignments, strict=True):
            request = pod_set.topology or (_IMPLIED if implied else None)
            settled = assignment.topology and not any(d.values[-1] in unhealthy for d in assignment.topology.domains)
            # A lone pod cannot move, and its Workload ends with it, so its failed node is not replaced.
            if request is None or assignment.count == 0 or settled or (unhealthy and workload.job_kind == "Pod"):
                continue
            names = sorted({name for name in assignment.flavors.values() if name in known})
            if len(names) != 1:
                code = SEVERAL_FLAVORS if names else NO_TOPOLOGY_FLAVOR if known else NO_TOPOLOGIES
                search.error = search.error or TopologyFailure(code, pod_set.name, names=tuple(names))
            elif delays(names[0]):
                search.delay(pod_set.name)
            else:
                flavor, tree = known[names[0]]
                self._trees[flavor.name] = tree
                search.add(_Member(pod_set, assignment, request, flavor, tree))
        return search

    def add_workload(self, workload: Workload) -> None:
        self._add(claims_of(workload), 1)

    def remove_workload(self, workload: Workload) -> None:
        self._add(claims_of(workload), -1)

    def add_usage(self, workload: Workload, assignments: Sequence[PodSetAssignment]) -> None:
        """Add what the assignments take beyond what the Workload's reservation holds already."""
        self._add(_claims(workload, assignments, beyond=_reserved(workload)), 1)

    def fits(self, workload: Workload, assignments: Sequence[PodSetAssignment]) -> bool:
        """Whether the domains that a search found still have room. Upstream checks each pod set alone, and only for
        what its pods request, so it overlooks a node's limit on pods. It finds no room for pods that request nothing.
        """
        for claim in _claims(workload, assignments, beyond=_reserved(workload)):
            tree = next(self._trees[flavor] for flavor in claim.flavors if flavor in self._trees)
            if (leaf := tree.leaf_at.get(claim.leaf)) is None or not claim.pod_set.requests:
                return False
            added = self._added[tree.flavor][claim.leaf]
            for name, amount in claim.pod_set.requests.items():
                if amount and (name not in tree.free or tree.free[name][leaf] - added[name] < amount * claim.pods):
                    return False
        return True

    def free(self, tree: Tree, resources: Sequence[str], *, empty: bool) -> dict[str, list[int]]:
        """A copy of what each leaf has left, or with `empty` of what it would have if every Workload were preempted."""
        source, none = tree.room if empty else tree.free, [0] * len(tree.leaves)
        free = {name: list(source.get(name, none)) for name in resources}
        if not empty:
            for values, added in self._added[tree.flavor].items():
                _take(free, tree.leaf_at.get(values), added)
        return free

    def _add(self, claims: Iterator[Claim], sign: int) -> None:
        for claim in claims:
            for flavor in claim.flavors:
                self._added[flavor][claim.leaf].update(taken_by(claim.pod_set.requests, sign * claim.pods))


@dataclass(slots=True)
class _Member:
    """A pod set that needs domains."""

    pod_set: PodSet
    assignment: PodSetAssignment
    request: TopologyRequest
    flavor: Flavor
    tree: Tree


class Search:
    """The search for one Workload's domains. Preemption repeats it as it takes other Workloads away."""

    def __init__(self, snapshot: TopologySnapshot, workload: Workload, assignments: Sequence[PodSetAssignment]) -> None:
        self.assignments = tuple(assignments)
        # With this, the Workload cannot be admitted in these flavours whatever is preempted.
        self.error: TopologyFailure | None = None
        self._snapshot, self._workload = snapshot, workload
        self._members: list[_Member] = []

    @property
    def pod_sets(self) -> tuple[str, ...]:
        return tuple(member.pod_set.name for member in self._members)

    def add(self, member: _Member) -> None:
        self._members.append(member)

    def delay(self, pod_set: str) -> None:
        self.assignments = tuple(
            replace(each, topology_delayed=True) if each.name == pod_set else each for each in self.assignments
        )

    def find(self, *, empty: bool = False) -> TopologyFailure | tuple[PodSetAssignment, ...]:
        """Place the pod sets one after another. With `empty`, do it as if no Workload had domains."""
        return self._found_if_empty if empty else self._find(empty=False)

    @cached_property
    def _found_if_empty(self) -> TopologyFailure | tuple[PodSetAssignment, ...]:
        return self._find(empty=True)

    def _find(self, *, empty: bool) -> TopologyFailure | tuple[PodSetAssignment, ...]:
        found: dict[str, TopologyAssignment] = {}
        assumed: dict[Account, Counter[str]] = defaultdict(Counter)
        for workers, leader in self._groups():
            tree = workers.tree
            requests = {**workers.pod_set.requests, **(leader.pod_set.requests if leader else {})}
            free = self._snapshot.free(tree, [*requests, "pods"], empty=empty)
            for (flavor, values), taken in assumed.items():
                if flavor == account_of(tree.flavor, tree.levels, values)[0]:
                    _take(free, tree.leaf_at.get(values), taken)
            if self._workload.status.unhealthy_nodes:
                kept, choice = self._replace_node(workers, free)
            else:
                kept, choice = {}, self._find_leaves(workers, workers.request, workers.assignment.count, free, leader)
            if isinstance(choice, TopologyFailure):
                return replace(
                    choice, pod_set=workers.pod_set.name, flavor=tree.flavor, topology=workers.flavor.topology
                )
            chosen = [(workers, choice.pods)]
            if leader is not None and choice.leader is not None:
                chosen.append((leader, {choice.leader: 1}))
            for member, pods in chosen:
                for leaf, count in pods.items():
                    assumed[tree.account(leaf)].update(taken_by(member.pod_set.requests, count))
                found[member.pod_set.name] = _assignment(tree, Counter(kept) + Counter(pods))
        return tuple(
            replace(each, topology=found[each.name], topology_delayed=False) if each.name in found else each
            for each in self.assignments
        )

    def _groups(self) -> Iterator[tuple[_Member, _Member | None]]:
        """Each pod set with its leader, if it has one. Flavours go in the order of their names."""
        replacing = bool(self._workload.status.unhealthy_nodes)
        groups: dict[tuple[str, str | int], list[_Member]] = defaultdict(list)
        for number, member in enumerate(sorted(self._members, key=lambda member: member.flavor.name)):
            groups[member.flavor.name, member.request.group or number].append(member)
        for members in groups.values():
            workers, *others = sorted(members, key=lambda member: -member.assignment.count)
            if [other.assignment.count for other in others] == [1] and not workers.request.slices and not replacing:
                yield workers, others[0]
            else:
                yield from ((member, None) for member in members if member.assignment.topology or not replacing)

    def _find_leaves(
        self,
        member: _Member,
        request: TopologyRequest,
        count: int,
        free: Mapping[str, Sequence[int]],
        leader: _Member | None = None,
        within: range | None = None,
    ) -> Choice | TopologyFailure:
        """The workers' tolerations and selectors decide for their leader too, as upstream."""
        tree, placement = member.tree, member.pod_set.placement
        placement = replace(placement, tolerations=placement.tolerations + member.flavor.tolerations)
        name, checks = member.pod_set.name, self._workload.checks_in(READY)
        selectors = [check.node_selector for check in checks if not check.pod_sets or name in check.pod_sets]
        excluded = tree.exclusions(placement, selectors)
        if within is not None:
            outside = (leaf for leaf in range(len(tree.leaves)) if leaf not in within)
            excluded = {**dict.fromkeys(outside, "topologyDomain"), **excluded}
        of_leader = leader.pod_set.requests if leader else None
        return find_leaves(
            tree, request, count, member.pod_set.requests, free=free, excluded=excluded, leader=of_leader
        )

    def _replace_node(
        self, member: _Member, free: Mapping[str, Sequence[int]]
    ) -> tuple[dict[int, int], Choice | TopologyFailure]:
        """The leaves that the pod set keeps, and new ones for the pods of the first failed node."""
        tree, request, failed = member.tree, member.request, self._workload.status.unhealthy_nodes[0]
        kept, lost = {}, 0
        for domain in member.assignment.topology.domains if member.assignment.topology else ():
            if domain.values[-1] == failed:
                lost = domain.count
            elif domain.values in tree.leaf_at:
                kept[tree.leaf_at[domain.values]] = domain.count
            else:
                return kept, TopologyFailure(STALE_DOMAIN, names=domain.values[:1])
        within = _required_leaves(tree, request, kept, lost)
        if within is not None and request.slices and lost % request.slices[0].size:
            # The lost pods complete a slice, so only a narrower layer can still bind them to each other.
            whole = [layer for layer in request.slices if lost % layer.size == 0]
            request = replace(request, slices=tuple(whole[-1:]))
        choice = self._find_leaves(member, request, lost, free, within=within)
        if not choice.pods if isinstance(choice, Choice) else choice.code == LESS_THAN_A_SLICE:
            return kept, TopologyFailure(NO_REPLACEMENT, names=(failed,))
        return kept, choice


def _required_leaves(tree: Tree, request: TopologyRequest, kept: Mapping[int, int], lost: int) -> range | None:
    """Where replacements must go: beside the rest of their slice, or else in the domain that the pod set requires."""
    if broken := [layer for layer in request.slices if lost % layer.size]:
        level, pods = tree.levels.index(broken[-1].level), Counter[range]()
        for leaf, count in kept.items():
            pods[tree.leaves_beside(leaf, level)] += count
        return next((leaves for leaves, count in pods.items() if (count + lost) % broken[-1].size == 0), None)
    if request.required and kept:
        return tree.leaves_beside(next(iter(kept)), tree.levels.index(request.required))
    return None


def _has_levels(tree: Tree, request: TopologyRequest) -> bool:
    levels = [requested_level(request, tree.levels), *(layer.level for layer in request.slices)]
    return all(level in tree.levels for level in levels)


def _take(free: Mapping[str, list[int]], leaf: int | None, taken: Counter[str]) -> None:
    if leaf is not None:
        for name, amounts in free.items():
            amounts[leaf] -= taken[name]


def _assignment(tree: Tree, pods: Mapping[int, int]) -> TopologyAssignment:
    domains = tuple(DomainAssignment(tree.leaves[leaf], count) for leaf, count in sorted(pods.items()))
    return TopologyAssignment(tree.leaf_levels, domains)
