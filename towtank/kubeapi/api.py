"""Serves the Kubernetes API of a fleet on the ray engine, and gives access to it.

api = KubeApi()
engine = RayEngine(fleet, speed, server=api.server)
kubeconfig([api.access(engine, "pool-0")])
"""

import asyncio
import base64
import resource
import socket
from asyncio.sslproto import SSLProtocol
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from aiohttp import web

from towtank.actors.actor import ActorContext
from towtank.actors.engine import RayEngine
from towtank.kubeapi.credentials import Credentials
from towtank.kubeapi.routes import ClusterApi
from towtank.kubeapi.submissions import ClientWrite, Names, Transcript
from towtank.manifests.fields import Json


class EmbeddedApi:
    """The part of the API that runs in each actor: a server for each cluster that the actor holds."""

    def __init__(self, host: str, credentials: Credentials, transcript: Transcript) -> None:
        self._host, self._credentials, self._transcript = host, credentials, transcript
        self._clusters: list[ClusterApi] = []
        self._ports: dict[str, int] = {}

    async def start(self, context: ActorContext) -> None:
        # Each cluster takes a socket, and so does each watch.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        # asyncio gives each TLS connection a buffer of 256 KiB, which over a source's watches is most of the actor.
        SSLProtocol.max_size = 16 * 1024
        self._names, tls = Names(context.fleet), self._credentials.tls()
        take_name = partial(context.ask_first, "take_name")
        for cluster in context.control_planes:
            api = ClusterApi(context, cluster, self._credentials, take_name, self._transcript)
            self._clusters.append(api)
            # A client that leaves takes its call with it, as it must from a server that hangs.
            protocol = web.Server(api.handle, handler_cancellation=True, access_log=None, auto_decompress=False)
            server = await asyncio.get_running_loop().create_server(protocol, self._host, 0, ssl=tls)
            self._ports[cluster] = server.sockets[0].getsockname()[1]

    def finish(self) -> None:
        for cluster in self._clusters:
            for caller in cluster.callers.values():
                caller.report_calls()

    def close_transcript(self) -> list[ClientWrite]:
        return self._transcript.close()

    def machine(self) -> str:
        return socket.gethostname()

    def ports(self) -> dict[str, int]:
        return self._ports

    def take_name(self, wanted: str, size: int) -> str:
        return self._names.take(wanted, size)

    def reserve_names(self, names: Iterable[str]) -> None:
        self._names.reserve(names)


@dataclass(frozen=True)
class Access:
    cluster: str
    server: str
    # The certificate to trust, in PEM.
    ca: str
    token: str = field(repr=False)


def kubeconfig(accesses: Sequence[Access]) -> Json:
    """A kubeconfig with a context for each cluster, named after it. The first is the current one."""
    config: Json = {"apiVersion": "v1", "kind": "Config", "current-context": accesses[0].cluster}
    for each in accesses:
        authority = base64.b64encode(each.ca.encode()).decode()
        for key, entry in (
            ("cluster", {"server": each.server, "certificate-authority-data": authority}),
            ("user", {"token": each.token}),
            ("context", {"cluster": each.cluster, "user": each.cluster}),
        ):
            config.setdefault(f"{key}s", []).append({"name": each.cluster, key: entry})
    return config


class KubeApi:
    def __init__(self, host: str = "127.0.0.1", *, keeps_writes: bool = False) -> None:
        """`host` is the IP address to listen on. Each cluster takes a free port."""
        self._host, self._credentials = f"[{host}]" if ":" in host else host, Credentials.generate(host)
        self.server = EmbeddedApi(host, self._credentials, Transcript(keeps=keeps_writes))
        self._ports: dict[str, int] = {}

    def access(self, engine: RayEngine, cluster: str, source: str = "") -> Access:
        """With `source`, calls come from Admiralty in that cluster: over its link, and not through a partition."""
        if not self._ports:
            self._ports = {name: port for ports in engine.ask_servers("ports") for name, port in ports.items()}
        server = f"https://{self._host}:{self._ports[cluster]}"
        return Access(cluster, server, self._credentials.certificate, self._credentials.token(source))
