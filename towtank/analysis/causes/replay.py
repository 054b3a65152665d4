"""Attribution after the fact, from a log that was kept."""

from collections.abc import Iterable
from typing import Any

from towtank.analysis.causes.account import Account
from towtank.analysis.causes.attribution import Attribution, Listener
from towtank.analysis.observer import Dispatcher
from towtank.analysis.pods import PodTable
from towtank.clusters.fleet.log import Record


class Replay(Listener):
    def __init__(
        self, records: Iterable[Record], follow: Iterable[str] = (), end: float = 0.0, observers: Iterable[object] = ()
    ) -> None:
        """The run ended at `end`, or at its last record if that is later."""
        self.pods = PodTable()
        # Those of the pods in `follow`.
        self.accounts: dict[str, Account] = {}
        attribution = Attribution(self.pods, self, follow)
        handlers = Dispatcher([self.pods, *attribution.observers, *observers]).handlers
        record = None
        for record in records:
            for handler in handlers[type(record)]:
                handler(record)
        self.end = end if record is None else max(end, record.at)
        attribution.finish(self.end)
        self.ranking = attribution.ranking

    def closed(self, account: Account) -> None:
        if account.behind is not None:
            self.accounts[account.pod] = account


def rank_causes(records: Iterable[Record], switches: Iterable[str] = ()) -> list[dict[str, Any]]:
    """What `causes` in `summary.json` holds. `switches` were on, so they are not offered as cures."""
    ranked: list[dict[str, Any]] = Replay(records).ranking.summary(switches)["causes"]
    return ranked
