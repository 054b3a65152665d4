"""One scheduler's cycle: what held it when, and what that cost the pods in its queue.

Walking the cycles that each queued pod sat through would be quadratic. So each cause keeps a running total,
and a pod's portion is the difference between two points of it. The run's totals weigh a hold by the queue's depth.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter, itemgetter
from typing import NamedTuple

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.kinds import BETWEEN_CYCLES, PLUGINS, Cause


class Stretch(NamedTuple):
    """A span of time, in ticks, that has one cause."""

    start: int
    end: int
    cause: Cause
    target: str = ""


@dataclass(slots=True)
class Cycle:
    pod: str
    start: int
    # None if the cycle is not part of the pod's own wait.
    account: Account | None = None
    # What any time that no wait covers is put down to.
    otherwise: Cause = PLUGINS


class _Hold(NamedTuple):
    start: int
    end: int
    # The cause's running total at `start`.
    before: int
    pod: str
    target: str


_START, _END = attrgetter("start"), attrgetter("end")


class _Holds:
    """The times at which one cause held the cycle."""

    def __init__(self) -> None:
        self.all: list[_Hold] = []
        # Each is at least as long as all that came after it.
        self._longest: list[_Hold] = []
        self._total = 0

    def add(self, stretch: Stretch, pod: str) -> None:
        hold, length = _Hold(stretch.start, stretch.end, self._total, pod, stretch.target), stretch.end - stretch.start
        self._total += length
        self.all.append(hold)
        while self._longest and self._longest[-1].end - self._longest[-1].start < length:
            self._longest.pop()
        self._longest.append(hold)

    def total_at(self, time: int) -> int:
        index = bisect_right(self.all, time, key=_START)
        if not index:
            return self.all[0].before
        hold = self.all[index - 1]
        return hold.before + min(time, hold.end) - hold.start

    def longest_after(self, time: int) -> _Hold:
        return self._longest[bisect_right(self._longest, time, key=_END)]

    def forget_before(self, time: int) -> None:
        for holds in (self.all, self._longest):
            del holds[: bisect_right(holds, time, key=_END)]


class SchedulerQueue:
    """One scheduler's active queue, and the cycle that it waits for."""

    def __init__(self) -> None:
        self.cycle: Cycle | None = None
        self.down = False
        # Since when each pod has been in the active queue, earliest first.
        self._queued: dict[Account, int] = {}
        self._holds: dict[Cause, _Holds] = {}
        self._kept, self._forget_at = 0, 256
        # Since the open cycle began: each change of depth, with the pod-ticks that were queued up to it.
        self._depths = [(0, 0, 0)]
        # Pods that left the queue in mid-cycle.
        self._left: list[tuple[Account, int, int]] = []

    def join(self, account: Account, at: int) -> None:
        self._queued[account] = at
        self._note_depth(at)

    def leave(self, account: Account, at: int) -> None:
        since = self._queued.pop(account)
        self._note_depth(at)
        if self.cycle is None:
            self._settle(account, since, at)
        else:
            account.unsettled += 1
            self._left.append((account, since, at))

    def close(self, stretches: Sequence[Stretch]) -> list[int]:
        """End the open cycle. Returns what each of its stretches cost the queue, in pod-ticks."""
        assert self.cycle is not None
        costs = []
        for stretch in stretches:
            costs.append(cost := self._queued_by(stretch.end) - self._queued_by(stretch.start))
            if cost:
                if (holds := self._holds.get(stretch.cause)) is None:
                    holds = self._holds[stretch.cause] = _Holds()
                holds.add(stretch, self.cycle.pod)
                self._kept += 1
        self.cycle = None
        del self._depths[:-1]
        for account, since, until in self._left:
            account.unsettled -= 1
            self._settle(account, since, until)
        self._left.clear()
        if stretches and self._kept > self._forget_at:
            self._forget_old(next(iter(self._queued.values()), stretches[-1].end))
        return costs

    def _note_depth(self, at: int) -> None:
        entry = (at, self._queued_by(at), len(self._queued))
        if self.cycle is None:
            self._depths.clear()
        self._depths.append(entry)

    def _queued_by(self, time: int) -> int:
        at, total, depth = self._depths[-1]
        if time < at:
            at, total, depth = self._depths[max(0, bisect_right(self._depths, time, key=itemgetter(0)) - 1)]
        return total + depth * (time - at)

    def _settle(self, account: Account, since: int, until: int) -> None:
        if not (rest := until - since):
            return
        for cause, holds in self._holds.items():
            if holds.all[-1].end > since and (length := holds.total_at(until) - holds.total_at(since)):
                hold = holds.longest_after(since)
                account.charge(cause, "queued", length, min(length, hold.end - hold.start), hold.pod, hold.target)
                rest -= length
        if rest:
            account.charge(BETWEEN_CYCLES, "queued", rest, rest, "", "")
        if account.behind is not None:
            for key, length in self._walk(since, until):
                account.behind[key] += length

    def _walk(self, since: int, until: int) -> Iterator[tuple[tuple[str, Cause, str], int]]:
        for cause, holds in self._holds.items():
            for hold in holds.all[bisect_right(holds.all, since, key=_END) :]:
                if hold.start < until:
                    yield (hold.pod, cause, hold.target), min(until, hold.end) - max(since, hold.start)

    def _forget_old(self, earliest: int) -> None:
        """Drop the holds that no pod now in the queue sat through."""
        for holds in self._holds.values():
            holds.forget_before(earliest)
        self._holds = {cause: holds for cause, holds in self._holds.items() if holds.all}
        self._kept = sum(len(holds.all) for holds in self._holds.values())
        self._forget_at = 2 * self._kept + 256
