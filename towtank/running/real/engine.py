"""The engine of a run with real clusters. The other clusters are on the ray engine, and both follow one clock."""

import asyncio
import math
import time
from bisect import bisect_right
from collections import Counter
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import urlsplit

from msgspec.structs import replace

from towtank.actors.pacer import TRUSTED_LAG, quantile
from towtank.actors.real.control_plane import loop_in_thread
from towtank.actors.real.scheduler_log import LogContext, PendingRecords, Translator
from towtank.actors.real.writes import AuditLog, Writes
from towtank.clusters.fleet.engine import longest_step
from towtank.clusters.fleet.log import Calls, Record
from towtank.clusters.kube.link import Link
from towtank.clusters.sim.log import BaseRecord
from towtank.running.real.cluster import RealCluster
from towtank.running.real.fleet import EmulatedServer, RealFleet, log_name

if TYPE_CHECKING:
    from towtank.actors.engine import RayEngine

# Real programs that share busy cores are slow, which is no fault of theirs. A run is trusted only if its API servers
# answered 99 calls in 100 within this many seconds.
TRUSTED_CALL_TIME = 0.25
# Seconds.
_BETWEEN_READS, _BETWEEN_CHECKS, _HEAD_START = 0.1, 0.25, 0.3
# The audit log has told of a write by this long after its watch event.
_AUDIT_DELAY = 0.2
# A line of a scheduler's log is read only when the watches have told of the objects that it names.
_WATCHES_AHEAD = 0.3
# A record is let go only when a write that began before it has had time to show.
_HELD = 0.7

_UNOBSERVED = ("which nodes a real scheduler rejected", "rate limits, except in the waits that a plugin logs")


class RealEngine:
    def __init__(self, fleet: RealFleet, emulated: Sequence[str], shards: int | None, folder: Path | None) -> None:
        """The programs' logs are put into the result `folder`, even if this raises EngineError."""
        self.now = fleet.spec.start
        self._fleet, self._folder = fleet, folder
        self._longest_step = longest_step(fleet.spec)
        self._complete_until = self.now
        self._emulated: RayEngine | None = None
        self._last_records: list[Record] = []
        with ExitStack() as self._resources:
            self._resources.callback(self._close_planes)
            self._loop = self._resources.enter_context(loop_in_thread())
            self._resources.callback(lambda: self._run(fleet.stop()))
            self._start(emulated, shards)
            self._resources = self._resources.pop_all()

    def advance(self, limit: float) -> list[Record]:
        if self._complete_until <= self.now:
            time.sleep(_BETWEEN_READS)
            self._run(self._fleet.check())
            until = self._wall_time - _AUDIT_DELAY
            while self._emulated is not None and self._emulated.now < until:
                for record in self._emulated.advance(math.inf):
                    self._log.add(record)
            self._read(until)
            self._complete_until = self._log.complete_until(limit)
        self.now = max(self.now, min(limit, self._complete_until, self.now + self._longest_step))
        return self._log.take(self.now)

    def catch_up(self, limit: float) -> list[Record]:
        """The log trails the wall clock. For a run that is cut short, this gives the rest of it."""
        until = self._wall_time if self._emulated is None else self._emulated.now
        self.now = max(self.now, min(limit, until))
        self._read(self._wall_time + 1)
        self._log.cut_short()
        return self._log.take(max(0.0, self.now))

    def finish(self) -> list[Record]:
        end = max(0.0, self.now)
        self._resources.close()
        return [*self._log.calls(end), *(replace(record, at=end) for record in self._last_records)]

    def live(self) -> dict[str, Any]:
        emulated = (self._emulated and self._emulated.live()) or {"actors": 0, "grpcMessages": 0, "speed": 1.0}
        shares = {"lagP50": 0.5, "lagP99": 0.99, "lagMax": 1.0}
        lags = {key: max(emulated.get(key, 0.0), quantile(self._fleet.lag, share)) for key, share in shares.items()}
        call_time = quantile(self._log.call_times, 0.99)
        components = (each for cluster in self._fleet.clusters.values() for each in cluster.components.values())
        unobserved = [*_UNOBSERVED, *(what for component in components for what in component.unobserved)]
        real = {
            "clusters": list(self._fleet.clusters),
            "startupSeconds": round(self._startup, 1),
            "uptime": self._uptime,
            "callTimeP99": call_time,
            "unobserved": list(dict.fromkeys(unobserved)),
        }
        trusted = lags["lagP99"] <= TRUSTED_LAG and call_time <= TRUSTED_CALL_TIME
        return emulated | lags | {"trusted": trusted, "real": real}

    @property
    def _wall_time(self) -> float:
        return time.monotonic() - self._epoch

    def _start(self, emulated: Sequence[str], shards: int | None) -> None:
        began, fleet = time.monotonic(), self._fleet
        starting = asyncio.run_coroutine_threadsafe(fleet.start_servers(), self._loop)
        servers = self._emulate(emulated, shards) if emulated else {}
        self._await(starting)
        self._await(asyncio.run_coroutine_threadsafe(fleet.start_components(servers), self._loop))

        head_start = _HEAD_START - fleet.spec.start
        source = next((cluster for cluster in fleet.clusters.values() if cluster.up_since), None)
        # Kubernetes' timestamps have whole seconds, and queues are ordered by them. So time zero falls on one.
        earliest = max(time.time() + head_start, source.up_since + source.least_uptime if source else 0.0)
        pause = math.ceil(earliest) - head_start - time.time()
        self._await(asyncio.run_coroutine_threadsafe(asyncio.sleep(pause), self._loop))
        if self._emulated is not None:
            self._emulated.release()
        self._epoch = self._emulated.epoch if self._emulated else time.monotonic() + head_start
        zero = time.time() - self._wall_time
        self._log = _MergedLog(fleet.clusters.values(), zero)
        self._run(fleet.play(self._epoch))
        self._startup = self._epoch - began
        self._uptime = round(zero - source.up_since, 1) if source else None

    def _emulate(self, names: Sequence[str], shards: int | None) -> dict[Link, EmulatedServer]:
        """Start the clusters that are not real. Their API serves at once, and their clock waits for `release`."""
        # Ray takes a second to import, and a run with only real clusters does not need it.
        from towtank.actors.engine import RayEngine
        from towtank.kubeapi.api import KubeApi

        needs, spec, api = self._fleet.needs, self._fleet.spec, KubeApi()
        clusters = tuple(replace(each, objects=(*each.objects, *needs.priority_classes)) for each in spec.clusters)
        links = needs.links or tuple(link for link in spec.links if link.target in names)
        others = tuple(name for name in spec.by_name if name not in names)
        fleet = replace(spec, clusters=clusters, links=links)
        self._emulated = engine = RayEngine(fleet, 1.0, shards=shards, server=api.server, real=others, held=True)
        self._resources.callback(lambda: self._last_records.extend(engine.finish()))
        servers = {}
        for link in needs.links:
            if link.source in others and link.target in names:
                access = api.access(engine, link.target, source=link.source)
                servers[link] = EmulatedServer(urlsplit(access.server).port or 0, access.ca, access.token)
        return servers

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

    def _close_planes(self) -> None:
        with ExitStack() as planes:
            for cluster in self._fleet.clusters.values():
                planes.callback(cluster.plane.close)
            self._save_logs()

    def _save_logs(self) -> None:
        if self._folder is None:
            return
        for cluster in self._fleet.clusters.values():
            for program, output in cluster.plane.sandbox.logs.items():
                path = self._folder / log_name(cluster.name, program)
                path.parent.mkdir(exist_ok=True)
                output.save(path)


