"""MultiKueue's numbers, with the defaults of 0.19."""

from dataclasses import dataclass

from towtank.clusters.kube.settings import setting
from towtank.clusters.systems.kueue.settings import KueueSettings

# A MultiKueueConfig may list no more clusters than this.
MOST_WORKERS = 20


@dataclass(frozen=True)
class MultiKueueSettings(KueueSettings):
    dispatcher: str = setting("AllAtOnce", "dispatcher", "operator", "AllAtOnce or Incremental: who gets a copy")
    dispatcher_step: int = setting(3, "count", "operator", "How many workers each round of Incremental adds")
    dispatcher_round: float = setting(300.0, "interval", "patch", "How long a round of Incremental lasts")
    worker_lost_timeout: float = setting(
        900.0, "interval", "operator", "How long MultiKueue waits for a lost worker before it gives up its jobs"
    )
    gc_interval: float = setting(60.0, "period", "operator", "Time between MultiKueue's searches for leftover copies")
    remote_qps: float = setting(5.0, "rate", "patch", "Calls a second from MultiKueue to a worker, for each kind")
    remote_burst: int = setting(10, "count", "patch", "Burst of those clients")
