"""The part of the API that runs in each actor: a server for each cluster that the actor holds."""

import asyncio
import resource
import socket
from asyncio.sslproto import SSLProtocol
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from aiohttp import web

from towtank.actors.guest import Stage
from towtank.kubeapi.credentials import Credentials
from towtank.kubeapi.routes import ClusterApi
from towtank.kubeapi.submissions import Names
from towtank.kubeapi.transcript import ClientWrite, Transcript


class ApiGuest:
    def __init__(self, host: str, credentials: Credentials, transcript: Transcript) -> None:
        self._host, self._credentials, self._transcript = host, credentials, transcript
        self._clusters: list[ClusterApi] = []
        self._ports: dict[str, int] = {}

    async def start(self, stage: Stage) -> None:
        # Each cluster takes a socket, and so does each watch.
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        # asyncio gives each TLS connection a buffer of 256 KiB, which over a source's watches is most of the actor.
        SSLProtocol.max_size = 16 * 1024
        self._names, tls = Names(stage.fleet), self._credentials.tls()
        for cluster in stage.control_planes:
            api = ClusterApi(stage, cluster, self._credentials, partial(stage.ask_first, "take_name"), self._transcript)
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
