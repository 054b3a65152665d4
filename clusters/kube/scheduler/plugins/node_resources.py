"""Whether a pod's requests fit a node, and how full and how evenly used the node would then be."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import MAX_SCORE, Plugin
from towtank.clusters.kube.scheduler.status import CycleState, Event, Status

_UNKNOWN = Status.error("not worked out yet")


def shortages(pod: Pod, node: NodeInfo) -> tuple[str, ...]:
    allocatable, requested = node.node.allocatable, node.requested
    short = () if len(node.pods) < allocatable.get("pods", 0) else ("Too many pods",)
    for resource, amount in pod.spec.requests.items():
        if amount and amount > allocatable.get(resource, 0) - requested.get(resource, 0):
            short += (f"Insufficient {resource}",)  # type: ignore[assignment]
    return short


def _share_in_use(pod: Pod, node: NodeInfo, *, free: bool = False) -> int:
    """The mean over CPU and memory, in percent, with the pod on the node."""
    allocatable, asked = node.node.allocatable, pod.spec.scored_requests
    total = 0
    if cpu := allocatable.get("cpu"):
        used = node.scored_cpu + asked.get("cpu", 0)
        used = used if used < cpu else cpu
        total = (cpu - used if free else used) * MAX_SCORE // cpu
    if memory := allocatable.get("memory"):
        used = node.scored_memory + asked.get("memory", 0)
        used = used if used < memory else memory
        total += (memory - used if free else used) * MAX_SCORE // memory
    return total // 2 if cpu and memory else total


def _share_free(pod: Pod, node: NodeInfo) -> int:
    return _share_in_use(pod, node, free=True)


def _balance(pod: Pod, node: NodeInfo) -> int:
    """Highest where CPU and memory would be equally full."""
    allocatable, requested, asked = node.node.allocatable, node.requested, pod.spec.requests
    cpu, memory = allocatable.get("cpu"), allocatable.get("memory")
    if not cpu or not memory:
        return MAX_SCORE
    cpu_share = (requested.get("cpu", 0) + asked.get("cpu", 0)) / cpu
    memory_share = (requested.get("memory", 0) + asked.get("memory", 0)) / memory
    gap = (cpu_share if cpu_share < 1 else 1.0) - (memory_share if memory_share < 1 else 1.0)
    return int((1 - abs(gap) / 2) * MAX_SCORE)


@lru_cache(maxsize=4096)
def _memo_key(*about: Hashable) -> object:
    """A key for nodes' memos, which is the same for pods of one size and is quick to hash."""
    return object()


def _scores(rule: Callable[[Pod, NodeInfo], int], pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
    key = _memo_key(rule, tuple(pod.spec.requests.items()), tuple(pod.spec.scored_requests.items()))
    return [
        known if (known := node.memo.get(key)) is not None else node.remember(key, rule(pod, node)) for node in nodes
    ]


class NodeResourcesFit(Plugin):
    events = Event.POD_DELETED | Event.NODE_ADDED | Event.NODE_UPDATED

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self._rule = _share_in_use if handle.scoring_strategy == "MostAllocated" else _share_free

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        state[self.name] = _memo_key(shortages, tuple(pod.spec.requests.items()))
        return None

    def filter_key(self, pod: Pod) -> Hashable:
        return tuple(pod.spec.requests.items())

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        verdict: Status | None = node.memo.get(state[self.name], _UNKNOWN)
        if verdict is _UNKNOWN:
            short = shortages(pod, node)
            verdict = node.remember(state[self.name], Status("unschedulable", short) if short else None)
        return verdict

    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        return self._rule(pod, node)

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        return _scores(self._rule, pod, nodes)


class NodeResourcesBalancedAllocation(Plugin):
    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        return _balance(pod, node)

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        return _scores(_balance, pod, nodes)
