"""An HTTP client for an API server in a sandbox."""

import json
import socket
from collections.abc import AsyncIterator
from typing import Any

import aiohttp

from towtank.actors.real.control_plane import ControlPlane
from towtank.actors.real.sandbox import LOOPBACK
from towtank.clusters.kube.objects import plural
from towtank.clusters.sim.errors import EngineError

Manifest = dict[str, Any]

ADMIRALTY_GROUP = "multicluster.admiralty.io"
ADMIRALTY_VERSION = f"{ADMIRALTY_GROUP}/v1alpha1"
# The kinds of the model that a real cluster holds, with their API groups.
API_VERSIONS = {
    "Namespace": "v1",
    "ServiceAccount": "v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "PersistentVolumeClaim": "v1",
    "Node": "v1",
    "Pod": "v1",
    "ResourceQuota": "v1",
    "PodChaperon": ADMIRALTY_VERSION,
    "ClusterSummary": ADMIRALTY_VERSION,
}
KIND_OF_RESOURCE = {plural(kind): kind for kind in API_VERSIONS}
UNREACHABLE = (aiohttp.ClientError, OSError)


def path_of(kind: str, namespace: str = "", name: str = "", api_version: str = "") -> str:
    api_version = api_version or API_VERSIONS[kind]
    parts = ("api" if api_version == "v1" else "apis", api_version, namespace and f"namespaces/{namespace}")
    return "/" + "/".join(filter(None, (*parts, plural(kind), name)))


class StatusError(EngineError):
    def __init__(self, code: int, text: str) -> None:
        try:
            status = json.loads(text)
        except ValueError:
            status = {}
        self.code, self.reason, self.message = code, status.get("reason", ""), status.get("message", text)
        super().__init__(f"kube-apiserver answered {code}: {self.message[:600]}")


class ApiClient:
    def __init__(self, plane: ControlPlane, port: int, token: str) -> None:
        def inside(_: object) -> socket.socket:
            return plane.sandbox.socket()

        self.session = aiohttp.ClientSession(
            f"https://{LOOPBACK}:{port}",
            connector=aiohttp.TCPConnector(ssl=plane.credentials.client_tls, socket_factory=inside, limit=0),
            headers={"Authorization": f"Bearer {token}"},
            timeout=aiohttp.ClientTimeout(),
        )

    async def call(self, method: str, path: str, body: Manifest | None = None, *, by: str = "towtank") -> Manifest:
        """A PATCH is a JSON merge patch. Raises StatusError, or one of UNREACHABLE."""
        content = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"User-Agent": by, "Content-Type": content}
        async with self.session.request(method, path, data=body and json.dumps(body), headers=headers) as reply:
            text = await reply.text()
        if not reply.ok:
            raise StatusError(reply.status, text)
        return json.loads(text) if reply.content_type == "application/json" else {}

    async def create(self, manifest: Manifest, *, by: str = "towtank") -> Manifest:
        namespace = manifest["metadata"].get("namespace", "")
        return await self.call(
            "POST", path_of(manifest["kind"], namespace, "", manifest["apiVersion"]), manifest, by=by
        )

    async def watch(self, path: str, version: str, *, by: str = "towtank") -> AsyncIterator[tuple[str, Manifest]]:
        """The type and object of each event after `version`. It ends when the server cannot go on from there."""
        while True:
            query = {"watch": "true", "resourceVersion": version, "allowWatchBookmarks": "true"}
            async with self.session.get(path, params=query, headers={"User-Agent": by}) as reply:
                if not reply.ok:
                    raise StatusError(reply.status, await reply.text())
                async for line in lines_of(reply):
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        return
                    version = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        yield event["type"], event["object"]


async def lines_of(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Unlike aiohttp's own, these may be of any length."""
    unfinished = b""
    async for chunk in reply.content.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            yield line
