"""Work that the import could not read, and the warnings about what will keep a job out of its queue."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from towtank.clusters.systems.kueue import keys
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, AdmissionCheck
from towtank.clusters.systems.kueue.objects.provisioning import ProvisioningRequestConfig
from towtank.clusters.systems.kueue.objects.queues import (
    ClusterQueue,
    LocalQueue,
    ResourceFlavor,
    WorkloadPriorityClass,
)
from towtank.importing.inventory import Inventory
from towtank.importing.job_kinds import has_containers
from towtank.importing.manifest import Notes
from towtank.importing.shapes import Submission
from towtank.importing.system import Fleet
from towtank.manifests.fields import Json, dig
from towtank.systems.kueue.importing.dumps import Dumps
from towtank.systems.kueue.importing.jobs import queue_of
from towtank.systems.kueue.importing.running import is_dispatched
from towtank.systems.kueue.importing.setup import Setup, setups_of
from towtank.systems.kueue.importing.workloads import DumpedWorkload
from towtank.systems.kueue.manifests.referenced import GROUP


@dataclass(frozen=True)
class _UnknownKind:
    kind: str
    namespace: str
    name: str
    # Without a queue label, its pods wait only where Kueue takes all pods.
    has_queue: bool
    is_of_kueue: bool
    is_dumped: bool


@dataclass(frozen=True)
class _DeviceClass:
    name: str
    # A pod that requests this resource gets a device of the class.
    resource: str


def read_skipped(data: Json) -> _UnknownKind | _DeviceClass | None:
    """Keep what is needed to tell later whether skipping this object changes who is admitted."""
    kind, group = str(data.get("kind", ""))[:80], str(data.get("apiVersion")).rpartition("/")[0]
    name, namespace = (str(dig(data, "metadata", key) or "") for key in ("name", "namespace"))
    name = name or str(dig(data, "metadata", "generateName") or "").rstrip("-")
    if kind == "DeviceClass" and (resource := dig(data, "spec", "extendedResourceName")):
        return _DeviceClass(name, str(resource))
    if not kind or dig(data, "metadata", "ownerReferences"):
        return None
    # Kubernetes' own kinds often inherit a job's labels, but only those with containers make pods.
    makes_pods, is_custom = has_containers(data.get("spec")), "." in group and not group.endswith(".k8s.io")
    has_queue, is_of_kueue = _names_queue(data), group in (GROUP, f"config.{GROUP}")
    if is_of_kueue or makes_pods or (is_custom and has_queue):
        is_dumped = bool(dig(data, "metadata", "uid"))
        return _UnknownKind(kind, namespace or "default", name, has_queue, is_of_kueue, is_dumped)
    return None


def _names_queue(data: object) -> bool:
    if isinstance(data, dict):
        return keys.QUEUE_NAME in data or any(map(_names_queue, data.values()))
    return isinstance(data, list) and any(map(_names_queue, data))


def refuse_skipped(fleet: Fleet, setups: Mapping[str, Setup], dumps: Dumps) -> None:
    refusals = fleet.notes.refusals
    for name, cluster in fleet.clusters.items():
        # Where a dump has Workloads, they show all the work that Kueue holds.
        setup, has_workloads = setups[name], bool(cluster.all(DumpedWorkload))
        for each in cluster.all(_UnknownKind):
            subject = f"{each.kind} {each.name}".strip()
            is_covered = (each.is_dumped and has_workloads) or dumps.has_workload(each.kind, each.namespace, each.name)
            if each.is_of_kueue:
                refusals.add(each.kind, "an unknown kind of Kueue's", subject)
            elif not is_covered and (
                each.has_queue or (not each.is_dumped and setup.default_queue("pod", each.namespace))
            ):
                refusals.add(
                    each.kind, "an unknown kind of job in a queue; a dump of its Workloads would serve", subject
                )
        for device in cluster.all(_DeviceClass):
            for entry in (entry for entry in fleet.submissions if entry.is_queued):
                if any(device.resource in shape.resources().requests for shape in entry.shapes):
                    what = f"{device.resource}, which the DeviceClass {device.name} provides"
                    refusals.add("dynamic-resources", what, entry.subject)


def warn_of_closed_queues(fleet: Fleet) -> None:
    notes = fleet.notes
    installed = {name: each for name, each in setups_of(fleet).items() if each.is_installed}
    for name, setup in installed.items():
        for queue in setup.all(ClusterQueue):
            for problem in _problems(queue, setup):
                notes.warn(f"{problem}, so it admits nothing", queue.name)
            _check_flavors(queue, setup, fleet.clusters[name], notes)
        if fleet.clusters[name].node_pools and setup.all(ProvisioningRequestConfig):
            notes.warn("Karpenter serves no ProvisioningRequest, so no NodePool grows for one", name)
        for local in setup.all(LocalQueue):
            if local.stop_policy:
                problem = f"a LocalQueue has the stopPolicy {local.stop_policy}, so it admits nothing"
                notes.warn(problem, f"{local.namespace}/{local.name}")
    for entry in fleet.submissions:
        reached = [each for name, each in installed.items() if entry.cluster in ("", name)]
        if entry.is_queued and entry.admitted_ago is None:
            _check_entry(entry, reached, notes)


def _problems(queue: ClusterQueue, setup: Setup) -> Iterator[str]:
    inactive = "a ClusterQueue is inactive, as no file has"
    for name in (flavor.name for flavor in queue.all_flavors):
        if (flavor := setup.get(ResourceFlavor, name)) is None:
            yield f"{inactive} its ResourceFlavor {name}"
        elif (
            flavor.topology
            and ("Topology", "", flavor.topology) not in setup.objects
            and not is_dispatched(queue, setup)
        ):
            yield f"{inactive} the Topology {flavor.topology}"
    for rule in queue.admission_checks:
        if (check := setup.get(AdmissionCheck, rule.name)) is None:
            yield f"{inactive} its AdmissionCheck {rule.name}"
        elif not setup.objects["AdmissionCheck", "", rule.name].is_foreign:
            kind = "MultiKueueConfig" if check.controller == MULTIKUEUE else "ProvisioningRequestConfig"
            if (kind, "", check.parameters) not in setup.objects:
                yield f"{inactive} the {kind} of its AdmissionCheck {rule.name}"
    if queue.stop_policy:
        yield f"a ClusterQueue has the stopPolicy {queue.stop_policy}"
    if queue.namespace_selector is None:
        yield "a ClusterQueue has no namespaceSelector"


def _check_flavors(queue: ClusterQueue, setup: Setup, cluster: Inventory, notes: Notes) -> None:
    if not cluster.nodes or cluster.node_pools or queue.admission_checks:
        return
    for flavor in filter(None, (setup.get(ResourceFlavor, each.name) for each in queue.all_flavors)):
        if not any(flavor.node_labels.items() <= node.labels.items() for node in cluster.nodes.values()):
            notes.warn("no node has the labels of this ResourceFlavor, so its pods will wait", flavor.name)


def _check_entry(entry: Submission, reached: list[Setup], notes: Notes) -> None:
    namespace, name = entry.shape.namespace, queue_of(entry)
    if not reached:
        notes.warn(
            "no file has this LocalQueue or any of Kueue's objects, so no quota is assumed", f"{namespace}/{name}"
        )
        entry.queue = "" if entry.cluster else entry.queue
        return
    name = name or reached[0].default_queue("pod", namespace)
    queues = [(each, queue) for each in reached if (queue := each.queue_behind(namespace, name))]
    if not name:
        notes.warn("Kueue manages jobs without a queue too, and admits none of them", entry.subject)
    elif not queues:
        notes.warn(
            "no file has this LocalQueue with its ClusterQueue, so Kueue admits nothing to it", f"{namespace}/{name}"
        )
    for setup, queue in queues:
        if queue.namespace_selector and not queue.namespace_selector.matches(setup.labels_of(namespace)):
            notes.warn(f"the ClusterQueue {queue.name} does not select this namespace, so its jobs wait", namespace)
    named = entry.job_labels.get(keys.PRIORITY_CLASS) or (
        not entry.is_whole and entry.shape.labels.get(keys.PRIORITY_CLASS)
    )
    if named and reached[0].get(WorkloadPriorityClass, named) is None:
        notes.warn("no file has this WorkloadPriorityClass, so Kueue never admits its jobs", named)
