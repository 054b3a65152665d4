"""The edits that resize an autoscaled node group, each in the terms of what really holds its size.

Cluster Autoscaler takes a group's minimum and maximum from the cloud provider. A Karpenter NodePool has neither: it has
limits on the resources of all its nodes together, and only a static one has a number of replicas.
"""

from collections.abc import Mapping
from functools import partial

from towtank.advising.edits import Edit, Emulation, Patch, Step
from towtank.advising.objects import Data, entry_in, manifest
from towtank.clusters.kube.objects import Node
from towtank.clusters.kube.objects.quantity import format_amount
from towtank.manifests.values import amounts, format_duration
from towtank.scenario.cluster import NODE_POOL_LABEL, Autoscale, Cluster, NodePool, Nodes
from towtank.terminal import counted

# An import makes up a name for like nodes, but these labels have the one that their owner knows.
_GROUP_LABELS = (
    *(NODE_POOL_LABEL, "cloud.google.com/gke-nodepool"),
    *("eks.amazonaws.com/nodegroup", "kubernetes.azure.com/agentpool"),
)


def group_name(node: Node) -> str:
    return next((node.labels[label] for label in _GROUP_LABELS if label in node.labels), node.name)


def node_pool_of(entry: Cluster, node: Node) -> str:
    """The name of the NodePool that launches such nodes on demand, or "". `node` is a group's template, or any node."""
    name = node.labels.get(NODE_POOL_LABEL, node.name)
    return name if _groups_of(entry, name) else ""


def _groups_of(entry: Cluster, pool: str) -> list[Nodes]:
    on_demand = (each for each in entry.nodes if each.autoscale and each.autoscale.consolidate_after is not None)
    return [each for each in on_demand if each.labels.get(NODE_POOL_LABEL, each.name) == pool]


def _scale(group: Nodes) -> Autoscale:
    assert group.autoscale is not None
    return group.autoscale


def _as_imported(entry: Cluster, name: str) -> NodePool:
    return next((each for each in entry.node_pools if each.name == name), NodePool.model_construct(name=name))


def size_caution(entry: Cluster, node: Node) -> str:
    """It is empty unless the node is a NodePool's and still has the size that the import guessed."""
    pool = _as_imported(entry, node.labels.get(NODE_POOL_LABEL, ""))
    if not pool.guessed_size or not amounts(pool.guessed_size).items() <= node.allocatable.items():
        return ""
    size = ", ".join(f"{name} {amount}" for name, amount in pool.guessed_size.items())
    return (
        f"The gain and the edit rest on a guess: that each new node of {pool.name} has {size}. "
        "If they differ, correct the scenario and ask again."
    )


def _manifest(pool: NodePool, **spec: object) -> Data:
    return manifest(pool.api_version, "NodePool", pool.name, spec=spec)


def resized(entry: Cluster, *, warm: Mapping[str, int], higher: Mapping[str, int]) -> list[Edit]:
    """By the name of a group, how many more nodes always run, and how many more it may have in all.

    The groups are those of one NodePool, or else there is only one.
    """
    groups = [group for group in entry.nodes if group.name in warm or group.name in higher]
    if not (pool := node_pool_of(entry, groups[0].template())):
        return [_with_bounds(entry, group, warm.get(group.name, 0), higher.get(group.name, 0)) for group in groups]
    edits: list[Edit] = [_static_twin(entry, pool, each, warm[each.name]) for each in groups if each.name in warm]
    if (more := max(higher.get(group.name, 0) - warm.get(group.name, 0) for group in groups)) > 0:
        edits.append(_with_higher_limits(entry, pool, more))
    return edits


def _with_bounds(entry: Cluster, group: Nodes, warm: int, higher: int) -> Step:
    scale, name = _scale(group), group_name(group.template())
    bounds = {
        key: (old, old + more) for key, old, more in (("min", scale.min, warm), ("max", scale.max, higher)) if more
    }
    return Step(
        entry,
        f"Resize the node group {name}, at the cloud provider or in the autoscaler's flag --nodes",
        "\n".join(f"{key}imum: {old} -> {new}" for key, (old, new) in bounds.items()),
        emulate=partial(_set_scale, entry, {group.name: {key: new for key, (_, new) in bounds.items()}}),
        subject=("nodes", group.name, *(bounds if len(bounds) == 1 else ())),
    )


def _set_scale(entry: Cluster, fields: Mapping[str, Data], data: Data) -> None:
    for group in entry_in(data, entry.name)["nodes"]:
        if group["name"] in fields:
            group["autoscale"] |= fields[group["name"]]


