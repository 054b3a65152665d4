"""Turns the model's objects into what a real API server accepts, and its answers back into objects."""

from collections.abc import Iterator
from typing import Any, Protocol

from msgspec.structs import replace

from towtank.actors.real.client import Manifest
from towtank.clusters.kube.objects import (
    STANDS_FOR,
    Namespace,
    Node,
    Object,
    PersistentVolumeClaim,
    Pod,
    PodSpec,
    PodTemplate,
    PriorityClass,
)
from towtank.clusters.systems.admiralty import keys

_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "generation")


class Codec(Protocol):
    """The conversions that the Kubernetes API of emulated clusters also uses."""

    def manifest(self, thing: Object) -> Manifest: ...

    def read(self, kind: str, manifest: Manifest) -> Object: ...


def class_for(spec: PodSpec) -> PriorityClass | None:
    """A scenario may give a priority as a bare number, which a real API server takes only from a class."""
    if spec.priority_class or not (spec.priority or spec.never_preempts):
        return None
    name = f"towtank-{spec.priority}{'-never-preempts' * spec.never_preempts}"
    return PriorityClass(name=name, value=spec.priority, never_preempts=spec.never_preempts)


def changes(before: Manifest, after: Manifest) -> Manifest:
    """The JSON merge patch that makes the one into the other."""
    patch: Manifest = {}
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if old != new:
            patch[key] = changes(old, new or {}) if isinstance(old, dict) and isinstance(new or {}, dict) else new
    return patch


class Manifests:
    """Those of one cluster."""

    def __init__(self, codec: Codec) -> None:
        self._codec = codec
        # What a manifest has no field for, by name.
        self._nodes: dict[str, Node] = {}
        # By UID. The API keeps only whole seconds.
        self.started: dict[str, float] = {}

    def show(self, thing: Object) -> Manifest:
        manifest = self._codec.manifest(thing)
        for key in _SET_BY_THE_SERVER:
            manifest["metadata"].pop(key, None)
        return manifest

    def to_create(self, thing: Object) -> Iterator[Manifest]:
        """The object, with whatever a controller or a provisioner would have made for it."""
        manifest = self.show(thing)
        if isinstance(thing, Node):
            self._nodes[thing.name] = thing
        else:
            manifest.pop("status", None)
        if isinstance(thing, Pod):
            _complete_pod(manifest["spec"], thing.spec)
        elif isinstance(thing, PersistentVolumeClaim):
            yield _bind_claim(manifest, thing)
        yield manifest
        if isinstance(thing, Namespace):
            metadata = {"name": "default", "namespace": thing.name}
            yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}

    def read(self, kind: str, manifest: Manifest) -> Object:
        metadata = manifest["metadata"]
        # That one is a date here, where the model has its own time.
        annotations = {
            key: text for key, text in metadata.get("annotations", {}).items() if key != keys.POD_MISSING_SINCE
        }
        thing = self._codec.read(kind, manifest | {"metadata": metadata | {"annotations": annotations}})
        if keys.PARENT_NAME in annotations:
            annotations[STANDS_FOR] = annotations[keys.PARENT_NAME]
        fields: dict[str, Any] = {
            "uid": metadata["uid"],
            "version": int(metadata["resourceVersion"]),
            "deleting": "deletionTimestamp" in metadata,
            "annotations": annotations,
        }
        if isinstance(thing, Pod):
            fields["status"] = replace(thing.status, started=self.started.get(metadata["uid"]))
            if thing.spec.scheduler_name == keys.PROXY_SCHEDULER:
                fields["original"] = PodTemplate(thing.namespace, thing.spec, thing.labels, annotations)
        elif isinstance(thing, Node):
            return self._node(replace(thing, **fields))
        return replace(thing, **fields)

    def _node(self, node: Node) -> Node:
        """Only what the model knows of a node, so that a heartbeat is no change."""
        labels = node.labels
        return replace(
            self._nodes.get(node.name, Node(name=node.name)),
            uid=node.uid,
            version=node.version,
            labels=labels,
            allocatable=node.allocatable,
            taints=node.taints,
            unschedulable=node.unschedulable,
            target=labels.get(keys.TARGET_NAME) or labels.get(keys.CLUSTER_TARGET_NAME, ""),
        )


def _complete_pod(manifest: Manifest, spec: PodSpec) -> None:
    # No kubelet would confirm a graceful deletion, and admission fills in the priority from the class.
    manifest |= {"terminationGracePeriodSeconds": 0, "automountServiceAccountToken": False}
    manifest.pop("priority", None)
    manifest.pop("preemptionPolicy", None)
    if (own := class_for(spec)) is not None:
        manifest["priorityClassName"] = own.name
    # The server refuses a request for a resource that cannot be overcommitted, such as a GPU, without an equal limit.
    resources = manifest["containers"][0]["resources"]
    for name, amount in resources.get("requests", {}).items():
        if "/" in name or name.startswith("hugepages-"):
            resources.setdefault("limits", {})[name] = amount


def _bind_claim(manifest: Manifest, claim: PersistentVolumeClaim) -> Manifest:
    """Returns the volume, which every node can reach."""
    name, size, modes = f"{claim.namespace}.{claim.name}", {"storage": "1Gi"}, ["ReadWriteMany"]
    manifest["metadata"].setdefault("annotations", {})["pv.kubernetes.io/bind-completed"] = "yes"
    manifest["spec"] = {"accessModes": modes, "resources": {"requests": size}, "volumeName": name}
    reference = {"namespace": claim.namespace, "name": claim.name}
    spec = {"capacity": size, "accessModes": modes, "hostPath": {"path": "/none"}, "claimRef": reference}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
