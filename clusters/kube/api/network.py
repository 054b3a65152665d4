"""Carries messages to addresses, each at the model time at which it is due.

A part of a fleet must see the same sequence of events whichever other parts share its loop. So of the events that are
due together, its own come first, and then the messages from other parts, by the rank of their senders.
"""

from collections.abc import Callable
from typing import Any

from towtank.clusters.kube.api.messages import Message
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
