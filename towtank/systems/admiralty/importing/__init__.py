"""What an import knows of Admiralty: its Targets, the annotations that users give to pods, and the pods that it makes.

Admiralty's webhook turns an elected pod into a proxy pod in the source. For each target, Admiralty then creates a
PodChaperon, from which the target creates a candidate pod. The candidate that gets a node is called the delegate.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from pydantic import Field

from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings
from towtank.files.documents import Document
from towtank.importing.inventory import ImportedPod, Inventory, Target
from towtank.importing.manifest import Manifest, Meta, Notes, seconds
from towtank.importing.pods import read_shape
from towtank.importing.settings import settings_from
from towtank.importing.shapes import PodShape, Submission
from towtank.importing.system import Fleet, SystemImporter
from towtank.manifests.fields import Json, Section, dig, each_of, present
from towtank.manifests.placement import Placement
from towtank.manifests.pods import PodSpec
from towtank.manifests.values import format_duration, parse_duration
from towtank.systems.admiralty.importing.incident import Chaperon, ProxyIncident, VirtualNode
from towtank.systems.admiralty.importing.past import ProxyPast

_SOURCE_MANIFEST = keys.PREFIX + "sourcepod-manifest"
_CLUSTER_NAME = keys.PREFIX + "clustername"
_SLEEP_FLAG = re.compile(r"--pod-max-in-unschedulable-pods-duration=(.*)")


@dataclass(frozen=True)
class _ProxyFlags:
    """What the proxy scheduler's own pod, or its Deployment, says of it."""

    unschedulable_timeout: float


class _Secret(Section):
    name: str = ""


class _TargetSpec(Section):
    is_self: bool = Field(default=False, alias="self")
    kubeconfig_secret: _Secret = _Secret()
    excluded_labels_regexp: str = ""


class _SourcePod(Section):
    metadata: Meta = Meta()
    spec: Json = {}


class AdmiraltyImporter(SystemImporter):
    kinds = {"multicluster.admiralty.io": "Target ClusterTarget PodChaperon"}
    schedulers = {keys.PROXY_SCHEDULER: "proxy-scoring-strategy", keys.CANDIDATE_SCHEDULER: "scoring-strategy"}
    plugins = ("proxy", "candidate")
    source_schedulers = (keys.PROXY_SCHEDULER,)
    resources = ("podchaperons",)
    label_prefix = keys.PREFIX

    def read(self, manifest: Manifest, notes: Notes) -> Target | Chaperon | VirtualNode | None:
        labels = manifest.meta.labels
        if manifest.kind == "PodChaperon":
            return Chaperon(labels.get(keys.PARENT_UID, ""), seconds(manifest.meta.creation_timestamp))
        if manifest.kind == "Node":
            if labels.get(keys.VIRTUAL_PROVIDER) != "admiralty":
                return None
            name = labels.get(keys.TARGET_NAME) or labels.get(keys.CLUSTER_TARGET_NAME) or manifest.name
            return VirtualNode(manifest.name, Target(name, labels.get(keys.TARGET_NAMESPACE, "")))
        spec = manifest.read(_TargetSpec, "spec")
        if spec.excluded_labels_regexp:
            notes.unmodelled("excludedLabelsRegexp", str(manifest))
        namespace = manifest.namespace if manifest.kind == "Target" else ""
        return Target(manifest.name, namespace, spec.is_self, alias=spec.kubeconfig_secret.name)

    def read_other(self, document: Document, notes: Notes, *, is_skipped: bool) -> _ProxyFlags | None:
        data = document.data
        if dig(data, "metadata", "labels", "component") == "proxy-scheduler" or data.get("kind") == "Deployment":
            containers = each_of(data, "spec", "containers") or each_of(data, "spec", "template", "spec", "containers")
            flags = [each.get("args") for each in containers if each.get("name") == "proxy-scheduler"]
            matches = (_SLEEP_FLAG.fullmatch(str(flag)) for each in flags if isinstance(each, list) for flag in each)
            # Of a flag that is given twice, the last counts.
            if values := [match[1] for match in matches if match]:
                try:
                    return _ProxyFlags(parse_duration(values[-1]))
                except ValueError as error:
                    notes.warn(f"a flag of the proxy scheduler is ignored: {error}", document.name)
        return None

    def read_shape(self, manifest: Manifest, meta: Meta, shape: PodShape) -> PodShape:
        if not any(key.startswith(keys.PREFIX) for key in meta.annotations):
            return shape
        # Only the presence of these two matters, not their value.
        kept = {key: "" for key in (keys.NO_RESERVATION, keys.CONSTRAINTS_FROM_SPEC) if key in meta.annotations}
        if pattern := meta.annotation(keys.NO_PREFIX_LABELS):
            kept[keys.NO_PREFIX_LABELS] = pattern
        remarks = manifest.remarks()
        if keys.PROXY_CONSTRAINTS in meta.annotations:
            # It may be a whole PodSpec, of which Admiralty reads only the placement.
            path = ["metadata", "annotations", keys.PROXY_CONSTRAINTS]
            written = manifest.parse_embedded(meta.annotation(keys.PROXY_CONSTRAINTS), keys.PROXY_CONSTRAINTS)
            checked = manifest.check(PodSpec, written, path, remarks)
            placement = checked.model_dump(by_alias=True, exclude_defaults=True, include=set(Placement.model_fields))
            kept[keys.PROXY_CONSTRAINTS] = json.dumps(placement)
            shape = replace(shape, cluster_placement=checked.placement())
        if _CLUSTER_NAME in meta.annotations:
            remarks.unmodelled[f"the annotation {_CLUSTER_NAME}"] = None
        return replace(
            shape,
            annotations=shape.annotations | kept,
            elected=keys.ELECT in meta.annotations,
            spec_selects_clusters=keys.CONSTRAINTS_FROM_SPEC in kept,
            unmodelled=(*shape.unmodelled, *remarks.unmodelled),
            unknown=(*shape.unknown, *remarks.unknown),
        )

    def read_pod(self, manifest: Manifest, pod: ImportedPod) -> ImportedPod:
        scheduler = (manifest.document.data.get("spec") or {}).get("schedulerName")
        if _SOURCE_MANIFEST in manifest.meta.annotations or scheduler == keys.PROXY_SCHEDULER:
            warning = "a proxy pod is left out unless an incident covers it; see --incident, --since"
            return replace(pod, shape=_as_submitted(manifest, pod.shape), placeholder=warning)
        if manifest.meta.labels.get(keys.PARENT_UID):
            owners = tuple(owner for owner in pod.owners if owner.kind != "PodChaperon")
            return replace(pod, owners=owners, copy="candidate or delegate Pod")
        return pod

    def submit(self, entry: Submission, kind: str, meta: Meta, notes: Notes) -> None:
        if keys.ELECT in meta.annotations and not entry.shape.elected:
            notes.warn("Admiralty reads the elect annotation on the pod template only; move it there", entry.subject)

    def targets(self, source: Inventory, notes: Notes) -> list[Target]:
        """A dump that lacks the Target objects still shows their virtual nodes."""
        return source.all(Target) or [node.target for node in source.all(VirtualNode)]

    def incident(self, fleet: Fleet) -> ProxyIncident:
        return ProxyIncident(fleet)

    def past(self, clusters: Mapping[str, Inventory], since: float | None) -> ProxyPast | None:
        source = next(iter(clusters.values()))
        return ProxyPast(source) if any(pod.placeholder for pod in source.pods.values()) else None

    def route(self, entry: Submission, fleet: Fleet) -> None:
        if fleet.source.has_nodes:
            entry.cluster = fleet.request.source_name
            outcome = "stays in the source; see --elect"
        else:
            outcome = "goes through Admiralty too, as no --source gave nodes for it"
        fleet.notes.warn(f"a pod without the elect annotation {outcome}", entry.subject)

    def prepare(self, fleet: Fleet) -> None:
        if fleet.request.elect:
            fleet.notes.assumptions.append("pods go through Admiralty even without its annotation")
        if fleet.system != "admiralty":
            return
        _add_proxy_settings(fleet)
        for namespace in dict.fromkeys(entry.shape.namespace for entry in fleet.submissions if not entry.cluster):
            labels = fleet.source.namespaces.get(namespace)
            if labels is not None and labels.get("multicluster-scheduler") != "enabled":
                fleet.notes.warn(
                    "Admiralty ignores a namespace without the label multicluster-scheduler=enabled; "
                    "the scenario assumes that it has the label",
                    namespace,
                )


