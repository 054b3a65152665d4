"""Where a fleet's components run."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.sim.loop import OWN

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


def ranking(clusters: Iterable[str]) -> Callable[[str, str], int]:
    """The rank at an address of a sender's messages. Other sites rank by cluster, and within one by role."""
    roles = [CONTROL_PLANE, *DETACHABLE]
    first_ranks = {cluster: OWN + 1 + place * len(roles) for place, cluster in enumerate(clusters)}

    def rank(address: str, sender: str) -> int:
        site = site_of(sender)
        if site == site_of(address) or site.cluster not in first_ranks:
            return OWN
        return first_ranks[site.cluster] + roles.index(site.role)

    return rank
