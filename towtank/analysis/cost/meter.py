"""Measures one node's time, and the part of it that each pod takes."""

from dataclasses import dataclass
from typing import NamedTuple

from towtank.clusters.kube.objects import Node, Resources

HOUR = 3600.0


class Usage(NamedTuple):
    """Node, CPU and GPU hours and their price. As a rate, it is so much for each hour."""

    node: float = 0.0
    cpu: float = 0.0
    gpu: float = 0.0
    money: float = 0.0

    def plus(self, other: tuple[float, float, float, float], times: float = 1.0) -> "Usage":
        node, cpu, gpu, money = other
        return Usage(self[0] + node * times, self[1] + cpu * times, self[2] + gpu * times, self[3] + money * times)


NOTHING = Usage()


def cpus_and_gpus(resources: Resources) -> tuple[float, float]:
    gpus = 0
    for name in resources:
        if name.endswith("/gpu"):
            gpus += resources[name]
    return resources.get("cpu", 0) / 1000, gpus


def hourly(node: Node) -> Usage:
    return Usage(1.0, *cpus_and_gpus(node.allocatable), node.price or 0.0)


@dataclass(slots=True)
class Room:
    """What one Pod object takes on a node."""

    # The submitted pod's name.
    pod: str
    cpus: float
    gpus: float
    # The two usages are counted up to this time: before the pod was bound, and after.
    counted_until: float
    reserved: Usage = NOTHING
    running: Usage = NOTHING
    bound: bool = False
    # For a bound pod of a Job, or of a system that chooses the cluster first: whether it repeats another's work.
    repeats: bool | None = None


class NodeMeter:
    """Rates seldom change, so a room is counted only when they do, or when it is read."""

    def __init__(self) -> None:
        # By the Pod object's name.
        self.rooms: dict[str, Room] = {}
        self.provisioned = NOTHING
        self.unpriced_hours = 0.0
        self._node: Node | None = None
        self._capacity = NOTHING
        # The CPUs and GPUs that are shared out: all that the node has, or all that is asked of it if that is more.
        self._shared = (0.0, 0.0)
        self._counted_until = 0.0

    def update(self, node: Node | None, requested: Resources, at: float) -> None:
        """Call it after each change to the node or its pods. `node` is None while it does not exist."""
        capacity = self._capacity
        if node is not self._node:
            capacity = NOTHING if node is None else hourly(node)
        cpus, gpus = cpus_and_gpus(requested)
        shared = (max(cpus, capacity.cpu), max(gpus, capacity.gpu))
        if node is not self._node or shared != self._shared:
            self.count_all(at)
            self._node, self._capacity, self._shared = node, capacity, shared

    def count_all(self, at: float) -> None:
        if (hours := (at - self._counted_until) / HOUR) > 0:
            self.provisioned, self._counted_until = self.provisioned.plus(self._capacity, hours), at
            if self._node is not None and self._node.price is None:
                self.unpriced_hours += hours
            for room in self.rooms.values():
                self.count(room, at)

    def count(self, room: Room, at: float) -> None:
        if (hours := (at - room.counted_until) / HOUR) <= 0:
            return
        capacity, (cpus, gpus) = self._capacity, self._shared
        of_cpus, of_gpus = cpus and room.cpus / cpus, gpus and room.gpus / gpus
        # A GPU node is paid for because of its GPUs, so they decide how much of it a pod takes.
        of_node = of_gpus if capacity.gpu else of_cpus
        rate = (of_node * capacity.node, of_cpus * capacity.cpu, of_gpus * capacity.gpu, of_node * capacity.money)
        if room.bound:
            room.running = room.running.plus(rate, hours)
        else:
            room.reserved = room.reserved.plus(rate, hours)
        room.counted_until = at
