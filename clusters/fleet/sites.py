"""Where a fleet's components run."""

from typing import NamedTuple

from towtank.clusters.fleet.registry import SYSTEMS

CONTROL_PLANE = "cluster"
DETACHABLE = [component for system in SYSTEMS.values() for component in system.detachable]


class Site(NamedTuple):
    """The smallest part of a fleet that can be given to an actor."""

    # A detachable component, or CONTROL_PLANE for a cluster's API server and all its other components.
    role: str
    cluster: str


def site_of(address: str) -> Site:
    """An API server's address is its cluster's name, and a component's is `cluster/component`."""
    cluster, _, component = address.partition("/")
    component = component.partition("/")[0]
    return Site(component if component in DETACHABLE else CONTROL_PLANE, cluster)
