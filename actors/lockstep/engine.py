"""The ray engine at `--speed max`. It tells the hub how far the fleet may go, and merges the actors' logs."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import msgspec

from towtank.actors.actor import decode_records
from towtank.actors.group import ActorGroup
from towtank.actors.lockstep.actor import FleetActorInLockstep, Progress
from towtank.actors.lockstep.rounds import HUB
from towtank.actors.placement import hub_and_spokes
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.engine import log_order, longest_step
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.scope import ComponentError

# Wall seconds after which `advance` returns even with no progress, so that its caller can act on Ctrl-C.
_LONGEST_WAIT = 0.2
# Model seconds.
_LONGEST_STRIDE = 5.0


class LockstepEngine:
    """A run ends no sooner than `settle` after the record that decides it. No actor is ever let past that time.

    A stride is half as long, so that the actors can take the next while the caller reads the records of the last.
    """

    def __init__(self, fleet: FleetSpec, address: str | None = None, shards: int | None = None) -> None:
        self.now = fleet.start
        self._settle, self._log_order = fleet.settings.settle, log_order(fleet)
        self._stride = max(longest_step(fleet), min(_LONGEST_STRIDE, self._settle / 2))
        self._buffered: list[Record] = []
        self._started = False
        self._under_way: dict[Any, int] = {}
        self._rounds = self._messages = 0
        self._group = ActorGroup(FleetActorInLockstep, fleet, address, lambda _: hub_and_spokes(fleet, shards or 1))

    def advance(self, limit: float) -> list[Record]:
        group = self._group
        if not self._started:
            # What the clusters hold at the start comes before all that happens at time zero.
            self._started, built = True, group.call_all(lambda _, actor: actor.take_records.remote())
            return sorted((record for records in built for record in decode_records(records)), key=self._log_order)
        if not self._under_way:
            self._grant(limit)
        if (answer := group.poll(self._under_way, _LONGEST_WAIT)) is None:
            return []
        progress: Progress = answer[1]
        self._rounds, self._messages, step = progress.rounds, progress.messages, progress.step
        if progress.lost_peer is not None:
            raise group.lost(progress.lost_peer)
        asked = {group.actors[spoke].take_records.remote(): spoke for spoke in step.logged}
        safe = min(limit, step.began + self._settle)
        if progress.failure is None and self._stride < self._settle and step.reached < safe:
            self._grant(safe)
        for records in (progress.records, *(records for _, records in group.answers(asked, math.inf))):
            self._buffered += decode_records(records)
        self._buffered.sort(key=self._log_order)
        self.now = step.reached
        if progress.failure is not None:
            raise ComponentError(progress.failure)
        return self._release()

    def apply(self, actions: Sequence[Action], at: float = 0.0) -> None:
        raise EngineError("a fleet at --speed max takes only the events of its scenario")

    def finish(self) -> list[Record]:
        last = [record for records in self._group.finish(self.now).values() for record in decode_records(records)]
        # After a failure or an interrupt, an actor may be ahead of the log.
        last = [msgspec.structs.replace(record, at=self.now) for record in last]
        return self._release() + sorted(last, key=self._log_order)

    def live(self) -> dict[str, Any]:
        return {
            "actors": len(self._group.actors),
            "grpcMessages": self._messages,
            "lagP99": 0.0,
            "trusted": True,
            "lagP50": 0.0,
            "lagMax": 0.0,
            "speed": "max",
            "nodes": len(set(self._group.hosts)),
            "repeatable": True,
            "rounds": self._rounds,
        }

    def _grant(self, limit: float) -> None:
        self._under_way[self._group.actors[HUB].advance.remote(limit, self._stride)] = HUB

    def _release(self) -> list[Record]:
        count = bisect_right(self._buffered, self.now, key=attrgetter("at"))
        released = self._buffered[:count]
        del self._buffered[:count]
        return released
