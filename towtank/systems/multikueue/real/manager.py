"""A real manager is a real Kueue that is given its workers' kubeconfigs, and an admission check that names them."""

import math
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from towtank.actors.real.control_plane import Manifest, api_path, encoded
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.objects import Object
from towtank.clusters.kube.settings import KubeSettings
from towtank.clusters.systems.kueue.checks import rules_of
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, AdmissionCheck
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue
from towtank.clusters.systems.multikueue.objects import IMPLIED_CHECK, MultiKueueConfig
from towtank.clusters.systems.multikueue.settings import MOST_WORKERS, MultiKueueSettings
from towtank.clusters.systems.multikueue.system import MultiKueue
from towtank.clusters.systems.reach import reachable
from towtank.running.real.cluster import RealCluster
from towtank.running.real.objects import Marks
from towtank.systems.kueue.installation import API_VERSION, NAMESPACE
from towtank.systems.kueue.manifests.configuration import DISPATCHERS
from towtank.systems.kueue.real.objects import KueueMarks
from towtank.systems.kueue.real.program import KueueProgram, RealKueue, duration
from towtank.systems.kueue.real.workloads import conditions_of
from towtank.systems.multikueue.real.log import ManagerTranslator

_ALL_WORKERS = MultiKueueConfig(name="towtank-all-workers")


class Manager(KueueProgram):
    translator = ManagerTranslator
    # At this verbosity it logs the start and the end of each pass.
    verbosity = 5
    default_settings = MultiKueueSettings()
    unobserved = ("how long a real manager waited for a healthy worker",)

    def configuration(self, cluster: ClusterSpec, settings: KubeSettings) -> Manifest:
        whole = super().configuration(cluster, settings)
        whole.setdefault("multiKueue", {})["origin"] = cluster.name
        return whole

    def changes(self, settings: KubeSettings) -> dict[str, Manifest]:
        ours = MultiKueueSettings.of(settings)
        dispatcher = next(name for name, short in DISPATCHERS.items() if short == ours.dispatcher)
        # Kueue refuses a step for any other dispatcher.
        step = {"incrementalDispatcherConfig": {"stepSize": ours.dispatcher_step}}
        parts: dict[str, Manifest] = {
            "dispatcher": {"dispatcherName": dispatcher},
            "dispatcher_step": step if ours.dispatcher == "Incremental" else {},
            "worker_lost_timeout": {"workerLostTimeout": duration(ours.worker_lost_timeout)},
            "gc_interval": {"gcInterval": duration(0 if ours.gc_interval == math.inf else ours.gc_interval)},
        }
        return super().changes(settings) | {field: {"multiKueue": part} for field, part in parts.items()}


class ManagerMarks(KueueMarks):
    def prepare(self, thing: Object, manifest: Manifest) -> list[Manifest]:
        if isinstance(thing, ClusterQueue) and (rules := rules_of(thing, IMPLIED_CHECK)) != thing.admission_checks:
            manifest["spec"]["admissionChecksStrategy"] = {"admissionChecks": [{"name": rule.name} for rule in rules]}
        return super().prepare(thing, manifest)


class RealMultiKueue(RealKueue):
    components = (Manager,)
    kinds = ("MultiKueueConfig", *RealKueue.kinds)
    uses_links = True
    needs_real_targets = "an emulated cluster's API lets no client write Workloads"
    check_controllers = (MULTIKUEUE,)

    @property
    def is_used(self) -> bool:
        return any(self.fleet.by_name[cluster].has(MultiKueue.name) for cluster, _ in self.templates)

    def marks(self, cluster: ClusterSpec) -> Marks:
        return ManagerMarks(cluster.objects)

    def refusals(self, cluster: ClusterSpec, objects: Sequence[Object]) -> Iterator[str]:
        yield from super().refusals(cluster, objects)
        links = [link for link in self.fleet.links if link.source == cluster.name and not link.is_self]
        workers = self._workers(cluster.name)
        if not 0 < len(workers) <= MOST_WORKERS:
            yield f"it has {len(workers)} workers, and a MultiKueueConfig takes 1 to {MOST_WORKERS}"
        if any(link.target == cluster.name and not link.is_self for link in self.fleet.links):
            yield "it is a manager and also another's worker, so it would pass the other's jobs on"
        for group in (group for group in self.fleet.workload if group.cluster == cluster.name):
            if any(set(reachable(links, each.template.named(""))) != set(workers) for each in group.arrivals):
                yield f"{group.name} may use only some of its workers, and a real manager offers each job to all"

    async def configure(self, cluster: RealCluster) -> None:
        await super().configure(cluster)
        workers, create = self._workers(cluster.name), cluster.observer.create
        kubeconfigs = {link.target: kubeconfig for link, kubeconfig in cluster.kubeconfigs.items()}
        for name in workers:
            secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": NAMESPACE}}
            await create(secret | {"data": {"kubeconfig": encoded(kubeconfigs[name])}})
            source = {"kubeConfig": {"locationType": "Secret", "location": name}}
            worker = {"apiVersion": API_VERSION, "kind": "MultiKueueCluster", "metadata": {"name": name}}
            await create(worker | {"spec": {"clusterSource": source}})
        if not any(
            isinstance(each, AdmissionCheck) and each.name == IMPLIED_CHECK.name for each in cluster.spec.objects
        ):
            await cluster.objects.create(replace(_ALL_WORKERS, clusters=tuple(workers)))
            await cluster.objects.create(replace(IMPLIED_CHECK, parameters=_ALL_WORKERS.name))

    async def wait_until_ready(self, cluster: RealCluster) -> None:
        async def are_connected() -> bool:
            listing = await cluster.observer.call("GET", api_path(API_VERSION, "MultiKueueCluster"))
            return all("Active" in conditions_of(worker) for worker in listing["items"])

        await cluster.until("the connection to each worker", are_connected)
        await super().wait_until_ready(cluster)

    def _workers(self, manager: str) -> list[str]:
        links = (link for link in self.fleet.links if link.source == manager and not link.is_self)
        return list(dict.fromkeys(link.target for link in links))