class _MergedLog:
    """Merges what is observed of the real clusters with the records of the emulated ones, in order of time."""

    def __init__(self, clusters: Iterable[RealCluster], zero: float) -> None:
        """`zero` is `time.time()` at time zero."""
        self._pending = PendingRecords()
        self._audits: dict[str, AuditLog] = {}
        self._writes: list[Writes] = []
        self._translators: list[Translator] = []
        self._read_until = self._taken_until = -math.inf
        for cluster in clusters:
            cluster.reader.zero = zero
            name, plane, scores = cluster.name, cluster.plane, cluster.settings.logged_scores
            audit = AuditLog(name, plane.audit.follow(from_now=True), zero, self.add, cluster.reader.stands_for)
            writes = Writes(name, cluster.seen, audit, zero, self.add)
            self._audits[name] = audit
            self._writes.append(writes)
            context = LogContext(
                name, self._pending, zero, scores, writes.submitted_name, writes.nodes, writes.pods, cluster.targets
            )
            self._translators += (
                each.translator(plane.sandbox.logs[each.name].follow(from_now=True), context)
                for each in cluster.components.values()
                if each.translator is not None
            )

    @property
    def call_times(self) -> Counter[int]:
        return sum((audit.call_times for audit in self._audits.values()), Counter())

    def add(self, record: BaseRecord) -> None:
        self._pending.add(record)
        for translator in self._translators:
            translator.note(record)

    def read(self, until: float) -> None:
        for writes in self._writes:
            writes.read(until)
        for translator in self._translators:
            translator.read(until - _WATCHES_AHEAD)
        self._read_until = until

    def complete_until(self, limit: float) -> float:
        """A cycle is told of only when it ends, so an open one holds the log back, unless the run ends at `limit`."""
        observed = self._read_until - _HELD
        if observed >= limit:
            self.cut_short()
            return limit
        unsettled = min((each.unsettled_since for each in self._translators), default=math.inf)
        return min(observed, math.nextafter(unsettled, -math.inf))

    def cut_short(self) -> None:
        for translator in self._translators:
            translator.cut_short()

    def take(self, until: float) -> list[Record]:
        # What came too late to be put in its place follows what is out already.
        earliest, self._taken_until = self._taken_until, until
        records = (each if each.at >= earliest else replace(each, at=earliest) for each in self._pending.take(until))
        return cast(list[Record], list(records))

    def calls(self, end: float) -> Iterator[Calls]:
        """The audit log does not say in which cluster a component runs, so each is put down to the server's."""
        for server, audit in self._audits.items():
            for component, times in audit.calls.items():
                if count := bisect_right(sorted(times), end):
                    yield Calls(end, server, component, server, count)
