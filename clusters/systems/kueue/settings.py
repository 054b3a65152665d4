"""Kueue's numbers, with the defaults of 0.19 as it is shipped."""

from dataclasses import dataclass

from towtank.clusters.kube.settings import KubeSettings, setting

# Changes that Kueue does not act on at once are gathered for this long.
BATCH_PERIOD = 1.0


@dataclass(frozen=True)
class KueueSettings(KubeSettings):
    wait_for_pods_ready: float = setting(
        1800.0, "period", "operator", "Kueue evicts a workload whose pods are not all ready after this long"
    )
    block_admission: bool = setting(
        False, "flag", "operator", "Kueue admits nothing while an admitted workload's pods are not all ready"
    )
    kueue_qps: float = setting(300.0, "rate", "operator", "Calls a second from Kueue to its own cluster")
    kueue_burst: int = setting(500, "count", "operator", "Burst of that client")
    workload_workers: int = setting(10, "count", "operator", "Workers of each of Kueue's Workload controllers")
    cycle_time: float = setting(
        0.0, "duration", "model", "Mean time that a cycle of Kueue's scheduler takes besides its writes, at random"
    )
