"""What a system gives to real runs, Kubernetes' own components, and which of all these a fleet needs."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from towtank import registry
from towtank.actors.real.control_plane import JOB_MANAGED_BY
from towtank.actors.real.scheduler_log import SchedulerTranslator
from towtank.clusters.fleet import actions
from towtank.clusters.fleet.spec import ClusterSpec, FleetSpec
from towtank.clusters.kube.objects import Object, Pod, PodTemplate, PriorityClass, ResourceQuota
from towtank.clusters.kube.objects.pod import DEFAULT_SCHEDULER
from towtank.manifests.pods import class_for
from towtank.running.real.cluster import Component, RealCluster
from towtank.running.real.jobs import pods_of
from towtank.running.real.objects import Marks
from towtank.scenario.tuning import fit_config

KUBERNETES_PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")
# The model's kinds that every real cluster holds, in an order in which they can be created.
KUBERNETES_KINDS = (
    "Namespace",
    "ServiceAccount",
    "PriorityClass",
    "PersistentVolumeClaim",
    "Node",
    "Job",
    "Pod",
    "ResourceQuota",
)
GARBAGE_COLLECTOR = "garbage-collector-controller"
JOB_CONTROLLERS = ("job-controller", "ttl-after-finished-controller", GARBAGE_COLLECTOR)
# Each controller logs that the caches of this name are synced when it starts to work.
_CACHES = {
    GARBAGE_COLLECTOR: "garbage collector",
    "job-controller": "job",
    "ttl-after-finished-controller": "TTL after finished",
    "resourcequota-controller": "resource quota",
}
_NEVER = 10 * 365 * 86_400


class RealSystem(Marks):
    """A system's real programs in one run. Only the clusters that have the system are passed to it."""

    # All of its components, and where a user gets their programs.
    components: ClassVar[Sequence[type[Component]]] = ()
    how_to_get: ClassVar[str]
    # The model's kinds that it adds to a real cluster, which are watched, in an order in which they can be created.
    kinds: ClassVar[Sequence[str]] = ()
    # The model's kinds that its programs read from a file.
    file_kinds: ClassVar[Sequence[str]] = ()
    # Whether its programs in a source call the targets, and if the model's API cannot serve those calls, why not.
    uses_links: ClassVar[bool] = False
    needs_real_targets: ClassVar[str] = ""
    # The switches and settings that it honours, besides the operator's settings.
    honoured: ClassVar[Collection[str]] = ()
    # The settings and the classes that the model uses only in a target, which a real source need not honour.
    target_settings: ClassVar[Collection[str]] = ()
    target_classes: ClassVar[Collection[type]] = ()

    def __init__(self, fleet: FleetSpec, templates: Sequence[tuple[str, PodTemplate]]) -> None:
        """`templates` are those of the workload, each with the cluster to which it is submitted."""
        self.fleet, self.templates = fleet, templates

    @property
    def is_used(self) -> bool:
        """A system that would have nothing to do is not started, and its programs need not exist."""
        return True

    def schedules(self, template: PodTemplate) -> bool:
        """Whether it takes such a pod away from the default scheduler of the cluster to which it is submitted."""
        return False

    def needed(self, cluster: ClusterSpec) -> list[Component]:
        """The components that it has work for in this cluster, in the order in which they start."""
        return [component() for component in self.components]

    def controllers(self, cluster: ClusterSpec) -> list[str]:
        """The controllers of kube-controller-manager that it relies on in this cluster."""
        return []

    def marks(self, cluster: ClusterSpec) -> Marks:
        """It is asked once for each cluster."""
        return self

    def refusals(self, cluster: ClusterSpec, objects: Sequence[Object]) -> Iterator[str]:
        """Its own reasons why this cluster cannot be real. `objects` are all that the cluster ever has."""
        return iter(())

    def check_files(self, programs: Path) -> None:
        """Raises InputError if the folder lacks something that it needs besides its programs."""

    async def define_kinds(self, cluster: RealCluster) -> None:
        """Create its CustomResourceDefinitions and wait until they are served. The scenario's objects come next."""

    async def configure(self, cluster: RealCluster) -> None:
        """Create what its programs must find when they start. The cluster has its `kubeconfigs` by now."""

    async def wait_until_ready(self, cluster: RealCluster) -> None:
        """Wait until the cluster can take its first pod. The components of every cluster run by now."""


