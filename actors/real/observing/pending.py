"""Records that wait to be put in order, since their sources tell of them at different times."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count

from towtank.clusters.sim.log import BaseRecord

# For a record that later lines may still complete, or make needless.
Draft = Callable[[], BaseRecord | None]


class PendingRecords:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Draft]] = []
        self._order = count()

    def add(self, record: BaseRecord) -> None:
        self.add_draft(record.at, lambda: record)

    def add_draft(self, at: float, draft: Draft) -> None:
        heappush(self._heap, (at, next(self._order), draft))

    def take(self, until: float) -> list[BaseRecord]:
        drafts = []
        while self._heap and self._heap[0][0] <= until:
            drafts.append(heappop(self._heap)[2])
        return [record for draft in drafts if (record := draft()) is not None]
