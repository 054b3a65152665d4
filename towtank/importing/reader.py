"""Reads files, folders and standard input, and keeps of each object only what affects scheduling."""

import re
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from towtank.clusters.kube.objects import Node
from towtank.errors import InputError
from towtank.files.documents import Document, stream_objects
from towtank.files.json_reader import CUT_SHORT
from towtank.files.tables import Table
from towtank.files.yaml_reader import hint_for
from towtank.importing import helm, job_kinds, karpenter, traces
from towtank.importing.inventory import Inventory, UncountedQuota
from towtank.importing.job_sets import RUNTIMES
from towtank.importing.manifest import METADATA_FIELDS, OBJECT_FIELDS, Condition, Manifest, Meta, Notes, seconds
from towtank.importing.pods import read_pod
from towtank.importing.settings import SCHEDULER_CONFIGURATION
from towtank.importing.sources import COMPRESSED, MANIFESTS, STANDARD_INPUT, TABLES, OpenFile, Progress, files_in
from towtank.importing.system import SystemImporter, systems
from towtank.importing.versions import Sighting, Versions, unwrapped
from towtank.manifests.fields import Json, Section, dig
from towtank.manifests.names import namespace_name, object_name, valid_name
from towtank.manifests.values import Quantities, amounts
from towtank.scenario.cluster import NODE_POOL_LABEL, PriorityClass, Quota
from towtank.scenario.values import MAX_NODES, MAX_PODS

# A kind's name alone is ambiguous (Volcano has a Job too), so kinds are listed by API group.
_KINDS = {
    "": """Pod Node Namespace ServiceAccount ResourceQuota LimitRange PersistentVolumeClaim ReplicationController
        ConfigMap""",
    "apps": "Deployment ReplicaSet StatefulSet",
    "extensions": "Deployment ReplicaSet",
    "batch": "CronJob",
    "trainer.kubeflow.org": " ".join(RUNTIMES),
    "agents.x-k8s.io": "Sandbox",
    "node.k8s.io": "RuntimeClass",
    "scheduling.k8s.io": "PriorityClass",
    "argoproj.io": "Workflow CronWorkflow WorkflowTemplate ClusterWorkflowTemplate",
    "karpenter.sh": "NodePool",
}
_MAKE_UP_A_CLUSTER = frozenset(
    """Node NodePool Namespace ServiceAccount ResourceQuota LimitRange PersistentVolumeClaim RuntimeClass
    PriorityClass""".split()  # noqa: SIM905
)
_CONFIGURATIONS = {"kubescheduler.config.k8s.io": SCHEDULER_CONFIGURATION}
_UNMODELLED = frozenset(
    """DaemonSet PodDisruptionBudget PersistentVolume StorageClass CSINode
    CSIStorageCapacity ResourceClaim ResourceClaimTemplate ResourceSlice DeviceClass HorizontalPodAutoscaler
    VerticalPodAutoscaler ScaledObject ScaledJob MutatingWebhookConfiguration ValidatingWebhookConfiguration
    ValidatingAdmissionPolicy Queue PodGroup ElasticQuota NodePool
    Provisioner FlowSchema PriorityLevelConfiguration Kustomization HelmRelease""".split()  # noqa: SIM905
)
_NO_META = Meta.model_construct()
_JOB_QUOTA = re.compile(r"count/(workloads|\w*jobs|jobsets|rayclusters|appwrappers)\..*")
_POD_QUOTA = re.compile(r"(count/)?pods|cpu|memory|ephemeral-storage|hugepages-.*|(requests|limits)\.(?!storage$).*")


class _NodeStatus(Section):
    capacity: Quantities = {}
    conditions: list[Condition] = []


class _ConfigMap(Section):
    data: Json = {}


