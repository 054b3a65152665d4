"""The Topology kind, what a pod set asks of it, and what it is given."""

from towtank.clusters.kube.objects import ClusterObject, Value


class Topology(ClusterObject, frozen=True, kw_only=True):
    # These are the keys of node labels, from the widest level to the narrowest.
    levels: tuple[str, ...] = ()


class SliceConstraint(Value, frozen=True):
    level: str
    size: int


class TopologyRequest(Value, frozen=True):
    required: str = ""
    preferred: str = ""
    unconstrained: bool = False
    # Each slice of so many pods stays within one domain. The widest layer of slices comes first.
    slices: tuple[SliceConstraint, ...] = ()
    # The pod sets that share this name get one flavour and one domain.
    group: str = ""


class DomainAssignment(Value, frozen=True):
    # It has a value for each of the assignment's levels.
    values: tuple[str, ...]
    count: int


class TopologyAssignment(Value, frozen=True):
    levels: tuple[str, ...]
    domains: tuple[DomainAssignment, ...]
