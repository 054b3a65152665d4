"""A pod with a scheduling gate is not tried."""

from clusters.objects import Pod
from clusters.scheduler.plugin import Plugin, Status


class SchedulingGates(Plugin):
    def pre_enqueue(self, pod: Pod) -> Status | None:
        return Status.unresolvable("waiting for scheduling gates") if pod.spec.gates else None
