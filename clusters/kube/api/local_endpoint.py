"""An endpoint that tells clients on its own host when reading an object again may give another answer."""

from collections.abc import Callable
from functools import cached_property, partial

from towtank.clusters.kube.api.connection import Connection
from towtank.clusters.kube.api.endpoint import Endpoint
from towtank.clusters.kube.objects import Object

Subscribers = dict[str, Callable[[], None]]


class LocalEndpoint(Endpoint):
    @cached_property
    def _subscribers(self) -> dict[str, Subscribers]:
        """By kind, and then by key."""
        return {}

    def subscribe(
        self, client: str, kind: str, key: str, answer: Object | None, notify: Callable[[], None]
    ) -> Connection | None:
        """Call `notify` as soon as a get of `key` may no longer give `answer` in the usual time. It must unsubscribe.

        Returns the client's connection, or None if the get is uncertain already or has another subscriber.
        """
        table = self._tables[kind]
        if self._troubles or table.objects.get(key) is not answer:
            return None
        if (subscribers := self._subscribers.get(kind)) is None:
            subscribers = self._subscribers[kind] = {}
            table.listeners.append(partial(_on_write, subscribers))
        connection = self._connections.get(client)
        if connection is None or key in subscribers:
            return None
        subscribers[key] = notify
        return connection

    def unsubscribe(self, kind: str, key: str) -> None:
        del self._subscribers[kind][key]

    def _apply_troubles(self) -> None:
        for subscribers in self._subscribers.values():
            for notify in list(subscribers.values()):
                notify()
        super()._apply_troubles()


def _on_write(subscribers: Subscribers, by: str, verb: str, old: Object | None, new: Object | None) -> None:
    if subscribers and (thing := new or old) is not None and (notify := subscribers.get(thing.key)) is not None:
        notify()
