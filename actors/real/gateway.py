"""Applies a scenario's faults to the calls and watches that reach a real API server.

It has to read the calls, so it ends their TLS, and speaks HTTP/1.1. Only a cluster that is to suffer a fault has one.
"""

import asyncio
import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import cast

import aiohttp
from aiohttp import web

from towtank.actors.real.control_plane import (
    API_PORT,
    KIND_OF_RESOURCE,
    UNREACHABLE,
    ApiClient,
    ControlPlane,
    component_of,
    lines_of,
)
from towtank.actors.real.sandbox import LOOPBACK
from towtank.clusters.kube.api.faults import Faults, concerns
from towtank.clusters.kube.api.messages import Request, Verb
from towtank.clusters.sim.keyed_random import KeyedRandom

GATEWAY_PORT = 6444
_LARGEST_BODY = 4 << 20
_PASSED_ON = ("Authorization", "User-Agent", "Content-Type", "Accept")
_VERBS = {"POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}


def _status(code: int, reason: str, message: str) -> dict[str, object]:
    failure = {"apiVersion": "v1", "kind": "Status", "status": "Failure"}
    return failure | {"code": code, "reason": reason, "message": message}


# It makes an informer list again, as after a broken watch.
_EXPIRED = json.dumps({"type": "ERROR", "object": _status(410, "Expired", "the watch was broken")}).encode()


def describe(request: web.BaseRequest) -> Request:
    """What a fault can single a call out by."""
    parts = request.path.strip("/").split("/")
    parts = parts[2:] if parts[0] == "api" else parts[3:]
    if len(parts) > 2 and parts[0] == "namespaces":
        parts = parts[2:]
    resource, name, subresource = [*parts, "", "", ""][:3]
    reading = "watch" if request.query.get("watch") in ("true", "1") else "get" if name else "list"
    verb = "bind" if subresource == "binding" else _VERBS.get(request.method, reading)
    component = component_of(request.headers.get("User-Agent", ""))
    return Request(0, component, cast(Verb, verb), KIND_OF_RESOURCE.get(resource, resource), "", name, 0.0)


class Gateway:
    def __init__(self, plane: ControlPlane, chance: KeyedRandom) -> None:
        # Told when a fault ends by itself.
        self.on_spent: Callable[[], None] = lambda: None
        self.faults = Faults(chance, lambda: self.on_spent())
        self._plane = plane
        self._session = ApiClient(plane, API_PORT, "").session
        self._runner = web.ServerRunner(web.Server(self._serve, handler_cancellation=True), shutdown_timeout=0.1)
        self._ends: dict[str, asyncio.Event] = {}
        # Each watch's lines, with the time at which each is due.
        self._watches: dict[asyncio.Queue[tuple[float, bytes]], Request] = {}

    async def start(self) -> None:
        listener = self._plane.sandbox.socket()
        listener.bind((LOOPBACK, GATEWAY_PORT))
        await self._runner.setup()
        await web.SockSite(self._runner, listener, ssl_context=self._plane.credentials.server_tls).start()

    async def close(self) -> None:
        await self._runner.cleanup()
        await self._session.close()

    def end_fault(self, name: str) -> None:
        self.faults.end(name)
        self._ends.pop(name, asyncio.Event()).set()

    def break_watches(self, kinds: tuple[str, ...], components: tuple[str, ...]) -> None:
        for lines, call in self._watches.items():
            if concerns(kinds, components, call.kind, call.client):
                lines.put_nowait((0.0, _EXPIRED))

    async def _serve(self, request: web.BaseRequest) -> web.StreamResponse:
        call = describe(request)
        body = await request.clone(client_max_size=_LARGEST_BODY).read()
        fault = self.faults.match(call, call.client)
        if fault and fault.effect == "delay":
            await asyncio.sleep(fault.delay)
        elif fault and fault.effect == "hang":
            await self._ends.setdefault(fault.name, asyncio.Event()).wait()
        elif fault:
            if fault.effect == "lost-reply" and call.verb != "watch":
                await self._pass_on(request, call, body)
            return web.json_response(_status(500, "InternalError", fault.message), status=500)
        return await self._pass_on(request, call, body)

    async def _pass_on(self, request: web.BaseRequest, call: Request, body: bytes) -> web.StreamResponse:
        headers = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        if call.verb == "watch":
            # One event to a line, where protobuf would have frames. Every client also reads JSON.
            kinds = headers.get("Accept", "").split(",")
            headers["Accept"] = ",".join(kind for kind in kinds if "json" in kind) or "application/json"
        # An empty body would be given a Content-Type, with which the server refuses discovery.
        passed_on = self._session.request(request.method, request.rel_url, data=body or None, headers=headers)
        try:
            async with passed_on as reply:
                content = {"Content-Type": reply.headers.get("Content-Type", "application/json")}
                if call.verb != "watch" or not reply.ok:
                    return web.Response(body=await reply.read(), status=reply.status, headers=content)
                stream = web.StreamResponse(headers=content)
                await stream.prepare(request)
                await self._stream(call, reply, stream)
                return stream
        except UNREACHABLE as error:
            return web.json_response(_status(503, "ServiceUnavailable", str(error)), status=503)

    async def _stream(self, call: Request, reply: aiohttp.ClientResponse, stream: web.StreamResponse) -> None:
        lines: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

        async def read() -> None:
            with suppress(*UNREACHABLE):
                async for line in lines_of(reply):
                    lines.put_nowait((time.monotonic() + self.faults.watch_delay(call.kind, call.client), line))
            lines.put_nowait((0.0, b""))

        self._watches[lines] = call
        reader = asyncio.create_task(read())
        try:
            with suppress(ConnectionError):
                while (next_one := await lines.get())[1]:
                    await asyncio.sleep(next_one[0] - time.monotonic())
                    await stream.write(next_one[1] + b"\n")
        finally:
            reader.cancel()
            del self._watches[lines]
