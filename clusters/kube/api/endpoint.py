"""An API server as the network sees it: it takes requests, feeds watches, and can hang, die or be cut off."""

from functools import partial
from typing import Literal, Protocol

from towtank.clusters.kube import log
from towtank.clusters.kube.api.client import TokenBucket
from towtank.clusters.kube.api.connection import CONNECTION_LOST, Connection, Watch
from towtank.clusters.kube.api.errors import ApiError, Forbidden
from towtank.clusters.kube.api.faults import Fault, Faults, concerns, describe_troubles
from towtank.clusters.kube.api.messages import READS, Code, OutsideRequest, Reply, Request, WatchEvent
from towtank.clusters.kube.api.network import Network, Send
from towtank.clusters.kube.api.server import ApiServer
from towtank.clusters.kube.api.store import matcher
from towtank.clusters.kube.objects import STANDS_FOR, Object, submitted_name
from towtank.clusters.kube.settings import KubeSettings
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.log import Sink
from towtank.clusters.sim.loop import ModelLoop, Timer

_REFUSED = "connect: connection refused"


class Subscriber(Protocol):
    def on_write(self, answer: Object | None, /) -> None: ...

    def on_trouble(self) -> None:
        """A get may no longer be answered in the usual time. The subscriber must unsubscribe."""


