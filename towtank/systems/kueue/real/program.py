"""Kueue's real program: its Configuration, what it must find in a cluster, when it is ready, and its refusals."""

import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from towtank.actors.real.control_plane import Manifest
from towtank.clusters.fleet.spec import ClusterSpec
from towtank.clusters.kube.objects import Object
from towtank.clusters.kube.settings import KubeSettings
from towtank.clusters.systems.kueue.keys import PRIORITY_CLASS, SUSPENDING_PARENT, WORKLOAD_PRIORITY
from towtank.clusters.systems.kueue.objects.checks import AdmissionCheck
from towtank.clusters.systems.kueue.objects.configuration import Configuration
from towtank.clusters.systems.kueue.objects.queues import (
    ClusterQueue,
    LocalQueue,
    ResourceFlavor,
    WorkloadPriorityClass,
)
from towtank.clusters.systems.kueue.settings import KueueSettings
from towtank.manifests.kinds import show, to_apply
from towtank.running.real.cluster import Component, RealCluster
from towtank.running.real.objects import Marks, path_of
from towtank.running.real.system import JOB_CONTROLLERS, RealSystem, Scheduler
from towtank.systems.kueue.installation import CONFIG_FOLDER, FRAMEWORKS, PROGRAM, Installation, merged, read_release
from towtank.systems.kueue.real.objects import KueueMarks, class_for
from towtank.systems.kueue.real.workloads import conditions_of

# A queue that is still inactive after this many seconds without a change is meant to be.
_SETTLED = 3.0


def duration(seconds: float) -> str:
    return f"{seconds:f}s"


def _frameworks(configuration: Configuration) -> list[str]:
    """The framework for Deployments has Kueue manage their pods, even without the one for plain pods."""
    return [each for each in configuration.frameworks if each in (*FRAMEWORKS, "deployment")]


class KueueProgram(Component):
    name = program = PROGRAM
    verbosity: ClassVar[int] = 2
    default_settings: ClassVar[KubeSettings] = KueueSettings()

    def configuration(self, cluster: ClusterSpec, settings: KubeSettings) -> Manifest:
        """It has only what the scenario changes, so that a patch of the shipped file or of a default takes effect."""
        own = next((thing for thing in cluster.objects if isinstance(thing, Configuration)), None)
        whole: Manifest = {}
        if own is not None:
            whole = {key: value for key, value in show(own).items() if key not in ("apiVersion", "kind", "metadata")}
            whole["integrations"] = {"frameworks": _frameworks(own)}
        for field, change in self.changes(settings).items():
            if own is not None or getattr(settings, field) != getattr(self.default_settings, field):
                whole = merged(whole, change)
        return whole

    def changes(self, settings: KubeSettings) -> dict[str, Manifest]:
        """By each setting's field, the part of the Configuration that it stands for."""
        ours = KueueSettings.of(settings)
        waiting: Manifest = {"featureGates": {"DisableWaitForPodsReady": True}}
        if ours.wait_for_pods_ready != math.inf:
            waiting = {"waitForPodsReady": {"timeout": duration(ours.wait_for_pods_ready)}}
        workers = {"Workload.kueue.x-k8s.io": ours.workload_workers}
        return {
            "wait_for_pods_ready": waiting,
            "block_admission": {"waitForPodsReady": {"blockAdmission": ours.block_admission}},
            "kueue_qps": {"clientConnection": {"qps": ours.kueue_qps}},
            "kueue_burst": {"clientConnection": {"burst": ours.kueue_burst}},
            "workload_workers": {"controller": {"groupKindConcurrency": workers}},
        }

    async def start_first(self, cluster: RealCluster) -> None:
        self._installation = Installation(cluster.plane, cluster.observer)
        self.start(cluster)

    def start(self, cluster: RealCluster) -> None:
        configuration = self.configuration(cluster.spec, cluster.settings)
        self._installation.start(cluster.kubeconfig, configuration, verbosity=self.verbosity)

    async def wait_until_ready(self, cluster: RealCluster) -> None:
        await self._installation.wait_until_ready()


