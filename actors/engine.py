"""The ray engine: it starts the actors, gives them one epoch, and merges their logs into one."""

import math
import secrets
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Sequence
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
from towtank.actors.lag import TRUSTED_LAG, quantile
from towtank.actors.placement import make_shards
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.engine import longest_step
from towtank.clusters.fleet.log import Record
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.scope import ComponentError

# Wall seconds.
_BETWEEN_REPORTS, _HEAD_START = 0.1, 0.3
_TO_START, _TO_ANSWER, _TO_FINISH = 300.0, 30.0, 3.0
_BEFORE_ASKING_WHY = 2.0
_CLOCK_READINGS = 5
_MOST_SHARDS = 16
_DIAGNOSIS = "diagnosis"

_AT = attrgetter("at")
_DECODER = msgspec.msgpack.Decoder(list[Record])


class RayEngine:
    def __init__(self, fleet: FleetSpec, speed: float, address: str | None = None, shards: int | None = None) -> None:
        self.now = fleet.start
        # How it passes the time between two requests for reports. A caller with work of its own may replace it.
        self.pause: Callable[[float], object] = time.sleep
        self._speed, self._longest_step = speed, longest_step(fleet)
        self._complete_until = fleet.start
        self._unreleased: list[Record] = []
        self._lag: Counter[int] = Counter()
        self._sent: dict[int, int] = {}
        self._actors: list[Any] = []
        self._asked_at = 0.0
        self._resources = ExitStack()
        try:
            self._resources.enter_context(ray_connection(address))
            self._resources.callback(self._kill_actors)
            self._start(fleet, shards, joined=address is not None)
        except BaseException:
            self._resources.close()
            raise

    def advance(self, limit: float) -> list[Record]:
        if self._complete_until <= self.now:
            self.pause(max(0.0, self._asked_at + _BETWEEN_REPORTS - time.monotonic()))
            self._asked_at = time.monotonic()
            self._gather_reports()
        self.now = max(self.now, min(limit, self._complete_until, self.now + self._longest_step))
        count = bisect_right(self._unreleased, self.now, key=_AT)
        released = self._unreleased[:count]
        del self._unreleased[:count]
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
            for answer in ray.wait(asked, num_returns=len(asked), timeout=_TO_FINISH)[0]:
                with suppress(RayError):
                    last += self._absorb(asked.index(answer), ray.get(answer))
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

    def _start(self, fleet: FleetSpec, shards: int | None, *, joined: bool) -> None:
        known = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = sorted((node for node in known if node["Alive"]), key=lambda node: node["NodeManagerAddress"])
        # A head node that offers no CPU is not meant to do work.
        nodes = [node for node in nodes if node["Resources"].get("CPU")] or nodes
        cores = int(sum(node["Resources"].get("CPU", 0) for node in nodes)) if joined else usable_cores()
        # The source and its scheduler take two cores; each shard takes two more.
        self._shards = make_shards(fleet, shards or max(1, min(_MOST_SHARDS, (cores - 2) // 2)))
        homes = [nodes[index % len(nodes)] for index in range(len(self._shards))]
        self._hosts = [home["NodeManagerAddress"] for home in homes]
        actor_class = ray.remote(concurrency_groups={_DIAGNOSIS: 1})(FleetActor)  # type: ignore[call-overload]
        for home in homes:
            strategy = NodeAffinitySchedulingStrategy(home["NodeID"], soft=False)
            self._actors.append(actor_class.options(num_cpus=0, scheduling_strategy=strategy).remote())

        run, stored = secrets.token_hex(16), ray.put(fleet)
        addresses = self._ask_all(
            lambda index, actor: actor.prepare.remote(stored, self._shards, index, run, self._hosts[index]), _TO_START
        )
        self._ask_all(lambda _, actor: actor.join.remote(addresses), _TO_ANSWER)
        offsets = [offset([self._read_clock(index) for _ in range(_CLOCK_READINGS)]) for index in range(len(homes))]
        epoch = time.monotonic() + _HEAD_START - fleet.start / self._speed
        self._ask_all(lambda index, actor: actor.start.remote(epoch + offsets[index], self._speed), _TO_ANSWER)

    def _read_clock(self, index: int) -> Reading:
        asked = time.monotonic()
        remote = self._await({self._actors[index].read_clock.remote(): index}, _TO_ANSWER)[index]
        return Reading(asked, remote, time.monotonic())

    def _gather_reports(self) -> None:
        answers: list[ActorReport] = self._ask_all(lambda _, actor: actor.report.remote(), _TO_ANSWER)
        for index, report in enumerate(answers):
            self._unreleased += self._absorb(index, report)
        self._unreleased.sort(key=_AT)
        # An actor may still log something at the very time that it has sealed.
        self._complete_until = math.nextafter(min(report.complete_until for report in answers), -math.inf)

    def _absorb(self, index: int, report: ActorReport) -> list[Record]:
        self._lag += report.lag
        self._sent[index] = report.messages_sent
        return _DECODER.decode(report.records)

    def _ask_all(self, ask: Callable[[int, Any], Any], patience: float) -> list[Any]:
        answers = self._await({ask(index, actor): index for index, actor in enumerate(self._actors)}, patience)
        return [answers[index] for index in range(len(answers))]

    def _await(self, asked: dict[Any, int], patience: float) -> dict[int, Any]:
        """Answers are taken as they come: one actor may know of another's death long before Ray does."""
        answers, deadline = {}, time.monotonic() + patience
        while asked:
            ready, _ = ray.wait(list(asked), timeout=_BEFORE_ASKING_WHY)
            if not ready:
                if time.monotonic() > deadline:
                    raise EngineError(f"{self._describe(min(asked.values()))} has not answered for {patience:.0f} s")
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
            if (message := ray.get(answer, timeout=_BETWEEN_REPORTS)) is not None:
                raise ComponentError(message)

    def _describe(self, index: int) -> str:
        return f"the actor for the {self._shards[index].name} (on {self._hosts[index]})"

    def _kill_actors(self) -> None:
        for actor in self._actors:
            with suppress(RayError):
                ray.kill(actor)