def _with_higher_limits(entry: Cluster, name: str, more: int) -> Patch:
    """An import shares a NodePool's limits evenly among its groups, so each of them may have `more` nodes."""
    pool, groups = _as_imported(entry, name), _groups_of(entry, name)
    size = {"nodes": 1} | amounts(groups[0].allocatable) | amounts(pool.node_capacity)
    wanted = sum(_scale(group).max + more for group in groups)
    launched = [each for each in entry.nodes if not each.autoscale and each.labels.get(NODE_POOL_LABEL) == name]
    # A scenario that was written by hand gives no limits. Such a pool is taken to limit what it is bought for.
    main = next((key for key in size if key.endswith("/gpu")), "cpu" if "cpu" in size else "nodes")
    raised = {}
    for key, limit in (amounts(pool.limits) or {main: 0}).items():
        used = sum(({"nodes": 1} | amounts(each.allocatable)).get(key, 0) * each.first_size for each in launched)
        used = amounts(pool.used).get(key, used)
        if size.get(key) and (lacking := wanted - (limit - used) // size[key]) > 0:
            raised[key] = format_amount(key, limit + lacking * size[key])

    def emulate(data: Data) -> None:
        _set_scale(entry, {group.name: {"max": _scale(group).max + more} for group in groups}, data)
        _record(entry, name, {"limits": pool.limits | raised}, data)

    unknown = "The scenario does not give this NodePool's limits. If it has others, raise them in step."
    before, after = (_manifest(pool, limits=each) for each in (pool.limits, pool.limits | raised))
    return Patch.between(entry, before, after, emulate=emulate, note="" if pool.limits else unknown)


def _record(entry: Cluster, name: str, fields: Data, data: Data) -> None:
    for pool in entry_in(data, entry.name).get("nodePools", ()):
        if pool["name"] == name:
            pool |= fields


def _static_twin(entry: Cluster, pool: str, group: Nodes, count: int) -> Step:
    def emulate(data: Data) -> None:
        groups = entry_in(data, entry.name)["nodes"]
        written = next(each for each in groups if each["name"] == group.name)
        twin = {key: value for key, value in written.items() if key not in ("autoscale", "running")}
        name = f"{group.name}-static"
        while any(each["name"] == name for each in groups):
            name += "-2"
        labels = {key: value for key, value in group.labels.items() if key != NODE_POOL_LABEL}
        groups.append(twin | {"name": name, "count": count, "labels": labels})

    has = ", ".join(f"{key}: {amount}" for key, amount in group.allocatable.items())
    return Step(
        entry,
        f"Create a static NodePool of {counted(count, 'node')}, with a copy of the template of {pool}",
        f"spec.replicas: {count}  # narrow its requirements to nodes with {has}",
        emulate=emulate,
        subject=("NodePool", pool, "spec", "replicas"),
        note="A NodePool has no minimum. A static one needs Karpenter's feature gate StaticCapacity.",
    )


def with_more_replicas(entry: Cluster, node: Node, more: int, add_nodes: Emulation) -> Patch | None:
    """None unless the node is of a static NodePool."""
    pool = _as_imported(entry, node.labels.get(NODE_POOL_LABEL, ""))
    if (replicas := pool.replicas) is None:
        return None
    # The only limit that a static pool may have is on its number of nodes.
    most = amounts(pool.limits).get("nodes", replicas + more)
    spec = {
        "replicas": replicas + more,
        "limits": pool.limits | ({"nodes": str(replicas + more)} if most < replicas + more else {}),
    }

    def emulate(data: Data) -> None:
        add_nodes(data)
        _record(entry, pool.name, spec, data)

    before = _manifest(pool, replicas=replicas, limits=pool.limits)
    return Patch.between(entry, before, _manifest(pool, **spec), emulate=emulate)


def keeping_empty_nodes(entry: Cluster, name: str, seconds: int) -> Patch | None:
    """None if the NodePool already keeps them for so long."""
    pool, groups = _as_imported(entry, name), _groups_of(entry, name)
    if isinstance(now := _scale(groups[0]).consolidate_after, str) or now is None or now >= seconds:
        return None
    old, new = format_duration(now), format_duration(seconds)
    emulate = partial(_set_scale, entry, {group.name: {"consolidateAfter": new} for group in groups})
    before, after = (_manifest(pool, disruption={"consolidateAfter": each}) for each in (old, new))
    return Patch.between(entry, before, after, emulate=emulate)
