"""The manager's connections to its workers, and the collection of what it has left behind on them.

A worker counts as connected while all of its watches are open.
"""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from towtank.clusters.kube.api.errors import ApiError, Unanswered
from towtank.clusters.kube.api.messages import WatchEvent
from towtank.clusters.kube.api.workqueue import Reconciler, all_of
from towtank.clusters.kube.link import Link
from towtank.clusters.kube.objects import Object
from towtank.clusters.kube.process import Process
from towtank.clusters.systems.kueue.checks import Checks
from towtank.clusters.systems.kueue.keys import PREBUILT_WORKLOAD
from towtank.clusters.systems.kueue.objects.checks import AdmissionCheck
from towtank.clusters.systems.kueue.objects.workload import Workload
from towtank.clusters.systems.multikueue.log import (
    CONNECT_FAILED,
    REMOVED,
    WATCH_ENDED,
    ConnectionState,
    WorkerConnection,
)
from towtank.clusters.systems.multikueue.objects import IMPLIED_CHECK, MultiKueueConfig
from towtank.clusters.systems.multikueue.remote import KINDS, Adapters, Clients, Remote, Stopwatch
from towtank.clusters.systems.multikueue.settings import MultiKueueSettings
from towtank.clusters.systems.reach import reachable

_FIRST_RETRY, _LONGEST_RETRY = 5.0, 320.0
_WORDS = {WATCH_ENDED: "a watch ended", REMOVED: "removed from the configuration"}


class WatchTimeout:
    """Limits how long the opening of a watch may take."""

    def after(self, failures: int) -> float:
        return float(min(60 * 2 ** min(failures, 30), 600))


class NoWatchTimeout(WatchTimeout):
    def after(self, failures: int) -> float:
        return math.inf


@dataclass(slots=True, eq=False)
class Worker:
    link: Link
    # Its connection first dropped at this time. It is None while the worker is connected.
    lost_since: float | None
    clients: Clients | None = None
    # The condition of its MultiKueueCluster, which changes only when an attempt to connect ends.
    active: bool = True
    failures: int = 0
    # An attempt to connect notes the Workloads that its watches tell of, and whether one of the watches has ended.
    replayed: list[str] = field(default_factory=list)
    broken: bool = False
    stops: list[Callable[[], object]] = field(default_factory=list)


