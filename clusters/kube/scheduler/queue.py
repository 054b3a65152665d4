"""The scheduling queue's three parts (active, backoff and unschedulable), and the nominations of waiting pods.

A pod is in at most one part. From `pop` until its failure is handled it is in none.
"""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import count
from typing import Literal

from towtank.clusters.kube import log
from towtank.clusters.kube.objects import Pod, submitted_name
from towtank.clusters.kube.process import Process
from towtank.clusters.kube.scheduler.status import Event
from towtank.clusters.sim.loop import resolve
from towtank.clusters.sim.scope import Ticker

_BACKOFF_TICK, _UNSCHEDULABLE_TICK = 1.0, 30.0

Part = Literal["active", "backoff", "unschedulable", "gated", "none"]


@dataclass(slots=True, eq=False)
class QueuedPod:
    pod: Pod
    # When it arrived, or last failed.
    since: float
    attempts: int = 0
    part: Part = "none"
    # The events that its rejecting plugins care for, as a plain number: arithmetic on flags is slow.
    wakes_on: int = 0
    # Matches its live entry in a heap; entries with another ticket are left over from earlier moves.
    ticket: int = -1


class SchedulingQueue:
    def __init__(
        self,
        process: Process,
        role: str,
        is_gated: Callable[[Pod], bool],
        plugin_events: Mapping[str, Event],
        unschedulable_timeout: float,
        started: float | None = None,
    ) -> None:
        self._process, self._clock, self._is_gated = process, process.clock, is_gated
        self._role: str = role
        self._plugin_events, self._timeout = plugin_events, unschedulable_timeout
        self._pods: dict[str, QueuedPod] = {}
        self._active: list[tuple[int, float, int, QueuedPod]] = []
        self._backoff: list[tuple[float, int, QueuedPod]] = []
        self._unschedulable: dict[str, QueuedPod] = {}
        # Every event that may wake one of those. Any other costs nothing, however many pods sleep.
        self._awaited = 0
        self._tickets = count()
        self._waiter: asyncio.Future[None] | None = None
        self._event_since_pop = False
        # The pod last popped, and why a plugin asked for it meanwhile.
        self._in_cycle = self._activated = ""
        skip = process.settings.skip_idle
        self._backoff_tick = Ticker(process, "backoff", _BACKOFF_TICK, self._flush_backoff, skip_idle=skip)
        self._unschedulable_tick = Ticker(
            process, "flush", _UNSCHEDULABLE_TICK, self._flush_sleepers, skip_idle=skip, started=started
        )

    def add(self, pod: Pod, why: str = "PodAdd") -> None:
        queued = self._pods[pod.key] = QueuedPod(pod, self._clock.now)
        self._to_active(queued, why)

    def update(self, old: Pod, new: Pod) -> None:
        queued = self._pods.get(new.key)
        if queued is None:
            # Even if the pod is in its scheduling cycle right now.
            self.add(new, "PodUpdate")
            return
        queued.pod = new
        changed = (old.spec, old.labels, old.annotations) != (new.spec, new.labels, new.annotations)
        if changed and queued.part in ("unschedulable", "gated"):
            self._wake(queued, "PodUpdate")

    def delete(self, pod: Pod) -> None:
        if (queued := self._pods.pop(pod.key, None)) is not None:
            self._move(queued, "none", "PodDelete")

    async def pop(self) -> QueuedPod:
        while True:
            while self._active:
                _, _, ticket, queued = heappop(self._active)
                if ticket == queued.ticket:
                    self._in_cycle, self._activated = queued.pod.key, ""
                    del self._pods[self._in_cycle]
                    queued.part, queued.attempts = "none", queued.attempts + 1
                    self._event_since_pop = False
                    return queued
            self._waiter = self._clock.create_future()
            await self._waiter

    def add_failed(self, queued: QueuedPod, rejecters: Sequence[str]) -> None:
        """Take a pod back after a failed attempt. No rejecter means an error."""
        key = queued.pod.key
        if key in self._pods:
            return
        self._pods[key] = queued
        queued.since = self._clock.now
        queued.wakes_on = 0
        for plugin in rejecters:
            queued.wakes_on |= int(self._plugin_events.get(plugin, Event.ALL))
        if not rejecters:
            self._to_backoff(queued, "Error")
        elif self._activated and key == self._in_cycle:
            self._to_active(queued, self._activated)
        elif self._event_since_pop:
            self._to_backoff(queued, "EventDuringCycle")
        else:
            self._move(queued, "unschedulable", "ScheduleAttemptFailure")
            self._unschedulable[key] = queued
            self._awaited |= queued.wakes_on
            self._unschedulable_tick.arm()

    def on_event(self, event: Event, why: str, worth_trying: Callable[[Pod], bool] | None = None) -> None:
        """Wake the sleeping pods that care. Whoever is in its cycle will back off rather than sleep."""
        self._event_since_pop = True
        if not (happened := self._awaited & int(event)):
            return
        self._awaited = 0
        for queued in list(self._unschedulable.values()):
            if queued.wakes_on & happened and (worth_trying is None or worth_trying(queued.pod)):
                self._wake(queued, why)
            else:
                self._awaited |= queued.wakes_on

    def activate(self, key: str, why: str) -> None:
        queued = self._pods.get(key)
        if queued is None:
            if key == self._in_cycle:
                self._activated = why
        elif queued.part in ("backoff", "unschedulable"):
            self._to_active(queued, why)

    def _wake(self, queued: QueuedPod, why: str) -> None:
        if queued.attempts and self._backoff_ends(queued) > self._clock.now:
            self._to_backoff(queued, why)
        else:
            self._to_active(queued, why)

    def _to_active(self, queued: QueuedPod, why: str) -> None:
        if self._is_gated(queued.pod):
            if queued.part != "gated":
                self._move(queued, "gated", why)
            return
        self._move(queued, "active", why)
        heappush(self._active, (-queued.pod.spec.priority, queued.since, queued.ticket, queued))
        if self._waiter is not None:
            resolve(self._waiter)

    def _to_backoff(self, queued: QueuedPod, why: str) -> None:
        self._move(queued, "backoff", why)
        heappush(self._backoff, (self._backoff_ends(queued), queued.ticket, queued))
        self._backoff_tick.arm()

    def _move(self, queued: QueuedPod, part: Part, why: str) -> None:
        pod = queued.pod
        if queued.part == "unschedulable":
            del self._unschedulable[pod.key]
        queued.part, queued.ticket = part, next(self._tickets)
        process = self._process
        process.log(log.Queued(self._clock.now, process.cluster, self._role, submitted_name(pod), pod.name, part, why))

    def _backoff_ends(self, queued: QueuedPod) -> float:
        settings = self._process.settings
        doubled = settings.initial_backoff * 2.0 ** min(queued.attempts - 1, 60)
        return queued.since + min(doubled, settings.max_backoff)

    def _flush_backoff(self) -> bool:
        while self._backoff and self._backoff[0][0] <= self._clock.now:
            _, ticket, queued = heappop(self._backoff)
            if ticket == queued.ticket:
                self._to_active(queued, "BackoffComplete")
        return bool(self._backoff)

    def _flush_sleepers(self) -> bool:
        for queued in list(self._unschedulable.values()):
            if self._clock.now - queued.since > self._timeout:
                self._event_since_pop = True
                self._wake(queued, "UnschedulableTimeout")
        return bool(self._unschedulable)


