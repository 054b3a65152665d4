"""Keeps each flavour's tree between cycles, and has waiting Workloads tried again when the nodes may have room."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import TypeVar

from towtank.clusters.kube.objects import Node, Pod, Resources
from towtank.clusters.kube.process import Process
from towtank.clusters.sim.scope import Ticker
from towtank.clusters.systems.kueue.objects.queues import Flavor
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.settings import BATCH_PERIOD
from towtank.clusters.systems.kueue.topology.annotations import uses_topology
from towtank.clusters.systems.kueue.topology.snapshot import TopologySnapshot, claims_of
from towtank.clusters.systems.kueue.topology.tree import Account, Tree, Values, taken_by

K = TypeVar("K")

# Kueue looks this often for room that pods without a topology have freed.
_FREED_ROOM_PERIOD = 10.0


def on_first_topology(process: Process, start: Callable[[], object]) -> None:
    """Most clusters have no Topology, and their runs are spared the cost of following every node and pod."""

    @cache
    def start_once() -> None:
        start()

    process.informer(Topology).on_change(lambda old, new: start_once())


class Inventory:
    """The nodes, and what is taken of them. The trees learn of changes only when a snapshot is made."""

    def __init__(self) -> None:
        self.topologies: dict[str, Values] = {}
        self._nodes: dict[str, Node] = {}
        self._holders: dict[str, Workload] = {}
        self._held: dict[Account, Counter[str]] = defaultdict(Counter)
        # By node, the pods without a topology take this much.
        self._others: dict[str, Counter[str]] = defaultdict(Counter)
        # A scenario's shorthand lets two queues define one flavour differently, so its name alone is no key.
        self._trees: dict[tuple[str, Values, tuple[tuple[str, str], ...]], Tree] = {}
        # These have changed since the last snapshot.
        self._outdated: set[Tree] = set()
        self._changed_leaves: dict[Values, None] = {}
        self._changed_nodes: dict[str, None] = {}

    def on_node(self, old: Node | None, new: Node | None) -> bool:
        """Returns whether the node is, or was, of a flavour that any cycle has looked at."""
        if old is not None:
            del self._nodes[old.name]
        if new is not None:
            self._nodes[new.name] = new
        trees = [tree for tree in self._trees.values() if any(node and tree.selects(node) for node in (old, new))]
        self._outdated.update(trees)
        return bool(trees)

    def on_pod(self, old: Pod | None, new: Pod | None) -> str:
        """Returns the name of the node on which this has freed room, if any."""
        before, after = _footprint(old), _footprint(new)
        if before == after:
            return ""
        for footprint, sign in ((before, -1), (after, 1)):
            if footprint is not None:
                node, requests = footprint
                _book(self._others, node, taken_by(requests, sign))
                self._changed_nodes[node] = None
        return before[0] if before else ""

    def set_holder(self, key: str, workload: Workload | None) -> None:
        before = self._holders.pop(key, None)
        reservation = workload.status.reservation if workload else None
        if workload and reservation and any(each.topology for each in reservation.assignments):
            self._holders[key] = workload
        if before is not None and before.status.reservation == reservation:
            return
        for holder, sign in ((before, -1), (self._holders.get(key), 1)):
            for claim in claims_of(holder) if holder else ():
                self._changed_leaves[claim.leaf] = None
                for account in claim.accounts:
                    _book(self._held, account, taken_by(claim.pod_set.requests, sign * claim.pods))

    def flavors_on(self, names: Iterable[str]) -> list[str]:
        """Of the flavours that any cycle has looked at, those that select one of these nodes."""
        nodes = [self._nodes[name] for name in names if name in self._nodes]
        return [tree.flavor for tree in self._trees.values() if any(map(tree.selects, nodes))]

    def snapshot(self) -> TopologySnapshot:
        """This ends the life of the snapshot before it."""
        for key, tree in self._trees.items():
            if tree in self._outdated:
                self._trees[key] = self._build(*key)
                continue
            of_workloads = map(tree.leaf_at.get, self._changed_leaves)
            for leaf in (*of_workloads, *map(tree.leaf_of_node.get, self._changed_nodes)):
                if leaf is not None:
                    tree.recount(leaf, self._held, self._others)
        self._outdated.clear()
        self._changed_leaves.clear()
        self._changed_nodes.clear()
        return TopologySnapshot(self._tree_of)

    def _tree_of(self, flavor: Flavor) -> Tree | None:
        if not (levels := self.topologies.get(flavor.topology)):
            return None
        if (key := (flavor.name, levels, tuple(flavor.node_labels.items()))) not in self._trees:
            self._trees[key] = self._build(*key)
        return self._trees[key]

    def _build(self, flavor: str, levels: Values, node_labels: tuple[tuple[str, str], ...]) -> Tree:
        tree = Tree(flavor, dict(node_labels), levels, self._nodes.values())
        for leaf in range(len(tree.leaves)):
            tree.recount(leaf, self._held, self._others)
        return tree


def _footprint(pod: Pod | None) -> tuple[str, Resources] | None:
    if pod is None or not pod.node or pod.status.finished or uses_topology(pod):
        return None
    return pod.node, pod.spec.requests


def _book(ledger: dict[K, Counter[str]], key: K, amounts: Resources) -> None:
    ledger[key].update(amounts)
    if not ledger[key]["pods"]:
        del ledger[key]


class TopologyCache:
    def __init__(
        self, process: Process, retry: Callable[[Collection[str] | None], object], wake: Callable[[], object]
    ) -> None:
        """`retry` is given flavours whose queues' inadmissible Workloads should be tried again, or None for all.

        `wake` is called at once when there may be more room, for the heads that Kueue never stops trying.
        """
        self._process, self._retry, self._wake, self._inventory = process, retry, wake, Inventory()
        self._retry_is_due = False
        self._freed: dict[str, None] = {}
        self._ticker = Ticker(process, "freed room", _FREED_ROOM_PERIOD, self._retry_freed, skip_idle=True)
        self._topologies = process.informer(Topology)
        self._topologies.on_change(self._on_topology)
        on_first_topology(process, self._follow_nodes)

    async def synced(self) -> None:
        await self._topologies.synced()
        if self._topologies.objects:
            await self._process.informer(Node).synced()
            await self._process.informer(Pod).synced()

    def set_holder(self, key: str, workload: Workload | None) -> None:
        """As upstream, the domains that a Workload leaves wake only those whom its quota wakes."""
        self._inventory.set_holder(key, workload)

    def missing(self, flavors: Iterable[Flavor]) -> Flavor | None:
        """A flavour whose Topology does not exist, which makes its queue inactive."""
        return next((each for each in flavors if each.topology and not self._topologies.get("", each.topology)), None)

    def snapshot(self) -> TopologySnapshot:
        return self._inventory.snapshot()

    def _follow_nodes(self) -> None:
        self._process.informer(Node).on_change(self._on_node)
        self._process.informer(Pod).on_change(self._on_pod)

    def _on_topology(self, old: Topology | None, new: Topology | None) -> None:
        if old is not None:
            del self._inventory.topologies[old.name]
        if new is not None:
            self._inventory.topologies[new.name] = new.levels
        self._retry(None)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if not self._inventory.on_node(old, new):
            return
        self._wake()
        if not self._retry_is_due:
            self._retry_is_due = True
            self._process.call_at(self._process.clock.now + BATCH_PERIOD, self._retry_all)

    def _retry_all(self) -> None:
        self._retry_is_due = False
        self._retry(None)

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if node := self._inventory.on_pod(old, new):
            self._freed[node] = None
            self._ticker.arm()
            self._wake()

    def _retry_freed(self) -> bool:
        if flavors := self._inventory.flavors_on(self._freed):
            self._retry(flavors)
        self._freed.clear()
        return False
