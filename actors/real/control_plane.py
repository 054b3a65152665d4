"""A real etcd and kube-apiserver in a sandbox of their own, how to start their clients there, and how to call them."""

import asyncio
import base64
import json
import secrets
import socket
import ssl
import tempfile
import threading
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import aiohttp

from towtank.actors.real.sandbox import LOOPBACK, Output, Sandbox
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.kube.objects import plural
from towtank.clusters.sim.errors import EngineError

Manifest = dict[str, Any]

API_PORT = 6443
KIND_OF_RESOURCE = {plural(kind): kind for kind in KINDS}
UNREACHABLE = (aiohttp.ClientError, OSError)
# The user with which towtank sets a cluster up and watches it. Its calls are no part of a run.
OBSERVER = "towtank"
# With this, the Job controller leaves a Job alone that names another controller. Kubernetes 1.30 has it off by default.
JOB_MANAGED_BY = "--feature-gates=JobManagedBy=true"

_WRITES = ["create", "update", "patch", "delete", "deletecollection"]
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "omitManagedFields": True,
    "rules": [
        {"level": "None", "users": [OBSERVER, "system:apiserver"]},
        {
            "level": "Metadata",
            "resources": [{"group": group, "resources": ["events"]} for group in ("", "events.k8s.io")],
        },
        {"level": "RequestResponse", "verbs": _WRITES},
        {"level": "Metadata"},
    ],
}


class Credentials:
    """One certificate for every server of a run, which signs itself, and the tokens of its two users."""

    def __init__(self, certificate: str, key: str) -> None:
        """The certificate and the key are in PEM."""
        self.certificate, self.key = certificate, key
        self.token, self.observer_token = secrets.token_hex(16), secrets.token_hex(16)

    @cached_property
    def client_tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.load_verify_locations(cadata=self.certificate)
        return context

    @cached_property
    def server_tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # Python loads keys only by path, and this one leads to a file that cannot be left behind.
        with tempfile.TemporaryFile("w") as file:
            print(self.certificate, self.key, sep="", file=file, flush=True)
            context.load_cert_chain(f"/proc/self/fd/{file.fileno()}")
        return context


def kubeconfig(port: int, certificate: str, token: str) -> str:
    cluster = {"server": f"https://{LOOPBACK}:{port}", "certificate-authority-data": encoded(certificate)}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "only",
            "clusters": [{"name": "only", "cluster": cluster}],
            "users": [{"name": "only", "user": {"token": token}}],
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        }
    )


def encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


class ControlPlane:
    def __init__(self, programs: Path, credentials: Credentials) -> None:
        self.programs, self.credentials = programs.absolute(), credentials
        self.sandbox = Sandbox()
        self.audit = Output()

    def start(self, *, audited: bool) -> None:
        """Returns at once. The server is ready when its /readyz says so."""
        write, credentials = self.sandbox.write, self.credentials
        # etcd's defaults are loopback ports, and a folder in the working directory, which here is in memory.
        etcd, peers = f"http://{LOOPBACK}:2379", f"http://{LOOPBACK}:2380"
        self.spawn(
            "etcd",
            "etcd",
            [
                f"--listen-client-urls={etcd}",
                f"--advertise-client-urls={etcd}",
                f"--listen-peer-urls={peers}",
                f"--initial-advertise-peer-urls={peers}",
                f"--initial-cluster=default={peers}",
            ],
        )
        key, certificate = write("tls.key", credentials.key), write("tls.crt", credentials.certificate)
        users = ((credentials.token, "admin"), (credentials.observer_token, OBSERVER))
        tokens = "".join(f"{token},{user},{user},system:masters\n" for token, user in users)
        audit = [f"--audit-policy-file={write('audit.json', json.dumps(_AUDIT_POLICY))}", "--audit-log-path=-"]
        arguments = [
            f"--etcd-servers={etcd}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={API_PORT}",
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--token-auth-file={write('tokens', tokens)}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={certificate}",
            f"--service-account-signing-key-file={key}",
            "--service-account-issuer=https://localhost",
            "--service-cluster-ip-range=10.0.0.0/24",
            # No controller runs that would take off the taint of a new node, or the finalizer of a deleted claim.
            "--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection",
            JOB_MANAGED_BY,
            *(audit if audited else []),
        ]
        self.sandbox.spawn("kube-apiserver", self.programs / "kube-apiserver", arguments, stdout=self.audit)

    def spawn(self, name: str, program: str, arguments: Sequence[str], variables: Mapping[str, str] = {}) -> None:
        self.sandbox.spawn(name, self.programs / program, arguments, variables)

    def write_kubeconfig(self, port: int = API_PORT) -> str:
        return self.sandbox.write("kubeconfig", kubeconfig(port, self.credentials.certificate, self.credentials.token))

    def write_scheduler_config(self, name: str, config: Mapping[str, Any]) -> list[str]:
        """Returns the flags with which a scheduler reads it, and serves nothing."""
        whole = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": False},
            **config,
        }
        return [f"--config={self.sandbox.write(f'{name}.json', json.dumps(whole))}", "--secure-port=0"]

    def check_alive(self) -> None:
        for name, status in self.sandbox.ended().items():
            raise ProgramEnded(name, status)

    def close(self) -> None:
        self.sandbox.close()
        self.audit.file.close()


class ProgramEnded(EngineError):
    def __init__(self, name: str, status: int) -> None:
        super().__init__(
            f"{name} " + (f"was killed by signal {-status}" if status < 0 else f"ended with status {status}")
        )
        self.name = name


def api_path(api_version: str, kind: str, namespace: str = "", name: str = "") -> str:
    parts = ("api" if api_version == "v1" else "apis", api_version, namespace and f"namespaces/{namespace}")
    return "/" + "/".join(filter(None, (*parts, plural(kind), name)))


def component_of(user_agent: str) -> str:
    """The model's name for a caller. kube-controller-manager adds each controller's name to its own."""
    if user_agent.endswith(("/job-controller", "/ttl-after-finished-controller")):
        return "job-controller"
    return user_agent.partition("/")[0]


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

    async def call(
        self, method: str, path: str, body: Manifest | None = None, *, by: str = "towtank", patch: str = "merge"
    ) -> Manifest:
        """A PATCH is a `merge` or a `strategic-merge` patch. Raises StatusError, or one of UNREACHABLE."""
        content = f"application/{patch}-patch+json" if method == "PATCH" else "application/json"
        headers = {"User-Agent": by, "Content-Type": content}
        async with self.session.request(method, path, data=body and json.dumps(body), headers=headers) as reply:
            text = await reply.text()
        if not reply.ok:
            raise StatusError(reply.status, text)
        return json.loads(text) if reply.content_type == "application/json" else {}

    async def create(self, manifest: Manifest, *, by: str = "towtank") -> Manifest:
        path = api_path(manifest["apiVersion"], manifest["kind"], manifest["metadata"].get("namespace", ""))
        return await self.call("POST", path, manifest, by=by)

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


@contextmanager
def loop_in_thread() -> Iterator[asyncio.AbstractEventLoop]:
    """An event loop for the clients and relays of code that has none. Its tasks are cancelled on exit."""
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        loop = runner.get_loop()
        thread = threading.Thread(target=loop.run_forever, name="towtank-real-clusters", daemon=True)
        thread.start()
        try:
            yield loop
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()


async def lines_of(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    """Unlike aiohttp's own, these may be of any length."""
    unfinished = b""
    async for chunk in reply.content.iter_any():
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            yield line
