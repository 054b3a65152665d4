"""The default profile, in upstream's order.

NodeName is left out: it checks `spec.nodeName`, and a pod that has one never reaches the queue.
"""

from collections.abc import Sequence

from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.plugins.default_binder import DefaultBinder
from towtank.clusters.kube.scheduler.plugins.default_preemption import DefaultPreemption
from towtank.clusters.kube.scheduler.plugins.image_locality import ImageLocality
from towtank.clusters.kube.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from towtank.clusters.kube.scheduler.plugins.node_affinity import NodeAffinity
from towtank.clusters.kube.scheduler.plugins.node_ports import NodePorts
from towtank.clusters.kube.scheduler.plugins.node_resources import NodeResourcesBalancedAllocation, NodeResourcesFit
from towtank.clusters.kube.scheduler.plugins.node_unschedulable import NodeUnschedulable
from towtank.clusters.kube.scheduler.plugins.pod_topology_spread import PodTopologySpread
from towtank.clusters.kube.scheduler.plugins.scheduling_gates import SchedulingGates
from towtank.clusters.kube.scheduler.plugins.taint_toleration import TaintToleration
from towtank.clusters.kube.scheduler.plugins.volume_restrictions import VolumeRestrictions

_BEFORE_OTHERS: tuple[type[Plugin], ...] = (
    SchedulingGates,
    NodeUnschedulable,
    TaintToleration,
    NodeAffinity,
    NodePorts,
    NodeResourcesFit,
    VolumeRestrictions,
    PodTopologySpread,
    InterPodAffinity,
    DefaultPreemption,
    NodeResourcesBalancedAllocation,
    ImageLocality,
)
DEFAULT_PLUGINS = (*_BEFORE_OTHERS, DefaultBinder)


def with_defaults(handle: Handle, added: Sequence[Plugin]) -> list[Plugin]:
    """`added` run after the default plugins, but get the first chance to bind."""
    return [*map(handle.build, _BEFORE_OTHERS), *added, handle.build(DefaultBinder)]
