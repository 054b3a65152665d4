"""How clusters are linked, and where their components run."""

from typing import Literal, NamedTuple

from clusters.objects import Value
from clusters.objects.marks import PREFIX

LOOPBACK_LATENCY = 0.0005

# A cluster's API server and controllers always share a host. Admiralty's schedulers may be anywhere.
Role = Literal["cluster", "proxy-scheduler", "candidate-scheduler"]


class Link(Value, frozen=True):
    """A Target, or with no namespace a ClusterTarget."""

    source: str
    target: str
    namespace: str
    # One way.
    latency: float = LOOPBACK_LATENCY

    @property
    def virtual_node(self) -> str:
        return "-".join(filter(None, ("admiralty", self.namespace, self.target)))

    @property
    def finalizer(self) -> str:
        return PREFIX + "-".join(filter(None, (self.namespace, self.target)))

    @property
    def is_self(self) -> bool:
        return self.source == self.target

    def serves(self, namespace: str) -> bool:
        return self.namespace in ("", namespace)


class Site(NamedTuple):
    """The smallest part of a fleet that can be given to an actor."""

    role: Role
    cluster: str


def site_of(address: str) -> Site:
    """An API server's address is its cluster's name, and a component's is `cluster/component`."""
    cluster, _, component = address.partition("/")
    match component.partition("/")[0]:
        case "proxy-scheduler":
            return Site("proxy-scheduler", cluster)
        case "candidate-scheduler":
            return Site("candidate-scheduler", cluster)
    return Site("cluster", cluster)
