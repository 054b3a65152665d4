"""Whether a pod's requests fit a node, and how full and how evenly used the node would then be."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.handle import Handle
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import MAX_SCORE, Plugin
from towtank.clusters.kube.scheduler.status import CycleState, Event, Status
from towtank.clusters.kube.settings import Weights

_UNKNOWN = Status.error("not worked out yet")


def shortages(pod: Pod, node: NodeInfo) -> tuple[str, ...]:
    allocatable, requested = node.node.allocatable, node.requested
    short = () if len(node.pods) < allocatable.get("pods", 0) else ("Too many pods",)
    for resource, amount in pod.spec.requests.items():
        if amount and amount > allocatable.get(resource, 0) - requested.get(resource, 0):
            short += (f"Insufficient {resource}",)  # type: ignore[assignment]
    return short


def _verdict(pod: Pod, node: NodeInfo) -> Status | None:
    return _rejection(short) if (short := shortages(pod, node)) else None


@lru_cache(maxsize=256)
def _rejection(short: tuple[str, ...]) -> Status:
    return Status("unschedulable", short)


@dataclass(frozen=True, slots=True)
class _Strategy:
    """It gives the weighted mean of each resource's share that is in use, or else free, with the pod on the node."""

    packs: bool
    weights: Weights

    def __call__(self, pod: Pod, node: NodeInfo) -> int:
        total = weighed = 0
        for resource, weight in self.weights:
            if resource in ("cpu", "memory"):
                used = node.scored_cpu if resource == "cpu" else node.scored_memory
                used += pod.spec.scored_requests.get(resource, 0)
            # An extended resource counts only for the pods that ask for it.
            elif (asked := pod.spec.requests.get(resource, 0)) or resource == "ephemeral-storage":
                used = node.requested.get(resource, 0) + asked
            else:
                continue
            if whole := node.node.allocatable.get(resource):
                used = min(used, whole)
                total += weight * ((used if self.packs else whole - used) * MAX_SCORE // whole)
                weighed += weight
        return weighed and total // weighed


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
def _question(*about: Hashable) -> object:
    """A key for nodes' answers, which is the same for pods of one size and is quick to hash."""
    return object()


def _scores(rule: Callable[[Pod, NodeInfo], int], pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
    key = _question(rule, tuple(pod.spec.requests.items()), tuple(pod.spec.scored_requests.items()))
    return [known if (known := node.answers.get(key)) is not None else node.answer(key, rule, pod) for node in nodes]


class NodeResourcesFit(Plugin):
    events = Event.POD_DELETED | Event.NODE_ADDED | Event.NODE_UPDATED

    def __init__(self, handle: Handle) -> None:
        super().__init__(handle)
        self._rule = _Strategy(handle.scoring_strategy == "MostAllocated", handle.scoring_resources)

    def pre_filter(self, state: CycleState, pod: Pod) -> Status | None:
        state[self.name] = _question(_verdict, tuple(pod.spec.requests.items()))
        return None

    def filter_key(self, pod: Pod) -> Hashable:
        return tuple(pod.spec.requests.items())

    def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Status | None:
        verdict: Status | None = node.answers.get(state[self.name], _UNKNOWN)
        return node.answer(state[self.name], _verdict, pod) if verdict is _UNKNOWN else verdict

    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        return self._rule(pod, node)

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        return _scores(self._rule, pod, nodes)


class NodeResourcesBalancedAllocation(Plugin):
    def score(self, state: CycleState, pod: Pod, node: NodeInfo) -> int:
        return _balance(pod, node)

    def score_all(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> list[int]:
        return _scores(_balance, pod, nodes)
