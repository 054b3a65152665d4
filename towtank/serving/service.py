"""The calls of `towtank.v1.Fleet`. Everything here runs on the server's loop."""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import grpc

from towtank.actors.generated import service_pb2 as pb
from towtank.analysis.system import Stall
from towtank.scenario.fleet import Plan
from towtank.serving.commands import Command, Inbox, PodCommand, Update
from towtank.serving.pod_cache import PodCache, status_of
from towtank.serving.validation import CallError, RequestValidator, no_such_pod

Context = grpc.aio.ServicerContext[Any, Any]
Request = TypeVar("Request")
Response = TypeVar("Response")

_PODS_PER_MESSAGE = 200
# Wall seconds. Clients follow the fleet's clock by these messages.
_IDLE_INTERVAL = 0.2
# A status travels in a header, which clients cap at 8 KiB, and a character may take twelve bytes there.
_MAX_MESSAGE_LENGTH = 600


def _unary(
    method: Callable[["FleetService", Request], Awaitable[Response]],
) -> Callable[["FleetService", Request, Context], Awaitable[Response]]:
    """Waits for the fleet to start, and turns a CallError into the call's status."""

    @functools.wraps(method)
    async def answer(service: "FleetService", request: Request, context: Context) -> Response:
        await service.started.wait()
        try:
            return await method(service, request)
        except CallError as error:
            await context.abort(error.code, _shortened(str(error)))

    return answer


def _shortened(problem: str) -> str:
    """Cut out the middle of a long message, because it names the field at its start and the remedy at its end."""
    half = _MAX_MESSAGE_LENGTH // 2
    return problem if len(problem) <= _MAX_MESSAGE_LENGTH else f"{problem[:half]} ... {problem[-half:]}"


