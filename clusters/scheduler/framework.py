"""Runs a profile's plugins at each extension point, in order."""

from collections.abc import Callable, Sequence
from inspect import iscoroutinefunction
from typing import Any, NamedTuple

from clusters.objects import Pod
from clusters.scheduler.cache import NodeInfo
from clusters.scheduler.plugin import CycleState, Plugin, Rejections, Status

_POINTS = (
    "pre_enqueue", "pre_filter", "filter", "post_filter", "pre_score", "score",
    "reserve", "unreserve", "permit", "pre_bind", "bind", "post_bind",
)  # fmt: skip
# Where an attempt's state keeps the filters that PreFilter has not skipped.
_FILTERS = "framework/filters"


class Step(NamedTuple):
    plugin: Plugin
    method: Callable[..., Any]
    waits: bool


class Refusal(NamedTuple):
    plugin: str
    status: Status


class Framework:
    def __init__(self, plugins: Sequence[Plugin], filter_first: Sequence[Plugin] = ()) -> None:
        """`filter_first` are among `plugins`, and move to the front for Filter alone."""
        self.events = {plugin.name: plugin.events for plugin in plugins}
        self._steps = {point: _steps(point, plugins) for point in _POINTS}
        self._steps["filter"].sort(key=lambda step: step.plugin not in filter_first)
        self._steps["unreserve"].reverse()
        permits = self._steps["permit"]
        self._steps["permit"] = [step for step in permits if not step.waits]
        self._steps["wait_on_permit"] = [step for step in permits if step.waits]

    def is_gated(self, pod: Pod) -> bool:
        return any(step.method(pod) is not None for step in self._steps["pre_enqueue"])

    async def pre_filter(self, state: CycleState, pod: Pod) -> Refusal | None:
        skipped = []
        for plugin, method, waits in self._steps["pre_filter"]:
            status = await method(state, pod) if waits else method(state, pod)
            if status is None:
                continue
            if status.code != "skip":
                return Refusal(plugin.name, status)
            skipped.append(plugin)
        state[_FILTERS] = [step for step in self._steps["filter"] if step.plugin not in skipped]
        return None

    def filters(self, state: CycleState) -> list[Step]:
        """This attempt's filters, once PreFilter has run."""
        steps: list[Step] = state[_FILTERS]
        return steps

    async def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Refusal | None:
        for plugin, method, waits in state[_FILTERS]:
            status = await method(state, pod, node) if waits else method(state, pod, node)
            if status is not None:
                return Refusal(plugin.name, status)
        return None

    async def post_filter(self, state: CycleState, pod: Pod, rejections: Rejections) -> Status:
        reasons: list[str] = []
        node = None
        for _, method, waits in self._steps["post_filter"]:
            status: Status | None = await method(state, pod, rejections) if waits else method(state, pod, rejections)
            if status is None:
                continue
            if status.code != "unschedulable":
                return status
            reasons += status.reasons
            node = node if status.node is None else status.node
        return Status("unschedulable", tuple(reasons), node)

    def score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> dict[str, list[int]]:
        """Weighted scores by plugin, in the order of `nodes`."""
        skipped = [step.plugin for step in self._steps["pre_score"] if step.method(state, pod, nodes) is not None]
        scores = {}
        for plugin, method, _ in self._steps["score"]:
            if plugin not in skipped:
                normal = plugin.normalize_scores(state, pod, [method(state, pod, node) for node in nodes])
                weight = plugin.weight
                scores[plugin.name] = normal if weight == 1 else [score * weight for score in normal]
        return scores

    async def run(self, point: str, state: CycleState, pod: Pod, node: str) -> Refusal | None:
        """Run a point that is about the chosen node, up to its first refusal."""
        for plugin, method, waits in self._steps[point]:
            status = await method(state, pod, node) if waits else method(state, pod, node)
            if status is not None:
                return Refusal(plugin.name, status)
        return None

    async def bind(self, state: CycleState, pod: Pod, node: str) -> Refusal | None:
        for plugin, method, waits in self._steps["bind"]:
            status = await method(state, pod, node) if waits else method(state, pod, node)
            if status is None:
                return None
            if status.code != "skip":
                return Refusal(plugin.name, status)
        return Refusal("", Status.error("no plugin would bind the pod"))


def _steps(point: str, plugins: Sequence[Plugin]) -> list[Step]:
    methods = [(plugin, getattr(plugin, point)) for plugin in plugins if plugin.takes_part(point)]
    return [Step(plugin, method, iscoroutinefunction(method)) for plugin, method in methods]
