"""Runs a profile's plugins at each extension point, in order."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from functools import cache, lru_cache
from inspect import iscoroutinefunction
from types import MethodType
from typing import Any, NamedTuple

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.node_info import NodeInfo
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.queue import Nominations
from towtank.clusters.kube.scheduler.status import CycleState, Event, Refusal, Rejections, Status
from towtank.clusters.sim.scope import Scope

# Where an attempt's state keeps the filters that PreFilter has not skipped.
_FILTERS, _PLAIN_FILTERS = "framework/filters", "framework/plain-filters"


class PluginMethod(NamedTuple):
    plugin: Plugin
    method: Callable[..., Any]
    waits: bool


class _MethodsByPoint(dict[str, list[PluginMethod]]):
    """By extension point. Each is worked out when first reached: many schedulers of a fleet never see a pod."""

    def __init__(self, plugins: Sequence[Plugin], filter_first: Sequence[Plugin]) -> None:
        self._plugins, self._filter_first = plugins, filter_first

    def __missing__(self, point: str) -> list[PluginMethod]:
        name = point.removeprefix("wait_on_")
        methods = [(plugin, getattr(plugin, name)) for plugin in self._plugins if plugin.takes_part(name)]
        steps = [PluginMethod(plugin, method, _waits(method)) for plugin, method in methods]
        if name == "filter":
            steps.sort(key=lambda step: step.plugin not in self._filter_first)
        elif name == "unreserve":
            steps.reverse()
        elif name == "permit":
            steps = [step for step in steps if step.waits == (point == "wait_on_permit")]
        self[point] = steps
        return steps


_is_async = lru_cache(maxsize=256)(iscoroutinefunction)


def _waits(method: Callable[..., Any]) -> bool:
    """Asking takes long, and all of a fleet's schedulers have the same functions."""
    return _is_async(method.__func__) if isinstance(method, MethodType) else iscoroutinefunction(method)


@cache
def _wakes_on(declared: Event) -> Event:
    """A real node is born with a taint, so upstream takes a wish for new nodes to include changes of taints."""
    return declared | Event.NODE_TAINTS if declared & Event.NODE_ADDED else declared


class Framework:
    def __init__(self, plugins: Sequence[Plugin], filter_first: Sequence[Plugin] = ()) -> None:
        """`filter_first` are among `plugins`, and move to the front for Filter alone."""
        self.events = {plugin.name: _wakes_on(plugin.events) for plugin in plugins}
        self.nominations = Nominations()
        self._steps = _MethodsByPoint(plugins, filter_first)
        # Most pods skip the same plugins as the pod before them, and so have the same filters.
        self._last_skipped: list[Plugin] | None = None
        self._last_filters: CycleState = {}
        # By UID, the pods that wait in Permit. Each future takes the verdict.
        self._waiting: dict[str, asyncio.Future[Refusal | None]] = {}

    def is_gated(self, pod: Pod) -> bool:
        for _, method, _ in self._steps["pre_enqueue"]:  # noqa: SIM110 - a generator would take as long as the plugins
            if method(pod) is not None:
                return True
        return False

    async def pre_filter(self, state: CycleState, pod: Pod) -> Refusal | None:
        skipped, refusal = [], None
        for plugin, method, waits in self._steps["pre_filter"]:
            status = await method(state, pod) if waits else method(state, pod)
            if status is None:
                continue
            if status.code == "skip":
                skipped.append(plugin)
            elif status.code == "unschedulable":
                # Preemption will run the filters, which need what their PreFilter prepares.
                refusal = Refusal(plugin.name, status)
            else:
                return Refusal(plugin.name, status)
        if skipped != self._last_skipped:
            steps = [step for step in self._steps["filter"] if step.plugin not in skipped]
            plain = None if any(step.waits for step in steps) else [(step.plugin.name, step.method) for step in steps]
            self._last_skipped, self._last_filters = skipped, {_FILTERS: steps, _PLAIN_FILTERS: plain}
        state.update(self._last_filters)
        return refusal

    def plain_filters(self, state: CycleState) -> list[tuple[str, Callable[..., Status | None]]] | None:
        """This attempt's filters with their names, or None if one of them makes calls and so takes model time."""
        filters: list[tuple[str, Callable[..., Status | None]]] | None = state[_PLAIN_FILTERS]
        return filters

    def shape(self, state: CycleState, pod: Pod) -> Hashable | None:
        """All that this attempt's filters read besides the node itself, or None if one of them does not say."""
        shape = []
        for plugin, _, _ in state[_FILTERS]:
            if (part := plugin.filter_key(pod)) is None:
                return None
            shape.append((plugin, part))
        return tuple(shape)

    async def filter(self, state: CycleState, pod: Pod, node: NodeInfo) -> Refusal | None:
        """Where pods are nominated, the pod must fit both with them and without: they may never come."""
        views = [node]
        if node.name in self.nominations.by_node and (nominees := self.nominations.ahead_of(pod, node.name)):
            views.insert(0, node.trial(added=nominees))
        for view in views:
            for plugin, method, waits in state[_FILTERS]:
                status = await method(state, pod, view) if waits else method(state, pod, view)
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
        for plugin, _, _ in self._steps["score"]:
            if plugin in skipped:
                continue
            normal = plugin.score_all(state, pod, nodes)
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

    async def wait_on_permit(self, scope: Scope, state: CycleState, pod: Pod, node: str) -> Refusal | None:
        """Run the Permit plugins that wait, until they are done or `reject_waiting_pod` is called."""
        if not self._steps["wait_on_permit"]:
            return None
        verdict: asyncio.Future[Refusal | None] = scope.clock.create_future()
        self._waiting[pod.uid] = verdict

        async def ask_plugins() -> None:
            refusal = await self.run("wait_on_permit", state, pod, node)
            if not verdict.done():
                verdict.set_result(refusal)

        asking = scope.spawn(ask_plugins())
        try:
            return await verdict
        finally:
            self._waiting.pop(pod.uid, None)
            asking.cancel()

    def reject_waiting_pod(self, pod: Pod, reason: str) -> bool:
        """Returns whether the pod was waiting in Permit."""
        if (verdict := self._waiting.get(pod.uid)) is None or verdict.done():
            return False
        verdict.set_result(Refusal("", Status.unschedulable(reason)))
        return True

    async def bind(self, state: CycleState, pod: Pod, node: str) -> Refusal | None:
        for plugin, method, waits in self._steps["bind"]:
            status = await method(state, pod, node) if waits else method(state, pod, node)
            if status is None:
                return None
            if status.code != "skip":
                return Refusal(plugin.name, status)
        return Refusal("", Status.error("no plugin would bind the pod"))