class Nominations:
    """Pods for which preemption is making room on a node. Pods of no higher priority must leave that room free."""

    def __init__(self) -> None:
        # By node, then by UID. A node with no nominee has no entry.
        self.by_node: dict[str, dict[str, Pod]] = {}
        self._nodes: dict[str, str] = {}

    def set(self, pod: Pod, node: str) -> None:
        """Nominate a pod, in place of any earlier nomination; with "" for no node."""
        if earlier := self._nodes.pop(pod.uid, ""):
            del self.by_node[earlier][pod.uid]
            if not self.by_node[earlier]:
                del self.by_node[earlier]
        if node:
            self._nodes[pod.uid] = node
            self.by_node.setdefault(node, {})[pod.uid] = pod

    def update(self, old: Pod, new: Pod) -> None:
        """A nomination is made here before it is written to the pod, and must outlive updates in between."""
        unwritten = not old.status.nominated_node and not new.status.nominated_node
        self.set(new, self._nodes.get(new.uid, "") if unwritten else new.status.nominated_node)

    def ahead_of(self, pod: Pod, node: str) -> list[Pod]:
        """The other nominees whose room on `node` the pod must respect."""
        nominees = self.by_node.get(node, {}).values()
        return [other for other in nominees if other.spec.priority >= pod.spec.priority and other.uid != pod.uid]

    def behind(self, pod: Pod, node: str) -> list[Pod]:
        return [other for other in self.by_node.get(node, {}).values() if other.spec.priority < pod.spec.priority]
