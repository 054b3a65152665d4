"""Lets the model's kubelet, workload, autoscaler and operator work on a real API server.

They run as ever, on a model loop that follows the wall clock. Each of their calls becomes an HTTP call, which meets
the same outages and faults as those of the real programs.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from towtank.actors.pacer import Pacer
from towtank.actors.real.client import UNREACHABLE, StatusError
from towtank.actors.real.objects import Objects
from towtank.actors.real.observing.audit import is_refusal
from towtank.clusters.kube.api.messages import Code, Reply, Request, WatchEvent
from towtank.clusters.kube.api.network import Network
from towtank.clusters.kube.api.store import selects
from towtank.clusters.kube.objects import Object
from towtank.clusters.sim.loop import OWN

# The model's components that run for a real cluster too. Kubernetes has no one program for them.
STAND_INS = ("kubelet", "autoscaler", "spot-reclaimer", "workload")

Spawn = Callable[[Coroutine[Any, Any, None]], object]


def _code(error: StatusError, verb: str) -> Code:
    if is_refusal(error.code, error.message, verb):
        return "forbidden"
    if error.code == HTTPStatus.CONFLICT:
        return "already_exists" if error.reason == "AlreadyExists" else "conflict"
    return "not_found" if error.code == HTTPStatus.NOT_FOUND else "internal"


class RealEndpoint:
    """Has the real cluster's address on the model's network."""

    def __init__(
        self, cluster: str, network: Network, pacer: Pacer, objects_as: Callable[[str], Objects], spawn: Spawn
    ) -> None:
        self._network, self._pacer, self._objects_as, self._spawn = network, pacer, objects_as, spawn
        self._real_loop = asyncio.get_running_loop()
        # Pods must reach the server in the order in which they were submitted.
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        network.listen(cluster, self._receive)

    def _receive(self, request: Request) -> None:
        # This is called on the model's loop.
        if request.verb != "close":
            self._real_loop.call_soon(lambda: self._spawn(self._serve(request)))

    async def _serve(self, request: Request) -> None:
        component = request.client.partition("/")[2]
        objects = self._objects_as(component)
        try:
            if request.verb == "watch":
                await self._watch(objects, request)
            elif component == "kubelet":
                self._send(request, Reply(request.id, await self._answer(objects, request)))
            else:
                async with self._turns[component]:
                    self._send(request, Reply(request.id, await self._answer(objects, request)))
        except StatusError as error:
            code = _code(error, request.verb)
            absent = code == "not_found" and request.verb == "get"
            self._send(request, Reply(request.id) if absent else Reply(request.id, (), code, error.message))
        except UNREACHABLE as error:
            self._send(request, Reply(request.id, (), "unavailable", str(error)))

    async def _answer(self, objects: Objects, request: Request) -> tuple[Object, ...]:
        where = (request.kind, request.namespace, request.name)
        match request:
            case Request(verb="get"):
                return (await objects.get(*where),)
            case Request(verb="list"):
                return self._selected(request, (await objects.list(request.kind, request.namespace))[0])
            case Request(verb="create", object=thing) if thing is not None:
                await objects.create(thing)
            case Request(verb="patch", patch=patch) if patch is not None:
                await objects.patch(*where, patch)
            case Request(verb="delete"):
                await objects.delete(*where, request.uid)
            case _:
                raise NotImplementedError(f"{request.client} cannot {request.verb} in a real cluster")
        return ()

    async def _watch(self, objects: Objects, request: Request) -> None:
        listed, version = await objects.list(request.kind, request.namespace)
        self._send(request, Reply(request.id, self._selected(request, listed)))
        with suppress(StatusError, *UNREACHABLE):
            async for thing, gone in objects.watch(request.kind, request.namespace, version):
                selected = not gone and selects(request.namespace, request.selector, thing)
                self._send(request, WatchEvent(request.id, "written" if selected else "deleted", thing))
        self._send(request, WatchEvent(request.id, "broken"))

    def _selected(self, request: Request, listed: list[Object]) -> tuple[Object, ...]:
        return tuple(thing for thing in listed if selects(request.namespace, request.selector, thing))

    def _send(self, request: Request, message: Reply | WatchEvent) -> None:
        self._network.deliver(request.client, OWN, self._pacer.now, message)
        self._pacer.nudge()
