"""An endpoint that tells clients on its own host when reading an object again may give another answer."""

from functools import cached_property, partial
from typing import Protocol

from towtank.clusters.kube.api.connection import Connection
from towtank.clusters.kube.api.endpoint import Endpoint
from towtank.clusters.kube.objects import Object


class Subscriber(Protocol):
    def on_write(self, answer: Object | None, /) -> None: ...

    def on_trouble(self) -> None:
        """A get may no longer be answered in the usual time. The subscriber must unsubscribe."""


class LocalEndpoint(Endpoint):
    @cached_property
    def _subscribers(self) -> dict[str, dict[str, Subscriber]]:
        """By kind, and then by key."""
        return {}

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

    def _apply_troubles(self) -> None:
        for subscribers in self._subscribers.values():
            for subscriber in list(subscribers.values()):
                subscriber.on_trouble()
        super()._apply_troubles()


def _on_write(subscribers: dict[str, Subscriber], by: str, verb: str, old: Object | None, new: Object | None) -> None:
    if subscribers and (thing := new or old) is not None and (subscriber := subscribers.get(thing.key)) is not None:
        subscriber.on_write(new)
