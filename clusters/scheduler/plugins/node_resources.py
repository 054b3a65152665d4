"""Whether a pod's requests fit a node, and how full and how evenly used the node would then be."""

from collections.abc import Sequence

from clusters.objects import Pod
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.handle import Handle
from clusters.scheduler.plugin import MAX_SCORE, CycleState, Event, ScoresAtOnce, Status


def shortages(pod: Pod, node: NodeInfo) -> tuple[str, ...]:
    allocatable, requested = node.node.allocatable, node.requested
    short = () if len(node.pods) < allocatable.get("pods", 0) else ("Too many pods",)
    for resource, amount in pod.spec.requests.items():
        if amount and amount > allocatable.get(resource, 0) - requested.get(resource, 0):
            short += (f"Insufficient {resource}",)  # type: ignore[assignment]
    return short


class NodeResourcesFit(ScoresAtOnce):
    events = Event.POD_DELETED | Event.NODE_ADDED | Event.NODE_UPDATED

    def __init__(self, handle: Handle, strategy: str) -> None:
        super().__init__(handle)
        self._packs = strategy == "MostAllocated"

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        short = shortages(pod, node)
        return Status("unschedulable", short) if short else None

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        """The mean over CPU and memory of the share left free, or with MostAllocated of the share in use."""
        asked, packs, scores = pod.spec.scored_requests, self._packs, []
        more_cpu, more_memory = asked.get("cpu", 0), asked.get("memory", 0)
        for node in nodes:
            allocatable, total = node.node.allocatable, 0
            if cpu := allocatable.get("cpu"):
                used = node.scored_cpu + more_cpu
                used = used if used < cpu else cpu
                total = (used if packs else cpu - used) * MAX_SCORE // cpu
            if memory := allocatable.get("memory"):
                used = node.scored_memory + more_memory
                used = used if used < memory else memory
                total += (used if packs else memory - used) * MAX_SCORE // memory
            scores.append(total // 2 if cpu and memory else total)
        return scores


class NodeResourcesBalancedAllocation(ScoresAtOnce):
    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        """Highest where CPU and memory would be equally full."""
        asked, scores = pod.spec.requests, []
        more_cpu, more_memory = asked.get("cpu", 0), asked.get("memory", 0)
        for node in nodes:
            allocatable, requested, gap = node.node.allocatable, node.requested, 0.0
            if (cpu := allocatable.get("cpu")) and (memory := allocatable.get("memory")):
                cpu_share = (requested.get("cpu", 0) + more_cpu) / cpu
                memory_share = (requested.get("memory", 0) + more_memory) / memory
                gap = (cpu_share if cpu_share < 1.0 else 1.0) - (memory_share if memory_share < 1.0 else 1.0)
            scores.append(int((1.0 - abs(gap) / 2.0) * MAX_SCORE))
        return scores
