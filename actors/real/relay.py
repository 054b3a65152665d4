"""The network between a sandbox's programs and one API server: it adds latency, and can fall silent or refuse.

It carries bytes and never reads them, so TLS and HTTP/2 run from end to end. How long a client waits for a silent
server is therefore up to the client alone.
"""

import asyncio
import socket
from collections import deque
from collections.abc import Callable
from typing import Literal, cast

from towtank.actors.real.sandbox import LOOPBACK

# A hung server's kernel still accepts connections. Across a partition ("cut"), not even that happens.
State = Literal["up", "hung", "cut", "down"]
MakeSocket = Callable[[], socket.socket]


class Relay:
    def __init__(
        self, near_socket: MakeSocket, port: int, far_socket: MakeSocket, far_port: int, latency: float = 0
    ) -> None:
        """It listens at `port` in the network of `near_socket`, and connects to `far_port` in that of the other."""
        self.port, self.latency = port, latency
        self.state: State = "down"
        self.ends: set[_End] = set()
        self._near_socket, self._far_socket, self._far_port = near_socket, far_socket, far_port
        self._loop = asyncio.get_running_loop()
        self._listening: list[socket.socket] = []
        self._connecting: set[asyncio.Task[None]] = set()
        self.set_state("up")

    def set_state(self, state: State) -> None:
        before, self.state = self.state, state
        if state != before and {state, before} != {"up", "hung"}:
            self._listen()
        for end in list(self.ends):
            end.abort() if state == "down" else end.flush()

    def _listen(self) -> None:
        for old in self._listening:
            self._loop.remove_reader(old)
            old.close()
        self._listening = []
        if self.state == "down":
            return
        listener = self._near_socket()
        self._listening.append(listener)
        listener.setblocking(False)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((LOOPBACK, self.port))
        self.port = listener.getsockname()[1]
        if self.state == "cut":
            # The kernel drops the first packet of every new connection while the listener's queue is full.
            listener.listen(0)
            filler = self._near_socket()
            filler.setblocking(False)
            filler.connect_ex((LOOPBACK, self.port))
            self._listening.append(filler)
        else:
            listener.listen(socket.SOMAXCONN)
            self._loop.add_reader(listener, self._accept, listener)

    def _accept(self, listener: socket.socket) -> None:
        try:
            near, _ = listener.accept()
        except (BlockingIOError, ConnectionError):
            return
        task = self._loop.create_task(self._join(near))
        self._connecting.add(task)
        task.add_done_callback(self._connecting.discard)

    async def _join(self, near: socket.socket) -> None:
        client, server = _End(self), _End(self)
        client.other, server.other = server, client
        far = self._far_socket()
        try:
            far.setblocking(False)
            await self._loop.sock_connect(far, (LOOPBACK, self._far_port))
            for end, each in ((server, far), (client, near)):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                await self._loop.create_connection(lambda: end, sock=each)  # noqa: B023
        except OSError:
            server.abort()
            near.close()
            far.close()


class _End(asyncio.Protocol):
    """One of a connection's two sockets, with the bytes that are on their way to it. Empty bytes close it."""

    other: "_End"

    def __init__(self, relay: Relay) -> None:
        self._relay, self._loop = relay, asyncio.get_running_loop()
        self._transport: asyncio.Transport | None = None
        self._on_the_way: deque[tuple[float, bytes]] = deque()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._relay.ends.add(self)
        self.flush()

    def data_received(self, data: bytes) -> None:
        self.other.send(data)

    def connection_lost(self, error: Exception | None) -> None:
        self._relay.ends.discard(self)
        self._transport = None
        if self._relay.state == "up":
            self.other.send(b"")
        else:
            self.other.abort()

    def send(self, data: bytes) -> None:
        due = self._loop.time() + self._relay.latency
        self._on_the_way.append((due, data))
        if self._relay.latency:
            self._loop.call_at(due, self.flush, due)
        else:
            self.flush()

    def flush(self, due: float = 0.0) -> None:
        waiting, until = self._on_the_way, max(due, self._loop.time())
        while self._transport and self._relay.state == "up" and waiting and waiting[0][0] <= until:
            data = waiting.popleft()[1]
            if not self._transport.is_closing():
                self._transport.write(data) if data else self._transport.close()

    def abort(self) -> None:
        if self._transport is not None:
            self._transport.abort()
