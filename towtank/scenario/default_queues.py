"""The queues that towtank supplies to a fleet that has none at all, so that it can run under MultiKueue."""

from collections import Counter
from collections.abc import Iterable, Sequence

from towtank.clusters.kube.controllers.autoscaler import GROUP_LABEL, NodeGroup
from towtank.clusters.kube.objects import Node, Object, Pod, Resources, Taint
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.systems.kueue.objects import ClusterQueue, Flavor, LocalQueue, Preemption

DEFAULT_QUEUE = "default"
_UNLIMITED = 2**60

_NodeSort = tuple[tuple[tuple[str, str], ...], tuple[Taint, ...]]


def queue_names(objects: Iterable[Object], namespace: str | None = None) -> list[str]:
    """What jobs in a namespace, or in any, may give as their queue."""
    return [
        thing.name
        for thing in objects
        if (isinstance(thing, ClusterQueue) and not thing.needs_local_queue)
        or (isinstance(thing, LocalQueue) and namespace in (None, thing.namespace))
    ]


def unlimited_queue(name: str, resources: Iterable[str]) -> ClusterQueue:
    return ClusterQueue(name=name, quota=dict.fromkeys(resources, _UNLIMITED))


def queue_of_all_nodes(name: str, objects: Sequence[Object], groups: Sequence[NodeGroup]) -> ClusterQueue:
    """A flavour for each sort of node, with what all such nodes have free once the autoscaler has added all it may."""
    room: dict[_NodeSort, Counter[str]] = {}

    def add(node: Node, amounts: Resources, times: int) -> None:
        labels = tuple(sorted(item for item in node.labels.items() if item[0] not in (HOSTNAME, GROUP_LABEL)))
        sort = room.setdefault((labels, node.taints), Counter())
        sort.update({resource: amount * times for resource, amount in amounts.items()})

    nodes = {thing.name: thing for thing in objects if isinstance(thing, Node)}
    for node in nodes.values():
        if GROUP_LABEL not in node.labels:
            add(node, node.allocatable, 1)
    for group in groups:
        add(group.template, group.template.allocatable, group.maximum)
    for pod in objects:
        if isinstance(pod, Pod) and pod.spec.run_for is None:
            add(nodes[pod.node], {**pod.spec.requests, "pods": 1}, -1)
    resources = list(dict.fromkeys(resource for free in room.values() for resource in free))
    flavors = tuple(
        Flavor(
            f"nodes-{index}",
            {resource: min(max(0, free[resource]), _UNLIMITED) for resource in resources},
            node_labels=dict(labels),
            node_taints=taints,
        )
        for index, ((labels, taints), free) in enumerate(room.items())
    )
    # Without a flavour, a pod that asks for nothing would be admitted where there is no node.
    return ClusterQueue(
        name=name, quota={} if flavors else {"pods": 0}, flavors=flavors, preemption=Preemption("LowerPriority")
    )
