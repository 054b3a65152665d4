"""The pods as clients see them: the latest state of each, in the order in which they last changed.

A watcher remembers only the last version that it has seen, as with a resourceVersion. Nothing is queued for a watcher
that stalls, and when it reads again it gets each changed pod once.
"""

import asyncio
import time
from collections import Counter, OrderedDict
from typing import Any

from towtank.actors.generated import service_pb2 as pb
from towtank.analysis.latency import spread
from towtank.analysis.pods import PodResult
from towtank.serving.commands import Update

# Computing percentiles reads every pod, so the result is cached for this many times as long as it took to compute.
_CACHE_FACTOR = 20


class PodCache:
    def __init__(self) -> None:
        self.now = 0.0
        self.live: dict[str, Any] = {}
        self.version = 0
        # The fields of `Stats.Counts`, except `created`.
        self.counts: Counter[str] = Counter()
        self._rows: OrderedDict[str, tuple[int, PodResult]] = OrderedDict()
        self._changed = asyncio.Event()
        self._latencies: tuple[dict[str, float], dict[str, float]] = ({}, {})
        self._stale_at = 0.0

    def apply_update(self, update: Update) -> None:
        self.now, self.live, before = update.now, update.live, self.version
        for row in update.pods:
            if (old := self.get(row.name)) == row:
                continue
            if old is not None:
                self.counts[_count_key(old)] -= 1
            self.counts[_count_key(row)] += 1
            self.version += 1
            self._rows[row.name] = (self.version, row)
            self._rows.move_to_end(row.name)
        if self.version > before:
            self.wake()

    def wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    async def next_change(self) -> None:
        await self._changed.wait()

    def get(self, name: str) -> PodResult | None:
        entry = self._rows.get(name)
        return entry[1] if entry else None

    def since(self, version: int, prefix: str) -> list[PodResult]:
        found = []
        for changed, row in reversed(self._rows.values()):
            if changed <= version:
                break
            if row.name.startswith(prefix):
                found.append(row)
        return found[::-1]

    def latencies(self, *, fresh: bool) -> tuple[dict[str, float], dict[str, float]]:
        """Queue latency and scheduling latency."""
        if fresh or time.monotonic() >= self._stale_at:
            began = time.monotonic()
            rows = [row for _, row in self._rows.values() if row.refused is None]
            self._latencies = (
                spread(row.queue_latency(self.now) for row in rows),
                spread(row.scheduling_latency(self.now) for row in rows),
            )
            self._stale_at = began + _CACHE_FACTOR * (time.monotonic() - began)
        return self._latencies


def _count_key(row: PodResult) -> str:
    if row.scheduled is not None:
        return "scheduled"
    return "pending" if row.waiting else "refused" if row.refused is not None else "deleted_waiting"


def status_of(row: PodResult) -> pb.PodStatus:
    states = (
        (row.refused, pb.PodStatus.REFUSED),
        (row.deleted, pb.PodStatus.DELETED),
        (row.finished, pb.PodStatus.FINISHED),
        (row.running, pb.PodStatus.RUNNING),
        (row.scheduled, pb.PodStatus.SCHEDULED),
    )
    state = next((state for since, state in states if since is not None), pb.PodStatus.WAITING)
    return pb.PodStatus(state=state, **{name: getattr(row, name) for name in _SHARED_FIELDS})


_SHARED_FIELDS = [field.name for field in pb.PodStatus.DESCRIPTOR.fields if field.name != "state"]
