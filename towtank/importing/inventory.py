"""Reads files, folders and standard input, and keeps of each object only what bears on scheduling."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from towtank.clusters.systems.admiralty import keys as admiralty_keys
from towtank.clusters.systems.admiralty.keys import VIRTUAL_PROVIDER
from towtank.errors import InputError
from towtank.files.documents import Document, stream_objects
from towtank.files.limits import MAX_IMPORT_BYTES
from towtank.files.tables import Table
from towtank.files.text import read_stream, read_text
from towtank.files.yaml_reader import hint_for
from towtank.importing import traces
from towtank.importing.kubernetes import Manifest, Meta, NodeSpec, NodeStatus, PartialModel, Raw, seconds
from towtank.importing.names import valid_name
from towtank.importing.nodes import ImportedNode
from towtank.importing.notes import Notes
from towtank.importing.pods import ImportedPod, read_pod
from towtank.importing.submissions import Submission
from towtank.scenario.cluster import PriorityClass, Quota
from towtank.scenario.values import MAX_NODES, MAX_PODS

STANDARD_INPUT = "-"

# A kind's name alone does not say whose it is: Volcano has a Job too.
_KINDS = {
    "": "Pod Node Namespace ServiceAccount ResourceQuota PersistentVolumeClaim ReplicationController ConfigMap",
    "apps": "Deployment ReplicaSet StatefulSet",
    "extensions": "Deployment ReplicaSet",
    "batch": "Job",
    "scheduling.k8s.io": "PriorityClass",
    "multicluster.admiralty.io": "Target ClusterTarget PodChaperon",
    "argoproj.io": "Workflow WorkflowTemplate ClusterWorkflowTemplate",
    "kubescheduler.config.k8s.io": "KubeSchedulerConfiguration",
}
_SPELLINGS = {
    kind.lower(): f"{kind} in {group or 'v1'}" for group, kinds in reversed(_KINDS.items()) for kind in kinds.split()
}
_UNMODELLED = frozenset(
    """CronJob CronWorkflow DaemonSet LimitRange PodDisruptionBudget RuntimeClass PersistentVolume StorageClass CSINode
    CSIStorageCapacity ResourceClaim ResourceClaimTemplate ResourceSlice DeviceClass HorizontalPodAutoscaler
    VerticalPodAutoscaler ScaledObject ScaledJob MutatingWebhookConfiguration ValidatingWebhookConfiguration
    ValidatingAdmissionPolicy ClusterQueue LocalQueue ResourceFlavor Workload Queue PodGroup ElasticQuota NodePool
    Provisioner FlowSchema PriorityLevelConfiguration Kustomization HelmRelease SparkApplication""".split()  # noqa: SIM905
)
_MANIFESTS, _TABLES = (".yaml", ".yml", ".json"), (".csv", ".tsv")
_POD_QUOTA = re.compile(r"(count/)?pods|cpu|memory|ephemeral-storage|hugepages-.*|(requests|limits)\.(?!storage$).*")
_SCHEDULER = "KubeSchedulerConfiguration"


class _Secret(PartialModel):
    name: str = ""


class _TargetSpec(PartialModel):
    is_self: bool = Field(default=False, alias="self")
    kubeconfig_secret: _Secret = _Secret()
    excluded_labels_regexp: str = ""


class _ConfigMap(PartialModel):
    data: Raw = {}


@dataclass(frozen=True)
class TargetObject:
    name: str
    # Empty for a ClusterTarget.
    namespace: str
    is_self: bool = False
    secret: str = ""


@dataclass
class Inventory:
    """What some files hold. Of two objects with one name the later counts, as with `kubectl apply`."""

    notes: Notes
    # Whether to keep what only a workload needs; a dump's controllers are already there as their pods.
    with_workload: bool = False
    with_config_maps: bool = False
    kinds: set[str] = field(default_factory=set)
    nodes: dict[str, ImportedNode] = field(default_factory=dict)
    virtual_nodes: dict[str, TargetObject] = field(default_factory=dict)
    targets: dict[tuple[str, str], TargetObject] = field(default_factory=dict)
    # With their labels.
    namespaces: dict[str, dict[str, str]] = field(default_factory=dict)
    # By namespace and name, with the time of creation.
    accounts: dict[tuple[str, str], float | None] = field(default_factory=dict)
    claims: dict[tuple[str, str], None] = field(default_factory=dict)
    classes: dict[str, PriorityClass] = field(default_factory=dict)
    quotas: dict[tuple[str, str], Quota] = field(default_factory=dict)
    # For each proxy pod's UID, when its chaperon was made.
    chaperons: dict[str, float] = field(default_factory=dict)
    pods: dict[tuple[str, str], ImportedPod] = field(default_factory=dict)
    # Controllers and Argo's objects, by kind, namespace and name.
    controllers: dict[tuple[str, str, str], Manifest] = field(default_factory=dict)
    trace_pods: list[Submission] = field(default_factory=list)
    schedulers: list[Manifest] = field(default_factory=list)

    def read(self, sources: Iterable[str]) -> "Inventory":
        for source in sources:
            objects = sum(self._read_text(text, name) for name, text in self._texts(source))
            if not objects:
                name = "standard input" if source == STANDARD_INPUT else source
                raise InputError(f"{name}: there is nothing in it to import; did the command that wrote it fail?")
        return self

    def _texts(self, source: str) -> Iterator[tuple[str, str]]:
        if source == STANDARD_INPUT:
            yield "standard input", read_stream(sys.stdin.buffer, "standard input", MAX_IMPORT_BYTES)
        elif not Path(source).is_dir():
            yield source, read_text(Path(source), MAX_IMPORT_BYTES)
        elif Path(source, "Chart.yaml").exists():
            raise InputError(f"{source}: this is a Helm chart; pipe `helm template {source}` into `--workload -`")
        else:
            for folder, folders, names in os.walk(source, onerror=_raise_unreadable):
                folders[:] = sorted(name for name in folders if not name.startswith("."))
                for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
                    if path.suffix.lower() in _MANIFESTS + _TABLES and path.is_file():
                        yield str(path), read_text(path, MAX_IMPORT_BYTES)
                    else:
                        self.notes.skipped["other file"] += 1

    def _read_text(self, text: str, name: str) -> int:
        if name.lower().endswith(_TABLES) or (not name.lower().endswith(_MANIFESTS) and traces.is_table(text)):
            return self._read_table(Table(text, name, traces.COLUMNS))
        objects = 0
        for document in stream_objects(text, name):
            self._read_object(document)
            objects += 1
            self._check_counts(name)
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
            self.notes.warn("a document with no `kind` is no Kubernetes object, and is skipped", document.name)
            return
        if isinstance(data.get("items"), list) and kind.endswith("List"):
            for item in data["items"]:
                self._read_object(document.nested(item))
            return
        version = str(data.get("apiVersion") or "")
        groups = [version.rpartition("/")[0]] if version else _KINDS
        if not any(kind in _KINDS.get(group, "").split() for group in groups):
            # Only other projects' groups have a dot.
            if "." not in version and (meant := _SPELLINGS.get(valid_name(kind))):
                self.notes.warn(f"{kind[:80]} in {version[:80]} is no kind, and is skipped; did you mean {meant}?")
            elif kind in _UNMODELLED or _has_containers(data.get("spec")):
                self.notes.unmodelled(f"the kind {kind[:80]}", _name_of(data), "it is skipped")
            self.notes.skipped[kind[:80]] += 1
            return
        manifest = Manifest(document, kind, Meta())
        manifest.meta = manifest.read(Meta, "metadata")
        if not manifest.name and kind != _SCHEDULER:
            raise manifest.error(["metadata", "name"], "is missing; add it")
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
                spec, namespace = manifest.read(_TargetSpec, "spec"), manifest.namespace * (manifest.kind == "Target")
                target = TargetObject(manifest.name, namespace, spec.is_self, spec.kubeconfig_secret.name)
                self.targets[namespace, manifest.name] = target
                if spec.excluded_labels_regexp:
                    self.notes.unmodelled("excludedLabelsRegexp", str(manifest))
            case "PodChaperon":
                if (created := seconds(meta.creation_timestamp)) is not None:
                    self.chaperons[meta.labels.get(admiralty_keys.PARENT_UID, "")] = created
            case "KubeSchedulerConfiguration":
                self.schedulers.append(manifest)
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
        labels = manifest.meta.labels
        if labels.get(VIRTUAL_PROVIDER) == "admiralty":
            name = labels.get(marks.TARGET_NAME) or labels.get(marks.CLUSTER_TARGET_NAME) or manifest.name
            self.virtual_nodes[manifest.name] = TargetObject(name, labels.get(marks.TARGET_NAMESPACE, ""))
            return
        spec, status = manifest.read(NodeSpec, "spec"), manifest.read(NodeStatus, "status")
        if not status.allocatable and not status.capacity:
            self.notes.warn("a node without status.allocatable has no room for pods", manifest.name)
        heartbeats = [time for each in status.conditions if (time := seconds(each.last_heartbeat_time))]
        self.nodes[manifest.name] = ImportedNode(
            manifest.name,
            status.allocatable or status.capacity,
            labels,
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
        configs = {key: text for key, text in texts.items() if isinstance(text, str) and f"kind: {_SCHEDULER}" in text}
        if configs and self.with_config_maps:
            for key, text in configs.items():
                self._read_text(text, f"{manifest.document.name}: {manifest}: {key}")
            return
        if configs:
            self.notes.warn(f"a {_SCHEDULER} inside a ConfigMap is read only with --scheduler", str(manifest))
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
