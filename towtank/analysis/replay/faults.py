"""When each cluster had a fault. A fault explains a delay, so checks of slowness count only the time without."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from towtank.clusters.fleet import actions, log

# An informer that lost its watch lists again after a backoff, which doubles with each failure up to this.
_LONGEST_RECOVERY = 60.0
_SHORTEST_RECOVERY = 2.0
# That backoff starts afresh after so long without a failure.
_BACKOFF_RESET = 120.0


@dataclass(slots=True)
class _History:
    """One cluster's faults."""

    causes: set[str] = field(default_factory=set)
    since: float = 0.0
    # Calls and watch events that a fault held back arrive up to this long after its end.
    delay: float = 0.0
    recovery: float = 0.0
    # Earlier faults, each until the cluster had recovered from it.
    past: list[tuple[float, float]] = field(default_factory=list)

    def begin(self, cause: str, at: float) -> None:
        if not self.causes:
            self.since = at
        self.causes.add(cause)

    def end(self, cause: str, at: float) -> None:
        if cause not in self.causes:
            return
        self.causes.remove(cause)
        if not self.causes:
            earlier = self.recovery if self.past and self.since - self.past[-1][1] < _BACKOFF_RESET else 0.0
            self.recovery = min(_LONGEST_RECOVERY, _SHORTEST_RECOVERY + 2 * (at - self.since + earlier))
            self.past.append((self.since, at + self.delay + self.recovery))
            self.delay = 0.0

    def spans(self) -> list[tuple[float, float]]:
        return [*self.past, (self.since, math.inf)] if self.causes else self.past


class FaultHistory:
    """Knows when each cluster had a fault, a broken watch or a stopped component, or was recovering from one."""

    def __init__(self) -> None:
        # The clusters whose API server has a fault now.
        self.unwell: set[str] = set()
        self._histories: defaultdict[str, _History] = defaultdict(_History)

    def longest_healthy(self, clusters: Iterable[str], since: float, until: float) -> float:
        """The longest stretch between the two times in which none of the clusters had a fault."""
        longest = 0.0
        for start, end in sorted(span for cluster in clusters for span in self._histories[cluster].spans()):
            longest, since = max(longest, min(start, until) - since), max(since, end)
        return max(longest, until - since)

    def on_troubled(self, record: log.Troubled) -> None:
        (self.unwell.add if record.faults else self.unwell.discard)(record.cluster)
        history = self._histories[record.cluster]
        (history.begin if record.faults else history.end)("API server", record.at)

    def on_lifecycle(self, record: log.Lifecycle) -> None:
        history = self._histories[record.cluster]
        (history.begin if record.state == "stopped" else history.end)(record.component, record.at)

    def on_acted(self, record: log.Acted) -> None:
        history = self._histories[record.cluster]
        if isinstance(record.action, actions.StartFault):
            history.delay += record.action.fault.delay
        elif isinstance(record.action, actions.BreakWatches):
            history.begin("watches", record.at)
            history.end("watches", record.at)
