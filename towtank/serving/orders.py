"""What the two threads of `serve` hand each other."""

import threading
from collections import deque
from dataclasses import dataclass
from typing import Any

from towtank.analysis.pods import PodResult
from towtank.clusters.fleet.actions import Action
from towtank.scenario.events import Event
from towtank.scenario.timeline import Timed
from towtank.scenario.workload import Pods


@dataclass(frozen=True, slots=True, eq=False)
class PodOrder:
    name: str
    # Its entry in a scenario, apart from the name and the time. Pods of one kind share it.
    entry: Pods
    # The submission, after whatever its source must have first.
    actions: list[Action]


@dataclass(frozen=True, slots=True, eq=False)
class EventOrder:
    event: Event
    timed: list[Timed]


Order = PodOrder | EventOrder


class Inbox:
    """The one thing that both threads write to."""

    def __init__(self) -> None:
        self.orders: deque[Order] = deque()
        self.stopping = threading.Event()


@dataclass(frozen=True, slots=True)
class Update:
    """What one step of the run changed."""

    now: float
    # Copies, which the run does not touch again.
    pods: list[PodResult]
    # The orders that the log now shows, each with its time.
    done: list[tuple[Order, float]]
    # As in summary.json.
    live: dict[str, Any]
