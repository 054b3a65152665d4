"""Spells out for a real Kueue what the model's objects only imply, and reads Kueue's objects back."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from towtank.actors.real.control_plane import Manifest
from towtank.clusters.kube.objects import INSTANCE, Job, Namespace, Object, Patch, Pod
from towtank.clusters.systems.kueue.keys import (
    ADMISSION_GATE,
    DEFAULT_QUEUE,
    MANAGED,
    ORIGIN,
    PRIORITY_CLASS,
    QUEUE_NAME,
    SUPPLIED,
    SUSPENDING_PARENT,
    WORKLOAD_PRIORITY,
)
from towtank.clusters.systems.kueue.objects.queues import ClusterQueue, LocalQueue, WorkloadPriorityClass
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.kueue.topology.annotations import TOPOLOGY_GATE
from towtank.manifests.fields import Remarks
from towtank.manifests.kinds import read, to_apply
from towtank.running.real.objects import Marks
from towtank.systems.kueue.installation import NOT_HOOKED
from towtank.systems.kueue.real.workloads import WorkloadReader, job_of


def class_for(priority: str) -> WorkloadPriorityClass:
    """A real Kueue takes a priority only from a class."""
    return WorkloadPriorityClass(name=f"towtank-{int(priority)}".replace("--", "-minus-"), value=int(priority))


class KueueMarks(Marks):
    def __init__(self, objects: Sequence[Object]) -> None:
        """`objects` are those that the cluster has at first."""
        self._workloads = WorkloadReader()
        self._local_queues = {thing.key for thing in objects if isinstance(thing, LocalQueue)}
        self._default_is_supplied = any(each.name == DEFAULT_QUEUE and SUPPLIED in each.annotations for each in objects)
        # Each of these queues gets a LocalQueue of its own name in each of these namespaces.
        self._open_queues: dict[str, None] = {}
        self._namespaces = {"default": None}
        # The ResourceFlavors, as `manifests.kinds.read` takes them.
        self._flavors: dict[tuple[str, str], Manifest] = {}

    def stands_for(self, kind: str, metadata: Manifest) -> str:
        if kind == "Pod" and ORIGIN in (metadata.get("labels") or {}):
            return str(metadata.get("name", ""))
        return job_of(metadata)[1] if kind == "Workload" else ""

    def read(self, kind: str, manifest: Manifest, zero: float) -> Object | None:
        self._workloads.note(kind, manifest)
        if kind == "Workload":
            return self._workloads.read(manifest, zero)
        if kind == "ResourceFlavor":
            self._flavors[kind, manifest["metadata"]["name"]] = manifest
        return read(manifest, Remarks(invalid={}), self._flavors) if kind == "ClusterQueue" else None

    def complete(self, thing: Object) -> Object:
        if isinstance(thing, Pod) and ORIGIN in thing.labels:
            return replace(thing, annotations={**thing.annotations, INSTANCE: ""})
        return thing

    def as_logged(self, thing: Object) -> Object:
        """In the model, a lone pod's Workload has the pod's name, and the topology gate comes with admission."""
        if isinstance(thing, Workload) and thing.job_kind == "Pod":
            return replace(thing, name=thing.job)
        if isinstance(thing, Pod) and ADMISSION_GATE in thing.spec.gates:
            return Patch(drop_gates=(TOPOLOGY_GATE,)).apply(thing)
        return thing

    def prepare(self, thing: Object, manifest: Manifest) -> list[Manifest]:
        if isinstance(thing, Pod | Job):
            self._label(thing, manifest)
        elif isinstance(thing, Namespace):
            self._namespaces[thing.name] = None
            return self._implied_queues(self._open_queues, [thing.name])
        elif isinstance(thing, ClusterQueue):
            # The watch of ClusterQueues may tell of this one before the other watch tells of its new flavours.
            for flavor in to_apply(thing)[:-1]:
                self._flavors.setdefault((flavor["kind"], flavor["metadata"]["name"]), flavor)
            if not thing.needs_local_queue:
                self._open_queues[thing.name] = None
                return self._implied_queues([thing.name], self._namespaces)
        return []

    def _label(self, thing: Pod | Job, manifest: Manifest) -> None:
        labels = manifest["metadata"].setdefault("labels", {})
        if WORKLOAD_PRIORITY in thing.annotations:
            labels[PRIORITY_CLASS] = class_for(thing.annotations[WORKLOAD_PRIORITY]).name
        # Kueue's webhook for Deployments would have put these labels into the template.
        if SUSPENDING_PARENT in thing.annotations:
            labels[MANAGED] = "true"
            if f"{thing.namespace}/{DEFAULT_QUEUE}" in self._local_queues or DEFAULT_QUEUE in self._open_queues:
                labels.setdefault(QUEUE_NAME, DEFAULT_QUEUE)
        # Kueue puts work that names no queue into the default one. A queue that was only supplied must not catch it.
        if self._default_is_supplied and QUEUE_NAME not in labels:
            labels[NOT_HOOKED] = ""
            if isinstance(thing, Job):
                manifest["spec"]["template"]["metadata"].setdefault("labels", {})[NOT_HOOKED] = ""

    def _implied_queues(self, queues: Iterable[str], namespaces: Iterable[str]) -> list[Manifest]:
        implied = (LocalQueue(name=name, namespace=each, cluster_queue=name) for name in queues for each in namespaces)
        return [manifest for queue in implied if queue.key not in self._local_queues for manifest in to_apply(queue)]
