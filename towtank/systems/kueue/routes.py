"""A team's way through Kueue: its LocalQueue, the ClusterQueue behind it, and all without which that is inactive."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, TypeVar

from towtank.clusters.kube.objects import Namespace, Object
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, PROVISIONING, AdmissionCheck
from towtank.clusters.systems.kueue.objects.provisioning import ProvisioningRequestConfig
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, Cohort, LocalQueue
from towtank.clusters.systems.kueue.objects.topology import Topology
from towtank.manifests.core import namespace_object
from towtank.replaying.routes import Closure, Route, Suspect, SystemRoutes
from towtank.scenario.workload import team_of

T = TypeVar("T", bound=Object)

_FLAVORS = ("resourceGroups",)


class KueueRoutes(SystemRoutes):
    immutable: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "LocalQueue": ("spec.clusterQueue",),
        "AdmissionCheck": ("spec.controllerName",),
        "Topology": ("spec.levels",),
    }

    def teams(self) -> list[str]:
        things = self.planned.systems.clusters[self.cluster].objects
        return [team_of(each.namespace, each.name) for each in things if isinstance(each, LocalQueue)]

    def route(self, team: str) -> Route:
        namespace, _, name = team.partition("/")
        own = Suspect("LocalQueue", name, namespace)
        route = Route([own, Suspect("Namespace", namespace)])
        if (local := self._get(LocalQueue, name, namespace)) is None:
            route.closures.append(Closure("its LocalQueue does not exist", [own]))
            return route
        if local.stop_policy:
            route.closures.append(Closure("its LocalQueue is on hold", [own._replace(fields=("stopPolicy",))]))
        route.objects.append(shared := Suspect("ClusterQueue", local.cluster_queue))
        if (queue := self._get(ClusterQueue, local.cluster_queue)) is None:
            closures = [Closure("does not exist", [shared])]
        else:
            route.objects.extend(Suspect("ResourceFlavor", flavor.name) for flavor in queue.flavors)
            route.objects.extend(Suspect("Topology", flavor.topology) for flavor in queue.flavors if flavor.topology)
            route.objects.extend(Suspect("AdmissionCheck", rule.name) for rule in queue.admission_checks)
            route.objects.extend(Suspect("Cohort", cohort) for cohort in self._cohorts_above(queue))
            closures = [*self._inactive(queue, shared), *self._shuts_out(queue, shared, namespace)]
        # The ClusterQueue may have been so all along, and the LocalQueue was pointed at it.
        pointer = own._replace(fields=("clusterQueue",))
        route.closures.extend(
            Closure(f"its ClusterQueue {local.cluster_queue} {why}", [*suspects, pointer]) for why, suspects in closures
        )
        return route

    def _inactive(self, queue: ClusterQueue, shared: Suspect) -> Iterator[Closure]:
        if queue.stop_policy:
            yield Closure("is on hold", [shared._replace(fields=("stopPolicy",))])
        has_quota = any(amount for flavor in queue.all_flavors for amount in flavor.quota.values())
        if not has_quota and not (queue.all_flavors and queue.cohort):
            yield Closure("has no quota, and can borrow none", [shared._replace(fields=(*_FLAVORS, "cohort"))])
        checks = {rule.name: self._get(AdmissionCheck, rule.name) for rule in queue.admission_checks}
        # A manager leaves topologies to its workers.
        is_manager = any(check and check.controller == MULTIKUEUE for check in checks.values())
        for flavor in queue.flavors:
            suspects = [
                Suspect("ResourceFlavor", flavor.name, fields=("topologyName",)),
                shared._replace(fields=_FLAVORS),
            ]
            if flavor.missing:
                yield Closure(f"names the ResourceFlavor {flavor.name}, which does not exist", suspects)
            elif flavor.topology and not is_manager and self._get(Topology, flavor.topology) is None:
                why = f"needs the Topology {flavor.topology}, which does not exist"
                yield Closure(why, [Suspect("Topology", flavor.topology), *suspects])
        for name, check in checks.items():
            suspects = [Suspect("AdmissionCheck", name), shared._replace(fields=("admissionChecks",))]
            if check is None:
                yield Closure(f"names the AdmissionCheck {name}, which does not exist", suspects)
            elif check.controller == PROVISIONING and self._get(ProvisioningRequestConfig, check.parameters) is None:
                why = f"has the AdmissionCheck {name}, whose ProvisioningRequestConfig does not exist"
                yield Closure(why, [Suspect("ProvisioningRequestConfig", check.parameters), *suspects])
        above = self._cohorts_above(queue)
        if above and (top := self._get(Cohort, above[-1])) is not None and top.parent:
            suspects = [Suspect("Cohort", name, fields=("parent",)) for name in above]
            yield Closure(
                "is below cohorts that are each other's parents", [*suspects, shared._replace(fields=("cohort",))]
            )

    def _shuts_out(self, queue: ClusterQueue, shared: Suspect, namespace: str) -> Iterator[Closure]:
        suspects = [shared._replace(fields=("namespaceSelector",)), Suspect("Namespace", namespace)]
        found = self._get(Namespace, namespace)
        labels = {**(found.labels if found else {}), **namespace_object(namespace).labels}
        if queue.namespace_selector is None:
            yield Closure("has no namespaceSelector, and so selects no namespace", suspects)
        elif not queue.namespace_selector.matches(labels):
            yield Closure(f"has a namespaceSelector that does not select {namespace}", suspects)

    def _cohorts_above(self, queue: ClusterQueue) -> list[str]:
        """A cycle is followed once."""
        name, path = queue.cohort, []
        while name and name not in path:
            path.append(name)
            name = cohort.parent if (cohort := self._get(Cohort, name)) else ""
        return path

    def _get(self, kind: type[T], name: str, namespace: str = "") -> T | None:
        return self.planned.systems.first_store(self.cluster).get(kind, namespace, name)


PART = KueueRoutes
