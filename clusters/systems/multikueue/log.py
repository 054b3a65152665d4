"""The records that a MultiKueue manager writes to the event log. Its copies and checks are in Kueue's own."""

from typing import Literal

from towtank.clusters.sim.log import BaseRecord
from towtank.clusters.systems.kueue.log import WorkloadRecord

ConnectionState = Literal["connecting", "connected", "disconnected"]
# These are the reasons for which a worker is disconnected.
WATCH_ENDED, CONNECT_FAILED, REMOVED = "WatchEnded", "ConnectFailed", "Removed"


class WorkerConnection(BaseRecord, frozen=True):
    """Passes leave out a worker that is not connected. Only one worker can be "connecting" at a time."""

    worker: str
    state: ConnectionState
    # These say why it was disconnected, in words and as a code.
    message: str = ""
    reason: str = ""


class PassEnded(WorkloadRecord, frozen=True):
    """The manager has reconciled a Workload with its workers once."""

    began: float
    # Seconds of the pass for which calls to workers waited for the client's rate limit.
    throttled: float = 0.0
    # The worker whose answers took longest, and for how many seconds in all, without those of the rate limit.
    slowest: str = ""
    waited: float = 0.0
    # If it failed, it is repeated after a backoff.
    error: str = ""
    # The workers that AllAtOnce did not nominate because they were away. Their return starts no new pass.
    left_out: tuple[str, ...] = ()


MultiKueueRecord = WorkerConnection | PassEnded
