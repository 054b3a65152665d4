"""What one timer and one API call cost, beside one of SimPy's timers."""

import math
import time
from collections.abc import Callable, Generator
from typing import Any

import simpy

from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.fleet.spec import Settings
from towtank.clusters.kube.api.endpoint import Endpoint
from towtank.clusters.kube.api.network import Network
from towtank.clusters.kube.api.server import ApiServer
from towtank.clusters.kube.objects import Node, Patch
from towtank.clusters.kube.process import Machine, Process
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.loop import ModelLoop

_TASKS, _STEPS = 200, 500


def _microseconds_each(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) / (_TASKS * _STEPS) * 1e6


def simpy_timer() -> float:
    environment = simpy.Environment()

    def sleeper(index: int) -> Generator[Any, Any, None]:
        for _ in range(_STEPS):
            yield environment.timeout(1 + index / _TASKS)

    for index in range(_TASKS):
        environment.process(sleeper(index))
    return _microseconds_each(environment.run)


def ours(step: str) -> float:
    """`step` is "timer", "get" or "patch". A patch is a committed write that one informer hears of."""
    clock = ModelLoop()
    machine = Machine(clock, Network(clock), 1, Settings(), lambda record: None)
    server = ApiServer("c", clock, KINDS.values(), ())
    server.seed(Node(name=str(index)) for index in range(_TASKS))
    Endpoint(server, machine.network, clock, KeyedRandom(1), machine.settings, machine.log)
    process = Process(machine, "c", "bench")
    client = process.client()

    async def worker(index: int) -> None:
        name = str(index)
        for ordinal in range(_STEPS):
            if step == "timer":
                await clock.sleep(1 + index / _TASKS)
            elif step == "get":
                await client.get(Node, "", name, ordinal=ordinal)
            else:
                await client.patch(Node, "", name, Patch(labels={"step": str(ordinal)}), ordinal=ordinal)

    with clock.running():
        process.informer(Node)
        for index in range(_TASKS):
            process.spawn(worker(index))
        cost = _microseconds_each(lambda: clock.run_due(math.inf))
        process.stop()
        clock.run_due(-math.inf)
    return cost
