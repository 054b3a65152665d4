"""Admiralty's records in the event log."""

from typing import Literal

from towtank.clusters.kube.api.journal import Write
from towtank.clusters.kube.log import SchedulerRecord
from towtank.clusters.kube.objects import submitted_name
from towtank.clusters.sim.log import BaseRecord
from towtank.clusters.systems.admiralty import keys
from towtank.clusters.systems.admiralty.objects import PodChaperon


class ChaperonWritten(BaseRecord, frozen=True):
    by: str
    verb: str
    pod: str
    name: str
    version: int
    reserved: bool = False
    allowed: bool = False
    bound: bool = False
    reason: str = ""
    phase: str = ""
    gone: bool = False


WaitOutcome = Literal[
    "reserved",  # Filter: the candidate has room
    "refused",  # Filter: it has none, or cannot be created
    "allowed",  # Reserve, and the candidate's PreBind
    "bound",
    "failed-condition",  # the proxy's PreBind read PodScheduled=False and gave up
    "gone",  # there is no chaperon
    "timeout",  # the target answered, but never decisively
    "no-answer",  # a call was still out when time was up, or when its connection was given up on
    "throttled",  # the next token would have come after the deadline
    "error",
    "cancelled",
]


class Waited(SchedulerRecord, frozen=True):
    """One of Admiralty's plugins waited on a chaperon from `since` to `at`. A run of polls is one record."""

    point: Literal["Filter", "Reserve", "PreBind"]
    target: str
    since: float
    outcome: WaitOutcome
    calls: int = 0
    # Seconds of the wait that were spent on the client's own rate limit.
    throttled: float = 0.0
    # The chaperon as last read: its name, its version and its condition's reason.
    chaperon: str = ""
    version: int = 0
    reason: str = ""
    message: str = ""
    # The wait went on outside the scheduling cycle, and held up no other pod.
    background: bool = False


def chaperon_written(write: Write, chaperon: PodChaperon) -> ChaperonWritten:
    annotations, condition = chaperon.annotations, chaperon.status.scheduled
    return ChaperonWritten(
        at=write.at,
        cluster=write.cluster,
        by=write.by,
        verb=write.verb,
        pod=submitted_name(chaperon),
        name=chaperon.name,
        version=chaperon.version,
        reserved=keys.IS_RESERVED in annotations,
        allowed=keys.IS_ALLOWED in annotations,
        bound=condition is not None and condition.status,
        reason=condition.reason if condition else "",
        phase=chaperon.status.phase,
        gone=write.gone,
    )
