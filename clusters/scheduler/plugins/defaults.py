"""The default profile, in upstream's order."""

from collections.abc import Sequence

from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import Plugin
from clusters.scheduler.plugins.default_binder import DefaultBinder
from clusters.scheduler.plugins.node_affinity import NodeAffinity
from clusters.scheduler.plugins.node_resources import NodeResourcesBalancedAllocation, NodeResourcesFit
from clusters.scheduler.plugins.node_unschedulable import NodeUnschedulable
from clusters.scheduler.plugins.scheduling_gates import SchedulingGates
from clusters.scheduler.plugins.taint_toleration import TaintToleration


def with_defaults(handle: Handle, strategy: str, added: Sequence[Plugin]) -> list[Plugin]:
    """`added` run after the default plugins, but get the first chance to bind."""
    return [
        SchedulingGates(handle),
        NodeUnschedulable(handle),
        TaintToleration(handle),
        NodeAffinity(handle),
        NodeResourcesFit(handle, strategy),
        NodeResourcesBalancedAllocation(handle),
        *added,
        DefaultBinder(handle),
    ]
