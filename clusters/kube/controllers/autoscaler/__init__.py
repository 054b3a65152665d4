"""Nodes that come and go, by the rules and defaults of Cluster Autoscaler. It never moves a running pod."""

from towtank.clusters.kube.controllers.autoscaler.cloud import GROUP_LABEL, NodeGroup, Orders, SpotReclaimer, group_node
from towtank.clusters.kube.controllers.autoscaler.loop import Autoscaler

__all__ = ["GROUP_LABEL", "Autoscaler", "NodeGroup", "Orders", "SpotReclaimer", "group_node"]
