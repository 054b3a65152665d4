"""One client's connection to an API server, as HTTP/2 and client-go make it behave when the server is silent.

This state is kept at the server's end, where the silence is known, so that a healthy connection needs no
timer. The client learns only what it really would: an error, at the time when it would have given up.
"""

from collections.abc import Callable
from dataclasses import dataclass

from towtank.clusters.kube.api.messages import Code, Reply, Request, WatchEvent
from towtank.clusters.kube.api.network import Send
from towtank.clusters.kube.objects import Object
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.loop import ModelLoop

IDLE_BEFORE_PING = 30.0
PING_TIMEOUT = 15.0
HANDSHAKE_TIMEOUT = 10.0
DIAL_TIMEOUT = 30.0
CONNECTION_LOST = "http2: client connection lost"


@dataclass(slots=True, eq=False)
class Watch:
    id: int
    connection: "Connection"
    kind: str
    # Which objects of that kind it is about; None for all.
    wants: Callable[[Object], bool] | None
    latency: float
    chance: KeyedRandom
    # No event may overtake the one before it.
    last_due: float


class Connection:
    def __init__(self, client: str, send: Send, clock: ModelLoop) -> None:
        self.origin, _, self.component = client.partition("/")
        self.send = send
        self.watches: list[Watch] = []
        # When the client last heard from the server; None while there is no connection.
        self.last_frame: float | None = None
        # False once the client's process has ended.
        self.open = True
        self.silent = False
        self._clock = clock
        self._parked: dict[int, Request] = {}
        self._held: list[tuple[Watch, float, WatchEvent]] = []

    def emit(self, watch: Watch, lag: float, event: WatchEvent) -> None:
        if self.silent:
            self._held.append((watch, lag, event))
            return
        self.last_frame = now = self._clock.now
        due = now + watch.latency + lag
        if due > watch.last_due:
            watch.last_due = due
        self.send(watch.last_due, event)

    def fail(self, request: Request, code: Code, message: str) -> None:
        self.send(self._clock.now + request.way_back, Reply(request.id, (), code, message))

    def fall_silent(self) -> float | None:
        """Returns when the client will drop the connection, if it has one."""
        self.silent = True
        if self.last_frame is None:
            return None
        # While the server was well, it answered a ping after each idle spell.
        idle = (self._clock.now - self.last_frame) % IDLE_BEFORE_PING
        return self._clock.now - idle + IDLE_BEFORE_PING + PING_TIMEOUT

    def park(self, request: Request, *, partitioned: bool) -> None:
        """Hold a request through the silence. One that needs a new connection fails when that attempt does."""
        self._parked[request.id] = request
        if self.last_frame is not None:
            return
        # A hung server's kernel still accepts the connection. In a partition, not even that happens.
        if partitioned:
            self._clock.call_later(DIAL_TIMEOUT, self._give_up, request.id, "dial tcp: i/o timeout")
        else:
            self._clock.call_later(HANDSHAKE_TIMEOUT, self._give_up, request.id, "net/http: TLS handshake timeout")

    def resume(self) -> list[Request]:
        """End the silence. Returns the requests that waited through it."""
        self.silent = False
        held, self._held = self._held, []
        for watch, lag, event in held:
            self.emit(watch, lag, event)
        parked, self._parked = self._parked, {}
        return list(parked.values())

    def drop(self, code: Code, message: str) -> None:
        """Fail all that waits on the connection. The endpoint has already let go of its watches."""
        self.last_frame = None
        self._held.clear()
        parked, self._parked = self._parked, {}
        for request in parked.values():
            self.fail(request, code, message)

    def _give_up(self, request_id: int, message: str) -> None:
        if (request := self._parked.pop(request_id, None)) is not None:
            self.fail(request, "timeout", message)
