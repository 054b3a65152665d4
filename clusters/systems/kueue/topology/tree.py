"""A flavour's nodes as a tree of domains, with the room that is left in each leaf.

The domains of each level are numbered in the order of their label values, which is how upstream breaks every tie. A
domain's children therefore have consecutive numbers, and all that is known of a level is kept in lists.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import groupby

from towtank.clusters.kube.objects import Labels, Node, Placement, Resources, Toleration
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.selectors import NodeTerm

# These are label values, from the widest level down.
Values = tuple[str, ...]
# This is a flavour's name and a leaf's values. All flavours whose leaves are hosts share the name "".
Account = tuple[str, Values]

# The model's nodes have no conditions. Kubernetes puts one of these taints on every node that is not ready.
_NOT_READY = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")


def is_ready(node: Node) -> bool:
    return not any(taint.key in _NOT_READY for taint in node.taints)


def account_of(flavor: str, levels: Values, leaf: Values) -> Account:
    return "" if levels[-1] == HOSTNAME else flavor, leaf


def taken_by(requests: Resources, pods: int) -> dict[str, int]:
    return {name: amount * pods for name, amount in {**requests, "pods": 1}.items() if amount}


class Tree:
    def __init__(self, flavor: str, node_labels: Labels, levels: Values, nodes: Iterable[Node]) -> None:
        self.flavor, self.levels, self._node_labels = flavor, levels, node_labels
        self.lowest = len(levels) - 1
        # An assignment names only the host where that is the lowest level, and otherwise every level.
        self.leaf_levels = levels[-1:] if levels[-1] == HOSTNAME else levels
        members: dict[Values, list[Node]] = defaultdict(list)
        for node in nodes:
            if self.selects(node) and is_ready(node) and not node.unschedulable:
                members[_values(node, self.leaf_levels)].append(node)
        self._members = sorted(members.values(), key=lambda nodes: _values(nodes[0], levels))
        self.leaves = [_values(nodes[0], self.leaf_levels) for nodes in self._members]
        self.leaf_at = {values: leaf for leaf, values in enumerate(self.leaves)}
        self.leaf_of_node = {node.name: leaf for leaf, nodes in enumerate(self._members) for node in nodes}

        # For each level but the lowest, this has each domain's children.
        self.children: list[list[range]] = []
        paths = [_values(nodes[0], levels) for nodes in self._members]
        for _ in range(self.lowest):
            parents = [path[:-1] for path in paths]
            families = [list(family) for _, family in groupby(range(len(paths)), parents.__getitem__)]
            self.children.insert(0, [range(family[0], family[-1] + 1) for family in families])
            paths = [parents[family[0]] for family in families]

        resources = dict.fromkeys(name for nodes in self._members for node in nodes for name in node.allocatable)
        # By resource, each leaf would have this much without the Workloads that have domains, and has this much now.
        self.room = {name: [0] * len(self.leaves) for name in resources}
        self.free = {name: [0] * len(self.leaves) for name in resources}
        self._exclusions = lru_cache(maxsize=64)(self._find_exclusions)

    def selects(self, node: Node) -> bool:
        labels = node.labels
        return self._node_labels.items() <= labels.items() and all(level in labels for level in self.levels)

    def account(self, leaf: int) -> Account:
        return account_of(self.flavor, self.levels, self.leaves[leaf])

    def below(self, level: int, domain: int, lower: int) -> range:
        """A domain's descendants at a lower level."""
        first = last = domain
        for children in self.children[level:lower]:
            first, last = children[first][0], children[last][-1]
        return range(first, last + 1)

    def leaves_beside(self, leaf: int, level: int) -> range:
        """All leaves of the domain at `level` that holds this leaf."""
        domain = leaf
        for children in reversed(self.children[level:]):
            domain = next(parent for parent, family in enumerate(children) if domain in family)
        return self.below(level, domain, self.lowest)

    def recount(self, leaf: int, held: Mapping[Account, Counter[str]], others: Mapping[str, Counter[str]]) -> None:
        """`held` is what Workloads have been assigned, and `others` is what other pods take, by node."""
        room: Counter[str] = Counter()
        for node in self._members[leaf]:
            room.update(node.allocatable)
            room.subtract(others.get(node.name))
        assigned = held.get(self.account(leaf)) or Counter()
        for name in self.room:
            self.room[name][leaf], self.free[name][leaf] = room[name], room[name] - assigned[name]

    def exclusions(self, placement: Placement, selectors: Iterable[Labels]) -> Mapping[int, str]:
        """The leaves that a pod may not use, each with the cause. Kueue checks this only where leaves are hosts."""
        if self.levels[-1] != HOSTNAME:
            return {}
        selector = tuple(pair for each in (placement.node_selector, *selectors) for pair in each.items())
        return self._exclusions(placement.tolerations, selector, placement.required_nodes)

    def _find_exclusions(
        self, tolerations: tuple[Toleration, ...], selector: tuple[tuple[str, str], ...], terms: tuple[NodeTerm, ...]
    ) -> dict[int, str]:
        placement, causes = Placement(required_nodes=terms, tolerations=tolerations), {}
        for leaf, (node, *_) in enumerate(self._members):
            if taint := placement.untolerated(node.taints):
                causes[leaf] = f'taint "{taint.key}{"=" if taint.value else ""}{taint.value}:{taint.effect}"'
            elif any(node.labels.get(key) != value for key, value in selector):
                causes[leaf] = "nodeSelector"
            elif not placement.selects(node.name, node.labels):
                causes[leaf] = "affinity"
        return causes


def _values(node: Node, levels: Values) -> Values:
    return tuple(node.labels[level] for level in levels)
