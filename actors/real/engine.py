"""The engine of a run with real clusters. The other clusters are on the ray engine, and both follow one clock."""

import asyncio
import math
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from concurrent import futures
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol

from msgspec.structs import replace

from towtank.actors.lag import TRUSTED_LAG, quantile
from towtank.actors.real.fleet import Access, RealFleet, log_name
from towtank.actors.real.merged_log import MergedLog
from towtank.actors.real.schedulers import CANDIDATE
from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.engine import Engine, longest_step
from towtank.clusters.fleet.log import Record
from towtank.clusters.kube.link import Link
from towtank.clusters.systems.admiralty.settings import AdmiraltySettings

# Real programs that share busy cores are slow, which is no fault of theirs. A run is trusted only if its API servers
# answered 99 calls in 100 within this many seconds.
TRUSTED_CALL_TIME = 0.25
# Seconds.
_BETWEEN_READS, _BETWEEN_CHECKS, _HEAD_START = 0.1, 0.25, 0.3
# The audit log has told of a write by this long after its watch event.
_AUDIT_DELAY = 0.2

_UNOBSERVED = ("which nodes a real scheduler rejected", "rate limits, except the proxy plugin's")
_UNOBSERVED_OF_CANDIDATES = ("real candidates' polls", "the node of a tied candidate that still waited at the end")


class Emulated(Protocol):
    """The clusters that are not real. Their API serves from the start, and their clock waits for `release`."""

    @property
    def engine(self) -> Engine: ...

    def access(self, link: Link) -> Access: ...

    def release(self) -> float:
        """Returns `time.monotonic()` at time zero."""


class RealEngine:
    def __init__(
        self,
        fleet: RealFleet,
        emulate: Callable[[], Emulated] | None,
        folder: Path | None,
    ) -> None:
        """The programs' logs are put into the result `folder`, even if this raises EngineError."""
        self.now = fleet.spec.start
        self._fleet, self._folder = fleet, folder
        self._longest_step = longest_step(fleet.spec)
        self._complete_until = self.now
        self._emulated: Emulated | None = None
        self._last_records: list[Record] = []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="towtank-real-clusters", daemon=True)
        self._thread.start()
        self._resources = ExitStack()
        self._resources.callback(self._close)
        try:
            self._start(emulate)
        except BaseException:
            self._resources.close()
            raise

    def advance(self, limit: float) -> list[Record]:
        if self._complete_until <= self.now:
            time.sleep(_BETWEEN_READS)
            self._run(self._fleet.check())
            until = self._wall_time - _AUDIT_DELAY
            while self._emulated is not None and self._emulated.engine.now < until:
                for record in self._emulated.engine.advance(math.inf):
                    self._log.add(record)
            self._read(until)
            self._complete_until = self._log.complete_until(limit)
        self.now = max(self.now, min(limit, self._complete_until, self.now + self._longest_step))
        return self._log.take(self.now)

    def apply(self, actions: Sequence[Action], at: float = 0.0) -> None:
        real = self._fleet.clusters
        self._run(self._fleet.apply([action for action in actions if action.cluster in real], at))
        if self._emulated is not None:
            self._emulated.engine.apply([action for action in actions if action.cluster not in real], at)

    def catch_up(self, limit: float) -> list[Record]:
        """The log trails the wall clock. For a run that is cut short, this gives the rest of it."""
        until = self._wall_time if self._emulated is None else self._emulated.engine.now
        self.now = max(self.now, min(limit, until))
        self._read(self._wall_time + 1)
        self._log.cut_short()
        return self._log.take(max(0.0, self.now))

    def finish(self) -> list[Record]:
        end = max(0.0, self.now)
        self._resources.close()
        return [*self._log.calls(end), *(replace(record, at=end) for record in self._last_records)]

    def live(self) -> dict[str, Any]:
        emulated = (self._emulated and self._emulated.engine.live()) or {"actors": 0, "grpcMessages": 0, "speed": 1.0}
        shares = {"lagP50": 0.5, "lagP99": 0.99, "lagMax": 1.0}
        lags = {key: max(emulated.get(key, 0.0), quantile(self._fleet.lag, share)) for key, share in shares.items()}
        call_time = quantile(self._log.call_times, 0.99)
        has_candidates = any(CANDIDATE in cluster.components for cluster in self._fleet.clusters.values())
        real = {
            "clusters": list(self._fleet.clusters),
            "startupSeconds": round(self._startup, 1),
            "uptime": self._uptime,
            "callTimeP99": call_time,
            "unobserved": [*_UNOBSERVED, *_UNOBSERVED_OF_CANDIDATES * has_candidates],
        }
        trusted = lags["lagP99"] <= TRUSTED_LAG and call_time <= TRUSTED_CALL_TIME
        return emulated | lags | {"trusted": trusted, "real": real}

    @property
    def _wall_time(self) -> float:
        return time.monotonic() - self._epoch

    def _start(self, emulate: Callable[[], Emulated] | None) -> None:
        began, fleet, spec = time.monotonic(), self._fleet, self._fleet.spec
        servers = asyncio.run_coroutine_threadsafe(fleet.start_servers(), self._loop)
        accesses: dict[Link, Access] = {}
        if emulate is not None:
            self._emulated = emulated = emulate()
            self._resources.callback(lambda: self._last_records.extend(emulated.engine.finish()))
        self._await(servers)
        if self._emulated is not None:
            links = (link for link in spec.links if link.source in fleet.clusters and link.target not in fleet.clusters)
            accesses = {link: self._emulated.access(link) for link in links}
        self._await(asyncio.run_coroutine_threadsafe(fleet.start_components(accesses), self._loop))

        source = next((cluster for cluster in fleet.clusters.values() if cluster.admiralty_since), None)
        since, head_start = source and source.admiralty_since, _HEAD_START - spec.start
        if source and since and (uptime := AdmiraltySettings.of(source.settings).uptime) is not None:
            pause = since + uptime - head_start - time.time()
            self._await(asyncio.run_coroutine_threadsafe(asyncio.sleep(pause), self._loop))
        self._epoch = self._emulated.release() if self._emulated else time.monotonic() + head_start
        zero = time.time() - self._wall_time
        self._log = MergedLog(fleet.clusters.values(), zero)
        self._run(fleet.play(self._epoch))
        self._startup = self._epoch - began
        self._uptime = round(zero - since, 1) if since else None

    def _read(self, until: float) -> None:
        while self._fleet.records:
            self._log.add(self._fleet.records.popleft())
        self._log.read(until)

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _await(self, step: futures.Future[None]) -> None:
        """A program that ends is noticed at once, and not when its cluster has failed to be ready."""
        while not futures.wait([step], _BETWEEN_CHECKS).done:
            self._run(self._fleet.check())
        self._run(self._fleet.check())
        step.result()

    def _close(self) -> None:
        try:
            self._run(self._stop())
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            with ExitStack() as planes:
                for cluster in self._fleet.clusters.values():
                    planes.callback(cluster.plane.close)
                self._save_logs()

    async def _stop(self) -> None:
        await self._fleet.stop()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    def _save_logs(self) -> None:
        for cluster in self._fleet.clusters.values() if self._folder is not None else ():
            for program, output in cluster.plane.sandbox.logs.items():
                path = Path(self._folder or "", log_name(cluster.name, program))
                path.parent.mkdir(exist_ok=True)
                output.save(path)
