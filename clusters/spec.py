"""A fleet as plain, serialisable data: all that a host needs to build its share of the components."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

from clusters.actions import Action
from clusters.objects import AnyObject, Node, PodTemplate
from clusters.settings import Settings
from clusters.topology import Link, Site


class NodeGroup(Struct, frozen=True):
    """Nodes that the autoscaler adds and removes. They are named after the template: `gpu-0`, `gpu-1`."""

    template: Node
    minimum: int
    maximum: int
    provisioning_time: float


class ClusterSpec(Struct, frozen=True):
    name: str
    # What exists when the run starts.
    objects: tuple[AnyObject, ...] = ()
    is_source: bool = False
    is_target: bool = False
    node_groups: tuple[NodeGroup, ...] = ()
    kueue: bool = False
    ledger: bool = False


class Arrival(Struct, frozen=True, gc=False):
    # Counted from the start of the run, or from when the group's predecessors finished.
    at: float
    name: str
    template: PodTemplate
    # What results call this sort of pod: the group's name, or its entry in a mix.
    group: str


class PodGroup(Struct, frozen=True):
    name: str
    # Where its pods are submitted.
    cluster: str
    arrivals: tuple[Arrival, ...]
    # A pod that is lost before it finishes is replaced, as by a Deployment or a Job.
    replaces: bool = False
    # How many may be unfinished at once; zero for all.
    parallelism: int = 0
    # Each pod waits for the one before it to run, as in a StatefulSet.
    ordered: bool = False
    after: tuple[str, ...] = ()
    workflow: str = ""
    # How long a finished pod is kept; None for good.
    keep_finished: float | None = None


class Extension(Struct, frozen=True):
    """A user's scheduler plugin or controller."""

    # `module:attribute`.
    reference: str
    role: Literal["proxy", "candidate", "default", "controller"]
    # Empty for every cluster that has the role.
    clusters: tuple[str, ...] = ()
    arguments: Mapping[str, Any] = {}
    # Model seconds that one call of a plugin may wait.
    timeout: float = 90.0
    # When the run ends. A call that has waited for most of the run has hung too.
    until: float = math.inf


class FleetSpec(Struct, frozen=True):
    seed: int
    clusters: tuple[ClusterSpec, ...]
    links: tuple[Link, ...] = ()
    workload: tuple[PodGroup, ...] = ()
    timeline: tuple[tuple[float, Action], ...] = ()
    settings: Settings = Settings()
    switches: frozenset[str] = frozenset()
    extensions: tuple[Extension, ...] = ()
    # The text of users' own modules, by name, so that they reach machines that do not have the files.
    modules: Mapping[str, str] = {}

    @property
    def sites(self) -> list[Site]:
        return [
            *(Site("cluster", cluster.name) for cluster in self.clusters),
            *(Site("proxy-scheduler", cluster.name) for cluster in self.clusters if cluster.is_source),
            *(Site("candidate-scheduler", cluster.name) for cluster in self.clusters if cluster.is_target),
        ]

    @property
    def start(self) -> float:
        """Components start this long before time zero, so that the first pod meets warm caches."""
        farthest = max((link.latency for link in self.links), default=0.0)
        return -(0.5 + 2 * farthest + 2 * self.settings.read_time)
