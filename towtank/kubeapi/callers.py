"""Carries a client's calls to an emulated API server, through the same latency and faults as the model's own."""

import asyncio
import random
import traceback
from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar

from towtank.actors.actor import ActorContext
from towtank.clusters.kube import log
from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.api.messages import OutsideRequest, Reply, Verb, WatchEvent
from towtank.clusters.kube.objects import Object
from towtank.kubeapi.resource import Resource
from towtank.kubeapi.status import StatusError

T = TypeVar("T")

_REASONS = {
    "not_found": "NotFound",
    "already_exists": "AlreadyExists",
    "conflict": "Conflict",
    "forbidden": "Forbidden",
    "internal": "InternalError",
    "unavailable": "ServiceUnavailable",
    "timeout": "Timeout",
}


class Caller:
    """One component's connection to one API server."""

    def __init__(self, context: ActorContext, cluster: str, origin: str, component: str, latency: float) -> None:
        self.address = f"{origin}/{component}"
        self._context, self._cluster, self._latency = context, cluster, latency
        self._endpoint = context.control_planes[cluster].endpoint
        self._loop = asyncio.get_running_loop()
        self._ids, self._calls = count(1), 0
        self._waiting: dict[int, asyncio.Future[Reply]] = {}
        self._watches: dict[int, Callable[[WatchEvent], None]] = {}
        with context.clock.running():
            self._connection = self._endpoint.connect(self.address, self._send_back)

    @property
    def silent(self) -> bool:
        """The server hangs, or is cut off from this caller."""
        return self._connection.silent

    async def call(
        self,
        verb: Verb,
        resource: Resource | None,
        name: str,
        carry_out: Callable[[], T],
        *,
        thing: Object | None = None,
        on_event: Callable[[WatchEvent], None] | None = None,
    ) -> T:
        """`carry_out` runs at the model time at which the server takes the call, if it ever does. Raises StatusError.

        A watch calls `on_event` once for each later write to the kind, when the news would arrive, until `stop_watch`.
        """
        call_id, result = next(self._ids), self._loop.create_future()
        outcome: list[Any] = []

        def guarded() -> None:
            if call_id not in self._waiting:
                return
            try:
                outcome.append(carry_out())
            except ApiError:
                raise
            except StatusError as error:
                outcome.append(error)
            except Exception as error:
                # It would otherwise stop the whole fleet.
                traceback.print_exc()
                outcome.append(StatusError("InternalError", repr(error)))

        way, kind = self._way(verb), resource.kind if resource else ""
        request = OutsideRequest(call_id, self.address, verb, kind, "", name, way, object=thing, carry_out=guarded)
        self._waiting[call_id] = result
        if on_event is not None:
            self._watches[call_id] = on_event
        self._send(request)
        try:
            reply: Reply = await result
        finally:
            del self._waiting[call_id]
        if reply.code != "ok":
            raise StatusError(_REASONS[reply.code], reply.message, resource.details(name) if resource else None)
        if isinstance(outcome[0], StatusError):
            raise outcome[0]
        return outcome[0]  # type: ignore[no-any-return]

    def stop_watch(self, on_event: Callable[[WatchEvent], None]) -> None:
        for watch_id in [each for each, handler in self._watches.items() if handler == on_event]:
            del self._watches[watch_id]
            self._endpoint.stop_watch(self._connection, watch_id)

    def report_calls(self) -> None:
        if self._calls:
            origin, _, component = self.address.partition("/")
            self._context.log(log.Calls(self._context.clock.now, origin, component, self._cluster, self._calls))
            self._calls = 0

    def _way(self, verb: Verb) -> float:
        """As for the model's clients, the server acts halfway through its service time."""
        fleet = self._context.fleet
        settings = fleet.by_name[self._cluster].settings or fleet.settings
        service = settings.read_time if verb in ("get", "list", "watch") else settings.write_time
        return self._latency + service / 2 * random.uniform(1 - settings.jitter, 1 + settings.jitter)

    def _send(self, request: OutsideRequest) -> None:
        clock, pacer = self._context.clock, self._context.pacer
        if pacer.started:
            self._calls += request.verb != "watch"
            clock.post(pacer.now + request.way_back, self._arrive, request)
            pacer.nudge()
        else:
            with clock.running():
                self._arrive(request)

    def _arrive(self, request: OutsideRequest) -> None:
        self._endpoint.take(request, self._connection)

    def _send_back(self, due: float, message: Any) -> None:
        if self._context.pacer.started:
            self._context.clock.post(due, self._receive, message)
        else:
            self._loop.call_soon(self._receive, message)

    def _receive(self, message: Reply | WatchEvent) -> None:
        if isinstance(message, Reply):
            if (waiting := self._waiting.get(message.id)) is not None and not waiting.done():
                waiting.set_result(message)
                return
        elif (on_event := self._watches.get(message.id)) is not None:
            on_event(message)
            return
        # The client has left, and may have done so before its watch was opened.
        self._endpoint.stop_watch(self._connection, message.id)
