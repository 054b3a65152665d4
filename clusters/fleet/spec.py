"""A fleet as plain, serialisable data: all that a host needs to build its share of the components."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.kinds import AnyObject
from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube.controllers.autoscaler import NodeGroup
from towtank.clusters.kube.controllers.workload import ArrivalGroup
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.settings import KubeSettings

if TYPE_CHECKING:
    # A system reads its own numbers through the `of` of its own class.
    Settings = KubeSettings
else:
    _OF_SYSTEMS = dict.fromkeys(each.settings_class for each in reversed(SYSTEMS.values()) if each.settings_class)

    @dataclass(frozen=True)
    class Settings(*_OF_SYSTEMS, KubeSettings):
        """Every number of the model."""


class ClusterSpec(Struct, frozen=True):
    name: str
    # What exists when the run starts.
    objects: tuple[AnyObject, ...] = ()
    is_source: bool = False
    is_target: bool = False
    node_groups: tuple[NodeGroup, ...] = ()
    # The names of the systems that are installed in it.
    systems: tuple[str, ...] = ()
    ledger: bool = False
    # Some of its nodes, now or later, are spot nodes.
    spot: bool = False
    # With None, the cluster has the fleet's settings.
    settings: Settings | None = None

    def has(self, system: str) -> bool:
        return system in self.systems


class Extension(Struct, frozen=True):
    """A user's scheduler plugin or controller."""

    # It is written `module:attribute`.
    reference: str
    # Where it runs, such as "proxy-scheduler" or "controllers".
    component: str
    # Empty for every cluster that has that component.
    clusters: tuple[str, ...] = ()
    arguments: Mapping[str, Any] = {}
    # Model seconds that one call of a plugin may wait.
    timeout: float = 90.0
    # When the run ends. A call that has waited for most of the run has hung too.
    until: float = math.inf
    # The name of the built-in class whose place it takes.
    replaces: str = ""


class FleetSpec(Struct, frozen=True, dict=True):
    seed: int
    clusters: tuple[ClusterSpec, ...]
    links: tuple[Link, ...] = ()
    workload: tuple[ArrivalGroup, ...] = ()
    timeline: tuple[tuple[float, Action], ...] = ()
    settings: Settings = Settings()
    switches: frozenset[str] = frozenset()
    extensions: tuple[Extension, ...] = ()
    # The text of users' own modules, by name, so that they reach machines that do not have the files.
    modules: Mapping[str, str] = {}

    @cached_property
    def by_name(self) -> dict[str, ClusterSpec]:
        return {cluster.name: cluster for cluster in self.clusters}

    @property
    def start(self) -> float:
        """Components start this long before time zero, so that the first pod meets warm caches."""
        farthest = max((link.latency for link in self.links), default=0.0)
        slowest = max((cluster.settings or self.settings).read_time for cluster in self.clusters)
        return -(0.5 + 2 * farthest + 2 * slowest)
