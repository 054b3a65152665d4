"""Where a search can hurt Kueue."""

from collections.abc import Mapping, Sequence

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.searching.faults import SystemFaults


class KueueFaults(SystemFaults):
    @staticmethod
    def calls(cluster: ClusterSpec) -> Mapping[str, Sequence[str]]:
        return dict.fromkeys(("Workload", "Job"), ("patch", "create", "update", "delete", "get"))


PART = KueueFaults
