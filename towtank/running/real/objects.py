"""Reads and writes the model's objects in a real API server."""

import math
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from http import HTTPStatus
from typing import ClassVar

from msgspec.structs import replace

from towtank.actors.real.control_plane import ApiClient, Manifest, StatusError, api_path
from towtank.clusters.kube.objects import (
    INSTANCE,
    STANDS_FOR,
    Job,
    Namespace,
    Object,
    Patch,
    PersistentVolumeClaim,
    Pod,
    ServiceAccount,
)
from towtank.manifests.fields import Remarks
from towtank.manifests.kinds import converters, read, show, to_apply
from towtank.running.real.jobs import prepare_job, read_job, submitted_pod


def path_of(kind: str, namespace: str = "", name: str = "") -> str:
    return api_path(converters()[kind].api_version, kind, namespace, name)


class Marks:
    """How a system's objects differ in one real cluster from those that the model's components use."""

    # The annotation that names the submitted pod for which an object was made.
    parent_annotation: ClassVar[str] = ""
    # The annotations whose real values the model cannot read.
    unread_annotations: ClassVar[Sequence[str]] = ()

    def stands_for(self, kind: str, metadata: Manifest) -> str:
        """The submitted pod or job for which the system made this object, if it did."""
        return str((metadata.get("annotations") or {}).get(self.parent_annotation, ""))

    def read(self, kind: str, manifest: Manifest, zero: float) -> Object | None:
        """Read a manifest that its kind's converter cannot. `zero` is `time.time()` at time zero."""
        return None

    def complete(self, thing: Object) -> Object:
        """Give an object that was read from a real cluster the fields that only the model has."""
        return thing

    def as_logged(self, thing: Object) -> Object:
        """The object as the model would have it, where the analysis relies on that. It is never written back."""
        return thing

    def prepare(self, thing: Object, manifest: Manifest) -> list[Manifest]:
        """Change the object's manifest for the real programs. Returns others to create after it, which may exist."""
        return []


class Reader:
    """Turns one cluster's manifests into objects and back, and remembers what a manifest has no field for."""

    def __init__(self, marks: Sequence[Marks]) -> None:
        self._marks = marks
        self._unread = {key for each in marks for key in each.unread_annotations}
        # When each pod started, by UID. The API keeps only whole seconds.
        self.started: dict[str, float] = {}
        # This is `time.time()` at time zero, once that is known.
        self.zero = math.inf

    def stands_for(self, kind: str, metadata: Manifest) -> str:
        own = submitted_pod(metadata.get("annotations") or {}) if kind == "Pod" else ""
        return own or next(filter(None, (each.stands_for(kind, metadata) for each in self._marks)), "")

    def manifests(self, thing: Object) -> tuple[Manifest, list[Manifest]]:
        """The object's own manifest, and all that are created with it, in order."""
        manifests = to_create(thing)
        own = next(each for each in manifests if each["kind"] == type(thing).__name__)
        return own, [*manifests, *(other for marks in self._marks for other in marks.prepare(thing, own))]

    def read(self, kind: str, manifest: Manifest) -> Object:
        metadata = manifest["metadata"]
        annotations = {key: text for key, text in metadata.get("annotations", {}).items() if key not in self._unread}
        # The items of a list have no kind, and the server has checked the names already.
        thing = self._parse(kind, manifest | {"kind": kind, "metadata": metadata | {"annotations": annotations}})
        if parent := self.stands_for(kind, metadata):
            annotations[STANDS_FOR] = parent
        if kind == "Pod" and submitted_pod(annotations):
            annotations[INSTANCE] = ""
        version, deleting = int(metadata["resourceVersion"]), "deletionTimestamp" in metadata
        thing = replace(thing, uid=metadata["uid"], version=version, deleting=deleting, annotations=annotations)
        if isinstance(thing, Pod):
            # The model's pods never fail, so it would take one that did for one that had done its work.
            phase = "" if thing.status.phase == "Failed" else thing.status.phase
            thing = replace(thing, status=replace(thing.status, phase=phase, started=self.started.get(thing.uid)))
        for marks in self._marks:
            thing = marks.complete(thing)
        return thing

    def as_logged(self, thing: Object) -> Object:
        for marks in self._marks:
            thing = marks.as_logged(thing)
        return thing

    def _parse(self, kind: str, manifest: Manifest) -> Object:
        for marks in self._marks:
            if (thing := marks.read(kind, manifest, self.zero)) is not None:
                return thing
        return read_job(manifest, self.zero) if kind == "Job" else read(manifest, Remarks(invalid={}))


