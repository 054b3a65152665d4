"""A pod with a scheduling gate is not tried."""

from towtank.clusters.kube.objects import Pod
from towtank.clusters.kube.scheduler.plugin import Plugin
from towtank.clusters.kube.scheduler.status import Status


class SchedulingGates(Plugin):
    def pre_enqueue(self, pod: Pod) -> Status | None:
        return Status.unresolvable("waiting for scheduling gates") if pod.spec.gates else None
