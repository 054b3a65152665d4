"""How much of its quota each queue used over time, and how much work waited in it. A system's analysis fills it in."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field


class Steps:
    """An amount over time. It is 0 before its first step."""

    __slots__ = ("_amounts", "_times", "last")

    def __init__(self) -> None:
        self._times, self._amounts, self.last = array("d"), array("d"), 0.0

    def set(self, at: float, amount: float) -> None:
        if amount == self.last:
            return
        self.last = amount
        # An amount that lasted no time is no peak.
        if self._times and self._times[-1] == at:
            self._amounts[-1] = amount
        else:
            self._times.append(at)
            self._amounts.append(amount)

    def add(self, at: float, amount: float) -> None:
        self.set(at, self.last + amount)

    def __iter__(self) -> Iterator[tuple[float, float]]:
        return zip(self._times, self._amounts, strict=True)


@dataclass(slots=True)
class Share:
    """A queue's part of one resource of one flavour, in the model's units."""

    used: Steps = field(default_factory=Steps)
    # What it uses above this is borrowed.
    quota: Steps = field(default_factory=Steps)
    # The most that it may use by borrowing, or 0 while no limit of its own says so.
    limit: Steps = field(default_factory=Steps)


@dataclass(slots=True)
class QueueUsage:
    # It is False for a name that work gave, though no queue ever had it.
    existed: bool = False
    # The last group of queues in which it could borrow and lend.
    cohort: str = ""
    # How many jobs and lone pods waited for its quota.
    waiting: Steps = field(default_factory=Steps)
    # By flavour and resource.
    shares: defaultdict[tuple[str, str], Share] = field(default_factory=lambda: defaultdict(Share))


class Usage:
    def __init__(self) -> None:
        # By cluster and name.
        self.queues: defaultdict[tuple[str, str], QueueUsage] = defaultdict(QueueUsage)
        # By cluster and team, the queue that the team's work last joined there.
        self.queue_of_team: dict[tuple[str, str], str] = {}
