"""One manager's connections and passes, which tell in hindsight why it took long over a step."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import itemgetter

from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import ticks
from towtank.clusters.fleet import log
from towtank.clusters.systems.multikueue.log import WATCH_ENDED
from towtank.systems.multikueue.analysis import kinds

# A worker that keeps one pass waiting for longer than this is more than far away.
_SLOW = 3.0


class Manager:
    """Times are in ticks."""

    def __init__(self) -> None:
        # By worker: its latest record, and since when it has had a fault, if it has one.
        self.connections: dict[str, log.WorkerConnection] = {}
        self.unwell_since: dict[str, int] = {}
        # The times in which some pass waited for a slow worker, in order and without overlap.
        self._stalls: list[Stretch] = []
        # At the end of each pass, the running totals of the passes' time and of its throttled part.
        self._totals: list[tuple[int, float, float]] = [(0, 0.0, 0.0)]

    def is_connected(self, worker: str) -> bool:
        return worker in self.connections and self.connections[worker].state == "connected"

    def add(self, record: log.PassEnded) -> None:
        end, (_, busy, throttled) = ticks(record.at), self._totals[-1]
        slow = record.waited if record.waited > _SLOW else 0.0
        self._totals.append((end, busy + record.at - record.began - slow, throttled + record.throttled))
        if slow:
            start = ticks(record.at - slow)
            while self._stalls and self._stalls[-1].end >= start:
                start = min(start, self._stalls.pop().start)
            self._stalls.append(Stretch(start, end, kinds.HUNG_CALL, record.slowest))

    def divide(self, whole: Stretch) -> Iterator[Stretch]:
        """A job also waits while the manager's few goroutines are taken by other jobs, so all passes count."""
        at = whole.start
        for stall in (*self._stalls[bisect_left(self._stalls, at, key=itemgetter(1)) :], *self._open_stall(whole.end)):
            start, end = max(at, stall.start), min(whole.end, stall.end)
            if end > start:
                yield from self._without_stall(whole._replace(start=at, end=start))
                yield stall._replace(start=start, end=end)
                at = end
        yield from self._without_stall(whole._replace(start=at))

    def _open_stall(self, now: int) -> Iterator[Stretch]:
        """A pass is logged only when it ends. One hangs if none has ended since a connected worker fell ill."""
        for worker, since in self.unwell_since.items():
            latest, start = self.connections.get(worker), max(since, self._totals[-1][0])
            just_dropped = latest is not None and latest.reason == WATCH_ENDED and ticks(latest.at) == now
            if (self.is_connected(worker) or just_dropped) and now - start > ticks(_SLOW):
                yield Stretch(start, now, kinds.HUNG_CALL, worker)

    def _without_stall(self, stretch: Stretch) -> Iterator[Stretch]:
        """It is divided as the time of the passes that ended in it was."""
        first, last = (max(0, bisect_left(self._totals, at, key=itemgetter(0)) - 1) for at in stretch[:2])
        busy, throttled = (self._totals[last][index] - self._totals[first][index] for index in (1, 2))
        # With one throttled pass among idle goroutines, the share would overstate it, so its seconds are the limit.
        length = (
            min(ticks(throttled), round((stretch.end - stretch.start) * min(1.0, throttled / busy))) if busy > 0 else 0
        )
        yield Stretch(stretch.start, stretch.start + length, kinds.THROTTLED)
        yield stretch._replace(start=stretch.start + length)
