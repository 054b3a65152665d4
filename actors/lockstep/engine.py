"""The ray engine at `--speed max`. It tells the actors how far they may go, and merges their logs."""

import math
from bisect import bisect_right
from operator import attrgetter
from typing import Any

import msgspec

from towtank.actors.actor import decode_records
from towtank.actors.group import ActorGroup
from towtank.actors.lockstep.actor import FleetActorInLockstep, LostPeer, Report
from towtank.actors.lockstep.turns import FIRST, Stride
from towtank.actors.placement import make_shards, roles
from towtank.clusters.fleet.engine import log_order, longest_step
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.spec import FleetSpec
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
        self._length = max(longest_step(fleet), min(_LONGEST_STRIDE, self._settle / 2))
        self._started = False
        self._under_way: dict[Any, int] = {}
        self._group = ActorGroup(FleetActorInLockstep, fleet, address, lambda _: make_shards(fleet, shards or 1))
        # Kept apart, so that the log's order does not depend on when each actor was asked.
        self._buffers: list[list[Record]] = [[] for _ in self._group.actors]
        self._turns, self._sent = [0] * len(self._buffers), [0] * len(self._buffers)

    def advance(self, limit: float) -> list[Record]:
        group = self._group
        if not self._started:
            # What the clusters hold at the start comes before all that happens at time zero.
            self._started = True
            for index, report in enumerate(group.call_all(lambda _, actor: actor.report.remote())):
                self._buffers[index] += self._read(index, report)
            return self._release(math.inf)
        if not self._under_way:
            self._grant(limit, self.now)
        if not self._under_way or (answer := group.poll(self._under_way, _LONGEST_WAIT)) is None:
            return []
        stride: Stride | LostPeer = answer[1]
        if isinstance(stride, LostPeer):
            raise group.lost(stride.actor)
        asked = {group.actors[index].report.remote(): index for index in stride.logged}
        if stride.failure is None:
            self._grant_next(limit, stride)
        for index, report in group.answers(asked, math.inf):
            self._buffers[index] += self._read(index, report)
        self.now = stride.reached
        if stride.failure is not None:
            raise ComponentError(stride.failure)
        return self._release(self.now)

    def finish(self) -> list[Record]:
        reports = sorted(self._group.finish(self.now).items())
        last = [record for index, report in reports for record in self._read(index, report)]
        # After a failure or an interrupt, an actor may be ahead of the log.
        last = [msgspec.structs.replace(record, at=self.now) for record in last]
        return self._release(self.now) + sorted(last, key=self._log_order)

    def live(self) -> dict[str, Any]:
        return {
            "actors": len(self._group.actors),
            "grpcMessages": sum(self._sent),
            "lagP99": 0.0,
            "trusted": True,
            "lagP50": 0.0,
            "lagMax": 0.0,
            "speed": "max",
            "nodes": len(set(self._group.hosts)),
            "roles": roles(self._group.shards, self._sent),
            "repeatable": True,
            "rounds": sum(self._turns),
        }

    def _grant(self, limit: float, reached: float) -> None:
        """Let the actors, which rest at `reached`, take a stride."""
        self._under_way[self._group.actors[FIRST].advance.remote(limit, self._length)] = FIRST

    def _grant_next(self, limit: float, last: Stride) -> None:
        """The caller has yet to read the records of `last`, which may bring `limit` nearer."""
        safe = min(limit, last.began + self._settle)
        if self._length < self._settle and last.reached < safe:
            self._grant(safe, last.reached)

    def _read(self, index: int, report: Report) -> list[Record]:
        self._turns[index], self._sent[index] = report.turns, report.sent
        return decode_records(report.records)

    def _release(self, until: float) -> list[Record]:
        released: list[Record] = []
        for buffer in self._buffers:
            count = bisect_right(buffer, until, key=attrgetter("at"))
            released += buffer[:count]
            del buffer[:count]
        return sorted(released, key=self._log_order)
