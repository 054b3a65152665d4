"""The Topology kind, what a pod set asks of it, and what it is given."""

from collections.abc import Mapping

from msgspec.structs import asdict

from towtank.clusters.kube.objects import ClusterObject, Value

# This is the reason for the eviction of a Workload whose failed nodes cannot be replaced.
NODE_FAILURES = "NodeFailures"

# With these, a flavour does not suit a pod set.
FLAVOR_WITHOUT_TOPOLOGY, FLAVOR_NEEDS_TOPOLOGY = "FlavorWithoutTopology", "FlavorNeedsTopology"
TOPOLOGY_UNKNOWN, LEVEL_MISSING = "TopologyUnknown", "LevelMissing"
# With these, the flavours that a pod set got do not name one topology.
NO_TOPOLOGIES, NO_TOPOLOGY_FLAVOR, SEVERAL_FLAVORS = "NoTopologies", "NoTopologyFlavor", "SeveralTopologyFlavors"
# With these, the request has no level, or its levels are not in the topology's order.
NO_LEVEL, SLICE_ABOVE_POD_SET, LAYER_OUT_OF_ORDER = "NoLevel", "SliceAbovePodSet", "LayerOutOfOrder"
# Fewer pods are left than make one slice. Upstream assigns them no domain, and the API server refuses that admission.
LESS_THAN_A_SLICE = "LessThanASlice"
# With these, the nodes have no room.
NO_DOMAINS, NO_ROOM, NO_ROOM_IN_LAYERS = "NoDomains", "NoRoom", "NoRoomInLayers"
# With these, a failed node cannot be replaced.
STALE_DOMAIN, NO_REPLACEMENT = "StaleDomain", "NoReplacement"

_WORDS = {
    FLAVOR_WITHOUT_TOPOLOGY: 'Flavor "{flavor}" does not support TopologyAwareScheduling',
    FLAVOR_NEEDS_TOPOLOGY: 'Flavor "{flavor}" supports only TopologyAwareScheduling',
    TOPOLOGY_UNKNOWN: 'Flavor "{flavor}" information missing in TAS cache',
    LEVEL_MISSING: 'Flavor "{flavor}" does not contain the requested level',
    NO_TOPOLOGIES: "workload requires Topology, but there is no TAS cache information",
    NO_TOPOLOGY_FLAVOR: "no TAS flavor assigned",
    SEVERAL_FLAVORS: "more than one TAS flavor assigned: {listed}",
    NO_LEVEL: "topology level not specified",
    SLICE_ABOVE_POD_SET: "podset slice topology {names[0]} is above the podset topology {names[1]}",
    LAYER_OUT_OF_ORDER: "additional slice layer topology {names[0]} must be at a lower level than {names[1]}",
    LESS_THAN_A_SLICE: "the pods that are left do not fill one slice at level: {listed}",
    NO_DOMAINS: "no topology domains at level: {listed}",
    STALE_DOMAIN: "Cannot replace the node, because the existing topologyAssignment is invalid, as it contains the "
    "stale domain {listed}",
    NO_REPLACEMENT: "cannot find replacement assignment for unhealthy node: {listed}",
}


class Topology(ClusterObject, frozen=True, kw_only=True):
    # These are the keys of node labels, from the widest level to the narrowest.
    levels: tuple[str, ...] = ()


class SliceConstraint(Value, frozen=True):
    level: str
    size: int


class TopologyRequest(Value, frozen=True):
    """One that names no level and is not unconstrained suits no flavour."""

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


class Shortfall(Value, frozen=True):
    """Only `fit` of the `wanted` slices of `size` pods have room, each within one domain of `level`."""

    level: str
    size: int
    fit: int
    wanted: int


class TopologyFailure(Value, frozen=True):
    """Why a pod set got no domains. Each code fills only the fields that its sentence has, and the first three."""

    code: str
    pod_set: str = ""
    flavor: str = ""
    topology: str = ""
    # These are the flavours, levels or nodes that the sentence names.
    names: tuple[str, ...] = ()
    # There is one for each layer of slices. Without slices, each pod counts as one.
    shortfalls: tuple[Shortfall, ...] = ()
    # The topology has this many leaves. By cause, so many of them could not take a single pod.
    nodes: int = 0
    excluded: Mapping[str, int] = {}

    @property
    def words(self) -> str:
        if self.code in _WORDS:
            return _WORDS[self.code].format(**asdict(self), listed=", ".join(self.names))
        first = self.shortfalls[0]
        unit = "pod" if first.size == 1 else "slice"
        if self.code == NO_ROOM_IN_LAYERS:
            layers = (f"; {each.fit}/{each.wanted} slice(s) fit on level {each.level}" for each in self.shortfalls)
            verdict = f"doesn't allow to fit{''.join(layers)}"
        elif first.fit:
            verdict = f"allows to fit only {first.fit} out of {first.wanted} {unit}(s)"
        else:
            verdict = f"doesn't allow to fit any of {first.wanted} {unit}(s)"
        if causes := sorted(f"{cause}: {count}" for cause, count in self.excluded.items()):
            verdict += f". Total nodes: {self.nodes}; excluded: {', '.join(causes)}"
        return f'topology "{self.topology}" {verdict}'
