"""Every type of record in the event log. Users import this module as `towtank.log`."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, get_args

from towtank.clusters.fleet.actions import Action
from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube.log import (
    BindingEnded,
    Calls,
    Counted,
    CycleEnded,
    CycleFreed,
    CycleStarted,
    Drained,
    GroupLimit,
    JobSubmitted,
    JobWritten,
    KubeRecord,
    Lifecycle,
    NodesConfigured,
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
from towtank.clusters.systems.kueue.log import (
    CheckChanged,
    CohortWritten,
    KueueConfigured,
    LocalQueueWritten,
    QueueWritten,
    QuotaReclaimed,
    WorkloadEvicted,
    WorkloadWritten,
)
from towtank.clusters.systems.multikueue.log import PassEnded, WorkerConnection

__all__ = [
    "RECORD_TYPES",
    "Acted",
    "BaseRecord",
    "BindingEnded",
    "Calls",
    "ChaperonWritten",
    "CheckChanged",
    "CohortWritten",
    "Counted",
    "CycleEnded",
    "CycleFreed",
    "CycleStarted",
    "Drained",
    "GroupLimit",
    "JobSubmitted",
    "JobWritten",
    "KueueConfigured",
    "Lifecycle",
    "LocalQueueWritten",
    "NodeWritten",
    "NodesConfigured",
    "ObjectWritten",
    "PassEnded",
    "PodRole",
    "PodWritten",
    "Preempted",
    "QueueWritten",
    "Queued",
    "QuotaReclaimed",
    "Record",
    "Refused",
    "Rejection",
    "ScaledUp",
    "SchedulerRecord",
    "Submitted",
    "Troubled",
    "WaitOutcome",
    "Waited",
    "WorkerConnection",
    "WorkloadEvicted",
    "WorkloadWritten",
]


class Acted(BaseRecord, frozen=True):
    """A scenario's event was applied."""

    action: Action


if TYPE_CHECKING:
    Record = BaseRecord
else:
    # msgspec needs the union in order to decode a record by its type.
    Record = reduce(or_, (record for system in SYSTEMS.values() for record in system.records), KubeRecord | Acted)

RECORD_TYPES: tuple[type[BaseRecord], ...] = get_args(Record)
