"""The nodes and quotas that a fleet could have more of, and the changes that each choice comes to."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple, TypeVar

from towtank.advising.change import Change, SystemAdvice, applied, clusters_in
from towtank.advising.demand import PodShape
from towtank.advising.groups import group_name, node_pool_of, resized, size_caution
from towtank.advising.nodes import Pool, pools_of
from towtank.advising.quotas import Account, Quotas
from towtank.clusters.kube.objects import Pod
from towtank.registry import parts
from towtank.scenario.cluster import NODE_POOL_LABEL, Cluster
from towtank.scenario.fleet import Plan
from towtank.scenario.model import Scenario
from towtank.terminal import counted

T = TypeVar("T")


class Purchase(NamedTuple):
    """A kind of node, and the accounts that get its resources: one queue's, in its cluster and in a manager."""

    pool: Pool
    accounts: tuple[Account, ...]


@dataclass(frozen=True)
class Size:
    """How a fleet differs from the user's."""

    nodes: Mapping[Purchase, int] = field(default_factory=dict)
    # By account and resource, the quota that it gains from others or gives to them.
    moves: Mapping[tuple[Account, str], int] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash((frozenset(self.nodes.items()), frozenset(self.moves.items())))

    def with_nodes(self, counts: Mapping[Purchase, int]) -> "Size":
        return replace(self, nodes={each: count for each, count in {**self.nodes, **counts}.items() if count})

    @property
    def by_pool(self) -> Counter[Pool]:
        counts: Counter[Pool] = Counter()
        for purchase, count in self.nodes.items():
            counts[purchase.pool] += count
        return counts

    def cost(self, *, by_price: bool = False) -> tuple[float, ...]:
        """The money, GPUs, CPUs and nodes that it adds."""
        costs = [[count * each for each in pool.cost(by_price=by_price)] for pool, count in self.by_pool.items()]
        return tuple(map(sum, zip((0, 0, 0, 0), *costs, strict=True)))

    def is_cheaper_than(self, other: "Size") -> bool:
        differing = (self.by_pool - other.by_pool) + (other.by_pool - self.by_pool)
        by_price = all(pool.node.price is not None for pool in differing)
        return self.cost(by_price=by_price) < other.cost(by_price=by_price)


