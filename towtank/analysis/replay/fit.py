"""Whether a pod would pass Filter on a node, by the scheduler's own rules about one pod and one node."""

from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugins.node_resources import shortages
from towtank.clusters.kube.scheduler.plugins.node_unschedulable import CORDON

# The plugins whose rules `fits` applies.
PLUGINS = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodeResourcesFit")


def may_use(pod: Pod, node: Node) -> bool:
    """Whether the pod's selectors and tolerations let it onto the node, room aside."""
    placement = pod.spec.placement
    return (
        placement.selects(node.name, node.labels)
        and placement.untolerated((*node.taints, CORDON) if node.unschedulable else node.taints) is None
    )


def fits(pod: Pod, info: NodeInfo) -> bool:
    return not shortages(pod, info) and may_use(pod, info.node)


def depends_on_other_pods(pod: Pod) -> bool:
    """Whether it has a required rule that relates it to other pods, which `fits` does not apply."""
    placement = pod.spec.placement
    return (
        bool(pod.spec.host_ports)
        or not all(term.weight for term in (*placement.affinity, *placement.anti_affinity))
        or any(constraint.required for constraint in placement.spread)
    )