def _add_proxy_settings(fleet: Fleet) -> None:
    source = fleet.source
    configurations = [
        each for held in (fleet.shared, fleet.manifests, *fleet.clusters.values()) for each in held.configurations
    ]
    for profile in (profile for each in configurations for profile in each_of(each.document.data, "profiles")):
        points = [
            point
            for point in ("multiPoint", "filter")
            if any(each.get("name") == "proxy" for each in each_of(profile, "plugins", point, "enabled"))
        ]
        # The chart names the plugin under `filter` too, which puts it before the other filters.
        if points == ["multiPoint"] and "proxy-filter-last" not in fleet.switches:
            fleet.switches.append("proxy-filter-last")
    settings = settings_from(configurations, fleet.notes, of_source=True)
    for flags in [*fleet.shared.all(_ProxyFlags), *source.all(_ProxyFlags)][-1:]:
        if flags.unschedulable_timeout not in (0, AdmiraltySettings().proxy_unschedulable_timeout):
            settings["proxy-unschedulable-timeout"] = format_duration(flags.unschedulable_timeout)
    source.contents = source.contents | present(settings=settings)


def _as_submitted(manifest: Manifest, proxy: PodShape) -> PodShape:
    """Undo the webhook, which removes a pod's constraints and saves the original pod in an annotation."""
    if text := manifest.meta.annotation(_SOURCE_MANIFEST):
        path = ["metadata", "annotations", _SOURCE_MANIFEST]
        original = manifest.check(_SourcePod, manifest.parse_embedded(text, _SOURCE_MANIFEST), path)
        shape = read_shape(manifest, original.metadata, original.spec, [*path, "spec"], manifest.namespace)
        if (gates := proxy.spec.get("schedulingGates", [])) != shape.spec.get("schedulingGates", []):
            # A dump does not say when the gates were removed, and nothing would remove them in a run.
            unmodelled = (*shape.unmodelled, "a scheduling gate that has since been removed")
            shape = replace(shape, spec=shape.spec | {"schedulingGates": gates}, unmodelled=unmodelled)
        return replace(shape.without("nodeName"), elected=True)
    lost = "the placement of a proxy pod that has lost its sourcepod-manifest annotation"
    shape = proxy.without("nodeName", "nodeSelector", "tolerations", "affinity", "topologySpreadConstraints")
    return replace(shape, elected=True, unmodelled=(*shape.unmodelled, lost))


PART = AdmiraltyImporter
