"""The Ray actors of one run, as the driver sees them: it places them, waits for their answers, and ends them."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from towtank.actors.connect import ray_connection, usable_cores
from towtank.actors.placement import Shard
from towtank.clusters.fleet.spec import FleetSpec
from towtank.clusters.sim.errors import EngineError
from towtank.clusters.sim.scope import ComponentError

# Wall seconds.
START_TIMEOUT, CALL_TIMEOUT = 300.0, 30.0
_FINISH_TIMEOUT, _PING_INTERVAL, _PING_WAIT = 3.0, 2.0, 0.1
_DIAGNOSIS = "diagnosis"


class ActorGroup:
    """Calls that are under way are passed around as a dictionary from Ray's reference to the actor's index."""

    def __init__(
        self, actor_class: type, fleet: FleetSpec, address: str | None, split: Callable[[int], list[Shard]]
    ) -> None:
        """`split` divides the fleet, given the number of cores. On return the actors are built and joined."""
        self.actors: list[Any] = []
        self._pings: dict[int, tuple[Any, float]] = {}
        self._pinged_at = time.monotonic()
        self._resources = ExitStack()
        try:
            self._resources.enter_context(ray_connection(address))
            self._resources.callback(self._kill_actors)
            self._place(actor_class, split, joined=address is not None)
            run, stored = secrets.token_hex(16), ray.put(fleet)
            addresses = self.call_all(
                lambda index, actor: actor.prepare.remote(stored, self.shards, index, run, self.hosts[index]),
                START_TIMEOUT,
            )
            self.call_all(lambda _, actor: actor.join.remote(addresses))
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._resources.close()

    def finish(self, *arguments: object) -> dict[int, Any]:
        """End the actors. Returns the last answers of those that still give one."""
        answers = {}
        with self._resources:
            asked = [actor.finish.remote(*arguments) for actor in self.actors]
            for answer in ray.wait(asked, num_returns=len(asked), timeout=_FINISH_TIMEOUT)[0]:
                with suppress(RayError):
                    answers[asked.index(answer)] = ray.get(answer)
        return answers

    def ask_all(self, ask: Callable[[int, Any], Any]) -> dict[Any, int]:
        return {ask(index, actor): index for index, actor in enumerate(self.actors)}

    def call_all(self, ask: Callable[[int, Any], Any], timeout: float = CALL_TIMEOUT) -> list[Any]:
        answers = dict(self.answers(self.ask_all(ask), timeout))
        return [answers[index] for index in range(len(answers))]

    def answers(self, asked: dict[Any, int], timeout: float = CALL_TIMEOUT) -> Iterator[tuple[int, Any]]:
        """Each actor's index and answer, as it arrives."""
        deadline = time.monotonic() + timeout
        while asked:
            if (answer := self.poll(asked, _PING_INTERVAL, max(timeout, CALL_TIMEOUT))) is not None:
                yield answer
            elif time.monotonic() > deadline:
                raise self._silent(min(asked.values()), timeout)

    def poll(self, asked: dict[Any, int], seconds: float, patience: float = CALL_TIMEOUT) -> tuple[int, Any] | None:
        """Take one answered call out of `asked`. If there is none in that time, check that the actors are well."""
        if ready := ray.wait(list(asked), timeout=seconds)[0]:
            index = asked.pop(ready[0])
            return index, self._result(index, ready[0])
        if time.monotonic() >= self._pinged_at + _PING_INTERVAL:
            self._ping(patience)
        return None

    def lost(self, index: int) -> EngineError:
        """The error that tells of an actor whose stream has broken."""
        return EngineError(f"{self._describe(index)} died or can no longer be reached")

    def _place(self, actor_class: type, split: Callable[[int], list[Shard]], *, joined: bool) -> None:
        known = ray.nodes()  # type: ignore[no-untyped-call]
        nodes = sorted((node for node in known if node["Alive"]), key=lambda node: node["NodeManagerAddress"])
        # A head node that offers no CPU is not meant to do work.
        nodes = [node for node in nodes if node["Resources"].get("CPU")] or nodes
        self.shards = split(int(sum(node["Resources"].get("CPU", 0) for node in nodes)) if joined else usable_cores())
        actor_nodes = [nodes[index % len(nodes)] for index in range(len(self.shards))]
        self.hosts = [node["NodeManagerAddress"] for node in actor_nodes]
        remote_class = ray.remote(concurrency_groups={_DIAGNOSIS: 1})(actor_class)  # type: ignore[call-overload]
        for node in actor_nodes:
            strategy = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
            self.actors.append(remote_class.options(num_cpus=0, scheduling_strategy=strategy).remote())

    def _ping(self, patience: float) -> None:
        """An actor answers this on a thread of its own, however busy its model is."""
        self._pinged_at = now = time.monotonic()
        for index, actor in enumerate(self.actors):
            if index not in self._pings:
                self._pings[index] = actor.why_blocked.options(concurrency_group=_DIAGNOSIS).remote(), now
        pings = [ping for ping, _ in self._pings.values()]
        ready = ray.wait(pings, num_returns=len(pings), timeout=_PING_WAIT)[0]
        for index, (ping, asked_at) in list(self._pings.items()):
            if ping in ready:
                del self._pings[index]
                if (message := self._result(index, ping)) is not None:
                    raise ComponentError(message)
            elif now - asked_at > patience:
                raise self._silent(index, patience)

    def _result(self, index: int, answered: Any) -> Any:
        try:
            return ray.get(answered)
        except RayTaskError as error:
            cause = error.cause if isinstance(error.cause, ComponentError) else repr(error.cause)
            raise EngineError(f"{self._describe(index)} failed: {cause}") from None
        except RayError:
            raise EngineError(f"{self._describe(index)} died") from None

    def _silent(self, index: int, seconds: float) -> EngineError:
        return EngineError(f"{self._describe(index)} has not answered for {seconds:.0f} s")

    def _describe(self, index: int) -> str:
        return f"the actor for the {self.shards[index].name} (on {self.hosts[index]})"

    def _kill_actors(self) -> None:
        for actor in self.actors:
            with suppress(RayError):
                ray.kill(actor)