class RealKueue(RealSystem):
    components: ClassVar[Sequence[type[Component]]] = (KueueProgram,)
    how_to_get = "docs/real.md says what it must be"
    kinds: ClassVar[Sequence[str]] = (
        "Topology",
        "ResourceFlavor",
        "AdmissionCheck",
        "WorkloadPriorityClass",
        "Cohort",
        "ClusterQueue",
        "LocalQueue",
        "Workload",
    )
    file_kinds = ("Configuration",)
    # The controllers of admission checks that do their work in a real cluster.
    check_controllers: ClassVar[Sequence[str]] = ()

    def needed(self, cluster: ClusterSpec) -> list[Component]:
        return [Scheduler(), *super().needed(cluster)]

    def controllers(self, cluster: ClusterSpec) -> list[str]:
        return list(JOB_CONTROLLERS)

    def marks(self, cluster: ClusterSpec) -> Marks:
        return KueueMarks(cluster.objects)

    def check_files(self, programs: Path) -> None:
        read_release(programs / CONFIG_FOLDER)

    def refusals(self, cluster: ClusterSpec, objects: Sequence[Object]) -> Iterator[str]:
        flavors: dict[str, Any] = {}
        for thing in objects:
            if isinstance(thing, AdmissionCheck) and thing.controller not in self.check_controllers:
                yield f"nothing there would answer its AdmissionCheck {thing.name}, which is for {thing.controller}"
            if isinstance(thing, LocalQueue) and thing.consumed:
                yield f"its LocalQueue {thing.name} has past usage, which only Kueue itself writes; remove its status"
            for manifest in to_apply(thing) if isinstance(thing, ClusterQueue | ResourceFlavor) else ():
                name, spec = manifest["metadata"]["name"], manifest.get("spec")
                if manifest["kind"] == "ResourceFlavor" and flavors.setdefault(name, spec) != spec:
                    yield f"it has two different flavours named {name}, and a real cluster has only one; rename one"
        if not _frameworks(Configuration.among(objects)):
            yield f"its Configuration has neither of the frameworks {' and '.join(FRAMEWORKS)}"
        yield from self._refused_work(cluster)

    def _refused_work(self, cluster: ClusterSpec) -> Iterator[str]:
        classes = {thing.name for thing in cluster.objects if isinstance(thing, WorkloadPriorityClass)}
        for arrival in (
            each for group in self.fleet.workload if group.cluster == cluster.name for each in group.arrivals
        ):
            labels = {**arrival.template.labels, **(arrival.gang.labels if arrival.gang else {})}
            if PRIORITY_CLASS in labels and labels[PRIORITY_CLASS] not in classes:
                missing = f"it starts without the WorkloadPriorityClass {labels[PRIORITY_CLASS]} of {arrival.name}"
                yield f"{missing}, and a real Kueue would make no Workload to say so; add the class"
            if arrival.template.annotations.get(SUSPENDING_PARENT) == "statefulset":
                yield f"Kueue makes the Workload of {arrival.group} from its StatefulSet, and only the pods exist"

    async def define_kinds(self, cluster: RealCluster) -> None:
        await Installation(cluster.plane, cluster.observer).define_kinds()

    async def configure(self, cluster: RealCluster) -> None:
        """Every cluster gets every class, since a manager's jobs keep their labels on its workers."""
        gangs = (arrival.gang for group in self.fleet.workload for arrival in group.arrivals if arrival.gang)
        annotations = [*(template.annotations for _, template in self.templates), *(each.annotations for each in gangs)]
        for priority in dict.fromkeys(each[WORKLOAD_PRIORITY] for each in annotations if WORKLOAD_PRIORITY in each):
            await cluster.objects.create(class_for(priority), may_exist=True)

    async def wait_until_ready(self, cluster: RealCluster) -> None:
        """Kueue has taken in every queue when it has said of each whether it is active."""
        versions: list[str] = []
        changed = time.monotonic()

        async def have_settled() -> bool:
            nonlocal versions, changed
            listings = [await cluster.observer.call("GET", path_of(kind)) for kind in ("ClusterQueue", "LocalQueue")]
            queues = [queue for listing in listings for queue in listing["items"]]
            if versions != (latest := [queue["metadata"]["resourceVersion"] for queue in queues]):
                versions, changed = latest, time.monotonic()
            inactive = [queue for queue in queues if "Active" not in conditions_of(queue)]
            are_judged = all("Active" in conditions_of(queue, "False") for queue in inactive)
            return not inactive or (are_judged and time.monotonic() - changed > _SETTLED)

        await cluster.until("Kueue's queues", have_settled, poll=0.5)
