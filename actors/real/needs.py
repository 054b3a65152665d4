"""What a fleet asks of its real clusters."""

from collections.abc import Iterator
from functools import cached_property

from towtank.actors.real.admiralty import AGENT
from towtank.actors.real.manifests import class_for
from towtank.actors.real.schedulers import CANDIDATE, DEFAULT, PROXY
from towtank.clusters.fleet import actions
from towtank.clusters.fleet.spec import ClusterSpec, FleetSpec
from towtank.clusters.kube.objects import Object, Pod, PodTemplate, PriorityClass, ResourceQuota
from towtank.clusters.systems.admiralty import keys

COLLECTOR = "garbage-collector"
KUBERNETES_PROGRAMS = ("etcd", "kube-apiserver", "kube-scheduler", "kube-controller-manager")
ADMIRALTY_PROGRAMS = ("admiralty-agent", "admiralty-scheduler")
PROGRAM_OF = {
    DEFAULT: "kube-scheduler",
    COLLECTOR: "kube-controller-manager",
    AGENT: "admiralty-agent",
    PROXY: "admiralty-scheduler",
    CANDIDATE: "admiralty-scheduler",
}


class Needs:
    def __init__(self, fleet: FleetSpec) -> None:
        self.fleet = fleet
        # Each distinct template, with the cluster to which it is submitted.
        distinct = {
            (group.cluster, id(each.template)): each.template for group in fleet.workload for each in group.arrivals
        }
        self._templates: list[tuple[str, PodTemplate]] = [(cluster, each) for (cluster, _), each in distinct.items()]
        # Without a pod that asks for Admiralty, it is not started.
        self.admiralty = any(keys.ELECT in template.annotations for _, template in self._templates)

    @property
    def programs(self) -> tuple[str, ...]:
        return KUBERNETES_PROGRAMS + ADMIRALTY_PROGRAMS * self.admiralty

    @cached_property
    def priority_classes(self) -> list[PriorityClass]:
        """Every cluster gets these, so that a bare priority means the same in all of them."""
        residents = (thing for cluster in self.fleet.clusters for thing in cluster.objects if isinstance(thing, Pod))
        specs = [*(template.spec for _, template in self._templates), *(pod.spec for pod in residents)]
        return list({each.name: each for spec in specs if (each := class_for(spec)) is not None}.values())

    def actions(self, cluster: str) -> Iterator[tuple[float, actions.Action]]:
        return ((due, action) for due, action in self.fleet.timeline if action.cluster == cluster)

    def objects(self, cluster: ClusterSpec) -> list[Object]:
        """All that it ever has, from the start or by an event."""
        later = (action.objects for _, action in self.actions(cluster.name) if isinstance(action, actions.Create))
        return [*cluster.objects, *(thing for objects in later for thing in objects)]

    def has_faults(self, cluster: str) -> bool:
        return any(isinstance(action, actions.StartFault | actions.BreakWatches) for _, action in self.actions(cluster))

    def opted_in(self, cluster: str) -> list[str]:
        """The namespaces in which pods ask for Admiralty."""
        return sorted(
            {each.namespace for at, each in self._templates if at == cluster and keys.ELECT in each.annotations}
        )

    def controllers(self, cluster: ClusterSpec) -> list[str]:
        """Of kube-controller-manager. A candidate is deleted with its chaperon, and a quota's use must be counted."""
        has_quota = any(isinstance(thing, ResourceQuota) for thing in self.objects(cluster))
        collects = self.admiralty and cluster.is_target
        return ["garbage-collector-controller"] * collects + ["resourcequota-controller"] * has_quota

    def components(self, cluster: ClusterSpec) -> list[str]:
        """Each takes memory and time to start, so one that would have nothing to do is left out."""
        plain = any(
            (keys.NO_RESERVATION in each.annotations and cluster.is_target)
            if keys.ELECT in each.annotations
            else at == cluster.name
            for at, each in self._templates
        )
        wanted = {
            DEFAULT: plain,
            COLLECTOR: bool(self.controllers(cluster)),
            CANDIDATE: self.admiralty and cluster.is_target,
            AGENT: self.admiralty,
            PROXY: self.admiralty and cluster.is_source,
        }
        return [name for name, needed in wanted.items() if needed]
