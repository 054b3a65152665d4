"""What the reports chart: the queue, the schedulers' cycles and the targets over time, and the spread of latencies."""

import heapq
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from itertools import chain
from operator import add
from typing import Any, Generic, TypeVar

from towtank.analysis.causes.account import SchedulerKey
from towtank.analysis.causes.cycles import Stretch
from towtank.analysis.causes.kinds import STATES, TICKS, State
from towtank.analysis.figures import one_row_each
from towtank.analysis.latency import percentile
from towtank.analysis.pods import PodResult
from towtank.analysis.registry import KINDS
from towtank.analysis.replay.life import LifeObserver, PodCopy
from towtank.analysis.replay.replay import Replay
from towtank.clusters.fleet import actions, log

K = TypeVar("K", bound=Hashable)
# How many of each the report shows at most.
_HOLDS, _SCHEDULERS, _ROWS, _EVENTS, _POINTS = 5, 3, 60, 60, 500


class Bins(Generic[K]):
    """Series over a run of unknown length, in bounded memory: when the bins run out, neighbours merge."""

    def __init__(self, limit: int, merge: Callable[[float, float], float] = add) -> None:
        """`limit` is the number of bins, and must be even. Pass `merge=max` for bins that hold peaks."""
        self.width = 0.0625
        self.series: dict[K, list[float]] = {}
        self._limit, self._merge = limit, merge

    def spread(self, key: K, start: float, end: float, level: float = 1.0) -> None:
        """Add `level` for each second from `start` to `end`."""
        if (sums := self.series.get(key)) is None or end >= self._limit * self.width:
            sums = self._series_until(key, end)
        width = self.width
        first, last = int(start / width), int(end / width)
        if first == last:
            sums[first] += level * (end - start)
            return
        sums[first] += level * ((first + 1) * width - start)
        for index in range(first + 1, last):
            sums[index] += level * width
        sums[last] += level * (end - last * width)

    def peak(self, key: K, start: float, end: float, level: float) -> None:
        peaks = self._series_until(key, end)
        for index in range(int(start / self.width), int(end / self.width) + 1):
            if peaks[index] < level:
                peaks[index] = level

    def count(self, key: K, at: float) -> None:
        self._series_until(key, at)[int(at / self.width)] += 1

    def edges(self, end: float) -> list[float]:
        """Call it before reading a series: it may widen the bins."""
        self._widen_to(end)
        return [*(index * self.width for index in range(math.ceil(end / self.width))), end]

    def totals(self, key: K, end: float) -> list[float]:
        return self.series.get(key, [0.0] * self._limit)[: math.ceil(end / self.width)]

    def means(self, key: K, end: float) -> list[float]:
        width = self.width
        return [round(total / min(width, end - index * width), 3) for index, total in enumerate(self.totals(key, end))]

    def _series_until(self, key: K, time: float) -> list[float]:
        if time >= self._limit * self.width:
            self._widen_to(time)
        if (sums := self.series.get(key)) is None:
            sums = self.series[key] = [0.0] * self._limit
        return sums

    def _widen_to(self, time: float) -> None:
        while time >= self._limit * self.width:
            self.width *= 2
            for sums in self.series.values():
                sums[:] = [*map(self._merge, sums[::2], sums[1::2]), *[0.0] * (self._limit // 2)]


class QueueSeries:
    """How many pods were in each state, and what was done to the fleet meanwhile."""

    def __init__(self) -> None:
        self._bins: Bins[State] = Bins(400)
        self._levels = dict.fromkeys(STATES, (0, 0))
        self._events: list[tuple[float, str]] = []

    def on_acted(self, record: log.Acted) -> None:
        if len(self._events) < _EVENTS and not isinstance(record.action, actions.Submit):
            self._events.append((record.at, f"{record.cluster}: {_describe(record.action)}"))

    def change(self, at: int, state: State, by: int) -> None:
        since, level = self._levels[state]
        if at > since:
            if level:
                self._bins.spread(state, since / TICKS, at / TICKS, level)
            since = at
        self._levels[state] = (since, level + by)

    def data(self, end: float) -> dict[str, Any]:
        edges = self._bins.edges(end)
        states = {state: self._bins.means(state, end) for state in STATES if state in self._bins.series}
        return {"edges": edges, "states": states, "events": self._events}


def _describe(action: actions.Action) -> str:
    match action:
        case actions.Create(objects=(first, *others)):
            return f"add {type(first).__name__} {first.name}" + (f" and {len(others)} more" if others else "")
        case actions.Change():
            return f"{'delete' if action.patch is None else 'change'} {action.kind} {action.name}"
        case actions.SetServer():
            return f"API server {action.state}"
        case actions.Restart():
            return f"restart {action.component}"
    return re.sub(r"(?<=.)([A-Z])", r" \1", type(action).__name__).lower()


class CycleSeries:
    """What each scheduler's cycles were spent on, and the pods that blocked it longest."""

    def __init__(self) -> None:
        self._bins: Bins[tuple[SchedulerKey, str]] = Bins(400)
        self._longest: dict[SchedulerKey, list[tuple[int, int, int, str, str, str]]] = {}

    def add(self, scheduler: SchedulerKey, pod: str, stretch: Stretch, queue_cost: int) -> None:
        start, end, cause, target = stretch
        self._bins.spread((scheduler, cause.kind), start / TICKS, end / TICKS)
        longest = self._longest.setdefault(scheduler, [])
        # Rounded to the millisecond, so that equal timeouts are ranked by how long they made other pods wait.
        hold = (round(end - start, -3), queue_cost, start, pod, cause.kind, target)
        (heapq.heappush if len(longest) < _HOLDS else heapq.heappushpop)(longest, hold)

    def data(self, end: float) -> list[dict[str, Any]]:
        """The busiest scheduler, and any that come near it."""
        edges = self._bins.edges(end)
        held = {key: sum(sums) for key, sums in self._bins.series.items()}
        busy = dict.fromkeys(self._longest, 0.0)
        for (scheduler, _), seconds in held.items():
            busy[scheduler] += seconds
        busiest = sorted(busy, key=lambda scheduler: -busy[scheduler])[:_SCHEDULERS]
        return [
            {
                "name": f"the {scheduler[1]} scheduler in {scheduler[0]}",
                "busy": busy[scheduler] / end,
                "edges": edges,
                "kinds": [
                    {"kind": kind, "title": KINDS[kind].title, "means": self._bins.means((scheduler, kind), end)}
                    for key, kind in sorted(held, key=lambda key: -held[key])
                    if key == scheduler
                ],
                "longest": [
                    (pod, start / TICKS, length / TICKS, cost / TICKS, KINDS[kind].title, target)
                    for length, cost, start, pod, kind, target in sorted(self._longest[scheduler], reverse=True)
                ],
            }
            for scheduler in busiest
            if end and busy[scheduler] >= 0.1 * busy[busiest[0]]
        ]


class TargetSeries(LifeObserver):
    """How long the source waited for each target, and how many pods were placed there."""

    def __init__(self, pods: Replay, targets: Sequence[str]) -> None:
        self._pods, self._targets = pods, targets
        self._placed_again: list[tuple[str, float]] = []
        pods.events.add(self)
        self._waits: Bins[str] = Bins(160, max)
        self._waited: defaultdict[str, float] = defaultdict(float)

    def waited_for_target(self, pod: str, cluster: str, since: float, at: float) -> None:
        self._waits.peak(cluster, since, at, at - since)
        self._waited[cluster] += at - since

    def copy_bound(self, copy: PodCopy, at: float) -> None:
        # A pod's row has only its first place, and a job that is run again may go to another cluster.
        if copy.role == "instance" and (row := self._pods.rows.get(copy.pod)) is not None and row.binds > 1:
            self._placed_again.append((copy.cluster, at))

    def data(self, end: float) -> dict[str, Any]:
        placed: Bins[str] = Bins(160)
        counts: Counter[str] = Counter()
        first = ((row.cluster, row.scheduled) for row in self._pods.rows.values() if row.scheduled is not None)
        for cluster, at in chain(first, self._placed_again):
            placed.count(cluster, min(at, end * (1 - 1e-12)))
            counts[cluster] += 1
        edges = self._waits.edges(end)
        placed.edges(end)
        waited = {name: self._waited[name] for name in (*self._targets, *counts)}
        shown = heapq.nlargest(_ROWS, waited, key=lambda name: (waited[name], counts[name]))
        return {
            "edges": edges,
            "count": len(waited),
            "unused": [name for name in waited if not counts[name]],
            "rows": [
                {
                    "name": name,
                    "waited": waited[name],
                    "pods": counts[name],
                    "waits": [round(wait, 2) for wait in self._waits.totals(name, end)],
                    "placed": placed.totals(name, end),
                }
                for name in sorted(shown, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name))
            ],
        }


def distributions(runs: Sequence[tuple[Collection[PodResult], float]]) -> dict[str, list[float]]:
    """The latencies of some runs' pods, each run with its end, as a few hundred points evenly spaced in rank."""
    accepted = [(row, end) for pods, end in runs for row in pods if row.refused is None]
    return {
        "wait": _percentiles(row.waited for pods, _ in runs for row in one_row_each(pods) if row.waited is not None),
        "queue": _percentiles(row.queue_latency(end) for row, end in accepted),
        "scheduling": _percentiles(row.scheduling_latency(end) for row, end in accepted),
    }


def _percentiles(waits: Iterable[float]) -> list[float]:
    ordered = sorted(waits)
    points = min(_POINTS, len(ordered))
    return [round(percentile(ordered, rank / points), 3) for rank in range(1, points + 1)]