class Levers:
    def __init__(self, planned: Plan, shapes: Sequence[PodShape], bound: float) -> None:
        self._plan, self._bound = planned, bound
        entries = [planned.layout.clusters[names[0]][0] for names in planned.layout.groups.values()]
        # The quotas and the pools go by the name of an entry.
        self._quotas = {entry.name: _quotas_of(planned, entry) for entry in entries}
        self.accounts = [account for quotas in self._quotas.values() for account in quotas.accounts]

        @cache
        def matters(label: str) -> bool:
            is_of_flavor = any(label in account.node_labels for account in self.accounts)
            return label == NODE_POOL_LABEL or is_of_flavor or any(label.encode() in shape.key for shape in shapes)

        self._pools = {each.name: list(pools_of(each, self._quotas[each.name].topologies, matters)) for each in entries}
        self._purchases: dict[PodShape, dict[Purchase, int]] = {}
        self._reached: dict[tuple[str, str | None], list[Cluster]] = {}

    def purchases_for(self, shape: PodShape) -> dict[Purchase, int]:
        """What would give such pods room, and how many of them each node holds. The cheapest for each pod is first."""
        if shape not in self._purchases:
            found = dict(self._find_purchases(shape))
            by_price = all(each.pool.node.price is not None for each in found)

            def rank(purchase: Purchase) -> tuple[object, ...]:
                pool, pods = purchase.pool, found[purchase] * purchase.pool.copies
                for_each_pod = [each / pods for each in pool.cost(by_price=by_price)]
                stays_in_source = shape.origin in pool.cluster.names()
                has_queue = any(account.cluster is pool.cluster for account in purchase.accounts)
                return stays_in_source, not has_queue, pool.is_launched, for_each_pod, pool.always_runs

            self._purchases[shape] = {each: found[each] for each in sorted(found, key=rank)}
        return self._purchases[shape]

    def room_for(self, shape: PodShape) -> int:
        """How many such pods the fleet holds at once, when every autoscaler has added all that it may."""
        return sum(each.pool.room_for(shape.requests, pods) for each, pods in self.purchases_for(shape).items())

    def accounts_for(self, shape: PodShape) -> list[Account]:
        return list(dict.fromkeys(account for each in self.purchases_for(shape) for account in each.accounts))

    def _find_purchases(self, shape: PodShape) -> Iterator[tuple[Purchase, int]]:
        origin = self._plan.layout.clusters[shape.origin][0]
        for cluster in [origin] if shape.is_direct else self._reach(shape.origin, shape.namespace):
            for pool in self._pools[cluster.name]:
                if pool.autoscale and not pool.always_runs and pool.autoscale.provisioning_time >= self._bound:
                    continue
                own = self._quotas[cluster.name].of_queue(shape.namespace, shape.queue)
                accounts = _first_for_each_resource([each for each in own if each.covers(pool.node.labels)], shape)
                if own and not accounts:
                    continue
                pods = shape.per_node(pool.node, (each for account in accounts for each in account.tolerations))
                if cluster is not origin:
                    # A manager's flavours need not have the workers' names or labels.
                    names = [account.flavor for account in accounts]
                    above = sorted(
                        self._quotas[origin.name].of_queue(shape.namespace, shape.queue),
                        key=lambda each: (each.flavor not in names, not each.covers(pool.node.labels)),
                    )
                    accounts += _first_for_each_resource(above, shape)
                if pods:
                    yield Purchase(pool, accounts), pods

    def _reach(self, source: str, namespace: str | None = None) -> list[Cluster]:
        """The entries of the clusters in which a source's work may run. Some systems keep work in the source itself."""
        if (source, namespace) not in self._reached:
            layout = self._plan.layout
            links = [link for link in layout.known_links if link.source == source]
            serving = [link for link in links if namespace is None or link.serves(namespace)]
            # Work for whose namespace there is no link may use them all.
            names = [*(link.target for link in serving or links), source]
            entries = (layout.clusters[name][0] for name in names)
            self._reached[source, namespace] = list({entry.name: entry for entry in entries}.values())
        return self._reached[source, namespace]

    def pools_under(self, account: Account) -> dict[Pool, int]:
        """The pools whose nodes its quota stands for, each with the number of clusters that have them."""
        home = account.cluster
        return {
            pool: 1 if cluster is home else pool.copies
            for cluster in self._reach(home.names()[0])
            for pool in self._pools[cluster.name]
            if account.covers(pool.node.labels)
        }

    def capacity(self, account: Account, resource: str, added: Mapping[Pool, int]) -> int:
        return sum(
            (len(pool.members) + added.get(pool, 0)) * clusters * pool.node.allocatable.get(resource, 0)
            for pool, clusters in self.pools_under(account).items()
        )

    def unassigned(self, account: Account, resource: str) -> int:
        """What the nodes of its flavour have, and neither any quota nor any pod outside the workload accounts for."""
        pools = self.pools_under(account)
        rivals = self._quotas[account.cluster.name].accounts
        given = sum(each.quota.get(resource, 0) for each in rivals if pools.keys() & self.pools_under(each).keys())
        names = {name for pool in pools for name in pool.cluster.names()[: pools[pool]]}
        things = (thing for name in names for thing in self._plan.fleet.by_name[name].objects)
        held = sum(pod.spec.requests.get(resource, 0) for pod in things if isinstance(pod, Pod))
        return max(0, self.capacity(account, resource, {}) - given - held)

    def brought(self, size: Size) -> defaultdict[tuple[Account, str], int]:
        """By account and resource, what the new nodes have."""
        brought: defaultdict[tuple[Account, str], int] = defaultdict(int)
        for (pool, accounts), count in size.nodes.items():
            for account in accounts:
                nodes = count * (1 if account.cluster is pool.cluster else pool.copies)
                for resource in account.quota:
                    brought[account, resource] += nodes * self._per_node(pool, account, resource)
        return brought

    def quotas(self, size: Size) -> dict[Account, dict[str, int]]:
        """The amounts that differ from the user's. A queue gains nothing from a quota above all of its nodes."""
        brought = self.brought(size)
        changed: defaultdict[Account, dict[str, int]] = defaultdict(dict)
        for account, resource in dict.fromkeys([*size.moves, *brought]):
            moved = account.quota[resource] + size.moves.get((account, resource), 0)
            most = self.capacity(account, resource, size.by_pool) or moved + brought[account, resource]
            if (amount := max(moved, min(most, moved + brought[account, resource]))) != account.quota[resource]:
                changed[account][resource] = amount
        return changed

    def _per_node(self, pool: Pool, account: Account, resource: str) -> int:
        """A resource that no node has, such as one that a transformation makes, grows in step with the nodes."""
        pools = self.pools_under(account)
        if not pools or any(resource in each.node.allocatable for each in (pool, *pools)):
            return pool.node.allocatable.get(resource, 0)
        flavor = (each for each in self._quotas[account.cluster.name].accounts if each.flavor == account.flavor)
        nodes = sum(len(each.members) * clusters for each, clusters in pools.items())
        return math.ceil(sum(each.quota.get(resource, 0) for each in flavor) / max(1, nodes))

    def changes(self, size: Size) -> list[Change]:
        changes = list(_more_nodes(size.by_pool))
        changed = self.quotas(size)
        for account in (each for each in self.accounts if each in changed):
            quotas, quota = self._quotas[account.cluster.name], changed[account]
            verbs = {"raise" if amount > account.quota[name] else "lower" for name, amount in quota.items()}
            title = f"{' and '.join(sorted(verbs)).capitalize()} the quota of {account.name}"
            if patch := quotas.edit(account, quota):
                name = f"quota-{account.cluster.name}-{account.name}-{account.flavor}"
                changes.append(Change(name, f"{title} in {clusters_in([account.cluster])}", [patch]))
        return changes

    def scenario(self, size: Size) -> Scenario:
        # The workload may have thousands of entries, which need not be checked again.
        scenario = self._plan.scenario
        fleet = applied(scenario.model_copy(update={"workload": []}), self.changes(size))
        return fleet.model_copy(update={"workload": scenario.workload})