class FleetService:
    def __init__(self, plan: Plan, inbox: Inbox, *, speed: float, max_waiting: int) -> None:
        self.started = asyncio.Event()
        self._plan, self._inbox, self._speed, self._max_waiting = plan, inbox, speed, max_waiting
        self._validator, self._pods = RequestValidator(plan), PodCache()
        self._ended = asyncio.Event()
        # What went wrong, if the run did not end as asked.
        self._problem: str | None = None
        # Commands that the log does not show yet. Each future gets the command's time, or None if it never will.
        self._in_flight: dict[Command, asyncio.Future[float | None]] = {}
        self._pods_in_flight = self._open_work = 0
        self._stalls: Sequence[Stall] = ()

    def apply_update(self, update: Update) -> None:
        self._pods.apply_update(update)
        self._open_work, self._stalls = update.open_work, update.stalls
        for command, at in update.done:
            self._pods_in_flight -= isinstance(command, PodCommand)
            self._resolve(command, at)
        self.started.set()

    def end(self, problem: str | None) -> None:
        self._problem = problem
        self._ended.set()
        self.started.set()
        self._pods.wake()
        for command in list(self._in_flight):
            self._resolve(command, None)

    @_unary
    async def SubmitPod(self, request: pb.SubmitPodRequest) -> pb.SubmitPodResponse:
        self._check_open()
        room = self._pods.counts["pending"] + self._pods_in_flight < self._max_waiting
        command, warnings = self._validator.pod(request.pod, request.at, room=room)
        self._pods_in_flight += 1
        if command.at > self._pods.now:
            self._inbox.commands.append(command)
            return pb.SubmitPodResponse(pod=pb.PodStatus(name=command.name), warnings=warnings)
        await self._execute(command)
        return pb.SubmitPodResponse(pod=self._status(command.name), warnings=warnings)

    @_unary
    async def GetPod(self, request: pb.GetPodRequest) -> pb.PodStatus:
        return self._status(request.name)

    @_unary
    async def DeletePod(self, request: pb.DeletePodRequest) -> pb.ApplyEventResponse:
        pod = self._status(request.name)
        if pod.HasField("deleted"):
            return pb.ApplyEventResponse(at=pod.deleted)
        return await self._apply(pb.Event(delete_pod=request.name))

    @_unary
    async def ApplyEvent(self, request: pb.ApplyEventRequest) -> pb.ApplyEventResponse:
        return await self._apply(request.event)

    @_unary
    async def GetStats(self, request: pb.GetStatsRequest) -> pb.Stats:
        return self._stats()

    @_unary
    async def Stop(self, request: pb.StopRequest) -> pb.Stats:
        self._inbox.stopping.set()
        await self._ended.wait()
        if self._problem is not None:
            raise CallError(grpc.StatusCode.ABORTED, self._problem)
        return self._stats()

    async def WatchPods(self, request: pb.WatchPodsRequest, context: Context) -> AsyncIterator[pb.WatchPodsResponse]:
        await self.started.wait()
        cache, cursor = self._pods, 0
        loop, quiet_until = asyncio.get_running_loop(), 0.0
        while True:
            last = request.once or self._ended.is_set()
            rows, cursor, now = cache.since(cursor, request.prefix), cache.version, cache.now
            if rows or last or loop.time() >= quiet_until:
                for first in range(0, len(rows) or 1, _PODS_PER_MESSAGE):
                    end = first + _PODS_PER_MESSAGE
                    pods = map(status_of, rows[first:end])
                    yield pb.WatchPodsResponse(pods=pods, now=now if end >= len(rows) else None)
                quiet_until = loop.time() + _IDLE_INTERVAL
            if last:
                break
            if cursor == cache.version and not self._ended.is_set():
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(quiet_until):
                        await cache.next_change()
        if self._problem is not None:
            await context.abort(grpc.StatusCode.ABORTED, _shortened(self._problem))

    async def _apply(self, event: pb.Event) -> pb.ApplyEventResponse:
        self._check_open()
        command = self._validator.event(event)
        if not command.timed:
            return pb.ApplyEventResponse(at=self._pods.now)
        if command.event.at > self._pods.now:
            self._inbox.commands.append(command)
            return pb.ApplyEventResponse(at=command.event.at)
        return pb.ApplyEventResponse(at=await self._execute(command))

    async def _execute(self, command: Command) -> float:
        """Queue the command and wait until it takes effect. It is applied even if the client disconnects meanwhile."""
        done: asyncio.Future[float | None] = asyncio.Future()
        self._in_flight[command] = done
        self._inbox.commands.append(command)
        if (at := await done) is None:
            raise CallError(
                grpc.StatusCode.UNAVAILABLE, self._problem or "the fleet stopped before it could apply the request"
            )
        return at

    def _resolve(self, command: Command, at: float | None) -> None:
        if (done := self._in_flight.pop(command, None)) is not None and not done.done():
            done.set_result(at)

    def _check_open(self) -> None:
        if self._inbox.stopping.is_set() or self._ended.is_set():
            raise CallError(grpc.StatusCode.UNAVAILABLE, self._problem or "the fleet is stopping")

    def _status(self, name: str) -> pb.PodStatus:
        if (row := self._pods.get(name)) is None:
            raise no_such_pod(name)
        return status_of(row)

    def _stats(self) -> pb.Stats:
        cache = self._pods
        queue, scheduling = cache.latencies(fresh=self._ended.is_set())
        return pb.Stats(
            scenario=self._plan.scenario.name,
            targets=self._plan.targets,
            now=cache.now,
            speed=self._speed,
            pods=pb.Stats.Counts(created=cache.counts.total(), **cache.counts),
            queue_latency=pb.Stats.Latency(**queue),
            scheduling_latency=pb.Stats.Latency(**scheduling),
            max_waiting=self._max_waiting,
            lag_p99=cache.live.get("lagP99", 0.0),
            trusted=cache.live.get("trusted"),
            open_work=self._open_work,
            stalls=[pb.Stats.Stall(**stall._asdict()) for stall in self._stalls],
        )
