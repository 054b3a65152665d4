"""The gRPC server, on a thread and a loop of its own."""

import asyncio
import hmac
import socket
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, TypeVar

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from towtank.actors.generated import service_pb2, service_pb2_grpc
from towtank.errors import InputError
from towtank.serving.access import HEADER, VARIABLE, Address, check_protected
from towtank.serving.commands import Update
from towtank.serving.service import FleetService

T = TypeVar("T")

SERVICE = service_pb2.DESCRIPTOR.services_by_name["Fleet"].full_name
_Health = health_pb2.HealthCheckResponse
# Wall seconds that clients get to read their last replies.
_SHUTDOWN_GRACE = 3.0
_OPTIONS = (
    # Otherwise a second server could bind the same port without an error.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", 1 << 20),
    # Finds the clients that vanished without closing their connection.
    ("grpc.keepalive_time_ms", 60_000),
    # By default gRPC starts to cancel calls when a thousand have come at once.
    ("grpc.server.max_pending_requests", 100_000),
    ("grpc.server.max_pending_requests_hard_limit", 100_000),
)


class Server:
    """It listens from the moment that it is made. Calls wait, and health is NOT_SERVING, until the first update."""

    def __init__(self, service: FleetService, address: Address, token: str | None = None) -> None:
        """With a token, every call must present it. Raises InputError if it cannot or may not listen there."""
        check_protected(address, token)
        _check_free(address)
        self._service = service
        self._interceptors = [] if token is None else [_TokenCheck(token)]
        self._serving = False
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="grpc", daemon=True)
        self._thread.start()
        self.address = self._run(self._start(address))

    def publish(self, update: Update) -> None:
        self._loop.call_soon_threadsafe(self._service.apply_update, update)
        if not self._serving:
            self._serving = True
            self._run(self._set_health(_Health.SERVING))

    def close(self, problem: str | None) -> None:
        """Open watches get the last state of their pods, and end."""
        self._run(self._stop(problem))
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _start(self, address: Address) -> Address:
        self._server = server = grpc.aio.server(interceptors=self._interceptors, options=_OPTIONS)
        self._health = health.aio.HealthServicer()
        service_pb2_grpc.add_FleetServicer_to_server(self._service, server)  # type: ignore[arg-type]
        health_pb2_grpc.add_HealthServicer_to_server(self._health, server)
        reflection.enable_server_reflection((SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME), server)
        try:
            port = server.add_insecure_port(str(address))
        except RuntimeError:
            raise InputError(f"--listen: cannot listen on {address}; choose another address") from None
        await self._set_health(_Health.NOT_SERVING)
        await server.start()
        return address._replace(port=port)

    async def _set_health(self, status: int) -> None:
        for name in ("", SERVICE):
            await self._health.set(name, status)

    async def _stop(self, problem: str | None) -> None:
        await self._health.enter_graceful_shutdown()
        self._service.end(problem)
        await self._server.stop(_SHUTDOWN_GRACE)


class _TokenCheck(grpc.aio.ServerInterceptor):
    """It stands before every method of every service, so that one which is added later is covered too."""

    def __init__(self, token: str) -> None:
        self._token = token.encode()

    async def intercept_service(
        self,
        continuation: Callable[[grpc.HandlerCallDetails], Awaitable[Any]],
        handler_call_details: grpc.HandlerCallDetails,
    ) -> Any:
        scheme, _, token = str(dict(handler_call_details.invocation_metadata or ()).get(HEADER, "")).partition(" ")
        if scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode(), self._token):
            return await continuation(handler_call_details)
        # On the wire every call is a stream each way, so this handler fits them all, and it reads no request.
        return grpc.stream_stream_rpc_method_handler(_refuse)


async def _refuse(requests: object, context: Any) -> None:
    problem = f"this fleet needs its token; send `{HEADER}: Bearer TOKEN`, with the {VARIABLE} of `towtank serve`"
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, problem)


def _check_free(address: Address) -> None:
    """Try the address first: gRPC gives no reason for a failure, and none if it can bind any address of a host name."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(address)
    except OSError as error:
        raise InputError(
            f"--listen: cannot listen on {address}: {error.strerror}; choose another, or port 0 for any free one"
        ) from None
