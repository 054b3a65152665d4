"""Carries messages to addresses, each at the model time at which it is due."""

from collections.abc import Callable
from typing import Any

from towtank.clusters.kube.api.messages import Message
from towtank.clusters.sim.loop import ModelLoop

Send = Callable[[float, Message], None]


class Network:
    def __init__(self, clock: ModelLoop, remote: Callable[[str], Send] | None = None) -> None:
        """`remote` gives the way to an address on another host, and None where there is only this one."""
        self._clock = clock
        self._remote = remote
        self._receivers: dict[str, Callable[[Any], None]] = {}

    def listen(self, address: str, receive: Callable[[Any], None]) -> None:
        self._receivers[address] = receive

    def route(self, address: str) -> Send:
        """The way to `address`. A local receiver must be listening by now."""
        if address not in self._receivers and self._remote is not None:
            return self._remote(address)
        return self._clock.poster(self._receivers[address])

    def deliver(self, address: str, due: float, message: Message) -> None:
        """Take in a message from another host."""
        self._clock.post(due, self._receivers[address], message)
