"""Merges what is observed of the real clusters with the records of the emulated ones, into one log in order of time."""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import cast

from msgspec.structs import replace

from towtank.actors.real.cluster import RealCluster
from towtank.actors.real.observing.audit import AuditLog
from towtank.actors.real.observing.pending import PendingRecords
from towtank.actors.real.observing.proxy import ProxyTranslator, Targets
from towtank.actors.real.observing.scheduler import SchedulerTranslator, Surroundings
from towtank.actors.real.observing.writes import Writes
from towtank.actors.real.schedulers import PROXY, TRANSLATORS
from towtank.clusters.fleet import log
from towtank.clusters.sim.log import BaseRecord

# Seconds. A line of a scheduler's log is read only when the watches have told of the objects that it names.
_WATCHES_AHEAD = 0.3
# A record is let go only when a write that began before it has had time to show.
_HELD = 0.7


class MergedLog:
    def __init__(self, clusters: Iterable[RealCluster], zero: float) -> None:
        """`zero` is `time.time()` at time zero."""
        self._pending = PendingRecords()
        self._audits: dict[str, AuditLog] = {}
        self._writes: list[Writes] = []
        self._translators: dict[tuple[str, str], SchedulerTranslator] = {}
        self._chaperons: dict[tuple[str, str], str] = {}
        self._read_until = self._taken_until = -math.inf
        for cluster in clusters:
            name, logs = cluster.name, cluster.plane.sandbox.logs
            audit = self._audits[name] = AuditLog(name, cluster.plane.audit.follow(from_now=True), zero, self._pending)
            self._writes.append(writes := Writes(name, cluster.seen, audit, zero, self.add))
            scores = cluster.settings.logged_scores
            around = Surroundings(name, self._pending, zero, scores, writes.submitted_name, writes.nodes)
            for component in (each for each in cluster.components if each in TRANSLATORS):
                follower = logs[component].follow(from_now=True)
                self._translators[name, component] = (
                    ProxyTranslator(follower, around, Targets(cluster.targets, self._chaperons), writes.pods)
                    if component == PROXY
                    else TRANSLATORS[component](follower, around)
                )

    @property
    def call_times(self) -> Counter[int]:
        return sum((audit.call_times for audit in self._audits.values()), Counter())

    def add(self, record: BaseRecord) -> None:
        self._pending.add(record)
        if isinstance(record, log.ChaperonWritten):
            self._chaperons[record.pod, record.name] = record.cluster
        elif isinstance(record, log.Lifecycle) and record.state == "stopped":
            translator = self._translators.get((record.cluster, record.component))
            if translator is not None:
                translator.stopped(record.at)

    def read(self, until: float) -> None:
        for writes in self._writes:
            writes.read(until)
        for translator in self._translators.values():
            translator.read(until - _WATCHES_AHEAD)
        self._read_until = until

    def complete_until(self, limit: float) -> float:
        """A cycle is told of only when it ends, so an open one holds the log back, unless the run ends at `limit`."""
        observed = self._read_until - _HELD
        if observed >= limit:
            self.cut_short()
            return limit
        unsettled = min((each.unsettled_since for each in self._translators.values()), default=math.inf)
        return min(observed, math.nextafter(unsettled, -math.inf))

    def cut_short(self) -> None:
        for translator in self._translators.values():
            translator.cut_short()

    def take(self, until: float) -> list[log.Record]:
        # What came too late to be put in its place follows what is out already.
        earliest, self._taken_until = self._taken_until, until
        records = (each if each.at >= earliest else replace(each, at=earliest) for each in self._pending.take(until))
        return cast(list[log.Record], list(records))

    def calls(self, end: float) -> Iterator[log.Calls]:
        """The audit log does not say in which cluster a component runs, so each is put down to the server's."""
        for server, audit in self._audits.items():
            for component, times in audit.calls.items():
                if count := bisect_right(sorted(times), end):
                    yield log.Calls(end, server, component, server, count)
