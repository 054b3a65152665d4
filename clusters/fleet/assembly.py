"""Puts one cluster together from Kubernetes' own components, its systems' and the user's."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

from towtank.clusters.fleet.actions import Create
from towtank.clusters.fleet.extensions import building
from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.fleet.sites import CONTROL_PLANE, DETACHABLE, Site
from towtank.clusters.fleet.spec import ClusterSpec, FleetSpec
from towtank.clusters.fleet.switches import picks_of
from towtank.clusters.kube import log
from towtank.clusters.kube.controllers.autoscaler import Autoscaler, NodeGroup, Orders, SpotReclaimer
from towtank.clusters.kube.controllers.autoscaler.cloud import group_node
from towtank.clusters.kube.controllers.kubelet import Kubelet
from towtank.clusters.kube.controllers.workload import Submitter
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Object, PodTemplate
from towtank.clusters.kube.objects.kinds import ProvisioningConfig
from towtank.clusters.kube.objects.pod import DEFAULT_SCHEDULER
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.plugins.ledger import Ledger
from towtank.clusters.kube.scheduler.scheduler import Profile, Scheduler
from towtank.clusters.kube.scheduler.search import Extender, NodeSearch
from towtank.clusters.kube.settings import KubeSettings
from towtank.clusters.systems.system import Start


def component_names(fleet: FleetSpec, cluster: ClusterSpec) -> list[str]:
    return list(Assembly(fleet, cluster, []).components())


def sites_of(fleet: FleetSpec) -> list[Site]:
    return [
        Site(role, cluster.name)
        for cluster in fleet.clusters
        for role in (CONTROL_PLANE, *(name for name in component_names(fleet, cluster) if name in DETACHABLE))
    ]


class Assembly:
    """What a cluster is made of, and the little that outlives a restart. Systems know it as a `Cluster`."""

    def __init__(self, fleet: FleetSpec, spec: ClusterSpec, links: Sequence[Link]) -> None:
        self._fleet, self.spec = fleet, spec
        self.name, self.is_source, self.is_target, self.seed = spec.name, spec.is_source, spec.is_target, fleet.seed
        self.settings: KubeSettings = spec.settings or fleet.settings
        self.picks = picks_of(fleet.switches)
        self.links = list(links)
        self.extender, self._orders = Extender(), Orders()
        self._groups = [group for group in fleet.workload if group.cluster == spec.name]
        self.systems = [SYSTEMS[name](self) for name in spec.systems]

    def components(self) -> dict[str, Start]:
        components: dict[str, Start] = {"default-scheduler": self._start_default_scheduler, "kubelet": Kubelet}
        for system in self.systems:
            components |= system.components()
        if (serves_requests := self._has_provisioning()) or self.spec.node_groups:
            components["autoscaler"] = partial(
                Autoscaler, groups=self.spec.node_groups, orders=self._orders, serves_requests=serves_requests
            )
        if self.spec.spot:
            components["spot-reclaimer"] = SpotReclaimer
        if building.has_controllers(self._fleet, self.name):
            components[building.CONTROLLERS] = partial(building.start_controllers, self._fleet)
        if self._groups:
            components["workload"] = partial(Submitter, groups=self._groups)
        return components

    def start(self, component: Start, process: Process) -> None:
        process.picks.update(self.picks | building.replacements(self._fleet, process))
        component(process)

    def first_objects_of(self, cluster: str) -> Sequence[Object]:
        return self._fleet.by_name[cluster].objects

    def node_groups_of(self, cluster: str) -> Sequence[NodeGroup]:
        return self._fleet.by_name[cluster].node_groups

    def templates(self) -> Iterable[PodTemplate]:
        return (each for group in self._groups for arrival in group.arrivals for each in arrival.templates)

    def start_scheduler(self, handle: Handle, profile: Profile) -> None:
        plugins = [*profile.plugins, *building.added_plugins(self._fleet, handle)]
        Scheduler(handle, replace(profile, plugins=plugins), self.extender)

    def node_profile(self, handle: Handle, plugins: Sequence[Plugin] = ()) -> Profile:
        ledger = [handle.build(Ledger)] if self.spec.ledger else []
        return Profile([*ledger, *plugins], NodeSearch(handle), self.settings.unschedulable_timeout)

    def _has_provisioning(self) -> bool:
        if not self.systems:
            return False
        later = (action for _, action in self._fleet.timeline if action.cluster == self.name)
        created = (thing for action in later if isinstance(action, Create) for thing in action.objects)
        return any(isinstance(thing, ProvisioningConfig) for thing in chain(self.spec.objects, created))

    def _start_default_scheduler(self, process: Process) -> None:
        packs, groups = self.settings.scoring_strategy == "MostAllocated", self.spec.node_groups
        if packs or groups:
            packed = tuple(name for name, _ in self.settings.scoring_resources) if packs else ()
            limits = [
                log.GroupLimit(group_node(each.template, 0), each.name, each.maximum, each.is_node_pool)
                for each in groups
            ]
            process.log(log.NodesConfigured(max(0.0, process.clock.now), self.name, packed, tuple(limits)))
        handle = Handle(process, "default", DEFAULT_SCHEDULER)
        self.start_scheduler(handle, self.node_profile(handle))
