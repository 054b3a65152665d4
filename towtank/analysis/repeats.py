"""Writes a scheduler's repeated failures as a count, and reads them back whole.

When a pod leaves a node, the scheduler tries every pod that lacked room, in the same order as before, and most fail in
the same way. The records of those attempts grow with the square of the backlog. So the writer and the reader of a log
both remember what followed each step of each pod that has failed. Where that follows again many times in a row, the
file has one `Repeated`. Nothing is lost, and nobody but these two sees that record.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from towtank.clusters.fleet import log

# A shorter stretch is left as it is, for people to read. This is about ten attempts.
_FEWEST = 40
_STEPS = frozenset({log.Queued, log.CycleStarted, log.CycleEnded, log.CycleFreed})


class Repeated(log.BaseRecord, frozen=True):
    """This stands for so many records, each of which is what followed the one before it last time."""

    count: int


class Repeats:
    """One object either folds a log or unfolds it, and must be given all of it in order."""

    def __init__(self) -> None:
        # By cluster and name of a pod that has failed and still waits, then by step: the record that followed.
        self._followers: dict[tuple[str, str], dict[Hashable, log.Record]] = {}
        # If the last record was a step of such a pod, these are that pod's followers, the step and its time.
        self._last: tuple[dict[Hashable, log.Record], Hashable, float] | None = None

    def fold(self, records: Iterable[log.Record]) -> list[log.Record]:
        folded: list[log.Record] = []
        repeats = 0
        for record in records:
            if type(record) not in _STEPS:
                self._last = None
            elif (before := self._learn(record)) is not None and _again(before, record.at) == record:
                folded.append(record)
                repeats += 1
                continue
            if repeats:
                _count(folded, repeats)
                repeats = 0
            folded.append(record)
        _count(folded, repeats)
        return folded

    def unfold(self, record: log.Record) -> Iterator[log.Record]:
        """Raises ValueError if the records before a `Repeated` do not say what it stands for."""
        if not isinstance(record, Repeated):
            if type(record) in _STEPS:
                self._learn(record)
            else:
                self._last = None
            yield record
            return
        for _ in range(record.count):
            if self._last is None or (before := self._last[0].get(self._last[1])) is None:
                raise ValueError("it repeats records that it does not have")
            self._learn(again := _again(before, record.at))
            yield again

    def _learn(self, record: Any) -> log.Record | None:
        """Returns the record that came in this one's place last time, if any."""
        last, self._last = self._last, None
        kind, pod = type(record), (record.cluster, record.name)
        step: Hashable = kind.__name__
        if kind is log.Queued:
            step = record.queue, record.why
            if record.queue == "none":
                self._followers.pop(pod, None)
        elif kind is log.CycleEnded:
            if record.reason:
                self._followers.setdefault(pod, {})
            else:
                self._followers.pop(pod, None)
        if (own := self._followers.get(pod)) is None:
            return None
        self._last = (own, step, record.at)
        if last is None or last[2] != record.at:
            return None
        followers, step, _ = last
        before, followers[step] = followers.get(step), record
        return before


def _again(record: log.Record, at: float) -> log.Record:
    if type(record) is log.CycleStarted:
        return replace(record, at=at, attempt=record.attempt + 1)
    return replace(record, at=at)


def _count(folded: list[log.Record], repeats: int) -> None:
    if repeats >= _FEWEST:
        folded[-repeats:] = [Repeated(folded[-1].at, folded[-1].cluster, repeats)]
