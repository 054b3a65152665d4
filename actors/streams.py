"""One actor's gRPC server, and a stream to each actor that it talks to.

No stream has a deadline: hangs and timeouts belong to the model. The streams stay open until Ray ends the actor.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import Any, Literal

import grpc

from towtank.actors.generated import fabric_pb2, fabric_pb2_grpc

_OPTIONS = (
    # Otherwise a second server could bind the same port without an error.
    ("grpc.so_reuseport", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.http2.bdp_probe", 0),
    # A stream is never retried or inspected, and each of these would take time from every message.
    ("grpc.enable_retries", 0),
    ("grpc.enable_channelz", 0),
)
_PEER, _RUN = "towtank-peer", "towtank-run"


class Streams(fabric_pb2_grpc.FabricServicer):
    """Make it, and call it, on the one event loop that it is to run on."""

    def __init__(
        self,
        index: int,
        peers: Iterable[int],
        run: str,
        serve: Callable[[int, Any], Awaitable[None]],
        call: Literal["Exchange", "TakeTurns"] = "Exchange",
    ) -> None:
        """`run` is a secret that the actors of one run share. A peer's stream stays open while `serve` runs."""
        self._index, self._run, self._serve, self._call = index, run, serve, call
        self._joined = {peer: asyncio.Event() for peer in peers}
        self._server = grpc.aio.server(options=_OPTIONS)
        self._channels: list[grpc.aio.Channel] = []
        self._tasks: list[asyncio.Task[None]] = []

    async def listen(self, host: str) -> str:
        """Returns the address to dial."""
        host = f"[{host}]" if ":" in host else host
        fabric_pb2_grpc.add_FabricServicer_to_server(self, self._server)
        port = self._server.add_insecure_port(f"{host}:0")
        await self._server.start()
        return f"{host}:{port}"

    async def join(self, addresses: list[str]) -> None:
        """Dial the peers with a higher index, and wait for the others to dial us."""
        for index in self._joined:
            if index > self._index:
                self._tasks.append(asyncio.create_task(self._dial(index, addresses[index])))
        for joined in self._joined.values():
            await joined.wait()

    async def Exchange(self, request_iterator: AsyncIterator[fabric_pb2.Batch], context: Any) -> None:  # type: ignore[override]
        await self._accept(context)

    async def TakeTurns(self, request_iterator: AsyncIterator[fabric_pb2.Turn], context: Any) -> None:  # type: ignore[override]
        await self._accept(context)

    async def _accept(self, context: Any) -> None:
        metadata = dict(context.invocation_metadata())
        if metadata.get(_RUN) != self._run:
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, "this service is private to one run's actors")
        await context.send_initial_metadata(())
        await self._opened(int(metadata[_PEER]), context)

    async def _dial(self, index: int, address: str) -> None:
        self._channels.append(channel := grpc.aio.insecure_channel(address, _OPTIONS))
        call = getattr(fabric_pb2_grpc.FabricStub(channel), self._call)
        stream = call(metadata=((_PEER, str(self._index)), (_RUN, self._run)))
        await stream.initial_metadata()
        await self._opened(index, stream)

    async def _opened(self, index: int, stream: Any) -> None:
        self._joined[index].set()
        await self._serve(index, stream)
