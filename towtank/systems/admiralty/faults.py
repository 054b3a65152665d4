"""Where a search can hurt Admiralty."""

from collections.abc import Mapping, Sequence

from towtank.clusters.fleet.spec import ClusterSpec
from towtank.searching.faults import SystemFaults
from towtank.systems.admiralty.analysis.checks.killed_pod import KilledPod


class AdmiraltyFaults(SystemFaults):
    remote_watchers = ("admiralty-agent", "proxy-scheduler")
    suffers_eviction = suffers_target_removal = True
    checks = {"towtank:KilledPod": KilledPod}

    @staticmethod
    def calls(cluster: ClusterSpec) -> Mapping[str, Sequence[str]]:
        return {"PodChaperon": ("patch", "create", "update", "delete", "list", "get")} if cluster.is_target else {}


PART = AdmiraltyFaults
