"""Kueue's numbers, with the defaults of 0.14."""

from dataclasses import dataclass

from towtank.clusters.kube.settings import KubeSettings, setting


@dataclass(frozen=True)
class KueueSettings(KubeSettings):
    wait_for_pods_ready: float = setting(
        float("inf"), "period", "operator", "Kueue evicts a workload whose pod has not started after this long"
    )
