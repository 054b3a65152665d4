"""The cloud, as it takes spot nodes back: each at a random time, whatever its age, and without warning."""

import math

from towtank.clusters.kube.controllers.operator import Operator
from towtank.clusters.kube.objects import Node
from towtank.clusters.kube.process import Process


class SpotReclaimer:
    def __init__(self, process: Process) -> None:
        self._process, self._operator = process, Operator(process)
        self._nodes = process.informer(Node)
        self._nodes.on_change(self._on_node)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if old is None and new is not None and new.mean_lifetime is not None:
            # Keyed by the node's name, so that two runs with one seed give it the same life.
            lifetime = -new.mean_lifetime * math.log(1 - self._process.chance.draw(new.name))
            self._process.spawn(self._reclaim(new, max(0.0, self._process.clock.now) + lifetime))

    async def _reclaim(self, node: Node, at: float) -> None:
        await self._process.clock.sleep_until(at)
        if (latest := self._nodes.get("", node.name)) is not None and latest.uid == node.uid:
            await self._operator.delete(latest)
