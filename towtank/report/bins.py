"""Series over a run of unknown length, in bounded memory: when the bins run out, neighbours merge."""

import math
from collections.abc import Callable, Hashable
from operator import add
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class Bins(Generic[K]):
    def __init__(self, limit: int, merge: Callable[[float, float], float] = add) -> None:
        """`limit` is the number of bins, and must be even. Pass `merge=max` for bins that hold peaks."""
        self.width = 0.0625
        self.series: dict[K, list[float]] = {}
        self._limit, self._merge = limit, merge

    def spread(self, key: K, start: float, end: float, level: float = 1.0) -> None:
        """Add `level` for each second from `start` to `end`."""
        sums, width = self._series_until(key, end), self.width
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
