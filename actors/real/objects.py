"""Reads and writes the model's objects in a real API server."""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from http import HTTPStatus

from towtank.actors.real.client import ApiClient, Manifest, StatusError, path_of
from towtank.actors.real.manifests import Manifests, changes
from towtank.clusters.kube.objects import Object, Patch, Pod


class Objects:
    def __init__(self, client: ApiClient, manifests: Manifests, by: str = "towtank") -> None:
        """`by` is the component that the server will take the calls to come from."""
        self._client, self._manifests, self._by = client, manifests, by

    async def get(self, kind: str, namespace: str, name: str) -> Object:
        return self._manifests.read(kind, await self._call("GET", path_of(kind, namespace, name)))

    async def list(self, kind: str, namespace: str = "") -> tuple[list[Object], str]:
        """Also returns the version from which a watch goes on."""
        listing = await self._call("GET", path_of(kind, namespace))
        return [self._manifests.read(kind, item) for item in listing["items"]], listing["metadata"]["resourceVersion"]

    async def watch(self, kind: str, namespace: str, version: str) -> AsyncIterator[tuple[Object, bool]]:
        """Each object that changes, and whether it is gone."""
        async for change, manifest in self._client.watch(path_of(kind, namespace), version, by=self._by):
            yield self._manifests.read(kind, manifest), change == "DELETED"

    async def create(self, thing: Object, *, may_exist: bool = False) -> None:
        for manifest in self._manifests.to_create(thing):
            try:
                await self._client.create(manifest, by=self._by)
            except StatusError as error:
                is_extra = manifest["kind"] != type(thing).__name__
                if error.code != HTTPStatus.CONFLICT or not (may_exist or is_extra):
                    raise

    async def patch(self, kind: str, namespace: str, name: str, patch: Patch) -> None:
        before = await self.get(kind, namespace, name)
        after = patch.apply(before)
        wanted = changes(self._manifests.show(before), self._manifests.show(after))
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
            self._manifests.started[pod.uid] = patch.started
            status["startTime"] = datetime.now(UTC).isoformat(timespec="seconds")
        if patch.scheduled is not None:
            status["conditions"] = [{"type": "PodScheduled", "status": str(patch.scheduled.status)}]
        return status

    async def _call(self, method: str, path: str, body: Manifest | None = None) -> Manifest:
        return await self._client.call(method, path, body, by=self._by)
