"""One actor's gRPC end: a server, and a stream to each actor that it talks to.

Whatever the model sends while a write is under way leaves in the next batch, so load makes batches larger
and not more numerous. No stream has a deadline: hangs and timeouts belong to the model.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from typing import Any

import grpc

from towtank.actors.codec import Addressed, decode_batch, encode_batch
from towtank.actors.generated import fabric_pb2, fabric_pb2_grpc
from towtank.clusters.kube.api.network import Send

_OPTIONS = (
    # Otherwise a second server could bind the same port without an error.
    ("grpc.so_reuseport", 0),
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", -1),
    ("grpc.http2.bdp_probe", 0),
)
_PEER, _RUN = "towtank-peer", "towtank-run"


class _Peer:
    def __init__(self) -> None:
        self.outbox: list[Addressed] = []
        self.pending = asyncio.Event()
        self.joined = asyncio.Event()


class Fabric(fabric_pb2_grpc.FabricServicer):
    """Make it, and call it, on the one event loop that it is to run on."""

    def __init__(
        self,
        index: int,
        peers: Iterable[int],
        run: str,
        receive: Callable[[list[Addressed]], None],
        on_loss: Callable[[int], None],
    ) -> None:
        """`run` is a secret that the actors of one run share. `on_loss` is told of a peer whose stream broke."""
        self.sent = 0
        self._index, self._run, self._receive, self._on_loss = index, run, receive, on_loss
        self._peers = {peer: _Peer() for peer in peers}
        self._server = grpc.aio.server(options=_OPTIONS)
        self._channels: list[grpc.aio.Channel] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._closing = False

    async def listen(self, host: str) -> str:
        """Returns the address to dial."""
        host = f"[{host}]" if ":" in host else host
        fabric_pb2_grpc.add_FabricServicer_to_server(self, self._server)
        port = self._server.add_insecure_port(f"{host}:0")
        await self._server.start()
        return f"{host}:{port}"

    async def join(self, addresses: list[str]) -> None:
        """Dial the peers with a higher index, and wait for the others to dial us."""
        for index in self._peers:
            if index > self._index:
                self._tasks.append(asyncio.create_task(self._dial(index, addresses[index])))
        for peer in self._peers.values():
            await peer.joined.wait()

    def route(self, peer: int, address: str) -> Send:
        outbox = self._peers[peer].outbox
        return lambda due, message: outbox.append((address, due, message))

    def flush(self) -> None:
        for peer in self._peers.values():
            if peer.outbox:
                peer.pending.set()

    async def close(self) -> None:
        self._closing = True
        for task in self._tasks:
            task.cancel()
        for channel in self._channels:
            await channel.close()
        await self._server.stop(None)

    async def Exchange(self, request_iterator: AsyncIterator[fabric_pb2.Batch], context: Any) -> None:  # type: ignore[override]
        metadata = dict(context.invocation_metadata())
        if metadata.get(_RUN) != self._run:
            await context.abort(grpc.StatusCode.PERMISSION_DENIED, "this service is private to one run's actors")
        await context.send_initial_metadata(())
        await self._serve_stream(int(metadata[_PEER]), context)

    async def _dial(self, index: int, address: str) -> None:
        self._channels.append(channel := grpc.aio.insecure_channel(address, _OPTIONS))
        stub: Any = fabric_pb2_grpc.FabricStub(channel)
        stream = stub.Exchange(metadata=((_PEER, str(self._index)), (_RUN, self._run)))
        await stream.initial_metadata()
        await self._serve_stream(index, stream)

    async def _serve_stream(self, index: int, stream: Any) -> None:
        peer = self._peers[index]
        peer.joined.set()
        halves: tuple[Coroutine[Any, Any, None], ...] = (self._write(peer, stream), self._read(stream))
        tasks = [asyncio.create_task(half) for half in halves]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                if task.done() and not task.cancelled():
                    task.exception()
                task.cancel()
            if not self._closing:
                self._on_loss(index)

    async def _write(self, peer: _Peer, stream: Any) -> None:
        while True:
            await peer.pending.wait()
            peer.pending.clear()
            batch = encode_batch(peer.outbox)
            self.sent += len(peer.outbox)
            peer.outbox.clear()
            await stream.write(batch)

    async def _read(self, stream: Any) -> None:
        while (batch := await stream.read()) is not grpc.aio.EOF:
            self._receive(decode_batch(batch))