def shared_out(total: int, weights: Mapping[T, int]) -> dict[T, int]:
    """Whole parts of `total` in proportion to the weights, without those that are zero."""
    parts, left, rest = {}, total, sum(weights.values())
    for account, weight in weights.items():
        if weight and (part := round(left * weight / rest)):
            parts[account], left = part, left - part
        rest -= weight
    return parts


def _quotas_of(planned: Plan, entry: Cluster) -> Quotas:
    advice, cluster = parts("advice", SystemAdvice), planned.fleet.by_name[entry.names()[0]]
    found = (advice[name].quotas_of(entry, cluster) for name in cluster.systems if name in advice)
    return next(filter(None, found), Quotas())


def _first_for_each_resource(accounts: Sequence[Account], shape: PodShape) -> tuple[Account, ...]:
    first = (next((each for each in accounts if resource in each.quota), None) for resource in shape.requests)
    return tuple(sorted(dict.fromkeys(filter(None, first)), key=accounts.index))


def _more_nodes(added: Mapping[Pool, int]) -> Iterator[Change]:
    """The groups of one NodePool share its limits, so they make one change."""
    together: dict[object, dict[Pool, int]] = {}
    for pool, count in added.items():
        key = (pool.cluster.name, node_pool_of(pool.cluster, pool.node) or pool.node.name) if pool.autoscale else pool
        together.setdefault(key, {})[pool] = count
    for counts in together.values():
        pool, count = next(iter(counts)), sum(counts.values())
        cluster, group = pool.cluster, group_name(pool.node)
        name, place = f"nodes-{cluster.name}-{pool.node.name}", "each of " * (pool.copies > 1) + clusters_in([cluster])
        caution = size_caution(cluster, pool.node)
        if not pool.autoscale:
            title = f"Add {counted(count, 'node')} like {group} to {place}"
            yield Change(name, title, [pool.edit(count)], caution=caution)
            continue
        warm = {each.node.name: more for each, more in counts.items() if each.always_runs}
        allowed = {each.node.name: more for each, more in counts.items() if not each.always_runs}
        wishes = (("keep {} of {} running", sum(warm.values())), ("allow {} of {}", sum(allowed.values())))
        title = " and ".join(text.format(counted(more, "more node"), group) for text, more in wishes if more)
        edits = resized(cluster, warm=warm, higher=Counter(warm) + Counter(allowed))
        yield Change(name + "-warm" * bool(warm), f"{title[0].upper()}{title[1:]} in {place}", edits, caution=caution)
