"""Carries the model's messages between actors that follow the wall clock.

Whatever the model sends while a write is under way leaves in the next batch, so load makes batches larger
and not more numerous.
"""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

import grpc

from towtank.actors.codec import Addressed, decode_batch, encode_batch
from towtank.actors.streams import Streams
from towtank.clusters.kube.api.network import Send


class _Peer:
    def __init__(self) -> None:
        self.outbox: list[Addressed] = []
        self.pending = asyncio.Event()


class Fabric(Streams):
    def __init__(
        self,
        index: int,
        peers: Iterable[int],
        run: str,
        receive: Callable[[list[Addressed]], None],
        on_loss: Callable[[int], None],
    ) -> None:
        """`on_loss` is told of a peer whose stream broke."""
        self.sent = 0
        self._receive, self._on_loss = receive, on_loss
        self._peers = {peer: _Peer() for peer in peers}
        super().__init__(index, self._peers, run, self._serve_stream)

    def route(self, peer: int, address: str, rank: int) -> Send:
        outbox = self._peers[peer].outbox
        return lambda due, message: outbox.append((address, rank, due, message))

    def flush(self) -> None:
        for peer in self._peers.values():
            if peer.outbox:
                peer.pending.set()

    async def _serve_stream(self, index: int, stream: Any) -> None:
        peer = self._peers[index]
        tasks = [asyncio.create_task(self._write(peer, stream)), asyncio.create_task(self._read(stream))]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                if task.done() and not task.cancelled():
                    task.exception()
                task.cancel()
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