class Workers:
    def __init__(self, process: Process, links: Sequence[Link], checks: Checks) -> None:
        self._process, self._clock, self._checks = process, process.clock, checks
        self.configs = process.informer(MultiKueueConfig)
        self.configs.on_change(lambda old, new: checks.changed())
        self._timeout = process.picks.build(WatchTimeout)
        self._links: Sequence[Link] = ()
        self.by_name: dict[str, Worker] = {}
        # This is called with the key of a Workload when a worker's copy of it, or of its job, changes.
        self.on_copy: Callable[[str], object] = lambda key: None
        self.on_connected: Callable[[], object] = lambda: None
        # There is one queue, with one goroutine, for connecting to all the workers.
        self._queue = Reconciler(process, self._reconcile)
        self.configure(links, long_ago=not process.restarted)

    def configure(self, links: Sequence[Link], *, long_ago: bool = False) -> None:
        """With `long_ago`, the workers were connected before the run began, so none waits for another."""
        self._links = links = [link for link in links if not link.is_self]
        for name in [name for name in self.by_name if all(link.target != name for link in links)]:
            self._disconnect(self.by_name.pop(name), REMOVED)
        for link in links:
            if link.target not in self.by_name:
                worker = self.by_name[link.target] = Worker(link, self._clock.now)
                if long_ago:
                    self._process.spawn(self._connect(worker, all_at_once=True))
                else:
                    self._queue.add(link.target)
        self._checks.changed()

    async def synced(self) -> None:
        await self._checks.synced()
        await self.configs.synced()

    def is_active(self, check: AdmissionCheck) -> bool:
        return any(name in self.by_name and self.by_name[name].active for name in self._clusters_of(check))

    def names_for(self, workload: Workload) -> list[str]:
        """The clusters of the Workload's MultiKueueConfig, in their order. One that has no link is always away."""
        state, serving = workload.dispatch_check, reachable(self._links, workload)
        check = self._checks.get(state.name) if state else None
        if check is IMPLIED_CHECK:
            return serving
        return [name for name in self._clusters_of(check) if name in serving or name not in self.by_name]

    def _clusters_of(self, check: AdmissionCheck | None) -> Sequence[str]:
        if check is IMPLIED_CHECK:
            return list(self.by_name)
        config = self.configs.get("", check.parameters) if check else None
        return config.clusters if config else ()

    def connected(self, name: str) -> Clients | None:
        worker = self.by_name.get(name)
        return worker.clients if worker and worker.lost_since is None else None

    async def _reconcile(self, name: str) -> None:
        if (worker := self.by_name.get(name)) is not None and worker.lost_since is not None:
            await self._connect(worker)

    async def _connect(self, worker: Worker, *, all_at_once: bool = False) -> None:
        name = worker.link.target
        self._log(worker, "connecting")
        worker.clients, worker.replayed, worker.broken = Clients(self._process, worker.link), [], False
        try:
            for kinds in [KINDS] if all_at_once else [[kind] for kind in KINDS]:
                await all_of(self._process, [self._open_watch(worker, worker.clients, kind) for kind in kinds])
            reason, error = WATCH_ENDED if worker.broken or self.by_name.get(name) is not worker else "", ""
        except ApiError as failure:
            reason, error = CONNECT_FAILED, str(failure)
        if reason:
            self._disconnect(worker, reason, error)
            self._queue.add_after(name, min(_FIRST_RETRY * 2 ** min(worker.failures, 30), _LONGEST_RETRY))
            worker.failures, worker.active = worker.failures + 1, False
        else:
            worker.lost_since, worker.failures, worker.active = None, 0, True
            self._log(worker, "connected")
            for key in worker.replayed:
                self.on_copy(key)
            self.on_connected()
        self._checks.changed()

    async def _open_watch(self, worker: Worker, clients: Clients, kind: type[Object]) -> None:
        """It starts from no resource version, and so tells of every object that exists."""
        listing, stop = clients.objects[kind].watch(kind, "", clients.ours, partial(self._on_event, worker))
        worker.stops.append(stop)
        try:
            async with asyncio.timeout(self._timeout.after(worker.failures)):
                worker.replayed += map(_workload_key, await listing)
        except TimeoutError:
            raise Unanswered("watch establishment timed out") from None

    def _on_event(self, worker: Worker, event: WatchEvent) -> None:
        if worker.lost_since is None and event.object is None:
            self._disconnect(worker, WATCH_ENDED)
            self._queue.add(worker.link.target)
        elif event.object is None:
            worker.broken = True
        elif worker.lost_since is None:
            self.on_copy(_workload_key(event.object))
        else:
            worker.replayed.append(_workload_key(event.object))

    def _disconnect(self, worker: Worker, reason: str, error: str = "") -> None:
        while worker.stops:
            worker.stops.pop()()
        if worker.lost_since is None:
            worker.lost_since = self._clock.now
        self._log(worker, "disconnected", reason, _WORDS.get(reason, error))

    def _log(self, worker: Worker, state: ConnectionState, reason: str = "", message: str = "") -> None:
        process, at = self._process, max(0.0, self._clock.now)
        process.log(WorkerConnection(at, process.cluster, worker.link.target, state, message, reason))


def _workload_key(copy: Object) -> str:
    return f"{copy.namespace}/{copy.labels.get(PREBUILT_WORKLOAD, copy.name)}"


class GarbageCollector:
    """Deletes the copies whose Workload on the manager is gone. A second copy of a live Workload is left alone."""

    def __init__(self, process: Process, workers: Workers, adapters: Adapters) -> None:
        self._clock, self._workers, self._adapters = process.clock, workers, adapters
        self._workloads = process.informer(Workload)
        if (interval := MultiKueueSettings.of(process.settings).gc_interval) != math.inf:
            process.spawn(self._run(interval))

    async def _run(self, interval: float) -> None:
        await self._workloads.synced()
        while True:
            await self._clock.sleep(interval)
            for name in list(self._workers.by_name):
                if (clients := self._workers.connected(name)) is not None:
                    with suppress(ApiError):
                        await self._collect(Remote(clients, Stopwatch()))

    async def _collect(self, remote: Remote) -> None:
        for copy in await remote.copies():
            if copy.key not in self._workloads.objects:
                if copy.owner:
                    with suppress(ApiError):
                        await self._adapters[copy.job_kind].delete(copy, remote)
                with suppress(ApiError):
                    await remote.delete(copy)
