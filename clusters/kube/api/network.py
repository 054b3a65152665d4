"""Carries messages to addresses, each at the model time at which it is due.

A part of a fleet must see the same sequence of events whichever other parts share its loop. So of the events that are
due together, its own come first, and then the messages from other parts, by the rank of their senders.
"""

from collections.abc import Callable
from typing import Any, Protocol

from towtank.clusters.kube.api.errors import ERRORS
from towtank.clusters.kube.api.messages import Message, Reply, WatchEvent
from towtank.clusters.sim.loop import OWN, ModelLoop

Send = Callable[[float, Message], None]


class Network:
    def __init__(
        self,
        clock: ModelLoop,
        remote: Callable[[str, int], Send] | None = None,
        rank: Callable[[str, str], int] = lambda address, sender: OWN,
    ) -> None:
        """`remote` gives the way to an address on another host for a sender of some rank, if there is such a host."""
        self._clock = clock
        self._remote = remote
        self._rank = rank
        self._receivers: dict[str, Callable[[Any], None]] = {}

    def listen(self, address: str, receive: Callable[[Any], None]) -> None:
        self._receivers[address] = receive

    def route(self, address: str, sender: str) -> Send:
        """The way to `address` from the address `sender`. A local receiver must be listening by now."""
        rank = self._rank(address, sender)
        if address not in self._receivers and self._remote is not None:
            return self._remote(address, rank)
        return self._clock.poster(self._receivers[address], rank)

    def deliver(self, address: str, rank: int, due: float, message: Message) -> None:
        """Take in a message from another host."""
        self._clock.post_ranked(due, rank, self._receivers[address], message)


class Receiver(Protocol):
    """Whoever waits for a reply: usually a future."""

    @property
    def done(self) -> Callable[[], bool]: ...

    def set_result(self, result: Any, /) -> None: ...

    def set_exception(self, error: BaseException, /) -> None: ...


class Mailbox:
    """A component's end of the network, which matches replies and watch events to whoever waits for them.

    It outlives restarts, so that an id is never used twice and a late reply reaches nobody.
    """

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
