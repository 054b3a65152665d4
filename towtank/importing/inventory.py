"""Reads files, folders and standard input, and keeps of each object only what affects scheduling."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from towtank.errors import InputError
from towtank.files.documents import Document, stream_objects
from towtank.files.limits import MAX_IMPORT_BYTES, MAX_ROWS
from towtank.files.tables import Table
from towtank.files.text import buffered, open_file, read_stream, scan_lines
from towtank.files.yaml_reader import hint_for
from towtank.importing import helm, karpenter, traces
from towtank.importing.admiralty.proxy_pods import proxy_uid
from towtank.importing.admiralty.targets import Target, read_target, target_of_virtual_node
from towtank.importing.kubernetes import (
    METADATA_FIELDS,
    OBJECT_FIELDS,
    Manifest,
    Meta,
    NodeSpec,
    NodeStatus,
    PartialModel,
    Raw,
    seconds,
)
from towtank.importing.kueue.manager import CONFIG_GROUP, workers_of
from towtank.importing.kueue.queues import KINDS as KUEUE_KINDS
from towtank.importing.kueue.queues import KueueObjects
from towtank.importing.names import valid_name
from towtank.importing.nodes import ImportedNode
from towtank.importing.notes import Notes
from towtank.importing.pods import ImportedPod, read_pod
from towtank.importing.submissions import Submission
from towtank.importing.validation import check_metadata, check_resource_names, check_taints
from towtank.scenario.cluster import PriorityClass, Quota
from towtank.scenario.values import MAX_NODES, MAX_PODS

STANDARD_INPUT = "-"

# A kind's name alone is ambiguous (Volcano has a Job too), so kinds are listed by API group.
_KINDS = {
    "": "Pod Node Namespace ServiceAccount ResourceQuota PersistentVolumeClaim ReplicationController ConfigMap",
    "apps": "Deployment ReplicaSet StatefulSet",
    "extensions": "Deployment ReplicaSet",
    "batch": "Job CronJob",
    "jobset.x-k8s.io": "JobSet",
    "kubeflow.org": "PyTorchJob MPIJob TFJob",
    "ray.io": "RayJob",
    "leaderworkerset.x-k8s.io": "LeaderWorkerSet",
    "kueue.x-k8s.io": KUEUE_KINDS,
    CONFIG_GROUP: "Configuration",
    "scheduling.k8s.io": "PriorityClass",
    "multicluster.admiralty.io": "Target ClusterTarget PodChaperon",
    "argoproj.io": "Workflow CronWorkflow WorkflowTemplate ClusterWorkflowTemplate",
    "karpenter.sh": "NodePool",
    "kubescheduler.config.k8s.io": "KubeSchedulerConfiguration",
}
_SPELLINGS = {
    kind.lower(): f"{kind} in {group or 'v1'}" for group, kinds in reversed(_KINDS.items()) for kind in kinds.split()
}
_UNMODELLED = frozenset(
    """DaemonSet LimitRange PodDisruptionBudget RuntimeClass PersistentVolume StorageClass CSINode
    CSIStorageCapacity ResourceClaim ResourceClaimTemplate ResourceSlice DeviceClass HorizontalPodAutoscaler
    VerticalPodAutoscaler ScaledObject ScaledJob MutatingWebhookConfiguration ValidatingWebhookConfiguration
    ValidatingAdmissionPolicy Cohort Topology Queue PodGroup ElasticQuota NodePool
    Provisioner FlowSchema PriorityLevelConfiguration Kustomization HelmRelease SparkApplication""".split()  # noqa: SIM905
)
_MANIFESTS, _TABLES = (".yaml", ".yml", ".json"), (".csv", ".tsv")
_POD_QUOTA = re.compile(r"(count/)?pods|cpu|memory|ephemeral-storage|hugepages-.*|(requests|limits)\.(?!storage$).*")
_SCHEDULER = "KubeSchedulerConfiguration"


class _ConfigMap(PartialModel):
    data: Raw = {}


@dataclass
class Inventory:
    """The objects in some files. A later object replaces an earlier one of the same name, as with `kubectl apply`."""

    notes: Notes
    # Whether the files are a workload. In a cluster dump controllers are skipped, since their pods are in it.
    with_workload: bool = False
    with_config_maps: bool = False
    kinds: set[str] = field(default_factory=set)
    nodes: dict[str, ImportedNode] = field(default_factory=dict)
    node_pools: dict[str, karpenter.NodePool] = field(default_factory=dict)
    virtual_nodes: dict[str, Target] = field(default_factory=dict)
    targets: dict[tuple[str, str], Target] = field(default_factory=dict)
    # Each namespace's labels.
    namespaces: dict[str, dict[str, str]] = field(default_factory=dict)
    # The creation time of each service account, by namespace and name.
    accounts: dict[tuple[str, str], float | None] = field(default_factory=dict)
    claims: dict[tuple[str, str], None] = field(default_factory=dict)
    classes: dict[str, PriorityClass] = field(default_factory=dict)
    quotas: dict[tuple[str, str], Quota] = field(default_factory=dict)
    # For each proxy pod's UID, when its chaperon was created.
    chaperons: dict[str, float] = field(default_factory=dict)
    pods: dict[tuple[str, str], ImportedPod] = field(default_factory=dict)
    # Controllers and Argo's objects, by kind, namespace and name.
    controllers: dict[tuple[str, str, str], Manifest] = field(default_factory=dict)
    trace_pods: list[Submission] = field(default_factory=list)
    # Those of kube-scheduler and of Kueue.
    configurations: list[Manifest] = field(default_factory=list)
    kueue: KueueObjects = field(default_factory=KueueObjects)

    @property
    def has_nodes(self) -> bool:
        return bool(self.nodes or self.node_pools)

    @property
    def known_targets(self) -> list[Target]:
        """A dump that lacks the Target objects still shows their virtual nodes."""
        return workers_of(self.kueue, self.notes) or list((self.targets or self.virtual_nodes).values())

    def read(self, sources: Iterable[str]) -> "Inventory":
        for source in sources:
            objects = sum(self._read_file(file, name) for name, file in self._files(source))
            if not objects:
                name = "standard input" if source == STANDARD_INPUT else source
                raise InputError(f"{name}: there is nothing in it to import; did the command that wrote it fail?")
        return self

    def _files(self, source: str) -> Iterator[tuple[str, AbstractContextManager[IO[bytes]]]]:
        if source == STANDARD_INPUT:
            yield "standard input", buffered(sys.stdin.buffer, "standard input", MAX_IMPORT_BYTES)
        elif not Path(source).is_dir():
            yield source, open_file(Path(source), MAX_IMPORT_BYTES)
        elif Path(source, "Chart.yaml").exists():
            raise InputError(f"{source}: this is a Helm chart; pipe `helm template {source}` into `--workload -`")
        else:
            for folder, folders, names in os.walk(source, onerror=_raise_unreadable):
                folders[:] = sorted(name for name in folders if not name.startswith("."))
                for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                    if path.suffix.lower() in _MANIFESTS + _TABLES and path.is_file():
                        yield str(path), open_file(path, MAX_IMPORT_BYTES)
                    else:
                        self.notes.skipped["other file"] += 1

    def _read_file(self, opening: AbstractContextManager[IO[bytes]], name: str) -> int:
        """Returns how many objects or rows the file has."""
        with opening as file:
            start, lines = scan_lines(file)
            is_table = name.lower().endswith(_TABLES) or (
                not name.lower().endswith(_MANIFESTS) and traces.is_table(start)
            )
            # Bytes that are not text get a better message from `read_stream`.
            if is_table and lines > MAX_ROWS and "\0" not in start:
                Table(start, name, traces.COLUMNS).check_length(lines)
            text = read_stream(file, name, MAX_IMPORT_BYTES)
        return self._read_table(Table(text, name, traces.COLUMNS)) if is_table else self._read_objects(text, name)

    def _read_objects(self, text: str, name: str) -> int:
        objects = 0
        for document in stream_objects(text, name):
            self._read_object(document)
            objects += 1
            self._check_counts(f"{name}:{document.line([])}")
        return objects

    def _read_table(self, table: Table) -> int:
        if self.with_workload:
            pods = traces.read_pods(table, self.notes)
            self.trace_pods += pods
            return len(pods)
        objects = 0
        for node in traces.read_nodes(table, self.notes):
            self.nodes[node.name] = node
            objects += 1
            self._check_counts(table.name)
        return objects

    def _check_counts(self, name: str) -> None:
        if len(self.nodes) > MAX_NODES:
            raise InputError(f"{name}: more than {MAX_NODES:,} nodes, which is the limit for a cluster; split the file")
        if len(self.pods) > MAX_PODS:
            raise InputError(f"{name}: more than {MAX_PODS:,} pods, which is the limit; dump fewer namespaces")

    def _read_object(self, document: Document) -> None:
        data = document.data
        if isinstance(data, str):
            hint = hint_for(data[:1000], "if it came from kubectl, add `-o json`")
            raise InputError(
                f"{document.name}:{document.line([])}: this is plain text, not a Kubernetes object; {hint}"
            )
        if not isinstance(data, dict) or not isinstance(kind := data.get("kind"), str) or not kind:
            self.notes.warn("a document with no `kind` is not a Kubernetes object, and is skipped", document.name)
            return
        if isinstance(data.get("items"), list) and kind.endswith("List"):
            for item in data["items"]:
                self._read_object(document.nested(item))
            return
        version = str(data.get("apiVersion") or "")
        groups = [version.rpartition("/")[0]] if version else _KINDS
        if not any(kind in _KINDS.get(group, "").split() for group in groups):
            # A group that has a dot and is not listed is another project's, and may have kinds of the same names.
            is_known_group = "." not in version or version.rpartition("/")[0] in _KINDS
            if is_known_group and (meant := _SPELLINGS.get(valid_name(kind))):
                self.notes.warn(
                    f"{kind[:80]} in {version[:80]} is not a known kind, and is skipped; did you mean {meant}?"
                )
            elif kind in _UNMODELLED or _has_containers(data.get("spec")):
                self.notes.unmodelled(f"the kind {kind[:80]}", _name_of(data), "it is skipped")
            self.notes.skipped[kind[:80]] += 1
            return
        manifest = Manifest(document, kind, Meta())
        manifest.meta = manifest.read(Meta, "metadata")
        if not manifest.name and kind not in (_SCHEDULER, "Configuration"):
            raise manifest.error(["metadata", "name"], "is missing; add it")
        check_metadata(manifest, manifest.meta, ["metadata"])
        if self.with_workload and "spec" in data:
            self.notes.unknown_fields(data, OBJECT_FIELDS, f"the top level of a {kind}", str(manifest))
            self.notes.unknown_fields(data.get("metadata"), METADATA_FIELDS, "metadata", str(manifest))
        if self.with_workload and not helm.is_installed(manifest):
            self.notes.warn("a Helm hook that `helm install` does not run is left out", helm.describe(manifest))
            self.notes.skipped["Helm hook"] += 1
            return
        self.kinds.add(kind)
        self._keep(manifest)

    def _keep(self, manifest: Manifest) -> None:
        meta, key = manifest.meta, (manifest.namespace, manifest.name)
        # Each object with only a generateName is a new one.
        unique = meta.name or f"{manifest.name}/{len(self.pods) + len(self.controllers)}"
        match manifest.kind:
            case "Pod":
                self._warn_if_repeated(manifest, (manifest.namespace, unique) in self.pods)
                self.pods[manifest.namespace, unique] = read_pod(manifest)
            case "Node":
                self._keep_node(manifest)
            case "NodePool":
                self.node_pools[manifest.name] = karpenter.read_node_pool(manifest, self.notes)
            case "Namespace":
                self.namespaces[manifest.name] = meta.labels
                for name in ("node-selector", "defaultTolerations"):
                    if (annotation := f"scheduler.alpha.kubernetes.io/{name}") in meta.annotations:
                        self.notes.unmodelled(f"the annotation {annotation}", str(manifest))
                if meta.labels.get("istio-injection") == "enabled":
                    self.notes.unmodelled("the label istio-injection", str(manifest), "no sidecar is added")
            case "ServiceAccount":
                self.accounts[key] = seconds(meta.creation_timestamp)
            case "PersistentVolumeClaim":
                self.claims[key] = None
            case "PriorityClass":
                self.classes[manifest.name] = manifest.check(
                    PriorityClass, manifest.document.data | {"name": manifest.name}, []
                )
            case "ResourceQuota":
                self._keep_quota(manifest)
            case "Target" | "ClusterTarget":
                target = read_target(manifest, self.notes)
                self.targets[target.namespace, target.name] = target
            case "PodChaperon":
                if (created := seconds(meta.creation_timestamp)) is not None:
                    self.chaperons[proxy_uid(meta)] = created
            case "KubeSchedulerConfiguration" | "Configuration":
                self.configurations.append(manifest)
            case kind if kind in KUEUE_KINDS.split():
                self.kueue.keep(manifest)
            case "ConfigMap":
                self._keep_config_map(manifest)
            case _ if self.with_workload:
                self._warn_if_repeated(manifest, (manifest.kind, manifest.namespace, unique) in self.controllers)
                self.controllers[manifest.kind, manifest.namespace, unique] = manifest
            case _:
                self.notes.skipped[manifest.kind] += 1

    def _warn_if_repeated(self, manifest: Manifest, repeated: bool) -> None:
        if repeated:
            self.notes.warn("an object appears twice, and only the later one counts", str(manifest))

    def _keep_node(self, manifest: Manifest) -> None:
        if target := target_of_virtual_node(manifest):
            self.virtual_nodes[manifest.name] = target
            return
        spec, status = manifest.read(NodeSpec, "spec"), manifest.read(NodeStatus, "status")
        check_taints(manifest, spec.taints, ["spec", "taints"])
        check_resource_names(manifest, status.allocatable, ["status", "allocatable"])
        if not status.allocatable and not status.capacity:
            self.notes.warn("a node without status.allocatable has no room for pods", manifest.name)
        heartbeats = [time for each in status.conditions if (time := seconds(each.last_heartbeat_time))]
        self.nodes[manifest.name] = ImportedNode(
            manifest.name,
            status.allocatable or status.capacity,
            manifest.meta.labels,
            tuple(spec.taints),
            spec.unschedulable,
            seconds(manifest.meta.creation_timestamp),
            max(heartbeats, default=None),
        )

    def _keep_quota(self, manifest: Manifest) -> None:
        spec = manifest.document.data.get("spec") or {}
        context: Raw = {"unknown": {}}
        named = (
            {"hard": {}, **spec, "name": manifest.name, "namespace": manifest.namespace} if type(spec) is dict else spec
        )
        quota = manifest.check(Quota, named, ["spec"], context)
        hard = {name: amount for name, amount in quota.hard.items() if _POD_QUOTA.fullmatch(name)}
        for scope in context.get("unmodelled", ()):
            self.notes.unmodelled(f"a quota's {scope}", str(manifest), "that quota is left out")
        if hard and "unmodelled" not in context:
            self.quotas[manifest.namespace, manifest.name] = quota.model_copy(update={"hard": hard})
        else:
            self.notes.skipped[manifest.kind] += 1

    def _keep_config_map(self, manifest: Manifest) -> None:
        texts = manifest.read(_ConfigMap).data
        marks = (f"kind: {_SCHEDULER}", f"apiVersion: {CONFIG_GROUP}/")
        configs = {
            key: text for key, text in texts.items() if isinstance(text, str) and any(mark in text for mark in marks)
        }
        if configs and self.with_config_maps:
            for key, text in configs.items():
                self._read_objects(text, f"{manifest.document.name}: {manifest}: {key}")
            return
        if configs:
            self.notes.warn(
                "a scheduler's configuration inside a ConfigMap is read only with --scheduler", str(manifest)
            )
        self.notes.skipped[manifest.kind] += 1


def _raise_unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename}: cannot be read: {error.strerror}")


def _name_of(data: Raw) -> str:
    meta = data.get("metadata")
    return name if isinstance(meta, dict) and isinstance(name := meta.get("name"), str) else ""


def _has_containers(data: object) -> bool:
    """Whether an object of some other kind would make pods."""
    if isinstance(data, dict):
        return isinstance(data.get("containers"), list) or any(map(_has_containers, data.values()))
    return isinstance(data, list) and any(map(_has_containers, data))
