"""How a target appears in its source: as one node, kept up to date through the target's ClusterSummary."""

import asyncio
from collections import deque
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from towtank.clusters.kube.api.errors import ApiError
from towtank.clusters.kube.api.workqueue import Controller
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Node, Object, Patch, Taint
from towtank.clusters.kube.objects.resources import total
from towtank.clusters.sim.keyed_random import KeyedRandom
from towtank.clusters.sim.loop import resolve
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.agent import Agent, start_up_lists
from towtank.clusters.systems.admiralty.objects import ClusterSummary
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings

_SUMMARY = "singleton"
_TAINTS = (Taint(keys.VIRTUAL_PROVIDER, "admiralty", "NoSchedule"),)
_HOUR = 3600.0
# virtual-kubelet reads a node before it creates it, and before each write of its status.
_CALLS_PER_WRITE = 2
# A target's labels take one more patch, whose event makes the controller write the status a second time.
_CALLS_FOR_LABELS = 1 + _CALLS_PER_WRITE


def summarise(objects: Iterable[Object]) -> ClusterSummary:
    """The real nodes' summed allocatable, and every label on which they do not disagree."""
    real = [thing for thing in objects if isinstance(thing, Node) and not thing.virtual]
    values: dict[str, set[str]] = {}
    for node in real:
        for key, value in node.labels.items():
            values.setdefault(key, set()).add(value)
    labels = {key: min(found) for key, found in values.items() if len(found) == 1}
    return ClusterSummary(name=_SUMMARY, labels=labels, allocatable=total(node.allocatable for node in real))


def virtual_node(link: Link, summary: ClusterSummary) -> Node:
    own = {"type": "virtual-kubelet", keys.VIRTUAL_PROVIDER: "admiralty", "kubernetes.io/role": "cluster"}
    if link.namespace:
        own |= {keys.TARGET_NAMESPACE: link.namespace, keys.TARGET_NAME: link.target}
    else:
        own[keys.CLUSTER_TARGET_NAME] = link.target
    return Node(
        name=keys.virtual_node_name(link),
        labels=own | dict(summary.labels),
        allocatable=summary.allocatable,
        taints=_TAINTS,
        target=link.target,
    )


class SummaryController:
    """Runs in a target, and keeps its ClusterSummary up to date."""

    def __init__(self, agent: Agent) -> None:
        self._custom, self._nodes = agent.custom, agent.process.informer(Node)
        self._queue = Controller(agent.process, self._reconcile, [self._nodes, agent.first_list(Node)])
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
    """Runs in a source, and keeps one target's node. It uses the client that the feedback controllers share."""

    def __init__(self, agent: Agent, link: Link, first_heartbeat: float | None) -> None:
        """With no `first_heartbeat`, the agent has just started, and writes the node's status as soon as it can."""
        self._process = process = agent.process
        self._link, self._source, self._settings = link, agent.core, agent.settings
        self._nodes, self._summaries = process.informer(Node), process.informer(ClusterSummary, link=link)
        self._listed = agent.first_list(Node, link)
        self._queue = Controller(process, self._reconcile, [self._nodes, self._summaries, self._listed])
        self._summaries.on_change(lambda old, new: self.refresh())
        # What the next status write is to change, and the sleep that is cut short for it.
        self._update: Patch | None = None
        self._sleep: asyncio.Future[None] | None = None
        process.spawn(self._keep_status(first_heartbeat))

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
            self._update = Patch(allocatable=wanted.allocatable, drop_allocatable=stale)
            if self._sleep is not None:
                resolve(self._sleep)

    async def _keep_status(self, due: float | None) -> None:
        """virtual-kubelet's loop: it writes the status when that changes, or else a minute after its last write."""
        clock, settings = self._process.clock, self._settings
        await self._listed.synced()
        while True:
            if self._update is None and due is not None:
                self._sleep = clock.create_future()
                heartbeat = clock.call_at(due, resolve, self._sleep)
                await self._sleep
                heartbeat.cancel()
            update, self._update = self._update or Patch(), None
            try:
                await self._write_status(update)
            except ApiError:
                # The controller is not told of the failure, and finds the node out of date at its next resync.
                self._queue.add_after(_SUMMARY, settings.resync)
            due = clock.now + settings.heartbeat

    async def _write_status(self, update: Patch) -> None:
        """Every write changes an annotation, and that wakes the proxy pods that sleep."""
        stamp = {keys.HEARTBEAT: f"{self._process.clock.now:.3f}"}
        if (node := await self._source.get(Node, "", keys.virtual_node_name(self._link))) is not None:
            await self._source.patch(Node, "", node.name, replace(update, annotations=stamp), ordinal=node.version)


def start_virtual_nodes(agent: Agent, first_heartbeats: Mapping[Link, float]) -> None:
    controllers = {
        keys.virtual_node_name(link): VirtualNodeController(agent, link, first_heartbeats.get(link))
        for link in agent.links
    }

    def on_node(old: Node | None, new: Node | None) -> None:
        node = new or old
        if old and new and (old.labels, old.allocatable) == (new.labels, new.allocatable):
            return
        if node is not None and node.name in controllers:
            controllers[node.name].refresh()

    agent.process.informer(Node).on_change(on_node)


def uptime(settings: AdmiraltySettings, seed: int, source: str) -> float:
    """How long Admiralty has run at time zero, which decides when its timers fire. By default, one to two hours."""
    return _HOUR * (1 + KeyedRandom(seed, source, "uptime").draw()) if settings.uptime is None else settings.uptime


def first_heartbeats(settings: AdmiraltySettings, uptime: float, has_labels: Mapping[Link, bool]) -> dict[Link, float]:
    """When each virtual node's first heartbeat after time zero is due.

    The agent's start-up is one queue of calls for its core client: it registers the nodes, lists what it watches,
    and then brings the nodes up to date, each in turn. A node's heartbeats count from its last write in that queue.
    """
    qps, burst, period = settings.controller_qps, settings.controller_burst, settings.heartbeat
    calls = _CALLS_PER_WRITE * len(has_labels) + len(start_up_lists(list(has_labels)))
    turns = deque((link, _CALLS_PER_WRITE + _CALLS_FOR_LABELS * labelled) for link, labelled in has_labels.items())
    last_writes: dict[Link, float] = {}
    while turns:
        link, left = turns.popleft()
        calls += 1
        if left > 1:
            turns.append((link, left - 1))
        else:
            last_writes[link] = max(0, calls - burst) / qps - uptime

    due: dict[Link, float] = {}
    earliest = min(last_writes.values(), default=0.0)
    for place, (link, written) in enumerate(last_writes.items(), 1):
        if written + period >= 0:
            due[link] = written + period
        else:
            # The rate limit has spread out the heartbeats since then, and they have stayed that far apart.
            due[link] = max(written, earliest + (_CALLS_PER_WRITE * place - burst) / qps) % period
    return due