class Reader:
    def __init__(
        self,
        notes: Notes,
        *,
        with_workload: bool = False,
        with_config_maps: bool = False,
        versions: Versions | None = None,
    ) -> None:
        """Without `with_workload` the files are a cluster's dump, whose pods stand for their controllers.

        With `versions` they may show an object several times, and in any order.
        """
        self._versions = versions
        self._notes, self._with_workload, self._with_config_maps = notes, with_workload, with_config_maps
        self._found = Inventory()
        self._owners = {
            kind: each for each in systems().values() for kind in _groups([each.kinds, each.configurations])
        }
        # The API groups of each kind that is read, and of each that configures a component.
        self._configurations = _groups([_CONFIGURATIONS, *(each.configurations for each in systems().values())])
        self._groups = _groups([_KINDS, job_kinds.GROUPS, *(each.kinds for each in systems().values())])
        self._groups |= self._configurations

    def read(self, sources: Iterable[str], progress: Progress | None = None) -> Inventory:
        for source in sources:
            objects = sum(self._read_file(file) for file in files_in(source, self._notes, progress))
            if not objects:
                name = "standard input" if source == STANDARD_INPUT else source
                raise InputError(f"{name}: there is nothing in it to import; did the command that wrote it fail?")
        if self._versions:
            self._versions.drop_what_has_gone(self._found)
        return self._found

    def read_document(self, document: Document) -> Inventory:
        self._read_object(document)
        return self._found

    def _read_file(self, file: OpenFile) -> int:
        """Returns how many objects or rows the file has."""
        name = file.name.lower().removesuffix(COMPRESSED)
        if name.endswith(TABLES) or (not name.endswith(MANIFESTS) and traces.is_table(file.start)):
            return self._read_table(Table("".join([file.start, *(file.rest or ())]), file.name, traces.COLUMNS))
        return self._read_objects(file.start, file.name, file.rest)

    def _read_objects(self, text: str, name: str, rest: Iterator[str] | None = None) -> int:
        objects, is_stream = 0, False
        try:
            for document in stream_objects(text, name, rest):
                event, document = unwrapped(document, self._notes)
                is_stream, objects = bool(event), objects + 1
                if document.data is not None:
                    self._read_object(document, event)
                    self._check_counts(f"{name}:{document.line([])}")
        except InputError as error:
            if not (is_stream and str(error).endswith(CUT_SHORT)):
                raise
            self._notes.warn("a watch stream ends in the middle of an event, which is left out", name)
        return objects

    def _read_table(self, table: Table) -> int:
        table.check_length()
        if self._with_workload:
            pods = traces.read_pods(table, self._notes)
            self._found.trace_pods += pods
            return len(pods)
        objects = 0
        for node in traces.read_nodes(table, self._notes):
            self._found.nodes[node.name] = node
            objects += 1
            self._check_counts(table.name)
        return objects

    def _check_counts(self, name: str) -> None:
        if len(self._found.nodes) > MAX_NODES:
            raise InputError(f"{name}: more than {MAX_NODES:,} nodes, which is the limit for a cluster; split the file")
        if len(self._found.pods) > MAX_PODS:
            raise InputError(f"{name}: more than {MAX_PODS:,} pods, which is the limit; dump fewer namespaces")

    def _read_object(self, document: Document, event: str = "") -> None:
        data = document.data
        if isinstance(data, str):
            hint = hint_for(data[:1000], "if it came from kubectl, add `-o json`")
            raise InputError(
                f"{document.name}:{document.line([])}: this is plain text, not a Kubernetes object; {hint}"
            )
        if not isinstance(data, dict) or not isinstance(kind := data.get("kind"), str) or not kind:
            if not (isinstance(data, dict) and self._keep_other(document, is_skipped=True)):
                self._notes.warn("a document with no `kind` is not a Kubernetes object, and is skipped", document.name)
            return
        if isinstance(data.get("items"), list) and kind.endswith("List"):
            for item in data["items"]:
                self._read_object(document.nested(item), event)
            return
        version = str(data.get("apiVersion") or "")
        if kind not in self._groups or (version and version.rpartition("/")[0] not in self._groups[kind]):
            self._keep_other(document, is_skipped=True)
            self._skip(data, kind, version)
            return
        manifest = Manifest(document, kind, _NO_META.model_copy(update={"name": _name_of(data)[:253]}))
        manifest.meta = manifest.read(Meta, "metadata")
        if not manifest.name and kind not in self._configurations:
            raise manifest.error(["metadata", "name"], "is missing; add it")
        _check_name(manifest)
        if self._with_workload and "spec" in data:
            self._notes.unknown_fields(data, OBJECT_FIELDS, f"the top level of a {kind}", str(manifest))
            self._notes.unknown_fields(data.get("metadata"), METADATA_FIELDS, "metadata", str(manifest))
        if self._with_workload and not helm.is_installed(manifest):
            self._notes.warn("a Helm hook that `helm install` does not run is left out", helm.describe(manifest))
            self._notes.skipped["Helm hook"] += 1
            return
        self._found.kinds.add(kind)
        sighting = Sighting.of(document, event)
        if self._versions and (owner := self._owners.get(kind)) and kind in owner.followed_kinds:
            owner.follow(self._found, manifest, sighting)
            return
        if self._versions and not self._versions.admit(manifest, sighting):
            return
        self._keep(manifest)
        if self._versions and (kind in _MAKE_UP_A_CLUSTER or kind in self._owners):
            self._versions.keep(manifest)
        self._keep_other(document, is_skipped=False)

    def _keep_other(self, document: Document, *, is_skipped: bool) -> bool:
        read = (each.read_other(document, self._notes, is_skipped=is_skipped) for each in systems().values())
        kept = [found for found in read if found is not None]
        for found in kept:
            self._found.objects["", document.name, str(len(self._found.objects))] = found
        return bool(kept)

    def _skip(self, data: Json, kind: str, version: str) -> None:
        # A group that has a dot and is not listed is another project's, and may have kinds of the same names.
        is_known_group = "." not in version or any(version.rpartition("/")[0] in each for each in self._groups.values())
        spelling = valid_name(kind)
        if is_known_group and (meant := next((each for each in self._groups if each.lower() == spelling), None)):
            hint = f"did you mean {meant} in {self._groups[meant][0] or 'v1'}?"
            self._notes.warn(f"{kind[:80]} in {version[:80]} is not a known kind, and is skipped; {hint}")
        elif kind in _UNMODELLED or job_kinds.has_containers(data.get("spec")):
            self._notes.unmodelled(f"the kind {kind[:80]}", _name_of(data), "it is skipped")
        self._notes.skipped[kind[:80]] += 1

    def _keep(self, manifest: Manifest) -> None:
        meta, key = manifest.meta, (manifest.namespace, manifest.name)
        # Each object with only a generateName is a new one.
        unique = meta.name or f"{manifest.name}/{len(self._found.pods) + len(self._found.controllers)}"
        match manifest.kind:
            case "Pod":
                self._warn_if_repeated(manifest, (manifest.namespace, unique) in self._found.pods)
                self._found.pods[manifest.namespace, unique] = read_pod(manifest)
            case "Node":
                if not self._keep_for(systems().values(), manifest):
                    self._keep_node(manifest)
            case "NodePool":
                self._found.node_pools[manifest.name] = karpenter.read_node_pool(manifest, self._notes)
            case "Namespace":
                self._found.namespaces[manifest.name] = meta.labels
                for name in ("node-selector", "defaultTolerations"):
                    if (annotation := f"scheduler.alpha.kubernetes.io/{name}") in meta.annotations:
                        self._notes.unmodelled(f"the annotation {annotation}", str(manifest))
                if meta.labels.get("istio-injection") == "enabled":
                    self._notes.unmodelled("the label istio-injection", str(manifest), "no sidecar is added")
            case "ServiceAccount":
                self._found.accounts[key] = seconds(meta.creation_timestamp)
            case "PersistentVolumeClaim":
                self._found.claims[key] = None
            case "PriorityClass":
                self._found.classes[manifest.name] = manifest.check(
                    PriorityClass, manifest.document.data | {"name": manifest.name}, []
                )
            case "ResourceQuota":
                self._keep_quota(manifest)
            case "LimitRange" | "RuntimeClass":
                self._found.defaults.read(manifest)
            case kind if kind in self._owners:
                if not self._keep_for([self._owners[kind]], manifest):
                    self._notes.skipped[kind] += 1
            case kind if kind in self._configurations:
                self._found.configurations.append(manifest)
            case "ConfigMap":
                self._keep_config_map(manifest)
            case _ if self._with_workload:
                self._warn_if_repeated(manifest, (manifest.kind, manifest.namespace, unique) in self._found.controllers)
                self._found.controllers[manifest.kind, manifest.namespace, unique] = manifest
            case kind:
                self._notes.skipped[kind] += 1
                # A system may hold a job of the dump in a queue, or have admitted it.
                if kind in ("Job", "StatefulSet", *job_kinds.ROLES, *RUNTIMES) and not job_kinds.has_ended(manifest):
                    self._found.controllers[kind, manifest.namespace, unique] = manifest

    def _keep_for(self, candidates: Iterable[SystemImporter], manifest: Manifest) -> bool:
        for system in candidates:
            if (kept := system.read(manifest, self._notes)) is not None:
                key = (manifest.kind, manifest.namespace, manifest.name)
                self._warn_if_repeated(manifest, key in self._found.objects)
                self._found.objects[key] = kept
                return True
        return False

    def _warn_if_repeated(self, manifest: Manifest, repeated: bool) -> None:
        if repeated and not self._versions:
            self._notes.warn("an object appears twice, and only the later one counts", str(manifest))

    def _keep_node(self, manifest: Manifest) -> None:
        # Every real node lists images, and a warning that they are ignored would tell nothing.
        room = {key: dig(manifest.document.data, "status", key) for key in ("allocatable", "capacity")}
        [node] = manifest.convert(Node, self._notes, status=room)
        if not node.allocatable:
            self._notes.warn("a node without status.allocatable has no room for pods", manifest.name)
        self._found.nodes[manifest.name] = replace(node, created=seconds(manifest.meta.creation_timestamp) or 0.0)
        status = manifest.read(_NodeStatus, "status")
        if NODE_POOL_LABEL in node.labels:
            self._found.capacities[manifest.name] = amounts(status.capacity)
        for condition in status.conditions:
            self._found.last_heartbeat = max(self._found.last_heartbeat, seconds(condition.last_heartbeat_time) or 0.0)

    def _keep_quota(self, manifest: Manifest) -> None:
        spec = manifest.document.data.get("spec") or {}
        remarks = manifest.remarks()
        named = (
            {"hard": {}, **spec, "name": manifest.name, "namespace": manifest.namespace} if type(spec) is dict else spec
        )
        quota = manifest.check(Quota, named, ["spec"], remarks)
        hard = {name: amount for name, amount in quota.hard.items() if _POD_QUOTA.fullmatch(name)}
        for scope in remarks.unmodelled:
            self._notes.unmodelled(f"a quota's {scope}", str(manifest), "that quota is left out")
        counts = amounts({name: amount for name, amount in quota.hard.items() if _JOB_QUOTA.fullmatch(name)})
        if counts or (hard and remarks.unmodelled):
            limit = 0 if hard and remarks.unmodelled else min(counts.values())
            uncounted = UncountedQuota(manifest.namespace, manifest.name, limit)
            self._found.objects[manifest.kind, manifest.namespace, manifest.name] = uncounted
        if hard and not remarks.unmodelled:
            self._found.quotas[manifest.namespace, manifest.name] = quota.model_copy(update={"hard": hard})
        else:
            self._notes.skipped[manifest.kind] += 1

    def _keep_config_map(self, manifest: Manifest) -> None:
        texts = {key: text for key, text in manifest.read(_ConfigMap).data.items() if isinstance(text, str)}
        groups = "|".join(re.escape(group) for system in systems().values() for group in system.configurations)
        configs = {key: text for key, text in texts.items() if re.search(rf"""apiVersion"?: *['"]?({groups})/""", text)}
        schedulers = {key: text for key, text in texts.items() if f"kind: {SCHEDULER_CONFIGURATION}" in text}
        # A manifest that names no namespace does not say where it is installed.
        if manifest.meta.namespace:
            self._found.config_maps |= dict.fromkeys([*configs, *schedulers], f"{manifest.namespace}/{manifest.name}")
        if self._with_config_maps:
            configs |= schedulers
        elif schedulers:
            problem = "a scheduler's configuration inside a ConfigMap is read only with --scheduler"
            self._notes.warn(problem, str(manifest))
        for key, text in configs.items():
            outer = (manifest.document, ("data", key))
            for document in stream_objects(text, f"{manifest.document.name}: {manifest}: {key}"):
                self._read_object(document.within(*outer))
        if not configs:
            self._notes.skipped[manifest.kind] += 1


def _check_name(manifest: Manifest) -> None:
    # Older versions of `helm template` write RELEASE-NAME where no release was named.
    if name := manifest.name.replace("RELEASE-NAME", "release-name"):
        try:
            (namespace_name if manifest.kind == "Namespace" else object_name)(name)
        except ValueError as error:
            raise manifest.error(["metadata", "name" if manifest.meta.name else "generateName"], str(error)) from None


def _groups(tables: Iterable[Mapping[str, str]]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for table in tables:
        for group, kinds in table.items():
            for kind in kinds.split():
                groups.setdefault(kind, []).append(group)
    return groups


def _name_of(data: Json) -> str:
    meta = data.get("metadata")
    return name if isinstance(meta, dict) and isinstance(name := meta.get("name"), str) else ""