class Endpoint:
    def __init__(
        self,
        server: ApiServer,
        network: Network,
        clock: ModelLoop,
        chance: KeyedRandom,
        settings: KubeSettings,
        sink: Sink,
    ) -> None:
        self._server, self._network, self._clock, self._chance, self._sink = server, network, clock, chance, sink
        self._verbs, self._tables = server.verbs, server.store.tables
        self._least_lag = settings.watch_lag * (1 - settings.jitter)
        self._lag_spread = settings.watch_lag * 2 * settings.jitter
        self._costly_kinds = {name for name, table in self._tables.items() if table.kind.costly_to_write}
        self._costly_writes = TokenBucket(settings.job_write_rate, 1)
        self._connections: dict[str, Connection] = {}
        self._watches: dict[str, list[Watch]] = {}
        self._state = "up"
        self._cut_off: list[str] = []
        self._faults = Faults(chance.about("faults"), self._log_troubles)
        self._hanging: dict[str, list[tuple[Request, Connection]]] = {}
        self._drop_timers: dict[Connection, Timer] = {}
        self._troubles: tuple[str, ...] = ()
        # They are listed by kind, and then by key.
        self._subscribers: dict[str, dict[str, Subscriber]] = {}
        network.listen(server.cluster, self._receive)

    def set_state(self, state: Literal["up", "hung", "down"]) -> None:
        self._state = state
        self._apply_troubles()

    def partition(self, source: str) -> None:
        """Drop every packet between this server and the components of another cluster."""
        self._cut_off = [*(other for other in self._cut_off if other != source), source]
        self._apply_troubles()

    def repair(self, source: str) -> None:
        self._cut_off = [other for other in self._cut_off if other != source]
        self._apply_troubles()

    def start_fault(self, fault: Fault) -> None:
        self._faults.start(fault)
        self._apply_troubles()

    def end_fault(self, name: str) -> None:
        self._faults.end(name)
        for request, connection in self._hanging.pop(name, []):
            self._carry_on(request, connection)
        self._apply_troubles()

    def break_watches(self, kinds: tuple[str, ...], components: tuple[str, ...]) -> None:
        """An empty tuple means all."""
        for connection in self._connections.values():
            for watch in list(connection.watches):
                if concerns(kinds, components, watch.kind, connection.component):
                    self._close(watch)
                    connection.emit(watch, 0.0, WatchEvent(watch.id, "broken"))
        self._apply_troubles()

    # Clients outside the model.

    def connect(self, client: str, send: Send) -> Connection:
        """Its connection stays apart from that of a component with the same address."""
        connection = self._connections[f"outside {client}"] = Connection(client, send, self._clock)
        self._follow_state(connection)
        return connection

    def take(self, request: OutsideRequest, connection: Connection) -> None:
        (self._receive_in_trouble if self._troubles else self._serve)(request, connection)

    def stop_watch(self, connection: Connection, watch_id: int) -> None:
        for watch in [watch for watch in connection.watches if watch.id == watch_id]:
            self._close(watch)

    # Clients on this host, who skip their polls until reading an object again may give another answer.

    def peek(self, client: str, kind: str, key: str) -> tuple[Connection, Object | None] | None:
        """The client's connection, and what a get would give now.

        None if the outcome is uncertain, or if the key has a subscriber already.
        """
        connection = self._connections.get(client)
        if self._troubles or connection is None or key in self._subscribers.get(kind, ()):
            return None
        return connection, self._tables[kind].objects.get(key)

    def subscribe(self, kind: str, key: str, subscriber: Subscriber) -> None:
        if (subscribers := self._subscribers.get(kind)) is None:
            subscribers = self._subscribers[kind] = {}
            self._tables[kind].listeners.append(partial(_on_write, subscribers))
        subscribers[key] = subscriber

    def unsubscribe(self, kind: str, key: str) -> None:
        del self._subscribers[kind][key]

    # Requests.

    def _receive(self, request: Request) -> None:
        connection = self._connections.get(request.client) or self._accept(request.client)
        if request.verb == "close":
            self._hang_up(request.client, connection)
        elif self._troubles:
            self._receive_in_trouble(request, connection)
        else:
            self._serve(request, connection)

    def _accept(self, client: str) -> Connection:
        send = self._network.route(client, self._server.cluster)
        connection = self._connections[client] = Connection(client, send, self._clock)
        self._follow_state(connection)
        return connection

    def _hang_up(self, client: str, connection: Connection) -> None:
        connection.open = False
        del self._connections[client]
        self._drop(connection, "unavailable", _REFUSED)

    def _receive_in_trouble(self, request: Request, connection: Connection) -> None:
        if connection.silent:
            connection.park(request, partitioned=connection.origin in self._cut_off)
        elif self._state == "down":
            connection.fail(request, "unavailable", _REFUSED)
        elif (fault := self._faults.match(request, connection.component)) is None:
            self._serve(request, connection)
        elif fault.effect == "delay":
            self._clock.call_later(fault.delay, self._carry_on, request, connection)
        elif fault.effect == "hang":
            self._hanging.setdefault(fault.name, []).append((request, connection))
        else:
            if fault.effect == "lost-reply" and request.verb != "watch":
                self._answer(request)
            connection.fail(request, "internal", fault.message)

    def _carry_on(self, request: Request, connection: Connection) -> None:
        """Serve a request that a fault held up, if its sender still wants it."""
        if not connection.open or self._expired(request):
            return
        if connection.silent or self._state == "down":
            self._receive_in_trouble(request, connection)
        else:
            self._serve(request, connection)

    def _expired(self, request: Request) -> bool:
        return request.deadline is not None and request.deadline <= self._clock.now

    def _serve(self, request: Request, connection: Connection, *, has_queued: bool = False) -> None:
        """Webhooks and the validation of large objects keep a server's cores busy, so a burst of such writes queues."""
        now = self._clock.now
        is_costly = request.kind in self._costly_kinds and request.verb not in READS
        if is_costly and not has_queued and (wait := self._costly_writes.take(now)):
            self._clock.post(now + wait, self._serve_after_queue, (request, connection))
            return
        connection.last_frame = now
        connection.send(now + request.way_back, self._answer(request))
        if request.verb == "watch":
            self._open(request, connection)

    def _serve_after_queue(self, call: tuple[Request, Connection]) -> None:
        request, connection = call
        if connection.silent or self._state == "down":
            self._receive_in_trouble(request, connection)
        else:
            self._serve(request, connection, has_queued=True)

    def _answer(self, request: Request) -> Reply:
        try:
            if type(request) is OutsideRequest:
                request.carry_out()
                return Reply(request.id)
            return Reply(request.id, self._verbs[request.verb](self._tables[request.kind], request))
        except ApiError as error:
            if isinstance(error, Forbidden):
                self._note_refusal(request, str(error))
            return Reply(request.id, (), error.code, str(error))

    def _note_refusal(self, request: Request, message: str) -> None:
        thing = request.object
        about_a_pod = request.kind == "Pod" or (thing is not None and STANDS_FOR in thing.annotations)
        pod = submitted_name(thing) if thing else request.name
        self._sink(
            log.Refused(
                self._clock.now,
                self._server.cluster,
                request.client.partition("/")[2],
                request.verb,
                request.kind,
                request.name,
                pod if about_a_pod else "",
                message,
            )
        )

    # Watches.

    def _open(self, request: Request, connection: Connection) -> None:
        if request.kind not in self._watches:
            watches = self._watches[request.kind] = []
            self._tables[request.kind].listeners.append(partial(self._notify, watches))
        watch = Watch(
            request.id,
            connection,
            request.kind,
            matcher(self._tables[request.kind].kind, request.namespace, request.selector),
            latency=request.way_back,
            chance=self._chance.about("watch", request.client, request.kind),
            last_due=self._clock.now + request.way_back,
        )
        self._watches[request.kind].append(watch)
        connection.watches.append(watch)

    def _close(self, watch: Watch) -> None:
        self._watches[watch.kind].remove(watch)
        watch.connection.watches.remove(watch)

    def _notify(self, watches: list[Watch], by: str, verb: str, old: Object | None, new: Object | None) -> None:
        for watch in watches:
            wants = watch.wants
            if new is not None and (wants is None or wants(new)):
                event, draw = WatchEvent(watch.id, "written", new), watch.chance.draw(new.name, new.version)
            elif old is not None and (wants is None or wants(old)):
                # An object that stops matching looks deleted.
                event, draw = WatchEvent(watch.id, "deleted", old), watch.chance.draw(old.name, 0)
            else:
                continue
            lag = self._least_lag + self._lag_spread * draw
            if self._troubles:
                lag += self._faults.watch_delay(watch.kind, watch.connection.component)
            watch.connection.emit(watch, lag, event)

    # Outages.

    def _apply_troubles(self) -> None:
        for subscribers in self._subscribers.values():
            for subscriber in list(subscribers.values()):
                subscriber.on_trouble()
        self._log_troubles()
        for connection in self._connections.values():
            self._follow_state(connection)

    def _log_troubles(self) -> None:
        troubles = describe_troubles(self._state, self._cut_off, self._faults.active.values())
        if troubles != self._troubles:
            self._troubles = troubles
            self._sink(log.Troubled(self._clock.now, self._server.cluster, troubles))

    def _follow_state(self, connection: Connection) -> None:
        silent = self._state == "hung" or connection.origin in self._cut_off
        if silent:
            if not connection.silent and (due := connection.fall_silent()) is not None:
                self._drop_timers[connection] = self._clock.call_at(
                    due, self._drop, connection, "timeout", CONNECTION_LOST
                )
            return
        if self._state == "down":
            self._drop(connection, "unavailable", _REFUSED)
        if connection.silent:
            if timer := self._drop_timers.pop(connection, None):
                timer.cancel()
            for request in connection.resume():
                if not self._expired(request):
                    self._receive_in_trouble(request, connection)

    def _drop(self, connection: Connection, code: Code, message: str) -> None:
        for watch in list(connection.watches):
            self._close(watch)
            connection.send(max(watch.last_due, self._clock.now + watch.latency), WatchEvent(watch.id, "broken"))
        for waiting in self._hanging.values():
            for entry in [entry for entry in waiting if entry[1] is connection]:
                waiting.remove(entry)
                connection.fail(entry[0], code, message)
        connection.drop(code, message)


def _on_write(subscribers: dict[str, Subscriber], by: str, verb: str, old: Object | None, new: Object | None) -> None:
    if subscribers and (thing := new or old) is not None and (subscriber := subscribers.get(thing.key)) is not None:
        subscriber.on_write(new)
