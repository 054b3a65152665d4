"""Lets the front door run a server of its own inside each actor, right beside the clusters that it serves."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, Protocol

from towtank.actors.pacer import Pacer
from towtank.clusters.fleet.control_plane import ControlPlane
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.sim.loop import ModelLoop


class Stage(NamedTuple):
    """What a guest may use of its actor. It shares the actor's event loop with the model, and must not block it."""

    fleet: FleetSpec
    # Those that this actor holds, by cluster.
    control_planes: Mapping[str, ControlPlane]
    clock: ModelLoop
    pacer: Pacer
    log: Callable[[Record], None]
    # Calls a method, by name, of the guest in the first actor.
    ask_first: Callable[..., Awaitable[Any]]


class Guest(Protocol):
    """Each actor that holds a control plane gets a copy. `RayEngine.ask_guests` calls its other methods."""

    async def start(self, stage: Stage) -> None:
        """The clusters have been built, and their clock has not started."""

    def finish(self) -> None:
        """Log what is left to log."""
