"""The ray engine on the wall clock: it starts the actors' clocks together, and merges their logs into one."""

import math
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from towtank.actors.actor import ActorReport, EmbeddedServer, FleetActor, decode_records
from towtank.actors.group import START_TIMEOUT, ActorGroup
from towtank.actors.pacer import TRUSTED_LAG, quantile
from towtank.actors.placement import Shard, make_shards, roles
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.engine import longest_step
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.sites import CONTROL_PLANE
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.sim.scope import ComponentError

# Wall seconds.
_REPORT_INTERVAL, _START_DELAY = 0.1, 0.3
_CLOCK_READINGS = 5
_MAX_SHARDS = 16

_AT = attrgetter("at")


class Reading(NamedTuple):
    """An actor's clock read `remote` at some moment between `asked` and `answered` on ours."""

    asked: float
    remote: float
    answered: float


def offset(readings: Sequence[Reading]) -> float:
    """How far the actor's clock is ahead of ours. The error is at most half of the quickest round trip."""
    least = max(reading.remote - reading.answered for reading in readings)
    most = min(reading.remote - reading.asked for reading in readings)
    # Actors on this machine read the very same clock. Those on others need the offset to start together.
    return 0.0 if least <= 0 <= most else (least + most) / 2


class RayEngine:
    def __init__(
        self,
        fleet: FleetSpec,
        speed: float,
        address: str | None = None,
        shards: int | None = None,
        *,
        server: EmbeddedServer | None = None,
        real: Collection[str] = (),
        held: bool = False,
    ) -> None:
        """The clusters in `real` are not emulated. If `held`, the clock does not start until `release`."""
        self.now = fleet.start
        # When model time is zero, by `time.monotonic`.
        self.epoch = math.inf
        # Called to wait between two requests for reports. A caller that has work to do meanwhile may replace it.
        self.pause: Callable[[float], object] = time.sleep
        self._speed, self._longest_step = speed, longest_step(fleet)
        self._complete_until = fleet.start
        self._buffered: list[Record] = []
        self._lag: Counter[int] = Counter()
        self._sent: dict[int, int] = {}
        self._with_servers: dict[int, Any] = {}
        self._asked_at = 0.0

        def split(cores: int) -> list[Shard]:
            # The source and its scheduler take two cores; each shard takes two more.
            return make_shards(fleet, shards or max(1, min(_MAX_SHARDS, (cores - 2) // 2)), real)

        self._group = ActorGroup(FleetActor, fleet, address, split)
        self._actors, self._shards = self._group.actors, self._group.shards
        try:
            if server is not None:
                self._start_servers(server)
            if not held:
                self.release()
        except BaseException:
            self._group.close()
            raise

    def release(self) -> None:
        """Start the clock. Model time zero comes once the components have filled their caches."""
        offsets = [
            offset([self._read_clock(index) for _ in range(_CLOCK_READINGS)]) for index in range(len(self._actors))
        ]
        self.epoch = epoch = time.monotonic() + _START_DELAY - self.now / self._speed
        self._group.call_all(lambda index, actor: actor.start.remote(epoch + offsets[index], self._speed))

    def ask_servers(self, method: str, *arguments: object) -> list[Any]:
        asked = {actor.ask_server.remote(method, *arguments): index for index, actor in self._with_servers.items()}
        return [answer for _, answer in self._group.answers(asked)]

    def tell_first_server(self, method: str, *arguments: object) -> None:
        """Call a method of the first actor's server, and do not wait for its answer."""
        next(iter(self._with_servers.values())).ask_server.remote(method, *arguments)

    def advance(self, limit: float) -> list[Record]:
        if self._complete_until <= self.now:
            self.pause(max(0.0, self._asked_at + _REPORT_INTERVAL - time.monotonic()))
            self._asked_at = time.monotonic()
            self._gather_reports()
        self.now = max(self.now, min(limit, self._complete_until, self.now + self._longest_step))
        count = bisect_right(self._buffered, self.now, key=_AT)
        released = self._buffered[:count]
        del self._buffered[:count]
        return released

    def apply(self, actions: Sequence[Action], at: float = 0.0) -> None:
        for actor, shard in zip(self._actors, self._shards, strict=True):
            clusters = {site.cluster for site in shard.sites}
            if own := [action for action in actions if action.cluster in clusters]:
                actor.apply.remote(own, max(0.0, at))

    def exact_time(self, at: float) -> None:
        """When an action happens depends on when its actor gets it, so only the log can tell."""

    def finish(self) -> list[Record]:
        last = [record for index, report in self._group.finish().items() for record in self._read_report(index, report)]
        return [msgspec.structs.replace(record, at=max(0.0, self.now)) for record in last]

    def live(self) -> dict[str, Any]:
        lag = quantile(self._lag, 0.99)
        return {
            "actors": len(self._actors),
            "grpcMessages": sum(self._sent.values()),
            "lagP99": lag,
            "trusted": lag <= TRUSTED_LAG,
            "lagP50": quantile(self._lag, 0.5),
            "lagMax": quantile(self._lag, 1.0),
            "speed": self._speed,
            "nodes": len(set(self._group.hosts)),
            "roles": roles(self._shards, (self._sent.get(index, 0) for index in range(len(self._shards)))),
        }

    def _start_servers(self, server: EmbeddedServer) -> None:
        asked: dict[Any, int] = {}
        for index, (actor, shard) in enumerate(zip(self._actors, self._shards, strict=True)):
            if any(site.role == CONTROL_PLANE for site in shard.sites):
                asked[actor.start_server.remote(server, next(iter(self._with_servers.values()), None))] = index
                self._with_servers[index] = actor
        list(self._group.answers(asked, START_TIMEOUT))

    def _read_clock(self, index: int) -> Reading:
        asked = time.monotonic()
        [(_, remote)] = self._group.answers({self._actors[index].read_clock.remote(): index})
        return Reading(asked, remote, time.monotonic())

    def _gather_reports(self) -> None:
        answers: dict[int, ActorReport] = {}
        # Check each report as it arrives, because an actor may tell of a peer's death long before Ray notices it.
        for index, report in self._group.answers(self._group.ask_all(lambda _, actor: actor.report.remote())):
            if report.failure is not None:
                raise ComponentError(report.failure)
            if report.lost_peer is not None:
                raise self._group.lost(report.lost_peer)
            answers[index] = report
        for index, report in sorted(answers.items()):
            self._buffered += self._read_report(index, report)
        self._buffered.sort(key=_AT)
        # An actor may still log a record at exactly its `complete_until`, so stop just short of that.
        self._complete_until = math.nextafter(min(report.complete_until for report in answers.values()), -math.inf)

    def _read_report(self, index: int, report: ActorReport) -> list[Record]:
        self._lag += report.lag
        self._sent[index] = report.messages_sent
        return decode_records(report.records)
