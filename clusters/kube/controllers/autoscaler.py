"""Nodes that come and go: the autoscaler orders and removes them, and the cloud takes spot nodes back.

The autoscaler packs pods onto nodes by resources, selectors and taints alone, and never moves a running pod.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from towtank.clusters.kube import log
from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.controllers.operator import Operator
from towtank.clusters.kube.objects import PROXY, Node, Pod, submitted_name
from towtank.clusters.kube.objects.kinds import HOSTNAME
from towtank.clusters.kube.objects.pod import UNSCHEDULABLE
from towtank.clusters.kube.process import Process
from towtank.clusters.sim.scope import Ticker

GROUP_LABEL = "towtank/node-group"


class NodeGroup(Struct, frozen=True):
    """Nodes that the autoscaler adds and removes. They are named after the template: `gpu-0`, `gpu-1`."""

    template: Node
    minimum: int
    maximum: int
    provisioning_time: float


def group_node(template: Node, index: int) -> Node:
    name = f"{template.name}-{index}"
    return replace(template, name=name, labels={HOSTNAME: name, **template.labels, GROUP_LABEL: template.name})


class _Room:
    def __init__(self, node: Node) -> None:
        self.node, self.free = node, dict(node.allocatable)

    def take(self, pod: Pod) -> None:
        for resource, amount in (*pod.spec.requests.items(), ("pods", 1)):
            self.free[resource] = self.free.get(resource, 0) - amount

    def fits(self, pod: Pod) -> bool:
        node, placement = self.node, pod.spec.placement
        return (
            not node.unschedulable
            and placement.selects(node.name, node.labels)
            and all(
                amount <= self.free.get(name, 0) for name, amount in (*pod.spec.requests.items(), ("pods", 1)) if amount
            )
            and placement.untolerated(node.taints) is None
        )


def _size_of(group: str, rooms: dict[str, _Room]) -> int:
    return sum(room.node.labels.get(GROUP_LABEL) == group for room in rooms.values())


class Autoscaler:
    """Orders nodes for unschedulable pods, and removes nodes that have stood empty."""

    def __init__(self, process: Process, groups: Sequence[NodeGroup]) -> None:
        self._process, self._groups = process, groups
        self._client, self._cloud = process.client(), Operator(process)
        self._nodes, self._pods = process.informer(Node), process.informer(Pod)
        self._ordered: dict[str, Node] = {}
        self._empty_since: dict[str, float] = {}
        self._last_index = {group.template.name: -1 for group in groups}
        settings = process.settings
        self._ticker = Ticker(process, "scan", settings.autoscaler_scan, self._scan, skip_idle=settings.skip_idle)
        self._pods.on_change(lambda old, new: self._ticker.arm())
        self._nodes.on_change(self._on_node)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        self._ticker.arm()
        if new is not None and (group := new.labels.get(GROUP_LABEL, "")) in self._last_index:
            self._ordered.pop(new.name, None)
            if (index := new.name.rpartition("-")[2]).isdigit():
                self._last_index[group] = max(self._last_index[group], int(index))

    def _scan(self) -> bool:
        if not self._nodes.has_synced or not self._pods.has_synced:
            return True
        running, waiting = [], []
        for pod in self._pods.objects.values():
            if pod.node and not pod.status.finished:
                running.append(pod)
            elif not pod.node and pod.status.reason == UNSCHEDULABLE and PROXY not in pod.annotations:
                waiting.append(pod)
        busy = {pod.node for pod in running}
        if waiting:
            self._scale_up(waiting, running, busy)
        return self._scale_down(busy)

    def _scale_up(self, waiting: list[Pod], running: list[Pod], busy: set[str]) -> None:
        """Find or order room for the waiting pods, and add the nodes that will take them to `busy`."""
        rooms = {node.name: _Room(node) for node in (*self._nodes.objects.values(), *self._ordered.values())}
        for pod in running:
            if pod.node in rooms:
                rooms[pod.node].take(pod)
        wanted: dict[str, list[str]] = {}
        for pod in waiting:
            room = next((room for room in rooms.values() if room.fits(pod)), None)
            if room is None and (room := self._new_room(pod, rooms)) is not None:
                wanted[room.node.name] = []
            if room is not None:
                room.take(pod)
                busy.add(room.node.name)
                wanted.get(room.node.name, []).append(submitted_name(pod))
        for name, pods in wanted.items():
            process, node = self._process, rooms[name].node
            process.log(log.ScaledUp(process.clock.now, process.cluster, name, node.allocatable, tuple(pods), node))

    def _new_room(self, pod: Pod, rooms: dict[str, _Room]) -> _Room | None:
        """Order a node from the first group that suits the pod and may still grow."""
        for group in self._groups:
            name = group.template.name
            room = _Room(group_node(group.template, self._last_index[name] + 1))
            if room.fits(pod) and _size_of(name, rooms) < group.maximum:
                self._last_index[name] += 1
                rooms[room.node.name], self._ordered[room.node.name] = room, room.node
                self._process.spawn(self._provision(room.node, group.provisioning_time))
                return room
        return None

    async def _provision(self, node: Node, delay: float) -> None:
        await self._process.clock.sleep(delay)
        await self._cloud.create(node)

    def _scale_down(self, busy: set[str]) -> bool:
        """Returns whether some node is counting down to its removal."""
        now, patience = self._process.clock.now, self._process.settings.scale_down_after
        empty: dict[str, float] = {}
        for group in self._groups if patience != math.inf else ():
            members = [
                node for node in self._nodes.objects.values() if node.labels.get(GROUP_LABEL) == group.template.name
            ]
            unused = [node for node in reversed(members) if node.name not in busy]
            for node in unused[: max(0, len(members) - group.minimum)]:
                empty[node.name] = self._empty_since.get(node.name, now)
                if now - empty[node.name] >= patience:
                    self._process.spawn(self._remove(node))
        self._empty_since = empty
        return bool(empty)

    async def _remove(self, node: Node) -> None:
        with suppress(ApiError):
            await self._client.delete(node)


class SpotReclaimer:
    """Takes each spot node back at a random time, whatever its age, and without warning."""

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