def _has_stopped(manifest: Manifest) -> bool:
    """A deleted pod that only a finalizer keeps takes no room, and the model's would be gone."""
    return "deletionTimestamp" in manifest["metadata"] and manifest.get("status", {}).get("phase") == "Failed"


class Objects:
    def __init__(self, client: ApiClient, reader: Reader, by: str = "towtank") -> None:
        """`by` is the component that the server will take the calls to come from."""
        self._client, self._reader, self._by = client, reader, by

    async def get(self, kind: str, namespace: str, name: str) -> Object:
        return self._reader.read(kind, await self._call("GET", path_of(kind, namespace, name)))

    async def list(self, kind: str, namespace: str = "") -> tuple[list[Object], str]:
        """Also returns the version from which a watch goes on."""
        listing = await self._call("GET", path_of(kind, namespace))
        items = (item for item in listing["items"] if not _has_stopped(item))
        return [self._reader.read(kind, item) for item in items], listing["metadata"]["resourceVersion"]

    async def watch(self, kind: str, namespace: str, version: str) -> AsyncIterator[tuple[Object, bool]]:
        """Each object that changes, and whether it is gone."""
        async for change, manifest in self._client.watch(path_of(kind, namespace), version, by=self._by):
            yield self._reader.read(kind, manifest), change == "DELETED" or _has_stopped(manifest)

    async def create(self, thing: Object, *, may_exist: bool = False) -> None:
        own, manifests = self._reader.manifests(thing)
        for manifest in manifests:
            await self._create(manifest, may_exist=may_exist or manifest is not own)

    async def update(self, thing: Object) -> None:
        await self._change(await self.get(type(thing).__name__, thing.namespace, thing.name), thing)

    async def patch(self, kind: str, namespace: str, name: str, patch: Patch) -> None:
        before = await self.get(kind, namespace, name)
        if not isinstance(before, Pod):
            await self._change(before, patch.apply(before))
            return
        path, wanted = path_of(kind, namespace, name), _changes(show(before), show(patch.apply(before)))
        wanted.pop("status", None)
        if wanted:
            await self._call("PATCH", path, wanted)
        if status := self._pod_status(before, patch):
            # This sort of patch leaves the pod's other conditions alone.
            await self._client.call("PATCH", f"{path}/status", {"status": status}, by=self._by, patch="strategic-merge")

    async def delete(self, kind: str, namespace: str, name: str, uid: str = "") -> None:
        # Like kubectl, it has a Job's pods deleted too. The API's default would orphan them.
        options = {"propagationPolicy": "Background", **({"preconditions": {"uid": uid}} if uid else {})}
        await self._call("DELETE", path_of(kind, namespace, name), options)

    async def _create(self, manifest: Manifest, *, may_exist: bool) -> None:
        try:
            await self._client.create(manifest, by=self._by)
        except StatusError as error:
            if error.code != HTTPStatus.CONFLICT or not may_exist:
                raise

    async def _change(self, before: Object, after: Object) -> None:
        (old, _), (new, manifests) = self._reader.manifests(before), self._reader.manifests(after)
        for manifest in manifests:
            if manifest is not new:
                await self._create(manifest, may_exist=True)
        path, wanted = path_of(new["kind"], after.namespace, after.name), _changes(old, new)
        status = wanted.pop("status", None)
        if wanted:
            await self._call("PATCH", path, wanted)
        if status:
            await self._call("PATCH", f"{path}/status", {"status": status})

    def _pod_status(self, pod: Pod, patch: Patch) -> Manifest:
        status: Manifest = {}
        # A pod that is being deleted can only stop.
        if patch.phase and (not pod.deleting or patch.phase == "Failed"):
            status = {"phase": patch.phase, "conditions": [{"type": "Ready", "status": str(patch.phase == "Running")}]}
        if patch.started is not None:
            self._reader.started[pod.uid] = patch.started
            status["startTime"] = datetime.now(UTC).isoformat(timespec="seconds")
        if patch.scheduled is not None:
            scheduled = {"type": "PodScheduled", "status": str(patch.scheduled.status), "reason": None, "message": None}
            status.setdefault("conditions", []).append(scheduled)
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
    if isinstance(thing, Job):
        prepare_job(thing, manifest)
    if isinstance(thing, Pod | Job):
        # No kubelet would confirm a graceful deletion. The pod's PriorityClass is created once, before the run.
        pod = manifest if isinstance(thing, Pod) else manifest["spec"]["template"]
        pod["spec"] |= {"terminationGracePeriodSeconds": 0, "automountServiceAccountToken": False}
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
