"""When the proxy scheduler's one cycle stood still, because Filter waited out its timeout on a target."""

from towtank.analysis.system import Stall
from towtank.clusters.fleet import log
from towtank.systems.admiralty.analysis.checks.filter_timeouts import MissingStatus, UnresponsiveTarget


class Stalls:
    def __init__(self, stalls: list[Stall]) -> None:
        self._stalls = stalls
        # By source and cause.
        self._last_end: dict[tuple[str, str], float] = {}

    def on_waited(self, record: log.Waited) -> None:
        if record.point != "Filter" or record.background:
            return
        for check in (MissingStatus, UnresponsiveTarget):
            # Filter waits for many targets at once, and each second counts only once.
            start = max(record.since, self._last_end.get((record.cluster, check.name), 0.0))
            if check.matches(record) and record.at > start:
                self._last_end[record.cluster, check.name] = record.at
                self._stalls.append(Stall(round(start, 3), round(record.at, 3), check.name, record.pod, record.target))
