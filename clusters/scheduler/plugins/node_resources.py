"""Whether a pod's requests fit a node, and how full and how evenly used the node would then be."""

from clusters.objects import Pod
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import MAX_SCORE, CycleState, Event, Plugin, Status


def shortages(pod: Pod, node: NodeInfo) -> tuple[str, ...]:
    allocatable, requested = node.node.allocatable, node.requested
    short = () if len(node.pods) < allocatable.get("pods", 0) else ("Too many pods",)
    for resource, amount in pod.spec.requests.items():
        if amount and amount > allocatable.get(resource, 0) - requested.get(resource, 0):
            short += (f"Insufficient {resource}",)  # type: ignore[assignment]
    return short


class NodeResourcesFit(Plugin):
    events = Event.POD_DELETED | Event.NODE_ADDED | Event.NODE_UPDATED

    def __init__(self, handle: Handle, strategy: str) -> None:
        super().__init__(handle)
        self._packs = strategy == "MostAllocated"

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        short = shortages(pod, node)
        return Status("unschedulable", short) if short else None

    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        """The mean over CPU and memory of the share left free, or with MostAllocated of the share in use."""
        allocatable, asked = node.node.allocatable, pod.spec.scored_requests
        total = counted = 0
        for capacity, used in (
            (allocatable.get("cpu"), node.scored_cpu + asked.get("cpu", 0)),
            (allocatable.get("memory"), node.scored_memory + asked.get("memory", 0)),
        ):
            if capacity:
                counted += 1
                if used > capacity:
                    used = capacity
                total += (used if self._packs else capacity - used) * MAX_SCORE // capacity
        return total // counted if counted else 0


class NodeResourcesBalancedAllocation(Plugin):
    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        """Highest where CPU and memory would be equally full."""
        allocatable, requested, asked = node.node.allocatable, node.requested, pod.spec.requests
        cpu, memory = allocatable.get("cpu"), allocatable.get("memory")
        if not cpu or not memory:
            return MAX_SCORE
        cpu_share = (requested.get("cpu", 0) + asked.get("cpu", 0)) / cpu
        memory_share = (requested.get("memory", 0) + asked.get("memory", 0)) / memory
        gap = (cpu_share if cpu_share < 1 else 1.0) - (memory_share if memory_share < 1 else 1.0)
        return int((1 - abs(gap) / 2) * MAX_SCORE)