class Scheduler(Component):
    """kube-scheduler with the operator's settings. A system's own scheduler changes the profile."""

    name, program = "default-scheduler", "kube-scheduler"
    translator: ClassVar[type[SchedulerTranslator]] = SchedulerTranslator
    # What it logs, at verbosity 3, when it starts to schedule.
    READY = "Handlers synced"

    def profile(self, cluster: RealCluster) -> dict[str, Any]:
        fit = fit_config(cluster.settings.scoring_strategy, cluster.settings.scoring_resources)
        return {"schedulerName": DEFAULT_SCHEDULER, "pluginConfig": [fit]}

    def unschedulable_timeout(self, cluster: RealCluster) -> float:
        return cluster.settings.unschedulable_timeout

    def arguments(self, cluster: RealCluster) -> list[str]:
        settings, timeout = cluster.settings, self.unschedulable_timeout(cluster)
        client = {"kubeconfig": cluster.kubeconfig, "qps": settings.scheduler_qps, "burst": settings.scheduler_burst}
        config = {
            "clientConnection": client,
            "parallelism": settings.parallelism,
            "percentageOfNodesToScore": settings.percentage_of_nodes_to_score,
            "podInitialBackoffSeconds": round(settings.initial_backoff),
            "podMaxBackoffSeconds": round(settings.max_backoff),
            "profiles": [self.profile(cluster)],
        }
        return [
            *cluster.plane.write_scheduler_config(self.name, config),
            f"--pod-max-in-unschedulable-pods-duration={_NEVER if math.isinf(timeout) else timeout:f}s",
            f"--vmodule={self.translator.VMODULE}",
        ]

    async def wait_until_ready(self, cluster: RealCluster) -> None:
        await cluster.until_logged(self.name, self.READY)


class ControllerManager(Component):
    name, program = "garbage-collector", "kube-controller-manager"

    def __init__(self, controllers: Sequence[str] = ()) -> None:
        self._controllers = controllers

    def arguments(self, cluster: RealCluster) -> list[str]:
        flags = [f"--kubeconfig={cluster.kubeconfig}", f"--controllers={','.join(self._controllers)}"]
        return [*flags, JOB_MANAGED_BY, "--leader-elect=false", "--secure-port=0"]

    async def wait_until_ready(self, cluster: RealCluster) -> None:
        for controller in self._controllers:
            await cluster.until_logged(self.name, f"Caches are synced for {_CACHES[controller]}")


class Needs:
    """What a fleet asks of its real clusters."""

    def __init__(self, fleet: FleetSpec) -> None:
        self.fleet = fleet
        # Each distinct template, with the cluster to which it is submitted.
        distinct = {
            (group.cluster, id(each.template)): each.template for group in fleet.workload for each in group.arrivals
        }
        self._templates: list[tuple[str, PodTemplate]] = [(cluster, each) for (cluster, _), each in distinct.items()]
        # Every system that has real programs, and those of them that this fleet has work for.
        self.known = {name: part(fleet, self._templates) for name, part in registry.parts("real", RealSystem).items()}
        installed = {name for cluster in fleet.clusters for name in cluster.systems}
        self.systems = {name: each for name, each in self.known.items() if name in installed and each.is_used}
        # The links over which real programs call.
        self.links = fleet.links if any(system.uses_links for system in self.systems.values()) else ()

    @cached_property
    def priority_classes(self) -> list[PriorityClass]:
        """Every cluster gets these, so that a bare priority means the same in all of them."""
        residents = (each for cluster in self.fleet.clusters for each in self.objects(cluster) if isinstance(each, Pod))
        specs = [*(template.spec for _, template in self._templates), *(pod.spec for pod in residents)]
        return list({each.name: each for spec in specs if (each := class_for(spec)) is not None}.values())

    def actions(self, cluster: str) -> Iterator[tuple[float, actions.Action]]:
        return ((due, action) for due, action in self.fleet.timeline if action.cluster == cluster)

    def objects(self, cluster: ClusterSpec) -> list[Object]:
        """All that the cluster ever has, from the start or by an event."""
        later = (action.objects for _, action in self.actions(cluster.name) if isinstance(action, actions.Create))
        return [*cluster.objects, *(thing for objects in later for thing in objects)]

    def has_faults(self, cluster: str) -> bool:
        return any(isinstance(action, actions.StartFault | actions.BreakWatches) for _, action in self.actions(cluster))

    def systems_of(self, cluster: ClusterSpec) -> list[RealSystem]:
        return [system for name, system in self.systems.items() if cluster.has(name)]

    def kinds(self, cluster: ClusterSpec) -> list[str]:
        return [*KUBERNETES_KINDS, *(kind for system in self.systems_of(cluster) for kind in system.kinds)]

    def components(self, cluster: ClusterSpec) -> list[Component]:
        """Each takes memory and time to start, so one that would have nothing to do is left out."""
        systems = self.systems_of(cluster)
        components: list[Component] = []
        submitted = (template for at, template in self._templates if at == cluster.name)
        if any(not any(system.schedules(template) for system in systems) for template in submitted):
            components.append(Scheduler())
        controllers = [name for system in systems for name in system.controllers(cluster)]
        if any(isinstance(thing, ResourceQuota) for thing in self.objects(cluster)):
            controllers.append("resourcequota-controller")
        groups = (group for group in self.fleet.workload if group.cluster == cluster.name)
        if any(pods_of(arrival) for group in groups for arrival in group.arrivals):
            controllers += JOB_CONTROLLERS
        if controllers:
            components.append(ControllerManager(list(dict.fromkeys(controllers))))
        return components + [component for system in systems for component in system.needed(cluster)]
