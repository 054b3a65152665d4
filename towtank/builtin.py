"""The built-in classes that a user may subclass and replace, and the types that they are handed."""

from towtank.clusters.kube.objects import Condition, PodStatus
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
from towtank.clusters.systems.admiralty.candidate import CandidatePlugin
from towtank.clusters.systems.admiralty.chaperon import ChaperonController
from towtank.clusters.systems.admiralty.feedback import FeedbackController
from towtank.clusters.systems.admiralty.proxy.handle import ProxyHandle, Target
from towtank.clusters.systems.admiralty.proxy.plugin import (
    FilterVerdict,
    PreBindVerdict,
    ProxyFilter,
    ProxyPlugin,
    ProxyPostBind,
    ProxyPreBind,
    ProxyReserve,
)
from towtank.clusters.systems.admiralty.wait import Wait

__all__ = [
    "CandidatePlugin",
    "ChaperonController",
    "Condition",
    "DefaultBinder",
    "DefaultPreemption",
    "FeedbackController",
    "FilterVerdict",
    "ImageLocality",
    "InterPodAffinity",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesBalancedAllocation",
    "NodeResourcesFit",
    "NodeUnschedulable",
    "PodStatus",
    "PodTopologySpread",
    "PreBindVerdict",
    "ProxyFilter",
    "ProxyHandle",
    "ProxyPlugin",
    "ProxyPostBind",
    "ProxyPreBind",
    "ProxyReserve",
    "SchedulingGates",
    "TaintToleration",
    "Target",
    "VolumeRestrictions",
    "Wait",
]
