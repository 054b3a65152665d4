"""The ray engine: it starts the actors, starts their clocks together, and merges their logs into one."""

import math
import secrets
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, suppress
from operator import attrgetter
from typing import Any

import msgspec
import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from towtank.actors.actor import ActorReport, FleetActor
from towtank.actors.clocks import Reading, offset
from towtank.actors.connect import ray_connection, usable_cores
from towtank.actors.guest import Guest
from towtank.actors.lag import TRUSTED_LAG, quantile
from towtank.actors.placement import make_shards
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.engine import longest_step
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.sites import CONTROL_PLANE
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.scope import ComponentError

# Wall seconds.
_REPORT_INTERVAL, _START_DELAY = 0.1, 0.3
_START_TIMEOUT, _CALL_TIMEOUT, _FINISH_TIMEOUT = 300.0, 30.0, 3.0
_BLOCKED_CHECK_INTERVAL = 2.0
_CLOCK_READINGS = 5
_MAX_SHARDS = 16
_DIAGNOSIS = "diagnosis"

_AT = attrgetter("at")
_DECODER = msgspec.msgpack.Decoder(list[Record])


class RayEngine:
    def __init__(
        self,
        fleet: FleetSpec,
        speed: float,
        address: str | None = None,
        shards: int | None = None,
        *,
        guest: Guest | None = None,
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
        self._actors: list[Any] = []
        self._with_guests: dict[int, Any] = {}
        self._asked_at = 0.0
        self._resources = ExitStack()
        try:
            self._resources.enter_context(ray_connection(address))
            self._resources.callback(self._kill_actors)
            self._start(fleet, shards, real, joined=address is not None)
            if guest is not None:
                self._start_guests(guest)
            if not held:
                self.release()
        except BaseException:
            self._resources.close()
            raise

    def release(self) -> None:
        """Start the clock. Model time zero comes once the components have filled their caches."""
        offsets = [
            offset([self._read_clock(index) for _ in range(_CLOCK_READINGS)]) for index in range(len(self._actors))
        ]
        self.epoch = epoch = time.monotonic() + _START_DELAY - self.now / self._speed
        self._call_all(lambda index, actor: actor.start.remote(epoch + offsets[index], self._speed), _CALL_TIMEOUT)

    def ask_guests(self, method: str, *arguments: object) -> list[Any]:
        asked = {actor.ask_guest.remote(method, *arguments): index for index, actor in self._with_guests.items()}
        return list(self._await(asked, _CALL_TIMEOUT).values())

    def tell_first_guest(self, method: str, *arguments: object) -> None:
        """It does not wait for an answer."""
        next(iter(self._with_guests.values())).ask_guest.remote(method, *arguments)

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

    def finish(self) -> list[Record]:
        last: list[Record] = []
        with self._resources:
            asked = [actor.finish.remote() for actor in self._actors]
            for answer in ray.wait(asked, num_returns=len(asked), timeout=_FINISH_TIMEOUT)[0]:
                with suppress(RayError):
                    last += self._read_report(asked.index(answer), ray.get(answer))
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
            "nodes": len(set(self._hosts)),
        }

    def _start(self, fleet: FleetSpec, shards: int | None, real: Collection[str], *, joined: bool) -> None:
        known = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = sorted((node for node in known if node["Alive"]), key=lambda node: node["NodeManagerAddress"])
        # A head node that offers no CPU is not meant to do work.
        nodes = [node for node in nodes if node["Resources"].get("CPU")] or nodes
        cores = int(sum(node["Resources"].get("CPU", 0) for node in nodes)) if joined else usable_cores()
        # The source and its scheduler take two cores; each shard takes two more.
        self._shards = make_shards(fleet, shards or max(1, min(_MAX_SHARDS, (cores - 2) // 2)), real)
        actor_nodes = [nodes[index % len(nodes)] for index in range(len(self._shards))]
        self._hosts = [node["NodeManagerAddress"] for node in actor_nodes]
        actor_class = ray.remote(concurrency_groups={_DIAGNOSIS: 1})(FleetActor)  # type: ignore[call-overload]
        for node in actor_nodes:
            strategy = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            self._actors.append(actor_class.options(num_cpus=0, scheduling_strategy=strategy).remote())

        run, stored = secrets.token_hex(16), ray.put(fleet)
        addresses = self._call_all(
            lambda index, actor: actor.prepare.remote(stored, self._shards, index, run, self._hosts[index]),
            _START_TIMEOUT,
        )
        self._call_all(lambda _, actor: actor.join.remote(addresses), _CALL_TIMEOUT)

    def _start_guests(self, guest: Guest) -> None:
        asked: dict[Any, int] = {}
        for index, (actor, shard) in enumerate(zip(self._actors, self._shards, strict=True)):
            if any(site.role == CONTROL_PLANE for site in shard.sites):
                asked[actor.start_guest.remote(guest, next(iter(self._with_guests.values()), None))] = index
                self._with_guests[index] = actor
        self._await(asked, _START_TIMEOUT)

    def _read_clock(self, index: int) -> Reading:
        asked = time.monotonic()
        remote = self._await({self._actors[index].read_clock.remote(): index}, _CALL_TIMEOUT)[index]
        return Reading(asked, remote, time.monotonic())

    def _gather_reports(self) -> None:
        answers: list[ActorReport] = self._call_all(lambda _, actor: actor.report.remote(), _CALL_TIMEOUT)
        for index, report in enumerate(answers):
            self._buffered += self._read_report(index, report)
        self._buffered.sort(key=_AT)
        # An actor may still log a record at exactly its `complete_until`, so stop just short of that.
        self._complete_until = math.nextafter(min(report.complete_until for report in answers), -math.inf)

    def _read_report(self, index: int, report: ActorReport) -> list[Record]:
        self._lag += report.lag
        self._sent[index] = report.messages_sent
        return _DECODER.decode(report.records)

    def _call_all(self, ask: Callable[[int, Any], Any], timeout: float) -> list[Any]:
        answers = self._await({ask(index, actor): index for index, actor in enumerate(self._actors)}, timeout)
        return [answers[index] for index in range(len(answers))]

    def _await(self, asked: dict[Any, int], timeout: float) -> dict[int, Any]:
        """Check each answer as it arrives, because an actor may report a peer's death long before Ray notices it."""
        answers, deadline = {}, time.monotonic() + timeout
        while asked:
            ready, _ = ray.wait(list(asked), timeout=_BLOCKED_CHECK_INTERVAL)
            if not ready:
                if time.monotonic() > deadline:
                    raise EngineError(f"{self._describe(min(asked.values()))} has not answered for {timeout:.0f} s")
                for index in asked.values():
                    self._raise_if_blocked(index)
                continue
            index = asked.pop(ready[0])
            try:
                answers[index] = answer = ray.get(ready[0])
            except RayTaskError as error:
                cause = error.cause if isinstance(error.cause, ComponentError) else repr(error.cause)
                raise EngineError(f"{self._describe(index)} failed: {cause}") from None
            except RayError:
                raise EngineError(f"{self._describe(index)} died") from None
            if isinstance(answer, ActorReport):
                if answer.failure is not None:
                    raise ComponentError(answer.failure)
                if answer.lost_peer is not None:
                    raise EngineError(f"{self._describe(answer.lost_peer)} died or can no longer be reached")
        return answers

    def _raise_if_blocked(self, index: int) -> None:
        answer = self._actors[index].why_blocked.options(concurrency_group=_DIAGNOSIS).remote()
        with suppress(RayError):
            if (message := ray.get(answer, timeout=_REPORT_INTERVAL)) is not None:
                raise ComponentError(message)

    def _describe(self, index: int) -> str:
        return f"the actor for the {self._shards[index].name} (on {self._hosts[index]})"

    def _kill_actors(self) -> None:
        for actor in self._actors:
            with suppress(RayError):
                ray.kill(actor)
