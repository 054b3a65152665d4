"""Reads and writes the model's objects in a real API server."""

from collections.abc import AsyncIterator, Iterator, Sequence
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, ClassVar

from msgspec.structs import replace

from towtank.actors.real.control_plane import ApiClient, Manifest, StatusError, api_path
from towtank.clusters.kube.objects import (
    STANDS_FOR,
    Labels,
    Namespace,
    Node,
    Object,
    Patch,
    PersistentVolumeClaim,
    Pod,
    PodSpec,
    PriorityClass,
)
from towtank.kubeapi.kinds import served_kinds
from towtank.manifests.pods import RUN_FOR

_SET_BY_THE_SERVER = ("uid", "resourceVersion", "creationTimestamp", "generation")


def path_of(kind: str, namespace: str = "", name: str = "") -> str:
    return api_path(served_kinds()[kind].api_version, kind, namespace, name)


class Marks:
    """How a system's real programs mark objects, where the model's components do it in another way."""

    # The annotation that names the submitted pod for which an object was made.
    parent_annotation: ClassVar[str] = ""
    # The annotations whose real values the model cannot read.
    unread_annotations: ClassVar[Sequence[str]] = ()

    def complete(self, thing: Object) -> Object:
        """Give an object that was read from a real cluster the fields that only the model has."""
        return thing


class Reader:
    """Makes objects of one cluster's manifests, and remembers what a manifest has no field for."""

    def __init__(self, marks: Sequence[Marks]) -> None:
        self._marks = marks
        self._unread = {key for each in marks for key in each.unread_annotations}
        # As they were created, by name.
        self.nodes: dict[str, Node] = {}
        # When each pod started, by UID. The API keeps only whole seconds.
        self.started: dict[str, float] = {}

    def stands_for(self, annotations: Labels) -> str:
        return next(filter(None, (annotations.get(each.parent_annotation) for each in self._marks)), "")

    def read(self, kind: str, manifest: Manifest) -> Object:
        metadata = manifest["metadata"]
        annotations = {key: text for key, text in metadata.get("annotations", {}).items() if key not in self._unread}
        thing = served_kinds()[kind].read(manifest | {"metadata": metadata | {"annotations": annotations}})
        if parent := self.stands_for(annotations):
            annotations[STANDS_FOR] = parent
        fields: dict[str, Any] = {"uid": metadata["uid"], "version": int(metadata["resourceVersion"])}
        if isinstance(thing, Node):
            # Only what the model knows of a node is taken, so that a heartbeat is no change.
            fields |= {name: getattr(thing, name) for name in ("labels", "allocatable", "taints", "unschedulable")}
            thing = self.nodes.get(thing.name) or Node(name=thing.name)
        else:
            fields |= {"deleting": "deletionTimestamp" in metadata, "annotations": annotations}
        if isinstance(thing, Pod):
            fields["status"] = replace(thing.status, started=self.started.get(metadata["uid"]))
        thing = replace(thing, **fields)
        for marks in self._marks:
            thing = marks.complete(thing)
        return thing


class Objects:
    def __init__(self, client: ApiClient, reader: Reader, by: str = "towtank") -> None:
        """`by` is the component that the server will take the calls to come from."""
        self._client, self._reader, self._by = client, reader, by

    async def get(self, kind: str, namespace: str, name: str) -> Object:
        return self._reader.read(kind, await self._call("GET", path_of(kind, namespace, name)))

    async def list(self, kind: str, namespace: str = "") -> tuple[list[Object], str]:
        """Also returns the version from which a watch goes on."""
        listing = await self._call("GET", path_of(kind, namespace))
        return [self._reader.read(kind, item) for item in listing["items"]], listing["metadata"]["resourceVersion"]

    async def watch(self, kind: str, namespace: str, version: str) -> AsyncIterator[tuple[Object, bool]]:
        """Each object that changes, and whether it is gone."""
        async for change, manifest in self._client.watch(path_of(kind, namespace), version, by=self._by):
            yield self._reader.read(kind, manifest), change == "DELETED"

    async def create(self, thing: Object, *, may_exist: bool = False) -> None:
        if isinstance(thing, Node):
            self._reader.nodes[thing.name] = thing
        for manifest in _to_create(thing):
            try:
                await self._client.create(manifest, by=self._by)
            except StatusError as error:
                is_extra = manifest["kind"] != type(thing).__name__
                if error.code != HTTPStatus.CONFLICT or not (may_exist or is_extra):
                    raise

    async def patch(self, kind: str, namespace: str, name: str, patch: Patch) -> None:
        before = await self.get(kind, namespace, name)
        after = patch.apply(before)
        wanted = _changes(_show(before), _show(after))
        status = wanted.pop("status", None)
        if isinstance(before, Pod):
            status = self._pod_status(before, patch)
        path = path_of(kind, namespace, name)
        if wanted:
            await self._call("PATCH", path, wanted)
        if status and kind != "ResourceQuota":
            await self._call("PATCH", f"{path}/status", {"status": status})

    async def delete(self, kind: str, namespace: str, name: str, uid: str = "") -> None:
        await self._call("DELETE", path_of(kind, namespace, name), {"preconditions": {"uid": uid}} if uid else None)

    def _pod_status(self, pod: Pod, patch: Patch) -> Manifest:
        status: Manifest = {"phase": patch.phase} if patch.phase else {}
        if patch.started is not None:
            self._reader.started[pod.uid] = patch.started
            status["startTime"] = datetime.now(UTC).isoformat(timespec="seconds")
        if patch.scheduled is not None:
            status["conditions"] = [{"type": "PodScheduled", "status": str(patch.scheduled.status)}]
        return status

    async def _call(self, method: str, path: str, body: Manifest | None = None) -> Manifest:
        return await self._client.call(method, path, body, by=self._by)


def class_for(spec: PodSpec) -> PriorityClass | None:
    """A scenario may give a priority as a bare number, which a real API server takes only from a class."""
    if spec.priority_class or not (spec.priority or spec.never_preempts):
        return None
    name = f"towtank-{spec.priority}{'-never-preempts' * spec.never_preempts}"
    return PriorityClass(name=name, value=spec.priority, never_preempts=spec.never_preempts)


def _changes(before: Manifest, after: Manifest) -> Manifest:
    """The JSON merge patch that makes the one into the other."""
    patch: Manifest = {}
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if old != new:
            patch[key] = _changes(old, new or {}) if isinstance(old, dict) and isinstance(new or {}, dict) else new
    return patch


def _show(thing: Object) -> Manifest:
    manifest = served_kinds()[type(thing).__name__].manifest(thing)
    if isinstance(thing, Pod) and thing.spec.run_for is not None:
        manifest["metadata"].setdefault("annotations", {})[RUN_FOR] = f"{thing.spec.run_for:f}s"
    for key in _SET_BY_THE_SERVER:
        manifest["metadata"].pop(key, None)
    return manifest


def _to_create(thing: Object) -> Iterator[Manifest]:
    """The object, with whatever a controller or a provisioner would have made for it."""
    manifest = _show(thing)
    if not isinstance(thing, Node):
        manifest.pop("status", None)
    if isinstance(thing, Pod):
        _complete_pod(manifest["spec"], thing.spec)
    elif isinstance(thing, PersistentVolumeClaim):
        yield _bind_claim(manifest, thing)
    yield manifest
    if isinstance(thing, Namespace):
        metadata = {"name": "default", "namespace": thing.name}
        yield {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}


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
