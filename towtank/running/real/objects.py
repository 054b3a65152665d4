"""Reads and writes the model's objects in a real API server."""

from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from http import HTTPStatus
from typing import ClassVar

from msgspec.structs import replace

from towtank.actors.real.control_plane import ApiClient, Manifest, StatusError, api_path
from towtank.clusters.kube.objects import (
    STANDS_FOR,
    Labels,
    Namespace,
    Object,
    Patch,
    PersistentVolumeClaim,
    Pod,
    ServiceAccount,
)
from towtank.manifests.fields import Remarks
from towtank.manifests.kinds import converters, read, show, to_apply


def path_of(kind: str, namespace: str = "", name: str = "") -> str:
    return api_path(converters()[kind].api_version, kind, namespace, name)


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
        # When each pod started, by UID. The API keeps only whole seconds.
        self.started: dict[str, float] = {}

    def stands_for(self, annotations: Labels) -> str:
        return next(filter(None, (annotations.get(each.parent_annotation) for each in self._marks)), "")

    def read(self, kind: str, manifest: Manifest) -> Object:
        metadata = manifest["metadata"]
        annotations = {key: text for key, text in metadata.get("annotations", {}).items() if key not in self._unread}
        # The items of a list have no kind, and the server has checked the names already.
        thing = read(
            manifest | {"kind": kind, "metadata": metadata | {"annotations": annotations}}, Remarks(invalid={})
        )
        if parent := self.stands_for(annotations):
            annotations[STANDS_FOR] = parent
        version, deleting = int(metadata["resourceVersion"]), "deletionTimestamp" in metadata
        thing = replace(thing, uid=metadata["uid"], version=version, deleting=deleting, annotations=annotations)
        if isinstance(thing, Pod):
            thing = replace(thing, status=replace(thing.status, started=self.started.get(thing.uid)))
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
        for manifest in to_create(thing):
            try:
                await self._client.create(manifest, by=self._by)
            except StatusError as error:
                is_extra = manifest["kind"] != type(thing).__name__
                if error.code != HTTPStatus.CONFLICT or not (may_exist or is_extra):
                    raise

    async def patch(self, kind: str, namespace: str, name: str, patch: Patch) -> None:
        before = await self.get(kind, namespace, name)
        after = patch.apply(before)
        wanted = _changes(show(before), show(after))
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


def _changes(before: Manifest, after: Manifest) -> Manifest:
    """The JSON merge patch that makes the one into the other."""
    patch: Manifest = {}
    for key in before | after:
        old, new = before.get(key), after.get(key)
        if old != new:
            patch[key] = _changes(old, new or {}) if isinstance(old, dict) and isinstance(new or {}, dict) else new
    return patch


def to_create(thing: Object) -> list[Manifest]:
    """The object's manifests, for a cluster that has no kubelet, no provisioner and hardly a controller."""
    *needed, manifest = to_apply(thing)
    if isinstance(thing, Pod):
        # No kubelet would confirm a graceful deletion. The pod's PriorityClass is created once, before the run.
        manifest["spec"] |= {"terminationGracePeriodSeconds": 0, "automountServiceAccountToken": False}
        return [manifest]
    if isinstance(thing, PersistentVolumeClaim):
        return [_bind_claim(manifest, thing), manifest]
    if isinstance(thing, Namespace):
        return [manifest, *to_apply(ServiceAccount(name="default", namespace=thing.name))]
    return [*needed, manifest]


def _bind_claim(manifest: Manifest, claim: PersistentVolumeClaim) -> Manifest:
    """Returns the volume, which every node can reach."""
    name, modes = f"{claim.namespace}.{claim.name}", ["ReadWriteMany"]
    manifest["metadata"].setdefault("annotations", {})["pv.kubernetes.io/bind-completed"] = "yes"
    manifest["spec"] |= {"accessModes": modes, "volumeName": name}
    size, reference = manifest["spec"]["resources"]["requests"], {"namespace": claim.namespace, "name": claim.name}
    spec = {"capacity": size, "accessModes": modes, "hostPath": {"path": "/none"}, "claimRef": reference}
    return {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec}
