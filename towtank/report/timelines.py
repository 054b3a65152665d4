"""Each pod's timeline, compressed as the run goes, for the page to unpack."""

import base64
import heapq
import zlib
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from towtank.analysis.causes.account import Account, fate
from towtank.analysis.causes.kinds import TICKS, Cause, Causes
from towtank.analysis.causes.timelines import SimilarTargets, group_similar
from towtank.analysis.causes.whole_wait import LINGER
from towtank.analysis.pods import PodResult

T = TypeVar("T")

# Compressed bytes. Past the first, long histories lose their middle; past the second, only the slowest pods are kept.
# With plotly.js and base64, that holds any page under 15 MB.
_SHORTEN_AT, _FULL = 2_000_000, 6_500_000
_BRIEF = 5 * TICKS
_SLOWEST, _GROUPS, _NAMES, _KEPT_AT_EACH_END = 20, 8, 4, 12


class Timelines:
    def __init__(self, causes: Causes) -> None:
        self._kind_of = causes.kind_of
        self._deflater = zlib.compressobj(3)
        self._packed = bytearray()
        self._encode = msgspec.json.Encoder().encode
        self._causes: dict[Cause, int] = {}
        # The slowest of the pods that ended after the page was full.
        self._slowest: list[tuple[int, bytes]] = []

    def add(self, account: Account, row: PodResult) -> None:
        if len(self._packed) < _FULL:
            self._packed += self._deflater.compress(self._line(account, row))
        elif len(self._slowest) < _SLOWEST:
            heapq.heappush(self._slowest, (account.waited, self._line(account, row)))
        elif account.waited > self._slowest[0][0]:
            heapq.heapreplace(self._slowest, (account.waited, self._line(account, row)))

    def finish(self) -> dict[str, Any]:
        self._packed += self._deflater.compress(b"".join(line for _, line in self._slowest)) + self._deflater.flush()
        return {
            "packed": base64.b64encode(self._packed).decode(),
            "linger": LINGER / TICKS,
            "causes": [
                {
                    "kind": cause.kind,
                    "title": self._kind_of(cause).title,
                    "text": self._kind_of(cause).describe(cause.detail, "{targets}"),
                }
                for cause in self._causes
            ],
        }

    def _line(self, account: Account, row: PodResult) -> bytes:
        """`readPod` in pod.js names the fields. Times are milliseconds since the pod's submission."""
        origin, index = account.created, self._cause_index
        # The usual moment until a finish shows would stretch the chart over the pod's whole run.
        drawn = [span for span in account.spans if span.state != "finishing" or span.end - span.start > _BRIEF]
        placed, ended = account.pieces[0].end, max((span.end for span in drawn), default=origin)
        spans = [
            ((start - origin) // 1000, (end - origin) // 1000, state, index(cause), target)
            for start, end, state, cause, target in self._shortened(drawn)
        ]
        totals = [
            (index(cause), total.length // 1000, total.by_state.get("queued", 0) // 1000, total.pod, total.target)
            for cause, total in account.ranked()
        ]
        groups = group_similar(account.timelines)
        targets = [self._targets(group, origin / TICKS, (ended + LINGER) / TICKS) for group in groups[:_GROUPS]]
        unshown = sum(len(group.targets) for group in groups[_GROUPS:])
        times = (origin, account.waited, placed - origin, ended - origin)
        facts = (*(time // 1000 for time in times), fate(row), row.source, row.cluster, row.node, row.attempts)
        return self._encode((account.pod, *facts, spans, totals, targets, unshown)) + b"\n"

    def _targets(self, group: SimilarTargets, origin: float, until: float) -> tuple[object, ...]:
        timeline = group.timeline
        histories: tuple[Sequence[tuple[Any, ...]], ...] = (
            timeline.changes,
            timeline.conditions,
            timeline.observations,
        )
        timed = (
            [(int((at - origin) * 1000), *rest) for at, *rest in self._shortened(each) if at <= until]
            for each in histories
        )
        return (group.targets[:_NAMES], len(group.targets), *timed)

    def _shortened(self, history: Sequence[T]) -> Sequence[T]:
        if len(history) <= 2 * _KEPT_AT_EACH_END or len(self._packed) < _SHORTEN_AT:
            return history
        return [*history[:_KEPT_AT_EACH_END], *history[-_KEPT_AT_EACH_END:]]

    def _cause_index(self, cause: Cause | None) -> int | None:
        return None if cause is None else self._causes.setdefault(cause, len(self._causes))
