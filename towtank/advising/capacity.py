"""Changes that give any fleet more room: more nodes, with the quota that they bring, and nodes that are kept warm."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import accumulate

from towtank.advising.change import Change, Evidence, clusters_in
from towtank.advising.demand import PodShape
from towtank.advising.groups import group_name, keeping_empty_nodes, node_pool_of, resized
from towtank.advising.levers import Levers, Purchase, Size, shared_out
from towtank.advising.nodes import Pool
from towtank.analysis.causes.kinds import LACK_OF_ROOM
from towtank.analysis.figures import one_row_each
from towtank.analysis.pods import PodResult
from towtank.running.run import Run
from towtank.scenario.cluster import Nodes
from towtank.terminal import counted

# Nodes are tried for the work that has this share of all waiting.
_WORTH_NODES = 0.05
_MOST_FLAVORS = 3
# To keep an empty node for longer than this, in seconds, is to keep it for good.
_LONGEST_KEPT = 12 * 3600


def more_nodes(evidence: Evidence) -> Iterator[Change]:
    """For each kind of node, as many as the work lacks at its peak, and half as many, which may do nearly as well.

    The lack is worked out from the work and the nodes, since each system gives it another cause: work that a full
    fleet holds back may wait for a node, for a verdict or for quota.
    """
    wanted: dict[str, Mapping[str, str]] = {kind: {} for kind in LACK_OF_ROOM} | {"fragmented": {"cure": "nodes"}}
    found = evidence.matching(
        wanted | {kind: says for each in evidence.systems for kind, says in each.lacks_nodes.items()}
    )
    facts = [fact for each in found.values() for fact in each if fact.get("size") != "too-small"]
    full = {entry.name for entry in evidence.entries_of(fact["cluster"] for fact in facts)}
    levers = Levers(evidence.plan, evidence.demand.shapes, math.inf)
    waits = _waits_by_shape(evidence)
    buyers: dict[Pool, dict[PodShape, Purchase]] = {}
    for shape, _ in waits.most_common():
        for purchase in _worth_trying(list(levers.purchases_for(shape)), full):
            buyers.setdefault(purchase.pool, {}).setdefault(shape, purchase)
    for pool, shapes in buyers.items():
        weights: Counter[Purchase] = Counter()
        for shape, purchase in shapes.items():
            weights[purchase] += waits[shape]
        if weights.total() < _WORTH_NODES * waits.total():
            continue
        shape, purchase = next(iter(shapes.items()))
        count, why = _lacking(evidence, levers, shape, purchase), "all that the work lacks at its peak"
        if count <= 0 and pool.cluster.name in full:
            # The nodes are enough in sum, and yet work waited for room.
            pods = evidence.demand.largest([shape], "pods")
            count, why = (
                math.ceil(pods / levers.purchases_for(shape)[purchase]),
                "room for one more of the jobs that wait",
            )
        if count > 0:
            yield _adding(evidence, levers, Size(shared_out(count, weights)), why, list(found))
        if count > 1:
            half = math.ceil(count / 2)
            yield _adding(evidence, levers, Size(shared_out(half, weights)), f"about half of {why}", list(found))


def _worth_trying(purchases: Sequence[Purchase], full: Collection[str]) -> list[Purchase]:
    """The cheapest. Where nodes were `full`, that of each flavour: a job that has its quota can use no other."""
    wanted = [each for each in purchases if each.pool.cluster.name in full and not each.pool.is_launched]
    by_flavor: dict[object, Purchase] = {}
    for purchase in (each for each in wanted if each.pool.cluster is wanted[0].pool.cluster):
        by_flavor.setdefault(purchase.accounts, purchase)
    return list(by_flavor.values())[:_MOST_FLAVORS] or list(purchases[:1])


def _waits_by_shape(evidence: Evidence) -> Counter[PodShape]:
    """In whole seconds, on the seed whose work is known."""
    waits: Counter[PodShape] = Counter()
    for row in one_row_each(evidence.runs[0].pods.values()):
        for shape in evidence.demand.shapes_of.get(row.work, ()):
            waits[shape] += int(row.waited or 0)
    return +waits


def _lacking(evidence: Evidence, levers: Levers, shape: PodShape, purchase: Purchase) -> int:
    """How many more of these nodes each of their clusters needs, so that no pod of this shape waits for room.

    Every pod that may use them takes its share of all the room that is open to it, wherever that is.
    """
    pool = purchase.pool
    # This is the room that is open to the shape, counted in such nodes.
    held = levers.room_for(shape) / levers.purchases_for(shape)[purchase]
    weights = {}
    for other in evidence.demand.shapes:
        if per_node := next((pods for each, pods in levers.purchases_for(other).items() if each.pool is pool), 0):
            weights[other] = held / room if held and (room := levers.room_for(other)) else 1 / per_node
    return math.ceil(round(evidence.demand.peak(weights) - held, 6) / pool.copies)


def _adding(evidence: Evidence, levers: Levers, size: Size, why: str, cures: Sequence[str]) -> Change:
    [(pool, count)] = size.by_pool.items()
    nodes, *quotas = levers.changes(size)
    name = f"{'max' if pool.autoscale else 'more'}-{pool.cluster.name}-{group_name(pool.node)}-{count}"
    title = f"{nodes.title}{', and raise the quota to match' * bool(quotas)}"
    edits = [edit for change in (nodes, *quotas) for edit in change.edits]
    change = Change(name, title, edits, cures=cures, caution=nodes.caution)
    for making_room in dict.fromkeys(system.making_room for system in evidence.systems):
        change = making_room(evidence, change, levers.brought(size))
    return replace(change, title=f"{change.title} ({why})")


def warm_nodes(evidence: Evidence) -> Iterator[Change]:
    """For each node group that pods waited for, keep as many nodes as were in use at once, in one place."""
    if not evidence.matters("scale-up"):
        return
    waited_for: dict[str, Counter[str]] = {}
    for pod in evidence.pods:
        if (group := _group_of(evidence, pod)) and group.autoscale and pod.scheduled is not None:
            ordered_for_it = pod.scheduled - pod.created >= group.autoscale.provisioning_time / 2
            waited_for.setdefault(group.name, Counter())[evidence.entry_of(pod.cluster).name] += ordered_for_it
    for name, by_entry in waited_for.items():
        if not by_entry.total():
            continue
        entry = evidence.entry_of(evidence.plan.layout.groups[by_entry.most_common(1)[0][0]][0])
        scale, node = next(
            (each.autoscale, each.template()) for each in entry.nodes if each.name == name and each.autoscale
        )
        uses = [_use_of_nodes(evidence, run, name) for run in evidence.runs]
        in_use = max(max(accumulate(step for _, step in steps), default=0) for steps in uses)
        place = "each of " * (len(entry.names()) > 1) + clusters_in([entry])
        if (least := min(scale.max, math.ceil(in_use / len(entry.names())))) > scale.min:
            title = f"Keep {counted(least, f'{group_name(node)} node')} running in {place}"
            yield Change(
                f"warm-{name}", title, resized(entry, warm={name: least - scale.min}, higher={}), cures=["scale-up"]
            )
        minutes = math.ceil(min(_LONGEST_KEPT, max(map(_longest_idle, uses))) / 60)
        if (pool := node_pool_of(entry, node)) and (patch := keeping_empty_nodes(entry, pool, 60 * minutes)):
            title = f"Keep the empty nodes of the NodePool {pool} in {place} until they are needed again"
            yield Change(f"keep-{name}", title, [patch], cures=["scale-up"])


def _group_of(evidence: Evidence, pod: PodResult) -> Nodes | None:
    groups = evidence.entry_of(pod.cluster).nodes if pod.cluster else []
    return next((group for group in groups if group.name == pod.node.rpartition("-")[0]), None)


def _use_of_nodes(evidence: Evidence, run: Run, name: str) -> list[tuple[float, int]]:
    """When a node of the group came into use, with 1, and when one fell idle, with -1."""
    spans: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for pod in run.pods.values():
        if pod.scheduled is not None and (group := _group_of(evidence, pod)) and group.name == name:
            end = pod.finished or pod.deleted or math.inf
            spans.setdefault((pod.cluster, pod.node), []).append((pod.scheduled, end))
    steps = []
    for of_node in spans.values():
        busy_until = -math.inf
        for start, end in sorted(of_node):
            if end > busy_until:
                steps += [(max(start, busy_until), 1), (end, -1)]
                busy_until = end
    return sorted(steps)


def _longest_idle(steps: Sequence[tuple[float, int]]) -> float:
    """The longest that a node would have stood empty before work came for it."""
    idle_since: list[float] = []
    longest = 0.0
    for at, step in steps:
        if step < 0:
            idle_since.append(at)
        elif idle_since and at < math.inf:
            longest = max(longest, at - idle_since.pop())
    return longest
