"""The kinds of node that a fleet could have more of, what they cost, and where in its topology new ones go."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import count

from msgspec.structs import replace

from towtank.advising.edits import Edit, Step
from towtank.advising.groups import group_name, node_pool_of, with_more_replicas
from towtank.advising.objects import Data, entry_in
from towtank.analysis.cost.meter import cpus_and_gpus
from towtank.clusters.kube.objects import Labels, Node, Pod, Resources
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.manifests.fields import present
from towtank.manifests.placement import show_taints
from towtank.manifests.values import format_duration, quantities
from towtank.scenario.cluster import Autoscale, Cluster
from towtank.terminal import counted

# A zone or a region has room for any number of nodes, unlike a rack, and nobody can add one.
_BOUNDLESS = ("topology.kubernetes.io/zone", "topology.kubernetes.io/region")


@dataclass(frozen=True, eq=False)
class Pool:
    """Like nodes, in each cluster of one entry of the scenario. They may be in different domains of a topology."""

    cluster: Cluster
    # It has the name of the user's node group, or of the first of its nodes.
    node: Node
    # The labels of a topology that new nodes need, from the widest level to the narrowest.
    levels: Sequence[str] = ()
    # The labels of each node that it has, or that its autoscaler may add.
    members: list[Labels] = field(default_factory=list)
    autoscale: Autoscale | None = None
    # What is added to an autoscaled group either always runs, or only raises its maximum.
    always_runs: bool = True
    # For each of its nodes on which pods run from the start, what those ask for.
    taken: list[Resources] = field(default_factory=list)

    @cached_property
    def is_launched(self) -> bool:
        """Whether Karpenter launched these nodes. More of them come from their NodePool, which is a pool of its own."""
        return not self.autoscale and bool(node_pool_of(self.cluster, self.node))

    def room_for(self, requests: Resources, per_node: int) -> int:
        """How many such pods fit in all of its clusters, if an empty node holds `per_node`."""
        has = self.node.allocatable
        left = (
            min((has[name] - used.get(name, 0)) // amount for name, amount in requests.items()) for used in self.taken
        )
        return self.copies * (
            per_node * (len(self.members) - len(self.taken)) + sum(max(0, min(per_node, each)) for each in left)
        )

    @property
    def copies(self) -> int:
        return len(self.cluster.names())

    def cost(self, *, by_price: bool) -> tuple[float, ...]:
        """Of one more node in each of its clusters."""
        cpus, gpus = cpus_and_gpus(self.node.allocatable)
        cost = (self.node.price or 0.0) if by_price else 0.0, gpus, cpus, 1
        return tuple(self.copies * each for each in cost)

    def domains_for(self, added: int) -> Counter[tuple[str, ...]]:
        """How many of the new nodes go where. Domains are filled up to the size of the largest, and then added."""
        if not self.levels:
            return Counter({(): added})
        paths = Counter(tuple(labels[level] for level in self.levels) for labels in self.members)
        paths = paths or Counter({tuple(self.node.labels[level] for level in self.levels): 0})
        sizes = [max(1, *(len(children) for children in _tree(paths, depth).values())) for depth in self._depths]
        room, before = max(1, *paths.values()), paths.copy()
        for _ in range(added):
            has_room = [path for path, nodes in paths.items() if nodes < room or self.levels[-1] in _BOUNDLESS]
            paths[max(has_room, key=paths.__getitem__) if has_room else self._new_domain(paths, sizes)] += 1
        return paths - before

    @property
    def _depths(self) -> range:
        return range(len(self.levels))

    def _new_domain(self, paths: Counter[tuple[str, ...]], sizes: Sequence[int]) -> tuple[str, ...]:
        """It goes under the narrowest domain that has fewer parts than the largest of its level."""
        parent = next(
            parent
            for depth in reversed(self._depths)
            for parent, children in _tree(paths, depth).items()
            if not depth or len(children) < sizes[depth] or self.levels[depth - 1] in _BOUNDLESS
        )
        path = list(parent)
        for depth in self._depths[len(parent) :]:
            taken = {each[depth] for each in paths}
            path.append(next(name for number in count(1) if (name := f"added-{number}") not in taken))
        return tuple(path)

    def edit(self, added: int) -> Edit:
        """It adds nodes to a pool that has no autoscaler."""
        node, emulate = self.node, partial(self._write, added)
        if patch := with_more_replicas(self.cluster, node, added, emulate):
            return patch
        has = ", ".join(f"{key}: {amount}" for key, amount in quantities(node.allocatable).items() if key != "pods")
        lines = [f"{has}  # each, with the labels and taints that they all have"]
        for path, nodes in self.domains_for(added).items() if self.levels else ():
            labels = ", ".join(f"{level}: {value}" for level, value in zip(self.levels, path, strict=True))
            lines.append(f"{labels}  # {counted(nodes, 'node')}")
        now = len(self.members)
        instruction = f"Go from {counted(now, 'node')} like {group_name(node)} to {now + added:,}"
        return Step(self.cluster, instruction, "\n".join(lines), emulate=emulate, subject=("nodes", node.name))

    def _write(self, added: int, data: Data) -> None:
        """New nodes are groups of their own, so that the old ones keep their names and the new ones start empty."""
        node, groups = self.node, entry_in(data, self.cluster.name).setdefault("nodes", [])
        for path, nodes in self.domains_for(added).items():
            names = (f"{node.name[:40].rstrip('.-')}-added{number}" for number in count(1))
            name = next(name for name in names if all(group["name"] != name for group in groups))
            lifetime = node.mean_lifetime and format_duration(node.mean_lifetime)
            labels = {**node.labels, **dict(zip(self.levels, path, strict=True))}
            group = {"name": name, "count": nodes, "allocatable": quantities(node.allocatable), "price": node.price}
            groups.append(group | present(labels=labels, taints=show_taints(node.taints), meanLifetime=lifetime))


def _tree(paths: Counter[tuple[str, ...]], depth: int) -> dict[tuple[str, ...], set[str]]:
    """The parts of each domain that is `depth` levels down."""
    children: dict[tuple[str, ...], set[str]] = {}
    for path in paths:
        children.setdefault(path[:depth], set()).add(path[depth])
    return children


def pools_of(cluster: Cluster, topologies: Sequence[Sequence[str]], matters: Callable[[str], bool]) -> Iterator[Pool]:
    """Nodes are alike if they differ only in labels that do not `matter`. New nodes get none of those that differ."""
    fixed: dict[str, Pool] = {}
    things = list(cluster.objects())
    used: dict[str, Counter[str]] = {}
    for pod in (thing for _, thing in things if isinstance(thing, Pod)):
        used.setdefault(pod.node, Counter()).update({**pod.spec.requests, "pods": 1})
    groups = [(group.template(), group.nodes(), group.autoscale) for group in cluster.nodes]
    groups += [(thing, [thing], None) for (key, _), thing in things if key == "manifests" and isinstance(thing, Node)]
    for node, first, autoscale in groups:
        taken: list[Resources] = [used[each.name] for each in first if each.name in used]
        if node.unschedulable:
            continue
        labels = {key: value for key, value in node.labels.items() if key != HOSTNAME}
        node = replace(node, labels=labels)
        if autoscale:
            yield Pool(
                cluster, node, members=[labels] * autoscale.max, autoscale=autoscale, always_runs=False, taken=taken
            )
            yield Pool(cluster, node, autoscale=autoscale)
            continue
        known = ([level for level in topology if level != HOSTNAME] for topology in topologies)
        levels = max((each for each in known if labels.keys() >= set(each)), key=len, default=[])
        others = sorted(item for item in labels.items() if item[0] not in levels and matters(item[0]))
        key = repr([sorted(node.allocatable.items()), others, levels, node.taints, node.price, node.mean_lifetime])
        pool = fixed.setdefault(key, Pool(cluster, node, levels))
        pool.members.extend([labels] * len(first))
        pool.taken.extend(taken)
    for pool in fixed.values():
        shared = {
            key: value
            for key, value in pool.node.labels.items()
            if key in pool.levels or all(each.get(key) == value for each in pool.members)
        }
        yield Pool(cluster, replace(pool.node, labels=shared), pool.levels, pool.members, taken=pool.taken)
