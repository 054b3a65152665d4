"""How a target appears in its source: as one node, kept up to date through the target's ClusterSummary."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from clusters.api.client import Client
from clusters.api.errors import ApiError
from clusters.api.workqueue import Controller
from clusters.objects import ClusterSummary, Node, Patch, Taint, marks
from clusters.objects.kinds import VIRTUAL_PROVIDER
from clusters.objects.resources import total
from clusters.process import Process
from clusters.topology import Link

_SUMMARY = "singleton"
_TAINTS = (Taint(VIRTUAL_PROVIDER, "admiralty", "NoSchedule"),)
# A status update reads the node and then patches it.
_CALLS_PER_HEARTBEAT = 2


def summarise(nodes: Iterable[Node]) -> ClusterSummary:
    """The real nodes' summed allocatable, and every label on which they do not disagree."""
    real = [node for node in nodes if not node.virtual]
    values: dict[str, set[str]] = {}
    for node in real:
        for key, value in node.labels.items():
            values.setdefault(key, set()).add(value)
    labels = {key: min(found) for key, found in values.items() if len(found) == 1}
    return ClusterSummary(name=_SUMMARY, labels=labels, allocatable=total(node.allocatable for node in real))


def virtual_node(link: Link, summary: ClusterSummary) -> Node:
    own = {"type": "virtual-kubelet", VIRTUAL_PROVIDER: "admiralty", "kubernetes.io/role": "cluster"}
    if link.namespace:
        own |= {marks.TARGET_NAMESPACE: link.namespace, marks.TARGET_NAME: link.target}
    else:
        own[marks.CLUSTER_TARGET_NAME] = link.target
    return Node(
        name=link.virtual_node, labels=own | dict(summary.labels), allocatable=summary.allocatable, taints=_TAINTS
    )


class SummaryController:
    """In a target."""

    def __init__(self, process: Process, custom: Client) -> None:
        self._custom, self._nodes = custom, process.informer(Node)
        self._queue = Controller(process, self._reconcile, [self._nodes])
        self._nodes.on_change(self._on_node)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if (node := new or old) is not None and not node.virtual:
            self._queue.add(_SUMMARY)

    async def _reconcile(self, key: str) -> None:
        wanted = summarise(self._nodes.objects.values())
        actual = await self._custom.get(ClusterSummary, "", _SUMMARY)
        if actual is None:
            await self._custom.create(wanted)
        elif (actual.labels, actual.allocatable) != (wanted.labels, wanted.allocatable):
            await self._custom.update(replace(actual, labels=wanted.labels, allocatable=wanted.allocatable))


class VirtualNodeController:
    """In a source, for one target. It uses the client that the feedback controllers share."""

    def __init__(self, process: Process, link: Link, source: Client) -> None:
        self._process, self._link, self._source = process, link, source
        self._nodes, self._summaries = process.informer(Node), process.informer(ClusterSummary, link=link)
        self._queue = Controller(process, self._reconcile, [self._nodes, self._summaries])
        self._summaries.on_change(lambda old, new: self.refresh())

    def refresh(self) -> None:
        self._queue.add(_SUMMARY)

    async def _reconcile(self, key: str) -> None:
        if (summary := self._summaries.get("", _SUMMARY)) is None:
            return
        wanted = virtual_node(self._link, summary)
        if (actual := self._nodes.get("", wanted.name)) is None:
            await self._source.create(wanted)
            return
        if actual.labels != wanted.labels:
            stale = tuple(key for key in actual.labels if key not in wanted.labels)
            await self._source.patch(Node, "", wanted.name, Patch(labels=wanted.labels, drop_labels=stale))
        if actual.allocatable != wanted.allocatable:
            stale = tuple(key for key in actual.allocatable if key not in wanted.allocatable)
            await self._update_status(Patch(allocatable=wanted.allocatable, drop_allocatable=stale))

    async def beat(self, first: float) -> None:
        """Each heartbeat changes an annotation, which wakes the proxy pods that sleep."""
        clock = self._process.clock
        await clock.sleep_until(first)
        while True:
            with suppress(ApiError):
                await self._update_status(Patch(annotations={marks.HEARTBEAT: f"{clock.now:.3f}"}))
            await clock.sleep(self._process.settings.heartbeat)

    async def _update_status(self, patch: Patch) -> None:
        if (node := await self._source.get(Node, "", self._link.virtual_node)) is not None:
            await self._source.patch(Node, "", node.name, patch, ordinal=node.version)


def start_virtual_nodes(process: Process, links: Sequence[Link], source: Client) -> None:
    controllers = {link.virtual_node: VirtualNodeController(process, link, source) for link in links}

    def on_node(old: Node | None, new: Node | None) -> None:
        node = new or old
        if old and new and (old.labels, old.allocatable) == (new.labels, new.allocatable):
            return
        if node is not None and node.name in controllers:
            controllers[node.name].refresh()

    process.informer(Node).on_change(on_node)
    period = process.settings.heartbeat
    if period != math.inf:
        # All start with their process, so they stay in step, only as far apart as the rate limit pushed them.
        phase = process.chance.about("phase").draw("heartbeat") * period
        gap = _CALLS_PER_HEARTBEAT / process.settings.controller_qps
        for index, controller in enumerate(controllers.values()):
            process.spawn(controller.beat(max(0.0, process.clock.now) + (phase + index * gap) % period))
