"""Every type of record in the event log. Users import this module as `towtank.log`."""

from typing import get_args

from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.registry import SystemRecord
from towtank.clusters.kube.log import (
    BindingEnded,
    Calls,
    Counted,
    CycleEnded,
    CycleFreed,
    CycleStarted,
    Drained,
    KubeRecord,
    Lifecycle,
    NodeWritten,
    ObjectWritten,
    PodRole,
    PodWritten,
    Preempted,
    Queued,
    Refused,
    Rejection,
    ScaledUp,
    SchedulerRecord,
    Submitted,
    Troubled,
)
from towtank.clusters.sim.log import BaseRecord
from towtank.clusters.systems.admiralty.log import ChaperonWritten, Waited, WaitOutcome
from towtank.clusters.systems.kueue.objects import WorkloadWritten

__all__ = [
    "RECORD_TYPES",
    "Acted",
    "BaseRecord",
    "BindingEnded",
    "Calls",
    "ChaperonWritten",
    "Counted",
    "CycleEnded",
    "CycleFreed",
    "CycleStarted",
    "Drained",
    "Lifecycle",
    "NodeWritten",
    "ObjectWritten",
    "PodRole",
    "PodWritten",
    "Preempted",
    "Queued",
    "Record",
    "Refused",
    "Rejection",
    "ScaledUp",
    "SchedulerRecord",
    "Submitted",
    "Troubled",
    "WaitOutcome",
    "Waited",
    "WorkloadWritten",
]


class Acted(BaseRecord, frozen=True):
    """A scenario's event was applied."""

    action: Action


Record = KubeRecord | Acted | SystemRecord
RECORD_TYPES: tuple[type[BaseRecord], ...] = get_args(Record)
