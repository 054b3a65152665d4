"""Each pod's timeline, packed for the page as the run goes, and the pods for which work waited longest."""

import heapq
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from towtank.analysis.causes.account import Account, fate
from towtank.analysis.causes.kinds import TICKS
from towtank.analysis.causes.timelines import SimilarTargets, group_similar
from towtank.analysis.causes.whole_wait import LINGER
from towtank.analysis.figures import OPEN_ENDED
from towtank.analysis.pods import PodResult
from towtank.analysis.work import Work
from towtank.report.packing import CauseIndex, Shelf

T = TypeVar("T")

# Compressed bytes. Past the first, long histories lose their middle, and a job keeps only its slowest pod. Past the
# second, only the run's slowest pods are kept.
_SHORTEN_AT, FULL = 2_000_000, 6_500_000
_BRIEF = 5 * TICKS
_SLOWEST, _GROUPS, _NAMES, _KEPT_AT_EACH_END = 6, 8, 4, 12


class Timelines:
    def __init__(self, rows: Mapping[str, PodResult], causes: CauseIndex) -> None:
        self._rows, self._causes, self._shelf = rows, causes, Shelf()
        # A pod that runs for good has an account for each time that it waited. The longest is the one on the shelf.
        self._shelved: dict[str, int] = {}
        # For the work that has waited longest so far: that wait, and the account of its slowest pod.
        self._slowest: dict[Work, tuple[float, Account]] = {}
        # The accounts of the job that closed last, but for that of its slowest pod.
        self._quicker: set[Account] = set()

    def add(self, account: Account) -> None:
        if self._shelf.size < (_SHORTEN_AT if account in self._quicker else FULL):
            self._shelve(account)

    def note_wait(self, work: Work, accounts: Sequence[Account], slowest: Account) -> None:
        """Its accounts are added next."""
        self._quicker = set(accounts) - {slowest} if work.is_job else set()
        if (before := self._slowest.get(work)) is not None and before[1].waited > slowest.waited:
            slowest = before[1]
        self._slowest[work] = (work.waited, slowest)
        if len(self._slowest) > 4 * _SLOWEST:
            self._slowest = self._the_slowest()

    def finish(self) -> dict[str, Any]:
        slowest = self._the_slowest()
        for _, account in slowest.values():
            self._shelve(account)
        return {
            "shelf": self._shelf.finish(),
            "linger": LINGER / TICKS,
            "slowest": [
                {"work": work.name, "pod": account.pod, "waited": waited, "atLeast": work.outcome in OPEN_ENDED}
                for work, (waited, account) in slowest.items()
            ],
        }

    def _the_slowest(self) -> dict[Work, tuple[float, Account]]:
        return dict(heapq.nlargest(_SLOWEST, self._slowest.items(), key=lambda entry: entry[1][0]))

    def _shelve(self, account: Account) -> None:
        if (waited := account.waited) > self._shelved.get(account.pod, -1):
            self._shelved[account.pod] = waited
            self._shelf.put(account.pod, self._entry(account, self._rows[account.pod]))

    def _entry(self, account: Account, row: PodResult) -> tuple[object, ...]:
        """`readPod` in pod.js names the fields. Times are milliseconds since the pod's submission."""
        origin, numbers = account.created, self._causes
        # The usual moment until a finish shows would stretch the chart over the pod's whole run.
        drawn = [span for span in account.spans if span.state != "finishing" or span.end - span.start > _BRIEF]
        placed, ended = account.pieces[0].end, max([span.end for span in drawn], default=origin)
        spans = [
            (
                (span.start - origin) // 1000,
                (span.end - origin) // 1000,
                span.state,
                span.cause and numbers[span.cause],
                span.target,
            )
            for span in self._shortened(drawn)
        ]
        totals = [
            (numbers[cause], total.length // 1000, total.by_state.get("queued", 0) // 1000, total.pod, total.target)
            for cause, total in account.ranked()
        ]
        groups = group_similar(account.timelines) if account.timelines else []
        targets = [self._targets(group, origin / TICKS, (ended + LINGER) / TICKS) for group in groups[:_GROUPS]]
        unshown = sum(len(group.targets) for group in groups[_GROUPS:])
        times = (origin, account.waited, placed - origin, ended - origin)
        facts = (*[time // 1000 for time in times], fate(row), row.source, row.cluster, row.node, row.attempts)
        return (account.pod, row.work, *facts, spans, totals, targets, unshown)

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
        if len(history) <= 2 * _KEPT_AT_EACH_END or self._shelf.size < _SHORTEN_AT:
            return history
        return [*history[:_KEPT_AT_EACH_END], *history[-_KEPT_AT_EACH_END:]]
