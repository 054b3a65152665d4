"""Whether a pod would pass Filter on a node, by the scheduler's own rules about one pod and one node."""

from collections.abc import Iterable

from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugins.node_resources import shortages
from towtank.clusters.kube.scheduler.plugins.node_unschedulable import CORDON

# The plugins whose rules `fits` applies.
PLUGINS = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodeResourcesFit")


def excluded_by(pod: Pod, node: Node) -> str:
    """The plugin that keeps the pod off the node whatever room it has, or "" if none does."""
    placement = pod.spec.placement
    if not placement.selects(node.name, node.labels):
        return "NodeAffinity"
    if node.unschedulable and placement.untolerated((CORDON,)) is not None:
        return "NodeUnschedulable"
    return "" if placement.untolerated(node.taints) is None else "TaintToleration"


def may_use(pod: Pod, node: Node) -> bool:
    return not excluded_by(pod, node)


def short_resources(pod: Pod, info: NodeInfo) -> list[str]:
    """The names of the resources that the node has too little of left."""
    reasons = shortages(pod, info)
    return [reason.rpartition(" ")[2] for reason in reasons]


def absent_resources(pod: Pod, node: Node) -> list[str]:
    """The resources that the pod requests and the node has none of at all."""
    return [name for name, amount in pod.spec.requests.items() if amount and not node.allocatable.get(name)]


def fits(pod: Pod, info: NodeInfo) -> bool:
    return not shortages(pod, info) and may_use(pod, info.node)


def how_many_fit(pod: Pod, nodes: Iterable[NodeInfo]) -> int:
    """How many such pods the nodes have room for, beside those that they have."""
    needs = {name: amount for name, amount in pod.spec.requests.items() if amount}
    return sum(
        min(
            [
                info.node.allocatable.get("pods", 0) - len(info.pods),
                *((info.node.allocatable[name] - info.requested.get(name, 0)) // each for name, each in needs.items()),
            ]
        )
        for info in nodes
        if not info.node.virtual and fits(pod, info)
    )


def depends_on_other_pods(pod: Pod) -> bool:
    """Whether it has a required rule that relates it to other pods, which `fits` does not apply."""
    placement = pod.spec.placement
    if not (placement.affinity or placement.anti_affinity or placement.spread):
        return bool(pod.spec.host_ports)
    return (
        bool(pod.spec.host_ports)
        or not all(term.weight for term in (*placement.affinity, *placement.anti_affinity))
        or any(constraint.required for constraint in placement.spread)
    )
