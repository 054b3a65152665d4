"""The messages between the two threads of `serve`: commands from clients, and updates from the run."""

import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from towtank.analysis.pods import PodResult
from towtank.analysis.system import Stall
from towtank.clusters.fleet.actions import Action
from towtank.clusters.kube.objects import Object
from towtank.scenario.events import Event
from towtank.scenario.timeline import Timed
from towtank.scenario.workload import Pods

# An object's cluster, kind and key.
Identity = tuple[str, str, str]


def identity(cluster: str, thing: Object) -> Identity:
    return cluster, type(thing).__name__, thing.key


def rounded(at: float) -> float:
    """The time as the served run's scenario has it."""
    return round(max(0.0, at), 6)


@dataclass(frozen=True, slots=True, eq=False)
class PodCommand:
    name: str
    # Its entry in a scenario, apart from the name and the time. Pods with the same spec share it.
    entry: Pods
    # These create any objects that the pod refers to, such as its namespace.
    needs: list[Action]
    submit: Action
    # The model time at which it is due. If that is past, it is submitted now.
    at: float = 0.0


@dataclass(frozen=True, slots=True, eq=False)
class EventCommand:
    event: Event
    timed: list[Timed]


Command = PodCommand | EventCommand


class Inbox:
    """The only state that both threads write to."""

    def __init__(self) -> None:
        self.commands: deque[Command] = deque()
        self.stopping = threading.Event()


@dataclass(frozen=True, slots=True)
class Update:
    """What one step of the run changed."""

    now: float
    # Copies, which the run does not touch again.
    pods: list[PodResult]
    # The commands that the log now shows, each with its time.
    done: list[tuple[Command, float]]
    # As in summary.json.
    live: dict[str, Any]
    open_work: int = 0
    stalls: Sequence[Stall] = ()
