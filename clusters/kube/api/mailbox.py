"""A component's end of the network: it matches replies and watch events to whoever waits for them."""

from collections.abc import Callable
from typing import Any, Protocol

from towtank.clusters.kube.api.errors import ERRORS
from towtank.clusters.kube.api.messages import Reply, WatchEvent


class Receiver(Protocol):
    """Whoever waits for a reply: usually a future."""

    @property
    def done(self) -> Callable[[], bool]: ...

    def set_result(self, result: Any, /) -> None: ...

    def set_exception(self, error: BaseException, /) -> None: ...


class Mailbox:
    """It outlives restarts, so that an id is never used twice and a late reply reaches nobody."""

    def __init__(self, address: str) -> None:
        self.address = address
        self.last_id = 0
        # For each call, who waits, and whether they want all the objects or just the one.
        self.calls: dict[int, tuple[Receiver, bool]] = {}
        self.watches: dict[int, Callable[[WatchEvent], None]] = {}

    def expect(self, receiver: Receiver) -> int:
        """The id for a call whose reply is one object."""
        self.last_id += 1
        self.calls[self.last_id] = (receiver, False)
        return self.last_id

    def receive(self, message: Reply | WatchEvent) -> None:
        if isinstance(message, WatchEvent):
            if (handle := self.watches.get(message.id)) is not None:
                handle(message)
            return
        waiting = self.calls.pop(message.id, None)
        if waiting is None or waiting[0].done():
            return
        future, many = waiting
        if message.code != "ok":
            future.set_exception(ERRORS[message.code](message.message))
        elif many:
            future.set_result(message.objects)
        else:
            future.set_result(message.objects[0] if message.objects else None)

    def clear(self) -> None:
        self.calls.clear()
        self.watches.clear()
