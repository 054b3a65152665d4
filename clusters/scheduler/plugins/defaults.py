"""The default profile, in upstream's order.

NodeName is left out: it checks `spec.nodeName`, and a pod that has one never reaches the queue.
"""

from collections.abc import Sequence

from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import Plugin
from clusters.scheduler.plugins.default_binder import DefaultBinder
from clusters.scheduler.plugins.default_preemption import DefaultPreemption
from clusters.scheduler.plugins.image_locality import ImageLocality
from clusters.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from clusters.scheduler.plugins.node_affinity import NodeAffinity
from clusters.scheduler.plugins.node_ports import NodePorts
from clusters.scheduler.plugins.node_resources import NodeResourcesBalancedAllocation, NodeResourcesFit
from clusters.scheduler.plugins.node_unschedulable import NodeUnschedulable
from clusters.scheduler.plugins.pod_topology_spread import PodTopologySpread
from clusters.scheduler.plugins.scheduling_gates import SchedulingGates
from clusters.scheduler.plugins.taint_toleration import TaintToleration
from clusters.scheduler.plugins.volume_restrictions import VolumeRestrictions


def with_defaults(handle: Handle, strategy: str, added: Sequence[Plugin]) -> list[Plugin]:
    """`added` run after the default plugins, but get the first chance to bind."""
    return [
        SchedulingGates(handle),
        NodeUnschedulable(handle),
        TaintToleration(handle),
        NodeAffinity(handle),
        NodePorts(handle),
        NodeResourcesFit(handle, strategy),
        VolumeRestrictions(handle),
        PodTopologySpread(handle),
        InterPodAffinity(handle),
        DefaultPreemption(handle),
        NodeResourcesBalancedAllocation(handle),
        ImageLocality(handle),
        *added,
        DefaultBinder(handle),
    ]
