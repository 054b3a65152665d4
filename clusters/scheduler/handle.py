"""What a plugin may use of its scheduler."""

from typing import TYPE_CHECKING

from clusters.api.messages import Selector
from clusters.log import SchedulerRole
from clusters.objects import Pod
from clusters.process import Process
from clusters.scheduler.cache import NodeInfo, Snapshot
from clusters.scheduler.terms import TermMatcher

if TYPE_CHECKING:
    from clusters.scheduler.framework import Framework
    from clusters.scheduler.queue import SchedulingQueue


class Handle:
    # The scheduler sets these two once its plugins exist, before any of their methods runs.
    framework: "Framework"
    queue: "SchedulingQueue"

    def __init__(self, process: Process, role: SchedulerRole, scheduler_name: str) -> None:
        self.process = process
        self.role: SchedulerRole = role
        self.scheduler_name = scheduler_name
        self.settings = process.settings
        # The scheduler's own client, whose rate limit binds and status updates share.
        self.client = process.client(self.settings.scheduler_qps, self.settings.scheduler_burst)
        # Pods that hold a node or wait for this scheduler.
        self.pods = process.informer(Pod, Selector(scheduler=scheduler_name))
        # The nodes as they were when the current scheduling cycle began.
        self.nodes: list[NodeInfo] = []
        # For the default plugins.
        self.snapshot = Snapshot()
        self.terms = TermMatcher(process)

    def activate(self, namespace: str, name: str, why: str) -> None:
        """Move a waiting pod to the active queue."""
        self.queue.activate(f"{namespace}/{name}", why)
