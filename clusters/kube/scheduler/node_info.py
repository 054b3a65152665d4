"""A node with the pods that take room on it."""

from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache
from typing import Any, TypeVar

from towtank.clusters.kube.objects import Node, Pod
from towtank.clusters.kube.objects.selectors import LabelSelector

T = TypeVar("T")
_MOST_KEPT = 64
# A node has this until it is first asked. It stays empty.
_NO_ANSWERS: dict[Hashable, Any] = {}


@lru_cache(maxsize=4096)
def _answers_for(allocatable: Hashable, sums: Hashable) -> dict[Hashable, Any]:
    return {}


class NodeInfo:
    """A node with its pods. Plugins must change only their own copies."""

    __slots__ = ("_matching", "answers", "changes", "name", "node", "pods", "requested", "scored_cpu", "scored_memory")

    def __init__(self, node: Node) -> None:
        self.name = node.name
        self.node = node
        # The pods are listed by UID.
        self.pods: dict[str, Pod] = {}
        self.requested: dict[str, int] = {}
        self.scored_cpu = 0
        self.scored_memory = 0
        # On a trial: the pods that it has more (1) or fewer (-1) than the node that PreFilter saw.
        self.changes: tuple[tuple[Pod, int], ...] = ()
        # These are the known results of `answer`, by question. Nodes that are as large and as full share them.
        self.answers: dict[Hashable, Any] = _NO_ANSWERS
        self._matching: dict[LabelSelector, list[Pod]] = {}

    def set_node(self, node: Node) -> None:
        self.node, self.answers = node, _NO_ANSWERS

    def add(self, pod: Pod) -> None:
        self.pods[pod.uid] = pod
        self._count(pod, 1)

    def remove(self, pod: Pod) -> None:
        self._count(self.pods.pop(pod.uid), -1)

    def refresh(self, pod: Pod) -> None:
        """The same as `remove` and then `add`, for a newer copy of a pod with the same spec."""
        del self.pods[pod.uid]
        self.pods[pod.uid] = pod
        self._matching.clear()

    def copy(self) -> "NodeInfo":
        twin = NodeInfo(self.node)
        twin.pods, twin.requested = self.pods.copy(), self.requested.copy()
        twin.scored_cpu, twin.scored_memory = self.scored_cpu, self.scored_memory
        return twin

    def trial(self, *, added: Iterable[Pod] = (), removed: Iterable[Pod] = ()) -> "NodeInfo":
        """The node as it would be with nominated pods, or without victims.

        Upstream clones the cycle's state for a trial and has each plugin amend its clone. Here a plugin that
        counts pods in PreFilter corrects its counts by `changes`, so trials can run side by side on one state.
        """
        twin = self.copy()
        changes = [(pod, 1) for pod in added if pod.uid not in self.pods] + [(pod, -1) for pod in removed]
        for pod, sign in changes:
            (twin.add if sign > 0 else twin.remove)(pod)
        twin.changes = (*self.changes, *changes)
        return twin

    def answer(self, question: Hashable, rule: Callable[[Pod, "NodeInfo"], T], pod: Pod) -> T:
        """The rule may read only the node's amounts, and `question` stands for the rule and all it reads of the pod."""
        if self.answers is _NO_ANSWERS:
            used = [each for each in self.requested.items() if each[1]]
            sums = (*used, len(self.pods), self.scored_cpu, self.scored_memory)
            self.answers = _answers_for(tuple(self.node.allocatable.items()), sums)
        answers: dict[Hashable, T] = self.answers
        if question not in answers:
            if len(answers) == _MOST_KEPT:
                answers.clear()
            answers[question] = rule(pod, self)
        return answers[question]

    def matching(self, selector: LabelSelector) -> list[Pod]:
        """Its pods with these labels, in any namespace."""
        if (pods := self._matching.get(selector)) is None:
            if len(self._matching) == _MOST_KEPT:
                self._matching.clear()
            pods = self._matching[selector] = [pod for pod in self.pods.values() if selector.matches(pod.labels)]
        return pods

    def _count(self, pod: Pod, sign: int) -> None:
        spec, requested = pod.spec, self.requested
        for resource, amount in spec.requests.items():
            requested[resource] = requested.get(resource, 0) + sign * amount
        scored = spec.scored_on_node or spec.scored_requests
        self.scored_cpu += sign * scored.get("cpu", 0)
        self.scored_memory += sign * scored.get("memory", 0)
        self.answers = _NO_ANSWERS
        self._matching.clear()
