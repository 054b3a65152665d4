"""A client and an API server, either on one loop or on two that are joined by real gRPC."""

import asyncio
import math
import time

from towtank.actors.fabric import Fabric
from towtank.actors.pacer import Pacer
from towtank.clusters.fleet.control_plane import apply_trouble
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.fleet.spec import Settings
from towtank.clusters.kube.api import admission
from towtank.clusters.kube.api.endpoint import Endpoint
from towtank.clusters.kube.api.network import Network
from towtank.clusters.kube.api.server import ApiServer
from towtank.clusters.kube.controllers.garbage import GarbageCollector
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Namespace
from towtank.clusters.kube.process import Machine, Process
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.loop import ModelLoop

SPEED = 20.0


class Rig:
    """What a test's story is handed."""

    def __init__(self, near, far):
        server = ApiServer("c", far.clock, KINDS.values(), admission.chain())
        server.seed([Namespace(name="default")])
        with far.clock.running():
            self._endpoint = Endpoint(server, far.network, far.clock, KeyedRandom(1), far.settings, far.log)
            self._collector = Process(far, "c", "garbage-collector")
            GarbageCollector(self._collector, server.store)
        self._far = far
        self.link = Link("home", "c", "default", latency=0.01)
        self.process = Process(near, "home", "test")
        self.client = self.process.client(link=self.link)
        self.clock = near.clock
        self.nudge = lambda: None

    async def suffer(self, action):
        """Start or end a fault at the server, and wait until it is in force."""
        done = []
        self._far.clock.post(self.clock.now, lambda action: done.append(apply_trouble(self._endpoint, action)), action)
        self.nudge()
        while not done:
            await self.clock.sleep(0.05)

    def start(self, story):
        with self.clock.running():
            return self.process.spawn(story(self))

    def stop(self):
        for process in (self.process, self._collector):
            with process.clock.running():
                process.stop()
                process.clock.run_due(-math.inf)


def machine(clock, network):
    return Machine(clock, network, 1, Settings(), lambda record: None)


def in_memory(story):
    clock = ModelLoop()
    both = machine(clock, Network(clock))
    rig = Rig(both, both)
    task = rig.start(story)
    with clock.running():
        clock.run_due(1e4)
    rig.stop()
    task.result()


class Side:
    def __init__(self, index, errors):
        self.clock = ModelLoop()
        self.fabric = Fabric(index, [1 - index], "test", self._receive, lambda peer: None)
        self.pacer = Pacer(self.clock, self.fabric.flush, errors.append)
        self.network = Network(self.clock, lambda address, rank: self.fabric.route(1 - index, address, rank))

    async def close(self):
        self.pacer.stop()
        for task in self.fabric._tasks:
            task.cancel()
        for channel in self.fabric._channels:
            await channel.close()
        await self.fabric._server.stop(None)

    def _receive(self, incoming):
        for message in incoming:
            self.network.deliver(*message)
        self.pacer.nudge()


def over_grpc(story):
    async def main():
        errors = []
        sides = near, far = Side(0, errors), Side(1, errors)
        addresses = [await side.fabric.listen("127.0.0.1") for side in sides]
        await asyncio.gather(*(side.fabric.join(addresses) for side in sides))
        rig = Rig(machine(near.clock, near.network), machine(far.clock, far.network))
        rig.nudge = far.pacer.nudge
        task, epoch = rig.start(story), time.monotonic()
        for side in sides:
            side.pacer.start(epoch, SPEED)
        async with asyncio.timeout(60):
            while not task.done() and not errors:
                await asyncio.sleep(0.01)
        for side in sides:
            await side.close()
        assert near.fabric.sent > 0
        return rig, task

    rig, task = asyncio.run(main())
    rig.stop()
    task.result()
